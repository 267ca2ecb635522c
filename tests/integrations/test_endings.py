"""In every framework: what follows a tool's failure, stored decisions, and calls that change after their check."""

import contextlib
import itertools
from typing import Annotated

import pytest

from tests.integrations import hosts  # first, since it turns tracing off

# isort: split
import pydantic_ai
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, TypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from callvet import Engine, NotDone
from tests.integrations.hosts import BUDGET, MCP, MCPLegacy, on, pay, use, yes
from tests.support import obj, table


def failing(host, error):
    def pay(payee: str, amount: float) -> str:
        """Pay a supplier."""
        host.ran.append(amount)
        raise error()

    use(host, *host.adopt([pay]))


def run(host, *turns, **options):
    with contextlib.suppress(OSError):  # some frameworks pass it on
        return host.run(*turns, **options)


@pytest.mark.parametrize("error", [OSError, TimeoutError])
@pytest.mark.parametrize("on_error, left", [("keep", 940), ("release", 1000)])
def test_a_tool_that_raises_keeps_its_budget_spent(host, error, on_error, left):
    host.rules(BUDGET, on_error=on_error)
    failing(host, error)
    run(host, pay(60))
    assert host.ran == [60] and host.has_left(left)


def test_a_tool_that_did_nothing_gets_its_budget_back_and_tells_the_model(host):
    failing(host, lambda: NotDone("The bank is shut."))
    assert host.run(pay(60)) == ["The bank is shut."] and host.has_left(1000)


def test_a_not_done_that_the_tool_caught_itself_does_not_count(host):
    def error():
        with contextlib.suppress(NotDone):
            raise NotDone("The first bank is shut.")
        return OSError()

    failing(host, error)
    run(host, pay(60))
    assert host.has_left(940)


@pytest.mark.parametrize("approved", [True, False])
def test_a_risky_call_that_failed_is_repeated_only_if_a_person_agrees(host, approved):
    host.rules(BUDGET, risk="high")
    host.context = {"user_id": "ann"}
    failing(host, OSError)
    run(host, pay(60))
    run(host, pay(60), person=lambda text: approved)
    assert host.ran == [60] * (1 + approved) and "may already have been done" in host.asked[0]


@pytest.mark.parametrize("approved, state", [(True, "used"), (False, "denied")])
def test_a_persons_answer_is_stored(host, approved, state):
    host.run(pay(300), person=lambda text: approved)
    assert host.engine.approvals.get(host.verdicts[0].approval).state == state


def test_with_an_inbox_the_framework_asks_nobody(host):
    host.engine = Engine(host.folder, tools=host.definitions(), inbox=True)
    host.engines.append(host.engine)
    host.context = {"user_id": "ann"}
    [reply] = host.run(pay(300), person=yes)
    assert "someone else's approval" in reply and (host.ran, host.asked) == ([], [])
    (item,) = host.engine.approvals.waiting()
    host.engine.approvals.approve(item.id, by="m")
    assert host.run(pay(300), pay(300), person=yes) == ["paid acme", reply]
    assert len(host.ran) == 1 and len(host.engine.approvals.waiting()) == 1


@on(*hosts.WITH_MODELS)
def test_the_same_call_under_one_id_runs_once(host):
    host.ids = itertools.repeat("call_0")
    host.run([pay(5), pay(5)])
    assert host.ran == [("acme", 5, "none")]


def test_the_default_that_was_judged_is_the_one_that_runs(host):
    schema = obj(
        "payee", "amount", payee="string", amount="number", memo={"type": "string", "default": "rent"}
    )
    host.engines.clear()
    host.definitions = list
    host.rules({"require": "memo == 'rent'"}, parameters=schema)
    host.run(pay(5))
    assert host.ran == [("acme", 5, "rent")]


@on(MCP, MCPLegacy)
@pytest.mark.parametrize("key", ["to", "To"])
def test_mcp_checks_text_as_the_sdk_will_decode_it(host, key):
    def pay(to: str | list[str]) -> str:
        """Pay."""
        return repr(to)

    host.rules()
    use(host, pay)
    host.rules({"field": "to.*", "none_of": ["ceo"]})
    blocked, plain = host.run(("pay", {key: '["ceo"]'}), ("pay", {"to": "[draft] cfo"}))
    assert blocked.startswith("pay was not run") and plain == "'[draft] cfo'"


def through_a_tool_node(host, metadata, tool=None, **options):
    guard = hosts.for_langchain.Guard(host.engine)
    graph = StateGraph(MessagesState).add_node("tools", guard.tool_node([tool or host.tools[0]], **options))
    call = {"id": "1", "name": "pay", "args": pay(5)[1]}
    message = AIMessage("", tool_calls=[call], response_metadata=metadata)
    return graph.add_edge(START, "tools").compile().invoke({"messages": [message]})["messages"][-1].content


