from email.utils import formataddr, getaddresses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import LoadError
from tests.plugins.support import assert_passes, assert_refused, rules
from tests.support import obj, table, tool

DOMAINS = ["example.com", "*.corp.example", "bücher.example", "xn--fsqu00a.example", "kiosk.example"]
DOMAIN, FORM, PLAIN, LINE = "not at an allowed domain", "Write each address as", "not a plain", "on one line"


@pytest.fixture
def engine(load):
    return load(rules("email", DOMAINS))


@table(
    "value",
    {
        "capitals": "Mira.Holt@EXAMPLE.COM",
        "apostrophe and tag": "o'neil+2026/q1=x@example.com",
        "spaces around": "  mira@example.com ",
        "angle brackets alone": "<mira@example.com>",
        "name": "Mira Holt <mira@example.com>",
        "name with dots": "Dr. M. O'Holt-Ruiz<mira@example.com>",
        "Chinese name": "张三（财务部） <zhang@example.com>",
        "comma in a quoted name": '"Holt, Mira" <mira@example.com>, li@example.com',
        "escaped quotes in a name": r'"Mira \"M\" Holt" <mira@example.com>',
        "the address as its own name": '"mira@example.com" <mira@example.com>',
        "comment after": "mira@example.com\t(Sales, EU)",
        "comment in a name": "Mira (Sales) <mira@example.com>",
        "semicolons": "a@example.com; b@example.com;",
        "group": "Sales: a@example.com, B <b@example.com>;, c@example.com",
        "below a wildcard": "a@eu.mail.corp.example",
        "international domain": "a@BÜCHER.example",
        "its xn-- form": "a@xn--bcher-kva.example",
        "listed in its xn-- form": "张三@例子.example",
        "quoted local part": '"mira holt"@example.com',
    },
)
def test_accepted(engine, value):
    assert_passes(engine, value)


@table(
    "value, words",
    {
        "second of a list": ("a@example.com, b@partner.test", "Address 2 is " + DOMAIN),
        "longer label": ("a@notexample.com", DOMAIN),
        "below an exact domain": ("a@mail.example.com", DOMAIN),
        "the wildcard's own name": ("a@corp.example", DOMAIN),
        "domain as the local part": ("example.com@partner.test", DOMAIN),
        "allowed address as the name": ('"a@example.com" <b@partner.test>', DOMAIN),
        "in a group": ("Team: a@example.com, b@partner.test;", DOMAIN),
        "Cyrillic": ("a@exаmple.com", DOMAIN),
        "no accent": ("a@bucher.example", DOMAIN),
        "Kelvin sign": ("a@\u212aiosk.example", PLAIN),
        "full width": ("a@ｅxample.com", PLAIN),
        "ideographic dot": ("a@example。com", PLAIN),
        "zero width": ("a@exam\u200bple.com", PLAIN),
        "trailing dot": ("a@example.com.", PLAIN),
        "the wildcard itself": ("a@*.corp.example", PLAIN),
        "address literal": ("a@[192.0.2.1]", PLAIN),
        "percent route": ("b%partner.test@example.com", PLAIN),
        "bang route": ("partner.test!b@example.com", PLAIN),
        "full-width @ in the local part": ("b＠partner.test@example.com", PLAIN),
        "like an option": ("-oQx@example.com", PLAIN),
        "two dots": ("a..b@example.com", PLAIN),
        "long local part": ("a" * 65 + "@example.com", PLAIN),
        "two @": ("b@partner.test@example.com", FORM),
        "@ in a quoted local part": ('"b@partner.test"@example.com', FORM),
        "source route": ("<@partner.test:a@example.com>", FORM),
        "space between": ("b@partner.test a@example.com", FORM),
        "full-width comma between": ("b@partner.test，a@example.com", FORM),
        "unquoted address as the name": ("b@partner.test <a@example.com>", FORM),
        "a list inside a name": ('"x, b@partner.test, y" <a@example.com>', FORM),
        "brackets inside a name": ('"<b@partner.test>" <a@example.com>', FORM),
        "address in a comment": ("a@example.com (b@partner.test)", FORM),
        "two in brackets": ("<a@example.com><b@partner.test>", FORM),
        "unquoted comma in a name": ("Holt, Mira <a@example.com>", FORM),
        "open quote": ('"Mira <a@example.com>', FORM),
        "mailto": ("mailto:a@example.com", FORM),
        "empty group": ("undisclosed-recipients:;", FORM),
        "no domain": ("mira", FORM),
        "another header": ("a@example.com\r\nBcc: b@partner.test", LINE),
        "line separator in a name": ("A\u2028Bcc <a@example.com>", LINE),
        "control character": ("b@partner.test\x01@example.com", LINE),
        "encoded word": ("=?utf-8?q?b=40partner.test=2C?=@example.com", LINE),
        "huge": ("a@example.com," * 2000, "at most"),
    },
)
def test_refused(engine, value, words):
    assert_refused(engine, value, words)


