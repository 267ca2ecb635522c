import asyncio
import copy
import json
import os
import random
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from callvet import Fail, lookup, rule
from callvet.data.quoting import safe_json
from tests.support import NOW, obj, tool, write

PLAIN = tool(obj(n="integer", q="string"))
CYCLE = {"n": 1}
CYCLE["q"] = CYCLE


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_line(load, log):
    rules = tool(obj("n", n="integer"), {"id": "few", "require": "n <= context.most", "message": "Too many."})
    engine = load(rules, log=log)
    engine.check("T", '{"n":  "3"}', context={"most": 2, "name": "Ann"}, now=NOW, conversation="c1")
    [line] = lines(log)
    assert line.pop("duration_ms") > 0
    assert line["problems"][0].pop("source").startswith("rules.yaml:")
    assert line == {
        "version": 1,
        "time": "2026-09-01T10:00:00+08:00",
        "revision": engine.status.revision,
        "language": "en",
        "tool": "t",
        "sent_tool": "T",
        "arguments": '{"n":  "3"}',
        "status": "reject",
        "problems": [
            {"path": "", "rule": "few", "code": "not_met", "severity": "reject", "message": "Too many."}
        ],
        "corrections": [
            {"path": "", "before": "T", "after": "t", "reason": "tool_name", "rule": "name"},
            {"path": "n", "before": "3", "after": 3, "reason": "type", "rule": "schema"},
        ],
        "conversation": "c1",
        "context": {"most": 2},
    }


@pytest.mark.parametrize(
    ("sent", "logged", "altered"),
    [
        ({"n": "3"}, {"n": "3"}, None),
        (None, None, None),
        ("{'n': 3,}", "{'n': 3,}", None),
        ('{"q": "a\n\u2028\ud800', '{"q": "a\n\u2028\ud800', None),
        (b'{"n": 3}', '{"n": 3}', None),
        (b"\xff", "\\xff", ["not_json"]),
        (CYCLE, {"n": 1, "q": "<cycle>"}, ["too_big"]),
        ({"n": float("nan"), 5: {1}}, {"n": "<nan>", "5": "<set>"}, ["not_json"]),
        ({"n": 10**5000}, {"n": "<int>"}, ["too_big"]),
        ({"n": Decimal("0.10000000000000000001")}, {"n": 0.1}, ["rounded"]),
        ("x" * 2**23, "x" * 2**14, ["too_big"]),
        ({"q": "x" * 2**23}, {"q": "x" * 500}, ["too_big"]),
    ],
    ids=range(12),
)
def test_arguments_as_sent(sent, logged, altered, load, log):
    load(PLAIN, log=log).check("t", sent)
    assert [(line["arguments"], line.get("altered")) for line in lines(log)] == [(logged, altered)]


HOST = {
    "user": {"id": "u", "name": "Ann"},
    "items": [{"n": 1, "x": 2}],
    "cap": Decimal("1.10"),
    "$": 1,
    "ids": {5: 1},
}
ABSENT, UNREAD = {"$": "absent"}, {"$": "unread"}


@pytest.mark.parametrize(
    ("require", "logged"),
    [
        ("true", {}),
        ("context.user.id == 'u'", {"user": {"id": "u"}}),
        ("has(context.user.age)", {"user": {"age": ABSENT}}),
        ("len(context.user) == 2", {"user": {"id": UNREAD, "name": UNREAD, "$all": True}}),
        ("all(i.n > 0 for i in context.items)", {"items": [{"n": 1}]}),
        ("context.cap > context['$']", {"cap": {"$": "decimal", "is": "1.10"}, "$$": 1}),
        ("context.ids[5] == 1", {"ids": {"5": ABSENT, "$#5": 1}}),
    ],
)
def test_only_context_that_was_read(require, logged, load, log):
    load(tool(obj(), {"require": require}), log=log).check("t", {}, context=HOST)
    assert lines(log)[0]["context"] == logged