@on(hosts.LangGraph)
@table(
    "metadata, runs",
    {
        **{
            word: ({"finish_reason": word}, False)
            for word in ("SAFETY", "RECITATION", "OTHER", "lengthlength")
        },
        **{word: ({"status": word}, False) for word in ("failed", "cancelled", "incomplete", "in_progress")},
        "a stream that broke off": ({"stop_reason": None}, False),
        "gemini": ({"finish_reason": "STOP"}, True),
        "said twice in a stream": ({"finish_reason": "tool_callstool_calls"}, True),
        "a stop token beside it": ({"finish_reason": "tool_calls", "stop_reason": 128008}, True),
        "nothing said": ({}, True),
    },
)
def test_langchain_runs_no_call_from_a_response_that_broke_off(host, metadata, runs):
    assert (through_a_tool_node(host, metadata) == "paid acme") is runs


@on(hosts.LangGraph)
@pytest.mark.parametrize("error, left", [(NotDone, 1000), (OSError, 995)])
def test_langchain_tells_not_done_from_an_error_that_it_handled(host, error, left):
    failing(host, lambda: error("Shut."))
    assert "Shut." in through_a_tool_node(host, {}, handle_tool_errors=True) and host.has_left(left)


@on(hosts.LangGraph)
def test_langchain_does_not_take_an_inner_tools_not_done_for_this_ones(host):
    def mail() -> str:
        """Send the receipt."""
        raise NotDone("Mail is down.")

    def pay(payee: str, amount: float) -> str:
        """Pay a supplier."""
        inner = StateGraph(MessagesState).add_node("tools", ToolNode([mail], handle_tool_errors=True))
        call = AIMessage("", tool_calls=[{"id": "1", "name": "mail", "args": {}}])
        inner.add_edge(START, "tools").compile().invoke({"messages": [call]})
        raise TimeoutError

    through_a_tool_node(host, {}, pay, handle_tool_errors=True)
    assert host.has_left(995)


@pytest.mark.parametrize("inside, left", [(False, 1000), (True, 940)])
def test_a_tool_whose_own_types_refuse_the_call_spends_nothing(host, inside, left):
    def refuse(payee):
        raise ValueError("unknown payee")

    Payee = Annotated[str, AfterValidator(refuse)]

    def pay(payee: str if inside else Payee, amount: float) -> str:
        """Pay a supplier."""
        return TypeAdapter(Payee).validate_python(payee)

    use(host, *host.adopt([pay]))
    with contextlib.suppress(ValueError):
        host.run(("pay", {"payee": "acme", "amount": 60}))
    assert host.has_left(left)


def test_a_repeat_can_be_approved_on_another_engine(host):
    host.rules(risk="high")
    host.context = {"user_id": "ann"}
    failing(host, OSError)
    run(host, pay(60))
    host.restart()
    run(host, pay(60), person=yes)
    assert (host.ran, len(host.asked)) == ([60, 60], 1)


@on(*hosts.WITH_MODELS)
def test_a_denial_is_stored_though_another_call_ends_the_run(host):
    failing(host, OSError)
    run(host, [pay(200), pay(300)], person=lambda text: "300" in text)
    (token,) = [v.approval for v in host.verdicts if v.proposed and v.proposed["amount"] == 200][:1]
    assert host.engine.approvals.get(token).state == "denied"


@on(hosts.PydanticAI)
def test_pydantic_gives_an_external_tool_a_private_entry_and_the_model_none(host):
    host.rules({"field": "payee", "one_of": "payees"}, files={"lists/payees.yaml": "- ACCT-1: [usual]"})
    shown = []

    def model(messages, info):
        shown.append(repr(messages))
        return ModelResponse([TextPart("done") if shown[1:] else ToolCallPart(*pay(5, "usual"), "1")])

    tools = pydantic_ai.ExternalToolset(
        [pydantic_ai.ToolDefinition(name="pay", parameters_json_schema=obj())]
    )
    agent = pydantic_ai.Agent(
        FunctionModel(model),
        toolsets=[tools],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[hosts.for_pydantic.Guard(host.engine)],
    )
    paused = agent.run_sync("go")
    assert paused.output.calls[0].args["payee"] == "ACCT-1"
    results = pydantic_ai.DeferredToolResults(calls={"1": "paid"})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
    assert "usual" in shown[1] and "ACCT-1" not in shown[1]


@pytest.mark.parametrize("populate_by_name", [True, False])
def test_a_field_cannot_be_set_under_a_name_that_no_rule_sees(host, populate_by_name):
    class Order(BaseModel, populate_by_name=populate_by_name):
        total: int = Field(
            0, validation_alias=AliasChoices("amt", "total") if not populate_by_name else "amt"
        )
        note: str = ""

    def pay(order: Order, memo: str = "") -> str:
        """Pay for an order."""
        host.ran.append(order.total)
        return "paid"

    host.rules()
    use(host, *host.adopt([pay]))
    for rule in {"field": "order.amt", "amount": {"min": 0, "max": 100}}, {"require": "order.amt <= 100"}:
        host.rules(rule)
        host.run(("pay", {"order": {"total": 900, "note": "x"}}))
    assert host.ran == []
