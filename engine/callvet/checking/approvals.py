"""What the stored approvals and recent failures mean for one call."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

from callvet.checking import verdicts
from callvet.checking.callers import CallDigests, caller_of, digests
from callvet.checking.decision import Decision, Finding
from callvet.checking.failures import logger
from callvet.checking.run import Run
from callvet.data import feedback
from callvet.data.approvals import KEY_LENGTH, Approval, record_key
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.data.request import DAY_SECONDS
from callvet.data.store import Store, Write, new_id
from callvet.data.verdict import Verdict
from callvet.wording import Phrase

REPEAT_SECONDS = 600  # how long a call that failed, and may have taken effect, needs approval to be repeated


class State(Protocol):
    """What an engine keeps between checks."""

    inbox: bool
    # The tools that have failed lately or, with an inbox, that may have a denial standing.
    tools_with_records: set[str]
    # For each call that failed in this process, by its digest: the time until which it counts as a repeat.
    failures: dict[str, float]

    def store(self) -> Store:
        """The store, which is opened if need be. Raises StoreError."""

    def store_in_use(self) -> Store | None:
        """As `store`, but None in place of creating one."""


def failure_key(call: str) -> str:
    return f"failure:{call[:32]}"


def new_approval(decision: Decision, owned: CallDigests, id: str, lasts: int, **more: Any) -> Approval:
    now = decision.now
    return Approval(
        id=id,
        tool=decision.known_tool.name if decision.known_tool else "",
        asked_at=now,
        owner=owned.owner,
        call=owned.call,
        rules=tuple(decision.needs_approval_for),
        lasts=lasts,
        expires=now.timestamp() + lasts,
        clock_ahead=now.timestamp() - time.time(),
        **{"in_inbox": False, **more},
    )


class ApprovalCheck:
    """Decides whether one call is approved, refused, or must ask for approval.

    The caller reads the store's records at `keys` and passes them to `judge`. If `must_ask` is then true, it calls
    `ask`. Both return writes, which the caller commits.
    """

    @staticmethod
    def is_needed(decision: Decision, state: State, offered_token: bool = True) -> bool:
        """Whether any record can bear on the verdict. A token that no rule asks for counts if `offered_token`."""
        request, tool = decision.request, decision.known_tool
        if request.approved and request.executing:
            return True
        if decision.rejected or tool is None:
            return False
        return bool(
            decision.needs_approval_for
            or tool.name in state.tools_with_records
            or (request.executing and (tool.risk.high or request.declined))
            or (request.approved and offered_token)
        )

    def __init__(self, run: Run, state: State) -> None:
        self._run, self._state = run, state
        self._own = digests(run)
        # An approval that was asked for without a conversation holds in any, so those digests count too.
        untied = digests(run, with_conversation=False)
        self._owners, self._calls = (self._own.owner, untied.owner), (self._own.call, untied.call)
        token = run.request.approved
        self._token = token if isinstance(token, str) and token.isascii() and token.isalnum() else None
        self._is_resumed = bool(token) and run.request.executing
        self._is_risky = run.known_tool is not None and run.known_tool.risk.high
        self._inbox_key = record_key(self._own.call) if state.inbox and not self._own.is_anonymous else None
        keys = [self._token and record_key(self._token), self._inbox_key]
        keys += [failure_key(self._own.call)] * self._is_risky
        self.keys = list(dict.fromkeys(filter(None, keys)))
        self._records: Mapping[str, str | None] = {}
        self.must_ask = False
        self.rules_approved: tuple[str, ...] = ()

    @property
    def expects_no_records(self) -> bool:
        """Whether the call needs no approval if the store has none of `keys`."""
        run, call = self._run, self._own.call
        asked = run.request.approved or run.needs_approval_for
        return not (asked or call in run.request.declined or call in self._state.failures)

    def judge(self, records: Mapping[str, str | None]) -> list[Write]:
        """Add what the records say to the findings. Return the write that uses up an approval, if one is."""
        run, self._records = self._run, records
        by_token = self._read(self._token and record_key(self._token), self._token)
        in_inbox = self._read(self._inbox_key)
        if refusal := self._refusal(by_token, in_inbox):
            run.findings[:] = [refusal]
            return []
        if not run.rejected:
            self._add_causes()
            approval = in_inbox if self._state.inbox else by_token
            if (
                approval
                and self._is_granted(approval)
                and approval.covers(self._calls, run.needs_approval_for)
            ):
                self.rules_approved = approval.rules
                return self._used(approval)
            self._prepare_to_ask(by_token)
        return self._used(by_token) if by_token and self._ends_anyway(by_token) else []

    def _prepare_to_ask(self, by_token: Approval | None) -> None:
        """No approval covers the call. Set `must_ask`, and reject a call that the inbox has no owner to file under."""
        run = self._run
        if self._is_resumed and by_token and by_token.call not in self._calls and not run.needs_approval_for:
            self._add_cause("changed")
        self.must_ask = bool(run.needs_approval_for)
        if self.must_ask and self._state.inbox and self._inbox_key is None:
            logger.error("%s needs approval in the inbox, but has no caller and no conversation", run.tool)
            run.findings.append(Finding((), Fail(Phrase("rule_error"), code="rule_error"), name="approval"))

    def _ends_anyway(self, approval: Approval) -> bool:
        """Whether to use up an approval whose call will not run on it.

        A resumed request is acted on once, even if its call is now refused or needs a new approval. It is kept if the
        call could not be judged, so that the caller can try again.
        """
        run = self._run
        if not self._is_resumed or approval.owner not in self._owners:
            return False
        if approval.in_inbox:  # a request in the inbox may still be waiting for its approver
            return not (run.rejected or self.must_ask)
        return not any(f.severity == "reject" and f.fail.code in feedback.FAILURES for f in run.findings)

    def ask(self, verdict: Verdict) -> list[Write]:
        """Give the verdict its token. Return the write that files the request, unless it is waiting already."""
        run = self._run
        if self._inbox_key is None:
            request = new_approval(run, self._own, new_id(), run.request.approval_seconds)
            verdict.approval = request.id
            return [request.written_over(None)]
        # The caller is not the approver here, so is not shown what a private list made of a value.
        arguments, verdict._in_inbox = verdict._to_approve, True
        verdict._to_approve = verdicts.as_sent(run, arguments)
        filed = self._read(self._inbox_key)
        if filed and filed.state == "waiting" and filed.covers([self._own.call], run.needs_approval_for):
            verdict.approval = filed.id
            return []
        if run.request.dry_run:
            return []
        # The id starts with the call's digest, so that the same call finds the same record.
        verdict.approval = self._own.call[:KEY_LENGTH] + new_id()[KEY_LENGTH:]
        shown = {
            "arguments": arguments,
            "caller": caller_of(run) or {"conversation": str(run.request.conversation)},
            "reasons": tuple(feedback.reasons(verdict.problems, "confirm")),
        }
        request = new_approval(run, self._own, verdict.approval, DAY_SECONDS, in_inbox=True, **shown)
        return [request.written_over(self._records[self._inbox_key])]

    def _read(self, key: str | None, id: str | None = None) -> Approval | None:
        """The approval stored at this key, unless it has expired or is not the one with this `id`."""
        text = self._records.get(key or "")
        approval = Approval.from_record(text) if text else None
        is_current = approval and self._run.now.timestamp() < approval.expires and id in (None, approval.id)
        return approval if is_current else None

    def _refusal(self, by_token: Approval | None, in_inbox: Approval | None) -> Finding | None:
        """The finding for a call that was denied, or that is resumed on an approval which is spent or gone."""
        if in_inbox and in_inbox.state == "denied":
            key = "approval_denied_because" if in_inbox.reason else "approval_denied"
            fail = Fail(Phrase(key, reason=clip(in_inbox.reason, 500)), code="denied")
        elif self._is_resumed and by_token is None:
            fail = Fail(Phrase("approval_expired"), code="approval_expired")
        elif self._is_resumed and by_token and by_token.state in ("used", "denied"):
            fail = Fail(Phrase("approval_used"), code="approval_used")
        else:
            return None
        return Finding((), fail, name="approval")

    def _add_causes(self) -> None:
        """Ask for approval, though no rule does, if this repeats a risky call that failed or one that was declined."""
        call = self._own.call
        until = max(self._state.failures.get(call, 0), float(self._records.get(failure_key(call)) or 0))
        if self._is_risky and max(time.time(), self._run.now.timestamp()) < until:
            self._add_cause("repeat")
        if call in self._run.request.declined and not self._is_resumed:
            self._add_cause("declined")

    def _add_cause(self, name: str) -> None:
        fail = Fail(Phrase(f"approval_{name}"), code="needs_approval")
        self._run.findings.append(Finding((), fail, severity="confirm", name=name))

    def _is_granted(self, approval: Approval) -> bool:
        """In the inbox, someone must have approved. Elsewhere, the host approves by passing the token back."""
        return approval.state == "approved" or (approval.state == "waiting" and not approval.in_inbox)

    def _used(self, approval: Approval) -> list[Write]:
        if self._run.request.dry_run:
            return []
        return [replace(approval, state="used").written_over(self._records[record_key(approval.id)])]
