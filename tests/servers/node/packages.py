"""The npm packages in package.json, which are installed beside it on first use."""

import fcntl
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
_MODULES = FOLDER / "node_modules"


@cache
def install():
    """Several test processes may get here at once, so one installs while the others wait."""
    if not (shutil.which("node") and shutil.which("npm")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Node.js 20 or later, with npm")
    wanted, stamp = (FOLDER / "package.json").read_bytes(), _MODULES / ".installed"
    with (FOLDER / ".install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_bytes() != wanted:
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options], cwd=FOLDER, check=True, timeout=600)
            stamp.write_bytes(wanted)


def server(name, *arguments):
    """The command that starts an official server."""
    install()
    return [
        "node",
        str(_MODULES / f"@modelcontextprotocol/server-{name}/dist/index.js"),
        *map(str, arguments),
    ]
