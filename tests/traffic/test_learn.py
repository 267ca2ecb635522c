import json
import random
import tracemalloc
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest
import yaml

from benchmarks import learn as benchmark
from callvet import Engine
from callvet.traffic.learning import counting
from callvet.traffic.learning.learner import learn as learn_from_rows
from callvet.traffic.rerun import load_rules
from callvet.traffic.rows import Row
from tests.support import DATA, NOW, callvet, needs_data, obj, table, tool, write

TEAMS = ["red", "green", "blue"]
ODD_TEXT = ["NO", "010", "a: b", "网络组", "null", "1e3", "#x", "- a", " x ", 'say "hi"', "a\\n", "~"]
ODD_TEXT += [
    "*a",
    "😀",
    "a\nb: c",
    "a\tb",
    "a\u2028b",
    "\x85",
    "a\\",
    "values.x",
    "{a",
    "'",
    "[a]",
    "上海　浦东",
]
INVISIBLE = ["\x7f", "\x1b[2J", "a\u202eb", "a\xa0b", "\ufeffa"]


def cycle(name, values, count=120):
    return [{name: values[n % len(values)]} for n in range(count)]


def day(offset):
    return str(NOW.date() + timedelta(offset))


@pytest.fixture
def learn(tmp_path, log, run):
    """Log the calls, learn from them, and load the drafts beside the rules."""

    def learn(rules, calls, *options, files=None, conversation=str, later=None):
        folder = tmp_path / "rules"
        write(folder, {"rules.yaml": rules, **(files or {})})
        with Engine(folder, log=log, state=":memory:") as engine:
            for number, call in enumerate(calls):
                engine.check(next(iter(rules["tools"])), call, now=NOW, conversation=conversation(number))
        write(folder, {"rules.yaml": later or rules})
        done = run("learn", folder, log, *options)
        assert done.exit_code == 0, done.output
        write(folder, {"learned.yaml": done.stdout.encode()})
        drafts = [rule for group in yaml.safe_load(done.stdout)["shared"] for rule in group["rules"]]
        assert all(draft["otherwise"] == "log" for draft in drafts)
        said = {d["field"]: {k: d[k] for k in d.keys() - {"id", "field", "otherwise"}} for d in drafts}
        return SimpleNamespace(text=done.stdout, said=said, engine=Engine(folder, state=":memory:"))

    return learn


def flags(engine, call, name="t"):
    return [p.rule for p in engine.check(name, call, now=NOW).problems if p.rule.startswith("learned-")]


def pattern(text):
    return {"schema": {"pattern": text}}


def random_ids(alphabet, length):
    rng = random.Random(1)
    return ["".join(rng.choices(alphabet, k=length)) for _ in range(120)]


