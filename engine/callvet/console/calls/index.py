"""The questions that pages ask of the decision log."""

import json
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.console.calls import refusals, terms
from callvet.console.calls.database import IDS_A_QUARTER, LAST_ID, id_at
from callvet.console.calls.follower import Follower
from callvet.console.calls.lines import open_log, read_call
from callvet.console.calls.masking import masked
from callvet.console.calls.refusals import Refused
from callvet.console.calls.terms import Word
from callvet.reading.text import fold
from callvet.traffic.rows import Row

_MOST_COUNTED = 1000  # of the calls that a search finds
_SHORT_SEARCH = 9  # characters
_READ_AT_ONCE = 30
_LATELY = timedelta(days=30)
_MOST_REFUSALS = 20_000  # the newest, among which values are counted
_OFTEN = 2
_LATE_REFUSALS = f"(SELECT * FROM refusals WHERE id >= ? ORDER BY id DESC LIMIT {_MOST_REFUSALS})"


class Search(NamedTuple):
    """Filters, each of which may be empty."""

    caller: str = ""  # a whole value of `settings.caller`, or a conversation's id
    tool: str = ""
    value: str = ""  # words, each of which is part of some argument's value
    verdict: str = ""
    day: date | None = None


class Found(NamedTuple):
    calls: list[tuple[int, Row]]  # newest first, each with its id
    left: int  # how many match, from the first of these on
    is_more: bool  # whether counting stopped there


