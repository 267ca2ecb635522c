"""`path`: files inside allowed folders."""

import errno
import ntpath
import os
import posixpath
import re
import stat
from collections.abc import Sequence
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from callvet import Call, Check, Fail, Field, TextOrExpression, rule
from callvet_plugins.characters import CONTROL
from callvet_plugins.messages import blocked, description, fail, mistake
from callvet_plugins.path_globs import any_matches, decode, read_glob

_LONGEST = 4096
_MOST_LINKS = 40  # as in Linux

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")
# A start that a tool may expand: a home folder, an environment variable or a URL's scheme.
_EXPANDED = re.compile(
    r"(?:~[\w.+-]*|\$[A-Z_]\w*|%[A-Za-z_]\w*%)(?:[\\/]|\Z)|\$\{|(?i:file:|[a-z][a-z0-9+.-]+://)"
)
# Windows drops a last dot or space, reads `:` as a stream, and keeps some names for devices.
_NOT_A_WINDOWS_NAME = re.compile(
    r'[<>:"|?*]|[. ]\Z|\A(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\.|\Z)', re.IGNORECASE
)
_SHORT_NAME = re.compile(r"[^. ]{1,6}~[0-9]{1,6}(?:\.[^. ]{1,3})?")

_CHARACTERS = fail(
    f"Send a path of 1 to {_LONGEST} characters, with no line breaks or control characters.",
    f"路径须为 1 到 {_LONGEST} 个字符，且不能含换行或控制字符。",
)
_DISGUISED = fail(
    "Write the path plainly, with / between folders. It has percent escapes, backslashes, spaces or "
    "full-width characters that could be read as .. or as another root.",
    "请直接写出路径，并用 / 分隔文件夹。其中的百分号编码、反斜杠、空格或全角字符可能被当作 .. 或另一个根目录。",
)
_WINDOWS_NAME = fail(
    'A Windows name cannot hold < > : " | ? *, end in a dot or a space, or be a device such as NUL or CON.',
    'Windows 文件名不能含 < > : " | ? *，不能以点或空格结尾，也不能是 NUL、CON 等设备名。',
)
_SHORT = fail(
    "Write each name in full, not in a short form such as PROGRA~1.",
    "请写出完整名称，不要使用 PROGRA~1 这类短名称。",
)
_UNREADABLE = fail(
    "This path cannot be followed: it has a loop of links, a name that is too long, or a folder that is "
    "closed. Use another.",
    "无法解析此路径：其中有循环链接、过长的名称或无权访问的文件夹。请换一个路径。",
)
_BLOCKED = blocked("This file or folder is blocked.", "此文件或文件夹已被禁止。")


_DESCRIPTION = description(
    ("", "must be a file or folder inside {inside}", "必须是{inside}之内的文件或文件夹"),
    ("except", "must not match {except}", "不得与{except}匹配"),
    ("base", "is read from {base} if it is not a whole path", "不是完整路径时从{base}算起"),
    ("not base", "must be a whole path", "须写完整路径"),
    ("follow_links", "is judged by where its links really lead", "含链接时按实际指向的位置判断"),
)


@rule("path", types=["string"], describe=_DESCRIPTION)
def path(
    field: Field,
    *,
    inside: Sequence[str],
    except_: Sequence[str] = (),
    base: TextOrExpression | None = None,
    follow_links: bool = True,
) -> Check:
    """Require a path inside one of the folders, which no glob of `except` matches.

    A relative path is read against `base`, or else refused. With `follow_links`, it is judged by where it
    really leads on this machine. A folder written as a Windows path is judged as one.
    """
    if not inside:
        raise mistake("inside", "inside is empty, so no path could pass", "inside 为空，任何路径都无法通过")
    start = None if base is None else _folder("base", base, None)
    folders = [_folder("inside", folder, start) for folder in inside]
    globs = [read_glob(pattern) for pattern in except_]

    names = "" if field.private else ", ".join(map(str, folders))
    outside = fail(
        "This path leads outside the allowed folders." + (names and f" Use one inside: {names}."),
        "此路径指向允许的文件夹之外。" + (names and f"请使用以下文件夹内的路径：{names}。"),
    )
    not_whole = fail(
        f"Send a whole path, with no ~, variable or URL scheme{names and f', inside: {names}'}.",
        f"请填写完整路径，不要使用 ~、变量或网址前缀。{names and f'它须在以下文件夹内：{names}。'}",
    )

    def check(value: str, call: Call) -> Fail | None:
        if not 0 < len(value) <= _LONGEST or CONTROL.search(value):
            return _CHARACTERS
        whole = _absolute(value, start)
        if whole is None:
            return not_whole
        roots = [folder for folder in folders if type(folder) is type(whole)]
        tidy = _without_dots(whole)
        below = _below(tidy, roots)
        is_inside = below is not None
        if is_excepted(tidy, roots):
            return _BLOCKED
        is_windows = isinstance(whole, PureWindowsPath)
        if failure := _odd_spelling(value, whole):
            return failure
        # A short name is a second name for a file, which no glob would match.
        if is_windows and globs and below and any(map(_SHORT_NAME.fullmatch, tidy.parts[-below:])):
            return _SHORT
        # Looking at a Windows path outside the folders could connect to a server that the model named.
        if not follow_links or is_windows != (os.name == "nt") or (is_windows and not is_inside):
            return None if is_inside else outside
        try:
            # The system follows a link before a `..` after it, but many tools remove the `..` first.
            places = {place for reading in {whole, tidy} for place in _real_places(reading)}
            real_roots = {place: root for root in roots for place in _real_root(root)}
        except (OSError, ValueError):
            return _UNREADABLE if is_inside else outside
        for place in places:
            # A glob may name the folder as it is written in `inside`, or as it really is.
            spellings = [
                root / place.relative_to(real) for real, root in real_roots.items() if _holds(real, place)
            ]
            if any(is_excepted(spelling, [*roots, *real_roots]) for spelling in {place, *spellings}):
                return _BLOCKED
        return None if all(_below(place, list(real_roots)) is not None for place in places) else outside

    def is_excepted(place: PurePath, roots: Sequence[PurePath]) -> bool:
        below = _below(place, roots) if globs else None
        return below is not None and any_matches(globs, place, below)

    return check


