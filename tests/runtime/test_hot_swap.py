import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

from callvet import Engine
from callvet.runtime import watcher
from tests.support import eventually, obj, tool, write

RULES = tool(obj(x="string"), {"field": "x", "one_of": "cities"})
LONG_ENOUGH = 4 * (watcher.POLL_SECONDS + watcher.QUIET_SECONDS)  # for a wrong swap to have happened


def version(*cities):
    return {"rules.yaml": RULES, "lists/cities.txt": "\n".join(cities)}


def allows(engine, city):
    return engine.check("t", {"x": city}).ok


def in_place(root, city):
    write(root, version(city))


def by_rename(root, city):
    write(root.parent, {"new.tmp": city})
    os.replace(root.parent / "new.tmp", root / "lists/cities.txt")


def with_backup(root, city):
    os.replace(root / "lists/cities.txt", root / "lists/cities.txt~")
    write(root, version(city))


def same_size_and_time(root, city):
    before = (root / "lists/cities.txt").stat()
    write(root, version(city))
    os.utime(root / "lists/cities.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


def folder_recreated(root, city):
    shutil.rmtree(root, ignore_errors=True)
    write(root, version(city))


def folder_replaced(root, city):
    write(root.parent / "next", version(city))
    root.rename(root.parent / f"before-{city}")
    (root.parent / "next").rename(root)


def repoint(link, target):
    os.symlink(target, f"{link}_tmp")
    os.replace(f"{link}_tmp", link)


def link_repointed(root, city):
    write(root.parent / city, version(city))
    repoint(root, city)


def target_edited(root, city):
    write(root.parent, {"elsewhere/cities.txt": city})
    if not root.exists():
        write(root, version())
        repoint(root / "lists/cities.txt", root.parent / "elsewhere/cities.txt")


def config_map(root, city):
    write(root / f"..{city}", version(city))
    repoint(root / "..data", f"..{city}")
    for name in {"rules.yaml", "lists"} - set(os.listdir(root)):
        os.symlink(f"..data/{name}", root / name)


def git_checkout(root, city):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments],
            cwd=root,
            check=True,
            capture_output=True,
        )

    if not root.exists():
        for name in "abc":
            write(root, version(name) | {f"lists/other{n}.txt": name for n in range(50)})
            for command in ["init"], ["add", "."], ["commit", "-m", name], ["tag", name]:
                git(*command)
    git("checkout", city)


SAVES = [in_place, folder_recreated, link_repointed, target_edited, config_map, git_checkout]
LATER_SAVES = [by_rename, with_backup, same_size_and_time, folder_replaced]


@pytest.mark.parametrize("save", SAVES + LATER_SAVES)
def test_every_way_of_saving_is_followed_and_followed_again(folder, save):
    (save if save in SAVES else in_place)(folder, "a")
    with Engine(folder, watch=True) as engine:
        for before, city in "ab", "bc":
            assert allows(engine, before)
            save(folder, city)
            eventually(lambda city=city: allows(engine, city))
            assert not allows(engine, before)


def test_a_mount_that_sends_no_events(folder, monkeypatch):
    monkeypatch.setattr(watcher.Watcher, "dispatch", lambda self, event: None)
    in_place(folder, "a")
    with Engine(folder, watch=True) as engine:
        same_size_and_time(folder, "b")
        eventually(lambda: allows(engine, "b"))


def test_added_and_deleted_files_and_imported_json(load, folder):
    definitions = folder.parent / "defs.json"
    write(folder.parent, {"defs.json": [{"name": "u", "parameters": obj(n="integer")}]})
    engine = load(RULES, {"lists/cities.txt": "a"}, watch=True)
    write(folder, {"more/u.yaml": "import: ../../defs.json\ntools: {u: {}}"})
    eventually(lambda: engine.check("u", {}).ok)
    definitions.write_text(definitions.read_text().replace('"required": []', '"required": ["n"]'))
    eventually(lambda: not engine.check("u", {}).ok)
    (folder / "more/u.yaml").unlink()
    eventually(lambda: engine.check("u", {"n": 1}).status == "reject")
    assert engine.status.diagnostics == ()


@pytest.mark.parametrize(
    "rule",
    [
        {"field": "x", "one_of": "values.which"},
        {"field": "x", "one_of": {"list": "cities", "never": "other"}},
        {"require": "x in lists.cities"},
        {"require": "x in lists[values.which]"},
        {"require": "known"},
        {"when": "not known", "field": "x", "one_of": ["z"]},
    ],
)
def test_an_edit_to_a_list_reaches_every_rule_that_reads_it(load, folder, rule):
    rules = tool(obj("x", x="string"), rule, values={"which": "cities"}, let={"known": "x in lists.cities"})
    engine = load(rules, {"lists/cities.txt": "a", "lists/other.txt": "z"})
    (folder / "lists/cities.txt").unlink()
    assert not engine.reload() and allows(engine, "a")
    for before, city in "ab", "bc":
        write(folder, {"lists/cities.txt": city})
        assert engine.reload() and allows(engine, city) and not allows(engine, before)


def test_a_mistake_is_not_forgotten_when_only_a_list_changes(load, folder):
    engine = load(RULES, {"lists/cities.txt": "a"})
    write(folder, {"rules.yaml": tool(obj(x={"maxLenght": 1}), {"field": "x", "one_of": "cities"})})
    for city in "bc":
        write(folder, {"lists/cities.txt": city})
        assert not engine.reload()


