"""One caller is never shown another's data, or a tool that is hidden from them."""

import json
import random

import pytest

from callvet import Engine, LoadError, Toolbox, lookup
from callvet.schemas.tool_names import FORMATS
from tests.support import NOW, obj, outcome, table, tool, write
from tests.toolbox.providers import response

ORDER = obj("order", "amount", order="string", amount="number", store="string", payee="string")
OWN = {
    "id": "own",
    "require": "record != null and record.tenant == context.tenant",
    "message": "No such order.",
}
PAID = {"id": "paid", "require": "record.status == 'paid'", "message": "It is {record.status}."}
TOTAL = {"id": "total", "field": "amount", "amount": {"max": "record.total"}}
TOTAL["message"] = "The total is {record.total}."
NAMES = ["refund", "purge_orders", "purge.users", "later"]


def world(chance):
    """Two tenants. Each has a cap, stores, blocked payees and an order."""
    return {
        name: {
            "cap": chance.randrange(10, 900),
            "stores": [f"store-{chance.randrange(100)}" for _ in range(3)],
            "blocked": [f"payee-{chance.randrange(5)}"],
            "order": {
                "tenant": name,
                "status": chance.choice(["paid", "lost"]),
                "total": chance.randrange(900),
            },
        }
        for name in ("north", "south")
    }


def service(folder, tenants, hidden_tools):
    rules = [
        OWN,
        PAID,
        {"field": "amount", "amount": {"max": 700}, "message": "Too much for an order of {record.total}."},
        TOTAL,
        {"field": "amount", "amount": {"max": "values.caps[context.tenant]"}},
        {"field": "store", "one_of": "context.stores"},
        {"field": "payee", "none_of": "context.blocked"},
        {"id": "day", "budget": {"sum": "amount", "max": 1000, "per": "day", "by": "context.tenant"}},
    ]
    tools = {
        "refund": {"parameters": ORDER, "let": {"record": "find(order)"}, "rules": rules},
        "later": {"parameters": obj(job="object"), "rules": [{"field": "job", "tool_call": {}}]},
        "audit": {"parameters": obj(), "when": "context.role == 'auditor'"},
    }
    if hidden_tools:
        admin = {"parameters": obj("id", id="string"), "when": "context.role == 'admin'"}
        tools |= dict.fromkeys(NAMES[1:3], admin)
    caps = {name: tenant["cap"] for name, tenant in tenants.items()}
    write(folder, {"rules.yaml": {"settings": {"timezone": "UTC"}, "values": {"caps": caps}, "tools": tools}})
    find = lookup("find")(lambda order: tenants[order]["order"] if order in tenants else None)
    return Engine(folder, plugins=[find], state=":memory:")


def call(chance):
    name = chance.choice([*NAMES, "refund", "refund", "later"])
    if chance.random() < 0.3:
        name = chance.choice([name.upper(), name[:-1], name.replace(".", "_"), f"functions.{name}"])
    if name == "later":
        return name, {"job": dict(zip(("name", "arguments"), call(chance), strict=True))}
    arguments = {"order": chance.choice(["north", "south"]), "amount": chance.randrange(1, 900)}
    more = {"store": f"store-{chance.randrange(100)}", "payee": f"payee-{chance.randrange(5)}"}
    return name, arguments | {key: value for key, value in more.items() if chance.random() < 0.2}


def context_of(tenants, name):
    return {"tenant": name, "role": "agent"} | {key: tenants[name][key] for key in ("stores", "blocked")}


@pytest.mark.parametrize("seed", range(12))
def test_nothing_that_a_caller_sees_depends_on_another_tenant_or_a_hidden_tool(tmp_path, seed):
    """Two services differ only in the other tenant's data and traffic, and in having the hidden tools at all."""
    chance = random.Random(seed)
    first = world(chance)
    second = first | {"south": world(chance)["south"]}
    engines = service(tmp_path / "a", first, True), service(tmp_path / "b", second, False)
    context = context_of(first, "north")
    for format in FORMATS:
        for strict in False, True:
            assert len({json.dumps(e.tools(format, strict=strict, context=context)) for e in engines}) == 1
    sessions = [
        Toolbox(e, {"refund": lambda **_: "ok"}, retries=999).session(context=context) for e in engines
    ]
    codes = set()
    for _ in range(80):
        engines[0].check(*call(chance), context=context_of(first, "south") | {"role": "admin"}, now=NOW)
        name, arguments = call(chance)
        verdicts = [engine.check(name, arguments, context=context, now=NOW) for engine in engines]
        assert seen(verdicts[0]) == seen(verdicts[1]), (name, arguments)
        replies = [session.run(response("anthropic", (name, arguments))).replies for session in sessions]
        assert len({each[0]["content"][0]["content"] for each in replies}) == 1
        codes |= {problem.code for problem in verdicts[0].problems}
    assert {"unknown_tool", "not_met"} <= codes


