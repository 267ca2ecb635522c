"""An MCP server for tests, which checks nothing and so shows exactly what reaches it.

`Script` answers messages. Run as a program it is on stdio, and `listening` puts it on HTTP.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

META = "io.modelcontextprotocol/"


def entry(name, **properties):
    schemas = {key: {"type": s} if isinstance(s, str) else s for key, s in properties.items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": schemas}}


TOOLS = [
    entry("pay", amount="number", to={"type": "string", "x-mcp-header": "To"})
    | {"annotations": {"destructiveHint": False}, "title": "Pay", "x-vendor": [1]},
    entry("read", id="string") | {"annotations": {"readOnlyHint": True}},
    entry("wipe", what="string"),
    entry("act", how="string", size="integer"),
    entry("secret"),
]


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


class Script:
    """`results` has, by tool, the results to give next. One with a `code` is an error."""

    def __init__(self, tools=TOOLS):
        self.tools = list(tools)
        self.results = {}
        self.received = []

    def calls(self):
        return [each["params"] for each in self.received if each.get("method") == "tools/call"]

    def answer(self, message):
        """The messages to send, of which the last is the reply, if there is to be one."""
        self.received.append(message)
        if "method" not in message or "id" not in message:
            return []
        params, before = message.get("params") or {}, []
        meta = params.get("_meta") or {} if isinstance(params, dict) else {}
        if "progressToken" in meta:
            before = [{"method": "notifications/progress", "params": {"progress": 1, **meta}}]
        if message["method"] == "subscriptions/listen":
            about = {"_meta": {f"{META}subscriptionId": message["id"]}, "notifications": {}}
            return [{"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": about}]
        if (result := self.result(message["method"], params)) is not None:
            before += [{"id": message["id"], "error" if "code" in result else "result": result}]
        return [{"jsonrpc": "2.0", **each} for each in before]

    def result(self, method, params):
        if queued := self.results.get(params.get("name") if method == "tools/call" else method):
            return queued.pop(0)
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}}
            return {"protocolVersion": params["protocolVersion"], **about}
        if method == "tools/list":  # in two pages, and the second one's cursor is empty
            is_first = "cursor" not in params
            return {"tools": self.tools[:1], "nextCursor": ""} if is_first else {"tools": self.tools[1:]}
        if method != "tools/call":
            return {"echo": params}
        arguments = params.get("arguments")
        match arguments.get("how") if isinstance(arguments, dict) else None:
            case "hang":
                return None
            case "die":
                os._exit(3)
            case "log":
                print("got", json.dumps({"method": method, "id": self.received[-1]["id"]}))
                print(json.dumps({"id": self.received[-1]["id"], "level": "error"}))
                print(json.dumps({"jsonrpc": "2.0", "id": None, "error": {"message": "lost"}}))
            case "garble":
                print(f'{{"jsonrpc": "2.0", "id": {self.received[-1]["id"]}, "result": {{', flush=True)
                return None
            case "flood":
                for _ in range(arguments["size"]):
                    sys.stdout.write('{"jsonrpc": "2.0", "method": "notifications/message"}\n')
            case "big":
                return text("x" * arguments["size"])
            case "describe":
                return text(json.dumps({"pid": os.getpid(), "env": list(os.environ), "got": self.received}))
        return text("ran")


@contextmanager
def listening(script, port=0):
    """The web server. Its `intercept(handler, message)` may answer a request itself, and then returns True."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, body="", kind="application/json", **headers):
            self.send_response(status)
            for name, value in {"content_type": kind, **headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body.encode())
            return True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            message = json.loads(body) if body else {}
            web.seen.append((self.command, {k.lower(): v for k, v in self.headers.items()}, message))
            if web.intercept(self, message):
                return None
            if self.command != "POST":
                return self.reply(405)
            sent = script.answer(message)
            session = {"mcp_session_id": f"s{len(web.seen)}"} if message.get("method") == "initialize" else {}
            if len(sent) == 1 and "id" in sent[0]:
                return self.reply(200, json.dumps(sent[0], indent=1), **session)
            events = "".join(f"event: message\r\ndata: {json.dumps(each)}\r\n\r\n" for each in sent)
            return self.reply(200, events, "text/event-stream") if sent else self.reply(202)

        do_GET = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as web:
        web.seen, web.intercept = [], lambda handler, message: False
        web.url = f"http://127.0.0.1:{web.server_port}/mcp"
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield web
        finally:
            web.shutdown()


if __name__ == "__main__":
    script = Script()
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print("a banner that is not protocol", flush=True)
    for line in sys.stdin:
        for each in script.answer(json.loads(line)):
            print(json.dumps(each), flush=True)
    if "stubborn" in sys.argv:
        time.sleep(60)