@table(
    "schema, values, draft, flagged",
    {
        "few values": ("string", ["b", "a", "b"], {"one_of": ["b", "a"]}, "c"),
        "numbers": ("number", [12.5 + n * 4 for n in range(120)], {"amount": {"min": 5, "max": 500}}, 501),
        "a thin tail gets room": ("integer", [*[30] * 118, 11, 90], {"amount": {"min": 5, "max": 200}}, 4),
        "a scale": ("integer", [1, 2, 3, 4, 5], {"amount": {"min": 1, "max": 5}}, 6),
        "zero and below": ("number", [-0.3, 0], {"amount": {"min": -0.5, "max": 0}}, 0.1),
        "the schema has one end": (
            {"type": "integer", "minimum": 1},
            [1, 8],
            {"schema": {"maximum": 10}},
            11,
        ),
        "the schema is far looser": (
            {"type": "integer", "minimum": 0, "maximum": 10**6},
            [0, 8],
            {"schema": {"maximum": 10}},
            11,
        ),
        "dates": (
            {"type": "string", "format": "date"},
            [day(n) for n in range(15)],
            {"date": {"earliest": "today", "latest": "20 days ahead"}},
            day(-1),
        ),
        "times go by the day in the zone": (
            {"type": "string", "format": "date-time"},
            [f"{day(n)}T23:00:00Z" for n in (-2, 0)],
            {"date": {"earliest": "1 day ago", "latest": "1 day ahead"}},
            f"{day(1)}T23:00:00Z",
        ),
        "ids": ("string", [f"#W{n:07}" for n in range(120)], pattern("^#W[0-9]{7}$"), "W0000001"),
        "a counter may grow": ("string", [f"INV-{n}" for n in range(120)], pattern("^INV-[0-9]+$"), "INV-"),
        "ids of two kinds": (
            "string",
            [f"{kind}_{n:03}" for n in range(60) for kind in ("gift_card", "paypal")],
            pattern("^([a-z]+_[0-9]{3}|[a-z]+_[a-z]+_[0-9]{3})$"),
            "paypal",
        ),
        "random ids": ("string", random_ids("ABCDEFG23456", 6), pattern("^[A-Z0-9]{6}$"), "last_trip"),
        "a dot is no wildcard": (
            "string",
            [f"v1.{n:03}" for n in range(120)],
            pattern("^v[0-9]{1}[.][0-9]{3}$"),
            "v1x001",
        ),
    },
)
def test_what_is_drafted(learn, schema, values, draft, flagged):
    learned = learn(tool(obj(x=schema)), cycle("x", values))
    assert learned.said == {"x": draft}
    assert "# Seen in 120 calls from 120 conversations." in learned.text
    assert not any(flags(learned.engine, {"x": value}) for value in values)
    assert flags(learned.engine, {"x": flagged})


@table(
    "name, schema, values",
    {
        "an open set": ("x", "string", random_ids("abcdefgh", 7)),
        "too many values were seen once": ("x", "string", [*TEAMS * 39, "pink", "teal", "grey"]),
        "sentences": ("x", "string", ["please call me back about this", "I moved house last week"]),
        "Chinese sentences": ("x", "string", ["请回电，谢谢", "我搬家了。"]),
        "named as free text": ("customerNotes", "string", TEAMS),
        "named as free text in Chinese": ("订单备注", "string", TEAMS),
        "people": ("first_name", "string", ["Ada", "Bo"]),
        "people in Chinese": ("收款人", "string", ["张三", "李四"]),
        "mail addresses": ("x", "string", ["a@example.com", "b@example.com"]),
        "phone numbers": ("x", "string", ["+86 138 0013 8000", "+86 139 0013 9000"]),
        "phone numbers as numbers": ("x", "integer", [13800138000, 13900139000]),
        "numeric ids": ("order_id", "integer", range(120)),
        "birthdays": ("dob", "string", [day(-9000), day(-9500)]),
        "secrets": ("password", "string", TEAMS),
        "one masked value": ("x", "string", [*TEAMS * 39, "red", "red", "4111 1111 1111 1111"]),
        "text that a list would change": ("x", "string", INVISIBLE),
        "booleans": ("x", "boolean", [True, False]),
        "mixed types": ("x", {}, ["red", 5]),
        "an enum": ("x", {"enum": [*TEAMS, "pink"]}, TEAMS),
        "an enum or null": ("x", {"anyOf": [{"enum": TEAMS}, {"type": "null"}]}, TEAMS),
        "the schema's bounds": ("x", {"type": "integer", "minimum": 1, "exclusiveMaximum": 10}, [1, 9]),
        "the schema's pattern": ("x", {"type": "string", "pattern": "^W"}, [f"W{n:04}" for n in range(120)]),
        "the schema's format": ("x", {"type": "string", "format": "ipv4"}, ["1.1.1.1", "8.8.8.8"]),
        "keys that the caller chose": ("x", {"type": "object"}, [{"ada": "red"}]),
    },
)
def test_what_gets_no_draft(learn, name, schema, values):
    learned = learn(tool(obj(**{name: schema})), cycle(name, values))
    assert "learned from: 120." in learned.text and learned.text.endswith("\nshared: []\n")


