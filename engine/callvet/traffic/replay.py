"""What a rule set would change on logged calls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from callvet.checking.decision import Decision
from callvet.checking.redeciding import CannotJudge
from callvet.checking.ruleset import Mode, RuleSet
from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.data.quoting import clip
from callvet.data.verdict import Verdict
from callvet.reading.plain import same
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.recording import corrections, shortened
from callvet.traffic.rerun import Rerun
from callvet.traffic.rows import Row

CHANGES = ("newly_rejected", "newly_held", "newly_allowed", "differently_corrected", "differently_warned")

_MOST_GROUPS = 2000
_OTHER = "(other)"
_OF_FORM = ("json", "wrapper", "no_arguments")

Items = list[dict[str, Any]]  # problems or corrections, as the log has them


# What became of one row: its line; one of CHANGES, "unchanged" or "cannot_judge"; why it cannot be judged; its tool;
# and each rule that changed it, with an example if one may be wanted. A plain tuple is quick to send between processes.
Outcome = tuple[int, str, str, str, Sequence[tuple[str, dict[str, Any] | None]]]


def outcomes(rules: RuleSet, rows: Iterable[Row], examples: int, mode: Mode) -> Iterator[Outcome]:
    """What these rules make of each row. The rows may be any part of a log.

    At least the first `examples` changes by each rule come with an example. A call that was only observed counts as
    having passed, unless `mode` is to go on observing.
    """
    seen: Counter[tuple[str, str, str]] = Counter()
    for row in rows:
        passed = row.observed and mode == "enforce"
        before = replace(row, status="pass", problems=[], corrections=[]) if passed else row
        try:
            found = _judged(rules, row, before)
        except CannotJudge as doubt:
            yield row.line, "cannot_judge", doubt.reason, "", ()
            continue
        if found is None:
            yield row.line, "unchanged", "", "", ()
            continue
        change, names, again = found
        known = again.decision.known_tool
        tool = known.name if known else UNKNOWN if row.is_unknown_tool else clip(row.tool)
        if len(seen) > _MOST_GROUPS:
            seen.clear()
        blamed = []
        for rule in dict.fromkeys(map(clip, names)):
            count = seen[change, tool, rule] = seen[change, tool, rule] + 1
            example = _example(before, again.decision, again.verdict, rule) if count <= examples else None
            blamed.append((rule, example))
        yield row.line, change, "", tool, blamed


def summary(outcomes_in_order: Iterable[Outcome], revision: str, examples: int) -> dict[str, Any]:
    """The counts, and the changes by rule with so many `examples` of each, as JSON data."""
    counts: Counter[str] = Counter()
    unjudged: dict[str, dict[str, int]] = {}
    groups: dict[tuple[str, str, str], dict[str, Any]] = {}
    for line, change, reason, tool, blamed in outcomes_in_order:
        counts[change] += 1
        if reason:
            unjudged.setdefault(reason, {"count": 0, "first_line": line})["count"] += 1
        for rule, example in blamed:
            key = (change, tool, rule)
            key = key if key in groups or len(groups) < _MOST_GROUPS else (change, _OTHER, _OTHER)
            group = groups.setdefault(key, {"count": 0, "examples": []})
            group["count"] += 1
            if len(group["examples"]) < examples:
                group["examples"].append(example)
    ranked = sorted(groups.items(), key=lambda item: (CHANGES.index(item[0][0]), -item[1]["count"], item[0]))
    return {
        "revision": revision,
        "rows": counts.total(),
        "unchanged": counts["unchanged"],
        "changed": sum(counts[change] for change in CHANGES),
        "cannot_judge": counts["cannot_judge"],
        "changes": {change: counts[change] for change in CHANGES},
        "reasons": unjudged,
        "groups": [{"change": key[0], "tool": key[1], "rule": key[2], **group} for key, group in ranked],
    }


def _judged(rules: RuleSet, row: Row, before: Row) -> tuple[str, list[str], Rerun] | None:
    """The change and the rules that brought it about, or None if there is none."""
    if "too_big" in row.altered or "not_json" in row.altered:
        if before is row:
            return None  # rejected whatever the rules say
        raise CannotJudge("arguments")
    try:
        again = Rerun(rules, row, was_rejected=before.status == "reject")
        if again.still_rejected or (found := _difference(before, again)) is None:
            return None
        codes = {problem["code"] for problem in row.problems} | {f.fail.code for f in again.decision.findings}
        # A rule that breaks is the rules' own doing, unless they are the very rules that were logged.
        if codes & (FAILURES if row.revision == rules.revision else FAILURES - {"rule_error"}):
            raise CannotJudge("failure")
    except CannotJudge:
        if row.revision == rules.revision and (before is row or row.status == "pass"):
            return None  # these very rules gave the logged verdict, so it stands
        raise
    return *found, again


def _difference(row: Row, again: Rerun) -> tuple[str, list[str]] | None:
    decision = again.decision
    if not (row.problems or row.corrections or decision.findings or decision.changes):
        return None
    before, after = row.status, again.status
    if after in ("reject", "confirm") and before != after:
        names = [finding.rule_name for finding in decision.findings if finding.severity == after]
        return "newly_rejected" if after == "reject" else "newly_held", names
    if after == "reject":
        return None
    if before in ("reject", "confirm") and before != after:
        return "newly_allowed", _rules(_of(row.problems, before))
    verdict = again.verdict
    problems = [problem.to_dict() for problem in verdict.problems]
    old, new = _by_path(row.corrections), _by_path(corrections(decision, verdict))
    # New rules may mask more, so a logged value is compared with the real one.
    real = _by_path(
        [
            {"path": c.path, "after": k.after}
            for c, k in zip(verdict.corrections, decision.changes, strict=True)
        ]
    )
    differing = [
        (new.get(path) or old[path])[-1]
        for path in old | new
        if path not in old or path not in new or not _ends_alike(old[path][-1], real[path][-1]["after"])
    ]
    if differing:
        return "differently_corrected", _rules(differing)
    warned, warns = (
        {(p["rule"], p["path"]): p for p in _of(side, "warn") + _of(side, "log")}
        for side in (row.problems, problems)
    )
    differing = [(warned | warns)[key] for key in sorted(warned.keys() ^ warns.keys())]
    return ("differently_warned", _rules(differing)) if differing else None


def _rules(items: Items) -> list[str]:
    return [item["rule"] for item in items]


def _of(problems: Items, severity: str) -> Items:
    return [problem for problem in problems if problem["severity"] == severity]


def _by_path(items: Items) -> dict[str, Items]:
    found: dict[str, Items] = {}
    for item in items:
        found.setdefault(item["path"], []).append(item)
    return found


def _ends_alike(logged: dict[str, Any], after: Any) -> bool:
    """Whether a logged correction ended in this value, as far as the log can tell."""
    was = logged.get("after")
    return logged["reason"] in _OF_FORM or MASKED in str(was) or same(was, shortened(after))


def _example(row: Row, decision: Decision, verdict: Verdict, rule: str) -> dict[str, Any]:
    """One changed call, before and after. It is masked again, since these rules may call more things sensitive."""
    arguments = decision.mask(row.arguments)
    quotable = arguments == row.arguments

    def side(status: str, problems: Items, changes: Items, quotable: bool = True) -> dict[str, Any]:
        def first(items: Items, names: tuple[str, ...], quoting: tuple[str, ...]) -> Items:
            ordered = sorted(items, key=lambda item: item["rule"] != rule)[:3]
            return [
                {
                    name: shortened(item.get(name)) if quotable or name not in quoting else MASKED
                    for name in names + quoting
                }
                for item in ordered
            ]

        return {
            "status": status,
            "problems": first(problems, ("path", "rule", "code"), ("message",)),
            "corrections": first(changes, ("path", "rule"), ("before", "after")),
        }

    return {
        "line": row.line,
        "time": row.time.isoformat(),
        "conversation": shortened(row.conversation),
        "arguments": shortened(arguments),
        "before": side(row.status, row.problems, row.corrections, quotable),
        "after": side(
            verdict.status.value, [p.to_dict() for p in verdict.problems], corrections(decision, verdict)
        ),
    }
