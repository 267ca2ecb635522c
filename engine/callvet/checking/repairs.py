"""Repairs to values that fail a schema. A repair is made only where the value can mean just one thing."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

from callvet.checking.run import Change, Run
from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.reading import jsontext
from callvet.reading.dates import read_spelling
from callvet.reading.numbers import json_number, read_plain
from callvet.reading.plain import NotJSONError, json_type, same
from callvet.schemas.document import Schema
from callvet.schemas.faults import Faults

_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}
EXACT_INTEGERS = 2**53  # past this, a client may already have rounded the number
LIST_MARKS = ",，、"


class Repairer:
    """Makes a repaired copy of a value, and lists the repairs in `changes`.

    Unless `may_correct`, it only removes the nulls that providers send for omitted arguments.
    """

    def __init__(self, run: Run, may_correct: bool) -> None:
        self.changes: list[Change] = []
        self._run = run
        self._may_correct = may_correct
        self._faults = Faults()
        self._tried: dict[tuple[Schema, Path, int], tuple[Any, list[tuple[Any, list[Change]]]]] = {}
        self._open: dict[Path, list[Schema]] = {}  # the schemas that each value is being mended for

    def mend(self, schema: Schema, value: Any, path: Path) -> Any:
        if schema.valid(value) or len(path) >= limits.DEPTH or schema in self._open.get(path, ()):
            return value
        if path in self._run.frozen:
            return value
        self._faults.step()
        self._open.setdefault(path, []).append(schema)
        original, start = value, len(self.changes)
        required = schema.all_required
        for part in schema.parts:
            if self._may_correct:
                value = self._respell(part, self._retype(part, value, path, required), path)
            if type(value) is dict or type(value) is list:
                value = self._members(part, value, path, required)
            for branches in part.unions:
                if not any(branch.valid(value) for branch in branches):
                    value = self._branch(branches, value, path)
        for part in schema.parts:
            for applies, conditional in part.conditionals:
                value = self.mend(conditional, value, path) if applies(value) else value
        self._open[path].pop()
        # Parts that contradict each other may undo a repair.
        if value is original or (len(self.changes) > start + 1 and same(value, original)):
            del self.changes[start:]
            return original
        return value

    def _note(self, path: Path, before: Any, after: Any, reason: str) -> Any:
        if len(self.changes) >= limits.CORRECTIONS:
            raise LimitError("corrections", limits.CORRECTIONS)
        self.changes.append(Change(path, before, after, reason))
        return after

    def _members(self, part: Schema, value: Any, path: Path, required: frozenset[str]) -> Any:
        mended = value
        declared = part.raw.get("properties", ())
        hopeless = 0
        for step, member, child in part.refused(value):
            if mended is value:
                mended = value.copy()
            if type(step) is str and step not in mended:
                continue
            if (
                step in declared
                and step not in required
                and (
                    not self._declares_null(path, step)
                    if member is None
                    else self._may_correct and member == ""
                )
            ):
                self._note((*path, step), mended.pop(step), None, "null" if member is None else "empty")
                continue
            mended[step] = self.mend(child, mended[step], (*path, step))
            hopeless += mended[step] is member
            if hopeless > limits.PROBLEMS:  # the call will be refused whatever else is mended
                break
        return mended

    def _declares_null(self, path: Path, key: str) -> bool:
        """Whether a type given to this key names null. Such a null means "clear it", and not "no value given"."""
        own, tool = self._open[path], self._run.tool_rules.schema
        parts = [part for schema in own for part in schema.parts]
        if parts[0].document is not tool:  # a `schema` rule, which adds to what the tool declares
            parts += self._run.shape_at(path).everything
        return _names_null([child for part in parts for child in part.children(key)])

    def _attempt(self, mend: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Change]]:
        """The result of a repair, and its changes, which are not yet taken."""
        start = len(self.changes)
        result = mend(*arguments)
        changes = self.changes[start:]
        del self.changes[start:]
        return result, changes

    def _only(self, attempts: list[tuple[Any, list[Change]]], value: Any) -> Any:
        """Take the attempts' result and changes if they all agree. Otherwise return `value` as it is."""
        if not attempts or not all(same(result, attempts[0][0]) for result, _ in attempts[1:]):
            return value
        self.changes += attempts[0][1]
        return attempts[0][0]

    def _branch(self, branches: list[Schema], value: Any, path: Path) -> Any:
        """Repair a value that fits no branch of a union, by trying the repair for each branch."""
        key = branches[0], path, id(value)
        if key not in self._tried:  # in a recursive union, each branch above asks about the same value
            self._tried[key] = value, [self._attempt(self.mend, branch, value, path) for branch in branches]
        attempts = self._tried[key][1]
        pairs = [(branch, result) for branch, (result, _) in zip(branches, attempts, strict=True)]
        # Where no branch is satisfied, a field rule may yet mend the rest of the closest one.
        chosen = [i for i, (branch, result) in enumerate(pairs) if branch.valid(result)]
        return self._only([attempts[i] for i in chosen or self._faults.closest(pairs, path)], value)

    def _retype(self, part: Schema, value: Any, path: Path, required: frozenset[str]) -> Any:
        """Convert a value of the wrong type, such as "5" for an integer, if just one conversion fits."""
        if json_type(value) in part.types or (type(value) is float and "integer" in part.types):
            return value

        def read_as(reading: Any) -> Any:
            return self._members(part, self._note(path, value, reading, "type"), path, required)

        readings = list(self._readings(value, part.types, len(path)))
        if len(readings) == 1 and not _wraps(readings[0], value):
            return self._note(path, value, readings[0], "type")
        attempts = [self._attempt(read_as, reading) for reading in readings]
        return self._only([a for a in attempts if self._right_types(part, a[0], path)], value)

    def _right_types(self, part: Schema, value: Any, path: Path) -> bool:
        if type(value) is not list or part.valid(value):
            return True
        return not any(
            f.keyword == "type" and len(f.path) == len(path) + 1 for f in self._faults.find(part, value, path)
        )

    def _readings(self, value: Any, types: frozenset[str], depth: int) -> Iterator[Any]:
        """Each value of one of these types that `value` could stand for."""
        if type(value) is int and "string" in types and abs(value) <= EXACT_INTEGERS:
            yield str(value)
        if type(value) is str:
            if value in _BOOLEANS and "boolean" in types:
                yield _BOOLEANS[value]
            number = _number(value) if "integer" in types else None
            if number is not None and json_type(number) in types:
                yield number
            if value.lstrip()[:1] in ("[", "{", "`") and types & {"array", "object"}:
                yield from self._decoded(value, types, depth)
                return
            if not value.strip() or value in ("null", "None") or any(mark in value for mark in LIST_MARKS):
                return
        if "array" in types and value is not None:
            yield [value]

    def _decoded(self, text: str, types: frozenset[str], depth: int) -> Iterator[Any]:
        try:
            value, _ = jsontext.parse(text, self._run.digits, depth)
        except NotJSONError:
            return
        if json_type(value) in types & {"array", "object"}:
            yield value
        elif type(value) is dict and "array" in types:
            yield [value]

    def _respell(self, part: Schema, value: Any, path: Path) -> Any:
        """Correct the spelling of an enum's value or of a date."""
        if type(value) is not str:
            return value
        if part.options and value not in part.entries.names and (option := part.entries.respelled(value)):
            return self._note(path, value, option, "spelling")
        number = _number(value) if part.options and value not in part.entries.names else None
        if number is not None and part.valid(number):
            return self._note(path, value, number, "type")
        if part.raw.get("format") == "date":
            day = read_spelling(value, self._run.today)
            if type(day) is date and day.isoformat() != value:
                return self._note(path, value, day.isoformat(), "date")
        return value


def _number(text: str) -> int | float | None:
    """The number that the text spells, unless that is a float which may have been rounded."""
    digits = read_plain(text)
    return (
        None
        if digits is None or ("." in text and digits.copy_abs() >= EXACT_INTEGERS)
        else json_number(digits)
    )


def _names_null(schemas: list[Schema]) -> bool:
    """Whether the `type` of one of these, or of a branch of one, has null in it."""
    for schema in schemas:
        for part in schema.parts:
            if "type" in part.raw and "null" in part.types:
                return True
            schemas += [branch for union in part.unions for branch in union if branch not in schemas]
    return False


def _wraps(reading: Any, value: Any) -> bool:
    return type(reading) is list and len(reading) == 1 and reading[0] is value
