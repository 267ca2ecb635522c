"""What a person who is asked to approve a call sees of it: everything but its declared secrets.

The log's guesses have no place here. A wrong guess would hide what is being approved, and a model could provoke one.
"""

import json
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.limits import LimitError
from callvet.data.paths import EVERY, Path
from callvet.reading import jsontext
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.plain import NotJSONError
from callvet.reading.text import squash
from callvet.schemas.shape import Shape

if TYPE_CHECKING:
    from callvet.checking.masking.mask import Mask

# Whole names, without letter case or separators. A card number is not among them: it may be where the money goes.
_SECRET_NAME = lazy_pattern(
    """(old|new|current|confirm|user|admin|db)?(password|passwd|pwd) | passphrase | passcode | pin | cv[vc]2?
    | (client|api|app)?secret | (x?api|secret|private|(secret)?access)key | credentials?
    | (access|refresh|auth|api|bearer|session)?token | jwt | authorization | cookie
    | t?otp | (otp|verification|onetime|sms|mfa|2fa)code | (seed|recovery)phrase | mnemonic(phrase)?
    | (新|旧|原|登录|支付|交易)?密码 | [密秘私]钥 | 口令 | (访问)?令牌 | (短信)?验证码 | 助记词""",
    re.VERBOSE,
)


def hide_declared(mask: "Mask", value: Any, path: Path, hidden: list[Any]) -> Any:
    """A copy of the value at this path, with MASKED in place of each secret. The secrets are added to `hidden`."""
    place, parent = _Place(mask, mask.shape, ()), mask.call
    for depth, step in enumerate(path, 1):
        member = value if depth == len(path) else paths.member(parent, step)
        below = place.enter(parent, step, member)
        if below is None:
            return _hide(value, hidden)
        place, parent = below, member
    return _copy(value, place, hidden)


class _Place(NamedTuple):
    """Where a value stands in a tool's arguments. Inside a `tool_call`, that is the inner tool's."""

    mask: "Mask"
    shape: Shape | None
    path: Path

    def enter(self, parent: Any, step: str | int, member: Any) -> "_Place | None":
        """The place one step down, or None if what is there is secret."""
        mask, shape = self.mask, self.shape
        if isinstance(step, str) and shape and step not in shape.names:
            step = shape.respelled(step) or step
        below = _Place(mask, shape and shape.child(step), (*self.path, step))
        if any(paths.fits(below.path, pattern) for pattern in mask.sensitive):
            return None
        if isinstance(step, str) and _SECRET_NAME.fullmatch(squash(step)):
            return below if is_public(below.shape, member) else None
        for call in mask.calls:
            if step == call.arguments and paths.fits(self.path, call.field):
                name = parent.get(call.name) if type(parent) is dict else None
                if inner := mask.others.get(name) if type(name) is str else None:
                    # The outer tool may have named parts of these arguments too.
                    inner = inner.also_hiding(below.secrets_below())
                    return _Place(inner, inner.shape, ())
        return below

    def secrets_below(self) -> list[paths.Pattern]:
        """The `sensitive` paths that lead on from here."""
        size = len(self.path)
        return [p[size:] for p in self.mask.sensitive if size < len(p) and paths.fits(self.path, p[:size])]


def is_public(shape: Shape | None, value: Any) -> bool:
    """Whether a value is a boolean or one of the schema's enum, and so no secret whatever its key is named."""
    options = shape and shape.options
    return isinstance(value, bool) or bool(options and len(options) > 1 and value in options)


def _hide(value: Any, hidden: list[Any]) -> Any:
    hidden.append(value)
    return None if value is None else MASKED


def _copy(value: Any, place: _Place, hidden: list[Any]) -> Any:
    if isinstance(value, dict | list):
        copies = {}
        for step, member in paths.members(value):
            below = place.enter(value, step, member)
            copies[step] = _hide(member, hidden) if below is None else _copy(member, below, hidden)
        return copies if isinstance(value, dict) else list(copies.values())
    secrets = place.secrets_below()
    if (EVERY,) in secrets:  # one item, sent in place of its array
        return _hide(value, hidden)
    if isinstance(value, str) and value and (secrets or not place.path):
        return _json_text(value, place, hidden)
    return value


def _json_text(text: str, place: _Place, hidden: list[Any]) -> Any:
    """Mask JSON text that was sent in place of a tool's arguments, or of an object with a sensitive part."""
    try:
        value = jsontext.parse(text, {})[0]
    except (NotJSONError, LimitError):  # nothing says which part of broken JSON is the sensitive one
        is_broken = not place.path or text.lstrip().startswith(("{", "["))
        return _hide(text, hidden) if is_broken and place.secrets_below() else text
    before = len(hidden)
    shown = _copy(value, place, hidden)
    return text if len(hidden) == before else json.dumps(shown, ensure_ascii=False)
