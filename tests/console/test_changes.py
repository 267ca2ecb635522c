"""Editing, reviewing, publishing and undoing, beside a running engine whose verdicts show what is in force."""

import io
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import openpyxl
import pytest
import xlsxwriter

from callvet import Engine
from tests.console.actions import (
    add,
    change,
    edit_directly,
    fields_in,
    finished,
    in_force,
    paste,
    post_from,
    publish,
    remove,
    row_of,
    set_limit,
    transfer,
)
from tests.console.conftest import text_of
from tests.support import ROOT, eventually, table, write

PAYEES = (ROOT / "rules/lists/payees.csv").read_bytes()
SETTINGS = (ROOT / "rules/settings.yaml").read_text("utf-8")
REVIEWED = {"settings.yaml": SETTINGS.replace("    pattern:", "    review: true\n    pattern:")}
FROZEN = "".join(f"ZZ-{n:04}\n" for n in range(40))


def test_a_draft_takes_effect_only_once_it_is_published(site):
    editor = site.person("editor")
    add(editor, "payees", entry="HZ-5005", cap="1.5万", aliases="杭五")
    change(editor, "payees", "BJ-2002", cap="13000")
    remove(editor, "payees", "SZ-4004")
    set_limit(editor, "30000", "refund_cap")
    assert (site.folder / "lists/payees.csv").read_bytes() == PAYEES and transfer(site, "HZ-5005") == "reject"
    assert "HZ-5005" not in site.person("editor-2").read("/lists/payees")

    again = site.person("editor")  # another tab, or another day
    said = text_of(finished(again))
    assert "1 added, 1 changed, 1 removed" in said and "Refund cap 20000 → 30000" in said
    assert "The change is in force" in text_of(finished(again, str(publish(again).url)))
    in_force(site)
    assert [transfer(site, "杭五", 15000), transfer(site, "BJ-2002", 13000)] == ["corrected", "pass"]
    lines = PAYEES.replace(b"12000.5", b"13000").splitlines(keepends=True)
    assert (site.folder / "lists/payees.csv").read_bytes().startswith(b"".join(lines[:4]) + b"HZ-5005,")
    values = (ROOT / "rules/values.yaml").read_text("utf-8")
    assert (site.folder / "values.yaml").read_text("utf-8") == values.replace("20000", "30000")
    assert "Your draft is empty" in again.read("/review")
    assert re.search(r"as agreed \S+ \S+ · editor Payees", again.read("/history"))
    assert len(site.console.history.ids()) == 1  # and its own write is not taken for an outside edit


def test_a_draft_outlasts_the_console(start):
    site = start()
    add(site.person("editor"), "frozen_payees", entry="BJ-2002")
    site.stop()
    site = start()
    publish(site.person("editor"))
    eventually(lambda: transfer(site, "BJ-2002") == "reject")


def test_changing_a_row_back_leaves_nothing_in_the_draft(site):
    editor = site.person("editor")
    change(editor, "payees", "BJ-2002", cap="1")
    change(editor, "payees", "BJ-2002", cap="12000.5")
    add(editor, "cities", entry="Paris")
    remove(editor, "cities", "Paris")
    remove(editor, "cities", "London")
    editor.submit("/lists/cities", before=row_of(editor, "cities", "London"), action="revert")
    set_limit(editor, "500", "refund_cap")
    set_limit(editor, "20000", "refund_cap")
    assert "Your draft is empty" in editor.read("/review")


@table(
    "name, cells, column, said",
    {
        "not a number": ("payees", {"entry": "HZ-5005", "cap": "about 9"}, "cap", "not a number"),
        "a blank that is needed": ("payees", {"entry": "HZ-5005"}, "cap", ""),
        "no such day": (
            "payees",
            {"entry": "HZ-5005", "cap": "9", "until": "2027-02-30"},
            "until",
            "2027-02-30",
        ),
        "the pattern": ("payees", {"entry": "5005", "cap": "9"}, "entry", "5005"),
        "already there": ("payees", {"entry": "BJ-2002", "cap": "9"}, "entry", "already"),
        "an entry that is an alias": ("cities", {"entry": "Peking"}, "entry", "北京"),
        "an alias that is an entry": ("cities", {"entry": "Paris", "aliases": "London"}, "aliases", "London"),
        "another entry's alias": ("cities", {"entry": "Paris", "aliases": "nyc"}, "aliases", "New York"),
        "a freeze with a note": ("frozen_payees", {"entry": "BJ-2002（冻结）"}, "entry", "BJ-2002"),
    },
)
def test_a_mistake_is_shown_at_its_cell_and_is_not_saved(site, name, cells, column, said):
    editor = site.person("editor")
    found = editor.submit(
        f"/lists/{name}/check", **{f"cell:{key}": text for key, text in cells.items()}
    ).json()
    assert list(found) == [f"cell:{column}"] and said in found[f"cell:{column}"][0]
    response = add(editor, name, **cells)
    assert response.status_code == 422 and all(f'value="{text}"' in response.text for text in cells.values())
    assert "Your draft is empty" in editor.read("/review")


