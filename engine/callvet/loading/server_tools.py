"""Tool definitions that a running MCP server supplies. They come after the first load, and may change at any time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.data.diagnostics import Diagnostic, Place
from callvet.loading.sources import Imported, Source
from callvet.schemas.definitions import Definition, definitions
from callvet.sources.mistakes import Mistake

SERVER = "<server>"
_MOST_REMEMBERED = 10_000  # tools, counting those that the server no longer lists

# The mistakes in a tool's rules that no schema could mend, and that so need not wait for the server.
_WHATEVER_THE_SCHEMA = frozenset(
    {"unknown_rule_key", "no_kind", "two_kinds", "needs_key", "bad_choice", "budget_needs_id"}
    | {"unknown_list", "unknown_value", "unknown_function", "amount_two_floors", "amount_empty", "date_bound"}
    | {"expression_syntax", "expression_full_width", "expression_operators", "expression_equals"}
    | {"defined_twice", "message_brace"}
)


class Unfit(NamedTuple):
    """A tool whose rules do not fit the server's definition of it. It is left out of the rule set."""

    diagnostics: tuple[Diagnostic, ...]
    is_guarded_in_observe_mode: bool  # by its own `mode: enforce` or `when`


@dataclass(eq=False)
class ServerTools(Source):
    """The newest definition of each tool that the server has ever listed. Make one, empty, for `Engine(tools=[...])`.

    A tool that the server drops stays here, so that the rules which mention it still load.
    """

    name: str = SERVER
    has_listed: bool = False
    # The tools whose mistakes fail no load, because the server has changed under rules that were right.
    excused: frozenset[str] = frozenset()

    def updated(self, listed: list[Imported], rules: RuleSet) -> "ServerTools":
        """A copy with the definitions that the server lists now, or this very object if none has changed."""
        known = {tool.definition.name: tool for tool in self.tools}
        new = {tool.definition.name: tool for tool in listed}
        changed = {name for name, tool in new.items() if known.get(name) != tool}
        if self.has_listed and not changed:
            return self
        unfit = unfit_tools(rules).keys()
        if self.has_listed:
            excused = changed | unfit
        elif rules.tools.keys() - unfit:  # rules that fit the folder's own copy of the definitions were right
            excused = changed - unfit
        else:
            excused = set()
        dropped = [tool for name, tool in known.items() if name not in new][-_MOST_REMEMBERED:]
        return ServerTools(tools=[*dropped, *new.values()], has_listed=True, excused=frozenset(excused))

    def excuses(self, tool: str, mistake: Mistake) -> bool:
        return tool in self.excused if self.has_listed else mistake.phrase.key not in _WHATEVER_THE_SCHEMA


def read_listed(entries: Iterable[Mapping[str, Any]]) -> list[Imported]:
    """The entries of `tools/list`, each of which has a name. One that cannot be read is kept with its fault."""
    tools: dict[str, Imported] = {}
    for entry in entries:
        name = entry["name"]
        (found,) = definitions(
            {key: entry[key] for key in ("name", "description", "inputSchema") if key in entry}
        )
        if not isinstance(found, Definition):
            found = Definition(name, "", None, fault=("not_a_definition", {"where": "description"}))
        if name in tools and tools[name].definition != found:
            found = found._replace(fault=("defined_twice", {"name": name, "other": SERVER}))
        tools[name] = Imported(found, Place(SERVER))
    return list(tools.values())


def stand_in(name: str) -> Imported:
    """An open definition for a tool that the server has yet to list, so that its rules' mistakes can be found."""
    return Imported(Definition(name, "", {"type": "object", "additionalProperties": True}), Place(SERVER))


def unfit_tools(rules: RuleSet) -> Mapping[str, Unfit]:
    """The tools that the loader left out of this rule set. A copy made from the rule set may not know them."""
    unfit: Mapping[str, Unfit] = rules.derived.get(Unfit, {})
    return unfit
