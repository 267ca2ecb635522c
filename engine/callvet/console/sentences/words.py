"""Sentences made of parts, so that a page can mark the names in them and link to the lists and limits."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from callvet.checking.masking import is_secret_name
from callvet.data.findings import MASKED
from callvet.data.paths import EVERY, Path
from callvet.data.quoting import safe_json
from callvet.reading.numbers import exact
from callvet.schemas.shape import Shape
from callvet.wording import catalogue

Style = Literal["plain", "name", "code", "list", "limit"]

_MOST_LISTED = 40
_LONGEST_TITLE = 60
_HAN = "[\u4e00-\u9fff]"
_NEEDS_SPACE = re.compile(f"{_HAN}[!-~]|[!-~]{_HAN}")


class Part(NamedTuple):
    text: str
    style: Style = "plain"
    target: str = ""  # the name of the list


@dataclass(frozen=True)
class Words:
    parts: tuple[Part, ...] = ()

    def __add__(self, other: "Words") -> "Words":
        return Words(self.parts + other.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __iter__(self) -> Iterator[Part]:
        """The parts, with the space that Chinese puts around Latin letters and digits."""
        last = ""
        for part in self.parts:
            if _NEEDS_SPACE.fullmatch(last + part.text[:1]):
                yield Part(" ")
            yield part
            last = part.text[-1:]

    def __str__(self) -> str:
        """As bare text, in which quotes mark the names."""
        quoted = (p if p.style in ("plain", "code") else Part(f"“{p.text}”") for p in self.parts)
        return "".join(part.text for part in Words(tuple(quoted)))


def words(text: str, style: Style = "plain", target: str = "") -> Words:
    return Words((Part(text, style, target),) if text else ())


def fill(template: str, holes: Mapping[str, Words]) -> Words:
    filled = Words()
    for text, hole, _, _ in string.Formatter().parse(template):
        filled += words(text) + (Words() if hole is None else holes[hole])
    return filled


def label(key: str, shape: Shape | None = None) -> str:
    """What a person calls a key: its schema's `title`, or else the key with spaces for underscores."""
    title = shape.keyword("title") if shape and not shape.names else None  # an object's title names its class
    if isinstance(title, str) and 0 < len(title.strip()) <= _LONGEST_TITLE:
        return title.strip()
    return key.replace("_", " ").strip() or key


def path_label(shape: Shape | None, path: Path) -> str:
    """`lines.0.unit_price` as `lines › #1 › unit price`."""
    labels = []
    for step in path:
        shape = shape and (shape.member if step == EVERY else shape.child(step))
        labels.append(f"#{step + 1}" if isinstance(step, int) else label(step, shape))
    return " › ".join(labels)


class Writer:
    """Makes words in one language. A key is a catalogue's, less its `ui_rules_`."""

    def __init__(self, language: str) -> None:
        self.language = language

    def say(self, key: str, form: str = "text", /, **holes: Words) -> Words:
        return fill(catalogue(self.language)[f"ui_rules_{key}"][form], holes)

    def join(self, key: str, items: Iterable[Words]) -> Words:
        """The key's `text` goes between the items, and its `last` before the last one."""
        items = list(items)
        joined = items[0] if items else Words()
        for number, item in enumerate(items[1:], 2):
            joined += self.say(key, "last" if number == len(items) else "text") + item
        return joined

    def demand(self, field: Words, demands: Sequence[Words]) -> Words:
        """A field's name and what it must be. English says a shared "must be" or "must" only once."""
        starts = [each.parts[0].text for each in demands]
        for shared in "must be ", "must have ", "must ":
            if all(start.startswith(shared) and not start.startswith("must not") for start in starts):
                rest = [
                    words(each.parts[0].text.removeprefix(shared)) + Words(each.parts[1:])
                    for each in demands[1:]
                ]
                demands = [*demands[:1], *rest]
                break
        joined = self.join("demands", demands)
        return self.say("demand", field=field, demands=joined) if field else joined

    def sentence(self, body: Words) -> Words:
        first, *rest = body.parts
        if first.style == "plain":
            first = Part(first.text[:1].upper() + first.text[1:])
        return self.say("sentence", body=Words((first, *rest)))

    def data(self, value: Any, joiner: str = "and", grouped: bool = False) -> Words:
        """A value from a rule file, less any secret in a table.

        Only an amount is `grouped` in thousands, since a number may be a code.
        """
        if isinstance(value, bool) or value is None:
            return self.say(str(value).lower())
        if isinstance(value, int | float | Decimal):
            return words(format(exact(value), ",f" if grouped else "f"))
        if not value:
            return self.say("empty_text" if value == "" else "empty" if value == {} else "empty_list")
        if isinstance(value, Mapping):
            pairs = [
                self.say(
                    "pair",
                    key=words(str(key)),
                    value=words(MASKED) if is_secret_name(str(key)) else self._inner(each, grouped),
                )
                for key, each in value.items()
            ]
            return self.some("commas", pairs)
        if isinstance(value, list | tuple):
            return self.some(joiner, [self._inner(each, grouped=False) for each in value])
        return words(f"“{value}”")

    def some(self, joiner: str, items: Sequence[Words]) -> Words:
        """The items, with a count in place of the end of a long list."""
        rest = len(items) - _MOST_LISTED
        more = [self.say("more", count=words(f"{rest:,}"))]
        return self.join(joiner, [*items[:_MOST_LISTED], *more] if rest > 1 else items)

    def _inner(self, value: Any, grouped: bool) -> Words:
        shown = self.data(value, grouped=grouped)
        return self.say("brackets", inner=shown) if value and isinstance(value, Mapping | list) else shown


def code(written: Any) -> Words:
    """An expression or a schema, as its author wrote it."""
    return words(written.strip() if isinstance(written, str) else safe_json(written), "code")
