"""Appending whole lines to a file that other processes append to, and that may be rotated at any time."""

import contextlib
import os
import stat
from pathlib import Path

from callvet.checking.failures import logger

_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class LogFile:
    """The file is opened for each line and never locked, so rotation, forks and stuck processes do no harm."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._failing = False
        # The inode of the file that the last line went to, and the position of that line's end.
        self._last_line = (0, 0)
        try:
            Path(self._path).parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self._path, _FLAGS, 0o600))
        except OSError as error:
            self._failed(error)

    def append(self, line: bytes) -> bool:
        """Append a line, and return False if it was lost. Only the first failure and the recovery are logged."""
        try:
            file = os.open(self._path, _FLAGS, 0o600)
            try:
                self._write(file, line)
            finally:
                os.close(file)
        except OSError as error:
            self._failed(error)
            return False
        if self._failing:
            self._failing = False
            logger.warning("the decision log %s is being written again", self._path)
        return True

    def _failed(self, error: OSError) -> None:
        if not self._failing:
            self._failing = True
            logger.error("the decision log %s cannot be written, so lines are lost: %s", self._path, error)

    def _write(self, file: int, line: bytes) -> None:
        for _ in range(3):
            inode, end = self._last_line
            written = os.write(file, line)
            status = os.fstat(file)
            is_regular = stat.S_ISREG(status.st_mode)
            if is_regular and status.st_mode & 0o077:
                with contextlib.suppress(PermissionError, AttributeError):  # another user's file, or Windows
                    os.fchmod(file, 0o600)
            if written < len(line):
                raise OSError("only part of a line was written")
            if not is_regular:
                return
            # Another writer may have left half a line, which can be known for sure only after appending. If this line
            # was joined to such a half, it is written again.
            follows_our_last = status.st_size == end + written and status.st_ino == inode
            end = status.st_size if follows_our_last else os.lseek(file, 0, os.SEEK_CUR)
            if follows_our_last or _starts_a_line(file, end - written):
                self._last_line = status.st_ino, end
                return
        raise OSError("other writers keep leaving torn lines")


def _starts_a_line(file: int, position: int) -> bool:
    if position <= 0:
        return True
    os.lseek(file, position - 1, os.SEEK_SET)
    return os.read(file, 1) in (b"\n", b"")
