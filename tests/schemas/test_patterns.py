"""Patterns mean what Python or JavaScript take them to mean, and none can hold a call up."""

import random
import re
import warnings

import pytest

from callvet import Engine, LoadError
from callvet.schemas import patterns
from callvet.schemas.document import Document
from callvet.schemas.patterns import PatternError, compiled, searcher, whole_matcher
from tests.support import obj, outcome, table, tool

SLOW = r"(?<!x)(a|aa)+\1$"  # takes time exponential in the length of HARD
HARD = "a" * 200 + "!"


def imported(**properties):
    return Engine(tools=[{"name": "t", "parameters": obj(**properties)}])


@table(
    "pattern, good, bad",
    {
        "Python's anchors": (r"\A\d+\Z", "12", "12\n"),
        "a dash after a set": (r"^[\w-.]+$", "a-b.c", "a,b"),
        "a dash before a set": (r"^[+-\d]+$", "+-1", ","),
        "a lone brace": ("^a{$", "a{", "a"),
        "braces round a word": (r"^{\w+}$", "{a}", "a"),
        "empty braces": ("^a{}$", "a{}", "a"),
        "no least count": ("^a{,2}$", "aa", "aaa"),
        "escaped punctuation": (r"^https\:\/\/\_\'\!\ \#\@\&\~$", "https://_'! #@&~", "https"),
        "escaped angles": (r"^\<a\>$", "<a>", "a"),
        "an escaped Chinese mark": (r"^\，$", "，", ","),
        "a bracket first in a class": ("^[]a]+$", "]a", "b"),
        "both brackets": ("^[^][]+$", "ab", "a["),
        "JavaScript's any character": ("^[^][a]$", "\na", "\nb"),
        "JavaScript's empty class": ("^a$|[]", "a", "b"),
        "no set operations": ("^[a&&b~~]+$", "a&~", "c"),
        "POSIX": ("^[[:alpha:][:digit:]]+$", "a1", ":"),
        "Python's named group": (r"^(?P<q>['\"]).*(?P=q)$", "'a'", "'a\""),
        "JavaScript's named group": (r"^(?<$q>a|b)\k<$q>$", "aa", "ab"),
        "a conditional": (r"^(<)?a(?(1)>)$", "<a>", "<a"),
        "a comment": ("^a(?#why)b$", "ab", "awhyb"),
        "verbose": ("(?x) ^ a \\  b [ ] # why\n $", "a b ", "ab"),
        "flags": ("(?is)^a.b$", "A\nB", "ab"),
        "a scoped flag": ("^(?s:.)(?i:a)a$", "\nAa", "\nAA"),
        "lines": ("(?m)^b$", "a\nb\nc", "ab"),
        "possessive": ("^a++a|^b", "b", "aa"),
        "atomic": ("^(?>a|ab)c", "ac", "abc"),
        "code points": (r"^\x41\u0042\U00000043\u{44}\N{BULLET}\101\cI$", "ABCD•A\t", "ABCD"),
        "a surrogate pair": (r"^\ud83d\ude00$", "😀", "a"),
        "a range of surrogates": (r"^[\u0020-\ud7ff\ud800-\udfff]+$", "a", "\t"),
        "a property": (r"^\p{Script=Han}\P{L}$", "张1", "张三"),
        "a property with lookbehind": (r"(?<=\p{Lu})\d", "É1", "é1"),
        "a word's edge beside Chinese": (r"\b张三\b", "是 张三 吗", "是张三吗"),
        "inside a word": (r"a\B", "ab", "a b"),
        "a repeated lookahead": ("^(?=a)*b", "b", "a"),
        "too large for the linear engine": (r"^\p{L}{1,3000}-\p{L}{1,3000}$", "é-é", "é"),
        "digits stay ASCII": (r"^\d$", "3", "３"),
        "digits stay ASCII under lookbehind": (r"(?<!x)\d", "3", "٣"),
    },
)
def test_dialects(load, pattern, good, bad):
    assert searcher(pattern)(good) and not searcher(pattern)(bad)
    schema = {"type": "string", "pattern": pattern}
    for engine in imported(x=schema), load(tool(obj(x=schema))):
        assert engine.check("t", {"x": good}).status == "pass"
        assert outcome(engine.check("t", {"x": bad})) == "x wrong_format"


@pytest.mark.parametrize(
    "pattern",
    [
        *("(", "a)|(b", "[a", "[a-", "a\\", "*a", "[z-a]", "a{2,1}", "(?z)", r"\p{Nothing}", r"(a)\2"),
        *(r"\k<a>", r"\Qa\E", r"\N{NO SUCH}", r"\U00110000", "(" * 999, "a{" + "9" * 5000 + "}"),
        "(?<=a)((a{999}){999}){999}",
    ],
    ids=lambda pattern: pattern[:20],
)
def test_a_malformed_pattern_is_a_mistake(pattern):
    with pytest.raises(PatternError):
        whole_matcher(pattern)
    with pytest.raises(LoadError, match=r"properties\.x\.pattern"):
        imported(x={"pattern": pattern})


def test_random_patterns_agree_with_python():
    chance = random.Random(1)
    tokens = r"a b - ] { } . ^ \Z \b \B \d \w \W \s \- \1 | ( ( (?: (?= (?! (?<= (?i: ) ) ) [ [^ [a-c] * + ? {2} {,2}"
    compared = 0
    for _ in range(6000):
        pattern = "^" * chance.randint(0, 1) + "".join(chance.choices(tokens.split(), k=chance.randint(1, 7)))
        if re.search(r"\[\^\].*\[|\[.*\\1", pattern):  # where JavaScript's reading is taken
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = re.compile(pattern)
        except re.error:
            continue
        compared += 1
        valid = Document({"pattern": pattern}).root.valid
        for text in ("".join(chance.choices("aaAbc1 -]{", k=chance.randint(1, 4))) for _ in range(8)):
            assert searcher(pattern)(text) == valid(text) == bool(expected.search(text)), (pattern, text)
            assert whole_matcher(pattern)(text) == bool(expected.fullmatch(text)), (pattern, text)
    assert compared > 1000


