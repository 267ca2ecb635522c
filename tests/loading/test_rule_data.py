import enum
from datetime import date, timedelta
from decimal import Decimal
from types import MappingProxyType
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from callvet import Engine, LoadError
from tests.support import NOW, ROOT, obj, table, tool

X = obj("x", x="string")
N = obj("x", x="number")


class Colour(enum.Enum):
    RED = "red"


@table(
    "rules, good, bad",
    {
        "a decimal": (tool(N, {"field": "x", "amount": {"max": Decimal("0.30")}}), 0.3, 0.31),
        "three decimals": (tool(N, {"require": "x <= values.a"}, values={"a": 50.125}), 50.125, 50.126),
        "a date": (tool(X, {"field": "x", "date": {"latest": date(2030, 1, 1)}}), "2030-01-01", "2030-01-02"),
        "a tuple": (tool(X, {"field": "x", "one_of": ("a", "Shop #12, East")}), "Shop #12, East", "Shop"),
        "a set": (tool(X, {"field": "x", "none_of": {"a", "b"}}), "c", "b"),
        "a range": (tool(N, {"field": "x", "one_of": range(3)}), 2, 3),
        "an enum": (tool(X, {"field": "x", "one_of": list(Colour)}), "red", "blue"),
        "numbers as keys": (tool(X, {"require": "x in values.a"}, values={"a": {1: True}}), "1", "2"),
        "a zone, in a read-only mapping": (
            MappingProxyType(
                tool(
                    X,
                    {"field": "x", "date": {"latest": "today"}},
                    settings={"timezone": ZoneInfo("Etc/GMT+5")},
                )
            ),
            "2026-08-31",
            "2026-09-01",
        ),
    },
)
def test_python_values_are_taken(rules, good, bad):
    engine = Engine(rules)
    assert [engine.check("t", {"x": x}, now=NOW).ok for x in (good, bad)] == [True, False]


LOOP = {}
LOOP["values"] = LOOP
WIDE = [0]
for _ in range(30):
    WIDE = [WIDE, WIDE]


@table(
    "rules, file, words",
    {
        "a field": (tool(N, {"field": "y", "amount": {}}), ".tools.t.rules[0].field", 'no argument "y"'),
        "a key": ({"tool": {}}, ".tool", 'did you mean "tools"'),
        "a function": (tool(N, {"require": lambda x: x}), ".tools.t.rules[0].require", "type is function"),
        "a duration": ({"values": {"a": [timedelta(1)]}}, ".values.a[0]", "timedelta"),
        "a key of another type": ({"values": {(1, 2): 3}}, ".values", "tuple"),
        "one key twice": ({"values": {1: 1, "1": 2}}, ".values.1", "twice"),
        "infinity": ({"values": {"a": float("inf")}}, ".values.a", "exactly"),
        "too many digits": ({"values": {"a": Decimal(1) / 3}}, ".values.a", "exactly"),
        "half a character": ({"values": {"a": "\ud800"}}, ".values.a", "cannot hold"),
        "an import": ({"import": "tools.json"}, ".import", "tools="),
        "itself": (LOOP, "", "hold themselves"),
        "a billion values": ({"values": {"a": WIDE}}, "", "1,000,000"),
    },
)
def test_a_mistake_gives_the_way_to_its_value(rules, file, words):
    with pytest.raises(LoadError) as caught:
        Engine(rules)
    (mistake,) = caught.value.diagnostics
    assert mistake.file == f"<rules>{file}" and words in str(mistake)


def test_a_layer_of_data_is_named_by_its_position():
    with pytest.raises(LoadError, match=r"<rules>\[1\]\.values\.refund_cap:1:1: Refund cap cannot be 1"):
        Engine([ROOT / "rules", {"values": {"refund_cap": 1}}], state=":memory:")


def test_tools_come_from_functions_and_state_stays_in_memory(tmp_path, monkeypatch):
    def refund(amount: Decimal): ...

    def unnamed(): ...

    monkeypatch.chdir(tmp_path)
    budget = {"id": "b", "budget": {"max": 1, "per": "day"}}
    rules = {"settings": {"timezone": "UTC"}, "tools": {"refund": {"rules": [budget]}}}
    with Engine(rules, tools=[refund, unnamed], watch=True) as engine:
        budget["budget"]["max"] = 5  # the engine has its own copy
        assert engine.reload() and [engine.check("refund", {"amount": 1}).ok for _ in "ab"] == [True, False]
        assert not engine.check("unnamed", {}).ok and not list(tmp_path.iterdir())
        assert Engine(rules, tools=[refund, unnamed]).status.revision != engine.status.revision


def test_the_sample_rules_as_data_pass_their_examples(tmp_path):
    (tmp_path / "staff").mkdir()
    (tmp_path / "staff/lists").symlink_to(ROOT / "rules/lists")
    files = [
        ROOT / "rules" / f"{name}.yaml" for name in ("settings", "values", "transfers", "weather", "office")
    ]
    data = [yaml.safe_load(file.read_text("utf-8")) for file in files]
    data[0].pop("limits")
    engine = Engine([tmp_path / "staff", *data], state=":memory:")
    assert len(engine.rules.examples) > 10 and engine.test().ok


WORDS = st.sampled_from(
    [
        "tools",
        "t",
        "rules",
        "id",
        "replace",
        "require",
        "field",
        "x",
        "amount",
        "max",
        "values",
        "shared",
        "let",
        "when",
        "risk",
        "settings",
        "lists",
        "limits",
        "parameters",
        "risk_levels",
        "high",
        "sensitive",
        "any_text",
        "true",
    ]
)
JUNK = st.recursive(
    st.one_of(
        WORDS, st.none(), st.booleans(), st.integers(), st.floats(), st.decimals(), st.dates(), st.binary()
    ),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
PARTS = st.dictionaries(WORDS, JUNK, max_size=3)
LAYERS = st.one_of(
    PARTS,
    PARTS.map(lambda part: {"tools": {"t": part}}),
    PARTS.map(lambda part: {"tools": {"t": {"rules": [{"id": "x", "replace": True} | part]}}}),
    PARTS.map(lambda part: {"shared": [{"tools": "t"} | part]}),
    PARTS.map(lambda part: {"settings": {"risk_levels": part}}),
)


@given(st.lists(LAYERS, max_size=3))
def test_any_layers_load_or_give_mistakes_and_keep_a_rule_that_they_do_not_name(layers):
    base = tool(N, {"id": "x", "require": "x > 0"}, {"id": "kept", "require": "x != 5"})
    try:
        engine = Engine([base, *layers])
    except LoadError as error:
        assert all(each.file.startswith("<rules>") for each in error.diagnostics)
    else:
        assert not engine.check("t", {"x": 5}).ok
