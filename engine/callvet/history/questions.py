"""What rules ask of a conversation. Each question is put as JSON data, so that the log can keep it with its answer."""

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from typing import Any

from callvet.data.plugins import Lookup
from callvet.history.history import Conventions, History, Tools

Source = list[Any]  # [] for the user; otherwise a tool's name or pattern, and then the steps of a path

# The last two are how the OpenAI Agents SDK and MCP servers report an exception.
DEFAULT_ERROR_PATTERN = "^(?:(?:Error|ERROR|错误)[:：]|An error occurred while running|Error executing tool)"


def _question(function: Callable[..., Any]) -> Lookup[..., Any]:
    """Its name is no identifier, so no lookup of a host's can have it."""
    return Lookup(f"history.{function.__name__}", function, None, 0, 1)


def is_question(name: str) -> bool:
    return name.startswith("history.")


@_question
def seen(
    history: History, conventions: Conventions, sources: list[Source], value: Any, is_link: bool
) -> bool:
    for source in sources:
        if not source:
            found = history.user_said(value)
        elif is_link or len(source) == 1:
            found = history.results_mention(value, Tools((source[0],), conventions), tuple(source[1:]))
        else:
            found = history.results_hold(value, Tools((source[0],), conventions), tuple(source[1:]))
        if found:
            return True
    return False


@_question
def latest(history: History, conventions: Conventions, patterns: list[str], key: str, value: Any) -> Any:
    return history.latest(Tools(tuple(patterns), conventions), key, value)


@_question
def calls(history: History, conventions: Conventions, patterns: list[str]) -> Any:
    return history.calls(Tools(tuple(patterns), conventions))


def names_a_tool(pattern: str, tools: Collection[str]) -> bool:
    return pattern in tools or any(fnmatchcase(tool, pattern) for tool in tools)
