"""The real command: its accounts, and publishing when a write fails or the process is killed."""

import os
import random
import shutil
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from callvet.console.changes import publishing
from tests.console.actions import add, change, finished, in_force, publish, remove, set_limit, transfer
from tests.console.conftest import PASSWORD, Person, text_of
from tests.support import ROOT, callvet, eventually, table

# Runs the command, and kills it just before its Nth rename or, if there are fewer, before it notes that it is done.
KILLED = """
import os, sys
from callvet.cli import main
from callvet.console.changes.history import History
left, replace = int(sys.argv.pop(1)), os.replace
def counted(*paths):
    global left
    left -= 1
    replace(*paths) if left else os.kill(os.getpid(), 9)
os.replace, History.finish = counted, lambda *given: os.kill(os.getpid(), 9)
main()
"""


@contextmanager
def running(*command):
    """A person who has opened the link that the command prints."""
    with subprocess.Popen(
        [sys.executable, *map(str, command), "--port", "0"], stdout=subprocess.PIPE
    ) as process:
        try:
            link = httpx.URL(process.stdout.readline().split()[-1].decode())
            with Person(base_url=link.join("/"), follow_redirects=True, timeout=60, verify=False) as person:
                person.get(link)
                yield person
        finally:
            process.terminate()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def sample(folder):
    return shutil.copytree(ROOT / "rules", folder)


@table("renames, is_published", {"before any": (1, False), "between two": (2, True), "after all": (3, True)})
def test_a_crash_leaves_all_of_a_change_or_none_and_loses_nothing(sample, renames, is_published):
    before = contents(sample)
    with running("-c", KILLED, renames, "console", sample) as admin, pytest.raises(httpx.TransportError):
        add(admin, "frozen_payees", entry="BJ-2002")
        set_limit(admin, "30000", "refund_cap")
        publish(admin, reason="cut short")
    with running("-m", "callvet", "console", sample) as admin:
        if not is_published:
            assert contents(sample) == before
            publish(admin, reason="cut short")
        assert contents(sample) == before | {
            "lists/frozen_payees.txt": b"GZ-3003\nBJ-2002\n",
            "values.yaml": before["values.yaml"].replace(b"20000", b"30000"),
        }
        finished(admin, "/")
        history = admin.read("/history")
        assert history.count("cut short") == 1 and "in the file directly" not in history
        assert "Your draft is empty" in admin.read("/review")


def test_a_file_that_cannot_be_replaced_puts_the_others_back(site, monkeypatch):
    def replace(staged, path, replace=os.replace):
        if path.endswith("values.yaml"):
            raise PermissionError(13, "it is open in another program")
        replace(staged, path)

    before, editor = contents(site.folder), site.person("editor")
    add(editor, "frozen_payees", entry="BJ-2002")
    set_limit(editor, "30000", "refund_cap")
    with monkeypatch.context() as patched:
        patched.setattr(publishing.os, "replace", replace)
        assert "could not be written" in text_of(publish(editor))
    assert contents(site.folder) == before and site.console.history.ids() == []
    publish(editor)
    eventually(lambda: transfer(site, "BJ-2002") == "reject")


def test_a_file_keeps_its_permissions_and_its_link(start, sample, tmp_path):
    real, link = tmp_path / "frozen.txt", sample / "lists/frozen_payees.txt"
    link.rename(real)
    link.symlink_to(real)
    real.chmod(0o640)
    os.utime(real, (0, 0))
    editor = start().person("editor")
    add(editor, "frozen_payees", entry="BJ-2002")
    publish(editor)
    assert link.is_symlink() and real.read_text() == "GZ-3003\nBJ-2002\n"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640 and real.stat().st_mtime > 0


def test_random_edits_by_two_people_end_as_a_plain_model_says(site):
    """Each person has entries of their own, so that their drafts always merge."""
    chance, caps = random.Random(7), {}
    people = {"AA": site.person("editor"), "BB": site.person("editor-2")}
    for _ in range(3):
        for _ in range(14):
            prefix = chance.choice(list(people))
            entry, cap = f"{prefix}-000{chance.randrange(4)}", chance.randrange(100, 103)
            if entry in caps and chance.random() < 0.4:
                remove(people[prefix], "payees", entry)
                del caps[entry]
            elif entry in caps:
                change(people[prefix], "payees", entry, cap=str(cap))
                caps[entry] = cap
            else:
                add(people[prefix], "payees", entry=entry, cap=str(cap))
                caps[entry] = cap
        for person in people.values():
            with suppress(TypeError):  # its draft is empty, so the page has no form
                publish(person, sure="yes")
        in_force(site)
        rows = site.service.rules.lists["payees"].rows
        assert {row.entry: row.data["cap"] for row in rows if row.entry[:2] in people} == caps


def test_accounts_are_made_and_removed_by_the_command(sample):
    add_user = "console", sample, "--add-user", "出纳"
    assert "at least 10" in callvet(*add_user, "--role", "editor", input="short\n").stderr
    assert callvet(*add_user, "--role", "editor", input=f"{PASSWORD}\n").returncode == 0
    with running("-m", "callvet", "console", sample) as person:
        assert person.get("/").url.path == "/sign-in"
        assert "Editor" in person.submit("/sign-in", name="出纳", password=PASSWORD).text
        second = callvet("console", sample, "--port", 0)
        assert second.returncode == 2 and "another console is running" in second.stderr
        assert callvet("console", sample, "--remove-user", "出纳").returncode == 0
        assert person.get("/").url.path == "/sign-in"


def test_a_forwarded_address_does_not_make_a_request_the_proxys(sample):
    options = "--trust-header", "X-User", "--trust-address", "192.0.2.0/24"
    with running("-m", "callvet", "console", sample, *options) as person:
        assert person.get("/", headers={"x-user": "a", "x-forwarded-for": "192.0.2.1"}).status_code == 403


def test_the_demo_has_calls_and_a_waiting_approval():
    with running(ROOT / "docs/examples/console/demo.py") as admin:
        said = text_of(finished(admin, "/"))
    assert "1 call waiting for approval" in said and "Often refused" in said
