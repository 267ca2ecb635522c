"""A planted secret appears in no output, and ordinary values are left alone."""

import json
import logging

import pytest
from click.testing import CliRunner

from callvet import Engine
from callvet.checking.masking import CallScrubber, Mask, is_secret_name
from callvet.cli import main
from tests.support import needs_data, obj, rows, tool, write

S = "Zq7xK9wv"
N = 4716938205
CARD = obj(number={"type": "string", "maxLength": 20}, brand={"enum": ["visa"]}, code="integer")
PAY = obj(
    "amount",
    amount="integer",
    card={**CARD, "maxProperties": 2},
    note="string",
    mode="string",
    meta="object",
    wallet={"type": "object", "additionalProperties": obj("limit", limit="integer")},
)
PLUGINS = """
import json
from callvet import Fail, lookup, rule

@rule("talks")
def talks():
    def check(value, call):
        number = call.arguments.get("card", {}).get("number")
        if value == "raise":
            raise ValueError(f"bad card {number}")
        return {
            "message": Fail(f"{number!r} or {str(number).upper()} is wrong"),
            "dump": Fail(json.dumps(call.arguments)),
            "suggest": Fail("wrong", suggestions=[number, {"a": [f"x{number}"]}], choices=[number]),
            "context": Fail(f"tried {call.context.get('api_key')}"),
        }.get(value)
    return check

@lookup("bank")
def bank(number, mode):
    if mode == "down":
        raise ConnectionError(f"no route to /cards/{number}")
    return {"echo": f"card {number}", "token": "Zq7xK9wv", "ok": False, number: True}
"""


def when(mode, require, **more):
    return {"when": f"mode == '{mode}'", "require": require, **more}


RULES = {
    "tools": {
        "pay": {
            "parameters": PAY,
            "sensitive": ["card.number", "card.code", "wallet"],
            "rules": [
                {"field": "mode", "talks": {}},
                when("hole", "false", message="{card.number} {lower(card.number)} {card} {args}"),
                when("sum", "false", message="Code {card.code}."),
                when("shown", "has(card.number) and card.number == 'x'"),
                when("host", "context.api_key == context.db.url", message="{context.api_key} {context.db}"),
                when(
                    "bank",
                    "has(card.number) and bank(card.number, mode).ok",
                    message="{bank(card.number, mode)}",
                ),
                when("key", "bank(context.api_key, mode).ok"),
                when("down", "has(card.number) and bank(card.number, mode).ok"),
                when("ask", "false", otherwise="confirm"),
            ],
        },
        "strict": {"parameters": PAY, "sensitive": ["card.number"], "risk": "high"},
        "lax": {"parameters": PAY, "sensitive": ["card.number"], "risk": "low"},
        "login": {"parameters": obj(user="string", password={"type": "string", "minLength": 12})},
        "pick": {"parameters": obj(code={"enum": ["celsius", "kelvin"]}, n="integer"), "sensitive": ["code"]},
        "later": {"parameters": obj(action="object"), "rules": [{"field": "action", "tool_call": {}}]},
        "plain": {"parameters": obj(q="string", n="integer", items="array")},
    }
}
CONTEXT = {"api_key": S, "db": {"url": f"db://x?password={S}"}}


def paying(**more):
    return {"amount": 1, "card": {"number": S}, **more}


def later(name, arguments, key="arguments"):
    return {"action": {"name": name, key: arguments}}


