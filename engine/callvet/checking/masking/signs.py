"""The signs of a secret: how its key is named, and how it stands in text."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import Any
from uuid import UUID

import jiter
from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.checking.masking.by_value import SMALLEST_CARD, are_plain_numbers, is_card_number, secret_spans
from callvet.data.findings import MASKED
from callvet.expressions.objects import as_data, in_memory
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import misspelt, narrow, words

_ANYWHERE = re.compile("password|passwd|passphrase|passcode|secret(?!ar)|credential|密码|密钥|秘钥|口令|令牌")
_LAST_WORDS = frozenset({"token", "pwd", "pin", "otp", "cvv", "cvc", "jwt", "authorization", "cookie"})
_ENDINGS = ("apikey", "apikeys", "accesskey", "privatekey", "accesstoken", "authtoken")
# Card numbers, seed phrases and one-time codes, by the last word or two of their names.
_CARDS_AND_CODES = re.compile(
    """(credit|debit|bank)?card(number|num|no)s? | cc(number|num) | cv[vc]code
    | (seed|recovery|mnemonic|backup)(phrase|words)s? | walletseed | mnemonics? | totp
    | (verification|verify|sms|t?otp|mfa|fa|twofactor|onetime|auth|authorization|security|recovery|backup)codes?
    | .*(卡号|卡号码|助记词|私钥|验证码|动态码|安全码)""",
    re.VERBOSE,
)
_OFTEN_MISSPELT = ("password", "passphrase", "apikey", "accesstoken", "authtoken", "secret", "privatekey")
_NO_SLIPS = frozenset({"passport", "crossword", "secrete", "private"})
# A token or a key of these sorts opens nothing.
_HARMLESS = frozenset(
    {"page", "next", "continuation", "pagination", "cursor", "sync", "max", "min", "stop", "sort", "issue"}
    | {"project", "primary", "foreign", "partition", "cache", "idempotency", "object", "group", "public"}
    | {"row", "field", "label", "tag", "parent", "lookup", "search", "filter", "music", "musical", "hot"}
    | {"s", "bucket", "blob", "file", "routing"}  # the words of `s3_key` are s, 3 and key
)
# These say something about a secret, as in `password_length`.
_ABOUT = frozenset({"length", "name", "type", "policy", "count", "expiry", "required", "enabled"})
_LABELS = ("name", "field", "key")  # what a `value` beside one of these is: {"name": "token", "value": ...}

_KEY_IN_TEXT = lazy_pattern(
    r"(?<![\w-])((?:(?:api|access|private|card|seed|recovery|verification|security|one-time) )?[\w-]++)"
    r"""\\*+["']?\s*+[:=：]\s*+\\*+["']?""",
    re.IGNORECASE,
)
WORD = lazy_pattern(r"[\w-]+")
_ESCAPE = lazy_pattern(r"(?<!\\)\\++u([0-9a-fA-F]{4})")
_LIKE_A_NAME = lazy_pattern(r"(?!(?:\D*\d){4})[$@]?[^\W\d][\w .-]{0,63}")
_HOST_VALUES = 5000
_CONTAINERS = (dict, list)
_NUMBERS = (int, float)
_NO_SECRETS = frozenset({type(None), bool, float, Decimal, date, datetime})
_SCALARS = _NO_SECRETS | {str, int}


@lru_cache(maxsize=4096)
def _secret_words(name: str) -> bool:
    parts = [w for w in words(narrow(name)) if not w.isdigit() and w not in ("value", "string")] or [""]
    before, last = ["", *parts][-2:]
    if last in _ABOUT:
        return False
    if _ANYWHERE.search("".join(parts)) or last.endswith(_ENDINGS):
        return True
    if any(_CARDS_AND_CODES.fullmatch("".join(parts[-count:])) for count in (1, 2, 3)):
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
    """Whether a key is named like a password, a token or a key (misspelt or not), a card number or a code."""
    return _secret_words(name[-100:])


def may_name_a_value(text: str) -> bool:
    return ":" in text or "=" in text or "：" in text


def secret_starts(text: str) -> Iterator[int]:
    """Where a value follows something like `"password": ` or `api_key=`."""
    if may_name_a_value(text):
        yield from (key.end() for key in _KEY_IN_TEXT.finditer(text) if is_secret_name(key[1]))


def mentions_a_secret(text: str) -> bool:
    """Whether any word in the text is a secret's name. It is for broken JSON, where keys cannot be told apart."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "\\u" in text else text
    return any(map(is_secret_name, set(WORD.findall(text)))) or any(secret_starts(text))


def cut(text: str) -> str:
    """The text, masked from its first `password=` or the like to its end, since nothing says where a secret ends."""
    start = next(secret_starts(text), len(text))
    return text if start == len(text) else text[:start] + MASKED


def is_labelled(parent: Any, key: str) -> bool:
    """Whether this is the `value` of a pair such as `{"name": "token", "value": ...}` that names a secret."""
    labels = (parent.get(label) for label in _LABELS) if key == "value" and type(parent) is dict else ()
    return any(type(label) is str and is_secret_name(label) for label in labels)


def is_name(key: str) -> bool:
    """Whether a key looks like an argument's name, rather than like data."""
    return len(key) <= 65 and bool(_LIKE_A_NAME.fullmatch(key))


def host_secrets(sources: Iterable[Any], most_items: int = _HOST_VALUES) -> Iterator[str]:
    """What is named like a secret in context or lookup answers. A lazy mapping is left unread.

    Of each list, only the first `most_items` are searched.
    """
    pending, seen = list(sources), set()
    for data in islice(pending, _HOST_VALUES):
        if type(data) not in _CONTAINERS:
            if id(data) in seen:  # an ORM's rows lead back to each other
                continue
            seen.add(id(data))
            data = in_memory(data) or data
        if isinstance(data, dict):
            for key, member in islice(dict.items(data), _HOST_VALUES):
                if type(member) in _CONTAINERS or not (
                    type(member) in _SCALARS or isinstance(member, UUID | Enum)
                ):
                    pending.append(member)
                elif (
                    type(key) is str
                    and type(member) not in _NO_SECRETS
                    and is_secret_name(key)
                    and member != ""
                ):
                    yield str(as_data(member))
        elif isinstance(data, ChainMap | list | tuple):
            members = data.maps if isinstance(data, ChainMap) else data[:most_items]
            pending += [member for member in members if type(member) not in _SCALARS]


def shows_no_sign(value: Any) -> bool:
    """True only if this JSON data has nothing to mask. It is a quick test, for a tool that declares no secrets."""
    pending: list[Any] = [[value]]
    texts = []
    keys: set[str] = set()
    for container in pending:
        if type(container) is dict:
            keys.update(container)
            container = container.values()
        elif len(container) > 16 and are_plain_numbers(container):
            continue
        for member in container:
            if type(member) is str:
                texts.append(member)
            elif type(member) in _CONTAINERS:
                pending.append(member)
            elif type(member) in _NUMBERS and member >= SMALLEST_CARD and is_card_number(member):
                return False
    text = "\n".join((*keys, *texts))
    if "{" in text or "[" in text or "`" in text or any(secret_starts(text)) or any(secret_spans(text)):
        return False
    return not any(map(is_secret_name, keys)) and not ("value" in keys and any(map(is_secret_name, texts)))


def is_json_with_no_sign(text: str) -> bool:
    """As `shows_no_sign`, for an object or array as strict JSON text. It is quicker than the full reader."""
    try:
        value = jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError:
        return False
    return type(value) in _CONTAINERS and shows_no_sign(value)
