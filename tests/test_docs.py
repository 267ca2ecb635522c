"""The docs' examples run. A block with a title needs something from outside, and is tested elsewhere or by CI."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, callvet, write

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [page for page in PAGES if "examples" not in page.relative_to(ROOT).parts]
# A reader follows these from start to end, and so does test_recipes.py.
WALKTHROUGHS = [ROOT / "CONTRIBUTING.md", ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/recipes/*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in WALKTHROUGHS],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """A block that starts with `# some/file.ext` is saved there. A `text` block after code is in its output."""
    shutil.copytree(ROOT / "rules", tmp_path / "rules")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace, output = {"__name__": "__main__"}, None
    for language, title, code in BLOCK.findall(page.read_text("utf-8")):
        before, output = output, None
        if title:
            continue
        if saved := re.match(r"# ([\w/]+\.(?:yaml|py))\b", code):
            write(tmp_path, {saved[1]: code})
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            output = capsys.readouterr().out
        elif language == "sh":
            done = subprocess.run(["sh", "-ec", code], capture_output=True, encoding="utf-8", timeout=120)
            assert done.returncode == 0, done.stdout + done.stderr
            output = done.stdout + done.stderr
        elif language == "yaml" and code.startswith(("tools:", "settings:")):
            write(tmp_path, {"example.yaml": code})
            done = callvet("test", "example.yaml")
            assert done.returncode == 0, done.stdout + done.stderr
        elif language == "text" and before is not None:
            assert code in before


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_with_working_links(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