CALLS = {
    "valid": ("pay", paying()),
    "valid text": ("pay", json.dumps(paying())),
    "bytes": ("pay", json.dumps(paying()).encode()),
    "invalid": ("pay", {"amount": 1, "card": {"number": S * 5}}),
    "corrected number": ("pay", {"amount": 1, "card": {"number": N}}),
    "corrected float": ("pay", {"amount": 1, "card": {"code": float(N)}}),
    "suggested repair": ("strict", {"amount": 1, "card": {"number": N}}),
    "misspelt key": ("pay", {"amount": 1, "card": {"numbr": S}}),
    "misspelt parent": ("pay", {"amount": 1, "crad": {"number": S}}),
    "renamed key": ("pay", {"amount": 1, "Card": {"Number": S}}),
    "dropped key": ("lax", {"amount": 1, "pan": S}),
    "misplaced in a free mapping": ("pay", {"amount": 1, "meta": {"card_number": S}}),
    "misspelt tool": ("pya", paying()),
    "repaired tool": ("functions.PAY", paying()),
    "call in the name": (f'pay(card="{S}")', {}),
    "call in the debris": (f'pay<|x|>{{"number": "{S}"}}', {"amount": 1}),
    "reported parent": ("pay", {"amount": 1, "card": {"number": S, "brand": "visa", "code": N}}),
    "parent in an array": ("pay", {"amount": 1, "card": [{"number": S}]}),
    "parent as its value": ("pay", {"amount": 1, "card": S}),
    "parent as a number": ("pay", {"amount": 1, "card": N}),
    "parent in another field": ("pay", {"amount": {"card": {"number": S}}}),
    "JSON string": ("pay", {"amount": 1, "card": json.dumps({"number": S})}),
    "JSON string, suggested": ("strict", {"amount": 1, "card": json.dumps({"number": S})}),
    "double encoding": ("pay", json.dumps(json.dumps(paying()))),
    "fenced": ("pay", f"```json\n{json.dumps(paying())}\n```"),
    "fenced, suggested": ("strict", f"```json\n{json.dumps(paying())}\n```"),
    "Python literal": ("pay", str(paying())),
    "no parse": ("pay", f'{{"card": {{"number" "{S}"}}}}'),
    "repeated key": ("pay", f'{{"card": {{"number": "{S}"}}, "card": {{}}}}'),
    "cut off": ("pay", json.dumps(paying())[:-3]),
    "truncated": ("pay", json.dumps(paying()), {"truncated": True}),
    "an array of arguments": ("pay", [1, S]),
    "not JSON": ("pay", {"card": {"number": S, "x": {S}}, "amount": float("nan")}),
    "too big": ("pay", json.dumps(paying(note="x" * 2**22))),
    "wrapper": ("pay", {"arguments": paying()}),
    "wrapper of text": ("pay", {"input": json.dumps(paying())}),
    "odd wrapper": ("pay", {"payload": paying()}),
    "wrapper, refused": ("strict", {"arguments": paying()}),
    "nested call": ("later", later("pay", paying(amount="x"))),
    "nested call, corrected": ("later", later("pay", {"amount": 1, "card": {"number": N}})),
    "nested call as text": ("later", later("pay", json.dumps(paying(amount="1")))),
    "nested call, dropped key": ("later", later("lax", {"amount": 1, "pan": S})),
    "nested call, misspelt tool": ("later", later("pya", paying())),
    "nested call, misspelt key": ("later", later("pay", paying(), "args")),
    "nested twice": ("later", later("later", later("pay", {"amount": 1, "card": {"number": S * 5}}))),
    "holes": ("pay", paying(mode="hole")),
    "a number in a hole": ("pay", {"amount": 1, "mode": "sum", "card": {"code": N}}),
    "a condition's values": ("pay", paying(mode="shown")),
    "plugin message": ("pay", paying(mode="message")),
    "plugin message, escaped": ("pay", {"amount": 1, "mode": "dump", "card": {"number": f'é"{S}'}}),
    "plugin suggestions": ("pay", paying(mode="suggest")),
    "plugin exception": ("pay", paying(mode="raise")),
    "not in an enum": ("pick", {"code": S}),
    "lookup": ("pay", paying(mode="bank")),
    "lookup exception": ("pay", paying(mode="down")),
    "lookup by context": ("pay", {"amount": 1, "mode": "key"}),
    "context in holes": ("pay", {"amount": 1, "mode": "host"}),
    "context in a plugin message": ("pay", {"amount": 1, "mode": "context"}),
    "approval": ("pay", paying(mode="ask")),
    "repeated in another field": ("pay", paying(note=f"charge {S} now")),
    "a key under a secret": ("pay", {"amount": 1, "wallet": {str(N): {"limit": "x"}}}),
    "a word as a key under a secret": ("pay", {"amount": 1, "wallet": {S: {}}}),
    "a key under a secret, corrected": ("pay", {"amount": 1, "wallet": {S: {"limit": "5"}}}),
    "a secret as an unknown key": ("pay", {"amount": 1, "card": {str(N): ""}}),
    "by name": ("login", {"user": "a", "password": S}),
    "by name, under any other": ("login", {"user": "a", "pw": S}),
    "by name, undeclared": ("plain", {"pasword": S, "n": {"apiKey": S}}),
    "by name, in a JSON string": ("plain", {"n": json.dumps({"token": S})}),
    "by name, in escapes": ("plain", json.dumps({"密码": S})[:-1]),
    "by name, with a space": ("plain", json.dumps({"ssh key": S})),
    "by name, in prose": ("plain", {"n": f"my API key: {S} thanks"}),
    "by name, in Chinese prose": ("plain", {"n": "很长" * 60 + f"我的密码：{S}"}),
    "by name, in a URL": ("plain", {"n": f"https://x.test/?access_token={S}&a=1"}),
    "by name, in markup": ("plain", f'<parameter name="password">{S}</parameter>'),
    "by name, in a key": ("plain", {f"password={S}": 1}),
    "by name, as a label": ("plain", {"n": [{"name": "Authorization", "value": S}]}),
}


