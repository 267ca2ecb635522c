"""The stored format. These lines were written by version 1, and must never be edited to suit the code."""

import json

import pytest

from tests.support import write

VERSION_1 = r"""
{"version":1,"time":"2026-09-01T10:00:00+08:00","revision":"0123456789ab","language":"en","tool":"t","arguments":"{\"n\": 5, \"team\": \"网络运维组\"}","status":"reject","problems":[{"path":"team","rule":"one_of(team)","code":"not_allowed","severity":"reject","message":"No.","source":"rules.yaml:6","value":"网络运维组","list":"lists/teams.yaml:1:3"}],"corrections":[],"duration_ms":0.2,"conversation":"c","context":{}}
{"version":1,"time":"2026-09-01T10:00:05+08:00","revision":"0123456789ab","language":"en","tool":"t","arguments":{"n":5,"team":"网管"},"status":"corrected","problems":[],"corrections":[{"path":"","before":"T","after":"t","reason":"tool_name","rule":"name"},{"path":"team","before":"网管","after":"网络组","reason":"alias","rule":"one_of(team)"}],"duration_ms":0.2,"conversation":"c","context":{"cap":{"$":"decimal","is":"5.5"},"vip":{"$":"absent"},"ids":{"5":{"$":"absent"},"$#5":{"$":"unread"},"$all":true}},"lookups":[{"name":"find","arguments":[5],"answer":{"since":{"$":"date","is":"2026-01-01"}}}],"budgets":{"b":{"key":"ac23","total":"2","over":false}},"sent_tool":"T","approved":["ask"]}
{"version":1,"time":"2026-09-01T10:00:09+08:00","revision":"0123456789ab","language":"en","tool":"t","arguments":"***","status":"reject","problems":[{"path":"","rule":"json","code":"truncated","severity":"reject","message":"Cut off."}],"corrections":[],"duration_ms":0.1,"conversation":null,"context":{},"truncated":true,"dry_run":true,"altered":["masked"],"guards":"0123456789ab"}
"""  # noqa: E501
RULES = """
settings: {timezone: Asia/Shanghai}
tools:
  t:
    parameters: {properties: {n: {type: integer}, team: {type: string}}, required: [n]}
    rules:
      - {field: team, one_of: teams}
      - require: n < context.cap and not has(context.vip) and len(context.ids) == 1 and find(n).since < today
      - {id: ask, require: "false", otherwise: confirm}
      - {id: b, budget: {sum: n, max: 9, per: day}}
"""
GOOD = json.loads(VERSION_1.splitlines()[1])


@pytest.fixture(params=["replay", "report"])
def command(request, folder, log):
    write(folder, {"rules.yaml": RULES, "lists/teams.yaml": "- 网络组: [网管]"})
    log.parent.mkdir()
    return [request.param, *[folder] * (request.param == "replay"), log]


def test_version_1_is_read(command, log, run_json):
    log.write_text(VERSION_1, "utf-8")
    result = run_json(*command, *["--min-count", 1] * (command[0] == "report"))
    if command[0] == "replay":
        assert (result["rows"], result["unchanged"]) == (3, 3)
    else:
        assert (result["calls"], result["advice"][0]["paste"]) == (3, "- 网络组: [网络运维组]")


def test_a_newer_version_is_named(command, log, run):
    log.write_text('{"version": 2, "at": 1}\n')
    result = run(*command)
    assert result.exit_code == 2
    assert "They are in log format 2, and it reads format 1: upgrade callvet." in result.stderr
    log.write_text(VERSION_1 + '{"version": 2}\n', "utf-8")
    result = run(*command)
    assert result.exit_code == 0
    assert "Lines skipped as newer than this callvet: 1." in result.stderr


def test_lines_that_are_not_rows_are_counted(command, log, run_json):
    wrong = [{"status": []}, {"time": "2026-09-01"}, {"problems": [{}]}, {"context": 1}, {"tool": None}]
    bad = ["[]", "1", "{}", "[" * 10**5, *(json.dumps(GOOD | change) for change in wrong)]
    torn = VERSION_1.encode()[1 : VERSION_1.encode().index("网".encode()) + 1]
    log.write_bytes("\n".join([json.dumps(GOOD | {"later": 1}), *bad, ""]).encode() + torn)
    result = run_json(*command)
    assert result.get("rows", result.get("calls")) == 1
    assert result["skipped"] == {"unreadable": 10, "first_unreadable": 2, "newer": 0, "newest_version": None}


@pytest.mark.parametrize(
    ("checks", "calls"),
    [
        ("dry real", 1),
        ("dry dry real real", 2),
        ("dry dry", 2),
        ("real dry", 2),
        ("dry real dry", 2),
        ("anonymous real", 1),
        ("dry another", 2),
        ("dry another another another real", 5),
    ],
)
def test_a_dry_run_and_its_real_check_are_one_call(checks, calls, command, log, run_json, monkeypatch):
    monkeypatch.setattr("callvet.traffic.rows.LOOK_AHEAD", 3)
    changes = {
        "real": {"arguments": json.loads(GOOD["arguments"])},
        "dry": {"dry_run": True},
        "anonymous": {"dry_run": True, "conversation": None},
        "another": {"conversation": "d"},
    }
    log.write_text("".join(json.dumps(GOOD | changes[check]) + "\n" for check in checks.split()))
    result = run_json(*command)
    assert result.get("rows", result.get("calls")) == calls


def test_an_empty_log_is_no_mistake(command, log, run):
    log.touch()
    assert run(*command).exit_code == 0


def test_progress_goes_to_standard_error(command, log, run, monkeypatch):
    monkeypatch.setattr("callvet.cli.lines._NOTE_EVERY", 2)
    log.write_text(VERSION_1, "utf-8")
    assert ": 2 lines" in run(*command, "--json").stderr
