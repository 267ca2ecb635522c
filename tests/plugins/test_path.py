import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import LoadError
from tests.plugins.support import assert_passes, assert_refused, rules
from tests.support import table

EXCEPT = ["*.pem", ".env*", ".git", "private/**", "/top", "données"]
POSIX = {
    "inside": ["/srv/data/", "/srv/.cache"],
    "base": "/srv/data",
    "except": EXCEPT,
    "follow_links": False,
}
WINDOWS = {"inside": ["C:\\Work\\Data", "\\\\nas\\team\\docs"], "base": "C:/Work/Data", "except": EXCEPT}
OUTSIDE, WHOLE, PLAINLY, NAME = (
    "outside the allowed",
    "Send a whole path",
    "Write the path plainly",
    "A Windows name",
)


@table(
    "options, value",
    {
        "the folder itself": (POSIX, "/srv/data"),
        "a dot": (POSIX, "."),
        "doubled and trailing slashes": (POSIX, "//srv//data/./a/"),
        "out and back": (POSIX, "../data/a/../b"),
        "into the second folder": (POSIX, "../.cache/a"),
        "dots in names": (POSIX, "..a/.../b..c"),
        "a backup's tilde": (POSIX, "notes.txt~"),
        "Office's lock file": (POSIX, "~$Budget.xlsx"),
        "a route with a dollar": (POSIX, "$slug.tsx"),
        "colons": (POSIX, "10:30 notes.txt"),
        "percent signs": (POSIX, "%E6%8A%A5 50% off.txt"),
        "a backslash in a name": (POSIX, "dev\\x2ddisk.mount"),
        "Chinese, with wide spaces": (POSIX, "报表（终）\u3000一.xlsx"),
        "a screenshot's narrow space": (POSIX, "Shot 9.41\u202fAM.png"),
        "starts like an excepted name": (POSIX, ".github/private.md"),
        "an anchored glob, lower down": (POSIX, "a/top"),
        "the folder's own name fits a glob": ({"inside": "/srv/.cache", "except": ".*"}, "/srv/.cache/a"),
        "a folder relative to base": ({"inside": "docs", "base": "/srv"}, "docs/a"),
        "the root": ("/", "/nowhere/a"),
        "Windows, any case and slash": (WINDOWS, "c:/WORK\\data/a.txt"),
        "Windows, relative": (WINDOWS, ".\\a\\..\\b.txt"),
        "Windows, a share": (WINDOWS, "\\\\NAS\\team\\docs\\a.txt"),
        "Windows, starts like a device": (WINDOWS, "console\\com10.txt"),
        "Windows, a whole drive": ("D:\\", "d:\\a"),
        "Windows, a short name with no globs": ("C:\\Work", "C:\\Work\\REPORT~1.TXT"),
        "both kinds of folder": (["/srv", "C:\\Work"], "C:\\Work\\a"),
    },
)
def test_accepted(load, options, value):
    assert_passes(load(rules("path", options)), value)


