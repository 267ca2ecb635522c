"""A file whose accents are saved as characters of their own gives the same text as any other."""

from tests.sheets import ALLOW, PAY
from tests.support import table, tool


@table(
    "typed, text",
    {
        "plain": ("cafe\u0301", "café"),
        "in quotes": ('"cafe\u0301"', "café"),
        "on a later line": ('"a\n    cafe\u0301"', "a café"),
        "after an escape": ('"a\\n\u0301"', "a\n\u0301"),
        "after a backslash that is no escape": ("'C:\\e\u0301'", "C:\\é"),
        "spelt out by an escape": ('"e\\u0301"', "e\u0301"),
    },
)
def test_a_value(load, typed, text):
    assert load(tool(PAY), {"values.yaml": f"values:\n  cle\u0301: {typed}"}).rules.values == {"clé": text}


def test_a_list(load):
    engine = load(tool(PAY, ALLOW), {"lists/payees.yaml": '- Cafe\u0301\n- "a\\n\u0301b"'})
    assert len(engine.rules.lists["payees"]) == 2 and "Café" in engine.rules.lists["payees"].names