def test_one_rule_file(tmp_path):
    write(tmp_path, {"r.yaml": tool(obj(x={"enum": ["a"]}))})
    with Engine(tmp_path / "r.yaml", watch=True) as engine:
        for city in "bc":
            write(tmp_path, {"tmp": tool(obj(x={"enum": [city]}))})
            os.replace(tmp_path / "tmp", tmp_path / "r.yaml")
            eventually(lambda city=city: allows(engine, city))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports that a writer has closed a file")
@pytest.mark.parametrize("name", ["cities.txt", "new/other.txt"])
def test_a_writer_that_stalls_is_waited_for(load, folder, name):
    statuses = []
    engine = load(RULES, {"lists/cities.txt": "a"}, watch=True, on_reload=statuses.append)
    (folder / "lists/new").mkdir()
    time.sleep(0.2)
    with open(folder / "lists" / name, "w") as file:
        print("b", file=file, flush=True)
        time.sleep(LONG_ENOUGH)
        assert statuses == [] and allows(engine, "a")
        print("c", file=file)
    eventually(lambda: statuses)
    assert list(engine.rules.lists[name.split("/")[-1][:-4]].names) == ["b", "c"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows that a file is open")
@pytest.mark.parametrize("replaced", ["", "lists"])
def test_a_writer_that_stalled_before_its_folder_was_watched(load, folder, tmp_path, replaced):
    engine = load(RULES, {"lists/cities.txt": "a"}, watch=True)
    write(tmp_path / "next", version("a"))
    with open(tmp_path / "next/lists/cities.txt", "w") as file:
        print("b", file=file, flush=True)
        (folder / replaced).rename(tmp_path / "before")
        (tmp_path / "next" / replaced).rename(folder / replaced)
        time.sleep(LONG_ENOUGH)
        assert allows(engine, "a")
        print("c", file=file)
    eventually(lambda: allows(engine, "c"))


def test_a_refused_edit_is_said_once_and_clears(load, folder, caplog):
    statuses = []

    def on_reload(status):
        statuses.append(status)
        raise RuntimeError("a callback's own fault")

    engine = load(RULES, {"lists/cities.txt": "a"}, watch=True, on_reload=on_reload)
    first = engine.status
    write(folder, {"lists/cities.txt": ""})
    eventually(lambda: statuses)
    time.sleep(LONG_ENOUGH)
    assert not engine.reload() and allows(engine, "a")
    assert statuses == [engine.status] and engine.status.revision == first.revision
    assert engine.status.diagnostics[0].file == "lists/cities.txt"
    assert caplog.text.count("was refused") == 1
    write(folder, {"lists/cities.txt": "a"})
    eventually(lambda: len(statuses) == 2)
    assert engine.status == first


def test_a_failing_example_does_not_hold_up_a_reload(load, folder):
    examples = [{"arguments": {"x": "a"}, "expect": "pass"}]
    engine = load(
        tool(obj(x="string"), {"field": "x", "one_of": "cities"}, examples=examples),
        {"lists/cities.txt": "a\nb"},
    )
    write(folder, {"lists/cities.txt": "b"})
    assert engine.reload() and not allows(engine, "a")


def test_checks_do_not_wait_for_a_reload(load, folder):
    from callvet import rule

    loading, go_on = threading.Event(), threading.Event()

    @rule("slow")
    def slow():
        loading.set()
        go_on.wait(20)
        return lambda value, call: None

    engine = load(RULES, {"lists/cities.txt": "a"}, watch=True, plugins=[slow])
    write(folder, {"rules.yaml": tool(obj(x="string"), {"field": "x", "slow": True})})
    eventually(loading.is_set)
    assert allows(engine, "a") and not allows(engine, "b")
    go_on.set()
    eventually(lambda: allows(engine, "b"))


def test_closing_leaves_no_thread(folder):
    in_place(folder, "a")
    before = set(threading.enumerate())
    engine = Engine(folder, watch=True)
    folder_replaced(folder, "b")
    eventually(lambda: allows(engine, "b"))
    engine.close()
    engine.close()
    assert set(threading.enumerate()) <= before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_worker_and_its_parent_both_follow(folder):
    in_place(folder, "a")
    code = """if True:
        import os, sys, time, callvet
        engine = callvet.Engine(sys.argv[1], watch=True)
        def follow(city):
            with open(sys.argv[1] + "/lists/cities.txt", "w") as file:
                file.write(city)
            while not engine.check("t", {"x": city}).ok:
                time.sleep(0.01)
            print(city, flush=True)
        if os.fork() == 0:
            follow("child")
            engine.close()
            os._exit(0)
        os.wait()
        follow("parent")
    """
    done = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["child", "parent"]


def test_threads_only_ever_see_one_whole_revision(load, folder):
    def files(n):
        rules = (
            {"field": "x", "one_of": "cities"},
            {"require": "false", "otherwise": "warn", "message": "{values.n}"},
        )
        return {
            "rules.yaml": tool(obj(x="string"), *rules, values={"n": n}),
            "lists/cities.yaml": f"- c{n}: [any]",
        }

    engine = load(files(0)["rules.yaml"], files(0))
    revisions, seen, done = {engine.status.revision: 0}, set(), threading.Event()

    def check():
        while not done.wait(0.0001):
            verdict = engine.check("t", {"x": "any"})
            seen.add((verdict.revision, verdict.arguments["x"], verdict.problems[0].message))

    threads = [threading.Thread(target=check) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        for n in range(1, 201):
            write(folder, files(n))
            assert engine.reload()
            revisions[engine.status.revision] = n
    finally:
        done.set()
    for thread in threads:
        thread.join()
    assert len(seen) > 20
    assert seen <= {(revision, f"c{n}", str(n)) for revision, n in revisions.items()}
