"""The proxy as a program on stdio, in front of a command or a URL."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from callvet.cli import main
from tests.servers.proxy.scripted import Script, listening, text
from tests.servers.proxy.support import (
    CALLVET,
    RULES,
    SCRIPTED,
    STATELESS,
    OnStdio,
    call,
    initialize,
    is_running,
    notification,
    request,
    said,
)
from tests.support import eventually, table, write


@pytest.fixture(autouse=True)
def rules(folder):
    write(folder, {"rules.yaml": RULES})


def test_big_results_are_relayed_up_to_the_limit_and_only_protocol_goes_to_stdout(folder, tmp_path):
    write(
        tmp_path,
        {"noisy.py": "import callvet; print('noise from a plugin'); one = callvet.lookup('one')(lambda: 1)"},
    )
    arguments = "--plugin", str(tmp_path / "noisy.py"), "--", *SCRIPTED
    with OnStdio(folder, *arguments, env=os.environ | {"CALLVET_APPROVER_TOKEN": "t", "OWN": "1"}) as client:
        client.begin()
        assert len(said(client.call("act", {"how": "big", "size": 40_000_000}))) == 40_000_000
        assert "larger than 128 MiB" in client.call("act", {"how": "big", "size": 2**27})["error"]["message"]
        reply = client.ask(sent := call("read", {"id": "x" * 2**25}))
        assert (reply["id"], "larger than 32 MiB" in reply["error"]["message"]) == (sent["id"], True)
        assert said(client.ask(b"{")) == -32700
        environment = json.loads(said(client.call("act", {"how": "describe"})))["env"]
        assert "OWN" in environment and "CALLVET_APPROVER_TOKEN" not in environment
    assert "a banner" in client.errors and "noise from a plugin" in client.errors


def test_if_the_server_dies_waiting_calls_get_errors_and_the_proxy_fails(folder):
    with OnStdio(folder) as client:
        client.begin().send(call("act", {"how": "hang"}))
        replies = client.call("act", {"how": "die"}), client.next()
        assert {each["error"]["message"] for each in replies} == {"The server has exited, with status 3."}
        assert client.process.wait(20) == 1 and "Traceback" not in client.errors


@pytest.mark.parametrize(
    "leave", [lambda process: process.stdin.close(), subprocess.Popen.terminate], ids=["eof", "term"]
)
def test_if_the_client_leaves_even_a_stubborn_server_behind_a_wrapper_is_ended(folder, leave):
    with OnStdio(folder, "--", "sh", "-c", '"$@"; true', "sh", *SCRIPTED, "stubborn") as client:
        pid = json.loads(said(client.begin().call("act", {"how": "describe"})))["pid"]
        leave(client.process)
        assert client.process.wait(20) == 0
        eventually(lambda: not is_running(pid))


def test_if_the_server_dies_a_waiting_batch_gets_its_errors(folder):
    with OnStdio(folder) as client:
        replies = client.begin("2025-03-26").ask([call("act", {"how": how}) for how in ("hang", "die")])
        assert [said(each) for each in replies] == [-32603, -32603]


def test_a_log_line_that_holds_a_requests_id_is_not_its_reply(folder):
    with OnStdio(folder) as client:
        assert said(client.begin().call("act", {"how": "log"})) == "ran"
        assert "cannot be read" in client.call("act", {"how": "garble"})["error"]["message"]
        assert client.errors.count("not relayed") == 4  # with the banner


def test_a_server_that_talks_faster_than_the_client_reads_is_held_back(folder):
    with OnStdio(folder) as client:
        pid = json.loads(said(client.begin().call("act", {"how": "describe"})))["pid"]
        client.send(call("act", {"how": "flood", "size": 10**9}))
        for _ in range(5000):
            client.next()
        if (counters := Path(f"/proc/{pid}/io")).exists():
            assert int(re.search(r"wchar: (\d+)", counters.read_text())[1]) < 2**21
        time.sleep(0.5)  # for the pipe to fill, so that the proxy is stuck in a write when the signal comes
        client.process.terminate()
        assert client.process.wait(20) == 0 and not is_running(pid)


def test_requests_from_a_file_are_answered_before_the_proxy_exits(folder, tmp_path):
    sent = initialize(), notification("initialized"), call("read", {})
    write(tmp_path, {"in.jsonl": "\r\n".join(map(json.dumps, sent))})
    with (tmp_path / "in.jsonl").open() as given:
        done = subprocess.run([*CALLVET, "proxy", folder, "--", *SCRIPTED], stdin=given, capture_output=True)
    assert (done.returncode, said(json.loads(done.stdout.splitlines()[-1]))) == (0, "ran")


@table(
    "rules, command, status, words",
    {
        "broken rules": ("tools: {pay: {risk: hihg}}", SCRIPTED, 2, "hihg"),
        "no such command": (RULES, ["no-such-program"], 1, "could not be started"),
    },
)
def test_the_client_is_told_why_the_proxy_cannot_start(folder, rules, command, status, words):
    write(folder, {"rules.yaml": rules})
    with OnStdio(folder, "--", *command) as client:
        for message in request("server/discover", version=STATELESS), initialize():
            assert words in client.ask(message)["error"]["message"]
        assert client.process.wait(20) == status and words in client.errors


def test_rules_that_do_not_fit_the_server_stop_the_proxy_straight_after_the_handshake(folder):
    write(folder, {"rules.yaml": RULES.replace("field: amount", "field: amont")})
    with OnStdio(folder) as client:
        client.begin()
        eventually(lambda: "amont" in client.errors)
        assert "amont" in client.request("ping")["error"]["message"]
        assert client.process.wait(20) == 2


@table(
    "arguments, words",
    {
        "no server": ([], "Name the server"),
        "two servers": (["--url", "http://localhost", "--", "x"], "not both"),
        "not a URL": (["--url", "localhost:80"], "http://"),
        "a header for a command": (["--header", "A: b", "--", "x"], "needs --url"),
        "not a header": (["--header", "A", "--url", "http://localhost"], "NAME: VALUE"),
        "a host with no port": (["--host", "::1", "--", "x"], "--host needs --port"),
        "a context that is a list": (["--context", "[]", "--", "x"], "JSON object"),
    },
)
def test_a_wrong_command_line_is_explained(folder, arguments, words):
    result = CliRunner().invoke(main, ["proxy", str(folder), *arguments])
    assert (result.exit_code, words in result.output) == (2, True)


def test_the_proxy_needs_no_sdk():
    code = "import sys, callvet.servers.proxy.http, callvet.servers.proxy.stdio; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_stateless_server_at_a_url_gets_headers_made_from_the_corrected_call(folder):
    environment = os.environ | {"CALLVET_SERVER_TOKEN": "own"}
    with (
        listening(Script()) as web,
        OnStdio(folder, "--url", web.url, "--header", "X-A: b", env=environment) as client,
    ):
        client.begin(STATELESS)
        assert (
            client.call("pay", {"to": "zoë"}, _meta={"progressToken": "p"})["params"]["progressToken"] == "p"
        )
        assert said(client.next()).startswith("ran")
        expected = {"authorization": "Bearer own", "x-a": "b", "mcp-param-to": "=?base64?Wm/Dqw==?="}
        expected |= {"mcp-protocol-version": STATELESS, "mcp-method": "tools/call", "mcp-name": "pay"}
        assert web.seen[-1][1].items() >= expected.items()


def test_a_session_at_a_url_is_resumed_started_again_and_ended(folder):
    write(
        folder,
        {"rules.yaml": "tools: {read: {}, pay: {rules: [{id: b, budget: {max: 1, per: conversation}}]}}"},
    )
    script = Script()
    with listening(script) as web, OnStdio(folder, "--url", web.url) as client:
        client.begin().tools()
        first, sent = web.seen[-1][1]["mcp-session-id"], call("read", {})

        def resuming(handler, message):
            if message.get("method") == "tools/call":
                return handler.reply(200, "id: e1\nretry: 1\ndata:\n\n", "text/event-stream")
            reply = json.dumps({"jsonrpc": "2.0", "id": sent["id"], "result": text("later")})
            is_resumed = handler.headers["last-event-id"] == "e1"
            return is_resumed and handler.reply(200, f"data: {reply}\n\n", "text/event-stream")

        web.intercept = resuming
        assert said(client.ask(sent)) == "later"

        web.intercept = lambda handler, message: (
            handler.headers["mcp-session-id"] == first and handler.reply(404)
        )
        assert client.call("read")["method"] == "notifications/tools/list_changed"
        assert said(client.next()) == "ran" and len(script.calls()) == 1

        # A call that was turned away costs nothing. One whose answer was lost may have paid.
        for status, words in (401, "status 401"), (200, "may have taken effect"):
            web.intercept = lambda h, message, s=status: message.get("method") == "tools/call" and h.reply(s)
            assert words in client.call("pay")["error"]["message"]
        assert said(client.call("pay")).startswith("refused")

        client.process.stdin.close()
        assert client.process.wait(20) == 0
        method, headers, _ = web.seen[-1]
        assert (method, headers["mcp-protocol-version"]) == ("DELETE", client.version)
        assert headers["mcp-session-id"] != first


def test_an_http_error_gives_a_budget_back_unless_it_may_be_the_tools_own(folder):
    write(folder, {"rules.yaml": "tools: {pay: {rules: [{id: once, budget: {max: 1, per: conversation}}]}}"})
    errors = [(401, -32600), (400, -32020), (400, -32602)]

    def fail(handler, message):
        if message.get("method") == "tools/call" and errors:
            status, code = errors.pop(0)
            return handler.reply(status, json.dumps({"jsonrpc": "2.0", "id": 0, "error": {"code": code}}))
        return False

    with listening(Script()) as web, OnStdio(folder, "--url", web.url) as client:
        web.intercept = fail
        client.begin(STATELESS)
        assert [said(client.call("pay")) for _ in range(3)] == [-32600, -32020, -32602]
        assert said(client.call("pay")).startswith("refused")


def test_if_the_server_at_a_url_goes_away_the_proxy_fails(folder):
    with listening(Script()) as web:
        client = OnStdio(folder, "--url", web.url).begin()
        client.tools()
    with client:
        assert "cannot be reached" in client.call("read")["error"]["message"]
        assert client.process.wait(20) == 1
