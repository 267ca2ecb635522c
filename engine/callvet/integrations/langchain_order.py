"""Taking the calls of one LangChain message in order, for rules that read the conversation.

A question for a person then depends on the earlier calls' results, so it is worked out when its call's turn comes.
LangGraph runs a paused task again from its start, without the results of the calls beside it. So the questions and
those results are kept in the checkpoint, in the first place of the task's list of answers.
"""

import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from langchain_core.messages import ToolCall
from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_SEND, RESUME
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt

from callvet.integrations.call_order import CallOrder
from callvet.integrations.gate import Question

_NOTES = "callvet_notes"
_KEPT_STEPS = 256


class Step:
    """What the calls of one message share. A call goes by its position, as text."""

    def __init__(self) -> None:
        self.order = CallOrder()
        self.replies: dict[str, Any] = {}
        self.pause: GraphInterrupt | None = None


class Steps:
    """An agent runs each call as a task of its own, so the tasks find one another here."""

    def __init__(self) -> None:
        self._steps: OrderedDict[Hashable, Step] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, key: Hashable) -> Step:
        with self._lock:
            step = self._steps.setdefault(key, Step())
            self._steps.move_to_end(key)
            idle = [key for key, each in self._steps.items() if not each.order.present]
            for old in idle[:-_KEPT_STEPS]:
                del self._steps[old]
        return step


class Task:
    """The running LangGraph task, and its notes. It has one call of an agent, or all the calls of a tool node."""

    def __init__(self, calls: list[ToolCall], steps: Steps | None) -> None:
        """`steps` is None for a tool node."""
        config = get_config()["configurable"]
        self._calls, self._is_node = calls, steps is None
        self._send, self._scratchpad = config[CONFIG_KEY_SEND], config[CONFIG_KEY_SCRATCHPAD]
        if not self.has_notes():
            notes = {"pauses": 0, "answers_used": 1, "questions": {}, "replies": {}}
            self._scratchpad.resume.insert(0, {_NOTES: notes})
        # A copy, since what was loaded may be the checkpointer's own.
        self._notes: dict[str, Any] = dict(self._scratchpad.resume[0][_NOTES])
        self._scratchpad.resume[0] = {_NOTES: self._notes}
        self.questions: dict[str, Question | None] = self._notes["questions"]
        # Skip the first answer, which is the notes, and the answers of the calls that have ended.
        for _ in range(self._notes["answers_used"]):
            self._scratchpad.interrupt_counter()
        key = str(config.get("checkpoint_map")), self._notes["pauses"], *(call["id"] for call in calls)
        self.step = steps.find(key) if steps else Step()
        self.step.replies |= self._notes["replies"]
        self.step.order.ended.update(self._notes["replies"])

    @staticmethod
    def is_possible() -> bool:
        return CONFIG_KEY_SCRATCHPAD in get_config().get("configurable", {})

    @staticmethod
    def has_notes() -> bool:
        """Whether this task paused while it took calls in order. It must then go on so, whatever the rules now are."""
        answers: Any = getattr(get_config().get("configurable", {}).get(CONFIG_KEY_SCRATCHPAD), "resume", ())
        return bool(answers) and isinstance(answers[0], dict) and _NOTES in answers[0]

    def position_of(self, call: ToolCall) -> str:
        """The call's place in its message. Middleware may have changed its arguments, and an id may repeat."""
        same_id = [index for index, own in enumerate(self._calls) if own["id"] == call["id"]]
        alike = (
            i
            for i in same_id
            if (self._calls[i]["name"], self._calls[i]["args"]) == (call["name"], call["args"])
        )
        return str(next(alike, same_id[0]))

    def earlier_reply(self, position: str) -> Any:
        """What a call of a tool node gave before the node paused. It must not run again."""
        return self._notes["replies"].get(position)

    def ended(self, position: str, reply: Any) -> None:
        self.step.replies[position] = reply
        if self._is_node:
            self._notes["answers_used"] = len(self._scratchpad.resume)

    @contextmanager
    def turn(self, position: str) -> Iterator[None]:
        try:
            with self.step.order.turn(position, self._positions[: int(position)]), self._running(position):
                yield
        except GraphInterrupt:
            # Wait for the other calls, so that the saved notes have all their replies.
            with self.step.order.turn(("paused", position), self._positions):
                self._save()
            raise

    @asynccontextmanager
    async def aturn(self, position: str) -> AsyncIterator[None]:
        try:
            async with self.step.order.aturn(position, self._positions[: int(position)]):
                with self._running(position):
                    yield
        except GraphInterrupt:
            async with self.step.order.aturn(("paused", position), self._positions):
                self._save()
            raise

    @property
    def _positions(self) -> list[str]:
        return [str(index) for index in range(len(self._calls))]

    @contextmanager
    def _running(self, position: str) -> Iterator[None]:
        """A tool node's calls share one list of answers, so none may start once another has paused."""
        if self.step.pause:
            raise self.step.pause
        self.step.replies.pop(position, None)  # other middleware may be trying the call again
        try:
            yield
        except GraphInterrupt as pause:
            self.step.pause = pause if self._is_node else None
            raise

    def _save(self) -> None:
        notes = self._notes | {"replies": dict(self.step.replies), "pauses": self._notes["pauses"] + 1}
        self._send([(RESUME, [{_NOTES: notes}, *self._scratchpad.resume[1:]])])
