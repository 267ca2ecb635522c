"""`tools/list` and `tools/call`, for one session."""

import asyncio

from callvet.checking.long_decimals import handing_on_digits
from callvet.checking.ruleset import ToolRules
from callvet.data.quoting import quote
from callvet.data.request import Request
from callvet.history.history import History
from callvet.integrations.gate import Admission
from callvet.integrations.mcp_calls import decoded
from callvet.servers.proxy import envelope, headers, questions
from callvet.servers.proxy.catalogue import Catalogue, CatalogueCache
from callvet.servers.proxy.messages import INVALID_PARAMS, Json, RpcError, failure, part, with_part
from callvet.servers.proxy.peers import Exchange, Server
from callvet.servers.proxy.request_state import Round, Signer
from callvet.servers.proxy.rules import Rules
from callvet.servers.proxy.running import RunningCall
from callvet.servers.proxy.tasks import Tasks, task_id
from callvet.wording import say

_ROUND_KEYS = ("requestState", "inputResponses")


class _Refused(Exception):
    """The call does not run. The text is for the model."""


def _second_reading(tool: ToolRules, arguments: Json, language: str) -> str | None:
    """The refusal of arguments in which some servers would find a value that the rules have not seen."""
    if decoded(tool, arguments) != arguments:
        return say(language, "adapter_json_text", tool=tool.name)
    for sent, meant in envelope.keys_in_another_case(tool.shape, arguments):
        return say(language, "proxy_other_case", tool=tool.name, sent=quote(sent), meant=quote(meant))
    return None


