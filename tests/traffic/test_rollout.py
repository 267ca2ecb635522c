"""From observing to enforcing, by the report and replay."""

import json

from tests.support import obj, tool, write

SCHEMA = obj("n", city="string", n="number")
RULES = [
    {"id": "city", "field": "city", "one_of": ["Rome"]},
    {"id": "large", "require": "n < 9", "otherwise": "confirm"},
]
CALLS = [{"n": 1}, {"n": 1, "city": "Oslo"}, {"n": 1, "city": "Bern"}, {"n": 10}, {"n": 1, "city": "rome"}]


def test_the_report_and_replay_say_what_enforcing_would_do(load, folder, log, run, run_json):
    engine = load(tool(SCHEMA, *RULES), mode="observe", log=log)
    assert all(engine.check("t", call) for call in CALLS)
    assert all(json.loads(line)["observed"] for line in log.read_text().splitlines())
    report = run_json("report", log)
    assert report["observed"] == {"calls": 5, "rejected": 2, "held": 1, "corrected": 1}
    assert report["retries"]["without_conversation"] == 0
    assert "Enforcing would have rejected 2 of them, held 1" in run("report", log).output
    changes = {name: count for name, count in run_json("replay", folder, log)["changes"].items() if count}
    assert changes == {"newly_rejected": 2, "newly_held": 1, "differently_corrected": 1}
    assert run_json("replay", folder, log, "--mode", "observe")["unchanged"] == 5


def test_a_rule_that_only_logs_is_reported_and_can_be_tried(load, folder, log, run, run_json, tmp_path):
    rule = {"id": "cap", "require": "n <= context.cap"}
    engine = load(tool(SCHEMA, rule | {"otherwise": "log"}), log=log)
    assert all(engine.check("t", call, context={"cap": 5}) for call in CALLS)
    report = run_json("report", log)
    assert (report["logged"], [(each["rule"], each["logged"]) for each in report["rules"]]) == (
        1,
        [("cap", 1)],
    )
    assert "Only logged" in run("report", log, "--html", tmp_path / "page.html").output
    assert "would have stopped 1 calls" in (tmp_path / "page.html").read_text()
    assert run_json("replay", folder, log)["unchanged"] == 5
    write(folder, {"rules.yaml": tool(SCHEMA, rule)})
    replayed = run_json("replay", folder, log)
    assert (replayed["changes"]["newly_rejected"], replayed["unchanged"]) == (1, 4)


def test_replay_knows_who_a_tool_was_hidden_from(load, folder, log, run_json):
    engine = load(tool(SCHEMA, when="context.level > 5"), log=log)
    assert [engine.check("t", {"n": 1}, context={"level": n}).ok for n in (1, 3, 9)] == [False, False, True]
    write(folder, {"rules.yaml": tool(SCHEMA, when="context.level > 2")})
    replayed = run_json("replay", folder, log)
    assert (replayed["changes"]["newly_allowed"], replayed["unchanged"]) == (1, 2)
