"""The one suite that every framework adapter passes, and then what is particular to each."""

import asyncio
import importlib
import itertools
import json
import re
import sys
from datetime import date
from typing import Annotated

import pytest

from tests.integrations import hosts  # first, since it turns tracing off

# isort: split
import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from click.testing import CliRunner
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command
from mcp import Client, types
from mcp.server.mcpserver import Elicit, Resolve
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel, Strict
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from callvet import Engine
from callvet.cli import main
from tests.integrations.hosts import (
    ASK,
    BUDGET,
    CAP,
    HOSTS,
    MCP,
    PAYEES,
    OpenAIAgents,
    PydanticAI,
    on,
    pay,
    use,
    yes,
)
from tests.support import ROOT, obj, write

STALE = "pay was not run: the approval no longer covers this call. Call it again to ask for a new one."
CANNOT_ASK = "pay was not run: it needs a person's approval, and none could be obtained here. Tell the user."
CORRECTED = 'pay was accepted with these corrections:\n- payee: "ACME" became "acme".'


def after(change, answer):
    """A person who answers once the rules have changed."""

    def person(description):
        change()
        return answer

    return person


def test_a_good_call_runs_and_spends_once(host):
    assert host.run(pay(60), pay(40, memo="rent")) == ["paid acme", "paid acme"]
    assert host.ran == [("acme", 60, "none"), ("acme", 40, "rent")]
    assert host.has_left(900)


def test_the_handler_gets_the_correction_and_the_model_is_told(host):
    host.rules(PAYEES, {"require": "amount < 5", "otherwise": "warn", "message": "That is a lot."})
    warned = "pay was accepted with these warnings:\n- That is a lot."
    assert host.run(pay(5, "ACME")) == [f"paid acme\n\n{CORRECTED}\n{warned}"]
    assert host.ran == [("acme", 5, "none")]


def test_rejected_twice_then_mended(host):
    wrong = pay(5, "nobody")
    feedback = host.engine.check(*wrong).feedback()
    assert feedback.startswith("pay was not run. Fix these and call it again:\n- payee:")
    assert host.run(wrong, wrong, pay(5)) == [feedback, feedback, "paid acme"]
    assert host.ran == [("acme", 5, "none")]


def test_a_string_for_a_number_does_not_slip_past_a_cap(host):
    host.rules(CAP)
    over, under = host.run(pay("5000"), pay("7"))
    assert over.startswith("pay was not run") and "2000" in over.replace(",", "")
    assert under.startswith("paid acme")
    assert host.ran == [("acme", 7, "none")]


def test_what_was_shown_runs_once_approved_and_spends_once(host):
    assert host.run(pay(300, "ACME"), person=yes) == [f"paid acme\n\n{CORRECTED}"]
    assert host.asked == [
        "This needs your approval before it is done.\n- It is large.\n"
        'What will be done:\n- payee: "acme"\n- amount: 300'
    ]
    assert host.ran == [("acme", 300, "none")]
    assert host.has_left(700)


def test_a_denied_call_does_not_run(host):
    [reply] = host.run(pay(300), person=lambda description: False)
    assert re.search("not approve|denied|rejected", reply)
    assert (host.ran, len(host.asked)) == ([], 1)
    assert host.has_left(1000)


@on(*HOSTS, hosts.LangGraphAsync)
def test_parallel_calls_each_get_their_own_answer_and_run_once(host):
    host.run([pay(1), pay(200), pay(300), pay(2), pay(400)], person=lambda text: "300" not in text)
    assert sorted(amount for _, amount, _ in host.ran) == [1, 2, 200, 400]
    assert len(host.asked) == 3
    assert host.has_left(397)


@pytest.mark.parametrize("approved", [True, False])
def test_the_answer_holds_when_a_reload_removes_the_need_for_it(host, approved):
    host.run(pay(300), person=after(lambda: host.rules(PAYEES), approved))
    assert host.ran == ([("acme", 300, "none")] if approved else [])


def test_an_approval_does_not_cover_a_confirmation_that_a_reload_added(host):
    other = {"require": "payee != 'acme'", "otherwise": "confirm", "message": "Acme is under review."}
    replies = host.run(pay(300), pay(300), person=after(lambda: host.rules(ASK, other, BUDGET), True))
    assert replies == [STALE, "paid acme"]
    assert ["under review" in text for text in host.asked] == [False, True]
    assert host.has_left(700)


