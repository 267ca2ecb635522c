"""No message gets round the check, however it is written."""

import json
import random
from decimal import Decimal

from tests.servers.proxy.support import RULES, call, notification, request, said
from tests.support import table

BAD = '{"name": "pay", "arguments": {"amount": 500}}'


def message(members):
    return ('{"jsonrpc": "2.0", ' + members + "}").encode()


@table(
    "line, code",
    {
        "a notification": (message(f'"method": "tools/call", "params": {BAD}'), -32600),
        "a null id": (message(f'"id": null, "method": "tools/call", "params": {BAD}'), -32600),
        "an id that is true": (message(f'"id": true, "method": "tools/call", "params": {BAD}'), -32600),
        "a batch": (b"[%b]" % message(f'"id": 1, "method": "tools/call", "params": {BAD}'), -32600),
        "two methods": (
            message(f'"id": 1, "method": "tools/call", "method": "ping", "params": {BAD}'),
            -32600,
        ),
        "Method": (message(f'"id": 1, "method": "ping", "Method": "tools/call", "params": {BAD}'), -32600),
        "Method in a response": (
            message(f'"id": 1, "result": 1, "METHOD": "tools/call", "params": {BAD}'),
            -32600,
        ),
        "a NUL in a key": (
            message(f'"id": 1, "method\\u0000x": "tools/call", "method": "a", "params": {BAD}'),
            -32600,
        ),
        "a long s": (message(f'"id": 1, "method": "tools/call", "params": {{}}, "paramſ": {BAD}'), -32600),
        "a method in capitals": (message(f'"id": 1, "method": "Tools/Call ", "params": {BAD}'), -32600),
        "a method in a list": (message(f'"id": 1, "method": ["tools/call"], "params": {BAD}'), -32600),
        "params by position": (message('"id": 1, "method": "tools/call", "params": ["pay", {}]'), -32602),
        "a name in a list": (json.dumps(call(["pay"], {})).encode(), -32602),
        "Name": (json.dumps(call("read", {}, Name="secret")).encode(), -32600),
        "Arguments": (json.dumps(call("pay", {}, Arguments={"amount": 500})).encode(), -32600),
        "two amounts": (
            json.dumps(call("pay", {"amount": 5})).replace("5}", '5, "amount": 500}').encode(),
            -32600,
        ),
        "two messages on a line": (json.dumps(request("ping")).encode() * 2, -32700),
        "NaN": (json.dumps(call("pay", {"amount": float("nan")})).encode(), -32700),
        "a vast exponent": (message('"id": 1, "method": "a", "params": [1e99999999999999999999]'), -32700),
        "not UTF-8": (message('"id": 1, "method": "tools/call"').replace(b"/", b"\xff/"), -32700),
        "deep nesting": (b"[" * 100_000, -32700),
        "a cursor of the server's": (json.dumps(request("tools/list", {"cursor": ""})).encode(), -32602),
    },
)
def test_it_is_refused_and_nothing_reaches_the_server(connect, line, code):
    client = connect()
    before = len(client.raw)
    assert (said(client.ask(line)), client.raw[before:]) == (code, [])


def test_an_escaped_method_and_arguments_as_text_are_still_checked(connect):
    client = connect()
    assert said(client.ask(message(f'"id": 1, "method": "tools\\/c\\u0061ll", "params": {BAD}'))).startswith(
        "refused"
    )
    assert said(client.ask(call("pay", '{"amount": 500}'))).startswith("refused")
    assert said(client.ask(call("pay", '{"amount": 5}'))) == "ran"
    assert [each["arguments"] for each in client.script.calls()] == [{"amount": 5}]


def test_an_id_cannot_be_used_twice_at_once(connect):
    client = connect()
    client.send(hanging := call("act", {"how": "hang"}))
    assert said(client.ask(request("ping", id=hanging["id"]))) == -32600


def test_a_batch_is_split_in_the_revision_that_has_them(connect):
    client = connect(RULES, "2025-03-26")
    good, bad = call("pay", {"amount": 5}), call("pay", {"amount": 500})
    replies = {each["id"]: said(each) for each in client.ask([good, notification("x"), bad, [bad]])}
    assert (replies.pop(good["id"]), replies.pop(bad["id"])[:7], replies) == (
        "ran",
        "refused",
        {None: -32600},
    )
    assert client.script.calls() == [good["params"]]


def _mangled(rng, value):
    """JSON text in which keys may be respelt, repeated or dropped, and values replaced."""
    if rng.random() < 0.04:
        value = rng.choice(
            [None, True, 500, "500", 1e3, "tools/call", "secret", [value], {}, "\ud800", "bob"]
        )
    if isinstance(value, list):
        return f"[{', '.join(_mangled(rng, item) for item in value)}]"
    if not isinstance(value, dict):
        return json.dumps(value)
    pairs = [pair for pair in value.items() for _ in range(rng.choices([0, 1, 2], [1, 30, 2])[0])]
    spelt = [(rng.choices([key, key.upper(), f"{key}_"], [40, 1, 1])[0], member) for key, member in pairs]
    rng.shuffle(spelt)
    return "{" + ", ".join(f"{json.dumps(key)}: {_mangled(rng, member)}" for key, member in spelt) + "}"


def _as_a_lax_server_reads(raw):
    """The last of each key wins, whatever its case or separators."""
    loosely = lambda pairs: {key.lower().strip("_"): value for key, value in pairs}  # noqa: E731
    return json.loads(raw, object_pairs_hook=loosely, parse_float=Decimal)


def test_whatever_is_sent_the_server_gets_only_allowed_calls_and_each_request_one_reply(connect):
    rng, client = random.Random(7), connect(RULES, "2025-03-26")
    client.script.result = lambda method, params, own=client.script.result: (
        own(method, params) if method == "tools/list" else {"content": []}
    )
    for _ in range(1500):
        arguments = {"amount": rng.choice([5, 100, 100.5, 500, "7"]), "to": rng.choice(["bob", "BOB", "eve"])}
        sent = call(rng.choice(["pay", "pay", "pay", "secret"]), arguments)
        text = _mangled(rng, [sent] if rng.random() < 0.2 else sent)
        client.send(text.encode())
        client.settle()
        assert len(client.inbox) <= 1 and '"code": -32603' not in json.dumps(client.inbox, default=str), text
        parsed = json.loads(text)
        assert client.inbox or not (isinstance(parsed, dict) and {"id", "method"} <= parsed.keys()), text
        client.inbox.clear()
    calls = [
        each["params"]
        for each in map(_as_a_lax_server_reads, client.raw)
        if each.get("method") == "tools/call"
    ]
    assert len(calls) > 100
    for each in calls:
        arguments = each.get("arguments", {})
        assert (
            each["name"] == "pay"
            and arguments.get("amount", 0) <= 100
            and arguments.get("to", "bob") == "bob"
        )
