"""The MCP conformance suite against one server, with and without the proxy: `python -m benchmarks.mcp_conformance`.

It needs the `proxy` and `mcp` extras, and Node.js 22 or later. It exits with 1 if the proxy fails a check that the
server alone does not.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SUITE = "@modelcontextprotocol/conformance@0.1.16"
SERVER = [sys.executable, str(Path(__file__).with_name("server.py"))]
RULES = "shared: [{tools: ['*'], rules: [{require: 'true'}]}]"


@contextmanager
def listening(command: list[str]) -> Iterator[str]:
    """The URL of the command, in which PORT stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with subprocess.Popen([str(address[1]) if word == "PORT" else word for word in command]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{address[1]}/mcp"
        finally:
            process.terminate()


def checks(url: str) -> dict[str, str]:
    """The status of each check, by its scenario and its id. Lines that only inform are left out."""
    with tempfile.TemporaryDirectory() as results:
        command = ["npx", "--yes", SUITE, "server", "--url", url, "--suite", "all", "--output-dir", results]
        done = subprocess.run(command, capture_output=True, text=True)
        found = {
            f"{re.sub(r'^server-|-[0-9]{4}-..-..T.*', '', file.parent.name)}: {check['id']}": check["status"]
            for file in Path(results).glob("*/checks.json")
            for check in json.loads(file.read_text("utf-8"))
            if check["status"] != "INFO"
        }
    if not found:
        sys.exit(f"the suite did not run:\n{done.stderr}")
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, listening([*SERVER, "PORT"]) as url:
        (rules := Path(scratch, "rules.yaml")).write_text(RULES)
        proxy = [sys.executable, "-m", "callvet", "proxy", str(rules), "--port", "PORT"]
        runs = {"alone": checks(url)}
        for name, server in {"by --url": ["--url", url], "by COMMAND": ["--", *SERVER]}.items():
            with listening([*proxy, *server]) as proxied:
                runs[name] = checks(proxied)
    is_worse = False
    for name, run in runs.items():
        print(f"{name}: {dict(Counter(run.values()))}")
        for check in sorted({*run, *runs["alone"]}):
            status, alone = run.get(check, "not run"), runs["alone"].get(check, "not run")
            if status != alone or status in ("FAILURE", "WARNING"):
                print(f"  {check}: {status} (alone: {alone})")
            is_worse |= status == "FAILURE" != alone
    sys.exit(is_worse)


if __name__ == "__main__":
    main()