@pytest.mark.parametrize("text", ["99", "200001", "七百", "50.000", "", "1e999999", "NaN"])
def test_a_limit_keeps_to_its_bounds(site, text):
    editor = site.person("editor")
    assert "From 100 to 200,000" in editor.read("/limits")
    assert set_limit(editor, text, "refund_cap").status_code == 422
    assert "Your draft is empty" in editor.read("/review")


@pytest.mark.parametrize("before", ["{", "[]", "{}", '{"entry": 1}', '"text"', "[" * 5000])
def test_a_damaged_form_is_refused(site, before):
    assert site.person("editor").submit("/lists/cities", before=before, action="remove").status_code == 400


def test_the_review_replays_recent_calls_against_the_draft_alone(site):
    for payee in "BJ-2002", "BJ-2002", "SH-1001", "HZ-5005":
        transfer(site, payee)
    site.service.check("create_ticket", {"title": "VPN is down", "priority": "P2", "team": "Legal"})
    site.service.check("weather_query", {"city": "London"})
    edit_directly(
        site, {"lists/cities.yaml": "- 北京\n- 上海\n- 深圳\n"}
    )  # which refuses London, draft or no draft
    editor = site.person("editor")
    add(editor, "frozen_payees", entry="BJ-2002")
    add(editor, "teams", entry="Legal")
    add(
        editor, "payees", entry="HZ-5005", cap="500"
    )  # whose call never reached the rule that reads the context
    said = text_of(finished(editor))
    assert "tried on the 6 calls" in said and "2 calls would now be refused" in said
    assert "1 call would now be allowed" in said and "London" not in said
    assert "1 refused call would get further" in said


def test_the_review_says_which_examples_the_draft_upsets(site):
    editor = site.person("editor")
    add(editor, "frozen_payees", entry="SH-1001")
    said = text_of(finished(editor))
    assert "2 of the engineers' example calls" in said and "transfers.yaml:" in said


@table(
    "edit, asks",
    {
        "five times": (lambda editor: set_limit(editor, "100000", "refund_cap"), True),
        "just under": (lambda editor: set_limit(editor, "99999", "refund_cap"), False),
        "a fifth": (lambda editor: set_limit(editor, "140", "needs_manager_above", "USD"), True),
        "to nothing": (lambda editor: set_limit(editor, "0", "needs_manager_above", "USD"), True),
        "a row's cap": (lambda editor: change(editor, "payees", "GZ-3003", cap="200000"), True),
        "half of a list": (
            lambda editor: [remove(editor, "payees", e) for e in ("GZ-3003", "SZ-4004")],
            True,
        ),
        "less than half": (lambda editor: remove(editor, "payees", "GZ-3003"), False),
    },
)
def test_a_large_change_is_asked_about_again(site, edit, asks):
    edit(editor := site.person("editor"))
    assert publish(editor).status_code == (422 if asks else 200)
    assert len(site.console.history.ids()) == (0 if asks else 1)
    if asks:
        assert publish(editor, sure="yes").url.path == "/history/1"


def test_publishing_accepts_the_loss_of_most_of_a_blocklist_and_no_other_loss(start):
    site = start({"lists/frozen_payees.txt": f"GZ-3003\n{FROZEN}", "more.yaml": EXTRA_RULE})
    (site.folder / "more.yaml").unlink()
    eventually(lambda: site.console.engine.status.held_back == ("more.yaml",))
    editor = site.person("editor")
    paste(editor, "frozen_payees", "ZZ-0001", replace="yes")
    assert "loses 40 of its 41 entries" in text_of(finished(editor))
    publish(editor, sure="yes")
    eventually(lambda: transfer(site, "GZ-3003") == "pass")
    assert transfer(site, "GZ-3003", 13) == "reject"


