"""What the commands write is private, and holds nothing that a terminal obeys."""

import json
import os

import pytest
from click.testing import CliRunner

from callvet import Engine
from callvet.cli import main
from tests.support import obj, tool, write

ODD = "a\x9b\u202e\u2028\x85\x7f组"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = tool(obj(to="string"), description=ODD)
    calls = [{"id": ODD, "tool": "t", "arguments": {"to": ODD}}, {"id": ODD}]
    write(tmp_path, {"rules.yaml": json.dumps(rules), "calls": "\n".join(map(json.dumps, calls))})
    write(tmp_path, {"strict.yaml": tool(obj(to={"enum": ["b"]}))})
    with Engine("strict.yaml", log="log") as engine:
        for _ in range(3):
            engine.check("t", {"to": ODD})
            engine.check(ODD, {})


@pytest.mark.parametrize(
    "command",
    [
        "check rules.yaml calls --json",
        "export rules.yaml --format openai",
        "replay rules.yaml log --json",
        "report log --json",
    ],
)
def test_json_has_no_raw_control_character(command):
    output = run(*command.split()).stdout
    assert json.JSONDecoder().raw_decode(output) and "组" in output
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize("number", ["NaN", "1e999"])
def test_a_log_with_a_number_that_json_lacks(tmp_path, number):
    row = json.loads((tmp_path / "log").read_text("utf-8").split("\n")[0])
    odd = row | {"status": "pass", "problems": [], "arguments": {"to": 0.125}, "duration_ms": 0.125}
    (tmp_path / "odd").write_text(json.dumps(row) + "\n" + json.dumps(odd).replace("0.125", number) + "\n")
    assert json.loads(run("report", "odd", "--json").stdout, parse_constant=pytest.fail)["calls"] == 2
    done = run("replay", "rules.yaml", "odd", "--json")
    assert done.exit_code == 2 and "NaN or an infinite number" in done.output


@pytest.mark.skipif(os.name != "posix", reason="file modes")
@pytest.mark.parametrize("exists", [False, True])
def test_the_page_is_as_private_as_the_log(tmp_path, exists):
    page = tmp_path / "page.html"
    if exists:
        page.write_text("stale" * 100_000)
        page.chmod(0o666)
    assert run("report", "log", "--html", page).exit_code == 0
    assert page.stat().st_mode & 0o777 == 0o600
    assert page.read_text("utf-8").lower().startswith("<!doctype") and "stale" not in page.read_text("utf-8")
