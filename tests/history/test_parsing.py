import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet.history.parsing import parsed

DATA = {
    "json": ('{"a": [1, 2.5, null]}', {"a": [1, 2.5, None]}),
    "a number": ("10519.0", 10519),
    "a python literal": ("{'a': True, 'b': None}", {"a": True, "b": None}),
    "a fence": ('```json\n{"a": 1}\n```', {"a": 1}),
    "yaml": ("- id: 7\n  ok: true\n  none: null\n", [{"id": 7, "ok": True, "none": None}]),
    "ids keep their spelling": (
        "[010, 1e5, 12:30, NO, 2024-05-15, '7']",
        ["010", "1e5", "12:30", "NO", "2024-05-15", "7"],
    ),
    "an alias": ("a: &x [1]\nb: *x", {"a": [1], "b": [1]}),
    "a comment": ("名称: 茶  # note\n数量: 2", {"名称": "茶", "数量": 2}),
}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
TEXT = {
    "a word": "yusuf_rossi_9620",
    "prose": "Dear tenant,\nthe rent: 100. Note: pay",
    "a hash that is no comment": "Order: #W123",
    "the same, after chinese": "名称: 茶\n订单: #W123",
    "broken json": '{"a": [1',
    "a repeated key": "a: 1\na: 2",
    "a repeated key in json": '{"a": 1, "a": 2}',
    "two documents": "a: 1\n---\na: 2",
    "a tag": "a: !!python/object/apply:os.getcwd []",
    "a list as a key": "[a]: 1",
    "a cycle": "a: &x [*x]",
    "an alias bomb": LAUGHS,
    "one long text, many times": f"a: &x {'y' * 10_000}\nb: [{'*x, ' * 1000}]",
    "deep json": "[" * 100_000 + "]" * 100_000,
    "deep yaml": "- " * 5000 + "x",
    "deep by aliases": DEEP_BY_ALIAS,
    "long yaml": "- x\n" * 300_000,
    "a control character": "a: \x00",
    "half a character": "a: \ud800",
    "a huge number": "9" * 5000,
}


@pytest.mark.parametrize(("text", "value"), DATA.values(), ids=DATA)
def test_data(text, value):
    assert parsed(text) == value


@pytest.mark.parametrize("name", TEXT)
def test_what_does_not_parse_is_text(name):
    assert parsed(TEXT[name]) is TEXT[name]


WORDS = st.text("ab 1:#'\"\n-订\\", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3), st.sampled_from([json.dumps, yaml.safe_dump, repr]))
def test_what_a_tool_writes_is_read_back(value, write):
    assert parsed(write(value)) == value
