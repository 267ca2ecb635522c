"""The staff's files: which they are, and what they hold with and without a draft's edits."""

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from callvet.console.changes.edits import Edit
from callvet.console.database import Database
from callvet.console.editing import Cells, Merged, Table, Value, check_cells, read_table, read_values
from callvet.data.diagnostics import Diagnostic
from callvet.data.quoting import printable
from callvet.loading import files
from callvet.loading.files import Content, Snapshot
from callvet.loading.list_settings import ListSettings
from callvet.runtime.live import LiveRules
from callvet.wording import Phrase

_KEPT_VERSIONS = 4  # of each file

T = TypeVar("T")


class _Recent:
    """The last few results for each file. Threads that want the same one wait for it to be made once."""

    def __init__(self) -> None:
        self._kept: dict[str, deque[tuple[object, Any]]] = defaultdict(lambda: deque(maxlen=_KEPT_VERSIONS))
        self._making: dict[str, threading.Lock] = {}

    def get(self, file: str, key: object, make: Callable[[], T]) -> T:
        kept = self._kept[file]

        def find() -> list[Any]:
            return [result for other, result in kept.copy() if other == key]

        if not (found := find()):
            with self._making.setdefault(file, threading.Lock()):
                if not (found := find()):
                    found = [make()]
                    kept.append((key, found[0]))
        return cast(T, found[0])


class StaffFiles:
    """A file is named as in a snapshot. Its content is None if it is not there."""

    def __init__(self, live: LiveRules, database: Database) -> None:
        self.live = live
        self.stored = lru_cache(_KEPT_VERSIONS)(database.content)
        self.is_stored = database.has
        self._read = _Recent()
        self._by_path = _Recent()
        self._merged = _Recent()

    def scan(self) -> Snapshot:
        return self.live.loader.scan()

    def settled(self, patience: float = 0) -> Snapshot | None:
        """The files, once the engine has loaded or refused them. None if that takes more than `patience` seconds."""
        deadline = time.monotonic() + patience
        while (snapshot := self.live.snapshot) != self.scan():
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.05)
        return snapshot

    def path(self, file: str) -> Path:
        return self.live.loader.locations.base / file

    def is_list(self, file: str) -> bool:
        return bool(self.live.loader.list_of(file)) and file not in self.live.good.imports

    def is_staff(self, file: str) -> bool:
        return self.is_list(file) or file in self.live.good.values_files

    def content(self, snapshot: Mapping[str, Content], file: str) -> bytes | None:
        found = snapshot.get(file)
        found = files.read(self.path(file)) if found == files.NOT_READ else found
        return found if isinstance(found, bytes) else None

    def in_force(self, file: str) -> bytes | None:
        return self.live.good.files.get(file)

    def is_waiting(self, file: str) -> bool:
        """Whether the file on disk differs from what is in force, for whatever reason."""
        return self.live.snapshot.get(file) != self.in_force(file)

    def is_open_elsewhere(self, file: str) -> bool:
        """Whether Excel, WPS or LibreOffice has left its lock beside the file."""
        path = self.path(file)
        return any(
            os.path.exists(path.with_name(name)) for name in (f"~${path.name}", f".~lock.{path.name}#")
        )

    def mistakes(self, file: str) -> list[Diagnostic]:
        """Why the file on disk is not in force."""
        return [each for each in self.live.status.diagnostics if each.file == printable(file)]

    def settings(self, file: str) -> ListSettings:
        name = files.list_name(file)
        about = self.live.rules.staff_lists.get(name)
        return about.settings if about else ListSettings(name)

    def table(self, file: str, content: bytes | None) -> Table:
        settings = self.settings(file)
        return self._read.get(file, (content, settings), lambda: read_table(file, content or b"", settings))

    def mistakes_in(self, file: str, table: Table, cells: Cells) -> dict[str, Phrase]:
        """Of one row, by column."""
        about = self.live.rules.staff_lists.get(files.list_name(file))
        blocks, allows = (about.blocks, about.allows) if about else (False, False)
        return check_cells(table, self.settings(file), cells, blocks=blocks, allows=allows)

    def values(self, file: str, content: bytes | None) -> list[Value]:
        numbers = self.numbers_in_force(file)
        return self._read.get(file, (content, numbers), lambda: read_values(file, content or b"", numbers))

    def values_in_force(self, file: str) -> dict[tuple[str, ...], Value]:
        content = self.in_force(file) or b""
        return self._by_path.get(
            file, content, lambda: {each.path: each for each in read_values(file, content)}
        )

    def numbers_in_force(self, file: str) -> set[tuple[str, ...]]:
        """`lots` reads as text, but where it replaced a number it is to be mended into one."""
        return {path for path, value in self.values_in_force(file).items() if value.type == "number"}

    def replaced_values(self, file: str) -> set[str]:
        """The names of the values that a later layer gives in place of this file's."""
        order = self.live.loader.order
        return {
            what.removeprefix("values.")
            for other, given in self.live.good.replacements.items()
            for what in given
            if what.startswith("values.") and order(other)[0] > order(file)[0]
        }

    def same_files(self, snapshot: Mapping[str, Content], file: str) -> list[str]:
        """The other names that lead, through links, to this very file."""
        real = os.path.realpath(self.path(file))
        return [other for other in snapshot if other != file and os.path.realpath(self.path(other)) == real]

    def base(self, snapshot: Mapping[str, Content], file: str, edit: Edit) -> bytes | None:
        """What the edit's rows or values are to be changed in."""
        return self.stored(edit.replacement.after) if edit.replacement else self.content(snapshot, file)

    def merged(self, file: str, base: bytes | None, edit: Edit) -> Merged:
        table = self.table(file, base)
        key = base, self.settings(file), edit.rows
        return self._merged.get(file, key, lambda: table.merge(edit.rows))
