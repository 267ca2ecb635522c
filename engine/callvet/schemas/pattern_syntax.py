"""Reading a regular expression as Python or JavaScript would, and writing it again as the engines do.

Where the two languages differ on a pattern that both accept, JSON Schema's (JavaScript's) meaning holds. The
exceptions are spellings that nobody means as JavaScript reads them: `\\A`, `\\Z`, `a{,2}`, `[]a]`, `[[:alpha:]]`.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from callvet.reading.lazy_pattern import lazy_pattern

_SPACE = r"\t-\r\x20\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SETS = {"d": "0-9", "w": "0-9A-Za-z_", "s": _SPACE}
_UNICODE_WORD = r"\p{L}\p{M}\p{N}\p{Pc}"
_ANYTHING = r"\x00-\U0010ffff"
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_OTHER_LANGUAGES = "EGHKQRXh"  # escapes that mean something in Java or Perl, and a bare letter in JavaScript
_POSIX = {
    "alpha": "A-Za-z",
    "digit": "0-9",
    "alnum": "0-9A-Za-z",
    "upper": "A-Z",
    "lower": "a-z",
    "xdigit": "0-9A-Fa-f",
    "word": _SETS["w"],
    "space": r"\t-\r\x20",
    "blank": r"\t\x20",
    "ascii": r"\x00-\x7f",
    "print": r"\x20-\x7e",
    "graph": r"\x21-\x7e",
    "cntrl": r"\x00-\x1f\x7f",
    "punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
}
_DEEPEST = 50

_REPEAT = re.compile(r"(?:([*+?])|\{(?=[0-9,])([0-9]*)(,?)([0-9]*)\})([?+]?)")
_FLAGS = re.compile(r"\(\?([aimsux]*)(?:-([imsx]+))?([:)])")
_GROUP = lazy_pattern(r"\((?:\?(?:(<?[=!]|>)|P?<([\w$]+)>|\((\w+)\))|(?!\?))")
_REFERENCE = lazy_pattern(r"\(\?P=(\w+)\)|\\k<([\w$]+)>|\\(?![0-3][0-7]{2})([1-9][0-9]?)")
_COMMENT = re.compile(r"\(\?#[^)]*\)")
_FILLER = lazy_pattern(r"[ \t-\r]+|#.*")
_POSIX_CLASS = re.compile(rf"\[:({'|'.join(_POSIX)}):\]")
_ESCAPE = re.compile(
    r"""\\(?: u(?P<high>[dD][89abAB]HH) \\u(?P<low>[dD][c-fC-F]HH)
    | (?P<hex> xHH | uHHHH | UH{8} | [ux]\{H{1,6}\} ) | (?P<octal> 0[0-7]{0,2} | [1-3][0-7]{2} )
    | c(?P<control>[A-Za-z]) | N\{(?P<name>[^}]+)\} | (?P<property> [pP](?:\{[\w =-]+\}|[A-Z]) )
    | (?P<other>.) )""".replace("H", "[0-9a-fA-F]"),
    re.VERBOSE | re.DOTALL,
)


class PatternError(ValueError):
    """The pattern is malformed, or the engine gave up before it knew the answer."""


# Two ways to write a pattern out. FOR_SCHEMAS is for the validator, which reads patterns as JSON Schema does,
# except that `\b` is made to know all letters. SPELLED_OUT writes out what engines differ on, such as `$` and `\d`.
FOR_SCHEMAS = {r"\b": r"(?:\<|\>)"}
SPELLED_OUT = {
    "$": r"\z",
    ".": r"[^\n\r\u2028\u2029]",
    **{f"\\{letter}": f"[{members}]" for letter, members in _SETS.items()},
    **{f"\\{letter.upper()}": f"[^{members}]" for letter, members in _SETS.items()},
}


class Piece(NamedTuple):
    """Part of a pattern. The linear engine's work on each character grows with the places that it must track."""

    text: str
    places: int = 0  # the positions to track if a match may begin anywhere
    anchored_places: int = 0  # the same, if a match begins at one known position
    varies: bool = False  # whether its length varies, so that what follows may begin anywhere
    backtracks: bool = False  # the linear engine cannot run it
    least: int = 1  # its size with each repeat written out the least number of times
    repeats: bool = False
    lookahead: tuple[bool, "Piece"] | None = None  # for a lookahead: whether it is positive, and its pattern


