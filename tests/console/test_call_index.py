import json
import os
import random
import sqlite3
import stat
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from callvet.console.calls import CallIndex, Refused, Search, describe, indexing, lines, verdict_of
from callvet.traffic.rows import LogReader, each_call_once
from tests.support import eventually, obj, table, write

SHANGHAI = ZoneInfo("Asia/Shanghai")
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
FILES = {
    "lists/teams.yaml": "- 网络组: [网管]\n- Security\n- 上海\n",
    "lists/frozen.txt": "Closed desk\n",
}


def rules(**more):
    ticket = {
        "parameters": obj(team="string", note="string", amount="number", tax_id="string"),
        "rules": [{"field": "team", "one_of": "teams"}, {"field": "team", "none_of": "frozen"}],
        **more,
    }
    watched = {"parameters": obj("n", n="integer"), "mode": "observe", "rules": [{"require": "n < 5"}]}
    return {"settings": {"timezone": "Asia/Shanghai"}, "tools": {"ticket": ticket, "watched": watched}}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def engine(load, log):
    return load(rules(), FILES, log=log)


@pytest.fixture
def opened(engine, log, tmp_path):
    """Start an index of the log. Each uses the same file."""
    indexes = []

    def opened():
        indexes.append(CallIndex(log, tmp_path / "console/calls.sqlite", lambda: engine.rules))
        indexes[-1].start()
        eventually(lambda: indexes[-1].progress() is None)
        return indexes[-1]

    yield opened
    for index in indexes:
        index.close()


def notes(index, **filters):
    return [row.arguments.get("note") for _, row in index.search(Search(**filters), 2000).calls]


def note(engine, *texts, **options):
    for text in texts:
        engine.check("ticket", {"note": text}, **options)


@table(
    "sent, searched, is_found",
    {
        "one Chinese character": ("网络运维组", "维", True),
        "two Chinese characters": ("网络运维组", "运维", True),
        "the last character": ("网络运维组", "组", True),
        "characters that are not neighbours": ("网络运维组", "网维", False),
        "traditional for simplified": ("网络运维组", "網絡", True),
        "simplified for traditional": ("臺灣銀行", "台湾", True),
        "part of a code": ("SH-1001", "1001", True),
        "another case and no dash": ("SH-1001", "sh1001", True),
        "full width": ("SH-1001", "ＳＨ－１００１", True),
        "pairs in another order": ("abcab", "cabc", False),
        "words in any order": ("VPN is down", "down vpn", True),
        "one word of two": ("VPN is down", "vpn printer", False),
        "an address": ("li.na@example.com", "na@example.com", True),
        "thousands and zeros": (4000, "4,000.00", True),
        "trailing zeros": (12.5, "12.50", True),
        "the point counts": (125, "12.5", False),
        "query syntax is text": ("a OR b", '"a" OR* (b', True),
        "marks alone": ("a * b", "*", False),
        "a key is no value": ("x", "note", False),
        "lone surrogates and NUL": ("ab", "a\ud800\0b", True),
    },
)
def test_search_by_value(engine, opened, sent, searched, is_found):
    engine.check("ticket", json.dumps({"note" if isinstance(sent, str) else "amount": sent}))
    assert len(opened().search(Search(value=searched), 10).calls) == is_found


def test_a_search_finds_corrections_and_made_up_tools_and_stays_within_one_value(engine, opened):
    engine.check("ticket", {"team": "网管", "note": "a", "tax_id": "b"})
    engine.check("make_coffee", {"note": "made up"})
    engine.check("ticket", {"note": "z" * 50_000, "tax_id": "beside a long one"})
    index = opened()
    assert notes(index, value="网络组") == notes(index, value="网管") == ["a"]
    assert notes(index, value="ab") == []
    assert notes(index, value="coffee") == notes(index, tool="(unknown)") == ["made up"]
    assert len(notes(index, value="beside")) == 1


def test_searches_of_any_length_agree_with_looking_for_the_words(engine, opened):
    chance = random.Random(2)
    texts = ["".join(chance.choices(["网络ab", "ba", "a", "络"], k=12)) for _ in range(400)]
    note(engine, *texts, now=LONG_AGO)
    index, counts = opened(), set()
    for _ in range(80):
        starts = [(chance.choice(texts), chance.randrange(8)) for _ in range(chance.randint(1, 2))]
        words = [text[start : start + chance.randint(1, 16)] for text, start in starts]
        wanted = [text for text in reversed(texts) if all(word in text for word in words)]
        assert notes(index, value=" ".join(words)) == wanted
        found = index.search(Search(value=" ".join(words)), 3)
        assert len(wanted) > found.left if found.is_more else len(wanted) == found.left
        counts.add(len(wanted))
    assert 0 in counts and len(counts) > 20


