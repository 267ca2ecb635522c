"""A running console: the parts that its pages share, and the work that it does in the background."""

import sqlite3
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from callvet.checking.failures import logger
from callvet.checking.ruleset import RuleSet
from callvet.console.accounts import Accounts, User
from callvet.console.calls import CallIndex
from callvet.console.changes.drafts import Drafts
from callvet.console.changes.edits import Edit
from callvet.console.changes.history import History
from callvet.console.changes.previews import Previews
from callvet.console.changes.publishing import Publisher
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import Database, DatabaseError, digest
from callvet.data.store import StoreError
from callvet.runtime.engine import Engine

_LOOK_SECONDS = 0.2
_INBOX_SECONDS = 2.0


class Console:
    """`engine` follows the same files and state store as the services do. It checks no real call."""

    def __init__(self, engine: Engine, database: Database, folder: Path, log: Path | None) -> None:
        """Raises DatabaseError if another console keeps its records in `folder`."""
        self.engine = engine
        self.database = database
        self.accounts = Accounts(database)
        # Cookies are shared between the ports of a host, so each console names its own.
        self.cookie_name = f"callvet_{digest(database.secret)[:8]}"
        self.notices: dict[str, tuple[str, str]] = {}  # by session: the text and the tone
        self.past_revisions: set[str] = set()  # those that this console has seen in force
        self.uploads: dict[str, object] = {}  # by person, while they choose its columns
        self.inbox_size: int | None = 0  # None while the state store cannot be reached
        self.files = StaffFiles(engine.live, database)
        self.drafts = Drafts(database)
        self.history = History(self.files, database)
        self._stop = threading.Event()
        with ExitStack() as stack:
            stack.enter_context(closing(_only_console(folder)))
            self.calls = (
                None if log is None else CallIndex(log, folder / "calls.sqlite3", lambda: engine.rules)
            )
            if self.calls:
                stack.enter_context(closing(self.calls)).start()
            self.previews = stack.enter_context(closing(Previews(self.files, self.calls)))
            self.publisher = Publisher(
                self.files, database, self.drafts, self.history, self.previews, engine.state
            )
            self.publisher.recover()
            self._follow_files()
            for work in self._keep_following, self._keep_counting:
                thread = threading.Thread(target=work, name="callvet-console", daemon=True)
                thread.start()
                stack.callback(thread.join)
            stack.callback(self._stop.set)
            self.close = stack.pop_all().close

    def draft_size(self, user: User) -> int:
        """How many changes the person's draft holds."""
        draft = self.drafts.open_for(user)
        return draft.size if draft else 0

    def draft_rules(self, user: User) -> RuleSet | None:
        """The rules as the person's draft would make them. None if it is empty, or would not load."""
        draft = self.drafts.open_for(user)
        if preview := draft and self.previews.of(draft, patience=5):
            preview.loaded.wait()
            return preview.rules
        return None

    def waiting(self, user: User) -> dict[str, int]:
        """By page, how many things wait for this person."""
        sent = self.drafts.sent() if user.may("editor") else []
        return {
            "review": sum((each.state == "returned") == each.belongs_to(user) for each in sent),
            "approvals": (self.inbox_size or 0) if user.may("approver") else 0,
        }

    def count_inbox(self) -> None:
        try:
            self.inbox_size = len(self.engine.approvals.waiting())
        except StoreError:
            self.inbox_size = None

    def _follow_files(self) -> bool:
        """Record outside edits, and read the lists ahead of the pages that will show them."""
        files = self.files
        self.past_revisions.add(self.engine.rules.revision)
        for about in self.engine.rules.staff_lists.values():
            files.merged(about.file, files.content(files.live.snapshot, about.file), Edit())
        return self.history.notice_edits()

    def _keep_following(self) -> None:
        seen = None
        while not self._stop.wait(_LOOK_SECONDS):
            try:
                if (status := self.engine.live.status) is not seen and self._follow_files():
                    seen = status
            except Exception:
                logger.exception("the console could not record an edit to the files")
                seen = status

    def _keep_counting(self) -> None:
        """Every page shows the number, and none should wait for a store that is slow."""
        while not self._stop.is_set():
            self.count_inbox()
            self._stop.wait(_INBOX_SECONDS)


def _only_console(folder: Path) -> sqlite3.Connection:
    """A lock, held until the connection is closed or the process ends."""
    connection = sqlite3.connect(folder / "running.lock", timeout=0, check_same_thread=False)
    try:
        connection.execute("begin exclusive")
    except sqlite3.Error:
        connection.close()
        raise DatabaseError(f"another console is running with its records in {folder}") from None
    return connection