def sequence(pieces: list[Piece]) -> Piece:
    places, varies = 0, False
    for piece in pieces:
        places += piece.places if varies else piece.anchored_places
        varies |= piece.varies
    return Piece(
        "".join(piece.text for piece in pieces),
        places if pieces and pieces[0].text == "^" else sum(piece.places for piece in pieces),
        places,
        varies,
        any(piece.backtracks for piece in pieces),
        sum(piece.least for piece in pieces),
    )


def choice(alternatives: list[list[Piece]], opening: str = "(?:") -> Piece:
    pieces = [sequence(each) for each in alternatives]
    return Piece(
        f"{opening}{'|'.join(piece.text for piece in pieces)})",
        max(sum(piece.places for piece in pieces), len(pieces) > 1),
        sum(piece.anchored_places for piece in pieces),
        any(piece.varies or piece.least != pieces[0].least for piece in pieces),
        any(piece.backtracks for piece in pieces),
        max(piece.least for piece in pieces),
    )


class Reader:
    """`alternatives` holds the pieces of each side of a top-level `|`. Raises PatternError."""

    def __init__(self, pattern: str, spelling: Mapping[str, str], unicode_words: bool = False) -> None:
        self._pattern = pattern
        self._spelling = spelling
        self._unicode_words = unicode_words
        self._at = 0
        self._groups = 0
        self._names: dict[str, int] = {}
        self.has_words = False  # whether `unicode_words` makes a difference
        self.alternatives = self._alternatives(frozenset(), 0)
        if self._at < len(pattern):
            raise PatternError("a ) closes nothing")

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        found = self._pattern.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _alternatives(self, flags: frozenset[str], depth: int) -> list[list[Piece]]:
        if depth > _DEEPEST:
            raise PatternError("its groups are nested too deeply")
        found: list[list[Piece]] = [[]]
        while (first := self._pattern[self._at : self._at + 1]) not in ("", ")"):
            if self._skip("|"):
                found.append([])
            elif (first == "(" and self._take(_COMMENT)) or ("x" in flags and self._take(_FILLER)):
                continue
            elif first in "*+?{" and (repeat := self._take(_REPEAT)):
                if not found[-1]:
                    raise PatternError(f"{repeat[0]} repeats nothing")
                found[-1][-1] = _repeated(found[-1][-1], repeat)
            elif first == "(" and (switch := self._take(_FLAGS)):
                changed = flags.union(switch[1]).difference(switch[2] or "")
                if switch[3] == ")":
                    flags = changed
                else:
                    found[-1].append(choice(self._inside(changed, depth)))
            elif first == "(" and (group := self._take(_GROUP)):
                found[-1].append(self._group(group, flags, depth))
            else:
                piece = self._atom(flags)
                folds = "i" in flags and piece.least
                found[-1].append(piece._replace(text=f"(?i:{piece.text})") if folds else piece)
        return found

    def _inside(self, flags: frozenset[str], depth: int) -> list[list[Piece]]:
        alternatives = self._alternatives(flags, depth + 1)
        if not self._skip(")"):
            raise PatternError("a ( is never closed")
        return alternatives

    def _group(self, opening: re.Match[str], flags: frozenset[str], depth: int) -> Piece:
        kind, name, condition = opening.groups()
        if not (kind or condition):
            self._groups += 1
            self._names[name or ""] = self._groups
            return choice(self._inside(flags, depth), "(")
        inside = self._inside(flags, depth)
        text = f"(?({self._names.get(condition, condition)})" if condition else opening[0]
        lookahead = (kind == "=", choice(inside)) if kind in ("=", "!") else None
        return choice(inside, text)._replace(backtracks=True, lookahead=lookahead)

    def _atom(self, flags: frozenset[str]) -> Piece:
        first = self._pattern[self._at]
        if first in "(\\" and (reference := self._take(_REFERENCE)):
            number = reference[3] or self._names.get(reference[1] or reference[2], "unknown")
            return Piece(rf"\g<{number}>", backtracks=True)
        if first == "(":
            raise PatternError("a (? starts no known kind of group")
        if self._skip("["):
            return Piece(self._class(flags), places=1)
        if self._skip("."):
            return Piece(f"[{_ANYTHING}]" if "s" in flags else self._spelling.get(".", "."), places=1)
        if first in "^$":
            self._at += 1
            return Piece(f"(?m:{first})" if "m" in flags else self._spelling.get(first, first), least=0)
        if first == "\\" and (letter := self._pattern[self._at + 1 : self._at + 2]) in {*"AZzbB"}:
            self._at += 2
            text = {"A": "^", "Z": "$", "z": "$"}.get(letter, first + letter)
            return Piece(self._spelling.get(text, text), backtracks=letter == "B", least=0)
        member = self._member(flags)
        if isinstance(member, str):
            return Piece(member, places=1)
        return Piece(_range(member, member) or f"[^{_ANYTHING}]")

    def _member(self, flags: frozenset[str]) -> int | str:
        """One character, as its code point, or a set of them such as `\\d`."""
        if not (escape := self._take(_ESCAPE)):
            if self._pattern[self._at :][:2] in ("", "\\"):
                raise PatternError("it ends in the middle of a [ or a \\")
            self._at += 1
            return ord(self._pattern[self._at - 1])
        if escape["property"]:
            return escape[0]
        letter = escape["other"]
        if letter in ("w", "W") and "a" not in flags:
            self.has_words = True
            if self._unicode_words:
                return f"[{'^' * letter.isupper()}{_UNICODE_WORD}]"
        if letter and letter in "dDwWsS":
            return self._spelling.get(escape[0], escape[0])
        return _code_point(escape)

    def _class(self, flags: frozenset[str]) -> str:
        negated = self._skip("^")
        # JavaScript ends `[]` and `[^]` there. Python reads that `]` as a member, and needs another to end.
        after = self._pattern[self._at + 1 :] if self._pattern.startswith("]", self._at) else ""
        literal = "]" in after and not (negated and "[" in after[: after.index("]")].removesuffix("["))
        members, sets = "", []
        if literal:
            members, self._at = r"\]", self._at + 1
        while not self._skip("]"):
            if posix := self._take(_POSIX_CLASS):
                members += _POSIX[posix[1]]
                continue
            found = [self._member(flags)]
            if not self._pattern.startswith("-]", self._at) and self._skip("-"):
                found += [ord("-"), self._member(flags)]
            if len(found) == 3 and isinstance(found[0], int) and isinstance(found[2], int):
                members += _range(found[0], found[2])
            else:  # beside a set, as in `[\w-.]`, a dash is itself
                members += "".join(_range(each, each) for each in found if isinstance(each, int))
                sets += [each for each in found if isinstance(each, str)]
        members += "".join(each if each.startswith("[^") else each.strip("[]") for each in sets)
        return f"[{'^' * negated}{members}]" if members else f"[{'^' * (not negated)}{_ANYTHING}]"


