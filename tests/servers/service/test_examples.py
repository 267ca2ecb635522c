"""The TypeScript example, and the commands in docs/guides/service.md."""

import json
import os
import re
import shutil

import pytest

from tests.servers.service.support import TOKENS, check, installed, run
from tests.support import ROOT, write

EXAMPLE = ROOT / "docs/examples/typescript"
ONE_TRANSFER = "shared: [{tools: [transfer], rules: [{id: one, budget: {max: 1, per: month}}]}]"


def require(program, package):
    if not shutil.which(program):
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"{program} is not installed: install {package}")


def install_packages(folder):
    shutil.copy(EXAMPLE / "package.json", folder)
    run("npm", "install", "--no-package-lock", "--no-audit", "--no-fund", cwd=folder)


def test_the_typescript_example_is_well_typed_and_runs(serve, folder, tmp_path):
    for program in "node", "npm":
        require(program, "Node.js 20 or later, with npm")
    packages = installed("typescript", (EXAMPLE / "package.json").read_text(), install_packages)
    copy = shutil.copytree(
        EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    (copy / "node_modules").symlink_to(packages / "node_modules")
    write(shutil.copytree(ROOT / "rules", folder), {"one.yaml": ONE_TRANSFER})
    served = serve(folder)

    output = run("npm", "start", "--silent", cwd=copy, env=os.environ | TOKENS | {"CALLVET_URL": served.url})
    assert output.startswith("It is sunny in 北京.\n")
    assert "transfer was not run. Fix these and call it again:\n- amount" in output
    assert output.endswith("so nothing was paid.\n")
    call = {"payee": "SH-1001", "amount": 1, "currency": "CNY"}
    assert [check(served.client(), "transfer", call)["ok"] for _ in range(2)] == [True, False]  # it released


def test_the_first_example_in_the_docs(serve, folder):
    require("curl", "curl")
    page = (ROOT / "docs/guides/service.md").read_text("utf-8")
    command, shown = re.search(r"```sh[^\n]*\n(curl .*?)```\s+```json\n(.*?)```", page, re.DOTALL).groups()
    served = serve(shutil.copytree(ROOT / "rules", folder))
    environment = os.environ | TOKENS | {"no_proxy": "127.0.0.1"}
    answer = run("sh", "-ec", command.replace("http://127.0.0.1:8750", served.url), env=environment)

    def steady(text):
        return json.loads(text) | {"id": "", "revision": ""}

    assert steady(answer) == steady(shown)
