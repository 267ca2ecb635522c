"""Writing a draft into the files: all of it or none of it, even across a crash.

The history first notes what is about to happen. The new contents are then written beside the files, under hidden
names, and only after that is each renamed into place. A watching engine waits for the folder to stand still, so it
sees them all at once.
"""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from callvet.checking.failures import logger
from callvet.console.accounts import User
from callvet.console.changes.drafts import Draft, Drafts
from callvet.console.changes.history import History
from callvet.console.changes.previews import Preview, Previews
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import Database
from callvet.loading import files as rule_files
from callvet.runtime.last_good import set_accepted
from callvet.runtime.state import EngineState

Write = tuple[Path, bytes | None, bytes | None]  # a file, what it must hold now, and what it is to hold


class Outdated(Exception):
    """The draft or a file has changed since the preview. Nothing was written."""


class Publisher:
    def __init__(
        self,
        files: StaffFiles,
        database: Database,
        drafts: Drafts,
        history: History,
        previews: Previews,
        state: EngineState,
    ) -> None:
        self._files = files
        self._database = database
        self._drafts = drafts
        self._history = history
        self._previews = previews
        self._state = state

    def publish(self, draft: Draft, preview: Preview, by: User, reason: str) -> int:
        """The change's id. Raises Outdated, StoreError or OSError, and then nothing has changed."""
        files, history = self._files, self._history
        writes = [(files.path(each.file), each.before, each.after) for each in preview.plans]
        with history.lock:
            snapshot = files.settled() if history.notice_edits() else None
            if (
                snapshot is None
                or self._drafts.get(draft.id) != draft
                or self._previews.key(draft, snapshot) != preview.key
            ):
                raise Outdated
            for content in (content for _, *both in writes for content in both if content is not None):
                self._database.keep(content)
            if preview.acceptances:
                set_accepted(self._state.store(), preview.acceptances, True)
            reviewer = None if draft.belongs_to(by) else by.name
            id = history.add(preview.written, time.time(), draft.owner, reviewer, reason, draft.version)
            try:
                write_all(writes)
            except (OSError, Outdated):
                history.forget(id)
                if preview.acceptances:
                    set_accepted(self._state.store(), preview.acceptances, False)
                raise
            history.finish(id, preview.written)
        if all(
            before == after for _, before, after in writes
        ):  # only accepted, which no watcher sees at once
            files.live.reload()
        return id

    def recover(self) -> None:
        """Finish what a crash cut short. If nothing had been written yet, the draft simply stays a draft."""
        files, history = self._files, self._history
        for change in filter(None, map(history.get, history.unfinished())):
            changed = [each for each in change.differences if each.before != each.after]
            writes = [
                (files.path(each.file), files.stored(each.before), files.stored(each.after))
                for each in changed
            ]
            left = [(path, before, after) for path, before, after in writes if _content(path) != after]
            try:
                if not left or len(left) < len(writes):
                    write_all(left)
                    history.finish(change.id, change.differences)
                    continue
            except (OSError, Outdated) as error:
                logger.error("an interrupted change could not be finished, so it stays a draft: %r", error)
            history.forget(change.id)
            _remove_staged(writes)


def write_all(writes: Sequence[Write]) -> None:
    """If one cannot be put in place, those before it are put back."""
    changed = [(path, before, after) for path, before, after in writes if before != after]
    # Names that are linked to one file are written once. Each that is to be deleted is deleted for itself.
    writes = list(
        {
            path if after is None else _staged(path): (path, before, after) for path, before, after in changed
        }.values()
    )
    done: list[Write] = []
    try:
        for path, _, after in writes:
            _stage(path, after)
        for path, before, after in writes:
            if _content(path) != before:
                raise Outdated
            _put_in_place(path, after)
            done.append((path, before, after))
    except (OSError, Outdated):
        for path, before, _ in done:
            _stage(path, before)
            _put_in_place(path, before)
        raise
    finally:
        _remove_staged(writes)
    for path, _, _ in writes:
        _sync(_staged(path).parent)


def _content(path: Path) -> bytes | None:
    content = rule_files.read(path)
    return content if isinstance(content, bytes) else None


def _staged(path: Path) -> Path:
    """Beside the real file, so that a link to it stays a link."""
    real = Path(os.path.realpath(path))
    return real.with_name(f".{real.name}.publishing")


def _stage(path: Path, content: bytes | None) -> None:
    if content is None:
        return
    staged = _staged(path)
    staged.parent.mkdir(parents=True, exist_ok=True)  # it may have been deleted with its folder
    staged.unlink(missing_ok=True)
    with staged.open("xb") as file:
        if path.exists():  # whoever could read or edit it still can, and nobody else
            was = path.stat()
            for owner in (was.st_uid, -1) if hasattr(os, "chown") else ():
                with suppress(PermissionError):
                    os.chown(staged, owner, was.st_gid)
            shutil.copystat(path, staged)  # the write below renews the time
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _put_in_place(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
    else:
        os.replace(_staged(path), os.path.realpath(path))


def _remove_staged(writes: Sequence[Write]) -> None:
    for path, _, _ in writes:
        with suppress(OSError):
            _staged(path).unlink()


def _sync(folder: Path) -> None:
    """So that a rename outlasts a power cut. Windows and some network disks cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
