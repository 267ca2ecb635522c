import pytest

from tests.support import assert_same, obj, outcome, table, tool

CITIES = "- 北京\n- 上海: [Shanghai, 沪]\n- beijing\n- New York\n- NO\n- 010\n- 1.10\n- Niger\n- Austria\n- celsius\n"
FUZZY = {"list": "cities", "fuzzy": ["typo", "prefix", "longer"], "never": ["Austrian"]}
REFUSED = "x not_allowed"


@table(
    "options, schema, sent, expected",
    {
        "entry": ("cities", "string", "北京", "北京"),
        "entries are text as typed": ("cities", "string", "NO", "NO"),
        "leading zero": ("cities", "string", "010", "010"),
        "trailing zero": ("cities", "string", "1.1", REFUSED),
        "alias": ("cities", "string", "沪", "上海"),
        "alias in other case": ("cities", "string", "SHANGHAI", "上海"),
        "width and outer spaces": ("cities", "string", " Ｂｅｉｊｉｎｇ ", "beijing"),
        "separators": ("cities", "string", "new_york", "New York"),
        "not fuzzy unless asked": ("cities", "string", "beij", REFUSED),
        "prefix": (FUZZY, "string", "beij", "beijing"),
        "typo": (FUZZY, "string", "celsious", "celsius"),
        "stray punctuation": (FUZZY, "string", "北.京", "北京"),
        "longer": (FUZZY, "string", "上海浦东新区", "上海"),
        "no word boundary": (FUZZY, "string", "Nigeria", REFUSED),
        "another Han character": (FUZZY, "string", "南京", REFUSED),
        "never": (FUZZY, "string", "austrian", REFUSED),
        "two entries fit": (["US", "us"], "string", "Us", REFUSED),
        "a sign is no separator": (["A", "5"], "string", "A-", REFUSED),
        "digits are not joined": (["1-23"], "string", "12-3", REFUSED),
        "numeric field": ([1, 2.5, "010"], "number", 10, 10),
        "numeric field refuses": ([1, 2], "integer", 3, REFUSED),
        "numeric alias keeps the type": ([{"1": ["one"]}], "integer", "one", 1),
        "number for a text field": (["7"], "string", 7, "7"),
        "mends what the enum refused": ([{"a": ["alpha"]}], {"enum": ["a", "b"]}, "alpha", "a"),
        "mends what the pattern refused": (["AB"], {"type": "string", "pattern": "^[A-Z]+$"}, "ab", "AB"),
        "said once beside an enum": (["a"], {"enum": ["a", "b"]}, "c", REFUSED),
        "null is skipped": (["a"], {"type": ["string", "null"]}, None, None),
        "true is not 1": ([1], {}, True, "x wrong_type"),
        "empty list": ([], "string", "a", REFUSED),
    },
)
def test_one_of(load, options, schema, sent, expected):
    engine = load(tool(obj(x=schema), {"field": "x", "one_of": options}), {"lists/cities.yaml": CITIES})
    assert_same(
        outcome(engine.check("t", {"x": sent})), expected if " " in str(expected)[:2] else {"x": expected}
    )


@pytest.mark.parametrize(
    "sent", ["上海", "沪", "SHANGHAI", "new-york", "Ｎｅｗ Ｙｏｒｋ", "上\u200b海", "\ufeffbeijing "]
)
def test_none_of_and_in_match_every_spelling(load, sent):
    rules = {"field": "x", "none_of": "cities"}, {"require": "y not in lists.cities"}
    engine = load(tool(obj(x="string", y="string"), *rules), {"lists/cities.yaml": CITIES})
    assert outcome(engine.check("t", {"x": sent})) == "x blocked"
    assert outcome(engine.check("t", {"y": sent})) == "not_met"
    assert engine.check("t", {"x": "Paris", "y": "Paris"}).status == "pass"


def test_a_correction_cannot_lead_past_a_blocklist(load):
    rules = {"field": "x", "none_of": ["beijing"]}, {"field": "x", "one_of": FUZZY}
    engine = load(tool(obj(x="string"), *rules), {"lists/cities.yaml": CITIES})
    assert outcome(engine.check("t", {"x": "beij"})) == "x blocked"


def test_feedback_offers_no_value_that_another_rule_refuses(load):
    rules = {"field": "x", "one_of": ["alpha", "bravo", "charlie"]}, {"field": "x", "none_of": ["charlie"]}
    verdict = load(tool(obj(x="string"), *rules)).check("t", {"x": "charlei"})
    assert verdict.problems[0].choices == ("alpha", "bravo")
    assert "charlie" not in verdict.feedback()


def test_feedback_does_not_single_out_private_entries_in_an_enum(load):
    rules = tool(obj("x", x={"enum": ["a", "b", "c"]}), {"field": "x", "one_of": "secret"})
    assert load(rules, {"lists/secret.txt": "b"}).check("t", {}).problems[0].choices == ("a", "b", "c")


@pytest.mark.parametrize("risk", ["medium", "high"])
@pytest.mark.parametrize("sent", ["Acme Holdngs", "acme holdings", "ACME", "Acme Hol", "zzz"])
def test_a_private_entry_is_never_told_to_the_model(load, risk, sent):
    rules = [
        {"field": "x", "one_of": {"list": "payees", "fuzzy": ["typo", "prefix"]}},
        {"require": "x == 'a' or n > 0"},
        {"require": "n > 0", "message": "{x} needs n"},
    ]
    engine = load(
        tool(obj("n", x="string", n="integer"), *rules, risk=risk),
        {"lists/payees.yaml": "- Acme Holdings: [ACME]"},
    )
    for n in 0, 1:
        verdict = engine.check("t", {"x": sent, "n": n})
        assert "Acme Holdings" not in verdict.feedback() + verdict.user_message() + repr(verdict.problems)


def test_a_revealed_list_suggests(load):
    rules = tool(obj(x="string"), {"field": "x", "one_of": "cities"}, lists={"cities": {"reveal": True}})
    verdict = load(rules, {"lists/cities.yaml": CITIES}).check("t", {"x": "celsious"})
    assert verdict.problems[0].suggestions == ("celsius",)
    assert "New York" in verdict.feedback()