@table(
    "pattern, good, bad",
    {
        "letters": (r"^\w+$", "张三", "张 三"),
        "many of them": (r"^[\w.-]{1,300}@\w{1,300}$", "josé@例子", "josé@"),
        "letters but no digits": (r"^[^\W\d]+$", "张三", "张3"),
        "not a letter": (r"^a\W$", "a，", "a张"),
        "with lookaround": (r"^(?!_)\w+(?<!_)$", "张三", "张_"),
        "no invisible joiner": (r"^\w+$", "é", "a\u200db"),
        "unless it asks for ASCII": (r"(?a)^\w+$", "a", "张"),
    },
)
def test_an_imported_word_is_of_any_script(pattern, good, bad):
    engine = imported(x={"pattern": pattern})
    assert engine.check("t", {"x": good}).status == engine.check("t", {"x": 1}).status == "pass"
    assert outcome(engine.check("t", {"x": bad})) == "x wrong_format"


def test_a_word_in_the_rules_is_ascii(load):
    word = {"type": "string", "pattern": r"^\w+$"}
    assert not load(tool(obj(x=word))).check("t", {"x": "аdmin"}).ok
    for rule in {"field": "x", "schema": word}, {"require": r"matches(x, '\w+')"}:
        engine = load(
            {"tools": {"t": {"rules": [rule]}}}, tools=[{"name": "t", "parameters": obj("x", x=word)}]
        )
        assert engine.check("t", {"x": "admin"}).ok and not engine.check("t", {"x": "аdmin"}).ok


@table(
    "pattern",
    {
        "nested repeats": "(a+)+$",
        "a password": r"^(?=.*\d)(?=.*[a-z])(?!.*\s).{8,}$",
        "pydantic's Decimal": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$",
        "a long count": "^[a-z][a-z0-9]{1,5000}$",
    },
)
def test_these_need_no_timing(pattern):
    assert not compiled(pattern).is_timed
    assert outcome(imported(x={"pattern": pattern}).check("t", {"x": "a" * 10**6 + "!"})) == "x wrong_format"


def test_a_words_edge_needs_no_backtracking():
    assert not compiled(r"\b\w+\b[@#]").backtracks and not searcher(r"\b\w+\b[@#]")("a" * 100_000)


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.02)


@table(
    "schema, value",
    {
        "plain": ({"pattern": SLOW}, HARD),
        "under not": ({"not": {"pattern": SLOW}}, HARD),
        "under if": ({"if": {"pattern": SLOW}, "then": False}, HARD),
        "in a union": ({"oneOf": [{"pattern": SLOW}, {"type": "string"}]}, HARD),
        "a key's name": ({"not": {"propertyNames": {"pattern": SLOW}}}, {HARD: 1}),
        "a key's schema": ({"patternProperties": {SLOW: False}}, {HARD: 1}),
        "a key's schema under not": ({"not": {"patternProperties": {SLOW: False}}}, {HARD: 1}),
        "many that are each quick": ({"items": {"not": {"pattern": SLOW}}}, ["a" * 14 + "!"] * 50_000),
        "no lookaround, but a long count": ({"not": {"pattern": "(a|b)*a[ab]{1000}[cd]"}}, "ab" * 10**6),
    },
)
def test_a_pattern_that_gives_up_rejects(little_time, schema, value):
    engine = imported(x=schema)
    verdict = engine.check("t", {"x": value})
    assert outcome(verdict) == "too_big" and "patterns" in verdict.feedback()
    assert engine.check("t", {}).ok and patterns.clock.left is None


def test_giving_up_in_a_rule_or_at_load(load, little_time):
    for rule in (
        {"require": f"not matches(x, '{SLOW}')"},
        {"field": "x", "schema": {"not": {"pattern": SLOW}}},
    ):
        engine = load(tool(obj("x", x={"type": "string", "examples": [HARD]}), rule))
        assert engine.check("t", {"x": "b"}).ok and engine.check("t", {"x": HARD}).status == "reject"
        assert engine.tools("mcp")
    with pytest.raises(LoadError, match="takes too long"):
        load(tool(obj(x={"type": "string", "pattern": SLOW}), {"field": "x", "one_of": [HARD]}))


@pytest.mark.parametrize("pattern", [r"^\w+\Z", r"^(?!\$)", r"^[a-z]+(?<!\$)$", r"^[a-z-.]+\Z"])
def test_patterns_of_keys(pattern):
    inner = {"type": "integer", "not": {"type": "string", "pattern": r"\A\Z"}}
    engine = imported(
        x={"properties": {"$id": {}}, "patternProperties": {pattern: inner}, "additionalProperties": False}
    )
    assert outcome(engine.check("t", {"x": {"a": "1", "$id": "b"}})) == {"x": {"a": 1, "$id": "b"}}
    assert outcome(engine.check("t", {"x": {"a": "b"}})) == "x.a wrong_type"
    assert outcome(engine.check("t", {"x": {"$a": 1}})).endswith("unknown_argument")
    with pytest.raises(LoadError):
        imported(x={"patternProperties": {pattern: {"type": "whole"}}})


def test_lookaround_in_keys_cannot_be_counted_as_evaluated():
    with pytest.raises(LoadError, match="unevaluatedProperties"):
        imported(x={"patternProperties": {"^(?!a)": {}}, "unevaluatedProperties": False})
