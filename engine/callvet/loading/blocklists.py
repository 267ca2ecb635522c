"""The lines of a blocklist that would block nobody, because they hold more than a name.

Real names hold commas, brackets and digits too. So a line is only refused on a sign that names do not show: a code
with more beside it, a word such as "frozen" at its end, or the marks of a numbered list.
"""

import re
from collections.abc import Collection

from callvet.data.quoting import quote
from callvet.loading.cell_values import damage
from callvet.reading.names import NAME_ENDING, code_shape, is_code
from callvet.reading.text import narrow
from callvet.wording import Phrase

_HAN = "\u3400-\u9fff"
_PLAIN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]*|[A-Za-z][A-Za-z ]*|[{_HAN}]+")
_LEADING = re.compile(
    r"[•·●○◦▪■□◆◇★☆‣⁃→➢➤✓√※①-⑳]\s*|[-–—*+>]\s+(?![0-9 ()-]+$)|[-–—*](?=[A-Z]{1,3}-?[0-9]{3})"
    rf"|[0-9]{{1,4}}(?:\.\s+(?![A-Z]{{2,3}} )|\.(?=[{_HAN}]|[A-Z]+-?[0-9]{{3}})|[、)]\s*)"
    r"|\([0-9]{1,2}\)\s*(?![0-9 -]+$)|[一二三四五六七八九十]{1,3}、|'(?=[0-9]+$)"
)
_QUOTED = re.compile(r"""[“”„‘’「『«"'](.+)[“”‘’」』»"']""")
_TRAILING = re.compile(r"[,;、。|]+$")
_NOTE = re.compile(r"\s+(?:#\s*(?![0-9\s])|//\s)")
_SEPARATOR = re.compile(
    rf"[,;、|()\[\]【】<>\t]|\s[-–—/]+\s|——|:(?![0-9/])|(?<=[0-9])#(?![0-9{_HAN}])|\s(?=[{_HAN}])|(?<=[{_HAN}])\s"
)
_CHINESE_STATUS = (
    "(?:已|已经|已被|被|涉嫌|疑似|暂时|永久|司法)?"
    "(?:冻结|凍結|诈骗|詐騙|欺诈|洗钱|黑名单|拉黑|制裁|停用|禁用|封禁|止付|注销|失信|骗子|(?:禁止|暂停|停止|勿)(?:付款|支付|转账|合作))中?"
)
_STATUS = re.compile(
    rf"(?:{_CHINESE_STATUS}|(?:suspected )?(?:fraud|fraudster|scam|frozen|blocked|banned|blacklisted|sanctions"
    r"|sanctioned|suspended|chargebacks?|on hold|do not (?:pay|use))(?: since| on)?)[0-9 ./年月日-]*",
    re.IGNORECASE,
)
_ENDS_IN_CHINESE_STATUS = re.compile(f"(?<=[0-9A-Za-z])(?={_CHINESE_STATUS}$)")
_PHONE_OR_DATE = re.compile(r"[0-9 ()+./:-]+")
_PERSON_OR_FIRM = re.compile(rf"[{_HAN}]{{2,3}}|.+(?:公司|集团|银行|厂|店)|[ -~]+")
_LONGEST = 500


def slips(entries: Collection[str], quoted: Collection[str]) -> dict[str, Phrase]:
    """What is wrong with each entry that would block nobody."""
    suspects = [entry for entry in entries if not _PLAIN.fullmatch(entry) and entry not in quoted]
    shapes = {shape for entry in entries if len(shape := code_shape(entry)) > 2} if suspects else set()
    found = {}
    for entry in suspects:
        if phrase := damage(entry):
            found[entry] = phrase
        elif (names := _names_in(entry, shapes)) and not all(name in entries for name in names):
            found[entry] = Phrase("blocks_nobody", entry=quote(entry), names=list(map(quote, names[:5])))
    return found


def meant(line: str) -> list[str]:
    """What a line that is a mistake was most likely meant to block."""
    text = re.split(r"\t|[:：]\s*[\[【{]|\s[#＃]", line.strip().removeprefix("-").strip())[0].strip()
    return _names_in(text, ()) or [text] * bool(text and not damage(text))


def _names_in(line: str, shapes: Collection[str]) -> list[str]:
    """The names on a line that holds more than one name alone; nothing for any other."""
    if len(line) > _LONGEST:
        return []
    whole = text = narrow(line)
    text = _TRAILING.sub("", text[leading.end() :] if (leading := _LEADING.match(text)) else text).strip()
    if (inner := _QUOTED.fullmatch(text)) and not re.search('[“”「」"]', inner[1]):
        text = inner[1]
    text = _NOTE.split(text)[0].strip()
    return _parts(text, shapes) or [text] * (text not in (whole, ""))


def _parts(text: str, shapes: Collection[str]) -> list[str]:
    def coded(part: str) -> bool:
        return is_code(part) or code_shape(part) in shapes

    words = re.split(r"[\s/]+", text)
    if len(words) > 1 and all(coded(word) and (len(word) > 8 or not word.isdigit()) for word in words):
        return words
    if _PHONE_OR_DATE.fullmatch(text) or (
        "/" in text and " " not in text and text.isascii() and "," not in text
    ):
        return []
    parts = [
        part.strip() for part in _SEPARATOR.split(_ENDS_IN_CHINESE_STATUS.sub(",", text)) if part.strip()
    ]
    named = [part for part in parts if not NAME_ENDING.fullmatch(part)]
    if parts != [text] and (len(named) > 1 or named == parts) and (codes := list(filter(coded, parts))):
        return codes
    if len(parts) > 1 and _STATUS.fullmatch(parts[-1]):
        return [text[: text.rindex(parts[-1])].rstrip(" ,;、|([【<-–—/:")]
    if len(parts) > 1 and re.fullmatch(_CHINESE_STATUS, parts[0]):
        return parts[1:]
    if "、" in text and all(map(_PERSON_OR_FIRM.fullmatch, listed := text.split("、"))):
        return listed
    cells = [cell for cell in re.split(r"[,;](?! |[0-9]{3}\b)", text) if not NAME_ENDING.fullmatch(cell)]
    if len(cells) > 2 and "，" not in text and not re.search(f"[{_HAN}]", text):  # a row of a CSV file
        return cells[:1]
    return _code_among_words(words, shapes)


def _code_among_words(words: list[str], shapes: Collection[str]) -> list[str]:
    """`BJ-2002 Acme` is a code and a note, where `1234567 Ontario Inc.` and `B2000 Holdings Ltd` are names."""
    first, rest = words[0], " ".join(words[1:])
    if not rest or NAME_ENDING.fullmatch(rest) or not re.search(r"[^\W\d]{2}", rest):
        return []
    if listed := [word for word in (first, words[-1]) if code_shape(word) in shapes and is_code(word)]:
        return listed
    is_firm = NAME_ENDING.fullmatch(words[-1]) and "-" not in first and len(first) < 9
    return [first] if is_code(first) and not is_firm else []
