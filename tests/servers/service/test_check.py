"""`/v1/check`: reading a body, and giving the library's verdict."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from callvet import lookup, rule
from callvet.servers.service import app
from callvet.servers.service.bodies import LONG_BODY
from callvet.servers.service.parsing import parse
from tests.servers.service.support import USER, check, codes, exactly, pay, release
from tests.support import obj, table, tool

shares_a_client = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
forms = pytest.mark.parametrize("form", [str, json.dumps], ids=["as an object", "as text"])


def post(client, body):
    return client.post("/v1/check", content=body.encode() if isinstance(body, str) else body)


def echo(client, arguments, name="echo"):
    response = post(client, f'{{"tool": "{name}", "arguments": {arguments}}}')
    assert response.status_code == 200, response.text
    return response


@table(
    "name, arguments, status",
    {
        "a pass": ("echo", {"value": "沪"}, "pass"),
        "a secret": ("echo", {"password": "hunter2"}, "pass"),
        "a corrected secret": ("Echo", {"pass_word": "hunter2"}, "corrected"),
        "no arguments": ("echo", None, "corrected"),
        "text in a fence": ("echo", "```json\n{'value': 1}\n```", "corrected"),
        "a rejection": ("pay", {"amount": -1}, "reject"),
        "an unknown tool": ("ekho", {}, "reject"),
        "a list": ("echo", [1], "reject"),
        "cut text": ("echo", '{"value": "a', "reject"),
    },
)
def test_the_answer_is_the_librarys_verdict_with_real_arguments(client, name, arguments, status):
    verdict, answer = client.engine.check(name, arguments), check(client, name, arguments)
    more = {"arguments": verdict.arguments, "user_message": verdict.user_message(), "id": answer["id"]}
    assert answer == verdict.to_dict() | more
    assert answer["status"] == status


def test_each_option_reaches_the_check(client):
    assert codes(check(client, "echo", {}, truncated=True)) == ["truncated"]
    assert [pay(client, 60, dry_run=dry)["ok"] for dry in (True, None, False)] == [True, True, False]
    assert check(client, "pay", {"amount": 60}, now="2027-01-31t16:00:00.5z")["ok"]  # February, in Shanghai
    assert check(client, "compare", {}, context={"role": "auditor", "a": 2, "b": 1})["ok"]
    assert codes(check(client, "compare", {})) == ["unknown_tool"]
    history = [{"role": "user", "content": "Cancel W1 \ud83d"}]  # cut by a client in the middle of an emoji
    body = {"tool": "cancel", "history": history}
    answers = [
        post(client, json.dumps(body | {"arguments": {"order": each}})).json() for each in ("W1", "W2")
    ]
    assert list(map(codes, answers)) == [[], ["not_seen"]]
    token = check(client, "wipe", {}, conversation="c1")["approval"]
    tries = [check(client, "wipe", {}, conversation=each, approved=token) for each in ("c2", "c1", "c1")]
    assert [each["status"] for each in tries] == ["confirm", "pass", "confirm"]


NUMBERS = [
    *("0.1", "12.50", "100.00", "5.0", "-0.0", "1234567890123456789", "123456789012345678901234567890"),
    *("0.12500000000000000000000", "1.10e-100", "0.30000000000000004"),
    *("0.1234567890123456789012345", "9007199254740993.5", "1.00000000000000000001", "4.9e-324"),
]


@forms
@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_numbers_come_back_as_they_were_written(connect, form, mode):
    client = connect(state=":memory:", mode=mode)
    for arguments in (
        *(f'{{"number":{number}}}' for number in NUMBERS),
        f'{{"numbers":[{",".join(NUMBERS)}]}}',
        '{"numbers":[0.1,0.10000000000000000000,0.10]}',  # which are one number
    ):
        assert f'"arguments":{arguments}' in echo(client, form(arguments)).text


corrected = table(
    "sent, expected",
    {
        "under a misspelt key": ('{"Number": X}', {"number": "X"}),
        "inside a wrapper": ('{"arguments": {"number": X}}', {"number": "X"}),
        "in repaired text": (json.dumps("{'number': X,}"), {"number": "X"}),
        "in a list that came as text": ('{"numbers": "[ X]"}', {"numbers": ["X"]}),
    },
)
JUST_OVER = "100.000000000000000001"


@corrected
@pytest.mark.parametrize("number", ["12.500", JUST_OVER])
def test_a_correction_keeps_the_digits(client, sent, expected, number):
    answer = exactly(echo(client, sent.replace("X", number)))
    assert answer["status"] == "corrected"
    assert json.dumps(answer["arguments"], default=str) == json.dumps(expected).replace("X", number)


@forms
@table(
    "schema, rules, number",
    {
        "past a maximum": ({"maximum": 100}, [], JUST_OVER),
        "under a minimum": ({"minimum": 100}, [], "99.999999999999999999"),
        "past an expression": ({}, [{"require": "n <= 100"}], JUST_OVER),
        "past a budget": ({}, [{"id": "b", "budget": {"sum": "n", "max": 100, "per": "month"}}], JUST_OVER),
        "for approval": ({}, [{"require": "n < 1", "otherwise": "confirm"}], JUST_OVER),
        "beside a choice": ({"enum": [100, 0.5]}, [], "0.50000000000000000001"),
    },
)
def test_a_number_that_would_be_rounded_is_refused_and_has_no_effect(connect, form, schema, rules, number):
    client = connect(tool(obj("n", n={"type": "number", **schema}), *rules), state=":memory:", inbox=True)
    body = f'{{"tool": "t", "conversation": "c", "arguments": {form(f"""{{"n": {number}}}""")}}}'
    answer = post(client, body).json()
    assert (answer["status"], answer["proposed"], answer["approval"]) == ("reject", None, None)
    assert "n: This has too many digits" in answer["feedback"]
    assert client.get("/v1/approvals").json() == []
    assert client.engine.stats()["statuses"]["reject"] == 1
    assert check(client, "t", {"n": 100}, conversation="c")["status"] in ("pass", "confirm")


@pytest.mark.parametrize("cap", ["100.0", "100.0000000000000000001"])
@pytest.mark.parametrize(
    "rule", [{"require": "n <= cap"}, {"field": "n", "schema": {"maximum": 1}, "when": "n > cap"}]
)
def test_two_numbers_that_are_one_float_are_not_taken_for_equal(connect, rule, cap):
    client = connect(tool(obj("n", "cap", n="number", cap="number"), rule), state=":memory:")
    answer = post(client, f'{{"tool": "t", "arguments": {{"n": {JUST_OVER}, "cap": {cap}}}}}').json()
    assert (answer["status"], set(codes(answer))) == ("reject", {"invalid_json"})


def test_a_number_that_would_be_rounded_uses_no_approval(client):
    token = check(client, "wipe", {"size": 100.0})["approval"]
    body = f'{{"tool": "wipe", "approved": "{token}", "arguments": {{"size": {JUST_OVER}}}}}'
    assert post(client, body).json()["status"] == "reject"
    assert check(client, "wipe", {"size": 100.0}, approved=token)["ok"]


def test_long_digits_in_a_text_are_only_text(client):
    answer = exactly(echo(client, f'{{"Number": 1e2, "value": "{JUST_OVER}"}}'))
    assert answer["arguments"] == {"number": 100, "value": JUST_OVER}
    answer = exactly(echo(client, '{"number": "1\\u0030\\u0030.5", "value": "100.50000000000000000001"}'))
    assert answer["arguments"]["number"] == Decimal("100.5")


def test_observe_mode_passes_every_digit_and_says_what_enforcing_would_do(connect):
    rules = tool(obj(number={"type": "number", "maximum": 100}))
    body = f'{{"tool": "t", "arguments": {{"number": {JUST_OVER}}}}}'
    answer = exactly(post(connect(rules, state=":memory:", mode="observe"), body))
    assert answer["arguments"] == {"number": Decimal(JUST_OVER)}
    assert codes(answer["observed"]) == ["invalid_json"]


@forms
def test_rules_judge_the_digits_that_were_sent(client, form):
    assert not echo(client, form('{"amount": 1.0000000000000000001}'), "pay").json()["ok"]
    assert '"proposed":{"size":12.50}' in echo(client, form('{"size": 12.50}'), "wipe").text


@table(
    "a, b",
    {
        "long decimals": ("0.10000000000000000001", "0.1"),
        "19-digit integers": ("1234567890123456789", "1234567890123456788"),
        "an integer and a long decimal": ("9007199254740993.5", "9007199254740993"),
    },
)
def test_context_is_exact(client, a, b):
    body = '{"tool": "compare", "arguments": {}, "context": {"role": "auditor", "a": %s, "b": %s}}'
    assert [codes(post(client, body % pair).json()) for pair in ((a, b), (b, a), (a, a))] == [
        [],
        ["not_met"],
        ["not_met"],
    ]


@forms
@table(
    "arguments, expected",
    {
        "a key repeated with another value": ('{"value": 1, "value": 2}', ["invalid_json"]),
        "a key repeated with the same value": ('{"value": 1, "value": 1}', []),
        "NaN": ('{"value": NaN}', ["invalid_json"]),
        "infinity": ('{"value": 1e999}', ["invalid_json"]),
        "a number that would become 0": ('{"value": 1e-999}', ["invalid_json"]),
        "half of a surrogate pair": ('{"value": "\\ud800"}', ["invalid_json"]),
        "a NUL": ('{"value": "\\u0000"}', ["invalid_json"]),
        "70 levels": ('{"value": ' + "[" * 70 + "]" * 70 + "}", ["too_big"]),
        "300 levels": ('{"value": ' + "[" * 300 + "]" * 300 + "}", ["too_big"]),
        "9,000 digits": ('{"value": ' + "9" * 9000 + "}", ["too_big"]),
        "an enormous exponent": ('{"value": 1e' + "9" * 30 + "}", ["too_big"]),
        "5 MB": ('{"value": "' + "a" * 5_000_000 + '"}', ["too_big"]),
    },
)
def test_what_is_wrong_with_the_arguments_gets_a_verdict(client, form, arguments, expected):
    answer, verdict = echo(client, form(arguments)).json(), client.engine.check("echo", arguments)
    assert (codes(answer), answer["feedback"]) == (expected, verdict.feedback())


def test_half_of_a_surrogate_pair_in_the_raw_text_or_the_name_gets_a_verdict(client):
    assert codes(echo(client, json.dumps('{"value": "\ud800"}')).json()) == ["invalid_json"]
    assert codes(echo(client, "{}", "\\ud800").json()) == ["unknown_tool"]


def test_observe_mode_hands_back_whatever_is_json(connect):
    client = connect(state=":memory:", mode="observe")
    answer = check(client, "pay", {"amount": -1})
    assert (answer["arguments"], answer["observed"]["status"]) == ({"amount": -1}, "reject")
    assert echo(client, '{"value": "\\ud800"}').json()["arguments"] == {"value": "\ud800"}
    assert (
        b'"arguments":{"value":1e999}'
        in client.post("/v1/check", content=b'{"tool":"echo","arguments":{"value":1e999}}').content
    )
    assert codes(echo(client, '{"value": NaN}').json()) == ["invalid_json"]


def with_tool(rest):
    return '{"tool": "pay", "arguments": {"amount": 100}, ' + rest + "}"


@table(
    "body, message",
    {
        "nothing": ("", "must be one JSON object"),
        "a list": ("[]", "must be one JSON object"),
        "a form": ("tool=pay", "must be one JSON object"),
        "cut short": ('{"tool": "pay"', "line 1, column 15"),
        "a trailing comma": ('{"tool": "pay",\n}', "line 2, column 1"),
        "two objects": ('{"tool": "pay"}{}', "line 1, column 16"),
        "GBK": ('{"tool": "转账"}'.encode("gbk"), "UTF-8"),
        "no tool": ("{}", '"tool" is missing'),
        "a null tool": ('{"tool": null}', '"tool" is missing'),
        "a tool that is a number": ('{"tool": 1}', '"tool" must be text'),
        "a misspelt key": (with_tool('"dryRun": true'), 'Did you mean "dry_run"?'),
        "a misspelt key that is null": (with_tool('"dry_rum": null'), 'Did you mean "dry_run"?'),
        "an unknown key": (with_tool('"executing": true'), "Its keys are: tool, arguments, context"),
        "a key that is no text": (with_tool('"\\ud800\\n": 1'), "is not a key"),
        "a repeated key": (with_tool('"dry_run": true, "dry_run": false'), '"dry_run" is given twice'),
        "repeated arguments": (with_tool('"arguments": {}'), '"arguments" is given twice'),
        "a repeated key in context": (with_tool('"context": {"a": 1, "a": 2}'), '"a" is given twice'),
        "true as text": (with_tool('"dry_run": "true"'), "must be true or false"),
        "true as 1": (with_tool('"truncated": 1'), "must be true or false"),
        "context as text": (with_tool('"context": "{}"'), "must be an object"),
        "NaN in context": (with_tool('"context": {"a": NaN}'), "NaN"),
        "infinity in context": (with_tool('"context": {"a": 1e999}'), "out of range"),
        "too many digits in context": (with_tool('"context": {"a": ' + "9" * 9000 + "}"), "out of range"),
        "too many decimals in context": (with_tool('"context": {"a": 0.' + "9" * 9000 + "}"), "out of range"),
        "an offset that does not exist": (with_tool('"now": "2027-01-04T10:00:00+08:75"'), "with its offset"),
        "a deep context": (with_tool('"context": {"a": ' + "[" * 100_000), "too deeply"),
        "very deep arguments": ('{"tool": "pay", "arguments": ' + "[" * 100_000, "too deeply"),
        "a time with no offset": (with_tool('"now": "2027-01-04T10:00:00"'), "with its offset"),
        "a day that does not exist": (with_tool('"now": "2027-02-30T10:00:00Z"'), "with its offset"),
        "the first year": (with_tool('"now": "0001-01-01T00:00:00+14:00"'), "1970"),
        "the last year": (with_tool('"now": "9999-12-31T23:59:59-14:00"'), "8999"),
        "approved as true": (with_tool('"approved": true'), '"approved" must be text'),
        "history as an object": (with_tool('"history": {}'), "must be a list"),
        "a message of no format": (with_tool('"history": [{"user": "a"}, {"x": 1}]'), "item 1"),
    },
)
def test_a_malformed_body_says_why_and_spends_nothing(client, body, message):
    response = post(client, body)
    assert (response.status_code, response.json()["error"]) == (400, "bad_request")
    assert message in response.json()["message"]
    assert client.engine.stats()["calls"] == 0


def test_an_option_in_the_query_is_refused(client):
    response = client.post("/v1/check?dry_run=true", json={"tool": "pay", "arguments": {"amount": 1}})
    assert (response.status_code, client.engine.stats()["calls"]) == (400, 0)


def test_a_byte_order_mark_and_spaces_change_nothing(client):
    assert post(client, '\ufeff\r\n{ "tool" : "echo" ,\t"arguments" : { } }\r\n').json()["status"] == "pass"


def test_errors_are_in_the_rules_language(connect):
    client = connect(tool(obj(), settings={"language": "zh"}))
    assert post(client, "{}").json()["message"] == '缺少 "tool"。'


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_of_a_body_is_capped(client, chunked):
    for size, status in (app.BODY_BYTES, 200), (app.BODY_BYTES + 1, 413):
        body = b'{"tool": "echo"}'.ljust(size)
        response = client.post("/v1/check", content=iter([body[:9], body[9:]]) if chunked else body)
        assert response.status_code == status
    assert "16,777,216" in response.json()["message"]


def test_too_many_values_are_refused_before_they_are_parsed(client):
    response = post(client, '{"tool": "echo", "history": [' + "[]," * 500_000)
    assert response.status_code == 413 and "1,000,000 values" in response.json()["message"]


@pytest.mark.parametrize("conversation", ["c", "c" * LONG_BODY], ids=["a short body", "a long body"])
def test_async_lookups_are_awaited(connect, conversation):
    @lookup("stock")
    async def stock():
        return 3

    client = connect(tool(obj("n", n="integer"), {"require": "n <= stock()"}), plugins=[stock])
    assert [check(client, "t", {"n": n}, conversation=conversation)["ok"] for n in (3, 4)] == [True, False]


def test_a_long_body_spends_once_and_can_be_released(client):
    first = pay(client, 100, conversation="c" * LONG_BODY)
    assert (first["ok"], pay(client, 1)["ok"]) == (True, False)
    assert release(client, first["id"]) and pay(client, 100)["ok"]


def test_other_requests_are_answered_while_a_long_call_is_judged(connect):
    started, answered = threading.Event(), threading.Event()

    @rule("held")
    def held():
        def wait(value, call):
            started.set()
            assert answered.wait(10)

        return wait

    client = connect(tool(obj("a", a="string"), {"field": "a", "held": {}}), plugins=[held])
    with ThreadPoolExecutor() as pool:
        long = pool.submit(check, client, "t", {"a": "a" * LONG_BODY})
        assert started.wait(10) and client.get("/healthz").status_code == 200
        answered.set()
        assert long.result()["status"] == "pass"


def test_a_fault_of_our_own_is_logged_without_the_request(client, monkeypatch, caplog):
    async def broken(tool, arguments):
        raise KeyError(arguments)

    monkeypatch.setattr(client.engine, "acheck", broken)
    response = client.post("/v1/check", json={"tool": "echo", "arguments": {"value": "hunter2"}})
    assert (response.status_code, response.json()["error"]) == (500, "internal_error")
    assert "KeyError" in caplog.text and "hunter2" not in caplog.text + response.text


def values(texts, keys):
    leaves = (
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
    )
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=10)


@settings(max_examples=50)
@given(
    st.dictionaries(st.text() | st.just("arguments"), values(st.text(), st.text())),
    st.sampled_from([None, 1]),
)
def test_both_ways_of_parsing_agree(data, indent):
    body = json.dumps(data, indent=indent).encode()
    for quick in True, False:
        found = parse(body, quick)
        if not isinstance(data.get("arguments", ""), str):
            found["arguments"] = json.loads(found["arguments"])
        assert found == data


@shares_a_client
@given(st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?(e-?[0-9]{1,2})?", fullmatch=True)))
def test_no_number_changes_its_value(client, numbers):
    answer = exactly(echo(client, f'{{"numbers": [{",".join(numbers)}]}}'))
    assert answer["arguments"]["numbers"] == list(map(Decimal, numbers))


MESSAGE_WORDS = (
    "role user assistant tool type content text tool_use tool_result id name tool_calls function parts result "
    "method params jsonrpc functionResponse toolResult status user_id a b auditor arguments \ud800"
)
WORDS = st.sampled_from(MESSAGE_WORDS.split())
ANYTHING = values(WORDS, WORDS)


@shares_a_client
@given(
    st.sampled_from(["pay", "wipe", "cancel", "compare"]),
    st.fixed_dictionaries(
        {"context": st.dictionaries(WORDS, ANYTHING), "history": st.lists(ANYTHING, max_size=2)},
        optional={"conversation": WORDS, "approved": WORDS},
    ),
)
def test_no_context_or_history_breaks_it(inbox, name, options):
    body = {"tool": name, "arguments": {"amount": 1} if name == "pay" else {}, **options}
    assert post(inbox, json.dumps(body)).status_code in (200, 400)
    assert inbox.get("/v1/approvals").status_code == 200


def test_a_deep_context_that_parses_breaks_nothing(connect, tmp_path):
    client = connect(state=":memory:", inbox=True, log=tmp_path / "log")
    for levels in (150, 400, 900):
        context = json.dumps(USER).replace('"u1"', "[" * levels + "]" * levels)
        assert post(client, f'{{"tool": "wipe", "arguments": {{}}, "context": {context}}}').status_code == 200
