"""Putting a finished run into words, with its secrets masked."""

from collections.abc import Callable
from typing import Any

from callvet.checking.conversation import secrets_in_calls
from callvet.checking.decision import Decision
from callvet.checking.masking import NO_MASK, CallScrubber, Mask, Scrubber, host_secrets, shows_no_sign
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.findings import MASKED, Correction, Problem, Status
from callvet.data.paths import EVERY, dotted
from callvet.data.quoting import clip, quote
from callvet.data.verdict import Verdict
from callvet.expressions.values import MISSING, EvaluationError
from callvet.kinds.structural import Requirement
from callvet.wording import Phrase, rendered, say

_MOST_SHOWN_VALUES = 4
_DECODINGS = ("json", "wrapper", "type")  # corrections that keep a value and change its form
_NAME_CHANGES = ("key", "tool_name")


def status_of(decision: Decision) -> Status:
    severities = {finding.severity for finding in decision.findings}
    if "reject" in severities:
        return Status.REJECT
    if "confirm" in severities:
        return Status.CONFIRM
    return Status.CORRECTED if decision.changes else Status.WARN if "warn" in severities else Status.PASS


def build(run: Run) -> Verdict:
    status = status_of(run)
    writer, rules = _Writer(run), run.rules
    mask = run.tool_rules.mask if writer.mask is NO_MASK else writer.mask
    verdict = Verdict(status, writer.mask.tool_name(run.tool), None, rules.revision, rules.language, mask)
    verdict.problems = tuple(map(writer.problem, run.findings))
    verdict.corrections = tuple(map(writer.correction, run.changes))
    if status is Status.CONFIRM:
        verdict.proposed, verdict._to_approve = run.corrected, for_approver(run)
    elif status is not Status.REJECT:
        verdict.arguments = run.corrected
    return verdict


def for_approver(run: Run) -> dict[str, Any]:
    """The arguments that will run, with the default of each omitted one that a rule reads."""
    rules = [rule for rule in run.tool_rules.rules if rule.severity != "log"]
    read = {rule.field[0] for rule in rules if rule.field} | {
        p.partition(".")[0] for r in rules for p in r.arguments
    }
    defaults = {key: value for key, value in run.with_defaults.items() if key in read and value is not None}
    shown: dict[str, Any] = run.mask.for_approver(run.corrected | (defaults | run.corrected))
    return shown


def as_sent(run: Run, value: Any) -> Any:
    """The value, with what was sent in place of each entry of a private list."""
    return CallScrubber(set(), _private_entries(run.changes)).as_sent(value)


def _private_entries(changes: list[Change]) -> dict[Any, Any]:
    """Each private value, with what was sent for it. A later change to such a value is made private too."""
    sent: dict[paths.Path, Any] = {}
    for change in changes:
        if change.private or change.path in sent:
            change.before = sent.setdefault(change.path, change.before)
            change.private = change.after is not None
    return {c.after: c.before for c in changes if c.private and not isinstance(c.after, dict | list)}


