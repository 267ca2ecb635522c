"""`callvet init` and `callvet schema`."""

import asyncio
import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from callvet.cli.common import Broken, import_plugins, plugin_option, read_tools, reporting_broken_rules
from callvet.cli.mcp_server import ServerOptions, server_options
from callvet.data.quoting import printable
from callvet.loading.file_schema import file_schema
from callvet.loading.loader import Loader
from callvet.loading.registry import Registry
from callvet.loading.server_tools import SERVER
from callvet.loading.sources import Source

_STARTER = files("callvet.cli") / "starter"


def _schema_text(plugins: Iterable[object] = ()) -> str:
    return json.dumps(file_schema(Registry(plugins).published()), indent=2) + "\n"


@click.command()
@plugin_option
def schema(plugins: Sequence[str]) -> None:
    """Print the JSON Schema of a rule file, for editors."""
    with reporting_broken_rules():
        click.echo(_schema_text(import_plugins(plugins)), nl=False)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--from", "source", type=click.Path(path_type=Path), help="Start from this JSON file of tool definitions."
)
@server_options
def init(folder: Path, source: Path | None, server: ServerOptions | None) -> None:
    """Write a starter rule folder, or one for an MCP server's tools. No file is ever overwritten."""
    if server and source:
        raise click.UsageError("Give either --from or a server, but not both.")
    if server:
        contents = _from_server(server)
    elif source is None:
        contents = {
            name: (_STARTER / name).read_bytes()
            for name in ("tools.yaml", "values.yaml", "lists/cities.yaml")
        }
    else:
        rules = _rules_for("imported.yaml", read_tools([source]))
        contents = {"tools.yaml": rules.encode(), "tools.json": source.read_bytes()}
        if source.resolve() == (folder / "tools.json").resolve():
            del contents["tools.json"]
    contents["callvet.schema.json"] = _schema_text().encode()
    try:
        if taken := [name for name in contents if (folder / name).exists()]:
            raise Broken(printable(f"{folder / taken[0]} exists already, so nothing was written"))
        (folder / "lists").mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise Broken(printable(f"{folder} cannot be written: {error.strerror}")) from None
    click.echo(printable(f"Wrote {', '.join(contents)}. Next: callvet test {shlex.quote(str(folder))}"))


def _from_server(server: ServerOptions) -> dict[str, bytes]:
    """The copy of the definitions lets the other commands work while the server is not running."""
    from callvet.servers.proxy.messages import RpcError, part
    from callvet.servers.proxy.probe import tools_of

    try:
        catalogue = asyncio.run(tools_of(server.connect()))
    except RpcError as error:
        raise Broken(printable(f"the server did not list its tools: {error.text()}")) from None
    if not catalogue.entries:
        raise Broken("the server has no tools, so nothing was written")
    risks = {name: _risk(part(entry, "annotations")) for name, entry in catalogue.by_name.items()}
    rules = _rules_for("from_server.yaml", [Source(SERVER, tools=catalogue.definitions)], risks)
    kept = ("name", "title", "description", "inputSchema", "annotations")
    entries = [{key: entry[key] for key in kept if key in entry} for entry in catalogue.entries]
    copy = json.dumps({"tools": entries}, ensure_ascii=False, indent=2, default=float) + "\n"
    return {"tools.yaml": rules.encode(), "tools.json": copy.encode(errors="backslashreplace")}


def _risk(hints: Mapping[str, Any]) -> str:
    """A tool that says nothing of itself counts as destructive, as MCP has it."""
    if hints.get("readOnlyHint") is True:
        return "low  # the server says that it only reads"
    if hints.get("destructiveHint") is False:
        return "medium  # the server says that it only adds"
    return "high  # it may change or delete things"


def _rules_for(template: str, sources: list[Source], risks: Mapping[str, str] = {}) -> str:
    with reporting_broken_rules():
        by_tool = Loader(None, sources, ()).load({}).tools
    lines = [(_STARTER / template).read_text("utf-8"), "tools:" if by_tool else "tools: {}"]
    for name, tool_rules in by_tool.items():
        arguments = printable(", ".join(tool_rules.shape.names)) or "none"
        key = name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
        # YAML ends a line at more characters than JSON escapes.
        key = "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in key)
        risk = risks.get(name, "medium")
        lines += [f"  {key}:  # arguments: {arguments}", f"    risk: {risk}", "    rules: []", ""]
    return "\n".join(lines)
