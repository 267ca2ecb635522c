"""The official Python and TypeScript clients, and the official servers, with the proxy between them."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Annotated

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.server.mcpserver import MCPServer
from pydantic import Field

from callvet.servers import web
from tests.servers.node import packages
from tests.servers.proxy.support import CALLVET, LEGACY, STATELESS, on_port
from tests.support import eventually, table, write


def as_json(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def reach(target):
    """A URL, or a command."""
    if isinstance(target, str):
        return target
    return StdioServerParameters(command=target[0], args=target[1:], env=dict(os.environ))


@contextmanager
def python_client(target, mode):
    """Gives a function that takes the same commands as client.js."""
    heard = {"questions": 0, "changes": 0}

    async def approve(context, params):
        heard["questions"] += 1
        return types.ElicitResult(action="accept", content={})

    async def notice(message):
        heard["changes"] += isinstance(message, types.ToolListChangedNotification)

    @asynccontextmanager
    async def connected():
        async with Client(
            reach(target), mode=mode, elicitation_callback=approve, message_handler=notice
        ) as client:
            if client.protocol_version != STATELESS:
                yield client
            else:
                async with client.listen(tools_list_changed=True):
                    yield client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connected()) as client:
        commands = {
            "tools": lambda: as_json(portal.call(client.list_tools))["tools"],
            "call": lambda *call: as_json(portal.call(client.call_tool, *call)),
            "heard": lambda: heard,
            "version": lambda: client.protocol_version,
        }
        yield lambda name, *rest: commands[name](*rest)


@contextmanager
def typescript_client(target, sdk):
    packages.install()
    options = {"sdk": sdk, "url" if isinstance(target, str) else "command": target}
    command, pipe = ["node", packages.FOLDER / "client.js", json.dumps(options)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:

        def ask(*words):
            print(json.dumps(words), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


class Files:
    """`make(name)` is a call that makes a thing, and `risky` one that fails or shows if it is run twice."""

    rules = """
        tools:
          write_file: {rules: [{field: path, none_of: blocked}]}
          move_file: {risk: critical}
    """

    def __init__(self, root):
        self.root, self.command = root, packages.server("filesystem", root)
        self.risky = "move_file", {"source": self.name("good"), "destination": self.name("moved")}

    def name(self, name):
        return str(self.root / name)

    def make(self, name):
        return "write_file", {"path": self.name(name), "content": "你好"}

    def made(self):
        return {path.name for path in self.root.iterdir()}

    def risky_ran_once(self):
        return self.made() == {"bad", "moved"}


class Git:
    rules = """
        tools:
          git_create_branch: {rules: [{field: branch_name, none_of: blocked}]}
          git_commit: {risk: critical}
    """
    name = str

    def __init__(self, root):
        self.root, self.command = root, [sys.executable, "-m", "mcp_server_git", "--repository", str(root)]
        self.risky = "git_commit", {"repo_path": str(root), "message": "second"}
        self.git("init", "-b", "main")
        self.git(
            "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m", "first"
        )
        (root / "file").write_text("new")
        self.git("add", "file")

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.root, text=True).split()

    def make(self, name):
        return "git_create_branch", {"repo_path": str(self.root), "branch_name": name}

    def made(self):
        return set(self.git("branch", "--format=%(refname:short)")) - {"main"}

    def risky_ran_once(self):
        return self.git("log", "--format=%s") == ["second", "first"]


@table(
    "client, flavour, kind, front, back, version",
    {
        "python, files, stdio": (python_client, "auto", Files, "stdio", "command", LEGACY),
        "python, files, port, url": (python_client, "auto", Files, "port", "url", LEGACY),
        "python, git, stdio": (python_client, "auto", Git, "stdio", "command", STATELESS),
        "python, git, port": (python_client, "auto", Git, "port", "command", STATELESS),
        "typescript, files, stdio, url": (typescript_client, 1, Files, "stdio", "url", None),
        "typescript, files, port": (typescript_client, 2, Files, "port", "command", LEGACY),
        "typescript, git, stdio": (typescript_client, 1, Git, "stdio", "command", None),
        "typescript, git, port, url": (typescript_client, 2, Git, "port", "url", STATELESS),
    },
)
def test_allowed_refused_edited_and_approved(client, flavour, kind, front, back, version, folder, tmp_path):
    (root := tmp_path.resolve() / "root").mkdir()
    server = kind(root)
    write(folder, {"rules.yaml": server.rules, "lists/blocked.txt": server.name("bad")})
    with ExitStack() as stack:
        arguments = ["--", *server.command]
        if back == "url":  # these servers speak only stdio, so a proxy that only observes puts them on HTTP
            write(tmp_path / "bridge", {"rules.yaml": "tools: {}"})
            bridge = stack.enter_context(on_port(tmp_path / "bridge", "--mode", "observe", *arguments))
            arguments = ["--url", bridge.url]
        target = [*CALLVET, "proxy", str(folder), *arguments]
        target = stack.enter_context(on_port(folder, *arguments)).url if front == "port" else target
        ask = stack.enter_context(client(target, flavour))
        assert ask("version") == version

        tools = ask("tools")
        assert {tool["name"] for tool in tools} == {server.make("")[0], server.risky[0]}
        assert all(tool["annotations"]["readOnlyHint"] is False for tool in tools)
        assert not ask("call", *server.make("good")).get("isError")
        refusal = ask("call", *server.make("bad"))
        assert refusal["isError"] and "was not run" in refusal["content"][0]["text"]
        assert server.made() == {"good"}

        write(folder, {"lists/blocked.txt": server.name("other")})
        eventually(lambda: ask("heard")["changes"])
        assert not ask("call", *server.make("bad")).get("isError")
        assert server.made() == {"good", "bad"}

        assert not ask("call", *server.risky).get("isError")
        assert (ask("heard")["questions"], server.risky_ran_once()) == (1, True)


def test_the_python_sdks_own_http_server_takes_the_headers_of_a_corrected_call(folder):
    server = MCPServer("regions")

    @server.tool()
    def deploy(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return f"deployed to {region}"

    write(folder, {"rules.yaml": "tools: {deploy: {rules: [{field: region, one_of: [Zürich]}]}}"})
    listener, running = web.listen("127.0.0.1", 0), web.server(server.streamable_http_app())
    thread = threading.Thread(target=running.run, args=[[listener]])
    thread.start()
    try:
        with on_port(folder, "--url", f"{web.url_of(listener)}/mcp") as proxy:
            for mode, version in ("auto", STATELESS), ("legacy", LEGACY):
                with python_client(proxy.url, mode) as ask:
                    assert (ask("version"), len(ask("tools"))) == (version, 1)
                    result = ask("call", "deploy", {"region": "ZÜRICH"})
                    assert result["structuredContent"] == {"result": "deployed to Zürich"}
    finally:
        running.should_exit = True
        thread.join()


async def _tour(target):
    """All that the `everything` server shows a client, less the times of day in it."""
    asked, progress = [], []

    def answering(result):
        async def answer(context, params=None):
            asked.append(params and as_json(params))
            return result

        return answer

    async def note(*step):
        progress.append(step)

    sampled = types.CreateMessageResult(role="assistant", content=types.TextContent(text="hi"), model="m")
    async with Client(
        reach(target),
        sampling_callback=answering(sampled),
        elicitation_callback=answering(types.ElicitResult(action="decline")),
        list_roots_callback=answering(types.ListRootsResult(roots=[types.Root(uri="file:///work")])),
    ) as client:
        resources = await client.list_resources()
        prompt = types.PromptReference(name="completable-prompt")
        seen = [
            client.server_info,
            client.server_capabilities,
            resources,
            await client.list_resource_templates(),
            await client.list_prompts(),
            await client.get_prompt("args-prompt", {"city": "上海"}),
            await client.complete(prompt, {"name": "department", "value": "E"}),
            await client.read_resource("demo://resource/dynamic/text/1"),
            *[await client.read_resource(each.uri) for each in resources.resources],
            await client.subscribe_resource(resources.resources[0].uri),
            await client.set_logging_level("debug"),
            await client.send_ping(),
            await client.call_tool("trigger-sampling-request", {"prompt": "hi"}),
            await client.call_tool("trigger-elicitation-request", {}),
            await client.call_tool("get-roots-list", {}),
            await client.call_tool("get-tiny-image", {}),
            await client.call_tool(
                "trigger-long-running-operation", {"duration": 0.1, "steps": 2}, progress_callback=note
            ),
        ]
        with pytest.raises(Exception, match="not found") as missing:
            await client.read_resource("demo://nothing")
        tools = [as_json(tool) for tool in (await client.list_tools()).tools]
        found = [
            client.instructions,
            *map(as_json, seen),
            [*filter(None, asked)],
            progress,
            str(missing.value),
            tools,
        ]
    assert len(progress) == 2 and len([*filter(None, asked)]) == 2
    return re.sub(r"\d+:\d\d:\d\d", "", json.dumps(found, indent=1))


@pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
def test_the_everything_server_is_the_same_with_and_without_the_proxy(folder):
    command = packages.server("everything")
    write(folder, {"rules.yaml": "shared: [{tools: ['*'], rules: [{require: 'true'}]}]"})
    direct = asyncio.run(_tour(command))
    assert asyncio.run(_tour([*CALLVET, "proxy", str(folder), "--", *command])) == direct
    with on_port(folder, "--", *command) as proxy:
        assert asyncio.run(_tour(proxy.url)) == direct
