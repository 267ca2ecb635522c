import shutil
import socket
import sqlite3
import time

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import Checker, Engine, Entries, Fail, LoadError, rule
from callvet.cli.accept import accept
from callvet.runtime import keeper, watcher
from tests.sheets import as_csv, as_xlsx
from tests.support import callvet, eventually, table, write

PAY = """
settings: {timezone: UTC}
limits: {cap: {max: 1000}}
tools:
  pay:
    parameters: {properties: {to: {type: string}, city: {type: string}, amount: {type: number}}}
    rules:
      - {field: to, none_of: frozen}
      - {field: city, one_of: cities}
      - {field: amount, amount: {max: values.cap}}
"""
LIMITS = "shared: [{tools: [pay], rules: [{field: amount, amount: {min: 5}}]}]"


def accounts(count, start=0):
    return "".join(f"acct{n:05}\n" for n in range(start, count))


GOOD = {
    "pay.yaml": PAY,
    "values.yaml": "values: {cap: 100}",
    "lists/frozen.txt": accounts(100),
    "lists/cities.yaml": "- Oslo",
}


def change(folder, files):
    """None deletes a file."""
    write(folder, {name: content for name, content in files.items() if content is not None})
    for name in (name for name, content in files.items() if content is None):
        (folder / name).unlink()


def ok(engine, **arguments):
    return engine.check("pay", arguments).ok


def run_accept(*arguments):
    return CliRunner().invoke(accept, list(map(str, arguments)))


@pytest.fixture
def start(load, folder):
    return lambda files=None, **options: load("tools: {}", GOOD | (files or {}), **options)


SLIPS = {
    "a list that is not YAML": {"lists/cities.yaml": "- Rome\n- [Bern"},
    "an emptied list": {"lists/cities.yaml": ""},
    "a deleted list": {"lists/cities.yaml": None},
    "a second file for a list": {"lists/cities.csv": "Rome"},
    "a copy of a list": {"lists/cities (1).yaml": "- Rome"},
    "a file that is no list": {"lists/cities.xls": "Rome"},
    "a values file that is not YAML": {"values.yaml": "values: {cap: 900"},
    "a value past its limit": {"values.yaml": "values: {cap: 9000}"},
    "a value in words": {"values.yaml": "values: {cap: 七百}"},
    "a renamed value": {"values.yaml": "values: {cpa: 900}"},
    "a misspelt heading": {"values.yaml": "value: {cap: 900}"},
    "a deleted values file": {"values.yaml": None},
    "a copy of a values file": {"values (1).yaml": "values: {cap: 900}"},
    "two at once": {"values.yaml": "values: {cpa: 900}", "lists/cities.yaml": None},
}


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@table("slip", SLIPS)
def test_a_slip_holds_back_its_own_file_alone(start, folder, slip, restart):
    engine = start(watch=restart)
    if restart:
        engine.close()
    change(folder, slip | {"lists/frozen.txt": accounts(100) + "urgent"})
    with Engine(folder, watch=True) if restart else engine as engine:
        assert not engine.reload()
        assert not ok(engine, to="urgent")
        assert (
            ok(engine, city="Oslo", amount=100) and not ok(engine, city="Rome") and not ok(engine, amount=101)
        )
        assert set(engine.status.held_back) == set(slip)
        assert all(name in "".join(map(str, engine.status.diagnostics)) for name in slip)
        with pytest.raises(LoadError):
            Engine(folder)
        change(folder, {name: GOOD.get(name) for name in slip})
        revision = engine.status.revision
        assert engine.reload() and engine.status.held_back == ()
        assert engine.status.revision == revision == Engine(folder).status.revision


def test_a_new_rule_and_its_new_list_go_live_beside_a_slip(start, folder):
    engine = start()
    more = "shared: [{tools: [pay], rules: [{field: to, none_of: closed}]}]"
    change(folder, {"more.yaml": more, "lists/closed.txt": "gone", "values.yaml": "values: {cpa: 1}"})
    assert not engine.reload() and not ok(engine, to="gone")
    assert engine.status.held_back == ("values.yaml",)


