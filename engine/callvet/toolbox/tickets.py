"""Calls that wait for a person: to be approved, or to be mended. Either can be stored, and is acted on once."""

import hmac
import json
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar

from callvet.checking.callers import canonical_json
from callvet.schemas.tool_names import Format

Next = Literal["continue", "confirm", "ask_user", "stop"]


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """`arguments` are for showing, with sensitive values masked. `expires` is in seconds since 1970."""

    id: str
    session: str
    tool: str
    arguments: dict[str, Any]
    message: str
    expires: int
    _real: str = field(repr=False)  # as JSON text, which no store will respell
    _format: Format = field(repr=False)
    _history: str = field(default="", repr=False)  # the conversation so far, if the rules read it
    _seal: str = field(default="", repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What a person may be shown, as JSON data."""
        return {name: value for name, value in asdict(self).items() if not name.startswith("_")}

    def to_json(self) -> str:
        """Everything, real values included, for the host's own storage."""
        return json.dumps({name.lstrip("_"): value for name, value in self._stored().items()})

    def _stored(self) -> dict[str, Any]:
        """The fields to store and to sign. An empty history is left out, so that seals of format 1 still verify."""
        return {name: value for name, value in asdict(self).items() if value or name != "_history"}

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            data = {"history": ""} | json.loads(text)
            return cls(**{each.name: data[each.name.lstrip("_")] for each in fields(cls)})
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"this is not what {cls.__name__}.to_json() wrote") from None


@dataclass(frozen=True, kw_only=True)
class Pending(Ticket):
    """A call that waits for approval."""

    _approval: str | None = field(repr=False)  # the id of its record in the state store
    _for_model: dict[str, Any] = field(repr=False)  # the arguments, less the entries of private lists
    _digest: str = field(repr=False)  # of exactly what may run, and for whom
    _then: Next = field(default="continue", repr=False)  # what the other calls of its turn asked for


@dataclass(frozen=True, kw_only=True)
class Card(Ticket):
    """A rejected call that the user can mend. Each field: path, value, code, message, choices, suggestions."""

    fields: list[dict[str, Any]]


T = TypeVar("T", bound=Ticket)


class Sealer:
    """Signs tickets, so that one which was changed while it was stored is refused."""

    def __init__(self, secret: str | bytes) -> None:
        self._secret = secret.encode() if isinstance(secret, str) else secret

    def digest(self, *data: Any) -> str:
        return hmac.digest(self._secret, canonical_json(data), "sha256").hex()

    def seal(self, ticket: T) -> T:
        return replace(ticket, _seal=self.digest(ticket._stored() | {"_seal": ""}))

    def verify(self, ticket: Ticket, kind: type[Ticket], session: str) -> None:
        if not isinstance(ticket, kind):
            raise TypeError(f"expected a {kind.__name__}; read a stored one with {kind.__name__}.from_json()")
        if not hmac.compare_digest(ascii(ticket._seal), ascii(self.seal(ticket)._seal)):
            raise ValueError(f"this {kind.__name__} has been changed, or was made under another secret")
        if ticket.session != session:
            raise ValueError(f"this {kind.__name__} belongs to another session: pass its id to session()")
