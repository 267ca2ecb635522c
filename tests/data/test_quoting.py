import json
import random

import pytest

from callvet.data.quoting import safe_json

WRITTEN = {
    "compact": ({"a": [1, None]}, '{"a":[1,null]}'),
    "chinese": ("网络组", '"网络组"'),
    "escape": ("\x1b[2J\n", r'"\u001b[2J\n"'),
    "delete": ("a\x7f", r'"a\u007f"'),
    "c1 control": ("\x9b2J\x85", r'"\u009b2J\u0085"'),
    "bidi in a key": ({"组\u202e": 1}, r'{"组\u202e":1}'),
    "separators": ("\u2028\u2029", r'"\u2028\u2029"'),
    "lone surrogate": ("\ud800", r'"\ud800"'),
    "invisible tag": ("\U000e0041", r'"\udb40\udc41"'),
}


@pytest.mark.parametrize(("data", "text"), WRITTEN.values(), ids=WRITTEN)
def test_safe_json(data, text):
    assert safe_json(data) == text


@pytest.mark.parametrize("indent", [None, 2])
def test_safe_json_is_printable_and_reads_back(indent):
    rng = random.Random(1)
    for _ in range(300):
        data = {"\\": ["\\".join(chr(rng.randrange(rng.choice([160, 0x2100, 0x110000]))) for _ in range(6))]}
        text = safe_json(data, indent)
        assert json.loads(text.encode()) == data
        assert [line.isprintable() for line in text.split("\n")] == [True] * (5 if indent else 1)
    with pytest.raises(ValueError, match="not JSON compliant"):
        safe_json(float("nan"), indent)
