import ast
import gc
import importlib
import os
import re
import string
import subprocess
import sys

import pytest

import callvet
from callvet.cli import main
from callvet.kinds import BUILT_IN
from callvet.kinds.structural import STRUCTURAL
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.wording import LANGUAGES, _entry, catalogue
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


def modules_after(code):
    """What a fresh process has imported once it has run the code, which must write no error."""
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; print('\\0', *sys.modules)"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return set(done.stdout.rpartition("\0")[2].split())


LOAD = "import callvet; engine = callvet.Engine('rules', state=':memory:')\n"
VALID_CALL = "assert engine.check('weather_query', {'city': 'London'}).ok\n"
NOT_FOR_A_VALID_CALL = {
    *("click", "rich", "redis", "pydantic", "jsonschema", "watchdog", "opentelemetry"),
    *("asyncio", "dateutil.parser", "html", "importlib.metadata", "opencc", "python_calamine", "regex"),
    *("tomllib", "xml", "callvet.export", "callvet.toolbox", "callvet.traffic.recording"),
}


def test_importing_the_library_brings_no_command_line_or_extra():
    assert not modules_after("import callvet") & {*NOT_FOR_A_VALID_CALL, "chardet", "zipfile"}


def test_loading_and_a_valid_call_bring_only_what_they_need():
    loaded = modules_after(LOAD)
    assert not loaded & NOT_FOR_A_VALID_CALL
    assert modules_after(LOAD + VALID_CALL) == loaded


def test_every_public_name_is_listed_and_can_be_imported():
    code = "import callvet; assert {*callvet.__all__} <= {*dir(callvet)}; from callvet import *"
    assert "callvet.toolbox.box" in modules_after(code)
    assert not hasattr(callvet, "Toolboxx")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
def test_a_fork_leaves_nothing_to_import():
    fork = "import os; os.waitpid(os.fork() or os._exit(0), 0)\n"
    later = (
        "assert engine.check('weather_query', {'city': 'R&amp;D'}).feedback() and engine.tools('openai')\n"
        "assert callvet.History.from_messages([{'role': 'user', 'content': 'W1'}]).user_said('W1')\n"
        "callvet.Toolbox, callvet.Engine('rules', state=':memory:', log=os.devnull)"
    )
    assert modules_after(LOAD + fork + later) == modules_after(LOAD + fork)


def test_a_command_brings_no_other_command():
    modules = modules_after("from callvet.cli import main; main(['export', '--help'], standalone_mode=False)")
    assert {name for name in main.list_commands(None) if f"callvet.cli.{name}" in modules} == {"export"}


def test_every_command_is_listed_and_suggested():
    defined = [
        name
        for path in (PACKAGE / "cli").glob("*.py")
        for name in re.findall(r"^@click\.command.*?^def (\w+)", path.read_text("utf-8"), re.M | re.S)
    ]
    assert sorted(defined) == [main.get_command(None, name).name for name in main.list_commands(None)]
    typo = subprocess.run([sys.executable, "-m", "callvet", "repley"], capture_output=True, text=True)
    assert typo.returncode == 2 and "'replay'" in typo.stderr


def test_every_lazy_pattern_compiles():
    """A mistake in one would otherwise show only when it is first used."""
    for path in PACKAGE.rglob("*.py"):
        if "lazy_pattern(" in path.read_text("utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
    kind = type(lazy_pattern(""))
    patterns = [each for each in gc.get_objects() if type(each) is kind]
    assert len(patterns) > 100 and all(each.groups >= 0 for each in patterns)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_sentence_is_found_as_the_whole_catalogue_has_it(language):
    assert {key: _entry(language, key) for key in catalogue(language)} == catalogue(language)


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
