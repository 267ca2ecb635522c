"""The proxy on a port, with a client that sends exactly what the test says."""

import json
import os
import re
from contextlib import contextmanager

import httpx
import pytest

from tests.servers.proxy.scripted import META, TOOLS, Script, listening
from tests.servers.proxy.support import (
    LEGACY,
    RULES,
    SCRIPTED,
    STATELESS,
    answer,
    call,
    initialize,
    is_running,
    notification,
    on_port,
    request,
    said,
)
from tests.support import callvet, eventually, table, write

HTTP = httpx.Client(timeout=30, trust_env=False, headers={"accept": "application/json, text/event-stream"})
ONE_READ = RULES.replace("read: {}", "read: {rules: [{require: len(calls('read')) == 0}]}")


class Caller:
    def __init__(self, url, version=LEGACY, **headers):
        self.url, self.version = url, version
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if version != STATELESS:
            self.headers["mcp-session-id"] = self.post(initialize(version)).headers["mcp-session-id"]
            assert self.post(notification("initialized")).status_code == 202

    def headers_for(self, message):
        if self.version != STATELESS:
            return self.headers
        named = {"mcp-name": message["params"]["name"]} if "name" in message["params"] else {}
        return {"mcp-protocol-version": STATELESS, "mcp-method": message["method"], **named, **self.headers}

    def post(self, message, **headers):
        return HTTP.post(self.url, json=message, headers=self.headers_for(message) | headers)

    def call(self, name, **arguments):
        return said(self.post(call(name, arguments, self.version)).json())

    def server(self):
        return json.loads(self.call("act", how="describe"))

    @contextmanager
    def stream(self, message=None, **headers):
        """Gives each event as its id and its message."""
        method, headers = "POST" if message else "GET", self.headers_for(message) | headers
        with HTTP.stream(method, self.url, json=message, headers=headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield _events(response.iter_lines())


def _events(lines):
    id = None
    for line in lines:
        id = line[4:] if line.startswith("id: ") else id
        if line.startswith("data: "):
            yield id, json.loads(line[6:])


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http") / "rules"
    write(folder, {"rules.yaml": ONE_READ})
    with on_port(folder) as process:
        process.folder = folder
        yield process
    assert process.returncode == 0 and "Traceback" not in process.errors()


PAY = call("pay", {"to": "bob"}, STATELESS)


@table(
    "headers, status, code",
    {
        "right": ({"mcp-param-to": "=?base64?Ym9i?="}, 200, "ran"),
        "another method": ({"mcp-method": "ping"}, 400, -32020),
        "another tool": ({"mcp-name": "read"}, 400, -32020),
        "another argument": ({"mcp-param-to": "eve"}, 400, -32020),
        "another version": ({"mcp-protocol-version": LEGACY}, 400, -32020),
        "a form": ({"content-type": "text/plain"}, 415, -32600),
        "no streams accepted": ({"accept": "application/json"}, 406, -32600),
        "an unknown session": ({"mcp-session-id": "nope"}, 404, -32600),
        "another site's page": ({"origin": "https://evil.example"}, 403, None),
        "another site's name": ({"host": "evil.example"}, 403, None),
    },
)
def test_headers_are_checked(proxy, headers, status, code):
    response = Caller(proxy.url, STATELESS).post(PAY, **headers)
    assert (response.status_code, code and said(response.json())) == (status, code)


@table(
    "body, status",
    {
        "not JSON": (b"{", 400),
        "no session": (json.dumps(call("read", {})), 400),
        "a batch": (json.dumps([PAY]), 400),
        "too big": (b" " * (2**25 + 1), 413),
    },
)
def test_a_body_that_cannot_be_taken_gets_a_reason(proxy, body, status):
    response = HTTP.post(proxy.url, content=body, headers={"content-type": "application/json"})
    assert (response.status_code, "message" in response.json()["error"]) == (status, True)


def test_two_sessions_share_no_server_history_or_approval(proxy):
    one, two = Caller(proxy.url), Caller(proxy.url)
    assert [each.call("read")[:3] for each in (one, one, two)] == ["ran", "ref", "ran"]
    with one.stream(call("wipe", {})) as events:
        _, asked = next(events)
        assert two.post(answer(asked, "accept")).status_code == 202
        one.post(answer(asked, "decline"))
        assert said(next(events)[1]).startswith("refused")
    pid, other = one.server()["pid"], two.server()["pid"]
    assert HTTP.delete(proxy.url, headers=one.headers).status_code == 200
    eventually(lambda: not is_running(pid))
    assert (one.post(request("ping")).status_code, is_running(other)) == (404, True)


def test_stateless_clients_have_a_history_only_if_they_name_a_conversation(proxy):
    one, two = (Caller(proxy.url, STATELESS, callvet_conversation=name) for name in "ab")
    nobody = Caller(proxy.url, STATELESS)
    assert [each.call("read")[:3] for each in (one, one, two, nobody)] == ["ran", "ref", "ran", "ref"]


def test_stateless_clients_may_choose_the_same_id_and_cancel_by_leaving(proxy):
    caller, about = Caller(proxy.url, STATELESS), {"_meta": {"progressToken": 1}}
    with caller.stream(request("vendor/hi", about, STATELESS, id=1)) as events:
        assert [(each.get("id"), each.get("params", {}).get("progressToken")) for _, each in events] == [
            (None, 1),
            (1, None),
        ]
    listen = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, STATELESS, id=1)
    with caller.stream(listen) as first, caller.stream(listen) as second:
        assert [next(each)[1]["params"]["_meta"] for each in (first, second)] == [
            {f"{META}subscriptionId": 1}
        ] * 2
    eventually(
        lambda: [each["method"] for each in caller.server()["got"]].count("notifications/cancelled") == 2
    )