@table(
    "slip",
    {
        "a rule file": {"pay.yaml": PAY.replace("one_of", "oneof")},
        "a new file that may hold rules": {"new.yaml": "values: {a: ["},
        "a new rule whose new list has a mistake": {
            "pay.yaml": PAY.replace("cities", "towns"),
            "lists/towns.yaml": "- [",
        },
    },
)
def test_any_other_mistake_refuses_the_whole_load(start, folder, slip):
    engine = start(watch=True)
    revision = engine.status.revision
    change(folder, slip | {"lists/frozen.txt": accounts(101)})
    assert not engine.reload() and (engine.status.revision, engine.status.held_back) == (revision, ())
    with pytest.raises(LoadError):
        Engine(folder, watch=True)


@table(
    "edit",
    {
        "a note on a line": {"lists/frozen.txt": "acct00001\nnew-1\nBJ-2002（冻结）"},
        "a second file": {"lists/frozen.csv": "new-1\nBJ-2002"},
        "a second column": {
            "lists/frozen.txt": None,
            "lists/frozen.xlsx": as_xlsx([["new-1"], ["BJ-2002", "fraud"]]),
        },
        "a text file in GBK": {"lists/frozen.txt": "张三\nnew-1\nBJ-2002".encode("gbk")},
        "a second sheet": {
            "lists/frozen.txt": None,
            "lists/frozen.xlsx": as_xlsx([["new-1"]], October=[["BJ-2002"]]),
        },
        "numbered rows": {
            "lists/frozen.txt": None,
            "lists/frozen.xlsx": as_xlsx([[1, "new-1", "other"], [2, "BJ-2002"]]),
        },
        "cut short": {"lists/frozen.txt": "new-1\nBJ-2002"},
    },
)
def test_a_held_blocklist_blocks_the_old_and_the_readable_new(start, folder, edit):
    engine = start(watch=True)
    revision = engine.status.revision
    change(folder, edit)
    assert not engine.reload() and engine.status.revision != revision
    with Engine(folder, watch=True) as restarted:
        assert restarted.status.revision == engine.status.revision
        for each in engine, restarted:
            assert [ok(each, to=to) for to in ("acct00099", "new-1", "bj 2002", "other")] == [0, 0, 0, 1]
    change(folder, {name: GOOD.get(name) for name in edit})
    assert engine.reload() and engine.status.revision == revision and ok(engine, to="new-1")


def test_a_held_table_keeps_the_dates_of_both(start, folder):
    rules = PAY + "lists: {frozen: {columns: {entry: Who, until: Until}}}"
    old = [["Who", "Until"], ["A", "2999-01-01"], ["B", "2001-01-01"]]
    write(folder, GOOD | {"pay.yaml": rules, "lists/frozen.csv": as_csv(old)})
    change(folder, {"lists/frozen.txt": None})
    engine = Engine(folder)
    new = [old[0], ["A", "2001-01-01"], ["B", "2999-01-01"], ["C", "soon"], ["D", "2001-01-01"]]
    change(folder, {"lists/frozen.csv": as_csv(new)})
    assert not engine.reload() and [ok(engine, to=to) for to in "ABCD"] == [False, False, False, True]


@table(
    "rows",
    {
        "another header renamed": [["Note", "Who", "From", "Ends"], ["other", "B"]],
        "its own header renamed": [["Name", "From", "Until"], ["B", "", "", "other"]],
        "dates the wrong way round": [["Who", "From", "Until"], ["B", "2999-01-01", "2001-01-01"]],
    },
)
def test_a_held_table_blocks_new_rows_whatever_its_layout(load, folder, rows):
    rules = PAY + "lists: {frozen: {columns: {entry: Who, from: From, until: Until}}}"
    files = {name: GOOD[name] for name in ("values.yaml", "lists/cities.yaml")}
    engine = load(rules, files | {"lists/frozen.csv": "Who,From,Until\nA,,"})
    change(folder, {"lists/frozen.csv": as_csv(rows)})
    assert not engine.reload() and [ok(engine, to=to) for to in ("A", "B", "other")] == [False, False, True]


