"""Observe mode and hidden tools, on each real framework."""

import pytest

from callvet import Engine
from tests.integrations.hosts import ASK, BUDGET, CAP, HOSTS, PAYEES


def test_an_observing_engine_changes_nothing(host):
    host.engine = Engine(
        host.folder, tools=host.definitions(), mode="observe", on_verdict=host.verdicts.append
    )
    host.engines.append(host.engine)
    replies = host.run(
        ("pay", {"payee": "ACME", "amount": 5000}), ("pay", {"payee": "acme", "amount": 500}), ("wipe", {})
    )
    assert replies == ["paid ACME", "paid acme", "wiped"]
    assert host.ran == [("ACME", 5000, "none"), ("acme", 500, "none"), "wipe"]
    assert "wipe" in host.shown and "globex" not in str(host.shown)
    assert {verdict.observed.status for verdict in host.verdicts} == {"reject", "confirm"}


def test_one_tool_is_observed_and_later_enforced(host):
    call = "pay", {"payee": "initech", "amount": 500}
    host.rules(PAYEES, CAP, ASK, BUDGET, mode="observe")
    assert host.run(call) == ["paid initech"] and "globex" not in str(host.shown)
    host.rules(PAYEES, CAP, ASK, BUDGET)
    assert "paid" not in host.run(call)[0] and "globex" in str(host.shown)


def test_a_tool_is_shown_only_to_its_callers(host):
    host.rules(PAYEES, when="context.role == 'clerk'", files={"more.yaml": {"tools": {"wipe": {}}}})
    for role, shown in ("clerk", {"pay", "wipe"}), ("guest", {"wipe"}):
        host.context = lambda run, role=role: {"role": role}
        host.run(("wipe", {}))
        assert set(host.shown) == shown


@pytest.mark.parametrize("host", [kind for kind in HOSTS if "Lang" in kind.__name__], indirect=True)
def test_an_unknown_tool_is_not_answered_with_the_hidden_ones(host):
    host.rules(PAYEES, when="context.role == 'clerk'", files={"more.yaml": {"tools": {"wipe": {}}}})
    host.engine = Engine(host.folder, tools=host.definitions(), mode="observe")
    host.engines.append(host.engine)
    (reply,) = host.run(("nothing", {}))
    assert "wipe" in reply and "pay" not in reply