@table(
    "options, value, words",
    {
        "a prefix that is no folder": (POSIX, "/srv/data-old/a", OUTSIDE),
        "up from base": (POSIX, "a/../../b", OUTSIDE),
        "the parent": (POSIX, "/srv", OUTSIDE),
        "another case": (POSIX, "/srv/DATA/a", OUTSIDE),
        "a Windows path": (POSIX, "C:\\srv\\data", OUTSIDE),
        "relative with no base": ("/srv/data", "srv/data/a", WHOLE),
        "home": (POSIX, "~", WHOLE),
        "another's home": (POSIX, "~ann/a", WHOLE),
        "a variable": (POSIX, "$HOME/a", WHOLE),
        "a variable in braces": (POSIX, "${HOME}/a", WHOLE),
        "a URL": (POSIX, "file:///srv/other", WHOLE),
        "backslashes": (POSIX, "..\\..\\a", PLAINLY),
        "percent escapes": (POSIX, "%2e%2e%2fa", PLAINLY),
        "full width": (POSIX, "．．／a", PLAINLY),
        "a space before a root": (POSIX, " /srv/other", PLAINLY),
        "a space before a home": (POSIX, " ~/a", PLAINLY),
        "an escaped NUL": (POSIX, "a.pem%00.txt", PLAINLY),
        "a line break": (POSIX, "a\n/srv/other", "control"),
        "empty": (POSIX, "", "1 to 4096"),
        "huge": (POSIX, "a/" * 3000, "1 to 4096"),
        "Windows, another drive": (WINDOWS, "D:\\Work\\Data\\a", OUTSIDE),
        "Windows, a prefix": (WINDOWS, "C:\\Work\\Database", OUTSIDE),
        "Windows, up": (WINDOWS, "a/..\\../b", OUTSIDE),
        "Windows, another share": (WINDOWS, "\\\\nas\\team2\\docs\\a", OUTSIDE),
        "Windows, Kelvin sign": (WINDOWS, "C:\\Wor\u212a\\Data\\a", OUTSIDE),
        "Windows, a POSIX path": (WINDOWS, "/Work/Data/a", OUTSIDE),
        "Windows, the drive's current folder": (WINDOWS, "C:a", WHOLE),
        "Windows, no drive": (WINDOWS, "\\Work\\Data\\a", WHOLE),
        "Windows, a device path": (WINDOWS, "\\\\?\\C:\\Work\\Data\\a", WHOLE),
        "Windows, a variable": (WINDOWS, "%APPDATA%\\a", WHOLE),
        "Windows, a stream": (WINDOWS, "key.pem::$DATA", NAME),
        "Windows, a last dot": (WINDOWS, "key.pem.", NAME),
        "Windows, dots and a space": (WINDOWS, "C:\\Work\\Data\\.. \\a", NAME),
        "Windows, a device": (WINDOWS, "a\\nul.txt", NAME),
        "Windows, a short name": (WINDOWS, "GIT~1\\config", "in full"),
    },
)
def test_refused(load, options, value, words):
    assert_refused(load(rules("path", options)), value, words)


@table(
    "options, value",
    {
        "a suffix at any depth": (POSIX, "a/b/key.pem"),
        "another case": (POSIX, "KEY.PEM"),
        "below a matching folder": (POSIX, "a/.git/hooks/pre-commit"),
        "the folder of a **": (POSIX, "private"),
        "by way of ..": (POSIX, "a/../private/./b"),
        "anchored to the folder": (POSIX, "top/a"),
        "a decomposed accent": (POSIX, "donne\u0301es/a"),
        "an invisible character": (POSIX, ".g\u200cit/config"),
        "a space that a tool may trim": (POSIX, "key.pem "),
        "a percent escape that a tool may decode": (POSIX, "%2eenv"),
        "a whole path": ({"inside": "/srv", "except": "/srv/a/*.db"}, "/srv/a/b.db"),
        "stars on both sides": ({"inside": "/srv", "except": "*/secrets/*"}, "/srv/secrets/a"),
        "** in the middle": ({"inside": "/srv", "except": "a/**/b"}, "/srv/a/b"),
        "Windows": (WINDOWS, "C:\\Work\\Data\\Private\\a"),
        "Windows, a whole path": ({"inside": "C:\\Work", "except": "c:\\work\\HR"}, "C:/Work/hr/a"),
    },
)
def test_blocked(load, options, value):
    assert_refused(load(rules("path", options)), value, "is blocked", "blocked")


@pytest.fixture
def top(tmp_path):
    """`data` is the allowed folder, reached through the link `current`."""
    top = tmp_path.resolve() / "top"
    for name in "data/sub/deep", "data/private", "other":
        (top / name).mkdir(parents=True)
    (top / "data/file").touch()
    links = {
        "current": "data",
        "other/back": "../data",
        "data/out": "../other",
        "data/down": "sub/deep",
        "data/sub/deep/up": top / "data",
        "data/dangling": "../other/new",
        "data/innocent": "private",
        "data/key.pem": "file",
        "data/loop": "loop",
    }
    for name, target in links.items():
        (top / name).symlink_to(target)
    return top


