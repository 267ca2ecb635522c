from datetime import UTC, datetime, timedelta

import pytest

from callvet import LoadError
from tests.support import NOW, obj, table, tool

RULE = {"field": "day", "week_slip": True, "otherwise": "warn"}


def test_only_four_days_fire(load):
    engine = load(tool(obj(day="string"), RULE))
    statuses = {
        ahead: engine.check("t", {"day": str(NOW.date() + timedelta(ahead))}, now=NOW).status
        for ahead in range(-40, 41)
    }
    assert {ahead: s for ahead, s in statuses.items() if s != "pass"} == dict.fromkeys(
        [6, 13, 20, 27], "warn"
    )


@table(
    "sent, meant",
    {
        "a week": ("2026-09-07", "in a week, that is 2026-09-08"),
        "four weeks": ("2026-09-28", "in 4 weeks, that is 2026-09-29"),
        "a local time": ("2026-09-14T23:30", "in 2 weeks, that is 2026-09-15"),
        "the 7th in Shanghai": ("2026-09-06T20:00:00z", "in a week, that is 2026-09-08"),
        "the 8th in Shanghai": ("2026-09-07T20:00:00Z", None),
        "not a date": ("soon", None),
        "the end of time": ("9999-12-31T23:59:59-12:00", None),
    },
)
def test_says_what_was_meant(load, sent, meant):
    verdict = load(tool(obj(day="string"), RULE)).check("t", {"day": sent}, now=NOW)
    assert (verdict.status, verdict.arguments) == ("warn" if meant else "pass", {"day": sent})
    assert (meant or "") in verdict.feedback()


def test_today_is_the_configured_zones(load):
    engine, now = load(tool(obj(day="string"), RULE)), datetime(2026, 8, 31, 20, tzinfo=UTC)
    assert "6 days from today, 2026-09-01" in engine.check("t", {"day": "2026-09-07"}, now=now).feedback()


def test_sees_a_date_that_was_mended(load):
    engine = load(tool(obj(day="string"), RULE, {"field": "day", "date": {}}, settings={"language": "zh"}))
    verdict = engine.check("t", {"day": "2026年9月7日"}, now=NOW)
    assert verdict.arguments == {"day": "2026-09-07"}
    assert "如果指的是 1 周后，应为 2026-09-08" in verdict.feedback()


def test_needs_a_time_zone(load):
    with pytest.raises(LoadError, match=r"set settings\.timezone"):
        load({"tools": {"t": {"parameters": obj(day="string"), "rules": [RULE]}}})
