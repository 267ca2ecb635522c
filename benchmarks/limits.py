"""Hostile input under a 2 GiB cap, and how time grows below the limits: `python -m benchmarks.limits`."""

import json
import logging
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from callvet import Engine, LoadError
from tests.hostile import CALLS, FILES, RULES

GROWING: dict[str, Callable[[int], Any]] = {
    "valid items, summed": lambda n: json.dumps({"numbers": list(range(n * 10))}),
    "the same as a dict": lambda n: {"numbers": list(range(n * 10))},
    "objects with unknown keys": lambda n: json.dumps({"rows": [{"n": 1, "extra": 2}] * n * 5}),
    "items to mend": lambda n: json.dumps({"numbers": ["1"] * n}),
    "items for a rule to correct": lambda n: json.dumps({"words": ["A"] * n}),
    "items to drop": lambda n: json.dumps({"offers": [1, "x"] * (n // 25)}),
    "text": lambda n: json.dumps({"text": "word " * n * 50}),
    "text to repair": lambda n: repr({"words": ["a"] * n * 10}),
}


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def refusal(folder: Path) -> str:
    try:
        Engine(folder)
    except LoadError as error:
        return error.diagnostics[0].message
    raise AssertionError("it loaded")


def main(folder: Path) -> None:
    (folder / "rules.yaml").write_text(RULES)
    engine = Engine(folder)
    for name, (make, code) in CALLS.items():
        seconds, verdict = timed(engine.check, "t", make())
        assert verdict.problems[0].code == code, verdict
        print(f"{name:<42}{seconds:6.3f} s  {code}")
    for name, (make, _) in FILES.items():
        (folder / "more.yaml").write_text(make())
        seconds, message = timed(refusal, folder)
        print(f"{name:<42}{seconds:6.3f} s  {message[:60]}")
    for name, grow in GROWING.items():
        small, large = (min(timed(engine.check, "t", grow(n))[0] for _ in range(3)) for n in (900, 9000))
        assert engine.check("t", grow(9000)).ok, name
        print(f"ten times: {name:<31}{large / small:5.1f}x the time ({large:.3f} s)")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    logging.disable()
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