@pytest.mark.parametrize("allowing", ["{field: city, one_of: frozen}", "{require: city in lists.frozen}"])
def test_a_held_list_that_also_allows_allows_nothing_new(load, folder, allowing):
    rules = PAY.replace("{field: city, one_of: cities}", allowing)
    rules += "lists: {frozen: {columns: {entry: Who, until: Until}}}"
    engine = load(
        rules, {"values.yaml": GOOD["values.yaml"], "lists/frozen.csv": "Who,Until\nA,\nB,2001-01-01"}
    )
    change(folder, {"lists/frozen.csv": "Who,Until\nA,\nB,2001-01-32\nC,"})
    assert not engine.reload()
    assert [ok(engine, to="other", city=city) for city in "ABC"] == [True, False, False]
    assert not ok(engine, to="C", city="A")


@pytest.mark.parametrize("fault", ["no room for a store", "Redis is down"])
def test_rules_that_need_no_store_are_watched_without_one(start, folder, fault):
    folder.mkdir(exist_ok=True)
    (folder.parent / ".callvet").write_text("")  # unlike a folder's permissions, this also stops root
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        state = f"redis://127.0.0.1:{closed.getsockname()[1]}" if "Redis" in fault else None
        engine = start(watch=True, state=state)
        change(folder, {"lists/frozen.txt": accounts(100) + "urgent", "values.yaml": "values: {cap: 9000}"})
        eventually(lambda: not ok(engine, to="urgent") and engine.status.held_back == ("values.yaml",))
        engine.close()


def test_an_entry_that_a_plugin_refuses_leaves_the_others_blocked(start, folder):
    @rule("not_among")
    def not_among(*, numbers: Entries):
        banned = set(map(int, numbers.names))
        return Checker(lambda value, call: Fail("no") if int(value) in banned else None, blocked=numbers)

    rules = PAY.replace("none_of", "not_among")
    engine = start({"pay.yaml": rules, "lists/frozen.txt": "1"}, plugins=[not_among])
    change(folder, {"lists/frozen.txt": "2\nfive\n3"})
    assert not engine.reload() and engine.status.held_back == ("lists/frozen.txt",)
    assert [ok(engine, to=to) for to in "1234"] == [False, False, False, True]


@table(
    "had, left, held",
    {
        "most of it": (100, accounts(49), True),
        "exactly half": (100, accounts(50), False),
        "twenty": (21, accounts(1), True),
        "nineteen": (20, accounts(1), False),
        "as many others": (100, accounts(200, 100), True),
        "emptied on purpose": (100, "[]", True),
    },
)
def test_a_blocklist_that_shrinks(start, folder, had, left, held):
    engine = start({"lists/frozen.txt": accounts(had)})
    change(folder, {"lists/frozen.txt": left})
    last = f"acct{had - 1:05}"
    assert engine.reload() == ok(engine, to=last) == (not held)
    assert engine.reload(accept=True) and ok(engine, to=last)


def test_an_allowlist_may_shrink(start, folder):
    engine = start({"lists/cities.yaml": [f"city{n}" for n in range(100)]})
    change(folder, {"lists/cities.yaml": "- Oslo"})
    assert engine.reload()


def test_a_cut_copy_is_held_until_another_process_accepts_it(start, folder):
    engine = start({"lists/frozen.txt": accounts(10_000)}, watch=True)
    cut = {"lists/frozen.txt": accounts(10_000)[:1024]}
    change(folder, cut)
    eventually(lambda: engine.status.diagnostics)
    assert "9,898 of its 10,000" in engine.status.diagnostics[0].message and not ok(engine, to="acct09000")
    done = callvet("accept", folder)
    assert done.returncode == 0 and "lists/frozen.txt" in done.stdout
    eventually(lambda: ok(engine, to="acct09000") and not engine.status.diagnostics)
    change(folder, {"lists/frozen.txt": accounts(10_000)})
    assert engine.reload()
    change(folder, cut)  # the acceptance was for that one time
    assert not engine.reload() and not ok(engine, to="acct09000")


def test_a_half_restored_folder_keeps_its_rules(start, folder):
    engine = start({"limits.yaml": LIMITS}, watch=True)
    shutil.rmtree(folder)
    write(folder, GOOD | {"lists/cities.yaml": "- Rome"})
    eventually(lambda: ok(engine, city="Rome"))
    with Engine(folder, watch=True) as restarted:
        for each in engine, restarted:
            assert not ok(each, amount=1) and each.status.held_back == ("limits.yaml", "rules.yaml")
            assert [d.file for d in each.status.diagnostics] == ["limits.yaml"]
        assert run_accept(folder).exit_code == 0
        eventually(lambda: ok(engine, amount=1) and ok(restarted, amount=1))


