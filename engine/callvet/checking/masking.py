"""The one place that decides which values are secret. Every message, correction, repr and log goes through it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.paths import Path, Pattern
from callvet.reading.text import misspelt, words
from callvet.schemas.shape import CONTAINERS, Shape

_ANYWHERE = re.compile("password|passwd|passphrase|passcode|secret(?!ar)|credential|密码|密钥|秘钥|口令|令牌")
_LAST_WORDS = frozenset({"token", "pwd", "pin", "otp", "cvv", "cvc", "jwt", "authorization", "cookie"})
_ENDINGS = ("apikey", "apikeys", "accesskey", "privatekey", "accesstoken", "authtoken")
_OFTEN_MISSPELT = ("password", "passphrase", "api_key", "access_token", "auth_token", "secret", "private_key")
# A token or a key of these sorts opens nothing.
_HARMLESS = frozenset(
    {"page", "next", "continuation", "pagination", "cursor", "sync", "max", "min", "stop"}
    | {
        "sort",
        "issue",
        "project",
        "primary",
        "foreign",
        "partition",
        "cache",
        "idempotency",
        "object",
        "group",
    }
    | {"row", "field", "label", "tag", "parent", "lookup", "search", "filter", "music", "musical", "hot"}
)
_KEY_IN_TEXT = re.compile(r"""(?<![\w-])([\w-]{1,64})\\*["']?\s{0,8}[:=：]""")
_SHORTEST_ANYWHERE = 4  # a shorter secret is scrubbed only where it stands alone
_MOST_SCRUBBED = 200


@lru_cache(maxsize=4096)
def _secret_words(name: str) -> bool:
    parts = [word for word in words(name) if not word.isdigit() and word not in ("value", "string")] or [""]
    before, last = ["", *parts][-2:]
    if _ANYWHERE.search("".join(parts)) or last.endswith(_ENDINGS):
        return True
    if before in _HARMLESS or last == "passport":
        return False
    return (
        last in _LAST_WORDS
        or (last in ("key", "keys") and before != "")
        or (last == "tokens" and before in ("access", "api", "auth", "refresh"))
        or any(misspelt(word, usual) for word in {name, last} for usual in _OFTEN_MISSPELT)
        or sorted(last) == sorted("token")
    )


def is_secret_name(name: str) -> bool:
    """Whether a key is named like a password, a token or a key, misspelt or not."""
    return _secret_words(name[:100])


def names_a_secret(text: str) -> bool:
    """Whether text holds something like `"password": ` or `api_key=`."""
    return any(map(is_secret_name, set(_KEY_IN_TEXT.findall(text))))


@dataclass(frozen=True)
class Mask:
    """Hides one tool's sensitive paths, and any argument that is named like a secret.

    In a `wary` mask, a secret may have been sent under any name or in any form. So it also hides the value of
    every key that the schema does not declare, and text that was sent in place of an object or an array.
    """

    shape: Shape | None
    sensitive: Sequence[Pattern]
    wary: bool

    def __call__(self, value: Any, path: Path = ()) -> Any:
        """A copy of the value at this path, with MASKED in place of each secret."""
        return self._walk(value, path, lambda secret: MASKED)

    def secrets(self, value: Any, path: Path = ()) -> Iterator[str]:
        """The text of each secret in the value."""
        found: list[Any] = []
        self._walk(value, path, found.append)
        for secret in found:
            if isinstance(secret, dict | list):
                found += [member for _, member in paths.members(secret)]
            elif secret != "" and not isinstance(secret, bool | None):
                yield str(secret)

    def _walk(self, value: Any, path: Path, hide: Callable[[Any], Any]) -> Any:
        shape = self.shape
        for depth in range(1, len(path) + 1):
            if self._hides(shape, path[:depth]):
                return value if value is None else hide(value)
            shape = shape and shape.child(path[depth - 1])
        return self._copy(value, path, shape, hide)

    def _copy(self, value: Any, path: Path, shape: Shape | None, hide: Callable[[Any], Any]) -> Any:
        if isinstance(value, str):
            for_container = shape is None or ("string" not in shape.types and shape.types & CONTAINERS)
            suspect = self._above_secret(path) or (self.wary and (not path or for_container))
            return hide(value) if value and (suspect or names_a_secret(value)) else value
        if not isinstance(value, dict | list):
            return hide(value) if value is not None and self._above_secret(path) else value
        if isinstance(value, list) and self.wary and not (shape and "array" in shape.types):
            return hide(value)
        copies = {}
        for step, member in paths.members(value):
            if member is not None and self._hides(shape, (*path, step)):
                copies[step] = hide(member)
            else:
                copies[step] = self._copy(member, (*path, step), shape and shape.child(step), hide)
        return copies if isinstance(value, dict) else list(copies.values())

    def _hides(self, parent: Shape | None, path: Path) -> bool:
        step = path[-1]
        if isinstance(step, str) and (
            is_secret_name(step) or (self.wary and not (parent and step in parent.names))
        ):
            return True
        return any(paths.fits(path, pattern) for pattern in self.sensitive)

    def _above_secret(self, path: Path) -> bool:
        return any(len(path) < len(p) and paths.fits(path, p[: len(path)]) for p in self.sensitive)


class Screen:
    """Keeps one call's secrets, and the private entries that its values were corrected to, out of text."""

    def __init__(self, secrets: set[str], private: dict[Any, Any]) -> None:
        self._secrets = secrets
        self._private = private  # each entry, with what was sent for it
        longest_first = sorted(secrets, key=len, reverse=True)
        self._scrubbed = [secret[:200].lower() for secret in longest_first[:_MOST_SCRUBBED]]

    def value(self, value: Any) -> Any:
        """A copy of JSON data from any source, less this call's secrets and whatever is named like one."""
        if isinstance(value, dict):
            return {self.text(k): MASKED if is_secret_name(k) else self.value(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, bool | None):
            return value
        if str(value) in self._secrets:
            return MASKED
        return self.text(value) if isinstance(value, str) else value

    def for_model(self, value: Any) -> Any:
        """As `value`, and with what was sent in place of a private entry."""
        return self.value(self._as_sent(value) if self._private else value)

    def _as_sent(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._as_sent(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._as_sent(item) for item in value]
        return value if isinstance(value, bool) else self._private.get(value, value)

    def text(self, text: str) -> str:
        for secret in self._scrubbed:
            if secret in text.lower():
                alone = len(secret) < _SHORTEST_ANYWHERE
                pattern = rf"(?<!\w){re.escape(secret)}(?!\w)" if alone else re.escape(secret)
                text = re.sub(pattern + (".*" if len(secret) == 200 else ""), MASKED, text, flags=re.I | re.S)
        return text
