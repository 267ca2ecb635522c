"""Changes that load, but look like a copy that was cut off: a blocklist that shrank, or a rule file that is gone."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.data.diagnostics import Place
from callvet.data.paths import dotted
from callvet.data.quoting import quote
from callvet.reading.entries import Entries
from callvet.sources.mistakes import Mistake
from callvet.wording import Phrase

LEAST_LOST = 20
_SHOWN = 5

Guards = Mapping[str, Mapping[str, list[str]]]


def cut_blocklist(file: str, old: Entries, new: Entries) -> Mistake | None:
    lost = len(old.names.keys() - new.names.keys())
    if lost < LEAST_LOST or 2 * lost <= len(old):
        return None
    return Mistake(Place(file), Phrase("blocklist_cut", lost=f"{lost:,}", had=f"{len(old):,}"))


def guards(rules: RuleSet, risk_files: Collection[str]) -> Guards:
    """By rule file and then by tool, a mark for each thing that the file holds the tool to.

    `risk_files` are those that may bear on the risk of a tool that another file defines.
    """
    found: dict[str, dict[str, list[str]]] = {}
    for name, tool in rules.tools.items():
        marks = [(Place.parse(rule.source).file, rule.fingerprint) for rule in tool.rules]
        files = sorted({Place.parse(tool.source).file, *risk_files})
        for file, mark in [*marks, *((file, mark) for file in files for mark in _cautions(tool))]:
            found.setdefault(file, {}).setdefault(name, []).append(mark)
    return found


def _cautions(tool: ToolRules) -> list[str]:
    """The ways in which a tool's settings are stricter than they might be."""
    strict = {
        "confirm": tool.risk.confirm,
        "no corrections": not tool.risk.correct,
        "no unknown arguments": tool.risk.unknown_arguments == "reject",
        "for some callers": tool.when is not None,
        "always enforced": tool.mode == "enforce",
    }
    return [name for name, holds in strict.items() if holds] + [
        f"sensitive {dotted(path)}" for path in tool.mask.sensitive
    ]


def lost_rule_files(before: Guards, gone: Collection[str], rules: RuleSet) -> Iterator[Mistake]:
    """Each file that is gone and took something from a tool that stays. Rules that only moved are not lost."""
    for file in gone:
        tools = [
            name
            for name, marks in before.get(file, {}).items()
            if (tool := rules.tools.get(name))
            and not {*_cautions(tool), *(rule.fingerprint for rule in tool.rules)}.issuperset(marks)
        ]
        if tools:
            yield Mistake(Place(file), Phrase("rule_file_lost", tools=_few(tools)))


def lost_replacements(
    before: Mapping[str, list[str]], now: Mapping[str, list[str]], gone: Collection[str]
) -> Iterator[Mistake]:
    """Each file of a later layer that is gone, so that an earlier layer's list, value or setting would come back."""
    still = Counter(name for names in now.values() for name in names)
    had = Counter(name for names in before.values() for name in names)
    for file in gone:
        if names := [name for name in before.get(file, ()) if still[name] < had[name]]:
            yield Mistake(Place(file), Phrase("layer_file_lost", names=_few(names)))


def _few(names: list[str]) -> list[str]:
    return [quote(name) for name in names[:_SHOWN]] + ["…"] * (len(names) > _SHOWN)