def leaks(text):
    return [line for line in text.splitlines() if S.lower() in line.lower() or str(N) in line]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("masking")
    write(home, {"rules/rules.yaml": RULES, "masking_plugins.py": PLUGINS})
    return home


def open_engine(home, log):
    names = {}
    exec(compile(PLUGINS, "plugins", "exec"), names)
    return Engine(home / "rules", plugins=[names["talks"], names["bank"]], log=log)


@pytest.mark.parametrize("name", CALLS)
def test_a_planted_secret_is_in_no_output(name, home, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "callvet")
    tool, arguments, *options = CALLS[name]
    engine = open_engine(home, tmp_path / "log")
    verdict = engine.check(tool, arguments, context=CONTEXT, **dict(*options))
    log = (tmp_path / "log").read_text("utf-8")
    outputs = [verdict, verdict.to_dict(), verdict.feedback(), verdict.user_message(), engine.stats()]
    assert json.loads(log)["status"] == verdict.status
    assert leaks("\n".join([*map(str, outputs), log, caplog.text])) == []
    assert "***" in log
    assert "a check failed" not in caplog.text


def test_a_planted_secret_is_in_no_command_output(home, tmp_path):
    log, calls, page = tmp_path / "log", tmp_path / "calls", tmp_path / "page.html"
    engine = open_engine(home, log)
    usable = [call[:2] for name, call in CALLS.items() if name not in ("bytes", "not JSON", "too big")]
    for name, arguments in usable * 3:
        engine.check(name, arguments, context=CONTEXT, conversation="c")
    calls.write_text(
        "\n".join(json.dumps({"tool": t, "arguments": a, "context": CONTEXT}) for t, a in usable)
    )
    write(tmp_path, {"other.yaml": {"tools": {"other": {"parameters": obj()}}}})
    plugin = ["--plugin", home / "masking_plugins.py"]
    for command, expected in [
        (["check", home / "rules", calls, *plugin], "corrected"),
        (["replay", tmp_path / "other.yaml", log, "--examples", 999], "no tool named"),
        (["report", log, "--html", page, "--top", 999, "--min-count", 1], "card.number"),
    ]:
        for more in [], ["--json"]:
            output = CliRunner().invoke(main, [*map(str, command), *more], catch_exceptions=False).output
            assert expected in output
            assert leaks(output) == []
    assert leaks(page.read_text("utf-8")) == []


@pytest.mark.parametrize(
    ("tool", "arguments", "shown"),
    [
        ("pay", paying(note="hi"), {"amount": 1, "card": {"number": "***"}, "note": "hi"}),
        ("pay", {"amount": 1, "meta": {"colour": "red"}}, None),
        ("plain", {"q": "I forgot my password, help", "items": [{"key": "a", "value": 1}]}, None),
        ("plain", {"q": '{"a":  "b"}', "items": [{"reset_password": True, "max_tokens": 5}]}, None),
        ("plain", {"q": "login with password=abc ok"}, {"q": "login with password=***"}),
        ("plain", {"q": '{"a": 1, "token": "abc"}'}, {"q": '{"a": 1, "token": "***"}'}),
        ("later", later("plain", {"q": "a"}), None),
        ("later", later("pay", paying()), later("pay", {"amount": 1, "card": {"number": "***"}})),
    ],
)
def test_only_the_secret_is_masked(tool, arguments, shown, home):
    verdict = open_engine(home, None).check(tool, arguments)
    assert verdict.arguments == arguments
    assert verdict.to_dict()["arguments"] == (shown or arguments)


def test_feedback_quotes_ordinary_values_beside_a_secret(home):
    verdict = open_engine(home, None).check("later", later("pay", paying(amount="lots")))
    assert verdict.problems[0].message == '"lots" is the wrong type. Send an integer.'


def test_nothing_near_a_secret_is_suggested(home):
    assert open_engine(home, None).check("pick", {"code": "celsious"}).problems[0].suggestions == ()


def test_the_stars_are_never_suggested(home):
    verdict = open_engine(home, None).check("strict", str(paying()))
    assert (verdict.problems[0].code, verdict.problems[0].suggestions) == ("invalid_json", ())