class Tools:
    """With no `conversation`, no history is kept. Each method gives the reply, or raises RpcError."""

    def __init__(self, rules: Rules, server: Server, conversation: str | None) -> None:
        self._rules = rules
        self._gate = rules.gate
        self._server = server
        self._conversation = conversation
        self._signer = Signer()
        self._turn = (
            asyncio.Lock()
        )  # so that each call is checked on the results of those that came before it
        self.catalogues = CatalogueCache(server)
        self.questions = questions.Questions()
        self.tasks = Tasks()

    async def list(self, exchange: Exchange) -> Json:
        """All in one page. The rules may change at any time, so the list is not to be kept."""
        if exchange.params.get("cursor") is not None:
            raise failure(INVALID_PARAMS, "proxy_bad_cursor")
        catalogue = await self.catalogues.for_listing(exchange)
        await self._rules.use(catalogue)
        caching = {"ttlMs": 0, "cacheScope": "private"} if exchange.is_stateless else {}
        return exchange.reply(catalogue.result | {"tools": self._rules.shown(catalogue)} | caching)

    async def call(self, exchange: Exchange) -> Json:
        if not isinstance(exchange.params.get("name"), str):
            raise failure(INVALID_PARAMS, "proxy_needs_name")
        history = self._rules.conversations.find(self._conversation)[0] if self._conversation else None
        catalogue = await self._catalogue(exchange)
        try:
            if history is None or not self._gate.uses_history:
                return await self._call(exchange, catalogue, history)
            async with self._turn:
                return await self._call(exchange, await self._catalogue(exchange), history)
        except _Refused as refusal:
            result = {"content": [{"type": "text", "text": str(refusal)}], "isError": True}
            as_task = not exchange.is_stateless and isinstance(exchange.params.get("task"), dict)
            return exchange.reply(self.tasks.refused(result, str(refusal)) if as_task else result)

    async def _catalogue(self, exchange: Exchange) -> Catalogue:
        """The server's tools, with the rules in force on them until the next await."""
        catalogue = await self.catalogues.for_call(exchange, exchange.params["name"])
        await self._rules.use(catalogue)
        return catalogue

    async def _call(self, exchange: Exchange, catalogue: Catalogue, history: History | None) -> Json:
        params, name = exchange.params, exchange.params["name"]
        schema = part(catalogue.by_name, name, "inputSchema")
        if exchange.client.headers and exchange.is_stateless:
            mismatch = headers.mismatch_in_arguments(schema, params.get("arguments"), exchange.client.headers)
            # Only a tool that exists can have such a mismatch, so a hidden one must not report it.
            if mismatch and any(each["name"] == name for each in self._rules.shown(catalogue)):
                raise mismatch
        round = self._round(exchange)
        if round.is_asking and round.ticket:
            await self._require_yes(name, round.ticket, part(params, "inputResponses", questions.KEY))
        admission = await self._check(params, round.ticket, history)
        if (question := admission.question) and questions.can_ask(exchange):
            if exchange.is_stateless:
                state = self._signer.seal(Round(question["ticket"], True, round.for_server), params)
                return exchange.reply(questions.input_required(question, state))
            await self._require_yes(name, question["ticket"], await self.questions.ask(exchange, question))
            await self._catalogue(exchange)
            admission = await self._check(params, question["ticket"], history)
        if admission.refusal:
            raise _Refused(admission.refusal)
        return await self._run(exchange, RunningCall(admission, history), round, schema)

    def _round(self, exchange: Exchange) -> Round:
        """A stateless call comes again after each question, with the state that the proxy gave it."""
        params = exchange.params
        own = {key: params[key] for key in _ROUND_KEYS if key in params}
        if not exchange.is_stateless or params.get("requestState") is None:
            return Round(None, False, own)
        round = self._signer.open(params)
        del own["requestState"]
        return round if round.is_asking else round._replace(for_server=round.for_server | own)

    async def _require_yes(self, tool: str, ticket: str, answer: Json) -> None:
        """A reply with no answer in it decides nothing."""
        if answer.get("action") in ("decline", "cancel"):
            await self._gate.adeny(ticket)
            raise _Refused(self._gate.denial(tool))
        if answer.get("action") != "accept":
            raise _Refused(say(self._rules.language, "adapter_cannot_ask", tool=tool))

    async def _check(self, params: Json, ticket: str | None, history: History | None) -> Admission:
        name, arguments, language = params["name"], params.get("arguments"), self._rules.language
        if refusal := self._rules.refusal_of(name):
            raise _Refused(refusal)
        arguments = {} if arguments is None else arguments
        request = Request(name, arguments, approved=ticket, conversation=self._conversation, history=history)
        with handing_on_digits():
            admission = await self._gate.acheck(request, None)
        execution = admission.execution
        decision, tool = execution.decision, execution.decision.known_tool
        if decision.observing and decision.rules.mode == "observe" and not admission.refusal:
            return admission
        if tool is None or tool.name != name:  # the server may have another tool of the name that was sent
            await execution.afinish("not_done")
            misnamed = tool and say(language, "adapter_misnamed", sent=quote(name), tool=tool.name)
            raise RpcError({"code": INVALID_PARAMS, "message": misnamed or admission.refusal})
        is_judged = tool.rules and not (admission.refusal or decision.observing)
        if is_judged and (refusal := _second_reading(tool, admission.arguments, language)):
            await execution.afinish("not_done")
            raise _Refused(refusal)
        return admission

    async def _run(self, exchange: Exchange, call: RunningCall, round: Round, schema: Json) -> Json:
        sent = {key: value for key, value in exchange.params.items() if key not in _ROUND_KEYS}
        params = call.params(sent) | round.for_server
        marked = headers.for_arguments(schema, params.get("arguments")) if exchange.is_stateless else {}
        try:
            request = exchange.request | {"params": params}
            reply = await self._server.request(request, exchange.client.for_server | marked)
        except BaseException as error:
            await call.interrupted(error)
            raise
        result = part(reply, "result")
        if exchange.is_stateless and result.get("resultType") == "input_required":
            await call.finish("paused")  # the server has a question of its own, and the call will come again
            own = {key: value for key, value in result.items() if key == "requestState"}
            state = self._signer.seal(Round(round.ticket, False, own), exchange.params)
            return with_part(reply, "result", changes={"requestState": state})
        if id := task_id(result):
            await self.tasks.add(id, call)
            return reply
        return await call.answered(reply)