def test_only_answers_that_were_read_whether_sync_or_async(load, log):
    find = lookup("find")(lambda n: {"open": 1 / n > 0, "address": "1 Main St"})
    engine = load(tool(obj("n", n="integer"), {"require": "find(n).open"}), log=log, plugins=[find])
    for n in 1, 0:
        engine.check("t", {"n": n})
        asyncio.run(engine.acheck("t", {"n": n}, conversation="c"))
    answered = [{"name": "find", "arguments": [1], "answer": {"open": True}}]
    failed = [{"name": "find", "arguments": [0], "failure": "lookup_failed"}]
    assert [line["lookups"] for line in lines(log)] == [answered, answered, failed, failed]
    assert [line["conversation"] for line in lines(log)] == [None, "c", None, "c"]


def test_a_lookup_that_only_a_message_needs(load, log):
    rules = tool(obj(), {"require": "false", "message": "Ask {find(1)}."})
    engine = load(rules, log=log, plugins=[lookup("find")(lambda n: "Ann")])
    assert asyncio.run(engine.acheck("t", {})).problems[0].message == "Ask Ann."
    assert lines(log)[0]["lookups"] == [{"name": "find", "arguments": [1], "answer": "Ann"}]


class Lazy(Mapping):
    tenant = "acme"

    def __getitem__(self, key):
        return {"a": 1}[key]

    def __iter__(self):
        raise AssertionError("a lazy mapping was read whole")

    __len__ = __iter__


@pytest.mark.parametrize(
    "use",
    [
        lambda c: isinstance(c["user"], dict) and json.dumps(c["user"]) == '{"id": "u", "name": "Ann"}',
        lambda c: {**c["user"]} == c["user"].copy() == copy.deepcopy(c["user"]) == HOST["user"] == c["user"],
        lambda c: c["lazy"].tenant == "acme" and c["lazy"].get("b") is None and c["lazy"]["a"] == 1,
        lambda c: c["cycle"]["q"]["q"]["n"] == 1 and c["thing"] is os,
        lambda c: c["rooms"]["a"]["size"] == 4,
    ],
)
def test_the_log_does_not_change_what_rules_see(use, load, log):
    uses = rule("uses")(lambda: lambda value, call: None if use(call.context) else Fail("no"))
    rooms = {"type": "object", "additionalProperties": obj(size={"default": 4})}
    rules = tool(obj(n="integer"), {"field": "n", "uses": {}}, settings={"context": obj(rooms=rooms)})
    context = {**HOST, "lazy": Lazy(), "cycle": CYCLE, "thing": os, "rooms": {"a": {}}}
    for path in None, log:
        assert load(rules, log=path, plugins=[uses]).check("t", {"n": 1}, context=context).status == "pass"
    assert len(lines(log)) == 1


def test_the_approval_token_is_not_logged(load, log):
    engine = load(tool(obj(), risk="critical"), log=log)
    token = engine.check("t", {}).approval
    assert engine.check("t", {}, approved=token).ok
    assert token[:8] not in log.read_text()
    assert [line.get("approved") for line in lines(log)] == [None, ["risk"]]


def test_there_is_no_log_by_default(load, tmp_path):
    load(PLAIN).check("t", {})
    assert [path.name for path in tmp_path.rglob("*")] == ["rules", "rules.yaml"]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_only_the_owner_can_read_it_even_after_rotation(load, log):
    engine = load(PLAIN, log=log)
    assert log.stat().st_mode & 0o777 == 0o600
    log.chmod(0o644)
    engine.check("t", {"n": 1})
    old = log.rename(log.with_suffix(".1"))
    engine.check("t", {"n": 2})
    assert [(lines(p)[0]["arguments"]["n"], p.stat().st_mode & 0o777) for p in (old, log)] == [
        (1, 0o600),
        (2, 0o600),
    ]


def test_lines_stay_whole_under_processes_and_rotation(folder, log):
    write(folder, {"rules.yaml": PLAIN})
    code = (
        "import sys, callvet\n"
        "engine = callvet.Engine(sys.argv[1], log=sys.argv[2])\n"
        "for n in range(300):\n"
        "    engine.check('t', {'n': n, 'q': 'x' * 9000}, conversation=sys.argv[3])\n"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, folder, log, name]) for name in "abc"]
    turn = 0
    while any(writer.poll() is None for writer in writers):
        if log.exists() and log.stat().st_size > 500_000:
            log.rename(log.with_suffix(f".{(turn := turn + 1)}"))
    found = [
        (line["conversation"], line["arguments"]["n"]) for p in log.parent.iterdir() for line in lines(p)
    ]
    assert sorted(found) == [(name, n) for name in "abc" for n in range(300)]


