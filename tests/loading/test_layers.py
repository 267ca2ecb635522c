import shutil

import pytest
from click.testing import CliRunner

from callvet import Engine, LoadError
from callvet.cli.accept import accept
from tests.support import callvet, eventually, obj, table, tool, write

BASE = {
    "pay.yaml": """
        settings:
          timezone: UTC
          risk_levels: {high: {confirm: false, unknown_arguments: reject}, low: {confirm: true}}
        lists: {cities: {pattern: '[A-Z][a-z]+'}}
        limits: {cap: {min: 10, max: 1000}}
        shared:
          - tools: [pay, mail]
            let: {large: amount > 500}
            rules: [{id: not-seven, require: amount != 7}]
        tools:
          pay:
            risk: high
            sensitive: [card]
            let: {double: amount * 2}
            parameters: &p
              properties: {amount: {type: number}, city: {type: string}, card: {type: string}, memo: {type: string}}
              required: [amount]
            rules:
              - {id: cap, field: amount, amount: {max: values.cap}}
              - {id: not-nine, require: double != 18}
              - {field: city, one_of: cities}
          mail: {parameters: *p, when: context.staff, confirm: true}
    """,
    "values.yaml": "values: {cap: 100}",
    "lists/cities.txt": "Oslo",
}


@pytest.fixture
def layered(tmp_path):
    engines = []

    def layered(later, **options):
        write(tmp_path / "base", BASE)
        write(tmp_path / "staging", {"s.yaml": later} if isinstance(later, str) else later)
        engines.append(Engine([tmp_path / "base", tmp_path / "staging"], **options))
        return engines[-1]

    yield layered
    for engine in engines:
        engine.close()


def passing(engine, *amounts):
    return [amount for amount in amounts if engine.check("pay", {"amount": amount}).ok]


def pay(text):
    return f"tools: {{pay: {{{text}}}}}"


def shared(text, tools="[mail, pay]"):
    return f"shared: [{{tools: {tools}, {text}}}]"


@table(
    "later, allowed",
    {
        "nothing": ("{}", [1, 100]),
        "a value": ("values: {cap: 200}", [1, 100, 200]),
        "a limit and a value": ("{limits: {cap: {max: 5000}}, values: {cap: 5000}}", [1, 100, 200, 5000]),
        "a rule added": (pay("rules: [{require: double > 2}]"), [100]),
        "a let added": (pay("let: {more: double + 1}, rules: [{require: more > 3}]"), [100]),
        "a shared rule added": (shared("rules: [{require: amount > 1}]", "pay"), [100]),
        "a rule replaced": (pay("rules: [{id: not-nine, replace: true, require: amount != 1}]"), [9, 100]),
        "a rule dropped": (pay("rules: [{id: cap, replace: true}]"), [1, 100, 200, 5000]),
        "replace: false": (pay("rules: [{id: new, replace: false, require: amount != 1}]"), [100]),
        "a shared rule replaced": (
            shared("let: {one: 1}, rules: [{id: not-seven, replace: true, require: amount != one}]"),
            [7, 100],
        ),
        "a shared rule dropped": (shared("rules: [{id: not-seven, replace: true}]"), [1, 7, 100]),
        "a higher risk": (pay("risk: critical"), []),
        "a risk level": ("settings: {risk_levels: {high: {confirm: true}}}", []),
        "a when": (pay("when: context.staff"), []),
    },
)
def test_what_a_later_layer_does(layered, later, allowed):
    assert passing(layered(later), 1, 7, 9, 100, 200, 5000) == allowed


