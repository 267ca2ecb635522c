"""The one place that decides which values are secret. Every message, correction, repr and log goes through it."""

import json
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.limits import LimitError
from callvet.data.paths import Path, Pattern
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError
from callvet.reading.text import misspelt, narrow, squash, words
from callvet.schemas.shape import CONTAINERS, Shape

_ANYWHERE = re.compile("password|passwd|passphrase|passcode|secret(?!ar)|credential|密码|密钥|秘钥|口令|令牌")
_LAST_WORDS = frozenset({"token", "pwd", "pin", "otp", "cvv", "cvc", "jwt", "authorization", "cookie"})
_ENDINGS = ("apikey", "apikeys", "accesskey", "privatekey", "accesstoken", "authtoken")
_OFTEN_MISSPELT = ("password", "passphrase", "apikey", "accesstoken", "authtoken", "secret", "privatekey")
_NO_SLIPS = frozenset({"passport", "crossword", "secrete", "private"})
# A token or a key of these sorts opens nothing.
_HARMLESS = frozenset(
    {"page", "next", "continuation", "pagination", "cursor", "sync", "max", "min", "stop", "sort", "issue"}
    | {"project", "primary", "foreign", "partition", "cache", "idempotency", "object", "group", "public"}
    | {"row", "field", "label", "tag", "parent", "lookup", "search", "filter", "music", "musical", "hot"}
)
# These say something about a secret, as in `password_length`.
_ABOUT = frozenset({"length", "name", "type", "policy", "count", "expiry", "required", "enabled"})
_LABELS = ("name", "field", "key")  # what a `value` beside one of these is: {"name": "token", "value": ...}
_WRAPPERS = frozenset({"arguments", "args", "parameters", "params", "input", "properties", "kwargs"})

_KEY_IN_TEXT = re.compile(
    r"""(?<![\w-])((?:(?:api|access|private) )?[\w-]++)\\*+["']?\s*+[:=：]\s*+\\*+["']?""", re.IGNORECASE
)
_WORD = re.compile(r"[\w-]+")
_BARE_VALUE = re.compile(r"""[^\s"'&,;\\}]+""")
_ESCAPE = re.compile(r"(?<!\\)\\++u([0-9a-fA-F]{4})")
_LIKE_A_NAME = re.compile(r"(?!(?:\D*\d){4})[$@]?[^\W\d][\w .-]{0,63}")
_CALL_IN_NAME = re.compile(r"""[({=](?!\)$)|["']""")

_SHORTEST_ANYWHERE = 4  # a shorter secret is scrubbed only where it stands alone
_MOST_SCRUBBED = 50  # one by one; text that holds the start of any other is hidden whole
_START = 8
_LONGEST_SCRUBBED = 200
_TEXTS_IN_TEXT = 8
_HOST_VALUES = 5000


@lru_cache(maxsize=4096)
def _secret_words(name: str) -> bool:
    parts = [w for w in words(narrow(name)) if not w.isdigit() and w not in ("value", "string")] or [""]
    before, last = ["", *parts][-2:]
    if last in _ABOUT:
        return False
    if _ANYWHERE.search("".join(parts)) or last.endswith(_ENDINGS):
        return True
    if before in _HARMLESS or last in _NO_SLIPS:
        return False
    return (
        last in _LAST_WORDS
        or (last in ("key", "keys") and before != "")
        or (last == "tokens" and before in ("access", "api", "auth", "refresh"))
        or sorted(last) == sorted("token")
        or any(map(_is_slip, {before + last, last}))
    )


def _is_slip(word: str) -> bool:
    near = process.extractOne(word, _OFTEN_MISSPELT, scorer=OSA.distance, score_cutoff=2)
    return near is not None and misspelt(word, near[0])


def is_secret_name(name: str) -> bool:
    """Whether a key is named like a password, a token or a key, misspelt or not."""
    return _secret_words(name[-100:])


def _secret_starts(text: str) -> Iterator[int]:
    """Where a value follows something like `"password": ` or `api_key=`."""
    if ":" in text or "=" in text or "：" in text:
        yield from (key.end() for key in _KEY_IN_TEXT.finditer(text) if is_secret_name(key[1]))


