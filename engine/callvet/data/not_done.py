"""How a tool says that it failed before it had any effect."""

from contextvars import ContextVar

# While a tool runs under a framework that turns its exceptions into text, each NotDone that it makes is put here.
raised: ContextVar["list[NotDone] | None"] = ContextVar("callvet_not_done", default=None)


class NotDone(Exception):
    """Raise this from a tool that did nothing, so that its budgets are given back. The model is shown the text."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        if (seen := raised.get()) is not None:
            seen.append(self)

    def was_caught_by(self, package: str) -> bool:
        """Whether it left the tool and reached that package. A traceback starts at the frame that caught it."""
        module = self.__traceback__.tb_frame.f_globals.get("__name__", "") if self.__traceback__ else ""
        return bool(module.startswith(package))
