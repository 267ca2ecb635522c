"""Dates and times as models spell them, and window bounds as authors do. Nothing here guesses."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo

from dateutil.relativedelta import relativedelta

from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import narrow

_TIME = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:[Zz]|[+-][0-9]{2}:?[0-5][0-9])?"
_ISO_TIME = lazy_pattern(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[Tt ]{_TIME}")
_WITH_TIME = re.compile(rf"(?P<day>.*?)(?:(?<=[0-9])t|,? |(?<=[日号號天]))(?P<time>{_TIME})")
_YEAR, _DAY = "(?P<year>[0-9]{4})", "(?P<day>[0-9]{1,2})"
_SPELLINGS = [
    re.compile(rf"{_YEAR}([-/.])(?P<month>[0-9]{{1,2}})\2{_DAY}"),
    lazy_pattern(rf"{_YEAR} ?年 ?(?P<month>[0-9]{{1,2}}) ?月 ?{_DAY} ?[日号號]?"),
    lazy_pattern(rf"(?P<month>[a-z]+)\.? {_DAY}(?:st|nd|rd|th)?(?:, ?| ){_YEAR}"),
    lazy_pattern(rf"{_DAY}(?:st|nd|rd|th)?[ -](?P<month>[a-z]+)\.?,?[ -]{_YEAR}"),
]
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_WHOLE_DAY = re.compile(r"[t ](?:0?0:00(?::00)?|23:59(?::59)?|12:00(?::00)? am)(?:\.[0-9]+)?$")
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "the day after tomorrow": 2}
_NAMED_DAYS |= {"前天": -2, "昨天": -1, "昨日": -1, "今天": 0, "今日": 0, "明天": 1, "明日": 1}
_NAMED_DAYS |= {"后天": 2, "後天": 2, "大后天": 3}
_RELATIVE = re.compile(r"([0-9]{1,6}) (second|minute|hour|day|week|month|year)s? (ago|ahead)")
# In English whatever the locale, which the names in `calendar` follow.
_MONTH_NAMES = "january february march april may june july august september october november december"
_WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = {form: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3])} | {
    "sept": 9
}
_WEEKDAYS = {form: n for n, name in enumerate(_WEEKDAY_NAMES.split()) for form in (name, name[:3])}


def read_iso(text: str) -> date | None:
    """`2026-06-01` as a date; with a time after it, as a datetime."""
    try:
        if len(text) == 10:
            return date.fromisoformat(text) if text[4] == text[7] == "-" else None
        return datetime.fromisoformat(text.upper()) if _ISO_TIME.fullmatch(text) else None
    except ValueError:
        return None


def read_spelling(text: str, today: date | None) -> date | None:
    """A date, perhaps with a time, in a spelling that has one reading. `tomorrow` needs `today`."""
    if len(text) > 64:
        return None
    text = " ".join(narrow(text).lower().split())
    if timed := _WITH_TIME.fullmatch(text):
        day = _read_day(timed["day"], today)
        return read_iso(f"{day}T{timed['time']}") if day else None
    return _read_day(text, today)


def _read_day(text: str, today: date | None) -> date | None:
    if text in _NAMED_DAYS:
        return today and today + timedelta(days=_NAMED_DAYS[text])
    for spelling in _SPELLINGS:
        if parts := spelling.fullmatch(text):
            month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"])
            try:
                return date(int(parts["year"]), month or 0, int(parts["day"]))
            except ValueError:
                return None
    return None


def day_readings(text: str) -> dict[str, date]:
    """What a day in a sheet means with the day first (`dmy`), and with the month first (`mdy`), where it can be.

    A time of midnight, or of the day's last minute, is what a program adds to a day, and is passed over.
    """
    text = _WHOLE_DAY.sub("", " ".join(narrow(text[:64]).lower().split()))
    text = re.sub(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", r"\1-\2-\3", text)
    if (named := re.match(r"([a-z]+),? (.*)", text)) and named[1] in _WEEKDAYS:
        text = named[2]
    spellings = {"dmy": text, "mdy": text}
    if parts := _YEAR_LAST.fullmatch(text):
        first, _, second, year = parts.groups()
        spellings = {"dmy": f"{year}-{second}-{first}", "mdy": f"{year}-{first}-{second}"}
    return {order: day for order, spelling in spellings.items() if (day := _read_day(spelling, None))}


def read_weekday(name: str) -> int | None:
    """`mon`, `Monday` or `周一` as 0."""
    if chinese := re.fullmatch("(?:周|星期)([一二三四五六日天])", name):
        return min("一二三四五六日天".index(chinese[1]), 6)
    return _WEEKDAYS.get(name.lower())


def instant(moment: datetime, zone: tzinfo | None) -> datetime | None:
    """The moment in UTC, reading a time with no offset in `zone`. None if there is no zone to read it in."""
    if moment.tzinfo is None:
        if zone is None:
            return None
        moment = moment.replace(tzinfo=zone)
    return moment.astimezone(UTC)


@dataclass(frozen=True)
class Bound:
    """One end of a date window: fixed, or a distance from now. `by_day` compares calendar days, not instants."""

    text: str
    by_day: bool
    fixed: date | None = None
    shift: relativedelta | None = None

    def resolve(self, now: datetime) -> date:
        """The day, or the instant in UTC. `now` is in the configured zone."""
        if self.fixed is not None:
            return self.fixed
        return (now.date() if self.by_day else now.astimezone(UTC)) + (self.shift or relativedelta())


def read_bound(text: str) -> Bound | None:
    """`2026-06-01`, `today`, `now`, `3 months ago` or `2 hours ahead`."""
    text = " ".join(text.lower().split())
    if text == "now":
        return Bound(text, by_day=False)
    if text in _NAMED_DAYS:
        return Bound(text, by_day=True, shift=relativedelta(days=_NAMED_DAYS[text]))
    if relative := _RELATIVE.fullmatch(text):
        count, unit, direction = relative.groups()
        shift = relativedelta(**{f"{unit}s": int(count) * (-1 if direction == "ago" else 1)})  # type: ignore[arg-type]
        return Bound(text, by_day=unit not in ("second", "minute", "hour"), shift=shift)
    fixed = read_spelling(text, None)
    return Bound(fixed.isoformat(), by_day=not isinstance(fixed, datetime), fixed=fixed) if fixed else None
