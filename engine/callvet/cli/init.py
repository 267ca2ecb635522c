"""`callvet init` and `callvet schema`."""

import json
import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import click

from callvet.cli.common import Broken, import_plugins, plugin_option, read_tools, reporting_broken_rules
from callvet.data.quoting import printable
from callvet.loading.file_schema import file_schema
from callvet.loading.loader import Loader
from callvet.loading.registry import Registry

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
def init(folder: Path, source: Path | None) -> None:
    """Write a starter rule folder. No file is ever overwritten."""
    if source is None:
        contents = {
            name: (_STARTER / name).read_bytes()
            for name in ("tools.yaml", "values.yaml", "lists/cities.yaml")
        }
    else:
        contents = {"tools.yaml": _rules_for(source).encode(), "tools.json": source.read_bytes()}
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


def _rules_for(source: Path) -> str:
    with reporting_broken_rules():
        by_tool = Loader(None, read_tools([source]), ()).load({}).tools
    lines = [(_STARTER / "imported.yaml").read_text("utf-8"), "tools:" if by_tool else "tools: {}"]
    for name, tool_rules in by_tool.items():
        arguments = printable(", ".join(tool_rules.shape.names)) or "none"
        key = name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
        lines += [f"  {key}:  # arguments: {arguments}", "    risk: medium", "    rules: []", ""]
    return "\n".join(lines)
