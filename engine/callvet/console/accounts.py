"""Who may use the console: accounts, passwords, the link that stands in for them, and sessions."""

import hmac
import secrets
import threading
import time
import unicodedata
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from callvet.console.database import Database, digest

Role = Literal["viewer", "editor", "approver"]  # each may do all that those before it may

SESSION_SECONDS = 12 * 3600
MOST_ATTEMPTS = 5  # wrong passwords for one name ...
ATTEMPT_SECONDS = 15 * 60  # ... within this time
SHORTEST_PASSWORD = 10
LONGEST_NAME = 200


class User(NamedTuple):
    name: str
    role: Role

    @property
    def key(self) -> str:
        return key_of(self.name)

    def may(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)


LINK_USER = User("admin", "approver")


class TooManyAttempts(Exception):
    pass


def _plain(text: str) -> str:
    """Full-width letters, as a Chinese keyboard may type them, are the same letters."""
    return unicodedata.normalize("NFKC", text)


def key_of(name: str) -> str:
    """`Li` and `li` are one person, and so cannot review each other's work."""
    return _plain(name).strip().casefold()


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._hasher = PasswordHasher()
        self._hashing = threading.Semaphore(2)  # each hash takes 64 MiB
        self.link_token = secrets.token_urlsafe(24)  # it signs in for as long as there are no accounts

    def exist(self) -> bool:
        return self._database.one("select 1 from accounts") is not None

    def get(self, name: str) -> User | None:
        row = self._database.one("select name, role from accounts where key = ?", key_of(name))
        return User(*row) if row else None

    def add(self, name: str, role: Role, password: str | None) -> None:
        """Any account of that name is replaced, and signed out. Raises ValueError."""
        name = name.strip()
        if not (name and name.isprintable() and len(name) <= LONGEST_NAME):
            raise ValueError(f"a name must be 1 to {LONGEST_NAME} visible characters")
        if password is not None and len(password) < SHORTEST_PASSWORD:
            raise ValueError(f"a password must have at least {SHORTEST_PASSWORD} characters")
        hashed = None if password is None else self._hasher.hash(_plain(password))
        with self._database.transaction():
            self.remove(name)
            self._database.run("insert into accounts values (?, ?, ?, ?)", key_of(name), name, role, hashed)

    def remove(self, name: str) -> None:
        with self._database.transaction():
            self._database.run("delete from accounts where key = ?", key_of(name))
            self._database.run("delete from sessions where account = ?", key_of(name))
            self._database.run("delete from attempts where account = ?", _digest(key_of(name)))

    def sign_in(self, name: str, password: str) -> str | None:
        """A new session, or None. A name with no account is treated just as a wrong password is."""
        key = key_of(name)
        self._count_attempt(key)
        row = self._database.one("select password from accounts where key = ?", key)
        try:
            with self._hashing:
                self._hasher.verify((row and row[0]) or self._nobodys_hash, _plain(password))
        except VerificationError:
            return None
        self._database.run("delete from attempts where account = ?", _digest(key))
        return self._start_session(key)

    def sign_in_by_link(self, token: str) -> str | None:
        if self.exist() or not hmac.compare_digest(_digest(token), _digest(self.link_token)):
            return None
        return self._start_session(self._link_key)

    def sign_out(self, session: str) -> None:
        self._database.run("delete from sessions where digest = ?", _digest(session))

    def user_of(self, session: str) -> User | None:
        row = self._database.one(
            "select account from sessions where digest = ? and expires > ?", _digest(session), time.time()
        )
        if row and row[0] == self._link_key:
            return None if self.exist() else LINK_USER
        return self.get(row[0]) if row else None

    @property
    def _link_key(self) -> str:
        """No account's key holds a line break. The token is new at each start, which ends these sessions."""
        return "\n" + _digest(self.link_token)

    @cached_property
    def _nobodys_hash(self) -> str:
        return self._hasher.hash(secrets.token_hex(32))

    def _count_attempt(self, key: str) -> None:
        """Before the password is tried, so that attempts made at the same moment all count.

        Only a digest is kept, because people type their password into the name's box by mistake.
        """
        database, now = self._database, time.time()
        with database.transaction():
            database.run("delete from attempts where time < ?", now - ATTEMPT_SECONDS)
            if len(database.all("select 1 from attempts where account = ?", _digest(key))) >= MOST_ATTEMPTS:
                raise TooManyAttempts
            database.run("insert into attempts values (?, ?)", _digest(key), now)

    def _start_session(self, account: str) -> str:
        session, now = secrets.token_urlsafe(32), time.time()
        self._database.run("delete from sessions where expires < ?", now)
        self._database.run(
            "insert into sessions values (?, ?, ?)", _digest(session), account, now + SESSION_SECONDS
        )
        return session


def _digest(text: str) -> str:
    return digest(text.encode(errors="backslashreplace"))
