"""With options from the context, the bundled kinds still say what to fix, and never what the options hold."""

from pathlib import PurePosixPath

import pytest

from callvet import LoadError
from tests.plugins.support import rules
from tests.support import table

PATH = "path", {"inside": "context.own", "follow_links": False}, ["/srv/zebra"]
SQL = "sql", {"tables": "context.own"}, ["zebra"]
EMAIL = "email", {"domains": "context.own"}, ["zebra.example"]
COMMAND = "command", {"allow": "context.own"}, ["zebra"]


@table(
    "kind, options, own, value, words",
    {
        "a relative path": (*PATH, "a.txt", "Send a whole path"),
        "a path outside": (*PATH, "/etc/a.txt", "leads outside"),
        "two statements": (*SQL, "select 1; select 2", "exactly one"),
        "another table": (*SQL, "select a from other", "not allowed"),
        "another statement": (
            "sql",
            {"statements": "context.own"},
            ["insert"],
            "select 1",
            "not allowed here",
        ),
        "a full-width comma": (*EMAIL, "a@b.example，c@b.example", "name@example.com"),
        "another domain": (*EMAIL, "a@b.example", "not at an allowed domain"),
        "a substitution": (*COMMAND, "ls $(ls)", "$("),
        "another command": (*COMMAND, "ls", "not allowed"),
        "another host": (
            "url",
            {"hosts": "context.own"},
            ["zebra.example"],
            "https://b.example",
            "not allowed",
        ),
        "another scheme": ("url", {"schemes": "context.own"}, ["zebra"], "https://b.example", "not allowed"),
    },
)
def test_the_feedback(load, kind, options, own, value, words):
    verdict = load(rules(kind, options)).check("t", {"value": value}, context={"own": own})
    assert words in verdict.feedback() and "zebra" not in str(verdict.to_dict())


def test_each_tenant_can_have_a_folder_for_relative_paths(load):
    engine = load(
        rules("path", {"inside": "context.folder", "base": "context.folder", "follow_links": False})
    )
    context = {"folder": PurePosixPath("/srv/north")}
    assert [engine.check("t", {"value": v}, context=context).ok for v in ("a.txt", "../south/a.txt")] == [
        True,
        False,
    ]


def test_a_folder_is_no_template(load):
    with pytest.raises(LoadError, match="not a whole folder"):
        load(rules("path", {"inside": ["/srv/{context.tenant}"]}))
