"""What the engine says, as the JSON of an answer."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jiter

from callvet.data.diagnostics import Diagnostic
from callvet.data.findings import Status
from callvet.data.verdict import Verdict
from callvet.runtime.live import EngineStatus

Respell = Callable[[Any], Any]


def encode(data: Any) -> bytes:
    """Raises ValueError for a NaN, and RecursionError."""
    try:
        return jiter.to_json(data, allow_inf_nan=False)
    except UnicodeEncodeError:  # half of a surrogate pair can be written only as an escape
        return json.dumps(data, allow_nan=False, default=float, separators=(",", ":")).encode()


def verdict_json(verdict: Verdict, id: str, as_sent: Respell | None) -> bytes:
    """`as_sent` gives the arguments with their numbers spelt as they came, where floats would not keep that."""
    if not (verdict.problems or verdict.corrections or as_sent) and verdict.observed is None:
        start, middle = _plain_pass(verdict.tool, verdict.revision, verdict.language)
        return b'%b%b%b%b"}' % (start, jiter.to_json(verdict.arguments), middle, id.encode())
    try:
        return encode(_verdict_data(verdict, id, as_sent))
    except (ValueError, RecursionError):
        if verdict.observed is None:
            raise
        # Observe mode has passed arguments that JSON cannot carry, such as NaN, so the enforced verdict is sent.
        observed = verdict.observed
        return encode(_verdict_data(observed, id, as_sent) | {"observed": observed.to_dict()})


@lru_cache(4096)
def _plain_pass(tool: str, revision: str, language: str) -> tuple[bytes, bytes]:
    """Most answers differ only in their arguments and id. This is the JSON before and between those two."""
    verdict = Verdict(Status.PASS, tool, {}, revision, language, lambda value: value)
    start, key, rest = encode(_verdict_data(verdict, "", None)).partition(b'"arguments":')
    return start + key, rest.removeprefix(b"{}").removesuffix(b'"}')


def _verdict_data(verdict: Verdict, id: str, as_sent: Respell | None) -> dict[str, Any]:
    arguments = verdict.arguments
    if arguments:
        verdict.arguments = {}  # masking them would take as long as the check, and the copy is not wanted
    data = verdict.to_dict()
    data["arguments"] = verdict.arguments = arguments
    data["user_message"] = verdict.user_message()
    data["id"] = id
    if as_sent is not None:
        for key in ("arguments", "proposed"):
            data[key] = data[key] and as_sent(data[key])
    return data


def status_json(status: EngineStatus) -> bytes:
    mistakes = {key: list(map(_diagnostic, getattr(status, key))) for key in ("diagnostics", "unused")}
    times = {
        key: (time := getattr(status, key)) and time.isoformat() for key in ("loaded_at", "counting_since")
    }
    return encode({"revision": status.revision, **times, **mistakes, "held_back": status.held_back})


def _diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    return {key: getattr(diagnostic, key) for key in ("file", "line", "column", "message", "hint")}
