"""`drop_invalid_items`: removing the bad items of an array, so that they do not sink the good ones."""

from callvet.checking import keys
from callvet.checking.ruleset import Rule
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.paths import Path


class Dropper:
    """Remembers where each item first stood, so that findings and changes count items as the model did."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # For each array, by its path as sent: the position, as sent, of each item that is left.
        self._positions: dict[Path, list[int]] = {}
        self._causes: list[Finding] = []
        self._changes = 0

    def drop(self) -> bool:
        """Drop the items that have been rejected, and return whether there were any. Call it after each pass."""
        run = self._run
        bad: dict[Path, dict[int, Rule | None]] = {}  # by array and position, the first rule to refuse it
        causes = []
        for finding in run.findings:
            if item := self._item(finding):
                bad.setdefault(item[0], {}).setdefault(item[1], finding.rule)
                causes.append(finding)
            finding.path = self._first(finding.path)
        for change in run.changes[self._changes :]:
            change.path = self._first(change.path)
        if not bad:
            if run.rejected:
                run.findings[:0] = self._causes
            return False
        self._causes += causes
        run.fired += tuple(cause.rule for cause in causes if cause.rule)
        # Inner arrays first, since dropping an outer item moves them.
        for path in sorted(bad, key=len, reverse=True):
            self._remove(path, bad[path])
        run.logger.warning("%s: invalid items were dropped: %d", run.tool, sum(map(len, bad.values())))
        self._changes = len(run.changes)
        run.findings.clear()
        run.frozen = frozenset()  # these paths counted the items that are gone
        return True

    def _item(self, finding: Finding) -> tuple[Path, int] | None:
        """The innermost droppable array, and the position in it, that a finding blames."""
        if finding.severity == "reject" and finding.fail.code not in FAILURES:
            for size in reversed(range(len(finding.path))):
                array, index = finding.path[:size], finding.path[size]
                if isinstance(index, int) and any(
                    paths.fits(array, p) for p in self._run.tool_rules.droppable
                ):
                    return (array, index) if paths.exists(self._run.corrected, array) else None
        return None

    def _remove(self, path: Path, indexes: dict[int, Rule | None]) -> None:
        run, first = self._run, self._first(path)
        items = paths.at(run.corrected, path)
        positions = self._positions.get(first, range(len(items)))
        for index in sorted(indexes):
            run.change(
                Change((*first, positions[index]), items[index], None, "invalid_item", rule=indexes[index])
            )
        kept = [index for index in range(len(items)) if index not in indexes]
        self._positions[first] = [positions[index] for index in kept]
        run.set_arguments(
            keys.applied(run.corrected, [Change(path, items, [items[index] for index in kept], "field")])
        )

    def _first(self, path: Path) -> Path:
        """A path into the arguments as they are now, as the path that the same value had when it was sent."""
        first: Path = ()
        for step in path:
            first += (
                self._positions[first][step] if first in self._positions and isinstance(step, int) else step,
            )
        return first