def _code_point(escape: re.Match[str]) -> int:
    if escape["high"]:
        return 0x10000 + (int(escape["high"], 16) - 0xD800 << 10) + int(escape["low"], 16) - 0xDC00
    if escape["hex"]:
        return int(escape["hex"][1:].strip("{}"), 16)
    if escape["octal"]:
        return int(escape["octal"], 8)
    if escape["control"]:
        return ord(escape["control"]) % 32
    if escape["name"]:
        try:
            return ord(unicodedata.lookup(escape["name"]))
        except (KeyError, TypeError):
            raise PatternError(f"{escape[0]} names no character") from None
    if escape["other"] in _OTHER_LANGUAGES:
        raise PatternError(f"{escape[0]} is not supported")
    return _CONTROLS.get(escape["other"], ord(escape["other"]))


def _range(low: int, high: int) -> str:
    """These characters as both engines read them, less the surrogates, which no text holds."""
    if not low <= high <= 0x10FFFF:
        raise PatternError("a range of characters is out of order")
    low, high = 0xE000 if 0xD800 <= low < 0xE000 else low, 0xD7FF if 0xD800 <= high < 0xE000 else high
    return "" if low > high else "-".join(map(_character, dict.fromkeys((low, high))))


def _character(code: int) -> str:
    text = chr(code)
    return "\\" + text if text in r"\.^$*+?()[]{}|-" else rf"\x{code:02x}" if text in "&~:" else text


def _repeated(piece: Piece, repeat: re.Match[str]) -> Piece:
    sign, low, comma, high, manner = repeat.groups()
    if sign:
        low, comma, high = "1" if sign == "+" else "0", ",", "1" if sign == "?" else ""
    if len(low) > 10 or len(high) > 10:
        raise PatternError(f"{repeat[0][:20]} repeats too often")
    least = int(low or 0)
    most = int(high) if high else None if comma else least
    if most is not None and most < least:
        raise PatternError(f"{repeat[0]} is out of order")
    copies = max(least, 1) if most is None else most
    places = max(piece.places, copies > 1) * copies
    text = f"(?:{piece.text})" if piece.repeats or not piece.least else piece.text
    return Piece(
        text + (sign or f"{{{least}{comma}{high}}}") + manner,
        places,
        places if piece.varies else piece.anchored_places,
        piece.varies or least != most,
        piece.backtracks or manner == "+",
        piece.least * max(least, 1),
        repeats=True,
    )
