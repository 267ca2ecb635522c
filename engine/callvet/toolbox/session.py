"""One conversation's side of the loop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from callvet.checking.visibility import hidden_tools
from callvet.data.quoting import clip, quote
from callvet.export import formats
from callvet.history.events import Gap
from callvet.history.history import History
from callvet.history.parsing import leaves
from callvet.history.tokens import text_of
from callvet.schemas.tool_names import Format
from callvet.toolbox import cards, replies, responses
from callvet.toolbox.drivers import Awaiting, Blocking, Driver, finish
from callvet.toolbox.replies import Answer
from callvet.toolbox.retries import RetryCounter
from callvet.toolbox.steps import UNKNOWN, Setup, Step, Steps
from callvet.toolbox.tickets import Card, Next, Pending, T, Ticket
from callvet.toolbox.turn import Turn
from callvet.wording import say

Some = Pending | Iterable[Pending]

_FIRMNESS = ("continue", "ask_user", "stop")
_ARGUMENTS_WIDTH = 1000


class Session:
    """Made by `Toolbox.session`. `context` may be replaced between turns.

    `history` has every call that worked. Add the user's words to it with `history.user(text)`.
    """

    def __init__(
        self,
        setup: Setup,
        retry_counter: RetryCounter,
        id: str,
        context: Mapping[str, Any] | None,
        history: History | Sequence[Any] | None,
    ) -> None:
        self.id = id
        self.context = context
        self.history = (
            history
            if isinstance(history, History)
            else History.from_messages(() if history is None else history)
        )
        self._is_history_given = history is not None
        self._has_run = False
        self._setup = setup
        self._retry_counter = retry_counter
        self._denied: set[str] = set()

    def tools(self, format: Format, *, strict: bool = False) -> list[Any]:
        """As `engine.tools`, less the tools that have no handler or that keep failing in this session."""
        rules = self._setup.engine.rules
        unhandled = set(rules.taken_names) - self._setup.handlers.keys()
        without = self._retry_counter.hidden() | unhandled | hidden_tools(rules, self.context)
        return formats.definitions(rules, format, strict, frozenset(without))

    def run(self, response: Any) -> Turn:
        """Check, run and answer each call in a provider's response, one after another."""
        return finish(self._run(Blocking(), response))

    async def arun(self, response: Any) -> Turn:
        """As `run`, without blocking the event loop."""
        return await self._run(Awaiting(), response)

    def resume(self, *, approve: Some = (), deny: Some = ()) -> Turn:
        """Act on a person's decisions. Raises ValueError, and runs nothing, if a pending call was altered.

        Raises StoreError, and runs nothing, if a denial cannot be stored.
        """
        return finish(self._resume(Blocking(), approve, deny))

    async def aresume(self, *, approve: Some = (), deny: Some = ()) -> Turn:
        """As `resume`, without blocking the event loop."""
        return await self._resume(Awaiting(), approve, deny)

    def submit(self, card: Card, changes: Mapping[str, Any]) -> Turn:
        """Check and run a card's call with the user's new values, given by path. None removes a value."""
        return finish(self._submit(Blocking(), card, changes))

    async def asubmit(self, card: Card, changes: Mapping[str, Any]) -> Turn:
        """As `submit`, without blocking the event loop."""
        return await self._submit(Awaiting(), card, changes)

    def reset_retries(self) -> None:
        """For a user who interrupts. After "ask_user" or "stop", the count starts again by itself."""
        self._retry_counter.restart()

    async def _run(self, driver: Driver, given: Any) -> Turn:
        response = responses.read(given)
        self._has_run = True
        steps = self._steps(driver, response.format)
        if response.requests:
            taken = [
                steps.plain(clip(str(call.name)), "used", "toolbox_repeated")
                if repeated
                else await steps.take(call.name, call.arguments, call.cut)
                for call, repeated in responses.with_repeats(response.requests)
            ]
            turn, answers = self._conclude(steps, taken)
            echoes = [call.echo for call in response.requests]
            return replace(turn, replies=replies.to_calls(response.format, echoes, answers))
        if response.garbled:
            turn, answers = self._conclude(
                steps, [steps.plain("", "rejected", "toolbox_garbled", None, UNKNOWN)]
            )
            return replace(turn, replies=replies.news(response.format, answers))
        if response.paused:
            return Turn("continue")
        self._retry_counter.restart()
        return Turn("stop")

    async def _resume(self, driver: Driver, approve: Some, deny: Some) -> Turn:
        # Denials go first, so that one wins over an approval of the same call.
        decisions = [(pending, False) for pending in _each(deny)] + [(each, True) for each in _each(approve)]
        if not decisions:
            raise ValueError("give at least one pending call to approve or deny")
        for pending, _ in decisions:
            self._setup.sealer.verify(pending, Pending, self.id)
        for pending, _ in decisions:
            self._restore_history(pending)
        steps, taken = self._steps(driver, decisions[0][0]._format), []
        migrated = [(await steps.current(pending), approved) for pending, approved in decisions]
        for pending, approved in migrated:
            step = await (steps.approve(pending) if approved else steps.deny(pending))
            taken.append((pending, pending._for_model, step))
        return self._report(steps, taken, _firmest(pending._then for pending, _ in decisions))

    async def _submit(self, driver: Driver, card: Card, changes: Mapping[str, Any]) -> Turn:
        self._setup.sealer.verify(card, Card, self.id)
        steps = self._steps(driver, card._format)
        tool_rules = self._setup.engine.rules.tools.get(card.tool)
        arguments = cards.mended(card, changes, tool_rules.shape.names if tool_rules else ())
        self._restore_history(card)
        for typed in leaves(list(changes.values())):
            self.history.user(text_of(typed))
        step, shown = await steps.submit(card, arguments)
        turn = self._report(steps, [(card, shown, step)], "continue")
        # A new card stands for the same request, so only one of the two can run.
        again = (replace(new, id=card.id, expires=card.expires) for new in turn.cards)
        return replace(turn, cards=tuple(map(self._setup.sealer.seal, again)))

    def _restore_history(self, ticket: Ticket) -> None:
        """Take in the conversation that a stored call comes from, unless the host has given its own."""
        if self._is_history_given:
            return
        if ticket._history:
            self.history.merge(History.from_json(ticket._history))
        elif not self._has_run:
            self.history.add([Gap()])  # it was stored when no rule read the conversation

    def _report(self, steps: Steps, taken: Sequence[tuple[Ticket, Any, Step]], then: Next) -> Turn:
        """Tell the model what came of a person's decisions. It is not asked to retry what a person sent."""
        if all(step.outcome.status == "used" for _, _, step in taken):
            then = "stop"  # whoever came first goes on with the conversation
        turn, answers = self._conclude(steps, [step for _, _, step in taken], then, may_retry=False)
        news = []
        for (ticket, shown, step), (text, is_error) in zip(taken, answers, strict=True):
            if step.outcome.status != "used":
                key = "toolbox_news_card" if isinstance(ticket, Card) else "toolbox_news_pending"
                arguments = quote(shown, _ARGUMENTS_WIDTH)
                news.append(
                    Answer(
                        say(steps.language, key, tool=ticket.tool, arguments=arguments, text=text), is_error
                    )
                )
        return replace(turn, replies=replies.news(steps.format, news))

    def _conclude(
        self, steps: Steps, taken: list[Step], then: Next = "continue", may_retry: bool = True
    ) -> tuple[Turn, list[Answer]]:
        failures = [step for step in taken if step.blamed is not None]
        worked = {step.outcome.tool for step in taken if step.outcome.status in ("done", "pending")}
        may_retry &= self._retry_counter.record({step.blamed or UNKNOWN for step in failures}, worked)
        then = _firmest([then, *(step.next if may_retry else step.last_resort for step in failures)])
        given_up = [] if then == "continue" else failures
        if then != "continue":
            self._retry_counter.restart()
        for step in given_up:
            _withdraw_retry(step, steps.language)
        pending = self._sealed([replace(step.pending, _then=then) for step in taken if step.pending])
        told = [s for s in taken if s.pending or s.outcome.status in ("expired", "used") or s in given_up]
        told = [step for step in told if step.for_user]
        turn = Turn(
            "confirm" if pending else then,
            user_message="\n\n".join(step.for_user for step in told),
            pending=pending,
            cards=self._sealed(
                [card for step in given_up if then == "ask_user" and (card := steps.card(step))]
            ),
            outcomes=tuple(step.outcome for step in taken),
        )
        return turn, [Answer(step.for_model, step.outcome.status != "done") for step in taken]

    def _sealed(self, tickets: list[T]) -> tuple[T, ...]:
        history = self.history.to_json() if tickets and self._setup.engine.rules.uses_history else ""
        return tuple(self._setup.sealer.seal(replace(ticket, _history=history)) for ticket in tickets)

    def _steps(self, driver: Driver, format: Format) -> Steps:
        return Steps(self._setup, driver, format, self.id, self.context, self._denied, self.history)


def _withdraw_retry(step: Step, language: str) -> None:
    """Replace the first line of a rejection, which asks for a retry, once the model is not to try again."""
    if step.rejected:
        head = say(language, "toolbox_given_up", tool=step.outcome.tool)
        step.for_model = "\n".join([head, *step.for_model.split("\n")[1:]])


def _each(some: Some) -> list[Pending]:
    return list(some) if isinstance(some, Iterable) else [some]


def _firmest(choices: Iterable[Next]) -> Next:
    return max(choices, key=_FIRMNESS.index)