def test_any_mix_of_filters_and_pages_agrees_with_a_plain_scan_of_the_report_s_rows(
    engine, opened, log, monkeypatch
):
    monkeypatch.setattr(indexing, "_BATCH_BYTES", 20_000)
    pick, now = random.Random(1).choice, datetime.now(SHANGHAI)
    for number in range(2500):
        ticket = {"team": pick(["网管", "Security", "none"]), "note": f"n{pick(range(150))}"}
        tool, arguments = pick([("ticket", ticket), ("ticket", ticket), ("watched", {"n": pick([1, 9])})])
        engine.check(
            tool,
            pick([arguments, json.dumps(arguments)]),
            context={"user_id": pick(["u1", "u12"])},
            conversation=pick([None, "a", "b"]),
            dry_run=pick([True, False]),
            now=now - timedelta(hours=pick(range(72))),
        )
        if number == 1200:
            opened().close()
    index, texts = opened(), log.read_text("utf-8").splitlines()
    rows = list(each_call_once(LogReader().rows(enumerate(texts, 1))))
    rows.sort(key=lambda row: (row.time, row.line), reverse=True)
    assert 1300 < len(rows) < 2200
    days = [now.date() - timedelta(back) for back in (3, 2, 1, 0)]
    for _ in range(60):
        search = Search(
            pick(["", "u1"]),
            pick(["", "ticket", "watched"]),
            pick(["", "", "n12", "curi"]),
            pick(["", "", "reject", "observed", "pass"]),
            pick([None, None, *days]),
        )
        found, before = [], None
        while calls := index.search(search, 400, before).calls:
            found, before = found + [row.line for _, row in calls], calls[-1][0]
        assert found == [
            row.line
            for row in rows
            if search.caller in ("", json.loads(texts[row.line - 1])["caller"]["user_id"])
            and search.tool in ("", row.tool)
            and search.value in str(row.arguments)
            and search.verdict in ("", verdict_of(row))
            and search.day in (None, row.time.date())
        ]
    assert index.daily_counts(4) == [
        (day, Counter(verdict_of(row) for row in rows if row.time.date() == day)) for day in days
    ]
    assert index.latest().line == rows[0].line
    for hours, tools in (0, None), (30, None), (30.1, ["watched"]), (99, {"ticket", "watched"}), (99, []):
        since = now - timedelta(hours=hours)
        wanted = [row.line for row in rows if row.time >= since and (tools is None or row.tool in tools)]
        calls, total = index.recent(5, since, tools)
        assert ([row.line for _, row in calls], total) == (wanted[:5], len(wanted))


@table("between, calls", {"within reach": (999, 1000), "too late": (1000, 1002)})
def test_a_dry_run_is_repeated_within_a_thousand_calls(engine, opened, log, between, calls):
    note(engine, "x", dry_run=True)
    index = opened()
    note(engine, *["other"] * between, "x", "last")
    eventually(lambda: notes(index, value="last"))
    report = list(each_call_once(LogReader().rows(enumerate(log.read_text("utf-8").splitlines()))))
    assert index.recent(1, LONG_AGO)[1] == len(report) == calls + 1


def test_a_day_is_in_the_rules_time_zone_also_after_that_changes(engine, opened, folder):
    for time in "2026-03-01T18:29:59+00:00", "2026-03-01T18:30:00+00:00":
        note(engine, time[11:16], now=datetime.fromisoformat(time))
    index = opened()
    assert notes(index, day=date(2026, 3, 2)) == ["18:30", "18:29"]
    write(folder, {"rules.yaml": rules() | {"settings": {"timezone": "Asia/Kolkata"}}})
    engine.reload()
    assert notes(index, day=date(2026, 3, 2)) == ["18:30"]
    assert notes(index, day=date.min) == notes(index, day=date.max) == []


