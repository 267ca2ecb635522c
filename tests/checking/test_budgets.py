"""Budgets through the engine, on both stores. tests/stores has the stores on their own."""

import asyncio
import hashlib
import json
import subprocess
import sys
from datetime import datetime

import pytest

from callvet import Engine, LoadError
from callvet.checking.budgets import key
from tests.support import NOW, obj, outcome, tool, write

PAY = obj("n", n="number")
DAILY = {"id": "daily", "budget": {"sum": "n", "max": 0.3, "per": "day", "by": ["context.user"]}}
COUNT = {"id": "count", "budget": {"max": 2, "per": "hour"}}


def pay(engine, n, user="a", now=NOW, **options):
    return engine.check("t", {"n": n}, context={"user": user}, now=now, **options)


def test_splitting_does_not_beat_the_cap(load, state):
    engine = load(tool(PAY, DAILY), state=state)
    assert pay(engine, 0.1).ok and pay(engine, 0.1).ok
    assert "limit of 0.3 per day; 0.1 is left" in pay(engine, 0.11).feedback()
    assert pay(engine, 0.1).ok and pay(engine, 0.3, "b").ok
    assert outcome(pay(engine, 0.01)) == "over_budget"
    assert outcome(pay(engine, -1)) == outcome(pay(engine, 0, None)) == "invalid_spend"


def test_only_an_ok_verdict_spends_and_then_all_or_nothing(load, state):
    rules = DAILY, COUNT, {"require": "n != 0.25"}, {"require": "n != 0.2", "otherwise": "confirm"}
    engine = load(tool(PAY, *rules), state=state)
    refused = [pay(engine, 0.4), pay(engine, 0.25), asked := pay(engine, 0.2), pay(engine, 0.3, dry_run=True)]
    assert [verdict.status for verdict in refused] == ["reject", "reject", "confirm", "pass"]
    assert pay(engine, 0.2, approved=asked.approval).ok
    assert outcome(pay(engine, 0.2)) == outcome(pay(engine, 0.15, dry_run=True)) == "over_budget"
    assert pay(engine, 0.1).ok
    assert [problem.rule for problem in pay(engine, 0.1, "b").problems] == ["count"]


def test_a_verdict_that_cannot_be_put_into_words_rejects_and_spends_nothing(load, monkeypatch):
    engine = load(tool(PAY, DAILY))
    monkeypatch.setattr("callvet.checking.verdicts._Writer.correction", lambda *_: 1 / 0)
    assert outcome(pay(engine, "0.3")) == "rule_error"
    assert pay(engine, 0.3).ok


def test_release_gives_back_once(load, state):
    engine = load(tool(PAY, DAILY), state=state)
    pay(engine, 0.2)
    verdict = pay(engine, 0.1)
    for each in verdict, verdict, pay(engine, 5), pay(engine, 0.1, dry_run=True):
        each.release()
    assert [pay(engine, 0.1).ok for _ in range(2)] == [True, False]


def test_a_budget_that_confirms_or_warns_still_counts(load, state):
    engine = load(tool(PAY, DAILY | {"otherwise": "confirm"}, COUNT | {"otherwise": "warn"}), state=state)
    assert pay(engine, 0.3).status == "pass"
    asked = pay(engine, 1)
    assert asked.status == pay(engine, 2, approved=asked.approval).status == "confirm"
    assert pay(engine, 1, approved=asked.approval).status == "pass"
    assert pay(engine, 0.1, "b").status == "warn"
    assert pay(engine, 0.25, "b").status == "confirm"


