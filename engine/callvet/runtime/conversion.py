"""Turning checked JSON arguments into the Python types that a function's annotations name."""

from collections.abc import Callable, Collection, Sequence
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any

from callvet.checking.decision import Decision
from callvet.data.findings import Problem, Status
from callvet.data.paths import Path, dotted
from callvet.data.quoting import clip
from callvet.data.verdict import Verdict
from callvet.schemas.annotations import bare, has_default, is_json, is_pydantic, parameters
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

if TYPE_CHECKING:
    from callvet.runtime.type_reader import TypeReader


class ConversionError(ValueError):
    """Some arguments cannot become their annotated types and still be what was checked. It holds no value."""

    def __init__(self, faults: Sequence[tuple[Path, Phrase]]) -> None:
        super().__init__("; ".join(f"{_label(path)}: {why.render('en')}" for path, why in faults))
        self.faults = faults

    def problems(self, language: str) -> tuple[Problem, ...]:
        return tuple(
            Problem(
                _label(path),
                rule="annotation",
                code="unconvertible",
                severity="reject",
                message=why.render(language),
                user_message=why.render(language, "user"),
            )
            for path, why in self.faults
        )

    def rejection(self, verdict: Verdict) -> Verdict:
        """The verdict of a call that the rules allowed, but that its function cannot take."""
        rejection = copy(verdict)
        rejection.status, rejection.problems = Status.REJECT, self.problems(verdict.language)
        rejection.arguments = rejection.proposed = rejection.approval = None
        return rejection


class Converter:
    """Made once for a function. pydantic is imported only if an annotation names more than JSON data.

    An argument whose annotation is plain JSON, missing or unreadable is handed over as it is, and so is null.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._read_signature()

    def _read_signature(self) -> None:
        found = parameters(self._function).values()
        named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        rest = [each.annotation for each in found if each.kind is each.VAR_KEYWORD]
        required = [each for each in named if not has_default(each)]
        self._readers = {each.name: _reader(each.annotation) for each in named}
        self._rest = _reader(rest[0]) if rest else None
        self._required = [each.name for each in required]
        takes_model = len(required) == 1 and not rest and is_pydantic(bare(required[0].annotation))
        self._model = required[0].name if takes_model else None
        # An annotation may name a class that its module defines further down.
        self._read_again = any(isinstance(each.annotation, str) for each in found)

    def __call__(
        self, arguments: dict[str, Any], lenient: bool = False, decision: Decision | None = None
    ) -> dict[str, Any]:
        """The keywords to call the function with. Raises ConversionError, unless `lenient`.

        `decision` is that of the call, and tells what the rules saw: the schema's defaults, and any digits that
        a float lost. Without it, the fixed defaults of the annotated classes are taken to be the schema's.
        """
        if self._read_again:
            self._read_signature()
            self._read_again = False
        shape = decision.known_tool.shape if decision and decision.known_tool else None
        rounded: Collection[float] = decision.digits if decision else ()
        whole = self.whole_parameter(arguments, shape)
        converted = {whole: arguments} if whole else self._with_required(arguments, shape)
        faults: list[tuple[Path, Phrase]] = []
        for name, value in converted.items():
            if value is None or (reader := self._readers.get(name, self._rest)) is None:
                continue
            place = shape if whole or shape is None else shape.child(name)
            converted[name], found = reader.read(value, () if whole else (name,), place, rounded)
            faults += found
        if faults and not lenient:
            raise ConversionError(faults)
        return converted

    def _with_required(self, arguments: dict[str, Any], shape: Shape | None) -> dict[str, Any]:
        """A copy, with the default that the rules judged for each omitted argument that the function needs."""
        defaults = shape.defaults if shape else {}
        needed = [name for name in self._required if name not in arguments and name in defaults]
        return arguments | {name: deepcopy(defaults[name]) for name in needed}

    def whole_parameter(self, arguments: dict[str, Any], shape: Shape | None) -> str | None:
        """The function's one parameter, if that is a pydantic model whose fields are the tool's arguments."""
        if (name := self._model) is None or (reader := self._readers[name]) is None:
            return None
        names = (shape.names if shape and shape.names else arguments).keys()
        if name not in names:
            return name
        # As in `def search(query: Search)`, where Search also has a field called query.
        is_nested = len(names) == 1 and isinstance(arguments.get(name), dict)
        return name if names <= reader.keys() and not is_nested else None


def _reader(annotation: Any) -> "TypeReader | None":
    try:
        if isinstance(annotation, str) or is_json(annotation):
            return None
        from callvet.runtime.type_reader import TypeReader

        return TypeReader(annotation)
    except ImportError:
        raise
    except Exception:
        # The annotation holds an unknown name, or a class that JSON cannot make, such as a database session.
        return None


def _label(path: Path) -> str:
    return clip(dotted(path))
