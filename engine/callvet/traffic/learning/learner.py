"""One pass over the log, and the rule file that comes of it."""

import glob
import math
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.data.paths import Pattern
from callvet.data.quoting import printable
from callvet.schemas.shape import Shape
from callvet.traffic.learning import existing, privacy
from callvet.traffic.learning.calls import accepted_arguments, declared_values
from callvet.traffic.learning.counting import Recent
from callvet.traffic.learning.fields import SeenField
from callvet.traffic.rows import Row
from callvet.wording import Phrase

_MOST_FIELDS = 500  # of one tool; a recursive schema declares paths without end


def learn(rules: RuleSet, rows: Iterable[Row], enough: int) -> str:
    """A rule file with a draft for each field that at least `enough` conversations have settled."""
    learner = _Learner(rules, enough)
    for row in rows:
        learner.add(row)
    return "".join(f"{printable(line)}\n" for line in learner.lines())


class _Learner:
    def __init__(self, rules: RuleSet, enough: int) -> None:
        self._rules, self._enough = rules, enough
        self._private = privacy.PrivateLists(rules)
        self._recent = Recent()
        self._fields: dict[str, dict[Pattern, SeenField | None]] = {}  # by tool; None needs no draft
        self._calls = self._accepted = self._untraced = 0

    def add(self, row: Row) -> None:
        self._calls += 1
        tool = self._rules.tools.get(row.tool)
        if tool is None or (arguments := accepted_arguments(tool, row)) is None:
            return
        self._accepted += 1
        self._untraced += not row.conversation
        conversation = row.conversation[:200] if row.conversation else self._calls
        fields = self._fields.setdefault(tool.name, {})
        for field, shape, value in declared_values(tool.shape, arguments):
            if field not in fields and len(fields) < _MOST_FIELDS:
                fields[field] = self._new_field(tool, field, shape)
            if seen := fields.get(field):
                seen.add(value, conversation, self._calls, row.time)

    def _new_field(self, tool: ToolRules, field: Pattern, shape: Shape) -> SeenField | None:
        keywords = existing.keywords(tool, field, shape)
        if keywords.keys() & {"enum", "const"} or existing.has_rule(tool, field):
            return None
        if privacy.named_as_free_text(field) or not existing.written_path(tool, field):
            return None
        return SeenField(field, shape, keywords, self._rules.timezone, self._recent)

    def lines(self) -> Iterator[str]:
        """The rule file's lines. A tool may be defined only once in a folder, so its drafts go in `shared`."""
        groups = []
        for name in sorted(self._fields):
            if drafts := list(self._drafts(self._rules.tools[name])):
                groups += [f"  - tools: {_yaml([glob.escape(name)])}", "    rules:", *drafts]
        yield from (f"# {note.render(self._rules.language)}" for note in self._notes(bool(groups)))
        yield from ["shared:", *groups] if groups else ["shared: []"]

    def _notes(self, has_drafts: bool) -> Iterator[Phrase]:
        yield Phrase("learn_source", accepted=f"{self._accepted:,}", calls=f"{self._calls:,}")
        yield Phrase("learn_advice" if has_drafts else "learn_nothing")
        fields = [seen for tool in self._fields.values() for seen in tool.values() if seen and seen.calls]
        if waiting := sum(seen.conversations < self._enough for seen in fields):
            yield Phrase("learn_too_few", count=f"{waiting:,}", enough=f"{self._enough:,}")
        if self._untraced:
            yield Phrase("learn_untraced", count=f"{self._untraced:,}")
        if self._rules.timezone is None and any(seen.holds_dates for seen in fields):
            yield Phrase("learn_no_timezone")

    def _drafts(self, tool: ToolRules) -> Iterator[str]:
        taken = {rule.name for rule in tool.rules}
        for field, seen in sorted(self._fields[tool.name].items()):
            if seen and seen.conversations >= self._enough and (draft := seen.draft(self._private)):
                path = existing.written_path(tool, field)
                name = first = f"learned-{path}-{draft.name}"
                number = 1
                while name in taken:
                    name = f"{first}-{(number := number + 1)}"
                taken.add(name)
                counts = Phrase(
                    "learn_seen", calls=f"{seen.calls:,}", conversations=f"{seen.conversations:,}"
                )
                yield from (
                    f"      # {line.render(self._rules.language)}" for line in (counts, *draft.evidence)
                )
                yield f"      - id: {_yaml(name)}"
                for key, value in {"field": path, **draft.rule}.items():
                    yield f"        {key}: {_yaml(value)}"
                yield "        otherwise: log"


class _Dumper(yaml.SafeDumper):
    """Puts double quotes around all text but keys, so that no reader takes `NO` or `010` for anything else.

    Inside them, the escapes that `printable` later writes for invisible characters are YAML's too.
    """

    def choose_scalar_style(self) -> str:
        is_text = isinstance(self.event, yaml.ScalarEvent) and self.event.tag == self.DEFAULT_SCALAR_TAG
        return '"' if is_text and not self.simple_key_context else super().choose_scalar_style()


def _yaml(value: Any) -> str:
    """The value on one line. The loader composes accents with what precedes them, so loose ones are escaped."""
    options: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "width": math.inf}
    readable: str = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, **options)
    escaped: str = yaml.dump(value, Dumper=_Dumper, **options)
    return (readable if unicodedata.is_normalized("NFC", printable(readable)) else escaped).removesuffix("\n")
