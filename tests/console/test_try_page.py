import asyncio
import re

import pytest

from callvet import StoreError, lookup
from tests.console.actions import add
from tests.console.conftest import text_of
from tests.support import obj, table, tool

TRANSFER = {"call.payee": "SH-1001", "call.amount": "100", "call.currency": '"CNY"'}
BUDGET = {"id": "daily", "budget": {"sum": "n", "max": 100, "per": "day", "by": ["context.user_id"]}}


def tried(person, tool, fields):
    response = person.submit(f"/try/{tool}", **fields)
    assert response.status_code == 200
    return text_of(response)


@pytest.fixture
def one_tool(start):
    def one_tool(*rules, plugins=(), schema=None, **more):
        file = tool(schema or obj("n", n="number", s="string"), *rules, **more)
        site = start({"rules.yaml": file}, sample=False, plugins=plugins)
        return site, site.person("editor")

    return one_tool


def test_the_page_agrees_with_a_real_engine_and_leaves_no_trace(site):
    person, headings = (
        site.person("viewer"),
        {"pass": "go ahead", "confirm": "wait for approval", "reject": "be refused"},
    )
    amounts = ["100", "5000.01", "0.001", "1.0000000000000000001"]
    pages = [
        tried(person, "transfer", TRANSFER | {"call.amount": n, "context.user_id": "u1"}) for n in amounts
    ]
    assert site.service.approvals.waiting() == []
    assert not site.log.exists() or site.log.read_text() == ""
    for amount, page, status in zip(amounts, pages, ["pass", "confirm", "reject", "reject"], strict=True):
        call = f'{{"payee": "SH-1001", "amount": {amount}, "currency": "CNY"}}'
        assert site.service.check("transfer", call, context={"user_id": "u1"}).status == status
        assert f"It would {headings[status]}" in page


def test_a_mistake_is_at_its_field_and_a_correction_is_told(site):
    person = site.person("viewer")
    fields = {"call.order_id": "W1001", "call.amount": "5", "call.lines": "0 1", "call.lines.1.sku": "pin"}
    html = person.submit("/try/refund_order", **fields).text
    assert re.findall(r'name="([\w.]+)"[^>]*aria-invalid', html) == ["call.lines.1.price", "call.lines.1.qty"]
    assert "“beij” was read as “北京”." in tried(person, "weather_query", {"call.city": "beij"})


def test_what_two_rules_say_is_shown_once_at_the_field(site):
    page = tried(site.person("viewer"), "transfer", TRANSFER | {"call.amount": "60,000"})
    assert page.partition("Start again")[0].count("is not a clear amount") == 1


def test_the_result_is_in_the_readers_language(site):
    fields = {"call.order_id": "W1001", "call.reason": "no longer needed", "context.order_ids.0": "W2"}
    page = tried(site.person("viewer", "zh"), "cancel_order", fields)
    assert "会被拒绝" in page and "订单 W1001 不属于这位客户。" in page


def test_another_day_has_its_own_entries(site):
    person, fields = site.person("viewer"), TRANSFER | {"call.payee": "SZ-4004"}
    assert "It would go ahead" in tried(person, "transfer", fields | {"day": "2024-12-31"})
    assert "It would be refused" in tried(person, "transfer", fields | {"day": "2025-01-01"})
    assert "The call was not tried" in tried(person, "transfer", fields | {"day": "9999-12-31"})


def test_a_draft_is_tried_only_when_asked_for(site):
    editor, fields = site.person("editor"), TRANSFER | {"against": "draft"}
    assert "You have no draft any more" in tried(editor, "transfer", fields)
    add(editor, "frozen_payees", entry="SH-1001")
    page = tried(editor, "transfer", fields)
    assert "It would be refused" in page and "against your draft" in page
    assert "It would go ahead" in tried(editor, "transfer", fields | {"against": "live"})


def test_a_budget_goes_by_the_real_total_and_is_not_spent(one_tool, monkeypatch):
    site, person = one_tool(BUDGET)
    assert site.service.check("t", {"n": 70}, context={"user_id": "u1"}).ok
    page = tried(person, "t", {"call.n": "30", "context.user_id": "u1"})
    assert "It would go ahead" in page and "used 70 of 100, and this one would add 30" in page
    assert "It would be refused" in tried(person, "t", {"call.n": "31", "context.user_id": "u1"})
    assert site.service.check("t", {"n": 30}, context={"user_id": "u1"}).ok

    def down():
        raise StoreError("down")

    monkeypatch.setattr(site.console.engine.state, "store_in_use", down)
    page = tried(person, "t", {"call.n": "1", "context.user_id": "u1"})
    assert "could not be read" in page and "It would go ahead" not in page


