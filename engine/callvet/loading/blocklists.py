"""The lines of a blocklist that would block nobody, because they hold more than a name.

Real names hold commas, brackets and digits too. So a line is only refused on a sign that names do not show: a code
with more beside it, a word such as "frozen" at its end, the marks of a numbered list, or several whole names.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from callvet.data.quoting import quote
from callvet.loading.cell_values import damage
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.names import NAME_ENDING, code_shape, is_chinese_person, is_code
from callvet.reading.spellings import Spellings
from callvet.reading.text import narrow
from callvet.wording import Phrase

_HAN = "\u3400-\u9fff"
_PLAIN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]*|[A-Za-z][A-Za-z ]*|[{_HAN}]+")
_LEADING = lazy_pattern(
    r"[•·●○◦▪■□◆◇★☆‣⁃→➢➤✓✔☐☑√※①-⑳\uf000-\uf0ff]\s*|[-–—*+>]\s+(?![0-9 ()-]+$)|[-–—*](?=[A-Z]{1,3}-?[0-9]{3})"
    rf"|[0-9]{{1,4}}(?:\.\s+(?![A-Z]?[FS]S?[CKV] )|\.(?=[{_HAN}]|[A-Z][a-z]+ |[A-Z]+-?[0-9]{{3}})|[、)]\s*)"
    r"|\([0-9]{1,2}\)\s*(?![0-9 -]+$)|[一二三四五六七八九十]{1,3}、|'(?=[0-9]+$)"
)
_QUOTED = lazy_pattern(r"""[“”„‘’「『«"'](.+)[“”‘’」』»"']""")
_TRAILING = lazy_pattern(r"[,;、。|]+$")
_NOTE = lazy_pattern(r"\s+(?:#\s*(?![0-9\s])|//\s)")
_SEPARATOR = lazy_pattern(
    rf"[,;、|()\[\]【】<>\t]|\s[-–—/]+\s|——|:(?![0-9/])|(?<=[0-9])#(?![0-9{_HAN}])|(?<=[{_HAN}])#(?=[{_HAN}])|\s(?=[{_HAN}])|(?<=[{_HAN}])\s"
)
_CHINESE_STATUS = (
    "(?:已|已经|已被|被|涉嫌|疑似|暂时|永久|司法)?"
    "(?:冻结|凍結|诈骗|詐騙|欺诈|洗钱|黑名单|拉黑|制裁|停用|禁用|封禁|止付|注销|失信|骗子|(?:禁止|暂停|停止|勿)(?:付款|支付|转账|合作))中?"
)
_STATUS = lazy_pattern(
    rf"[0-9 ./年月日-]*(?:(?:账[户号]|法院|银行)?{_CHINESE_STATUS}"
    r"|(?:suspected )?(?:fraud|fraudster|scam|frozen|blocked|banned|blacklisted|sanctions|sanctioned|suspended"
    r"|chargebacks?|on hold|do not (?:pay|use))"
    r"(?: (?:since|on|by|until|per|pending|due to) .*)?)[0-9 ./年月日-]*",
    re.IGNORECASE,
)
# After Chinese, only 冻结 counts: 电信诈骗 may well be an entry in a list of words.
_ENDS_IN_CHINESE_STATUS = lazy_pattern(
    f"(?<=[0-9A-Za-z])(?={_CHINESE_STATUS}$)|(?<=[{_HAN}]{{2}})(?<![已被经法时久户号金产])(?=(?:已经?)?被?冻结$)"
)
# A line that matches _PLAIN is taken for one name, unless it also matches this.
_MAY_HOLD_MORE = re.compile(r"冻结$|[0-9][_-][a-z]{4,}$|^(?:[A-Z]{1,3}-[0-9]{3,}){2,}$")
_RUN = lazy_pattern(r"(?<![A-Za-z])(?:[A-Za-z]{1,3}-[0-9]{3,}|[A-Za-z]*[0-9]+)")
_ADDRESS = lazy_pattern(r"@|://|\.[a-z]{2,6}(?:/|$)")
_FIRM = lazy_pattern(rf".{{2,}}(?:公司|集团|银行)|\S.* (?:{NAME_ENDING.pattern})", re.IGNORECASE)
_DAY = lazy_pattern(r"20[0-9]{2}-[01][0-9]-[0-3][0-9]")
_PHONE_OR_DATE = lazy_pattern(r"[0-9 ()+./:-]+")
_PERSON_OR_FIRM = lazy_pattern(rf"[{_HAN}]{{2,3}}|.+(?:公司|集团|银行|厂|店)|[ -~]+")
_SHORT_CHINESE = lazy_pattern(f"[{_HAN}]{{2,3}}")
_LONGEST = 500


def slips(entries: Collection[str], quoted: Collection[str]) -> dict[str, Phrase]:
    """What is wrong with each entry that would block nobody."""
    suspects = [entry for entry in entries if _is_suspect(entry) and entry not in quoted]
    shapes = _shapes(entries) if suspects else set()
    found = {}
    for entry in suspects:
        if phrase := damage(entry):
            found[entry] = phrase
        elif (names := _names_in(entry, shapes)) and not all(name in entries for name in names):
            found[entry] = Phrase("blocks_nobody", entry=quote(entry), names=list(map(quote, names[:5])))
    return found


def _is_suspect(entry: str) -> bool:
    return not _PLAIN.fullmatch(entry) or bool(_MAY_HOLD_MORE.search(entry))


def _shapes(entries: Iterable[str]) -> set[str]:
    return {shape for entry in entries if len(shape := code_shape(entry)) > 2}


def meant(lines: Collection[str], entries: Collection[str]) -> Iterator[str]:
    """The names that these faulty lines were most likely meant to block. `entries` show how the list's codes look."""
    shapes = _shapes(entries) if lines else set()
    for line in lines:
        text = re.sub(r"^(?:-|\S{1,4}(?<=[.)•])\t)", "", line.strip()).strip()
        text = re.split(r"\t|[:：]\s*[\[【{]|\s[#＃]", text)[0].strip()
        yield from filter(None, _names_in(text, shapes) or [text] * (not damage(text)))


def _names_in(line: str, shapes: Collection[str]) -> list[str]:
    """The names on a line that holds several names, or a name and something else. Empty for a sound line."""
    if len(line) > _LONGEST:
        return []
    whole = text = narrow(line)
    text = _TRAILING.sub("", text[leading.end() :] if (leading := _LEADING.match(text)) else text).strip()
    if (inner := _QUOTED.fullmatch(text)) and not re.search('[“”「」"]', inner[1]):
        text = inner[1]
    text = _NOTE.split(text)[0].strip()
    return _parts(text, shapes) or _codes_within(text, shapes) or [text] * (text not in (whole, ""))


def _codes_within(text: str, shapes: Collection[str]) -> list[str]:
    """Codes of the list's own series, whatever joins them to the rest: `账号BJ-2002`, `BJ-2002&SH-1001`."""
    beside_chinese = re.search(f"[0-9{_HAN}][{_HAN}]", text)
    codes = [
        run
        for run in _RUN.findall(text)
        if is_code(run) and (code_shape(run) in shapes or (beside_chinese and "-" in run))
    ]
    if not codes or _ADDRESS.search(text) or _PHONE_OR_DATE.fullmatch(text):
        return []
    rest = re.sub("|".join(codes), " ", text).strip(" ,-_")
    if NAME_ENDING.fullmatch(rest) or (_FIRM.fullmatch(text) and "-" not in codes[0]):
        return []
    # `BJ-2002-A` and the number plate `京A12345` are longer codes.
    if re.fullmatch(rf"[{_HAN}]?[A-Za-z0-9_./:-]+", text) and rest and not _STATUS.fullmatch(rest.strip(".")):
        return []
    if not rest and "".join(codes) != text and not re.search(r"[^\w-]", text):
        return []
    return [] if Spellings({text: text}).blocking(codes[0]) else codes


def _parts(text: str, shapes: Collection[str]) -> list[str]:
    """The names in text that punctuation or spaces split into parts. Empty if the text may be a single name."""

    def coded(part: str) -> bool:
        return (is_code(part) or code_shape(part) in shapes) and not _DAY.fullmatch(part)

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
    if len(parts) > 1 and _DAY.fullmatch(parts[-1]) and "," in text:  # a row of a CSV file
        return parts[:1]
    if status := next((part for part in parts[1:] if _is_note(part, parts, text)), None):
        return [text[: text.rindex(status)].rstrip(" ,;、|([【<-–—/:#")]
    if len(parts) > 1 and re.fullmatch(_CHINESE_STATUS, parts[0]):
        return parts[1:]
    if "、" in text and all(map(_PERSON_OR_FIRM.fullmatch, listed := text.split("、"))):
        return listed
    # Titles such as 你好，李焕英 hold commas, so beside a comma only a surname shows that a part is a person's name.
    for mark, is_person in (";", _SHORT_CHINESE.fullmatch), (",", is_chinese_person):
        listed = [name.strip() for name in text.split(mark)]
        if len(listed) > 1 and all(is_person(name) or _FIRM.fullmatch(name) for name in listed):
            return listed
    cells = [cell for cell in re.split(r"[,;](?! |[0-9]{3}\b)", text) if not NAME_ENDING.fullmatch(cell)]
    if len(cells) > 2 and "，" not in text and not re.search(f"[{_HAN}]", text):  # a row of a CSV file
        return cells[:1]
    return _code_among_words(words, shapes)


def _is_note(part: str, parts: list[str], text: str) -> bool:
    """Whether this part of the text is a note such as "frozen". In `Acme (Frozen) Ltd` it belongs to the name."""
    return bool(_STATUS.fullmatch(part)) and (part == parts[-1] or not _FIRM.fullmatch(text))


def _code_among_words(words: list[str], shapes: Collection[str]) -> list[str]:
    """`BJ-2002 Acme` is a code and a note, where `1234567 Ontario Inc.` and `B2000 Holdings Ltd` are names."""
    first, rest = words[0], " ".join(words[1:])
    if not rest or NAME_ENDING.fullmatch(rest) or not re.search(r"[^\W\d]{2}", rest):
        return []
    if listed := [word for word in (first, words[-1]) if code_shape(word) in shapes and is_code(word)]:
        return listed
    is_firm = NAME_ENDING.fullmatch(words[-1]) and "-" not in first and len(first) < 9
    return [first] if is_code(first) and not is_firm else []
