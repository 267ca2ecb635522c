import json
import random
import re
from itertools import product

import pytest

from benchmarks.conversations import SETS
from callvet import Engine, lookup, rule
from callvet.console.sentences import explain, rule_sentence
from callvet.console.sentences.schemas import details
from callvet.console.sentences.words import Writer
from callvet.kinds import BUILT_IN
from callvet.wording import LANGUAGES
from callvet_plugins import command, email, path, phone, sql, url, week_slip
from tests.support import DATA, ROOT, needs_data, obj, table, tool

BUNDLED = [command.command, email.email, path.path, phone.phone, sql.sql, url.url, week_slip.week_slip]
LINE = obj("price", "qty", price="number", qty="integer")
PARAMETERS = obj(
    *("n", "m", "s", "day", "flag", "lines", "tags"),
    n="number",
    m="number",
    s="string",
    tip="number",
    day={"type": "string", "format": "date"},
    flag="boolean",
    lines={"type": "array", "items": LINE},
    tags={"type": "array", "items": {"type": "string"}},
    step={"type": "object"},
)
VALUES = {
    "cap": 20000,
    "caps": {"north": 5, "south": 9},
    "start": "3 days ago",
    "ok": ["a", "b"],
    "api_key": "k-123",
}
FILES = {"lists/payees.yaml": "- A1: {cap: 5}\n", "lists/closed.txt": "2027-01-01\n"}


@lookup("find_order")
def find_order(order_id):
    return None


def sentence_of(rules, name, language="en"):
    return str(rule_sentence(rules, rules.tools["t"], name, language))


@pytest.fixture
def said(load):
    def said(written, language="en", plugins=(), **more):
        file = tool(PARAMETERS, {"id": "r", **written}, values=VALUES, **more)
        file["limits"] = {"cap": {"title": {"en": "Refund cap", "zh": "退款上限"}}}
        file["lists"] = {"payees": {"title": {"en": "Payees", "zh": "收款方"}}}
        rules = load(file, FILES, plugins=[find_order, *BUNDLED, *plugins]).rules
        return re.sub("[“”]", "'", sentence_of(rules, "r", language))

    return said


@table(
    "expression, sentence",
    {
        "a value by its title": ("n <= values.cap", "'n' must be at most 'Refund cap' (now 20,000)."),
        "a constant on the left": ("0 < n", "'n' must be more than 0."),
        "a denied chain": (
            "not 0 < n < m",
            "At least one of these must hold: 'n' is at most 0, or 'n' is at least 'm'.",
        ),
        "a denied or": ("not (flag or s == 'x')", "'flag' must be false, and 's' must not be 'x'."),
        "choices": ("s not in ['a', 'b']", "'s' must not be 'a' or 'b'."),
        "a code keeps its digits": ("n == 100080", "'n' must be 100080."),
        "a staff list": ("s in lists.payees", "'s' must be on the list 'Payees'."),
        "a list's data": (
            "n <= lists.payees[s].cap",
            "'n' must be at most the 'cap' that the list 'Payees' gives for 's'.",
        ),
        "a table": (
            "n < values.caps[context.area]",
            "'n' must be less than 'Caps' for the system's 'area' (now north: 5, south: 9).",
        ),
        "a secret value": ("s != values.api_key", "'s' must not equal 'Api key' (now ***)."),
        "null": ("tip == null", "'tip' must be absent."),
        "arithmetic": (
            "n - (m - 1) * 2 >= n - (m - 3)",
            "'n' − ('m' − 1) × 2 must be at least 'n' − ('m' − 3).",
        ),
        "a sum": (
            "sum(x.price * x.qty for x in lines) == n",
            "The total of ('price' × 'qty') over all 'lines' must equal 'n'.",
        ),
        "a filtered sum": (
            "sum(x.price for x in lines if x.qty > 1) < 9",
            "The total of 'x › price' for each 'x' in 'lines' (only where 'x › qty' is more than 1) must be "
            "less than 9.",
        ),
        "all": ("all(x.qty > 0 for x in lines)", "For every 'x' in 'lines', 'x › qty' must be more than 0."),
        "not any": ("not any(x == s for x in tags)", "For every 'x' in 'tags', 'x' must not equal 's'."),
        "not all": (
            "not all(x == s for x in tags)",
            "There must be some 'x' in 'tags' for which 'x' does not equal 's'.",
        ),
        "an outer loop's name": (
            "all(len([a for b in lines]) > 0 for a in tags)",
            "For every 'a' in 'tags', the length of (the list of 'a' for each 'b' in 'lines') must be more than 0.",
        ),
        "dates": ("date(day) <= today + days(1)", "The day of 'day' must be no later than today + 1 day."),
        "unique": ("unique(tags)", "'tags' must have no repeats."),
        "length": (
            "len(s) < len(tags)",
            "The number of characters in 's' must be less than the number of items in 'tags'.",
        ),
        "a default": (
            "get(context, 'age', 0) > 17",
            "(the system's 'age', or 0 if there is none) must be more than 17.",
        ),
        "a lookup": (
            "find_order(s) != null",
            "(what the system's 'find order' finds for 's') must be present.",
        ),
        "no wording": (
            "all(a != b for a in tags for b in tags)",
            "This must hold: all(a != b for a in tags for b in tags).",
        ),
    },
)
def test_an_expression_in_words(said, expression, sentence):
    assert said({"require": expression}) == sentence
    assert not re.search(r"\b(must|the|is)\b", said({"require": expression}, "zh"))