@table(
    "more, fields",
    {
        "nothing": ({}, ["n", "tags.*"]),
        "a field rule": ({"rules": [{"field": "n", "amount": {"max": 99}}]}, ["tags.*"]),
        "a rule that only warns": (
            {"rules": [{"field": "tags.*", "none_of": ["red"], "otherwise": "warn"}]},
            ["n"],
        ),
        "a requirement": ({"rules": [{"require": "n < 99"}]}, ["tags.*"]),
        "a requirement through a let": (
            {"let": {"m": "n * 2"}, "rules": [{"require": "m < 99"}]},
            ["tags.*"],
        ),
        "a requirement on items": ({"rules": [{"require": "all(t != 'x' for t in tags)"}]}, ["n"]),
        "a schema rule on the array": (
            {"rules": [{"field": "tags", "schema": {"items": {"enum": TEAMS}}}]},
            ["n"],
        ),
        "rules on its length": (
            {"rules": [{"field": "tags", "schema": {"maxItems": 5}}, {"require": "len(tags) < 9"}]},
            ["n", "tags.*"],
        ),
        "any text": ({"any_text": ["tags"]}, ["n"]),
        "sensitive since it was logged": ({"sensitive": ["tags", "n"]}, []),
    },
)
def test_what_the_rules_already_say(learn, more, fields):
    schema = obj("n", "tags", n="integer", tags={"type": "array", "items": {"type": "string"}})
    calls = [{"n": 3, "tags": TEAMS}] * 60
    later = tool(schema)
    later["tools"]["t"] |= more
    assert list(learn(tool(schema), calls, later=later).said) == fields


@table(
    "calls, conversation, options, drafted",
    {
        "enough": (59, str, [], True),
        "one short": (58, str, [], False),
        "a lower minimum": (20, str, ["--min-conversations", 20], True),
        "one busy conversation": (500, lambda n: "one", [], False),
        "a few that take turns": (500, lambda n: str(n % 10), [], False),
        "no ids": (59, lambda n: None, [], True),
    },
)
def test_evidence_is_counted_in_conversations(learn, calls, conversation, options, drafted):
    learned = learn(tool(obj(x="string")), cycle("x", TEAMS, calls), *options, conversation=conversation)
    assert bool(learned.said) == drafted
    assert ("fewer than 59 conversations" in learned.text) != drafted
    assert ("no conversation id" in learned.text) == (conversation(0) is None)


def test_a_busy_conversation_adds_no_value_and_stretches_no_bound(learn):
    calls = [{"x": "red", "n": 7}] * 400 + [{"x": "mine", "n": 10**n} for n in range(3, 8)] * 20
    learned = learn(tool(obj(x="string", n="integer")), calls, conversation=lambda n: str(min(n, 400)))
    assert learned.said == {"x": {"one_of": ["red"]}, "n": {"amount": {"min": 5, "max": 10}}}
    assert "mine" not in learned.text and "beyond these bounds: 1." in learned.text


def test_only_accepted_calls_count(learn):
    rules = tool(
        obj("state", x="string", state="string"),
        {"require": "state != 'bad'"},
        {"require": "state != 'held'", "otherwise": "confirm"},
        {"require": "state != 'odd'", "otherwise": "warn"},
    )
    learned = learn(rules, [{"x": state, "state": state} for state in ("good", "bad", "held", "odd")] * 40)
    assert learned.said == {"x": {"one_of": ["good", "odd"]}}


ITEMS = {"type": "array", "items": obj("n", n={"type": "integer", "maximum": 7})}
SEVEN = {"amount": {"min": 5, "max": 10}}


