"""The tutorial, the recipes and CONTRIBUTING.md are followed from start to end, as a reader would follow them.

A block that starts with `# some/file.ext` is saved there, and a `diff` block is applied. An `sh` block is run, and the
`text` block after it is all that it prints, with `…` for whatever varies. Blocks with a title are passed over, except
those with one of the three titles below.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.redis_server import free_port, require
from tests.servers.node import packages
from tests.support import ROOT, eventually, write
from tests.test_docs import BLOCK, WALKTHROUGHS

FAILS = "this fails on purpose"
KEEPS_RUNNING = "leave this running"
PRINTED_LATER = "in the first terminal"

SAVED = re.compile(r"# ([\w/-]+\.\w+)\n")
PORTS = re.compile(r"\b(6390|8700|8751|8752)\b")


def matches(shown, printed):
    pattern = ".*".join(map(re.escape, shown.strip().split("…")))
    return re.fullmatch(pattern, re.sub(r" +$", "", printed.strip(), flags=re.MULTILINE), re.DOTALL)


def stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def follow(text, folder):
    ports = {port: str(free_port()) for port in set(PORTS.findall(text))}
    blocks = BLOCK.findall(PORTS.sub(lambda port: ports[port[0]], text))
    printed = terminal = None
    with ExitStack() as stack:
        for number, (language, options, code) in enumerate(blocks):
            title = options.strip().removeprefix("title=").strip('"')
            if title not in ("", FAILS, KEEPS_RUNNING, PRINTED_LATER):
                continue
            if saved := SAVED.match(code):
                write(folder, {saved[1]: code})
            elif language == "diff":
                subprocess.run(["git", "apply"], input=code.encode(), cwd=folder, check=True)
            elif language == "sh":
                printed = folder.parent / f"block-{number}.txt"
                with printed.open("w") as file:
                    process = subprocess.Popen(
                        ["sh", "-ec", code], cwd=folder, stdout=file, stderr=file, start_new_session=True
                    )
                stack.callback(stop, process)
                if title == KEEPS_RUNNING:
                    terminal = printed
                else:
                    assert bool(process.wait(120)) == (title == FAILS), code + printed.read_text("utf-8")
            else:
                assert language == "text", f"a reader would not know where to put this:\n{code}"
                source = terminal if title == PRINTED_LATER else printed
                if source == terminal:
                    with suppress(AssertionError):  # the assertion below says more
                        eventually(lambda: matches(code, source.read_text("utf-8")), 60)  # noqa: B023
                assert matches(code, source.read_text("utf-8")), source.read_text("utf-8")


def add_the_filesystem_server(folder, monkeypatch):
    """In place of the page's `npm install`."""
    packages.install()
    (folder / "node_modules").symlink_to(packages.FOLDER / "node_modules")


def require_servers(folder, monkeypatch):
    for program in "redis-server", "openssl":
        require(program)


def copy_the_project(folder, monkeypatch):
    skipped = shutil.ignore_patterns("__pycache__", "node_modules")
    for name in "engine", "plugins", "tests", "docs":
        shutil.copytree(ROOT / name, folder / name, ignore=skipped)
    shutil.copy(ROOT / "pyproject.toml", folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(folder / name) for name in ("engine", "plugins")))


PREPARE = {
    "files-and-sql.md": add_the_filesystem_server,
    "several-hosts.md": require_servers,
    "CONTRIBUTING.md": copy_the_project,
}


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.name)
def test_a_reader_can_follow_the_page(page, tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if prepare := PREPARE.get(page.name):
        prepare(folder, monkeypatch)
    follow(page.read_text("utf-8"), folder)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\necho one; echo two\n```\n```text\none\n```",
        "```sh\nfalse\ntrue\n```",
        f'```sh title="{FAILS}"\ntrue\n```',
        "```python\nprint()\n```",
    ],
    ids=["more output", "a failure", "no failure", "code with no file"],
)
def test_a_wrong_page_is_noticed(text, tmp_path):
    (folder := tmp_path / "work").mkdir()
    with pytest.raises(AssertionError):
        follow(text, folder)
