import ast
import re
import string
import subprocess
import sys

import pytest

import callvet
from callvet.kinds import BUILT_IN
from callvet.kinds.structural import STRUCTURAL
from callvet.wording import LANGUAGES, catalogue
from tests.support import ROOT

PACKAGE = ROOT / "engine/callvet"
# docs/architecture.md lists them from the top. A folder may import only from those after it.
LAYERS = re.findall(r"^\| `(\w+)/`", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_folder_is_a_layer():
    assert sorted(LAYERS) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    used = {
        name.split(".")[1]
        for path in (PACKAGE / layer).rglob("*.py")
        for name in imports(path)
        if name.startswith("callvet.")
    }
    assert used <= set(LAYERS[LAYERS.index(layer) :])


def test_bundled_plugins_use_the_public_api_alone():
    used = {
        name
        for path in (ROOT / "plugins").rglob("*.py")
        for name in imports(path)
        if name.startswith("callvet.")
    }
    assert used and used <= {f"callvet.{name}" for name in callvet.__all__}


def test_importing_the_library_brings_no_command_line_or_extra():
    modules = subprocess.check_output(
        [sys.executable, "-c", "import sys, callvet; print(*sys.modules)"], text=True
    )
    assert not set(modules.split()) & {
        "click",
        "rich",
        "redis",
        "pydantic",
        "jsonschema",
        "watchdog",
        "opentelemetry",
    }


def holes(entry):
    return {
        form: {name for _, name, _, _ in string.Formatter().parse(text) if name not in (None, "s")}
        for form, text in entry.items()
    }


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_each_language_has_every_sentence_with_the_same_holes(language):
    assert {key: holes(entry) for key, entry in catalogue(language).items()} == {
        key: holes(entry) for key, entry in catalogue("en").items()
    }


def test_no_two_catalogues_share_a_key():
    keys = [
        key
        for path in (PACKAGE / "wording/en").iterdir()
        for key in set(re.findall(r"^(\w+)\.", path.read_text("utf-8"), re.MULTILINE))
    ]
    assert len(keys) == len(catalogue("en"))


def test_every_problem_code_is_documented():
    source = "".join(
        path.read_text("utf-8")
        for folder in ("checking", "kinds", "data")
        for path in (PACKAGE / folder).glob("*.py")
    )
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/problem-codes.md").read_text("utf-8")))
    assert set(re.findall(r'code(?:: str)? ?= ?"(\w+)"', source)) <= documented


def test_only_checking_touches_a_run():
    outside = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "checking" not in path.parents]
    assert [
        path for path in outside if any(n.startswith("callvet.checking.run.") for n in imports(path))
    ] == []


def test_only_kinds_branches_on_the_name_of_a_kind():
    names = {*BUILT_IN, *STRUCTURAL} - {"date", "schema"}  # which are also a format and a stage
    for path in PACKAGE.rglob("*.py"):
        comparisons = (n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.Compare))
        for comparison in comparisons if PACKAGE / "kinds" not in path.parents else ():
            constants = {node.value for node in ast.walk(comparison) if isinstance(node, ast.Constant)}
            assert not constants & names and not re.search(r"\brule\.kind [=!i]", ast.unparse(comparison)), (
                path
            )
