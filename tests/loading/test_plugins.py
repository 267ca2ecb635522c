import os
import subprocess
import sys
import types
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest

from callvet import Engine, Entries, Fail, Field, Fix, LoadError, OptionError, lookup, rule
from tests.support import NOW, callvet, obj, outcome, table, tool, write


@rule("multiple_of", types=["integer"])
def multiple_of(*, step: int):
    if step < 1:
        raise OptionError({"en": "step must be positive", "zh": "step 必须为正"}, "step")

    def check(value, call):
        return (
            Fail({"en": f"must be a multiple of {step}", "zh": f"必须是 {step} 的倍数"})
            if value % step
            else None
        )

    return check


def with_check(load, check, schema="string", **more):
    keys = {key: more.pop(key) for key in ("otherwise",) if key in more}
    return load(
        tool(obj(x=schema), {"field": "x", "mine": True, **keys}, **more),
        plugins=[rule("mine")(lambda: check)],
    )


@pytest.mark.parametrize("options", [{"step": 5}, 5, "values.step"])
@pytest.mark.parametrize(
    "language, message", [("en", "must be a multiple of 5 (sent: 7)"), ("zh", "必须是 5 的倍数（收到：7）")]
)
def test_a_rule_kind(load, options, language, message):
    module = types.ModuleType("plugins")
    module.multiple_of = multiple_of
    rules = tool(
        obj(n="integer"),
        {"field": "n", "multiple_of": options},
        values={"step": 5},
        settings={"language": language},
    )
    engine = load(rules, plugins=[module])
    assert engine.check("t", {"n": 10}).status == "pass"
    assert engine.check("t", {"n": 7}).problems[0].message == message
    with pytest.raises(LoadError):  # there is no global registry
        load(rules)


@table(
    "rule, words",
    {
        "misspelt": ({"field": "n", "multiple_of": {"stepp": 5}}, 'did you mean "step"'),
        "missing": ({"field": "n", "multiple_of": {}}, "multiple_of needs step"),
        "type": ({"field": "n", "multiple_of": "five"}, "must be a whole number"),
        "refused by the factory": ({"field": "n", "multiple_of": 0}, "step must be positive"),
        "field": ({"field": "s", "multiple_of": 5}, "which is a string"),
        "kind": ({"field": "n", "multiple_off": 5}, 'did you mean "multiple_of"'),
    },
)
def test_options_are_checked_at_load(load, rule, words):
    with pytest.raises(LoadError, match=words):
        load(tool(obj(n="integer", s="string"), rule), plugins=[multiple_of])


def test_options_arrive_as_annotated(load):
    seen = []

    @rule("mine")
    def mine(
        field: Field,
        *,
        a: Decimal,
        b: list[str],
        c: date,
        d: Entries,
        in_: Literal["x"],
        f: dict[str, float],
        g: int | None = None,
    ):
        seen.append((field.path, field.types, a, b, c, list(d.names), in_, f, g))
        return lambda value, call: seen.append((value, call.tool, call.arguments, call.context, call.now))

    options = "{a: 0.1, b: [1.10, NO], c: 2026-01-02, d: cities, in: x, f: {k: 1}}"
    rules = "tools:\n t:\n  parameters: {properties: {x: {type: string}}}\n"
    rules += f"  rules: [{{field: x, mine: {options}}}]"
    load(rules, {"lists/cities.txt": "a"}, plugins=[mine]).check("t", {"x": "v"}, context={"k": 1}, now=NOW)
    assert seen == [
        ("x", {"string"}, Decimal("0.1"), ["1.10", "NO"], date(2026, 1, 2), ["a"], "x", {"k": 1.0}, None),
        ("v", "t", {"x": "v"}, {"k": 1}, NOW),
    ]


def test_a_fix_is_checked_again_and_withheld_at_high_risk(load):
    def upper(value, call):
        return Fix(value.upper())

    assert outcome(with_check(load, upper).check("t", {"x": "a"})) == {"x": "A"}
    assert outcome(with_check(load, upper, {"pattern": "^[a-z]$"}).check("t", {"x": "a"})) == "x wrong_format"
    assert with_check(load, upper, risk="high").check("t", {"x": "a"}).problems[0].suggestions == ("A",)


@pytest.mark.parametrize(
    "check",
    [
        lambda value, call: 1 / 0,
        lambda value, call: False,
        lambda value, call: True,
        lambda value, call: "wrong",
        lambda value, call: Fail(None),
        lambda value, call: Fix({1, 2}),
        lambda value, call: Fix(value + "x"),
    ],
)
def test_a_plugin_that_misbehaves_rejects(load, check, caplog):
    verdict = with_check(load, check).check("t", {"x": "a"})
    assert (verdict.status, verdict.problems[0].code) == ("reject", "rule_error")
    assert [record.levelname for record in caplog.records] == ["ERROR"]


@pytest.mark.parametrize("text, shown", [("the pool is closed", True), ("cannot read Wellington", False)])
def test_the_log_has_the_traceback_but_no_argument(load, caplog, text, shown):
    def explode(value, call):
        raise ValueError(text)

    verdict = with_check(load, explode, otherwise="warn").check("t", {"x": "wellington"})
    assert verdict.status == "warn" and text not in verdict.feedback()
    assert "Traceback" in caplog.text and "in explode" in caplog.text and "ValueError" in caplog.text
    assert (text in caplog.text) == shown


def positional(step: int): ...
def unwritable(*, when: complex): ...


@pytest.mark.parametrize(
    "plugins, words",
    [
        ([multiple_of, lookup("multiple_of")(len)], "given twice"),
        ([rule("one_of")(lambda: None)], "built in"),
        ([lookup("len")(len)], "built in"),
        ([len], "@rule"),
        ([os], "@rule"),
        ([rule("a")(positional)], "'a': options come after"),
        ([rule("b")(unwritable)], "'b': an option of type"),
    ],
)
def test_a_bad_plugin_fails_at_registration(plugins, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Engine(tools=[], plugins=plugins)


def test_an_installed_package_offers_its_rule_and_is_imported_only_if_used(tmp_path):
    project = """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [project]
        name = "acme_rules"
        version = "1"
        [project.entry-points."callvet.plugins"]
        even = "acme_rules:even"
        unused = "acme_rules.absent:unused"
    """
    code = """
        from callvet import Fail, rule
        @rule("even")
        def even():
            return lambda value, call: Fail("must be even") if value % 2 else None
    """
    rules = {
        f"{kind}.yaml": tool(obj(n="integer"), {"field": "n", kind: True}) for kind in ("even", "unused")
    }
    write(tmp_path, {"acme/pyproject.toml": project, "acme/acme_rules/__init__.py": code, **rules})
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "./acme"]
    subprocess.run([sys.executable, "-m", *install], cwd=tmp_path, check=True, capture_output=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert (
        "must be even"
        in callvet("check", "even.yaml", "--tool", "t", "--arguments", '{"n": 1}', **options).stdout
    )
    assert "the plugin unused could not be loaded" in callvet("test", "unused.yaml", **options).stderr
