"""Reading the examples that authors write beside their rules."""

from collections.abc import Iterator
from datetime import UTC, datetime, time
from typing import Any

from callvet.checking.ruleset import Example
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.history.history import History
from callvet.loading.folder import Folder
from callvet.loading.structure import unknown_key
from callvet.reading.dates import read_spelling
from callvet.sources.nodes import Node

_CALL_KEYS = ["tool", "arguments", "result", "error"]


def read_examples(folder: Folder) -> Iterator[Example]:
    """An example for each call. A sequence's `context`, `now`, `lookups` and `history` are its calls' defaults."""
    for tool, named in folder.tools.items():
        for node in named.node.each("examples"):
            _check_keys(folder, node)
            for index, call in enumerate(node.each("calls") if "calls" in node.value else [node]):
                with folder.mistakes.at(call.place):
                    yield Example(
                        _tool(folder, call.get("tool")) or tool,
                        call.take("arguments"),
                        call.take("expect"),
                        call.take("result"),
                        call.take("rule"),
                        call.take("context", node.take("context", {})),
                        _time(folder, call.get("now") or node.get("now")),
                        call.take("lookups", node.take("lookups", {})),
                        str(call.place),
                        continues=index > 0,
                        history=_history(folder, call.get("history") or node.get("history")),
                    )


def _check_keys(folder: Folder, node: Node) -> None:
    if "calls" in node.value:
        for key in ("arguments", "expect", "result", "rule"):
            if key in node.value:
                folder.mistakes.add(node.key_place(key), "beside_calls", key=key)
    elif not node.damaged:
        for key in ("arguments", "expect"):
            if key not in node.value:
                folder.mistakes.add(node.place, "needs_key", name="examples", key=key)


def _tool(folder: Folder, node: Node | None) -> str | None:
    known = folder.tool_names
    if node and node.value not in known:
        raise folder.mistakes.add(
            node.place, "no_such_tool", name=quote(node.value), hint=meant(node.value, known)
        )
    return node.value if node else None


def _history(folder: Folder, node: Node | None) -> list[Any] | None:
    if node is None:
        return None
    for item in node.children if isinstance(node.children, list) else ():
        try:
            History.from_messages([item.value])
        except ValueError:
            folder.mistakes.add(item.place, "example_history")
        if isinstance(item.value, str):  # most likely an event that was mistyped
            folder.mistakes.add(item.place, "example_history")
        for key in item.value if item.get("tool") else ():
            if key not in _CALL_KEYS:
                folder.mistakes.append(unknown_key(item, key, _CALL_KEYS))
    return list(node.value)


def _time(folder: Folder, node: Node | None) -> datetime | None:
    if node is None:
        return None
    found = read_spelling(node.value, None)
    if found is None:
        raise folder.mistakes.add(node.place, "expression_date", value=quote(node.value))
    moment = found if isinstance(found, datetime) else datetime.combine(found, time(12))
    return moment if moment.tzinfo else moment.replace(tzinfo=folder.timezone or UTC)
