"""Deciding on requests for approval: `engine.approvals`."""

import time
from collections.abc import Callable
from dataclasses import replace

from callvet.data.approvals import Approval, ApprovalState, record_key
from callvet.data.store import Store, new_id


class Approvals:
    """The first decision on a request stands. Every method raises StoreError if the store cannot be reached."""

    def __init__(self, store: Callable[[], Store | None]) -> None:
        self._store = store

    def waiting(self) -> list[Approval]:
        """The requests in the inbox that nobody has decided on, oldest first."""
        store = self._store()
        found = map(Approval.from_record, store.listed() if store else ())
        return sorted(
            (each for each in found if each.state == "waiting" and _is_current(each)),
            key=lambda each: each.asked_at,
        )

    def get(self, id: str) -> Approval | None:
        """The request as it stands; None if there is none, or it has expired."""
        return self._read(id)[1]

    def approve(self, id: str, *, by: str) -> bool:
        """False if the request is not waiting. Raises ValueError if `by` is the caller who made it."""
        caller = approval.caller if (approval := self.get(id)) else {}
        if any(
            str(by) == str(value) for key, value in caller.items() if key == "user_id" or len(caller) == 1
        ):
            raise ValueError("a request must be approved by someone other than its caller")
        return self._decide(id, "approved", by, "")

    def deny(self, id: str, *, by: str, reason: str = "") -> bool:
        """False if the request is not waiting. In the inbox, the model and the user are told the reason."""
        return self._decide(id, "denied", by, reason or "")

    def _decide(self, id: str, state: ApprovalState, by: str, reason: str) -> bool:
        if by is None or not str(by).strip():
            raise ValueError("`by` must say who decides")
        store, (text, approval) = self._store(), self._read(id)
        if store is None or approval is None or approval.state != "waiting":
            return False
        expires = time.time() + approval.clock_ahead + approval.lasts
        decided = replace(approval, state=state, by=str(by), reason=str(reason), expires=expires)
        return store.commit(new_id(), (), [decided.written_over(text)]).applied

    def _read(self, id: str) -> tuple[str | None, Approval | None]:
        store = self._store() if id.isascii() and id.isalnum() else None
        (text,) = store.read(keys=[record_key(id)]).records if store else (None,)
        approval = Approval.from_record(text) if text else None
        return text, approval if approval and approval.id == id and _is_current(approval) else None


def _is_current(approval: Approval) -> bool:
    return time.time() + approval.clock_ahead < approval.expires
