"""Numbers that are written in several parts, so that each is one token and no part of it is found alone."""

import re
from decimal import Decimal

from callvet.data import limits
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.numbers import EXACT, readings

_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
CHINESE_DIGIT = f"[{''.join(_DIGITS)}]"
# Not the start of a word such as 千克 (kilogram), 百分 (percent) or 千万别 (by no means).
UNIT = f"(?:(?!千[克米瓦卡]|百分|千万[别不要])[{''.join(_POWERS)}])"
_TERM = lazy_pattern(f"(零?)([0-9][0-9.,' ]*|{CHINESE_DIGIT})([{''.join(_POWERS)}]*)")

_IN_GROUPS = lazy_pattern(
    r"""(?<![\w./@=-])
    (?: (?P<iban> [a-z]{2}\d\d (?:[ ][a-z0-9]{4}){2,7} (?:[ ][a-z0-9]{1,3})? )
      | (?P<card> \d{4} (?:[ ]\d{4}){3} (?:[ ]\d{1,3})? )
      | 1[3-9]\d [ ]\d{4} [ ]\d{4}  # a Chinese mobile number
      | \d{3,6} (?:-\d{3,6}){2,5} | 0\d{2,3}-\d{7,8}
    ) (?![\w@]|[-.,/:]\d|[-.][a-z])""",
    re.VERBOSE | re.ASCII,
)
_MAY_BE_IN_GROUPS = lazy_pattern(r"[0-9][0-9][ -][a-z0-9]{3}")


def ungrouped(text: str) -> str:
    """Join the groups of each IBAN, card number and telephone number. The text must be in lower case."""
    return _IN_GROUPS.sub(_joined, text) if _MAY_BE_IN_GROUPS.search(text) else text


def _joined(found: re.Match[str]) -> str:
    """Join one match. An IBAN or a card needs valid check digits, which tell it from a list of short ids."""
    groups = found[0].replace("-", " ").split()
    if not found.lastgroup:
        return "".join(groups)
    is_valid = _is_iban if found["iban"] else _is_card
    for size in range(len(groups), 3, -1):
        if is_valid(whole := "".join(groups[:size])):
            return " ".join([whole, *groups[size:]])
    return found[0]


def _is_iban(text: str) -> bool:
    return int("".join(str(int(each, 36)) for each in text[4:] + text[:4])) % 97 == 1


def _is_card(text: str) -> bool:
    """Whether the digits pass Luhn's check, as card numbers do."""
    return sum(sum(divmod(int(d) * (1 + i % 2), 10)) for i, d in enumerate(reversed(text))) % 10 == 0


def number_in(token: str) -> Decimal | None:
    """Read `1,200.50`, `1.200,50`, `5百万` or `1万5`. None if it is no number, or has no sure reading."""
    unsigned = token.removeprefix("-")
    terms = _TERM.findall(unsigned) if len(token) <= limits.NUMBER_DIGITS else []
    if not terms or "".join(map("".join, terms)) != unsigned:
        return None
    parts: list[tuple[Decimal, int]] = []  # each amount with its unit's power of ten, largest first
    for zero, digits, units in terms:
        number = Decimal(_DIGITS[digits]) if digits in _DIGITS else _in_digits(digits)
        if number is None or len(units) > 3 or (digits in _DIGITS and not units):  # 1万一 may start 1万一次
            return None
        if parts and not (zero or units) and len(digits) == 1:  # 1万5 is short for 1万5千
            number = EXACT.scaleb(number, parts[-1][1] - 1)
        power = 0
        for power in map(_POWERS.__getitem__, units):
            while parts and parts[-1][1] < power:  # the 万 of 3千5百万 multiplies both
                number = EXACT.add(number, parts.pop()[0])
            number = EXACT.scaleb(number, power)
        if parts and number >= 10 ** parts[-1][1]:  # 1万2万 is two amounts
            return None
        parts.append((number, power))
    total = Decimal(0)
    for number, _ in parts:
        total = EXACT.add(total, number)
    return total if token == unsigned else total.copy_negate()


def _in_digits(digits: str) -> Decimal | None:
    """Read Arabic digits, with a point as the decimal mark where it can be one. None for an id such as `007`."""
    if digits[0] == "0" and digits[1:2].isdigit():
        return None
    if digits.count(".") > 2 and "," not in digits:  # an IP address
        return None
    return next(iter(readings(digits).values()), None)