def _mentions_a_secret(text: str) -> bool:
    """For broken JSON, in which nothing marks a word as a key."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "\\u" in text else text
    return any(map(is_secret_name, set(_WORD.findall(text)))) or any(_secret_starts(text))


def _cut(text: str) -> str:
    """Nothing says where a secret in prose ends, so the rest of the text goes with it."""
    start = next(_secret_starts(text), len(text))
    return text if start == len(text) else text[:start] + MASKED


class NestedCall(NamedTuple):
    """Where a `tool_call` rule finds another tool's name and arguments."""

    field: Pattern
    name: str
    arguments: str


@dataclass(frozen=True)
class Mask:
    """Hides one tool's sensitive paths, and any argument that is named like a secret.

    In a `wary` mask, a secret may have been sent under any name or in any form. So it also hides the value of
    every key that the schema does not declare, and text that was sent in place of an object or an array.
    """

    shape: Shape | None
    sensitive: Sequence[Pattern]
    wary: bool
    calls: Sequence[NestedCall] = ()
    others: Mapping[str, "Mask"] = field(default_factory=dict, repr=False, compare=False)  # by tool
    call: Any = field(default=None, repr=False)

    def __call__(self, value: Any, path: Path = ()) -> Any:
        """A copy of the value at this path, with MASKED in place of each secret and of its repeats."""
        walk = _Walk()
        masked = walk.start(self, value, path)
        repeats = walk.found and {text for text in walk.texts() if len(text) >= _SHORTEST_ANYWHERE}
        return _Walk(Screen(repeats, {})).start(self, value, path) if repeats else masked

    def within(self, call: Any) -> "Mask":
        """The mask for parts of these arguments, where what a part is may depend on what stands beside it."""
        return replace(self, call=call)

    def secrets(self, value: Any, path: Path = ()) -> Iterator[str]:
        """The text of each secret in the value."""
        walk = _Walk()
        walk.start(self, value, path)
        return walk.texts()

    def path(self, path: Path) -> Path:
        """A path, less the keys inside a secret that are the model's words and not the schema's."""
        spot: _Spot | None = _Spot(self, self.shape, ())
        shape, parent, shown = self.shape, self.call, []
        for step in path:
            is_data = spot is None and type(step) is str and not (shape and step in shape.names)
            shown.append(MASKED if is_data else step)
            member = _member(parent, step)
            spot, parent = spot and spot.enter(parent, step, member), member
            shape = spot.shape if spot else shape and shape.child(step)
        return tuple(shown)

    def tool_name(self, name: str) -> str:
        """A tool's name as it was sent. Models sometimes write the whole call there."""
        if (call := _CALL_IN_NAME.search(name)) and (self.wary or _mentions_a_secret(name[call.end() :])):
            return name[: call.end()] + MASKED
        return _cut(name)


class _Spot(NamedTuple):
    """A place in a tool's arguments that is not itself secret."""

    mask: Mask
    shape: Shape | None
    path: Path

    def enter(self, parent: Any, step: str | int, member: Any) -> "_Spot | None":
        """The place one step down, or None if what is there is secret."""
        mask, shape = self.mask, self.shape
        call = next((c for c in mask.calls if paths.fits(self.path, c.field)), None) if mask.calls else None
        if isinstance(step, str):
            if not isinstance(member, bool) and (is_secret_name(step) or _is_labelled(parent, step)):
                return None
            if mask.wary and not (shape and step in shape.names) and not (call and step in call[1:]):
                if shape and not self.path and step in _WRAPPERS and type(member) is dict:
                    return self
                respelled = _respelled(step, shape)
                if respelled is None and (call or not self._takes(step)):
                    return None
                step = respelled or step
        below = _Spot(mask, shape and shape.child(step), (*self.path, step))
        if mask.sensitive and any(paths.fits(below.path, pattern) for pattern in mask.sensitive):
            return None
        if call and step == call.arguments and not below.above_secret:
            name = parent.get(call.name) if type(parent) is dict else None
            inner = mask.others.get(name) if type(name) is str else None
            return _Spot(inner, inner.shape, ()) if inner else None
        return below

    @property
    def above_secret(self) -> bool:
        size = len(self.path)
        return any(size < len(p) and paths.fits(self.path, p[:size]) for p in self.mask.sensitive)

    @property
    def wants_container(self) -> bool:
        shape = self.shape
        return not (shape and self.path) or ("string" not in shape.types and bool(shape.types & CONTAINERS))

    def _takes(self, key: str) -> bool:
        """Whether this is a mapping with free keys, and the key is no secret's, misplaced or misspelt."""
        shape = self.shape
        if not (self.path and shape and "object" in shape.types) or shape.names or shape.closed:
            return False
        names = {step for pattern in self.mask.sensitive for step in pattern if step != paths.EVERY}
        return not any(squash(name) in squash(key) or misspelt(key, name) for name in names)