def _folder(option: str, written: str, start: PurePath | None) -> PurePath:
    whole = _absolute(written, start) if written and not CONTROL.search(written) else None
    if whole is None or re.search(r"[*?]|\{(?:context|values)\.", written):
        raise mistake(
            option,
            f'"{written}" is not a whole folder; write it as /srv/data or C:\\Data, with no ~, variable or '
            "wildcard (in YAML, a backslash needs single quotes or none)",
            f'"{written}" 不是完整的文件夹路径；请写成 /srv/data 或 C:\\Data，不要使用 ~、变量或通配符'
            "（在 YAML 中，含反斜杠的路径请用单引号或不加引号）",
        )
    return _without_dots(whole)


def _absolute(text: str, start: PurePath | None) -> PurePath | None:
    """The path from its root, with any `..` still in it; None if it has no one root."""
    if _EXPANDED.match(text):
        return None
    if _WINDOWS_ROOT.match(text):
        whole: PurePath = PureWindowsPath(text)
        return whole if whole.is_absolute() and whole.drive[2:4] not in ("?\\", ".\\") else None
    if text.startswith("/"):
        return PurePosixPath("/" + text.lstrip("/"))
    if start is None or (isinstance(start, PureWindowsPath) and PureWindowsPath(text).anchor):
        return None  # `C:notes` and `\notes` depend on the tool's current folder or drive
    return start / text


def _without_dots(whole: PurePath) -> PurePath:
    return type(whole)((ntpath if isinstance(whole, PureWindowsPath) else posixpath).normpath(str(whole)))


def _odd_spelling(value: str, whole: PurePath) -> Fail | None:
    """Refuse what the system, or a tool that decodes or trims its input, would read as another path."""
    plain = value
    if isinstance(whole, PureWindowsPath):
        plain = value.replace("\\", "/")
        if any(_NOT_A_WINDOWS_NAME.search(name) for name in whole.parts[1:] if name != ".."):
            return _WINDOWS_NAME
    decoded = decode(plain)
    gains_root = _is_rooted(decoded) and not _is_rooted(plain)
    if gains_root or "\0" in decoded or decoded.split("/").count("..") > plain.split("/").count(".."):
        return _DISGUISED
    return None


def _is_rooted(text: str) -> bool:
    return text.startswith("/") or bool(_WINDOWS_ROOT.match(text) or _EXPANDED.match(text))


def _below(place: PurePath, roots: Sequence[PurePath]) -> int | None:
    """How many names the place lies below the outermost root that holds it; None if none does."""
    return max((len(place.parts) - len(root.parts) for root in roots if _holds(root, place)), default=None)


def _holds(root: PurePath, place: PurePath) -> bool:
    first = place.parts[: len(root.parts)]
    if isinstance(root, PureWindowsPath):
        return list(map(_windows_case, first)) == list(map(_windows_case, root.parts))
    return first == root.parts


def _windows_case(name: str) -> str:
    """Fold letter case as Windows does, one letter at a time, so `ß` is not `ss` and the Kelvin sign is not `k`."""
    return "".join(letter.upper() if letter.upper().lower() == letter else letter for letter in name)


def _real_root(root: PurePath) -> list[PurePath]:
    """A folder that cannot be followed holds nothing, and does not stop the others from being used."""
    try:
        return _real_places(root)
    except OSError:
        return []


def _real_places(whole: PurePath) -> list[PurePath]:
    """The path's own real place and, if it is a link, its target. A tool may delete the one or open the other."""
    if isinstance(whole, PureWindowsPath):
        return [
            PureWindowsPath(os.path.realpath(whole.parent), whole.name),
            PureWindowsPath(os.path.realpath(whole)),
        ]
    parent = _follow("/", str(whole.parent))
    return [
        PurePosixPath(posixpath.normpath(posixpath.join(parent, whole.name))),
        PurePosixPath(_follow(parent, whole.name)),
    ]


def _follow(place: str, rest: str) -> str:
    """Like os.path.realpath, which however stops following links in silence at a loop or an overlong path."""
    names, links = rest.split("/")[::-1], 0
    while names:
        name = names.pop()
        if name in ("", ".", ".."):
            place = posixpath.dirname(place) if name == ".." else place
            continue
        step = posixpath.join(place, name)
        try:
            is_link = stat.S_ISLNK(os.lstat(step).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            is_link = False  # the tool may be about to create it
        if not is_link:
            place = step
            continue
        # A link under /proc leads somewhere else for each process.
        if (links := links + 1) > _MOST_LINKS or step.startswith("/proc/"):
            raise OSError(errno.ELOOP, "the link cannot be followed")
        target = os.readlink(step)
        place = "/" if target.startswith("/") else place
        names += target.split("/")[::-1]
    return place