EXTRA_RULE = "shared: [{tools: [transfer], rules: [{require: amount != 13}]}]"


def test_a_second_person_must_publish_a_reviewed_list(start):
    site = start(REVIEWED)
    editor, second = site.person("editor"), site.person("editor-2")
    add(editor, "payees", entry="HZ-5005", cap="500")
    assert second.get("/review/1").status_code == 404
    key = fields_in(finished(editor))["key"]
    assert "waiting for a second person" in text_of(publish(editor, reason="new supplier"))
    assert editor.submit("/review/1/publish", key=key, reason="x").status_code == 403
    assert site.person("viewer").submit("/review/1/publish", key=key).status_code == 403
    assert (site.folder / "lists/payees.csv").read_bytes() == PAYEES and "new supplier" in second.read("/")

    add(editor, "payees", entry="XX-6666", cap="500")  # which goes into a new draft
    publish(second, "/review/1", reason="ignored")
    eventually(lambda: transfer(site, "HZ-5005") == "pass")
    assert transfer(site, "XX-6666") == "reject"
    assert re.search(r"new supplier .* editor, published by editor-2", second.read("/history"))


def test_a_draft_that_is_sent_back_returns_to_its_author(start):
    site = start(REVIEWED)
    editor, second = site.person("editor"), site.person("approver")
    add(editor, "payees", entry="HZ-5005", cap="500")
    publish(editor)
    page = finished(second, "/review/1")
    assert second.submit("/review/1/take-back").status_code == 403
    post_from(second, page, "send-back", reply="the cap is too high")
    assert post_from(second, page, "publish").status_code == 403
    assert "the cap is too high" in editor.read("/review/1")
    editor.submit("/review/1/take-back")
    assert "HZ-5005 Added" in editor.read("/lists/payees")


def test_an_edit_made_meanwhile_is_merged(site):
    editor = site.person("editor")
    change(editor, "payees", "BJ-2002", cap="13000")
    set_limit(editor, "30000", "refund_cap")
    page = finished(editor)
    theirs = PAYEES.replace("京二".encode(), "京二; Jing Er".encode()) + b"HZ-5005,,500,,,\r\n"
    values = (site.folder / "values.yaml").read_text("utf-8").replace("100000", "90000")
    edit_directly(site, {"lists/payees.csv": theirs, "values.yaml": values})
    assert "changed while you were looking" in text_of(post_from(editor, page, "publish", reason="x"))
    publish(editor)
    assert (site.folder / "lists/payees.csv").read_bytes() == theirs.replace(b"12000.5", b"13000")
    assert (site.folder / "values.yaml").read_text("utf-8") == values.replace("20000", "30000")


@pytest.mark.parametrize("keep, cap, limit", [("mine", b"13000", "30000"), ("theirs", b"11000", "25000")])
def test_a_conflict_is_shown_and_decided(site, keep, cap, limit):
    editor = site.person("editor")
    change(editor, "payees", "BJ-2002", cap="13000")
    add(editor, "cities", entry="Paris")
    set_limit(editor, "30000", "refund_cap")
    theirs = PAYEES.replace(b"12000.5", b"11000").replace(b"by the month", b"by the week")
    values = (site.folder / "values.yaml").read_text("utf-8")
    edit_directly(site, {"lists/payees.csv": theirs, "values.yaml": values.replace("20000", "25000")})
    page = finished(editor)
    assert "12000.5 → 13000 In the file now BJ-2002" in text_of(page) and "/publish" not in page.text
    assert editor.submit("/review/1/publish", key=fields_in(page)["key"], reason="x").status_code == 409
    for file in "lists/payees.csv", "values.yaml":
        post_from(editor, finished(editor), "conflict", file=file, which="0", keep=keep)
    publish(editor)
    assert (site.folder / "lists/payees.csv").read_bytes() == theirs.replace(b"11000", cap)
    assert (site.folder / "values.yaml").read_text("utf-8") == values.replace("20000", limit)


