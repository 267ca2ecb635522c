"""`date`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import Any, Literal

from callvet.data.plugins import Call, Fail, Fix
from callvet.data.quoting import quote
from callvet.kinds.protocol import Checker, DateText, Export, Field, OptionError, rule
from callvet.reading.dates import Bound, instant, read_bound, read_iso, read_spelling, read_weekday
from callvet.reading.entries import Entries
from callvet.reading.numbers import read_plain
from callvet.wording import Phrase

_PER_SECOND = {"seconds": 1, "milliseconds": 1000}
_MOST_CLOSED_DAYS = 10  # that the model is told of

_from_iso = date.fromisoformat


def _describe(options: Mapping[str, Any]) -> Iterator[Phrase]:
    words: dict[str, object] = {}  # for the options that are the same in every call
    for name in "earliest", "latest":
        if isinstance(options[name], str) and (bound := read_bound(options[name])):
            words[name] = _in_words(bound)
    if isinstance(options["weekdays"], list):
        words["weekdays"] = [Phrase(f"weekday_{day}") for day in _weekdays(options["weekdays"], True)]
    given = [name for name in ("earliest", "latest", "weekdays") if options[name] is not None]
    if options["epoch"]:
        yield Phrase("ui_rules_date_epoch", unit=Phrase(f"unit_{options['epoch']}"))
    elif not given:
        yield Phrase("ui_rules_date")
    yield from (Phrase(f"ui_rules_date_{name}", **words) for name in given)
    if (closed := options["except"]) not in (None, []):
        yield Phrase("ui_rules_date_except" if isinstance(closed, list) else "ui_rules_date_except_list")


@rule("date", types=["string", "number"], hides_private=True, describe=_describe)
def date_window(
    field: Field,
    *,
    earliest: DateText | None = None,
    latest: DateText | None = None,
    weekdays: Sequence[str] | None = None,
    except_: Entries | None = None,
    epoch: Literal["seconds", "milliseconds"] | None = None,
) -> Checker:
    """Require a date or time inside a window that moves with the clock. Both ends are inclusive."""
    if not epoch and "string" not in field.types:
        raise OptionError(Phrase("date_needs_epoch", field=field.path))
    zone = field.timezone
    window = _Window(
        _bound(earliest, "earliest", zone), _bound(latest, "latest", zone), zone, epoch, field.private
    )
    open_days = None if weekdays is None else _weekdays(weekdays, "weekdays" in field.varying)
    closed_days = _dates(except_) if except_ else frozenset()
    window.verify(field, by_day=bool(weekdays or except_ or field.varying & {"weekdays", "except"}))

    def read(value: Any, call: Call) -> date | Fail | Fix:
        if epoch:
            return _from_epoch(value, epoch) or window.refuse("not_an_epoch", "invalid_date", call)
        found = read_iso(value) if type(value) is str else None
        if type(found) is date or (found and field.accepts(value)):
            return found
        found = read_spelling(value, call.now.date() if zone else None) if type(value) is str else None
        if found and field.accepts(found.isoformat()) and found.isoformat() != value:
            return Fix(found.isoformat(), reason="date")
        # The schema may ask for a spelling of its own.
        return found or window.refuse(
            "not_a_time" if field.format == "date-time" else "not_a_date", "invalid_date", call
        )

    plain_days = open_days is None and not (epoch or closed_days) and window.by_day

    def check(value: Any, call: Call) -> Fail | Fix | None:
        if plain_days and type(value) is str and len(value) == 10 and value[4] == value[7] == "-":
            try:
                day = _from_iso(value)
            except ValueError:
                return judge(value, call)
            today, low, high = window.last
            if today == call.now.date() and (low or day) <= day <= (high or day):
                return None
        return judge(value, call)

    def judge(value: Any, call: Call) -> Fail | Fix | None:
        found = read(value, call)
        if not isinstance(found, date):
            return found
        day, moment = found, None
        if isinstance(found, datetime):
            try:
                moment = instant(found, zone)
                day = (moment.astimezone(zone) if moment and zone else found).date()
            except OverflowError:
                return window.refuse("not_a_date", "invalid_date", call)
        if failure := window.judge(day, moment, call):
            return failure
        if open_days is not None and day.weekday() not in open_days:
            if "weekdays" in field.private or not open_days:
                return Fail(Phrase("closed_day"), code="closed_day")
            names = [Phrase(f"weekday_{n}") for n in open_days]
            return Fail(
                Phrase("wrong_weekday", day=Phrase(f"weekday_{day.weekday()}"), days=names), code="closed_day"
            )
        return Fail(Phrase("closed_day"), code="closed_day") if day in closed_days else None

    sentences = list(_described(window, open_days, except_))
    return Checker(check, export=Export(sentences=sentences), drops_empty=True)


@dataclass
class _Window:
    earliest: Bound | None
    latest: Bound | None
    zone: tzinfo | None
    epoch: str | None
    private: frozenset[str]  # the options that may not be told
    last: tuple[date | None, date | None, date | None] = (
        None,
        None,
        None,
    )  # a day, and the ends that it gives

    @property
    def by_day(self) -> bool:
        return all(bound.by_day for bound in (self.earliest, self.latest) if bound)

    def ends(self, now: datetime) -> tuple[date | None, date | None]:
        today, low, high = self.last
        if today != now.date():
            low, high = (bound.resolve(now) if bound else None for bound in (self.earliest, self.latest))
            if self.by_day:
                self.last = now.date(), low, high
        return low, high

    def judge(self, day: date, moment: datetime | None, call: Call) -> Fail | None:
        low, high = self.ends(call.now)
        if self.zone is None and moment is None and datetime in (type(low), type(high)):
            return self.refuse("not_a_time", "invalid_date", call)
        if low and (day < low if type(low) is date else self._side(day, moment, low) < 0):
            return self.refuse("too_early", "too_early", call)
        if high and (day > high if type(high) is date else self._side(day, moment, high) > 0):
            return self.refuse("too_late", "too_late", call)
        return None

    def _side(self, day: date, moment: datetime | None, end: Any) -> int:
        """On which side of the bound the value lies. Compared with an instant, a date counts as its whole day."""
        value, end = (moment, end) if moment else (day, end.astimezone(self.zone).date())
        return int(value > end) - int(value < end)

    def refuse(self, key: str, code: str, call: Call) -> Fail:
        ends = zip(("earliest", "latest"), self.ends(call.now), strict=True)
        low, high = (end and option not in self.private and self._show(end) for option, end in ends)
        window = Phrase(f"window_{'from' if low else 'any'}_{'to' if high else 'any'}", low=low, high=high)
        if {"too_early": "earliest", "too_late": "latest"}.get(key) in self.private:
            key = f"private_{key}"
        by_day = self.zone and not self.epoch and self.by_day
        clock = Phrase(
            "today_is" if by_day else "now_is", now=self._show(call.now.date() if by_day else call.now)
        )
        example = call.now.replace(microsecond=0).isoformat() if key == "not_a_time" else str(call.now.date())
        if (
            key == "not_a_time" and self.zone is None
        ):  # the clock is in UTC, and a model would copy its offset
            key, example = "not_a_time_own_offset", f"{call.now.date()}T09:30:00"
        return Fail(
            Phrase(
                key,
                clock=clock,
                window=window,
                example=example,
                unit=Phrase(f"unit_{self.epoch or 'seconds'}"),
            ),
            code=code,
        )

    def _show(self, end: date) -> str:
        if not isinstance(end, datetime):
            return end.isoformat()
        text = end.astimezone(self.zone or UTC).isoformat(timespec="seconds")
        return f"{text} ({int(end.timestamp()) * _PER_SECOND[self.epoch]})" if self.epoch else text

    def verify(self, field: Field, by_day: bool) -> None:
        """Refuse a window that needs a time zone and has none, or that is empty whatever the day."""
        instants = bool(self.epoch) or field.format == "date-time"
        bounds = [bound for bound in (self.earliest, self.latest) if bound]
        if self.zone is None and (
            (by_day and field.format != "date")
            or any((instants or not bound.fixed) if bound.by_day else not instants for bound in bounds)
        ):
            raise OptionError(Phrase("needs_timezone"))
        try:
            ends = [bound.resolve(datetime(2000, 1, 1, 12, tzinfo=self.zone or UTC)) for bound in bounds]
        except (ValueError, OverflowError):
            raise OptionError(Phrase("date_far")) from None
        # With one end fixed and one moving, the window closes as time passes, and that is no mistake.
        if (
            len(bounds) == 2
            and not field.varying & {"earliest", "latest"}
            and bool(bounds[0].fixed) == bool(bounds[1].fixed)
        ):
            if type(ends[0]) is not type(ends[1]):
                ends = [
                    end.astimezone(self.zone).date() if isinstance(end, datetime) else end for end in ends
                ]
            if ends[0] > ends[1]:
                raise OptionError(
                    Phrase("date_empty", earliest=bounds[0].text, latest=bounds[1].text),
                    ("latest", "earliest"),
                )


def _bound(text: str | None, option: str, zone: tzinfo | None) -> Bound | None:
    if text is None:
        return None
    bound = read_bound(text)
    if bound is None:
        raise OptionError(Phrase("date_bound", value=quote(text)), option)
    if not isinstance(bound.fixed, datetime):
        return bound
    if (moment := instant(bound.fixed, zone)) is None:
        raise OptionError(Phrase("needs_timezone"), option)
    return Bound(bound.text, by_day=False, fixed=moment)


def _weekdays(names: Sequence[str], may_be_empty: bool) -> list[int]:
    days = {name: read_weekday(name) for name in names}
    unknown = [name for name, day in days.items() if day is None]
    if unknown or not (days or may_be_empty):
        raise OptionError(Phrase("date_weekday", value=quote(unknown[0] if unknown else [])), "weekdays")
    return sorted({day for day in days.values() if day is not None})


def _dates(entries: Entries) -> frozenset[date]:
    days = set()
    for entry in entries.names:
        day = read_spelling(entry, None)
        if type(day) is not date:
            raise OptionError(Phrase("date_entry", value=quote(entry)), entries.places.get(entry))
        days.add(day)
    return frozenset(days)


def _from_epoch(value: Any, unit: str) -> datetime | None:
    number = read_plain(value) if isinstance(value, str) else value
    try:
        return None if number is None else datetime.fromtimestamp(float(number) / _PER_SECOND[unit], UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _described(window: _Window, open_days: list[int] | None, closed: Entries | None) -> Iterator[Phrase]:
    """The window as it was written, not as today's dates: the text must stay the same for prompt caches."""
    if window.epoch:
        yield Phrase("export_epoch", unit=Phrase(f"unit_{window.epoch}"))
    low, high = (bound and _in_words(bound) for bound in (window.earliest, window.latest))
    if low or high:
        yield Phrase(f"export_{'from' if low else 'any'}_{'to' if high else 'any'}", low=low, high=high)
    if open_days:
        yield Phrase("export_weekdays", days=[Phrase(f"weekday_{day}") for day in open_days])
    if closed and closed.public and len(closed) <= _MOST_CLOSED_DAYS:
        yield Phrase("export_except", days=list(closed.names))


def _in_words(bound: Bound) -> Phrase | str:
    match bound.text.split():
        case [count, unit, ("ago" | "ahead") as way]:
            unit = unit.removesuffix("s")
            return Phrase(
                f"export_{way}", count=count, unit=Phrase(f"span_{unit}", s="" if count == "1" else "s")
            )
        case [("today" | "now" | "tomorrow" | "yesterday") as word]:
            return Phrase(f"export_{word}")
    return bound.text
