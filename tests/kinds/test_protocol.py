"""A plugin has every power that a built-in kind has."""

import pytest

from callvet import Checker, Entries, Export, Fail, LoadError, rule
from tests.support import obj, outcome, tool


@rule("step_of", types=["integer"])
def step_of(*, step: int):
    export = Export(keywords={"multipleOf": step}, sentences=[{"en": "Whole packs.", "zh": "整包。"}])
    return Checker(
        lambda value, call: Fail("is no whole pack") if value % step else None,
        export=export,
        filters_choices=True,
    )


@rule("among", types=["string"])
def among(*, list: Entries):
    def check(value, call):
        return None if value in list.names else Fail("is unknown")

    return Checker(check, export=Export(choices=list.names), allowed=list, drops_empty=True)


@rule("exports")
def exports(*, keywords: dict):
    return Checker(lambda value, call: None, export=Export(keywords=keywords))


def properties(engine):
    return engine.tools("anthropic")[0]["input_schema"]["properties"]


def test_a_plugin_describes_itself_and_thins_what_is_offered(load):
    rules = {"field": "n", "step_of": 6}, {"field": "to", "among": ["a", "b"]}
    engine = load(tool(obj(n={"enum": [5, 6, 12]}, to="string"), *rules), plugins=[step_of, among])
    assert properties(engine) == {
        "n": {"enum": [6, 12], "multipleOf": 6, "description": "Whole packs."},
        "to": {"type": "string", "enum": ["a", "b"]},
    }
    assert engine.check("t", {"n": 18}).problems[0].choices == (6, 12)
    assert outcome(engine.check("t", {"to": ""})) == {}


@pytest.mark.parametrize("local", [{"export": False}, {"when": "true"}, {"otherwise": "warn"}])
def test_only_a_rule_that_always_rejects_is_exported(load, local):
    engine = load(tool(obj(n="integer"), {"field": "n", "step_of": 6, **local}), plugins=[step_of])
    assert properties(engine) == {"n": {"type": "integer"}}


@pytest.mark.parametrize(
    "rules, mistake",
    [
        ([{"field": "to", "among": ["toolong"]}], "could never be used"),
        ([{"require": "to != 'c'"}, {"field": "to", "among": ["a"]}], "can never be there"),
        ([{"field": "to", "exports": {"keywords": {"$ref": "#"}}}], "only keywords that limit a value"),
        ([{"field": "to", "exports": {"keywords": {"maxLength": "x"}}}], "not valid"),
    ],
)
def test_what_a_plugin_says_is_checked_at_load(load, rules, mistake):
    with pytest.raises(LoadError, match=mistake):
        load(tool(obj("to", to={"type": "string", "maxLength": 3}), *rules), plugins=[among, exports])
