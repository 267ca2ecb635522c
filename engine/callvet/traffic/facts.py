"""What the report takes from one row. None of it depends on other rows, so any process can work it out."""

import re
from typing import Any

from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.rows import Row

_POSITION = re.compile(r"(?<![^.])[0-9]+(?![^.])")
_WIDTH = 80  # of a name or value that is kept as a key

# A refused value's path, its field, the value, where its list is written, and the choices if it is an enum's.
Unlisted = tuple[str, str, str, str, list[str] | None]


# These are plain tuples because one is sent between processes for every row, and a named one is much slower.
Blame = tuple[
    bool,  # whether it went ahead, though a rule that only logs would have stopped it
    tuple[tuple[str, str], ...],  # the fields, each with its severity or "corrected"
    tuple[tuple[str, str], ...],  # the rules, likewise
    tuple[tuple[str, str, str], ...],  # the causes: a code, the tool, and a field, rule or made-up name
    list[Unlisted],
]
Sent = tuple[Any, list[dict[str, Any]]]  # the arguments and their corrections
# The time, language, tool, status and conversation; whether it was only observed; its blame; what it sent.
Facts = tuple[str, str, str, str, str, bool, Blame, Sent | None]

_BLAMELESS: Blame = False, (), (), (), []


def facts_of(row: Row) -> Facts:
    """What the report needs from a row. The arguments are kept only if the call may be a retry that succeeded."""
    tool = UNKNOWN if row.problems and row.is_unknown_tool else row.tool[:128]
    conversation = (row.conversation or "")[:200]
    blame = _blame(row, tool) if row.problems or row.corrections else _BLAMELESS
    sent = (row.arguments, row.corrections) if conversation and row.status != "reject" else None
    return row.time.isoformat(), row.language, tool, row.status, conversation, row.observed, blame, sent


def _blame(row: Row, tool: str) -> Blame:
    # These are dicts to hold each key once, in an order that is the same in every process.
    fields: dict[tuple[str, str], None] = {}
    rules: dict[tuple[str, str], None] = {}
    causes: dict[tuple[str, str, str], None] = {}
    aliased, unlisted, logged = [], [], False
    for problem in row.problems:
        field, rule, severity = _field(problem["path"]), problem["rule"][:_WIDTH], problem["severity"][:10]
        rules[rule, severity] = None
        if field:
            fields[field, severity] = None
        logged |= severity == "log"
        if not severity == row.status == "reject":
            continue
        if (code := problem["code"]) in ("missing", "unknown_argument"):
            causes[code, tool, field] = None
        elif code in FAILURES:
            causes["failure", tool, rule] = None
        elif tool == UNKNOWN:
            causes["unknown_tool", tool, row.tool[:_WIDTH]] = None
        elif found := _unlisted(problem, field):
            unlisted.append(found)
    for correction in row.corrections:
        rules[correction["rule"][:_WIDTH], "corrected"] = None
        if field := _field(correction["path"]):
            fields[field, "corrected"] = None
        if correction["reason"] == "alias" and type(before := correction.get("before")) is str:
            aliased.append(("aliased", tool, f"{field}={before[:_WIDTH]}"))
    logged &= row.observed or row.status not in ("reject", "confirm")
    return logged, tuple(fields), tuple(rules), (*aliased, *causes), unlisted


def _unlisted(problem: dict[str, Any], field: str) -> Unlisted | None:
    path, value, choices = problem["path"][:200], problem.get("value", ""), problem.get("choices")
    if not is_word(value):
        return None
    if "list" in problem:
        return path, field, value, str(problem["list"])[:200], None
    if problem["rule"] == "schema" and type(choices) is list and all(map(is_word, choices)):
        return path, field, value, "", choices[:100]
    return None


def _field(path: str) -> str:
    path = path[:_WIDTH]
    return path if path.isidentifier() else _POSITION.sub("*", path)


def is_word(value: Any) -> bool:
    """Whether it could be a list's entry."""
    return (
        type(value) is str
        and 0 < len(value.strip()) == len(value) <= _WIDTH
        and value.isprintable()
        and MASKED not in value
    )
