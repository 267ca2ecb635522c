import re
from datetime import datetime, timedelta

from tests.support import NOW, obj, outcome, table, tool

DAY, TIME = ({"type": "string", "format": name} for name in ("date", "date-time"))
WINDOW = {"earliest": "7 days ago", "latest": "1 month ahead"}
SOON = {"earliest": "now", "latest": "2 hours ahead"}
STAMP = int(NOW.timestamp())
SAME = object()


@table(
    "options, schema, sent, expected",
    {
        "first day": (WINDOW, DAY, "2026-08-25", SAME),
        "day before": (WINDOW, DAY, "2026-08-24", "too_early"),
        "last day": (WINDOW, DAY, "2026-10-01", SAME),
        "day after": (WINDOW, DAY, "2026-10-02", "too_late"),
        "fixed bound": ({"latest": "2026-12-31"}, DAY, "2027-01-01", "too_late"),
        "bound from values": ({"latest": "values.end"}, DAY, "2026-09-03", "too_late"),
        "slashes": (WINDOW, DAY, "2026/9/3", "2026-09-03"),
        "Chinese": (WINDOW, "string", "2026年9月3日", "2026-09-03"),
        "month name": (WINDOW, "string", "September 3, 2026", "2026-09-03"),
        "day first, by name": (WINDOW, "string", "3 Sep 2026", "2026-09-03"),
        "tomorrow": (WINDOW, "string", "Tomorrow", "2026-09-02"),
        "明天": (WINDOW, DAY, "明天", "2026-09-02"),
        "mends what a pattern refused": (
            {},
            {"type": "string", "pattern": "^[0-9-]{10}$"},
            "2026/9/3",
            "2026-09-03",
        ),
        "the schema's own spelling": (WINDOW, {"type": "string", "pattern": "/"}, "2026/09/03", SAME),
        "two readings": (WINDOW, DAY, "03/04/2026", "invalid_date"),
        "no year": (WINDOW, "string", "September 3", "invalid_date"),
        "no such day": (WINDOW, "string", "2026-02-30", "invalid_date"),
        "week date": (WINDOW, "string", "2026-W36-2", "invalid_date"),
        "a time goes by its day in the zone": (WINDOW, TIME, "2026-10-01T16:00:00Z", "too_late"),
        "all of the last day": (WINDOW, TIME, "2026-10-01T15:59:59Z", SAME),
        "instant, inclusive": (SOON, TIME, "2026-09-01T04:00:00Z", SAME),
        "a second late": (SOON, TIME, "2026-09-01T12:00:01+08:00", "too_late"),
        "a minute ago": (SOON, "string", "2026-09-01 09:59", "too_early"),
        "no offset: read in the zone": (SOON, "string", "2026-09-01T11:00", SAME),
        "no offset where one is demanded": (SOON, TIME, "2026-09-01T11:00:00", "wrong_format"),
        "space for T": (SOON, TIME, "2026-09-01 11:00:00+08:00", "2026-09-01T11:00:00+08:00"),
        "a time is not cut to a date": (WINDOW, DAY, "2026-09-01T11:00:00+08:00", "wrong_format"),
        "a date against an instant": (SOON, "string", "2026-09-01", SAME),
        "edge of the calendar": (WINDOW, "string", "0001-01-01T00:00:00+14:00", "invalid_date"),
        "weekday": ({"weekdays": ["mon", "Friday", "周三"]}, DAY, "2026-09-02", SAME),
        "weekend": ({"weekdays": ["mon", "fri"]}, DAY, "2026-09-05", "closed_day"),
        "except inline": ({"except": ["2026-10-01"]}, DAY, "2026-10-01", "closed_day"),
        "except by list": ({"except": "holidays"}, TIME, "2026-09-30T17:00:00Z", "closed_day"),
        "epoch": (SOON | {"epoch": "seconds"}, "integer", STAMP + 60, SAME),
        "milliseconds for seconds": (SOON | {"epoch": "seconds"}, "integer", STAMP * 1000, "invalid_date"),
        "seconds for milliseconds": (SOON | {"epoch": "milliseconds"}, "integer", STAMP, "too_early"),
    },
)
def test_date(load, options, schema, sent, expected):
    rules = tool(obj(x=schema), {"field": "x", "date": options}, values={"end": "2026-09-02"})
    found = outcome(load(rules, {"lists/holidays.txt": "2026/10/1\n"}).check("t", {"x": sent}, now=NOW))
    assert found == (
        {"x": sent} if expected is SAME else {"x": expected} if expected[0].isdigit() else f"x {expected}"
    )


def test_the_window_moves_at_midnight_in_the_zone(load):
    engine = load(tool(obj(x=DAY), {"field": "x", "date": {"earliest": "today"}}))
    midnight = datetime.fromisoformat("2026-09-01T16:00:00+00:00")
    times = [midnight - timedelta(seconds=1), midnight, midnight - timedelta(seconds=1)]
    assert [engine.check("t", {"x": "2026-09-01"}, now=now).ok for now in times] == [True, False, True]


def test_hours_are_real_hours_when_the_clocks_change(load):
    rules = tool(obj(x=TIME), {"field": "x", "date": SOON}, settings={"timezone": "America/New_York"})
    engine, now = load(rules), datetime.fromisoformat("2026-11-01T00:30:00-04:00")
    assert engine.check("t", {"x": "2026-11-01T01:30:00-05:00"}, now=now).ok
    assert not engine.check("t", {"x": "2026-11-01T02:00:00-05:00"}, now=now).ok


def test_the_real_clock_is_the_default(load):
    engine = load(tool(obj(x=TIME), {"field": "x", "date": SOON}))
    now = datetime.now().astimezone()
    assert engine.check("t", {"x": (now + timedelta(hours=1)).isoformat()}).ok
    assert not engine.check("t", {"x": (now - timedelta(hours=1)).isoformat()}).ok


@table(
    "zone, example",
    {"a zone": ("Asia/Shanghai", r"like \S+\+08:00"), "no zone": (None, r"like \S+T09:30:00±HH:MM")},
)
def test_the_example_of_a_time_never_steers_to_utc(load, zone, example):
    rules = tool(
        obj(at={"type": "string", "format": "date-time"}), {"field": "at", "date": {"earliest": "now"}}
    )
    engine = load(rules if zone else {"tools": rules["tools"]})
    (problem,) = engine.check("t", {"at": "soon"}).problems
    assert problem.code == "invalid_date" and re.search(example, problem.message)