def test_a_line_after_a_torn_one_is_kept(load, log):
    engine = load(PLAIN, log=log)
    log.write_text('{"version":1,"ti')
    engine.check("t", {"n": 1})
    _, whole = log.read_text().splitlines()
    assert json.loads(whole)["arguments"] == {"n": 1}


@pytest.mark.parametrize("rotated", [False, True])
def test_a_line_is_kept_when_another_writer_tore_one_since_our_last(rotated, load, log):
    engine = load(PLAIN, log=log)
    engine.check("t", {"n": 1})
    size = log.stat().st_size
    if rotated:  # so that the new file ends just where our last line did
        log.rename(log.with_suffix(".1"))
    with log.open("a") as file:
        file.write("x" * size)
    engine.check("t", {"n": 2})
    assert json.loads(log.read_text().splitlines()[-1])["arguments"] == {"n": 2}


def test_any_text_in_a_line_stays_inside_its_value(load, log):
    engine, chance = load(PLAIN, log=log), random.Random(1)
    texts = ["".join(chance.choices('"\\,}\n\x7f\u2028中a', k=6)) for _ in range(200)]
    for text in texts:
        engine.check(chance.choice(["t", text]), {"q": text}, context={"user_id": text}, conversation=text)
    found = log.read_text("utf-8").splitlines()
    assert found == [safe_json(json.loads(line)) for line in found]
    assert [(line["arguments"]["q"], line["caller"]["user_id"]) for line in lines(log)] == [
        (text, text) for text in texts
    ]


@pytest.mark.parametrize("risk", ["low", "critical"])
@pytest.mark.parametrize(
    "sent",
    [
        '{"q": "password=hunter22"}',
        '{"n": 1, "password": "hunter22"}',  # dropped or refused
        '{"q": "x" /* password: hunter22 */}',
        "{'q': 'token=hunter22',}",
        {"q": '{"password": "hunter22"}'},
    ],
)
def test_a_secret_is_masked_however_the_check_read_the_call(sent, risk, load, log):
    load(tool(obj(n="integer", q="string"), risk=risk), log=log).check("t", sent)
    assert "hunter22" not in log.read_text() and lines(log)[0]["altered"] == ["masked"]


def test_a_full_disk_is_counted_and_reported_once(load, log, caplog, monkeypatch):
    engine, real = load(PLAIN, log=log), os.write
    room = [20]

    def write(file, data):
        if not room:
            raise OSError(28, "No space left on device")
        return real(file, data[: room.pop()])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write)
        statuses = [engine.check("t", {"n": n}).status for n in (1, "2", "x")]
    engine.check("t", {"n": 4})
    assert statuses == ["pass", "corrected", "reject"]
    assert engine.stats()["log_failures"] == 3
    assert [record.levelname for record in caplog.records] == ["ERROR", "WARNING"]
    assert json.loads(log.read_text().splitlines()[-1])["arguments"] == {"n": 4}


def test_stats_are_exact_under_threads_and_hold_no_made_up_name(load, folder):
    engine = load(PLAIN)
    calls = [call for n in range(1000) for call in (("t", {"n": n}), ("t", {"n": "x"}), (f"made_up_{n}", {}))]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: engine.check(*call), calls))
    for text in "tools: [", "tools: {}":
        write(folder, {"rules.yaml": text})
        engine.reload()
    assert engine.stats() == {
        "calls": 3000,
        "statuses": {"pass": 1000, "warn": 0, "corrected": 0, "confirm": 0, "reject": 2000},
        "tools": {"t": {"pass": 1000, "reject": 1000}, "(unknown)": {"reject": 1000}},
        "rules": {"t": {"schema": 1000}, "(unknown)": {"name": 1000}},
        "reloads": 1,
        "reload_failures": 1,
        "log_failures": 0,
    }


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_a_sensitive_value_that_looks_harmless_is_masked_in_a_plain_pass(load, log, form):
    engine = load(tool(obj(q="string"), sensitive=["q"]), log=log)
    assert engine.check("t", form({"q": "blue"})).status == "pass"
    [line] = lines(log)
    assert line["arguments"] == form({"q": "***"}) and line["altered"] == ["masked"]