@table(
    "schema, more, call, said",
    {
        "JSON text": (obj(n="integer"), {}, '{"n": 7}', {"n": SEVEN}),
        "repaired JSON, too long for its correction": (
            obj(n="integer", note="string"),
            {},
            f"```json\n{{'n': 7, 'note': '{'word ' * 400}'}}```",
            {"n": SEVEN},
        ),
        "a type": (obj(n="integer"), {}, {"n": "7"}, {"n": SEVEN}),
        "a wrapper and a key": (obj("n", n="integer"), {}, {"arguments": {"N": "7"}}, {"n": SEVEN}),
        "a key with a dot": (obj(**{"a.n": "integer"}), {}, {"a.n": "7"}, {"a.n": SEVEN}),
        "a dropped item": (
            obj(all=ITEMS),
            {"drop_invalid_items": ["all"]},
            {"all": [{}, {"n": "7"}]},
            {"all.*.n": {"schema": {"minimum": 5}}},
        ),
        "a default, which rules see": (
            obj(x={"type": "string", "default": "red"}),
            {},
            {},
            {"x": {"one_of": ["red"]}},
        ),
        "one item in place of its array": (
            obj(x={"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
            {},
            {"x": "red"},
            {"x.*": {"one_of": ["red"]}},
        ),
    },
)
def test_it_learns_from_final_values(learn, schema, more, call, said):
    assert learn(tool(schema, **more), [call] * 60).said == said


def test_an_observed_call_counts_as_it_would_have_been_judged(learn):
    rules = tool(obj("ok", n="integer", ok="boolean"), {"require": "ok"}, mode="observe")
    assert learn(rules, [{"n": "7", "ok": True}, {"n": 900, "ok": False}] * 60).said == {"n": SEVEN}


def test_it_learns_what_an_alias_became(learn):
    rules = tool(obj(x="string"), {"field": "x", "one_of": [{"上海": ["沪"]}]})
    learned = learn(rules, cycle("x", ["沪", "上海"]), later=tool(obj(x="string")))
    assert learned.said == {"x": {"one_of": ["上海"]}}


@table(
    "schema, values",
    {
        "an entry": ("string", ["Acme", "other"]),
        "an alias, respelled": ("string", ["ZENITH", "other"]),
        "an entry among words": ("string", ["for Acme", "other"]),
        "an entry as a prefix": ("string", [f"Acme-{n:04}" for n in range(120)]),
        "a number": ("integer", [3, 4217]),
        "an entry's data": ("string", ["Vault", "other"]),
        "a blocked value": ("string", ["Umbra", "other"]),
    },
)
def test_private_entries_are_never_printed(learn, schema, values):
    rules = tool(obj(x=schema, y="string"), {"field": "y", "none_of": ["Umbra"], "otherwise": "log"})
    text = learn(
        rules,
        cycle("x", values),
        files={"lists/payees.yaml": "- Acme: {aliases: [Zenith], bank: Vault}\n- 4217: {bank: Vault}"},
    ).text
    assert [word for word in ("acme", "zenith", "4217", "umbra", "vault") if word in text.lower()] == []


def test_a_persons_id_gets_a_pattern_with_nothing_of_theirs_in_it(learn):
    learned = learn(tool(obj(user="string")), cycle("user", ["ada_1234", "bo_5678"]))
    assert learned.said == {"user": pattern("^[a-z]+_[0-9]{4}$")} and "ada" not in learned.text


@pytest.mark.parametrize("values", [ODD_TEXT[:12], ODD_TEXT[12:], ["e\u0301", "\n\u0301", "网"]])
def test_text_stays_exactly_that_text(learn, values):
    learned = learn(tool(obj(x="string")), cycle("x", values, len(values) * 30))
    assert learned.said == {"x": {"one_of": sorted(values)}}
    assert all(line.isprintable() for line in learned.text.split("\n"))
    comments = [line.lstrip("# ") for line in learned.text.split("\n") if line.endswith(": 30 conversations")]
    assert [json.JSONDecoder().raw_decode(comment)[0] for comment in comments] == sorted(values)
    assert not any(flags(learned.engine, {"x": value}) for value in values)


def test_a_window_needs_a_time_zone_and_comments_follow_the_language(learn):
    rules = tool(obj(x="string")) | {"settings": {"language": "zh"}}
    learned = learn(rules, cycle("x", [day(1), day(2)]))
    assert not learned.said and "需要先设置 settings.timezone" in learned.text


def test_ids_are_unique_and_a_second_run_adds_nothing(learn, run, tmp_path, log):
    rules = tool(
        obj(x="string", y="string", z="string"), {"id": "learned-x-values", "field": "z", "one_of": TEAMS}
    )
    engine = learn(rules, [{"x": TEAMS[n % 3], "y": f"W{n:04}"} for n in range(90)]).engine
    assert flags(engine, {"x": "pink", "y": "W"}) == ["learned-x-values-2", "learned-y-pattern"]
    assert run("learn", tmp_path / "rules", log).stdout.endswith("\nshared: []\n")


def test_the_command_takes_tools_plugins_and_standard_input(tmp_path, log):
    tools = [{"name": "t", "input_schema": obj(x="string", link="string")}]
    rules = {"tools": {"t": {"rules": [{"field": "link", "url": {}}]}}}
    write(tmp_path, {"rules.yaml": rules, "bare.yaml": {"tools": {"t": {}}}, "tools.json": tools})
    with Engine(tmp_path / "bare.yaml", tools=tools, log=log) as engine:
        for call in cycle("x", TEAMS):
            engine.check("t", call)
    options = "--tools", "tools.json", "--plugin", "callvet_plugins.url"
    done = callvet("learn", "rules.yaml", "-", *options, cwd=tmp_path, input=log.read_text() + '{"torn')
    assert (done.returncode, yaml.safe_load(done.stdout)["shared"][0]["tools"]) == (0, ["t"])
    assert "torn or unreadable: 1" in done.stderr
    for broken in ("rules.yaml", log), ("bare.yaml", "tools.json", *options):
        done = callvet("learn", *broken, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr


def row(number, arguments, corrections=()):
    return Row(number, NOW, "r", "t", arguments, "corrected", [], list(corrections), conversation=str(number))


@table(
    "arguments, correction",
    {
        "not JSON": ("{", None),
        "not an object": ([1], None),
        "NaN": ({"x": float("nan")}, None),
        "half a character": ({"x": "\ud800"}, None),
        "a path that is not there": ({"x": "a"}, {"path": "y.0.z", "reason": "type", "after": 1}),
        "a path into text": ({"x": "a"}, {"path": "x.0", "reason": "type", "after": 1}),
        "a key with no old name": ({"x": "a"}, {"path": "y", "reason": "key"}),
    },
)
def test_a_damaged_row_is_passed_over(tmp_path, arguments, correction):
    write(tmp_path, {"rules.yaml": tool(obj(x={}))})
    rows = [row(1, arguments, filter(None, [correction]))]
    assert "log: 1. Accepted, and learned from: 0." in learn_from_rows(
        load_rules(tmp_path, [], [])[0], rows, 4
    )


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "_REMEMBERED", 500)
    write(tmp_path, {"rules.yaml": tool(obj(x="string", n="integer", more="object"))})
    rules = load_rules(tmp_path, [], [])[0]

    def peak(count):
        rows = (row(n, {"x": f"W{n:06}", "n": n, "more": {str(n): 1}}) for n in range(count))
        tracemalloc.start()
        try:
            assert f"from {count:,} conversations" in learn_from_rows(rules, rows, 59)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) * 1.5 > peak(8000)


KEYS = [
    "x",
    "a.b",
    "a",
    "b",
    "*",
    "0",
    "",
    'q"',
    "k[0]",
    "城市",
    "a b",
    "a\nb",
    "no",
    ".x",
    "order_id",
    "\u202e",
]


def random_field(rng, depth):
    """A schema, and a function that makes a value for it."""
    kind = rng.choice(["text", "text", "number", "date", "id", *["array", "object", "object"] * (depth < 2)])
    if kind == "object":
        return random_object(rng, depth + 1)
    if kind == "array":
        item, make = random_field(rng, depth + 1)
        schema = {"type": "array", "items": item}
        return rng.choice([schema, {"anyOf": [schema, item]}]), lambda: [make(), make()]
    scale, far = rng.choice([1, -1, 0.01, 1e-9, 1e-300, 10**7, 10**30]), rng.choice([9, 400, 600_000])
    name, values = {
        "text": ("string", rng.sample([*ODD_TEXT, *INVISIBLE, "", "no", "No"], 3)),
        "number": (
            "integer" if type(scale) is int else "number",
            [scale * n for n in rng.sample(range(99), 3)],
        ),
        "date": ("string", [day(rng.randint(-far, far)) + rng.choice(["", "T10:00:00Z"]) for _ in range(3)]),
        "id": ("string", [f"{rng.choice(['#', 'ab-', 'x/', 'A.'])}{n}0000" for n in range(3)]),
    }[kind]
    extras = [{}, {}, {"default": values[0]}, {"default": "other"}]
    extras.append({"maxLength": 3} if name == "string" else {"minimum": 0})
    schema = {"type": rng.choice([name, [name, "null"], [name, "boolean"]]), **rng.choice(extras)}
    return rng.choice([schema, schema, {}]), lambda: rng.choice(values)


def random_object(rng, depth):
    fields = {key: random_field(rng, depth) for key in rng.sample(KEYS, 3 if depth else 6)}
    schema = {"type": "object", "properties": {key: schema for key, (schema, _) in fields.items()}}
    return schema, lambda: {key: make() for key, (_, make) in fields.items()}


def respelled(value):
    """What a rule that enforces would correct."""
    if isinstance(value, dict | list):
        return (
            {k: respelled(v) for k, v in value.items()} if type(value) is dict else [*map(respelled, value)]
        )
    return value.swapcase().replace("-", "/") if type(value) is str and len(value) != 3 else value


@pytest.mark.parametrize("seed", range(60))
def test_drafts_always_load_and_change_no_call_and_no_definition(learn, tmp_path, seed):
    rng = random.Random(seed)
    schema, make = random_object(rng, 0)
    name = rng.choice(["t", "t*", "t[1]", "NO", "工具"])
    tools = {name: {"parameters": schema, "risk": rng.choice(["low", "high"])}, "t1": {"parameters": obj()}}
    rules = {"settings": rng.choice([{"timezone": "Asia/Shanghai"}, {"language": "zh"}]), "tools": tools}
    calls = [make() for _ in range(50)]
    after = learn(rules, calls, "--min-conversations", 4).engine
    before = Engine(tmp_path / "rules/rules.yaml", state=":memory:")
    assert after.tools("openai") == before.tools("openai")
    for call in [*calls, *map(respelled, calls[:10]), *({key: ""} for key in calls[0])]:
        old, new = (engine.check(name, call, now=NOW) for engine in (before, after))
        assert (new.status, new.corrections, new.feedback()) == (old.status, old.corrections, old.feedback())
        if old.ok:
            assert new.arguments == old.arguments
            assert call not in calls or not flags(after, call, name)


@table(
    "draw",
    {
        "a long tail of values": lambda rng: (
            "v" + "abcdefghijklmnopqrstuvwxyz"[min(25, int(rng.expovariate(0.8)))]
        ),
        "a long tail of amounts": lambda rng: round(rng.lognormvariate(4, 1.5), 2),
        "a very long tail": lambda rng: int(rng.paretovariate(1)),
    },
)
def test_drafts_flag_at_most_one_new_conversation_in_a_hundred(tmp_path, draw):
    """On average over logs, those that support no draft included. One short log can give a worse draft."""
    rng, counts = random.Random(0), Counter()
    write(tmp_path, {"rules.yaml": tool(obj(x={}))})
    rules = load_rules(tmp_path, [], [])[0]
    for size in [59, 100, 300, 1000] * 8:
        text = learn_from_rows(rules, (row(n, {"x": draw(rng)}) for n in range(size)), 59)
        write(tmp_path, {"learned.yaml": text})
        engine = Engine(tmp_path, state=":memory:")
        counts.update(bool(flags(engine, {"x": draw(rng)})) for _ in range(500))
    assert 0 < counts[True] <= 0.01 * counts.total()


@needs_data
@pytest.mark.parametrize("domain", benchmark.DOMAINS)
def test_drafts_flag_few_good_tau_calls(domain):
    splits = (benchmark.one_split(DATA / "tau", domain, seed, False, 59) for seed in range(2))
    counts = sum(splits, Counter())
    assert counts["drafts"] and benchmark.share(counts, "allow") <= benchmark.MOST_GOOD_FLAGGED
