"""An approver sees everything that will run, except declared secrets."""

import json

import pytest

from tests.support import obj, table, tool

SHOWN = {
    "a key that only ends like a secret": {"pix_key": "ana@example.com"},
    "tokens to swap": {"from_token": "WETH", "to_token": "USDC"},
    "a near miss": {"pasword": "abc", "secret_santa": "Ana"},
    "a command substitution": {"command": "TOKEN=$(./wipe.sh) make deploy"},
    "a statement": {"sql": "SET password = hunter2; DROP TABLE orders"},
    "JSON in free text": {"body": '{"password": "abc"}'},
    "a memo that names the payee": {"payee": "ACCT-666", "memo": "ref token=ACCT-666"},
    "a destination card": {"card_number": "4111111111111111", "卡号": "6200000000000005"},
    "a URL": {"url": "https://bank.example:x@evil.example/"},
}
CARD = obj(number="string", brand="string")
RULES = {
    "tools": {
        "pay": {
            "parameters": obj(to="string", card=CARD, extra="object", token={"enum": ["ETH", "BTC"]}),
            "sensitive": ["card.number"],
        },
        "later": {"parameters": obj(action="object"), "rules": [{"field": "action", "tool_call": {}}]},
        "guarded": {
            "parameters": obj(action="object"),
            "sensitive": ["action.arguments.to"],
            "rules": [{"field": "action", "tool_call": {}}],
        },
    }
}
SENT = {"to": "1234", "card": {"number": "1234", "brand": "visa"}}
SEEN = {"to": "1234", "card": {"number": "***", "brand": "visa"}}


def later(arguments, name="pay"):
    return {"action": {"name": name, "arguments": arguments}}


HIDDEN = {
    "a sensitive path, but not its repeat": ("pay", SENT, SEEN, {"1234"}),
    "undeclared keys": ("pay", {"extra": {"number": "1"}, "cc": "2"}, None, set()),
    "a value of the enum, and a switch": ("pay", {"token": "ETH", "extra": {"pin": True}}, None, set()),
    "whole names": (
        "pay",
        {"extra": {"apiKey": "a", "密码": 7, "X-Api-Key": "c", "more": [{"access_token": "d"}]}},
        {"extra": {"apiKey": "***", "密码": "***", "X-Api-Key": "***", "more": [{"access_token": "***"}]}},
        {"a", "7", "c", "d"},
    ),
    "an inner call": ("later", later(SENT), later(SEEN), {"1234"}),
    "an inner call as text": ("later", later(json.dumps(SENT)), later(json.dumps(SEEN)), {"1234"}),
    "text with no secret is as it was": ("later", later('{"to":  "a"}'), None, set()),
    "two calls deep": (
        "later",
        later(json.dumps(later(SENT)), "later"),
        later(json.dumps(later(SEEN)), "later"),
        {"1234"},
    ),
    "broken text for a tool with secrets": ("later", later('{"card": {'), later("***"), {'{"card": {'}),
    "paths of both tools": ("guarded", later(SENT), later({**SEEN, "to": "***"}), {"1234"}),
}


@table("sent", SHOWN)
def test_the_request_shows(load, sent):
    verdict = load(tool(obj(**dict.fromkeys(sent, "string")), risk="critical")).check("t", sent)
    assert verdict.user_message().splitlines()[-len(sent) :] == [
        f"- {key.replace('_', ' ')}: {json.dumps(value)}" for key, value in sent.items()
    ]


@table("name, sent, seen, secrets", HIDDEN)
def test_only_declared_secrets_are_hidden(load, name, sent, seen, secrets):
    mask = load(RULES).rules.tools[name].mask
    assert mask.for_approver(sent) == (seen or sent)
    assert set(mask.declared_secrets(sent)) == secrets


@pytest.mark.parametrize(
    ("value", "path", "seen"),
    [("1234", ("to",), "1234"), ("1234", ("card", "number"), "***"), (SENT["card"], ("card",), SEEN["card"])],
)
def test_a_part_of_a_call(load, value, path, seen):
    tools = load(RULES).rules.tools
    assert tools["pay"].mask.for_approver(value, path) == seen
    assert tools["later"].mask.within(later(SENT)).for_approver(value, ("action", "arguments", *path)) == seen


def test_one_item_in_place_of_its_array(load):
    codes = {"type": ["array", "string"], "items": {"type": "string"}}
    mask = load(tool(obj(codes=codes), sensitive=["codes.*"])).rules.tools["t"].mask
    assert [mask.for_approver({"codes": sent})["codes"] for sent in ("a", ["a"])] == ["***", ["***"]]