def test_an_approved_call_meets_a_cap_that_a_reload_lowered(host):
    lower = {"field": "amount", "amount": {"max": 200}}
    [reply] = host.run(pay(300), person=after(lambda: host.rules(lower, ASK), True))
    assert reply.startswith("pay was not run. Fix these") and host.ran == []


def test_a_reload_cannot_change_what_was_approved(host):
    listed = {"field": "payee", "one_of": "payees"}
    host.rules(listed, ASK, BUDGET, files={"lists/payees.yaml": "- acme: [usual]\n- globex"})
    moved = {"lists/payees.yaml": "- acme\n- globex: [usual]"}
    replies = host.run(pay(300, "usual"), person=after(lambda: host.rules(listed, BUDGET, files=moved), True))
    assert (replies, host.ran) == ([STALE], [])
    assert host.has_left(1000)


def test_context_is_a_mapping_or_comes_from_the_run(host):
    host.rules({"require": "payee == context.supplier"})
    host.context = {"supplier": "acme"}
    host.run(pay(1), pay(2, "globex"))
    host.context, host.user = host.user_of, {"supplier": "globex"}
    host.run(pay(3), pay(4, "globex"))
    assert host.ran == [("acme", 1, "none"), ("globex", 4, "none")]


def test_the_schema_comes_from_the_frameworks_tool_and_is_shown_with_the_live_rules(host):
    [reply] = host.run(("pay", {"payee": "acme", "tip": 1}))
    assert "amount is missing" in reply and "tip" in reply and "memo is missing" not in reply
    assert host.shown["pay"]["properties"]["payee"]["enum"] == ["acme", "broken", "globex"]
    host.rules({"field": "payee", "one_of": ["initech"]})
    host.run(pay(1, "initech"))
    assert host.shown["pay"]["properties"]["payee"]["enum"] == ["initech"]


def test_a_nested_model_is_checked_and_reaches_the_handler(host):
    class Line(BaseModel):
        sku: str
        qty: int

    def pay(lines: list[Line], memo: str | None = None) -> str:
        """Pay for goods."""
        return f"{lines!r} {memo}"

    host.rules()
    use(host, *host.adopt([pay]))
    host.rules({"field": "lines.*.sku", "one_of": ["pin"]})
    wrong, right = host.run(*(("pay", {"lines": [{"sku": sku, "qty": "2"}]}) for sku in ("nut", "PIN")))
    assert 'lines.0.sku: "nut" is not allowed' in wrong
    assert right.startswith("[Line(sku='pin', qty=2)] None\n\npay was accepted")


@pytest.mark.parametrize("name", ["wipe", "absent"])
def test_a_tool_that_the_rules_do_not_name_is_refused(host, name):
    [reply] = host.run((name, {}))
    assert name in reply and host.ran == []
    assert ("wipe" in host.shown) == isinstance(host, OpenAIAgents)


def test_a_tool_cannot_borrow_the_rules_of_one_with_a_similar_name(host):
    def Pay(payee: str, amount: float) -> str:
        """No rule names this."""
        host.ran.append("Pay")
        return "paid"

    host.tools += host.adopt([Pay])
    [reply] = host.run(("Pay", pay(5)[1]))
    assert "pay" in reply and host.ran == []
    assert host.has_left(1000)


@on(*hosts.WITH_MODELS)
def test_a_cut_off_response_is_rejected(host):
    host.cut_off = True
    [reply] = host.run(pay(10))
    assert "cut off" in reply and host.ran == []


@on(*hosts.WITH_MODELS)
def test_text_that_does_not_parse_is_repaired_or_answered(host):
    host.rules(PAYEES)
    cut, twice, repaired = host.run(
        ("pay", '{"payee": "acme", "amount": 1'),
        ("pay", '{"payee": "acme", "amount": 3, "amount": 4}'),
        ("pay", "{'payee': 'acme', 'amount': 2}"),
    )
    assert "cut off" in cut and "given twice" in twice and repaired.startswith("paid acme")
    assert host.ran == [("acme", 2, "none")]


@on(*hosts.WITH_MODELS)
def test_the_report_counts_a_call_once_though_it_had_a_dry_run(host):
    host.run(pay(5, "nobody"), [pay(5), pay(5)], pay(300), person=yes)
    data = json.loads(CliRunner().invoke(main, ["report", str(host.log), "--json"]).stdout)
    assert data["statuses"] == {"pass": 3, "warn": 0, "corrected": 0, "confirm": 1, "reject": 1}
    assert data["retries"] == {"retried": 1, "retry_succeeded": 1, "without_conversation": 0}


