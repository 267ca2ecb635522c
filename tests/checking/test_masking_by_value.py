"""Card numbers and the passwords of URLs are masked under any key."""

import json
import random

import pytest

from callvet import Fail, rule
from callvet.checking.masking import Mask, shows_no_sign
from tests.support import obj, table, tool

MASK = Mask(None, (), has_secrets=False)
VISA = "4111111111111111"
MASKED = {
    "a database": ("postgres://app:hunter2@db.example/x", "postgres://app:***@db.example/x"),
    "no user": ("try redis://:hunter2@cache:6379 now", "try redis://:***@cache:6379 now"),
    "signs in the password": ("amqp://a@b.c:p/s#w@rd@host/a@b", "amqp://a@b.c:***@host/a@b"),
    "digits as the password": ("ftp://app:123456@host", "ftp://app:***@host"),
    "Visa": (f"pay with {VISA}.", "pay with ***."),
    "in groups": ("4111 1111 1111 1111 12/29", "*** 12/29"),
    "before its CVV": ("4111-1111-1111-1111 123", "*** 123"),
    "after another number": ("2024 4111 1111 1111 1111", "2024 ***"),
    "two": (f"{VISA} 5555555555554444", "*** ***"),
    "Mastercard's second series": ("2223003122003222", "***"),
    "American Express": ("3782 822463 10005", "***"),
    "Diners Club": ("30569309025904", "***"),
    "UnionPay in Chinese": ("请转到6205500000000000004谢谢", "请转到***谢谢"),
    "UnionPay in groups": ("6205 5000 0000 0000 004", "***"),
    "full width": ("４" + "１" * 15, "***"),
    "a number": (int(VISA), "***"),
    "a float": (float(VISA), "***"),
    "a key": ({VISA: 1}, {"***": 1}),
    "in JSON text": (f'{{"n": {VISA}}}', '{"n": "***"}'),
    "a code in prose": ("the verification code: 482913", "the verification code: ***"),
}
READABLE = {
    "a port": "https://host:8080/users/a@b.c",
    "a port and a query": "https://host:8080?to=a@b.c",
    "no password": "ssh://git@host:22/x",
    "an IPv6 host": "http://[2001:db8::1]/@ana",
    "a wrong check digit": "4111111111111112",
    "no issuer": "9111111111111110",
    "milliseconds": 1780000000004,
    "microseconds": "1780000000000006",
    "a date and time": "20260601093005",
    "an order number that starts with a date": "2606011234567891",
    "a barcode": "4006381333932",
    "a phone's IMEI": "490154203237518",
    "part of a longer number": f"{VISA}0000",
    "part of a hash": f"ab{VISA}cd",
    "a fraction": f"0.{VISA}",
}


@table("sent, shown", MASKED)
def test_masked(sent, shown):
    assert MASK({"a": sent}) == {"a": shown}
    assert not shows_no_sign({"a": sent})


@table("sent", READABLE)
def test_readable(sent):
    assert MASK({"a": sent}) == {"a": sent}


def test_the_quick_look_never_misses_what_the_mask_hides():
    rng, quick = random.Random(1), 0
    pieces = [VISA, "4111", "1111", " ", "-", "x://u", ":", "p", "@", "卡号", "token", "=", "0.", "\n"]
    for _ in range(3000):
        key, first, second = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(3))
        value = {key: [first, second]}
        if shows_no_sign(value):
            quick += 1
            assert MASK(value) == value
    assert quick > 500


@pytest.mark.parametrize("piece", ["://a:", "://a", "@", "://a:b@", "4", "4111 ", "x://a:b@c@"])
def test_long_text_is_read_in_one_pass(piece):
    """A pass for each character would take many minutes."""
    assert VISA not in MASK({"a": piece * 50_000 + f" @ and {VISA}"})["a"]


LOGGED = {
    "card_number": "8600 1234",
    "seed_phrase": "abandon ability able",
    "verification_code": "482913",
    "验证码": "482913",
    "url": "postgres://app:hunter2hunter2@db.example/x",
    "note": VISA,
}


@pytest.mark.parametrize("name", LOGGED)
@pytest.mark.parametrize("kind", ["string", "boolean"])
def test_neither_the_log_nor_the_verdict_has_it(load, tmp_path, name, kind):
    verdict = load(tool(obj(**{name: kind})), log=tmp_path / "log").check("t", {name: LOGGED[name]})
    log = (tmp_path / "log").read_text("utf-8")
    assert "***" in json.loads(log)["arguments"][name]
    assert LOGGED[name] not in f"{log}{verdict}{verdict.to_dict()}"


def test_the_context_and_a_plugins_words(load, tmp_path):
    @rule("tells")
    def tells():
        return lambda value, call: Fail(f"not {call.context['pays']} at {call.context['db']}")

    engine = load(tool(obj(a="string"), {"field": "a", "tells": {}}), plugins=[tells], log=tmp_path / "log")
    engine.check("t", {"a": "b"}, context={"pays": int(VISA), "db": LOGGED["url"]})
    row = json.loads((tmp_path / "log").read_text("utf-8"))
    assert row["context"] == {"pays": {"$": "masked"}, "db": {"$": "masked"}}
    assert row["problems"][0]["message"].startswith("not *** at postgres://app:***@db.example/x")
