"""What `path`, `sql`, `command`, `email` and `url` have in common. The outcomes in kinds.jsonl are model-labelled."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import obj, table, tool, write

ROWS = [json.loads(line) for line in Path(__file__).with_name("kinds.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture
def every_row(load):
    """An engine with one field for each row, named by its id."""

    def every_row(**more):
        fields = obj(**{row["id"]: "string" for row in ROWS})
        return load(tool(fields, *({"field": row["id"], **row["rule"]} for row in ROWS), **more))

    return every_row


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["id"])
def test_a_row_holds(load, row):
    verdict = load(tool(obj(v="string"), {"field": "v", **row["rule"]})).check("t", {"v": row["value"]})
    assert verdict.status == row["expect"]
    assert {problem.code for problem in verdict.problems} <= {"rule_failed", "blocked"}


def test_refusals_are_in_chinese_too(every_row):
    verdict = every_row(settings={"language": "zh"}).check("t", {row["id"]: row["value"] for row in ROWS})
    assert len(verdict.problems) == sum(row["expect"] == "reject" for row in ROWS)
    assert all(re.search("[一-鿿]", problem.message) for problem in verdict.problems)


def test_threads_get_the_same_verdicts(every_row):
    engine = every_row()
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda row: engine.check("t", {row["id"]: row["value"]}).status, ROWS * 20)
    assert list(found) == [row["expect"] for row in ROWS] * 20


def test_a_damaged_value_gets_a_verdict_from_the_rule(every_row):
    engine = every_row()
    junk = st.text(
        st.sampled_from([*"\\/.:;,'\"`$(){}[]<>@*?~%#&|=-! \n\0é中"]) | st.characters(codec="utf-8"),
        max_size=4,
    )

    @settings(max_examples=1500)
    @given(st.sampled_from(ROWS), st.integers(0, 60), st.integers(0, 3), junk)
    def judged(row, at, cut, inserted):
        value = row["value"][:at] + inserted + row["value"][at + cut :]
        assert "rule_error" not in {
            problem.code for problem in engine.check("t", {row["id"]: value}).problems
        }

    judged()


@table(
    "rule, allowed, sent",
    {
        "url": ({"url": {"except": "a-b.example"}}, "https://a.b.example", "https://a-b.example"),
        "path": ({"path": {"inside": "/srv", "except": "a-b"}}, "/srv/a_b", "/srv/a-b"),
        "command": ({"command": {"allow": "ls", "except": "a-b"}}, "ls a_b", "ls a-b"),
    },
)
def test_an_excepted_value_is_not_corrected_into_an_allowed_one(load, rule, allowed, sent):
    mend = {"field": "v", "one_of": "listed"}
    files = {"lists/listed.yaml": [{allowed: [sent]}]}
    assert load(tool(obj(v="string"), mend), files).check("t", {"v": sent}).status == "corrected"
    verdict = load(tool(obj(v="string"), mend, {"field": "v", **rule}), files).check("t", {"v": sent})
    assert verdict.status == "reject"


def test_a_parser_is_imported_only_by_its_own_kind(folder):
    write(
        folder,
        {"rules.yaml": tool(obj(v="string"), {"field": "v", "path": "/srv"}, {"field": "v", "url": True})},
    )
    code = "import sys, callvet; callvet.Engine(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, folder], text=True).split()
    assert "callvet_plugins.path" in modules
    assert not {"sqlglot", "tree_sitter", "idna"} & set(modules)