@on(*hosts.WITH_MODELS)
def test_the_conversation_is_passed_on(host):
    host.run(pay(1))
    assert json.loads(host.log.read_text().splitlines()[-1])["conversation"] == "talk"


@pytest.mark.parametrize(
    "extra, package",
    [
        ("langchain", "langchain.agents.middleware"),
        ("pydantic-ai", "pydantic_ai"),
        ("openai-agents", "agents"),
        ("mcp", "mcp"),
    ],
)
def test_a_missing_extra_is_named(extra, package, monkeypatch):
    module = f"callvet.integrations.{extra.replace('-', '_')}"
    monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=re.escape(f"pip install 'callvet[{extra}]'")):
        importlib.import_module(module)


@on(*hosts.GRAPHS)
def test_langchain_injects_arguments_and_reads_commands(host):
    def pay(payee: str, amount: float, runtime: ToolRuntime) -> Command:
        """Pay a supplier."""
        status = "error" if amount == 13 else "success"
        reply = ToolMessage(f"paid {payee}", tool_call_id=runtime.tool_call_id, status=status)
        return Command(update={"messages": [reply]})

    use(host, pay)
    replies = host.run(("pay", {"payee": "ACME", "amount": 5}), ("pay", {"payee": "acme", "amount": 13}))
    assert replies == [f"paid acme\n\n{CORRECTED}", "paid acme"]
    assert list(host.shown["pay"]["properties"]) == ["payee", "amount"]
    assert host.has_left(982)


@on(*hosts.GRAPHS)
def test_a_denied_call_does_not_run_on_the_approval_of_one_with_its_id(host):
    host.ids, answers = itertools.repeat("call_0"), iter([False, True])
    host.run([pay(300), pay(300)], person=lambda description: next(answers))
    assert len(host.ran) <= 1


@on(hosts.LangGraph)
def test_a_tool_node_alone_checks_calls_and_refuses_what_needs_approval(host, monkeypatch):
    monkeypatch.setattr(hosts.for_langchain.Guard, "bind_tools", lambda self, model, tools: model)
    assert host.run([pay(300), pay(5, "ACME")]) == [CANNOT_ASK, f"paid acme\n\n{CORRECTED}"]


@on(PydanticAI)
def test_pydantic_keeps_strict_types_and_structured_results(host):
    def pay(payee: str, amount: float, day: Annotated[date, Strict()]) -> dict:
        """Pay a supplier."""
        return {"weekday": day.isoweekday()}

    use(host, pay)
    assert host.run(("pay", {"payee": "acme", "amount": 5, "day": "2026/9/1"})) == [{"weekday": 2}]


@on(PydanticAI)
def test_pydantic_asks_once_for_a_tool_with_its_own_approval(host):
    use(host, pydantic_ai.Tool(host.tools[0], requires_approval=True))
    assert host.run(pay(5), pay(300), person=yes) == ["paid acme", "paid acme"]
    assert [bool(text) for text in host.asked] == [False, True]
    assert host.has_left(695)


@on(PydanticAI)
def test_pydantic_hands_over_only_checked_calls_to_an_external_tool(host):
    calls = [ToolCallPart(*pay(5, "ACME")), ToolCallPart(*pay(300))]
    agent = pydantic_ai.Agent(
        FunctionModel(lambda messages, info: ModelResponse(calls)),
        toolsets=[
            pydantic_ai.ExternalToolset(
                [pydantic_ai.ToolDefinition(name="pay", parameters_json_schema=obj())]
            )
        ],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[hosts.for_pydantic.Guard(host.engine)],
    )
    assert [call.args for call in asyncio.run(agent.run("go")).output.calls] == [pay(5)[1]]
    assert host.has_left(995)


@on(PydanticAI)
def test_pydantic_fails_closed_on_a_history_that_lost_its_metadata(host, monkeypatch):
    read = hosts.ModelMessagesTypeAdapter.validate_json
    monkeypatch.setattr(
        hosts.ModelMessagesTypeAdapter,
        "validate_json",
        lambda text: read(text.replace(b"callvet_", b"lost_")),
    )
    assert (host.run(pay(300), person=yes), host.ran) == ([CANNOT_ASK], [])