def test_it_follows_a_log_that_appears_and_has_bad_and_half_written_lines(engine, opened, log, monkeypatch):
    monkeypatch.setattr(lines, "_LONGEST_LINE", 10_000)
    note(engine, "first")
    good = log.read_bytes()
    log.unlink()
    index = opened()
    assert index.latest() is None and index.recent(5, LONG_AGO) == ([], 0)
    row = json.loads(good)
    odd = [
        row | {"version": 2},
        row | {"arguments": {"note": "odd \ud800"}, "caller": {"id": [1]}, "conversation": "\ud800"},
        row | {"arguments": {"note": "old"}, "time": "1901-01-01T00:00:00+00:00", "tool": "\ud800"},
    ]
    bad = [good[:50], b"", b"\xff\xfe", b"[1]", b"[" * 5000, b" " * 20_000 + good.strip()]
    last = good.replace(b"first", b"last")
    log.write_bytes(b"\n".join([good, *bad, *(json.dumps(each).encode() for each in odd), last[:-9]]))
    eventually(lambda: notes(index) == ["odd \ud800", "first", "old"])
    assert index.progress() is None
    with log.open("ab") as file:
        file.write(last[-9:])
    eventually(lambda: notes(index)[0] == "last")


def test_no_value_in_a_line_stops_the_index_or_its_description(engine, opened, log, folder):
    engine.check("ticket", {"Team": "网管", "amount": "5"}, conversation="a", context={"user_id": "u"})
    engine.check("ticket", {"team": "none"}, conversation="a", dry_run=True)
    engine.check("tikket", "{", conversation="a")
    samples, chance = log.read_text("utf-8").splitlines(), random.Random(3)
    odd = [None, True, -1, 1e999, 10**30, "", "\ud800", "\0", "0.*.²", "{", [], [[]], {}, {"a": {}}, "DEEP"]
    with log.open("a", encoding="utf-8") as file:
        for _ in range(3000):
            row = json.loads(chance.choice(samples))
            part = chance.choice([row, *row["problems"], *row["corrections"]])
            part[chance.choice(list(part))] = chance.choice(odd)
            depth = chance.choice([50, 400, *range(940, 1000, 4)])
            print(json.dumps(row).replace('"DEEP"', '{"a":' * depth + "1" + "}" * depth), file=file)
    for more in {}, {"sensitive": ["team"]}:
        write(folder, {"rules.yaml": rules(**more)})
        engine.reload()
        index = opened()
        calls, total = index.recent(3000, LONG_AGO)
        assert index.failure is None and total > 1000
        assert all(describe(row, engine.rules, "zh").outcome for _, row in calls)
        index.close()


@table(
    "change",
    {
        "renamed": lambda log: log.rename(log.with_suffix(".1")),
        "truncated": lambda log: os.truncate(log, 0),
        "deleted": lambda log: log.unlink(),
    },
)
@pytest.mark.parametrize("is_running", [True, False])
def test_it_starts_afresh_when_the_log_does(engine, opened, log, change, is_running):
    note(engine, "old", now=LONG_AGO)
    index = opened()
    [(old_id, _)], _ = index.recent(1, LONG_AGO)
    if not is_running:
        index.close()
    change(log)
    note(engine, "new", "newer")
    index = index if is_running else opened()
    eventually(lambda: notes(index) == ["newer", "new"])
    assert index.get(old_id) is None and index.recent(1, LONG_AGO)[1] == 2


def test_a_restart_reads_only_the_new_lines(engine, opened, monkeypatch):
    note(engine, "one", "two")
    opened().close()
    note(engine, "three")
    read = []
    monkeypatch.setattr(indexing, "read_call", lambda n, line: read.append(n) or lines.read_call(n, line))
    assert notes(opened()) == ["three", "two", "one"] and read == [3]


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def overwrite(path, start):
    path.write_bytes(path.read_bytes()[:start].ljust(path.stat().st_size, b"\x07"))


@table(
    "harm",
    {
        "deleted": lambda path: path.unlink(),
        "emptied": lambda path: path.write_bytes(b""),
        "no database": lambda path: overwrite(path, 0),
        "damaged past its first table": lambda path: overwrite(path, 8192),
        "of another version": lambda path: run_sql(
            path, "UPDATE position SET version = 0; DELETE FROM calls"
        ),
        "with a table missing": lambda path: run_sql(path, "DROP TABLE terms"),
    },
)
def test_an_unusable_index_is_rebuilt_with_the_same_ids(engine, opened, tmp_path, harm):
    note(engine, "one", "two")
    index = opened()
    before = index.search(Search(value="o"), 5)
    index.close()
    harm(tmp_path / "console/calls.sqlite")
    index = opened()
    eventually(lambda: index.search(Search(value="o"), 5) == before)
    assert len(before.calls) == 2
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "console").iterdir()} == {0o600}