@table(
    "value, code",
    {
        "a file that is not there yet": ("current/new/file", None),
        "the folder's own link": ("current", None),
        "the folder's real name": ("data/file", None),
        "a link that stays inside": ("data/down/a", None),
        "in through a link": ("other/back/file", None),
        "a link that leads out": ("data/out/a", "rule_failed"),
        "a link to a file that is not there yet": ("data/dangling", "rule_failed"),
        "a link that lies outside, and could be deleted": ("other/back", "rule_failed"),
        ".. after a link": ("data/out/../file", "rule_failed"),
        ".. that leaves if taken first": ("data/down/../../other", "rule_failed"),
        "a link after a missing folder": ("data/missing/../out/a", "rule_failed"),
        "a loop": ("data/loop/../out/a", "rule_failed"),
        "a name too long to look at": ("data/" + "a" * 300, "rule_failed"),
        "a link to an excepted folder": ("current/innocent/a", "blocked"),
        "an excepted folder by its real name": ("data/private/a", "blocked"),
        "a link with an excepted name": ("data/key.pem", "blocked"),
    },
)
def test_links(load, top, value, code):
    engine = load(rules("path", {"inside": f"{top}/current", "except": [f"{top}/current/private", "*.pem"]}))
    problems = engine.check("t", {"value": f"{top}/{value}"}).problems
    assert [problem.code for problem in problems] == ([code] if code else [])


def test_a_link_is_followed_at_each_check_unless_told_not_to(load, top):
    value = f"{top}/data/later/a"
    engine = load(rules("path", f"{top}/data"))
    assert_passes(engine, value)
    (top / "data/later").symlink_to(top / "other")
    assert_refused(engine, value, OUTSIDE)
    assert_passes(load(rules("path", {"inside": f"{top}/data", "follow_links": False})), value)


def test_links_are_not_given_up_on_where_the_real_path_grows_too_long(load, top):
    folder, name, depth = top / "data", "d" * 250, 17
    for _ in range(depth):
        (folder / name).mkdir()
        (folder / "s").symlink_to(name)
        folder /= "s"
    (folder / "out").symlink_to(top / "other")
    assert_refused(load(rules("path", f"{top}/data")), f"{folder}/out/a", "cannot be followed")


def test_the_verdict_is_realpaths(load, top):
    engine = load(rules("path", {"inside": f"{top}/data", "base": f"{top}/data"}))
    names = st.sampled_from(
        ["..", ".", "sub", "deep", "up", "down", "out", "back", "data", "dangling", "new"]
    )

    @settings(max_examples=1000)
    @given(st.lists(names, min_size=1, max_size=6))
    def agree(parts):
        whole = f"{top}/data/{'/'.join(parts)}/leaf"
        places = os.path.realpath(whole), os.path.realpath(os.path.normpath(whole))
        expected = all(place.startswith(f"{top}/data/") for place in places)
        assert engine.check("t", {"value": "/".join([*parts, "leaf"])}).ok == expected

    agree()


@table(
    "options, words",
    {
        "no options": (True, "inside"),
        "no folders": ({"inside": []}, "inside is empty"),
        "a relative folder": ("data", "not a whole folder"),
        "a home folder": ("~/data", "not a whole folder"),
        "a wildcard": ("/srv/*", "not a whole folder"),
        "a backslash read as an escape": ("C:\temp", "single quotes"),
        "a relative base": ({"inside": "/srv", "base": "."}, "not a whole folder"),
        "braces": ({"inside": "/srv", "except": "*.{pem,key}"}, "not a glob"),
        "negation": ({"inside": "/srv", "except": "!a"}, "not a glob"),
        "a home in a glob": ({"inside": "/", "except": "~/.ssh"}, "not a glob"),
    },
)
def test_load_errors(load, options, words):
    with pytest.raises(LoadError, match=words):
        load(rules("path", options))
