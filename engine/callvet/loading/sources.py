"""Each file of a snapshot, parsed on its own. A reload parses only the files that changed."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, ValuesView
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jiter

from callvet.data.diagnostics import Place
from callvet.data.limits import LimitError
from callvet.data.paths import Path, dotted
from callvet.data.quoting import clip
from callvet.loading import lists, typing_slips
from callvet.loading.file_schema import file_schema
from callvet.loading.files import Unreadable
from callvet.loading.mistakes import Mistakes
from callvet.loading.nodes import Node
from callvet.loading.structure import Structure
from callvet.loading.yaml_reader import read_yaml
from callvet.reading.entries import Entries
from callvet.reading.plain import NotJSONError, plain
from callvet.reading.text import decode
from callvet.schemas.definitions import Definition, DefinitionError, as_data, definitions

_RULE_FILE = Structure(file_schema())
_NAME = re.compile(r'"name"\s*:\s*("(?:[^"\\]|\\.)*")')
HOST = "<tools>"


class Imported(NamedTuple):
    definition: Definition
    place: Place


@dataclass(eq=False)
class Source:
    """What one file holds: `node` for a rule file, `listing` for a list, `tools` for definitions."""

    name: str
    mistakes: Mistakes = field(default_factory=Mistakes)
    node: Node | None = None
    listing: lists.Listing = field(default_factory=lists.Listing)
    tools: list[Imported] = field(default_factory=list)
    _entries: dict[bool, Entries] = field(default_factory=dict)

    def entries(self, public: bool) -> Entries:
        if public not in self._entries:
            self._entries = {public: self.listing.entries(public)}
        return self._entries[public]


Reader = Callable[[Source, str], None]


def parse(name: str, content: bytes | Unreadable, reader: Reader) -> Source:
    source = Source(name)
    if isinstance(content, Unreadable):
        source.mistakes.add(Place(name), content.cause, detail=content.detail)
        return source
    try:
        text = decode(content)
    except UnicodeDecodeError as error:
        source.mistakes.add(Place(name, content.count(b"\n", 0, error.start) + 1), "file_encoding")
    else:
        reader(source, text)
    return source


def _composed(text: str) -> str:
    """Some systems save `é` as two characters, where models send one."""
    return unicodedata.normalize("NFC", text)


def rule_file(source: Source, text: str) -> None:
    node = read_yaml(source.name, _composed(text), source.mistakes, is_list=False)
    if node is not None:
        _RULE_FILE.prune(node, source.name, source.mistakes)
        for _, _, value in node.pairs("values"):
            typing_slips.check_value(value, source.mistakes)
        source.node = None if node.broken else node


def staff_list(source: Source, text: str) -> None:
    text = _composed(text)
    if source.name.lower().endswith(".txt"):
        source.listing = lists.from_text(source.name, text, source.mistakes)
    elif node := read_yaml(source.name, text, source.mistakes, is_list=True):
        source.listing = lists.from_node(node, source.mistakes)


def tool_file(source: Source, text: str) -> None:
    try:
        data = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        at = re.fullmatch(r"(.*) at line (\d+) column (\d+)", str(error), re.DOTALL)
        place = Place(source.name, int(at[2]), max(int(at[3]), 1)) if at else Place(source.name)
        source.mistakes.add(place, "json_file", detail=clip(at[1] if at else str(error)))
        return
    places: dict[str, list[Place]] = {}
    line, start = 1, 0
    for match in _NAME.finditer(text):
        line, start = line + text.count("\n", start, match.start()), match.start()
        column = start - text.rfind("\n", max(0, start - 10_000), start)
        places.setdefault(json.loads(match[1], strict=False), []).append(Place(source.name, line, column))
    _read_definitions(source, data, places)


def host_tools(given: Any) -> list[Source]:
    """Definitions from code. The command line gives files that it has parsed, so that mistakes name them."""
    if isinstance(given, list) and all(isinstance(each, Source) for each in given):
        return given
    source = Source(HOST)
    _read_definitions(source, list(given) if isinstance(given, Iterator | ValuesView) else given, {})
    return [source]


def _read_definitions(source: Source, data: Any, places: dict[str, list[Place]]) -> None:
    try:
        data = (
            [plain(as_data(each)) for each in data]
            if isinstance(data, list | tuple)
            else plain(as_data(data))
        )
    except (NotJSONError, LimitError, RecursionError) as error:
        source.mistakes.add(Place(source.name), "json_file", detail=clip(str(error)))
        return
    for number, found in enumerate(definitions(data), 1):
        fallback = Place(source.name, number if source.name == HOST else 1)
        if isinstance(found, DefinitionError):
            source.mistakes.add(fallback, "not_a_definition", where=_where(found.pointer))
        else:
            source.tools.append(Imported(found, (places.get(found.name) or [fallback]).pop(0)))


def _where(pointer: Path) -> str:
    return clip(dotted(pointer)) or "$"