def test_a_row_saved_from_an_old_page_does_not_overwrite_a_newer_edit(site):
    editor = site.person("editor")
    shown = row_of(editor, "payees", "BJ-2002")
    edit_directly(site, {"lists/payees.csv": PAYEES.replace(b"12000.5", b"11000")})
    assert change(editor, "payees", "BJ-2002", shown, cap="13000").url.path == "/review"
    assert "Someone else has also changed Payees" in text_of(finished(editor))


@table(
    "edit, said",
    {
        "a pasted note, which YAML would quote": (
            lambda editor: paste(editor, "frozen", "Acme #late"),
            "Acme",
        ),
        "too few entries": (lambda editor: paste(editor, "cities", "London", replace="yes"), "at least 3"),
        "a pasted mistake": (
            lambda editor: paste(editor, "payees", "Account\tCap\nHZ-5005\tlots"),
            "HZ-5005",
        ),
    },
)
def test_what_would_not_load_cannot_be_published(start, edit, said):
    rule = "shared: [{tools: [transfer], rules: [{field: payee, none_of: frozen}]}]"
    site = start({"more.yaml": rule, "lists/frozen.yaml": "- Osk\n"})
    edit(editor := site.person("editor"))
    page = finished(editor)
    assert "cannot be published yet" in text_of(page) and said in text_of(page)
    key = site.console.previews.of(site.console.drafts.get(1), patience=5).key
    assert editor.submit("/review/1/publish", key=key, reason="x", sure="yes").status_code == 409
    assert site.console.history.ids() == []


def test_a_held_back_list_is_explained_and_mended_in_the_console(site):
    editor = site.person("editor")
    assert "Everything is in force" in editor.read("/")
    edit_directly(site, {"lists/payees.csv": PAYEES.replace(b"12000.5", b"about 9000")})
    home = editor.get("/")
    assert "The last edit to Payees is not in force" in text_of(home) and "is not a number" in text_of(home)
    assert "不是数字" in site.person("viewer", "zh").read("/")
    said = text_of(editor.get(re.search(r'href="([^"]+)">Mend it', home.text)[1]))
    assert "BJ-2002" in said and "SH-1001" not in said

    other = site.person("editor-2")  # whom the mistake does not hold up
    add(other, "frozen_payees", entry="SH-1001")
    publish(other)
    eventually(lambda: transfer(site, "SH-1001") == "reject")
    change(editor, "payees", "BJ-2002", cap="9000")
    assert "12000.5 → 9000" in text_of(finished(editor))
    publish(editor)
    eventually(lambda: transfer(site, "BJ-2002", 9001) == "reject")
    assert "Everything is in force" in text_of(finished(editor, "/"))


@table(
    "file, content",
    {
        "a broken list": ("lists/cities.yaml", "- [北京"),
        "a broken values file": ("values.yaml", "values: {refund_cap: 七百"),
        "a deleted list": ("lists/payees.csv", None),
        "a stray copy": ("lists/frozen_payees (1).txt", "SH-1001"),
        "a workbook of the old kind": ("lists/frozen.xls", b"\xd0\xcf\x11\xe0"),
        "a cut blocklist": ("lists/frozen_payees.txt", "ZZ-0001"),
    },
)
def test_what_is_in_force_can_be_put_back(start, file, content):
    site = start({"lists/frozen_payees.txt": FROZEN})
    before, editor = site.service.live.snapshot, site.person("editor")
    (site.folder / file).unlink() if content is None else write(site.folder, {file: content})
    eventually(lambda: site.console.engine.status.held_back == (file,))
    for path in "/", "/lists", "/lists/cities", "/lists/payees", "/limits", "/history":
        assert editor.read(path)
    editor.submit("/mend", file=fields_in(finished(editor, "/"))["file"])
    publish(editor)
    assert site.service.live.loader.scan() == before


def test_a_word_in_place_of_a_number_is_mended_into_a_number(site):
    values = (site.folder / "values.yaml").read_text("utf-8")
    edit_directly(site, {"values.yaml": values.replace("100000", "lots")})
    set_limit(editor := site.person("editor"), "9万", "transfer_cap")
    publish(editor)
    assert (site.folder / "values.yaml").read_text("utf-8") == values.replace("100000", "90000")