@on(OpenAIAgents)
def test_agents_keeps_a_tools_own_approval_and_gives_it_the_checked_arguments(host):
    async def to_acme(run, arguments, call_id):
        return arguments["payee"] == "acme"

    use(host, agents.function_tool(host.tools[0].__wrapped__, needs_approval=to_acme))
    host.run(
        pay(1.5, "ACME", memo=""), pay(2.5, "globex", memo=""), pay(3, "nobody"), person=lambda text: False
    )
    assert (host.asked, host.ran) == ([None], [("globex", 2.5, "")])


@on(OpenAIAgents)
def test_agents_keeps_an_unanswered_question_open_through_a_reload(host):
    answers = iter([None, False])
    host.run(pay(300), person=lambda text: host.rules(PAYEES) or next(answers))
    assert (host.ran, host.asked[1:]) == ([], host.asked[:1])


@on(PydanticAI)
def test_pydantic_refuses_arguments_that_a_reload_changed_after_validation(host):
    listed = {"field": "payee", "one_of": "payees"}
    host.rules(listed, BUDGET, files={"lists/payees.yaml": "- acme: [usual]"})

    def reload(ctx, **arguments):
        host.rules(listed, BUDGET, files={"lists/payees.yaml": "- acme\n- globex: [usual]"})

    use(host, pydantic_ai.Tool(host.tools[0], args_validator=reload))
    [reply] = host.run(pay(5, "usual"))
    assert "not the ones that the rules now accept" in reply and host.ran == []
    assert host.has_left(1000)


@on(OpenAIAgents)
def test_agents_rejects_a_call_to_a_tool_with_an_output_schema(host):
    class Receipt(BaseModel):
        payee: str

    def pay(payee: str, amount: float) -> Receipt:
        """Pay a supplier."""
        return Receipt(payee=payee)

    use(host, agents.function_tool(pay, output_type=Receipt))
    wrong, right = host.run(*(("pay", {"payee": p, "amount": 300}) for p in ("nobody", "ACME")), person=yes)
    assert wrong.startswith("pay was not run") and right == '{"payee":"acme"}'
    assert host.has_left(700)


@on(OpenAIAgents)
def test_agents_approves_a_tool_in_a_namespace(host):
    host.tools = agents.tool_namespace(name="bank", description="The bank.", tools=host.tools[:1])
    write(host.folder, {"rules.yaml": {"tools": {"bank.pay": {"rules": [ASK]}}}})
    host.restart()
    host.call = lambda id, name, args: function_call(name, args, call_id=id, namespace="bank")
    assert host.run(pay(300), person=yes) == ["paid acme"]


@on(OpenAIAgents)
def test_agents_notes_a_correction_beside_structured_output_and_keeps_the_error_function(host):
    def pay(payee: str, amount: float):
        """Pay a supplier."""
        return agents.ToolOutputText(text=f"{1 / (amount - 13):g}")

    use(host, agents.function_tool(pay, failure_error_function=lambda run, error: type(error).__name__))
    noted, failed = host.run(
        ("pay", {"payee": "ACME", "amount": 14}), ("pay", {"payee": "acme", "amount": 13})
    )
    assert ([part["text"] for part in noted], failed) == (["1", CORRECTED], "ZeroDivisionError")
    assert host.has_left(973)


@on(PydanticAI)
def test_pydantic_takes_an_agents_decorated_tools_and_the_ticket_from_the_host(host):
    parts = iter([ToolCallPart(*pay(300)), TextPart("done")])
    model = FunctionModel(lambda messages, info: ModelResponse([next(parts)]))
    agent = pydantic_ai.Agent(model, output_type=[str, pydantic_ai.DeferredToolRequests])
    agent.tool_plain(host.tools[0])
    use(host, *agent.toolsets)
    guards = [hosts.for_pydantic.Guard(host.engine)]
    paused = asyncio.run(agent.run("go", capabilities=guards))
    history, requests = paused.all_messages(), paused.output
    history[1].metadata = None
    answers = requests.build_results(approve_all=True, metadata=requests.metadata)
    asyncio.run(agent.run(message_history=history, deferred_tool_results=answers, capabilities=guards))
    assert host.ran == [("acme", 300, "none")]