SECRET_NAMES = (
    "password Passwd pasword passwrod db_password api_key apiKey APIKEY X-Api-Key api_kye client_secret"
)
SECRET_NAMES += (
    " secert token tokne access_token refreshToken Authorization cvv pin private_key 密码 ｐａｓｓｗｏｒｄ"
)
SECRET_NAMES += " card_number cardNo creditCardNumber cc_number seed_phrase mnemonic recovery_phrase otp_code"
SECRET_NAMES += (
    " verification_code smsCode one_time_code 2fa_code totp 验证码 短信验证码 卡号 银行卡号 助记词 私钥"
)
PLAIN_NAMES = "key keyword max_tokens page_token next_token sort_key issue_key passport secretary shipping"
PLAIN_NAMES += " password_length secret_name token_type public_key author private select security monkey"
PLAIN_NAMES += " promo_code zip_code country_code code seed random_seed card card_type gift_card_id phrase"
PLAIN_NAMES += " card_number_last4 scorecard_number confirmation_code credit_card_7815826 验证码长度 卡号类型"


@pytest.mark.parametrize("name", [*SECRET_NAMES.split(), *PLAIN_NAMES.split()])
def test_names(name):
    assert is_secret_name(name) == (name in SECRET_NAMES.split())


@needs_data
@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_real_calls_are_not_masked(domain):
    mask = Mask(None, (), has_secrets=False)
    assert [
        row["id"] for row in rows(f"tau/{domain}/calls.jsonl") if mask(row["arguments"]) != row["arguments"]
    ] == []


def test_any_number_of_secrets_is_kept_out_of_text():
    screen = CallScrubber({f"{number:04}-secret" for number in range(5000)} | {"ab"}, {})
    for text in "it was 0000-secret.", "it was 4999-SECRET.", "it was ab.":
        assert screen.text(text) in ("***", "it was ***.")
    assert screen.text("nothing about them") == "nothing about them"


@pytest.mark.parametrize("piece", ["a", "\\", "a ", "a:", "token=", '{"', "\\u0041", " "])
def test_long_text_is_masked_in_one_pass(piece):
    """A pass for each character would take many minutes."""
    text = piece * 30_000 + f" password: {S}"
    for value in text, {"q": text}, {"q": "{" + text}:
        assert S not in str(Mask(None, (), has_secrets=False)(value))


def test_a_callback_that_quotes_a_rejected_call_is_not_logged(load, caplog):
    def tell(verdict):
        raise ValueError(verdict.feedback())

    load({"tools": {"t": {"parameters": obj(n="integer")}}}, on_verdict=tell).check("t", {"n": S})
    assert "on_verdict failed" in caplog.text
    assert leaks(caplog.text) == []


@pytest.mark.parametrize("sensitive", ["rows.2.id", "rows.*.id"])
def test_items_of_one_array_are_told_apart(load, sensitive):
    item = obj(id="string", name="string", value="string", token={"enum": ["ETH", "BTC"]})
    engine = load(tool(obj(rows={"type": "array", "items": item}), sensitive=[sensitive]))
    sent = [{"id": f"id-{n}", "name": "pin" if n == 3 else "a", "value": f"v{n}"} for n in range(5)]
    shown = engine.check("t", {"rows": sent}).to_dict()["arguments"]["rows"]
    assert [row["id"] == "***" for row in shown] == [n == 2 or "*" in sensitive for n in range(5)]
    assert [row["value"] for row in shown] == ["v0", "v1", "v2", "***", "v4"]


@pytest.mark.parametrize(
    "last", [1, 4111111111111111, {"password": S}, f"token={S}", json.dumps({"密码": S})]
)
def test_a_long_array_sent_as_text(load, last):
    sent = [*range(5000), last]
    verdict = load(tool(obj(a="array"), risk="high")).check("t", {"a": json.dumps(sent)})
    assert verdict.problems[0].suggestions == ((sent,) if last == 1 else ())
    assert leaks(str(verdict.to_dict())) == []


def test_what_a_secret_was_corrected_from_stays_out_of_other_messages(load):
    parameters = obj(account="string", size={"enum": ["small", "large"]})
    alias = {"field": "account", "one_of": [{"main": ["hunter22"]}]}
    engine = load(tool(parameters, alias, sensitive=["account"]))
    verdict = engine.check("t", {"account": "hunter22", "size": "hunter22"})
    assert [problem.path for problem in verdict.problems] == ["size"]
    assert "hunter22" not in repr(verdict) + verdict.feedback()
