"""Keeping an engine's rules current. Events only wake the watcher; the files' content decides."""

import contextlib
import glob
import io
import math
import os
import stat
import sys
import threading
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from callvet.checking.failures import logger
from callvet.loading import files
from callvet.loading.files import Snapshot, Unreadable
from callvet.loading.locations import Locations

POLL_SECONDS = 0.4  # between scans, for the changes that send no event
QUIET_SECONDS = 0.2  # content must stand still this long
OPEN_SECONDS = 60.0  # how long a writer that has gone silent is waited for
# A CSV file whose last line is whole is waited for less, since a spreadsheet program keeps it open after saving.
SHEET_SECONDS = 5.0

# Our own reads send `opened` and `closed_no_write`, so those are left out.
_EVENTS = [
    *(events.FileModifiedEvent, events.FileClosedEvent),
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]
_REPORTS_CLOSING = sys.platform == "linux"


def _open_for_writing(paths: set[str]) -> bool:
    """Whether /proc shows a process writing to one of these files. It is slow, so events are preferred."""
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) in paths and os.lstat(link).st_mode & stat.S_IWUSR:
                return True
    return False


def _patience(path: Path, content: bytes | Unreadable) -> float:
    """How long to wait for a program that has written to this file and not closed it."""
    if not (isinstance(content, bytes) and path.name.lower().endswith(files.SHEETS)):
        return OPEN_SECONDS
    if path.suffix.lower() == ".xlsx":  # whose table of contents is written last
        return 0 if zipfile.is_zipfile(io.BytesIO(content)) else OPEN_SECONDS
    return SHEET_SECONDS if content.rstrip(b"\0").endswith((b"\n", b"\r")) else OPEN_SECONDS


class Watcher(events.FileSystemEventHandler):
    """`scan` reads the files. `offer` is given each snapshot that has settled and differs from `current()`.

    `idle` is called after each look that found no change.
    """

    def __init__(
        self,
        root: Path | Locations,
        scan: Callable[[], Snapshot],
        current: Callable[[], Snapshot],
        offer: Callable[[Snapshot], object],
        idle: Callable[[], object] = lambda: None,
    ) -> None:
        self._locations = root if isinstance(root, Locations) else Locations(root)
        self._scan = scan
        self._current = current
        self._offer = offer
        self._idle = idle
        self._wake = threading.Event()
        self._stop = threading.Event()
        self.abandoned = False  # set this to stop it without waiting
        self._writing: dict[str, float] = {}  # files that were written to and not yet closed, with when
        # When a new folder last appeared. Writes that began before it was watched have sent no events.
        self._blind = -OPEN_SECONDS
        self._observer: BaseObserver | None = None
        self._folders: set[tuple[str, int, bool]] = set()
        self._observe(current())  # before the caller goes on, so that its next write is seen
        self._thread = threading.Thread(target=self._run, name="callvet-watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        if threading.current_thread() is not self._thread:  # a callback may close its own engine
            self._thread.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.src_path)
        if event.is_directory:
            if event.event_type in ("created", "moved"):
                self._blind = time.monotonic()
        elif event.event_type == "modified":
            if _REPORTS_CLOSING and path.lower().endswith(files.ENDINGS):
                self._writing[path] = time.monotonic()
        elif event.event_type in ("closed", "deleted", "moved", "created"):
            written = self._writing.pop(path, None)
            if destination := os.fsdecode(event.dest_path):
                self._writing.pop(destination, None)
                if written:
                    self._writing[destination] = written
        self._wake.set()

    def _run(self) -> None:
        failing = False
        while not (self._stop.is_set() or self.abandoned):
            self._wake.wait(POLL_SECONDS)
            self._wake.clear()
            try:
                self._look()
                failing = False
            except Exception:
                if not failing:
                    logger.exception("the rule watcher failed, and will keep trying")
                failing = True
            self._stop.wait(0.05)  # a busy file nearby must not keep us scanning
        self._forget()

    def _look(self) -> None:
        snapshot = self._scan()
        self._observe(snapshot)
        if snapshot == self._current():
            self._idle()
        while snapshot != self._current() and not self._stop.wait(QUIET_SECONDS):
            before, snapshot = snapshot, self._scan()
            self._observe(snapshot)
            if snapshot == before and not self._being_written(snapshot):
                self._offer(snapshot)
                return

    def _real_paths(self, snapshot: Snapshot) -> set[str]:
        base = self._locations.base
        return {os.path.realpath(base / name) for name in snapshot}

    def _being_written(self, snapshot: Snapshot) -> bool:
        now, base = time.monotonic(), self._locations.base
        paths = {os.path.realpath(base / name): _patience(base / name, snapshot[name]) for name in snapshot}
        if any(now - self._writing.get(path, -math.inf) < seconds for path, seconds in paths.items()):
            return True
        unseen = {path for path, seconds in paths.items() if now - self._blind < seconds}
        return bool(unseen) and _open_for_writing(unseen)

    def _observe(self, snapshot: Snapshot) -> None:
        """Watch the folders where the files really are. A watch dies in silence when its folder is replaced."""
        roots = {os.path.realpath(path) for path in self._locations.paths.values()}
        inside = tuple(root + os.sep for root in roots)
        outside = {
            os.path.dirname(path) for path in self._real_paths(snapshot) if not path.startswith(inside)
        }
        folders = set()
        for folder in roots | outside:
            with contextlib.suppress(OSError):
                if os.path.isdir(folder):
                    folders.add((folder, os.stat(folder).st_ino, folder in roots))
        alive = self._observer is None or all(emitter.is_alive() for emitter in self._observer.emitters)
        if folders == self._folders and alive:
            return
        if self._observer is not None:
            self._blind = time.monotonic()
        self._forget()
        self._folders, self._observer = folders, Observer()
        self._observer.start()
        try:
            for folder, _, recursive in folders:
                self._observer.schedule(self, folder, recursive=recursive, event_filter=list(_EVENTS))
        except OSError as error:
            logger.warning(
                "no file events for the rules (%s); they are still read every %s s", error, POLL_SECONDS
            )

    def _forget(self) -> None:
        if self._observer is not None:
            self._observer.stop()
            self._observer.join()
        self._observer = None
        self._writing.clear()
