import random
from decimal import Decimal

import pytest

from callvet.checking.ruleset import Limit
from callvet.console.editing import EditError, Value, check_value, read_values, tidy_value, write_values
from tests.console.editing.test_round_trips import PIECES
from tests.sheets import PAY
from tests.support import table, tool

FILE = """# Limits
values:
  cap: 20000   # yuan
  above: {CNY: 5000, USD: 0.5}
  open: true
  last: 2027-06-30
  word: hello
  days: [1, 2]
  teams:
  - 'a; b'
  - c
  tiers: [{cap: 1}]
"""


def test_reading():
    assert [value[:4] for value in read_values("v.yaml", FILE.encode())] == [
        (("cap",), "20000", "number", 3),
        (("above", "CNY"), "5000", "number", 4),
        (("above", "USD"), "0.5", "number", 4),
        (("open",), "true", "boolean", 5),
        (("last",), "2027-06-30", "date", 6),
        (("word",), "hello", "text", 7),
        (("days",), "1; 2", "list", 8),
        (("teams",), '"a; b"; c', "list", 9),
        (("tiers", "0", "cap"), "1", "number", 12),
    ]


@table(
    "content",
    {"broken": b"values: [", "empty": b"", "a list": b"- a", "no table": b"values: 5", "GBK": b"\xb1\xb1"},
)
def test_a_file_with_no_values_to_read(content):
    assert read_values("v.yaml", content) == []


WRITTEN = {
    "a number": ("cap", "1.5万", "20000 ", "15000 "),
    "in braces": ("above.USD", "700,50", "0.5}", "700.5}"),
    "a boolean": ("open", "否", "true", "false"),
    "a date": ("last", "2028/1/2", "2027-06-30", "2028-01-02"),
    "text stays text": ("word", "007", "hello", "'007'"),
    "several lines": ("word", "a\nb", "hello", '"a\\nb"'),
    "numbers stay numbers": ("days", "2；30", "[1, 2]", "[2, 30]"),
    "a list on lines": ("teams", '"a; b"; 5', "- c", "- '5'"),
    "emptied": ("teams", "", "\n  - 'a; b'\n  - c", " []"),
}


@table("path, text, old, new", WRITTEN)
def test_only_the_value_changes(path, text, old, new):
    before = FILE.replace("\n", "\r\n").encode("utf-8-sig")
    after = FILE.replace(old, new).replace("\n", "\r\n").encode("utf-8-sig")
    assert write_values("v.yaml", before, {tuple(path.split(".")): text}) == after


MENDED = {
    "a comma": ("a: 5,000", "5,000", "a: 7"),
    "a comma in braces": ("a: {x: 700,50, y: 1}", "700,50", "a: {x: 7, y: 1}"),
    "two readings": ("a: 50.000", "50.000", "a: 7"),
    "in words": ("a: {x: 七百, y: 1}", "七百", "a: {x: 7, y: 1}"),
    "left out": ("a:\n  b: 1", "", "a: 7\n  b: 1"),
    "with an anchor": ("a: &x 5", "5", "a: &x 7"),
}


@table("before, shown, after", MENDED)
def test_a_mistyped_number_is_shown_as_typed_and_mended(before, shown, after):
    content = f"values:\n  {before}\n".encode()
    value = read_values("v.yaml", content)[0]
    assert (value.text, value.type) == (shown, "number")
    assert write_values("v.yaml", content, {value.path: "7"}).decode() == f"values:\n  {after}\n"


LIMITS = {"above": Limit({}, Decimal(100), None), "above.USD": Limit({}, None, Decimal(900))}


def test_a_value_that_was_a_number_stays_one():
    assert (
        write_values("v.yaml", b"values: {above: lots}", {("above",): "500"}, [("above",)])
        == b"values: {above: 500}"
    )


CHECKED = {
    "within": ("number", "900", None),
    "its table's limit": ("number", "99", "edit_out_of_bounds"),
    "its own limit": ("number", "1万", "edit_out_of_bounds"),
    "an item": ("list", "100; 901", "edit_out_of_bounds"),
    "two readings": ("number", "500.000", "number_unclear"),
    "words": ("number", "lots", "cell_number"),
    "blank": ("number", " ", "edit_blank"),
    "too exact": ("number", "100.12345678901234567891", "edit_digits"),
}


@table("type, text, key", CHECKED)
def test_checking(type, text, key):
    phrase = check_value(Value(("above", "USD"), "", type, 1), text, LIMITS)
    assert (phrase and phrase.key) == key


REFUSED = {
    "gone": ({("c",): "1"}, "edit_value_gone"),
    "another type": ({("a",): "lots"}, "cell_number"),
    "shared with another": ({("b",): "1"}, "edit_value_shared"),
}


@table("changes, key", REFUSED)
def test_refusals(changes, key):
    with pytest.raises(EditError) as caught:
        write_values("v.yaml", b"values: {a: &x 5, b: *x}", changes)
    assert caught.value.phrase.key == key


@pytest.mark.parametrize("seed", range(20))
def test_the_engine_reads_the_text_that_was_typed(load, seed):
    chance, content = (
        random.Random(seed),
        b"values:\n  a: x # n\n  b: {c: y, n: 1}\n  d: [p, q]\n  e:\n    - r\n",
    )
    for _ in range(10):
        texts = {}
        for value in read_values("v.yaml", content):
            text = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
            if value.type != "number" and not check_value(value, text, {}):
                texts[value.path] = tidy_value(value, text)
        content = write_values("v.yaml", content, texts)
        values = load(tool(PAY), {"v.yaml": content}).rules.values
        assert (values["a"], values["b"]) == (texts["a",], {"c": texts["b", "c"], "n": 1})