class CallIndex:
    """Rows come back as they were logged, fit for replay. Show one only through `describe`, which masks it again."""

    def __init__(self, log: Path, index: Path, rules: Callable[[], RuleSet]) -> None:
        """`rules` gives those in force."""
        self._log, self._rules = log, rules
        self._follower = Follower(log, index, rules)

    def start(self) -> None:
        self._follower.start()

    def close(self) -> None:
        self._follower.close()

    def progress(self) -> float | None:
        """The share of the log that is indexed, or None once the index has caught up."""
        follower = self._follower
        follower.catch_up()
        return follower.progress if follower.is_masked_as_the_rules_say or follower.failure else 0.0

    @property
    def failure(self) -> str | None:
        """`log` if that cannot be read, and `index` if that cannot be written. The logger has the cause."""
        return self._follower.failure

    def daily_counts(self, days: int) -> list[tuple[date, Counter[str]]]:
        """The last so many days through today, oldest first, each with its calls counted by `verdict_of`."""
        self._follower.catch_up()
        today = datetime.now(self._rules().timezone or UTC).date()
        query = "SELECT verdict, sum(count) FROM counts WHERE quarter BETWEEN ? AND ? GROUP BY verdict"
        return [
            (day, +Counter(dict(self._ask(query, *(id_ // IDS_A_QUARTER for id_ in self._ids_on(day))))))
            for day in (today - timedelta(days=back) for back in reversed(range(days)))
        ]

    def latest(self) -> Row | None:
        self._follower.catch_up()
        return next((row for _, row in self._read(self._ids("", 0, LAST_ID, 1))), None)

    def get(self, id_: int) -> Row | None:
        self._follower.catch_up()
        return next((row for _, row in self._read([id_])), None)

    def recent(
        self, most: int, since: datetime, tools: Collection[str] | None = None
    ) -> tuple[list[tuple[int, Row]], int]:
        """The newest calls since that second, newest first and each with its id, and how many there are in all."""
        if tools is not None and not tools:
            return [], 0
        self._follower.catch_up()
        first, names = id_at(since), json.dumps(list(tools or ()))
        calls = list(self._read(self._ids(terms.match(tools=tuple(tools or ())), first, LAST_ID, most)))
        of_tools = "(?3 = '[]' OR tool IN (SELECT value FROM json_each(?3)))"
        total = self._ask(
            f"""SELECT (SELECT count(*) FROM calls WHERE id >= ?1 AND id < ?2 * {IDS_A_QUARTER} AND {of_tools})
            + (SELECT coalesce(sum(count), 0) FROM counts WHERE quarter >= ?2 AND {of_tools})""",
            first,
            -(-first // IDS_A_QUARTER),  # the first whole quarter
            names,
        )
        return calls, max(total[0][0] if total else 0, len(calls))

    def search(self, search: Search, most: int, before: int | None = None) -> Found:
        """The newest calls that pass every filter, or those that come next after the id `before`."""
        self._follower.catch_up()
        first, last = self._ids_on(search.day) if search.day else (0, LAST_ID)
        last = last if before is None else min(last, before - 1)
        words = terms.words_of(search.value)
        if search.value and not words:
            return Found([], 0, False)
        tools = [search.tool] if search.tool else []
        match = partial(terms.match, caller=search.caller, tools=tools, verdict=search.verdict)
        if sum(len(word[0]) for word in words) <= _SHORT_SEARCH:
            counted = max(most, _MOST_COUNTED)
            ids = self._ids(match(words=words), first, last, counted + 1)
        else:
            counted = most
            ids = list(islice(self._ids_with(terms.pieces_of(words), match, first, last), counted + 1))
        return Found(list(self._read(ids[:most])), min(len(ids), counted), len(ids) > counted)

    def _ids_with(
        self, pieces: list[Word], match: Callable[..., str], first: int, last: int
    ) -> Iterator[int]:
        """The calls that hold a long text, newest first.

        The index takes time for each character of a search, in each call that has it. So it is asked for one piece,
        and the calls that it finds are read. Whichever piece most of them lack is then asked for too.
        """
        asked, rules = pieces[:1], self._rules()
        while ids := self._ids(match(words=asked), first, last, _READ_AT_ONCE):
            lacked: Counter[Word] = Counter()
            row = None
            for id_, row in self._read(ids):
                text = terms.text_of(masked(row, rules))
                missing = [piece for piece in pieces if not any(spelling in text for spelling in piece)]
                lacked.update(missing[:1])
                if not missing:
                    yield id_
            if row is None or len(ids) < _READ_AT_ONCE:  # the log is gone, or there are no more
                return
            asked, last = asked + [piece for piece, _ in lacked.most_common(1)], ids[-1] - 1

    def often_refused(self, most: int) -> list[Refused]:
        """Values that a staff allowlist has lately refused more than once and still lacks, commonest first."""
        self._follower.catch_up()
        rules = self._rules()
        found = self._refusals("", _OFTEN)
        addable = (each for each in found if refusals.can_be_added(rules, each[0], each[1]))
        return [self._refused(rules, *each) for each in islice(addable, most)]

    def refused(self, list_name: str, value: str) -> Refused | None:
        """How often this list has lately refused the value. None if staff cannot add it there."""
        rules = self._rules()
        if not refusals.can_be_added(rules, list_name, value):
            return None
        found = self._refusals("WHERE list = ? AND folded = ?", 1, list_name, fold(value))
        return self._refused(rules, list_name, value, *(found[0][2:] if found else (0, "", [])))

    def _refusals(self, where: str, least: int, *parameters: str) -> list[Any]:
        """The list, one spelling, the count, the entry that was offered, and what retries used."""
        found = self._ask(
            f"""SELECT json_group_array(json_array(list, value, count, near, json(retried))) FROM (
                SELECT list, value, sum(retried IS NULL) AS count, max(near) AS near, max(id) AS newest,
                    json_group_array(retried) FILTER (WHERE retried NOT NULL) AS retried
                FROM {_LATE_REFUSALS} {where} GROUP BY list, folded HAVING count >= {least}
                ORDER BY count DESC, newest DESC)""",
            id_at(datetime.now(UTC) - _LATELY),
            *parameters,
        )
        return json.loads(found[0][0]) if found else []

    @staticmethod
    def _refused(rules: RuleSet, name: str, value: str, count: int, near: str, retried: list[str]) -> Refused:
        entry = refusals.suggested_entry(rules.lists[name], value, count, Counter(retried), near)
        return Refused(name, value, count, entry)

    def _ids_on(self, day: date) -> tuple[int, int]:
        """The first and the last id that a call on this day, in the rules' time zone, can have."""
        zone = self._rules().timezone or UTC
        day = min(max(day, date(1970, 1, 2)), date(9998, 1, 1))
        first, next_ = (id_at(datetime.combine(each, time.min, zone)) for each in (day, day + timedelta(1)))
        return first, next_ - 1

    def _ids(self, match: str, first: int, last: int, most: int) -> list[int]:
        query = "SELECT id FROM calls WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?"
        if match:
            query = """SELECT id FROM terms CROSS JOIN calls ON id = terms.rowid
                WHERE terms MATCH ? AND terms.rowid BETWEEN ? AND ? ORDER BY terms.rowid DESC LIMIT ?"""
        # As one row, since the thread must get the interpreter back from the indexer for each row that it fetches.
        found = self._ask(
            f"SELECT json_group_array(id) FROM ({query})", *filter(None, [match]), first, last, most
        )
        return sorted(json.loads(found[0][0]), reverse=True) if found else []

    def _read(self, ids: list[int]) -> Iterator[tuple[int, Row]]:
        """The calls, from the log itself. One whose line is no longer there is left out."""
        found = self._ask(
            """SELECT json_group_array(json_array(id, line, offset, length, checksum)) FROM calls
            WHERE id IN (SELECT value FROM json_each(?))""",
            json.dumps(ids),
        )
        places = sorted(json.loads(found[0][0]), reverse=True) if found else []
        with suppress(OSError), open_log(self._log) as log:
            for id_, number, offset, length, checksum in places:
                log.seek(offset)
                if zlib.crc32(line := log.read(length)) == checksum and (call := read_call(number, line)):
                    yield id_, call

    def _ask(self, query: str, *parameters: object) -> list[Any]:
        """No rows while there is no index to ask."""
        with self._follower.reading() as connection:
            if connection:
                return connection.execute(query, parameters).fetchall()
        return []
