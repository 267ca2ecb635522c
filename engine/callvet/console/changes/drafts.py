"""Drafts, as they are stored. Each person has one that is open, and any number that they have sent for review."""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from callvet.console.accounts import User, key_of
from callvet.console.changes.edits import Edit
from callvet.console.database import Database

State = Literal["open", "submitted", "returned"]

_COLUMNS = "id, owner, state, version, reason, returned_by, reply, time"


class Draft(NamedTuple):
    id: int
    owner: str
    state: State
    version: str  # new with each edit
    reason: str
    returned_by: str
    reply: str
    time: float
    edits: Mapping[str, Edit]  # by file

    @property
    def size(self) -> int:
        return sum(edit.size for edit in self.edits.values())

    def belongs_to(self, user: User) -> bool:
        return key_of(self.owner) == user.key


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._edits = lru_cache(64)(self._read_edits)

    def get(self, id: int) -> Draft | None:
        return next(iter(self._where("id = ?", id)), None)

    def open_for(self, user: User) -> Draft | None:
        return next((each for each in self._where("state = 'open'") if each.belongs_to(user)), None)

    def sent(self) -> list[Draft]:
        """Those that wait for review, or came back from it. Oldest first."""
        return self._where("state != 'open'")

    def edit_of(self, user: User, file: str) -> Edit:
        draft = self.open_for(user)
        return draft.edits.get(file, Edit()) if draft else Edit()

    def change(self, user: User, changes: Mapping[str, Callable[[Edit], Edit]]) -> None:
        """Put what each function makes of that file's edit in the open draft. One that is left empty is deleted."""
        database = self._database
        while True:  # again, if another of the person's tabs changed the draft meanwhile
            draft = self.open_for(user)
            edits = dict(draft.edits) if draft else {}
            edits |= {file: change(edits.get(file, Edit())) for file, change in changes.items()}
            edits = {file: edit for file, edit in edits.items() if edit.size}
            saved = secrets.token_hex(8), time.time(), json.dumps(edits)
            with database.transaction():
                now = self.open_for(user)
                if (now and now.version) != (draft and draft.version):
                    continue
                if draft and edits:
                    database.run(
                        "update drafts set version = ?, time = ?, edits = ? where id = ?", *saved, draft.id
                    )
                elif draft:
                    self.delete(draft)
                elif edits:
                    database.run(
                        "insert into drafts (owner, state, version, time, edits) values (?, 'open', ?, ?, ?)",
                        user.name,
                        *saved,
                    )
                return

    def submit(self, draft: Draft, reason: str) -> None:
        self._database.run(
            "update drafts set state = 'submitted', reason = ?, time = ? where version = ?",
            reason,
            time.time(),
            draft.version,
        )

    def send_back(self, draft: Draft, by: User, reply: str) -> None:
        self._database.run(
            "update drafts set state = 'returned', returned_by = ?, reply = ? where version = ?",
            by.name,
            reply,
            draft.version,
        )

    def reopen(self, draft: Draft, user: User) -> bool:
        """Add a draft that was sent to the person's open one. False if both have edits to one file."""
        with self._database.transaction():
            if any(self.edit_of(user, file).size for file in draft.edits):
                return False
            self.change(user, {file: replacing(edit) for file, edit in draft.edits.items()})
            self.delete(draft)
            return True

    def delete(self, draft: Draft) -> None:
        """Unless it has been edited since it was read."""
        self._database.run("delete from drafts where version = ?", draft.version)

    def _where(self, condition: str, *parameters: object) -> list[Draft]:
        with self._database.lock:
            rows = self._database.all(
                f"select {_COLUMNS} from drafts where {condition} order by id", *parameters
            )
            return [self._draft(row) for row in rows]

    def _draft(self, row: sqlite3.Row) -> Draft:
        return Draft(**dict(row), edits=self._edits(row["version"]))

    def _read_edits(self, version: str) -> Mapping[str, Edit]:
        (row,) = self._database.all("select edits from drafts where version = ?", version)
        return {file: Edit.from_json(edit) for file, edit in json.loads(row[0]).items()}


def replacing(edit: Edit) -> Callable[[Edit], Edit]:
    """For `Drafts.change`: this edit, whatever there was."""
    return lambda before: edit