def test_a_cut_blocklist_can_be_accepted(start):
    site = start({"lists/frozen_payees.txt": f"GZ-3003\n{FROZEN}"})
    edit_directly(site, {"lists/frozen_payees.txt": "ZZ-0001\n"})
    editor = site.person("editor")
    assert "removed on purpose" in editor.read("/") and transfer(site, "GZ-3003") == "reject"
    editor.submit("/mend", file="lists/frozen_payees.txt", keep="yes")
    assert publish(editor).status_code == 422
    publish(editor, sure="yes")
    eventually(lambda: transfer(site, "GZ-3003") == "pass")


def test_nothing_is_published_while_a_rule_file_is_broken(site):
    editor = site.person("editor")
    add(editor, "cities", entry="Paris")
    edit_directly(site, {"weather.yaml": "tools: ["})
    assert "No change can take effect" in editor.read("/")
    assert "This is in the engineers' files" in text_of(finished(editor))
    assert "Undo" not in editor.read("/history/1")
    for file in "weather.yaml", "../records/records.sqlite3", "lists/../weather.yaml":
        assert editor.submit("/mend", file=file).status_code == 404
    editor.submit("/history/1/undo")
    assert list(site.console.drafts.get(1).edits) == ["lists/cities.yaml"]


def test_home_names_what_no_rule_uses(start):
    said = start({"lists/vip.txt": "u1\n"}).person("viewer").read("/")
    assert 'No rule uses the list "vip"' in said


def test_home_says_when_a_service_still_has_older_rules(site):
    with Engine(site.folder, log=site.log) as stale:
        edit_directly(site, {"lists/frozen_payees.txt": "SH-1001\n"})
        stale.check("weather_query", {"city": "London"}, now=datetime.now(UTC) + timedelta(seconds=30))
    assert "may be using older rules" in site.person("viewer").read("/")


def test_an_edit_made_while_the_console_was_stopped_is_in_the_history_and_can_be_undone(start):
    cities = (ROOT / "rules/lists/cities.yaml").read_bytes()
    start().stop()
    site = start({"lists/cities.yaml": cities.replace(b"- London\n", b"")})
    editor = site.person("editor")
    assert re.search(r"Edited in the file directly .* Removed London", editor.read("/history"))
    editor.submit("/history/1/undo")
    publish(editor)
    assert (site.folder / "lists/cities.yaml").read_bytes() == cities


def test_undoing_an_older_change_keeps_the_later_ones(site):
    editor = site.person("editor")
    change(editor, "payees", "BJ-2002", cap="13000")
    set_limit(editor, "30000", "refund_cap")
    publish(editor)
    change(editor, "payees", "BJ-2002", aliases="Jing Er")
    set_limit(editor, "90000", "transfer_cap")
    publish(editor)
    editor.submit("/history/1/undo")
    publish(editor)
    assert (site.folder / "lists/payees.csv").read_bytes() == PAYEES.replace("京二".encode(), b"Jing Er")
    assert re.search(
        r"refund_cap: 20000\n  transfer_cap: 90000", (site.folder / "values.yaml").read_text("utf-8")
    )


def test_pasted_rows_change_only_the_chosen_columns(site):
    editor = site.person("editor")
    page = editor.submit(
        "/lists/payees/import", pasted="Limit\tWho\tBranch\n9,000\tBJ-2002\tx\n500\tHZ-5005\ty\n"
    )
    choices = {"sheet": "0", "chosen_for": "0", "skip": "1", "column-0": "cap", "column-1": "entry"}
    assert "12000.5 → 9000" in text_of(editor.submit(page.url.path, **choices))
    assert "Two of your columns" in text_of(editor.submit(page.url.path, **choices | {"column-2": "cap"}))
    editor.submit(page.url.path, action="import", **choices)
    publish(editor)
    eventually(lambda: transfer(site, "HZ-5005") == "pass")
    assert (site.folder / "lists/payees.csv").read_bytes().startswith(PAYEES.replace(b"12000.5", b"9000"))


def test_pasted_rows_that_disagree_are_refused(site):
    said = text_of(paste(site.person("editor"), "payees", "Account\tCap\nHZ-5005\t1\nHZ-5005\t2"))
    assert "more than once, with different details: HZ-5005" in said


