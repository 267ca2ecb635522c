"""A verdict in words: for the model, and for the end user."""

from collections.abc import Sequence
from typing import Any

from callvet.data.findings import Correction, Problem, Status
from callvet.data.paths import members
from callvet.data.quoting import clip, quote
from callvet.wording import say

MOST_LINES = 5
MOST_CHARACTERS = 2000
_LINE_WIDTH = 900

# The codes that mean that a call could not be judged.
FAILURES = frozenset({"rule_error", "lookup_failed", "lookup_timeout", "store_unavailable"})
# Problems that no change to the arguments can mend.
BEYOND_MENDING = FAILURES | {"denied", "approval_used", "approval_expired"}


def for_model(
    status: Status,
    tool: str,
    problems: Sequence[Problem],
    corrections: Sequence[Correction],
    language: str,
    in_inbox: bool,
) -> str:
    tool = clip(tool)
    if status is Status.REJECT:
        rejections = [problem for problem in problems if problem.severity == "reject"]
        blameless = all(problem.code in BEYOND_MENDING for problem in rejections)
        head = say(language, "model_failed" if blameless else "model_rejected", tool=tool)
        return _section(head, [line(p.path, p.message) for p in rejections], language)
    if status is Status.CONFIRM:
        lines = [line(p.path, p.message) for p in problems if p.severity == "confirm"]
        return _section(
            say(language, "model_inbox" if in_inbox else "model_confirm", tool=tool), lines, language
        )
    warnings = [line(p.path, p.message) for p in problems if p.severity == "warn"]
    sections = [
        (say(language, "model_corrected", tool=tool), [_change(c, language) for c in corrections]),
        (say(language, "model_warned", tool=tool), warnings),
    ]
    sections = [(head, lines) for head, lines in sections if lines]
    return "\n".join(
        _section(head, lines, language, MOST_CHARACTERS // len(sections) - 1) for head, lines in sections
    )


def for_user(
    status: Status, problems: Sequence[Problem], proposed: Any, language: str, in_inbox: bool
) -> str:
    severity = status.value if status in (Status.REJECT, Status.CONFIRM) else "warn"
    lines = [f"- {reason}" for reason in reasons(problems, severity)]
    if not lines:
        return ""
    text = _section(say(language, "user_inbox" if in_inbox else f"user_{severity}"), lines, language)
    if status is Status.CONFIRM and proposed:
        # A person approves what they see, so nothing here is clipped short or counted.
        details = [f"- {_label(clip(key))}: {quote(value, 2**23)}" for key, value in members(proposed)]
        text = "\n".join([text, say(language, "user_details"), *details])
    return text


def reasons(problems: Sequence[Problem], severity: str) -> list[str]:
    """The problems of this severity in a person's words, each once."""
    lines = (line(_label(p.path), p.user_message) for p in problems if p.severity == severity)
    return list(dict.fromkeys(each.removeprefix("- ") for each in lines))


def _label(path: str) -> str:
    """`lines.0.unit_price` as a person would say it: `lines #1 unit price`."""
    steps = path.replace("_", " ").split(".")
    return " ".join(f"#{int(step) + 1}" if step.isdecimal() and len(step) < 8 else step for step in steps)


def line(path: str, message: str) -> str:
    named = not path or message.startswith(f"{path} ")
    return "- " + clip(message if named else f"{path}: {message}", _LINE_WIDTH)


def _change(correction: Correction, language: str) -> str:
    if correction.private:
        key = "changed_private"
    elif correction.reason in ("json", "wrapper", "no_arguments"):
        key = "changed_form"
    else:
        key = "changed_removed" if correction.after is None else "changed"
    before, after = quote(correction.before), quote(correction.after)
    return line(correction.path, say(language, key, before=before, after=after))


def _section(head: str, lines: Sequence[str], language: str, room: int = MOST_CHARACTERS) -> str:
    shown = [head]
    room -= len(head) + 40  # leave room for the closing line that counts the rest
    for each in lines[:MOST_LINES]:
        room -= len(each) + 1
        if room < 0:
            break
        shown.append(each)
    if rest := len(lines) + 1 - len(shown):
        shown.append(say(language, "more_lines", count=rest))
    return "\n".join(shown)