def _member(parent: Any, step: str | int) -> Any:
    return (
        paths.at(parent, (step,)) if type(parent) in (dict, list) and paths.exists(parent, (step,)) else None
    )


def _is_labelled(parent: Any, key: str) -> bool:
    labels = (parent.get(label) for label in _LABELS) if key == "value" and type(parent) is dict else ()
    return any(type(label) is str and is_secret_name(label) for label in labels)


def _respelled(key: str, shape: Shape | None) -> str | None:
    """The one declared key that this is, but for case and separators."""
    spelling = squash(key)
    names = [name for name in shape.names if _squashed(name) == spelling] if shape else []
    return names[0] if len(names) == 1 else None


_squashed = lru_cache(maxsize=4096)(squash)


class _Walk:
    """One masked copy, and the secrets that were left out of it."""

    def __init__(self, repeats: "Screen | None" = None) -> None:
        self.found: list[Any] = []
        self._repeats = repeats
        self._texts_in_text = 0

    def start(self, mask: Mask, value: Any, path: Path) -> Any:
        spot, parent = _Spot(mask, mask.shape, ()), mask.call
        for depth, step in enumerate(path, 1):
            member = _member(parent, step)
            below = spot.enter(parent, step, value if depth == len(path) else member)
            if below is None:
                return self._hide(value)
            spot, parent = below, member
        return self._copy(value, spot)

    def texts(self) -> Iterator[str]:
        for secret in self.found:
            if isinstance(secret, dict | list):
                self.found += [member for _, member in paths.members(secret)]
                self.found += [key for key in secret if type(secret) is dict and not _is_name(key)]
            elif isinstance(secret, float) and secret.is_integer():
                yield from (str(secret), str(int(secret)))
            elif secret not in ("", MASKED) and not isinstance(secret, bool | None):
                yield str(secret)

    def _hide(self, value: Any) -> Any:
        self.found.append(value)
        return None if value is None else MASKED

    def _copy(self, value: Any, spot: _Spot) -> Any:
        if isinstance(value, str):
            return value and self._text(value, spot)
        if not isinstance(value, dict | list):
            return self._hide(value) if spot.above_secret else value
        if isinstance(value, list) and spot.mask.wary and not (spot.shape and "array" in spot.shape.types):
            return self._hide(value)
        copies = []
        for step, member in paths.members(value):
            below = spot.enter(value, step, member)
            if isinstance(step, str):
                stray = below is None and spot.mask.wary and not (spot.shape and spot.shape.covers(step))
                step = step if _is_name(step) else self._hide(step) if stray else self._prose(step)
            copies.append((step, self._hide(member) if below is None else self._copy(member, below)))
        return dict(copies) if isinstance(value, dict) else [copy for _, copy in copies]

    def _text(self, text: str, spot: _Spot) -> str:
        suspect = spot.above_secret or (spot.mask.wary and spot.wants_container)
        if spot.path and not text.lstrip().startswith(("{", "[", "```")):
            return self._hide_text(text) if suspect else self._prose(text)
        try:
            value = jsontext.parse(text, {})[0]
        except (NotJSONError, LimitError):
            broken_json = not spot.path or text.lstrip().startswith(("{", "[{", '["', "```json"))
            hidden = suspect or (broken_json and _mentions_a_secret(text))
            return self._hide_text(text) if hidden else self._prose(text)
        if self._texts_in_text == _TEXTS_IN_TEXT:
            return self._hide_text(text)
        self._texts_in_text += 1
        masked = self._copy(value, spot if suspect else spot._replace(mask=_ANY_TOOL))
        self._texts_in_text -= 1
        return text if masked == value else json.dumps(masked, ensure_ascii=False)

    def _hide_text(self, text: str) -> str:
        self._prose(text)
        self._hide(text)
        return MASKED

    def _prose(self, text: str) -> str:
        starts = list(islice(_secret_starts(text), _MOST_SCRUBBED))
        self.found += [value[0] for start in starts if (value := _BARE_VALUE.match(text, start))]
        text = _cut(text) if starts else text
        return self._repeats.text(text) if self._repeats else text


