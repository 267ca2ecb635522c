"""A running console: the parts that its pages share."""

from pathlib import Path

from callvet.checking.ruleset import RuleSet
from callvet.console.accounts import Accounts, User
from callvet.console.calls import CallIndex
from callvet.console.database import Database, digest
from callvet.runtime.engine import Engine


class Console:
    """`engine` follows the same files and state store as the services do. It checks no real call."""

    def __init__(self, engine: Engine, database: Database, folder: Path, log: Path | None) -> None:
        self.engine = engine
        self.database = database
        self.accounts = Accounts(database)
        # Cookies are shared between the ports of a host, so each console names its own.
        self.cookie_name = f"callvet_{digest(database.secret)[:8]}"
        self.notices: dict[str, tuple[str, str]] = {}  # by session: the text and the tone
        self.calls = None if log is None else CallIndex(log, folder / "calls.sqlite3", lambda: engine.rules)
        if self.calls:
            self.calls.start()

    def draft_size(self, user: User) -> int:
        """How many changes the person's draft holds."""
        return 0

    def draft_rules(self, user: User) -> RuleSet | None:
        """The rules as the person's draft would make them. None if it is empty, or would not load."""
        return None

    def waiting(self, user: User) -> dict[str, int]:
        """By page, how many things wait for this person."""
        return {}

    def close(self) -> None:
        if self.calls:
            self.calls.close()