@table(
    "written, sentence",
    {
        "amount": (
            {"field": "n", "amount": {"max": "values.cap"}},
            "'n' must be more than 0 and at most 'Refund cap' (now 20,000).",
        ),
        "a floor that varies": (
            {"field": "n", "amount": {"min": "context.low", "decimals": 0}},
            "'n' must be at least the system's 'low' and a whole number.",
        ),
        "a computed cap": (
            {"field": "n", "amount": {"min": 0, "max": "values.cap*2"}},
            "'n' must be at least 0 and at most 'Refund cap' (now 20,000) × 2.",
        ),
        "one_of": ({"field": "s", "one_of": "values.ok"}, "'s' must be 'a' or 'b' (set in 'Ok')."),
        "one_of that varies": (
            {"field": "s", "one_of": "context.stores"},
            "'s' must be in the system's 'stores'.",
        ),
        "none_of on two fields": (
            {"field": ["s", "tags.*"], "none_of": "payees"},
            "'s' and each item in 'tags' must not be on the list 'Payees', in any spelling.",
        ),
        "date": (
            {
                "field": "day",
                "date": {"earliest": "values.start", "weekdays": ["sat", "sun"], "except": "closed"},
            },
            "'day' must be no earlier than 'Start' (now 3 days ago), must fall on Saturday or Sunday and "
            "must not fall on a day in the list 'closed'.",
        ),
        "seen": (
            {"field": "s", "seen": ["user", "t.id"]},
            "'s' must have appeared earlier in the conversation, in the user's own words or a result from 't.id'.",
        ),
        "schema": (
            {"field": "tags", "schema": {"maxItems": 3, "items": {"maxLength": 1}}},
            "'tags' must have at most 3 items; each item in 'tags' must have at most 1 character.",
        ),
        "a schema with no wording": (
            {"field": "s", "schema": {"not": {"const": "x"}}},
            """'s' must fit these further conditions: {"not":{"const":"x"}}.""",
        ),
        "tool_call": (
            {"field": "step", "tool_call": {"except": ["t"]}},
            "'step' must name a tool under 'name', with 'arguments' that pass that tool's checks on each "
            "detail and must not name 't'.",
        ),
        "a budget": (
            {"budget": {"sum": "n", "max": "values.cap", "per": "day", "by": ["context.user_id"]}},
            "The total of 'n' in each day must be at most 'Refund cap' (now 20,000), counted separately by "
            "the system's 'user id'.",
        ),
        "a count": (
            {"budget": {"max": 5, "per": "hour"}},
            "There may be at most 5 calls in each hour, for all callers together.",
        ),
        "each item": (
            {"field": "lines.*.qty", "require": "item.qty < 5", "when": "has(tip)", "otherwise": "confirm"},
            "For each item in 'lines': if 'tip' is present, then the 'qty' of the item must be less than 5.",
        ),
        "url": (
            {"field": "s", "url": {"except": ["a.com"]}},
            "'s' must be a web address that starts with 'https', must lead to a public site and must not "
            "lead to 'a.com'.",
        ),
        "email": (
            {"field": "s", "email": {"domains": ["a.com"]}},
            "'s' must hold only valid email addresses and use no domain outside 'a.com'.",
        ),
        "command": (
            {"field": "s", "command": {"allow": ["ls", "git status"]}},
            "'s' may hold only plain commands that start with 'ls' or 'git status'.",
        ),
        "path": (
            {"field": "s", "path": {"inside": ["/srv"], "base": "context.home", "follow_links": False}},
            "'s' must be a file or folder inside '/srv' and is read from the system's 'home' if it is not a "
            "whole path.",
        ),
        "phone": (
            {"field": "s", "phone": True},
            "'s' must be a valid phone number and have its country code.",
        ),
        "sql": (
            {"field": "s", "sql": {"tables": ["a"]}},
            "'s' must be a single SQL statement of the kind 'select', may use no table but 'a' and may call "
            "no function that could change anything.",
        ),
    },
)
def test_a_kind_in_words(said, written, sentence):
    assert said(written) == sentence
    assert not re.search(r"\b(must|may|the)\b|检查$", said(written, "zh"))


