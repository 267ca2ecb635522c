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
    "after a label": ("12345", "订单NO.12345"),
    "with its label": ("No.12345", "订单NO.12345"),
    "letters after a label": ("W123", "order No.W123."),
    "an iban in groups": ("DE89370400440532013000", "Pay DE89 3704 0044 0532 0130 00 now"),
    "an iban sent in groups": ("DE89 3704 0044 0532 0130 00", "转给DE89370400440532013000吧"),
    "an iban before a short word": ("BE68539007547034", "Pay BE68 5390 0754 7034 from it"),
    "an amount after an iban": (50, "Pay BE68 5390 0754 7034 50 EUR"),
    "an iban with letters": ("GB29NWBK60161331926819", "GB29 NWBK 6016 1331 9268 19."),
    "a card in groups": ("4111111111111111", "卡号4111 1111 1111 1111。"),
    "a list that is no card": ("1002", "orders 1001 1002 1003 1005"),
    "a telephone number": ("13800138000", "打138-0013-8000吧"),
    "a telephone number with spaces": ("138-0013-8000", "call +86 138 0013 8000."),
    "an area code": ("01012345678", "010-12345678"),
    "kilograms": (3, "买3千克"),
    "before an idiom": (123, "订单123千万别取消"),
    "after a name with a numeral": (500, "转给张三500元"),
    "a list of short numbers": (2, "items 1,2 and 3"),
    "a chinese folder": ("/data/报告", "请打开/data/报告吧"),
    "a file in a chinese folder": ("/data/报告/final.txt", "请打开/data/报告/final.txt吧"),
    "a path after chinese": ("/tmp/b", "把/data/a.txt复制到/tmp/b"),
    "an id after chinese and a slash": ("W2", "订单/W2"),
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
    "ids that read as one number": ("101", "订单101,102都取消"),
    "a unit before a numeral that may start a word": (11000, "转1万一次"),
    "two amounts side by side": (30000, "1万2万"),
    "a group of an iban": (3704, "DE89 3704 0044 0532 0130 00"),
    "a group of a telephone number": (8000, "138 0013 8000"),
    "a date without its dashes": ("20240520", "2024-05-20"),
    "an ip address without its dots": (192168100200, "192.168.100.200"),
    "a host after a label": ("1a.com", "no.1a.com"),
    "a chinese folder above a file": ("/data/报告", "/data/报告/final.txt"),
    "above a chinese folder": ("/data", "/data/报告"),
    "below a chinese folder": ("/final.txt", "/data/2024年/final.txt"),
    "a chinese file without its ending": ("/data/报告", "/data/报告.txt"),
}
AMOUNTS = {  # the text, what it says, and what it does not
    "转账1，200元": (1200, [1, 200]),
    "转120，500元": (120500, [120, 500]),
    "转100，000给他": (100000, [100]),
    "转3千": (3000, [3]),
    "转5百万": (5000000, [5, 500]),
    "转1万5": (15000, [1, 5, 10000, 10005]),
    "转1万零5元": (10005, [5, 15000]),
    "转1万500": (10500, [500, 10000]),
    "转2万3千5": (23500, [5, 3000, 23000]),
    "转2万五千": (25000, [20000]),
    "转两千5": (2500, [5]),
    "转1亿3千5百万": (135000000, [3000, 100000000]),
    "转1,200万": (12000000, [1200]),
    "1.200,50 EUR": (1200.5, [1.2, 50]),
    "1 200,50 EUR": (1200.5, [1, 200, 200.5]),
    "1\u202f200 EUR": (1200, [1, 200]),
    "12,50 €": (12.5, [12, 50]),
    "EUR 12,50": (12.5, [12, 50]),
    "1.200.000 EUR": (1200000, [1.2]),
    "CHF 1'200.50": (1200.5, [1, 200.5]),
    "Rs 1,20,000": (120000, [1, 20000]),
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


@pytest.mark.parametrize("text", AMOUNTS)
def test_an_amount_is_found_whole_and_no_part_of_it_is(text):
    amount, parts = AMOUNTS[text]
    assert [number for number in (amount, *parts) if said(number, text)] == [amount]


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
@given(st.text("aZ1 .,-_/@#:'(万千两零订１，", max_size=12))
def test_any_text_with_a_letter_is_found_in_itself(text):
    assert said(text, text) == any(map(str.isalnum, text))
