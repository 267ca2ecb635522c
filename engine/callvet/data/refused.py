"""What a guarded function raises in place of running."""

from copy import copy
from functools import partial
from typing import Any

from callvet.data.verdict import Verdict


class Refused(Exception):
    """The call was rejected, or needs approval, so the function was not run. The text is `verdict.feedback()`."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.feedback())
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the rules, so that the exception can come back from a worker process or a task queue."""
        return type(self), (_detached(self.verdict),), {k: v for k, v in vars(self).items() if k != "verdict"}


def _detached(verdict: Verdict) -> Verdict:
    """A copy that holds data alone, and no longer the rules that mask it."""
    detached = copy(verdict)
    real = verdict.arguments if verdict.proposed is None else verdict.proposed
    detached._mask = partial(_masked_already, verdict._mask(real))
    detached._undo = None
    if verdict.observed is not None:
        detached.observed = _detached(verdict.observed)
    return detached


def _masked_already(masked: Any, value: Any) -> Any:
    return None if value is None else masked
