"""A value or an entry taken apart: its words, and the digits and signs that no correction may change."""

import re
import unicodedata
from itertools import accumulate

from callvet.reading.chinese import HAN
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import minus_signs, visible
from callvet.reading.typography import plain_marks, unescaped

# The scripts that are written without spaces: Han, Thai, Lao, Burmese, Khmer and hiragana.
_UNSPACED = HAN + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u309f"
SYLLABIC = lazy_pattern(f"[{_UNSPACED}\u30a1-\u30ff\uac00-\ud7af]")  # with katakana and Hangul
_GAPS = r"\s_\-.,;:!?\"()\[\]{}。、·《》〈〉【】"
_PUNCTUATION = re.compile(f"[{_GAPS}'`]+")
_ASCII_PUNCTUATION = bytes(code for code in range(128) if not _PUNCTUATION.sub("", visible(chr(code))))
_WORD = lazy_pattern(rf"[{_UNSPACED}]|\d+|[^{_GAPS}{_UNSPACED}\d]+")
_CAMEL_CASE_GAP = lazy_pattern(r"(?<=[a-z])(?=[A-Z])")
# A number, or punctuation that means something where it stands: `.NET`, `!urgent`, `A-`.
_NUMBER_OR_SIGN = lazy_pattern(r"[-.]?\d+|^[-.!_]|[-_](?=\W*$)")
# Spelt out, since `str.isnumeric` differs between Python versions on Han characters such as 京.
NUMERAL = lazy_pattern(r"[\d〇零一二两兩三四五六七八九十廿卅百千万萬亿億壹贰貳叁參肆伍陆陸柒捌玖拾佰仟]")
_NUMBER_WORD = lazy_pattern(
    "x{0,3}(?:ix|iv|v?i{0,3})|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|(?:twen|thir|four?|for|fif|six|seven|eigh|nine)(?:teen|ty)|hundred|thousand|[mb]illion"
)
# Conjunctions and negations, which add a second thing to a name or take it back.
_CONNECTIVE = lazy_pattern(
    "and|or|nor|to|vs|versus|via|then|but|no|not|non|never|except|excluded|excluding|without|outside"
    "|[和与與及或跟到至不非没沒无無未否除]"
)
_CONNECTIVE_PHRASE = lazy_pattern("[以之]外|[还還]是|、")
# How the name of a part of a place or a firm ends. The exceptions are other words with those endings.
_PART_IN_HAN = lazy_pattern(
    r"(?:[区區县縣県市省州镇鎮乡鄉村旗盟店组組部处處队隊厂廠仓倉]|街道|[分支]行|分[院校]|分公司)$"
    r"(?<![超股楼樓夜集上]市)(?<![饭飯酒书書药藥]店)(?<![时時误誤][区區])(?<!重[组組])(?<!俱[乐樂]部)"
)
# Characters that mostly spell the sounds of foreign names.
_SOUNDS = "尼西亚亞利斯坦尔爾比绍紹里拉维維纳納兰蘭克罗羅基塔卡萨薩巴波哥伦倫瓦吉加达達莱萊蒂姆"
# How a name goes on when it is another name: a street, an institution, an ocean, or a longer foreign name.
_OTHER_NAME_IN_HAN = lazy_pattern(
    rf"[东東西南北中]?(?:路|大?[街道])|[巷弄洋]|胡同|大[学學厦廈]|[银銀]行|[{_SOUNDS}]{{2}}"
)
ID = lazy_pattern(
    r"\d\d\d|\d\W\d+\W\d|[A-Za-z]\d|\d[A-Za-z]|^[!-~]*\d[!-~]*$|\w@\w|://"  # 10442, AB12, A-7, addresses
    r"|^[A-Z]+(?:[-./:][A-Z]+)+$|^[A-Z_]*[B-DF-HJ-NP-TV-XZ]{5}[A-Z_]*$"  # GL-CASH, XKQZPA
)


class Name:
    """A value or a spelling, taken apart. Too slow for a whole list, so made only for near matches."""

    def __init__(self, text: str) -> None:
        self.text = text = _plain(visible(text)).strip()
        self.key = key_of(text)
        self.is_id = bool(ID.search(text))
        self.words = [key for word in _WORD.findall(_CAMEL_CASE_GAP.sub(" ", text)) if (key := key_of(word))]
        # Digits and signs, which no correction may change.
        self.marks: list[str] = _NUMBER_OR_SIGN.findall(text) + ["-"] * len(minus_signs(text))
        if not self.key.isalpha() or not self.key.isascii():
            self.marks += filter(_is_mark, self.key)

    def boundaries(self) -> list[int]:
        """Where words end in the key. A capital ends none here: `JavaScript` is not a kind of `Java`."""
        return list(accumulate(len(key_of(word)) for word in _WORD.findall(self.text)))

    def numbers(self) -> list[str]:
        return list(filter(_NUMBER_WORD.fullmatch, self.words))

    def connectives(self) -> list[str]:
        return [*filter(_CONNECTIVE.fullmatch, self.words), *_CONNECTIVE_PHRASE.findall(self.text)]

    def agrees(self, other: "Name") -> bool:
        """Whether the two have the same digits, signs, number words, conjunctions and negations, and no ID."""
        if self.is_id or other.is_id or self.marks != other.marks:
            return False
        return self.numbers() == other.numbers() and self.connectives() == other.connectives()


def is_part_in_han(rest: str) -> bool:
    """Whether what follows a name reads as a part of it: 浦东新区 after 上海, but not 路店 after 南京."""
    return bool(_PART_IN_HAN.search(rest)) and not _OTHER_NAME_IN_HAN.match(rest)


def key_of(text: str) -> str:
    """The text without letter case, width, spaces, invisible characters or punctuation. Signs stay."""
    if text.isascii() and "&" not in text:
        return text.encode().translate(None, _ASCII_PUNCTUATION).decode().lower()
    text = _plain(text).casefold().replace(" ", "")
    return text if text.isalpha() else _PUNCTUATION.sub("", visible(text))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", plain_marks(unescaped(text)))


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)


def _is_mark(char: str) -> bool:
    return bool(NUMERAL.match(char)) or unicodedata.category(char)[0] not in "LM"
