"""Each file of a snapshot, parsed on its own. A reload parses only the files that changed."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from callvet.data.diagnostics import Place
from callvet.loading.file_schema import file_schema
from callvet.loading.files import Unreadable
from callvet.loading.structure import Structure
from callvet.reading.text import decode
from callvet.schemas.definitions import Definition
from callvet.sources import typing_slips
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Node
from callvet.sources.yaml_reader import read_yaml

_RULE_FILE = Structure(file_schema())


class Imported(NamedTuple):
    definition: Definition
    place: Place


@dataclass(eq=False)
class Source:
    """What one file holds: `node` for a rule file, `tools` for definitions."""

    name: str
    mistakes: Mistakes = field(default_factory=Mistakes)
    node: Node | None = None
    tools: list[Imported] = field(default_factory=list)


Reader = Callable[[Source, str], None]


def parse(name: str, content: bytes | Unreadable, reader: Reader) -> Source:
    source = Source(name)
    if (text := text_of(name, content, source.mistakes)) is not None:
        reader(source, text)
    return source


def text_of(name: str, content: bytes | Unreadable, mistakes: Mistakes) -> str | None:
    if isinstance(content, Unreadable):
        mistakes.add(Place(name), content.cause, detail=content.detail)
        return None
    try:
        return decode(content)
    except UnicodeDecodeError as error:
        mistakes.add(Place(name, content.count(b"\n", 0, error.start) + 1), "file_encoding")
        return None


def composed(text: str) -> str:
    """Some systems save `é` as two characters, where models send one."""
    return unicodedata.normalize("NFC", text)


def rule_file(source: Source, text: str) -> None:
    node = read_yaml(source.name, text, source.mistakes, is_list=False)
    if node is not None:
        check_structure(source, node)
        for _, _, value in node.pairs("values"):
            typing_slips.check_value(value, source.mistakes)


def check_structure(source: Source, node: Node) -> None:
    _RULE_FILE.prune(node, source.name, source.mistakes)
    source.node = None if node.broken else node