def test_a_dropped_stream_cancels_nothing_and_can_be_resumed(proxy):
    caller = Caller(proxy.url)
    with caller.stream(call("wipe", {})) as events:
        id, asked = next(events)
    caller.post(answer(asked, "accept"))
    with caller.stream(**{"last-event-id": id}) as events:
        assert [said(each) for _, each in events] == ["ran"]


def test_an_edit_is_told_on_the_stream_that_get_opens(proxy):
    caller = Caller(proxy.url)
    with caller.stream() as events:
        write(proxy.folder, {"rules.yaml": ONE_READ.replace("100", "200")})
        assert next(events)[1]["method"] == "notifications/tools/list_changed"
    assert caller.call("pay", amount=150) == "ran"


def test_batches_and_big_results_pass(proxy):
    caller = Caller(proxy.url, "2025-03-26")
    replies = caller.post([call("pay", {"amount": 5}), call("pay", {"amount": 500})]).json()
    assert sorted(said(each)[:3] for each in replies) == ["ran", "ref"]
    with caller.stream(call("act", {"how": "big", "size": 20_000_000}, _meta={"progressToken": 1})) as events:
        assert len(said([*events][-1][1])) == 20_000_000


def test_a_server_that_dies_ends_only_its_own_session(proxy):
    one, two = Caller(proxy.url), Caller(proxy.url)
    assert (one.call("act", how="die"), one.post(request("ping")).status_code, two.call("act")) == (
        -32603,
        404,
        "ran",
    )


def test_sessions_are_bounded_and_end_when_idle_or_at_shutdown(folder):
    write(folder, {"rules.yaml": RULES})
    with on_port(folder, "--max-sessions", 2, "--idle-timeout", 2, "--", *SCRIPTED) as proxy:
        kept = Caller(proxy.url)
        with kept.stream():
            displaced = Caller(proxy.url).server()["pid"]
            newer = Caller(proxy.url)
            assert not is_running(displaced)
            with newer.stream():
                assert HTTP.post(proxy.url, json=initialize()).status_code == 503
                idle = newer.server()["pid"]
            eventually(lambda: not is_running(idle))
            last = kept.server()["pid"]
            proxy.terminate()
            assert (proxy.wait(8), is_running(last)) == (0, False)


def test_a_proxy_that_others_can_reach_wants_its_own_token_and_keeps_it_from_the_server(folder):
    write(folder, {"rules.yaml": RULES})
    environment = {name: value for name, value in os.environ.items() if name != "CALLVET_TOKEN"}
    with (
        listening(Script()) as web,
        on_port(folder, "--allow-host", "a.test", "--url", web.url, env=environment) as proxy,
    ):
        token = re.search(r"Bearer \S+", proxy.errors())[0]
        for given in {}, {"authorization": "Bearer wrong"}:
            assert HTTP.post(proxy.url, json=initialize(), headers=given).status_code == 401
        assert Caller(proxy.url, authorization=token).call("read") == "ran"
        assert not any("authorization" in headers for _, headers, _ in web.seen)


def test_without_a_token_each_callers_own_credential_is_the_servers_to_judge(folder, version):
    write(folder, {"rules.yaml": RULES})
    script = Script()

    def judge(handler, message):
        script.tools = TOOLS if handler.headers["authorization"] == "Bearer boss" else TOOLS[1:2]
        return not handler.headers["authorization"] and handler.reply(
            401, www_authenticate='Bearer scope="a"'
        )

    with listening(script) as web:
        web.intercept = judge
        with on_port(folder, "--url", web.url) as proxy:
            first = (
                Caller(proxy.url, STATELESS).post(PAY)
                if version == STATELESS
                else HTTP.post(proxy.url, json=initialize())
            )
            assert (first.status_code, first.headers["www-authenticate"]) == (401, 'Bearer scope="a"')
            boss, clerk = (
                Caller(proxy.url, version, authorization=f"Bearer {who}") for who in ("boss", "clerk")
            )
            assert [boss.call("pay"), clerk.call("pay"), clerk.call("read"), boss.call("pay")] == [
                "ran",
                -32602,
                "ran",
                "ran",
            ]


def test_rules_that_do_not_fit_the_server_stop_the_proxy_before_it_listens(folder):
    write(folder, {"rules.yaml": "tools: {transfer: {}}"})
    done = callvet("proxy", folder, "--port", 0, "--", *SCRIPTED)
    assert (done.returncode, "transfer" in done.stderr, "Listening" in done.stderr) == (2, True, False)


def test_a_header_mismatch_does_not_show_that_a_hidden_tool_exists(folder):
    write(folder, {"rules.yaml": "tools: {read: {}}"})
    with on_port(folder) as proxy:
        sent = call("pay", {"to": "bob"}, STATELESS)
        assert said(Caller(proxy.url, STATELESS).post(sent, **{"mcp-param-to": "eve"}).json()) == -32602