class _Writer:
    def __init__(self, run: Run) -> None:
        """Gather every secret that the call holds, or held before it was corrected, to keep them out of all text."""
        self._run = run
        self._language = run.rules.language
        secrets: set[str] = set()
        seen: list[Any] = [run.with_defaults if run.corrected is not None else {}]
        for change in run.changes:
            if change.reason not in _DECODINGS:  # a key that was dropped shows only in its change's path
                key = change.path[-1] if change.path else None
                seen.append({key: change.before} if isinstance(key, str) else change.before)
        if run.known_tool and not run.tool_rules.mask.has_secrets and shows_no_sign(seen):
            self.mask: Mask = NO_MASK
        else:
            self.mask = run.mask
            secrets.update(self.mask.secrets(run.corrected))
            for change in run.changes:
                if change.reason not in (*_NAME_CHANGES, "json", "wrapper"):
                    secrets.update(self.mask.secrets(change.before, change.path))
        if any(not isinstance(f.fail.message, Phrase) or (f.rule and f.rule.message) for f in run.findings):
            secrets.update(host_secrets([run.request.context, *run.answers.values()]))
            secrets.update(secrets_in_calls(run.rules, run.answers))
        self._scrubber = CallScrubber(secrets, _private_entries(run.changes))

    def correction(self, change: Change) -> Correction:
        mask, scrubber, before, after = self.mask, self._scrubber, change.before, change.after
        if change.reason == "invalid_item":
            before = scrubber.as_sent(before)
        if mask is NO_MASK:
            return Correction(clip(dotted(change.path), 200), before, after, change.reason, change.private)
        if change.reason not in _NAME_CHANGES:
            before, after = (
                scrubber.value(mask(before, change.path)),
                scrubber.value(mask(after, change.path)),
            )
        elif change.reason == "tool_name":
            before = mask.tool_name(before)
        path = clip(dotted(scrubber.path(mask.path(change.path))), 200)
        return Correction(path, before, after, change.reason, change.private)

    def problem(self, finding: Finding) -> Problem:
        mask, scrubber, fail, rule = self.mask, self._scrubber, finding.fail, finding.rule
        value = finding.value
        if value is not MISSING:
            value = mask.tool_name(value) if finding.name == "name" else mask(value, finding.path)
        text, for_user = self._sentences(
            finding, "" if value is MISSING else quote(scrubber.for_model(value))
        )
        path = finding.path if mask is NO_MASK else scrubber.path(mask.path(finding.path))
        if path != finding.path:
            text = scrubber.text(text.replace(clip(dotted(finding.path)), clip(dotted(path))))
        suggestions = self._suggestions(finding) if value != MASKED else []
        if suggestions:
            key = (
                "send_instead" if finding.instead is not MISSING or fail.code == "wrong_type" else "suggested"
            )
            phrase = Phrase(key, values=[quote(suggestion, 300) for suggestion in suggestions])
            text += phrase.render(self._language)
            # A suggested argument name or JSON text would mean nothing to the end user.
            if not fail.code.startswith(("unknown_", "invalid_json")):
                for_user += phrase.render(self._language, "user")
        if finding.severity == "confirm" and mask is not NO_MASK:
            for_user = self._for_approver(finding)
        if finding.of_default:
            text += say(self._language, "was_default")
        exported = self._run.tool_rules.shape.exported_keys if path and self._run.known_tool else {}
        if exported and (stand_in := exported.get(str(path[0]))) and quote(stand_in) not in text:
            pair = Phrase("stand_in", name=quote(path[0]), key=quote(stand_in))
            text = Phrase("with_stand_ins", problem=text, pairs=[pair]).render(self._language)
        return Problem(
            clip(dotted(path), 200),
            finding.rule_name,
            fail.code,
            finding.severity,
            text,
            tuple(suggestions),
            rule.source if rule else finding.source,
            tuple(fail.choices if isinstance(fail.message, Phrase) else scrubber.value(list(fail.choices))),
            for_user,
        )

    def _suggestions(self, finding: Finding) -> list[Any]:
        instead = finding.instead
        given = finding.fail.suggestions if instead is MISSING else [self.mask(instead, finding.path)]
        # A suggestion with a masked part is left out, since the model would send the stars back.
        return (
            [shown for shown in map(self._scrubber.value, given) if MASKED not in str(shown)] if given else []
        )

    def _sentences(self, finding: Finding, sent: str) -> tuple[str, str]:
        """A finding's sentence for the model, and its sentence for the end user. `sent` is the quoted value."""
        language, message = self._language, finding.fail.message
        if (own := self._authors_words(finding)) is None:
            if isinstance(message, Phrase):
                more = self._requirement(finding) if finding.fail.code == "not_met" else {}
                return message.render(language, sent=sent, **more), message.render(
                    language, "user", sent=sent
                )
            own = clip(self._scrubber.text(rendered(message, language)), 600)
        unsaid = sent and sent.strip('"') not in own
        return say(language, "with_sent", message=own, sent=sent) if unsaid else own, own

    def _for_approver(self, finding: Finding) -> str:
        """The reason for asking, as the approver reads it.

        Only declared secrets are masked. With guesses too, a model could use one argument's text to hide another's.
        """
        run, language = self._run, self._language
        hidden = {
            *run.mask.declared_secrets(run.corrected),
            *host_secrets([run.request.context, *run.answers.values()]),
        }
        exact = Scrubber(hidden)

        def show(value: Any) -> Any:
            if isinstance(value, dict | list):
                return self._scrubber.for_model(value)
            value = self._scrubber.as_sent(value)
            return exact.text(value) if isinstance(value, str) else MASKED if str(value) in hidden else value

        if (own := self._authors_words(finding, show)) is not None:
            return own
        if not isinstance(message := finding.fail.message, Phrase):
            return clip(exact.text(rendered(message, language)), 600)
        value = None if finding.value is MISSING else run.mask.for_approver(finding.value, finding.path)
        return message.render(language, "user", sent=quote(self._scrubber.as_sent(value)))

    def _authors_words(self, finding: Finding, show: Callable[[Any], Any] | None = None) -> str | None:
        """The rule's own message, filled in. None if it has none, or if an expression in it fails."""
        rule, run = finding.rule, finding.run
        if not (rule and rule.message and run):
            return None
        run.item = finding.item
        try:
            if show is not None:
                return rule.message(run, show)
            return self._scrubber.text(rule.message(run, self._scrubber.for_model))
        except Exception as error:
            cause = error if isinstance(error, EvaluationError) else type(error).__name__
            run.logger.warning(
                "%s: the message of the rule %s could not be filled in: %s", rule.source, rule.name, cause
            )
            return None

    def _requirement(self, finding: Finding) -> dict[str, str]:
        """The condition that does not hold, and the arguments and values that it read. Context stays private."""
        assert finding.rule and finding.run and isinstance(finding.rule.body, Requirement)
        run, body, shown = finding.run, finding.rule.body, []
        depth = len(body.over)
        for root, *steps in body.reads:
            start: paths.Path = () if root == "args" else (root,)
            data = {"args": run.with_defaults, "values": run.rules.values}.get(root)
            if root == "args" and depth and tuple(steps[:depth]) == body.over:  # the item may be gone by now
                start, data, steps = finding.path[:depth], finding.item, steps[depth:]
            for rest, value, _ in paths.select(data, tuple(steps)) if EVERY not in steps else ():
                if data is not None and not isinstance(value, dict | list):
                    path = (*start, *rest)
                    value = self._scrubber.for_model(self.mask(value, path) if root == "args" else value)
                    shown.append(f"{clip(dotted(path))} = {quote(value, 60)}")
        details = f" ({', '.join(shown[:_MOST_SHOWN_VALUES])})" if shown else ""
        return {"condition": clip(" ".join(body.text.split()), 300), "details": details}
