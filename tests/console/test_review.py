"""What the review shows and asks before a draft is published, and drafts that the files have overtaken."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from callvet.console.changes import previews
from tests.console.actions import (
    add,
    change,
    edit_directly,
    fields_in,
    finished,
    paste,
    post_from,
    publish,
    remove,
    set_limit,
    transfer,
)
from tests.console.conftest import text_of
from tests.support import eventually, table, write

PAY = """
settings: {timezone: Asia/Shanghai}
lists:
  payees:
    columns: {entry: Account, from: From, until: Until, cap: {header: Cap, type: number, default: 100}}
tools:
  transfer:
    parameters:
      properties: {payee: {type: string}, amount: {type: number}, currency: {type: string}}
      required: [payee, amount]
    rules:
      - {field: payee, one_of: payees}
      - {field: payee, none_of: frozen}
      - require: amount <= values.cap
"""
FILES = {
    "pay.yaml": PAY,
    "values.yaml": "values:\n  cap: 200\n  tiers: [10, 20]\n",
    "lists/payees.csv": "Account,From,Until,Cap\nAA-1,,,500\nBB-2,,,\nCC-3,,,500\nDD-4,,2020-12-31,500\n",
    "lists/frozen.txt": "ZZ-1\nZZ-2\nZZ-3\n",
}


def day(offset):
    return str(datetime.now(ZoneInfo("Asia/Shanghai")).date() + timedelta(offset))


@pytest.fixture
def pay(start):
    return lambda files={}, **options: start(FILES | files, sample=False, **options)


@table(
    "entry, cells, said",
    {
        "it ended yesterday": ("AA-1", {"until": day(-1)}, "2 calls would now be refused"),
        "it ends next year": ("AA-1", {"until": day(400)}, "made no difference"),
        "it starts again today": ("DD-4", {"from": day(0), "until": ""}, "2 calls would now be allowed"),
    },
)
def test_the_replay_counts_a_date_that_takes_effect_after_the_calls(pay, entry, cells, said):
    site = pay()
    for payee in ["AA-1", "BB-2", "DD-4", "XX-9"] * 2:
        site.service.check("transfer", {"payee": payee, "amount": 1}, now=datetime.now(UTC) - timedelta(4))
    change(editor := site.person("editor"), "payees", entry, **cells)
    page = text_of(finished(editor))
    assert said in page and page.count("would now be") <= 1


@table(
    "edit, said",
    {
        "most entries are ended": (
            lambda editor: paste(editor, "payees", f"Account\tUntil\nAA-1\t{day(-1)}\nBB-2\t{day(-1)}"),
            "loses 2 of its 3 entries",
        ),
        "a new contract": (
            lambda editor: add(editor, "payees", entry="DD-4", cap="50000", **{"from": day(9)}),
            "DD-4 · Cap goes from 500 to 50000",
        ),
        "from the default": (lambda editor: change(editor, "payees", "BB-2", cap="900"), "from 100 to 900"),
        "to the default": (lambda editor: change(editor, "payees", "AA-1", cap=""), "from 500 to 100"),
        "one number of several": (lambda editor: set_limit(editor, "10; 200", "tiers"), "to 10; 200"),
    },
)
def test_a_large_change_in_another_guise_is_asked_about(pay, edit, said):
    edit(editor := pay().person("editor"))
    assert said in text_of(finished(editor)) and publish(editor).status_code == 422


def numbered(prefix, count):
    return "".join(f"{prefix}-{n:04}\n" for n in range(count))


def test_a_blocklist_that_was_swapped_is_asked_about_and_then_said_to_be_in_force(pay):
    site = pay({"lists/frozen.txt": numbered("ZZ", 20)})
    edit_directly(site, {"lists/frozen.txt": numbered("YY", 30)})
    (editor := site.person("editor")).submit("/mend", file="lists/frozen.txt", keep="yes")
    assert "loses 20 of its 20 entries" in text_of(finished(editor))
    assert "The change is in force" in text_of(publish(editor, sure="yes"))


def test_removing_one_of_two_rows_says_that_the_entry_stays(pay):
    editor = pay({"lists/frozen.txt": "ZZ-1\nZZ-2\nZZ-3\nZZ-1\n"}).person("editor")
    remove(editor, "frozen", "ZZ-1")
    remove(editor, "frozen", "ZZ-2")
    assert "because of another row: ZZ-1 Removed" in text_of(finished(editor))


def test_an_edit_that_the_draft_frees_is_shown(pay):
    site = pay()
    edit_directly(site, {"lists/frozen.csv": "YY-1\n"})
    edit_directly(site, {"lists/frozen.txt": "ZZ-1\nZZ-2\n"})
    (editor := site.person("editor")).submit("/mend", file="lists/frozen.csv")
    assert "Removed ZZ-3" in text_of(finished(editor))
    assert "The change is in force" in text_of(finished(editor, str(publish(editor).url)))


def test_a_reviewed_list_cannot_be_published_through_a_link_to_its_file(pay, folder):
    write(folder, FILES)
    (folder / "lists/watched.txt").symlink_to("frozen.txt")
    site = pay({"pay.yaml": PAY.replace("lists:", "lists:\n  frozen: {review: true}")})
    editor, second = site.person("editor"), site.person("editor-2")
    add(editor, "watched", entry="AA-1")
    assert "waiting for a second person" in text_of(publish(editor))
    publish(second, "/review/1")
    eventually(lambda: transfer(site, "AA-1") == "reject")
    add(editor, "watched", entry="BB-2")
    add(editor, "frozen", entry="CC-3")
    assert "the same file as" in text_of(finished(editor)) and len(site.console.history.ids()) == 1


def test_mending_a_value_cannot_publish_rules_that_were_put_beside_it(pay):
    site = pay()
    rules = "shared: [{tools: [transfer], rules: [{require: amount != 13}]}]\n"
    edit_directly(site, {"values.yaml": f"values:\n  cap: lots\n{rules}"})
    set_limit(editor := site.person("editor"), "300", "cap")
    assert "only an engineer can change it" in text_of(finished(editor))


@pytest.mark.parametrize("typed", ["200", "400"])
def test_a_value_is_changed_again_after_someone_else_published_the_same_change(pay, typed):
    site = pay()
    editor, other = site.person("editor"), site.person("editor-2")
    for person in editor, other:
        set_limit(person, "300", "cap")
    publish(other)
    set_limit(editor, typed, "cap")
    publish(editor)
    assert f"cap: {typed}\n" in (site.folder / "values.yaml").read_text()


def test_giving_up_an_undo_keeps_the_rows_that_were_drafted_after_it(pay):
    site = pay()
    edit_directly(site, {"lists/frozen.txt": "ZZ-1\nZZ-2\n"})
    (editor := site.person("editor")).submit("/history/1/undo")
    add(editor, "frozen", entry="AA-1")
    edit_directly(site, {"lists/frozen.txt": "ZZ-1\nZZ-2\nZZ-4\n"})
    post_from(editor, finished(editor), "conflict", which="0", keep="theirs")
    publish(editor)
    assert (site.folder / "lists/frozen.txt").read_text() == "ZZ-1\nZZ-2\nZZ-4\nAA-1\n"


def test_a_list_is_put_back_with_its_folder(pay, folder):
    site = pay({"lists/risk/more.txt": "YY-1\n"})
    shutil.rmtree(folder / "lists/risk")
    eventually(site.console.history.ids)
    (editor := site.person("editor")).submit("/history/1/undo")
    publish(editor)
    assert (folder / "lists/risk/more.txt").read_text() == "YY-1\n"


def test_a_file_name_that_is_not_utf8_holds_nothing_up(pay):
    stray = os.fsdecode("lists/frozen 副本.txt".encode("gbk"))
    site = pay()
    edit_directly(site, {stray: "YY-1\n"})
    site.stop()
    editor = (site := pay()).person("editor")
    editor.submit("/mend", file=fields_in(finished(editor, "/"))["file"])
    publish(editor)
    assert not (site.folder / stray).exists() and len(site.console.history.ids()) == 2


def test_a_value_that_a_later_layer_replaces_is_not_offered(pay, tmp_path):
    write(tmp_path / "later", {"values.yaml": "values: {cap: 777}"})
    shown = fields_in(pay(layers=[tmp_path / "later"]).person("editor").get("/limits"))
    assert sorted(text for name, text in shown.items() if name.startswith("was-")) == ["10; 20", "777"]


def test_a_draft_whose_check_breaks_can_still_be_discarded(pay, monkeypatch):
    monkeypatch.setattr(previews, "run_examples", lambda rules: 1 / 0)
    add(editor := pay().person("editor"), "frozen", entry="AA-1")
    page = finished(editor)
    assert "while the draft was being checked" in text_of(page) and "/publish" not in page.text
    assert "Your draft is empty" in text_of(post_from(editor, page, "discard"))


def test_a_number_too_large_for_the_records_is_no_page(pay):
    viewer = pay().person("viewer")
    for page in "history", "review":
        assert [viewer.get(f"/{page}/{'9' * length}").status_code for length in (30, 5000)] == [404, 404]
