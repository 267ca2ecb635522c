"""What the commands share: their options, and opening the rules."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import click

from callvet.data.diagnostics import LoadError
from callvet.data.quoting import printable
from callvet.data.store import Store, StoreError
from callvet.loading import files, sources
from callvet.loading.imports import tool_file, tools_in_code
from callvet.loading.loader import RuleSource
from callvet.runtime.engine import Engine
from callvet.runtime.state import default_state
from callvet.stores import check_state, open_store

Command = TypeVar("Command", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
state_option = click.option(
    "--state",
    metavar="PATH|URL",
    envvar="CALLVET_STATE",  # since `ps` shows a password in a command line
    show_envvar=True,
    help="The state store: a SQLite file or a Redis URL. By default, beside RULES.",
)
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE",
    help="A module or .py file with rule kinds or lookups.",
)


def rules_options(command: Command) -> Command:
    """RULES, which the command gets as a list with the later layers after it; and --tools and --plugin."""
    about = "A JSON file of tool definitions, or what a module would give to Engine(tools=...)."
    tools = click.option(
        "--tools", multiple=True, type=click.Path(path_type=Path), metavar="FILE|MODULE:NAME", help=about
    )
    layer = click.option(
        "--layer",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FOLDER",
        help="A later folder, as in Engine([RULES, FOLDER]).",
    )

    @wraps(command)
    def with_layers(rules: Path, layer: Sequence[Path], **others: Any) -> Any:
        return command([rules, *layer], **others)

    decorated = click.argument("rules", type=click.Path(path_type=Path))(
        layer(tools(plugin_option(with_layers)))
    )
    return cast(Command, decorated)


class Broken(click.ClickException):
    """The command cannot run at all. Its message is printed as it is, with no "Error:" before it."""

    exit_code = 2

    def show(self, file: Any = None) -> None:
        click.echo(self.message, err=True)


@contextmanager
def reporting_broken_rules() -> Iterator[None]:
    try:
        yield
    except LoadError as error:
        raise Broken(str(error)) from None
    except (TypeError, ValueError) as error:  # a plugin that cannot be registered
        raise Broken(printable(str(error))) from None


def open_engine(rules: RuleSource, tools: Sequence[Path], plugins: Sequence[str]) -> Engine:
    """An engine whose budgets are kept in memory, so that no command touches real totals."""
    with reporting_broken_rules():
        return Engine(rules, tools=read_tools(tools), plugins=import_plugins(plugins), state=":memory:")


@contextmanager
def services_store(rules: Path, state: str | None) -> Iterator[Store]:
    """The state store of a running service. It is never created, since an empty one would hide a wrong path."""
    where = str(default_state(Path(os.path.abspath(rules)))) if state is None else state
    try:
        check_state(where)
        if "://" not in where and not os.path.isfile(where):
            raise StoreError(
                f"there is no state store at {where}: give the service's own RULES, or its --state"
            )
        with closing(open_store(where)) as store:
            yield store
    except StoreError as error:
        raise Broken(printable(str(error))) from None


def read_tools(paths: Sequence[Path]) -> list[sources.Source]:
    return [_tools_from(path) for path in paths]


def _tools_from(path: Path) -> sources.Source:
    """`app.tools:TOOLS` and `app/tools.py:TOOLS` name something in a module, unless there is such a file."""
    given = str(path)
    module, _, name = given.rpartition(":")
    is_module = module.endswith(".py") or all(part.isidentifier() for part in module.split("."))
    if not (is_module and name.isidentifier()) or os.path.exists(given):
        return sources.parse(given, files.read(path), tool_file)
    imported = _import("--tools", module)
    if not hasattr(imported, name):
        raise Broken(printable(f"--tools {given}: {module} has nothing called {name}"))
    return tools_in_code(given, getattr(imported, name))


def import_plugins(names: Sequence[str]) -> list[ModuleType]:
    return [_import("--plugin", name) for name in names]


def _import(option: str, name: str) -> ModuleType:
    path = Path(name)
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), name)
    sys.path.insert(0, str(folder.absolute()))
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise Broken(printable(f"{option} {name}: {type(error).__name__}: {error}")) from None