OTHER = "tools: {other: {parameters: {properties: {}}, rules: [{require: 'true'}]}}"
IMPORTED = {"t.json": [{"name": "t", "parameters": {"type": "object"}}]}
BUDGET = "shared: [{tools: [pay], rules: [{id: b, budget: {max: 9, per: day}}, {require: 'true'}]}]"


@table(
    "before, edit, held",
    {
        "renamed": ({"a.yaml": LIMITS}, {"a.yaml": None, "b.yaml": LIMITS}, False),
        "with its tool": ({"a.yaml": OTHER}, {"a.yaml": None}, False),
        "a rule deleted from it": ({"a.yaml": LIMITS}, {"a.yaml": "shared: []"}, False),
        "with its list": (
            {"a.yaml": "shared: [{tools: pay, rules: [{field: to, none_of: z}]}]", "lists/z.txt": "z"},
            {"a.yaml": None, "lists/z.txt": None},
            True,
        ),
        "with its import": (
            {"a.yaml": "import: t.json\ntools: {t: {}}\n" + LIMITS, **IMPORTED},
            {"a.yaml": None, "t.json": None},
            True,
        ),
        "partly moved": (
            {"a.yaml": BUDGET},
            {"a.yaml": None, "b.yaml": BUDGET.replace("'true'", "'1 == 1'")},
            True,
        ),
        "a tool's risk": (
            {
                "a.yaml": "tools: {t: {risk: critical}}",
                "b.yaml": "import: t.json\nshared: [{tools: t}]",
                **IMPORTED,
            },
            {"a.yaml": None},
            True,
        ),
        "a risk level": (
            {"a.yaml": "settings: {risk_levels: {medium: {confirm: true}}}"},
            {"a.yaml": None},
            True,
        ),
    },
)
def test_a_rule_file_that_goes(start, folder, before, edit, held):
    engine = start(before)
    revision = engine.status.revision
    change(folder, edit)
    assert engine.reload() != held and (engine.status.revision == revision) == held
    assert [(d.file, "is gone" in d.message) for d in engine.status.diagnostics[:1]] == [
        ("a.yaml", True)
    ] * held
    assert engine.reload(accept=True) and engine.status.revision == Engine(folder).status.revision


def test_accepting_does_not_let_a_mistake_through(start, folder):
    engine = start(watch=True)
    change(folder, {"values.yaml": "values: {cap: 9000}", "lists/frozen.txt": "one"})
    done = run_accept(folder)
    assert done.exit_code == 1 and "values.yaml:1" in done.output
    assert not engine.reload(accept=True)
    assert ok(engine, to="acct00001") and not ok(engine, amount=101)
    change(folder, {"pay.yaml": "tools: ["})
    assert run_accept(folder).exit_code == 2


def test_accept_says_when_it_has_the_wrong_store(folder, tmp_path):
    write(folder, GOOD)
    for more in [], ["--state", tmp_path / "typo.sqlite3"]:
        done = run_accept(folder, *more)
        assert done.exit_code == 2 and "no state store" in done.output
    assert [path.name for path in tmp_path.iterdir()] == ["rules"]


def test_folders_that_share_a_store(start, folder, tmp_path, state):
    engine = start(watch=True, state=state)
    write(tmp_path / "other/rules", GOOD | {"lists/cities.yaml": ""})
    with pytest.raises(LoadError):  # another folder's content is not its own
        Engine(tmp_path / "other/rules", watch=True, state=state)
    change(folder, {"lists/frozen.txt": "one"})
    with Engine(folder, watch=True, state=state) as restarted:
        assert not ok(restarted, to="acct00001")
    shutil.copytree(folder, tmp_path / "checkout")
    assert run_accept(tmp_path / "checkout", "--state", state).exit_code == 0
    eventually(lambda: ok(engine, to="acct00001") and not engine.status.diagnostics)


