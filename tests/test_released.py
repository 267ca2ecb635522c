"""What users stored with each release still opens whole. `released/0.1` was written by that release."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from callvet import Engine, Pending, Toolbox
from tests.support import ROOT, callvet

WRITTEN_AT = datetime.fromisoformat("2026-12-31T04:00:00Z")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/released/0.1", tmp_path / "0.1")


def test_the_rule_folder_passes_its_examples(stored):
    done = callvet("test", stored / "rules")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("edit", ["", "# another revision, so that no line is taken on trust\n"])
def test_the_log_replays_and_reports(stored, edit):
    with (stored / "rules/budgets.yaml").open("a") as file:
        file.write(edit)
    replayed = json.loads(callvet("replay", stored / "rules", stored / "calls.log.jsonl", "--json").stdout)
    assert (replayed["rows"], replayed["unchanged"]) == (20, 20)
    assert json.loads(callvet("report", stored / "calls.log.jsonl", "--json").stdout)["calls"] == 20


@pytest.mark.parametrize("user, left", [("u1", 2), ("u2", 15000.5)])
def test_the_budget_store_keeps_its_totals(stored, user, left):
    with closing(sqlite3.connect(stored / "budgets.sqlite3")) as db, db:
        db.execute("UPDATE totals SET expires = ?", [time.time() + 3600])
    with Engine(stored / "rules", state=stored / "budgets.sqlite3") as engine:
        options = {"context": {"user_id": user, "is_manager": True}, "now": WRITTEN_AT}
        verdicts = [
            engine.check("transfer", {"payee": "SH-1001", "amount": amount, "currency": "CNY"}, **options)
            for amount in (left + 0.25, left, 0.25)
        ]
    assert [verdict.ok for verdict in verdicts] == [False, True, False]


def resume(stored, ran, **decision):
    """In a new engine and toolbox each time, as another process would."""
    ((name, _),) = decision.items()
    pending = Pending.from_json((stored / "pending.json").read_text())
    with Engine(stored / "rules") as engine:
        toolbox = Toolbox(engine, {"transfer": lambda **sent: ran.append(sent)}, secret="example-secret")
        return (
            toolbox.session(id="s1", context={"user_id": "u3"}).resume(**{name: pending}).outcomes[0].status
        )


def test_the_pending_call_runs_once(stored):
    ran = []
    assert [resume(stored, ran, approve=True) for _ in range(2)] == ["done", "used"]
    assert ran == [{"payee": "SH-1001", "amount": 8000, "currency": "CNY"}]


def test_the_pending_call_stays_denied(stored):
    ran = []
    assert (resume(stored, ran, deny=True), resume(stored, ran, approve=True), ran) == ("denied", "used", [])


def test_the_pending_call_covers_no_rule_that_was_added_since(stored):
    rule = "shared: [{tools: [transfer], rules: [{require: amount < 10, otherwise: confirm}]}]"
    (stored / "rules/more.yaml").write_text(rule)
    ran = []
    assert (resume(stored, ran, approve=True), ran) == ("pending", [])
