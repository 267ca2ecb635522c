"""The log only watches."""

import json

import pytest

from callvet import Fail, Toolbox, rule
from tests.support import callvet, obj, table, tool, write

AMOUNT = obj("amount", amount="number")


class Account(dict):
    pass


@rule("frozen_account")
def frozen_account():
    return lambda value, call: Fail("is frozen") if type(call.context["account"]) is Account else None


def plan(name, cap):
    return {"properties": {"plan": {"const": name}, "cap": {"type": "number", "default": cap}}}


PLANS = {"context": {"properties": {"account": {"anyOf": [plan("free", 100), plan("pro", 1000)]}}}}


@pytest.mark.parametrize("logged", [False, True])
@table(
    "rules, context, status",
    {
        "a default from one branch of a union": (
            tool(AMOUNT, {"require": "amount <= context.account.cap"}, settings=PLANS),
            {"account": {"plan": "pro"}},
            "pass",
        ),
        "the host's own type": (
            tool(AMOUNT, {"field": "amount", "frozen_account": True}),
            {"account": Account()},
            "reject",
        ),
    },
)
def test_a_verdict_is_the_same_with_a_log(load, tmp_path, caplog, rules, context, status, logged):
    engine = load(rules, plugins=[frozen_account], log=tmp_path / "log" if logged else None)
    assert engine.check("t", {"amount": 500}, context=context).status == status
    assert not caplog.records


def replayed(folder, log):
    return json.loads(callvet("replay", folder, log, "--json").stdout)


def test_only_the_items_that_were_read_are_logged_from_a_long_list(load, folder, tmp_path):
    def rules(condition):
        return tool(AMOUNT, {"require": condition})

    orders = [{"cap": 9, "note": "unread"}] * 100_000
    load(rules("amount <= context.orders[-1].cap"), log=tmp_path / "log").check(
        "t", {"amount": 5}, context={"orders": orders}
    )
    logged = json.loads((tmp_path / "log").read_text())["context"]
    assert logged == {"orders": {"$": "list", "length": 100_000, "is": {"99999": {"cap": 9}}}}
    write(folder, {"rules.yaml": rules("amount * 2 <= context.orders[-1].cap and len(context.orders) > 1")})
    assert replayed(folder, tmp_path / "log")["changes"]["newly_rejected"] == 1
    write(folder, {"rules.yaml": rules("amount <= context.orders[0].cap")})
    assert replayed(folder, tmp_path / "log")["cannot_judge"] == 1


def test_a_log_line_holds_no_raw_control_character(load, tmp_path):
    odd = "a\x9b\u202e\u2028\x85b"
    load(tool(obj(to="string")), log=tmp_path / "log").check("t", {"to": odd})
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert line.isascii() and json.loads(line)["arguments"] == {"to": odd}


def test_replay_does_not_take_a_stored_cause_for_a_change(load, folder, tmp_path):
    session = Toolbox(load(tool(obj(), risk="high"), log=tmp_path / "log"), {"t": lambda: 1 / 0}).session()
    assert [session.run({"name": "t"}).next for _ in range(2)] == ["continue", "confirm"]
    write(folder, {"rules.yaml": tool(obj(), risk="high", description="Edited.")})
    found = replayed(folder, tmp_path / "log")
    assert (found["changed"], list(found["reasons"])) == (0, ["approval"])