def test_two_consoles_can_share_an_index(engine, opened):
    both = opened(), opened()
    for number in range(20):
        note(engine, str(number))
        for index in both:
            index.progress()
    for index in both:
        eventually(lambda index=index: notes(index, value="19"))
        assert index.daily_counts(2)[0][1].total() + index.daily_counts(1)[0][1].total() == 20


@table(
    "blocked, failure", {"the log": ("calls.jsonl", "log"), "the index": ("console/calls.sqlite", "index")}
)
def test_a_file_that_cannot_be_used_is_reported(engine, opened, tmp_path, caplog, blocked, failure):
    (tmp_path / blocked).unlink(missing_ok=True)
    (tmp_path / blocked).mkdir(parents=True)
    index = opened()
    assert index.failure == failure and "cannot be indexed" in caplog.text
    assert index.latest() is None and index.often_refused(5) == []


def test_a_value_that_becomes_sensitive_can_no_longer_be_found_or_seen(engine, opened, folder):
    secret = "x078051120" + "y" * 100
    engine.check(
        "ticket",
        {"team": secret, "note": f"about {secret}"},
        context={"user_id": secret},
        conversation=secret,
    )
    engine.check("ticket", json.dumps({"Team": "网管", "note": "kept"}))
    engine.check("ticket", '{"team": "x078051120')
    engine.check("ticket", {"team": "x078051120"})
    engine.check("ticket", {"team": "x078051120"})
    engine.check("tikket", {"team": "x078051120"})
    index = opened()
    assert len(index.search(Search(value="078051120"), 9).calls) == 5 and index.often_refused(5)
    write(folder, {"rules.yaml": rules(sensitive=["team"])})
    engine.reload()
    for _ in "at once", "once it is rebuilt":
        for search in *(Search(value=each) for each in ("0780", "网管", "网络组")), Search(caller=secret):
            assert index.search(search, 9).calls == []
        assert index.often_refused(5) == []
        eventually(lambda: index.progress() is None)
    shown = str([describe(row, engine.rules, "en") for _, row in index.search(Search(), 9).calls])
    assert "kept" in shown and "0780" not in shown and "网" not in shown
    assert len(index.search(Search(value="kept"), 9).calls) == 1


def test_an_edit_to_a_list_does_not_rebuild_the_index(engine, opened, folder, monkeypatch):
    note(engine, "one")
    index = opened()
    monkeypatch.setattr(indexing, "read_call", lambda *_: None)
    write(folder, {"lists/frozen.txt": "Closed desk\nAnother\n"})
    engine.reload()
    assert notes(index) == ["one"] and index.progress() is None


def test_often_refused(engine, opened, folder):
    def refuse(team, times, retry=None, **options):
        for number in range(times):
            for each in filter(None, (team, retry)):
                for dry_run in True, False:
                    engine.check(
                        "ticket", {"team": each}, conversation=f"{team}{number}", dry_run=dry_run, **options
                    )

    refuse("网络运维组", 5, retry="网管")
    refuse("Printers", 3)
    refuse("printers", 1)
    refuse("上饶", 3, retry="上海")  # one character apart, and another city
    refuse("魔都", 2, retry="上海")
    refuse("once", 1)
    refuse("long ago", 9, now=LONG_AGO)
    refuse("Closed desk", 9)
    refuse("4111 1111 1111 1111", 9)
    index = opened()
    found = [each._replace(value=each.value.lower()) for each in index.often_refused(9)]
    assert found == [
        Refused("teams", "网络运维组", 5, "网络组"),
        Refused("teams", "printers", 4, None),
        Refused("teams", "上饶", 3, None),
        Refused("teams", "魔都", 2, "上海"),
    ]
    assert index.refused("teams", "once") == Refused("teams", "once", 1, None)
    assert index.refused("frozen", "once") is None
    write(
        folder,
        {
            "lists/teams.yaml": "- 网络组: [网管, 网络运维组]\n- Security\n- 上海\n- PRINTERS\n",
            "lists/frozen.txt": "Closed desk\n上饶\n",
        },
    )
    engine.reload(accept=True)
    assert [each.value for each in index.often_refused(1)] == ["魔都"]
