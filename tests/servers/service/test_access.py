"""The tokens, and the inbox."""

import pytest

from callvet.servers.service.bodies import OPENAPI
from callvet.servers.service.tokens import Tokens
from tests.servers.service.support import AGENT, APPROVER, TOKEN, USER, check, codes
from tests.support import table

OPERATIONS = [(method, path) for path, methods in OPENAPI["paths"].items() for method in methods]
APPROVE = {"decision": "approve", "by": "manager"}


def wipe(client, **options):
    return check(client, "wipe", {"disk": "d1"}, context=USER, **options)


def decide(client, id, body=APPROVE, headers=APPROVER):
    return client.post(f"/v1/approvals/{id}", json=body, headers=headers)


@pytest.mark.parametrize("method, path", OPERATIONS)
def test_each_path_takes_the_tokens_that_its_description_names(client, method, path):
    named = {
        name for each in OPENAPI["paths"][path][method].get("security", OPENAPI["security"]) for name in each
    }
    assert bool(named) == (path != "/healthz")
    del client.headers["authorization"]
    for name, headers in ("agent", AGENT), ("approver", APPROVER), ("nobody", {}):
        status = client.request(method, path, headers=headers).status_code
        assert status in ((200, 400) if name in named or not named else (403,) if headers else (401,))
    assert client.request(method, path, headers=AGENT | {"host": "other.example"}).status_code == 403
    assert (
        client.request(method, path, headers=AGENT | {"origin": "https://other.example"}).status_code == 403
    )


@table(
    "header, status",
    {
        "the scheme in lower case": (f"bearer  {TOKEN}", 200),
        "no scheme": (TOKEN, 401),
        "another scheme": (f"Basic {TOKEN}", 401),
        "no token": ("Bearer ", 401),
        "its start": (f"Bearer {TOKEN[:-1]}", 401),
        "another case": (f"Bearer {TOKEN.upper()}", 401),
        "no ASCII": ("Bearer 令牌".encode(), 401),
    },
)
def test_the_header(client, header, status):
    response = client.get("/v1/status", headers={"authorization": header})
    assert response.status_code == status
    assert response.headers.get("www-authenticate") == ("Bearer" if status == 401 else None)


@table(
    "agent, approver, message",
    {
        "equal": ("a", "a", "must differ"),
        "equal but for a line break": ("a\n", " a", "must differ"),
        "a space inside": ("a b", "", "CALLVET_TOKEN must be ASCII"),
        "Chinese": ("a", "令牌", "CALLVET_APPROVER_TOKEN must be ASCII"),
    },
)
def test_tokens_that_cannot_serve(agent, approver, message):
    with pytest.raises(ValueError, match=message):
        Tokens.from_environment({"CALLVET_TOKEN": agent, "CALLVET_APPROVER_TOKEN": approver})


@pytest.mark.parametrize("environment", [{}, {"CALLVET_TOKEN": "", "CALLVET_APPROVER_TOKEN": " \n"}])
def test_an_empty_token_is_no_token(connect, environment):
    client = connect(environment=environment, state=":memory:", inbox=True)
    for header in "", "Bearer", "Bearer ", "Bearer None":
        assert client.get("/v1/approvals", headers={"authorization": header}).status_code == 401
    assert len({Tokens.from_environment(environment).agent for _ in range(2)}) == 2


@pytest.mark.parametrize("approver", [None, "", "another"])
def test_an_agent_cannot_approve_its_own_call(connect, approver):
    environment = {"CALLVET_TOKEN": TOKEN} | (
        {} if approver is None else {"CALLVET_APPROVER_TOKEN": approver}
    )
    client = connect(environment=environment, state=":memory:", inbox=True)
    id = wipe(client)["approval"]
    response = decide(client, id, headers=AGENT)
    assert response.status_code == 403 and "CALLVET_APPROVER_TOKEN" in response.json()["message"]
    assert decide(client, id, headers={"authorization": "Bearer "}).status_code == 401
    for options in {}, {"approved": id}, {"approved": id, "now": "2040-01-01T00:00:00Z"}:
        assert wipe(client, **options)["status"] == "confirm"


def test_an_approved_call_runs_once(inbox):
    id = wipe(inbox)["approval"]
    (item,) = inbox.get("/v1/approvals", headers=APPROVER).json()
    assert (item["id"], item["arguments"], item["caller"]) == (id, {"disk": "d1"}, USER)
    assert decide(inbox, id).json() == item | {"state": "approved", "by": "manager"}
    assert inbox.get("/v1/approvals").json() == []
    assert [wipe(inbox)["status"] for _ in range(2)] == ["pass", "confirm"]


def test_a_denial_stands_and_gives_its_reason(inbox):
    id = wipe(inbox)["approval"]
    assert (
        decide(inbox, id, {"decision": "deny", "by": "m", "reason": "没有发票"}).json()["state"] == "denied"
    )
    assert (decide(inbox, id).status_code, decide(inbox, id).json()["error"]) == (409, "already_decided")
    assert codes(wipe(inbox)) == ["denied"] and "没有发票" in wipe(inbox)["user_message"]


@table(
    "id, body, status, message",
    {
        "by the caller": (None, APPROVE | {"by": "u1"}, 403, "other than its caller"),
        "by nobody": (None, APPROVE | {"by": " \u3000"}, 400, "whoever decides"),
        "no by": (None, {"decision": "approve"}, 400, '"by" is missing'),
        "another decision": (None, APPROVE | {"decision": "yes"}, 400, "one of: approve, deny"),
        "an unknown id": ("a" * 32, APPROVE, 404, "may have expired"),
        "no id at all": ("%00令", APPROVE, 404, "may have expired"),
    },
)
def test_a_decision_that_is_refused(inbox, id, body, status, message):
    waiting = wipe(inbox)["approval"]
    response = decide(inbox, id or waiting, body)
    assert response.status_code == status and message in response.json()["message"]
    assert len(inbox.get("/v1/approvals").json()) == 1
