"""Tool definitions that the rules import, or that the host gives."""

import json
import re
from collections.abc import Iterator, ValuesView
from typing import Any

import jiter

from callvet.data.diagnostics import Place
from callvet.data.limits import LimitError
from callvet.data.paths import Path, dotted
from callvet.data.quoting import clip
from callvet.loading.sources import Imported, Source
from callvet.reading.plain import NotJSONError, plain
from callvet.schemas.definitions import DefinitionError, as_data, definitions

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
