"""Staff at work in Chromium, beside a running engine."""

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.console.actions import add, publish, transfer
from tests.support import eventually

expect.set_options(timeout=30_000)


def publish_in(page, reason):
    page.locator(".draft-bar a").click()
    page.fill("[name=reason]", reason)
    page.keyboard.press("Enter")
    expect(page.locator(".notice.good")).to_be_visible()


def test_freezing_a_payee_by_keyboard_and_undoing_it(site, tab):
    assert transfer(site, "BJ-2002") == "pass"
    page = tab(site, "editor", language="zh-CN")
    page.goto("/lists/frozen_payees")
    page.get_by_role("link", name="添加条目").press("Enter")
    cell = page.get_by_role("textbox", name="条目")
    expect(cell).to_be_focused()
    page.keyboard.type("BJ-2002（冻结）")
    expect(cell).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".cell-mistake .mistake")).to_contain_text("BJ-2002")
    cell.fill("BJ-2002")
    expect(cell).to_have_attribute("aria-invalid", "false")
    page.keyboard.press("Enter")
    page.locator(".draft-bar a").click()
    expect(page.locator(".effect summary")).to_have_text("1 次调用会被拒绝")
    assert transfer(site, "BJ-2002") == "pass"
    page.go_back()
    publish_in(page, "涉嫌诈骗")
    eventually(lambda: transfer(site, "BJ-2002") == "reject")

    page.get_by_role("button", name="撤销这次修改").click()
    page.check("[name=sure]")
    page.fill("[name=reason]", "已查清")
    page.keyboard.press("Enter")
    eventually(lambda: transfer(site, "BJ-2002") == "pass")


def test_a_limit_shows_its_mistake_as_it_is_typed(site, tab):
    page = tab(site, "editor")
    page.goto("/limits")
    page.get_by_label("Refund cap").fill("50")
    expect(page.locator("#mistake-1")).to_contain_text("100")
    page.get_by_label("Refund cap").fill("20000")
    page.get_by_label("Transfer cap").fill("40000")
    page.keyboard.press("Enter")
    publish_in(page, "a quieter month")
    eventually(lambda: transfer(site, "SH-1001", 45000) == "reject")


def test_a_download_is_edited_and_uploaded_again(site, tab, tmp_path):
    page, saved = tab(site, "editor"), tmp_path / "收款方.xlsx"
    page.goto("/lists/payees/download")
    page.get_by_label("Note").uncheck()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download for Excel").click()
    download.value.save_as(saved)
    book = openpyxl.load_workbook(saved)
    book.active.append(["HZ-5005", "杭五", 700])
    book.save(saved)
    page.goto("/lists/payees/import")
    page.set_input_files("[name=file]", saved)
    page.locator("form:has([name=file]) button").click()
    page.get_by_label("Column 2").select_option(label="Leave out")
    expect(page.locator(".changes")).not_to_contain_text("杭五")
    page.get_by_role("button", name="Save to draft").click()
    publish_in(page, "a new supplier")
    eventually(lambda: transfer(site, "HZ-5005", 700) == "pass")
    assert (
        transfer(site, "杭五") == "reject" and b"Packaging" in (site.folder / "lists/payees.csv").read_bytes()
    )


@pytest.mark.parametrize("language", ["en", "zh-CN"])
def test_every_page_fits_a_phone_and_fetches_nothing_from_elsewhere(site, tab, language):
    editor = site.person("approver")
    transfer(site, "x" * 300)
    site.service.check(
        "transfer", {"payee": "SH-1001", "amount": 9000, "currency": "CNY"}, context={"user_id": "u1"}
    )
    add(editor, "cities", entry="y" * 200)
    publish(editor, reason="z" * 200)
    add(editor, "payees", entry="HZ-5005", cap="500")
    page, fetched = tab(site, "approver", language, width=360), []
    page.on("request", lambda request: fetched.append(request.url))
    paths = "/ /lists /lists/cities /lists/payees?add= /lists/payees/import /lists/payees/download /limits /review"
    for path in [
        *paths.split(),
        "/history",
        "/history/1",
        "/calls",
        "/try",
        "/approvals",
        "/rules",
        "/rules/transfer",
    ]:
        assert page.goto(path).status == 200, path
        expect(page.locator("[data-refresh]")).to_have_count(0)
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    assert [url for url in fetched if not url.startswith(site.url)] == []
