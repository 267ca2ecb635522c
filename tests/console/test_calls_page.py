import re
import threading
from datetime import datetime, timedelta
from html import unescape

from callvet.console.calls import indexing
from tests.console.conftest import text_of
from tests.support import NOW, eventually, obj, table, tool

TICKET = {"title": "VPN is down", "priority": "P2", "team": "网络组"}
TRANSFER = {"payee": "SH-1001", "amount": 100, "currency": "CNY"}


def check(site, name, arguments, user="u1", **options):
    """Make a call, and give its page's address once the console has it."""
    index, since = site.console.calls, NOW - timedelta(3650)
    known = {id_ for id_, _ in index.recent(1000, since)[0]}
    site.service.check(name, arguments, context={"user_id": user}, **options)
    eventually(lambda: index.recent(0, since)[1] > len(known))
    return next(f"/calls/{id_}" for id_, _ in index.recent(1000, since)[0] if id_ not in known)


def links(response, pattern=""):
    found = map(unescape, re.findall(r'href="([^"]*)"', response.text.partition("<main")[2]))
    return [link for link in found if re.search(pattern, link)]


def test_each_filter_narrows_the_calls(site):
    late = datetime.fromisoformat("2026-09-01T16:30:00+00:00")  # the next day in Shanghai
    ticket = check(site, "create_ticket", TICKET, now=NOW, conversation="chat-7")
    frozen = check(site, "transfer", TRANSFER | {"payee": "GZ-3003"}, "u12", now=late)
    paid = check(site, "transfer", TRANSFER, now=late)
    made_up = check(site, "make_coffee", {}, "u3", now=late)
    viewer = site.person("viewer")
    for query, expected in {
        "": [made_up, paid, frozen, ticket],
        "caller=U1": [paid, ticket],
        "value=u12": [frozen],
        "caller=chat-7": [ticket],
        "tool=transfer": [paid, frozen],
        "tool=(unknown)": [made_up],
        "value=网络": [ticket],
        "value=3003&caller=&tool=&verdict=&day=": [frozen],
        "verdict=reject": [made_up, frozen],
        "day=2026-09-01": [ticket],
        "day=２０２６/9/2&tool=transfer&verdict=pass": [paid],
        "verdict=nonsense": [],
        "before=" + "9" * 19: [made_up, paid, frozen, ticket],
        "before=0": [],
    }.items():
        assert links(viewer.get(f"/calls?{query}").raise_for_status(), r"/calls/\d") == expected, query
    assert (
        "2026-09-02 00:30 Refused transfer payee GZ-3003 amount 100 currency CNY The payee “GZ-3003” was on the list"
    ) in viewer.read("/calls", caller="u12")
    for query, words in {"day=soon": "could not be read", "value=" + "x" * 201: "too long"}.items():
        response = viewer.get(f"/calls?{query}")
        assert response.status_code == 400 and words in text_of(response)


def test_paging_keeps_the_filters_and_is_not_shifted_by_new_calls(site):
    for number in range(120):
        site.service.check("create_ticket", TICKET | {"title": f"ticket {number}"})
        site.service.check("transfer", TRANSFER)
    eventually(lambda: site.console.calls.recent(0, NOW - timedelta(3650))[1] == 240)
    viewer, address, pages = site.person("viewer"), ["/calls?tool=create_ticket"], []
    while address:
        response = viewer.get(address[0])
        pages.append(text_of(response))
        address = links(response, "before=")
        check(site, "create_ticket", TICKET | {"title": "ticket 999"})
    assert re.findall(r"ticket (\d+)", " ".join(pages)) == [str(n) for n in reversed(range(120))]
    assert "120 calls, newest first" in pages[0] and "20 older calls" in pages[2]


def test_empty_states(site, start):
    viewer = site.person("viewer")
    assert "No calls yet" in viewer.read("/calls")
    address = check(site, "transfer", TRANSFER)
    assert "No call matches" in viewer.read("/calls", value="nothing like it")
    site.log.unlink()
    assert "no longer on record" in text_of(viewer.get(address))
    assert {viewer.get(f"/calls/{id_}").status_code for id_ in ("x", "-1", "9" * 19, "²", "1")} == {404}
    site.log.mkdir()
    eventually(lambda: "The record of calls cannot be read" in viewer.read("/calls"))
    site.stop()
    site.log.rmdir()
    viewer = start(log=False).person("viewer")
    assert "--log" in viewer.read("/calls") and viewer.get(address).status_code == 404


def test_pages_answer_while_the_log_is_being_indexed(site, start, monkeypatch):
    first, last = (check(site, "transfer", TRANSFER | {"amount": amount}) for amount in (111, 222))
    site.stop()
    (site.folder.parent / "records/calls.sqlite3").unlink()
    go_on, read_call = threading.Event(), indexing.read_call
    monkeypatch.setattr(indexing, "_BATCH_BYTES", 1)
    monkeypatch.setattr(
        indexing, "read_call", lambda n, line: (n == 1 or go_on.wait(20)) and read_call(n, line)
    )
    viewer = start().person("viewer")
    eventually(lambda: re.search("Reading the record of calls: (49|50)% done.* 111", viewer.read("/calls")))
    assert "No calls found so far" in viewer.read("/calls", value="222")
    assert "It was allowed" in viewer.read(first) and "Reading the record of calls" in viewer.read(last)
    go_on.set()
    eventually(
        lambda: "222" in viewer.read(last) and "Reading the record of calls" not in viewer.read("/calls")
    )


