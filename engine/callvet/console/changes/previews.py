"""Trying a draft before it is published. That may take seconds, so it is done in the background."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from callvet.checking.failures import logger
from callvet.checking.ruleset import RuleSet
from callvet.console.calls import CallIndex
from callvet.console.changes import effects
from callvet.console.changes.differences import Difference, difference
from callvet.console.changes.drafts import Draft
from callvet.console.changes.large_changes import Jump, Shrunk, jumps, shrunk_lists
from callvet.console.changes.plans import Plan, plans
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import digest
from callvet.console.editing import entry_of
from callvet.data.diagnostics import Diagnostic, LoadError
from callvet.data.quoting import printable
from callvet.loading.files import Snapshot, list_name
from callvet.runtime.examples import run_examples
from callvet.runtime.holdback import Holdback, Outcome
from callvet.runtime.last_good import acceptance_key
from callvet.wording import Phrase

_KEPT_PREVIEWS = 8
_FRESH_SECONDS = 300  # after which a page replays the calls again, to take in newer ones


class Mistake(NamedTuple):
    file: str
    message: Diagnostic | Phrase
    entry: str = ""  # of the row that it is in, if it is in one


class _Dropped(Exception):
    """Nobody waits for the preview any more."""


@dataclass
class Preview:
    """`key` stands for the draft, the files and the rules in force. Only a preview with the present key is true."""

    key: str
    draft: Draft
    started: float = field(default_factory=time.monotonic)
    finished: Future[None] = field(init=False)
    loaded: threading.Event = field(default_factory=threading.Event)  # set once `rules` is final
    share: float | None = None  # of the replay
    is_dropped: bool = False
    plans: Sequence[Plan] = ()
    mistakes: Sequence[Mistake] = ()
    rules: RuleSet | None = None  # None if the draft cannot be published
    acceptances: Sequence[str] = ()  # that let a blocklist lose most of its entries
    differences: Sequence[Difference] = ()  # from what is in force
    written: Sequence[Difference] = ()  # from what is on disk
    shrunk: Sequence[Shrunk] = ()
    jumps: Sequence[Jump] = ()
    still_listed: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # by file: removed, but on another row
    failed_examples: Sequence[str] = ()  # those that pass under the rules in force
    effects: "effects.Effects | None" = None  # None without a log
    is_log_partial: bool = False  # whether the log was still being indexed
    needs_review: bool = False

    @property
    def changes_nothing(self) -> bool:
        return all(each.before == each.after for each in (*self.differences, *self.written))


class Previews:
    def __init__(self, files: StaffFiles, calls: CallIndex | None) -> None:
        self._files = files
        self._calls = calls
        self._loader = files.live.loader.another()
        self._worker = ThreadPoolExecutor(1, "callvet-preview")
        self._lock = threading.Lock()
        self._by_draft: dict[int, Preview] = {}

    def key(self, draft: Draft, snapshot: Snapshot) -> str:
        contents = [
            (name, digest(each) if isinstance(each, bytes) else each) for name, each in snapshot.items()
        ]
        return digest(ascii([draft.version, self._files.live.rules.revision, sorted(contents)]).encode())

    def of(self, draft: Draft, patience: float, fresh: bool = False) -> Preview | None:
        """Started if need be, and perhaps not finished. None if a file is being saved for longer than `patience`."""
        if (snapshot := self._files.settled(patience)) is None:
            return None
        key = self.key(draft, snapshot)
        with self._lock:
            preview = self._by_draft.pop(draft.id, None)
            if preview and (preview.key != key or self._should_repeat(preview, fresh)):
                preview.is_dropped, preview = True, None
            if preview is None:
                preview = Preview(key, draft)
                preview.finished = self._worker.submit(self._work, preview, snapshot)
            self._by_draft[draft.id] = preview
            for oldest in list(self._by_draft)[:-_KEPT_PREVIEWS]:
                del self._by_draft[oldest]
            return preview

    def close(self) -> None:
        for preview in self._by_draft.copy().values():
            preview.is_dropped = True
        self._worker.shutdown(cancel_futures=True)

    @staticmethod
    def _should_repeat(preview: Preview, fresh: bool) -> bool:
        is_old = time.monotonic() - preview.started > _FRESH_SECONDS
        return fresh and is_old and preview.finished.done()

    def _work(self, preview: Preview, snapshot: Snapshot) -> None:
        def report(share: float | None) -> None:
            if preview.is_dropped:
                raise _Dropped
            preview.share = share

        old = self._files.live.rules
        try:
            report(None)
            self._load(preview, snapshot)
            preview.loaded.set()
            if preview.rules is not None:
                self._compare(preview, old, preview.rules)
            if preview.rules is not None and self._calls is not None:
                since = datetime.now(UTC) - timedelta(days=effects.DAYS)
                preview.is_log_partial = self._calls.progress() is not None
                calls, total = self._calls.recent(effects.MOST_CALLS, since)
                preview.effects = effects.effects(
                    old,
                    preview.rules,
                    calls,
                    total,
                    report,
                    any(each.has_dates for each in preview.differences),
                )
        except _Dropped:
            preview.rules = None
        except Exception:  # the page must still open, so that the draft can be changed or discarded
            logger.exception("a draft could not be checked")
            preview.rules = None
            preview.mistakes = [Mistake(next(iter(preview.draft.edits)), Phrase("ui_cannot_check"))]
        finally:
            preview.loaded.set()

    def _load(self, preview: Preview, snapshot: Snapshot) -> None:
        """As a running engine would, so that a mistake in some other staff file holds up nothing."""
        files, live, loader = self._files, self._files.live, self._loader
        preview.plans = plans(files, snapshot, preview.draft.edits)
        if not all(each.is_sound for each in preview.plans):
            preview.mistakes = [Mistake(each.file, each.error) for each in preview.plans if each.error] + [
                Mistake(each.file, phrase, entry)
                for each in preview.plans
                for entry, phrase in each.row_mistakes
            ]
            return
        written = {each.file: each.after for each in preview.plans}
        names = sorted(snapshot.keys() | written.keys(), key=loader.order)
        after = {name: each for name in names if (each := written.get(name, snapshot.get(name))) is not None}
        accepted = [acceptance_key({file: each}) for file, each in written.items() if each is not None]
        loader.imports = live.loader.imports
        try:
            outcome = Holdback(loader, live.good, accepted.__contains__).load(after)
        except LoadError as error:
            diagnostics = error.diagnostics
        else:
            if all(file not in written and file in live.status.held_back for file in outcome.held_back):
                preview.acceptances = accepted if outcome.accepted else ()
                self._take(preview, outcome)
                return
            own = set(map(printable, written))
            known = {each for each in live.status.diagnostics if each.file not in own}
            diagnostics = (
                tuple(each for each in outcome.diagnostics if each not in known) or outcome.diagnostics
            )
        entries = {
            (printable(file), row.line): row.cells.get("entry", "")
            for file, content in written.items()
            if files.is_list(file)
            for row in files.table(file, content).rows
        }
        preview.mistakes = [
            Mistake(each.file, each, entries.get((each.file, each.line), "")) for each in diagnostics
        ]

    def _take(self, preview: Preview, outcome: Outcome) -> None:
        """The draft loads. It may also free a file that was held back, which then counts as a part of the change."""
        files, good = self._files, outcome.good
        preview.mistakes = [
            Mistake(each.file, Phrase("ui_not_staff_file"))
            for each in preview.plans
            if not (each.after is None or files.is_list(each.file) or each.file in good.values_files)
        ]
        own = {each.file for each in preview.plans}
        freed = [
            Plan(file, good.files.get(file), good.files.get(file))
            for file in files.live.status.held_back
            if file not in own and file not in outcome.held_back and files.is_staff(file)
        ]
        preview.plans = [*preview.plans, *freed]
        preview.rules = None if preview.mistakes else outcome.rules

    def _compare(self, preview: Preview, old: RuleSet, new: RuleSet) -> None:
        files = self._files
        preview.written = [difference(files, each.file, each.before, each.after) for each in preview.plans]
        preview.differences = [
            written
            if (good := files.in_force(each.file)) == each.before
            else difference(files, each.file, good, each.after)
            for each, written in zip(preview.plans, preview.written, strict=True)
        ]
        lists = {list_name(each.file) for each in preview.plans if files.is_list(each.file)}
        preview.needs_review = any(
            about.review for rules in (old, new) for name, about in rules.staff_lists.items() if name in lists
        )
        today = datetime.now(new.timezone).date()
        # A blocklist that is held back also blocks its new entries. They are not among those that it had.
        had = dict(old.lists) | {
            name: self._loader.listing(about.file, files.in_force(about.file) or b"").entries
            for name, about in old.staff_lists.items()
            if about.blocks and name in new.lists and files.is_waiting(about.file)
        }
        preview.shrunk = list(shrunk_lists(had, new.lists, today))
        preview.jumps = list(jumps(preview.differences, old, new))
        preview.still_listed = {
            each.file: list(_still_listed(each, new, today)) for each in preview.differences
        }
        if failures := run_examples(new).failures:
            known = {each.partition("\n")[0] for each in run_examples(old).failures}
            preview.failed_examples = [each for each in failures if each.partition("\n")[0] not in known]


def _still_listed(difference: Difference, rules: RuleSet, today: date) -> Iterator[str]:
    """The entries that lose a row, and that another row keeps on the list."""
    name = list_name(difference.file)
    if not (difference.removed and difference.rows and name in rules.lists):
        return
    entries, blocks = rules.lists[name].on(today), rules.staff_lists[name].blocks
    for entry in dict.fromkeys(entry_of(before) for before, after in difference.rows if before and not after):
        if entries.covers(entry) if blocks else entry in entries.names:
            yield entry
