"""What a schema lets pass in silence: keys that it does not declare, and `5.0` for an integer."""

from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

from callvet.checking.repairs import EXACT_INTEGERS
from callvet.checking.run import Change, Run
from callvet.data import limits, paths
from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.expressions.values import MISSING
from callvet.reading import jsontext
from callvet.reading.markup import holds_markup
from callvet.reading.name_index import NameIndex
from callvet.reading.numbers import exact
from callvet.reading.plain import NotJSONError
from callvet.reading.text import resembling, words
from callvet.schemas.shape import Shape

# An object with keys that are not declared, or a float in an integer's place. The shape has only the branches
# that the object satisfies, where `Run.shape_at` has them all.
Untidy = tuple[Path, Shape, Any]

_SEARCHED_SHAPES = 200
_MAY_BE_UNTIDY = frozenset({dict, list, float})
# Words that a wrapper key may be made of. A tool with no required arguments is unwrapped only from these, since
# another key might mean something: `{"exclude": {"status": "open"}}`.
_WRAPPER_WORDS = frozenset(
    {"arg", "argument", "kwarg", "param", "parameter", "properties", "property", "option", "field", "value"}
    | {"input", "payload", "request", "req", "body", "data", "content", "json", "object", "schema", "query"}
    | {"function", "tool", "call", "action", "name", "config", "root", "raw", "wrapper", "detail", "info"}
    | {"参数", "输入", "请求", "数据"}
)


def survey(shape: Shape, arguments: dict[str, Any], valid: bool) -> list[Untidy]:
    """Find each object that has undeclared keys, and each whole float that stands where an integer should."""
    found: list[Untidy] = []
    _survey(shape, arguments, arguments, (), valid, found)
    # In strict mode a model sends null for what it omits, so branches are also tried without the nulls.
    if found and shape.document.has_choices and (bare := _without_nulls(arguments)) != arguments:
        found.clear()
        _survey(shape, arguments, bare, (), valid, found)
    return found


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value


def _survey(shape: Shape, value: Any, bare: Any, path: Path, valid: bool, found: list[Untidy]) -> None:
    """`bare` is `value`, or a copy without its nulls. `valid` says that the whole call passed the schema."""
    if type(value) is dict:
        if shape.has_forms and (valid or shape.accepts(value)):  # until it is valid, no branch is ruled out
            shape = shape.satisfied(value, bare)
        if not value.keys() <= shape.names.keys():
            found.append((path, shape, value))
    elif type(value) is float:
        if shape.integer_only and value.is_integer():
            found.append((path, shape, value))
        return
    for step, member in paths.members(value):
        if type(member) in _MAY_BE_UNTIDY and (child := shape.child(step)).may_need_tidying:
            _survey(child, member, bare[step], (*path, step), valid, found)


def unknown(shape: Shape, whole: Shape, value: dict[str, Any]) -> Iterator[str]:
    """The keys that `shape` does not cover. A key of another branch of `whole` is excused if null or its default."""
    return (key for key in value if not (shape.covers(key) or whole.is_padding(key, value[key])))


def meant(shape: Shape, key: str, given: Container[str]) -> str | None:
    """The declared key that this one most resembles, of those that were not given."""
    indexes = shape.document.derived
    if (NameIndex, shape) not in indexes:
        indexes[NameIndex, shape] = NameIndex(shape.names)
    index: NameIndex = indexes[NameIndex, shape]
    return index.nearest(key, given)


def home(run: Run, key: str, wrong_place: Path) -> Path | None:
    """Where else the schema declares this key and the call omits it, nearest the top first."""
    if _vacancies not in run.memo:
        run.memo[_vacancies] = _vacancies(run)
    return next((path for path in run.memo[_vacancies].get(key, ()) if path != wrong_place), None)


def _vacancies(run: Run) -> dict[str, list[Path]]:
    """Each declared key, with the objects in which the call omits it."""
    found: dict[str, list[Path]] = {}
    places: list[tuple[Path, Shape, Any]] = [((), run.tool_rules.shape, run.corrected)]
    for path, shape, value in islice(places, _SEARCHED_SHAPES):
        given = value if type(value) is dict else {}
        for name in shape.names:
            if name not in given:
                found.setdefault(name, []).append(path)
        places += [
            ((*path, name), child, given.get(name))
            for name, child in shape.children_to_tidy
            if not child.integer_only
        ]
        if "array" in shape.types and shape.item.names:
            places.append(((*path, 0), shape.item, value[0] if type(value) is list and value else None))
    return found