def seen(verdict):
    problems = [problem.to_dict() | {"source": ""} for problem in verdict.problems]
    return verdict.to_dict() | {"revision": "", "problems": problems}, verdict.user_message()


@table(
    "rules, order, expected",
    {
        "a later requirement": ([OWN, PAID], "south", ["own"]),
        "a later field rule, though those run first": ([OWN, TOTAL], "south", ["own"]),
        "one that only its message reads": ([OWN, TOTAL | {"amount": {"max": 5}}], "south", ["own"]),
        "a later warning": ([OWN, PAID | {"otherwise": "warn"}], "south", ["own"]),
        "the caller's own record": ([OWN, PAID], "north", ["paid"]),
        "a rule on another answer": (
            [OWN, {"id": "other", "require": "find('x') == null"}],
            "south",
            ["own", "other"],
        ),
        "a rule with no lookup": ([OWN, {"id": "small", "require": "amount < 5"}], "south", ["own", "small"]),
    },
)
def test_later_rules_say_nothing_of_a_refused_record(load, rules, order, expected):
    find = lookup("find")(lambda order: {"tenant": order, "status": "lost", "total": 7})
    engine = load(tool(ORDER, *rules, let={"record": "find(order)"}), plugins=[find])
    verdict = engine.check("t", {"order": order, "amount": 9}, context={"tenant": "north"})
    assert [problem.rule for problem in verdict.problems] == expected


@table(
    "when, context, exists",
    {
        "true": ("context.role == 'admin'", {"role": "admin"}, True),
        "false": ("context.role == 'admin'", {"role": "agent"}, False),
        "no context": ("not has(context.guest)", None, False),
        "it cannot be worked out": ("context.role != 'guest'", {}, False),
        "a switch among the values": ("values.on", None, True),
        "on a list": ("context.user in lists.admins", {"user": "Rene"}, True),
        "nearly on a list": ("context.user in lists.admins", {"user": "René."}, False),
    },
)
def test_a_tool_exists_only_when_its_condition_holds(load, when, context, exists):
    engine = load(tool(obj(), when=when, values={"on": True}), {"lists/admins.txt": "Rene\n"})
    assert outcome(engine.check("t", {}, context=context)) == ({} if exists else "unknown_tool")
    session = Toolbox(engine, {"t": print}).session(context=context)
    assert len(engine.tools("openai", context=context)) == len(session.tools("openai")) == exists


@table(
    "require",
    {
        "an allowlist": "name in lists.names",
        "an allowlist under two negations": "not any(n not in lists.names for n in [name])",
        "an allowlist in a let": "listed",
        "an allowlist in two lets": "not unlisted",
        "a blocklist in a let": "not listed",
        "a blocklist in two lets": "unlisted",
        "a blocklist": "name not in lists.names",
        "a blocklist that is counted": "len([n for n in [name] if n in lists.names]) == 0",
    },
)
def test_another_spelling_gets_past_neither_kind_of_list(load, require):
    lets = {"listed": "name in lists.names", "unlisted": "not listed"}
    engine = load(
        tool(obj("name", name="string"), {"require": require}, let=lets), {"lists/names.txt": "Rene\n"}
    )
    assert not engine.check("t", {"name": "René"})
    assert engine.check("t", {"name": "Other"}).ok != engine.check("t", {"name": "RENE"}).ok


@pytest.mark.parametrize("when", ["amount > 1", "find('x') != null", "has(args.order)"])
def test_a_tools_condition_cannot_read_the_call(load, when):
    with pytest.raises(LoadError, match="can read only context"):
        load(tool(ORDER, when=when), plugins=[lookup("find")(print)])


def test_a_strangers_record_and_no_record_get_the_same_verdict(load):
    find = lookup("find")({"south": {"tenant": "south", "total": 7, "skus": ["zz-1"]}}.get)
    rules = OWN, {"field": "store", "one_of": "record.skus"}, TOTAL
    engine = load(tool(ORDER, *rules, let={"record": "find(order)"}), plugins=[find])
    calls = ({"order": order, "amount": 9, "store": "ZZ 1"} for order in ("south", "none"))
    first, second = (engine.check("t", call, context={"tenant": "north"}).to_dict() for call in calls)
    assert first == second and [problem["rule"] for problem in first["problems"]] == ["own"]


@pytest.mark.parametrize("item", ["context.blocked", "context.user.id"])
def test_an_expression_inside_a_list_is_a_mistake_in_rules_as_data_too(item):
    with pytest.raises(LoadError, match=item):
        Engine(tool(ORDER, {"field": "payee", "none_of": [item]}))
