import json
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
NOW = datetime.fromisoformat("2026-09-01T10:00:00+08:00")  # a Tuesday

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


def write(folder, files):
    """Each file is bytes, text (dedented), or data to be written as JSON, which is YAML too."""
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            content = json.dumps(content, ensure_ascii=False, indent=1)
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())


def obj(*required, **properties):
    """An object's schema. A property given as text is just its type."""
    schemas = {name: {"type": s} if isinstance(s, str) else s for name, s in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def tool(parameters, *rules, **more):
    """A rule file with one tool, `t`, in Shanghai's time zone."""
    sections = {key: more.pop(key) for key in ("values", "lists") if key in more}
    settings = {"timezone": "Asia/Shanghai", **more.pop("settings", {})}
    return {
        "settings": settings,
        **sections,
        "tools": {"t": {"parameters": parameters, "rules": rules, **more}},
    }


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").split("\n") if line]


def callvet(*arguments, **options):
    """Run the command in a process of its own."""
    command = [sys.executable, "-m", "callvet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


def eventually(condition, seconds=20):
    """Wait for something that another thread or process does. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def table(names, cases):
    """Parametrise a test by a dict of named cases."""
    return pytest.mark.parametrize(names, list(cases.values()), ids=list(cases))


def outcome(verdict):
    """A verdict in brief, for tables: the arguments if it is ok, else each problem as `path code`."""
    if verdict.ok:
        return verdict.arguments
    return "; ".join(f"{p.path} {p.code}".strip() for p in verdict.problems if p.severity == verdict.status)


def assert_same(found, expected):
    """Equal as JSON text, where 1, 1.0 and true all differ."""
    assert json.dumps(found, sort_keys=True, ensure_ascii=False) == json.dumps(
        expected, sort_keys=True, ensure_ascii=False
    )