def test_only_those_signed_in_see_calls(site):
    address = check(site, "transfer", TRANSFER)
    assert {site.person().get(each).url.path for each in ("/calls", address)} == {"/sign-in"}


def test_a_call_links_its_rules_and_lists_and_offers_editors_to_add_a_value(site):
    for chat in "abc":
        address = check(site, "create_ticket", TICKET | {"team": "网络运维组"}, conversation=chat)
        check(site, "create_ticket", TICKET, conversation=chat)
    editor, viewer = site.person("editor"), site.person("viewer")
    value, entry = "%E7%BD%91%E7%BB%9C%E8%BF%90%E7%BB%B4%E7%BB%84", "%E7%BD%91%E7%BB%9C%E7%BB%84"
    assert links(editor.get(address), "/lists|/rules") == [
        "/rules/create_ticket",
        "/lists/teams",
        f"/lists/teams/alias?value={value}&entry={entry}",
        f"/lists/teams/row?entry={value}",
    ]
    assert "refused 3 times lately. It may be another name for “网络组”" in editor.read(address)
    assert "ask an editor" in viewer.read(address) and not links(viewer.get(address), "alias|row")
    for payee in "GZ-3003", "SZ-4004", "4111 1111 1111 1111":  # blocked, expired, and masked
        assert not links(editor.get(check(site, "transfer", TRANSFER | {"payee": payee})), "alias|row")
    with (site.folder / "lists/teams.yaml").open("a", encoding="utf-8") as file:
        file.write("- 网络运维组\n")
    eventually(lambda: "have changed since this call" in editor.read(address))
    assert not links(editor.get(address), "alias|row")


@table(
    "language, words",
    {
        "English": ("en", "It was refused. Why The payee “ZZ-9999” was not on the list “Payees”."),
        "Chinese": ("zh", "已拒绝。 原因 payee“ZZ-9999”不在名单“收款方”中。"),
    },
)
def test_a_call_is_in_the_reader_s_language(site, language, words):
    address = check(site, "transfer", TRANSFER | {"payee": "ZZ-9999"})
    assert words in site.person("viewer", language).read(address)


def test_a_call_shows_the_rule_that_did_it(site):
    address, viewer = (
        check(site, "transfer", TRANSFER | {"payee": "BJ-2002", "amount": 15000}),
        site.person("viewer"),
    )
    sentence = "amount must be more than 0 and at most the Cap that the list Payees gives for payee."
    assert f"The rule: {sentence}" in viewer.read(address)
    with (site.folder / "lists/teams.yaml").open("a", encoding="utf-8") as file:
        file.write("- Another\n")
    eventually(lambda: f"The rule, as it is now: {sentence}" in viewer.read(address))


def test_what_was_sent_stays_text_and_secrets_stay_masked(start):
    parameters = obj(note="string", tax_id="string")
    site = start({"rules.yaml": tool(parameters)}, sample=False)
    markup = '"><img src=x>\u202e'
    secret = check(site, "t", {"note": markup, "tax_id": "078-05-1120"}, markup, conversation=markup)
    made_up = check(site, "<img src=x>", {markup: 1})
    viewer = site.person("viewer")
    searched = f"/calls?value={markup}&caller={markup}&tool={markup}"
    for address in "/calls", secret, made_up, searched:
        html = viewer.get(address).raise_for_status().text
        assert "<img src=x" not in html and "&lt;img src=x" in html
        assert "\u202e" not in html or address == searched  # the boxes keep what was typed
    assert "078-05-1120" in viewer.read(secret)
    site.stop()
    viewer = start({"rules.yaml": tool(parameters, sensitive=["tax_id"])}, sample=False).person("viewer")
    eventually(lambda: "tax id *** *** stands for a secret" in viewer.read(secret))
    assert "078-05" not in viewer.get("/calls").text + viewer.get(secret).text
    assert not links(viewer.get("/calls?value=1120"), r"/calls/\d")


def test_in_a_browser_at_a_phone_s_width(site, tab):
    check(site, "transfer", TRANSFER | {"payee": "ZZ-" + "9" * 70}, "customer-" + "7" * 60)
    check(site, "create_ticket", TICKET)
    page = tab(site, "editor", width=375)
    page.get_by_role("link", name="Calls", exact=True).click()
    page.get_by_label("Result").select_option(label="Refused")
    page.get_by_label("Value").fill("zz99")
    page.keyboard.press("Enter")
    page.get_by_text("1 call, newest first").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator("tbody tr").click()
    page.get_by_role("link", name="Add to the list").wait_for()
    assert "was not on the list “Payees”" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("link", name="customer-7").click()
    page.get_by_text("1 call, newest first").wait_for()