@table(
    "later, words",
    {
        "the same id": (pay("rules: [{id: cap, require: 'true'}]"), "replace: true"),
        "the id of a shared rule": (pay("rules: [{id: not-seven, require: 'true'}]"), "defined twice"),
        "a misspelt id": (pay("rules: [{id: not-nien, replace: true}]"), 'did you mean "not-nine"'),
        "no id": (pay("rules: [{replace: true, require: 'true'}]"), "which rule"),
        "replaced twice": (pay("rules: [{id: cap, replace: true}, {id: cap, replace: true}]"), "nothing to"),
        "a replacement that checks nothing": (
            pay("rules: [{id: cap, replace: true, field: amount}]"),
            "what to",
        ),
        "a shared rule, under a tool": (pay("rules: [{id: not-seven, replace: true}]"), "same `tools`"),
        "a shared rule, for fewer": (
            shared("rules: [{id: not-seven, replace: true}]", "pay"),
            "same `tools`",
        ),
        "a lower risk": (pay("risk: medium"), "correct looser"),
        "corrections": (pay("correct: true"), "correct looser"),
        "unknown arguments": (pay("unknown_arguments: drop"), "looser"),
        "no approval": ("tools: {mail: {confirm: false}}", "confirm looser"),
        "a level that drops the approval": ("tools: {mail: {risk: high}}", "confirm looser"),
        "observing": (pay("mode: observe"), "mode looser"),
        "releasing": (pay("on_error: release"), "looser"),
        "any text": (pay("any_text: [memo]"), "looser"),
        "other parameters": (pay("parameters: {properties: {amount: {type: number}}}"), "cannot change"),
        "a tool's let": (pay("let: {double: 0}"), "base/pay.yaml:14"),
        "a shared let, under a tool": (pay("let: {large: false}"), "would change"),
        "a shared let": (shared("let: {large: false}", "pay"), "would change"),
        "a value past the earlier limit": ("values: {cap: 2000}", "at most 1000"),
        "a bound that was left out": ("{limits: {cap: {max: 5000}}, values: {cap: 1}}", "at least 10"),
        "a list against the earlier pattern": (
            {"lists/cities.csv": "Rome\n123", "s.yaml": "lists: {cities: {reveal: true}}"},
            '"123"',
        ),
        "a value twice in one layer": (
            {"a.yaml": "values: {cap: 20}", "b.yaml": "values: {cap: 30}"},
            "twice",
        ),
        "a tool twice in one layer": ({"a.yaml": pay(""), "b.yaml": pay("")}, "twice"),
        "a list twice in one layer": ({"lists/cities.txt": "Rome", "lists/cities.csv": "Bern"}, "both"),
        "a tool that is no mapping": ("tools: {pay: 5}", "must be"),
        "rules that are no list": (pay("rules: 5"), "must be"),
    },
)
def test_nothing_is_loosened_by_accident(layered, later, words):
    with pytest.raises(LoadError) as caught:
        layered(later)
    (mistake,) = caught.value.diagnostics
    assert mistake.file.startswith("staging/") and words in str(mistake)


def test_a_tool_that_only_a_shared_group_names_is_not_loosened_either():
    base = {"shared": [{"tools": "*", "rules": [{"require": "false"}]}]}
    tools = [{"name": "t", "parameters": {"type": "object"}}]
    with pytest.raises(LoadError, match="looser"):
        Engine([base, {"tools": {"t": {"mode": "observe"}}}], tools=tools)
    new = {"tools": {"u": {"mode": "observe", "parameters": {"type": "object"}}}}
    assert Engine([base, new], tools=tools).check("u", {}).ok


def test_replace_in_one_folder_has_nothing_to_replace(load):
    with pytest.raises(LoadError, match=r"rules.yaml:1.*nothing to replace"):
        load("tools: {t: {parameters: {}, rules: [{id: a, replace: true, require: 'true'}]}}")


def test_settings_add_up(layered):
    engine = layered("""
        settings: {language: zh, risk_levels: {low: {correct: false}}}
        tools:
          pay: {sensitive: [memo], description: Later.}
          mail: {when: context.awake}
          new: {risk: low, parameters: {properties: {}}}
    """)
    assert (engine.rules.language, str(engine.rules.timezone)) == ("zh", "UTC")
    assert engine.check("new", {}).status == "confirm"
    assert engine.rules.tools["pay"].description == "Later."
    assert list(engine.rules.tools["pay"].mask.sensitive) == [("card",), ("memo",)]
    contexts = [{"staff": staff, "awake": awake} for staff in (False, True) for awake in (False, True)]
    found = [engine.check("mail", {"amount": 1}, context=context).status for context in contexts]
    assert found == ["reject", "reject", "reject", "confirm"]


def test_a_list_is_replaced_whole_and_the_earlier_one_is_named(layered):
    engine = layered({"lists/cities.csv": "Rome", "v.yaml": "values: {cap: 50}"})
    assert list(engine.rules.lists["cities"].names) == ["Rome"]
    assert [(each.file, each.hint) for each in engine.status.unused] == [
        ("base/lists/cities.txt", "make the change in staging/lists/cities.csv"),
        ("base/values.yaml", "make the change in staging/v.yaml"),
    ]