TEXTS = ["=1+1", "007", "6222021234567890123", "<script>alert(1)</script>", "no", "a: b", "1e3", "@x"]


@pytest.mark.parametrize("format", ["xlsx", "csv"])
def test_text_stays_text_in_the_file_the_page_and_a_download(site, format):
    editor = site.person("editor")
    for text in TEXTS:
        assert add(editor, "cities", entry=text).status_code == 200, text
    pages = [
        editor.get("/lists/cities"),
        finished(editor),
        publish(editor, reason=TEXTS[3]),
        editor.get("/history"),
    ]
    assert not any("<script>alert" in page.text for page in pages) and TEXTS[3] in text_of(pages[0])
    in_force(site)
    assert all(site.service.check("weather_query", {"city": text}).status == "pass" for text in TEXTS)

    content = editor.get("/lists/cities/download", params={"format": format, "column": "aliases"}).content
    if format == "xlsx":
        cells = [row[0] for row in openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()]
        assert [(cell.value, cell.data_type) for cell in cells[-len(TEXTS) :]] == [
            (text, "s") for text in TEXTS
        ]
    page = editor.submit("/lists/cities/import", files={"file": (f"cities.{format}", content)})
    assert "already holds exactly" in text_of(editor.submit(page.url.path, action="import", replace="yes"))


def workbook(*entries):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_formula(0, 0, '="GZ-"&"3003"', value="GZ-3003")
        sheet.write_column(1, 0, entries)
    return saved.getvalue()


def test_a_workbook_with_formulas_is_replaced_only_by_upload(start, folder):
    start().stop()
    (folder / "lists/frozen_payees.txt").unlink()
    site = start({"lists/frozen_payees.xlsx": (old := workbook("ZZ-0001"))})
    editor = site.person("editor")
    assert "cannot be edited here" in editor.read("/lists/frozen_payees")
    assert add(editor, "frozen_payees", entry="SH-1001").status_code == 409
    assert editor.get("/lists/frozen_payees/download?format=original").content == old
    assert editor.submit("/lists/frozen_payees/import", files={"file": ("a.csv", b"x")}).status_code == 422
    editor.submit(
        "/lists/frozen_payees/import", files={"file": ("b.xlsx", new := workbook("ZZ-0001", "SH-1001"))}
    )
    assert "Added SH-1001" in text_of(finished(editor))
    edit_directly(site, {"lists/frozen_payees.xlsx": workbook("ZZ-0001", "ZZ-0002")})
    assert "Using yours would overwrite" in text_of(finished(editor))
    post_from(editor, finished(editor), "conflict", which="0", keep="mine")
    publish(editor)
    eventually(lambda: transfer(site, "SH-1001") == "reject")
    assert (folder / "lists/frozen_payees.xlsx").read_bytes() == new


@table(
    "name, content",
    {"not a workbook": ("a.xlsx", b"hello"), "empty": ("a.csv", b""), "a picture": ("a.png", b"\x89PNG")},
)
def test_an_upload_that_cannot_be_read_says_so(site, name, content):
    assert (
        site.person("editor").submit("/lists/payees/import", files={"file": (name, content)}).status_code
        == 422
    )


def test_a_long_list_is_searched_and_paged(start):
    viewer = start({"lists/frozen_payees.txt": "".join(f"ZZ-{n:04}\n" for n in range(120))}).person("viewer")
    assert "ZZ-0119" in viewer.read("/lists/frozen_payees", page=99) and "Change" not in viewer.read(
        "/lists/cities"
    )
    assert re.findall(r"ZZ-\d+", viewer.read("/lists/frozen_payees", q="ｚｚ 0007")) == ["ZZ-0007"]
    assert "上海" in viewer.read("/lists/cities", q="shang")


def test_a_refused_value_becomes_an_alias(site):
    ticket = {"title": "VPN is down", "priority": "P2", "team": "网络运维组"}
    assert [site.service.check("create_ticket", ticket).status for _ in range(3)] == ["reject"] * 3
    editor = site.person("editor")
    page = editor.get(unescape(re.search(r'href="([^"]+)">Add as another', editor.get("/").text)[1]))
    page = editor.get(unescape(re.search(r'href="([^"]+)" aria-label="Choose 网络组', page.text)[1]))
    assert 'value="网管; Network; 网络运维组"' in page.text