def test_empty_text_is_left_out_if_it_may_be(load):
    engine = load(
        tool(
            obj("to", to="string", cc="string"),
            {"field": "to", "email": True},
            {"field": "cc", "email": True},
        )
    )
    assert engine.check("t", {"to": "a@example.com", "cc": ""}).arguments == {"to": "a@example.com"}
    assert "at least one" in engine.check("t", {"to": ""}).feedback()


def test_with_no_domains_any_whole_address_passes(load):
    engine = load(rules("email", True))
    assert_passes(engine, "a@partner.test")
    assert_refused(engine, "root@localhost", PLAIN)


@table(
    "to, status",
    {
        "all allowed": (["a@example.com", "B <b@example.com>, c@example.com"], "pass"),
        "none": ([], "pass"),
        "one outside": (["a@example.com", "b@partner.test"], "reject"),
        "nested": ([["b@partner.test"]], "reject"),
    },
)
def test_an_array(load, to, status):
    assert (
        load(tool(obj(to="array"), {"field": "to", "email": DOMAINS})).check("t", {"to": to}).status == status
    )


@table("reveal", {"private": False, "revealed": True})
def test_a_staff_list_is_shown_only_if_revealed(load, reveal):
    engine = load(
        rules("email", {"domains": "partners"}, lists={"partners": {"reveal": reveal}}),
        {"lists/partners.txt": "@Acme.example\n*.globex.example\n"},
    )
    assert_passes(engine, "a@acme.example, b@eu.globex.example")
    assert ("globex" in engine.check("t", {"value": "a@partner.test"}).feedback()) == reveal


def test_a_bad_entry_is_a_mistake_in_its_own_file(load):
    with pytest.raises(LoadError, match=r"(?s)partners\.txt:2.*is not a domain"):
        load(rules("email", "partners"), {"lists/partners.txt": "acme.example\njo@acme.example\n"})


def test_the_standard_library_finds_only_allowed_addresses_in_whatever_passes(engine):
    pieces = st.sampled_from(
        ["a@example.com", "<a@example.com>", "b@partner.test", "Ann", '"', *' ,;:<>()"\\@']
    )
    passed = set()

    @settings(max_examples=2000)
    @given(
        st.lists(pieces, max_size=5),
        st.sampled_from(["a@example.com", "<a@example.com>"]),
        st.lists(pieces, max_size=2),
    )
    def agree(before, middle, after):
        value = "".join([*before, middle, *after])
        if engine.check("t", {"value": value}):
            passed.add(value)
            assert all(address.endswith("@example.com") for _, address in getaddresses([value]) if address)

    agree()
    assert len(passed) > 20


def test_whatever_the_standard_library_writes_passes(engine):
    @given(st.lists(st.text("Ab .,;:'\"()<>[]\\-", max_size=8), min_size=1, max_size=3))
    def passes(names):
        assert_passes(engine, ", ".join(formataddr((name, "a@example.com")) for name in names))

    passes()