def test_chinese_has_its_own_titles_and_spacing(said):
    written = {"field": "n", "amount": {"max": "values.cap", "decimals": 2}, "when": "s in lists.payees"}
    assert said(written, "zh") == (
        "如果's'在名单'收款方'中，那么'n'必须大于 0，不得超过'退款上限'（当前为 20,000），且最多保留 2 位小数。"
    )


def test_every_kind_that_comes_with_callvet_describes_itself():
    assert [kind.name for kind in (*BUILT_IN.values(), *BUNDLED) if not kind.describe] == []


@table(
    "describe, sentence",
    {
        "its own words": (lambda options: ["must come in packs of {step}"], "'n' must come in packs of 6."),
        "none": (None, "'n' must pass the check 'packs' (step: 6; password: ***)."),
        "words that fail": (
            lambda options: ["{oops}"],
            "'n' must pass the check 'packs' (step: 6; password: ***).",
        ),
    },
)
def test_a_plugin_in_words(said, describe, sentence):
    @rule("packs", describe=describe)
    def packs(*, step: int, password: str):
        return lambda value, call: None

    assert said({"field": "n", "packs": {"step": 6, "password": "hunter2"}}, plugins=[packs]) == sentence


def test_a_let_name_is_defined(said):
    assert said({"require": "big"}, let={"due": "n + m", "big": "due > 5"}) == (
        "'big' must be true. 'big' means that 'due' is more than 5. 'due' is 'n' + 'm'."
    )


def test_a_let_name_with_two_meanings_is_given_neither(load):
    file = tool(PARAMETERS, {"id": "r", "require": "twice > 0"}, let={"due": "m"})
    file["shared"] = [
        {"tools": ["t"], "let": {"due": "n", "twice": "due * 2"}, "rules": [{"require": "due > 0"}]}
    ]
    assert sentence_of(load(file).rules, "r") == "“twice” must be more than 0. “twice” is “due” × 2."


def test_the_names_in_verdicts_find_their_sentences(load):
    file = tool(PARAMETERS, {"require": "n > 0"}, {"require": "m > 0"}, risk="critical")
    rules = load(file).rules
    assert sentence_of(rules, "require#2") == "“m” must be more than 0."
    assert sentence_of(rules, "gone") == ""


@table(
    "rule, values",
    {
        "in a table": ({"require": "get(values.bank, s) == null"}, {"bank": {"cap": 5, "api_key": "k-123"}}),
        "as an option": ({"field": "s", "one_of": "values.api_keys"}, {"api_keys": ["k-123"]}),
    },
)
def test_a_secret_among_the_values_is_not_shown(load, rule, values):
    sentence = sentence_of(load(tool(PARAMETERS, {"id": "r", **rule}, values=values)).rules, "r")
    assert "***" in sentence and "k-123" not in sentence


