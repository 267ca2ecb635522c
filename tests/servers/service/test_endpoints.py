"""Definitions, status, metrics and the API's description."""

import inspect
import os
import sys
from dataclasses import fields

import pytest

from callvet import Engine
from callvet.schemas.tool_names import FORMATS
from callvet.servers.service.bodies import OPENAPI
from tests.servers.service.support import (
    APPROVER_TOKEN,
    RULES,
    TOKEN,
    USER,
    check,
    installed,
    pay,
    run,
)
from tests.support import obj, tool, write

SCHEMAS = OPENAPI["components"]["schemas"]
SCHEMATHESIS = "schemathesis>=4.32,<4.33"


@pytest.mark.parametrize("format", FORMATS)
def test_definitions(client, format):
    for options in {}, {"strict": True}, {"context": {"role": "auditor"}}:
        response = client.post("/v1/tools", json={"format": format, **options})
        assert response.json() == client.engine.tools(format, **options)
        assert ("compare" in response.text) == ("context" in options)


def test_an_unknown_format_lists_the_real_ones(client):
    assert ", ".join(FORMATS) in client.post("/v1/tools", json={"format": "gpt"}).json()["message"]


def test_a_refused_edit_shows_in_the_status_and_the_metrics(client, folder):
    write(folder, {"more.yaml": "tolls: {}"})
    client.engine.reload()
    status = client.get("/v1/status").json()
    assert status.keys() == {each.name for each in fields(client.engine.status)}
    assert [(each["file"], each["line"]) for each in status["diagnostics"]] == [("more.yaml", 1)]
    assert {
        "callvet_rule_mistakes 1",
        "callvet_reload_failures_total 1",
        f'callvet_rules_info{{revision="{status["revision"]}"}} 1',
    } <= set(client.get("/metrics").text.splitlines())


def test_metrics_count_calls_and_hold_no_words_of_the_model(client):
    pay(client, 60), pay(client, 60), pay(client, 60), check(client, "made_up", {})
    assert [line for line in client.get("/metrics").text.splitlines() if "_total" in line.split()[0]] == [
        'callvet_calls_total{tool="(unknown)",status="reject"} 1',
        'callvet_calls_total{tool="pay",status="pass"} 1',
        'callvet_calls_total{tool="pay",status="reject"} 2',
        'callvet_rule_hits_total{tool="(unknown)",rule="name"} 1',
        'callvet_rule_hits_total{tool="pay",rule="monthly"} 2',
        "callvet_reloads_total 0",
        "callvet_reload_failures_total 0",
        "callvet_log_failures_total 0",
    ]


def test_a_name_in_a_label_stays_text(connect):
    client = connect(tool(obj(), {"id": 'a"\\b', "require": "false"}))
    check(client, "t", {})
    assert r'{tool="t",rule="a\"\\b"} 1' in client.get("/metrics").text


def test_wrong_paths_and_methods(client):
    for path in "/", "/v1/check/", "/v2/check":
        assert client.post(path).json()["error"] == "not_found"
    response = client.get("/v1/check")
    assert (response.json()["error"], response.headers["allow"]) == ("method_not_allowed", "POST")


def test_the_description_keeps_up_with_the_library(client):
    assert client.get("/openapi.json").json() == OPENAPI
    assert (
        list(SCHEMAS["CheckRequest"]["properties"]) == list(inspect.signature(Engine.acheck).parameters)[1:]
    )
    assert SCHEMAS["ToolsRequest"]["properties"]["format"]["enum"] == list(FORMATS)
    verdict = client.engine.check("Pay", {"amount": -1}).to_dict()
    samples = {"Verdict": verdict, "Problem": verdict["problems"][0], "Correction": verdict["corrections"][0]}
    for name, sample in samples.items():
        assert list(sample) == list(SCHEMAS[name]["properties"]) == SCHEMAS[name]["required"]


def install_schemathesis(folder):
    """It needs another jsonschema-rs than callvet does."""
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--quiet", SCHEMATHESIS)


def test_schemathesis_finds_no_fault(serve, folder, tmp_path):
    write(folder, {"rules.yaml": RULES})
    served = serve(folder, "--inbox")
    client = served.client()
    check(client, "wipe", {}, context=USER)
    write(
        tmp_path,
        {
            "openapi.json": client.get("/openapi.json").content,
            "schemathesis.toml": f"""
                headers = {{Authorization = "Bearer {TOKEN}"}}
                [[operations]]
                include-operation-id = "decide"
                headers = {{Authorization = "Bearer {APPROVER_TOKEN}"}}
            """,
        },
    )
    command = installed("schemathesis", SCHEMATHESIS, install_schemathesis) / "bin/schemathesis"
    # JSON Schema cannot say which messages make a history, so some requests that fit it are rightly refused.
    options = "--checks all --exclude-checks positive_data_acceptance --seed 1 --max-examples 25 --no-color"
    environment = os.environ | {"PYTHONPATH": "", "NO_PROXY": "127.0.0.1"}
    output = run(
        command, "run", "openapi.json", "--url", served.url, *options.split(), cwd=tmp_path, env=environment
    )
    assert f"Tested: {len(OPENAPI['paths'])}" in output
    assert "a request failed" not in served.logged
