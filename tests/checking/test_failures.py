"""The logger keeps an error's text, less the argument values in it."""

import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from callvet import lookup
from callvet.checking.failures import log_failure
from tests.support import obj, table, tool

TEXTS = {
    "a whole value": ("Connecticut", "connection to CONNECTICUT refused", "connection to *** refused"),
    "cut short": ("Connecticut", "no state Connec...", "no state ***..."),
    "the last digits": ("8600123456789012", "card xx9012 declined", "card xx*** declined"),
    "a short value": ("NY", "many rows for 'ny'", "many rows for '***'"),
    "a number": (250.0, "250 is too much", "*** is too much"),
    "Chinese": ("张三", "找不到张三的账户", "找不到***的账户"),
    "escaped": ("张三", r"no user '\u5f20\u4e09' here", "no user '***' here"),
    "a key that is data": ({"ana@example.com": True}, "no ana@example.com here", "no *** here"),
    "the host's own password": ("x", "redis://:hunter2@db is down", "redis://:***@db is down"),
    "a very long text": ("Connecticut", "z" * 1999 + " Connecticut", "z" * 1999 + " ***"),
}
SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    quote,
    quote_plus,
    html.escape,
    str.upper,
    lambda s: repr(s.encode()),
]


def logged(caplog, error, arguments):
    caplog.clear()
    log_failure("it", error, arguments)
    return caplog.records[0].exc_info[1]


def test_an_ordinary_error_reaches_the_logger(load, caplog):
    error = OSError("connection refused")

    @lookup("find")
    def find(state):
        raise error

    engine = load(tool(obj(state="string"), {"require": "find(state) != null"}), plugins=[find])
    engine.check("t", {"state": "Connecticut"})
    assert caplog.records[0].exc_info[1] is error


@table("value, text, shown", TEXTS)
def test_only_the_values_are_taken_out(caplog, value, text, shown):
    assert str(logged(caplog, ValueError(text), {"a": [value]})) == f"ValueError: {shown}"


@pytest.mark.parametrize("spell", SPELLINGS)
def test_no_cut_or_escaped_part_of_a_value_is_left(caplog, spell):
    rng = random.Random(1)
    for _ in range(200):
        value = "".join(rng.choices("qxzjQXZJ0123 \n'\"\\/&é张İ", k=40))
        start = rng.randrange(20)
        part = spell(value[start : start + rng.randint(12, 20)])
        shown = str(logged(caplog, OSError(f"refused: {part} (down)"), [value])).lower()
        assert shown.startswith("oserror: refused:") and shown.endswith("(down)")
        assert [at for at in range(36) if value[at : at + 5].lower() in shown] == []


def test_chained_errors_notes_and_groups(caplog):
    name = "Welling" + "ton"  # a traceback shows source lines
    cause = KeyError(name)
    cause.add_note(f"while paying {name}")
    cause.__context__ = cause
    try:
        raise ExceptionGroup(
            "both failed", [OSError("connection refused"), ValueError(f"bad {name}")]
        ) from cause
    except ExceptionGroup as error:
        logged(caplog, error, {"city": name})
    assert name not in caplog.text
    for kept in (
        "KeyError: '***'",
        "while paying ***",
        "connection refused",
        "bad ***",
        "direct cause",
        "in test_chained",
    ):
        assert kept in caplog.text