def test_a_loop_calls_a_field_by_its_title(load):
    lines = {"type": "array", "items": obj("qty", qty={"type": "integer", "title": "quantity"})}
    rules = [{"require": "sum(x.qty for x in lines) < 9"}, {"require": "all(x.qty > 0 for x in lines)"}]
    rules = load(tool(obj("lines", lines=lines), *rules)).rules
    assert "total of “quantity”" in sentence_of(rules, "require")
    assert "“x › quantity”" in sentence_of(rules, "require#2")


def test_a_sentence_follows_an_edit_to_a_value(load, folder):
    file = tool(obj(n="number"), {"id": "r", "field": "n", "amount": {"max": "values.cap"}})
    engine = load(file, {"values.yaml": "values: {cap: 5}"})
    (folder / "values.yaml").write_text("values: {cap: 7}")
    assert engine.reload()
    assert "(now 7)" in sentence_of(engine.rules, "r")


@table(
    "schema, demands",
    {
        "bounds": (
            {"type": "integer", "minimum": 1, "exclusiveMaximum": 9},
            "must be a whole number | must be at least 1 | must be less than 9",
        ),
        "optional, as pydantic has it": (
            {"anyOf": [{"type": "string", "maxLength": 5}, {"type": "null"}]},
            "must be text | must have at most 5 characters",
        ),
        "choices": ({"enum": ["a", 2]}, "must be “a” or 2"),
        "a format": ({"type": "string", "format": "date"}, "must be a date"),
        "a bound of one branch": (
            {"anyOf": [{"type": "number", "maximum": 5}, {"type": "string"}]},
            "must be text or a number | must fit these further conditions: "
            '{"anyOf":[{"type":"number","maximum":5},{"type":"string"}]}',
        ),
    },
)
def test_what_a_schema_demands(load, schema, demands):
    _, found = details(Writer("en"), load(tool(obj(x=schema))).rules.tools["t"].shape)
    assert " | ".join(map(str, found.demands)) == demands


def random_condition(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        first, *rest = rng.sample(["n", "m", "1"], rng.choice([2, 2, 3]))
        return first + "".join(f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {each}" for each in rest)
    parts = [f"({random_condition(rng, depth - 1)})" for _ in range(2)]
    return rng.choice(["", "not "]) + "(" + rng.choice([" and ", " or "]).join(parts) + ")"


def read_back(sentence):
    """An English sentence as Python again, by what its words mean to a reader."""
    meanings = {
        "[Aa]t least one of these must hold:|[“”.]": "",
        "(is|must be) at most": "<=",
        "(is|must be) at least": ">=",
        "(is|must be) less than": "<",
        "(is|must be) more than": ">",
        "is not|must not be|does not equal|must not equal": "!=",
        r"\bis\b|must be|equals|must equal": "==",
        ", (and|or)": r" \1",
    }
    for words, meaning in meanings.items():
        sentence = re.sub(words, meaning, sentence)
    return sentence


def test_a_sentence_holds_exactly_when_its_rule_does(load):
    rng = random.Random(17)
    written = [{"id": f"r{i}", "require": random_condition(rng, 2), "otherwise": "warn"} for i in range(80)]
    engine = load(tool(obj("n", "m", n="number", m="number"), *written))
    explained = explain(engine.rules, engine.rules.tools["t"], "en")
    for n, m in product(range(3), repeat=2):
        broken = {problem.rule for problem in engine.check("t", {"n": n, "m": m}).problems}
        assert broken == {e.name for e in explained if not eval(read_back(str(e.sentence)), {"n": n, "m": m})}


REAL = [(f"conversations/{name}", f"{group}/{name}") for group, names in SETS.items() for name in names]


@needs_data
@pytest.mark.parametrize("rules, data", [*REAL, *((f"tau/{name}", f"tau/{name}") for name in SETS["tau"])])
def test_no_rule_of_a_real_policy_is_left_out(tmp_path, rules, data):
    tools = json.loads((DATA / data / "tools.json").read_bytes())
    with Engine(ROOT / "benchmarks" / rules, tools=tools, state=tmp_path / "state.sqlite3") as engine:
        for each, language in product(engine.rules.tools.values(), LANGUAGES):
            explained = explain(engine.rules, each, language)
            assert {e.name for e in explained} == {rule.name for rule in each.rules}
            assert details(Writer(language), each.shape)