def test_only_a_watcher_or_a_loss_makes_a_state_file(start, folder, tmp_path, caplog):
    engine = start()
    change(folder, {"lists/cities.yaml": "- Rome", "values.yaml": "values: ["})
    assert not engine.reload() and not (tmp_path / ".callvet").exists()
    change(folder, {"values.yaml": GOOD["values.yaml"], "lists/frozen.txt": "one"})
    assert not engine.reload() and run_accept(folder).exit_code == 0 and engine.reload()
    assert "new state store" not in caplog.text


def test_the_command_line_stays_strict(start, folder):
    start(watch=True)
    change(folder, {"lists/cities.yaml": ""})
    assert callvet("test", folder).returncode == 2


def test_starting_on_last_good_content_is_reported(start, folder, caplog):
    start(watch=True).close()
    change(folder, {"lists/cities.yaml": ""})
    statuses = []
    with Engine(folder, watch=True, on_reload=statuses.append) as engine:
        time.sleep(2 * watcher.POLL_SECONDS)
        assert statuses == [engine.status] and engine.stats()["reload_failures"] == 1
    assert caplog.text.count("an edit to lists/cities.yaml was refused") == 1


def test_a_store_that_cannot_be_written_is_tried_again(start, folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(keeper, "RETRY_SECONDS", 0.1)
    write(tmp_path, {"var": "a file, where a folder is needed"})
    engine = start(watch=True, state=tmp_path / "var/state")
    change(folder, {"lists/frozen.txt": "one"})
    assert not engine.reload() and not ok(engine, to="acct00001")
    assert engine.reload(accept=True) and ok(engine, to="acct00001")
    assert caplog.text.count("in memory only") == 1
    (tmp_path / "var").unlink()
    eventually((tmp_path / "var/state").exists)
    engine.close()
    change(folder, {"lists/frozen.txt": ""})
    with Engine(folder, watch=True, state=tmp_path / "var/state") as restarted:
        assert not ok(restarted, to="one")


def test_old_content_leaves_the_store_and_damaged_content_is_not_used(start, folder, tmp_path):
    engine = start(watch=True)
    for n in range(5):
        change(folder, {"lists/cities.yaml": f"- c{n}"})
        assert engine.reload()
    engine.close()
    with sqlite3.connect(tmp_path / ".callvet/rules.sqlite3") as db:
        assert db.execute("SELECT count(*) FROM records").fetchone() == (len(GOOD) + 2,)
        db.execute("UPDATE records SET value = CAST('AAAA' AS BLOB) WHERE length(key) > 60")
    db.close()
    change(folder, {"lists/cities.yaml": ""})
    with pytest.raises(LoadError):
        Engine(folder, watch=True)


EDITS = st.dictionaries(
    st.sampled_from(["values.yaml", "lists/cities.yaml", "lists/frozen.txt"]),
    st.one_of(st.integers(1, 9), st.sampled_from(["deleted", "emptied", "garbled"])),
    min_size=1,
)


@settings(max_examples=40)
@given(st.lists(EDITS, max_size=5))
def test_each_file_is_in_force_as_it_was_when_last_good(tmp_path_factory, edits):
    good = {"values.yaml": "values: {{cap: {}}}", "lists/cities.yaml": "- c{}", "lists/frozen.txt": "f{}"}
    bad = {"deleted": None, "emptied": "", "garbled": b"\xff\xff"}
    folder, last, broken = tmp_path_factory.mktemp("rules"), dict.fromkeys(good, 1), set()
    write(folder, {"pay.yaml": PAY} | {name: text.format(1) for name, text in good.items()})
    engine = Engine(folder)
    for edit in edits:
        for name, how in edit.items():
            write(folder, {name: ""})
            change(folder, {name: bad[how] if how in bad else good[name].format(how)})
            last[name], broken = (last[name], broken | {name}) if how in bad else (how, broken - {name})
        assert engine.reload() == (not broken) and set(engine.status.held_back) == broken
        assert engine.rules.values == {"cap": last["values.yaml"]}
        for name, entry in (
            ("cities", f"c{last['lists/cities.yaml']}"),
            ("frozen", f"f{last['lists/frozen.txt']}"),
        ):
            assert list(engine.rules.lists[name].names) == [entry]