@table(
    "rule, more, expected",
    {
        "the conversation": (
            {"field": "s", "seen": ["user"]},
            {},
            "passes the rules that can be checked here.*Not checked here.*s must have appeared",
        ),
        "a budget per conversation": (
            {"id": "b", "budget": {"max": 1, "per": "conversation"}},
            {},
            "It would go ahead.*as a new conversation",
        ),
        "observe mode": ({"require": "n > 9"}, {"mode": "observe"}, "only observed.*It would be refused"),
        "a rule on trial": (
            {"require": "n > 9", "otherwise": "log"},
            {},
            "It would go ahead.*On trial.*n must be more than 9",
        ),
        "blank context": ({"require": "context.age > 9"}, {}, "could not be checked.*is blank"),
        "a hidden tool": (
            {"require": "n > 0"},
            {"when": "context.role == 'admin'"},
            "would not have this tool",
        ),
    },
)
def test_what_a_trial_cannot_know_is_said(one_tool, rule, more, expected):
    _, person = one_tool(rule, **more)
    assert re.search(expected, tried(person, "t", {"call.n": "1", "call.s": "x"}))


@table(
    "rule, more",
    {
        "a budget": (BUDGET, {}),
        "a lookup": ({"require": "n <= balance(s)"}, {}),
        "one on trial": ({"require": "n <= balance(s)", "otherwise": "log"}, {}),
        "one behind a name": ({"require": "n <= left"}, {"let": {"left": "balance(s)"}}),
        "one in a message": ({"require": "n < 0", "message": "It holds {balance(s)}."}, {}),
    },
)
def test_a_viewer_cannot_read_real_data_by_trying(one_tool, rule, more):
    asked, fields = [], {"call.n": "1", "call.s": "a", "context.user_id": "u1"}

    @lookup("balance")
    def balance(account):
        asked.append(account)
        return 5

    site, editor = one_tool(rule, plugins=[balance], schema=obj("n", "s", n="number", s="string"), **more)
    viewer = site.person("viewer")
    for response in viewer.get("/try/t"), viewer.submit("/try/t", **fields):
        assert response.status_code == 403 and "Only an editor can try" in text_of(response)
    assert asked == []
    assert "It would" in tried(editor, "t", fields) and (asked or rule is BUDGET)


def test_the_context_that_a_tools_when_reads_can_be_given(one_tool):
    _, person = one_tool(when="context.role == 'admin'")
    assert "It would go ahead" in tried(person, "t", {"call.n": "1", "context.role": "admin"})


def test_an_async_lookup_is_awaited_on_one_loop(one_tool):
    loops = set()

    @lookup("balance")
    async def balance(account):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return {"a": 5}[account]

    _, person = one_tool({"require": "n <= balance(s)"}, plugins=[balance])
    assert re.search(
        "It would go ahead.*looked up your real records", tried(person, "t", {"call.n": "5", "call.s": "a"})
    )
    assert "It would be refused" in tried(person, "t", {"call.n": "6", "call.s": "a"})
    assert "could not be reached" in tried(person, "t", {"call.n": "1", "call.s": "b"})
    assert len(loops) == 1


@table("limit", {"refused": 3, "let through": 99})
def test_secrets_are_never_sent_back(one_tool, limit):
    schema = obj(card=obj(code={"type": "string", "maxLength": limit}), password="string", extra="object")
    _, person = one_tool({"require": "context.api_key != ''"}, schema=schema, sensitive=["card"])
    fields = {"call.card.code": "hush-1", "call.password": "hush-2", "call.extra": '{"api_key": "hush-3"}'}
    html = person.submit("/try/t", **fields, **{"context.api_key": "hush-4"}).text
    assert "It would" in html and "hush" not in html


def test_typed_text_stays_text(site):
    response = site.person("viewer").submit("/try/weather_query", **{"call.city": '"><img src=x>'})
    assert "It would be refused" in text_of(response) and "<img src=x>" not in response.text


def test_a_call_is_tried_by_keyboard_in_a_browser(site, tab):
    page = tab(site, "viewer", width=390)
    page.goto("/try")
    page.click("text=refund_order")
    typed = {"call.order_id": "W1001", "call.amount": "0.5", "context.order_ids.0": "W1001"}
    for name, value in (
        typed | {"call.lines.0.sku": "pin", "call.lines.0.price": "0.1", "call.lines.0.qty": "3"}
    ).items():
        page.fill(f"[name='{name}']", value)
    page.press("button[value='call.lines']", "Enter")
    page.wait_for_selector("[name='call.lines.1.sku']:focus")
    for text, key in ("nut", "Tab"), ("0.2", "Tab"), ("1", "Enter"):
        page.keyboard.type(text)
        page.keyboard.press(key)
    page.wait_for_selector("#result >> text=It would go ahead")
    page.click("button[value='call.lines.1']")
    page.wait_for_selector("[name='call.lines.1.sku']", state="detached")
    page.press("[name='call.amount']", "Enter")
    page.wait_for_selector("#result >> text=The lines add up to 0.3, not 0.5.")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
