import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet.history.history import History

FOUND = {
    "in a sentence": ("W123", "Please cancel W123."),
    "letter case": ("w123", "cancel W123"),
    "a hash in the text": ("W123", "cancel #W123, thanks"),
    "a hash in the value": ("#W123", "cancel W123"),
    "chinese": ("W123", "取消订单W123吧"),
    "chinese, with a hash": ("#W123", "取消订单＃Ｗ１２３吧"),
    "chinese digits only": (123, "取消订单123吧"),
    "a chinese name": ("张伟", "请转账给张伟五百元"),
    "a chinese list of ids": ("102", "订单101，102，103"),
    "a chinese list with its own comma": ("W2", "订单W1、W2。"),
    "japanese": ("A-77", "注文A-77をキャンセル"),
    "half-width kana": ("カタカナ", "ｶﾀｶﾅです"),
    "korean": ("W123", "주문 W123을 취소"),
    "grouped": (1200, "Send $1,200.00 now"),
    "grouped, no point": (1200.0, "Send 1,200."),
    "grouped, as text": ("1200.00", "Send 1,200"),
    "wide and grouped": (1200, "转１，２００元"),
    "a fraction": (98.7, "Total: 98.70"),
    "ten thousands": (15000, "转1.5万元"),
    "after a currency": (1200, "转RMB1200"),
    "before a currency": (1200, "pay 1200USD"),
    "negative": (-5, "it is -5 today"),
    "after a dash in a list": (5, "- 5"),
    "in a list": ("W2", "W1,W2"),
    "between slashes": ("LGA", "from JFK/LGA"),
    "an address": ("bob@x.com", "Write to <Bob@X.com>."),
    "an address in chinese": ("bob@x.com", "发给bob@x.com吧"),
    "an address with an apostrophe": ("o'brien@x.com", "to o'brien@x.com"),
    "a possessive": ("Alice", "Alice’s inbox"),
    "several words": ("Le Marais Boutique", "at 'Le Marais\n  Boutique' in Paris"),
    "an accent, decomposed": ("Café", "Cafe\u0301"),
    "a scheme in the value": ("https://www.a.com/", "see www.a.com!"),
    "a scheme in the text": ("a.com/x?y=1", "see (http://a.com/x?y=1)."),
    "a link in chinese": ("https://a.com/x", "请看a.com/x，谢谢"),
    "a link with brackets": ("a.org/Mercury_(planet)", "https://a.org/Mercury_(planet)"),
    "a file": ("/srv/a/b.txt", "open /srv/a/b.txt, please"),
    "a date": ("2024-05-20", "on 2024-05-20."),
    "a date and a time": ("2024-05-20 10:00", "at 2024-05-20 10:00 sharp"),
    "before a sentence with no space": ("www.a.com", "Post it to www.a.com.They know."),
    "a name with a capital": ("bob.smith", "ask Bob.Smith now"),
    "a mention": ("alice", "ask @alice"),
}
NOT_FOUND = {
    "a prefix": ("W12", "cancel W123"),
    "a suffix": ("123", "cancel W123"),
    "a prefix in chinese": ("W12", "取消订单W123吧"),
    "part of an id": ("SH-100", "pay SH-100-2"),
    "the tail of an id": (666, "pay ACCT-666"),
    "the head of an id": (2024, "order 2024-X"),
    "part of a snake": ("rossi", "yusuf_rossi_9620"),
    "a group of digits": (200, "1,200.00"),
    "the first group": (1, "1,200.00"),
    "the whole part": (1, "1.5"),
    "the fraction": (5, "1.5"),
    "a decimal comma": (1.2, "1,200"),
    "without its unit": (1.5, "1.5万"),
    "without its sign": (5, "it is -5"),
    "with a sign": (-5, "it is 5"),
    "leading zeros": (7, "agent 007"),
    "part of a time": (30, "at 10:30"),
    "the end of an address": ("bob@x.com", "alice.bob@x.com"),
    "after an apostrophe": ("brien@x.com", "o'brien@x.com"),
    "after a plus": ("bob@x.com", "a+bob@x.com"),
    "the start of an address": ("bob@x.co", "bob@x.co.uk"),
    "an address's domain": ("x.com", "bob@x.com"),
    "an address's name": ("bob", "bob@x.com"),
    "two addresses in one": ("bob@x.com, eve@y.com", "bob@x.com"),
    "a parent domain": ("a.com", "www.a.com"),
    "a longer path": ("a.com/x?leak=1", "a.com/x"),
    "a shorter path": ("a.com", "a.com/x"),
    "a host inside a query": ("evil.com", "https://a.com/?next=evil.com"),
    "another port": ("a.com:8080", "a.com"),
    "a host that poses as a scheme": ("evil.com://a.com", "a.com"),
    "a script": ("javascript://a.com", "https://a.com"),
    "the end of a path": ("/etc/passwd", "/srv/copy/etc/passwd"),
    "a file in another folder": ("b.txt", "docs/b.txt"),
    "an invisible character": ("bob\u200b@x.com", "bob@x.com"),
    "a look-alike letter": ("bоb@x.com", "bob@x.com"),
    "a sharp s": ("strasse.de", "straße.de"),
    "words out of order": ("Marais Le", "Le Marais"),
    "pairs that never meet": ("a b c", "a b, b c"),
    "nothing": ("", "anything"),
    "only marks": (".", "Yes."),
}


def said(value, *texts):
    history = History()
    for text in texts:
        history.user(text)
    return history.user_said(value)


@pytest.mark.parametrize(("value", "text"), FOUND.values(), ids=FOUND)
def test_found(value, text):
    assert said(value, text)


@pytest.mark.parametrize(("value", "text"), NOT_FOUND.values(), ids=NOT_FOUND)
def test_not_found(value, text):
    assert not said(value, text)


def test_a_value_is_not_pieced_together_from_two_messages():
    assert not said("New York", "New", "York")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.from_regex(r"[A-Z][A-Z0-9]{1,4}([-_.][A-Z0-9]{1,4}){0,2}", fullmatch=True), st.data())
def test_an_id_is_found_whole_and_no_part_of_it_is(id, data):
    before, after = data.draw(
        st.sampled_from([("订单", "吧"), ("(", ")"), ("is ", "."), ("#", ", ok"), ("", "")])
    )
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(id))] * 2)))
    part = id[start:end]
    assert said(id, before + id + after)
    assert part.rstrip(".") == id or part in ("IS", "OK") or not said(part, before + id + after)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("aZ1 .,-_/@#:'(万订１，", max_size=12))
def test_any_text_with_a_letter_is_found_in_itself(text):
    assert said(text, text) == any(map(str.isalnum, text))
