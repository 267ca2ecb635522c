import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from callvet.console.exact_values import shown
from callvet.console.invisible import pieces
from callvet.runtime import approvals
from tests.console.conftest import text_of
from tests.support import obj, table, tool

CALL = {"payee": "SH-1001", "amount": 8000.5, "currency": "CNY"}


def check(site, user="u1"):
    return site.service.check("transfer", CALL, context={"user_id": user})


def decide(person, id, decision, **fields):
    return text_of(person.submit(f"/approvals/{id}/{decision}", **fields))


def test_the_inbox_says_what_who_and_why(site):
    person = site.person("viewer")
    assert "Nothing is waiting" in person.read("/approvals")
    check(site)
    page = person.read("/approvals")
    for words in "payee SH-1001 amount 8000.5", "user ID u1", "A manager must approve", "only an approver":
        assert words in page
    assert re.search(
        "超过 5000 CNY 的转账需要经理审批.*不得超过", site.person("viewer", "zh").read("/approvals")
    )


@pytest.mark.parametrize("name", ["viewer", "editor"])
def test_only_an_approver_decides(site, name):
    person, id = site.person(name), check(site).approval
    assert "/approve" not in person.get("/approvals").text
    for decision in "approve", "deny":
        assert person.submit(f"/approvals/{id}/{decision}", reason="no").status_code == 403
    assert check(site).status == "confirm"


def test_a_forged_request_decides_nothing(site):
    person, id = site.person("approver"), check(site).approval
    assert person.post(f"/approvals/{id}/approve").status_code == 403
    assert person.get(f"/approvals/{id}/approve").status_code == 405
    assert check(site).status == "confirm"


def test_a_denial_needs_a_reason_and_reaches_the_caller(site):
    person, id = site.person("approver"), check(site).approval
    assert "give a reason" in decide(person, id, "deny", reason=" ")
    assert check(site).status == "confirm"
    assert "You denied" in decide(person, id, "deny", reason="没有发票", by="someone else")
    assert "没有发票" in check(site).user_message()
    assert site.service.approvals.get(id).by == "approver"


@table(
    "caller, context",
    {
        "the same name": (["user_id"], {"user_id": "approver"}),
        "another letter case": (["user_id"], {"user_id": "Approver"}),
        "one key of several": (["tenant", "login"], {"tenant": "north", "login": "approver"}),
    },
)
def test_nobody_approves_their_own_call(start, caller, context):
    site = start({"rules.yaml": tool(obj(), risk="critical", settings={"caller": caller})}, sample=False)
    person, id = site.person("approver"), site.service.check("t", {}, context=context).approval
    assert "/approve" not in person.get("/approvals").text
    assert "someone else must approve it" in decide(person, id, "approve")
    assert site.service.approvals.get(id).state == "waiting"


def test_the_first_decision_stands(site):
    person, first, second = site.person("approver"), check(site).approval, check(site, "u2").approval
    site.service.approvals.deny(first, by="li", reason="Too much.")
    site.service.approvals.approve(second, by="wang")
    assert re.search("li had already denied.*Too much", decide(person, first, "approve"))
    assert "wang had already approved" in decide(person, second, "deny", reason="no")
    assert (check(site).status, check(site, "u2").status) == ("reject", "pass")
    assert "has been let through" in decide(person, second, "approve")


def test_an_old_page_cannot_approve_a_newer_request(site):
    person, old = site.person("approver"), check(site).approval
    site.service.approvals.approve(old, by="li")
    assert check(site).ok and check(site).status == "confirm"
    assert "a newer one has replaced it" in decide(person, old, "approve")
    assert check(site).status == "confirm"


def test_an_expired_request_is_not_decided(site, monkeypatch):
    person, id = site.person("approver"), check(site).approval

    class Later:
        @staticmethod
        def time():
            return (datetime.now(UTC) + timedelta(hours=25)).timestamp()

    monkeypatch.setattr(approvals, "time", Later)
    page = decide(person, id, "approve")
    assert "has expired" in page and "Nothing is waiting" in page


def test_a_store_that_is_down_is_not_an_empty_inbox(site):
    person, id = site.person("approver"), check(site).approval
    with closing(sqlite3.connect(site.folder.parent / ".callvet" / f"{site.folder.name}.sqlite3")) as store:
        store.execute("DROP TABLE records")
    response = person.submit(f"/approvals/{id}/approve")
    assert response.status_code == 503
    assert re.search("may not have been saved.*cannot be read just now", text_of(response))


def test_every_argument_is_shown_whole_but_for_secrets(start):
    schema = obj(body="string", pin="string", more="object")
    site = start({"rules.yaml": tool(schema, risk="critical")}, sample=False)
    call = {"body": "<b>word " * 5000 + "end", "pin": "hush", "more": {"a\u202e": [{"b": [None, "", True]}]}}
    assert site.service.check("t", call, context={"user_id": "u1"}).status == "confirm"
    response = site.person("viewer", "zh").get("/approvals")
    assert "&lt;b&gt;word " * 5000 + "end" in response.text
    assert "hush" not in response.text and "\u202e" not in response.text
    for words in "a U+202E #1 b #1 无 #2 空 #3 是", "看不见的字符", "每次都需要批准":
        assert words in text_of(response)


@table(
    "text, expected",
    {
        "ordinary": ("沪 a\nb", "沪 a\nb"),
        "a change of direction": ("a\u202eb\u2066", "a[U+202E]b[U+2066]"),
        "no width": ("a\u200b\u200db", "a[U+200B U+200D]b"),
        "printable, yet blank": ("a\u3164\ufe0f\u2800", "a[U+3164 U+FE0F U+2800]"),
        "a tag": ("a\U000e0041", "a[U+E0041]"),
        "other spaces": ("a\xa0b\r", "a[U+00A0]b[U+000D]"),
        "spaces at the ends": (" a ", "[U+0020]a[U+0020]"),
        "only a space": (" ", "[U+0020]"),
    },
)
def test_what_cannot_be_seen_is_spelled_out(text, expected):
    assert "".join(f"[{run}]" if is_unseen else run for run, is_unseen in pieces(text)) == expected


def test_two_keys_never_get_one_label(load):
    shape = load(tool(obj(to_bank="string"))).rules.tools["t"].shape
    members = shown({"to_bank": "a", "to bank": "b"}, shape).members
    assert [name[0][0] for name, _ in members] == ["to_bank", "to bank"]


def test_approving_and_denying_in_a_browser(site, tab):
    id, _ = check(site).approval, check(site, "u2")
    page = tab(site, "approver")
    page.goto("/approvals")
    page.locator("article", has_text="u1").get_by_role("button", name="Approve").press("Enter")
    page.wait_for_selector("text=You approved the call to transfer")
    page.press("summary", "Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("There is no invoice.\n")
    page.wait_for_selector("text=Nothing is waiting")
    assert site.service.approvals.get(id).by == "approver"
    assert [check(site).status, check(site).status] == ["pass", "confirm"]
    assert "There is no invoice." in check(site, "u2").feedback()