def test_a_shared_budget_is_one_total_that_outlives_reloads_and_restarts(load, state, folder):
    rules = tool(PAY) | {"shared": [{"tools": ["*"], "rules": [DAILY]}]}
    rules["tools"]["u"] = {"parameters": PAY}
    engine = load(rules, state=state)
    assert engine.check("u", {"n": 0.2}, context={"user": "a"}, now=NOW).ok
    write(folder, {"lists/new.txt": "a"})
    assert engine.reload() and not pay(engine, 0.2).ok
    engine.close()
    assert [pay(load(rules, state=state), 0.1).ok for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "per, same, following",
    [
        ("minute", "2026-09-01T10:00:59", "2026-09-01T10:01:00"),
        ("hour", "2026-09-01T10:59:59", "2026-09-01T11:00:00"),
        ("day", "2026-09-01T23:59:59", "2026-09-02T00:00:00"),
        ("week", "2026-08-31T00:00:00", "2026-09-07T00:00:00"),
        ("month", "2026-09-30T23:59:59", "2026-10-01T00:00:00"),
    ],
)
def test_periods_follow_the_calendar_in_the_zone(load, per, same, following):
    engine = load(tool(PAY, {"id": "once", "budget": {"max": 1, "per": per}}))
    times = [NOW, *(datetime.fromisoformat(f"{text}+08:00").astimezone() for text in (same, following))]
    assert [pay(engine, 1, now=now).ok for now in times] == [True, False, True]


def test_the_name_of_a_total_is_part_of_the_stored_format():
    assert (
        key("daily", "day", NOW, ["a", 7])
        == key("daily", "day", NOW, ["a", "7"])
        == "ebf5f1de3b1cec9f0ce03768c7cf56b1"
    )
    assert key("count", "hour", NOW, []) == "f52c42a05345a9a708254b5a413678a5"


@pytest.mark.parametrize(
    "per, period",
    [
        ("minute", "2026-09-17T02:34:00+00:00"),
        ("hour", "2026-09-17T02:00:00+00:00"),
        ("day", "2026-09-17"),
        ("week", "2026-09-14"),
        ("month", "2026-09-01"),
        ("conversation", ""),
    ],
)
def test_a_stored_total_is_named_by_the_start_of_its_period(per, period):
    digest = hashlib.sha256(json.dumps(["b", per, period, ["a"]]).encode()).hexdigest()
    assert key("b", per, datetime.fromisoformat("2026-09-17T10:34:56+08:00"), ["a"]) == digest[:32]


def test_the_default_store_is_made_only_when_needed(load, folder):
    engine = load(tool(PAY))
    assert not (folder.parent / ".callvet").exists()
    write(folder, {"rules.yaml": tool(PAY, COUNT)})
    assert engine.reload() and pay(engine, 1).ok
    assert [path.name for path in (folder.parent / ".callvet").iterdir()] == ["rules.sqlite3"]


def test_a_store_that_cannot_be_written_stops_the_load(load, tmp_path):
    (tmp_path / ".callvet").write_text("a file in the folder's place")
    with pytest.raises(LoadError, match="set `state`"):
        load(tool(PAY, COUNT))


def test_a_store_that_is_down_rejects(load, redis_server):
    engine = load(tool(PAY, COUNT), state=redis_server.url)
    spent = pay(engine, 1)
    redis_server.stop()
    spent.release()  # logged, not raised
    assert outcome(pay(engine, 1)) == "store_unavailable"
    assert "not your fault" in pay(engine, 1).feedback()


def test_acheck_spends_too(load, state):
    engine = load(tool(PAY, COUNT), state=state)

    async def main():
        return await asyncio.gather(*(engine.acheck("t", {"n": 1}, now=NOW) for _ in range(10)))

    assert sum(verdict.ok for verdict in asyncio.run(main())) == 2


def test_four_processes_never_pass_the_cap(folder, state):
    write(folder, {"rules.yaml": tool(PAY, {"id": "b", "budget": {"sum": "n", "max": 10, "per": "month"}})})
    code = f"""if True:
        import sys, datetime, callvet
        engine = callvet.Engine(sys.argv[1], state=sys.argv[2])
        print(flush=True); input()
        print(sum(engine.check("t", {{"n": 0.1}}, now={NOW!r}).ok for _ in range(60)))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", code, folder, state], **pipes) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert sum(int(worker.communicate()[0]) for worker in workers) == 100
    with Engine(folder, state=state) as engine:
        assert outcome(pay(engine, 0.1)) == "over_budget"


def test_a_sum_with_no_end_of_decimals_is_the_rules_fault(load, caplog):
    engine = load(tool(PAY, {"id": "thirds", "budget": {"sum": "n / 3", "max": 9, "per": "day"}}))
    assert outcome(pay(engine, 1)) == "rule_error" and "use round()" in caplog.text
