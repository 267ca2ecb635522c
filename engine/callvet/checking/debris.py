"""Refusing call markup, callvet's mask and placeholders, wherever they stand in a call."""

from typing import Any

from callvet.checking.ruleset import FieldCheck
from callvet.checking.run import Finding, Run
from callvet.data import paths
from callvet.data.paths import Path
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.expressions.values import MISSING
from callvet.kinds.structural import ToolCall
from callvet.reading import markup
from callvet.wording import Phrase


def refuse(run: Run) -> None:
    """Add a finding for each key and each text that is debris."""
    _search(run, run.corrected, (), ())


def _search(run: Run, container: Any, path: Path, field: tuple[str, ...]) -> None:
    """Search an object or array. `field` is its key and any exported name for that, which its items inherit."""
    stand_ins = {} if path else run.tool_rules.shape.exported_keys
    for step, value in paths.members(container):
        names = field
        if type(step) is str:
            names = (step, stand_ins[step]) if step in stand_ins else (step,)
            if (
                ("<" in step or "[" in step)
                and markup.holds_markup(step)
                and step not in run.shape_at(path).names
            ):
                _add(run, (*path, step), Phrase("debris_key"), MISSING)
                continue
        if type(value) is str:
            if markup.SIGN.search(value) and (phrase := _judge(run, value, names)):
                _add(run, (*path, step), phrase, value)
        elif type(value) is dict or type(value) is list:
            _search(run, value, (*path, step), names)


def _judge(run: Run, text: str, names: tuple[str, ...]) -> Phrase | None:
    if markup.is_mask(text):
        return Phrase("debris_mask")
    for name in names:
        if markup.is_placeholder(text, name):
            return Phrase("debris_placeholder")
        if found := markup.stray_markup(text, name, run.tool_rules.shape.offered_keys):
            return Phrase("debris_markup", markup=clip(found))
    return None


def _add(run: Run, path: Path, phrase: Phrase, value: Any) -> None:
    if value is not MISSING and type(paths.at(run.with_defaults, path)) is not str:
        # In a replay, this is a value that the log masked. The model did not send the stars.
        return
    tool_rules = run.tool_rules
    # The arguments of a call inside this one are searched under their own tool's rules.
    inner_calls = [
        (*rule.field, rule.body.arguments)
        for rule in tool_rules.field_rules
        if isinstance(rule.body, ToolCall) and rule.when is None
    ]
    exempt = any(
        paths.fits(path[: len(pattern)], pattern) for pattern in (*tool_rules.any_text, *inner_calls)
    )
    if not exempt and (value is MISSING or not _is_offered(run, path, value)):
        run.add(Finding(path, Fail(phrase, code="debris"), value, source=tool_rules.source, name="debris"))


def _is_offered(run: Run, path: Path, value: str) -> bool:
    """Whether the schema or a list names this very text, as a rating of `***` may be named."""
    if any(
        value in (part.options or ()) or value == part.raw.get("default")
        for part in run.shape_at(path).everything
    ):
        return True
    checks = (rule.body for rule in run.tool_rules.field_rules if paths.fits(path, rule.field))
    lists = (check.checker.allowed for check in checks if isinstance(check, FieldCheck))
    return any(entries and (value in entries.names or value in entries.aliases) for entries in lists)
