"""Tool definitions that the rules import, or that the host gives."""

import json
import re
from collections.abc import Iterator, ValuesView
from typing import Any

import jiter

from callvet.checking.failures import logger
from callvet.data.diagnostics import Place
from callvet.data.paths import Path, dotted
from callvet.data.quoting import clip, quote
from callvet.loading.schema_checks import compile_schema
from callvet.loading.sources import Imported, Source
from callvet.schemas.definitions import Definition, DefinitionError, definitions
from callvet.schemas.document import Document
from callvet.schemas.shape import shape_of
from callvet.sources.mistakes import Mistakes
from callvet.wording import say

_NAME = re.compile(r'"name"\s*:\s*("(?:[^"\\]|\\.)*")')
HOST = "<tools>"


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
    return [tools_in_code(HOST, given)]


def tools_in_code(name: str, given: Any) -> Source:
    source = Source(name)
    _read_definitions(source, list(given) if isinstance(given, Iterator | ValuesView) else given, None)
    return source


def _read_definitions(source: Source, data: Any, places: dict[str, list[Place]] | None) -> None:
    """An item that cannot be read is kept with its fault, or left out if it has no name. Not all may be such.

    `places` has the lines of a file by tool name. Without it, an item's number stands for its line.
    """
    items = list(definitions(data))
    any_read = any(isinstance(found, Definition) for found in items)
    positions: dict[str, int] = {}
    for number, found in enumerate(items, 1):
        place = Place(source.name, number if places is None else 1)
        if isinstance(found, DefinitionError):
            where = _where(found.pointer)
            if not any_read:
                source.mistakes.add(place, "not_a_definition", where=where)
            elif not found.name:
                logger.warning("%s", say("en", "item_left_out", place=place, where=where))
            if not (any_read and found.name):
                continue
            found = Definition(found.name, "", None, fault=("not_a_definition", {"where": where}))
        place = ((places or {}).get(found.name) or [place]).pop(0)
        position = positions.setdefault(found.name, len(source.tools)) if found.name else len(source.tools)
        if position == len(source.tools):
            source.tools.append(Imported(found, place))
        elif found != (first := source.tools[position]).definition:
            fault = "defined_twice", {"name": quote(found.name), "other": str(first.place)}
            source.tools[position] = Imported(found._replace(fault=fault), place)


def compile_imported(tool: Imported, mistakes: Mistakes) -> Document:
    if fault := tool.definition.fault:
        raise mistakes.add(tool.place, fault[0], **fault[1])
    document = compile_schema(tool.definition.parameters, lambda _: tool.place, mistakes, imported=True)
    if "object" not in shape_of(document).types:
        raise mistakes.add(tool.place, "parameters_type", name=tool.definition.name)
    return document


def unreadable(tools: list[Imported], language: str, are_all: bool) -> list[str]:
    """The names of those that cannot be compiled, each with a warning in the log. No rule names these tools.

    Where they `are_all` that the engine would have and none is left, nothing is left out, so that the load fails.
    """
    found = {}
    for tool in tools:
        mistakes = Mistakes()
        with mistakes.at(tool.place):
            compile_imported(tool, mistakes)
        if mistakes:
            found[tool.definition.name] = mistakes[0].diagnostic(language)
    if are_all and len(found) == len(tools):
        return []
    for name, mistake in found.items():
        logger.warning("%s", say(language, "tool_left_out", name=quote(name), mistake=mistake))
    return list(found)


def _where(pointer: Path) -> str:
    return clip(dotted(pointer)) or "$"
