import socket
import threading

import httpx
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from callvet.servers.web import HostCheck, listen, server, url_of
from tests.support import table

APP = PlainTextResponse("in")


@table(
    "host, origin, refusal",
    {
        "localhost": ("localhost:80", None, None),
        "an address": ("127.0.0.1:8750", None, None),
        "an IPv6 address": ("[::1]:8750", None, None),
        "an allowed name, in any case": ("RULES.example:443", None, None),
        "another name": ("other.example", None, "--allow-host"),
        "a name that starts as localhost": ("localhost.other.example", None, "--allow-host"),
        "a name that starts as an address": ("127.0.0.1.other.example", None, "--allow-host"),
        "a subdomain of an allowed name": ("a.rules.example", None, "--allow-host"),
        "no host": ("", None, "--allow-host"),
        "a broken host": ("[::1", None, "--allow-host"),
        "its own page": ("localhost:80", "http://localhost:80", None),
        "its own page behind TLS": ("localhost:80", "https://localhost:80", None),
        "a page of an allowed name": ("127.0.0.1:80", "https://rules.example", None),
        "a page on another port": ("localhost:80", "http://localhost:81", "origin"),
        "another site's page": ("localhost:80", "https://other.example", "origin"),
        "a sandboxed page": ("localhost:80", "null", "origin"),
        "a broken origin": ("localhost:80", "http://[", "origin"),
    },
)
def test_hosts_and_origins(host, origin, refusal):
    headers = {"host": host} | ({} if origin is None else {"origin": origin})
    response = TestClient(HostCheck(APP, ["Rules.example"])).get("/", headers=headers)
    assert response.status_code == (403 if refusal else 200)
    assert (refusal or "in") in response.text


def test_a_refusal_in_chinese():
    assert "主机名" in TestClient(HostCheck(APP, language="zh")).get("/").text


def test_a_port_in_use_is_an_error():
    with listen("127.0.0.1", 0) as first, pytest.raises(OSError):
        listen(*first.getsockname())


def test_connections_send_small_replies_at_once():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@table(
    "address, url",
    {
        "loopback": (("127.0.0.1", 80), "http://127.0.0.1:80"),
        "every address": (("0.0.0.0", 80), "http://localhost:80"),
        "IPv6": (("::1", 80, 0, 0), "http://[::1]:80"),
        "every IPv6 address": (("::", 80, 0, 0), "http://localhost:80"),
    },
)
def test_the_url_to_print(address, url):
    assert url_of(type("Listener", (), {"getsockname": lambda self: address})()) == url


def test_the_server_logs_no_url(capfd, caplog):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await APP(scope, receive, send)

    web, listener = server(HostCheck(app)), listen("127.0.0.1", 0)
    url, thread = url_of(listener), threading.Thread(target=web.run, args=([listener],))
    thread.start()
    try:
        assert httpx.get(f"{url}/hunter2?key=hunter2", trust_env=False, timeout=30).text == "in"
    finally:
        web.should_exit = True
        thread.join()
    assert "hunter2" not in "".join([*capfd.readouterr(), caplog.text])
