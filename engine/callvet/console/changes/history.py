"""Who changed which file, when and why. An edit made outside the console is found by comparing contents."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from callvet.console.changes.differences import Difference, difference
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import Database, digest

_IN_BRIEF = 3  # rows or values of each file


class Change(NamedTuple):
    id: int
    time: float
    author: str | None  # None for an edit made to the files directly
    reviewer: str | None
    reason: str
    differences: Sequence[Difference]


class History:
    def __init__(self, files: StaffFiles, database: Database) -> None:
        self._files = files
        self._database = database
        self.lock = threading.RLock()  # held while the files and the record of them differ

    def ids(self) -> list[int]:
        """Newest first."""
        return [
            row[0]
            for row in self._database.all("select id from changes where draft is null order by id desc")
        ]

    def get(self, id: int, in_brief: bool = False) -> Change | None:
        column = "brief" if in_brief else "whole"
        row = self._database.one(
            f"select id, time, author, reviewer, reason, {column} from changes where id = ?", id
        )
        return _change(row) if row else None

    def add(
        self,
        differences: Sequence[Difference],
        when: float,
        author: str | None = None,
        reviewer: str | None = None,
        reason: str = "",
        draft: str | None = None,
    ) -> int:
        """With the version of a `draft`, the change is about to be written, and stays hidden until `finish`."""
        brief, whole = (
            json.dumps([each._asdict() for each in form])
            for form in ([each.first(_IN_BRIEF) for each in differences], differences)
        )
        return self._database.run(
            "insert into changes (time, author, reviewer, reason, draft, brief, whole) values (?, ?, ?, ?, ?, ?, ?)",
            *(when, author, reviewer, reason, draft, brief, whole),
        )

    def unfinished(self) -> list[int]:
        return [row[0] for row in self._database.all("select id from changes where draft is not null")]

    def finish(self, id: int, differences: Sequence[Difference]) -> None:
        """The files have been written, so the draft that they came from is done with."""
        with self._database.transaction():
            self._database.run(
                "delete from drafts where version = (select draft from changes where id = ?)", id
            )
            self._database.run("update changes set draft = null where id = ?", id)
            self._remember(differences)

    def forget(self, id: int) -> None:
        self._database.run("delete from changes where id = ?", id)

    def notice_edits(self) -> bool:
        """Record how the files differ from what was last recorded. False if one is still being saved.

        The first look only notes what the files hold, since there is nothing to compare them with.
        """
        files, database = self._files, self._database
        with self.lock:
            if (snapshot := files.settled()) is None:
                return False
            rows = database.all("select name, digest, is_staff from known_files")
            known = {os.fsdecode(row[0]): row[1:] for row in rows}
            found = []
            for file in sorted(snapshot.keys() | known.keys()):
                content, (before, was_staff) = snapshot.get(file), known.get(file, (None, False))
                if not isinstance(content, bytes | None):  # it may be readable again later
                    continue
                is_staff = files.is_staff(file) or (was_staff and content is None)
                after = None if content is None else database.keep(content) if is_staff else digest(content)
                if after != before and known and is_staff and (was_staff or before is None):
                    found.append(difference(files, file, database.content(before), content))
                elif after != before:  # a rule file, or one that was: its content is not kept
                    unread = Difference(file, "rules", before, after, is_readable=False)
                    found.append(unread._replace(kind="values") if is_staff else unread)
            with database.transaction():
                if known and found:
                    self.add(found, self._time_of(found))
                self._remember(found)
            return True

    def _time_of(self, found: Sequence[Difference]) -> float:
        """When the files were saved, which may have been while the console was not running."""
        (last,) = self._database.all("select max(time) from changes")[0]
        with suppress(OSError):
            saved = max(self._files.path(each.file).stat().st_mtime for each in found)
            if (last or 0) < saved < time.time():
                return saved
        return time.time()

    def _remember(self, differences: Sequence[Difference]) -> None:
        for each in differences:
            name = os.fsencode(each.file)  # as bytes, because a file's name need not be UTF-8
            self._database.run("delete from known_files where name = ?", name)
            if each.after is not None:
                is_staff = each.kind != "rules"
                self._database.run("insert into known_files values (?, ?, ?)", name, each.after, is_staff)


def _change(row: sqlite3.Row) -> Change:
    id, when, author, reviewer, reason, differences = row
    return Change(
        id, when, author, reviewer, reason, list(map(Difference.from_json, json.loads(differences)))
    )
