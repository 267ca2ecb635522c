"""Speed, as paired ratios in one run: `python -m benchmarks`. docs/performance.md gives the method."""

import json
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import job, rivals, startup, traffic
from callvet import Engine

ROUNDS = 21
CALLS = 500

Timed = tuple[Callable[[Any], object], Sequence[Any]]


def seconds_each(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    for each in inputs:
        function(each)
    return (time.perf_counter() - start) / len(inputs)


def show(measure: str, figure: str, target: str = "", holds: bool = True) -> None:
    print(
        f"{measure:<46}{figure:<46}{target and f'target: {target}'}{'' if holds else '  MISSED'}", flush=True
    )


def paired(ours: Timed, theirs: Timed) -> tuple[float, str]:
    """The two take turns, so that the machine's moods fall on both. Medians over the rounds."""
    rounds = [(seconds_each(*ours), seconds_each(*theirs)) for _ in range(ROUNDS)]
    first, second = (statistics.median(side) * 1e6 for side in zip(*rounds, strict=True))
    return statistics.median(a / b for a, b in rounds), f"({first:.1f} µs against {second:.1f} µs)"


def checker(engine: Engine) -> rivals.Checker:
    return lambda text: engine.check("order0", text).ok


def against_pydantic(scratch: Path) -> None:
    """The paths that services use. In every row pydantic starts from the JSON text."""
    cities, log = job.words(1000), scratch / "calls.jsonl"
    calls = job.valid_calls(CALLS, cities)
    broken = [job.broken(call, number) for number, call in enumerate(calls)]
    texts, by_hand = list(map(json.dumps, calls)), rivals.with_pydantic(cities)
    assert all(map(by_hand, texts)) and not any(by_hand(json.dumps(call)) for call in broken)
    folder = job.write_rules(scratch / "paths", cities)
    with_default = job.write_rules(scratch / "default", cities, schema=job.WITH_DEFAULT)
    for path, engine, form, reach in (
        ("from text", Engine(folder), json.dumps, 1.2),
        ("from a dict", Engine(folder), dict, 1.5),
        ("with a schema default", Engine(with_default), json.dumps, 1.4),
        ("with the log on", Engine(folder, log=log), json.dumps, 5),
    ):
        ours, good = checker(engine), list(map(form, calls))
        assert all(map(ours, good)) and not any(ours(form(call)) for call in broken)
        ratio, times = paired((ours, good), (by_hand, texts))
        show(f"valid call, {path}", f"{ratio:.2f}x pydantic {times}", f"{reach}x", ratio <= reach)
    assert log.read_bytes().count(b"\n") == (2 + ROUNDS) * CALLS

    rules = [*job.RULES, {"require": "amount <= context.user.limit"}]
    engine = Engine(job.write_rules(scratch / "context", cities, rules=rules), log=log)
    context = {"user_id": "u1", "user": {"tier": "gold", "limit": job.CAP}}
    assert all(engine.check("order0", text, context=context) for text in texts)
    ratio, times = paired(
        (lambda text: engine.check("order0", text, context=context), texts), (by_hand, texts)
    )
    show("the same, and one more rule reads the context", f"{ratio:.2f}x pydantic {times}")


def long_log(scratch: Path) -> None:
    for command, figures in traffic.on_a_long_log(scratch).items():
        share = figures["share_of_baseline"]
        shown = f"{share:.2f} of 0.1.0's time ({figures['seconds']} s, {figures['peak_mb']} MB)"
        show(f"{command} of a million lines", shown, "a third", share <= 1 / 3)


def against_rivals(scratch: Path) -> None:
    cities = job.words(1000)
    calls = job.valid_calls(CALLS, cities)
    good, bad = (
        [json.dumps(call) for call in calls],
        [json.dumps(job.broken(c, n)) for n, c in enumerate(calls)],
    )
    ours = checker(Engine(job.write_rules(scratch / "job", cities)))
    by_schema = rivals.with_jsonschema(cities)
    for check in ours, by_schema:
        assert all(map(check, good)) and not any(map(check, bad))
    ratio, times = paired((ours, good), (by_schema, good))
    show("valid call, against jsonschema and Python", f"{1 / ratio:.1f}x faster {times}", "10x", ratio <= 0.1)

    few = checker(Engine(job.write_rules(scratch / "few", cities, rules=job.RULES[:2])))
    edictum, expressible = rivals.with_edictum(cities), good + bad[2::8] + bad[3::8]
    assert list(map(few, expressible)) == list(map(edictum, expressible))
    ratio, times = paired((few, good), (edictum, good))
    show("whitelist and cap only, against Edictum", f"{1 / ratio:.1f}x faster {times}")


def with_feedback(scratch: Path) -> None:
    cities = job.words(1000)
    engine, calls = Engine(job.write_rules(scratch / "feedback", cities)), job.valid_calls(CALLS, cities)
    for status, spoil in ("reject", job.broken), ("corrected", job.mendable):
        texts = [json.dumps(spoil(call, number)) for number, call in enumerate(calls)]
        assert {engine.check("order0", text).status for text in texts} == {status}
        rounds = [
            seconds_each(lambda text: engine.check("order0", text).feedback(), texts) for _ in range(ROUNDS)
        ]
        each = statistics.median(rounds) * 1e3
        show(f"{status}, with its feedback", f"{each:.3f} ms", "0.2 ms", each <= 0.2)


def at_scale(scratch: Path) -> None:
    small, large = job.words(1000), job.words(500_000)
    texts = [json.dumps(call) for call in job.valid_calls(CALLS, small)]
    base = checker(Engine(job.write_rules(scratch / "small", small))), texts
    many, chance = Engine(job.write_rules(scratch / "many", small, tools=1000)), random.Random(2)
    named = [(f"order{chance.randrange(1000)}", text) for text in texts]
    assert all(many.check(*call).ok for call in named)
    ratio, times = paired((checker(many), texts), base)
    show("valid call, with 1,000 tools loaded", f"{ratio:.2f}x {times}", "1.2x", ratio <= 1.2)
    ratio, times = paired((lambda call: many.check(*call).ok, named), base)
    show("the same, each call to another of them", f"{ratio:.2f}x {times}")
    long = checker(Engine(job.write_rules(scratch / "long", large)))
    spread = [json.dumps(call) for call in job.valid_calls(CALLS, large)]
    assert all(map(long, spread))
    ratio, times = paired((long, spread), base)
    show("valid call, with a 500,000-entry list", f"{ratio:.2f}x {times}", "1.2x", ratio <= 1.2)


def fuzzy_miss(scratch: Path) -> None:
    rules = [{"field": "city", "one_of": {"list": "cities", "fuzzy": ["typo", "prefix", "longer"]}}]
    cities = job.words(50_000)
    engine = Engine(job.write_rules(scratch / "fuzzy", cities, rules=rules))
    (call,) = job.valid_calls(1, cities)
    misses, statuses = [json.dumps(call | {"city": word}) for word in job.words(2000, seed=9)], []
    each = seconds_each(lambda text: statuses.append(engine.check("order0", text).status), misses) * 1e3
    assert statuses.count("reject") > 0.99 * len(misses)  # a random word is now and then a typo
    show("fuzzy miss among 50,000 entries, uncached", f"{each:.2f} ms", "2 ms", each <= 2)


LOAD = """
import pathlib, re, sys, time, callvet
start = time.perf_counter()
engine = callvet.Engine(sys.argv[1])
loaded = time.perf_counter()
with open(sys.argv[1] + "/lists/small.yaml", "a") as file:
    file.write(f"- c{start}\\n")
revision = engine.status.revision
assert engine.reload() and engine.status.revision != revision
reloaded = time.perf_counter()
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(loaded - start, reloaded - loaded, peak)
"""


def loading(scratch: Path) -> None:
    rules = [*job.RULES, {"field": "lines.*.sku", "none_of": "small"}]
    folder = job.write_rules(scratch / "load", job.words(50_000), tools=250, rules=rules)
    runs = [subprocess.check_output([sys.executable, "-c", LOAD, folder]).split() for _ in range(5)]
    load, reload, kilobytes = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    holds = load <= 2 and kilobytes <= 200_000
    show(
        "loading 250 tools and 50,000 entries",
        f"{load:.2f} s, {kilobytes / 1000:.0f} MB",
        "2 s, 200 MB",
        holds,
    )
    show("reloading after an edit to a small list", f"{reload:.3f} s", "0.3 s", reload <= 0.3)


def edit_to_effect(scratch: Path) -> None:
    folder = job.write_rules(scratch / "watch", ["city"])
    (call,), delays = job.valid_calls(1, ["city"]), []
    with Engine(folder, watch=True) as engine:
        for city in job.words(10):
            time.sleep(random.random() / 2)
            start = time.perf_counter()
            (folder / "lists/cities.yaml").write_text(f"- {city}\n")
            while not engine.check("order0", call | {"city": city}):
                time.sleep(0.002)
            delays.append(time.perf_counter() - start)
    show("from a save to its effect, worst of 10", f"{max(delays):.2f} s", "1 s", max(delays) <= 1)


PARTS = (
    against_pydantic,
    startup.starting,
    long_log,
    against_rivals,
    with_feedback,
    at_scale,
    fuzzy_miss,
    loading,
    edit_to_effect,
)

if __name__ == "__main__":
    print(f"Python {platform.python_version()} on {platform.machine()}")
    with tempfile.TemporaryDirectory() as directory:
        for part in PARTS:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(directory))
