"""The schema's turn: repair what it refuses, or else say what is wrong."""

from collections.abc import Iterable
from typing import Any

from callvet.checking import explain, keys
from callvet.checking.repairs import Mender
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.paths import Path
from callvet.expressions.values import MISSING
from callvet.schemas.document import Document
from callvet.schemas.faults import Faults


def repair_or_explain(run: Run, valid: bool) -> bool:
    """True if something was repaired."""
    oddities: list[keys.Oddity] = []
    if not run.chain.is_quiet(run.sent):
        keys.survey(run.chain.shape, run.sent, (), oddities)
    if _repair(run, valid, oddities):
        return True
    _explain(run, valid, oddities)
    return False


def _take(run: Run, changes: Iterable[Change], result: Any) -> None:
    for change in changes:
        run.change(change.path, change.before, change.after, change.reason, change.private)
    run.look_at(result)


def _repair(run: Run, valid: bool, oddities: list[keys.Oddity]) -> bool:
    if oddities and (changes := keys.tidy(run, oddities, run.correct)):
        _take(run, changes, keys.applied(run.sent, changes))
        return True
    if valid:
        return False
    mender = Mender(run, run.correct)
    mended = mender.mend(run.chain.schema.root, run.sent, ())
    if mender.changes:
        _take(run, mender.changes, mended)
    return bool(mender.changes)


def _explain(run: Run, valid: bool, oddities: list[keys.Oddity]) -> None:
    chain = run.chain
    reported = set()
    if not valid:
        instead = {} if run.correct else withheld(run, chain.schema, run.sent, ())
        for fault in Faults().find(chain.schema.root, run.sent):
            if (fault.path, fault.keyword) not in reported:
                reported.add((fault.path, fault.keyword))
                fail, value = explain.describe(run, fault)
                source = chain.locate((*fault.schema.pointer, fault.keyword))
                run.add(
                    Finding(fault.path, fail, value, source=source, instead=instead.get(fault.path, MISSING))
                )
    for finding in explain.unknown_keys(run, oddities) if oddities else ():
        if (finding.path, "false") not in reported:
            run.add(finding)


def withheld(run: Run, schema: Document, value: Any, path: Path) -> dict[Path, Any]:
    """The repairs that the risk level does not allow, to be suggested instead."""
    mender = Mender(run, freely=True)
    mended = mender.mend(schema.root, value, path)
    inside = {change.path: change.path[len(path) :] for change in mender.changes}
    return {place: paths.at(mended, rest) for place, rest in inside.items() if paths.exists(mended, rest)}