def _is_name(key: str) -> bool:
    """Whether a key looks like an argument's name, rather than like data."""
    return len(key) <= 65 and bool(_LIKE_A_NAME.fullmatch(key))


def host_secrets(sources: Iterable[Any]) -> Iterator[str]:
    """What is named like a secret in context or lookup answers. A lazy mapping is left unread."""
    pending = list(sources)
    for data in islice(pending, _HOST_VALUES):
        if isinstance(data, dict):
            for key, member in islice(dict.items(data), _HOST_VALUES):
                if isinstance(member, dict | list | ChainMap):
                    pending.append(member)
                elif type(member) in (str, int) and type(key) is str and is_secret_name(key) and member != "":
                    yield str(member)
        elif isinstance(data, ChainMap | list):
            members = data.maps if isinstance(data, ChainMap) else data[:_HOST_VALUES]
            pending += [member for member in members if isinstance(member, dict | list | ChainMap)]


class Screen:
    """Keeps one call's secrets, and the private entries that its values were corrected to, out of text."""

    def __init__(self, secrets: set[str], private: dict[Any, Any]) -> None:
        self._secrets = secrets
        self._private = private  # each entry, with what was sent for it

    def value(self, value: Any) -> Any:
        """A copy of JSON data from any source, less this call's secrets and whatever is named like one."""
        if isinstance(value, dict):
            return {
                self.text(key): MASKED if self.hides(value, key, member) else self.value(member)
                for key, member in value.items()
            }
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, bool | None):
            return value
        if str(value) in self._secrets:
            return MASKED
        if isinstance(value, str):
            return self.text(_ANY_TOOL(value, ("",)) if any(_secret_starts(value)) else value)
        return value

    def hides(self, parent: Any, key: str, member: Any) -> bool:
        """Whether a mapping's member is secret by its name alone."""
        return not isinstance(member, bool | None) and (is_secret_name(key) or _is_labelled(parent, key))

    def path(self, path: Path) -> Path:
        """A path, less any secret that was sent as a key."""
        return tuple(self.value(step) if type(step) is str and not _is_name(step) else step for step in path)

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
        if not self._secrets:
            return text
        (each, starts), lowered = self._spellings, text.lower()
        for secret in each:
            if secret in lowered:
                pattern = re.escape(secret) + (".*" if len(secret) == _LONGEST_SCRUBBED else "")
                if len(secret) < _SHORTEST_ANYWHERE:
                    pattern = rf"(?<![a-z0-9]){pattern}(?![a-z0-9])"
                text = re.sub(pattern, MASKED, text, flags=re.I | re.S)
                lowered = text.lower()
                if re.search(pattern, lowered):  # `re` and `lower` disagree on a few letters
                    return MASKED
        if starts:
            widths = range(_SHORTEST_ANYWHERE, _START + 1)
            windows = (lowered[at : at + width] for width in widths for at in range(len(lowered)))
            if not (starts.isdisjoint(_WORD.findall(lowered)) and starts.isdisjoint(windows)):
                return MASKED
        return text

    @cached_property
    def _spellings(self) -> tuple[list[str], set[str]]:
        """Each secret as a plugin may have written it: the longest few, and the starts of the rest."""
        heads = {secret[:_LONGEST_SCRUBBED] for secret in self._secrets}
        forms = {
            form[:_LONGEST_SCRUBBED].lower()
            for s in heads
            for form in (s, s.strip(), repr(s)[1:-1], json.dumps(s)[1:-1], quote(s, "", errors="replace"))
            if form.strip("*")
        }
        ordered = sorted(forms, key=lambda form: (-len(form), form))
        return ordered[:_MOST_SCRUBBED], {form[:_START] for form in ordered[_MOST_SCRUBBED:]}


_ANY_TOOL = Mask(None, (), wary=False)
