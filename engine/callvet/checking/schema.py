"""Checking a call against its schema: repair what the schema refuses, or else say what is wrong."""

from collections.abc import Iterable
from typing import Any

from callvet.checking import explain, keys
from callvet.checking.repairs import Repairer
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.paths import Path
from callvet.expressions.values import MISSING
from callvet.schemas.document import Document
from callvet.schemas.faults import Faults
from callvet.schemas.tidy import tidy_test


def repair_or_explain(run: Run, valid: bool) -> bool:
    """Repair the arguments and return True. If there is nothing to repair, add any findings and return False."""
    shape = run.tool_rules.shape
    untidy = [] if tidy_test(shape, debris=False)(run.corrected) else keys.survey(shape, run.corrected, valid)
    if _repair(run, valid, untidy):
        return True
    _explain(run, valid, untidy)
    return False


def restore_names(run: Run) -> None:
    """Rename each argument that was exported under another name back to its name in the schema."""
    if changes := keys.real_names(run.tool_rules.shape, run.corrected):
        _take(run, changes, keys.applied(run.corrected, changes))


def _take(run: Run, changes: Iterable[Change], result: Any) -> None:
    for change in changes:
        run.change(change)
    run.set_arguments(result)


def _repair(run: Run, valid: bool, untidy: list[keys.Untidy]) -> bool:
    if untidy and (changes := keys.tidy(run, untidy, run.correct)):
        _take(run, changes, keys.applied(run.corrected, changes))
        return True
    if valid:
        return False
    repairer = Repairer(run, run.correct)
    mended = repairer.mend(run.tool_rules.schema.root, run.corrected, ())
    if repairer.changes:
        _take(run, repairer.changes, mended)
    return bool(repairer.changes)


def _explain(run: Run, valid: bool, untidy: list[keys.Untidy]) -> None:
    tool_rules = run.tool_rules
    reported = set()
    if not valid:
        instead = {} if run.correct else withheld(run, tool_rules.schema, run.corrected, ())
        for fault in Faults().find(tool_rules.schema.root, run.corrected):
            if (fault.path, fault.keyword) not in reported:
                reported.add((fault.path, fault.keyword))
                fail, value = explain.describe(run, fault)
                source = tool_rules.locate((*fault.schema.pointer, fault.keyword))
                run.add(
                    Finding(fault.path, fail, value, source=source, instead=instead.get(fault.path, MISSING))
                )
    for finding in explain.unknown_keys(run, untidy) if untidy else ():
        if (finding.path, "false") not in reported:
            run.add(finding)


def withheld(run: Run, schema: Document, value: Any, path: Path) -> dict[Path, Any]:
    """The repairs that the risk level does not allow, to be suggested instead."""
    repairer = Repairer(run, may_correct=True)
    mended = repairer.mend(schema.root, value, path)
    inside = {change.path: change.path[len(path) :] for change in repairer.changes}
    return {place: paths.at(mended, rest) for place, rest in inside.items() if paths.exists(mended, rest)}
