import json
from itertools import pairwise

from click.testing import CliRunner

from callvet import Engine
from callvet.cli import main
from tests.servers.node import packages
from tests.servers.proxy.scripted import TOOLS, Script, entry, listening
from tests.servers.proxy.support import SCRIPTED, OnStdio, said
from tests.support import table


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def risks(folder):
    lines = [line.split("#")[0].strip() for line in (folder / "tools.yaml").read_text("utf-8").splitlines()]
    return {name[:-1]: risk[6:] for name, risk in pairwise(lines) if risk.startswith("risk: ")}


def test_a_folder_from_the_filesystem_server_works_behind_the_proxy_and_without_the_server(folder, tmp_path):
    command, log = packages.server("filesystem", tmp_path), tmp_path / "log.jsonl"
    assert run("init", folder, "--", *command).exit_code == 0
    expected = {"read_text_file": "low", "create_directory": "medium", "write_file": "high"}
    assert risks(folder).items() >= expected.items()
    with OnStdio(folder, "--log", log, "--", *command) as client:
        assert list(client.begin().tools()) == list(risks(folder))
        assert "rules" in said(client.call("list_directory", {"path": str(tmp_path)}))
        assert said(client.call("write_file", {"path": 5})).startswith("refused")
    assert run("test", folder).exit_code == 0
    replayed = run("replay", folder, log, "--json")
    assert replayed.exit_code == 0 and json.loads(replayed.stdout)["unchanged"] == 2


def test_every_page_is_read_and_a_tool_with_no_annotations_is_high_risk(folder):
    assert run("init", folder, "--", *SCRIPTED).exit_code == 0
    assert risks(folder) == {"pay": "medium", "read": "low", "wipe": "high", "act": "high", "secret": "high"}
    assert "exists already" in run("init", folder, "--", *SCRIPTED).output


def test_a_stateless_server_at_a_url_with_odd_tools(folder):
    names = ["no", "null", "a.b", "查询", "x\n  risk: low", "x\u2028y", "1"]
    script = Script(
        [*(entry(name, **{"a\nb": "string"}) for name in names), {"name": "bad", "inputSchema": 5}, 7]
    )
    script.results["initialize"] = [{"code": -32601, "message": "no handshake here"}]
    with listening(script) as web:
        assert run("init", folder, "--url", web.url).exit_code == 0
    assert web.seen[-1][1]["mcp-method"] == "tools/list"
    with Engine(folder) as engine:
        assert list(engine.rules.tools) == names


@table(
    "arguments, words",
    {
        "no such command": (["--", "no-such-program"], "could not be started"),
        "a command that fails": (["--", "sh", "-c", "exit 4"], "status 4"),
        "a file too": (["--from", "tools.json", "--", *SCRIPTED], "not both"),
    },
)
def test_if_it_fails_it_says_why_and_writes_nothing(folder, arguments, words):
    result = run("init", folder, *arguments)
    assert (result.exit_code, words in result.output, folder.exists()) == (2, True, False)


def test_a_server_that_wants_a_credential(folder):
    with listening(Script(TOOLS)) as web:
        web.intercept = lambda handler, _: handler.headers["x-key"] != "k" and handler.reply(401)
        assert "401" in run("init", folder, "--url", web.url).output
        assert run("init", folder, "--url", web.url, "--header", "X-Key: k").exit_code == 0
