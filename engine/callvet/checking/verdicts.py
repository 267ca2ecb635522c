"""Putting a finished run into words, with its secrets masked."""

import contextlib

from callvet.checking.chain import Requirement
from callvet.checking.masking import Mask, Screen, host_secrets
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.findings import MASKED, Correction, Problem, Status
from callvet.data.paths import dotted
from callvet.data.quoting import clip, quote
from callvet.data.verdict import Verdict
from callvet.expressions.values import MISSING
from callvet.wording import Phrase, in_language, say

_MOST_SHOWN_VALUES = 4
_NAME_CHANGES = ("key", "tool_name")


def mask_of(run: Run) -> Mask:
    chain = getattr(run, "chain", None)
    return chain.mask.within(run.sent) if chain else run.rules.unknown_mask


def screen_of(run: Run) -> Screen:
    """A screen for every secret that the call holds now, or held before it was corrected."""
    mask = mask_of(run)
    secrets = set(mask.secrets(run.sent))
    for change in run.changes:
        if change.reason not in (*_NAME_CHANGES, "json", "wrapper"):
            secrets.update(mask.secrets(change.before, change.path))
    if any(not isinstance(f.fail.message, Phrase) or (f.rule and f.rule.message) for f in run.findings):
        secrets.update(host_secrets([run.context, *run.answers.values()]))
    return Screen(
        secrets,
        {c.after: c.before for c in run.changes if c.private and not isinstance(c.after, dict | list)},
    )


def build(run: Run, token: str | None) -> Verdict:
    severities = {finding.severity for finding in run.findings}
    mask, screen, rules = mask_of(run), screen_of(run), run.rules
    if "reject" in severities:
        status = Status.REJECT
    elif "confirm" in severities:
        status = Status.CONFIRM
    else:
        status = Status.CORRECTED if run.changes else Status.WARN if severities else Status.PASS
    verdict = Verdict(status, mask.tool_name(run.tool), None, rules.revision, rules.language, mask)
    verdict.problems = tuple([_problem(finding, mask, screen, run) for finding in run.findings])
    verdict.corrections = tuple([_correction(change, mask, screen) for change in run.changes])
    if status is Status.CONFIRM:
        verdict.proposed, verdict.approval = run.sent, token
    elif status is not Status.REJECT:
        verdict.arguments = run.sent
    return verdict


def _correction(change: Change, mask: Mask, screen: Screen) -> Correction:
    before, after = change.before, change.after
    if change.reason not in _NAME_CHANGES:
        before, after = screen.value(mask(before, change.path)), screen.value(mask(after, change.path))
    elif change.reason == "tool_name":
        before = mask.tool_name(before)
    path = clip(dotted(screen.path(mask.path(change.path))), 200)
    return Correction(path, before, after, change.reason, change.private)


def _problem(finding: Finding, mask: Mask, screen: Screen, run: Run) -> Problem:
    fail, rule, language = finding.fail, finding.rule, run.rules.language
    sent, suggestions = "", fail.suggestions
    if finding.instead is not MISSING:
        suggestions = [mask(finding.instead, finding.path)]
    if finding.value is not MISSING:
        value = mask.tool_name(finding.value) if finding.name == "name" else mask(finding.value, finding.path)
        sent, suggestions = quote(screen.for_model(value)), () if value == MASKED else suggestions
    own = _own_message(finding, screen, language)
    if own is not None:
        for_user = own
        text = (
            say(language, "with_sent", message=own, sent=sent) if sent and sent.strip('"') not in own else own
        )
    else:
        assert isinstance(fail.message, Phrase)
        more = _requirement(finding, screen) if fail.code == "not_met" else {}
        text, for_user = (fail.message.render(language, form, sent=sent, **more) for form in ("text", "user"))
    if (path := screen.path(mask.path(finding.path))) != finding.path:
        text = screen.text(text.replace(clip(dotted(finding.path)), clip(dotted(path))))
    # A model would send the stars back.
    suggestions = [shown for shown in screen.value(list(suggestions)) if MASKED not in str(shown)]
    if suggestions:
        key = "send_instead" if finding.instead is not MISSING or fail.code == "wrong_type" else "suggested"
        phrase = Phrase(key, values=[quote(suggestion, 300) for suggestion in suggestions])
        text += phrase.render(language)
        for_user += (
            "" if fail.code.startswith(("unknown_", "invalid_json")) else phrase.render(language, "user")
        )
    if (
        finding.value is not MISSING
        and finding.run
        and not paths.exists(run.sent, finding.path)
        and finding.run is run
    ):
        text += say(language, "was_default") if run.chain.has_defaults else ""
    return Problem(
        clip(dotted(path), 200),
        rule.name if rule else finding.name,
        fail.code,
        finding.severity,
        text,
        tuple(suggestions),
        rule.source if rule else finding.source,
        tuple(fail.choices if isinstance(fail.message, Phrase) else screen.value(list(fail.choices))),
        for_user,
    )


def _own_message(finding: Finding, screen: Screen, language: str) -> str | None:
    """The author's or the plugin's words, if they gave any. Where a hole cannot be filled, ours serve."""
    if finding.rule and finding.rule.message and finding.run:
        finding.run.item = finding.item
        with contextlib.suppress(Exception):
            return screen.text(finding.rule.message(finding.run, screen.for_model))
    message = finding.fail.message
    if isinstance(message, Phrase):
        return None
    return clip(screen.text(message if isinstance(message, str) else in_language(message, language)), 600)


def _requirement(finding: Finding, screen: Screen) -> dict[str, str]:
    """The condition that does not hold, and the arguments and values that it read. Context stays private."""
    assert finding.rule and finding.run and isinstance(finding.rule.body, Requirement)
    run, shown = finding.run, []
    for root, *steps in finding.rule.body.reads:
        data = {"args": run.arguments, "values": run.rules.values}.get(root)
        pattern = [str(own) if step == "*" else step for step, own in zip(steps, finding.path, strict=False)]
        for path, value, _ in (
            paths.select(data, (*pattern, *steps[len(pattern) :])) if "*" not in steps[len(pattern) :] else ()
        ):
            if path and not isinstance(value, dict | list):
                value = screen.for_model(mask_of(run)(value, path) if root == "args" else value)
                shown.append(
                    f"{clip(dotted(path if root == 'args' else (root, *path)))} = {quote(value, 60)}"
                )
    details = f" ({', '.join(shown[:_MOST_SHOWN_VALUES])})" if shown else ""
    return {"condition": clip(" ".join(finding.rule.body.text.split()), 300), "details": details}
