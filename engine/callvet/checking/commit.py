"""From a decision to its verdict: a call spends its budgets and its approval together, or neither."""

from collections.abc import Callable, Collection
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import cast, get_args

from callvet.checking import budgets, observing, verdicts
from callvet.checking.approvals import ApprovalCheck, State
from callvet.checking.awaiting import no_answer
from callvet.checking.decision import Decision, Demand, Finding
from callvet.checking.failures import logger
from callvet.checking.lookups import Unanswered
from callvet.checking.run import Run
from callvet.data.findings import Severity, Status
from callvet.data.plugins import Fail
from callvet.data.store import Spend, Store, StoreError, Write, new_id
from callvet.data.verdict import Verdict
from callvet.wording import Phrase

_MOST_ATTEMPTS = 20  # each one after the first means that another check changed the store meanwhile
_FIRMEST_FIRST = get_args(Severity)
_PASS = Status.PASS  # looking up a member of an enum is slow
_UNAVAILABLE = Fail(Phrase("store_unavailable"), code="store_unavailable")


def commit(decision: Decision, state: State) -> Verdict:
    """Spend the call's budgets and approval, and return its verdict. What the store said is added to `decision`."""
    run: Run = decision  # type: ignore[assignment]  # as `cast`, which costs a call
    request = run.request
    # The usual call: nothing was found or changed, and neither a budget nor a stored record bears on it.
    if not (run.findings or run.changes or run.demands or request.approved or run.observing) and not (
        run.tool in state.tools_with_records or (request.executing and needs_store(run, state))
    ):
        rules = run.rules
        return Verdict(_PASS, run.tool, run.corrected, rules.revision, rules.language, run.tool_rules.mask)
    if run.observing:
        return _only_count(run, state)
    if not needs_store(run, state):
        return _verdict(run)
    judged = list(run.findings)
    try:
        for attempt in range(_MOST_ATTEMPTS):
            if (verdict := _attempt(run, state, first=not attempt)) is not None:
                return verdict
            run.findings[:], run.answered = judged, ()
        raise StoreError("other checks keep changing the same records")
    except StoreError as error:
        run.findings[:], run.answered, run.totals = judged, (), ()
        return without_store(run, state, error)
    except Exception as error:
        run.give_up(error)
        return _verdict(run)


def needs_store(decision: Decision, state: State) -> bool:
    """Whether `commit` may have to wait on the store."""
    spends = bool(decision.demands) and not decision.rejected
    return spends or (not decision.observing and ApprovalCheck.is_needed(decision, state))


def without_store(decision: Decision, state: State, error: Exception) -> Verdict:
    """The verdict when the store cannot be asked. The call is rejected, unless only warnings rest on the store."""
    run = cast(Run, decision)
    logger.error("the state store failed: %s", error)
    rules = sorted(
        (demand.rule for demand in run.demands), key=lambda rule: _FIRMEST_FIRST.index(rule.severity)
    )
    if rules and not run.rejected:
        run.could_not_judge(rules[0], (), _UNAVAILABLE)
    if run.observing:
        return observing.verdict_for(run, _verdict(run))
    if not run.rejected and ApprovalCheck.is_needed(run, state, offered_token=False):
        run.findings.append(Finding((), _UNAVAILABLE, name="approval"))
    return _verdict(run)


def preview(
    decision: Decision, total_of: Callable[[Demand], Decimal], approved: Collection[str] = ()
) -> Verdict:
    """The verdict if the totals were these and the rules of these names were approved. It touches no store."""
    run = cast(Run, decision)
    if not run.rejected:
        budgets.judge(run, list(map(total_of, run.demands)))
        asking = [finding for finding in run.findings if finding.severity == "confirm"]
        if not run.rejected and all(finding.rule_name in approved for finding in asking):
            _answer(run)
    return _verdict(run)


def _attempt(run: Run, state: State, first: bool) -> Verdict | None:
    """One try at committing. None if another check changed the store first, in which case nothing was written."""
    approvals, dry_run = ApprovalCheck(run, state), run.request.dry_run
    must_write = bool(run.demands or run.request.approved or run.needs_approval_for)
    store = state.store() if must_write else state.store_in_use()
    id = new_id()
    if first and store and run.demands and approvals.expects_no_records and not (run.rejected or dry_run):
        # The usual call is within its budgets and needs no approval, so it takes one trip to the store.
        spends = budgets.spends(run)
        applied, totals = store.commit(id, spends, [Write(key, None, None, 0) for key in approvals.keys])
        if not applied:
            return None
        budgets.judge(run, totals)
        return _spent(run, store, id, spends, [])

    wanted = [] if run.rejected else budgets.spends(run)
    totals, records = store.read(wanted, approvals.keys) if store else ([], [None] * len(approvals.keys))
    if wanted:
        budgets.judge(run, totals)
    writes = approvals.judge(dict(zip(approvals.keys, records, strict=True)))
    if run.rejected or approvals.must_ask:
        verdict = _verdict(run)
        if verdict.status is Status.CONFIRM:
            writes += approvals.ask(verdict)
        return verdict if not writes or state.store().commit(id, (), writes).applied else None

    spends = budgets.spends(run, approvals.rules_approved)
    _answer(run)
    if dry_run or not (spends or writes):
        return _verdict(run)
    store = state.store()
    applied, totals = store.commit(id, spends, writes)
    run.totals = totals
    return _spent(run, store, id, spends, writes) if applied else None


def _only_count(run: Run, state: State) -> Verdict:
    """Observe mode: the budgets count and refuse nothing, and nobody is asked to approve."""
    if not needs_store(run, state):
        return observing.verdict_for(run, _verdict(run))
    id, spends = new_id(), [replace(demand.spend, cap=None) for demand in run.demands]
    try:
        store = state.store()
        totals = store.read(spends).totals if run.request.dry_run else store.commit(id, spends, []).totals
    except StoreError as error:
        return without_store(run, state, error)
    budgets.judge(run, totals)
    verdict = observing.verdict_for(run, _verdict_at_once(run))
    if not run.request.dry_run:
        verdict._undo = [partial(_undo, store, id, spends, [])]
    return verdict


def _answer(run: Run) -> None:
    """The call is approved: move the findings that asked for approval from `findings` to `answered`."""
    run.answered = [finding for finding in run.findings if finding.severity == "confirm"]
    run.findings[:] = [finding for finding in run.findings if finding.severity != "confirm"]


def _spent(run: Run, store: Store, id: str, spends: list[Spend], writes: list[Write]) -> Verdict:
    """The verdict for a commit that was applied. It can give the spends back, and does so now if it is not ok."""
    verdict = _verdict_at_once(run)
    verdict._undo = [partial(_undo, store, id, spends, writes)]
    if not verdict.ok:
        verdict.give_back(approval=True)
    return verdict


def _undo(store: Store, id: str, spends: list[Spend], writes: list[Write], approval: bool) -> None:
    try:
        if spends or (approval and writes):
            store.undo(id, spends, writes if approval else ())
    except StoreError as error:
        logger.error("a budget could not be given back for now: %s", error)


def _verdict_at_once(run: Run) -> Verdict:
    """As `_verdict`, but never stopping to await a lookup that a rule's message needs."""
    try:
        return _verdict(run)
    except Unanswered:  # the check cannot start again now that it has spent
        run.asker = no_answer
        return _verdict(run)


def _verdict(run: Run) -> Verdict:
    """The verdict in words. If wording it raises, the call is rejected with `rule_error`."""
    try:
        return verdicts.build(run)
    except Exception as error:
        run.findings.clear()
        run.give_up(error)
        return verdicts.build(run)
