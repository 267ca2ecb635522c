"""One small shop, hosted on each real framework with a scripted model.

`host.run(turn, ...)` has the model make those calls, one turn after another, and returns what it was told of each.
A turn is a call `(tool, arguments)` or a list of them. `person` answers each request for approval. Where a
framework can store a paused run, it is stored, and resumed with a new agent and a new engine.
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from itertools import count

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1")

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from mcp import Client, types
from mcp.server.mcpserver import MCPServer
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from callvet import Engine
from callvet.integrations import langchain as for_langchain
from callvet.integrations import mcp as for_mcp
from callvet.integrations import openai_agents as for_agents
from callvet.integrations import pydantic_ai as for_pydantic
from tests.support import write

agents.set_tracing_disabled(True)
pydantic_ai.models.ALLOW_MODEL_REQUESTS = False

CAP = {"field": "amount", "amount": {"max": 2000}}
BUDGET = {"id": "total", "budget": {"sum": "amount", "max": 1000, "per": "month"}}
ASK = {"id": "large", "require": "amount <= 100", "otherwise": "confirm", "message": "It is large."}
PAYEES = {"field": "payee", "one_of": ["acme", "broken", "globex"]}


class Host:
    def __init__(self, folder):
        self.folder, self.engines, self.log = folder, [], folder.parent / "calls.jsonl"
        self.ran, self.asked, self.shown, self.verdicts = [], [], {}, []
        self.context, self.user, self.cut_off = None, None, False
        self.ids = (f"call_{number}" for number in count())

        def pay(payee: str, amount: float, memo: str = "none") -> str:
            """Pay a supplier."""
            if payee == "broken":
                raise ValueError("the bank is shut")
            self.ran.append((payee, amount, memo))
            return f"paid {payee}"

        def wipe() -> str:
            """No rule names this."""
            self.ran.append("wipe")
            return "wiped"

        self.tools = self.adopt([pay, wipe])
        self.rules(PAYEES, CAP, ASK, BUDGET)

    def adopt(self, functions):
        return functions

    def rules(self, *rules, files=None, **options):
        write(
            self.folder,
            {
                "rules.yaml": {
                    "settings": {"timezone": "UTC"},
                    "tools": {"pay": {"rules": rules, **options}},
                },
                **(files or {}),
            },
        )
        if self.engines:
            assert self.engine.reload(), self.engine.status.diagnostics
        else:
            self.restart()

    def restart(self):
        self.engine = Engine(
            self.folder, tools=self.definitions(), on_verdict=self.verdicts.append, log=self.log
        )
        self.engines.append(self.engine)

    def has_left(self, amount):
        """Whether exactly this much of the budget is left."""
        found = [
            self.engine.check("pay", {"payee": "acme", "amount": n}, dry_run=True)
            for n in (amount, amount + 1)
        ]
        return [any(p.rule == "total" for p in verdict.problems) for verdict in found] == [False, True]

    def run(self, *turns, person=None):
        def ask(description):
            self.asked.append(description)
            assert len(self.asked) < 10, "the run keeps asking"
            return person(description)

        turns = [[(next(self.ids), *call) for call in (t if isinstance(t, list) else [t])] for t in turns]
        replies = asyncio.run(self.converse(turns, ask))
        return [replies[call[0]] for turn in turns for call in turn]


class ChatModel(GenericFakeChatModel):
    on_bind: object = None

    def bind_tools(self, tools, **options):
        if self.on_bind:
            self.on_bind([convert_to_openai_tool(tool)["function"] for tool in tools])
        return self

    def _stream(self, *given, **options):
        reply = next(self.messages)
        if isinstance(reply, str):
            yield ChatGenerationChunk(message=AIMessageChunk(reply))
            return
        for index, call in enumerate(reply.tool_calls + reply.invalid_tool_calls):
            text = as_text(call["args"])
            for part in {"id": call["id"], "name": call["name"], "args": text[:5]}, {"args": text[5:]}:
                yield ChatGenerationChunk(
                    message=AIMessageChunk("", tool_call_chunks=[{**part, "index": index}])
                )
        for _ in range(2):  # some gateways give the reason again, with the usage
            yield ChatGenerationChunk(message=AIMessageChunk("", response_metadata=reply.response_metadata))


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class LangChain(Host):
    async def start(self, agent, *given, **options):
        return agent.invoke(*given, **options)

    def definitions(self):
        return for_langchain.definitions(self.tools)

    @staticmethod
    def user_of(runtime):
        return runtime.context

    def build(self, model, guard, saver):
        return create_agent(model, self.tools, middleware=[guard], checkpointer=saver)

    def message(self, turn):
        calls = [{"id": id, "name": name, "args": args} for id, name, args in turn]
        return AIMessage(
            "",
            tool_calls=[call for call in calls if isinstance(call["args"], dict)],
            invalid_tool_calls=[call for call in calls if isinstance(call["args"], str)],
            response_metadata={"stop_reason": "max_tokens" if self.cut_off else "tool_use"},
        )

    async def converse(self, turns, ask):
        def on_bind(tools):
            self.shown = {tool["name"]: tool["parameters"] for tool in tools}

        model = ChatModel(messages=iter([*map(self.message, turns), "done"]), on_bind=on_bind)
        saver, given = InMemorySaver(), {"messages": [("user", "go")]}
        while True:
            agent = self.build(model, for_langchain.Guard(self.engine, context=self.context), saver)
            result = await self.start(
                agent, given, {"configurable": {"thread_id": "talk"}}, context=self.user
            )
            if "__interrupt__" not in result:
                return {m.tool_call_id: m.text for m in result["messages"] if isinstance(m, ToolMessage)}
            answers = {each.id: ask(each.value["description"]) for each in result["__interrupt__"]}
            given = Command(
                resume={id: {"type": "approve" if yes else "reject"} for id, yes in answers.items()}
            )
            self.restart()


class LangChainAsync(LangChain):
    async def start(self, agent, *given, **options):
        return await agent.ainvoke(*given, **options)


class LangChainStreamed(LangChain):
    async def start(self, agent, given, config, **options):
        list(agent.stream(given, config, stream_mode="messages", **options))
        return self.state(agent, config)

    @staticmethod
    def state(agent, config):
        state = agent.get_state(config)
        return state.values | ({"__interrupt__": state.interrupts} if state.interrupts else {})


class LangGraph(LangChain):
    def build(self, model, guard, saver):
        bound = guard.bind_tools(model, self.tools)
        graph = StateGraph(MessagesState)
        graph.add_node("model", (lambda state: state["messages"]) | bound | (lambda m: {"messages": [m]}))
        graph.add_node("tools", guard.tool_node(self.tools))
        graph.add_edge(START, "model").add_edge("tools", "model")
        return graph.add_conditional_edges("model", tools_condition).compile(checkpointer=saver)


class LangGraphAsync(LangGraph, LangChainAsync):
    pass


class LangGraphStreamed(LangGraph, LangChainStreamed):
    async def start(self, agent, given, config, **options):
        async for _ in agent.astream(given, config, stream_mode="messages", **options):
            pass
        return self.state(agent, config)


class PydanticAI(Host):
    def definitions(self):
        return for_pydantic.definitions(self.tools)

    @staticmethod
    def user_of(ctx):
        return ctx.deps

    async def start(self, agent, prompt, **options):
        result = await agent.run(prompt, **options)
        return result.output, result.all_messages_json()

    async def converse(self, turns, ask):
        script, history, results = iter(turns), None, None

        def model(messages, info):
            self.shown = {tool.name: tool.parameters_json_schema for tool in info.function_tools}
            if calls := [ToolCallPart(name, args, id) for id, name, args in next(script, [])]:
                return ModelResponse(calls, finish_reason="length" if self.cut_off else "tool_call")
            return ModelResponse([TextPart("done")])

        async def stream(messages, info):
            for index, call in enumerate(calls := model(messages, info).tool_calls):
                text = as_text(call.args)
                yield {index: DeltaToolCall(call.tool_name, text[:5], tool_call_id=call.tool_call_id)}
                yield {index: DeltaToolCall(json_args=text[5:])}
            if not calls:
                yield "done"

        class Model(FunctionModel):
            @asynccontextmanager
            async def request_stream(model, *given):
                async with super().request_stream(*given) as response:
                    if self.cut_off:  # as real models mark a stream that ends with no last event
                        response.state = "incomplete"
                    yield response

        while True:
            agent = pydantic_ai.Agent(
                Model(model, stream_function=stream),
                tools=self.tools,
                output_type=[str, pydantic_ai.DeferredToolRequests],
                capabilities=[for_pydantic.Guard(self.engine, context=self.context)],
            )
            output, stored = await self.start(
                agent,
                None if history else "go",
                message_history=history,
                deferred_tool_results=results,
                deps=self.user,
                conversation_id="talk",
            )
            history = ModelMessagesTypeAdapter.validate_json(stored)
            if output == "done":
                parts = [part for message in history if message.kind == "request" for part in message.parts]
                return {p.tool_call_id: p.content for p in parts if hasattr(p, "tool_call_id")}
            ids = [call.tool_call_id for call in output.approvals]
            answers = {id: ask(output.metadata.get(id, {}).get("description")) for id in ids}
            results = pydantic_ai.DeferredToolResults(approvals=answers)
            self.restart()


class PydanticAIStreamed(PydanticAI):
    async def start(self, agent, prompt, **options):
        async with agent.run_stream(prompt, **options) as result:
            output = await result.get_output()
        return output, result.all_messages_json()


class OpenAIAgents(Host):
    async def start(self, *given, **options):
        return await agents.Runner.run(*given, **options)

    def adopt(self, functions):
        return [agents.function_tool(function) for function in functions]

    def definitions(self):
        return for_agents.definitions(self.tools)

    @staticmethod
    def user_of(run):
        return run.context

    def call(self, id, name, args):
        call = function_call(name, args, call_id=id)
        return call.model_copy(update={"status": "incomplete"}) if self.cut_off else call

    async def converse(self, turns, ask):
        model = ScriptedModel(
            [*([self.call(*call) for call in turn] for turn in turns), [assistant_message("done")]]
        )
        config = agents.RunConfig(group_id="talk", tool_not_found_behavior="return_error_to_model")

        def build():
            tools = for_agents.guard(self.engine, self.tools, context=self.context)
            return agents.Agent(name="shop", model=model, tools=tools)

        result = await self.start(build(), "go", context=self.user, run_config=config)
        while result.interruptions:
            stored = result.to_state().to_string()
            questions = [for_agents.question(result.context_wrapper, i.call_id) for i in result.interruptions]
            answers = [ask(question and question["description"]) for question in questions]
            self.restart()
            agent = build()
            state = await agents.RunState.from_string(agent, stored)
            for item, yes in zip(state.get_interruptions(), answers, strict=True):
                if yes is not None:
                    (state.approve if yes else state.reject)(item)
            result = await self.start(agent, state, run_config=config)
        self.shown = {tool.name: tool.params_json_schema for tool in model.calls[-1].tools}
        return {item["call_id"]: item["output"] for item in model.calls[-1].input if "output" in item}


class OpenAIAgentsStreamed(OpenAIAgents):
    async def start(self, *given, **options):
        result = agents.Runner.run_streamed(*given, **options)
        async for _ in result.stream_events():
            pass
        return result


class MCP(Host):
    mode = "auto"

    def server(self, **options):
        server = MCPServer("shop", **options)
        for tool in self.tools:
            server.add_tool(tool)
        return server

    def definitions(self):
        return for_mcp.definitions(self.server())

    def guarded(self, **options):
        return self.server(middleware=[for_mcp.Guard(self.engine, context=self.context)], **options)

    @staticmethod
    def user_of(ctx):
        return ctx.meta["user"]

    async def converse(self, turns, ask):
        async def on_elicit(context, params):
            return types.ElicitResult(action="accept" if ask(params.message) else "decline", content={})

        replies = {}
        async with Client(self.guarded(), mode=self.mode, elicitation_callback=on_elicit) as client:
            assert (client.protocol_version < "2026") == (self.mode == "legacy")
            self.shown = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            for id, name, args in (call for turn in turns for call in turn):
                result = await client.call_tool(name, args, meta={"user": self.user})
                replies[id] = "\n\n".join(part.text for part in result.content)
        return replies


class MCPLegacy(MCP):
    mode = "legacy"


GRAPHS = [LangChain, LangChainAsync, LangGraph]
STREAMED = [LangChainStreamed, LangGraphStreamed, PydanticAIStreamed, OpenAIAgentsStreamed]
WITH_MODELS = [*GRAPHS, PydanticAI, OpenAIAgents, *STREAMED]
HOSTS = [*WITH_MODELS, MCP, MCPLegacy]


def on(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True, ids=lambda kind: kind.__name__)


def pay(amount, payee="acme", **more):
    return "pay", {"payee": payee, "amount": amount, **more}


def yes(description):
    return True


def use(host, *tools):
    host.tools = list(tools)
    host.restart()