def tidy(run: Run, untidy: list[Untidy], may_correct: bool) -> list[Change]:
    """The corrections for what `survey` found. Unless `may_correct`, no key is renamed and no wrapper removed."""
    if may_correct and (inner := _unwrapped(run)) is not None:
        return [Change((), run.corrected, inner, "wrapper")]
    changes: list[Change] = []
    unknown_names: set[str] = set()
    for path, shape, value in untidy:
        if type(value) is float:
            if abs(value) < EXACT_INTEGERS and (number := run.digits.get(value) or exact(value)) == int(
                number
            ):
                changes.append(Change(path, value, int(number), "integer"))
        else:
            whole = run.shape_at(path)
            unknown_names.update(unknown(shape, whole, value) if path and shape.closed else ())
            if len(unknown_names) > limits.PROBLEMS:
                raise LimitError("problems", limits.PROBLEMS)
            renames = _renames(run, path, whole, value) if may_correct else {}
            changes += [Change((*path, name), key, name, "key") for key, name in renames.items()]
            if not path and run.tool_rules.risk.unknown_arguments == "drop":
                changes += _drops(run, shape, value, renames)
        if len(changes) > limits.CORRECTIONS:
            raise LimitError("corrections", limits.CORRECTIONS)
    return changes


def real_names(shape: Shape, arguments: dict[str, Any]) -> list[Change]:
    """Changes that rename exported keys back to the schema's own. They are made at every risk level."""
    names = ((key, shape.real_name(key)) for key in arguments)
    return [
        Change((name,), key, name, "key") for key, name in names if name is not None and name not in arguments
    ]


def _renames(run: Run, path: Path, shape: Shape, value: dict[str, Any]) -> dict[str, str]:
    """Keys that differ only in case or separators from exactly one omitted key, where the call fails as it is."""
    tolerated = not shape.closed or (
        not path and not shape.forbids_others and run.tool_rules.risk.unknown_arguments == "allow"
    )
    sent: dict[str, list[str]] = {}
    for key in unknown(shape, shape, value) if shape.names else ():
        if (name := shape.respelled(key)) and name not in value and (name in shape.required or not tolerated):
            sent.setdefault(name, []).append(key)
    return {keys[0]: name for name, keys in sent.items() if len(keys) == 1}


def _drops(run: Run, shape: Shape, value: dict[str, Any], renames: dict[str, str]) -> Iterator[Change]:
    """Changes that remove unknown top-level arguments, except those that look like a slip for a declared one."""
    if not shape.closed or shape.forbids_others or renames:
        return
    whole = run.tool_rules.shape
    keys = list(unknown(shape, whole, value))
    if len(keys) > limits.PROBLEMS:
        raise LimitError("problems", limits.PROBLEMS)
    given = {key for key, member in value.items() if member not in (None, "")}
    for key in keys:
        # A key that belongs elsewhere, or that wraps real arguments, is kept, so that the model is told of it.
        member = value[key]
        wraps = type(member) is dict and any(name in whole.names and name not in given for name in member)
        wraps |= (
            len(keys) == len(value)
            and bool(member)
            and (type(member) is dict or (type(member) is str and member[0] == "{"))
        )
        if (
            not (wraps or holds_markup(key) or whole.real_name(key) or whole.covers(key))
            and meant(whole, key, given) is None
            and home(run, key, ()) is None
        ):
            yield Change((key,), member, None, "unknown_argument")


def _unwrapped(run: Run) -> dict[str, Any] | None:
    """The arguments inside one wrapper key, such as `{"arguments": {...}}`."""
    shape, sent = run.tool_rules.shape, run.corrected
    if len(sent) != 1:
        return None
    ((key, inner),) = sent.items()
    tolerated = not shape.closed or run.tool_rules.risk.unknown_arguments == "allow"
    if shape.covers(key) or (tolerated and run.tool_rules.is_valid(sent)):
        return None
    idle = _WRAPPER_WORDS.union(words(run.tool))
    if not shape.required and not all(
        w in idle or w.removesuffix("s") in idle for w in words(key) if not w.isdigit()
    ):
        return None
    if type(inner) is str and inner.startswith("{"):
        try:
            inner, _ = jsontext.parse(inner, run.digits)
        except NotJSONError:
            return None
    if type(inner) is not dict:
        return None
    if any("object" in shape.child(name).types for name in resembling(key, shape.names)):
        return None  # more likely a misspelt argument than a wrapper
    known = any(name in shape.names or shape.respelled(name) or shape.real_name(name) for name in inner)
    return inner if known or not (inner or shape.names) else None


def applied(root: Any, changes: list[Change]) -> Any:
    """A copy of `root` with the changes made. Containers that no change reaches are shared."""
    holder = [root]
    copied: set[int] = set()
    for change in sorted(changes, key=lambda change: -len(change.path)):  # inner first: a rename moves them
        parent, last = holder, 0
        for step in change.path:
            if id(parent[last]) not in copied:
                parent[last] = parent[last].copy()
                copied.add(id(parent[last]))
            parent, last = parent[last], step  # type: ignore[assignment]
        _apply(parent, last, change)
    return holder[0]


def _apply(parent: Any, step: str | int, change: Change) -> None:
    if change.reason == "key":
        items = [(step if key == change.before else key, value) for key, value in paths.members(parent)]
        parent.clear()
        parent.update(items)
    elif change.reason == "unknown_argument" or change.after is MISSING:
        del parent[step]
    else:
        parent[step] = change.after