@on(OpenAIAgents, hosts.OpenAIAgentsStreamed)
def test_agents_spends_once_for_an_agent_that_pauses_as_a_tool(host):
    model = ScriptedModel([[function_call("wipe", {}, call_id="inner")], [assistant_message("wiped")]])
    wipe = agents.function_tool(host.tools[1].__wrapped__, needs_approval=True)
    host.rules()
    use(host, agents.Agent(name="clerk", model=model, tools=[wipe]).as_tool("pay", "Ask the clerk."))
    host.rules({"field": "input", "one_of": ["all"]}, {"id": "once", "budget": {"max": 1, "per": "month"}})
    [reply] = host.run(("pay", {"input": "ALL"}), person=yes)
    assert reply.startswith("wiped\n\npay was accepted") and host.ran == ["wipe"]
    assert not host.engine.check("pay", {"input": "all"})


@on(OpenAIAgents)
def test_agents_refuses_a_tool_that_it_cannot_guard(host):
    with pytest.raises(TypeError, match="not a WebSearchTool"):
        hosts.for_agents.guard(host.engine, [agents.WebSearchTool()])


@on(MCP, hosts.MCPLegacy)
def test_mcp_refuses_when_the_client_cannot_ask(host):
    async def call():
        async with Client(host.guarded(), mode=host.mode) as client:
            return await client.call_tool(*pay(300))

    result = asyncio.run(call())
    assert (result.is_error, result.content[0].text, host.ran) == (True, CANNOT_ASK, [])


@on(MCP, hosts.MCPLegacy)
def test_mcp_leaves_room_for_a_tools_own_question(host):
    class Sure(BaseModel):
        pass

    def sure() -> Elicit[Sure]:
        return Elicit("Sure?", Sure)

    def pay(payee: str, amount: float, answer: Annotated[Sure, Resolve(sure)]) -> str:
        """Pay a supplier."""
        return f"paid {payee}"

    use(host, pay)
    assert host.run(("pay", {"payee": "ACME", "amount": 300}), person=yes) == [f"paid acme\n\n{CORRECTED}"]
    assert host.asked[1:] == ["Sure?"]
    assert host.has_left(700)


@on(MCP)
def test_mcp_approval_reaches_another_server_that_shares_the_key(host):
    async def call(**answer):
        host.restart()
        server = host.guarded(request_state_security=RequestStateSecurity(keys=[b"k" * 32]))
        async with Client(server, elicitation_callback=yes) as client:
            return await client.session.call_tool(*pay(300), allow_input_required=True, **answer)

    state = asyncio.run(call()).request_state
    assert asyncio.run(call(request_state=state)).is_error
    accepted = {"callvet": types.ElicitResult(action="accept")}
    assert asyncio.run(call(request_state=state, input_responses=accepted)).content[0].text == "paid acme"
    assert (
        "already been answered"
        in asyncio.run(call(request_state=state, input_responses=accepted)).content[0].text
    )
    assert host.ran == [("acme", 300, "none")]


def example_models():
    name, arguments = "pay", {"payee": "ACME", "amount": 300}

    def chat():
        call = AIMessage("", tool_calls=[{"id": "1", "name": name, "args": arguments}])
        return hosts.ChatModel(messages=iter([call, "done"]))

    parts = iter([ToolCallPart(name, arguments), TextPart("done")])
    return {
        "langchain_agent.py": chat(),
        "langgraph_loop.py": chat(),
        "pydantic_agent.py": FunctionModel(lambda messages, info: ModelResponse([next(parts)])),
        "openai_agent.py": ScriptedModel(
            [[function_call(name, arguments, call_id="1")], [assistant_message("done")]]
        ),
        "mcp_server.py": None,
    }


@pytest.mark.parametrize("title", example_models())
def test_the_examples_in_the_docs(title, tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/guides/frameworks.md").read_text("utf-8")
    blocks = dict(re.findall(r'```\w+ title="(.+?)"\n(.*?)```', page, re.DOTALL))
    assert blocks.keys() == {"payments.yaml", "tools.py", *example_models()}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "payments.yaml").write_text(blocks["payments.yaml"])
    names = {"model": example_models()[title], "__name__": "example"}
    exec(blocks["tools.py"] + blocks[title], names)
    if "server" in names:

        async def on_elicit(context, params):
            print(params.message)
            return types.ElicitResult(action="accept")

        async def call():
            async with Client(names["server"], elicitation_callback=on_elicit) as client:
                await client.call_tool(*pay(300, "ACME"))

        asyncio.run(call())
    assert isinstance(names["engine"], Engine)
    names["engine"].close()
    assert capsys.readouterr().out.endswith('- payee: "acme"\n- amount: 300\npaying acme 300\n')