def test_folders_files_and_data_in_any_place(tmp_path):
    write(tmp_path / "app/rules", BASE | {"eu/v.yaml": "values: {cap: 200}", "eu/lists/cities.txt": "Rome"})
    write(
        tmp_path,
        {"etc/more.yaml": "import: t.json\ntools: {t: {}}", "etc/t.json": [{"name": "t", "parameters": {}}]},
    )
    paths = [tmp_path / name for name in ("app/rules", "app/rules/eu", "etc/more.yaml")]
    engine = Engine(paths)
    assert passing(engine, 200, 201) == [200] and engine.check("t", {}).ok
    assert engine.check("pay", {"amount": 1, "city": "Rome"}).ok
    assert [path.name for path in (tmp_path / "app/.callvet").iterdir()] == ["rules.sqlite3"]
    data = {"values": {"cap": 300}}
    engines = [engine, Engine([*paths, data]), Engine([data, *paths]), Engine([paths[1], paths[0]])]
    assert [each.rules.values["cap"] for each in engines] == [200, 300, 200, 100]
    assert len({each.status.revision for each in engines}) == 4


def test_a_list_of_one_is_that_folder(tmp_path):
    write(tmp_path / "base", BASE)
    assert Engine([tmp_path / "base"]).status.revision == Engine(tmp_path / "base").status.revision


@table(
    "rules, error, words",
    {
        "no layers": ([], ValueError, "empty"),
        "one twice": (["base", "./base"], ValueError, "twice"),
        "a missing one": (["base", "stagign"], LoadError, "stagign:1:1: there is no such"),
        "something else": (["base", None], TypeError, "NoneType"),
    },
)
def test_layers_that_cannot_be_meant(tmp_path, monkeypatch, rules, error, words):
    write(tmp_path / "base", BASE)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        Engine(rules)


def test_every_layer_is_watched_and_held_back_alone(layered, tmp_path):
    engine = layered({"v.yaml": "values: {cap: 50}"}, watch=True)
    write(tmp_path, {"staging/v.yaml": "values: {cap: 60}"})
    eventually(lambda: passing(engine, 60))
    write(tmp_path, {"staging/v.yaml": "values: {cap: 6000}", "base/lists/cities.txt": "Rome"})
    eventually(lambda: engine.check("pay", {"amount": 60, "city": "Rome"}).ok and engine.status.held_back)
    with Engine([tmp_path / "base", tmp_path / "staging"], watch=True) as restarted:
        assert restarted.status.held_back == ("staging/v.yaml",) and passing(restarted, 60, 61) == [60]
    write(tmp_path, {"prod/v.yaml": "values: {cap: 6000}"})
    with pytest.raises(LoadError):  # it shares the store, but not the last good content
        Engine([tmp_path / "base", tmp_path / "prod"], watch=True)


@table(
    "name, content",
    {
        "a value": ("v.yaml", "values: {cap: 50}"),
        "a list": ("lists/cities.txt", "Rome"),
        "a risk": ("s.yaml", pay("risk: critical")),
        "a replaced rule": ("s.yaml", pay("rules: [{id: cap, replace: true, require: amount < 50}]")),
    },
)
def test_a_half_restored_layer_does_not_bring_back_the_earlier_one(layered, tmp_path, name, content):
    engine, call = layered({name: content}, watch=True), {"amount": 100, "city": "Oslo"}
    shutil.rmtree(tmp_path / "staging")
    assert not engine.reload()
    (tmp_path / "staging").mkdir()
    assert not engine.reload() and not engine.check("pay", call).ok
    assert engine.status.held_back == (f"staging/{name}",)
    assert (
        CliRunner().invoke(accept, [str(tmp_path / "base"), "--layer", str(tmp_path / "staging")]).exit_code
        == 0
    )
    eventually(lambda: engine.check("pay", call).ok)


def test_the_commands_take_layers(tmp_path):
    example = {"arguments": {"n": 7}, "expect": "reject"}
    base = tool(obj("n", n="integer"), {"require": "n < values.cap"}, values={"cap": 9}, examples=[example])
    write(tmp_path, {"base/a.yaml": base, "staging/a.yaml": {"values": {"cap": 5}}})
    Engine(tmp_path / "base", log=tmp_path / "log").check("t", {"n": 7})
    for command, alone, layered in (
        (["test", "base"], 1, 0),
        (["check", "base", "--tool", "t", "--arguments", '{"n": 7}'], 0, 1),
        (["replay", "base", "log", "--fail-on-change"], 0, 1),
    ):
        found = [callvet(*command, *more, cwd=tmp_path).returncode for more in ([], ["--layer", "staging"])]
        assert found == [alone, layered], command
