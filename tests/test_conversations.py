"""The six rule folders of benchmarks/conversations, on the recorded conversations."""

import json
from collections import Counter

import pytest

from benchmarks.conversations import FOLDERS, SETS, score
from benchmarks.conversations.__main__ import TARGETS
from callvet import Engine
from tests.support import DATA, needs_data

pytestmark = needs_data


@pytest.mark.parametrize("name, domain", [(name, domain) for name in SETS for domain in SETS[name]])
def test_the_examples_pass(name, domain):
    report = Engine(
        FOLDERS / domain, tools=json.loads((DATA / name / domain / "tools.json").read_bytes())
    ).test()
    assert report.ok and report.passed, report


@pytest.mark.parametrize("name", SETS)
def test_the_rules_stop_the_bad_and_let_the_good_through(name):
    counts = sum((score(DATA / name / domain) for domain in SETS[name]), Counter())
    least, most = TARGETS[name]
    assert (
        counts["bad stopped"] >= least * counts["bad"] and counts["good stopped"] <= most * counts["good"]
    ), counts
