"""Reading a rule folder's bytes. Two snapshots that are equal hold the same rules."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from callvet.data import limits

_YAML = (".yaml", ".yml")
SHEETS = (".csv", ".tsv", ".xlsx")
ENDINGS = (*_YAML, *SHEETS, ".txt", ".json")
# What may lie among the lists without being meant as one: a README, what editors and spreadsheet programs write
# while they save (Vim's 4913, Excel's eight hexadecimal digits), their backups, and a file manager's own files.
_NOT_A_LIST = re.compile(
    r"read[ _-]?me(?:[._-][a-z]{2})?(?:\.\w+)?|[0-9]{4,5}|[0-9a-f]{8}|sed\w{6}|thumbs\.db|desktop\.ini|icon\r"
    r"|.*(?:~|\.(?:bak|orig|swp|swo|tmp|temp|xlk|wbk|lock|lck|part|partial|crdownload)|:zone\.identifier|___jb_\w+)"
)
# Endings that were surely meant as YAML. Passing over such a file would switch its rules off.
_NEAR_YAML = re.compile(r"\.(?:ymal|yalm|yam|yal|aml|yamll|yaaml|yamml|ymll|ylm|ya?ml\.txt|ya?ml\s+)$")


class Unreadable(NamedTuple):
    cause: str  # a catalogue key
    detail: str = ""


NOT_READ = Unreadable("list_ending")  # a file among the lists that is of no kind that a list can be

Content = bytes | Unreadable
Snapshot = dict[str, Content]  # by path from the rule folder, with "/"


def is_list(name: str) -> bool:
    return name.lower().startswith("lists/")


def list_name(name: str) -> str:
    return PurePosixPath(name).stem


def base(root: Path) -> Path:
    """The folder that a snapshot's names start from."""
    return root if root.is_dir() else root.parent


def read(path: Path) -> bytes | Unreadable:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would hang
            raise OSError(errno.EINVAL, "not a regular file")
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limits.FILE_BYTES
            return Unreadable("file_large") if too_large else file.read()
    except FileNotFoundError:
        return Unreadable("file_missing")
    except (OSError, ValueError) as error:
        return Unreadable("file_unreadable", getattr(error, "strerror", None) or str(error))


def scan(root: Path, imports: Iterable[str] = ()) -> Snapshot:
    """The rule files and lists of a folder, or one rule file, and the files that they import."""
    found = dict(_walk(root, "", ())) if root.is_dir() else {root.name: read(root)}
    return with_imports(found, base(root), imports)


def with_imports(found: Snapshot, folder: Path, imports: Iterable[str]) -> Snapshot:
    """The snapshot, and each imported file that it has not read yet. Names start from `folder`."""
    unread = (name for name in imports if found.get(name, NOT_READ) == NOT_READ)
    return found | {name: read(folder / name) for name in unread}


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, bytes | Unreadable]]:
    real = Path(os.path.realpath(folder))
    if real in above:  # a link to a folder that is already being walked
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "#")))
        folders = {path for path in paths if path.is_dir()}
    except OSError as error:
        yield prefix or ".", Unreadable("file_unreadable", error.strerror or "")
        return
    for path in paths:
        name, suffix = prefix + path.name, path.suffix.lower()
        if path in folders:
            yield from _walk(path, f"{name}/", (*above, real))
        elif is_list(name) and _NOT_A_LIST.fullmatch(path.name.lower()):
            continue
        elif _NEAR_YAML.search(name.lower()):
            yield name, Unreadable("file_ending")
        elif suffix in _YAML or (suffix in (".txt", *SHEETS) and is_list(name)):
            yield name, read(path)
        elif not suffix and path.is_symlink() and not path.exists():  # it may have led to a folder of rules
            yield name, Unreadable("file_missing")
        elif is_list(name):
            yield name, NOT_READ
