import json

import pytest
from click.testing import CliRunner

from callvet.cli import main


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "calls.jsonl"


@pytest.fixture
def run():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def run_json(run):
    return lambda *arguments: json.loads(run(*arguments, "--json").stdout)
