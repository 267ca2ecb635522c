import json
import re

import pytest

from callvet.wording import LANGUAGES
from tests.console.conftest import text_of
from tests.support import DATA, ROOT, needs_data, obj, tool


def test_a_tools_rules_link_to_their_lists_and_limits(site):
    person = site.person("viewer")
    response = person.get("/rules/transfer")
    assert re.search(
        "refused unless.*payee must be on the list Payees.*waits for approval", text_of(response)
    )
    assert "currency Required Must be “CNY” or “USD”." in text_of(response)
    links = set(re.findall(r'class="term" href="([^"]+)"', response.text))
    assert links == {"/lists/payees", "/lists/frozen_payees", "/limits"}
    assert {person.get(link).status_code for link in links} == {200}
    assert person.get("/rules/nothing").status_code == 404


def test_what_holds_for_the_whole_tool_is_said(start):
    schema = obj(a="string", b="string") | {"dependentRequired": {"a": ["b"]}}
    file = tool(schema, risk="critical", mode="observe", when="context.role == 'admin'")
    page = start({"rules.yaml": file}, sample=False).person("viewer").read("/rules/t")
    for words in (
        "only observed",
        "only if the system's role is “admin”",
        "needs a person's approval",
        '{"a":["b"]}',
    ):
        assert words in page


def test_a_rule_with_no_wording_shows_its_message_and_its_text(start):
    rule = {"require": "all(a < b for a in xs for b in xs)", "message": "<i>Sort</i> the {xs}."}
    file = tool(obj("xs", xs={"type": "array", "items": {"type": "number"}}), rule)
    page = start({"rules.yaml": file}, sample=False).person("viewer").read("/rules/t")
    assert "This must hold: all(a < b for a in xs for b in xs)" in page and "<i>Sort</i> the [xs]." in page


def test_many_tools_are_searched_and_paged(start):
    tools = {f"tool_{n:03}": {"parameters": obj()} for n in range(60)}
    tools["a/b <c>"] = {"description": "Pays a Supplier.", "parameters": obj()}
    person = start({"rules.yaml": {"tools": tools}}, sample=False).person("viewer")
    assert "tool_059" not in person.read("/rules") and "tool_059" in person.read("/rules", page=2)
    assert "No tool matches" in person.read("/rules", q="zebra")
    for section in "rules", "try":
        (link,) = re.findall(rf'href="(/{section}/[^"]+)"', person.get(f"/{section}?q=supplier+pays").text)
        assert "a/b <c>" in person.read(link)


@needs_data
@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_every_tool_of_a_real_policy_can_be_read_and_tried(start, domain):
    files = {path.name: path.read_bytes() for path in (ROOT / "benchmarks/tau" / domain).glob("*.yaml")}
    tools = json.loads((DATA / "tau" / domain / "tools.json").read_bytes())
    site = start(files | {"tools.json": tools, "import.yaml": "import: [tools.json]"}, sample=False)
    for language in LANGUAGES:
        person = site.person("viewer", language)
        for name in site.service.rules.tools:
            assert name in person.read(f"/rules/{name}")
            assert 'class="notice ' in person.submit(f"/try/{name}").text
