"""What to do about what the figures show."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from callvet.data.quoting import clip
from callvet.reading.text import fold
from callvet.traffic import aliases
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.figures import Figures
from callvet.traffic.retries import Refused
from callvet.wording import Phrase, say

_AGREEMENT = 0.8  # the share of accepted retries that must use one entry for it to be called an alias
_FEWEST_RETRIES = 5  # before a rule is called hard to satisfy

Advice = dict[str, Any]


def advise(figures: Figures, language: str, least: int) -> list[Advice]:
    """Advice on whatever happened at least so many times, the commonest first."""
    found = [*_on_values(figures, language, least)]
    for (code, tool, name), counts in figures.causes.counts.items():
        if code != "aliased" and counts["count"] >= least:
            found.append(_advice(language, code, counts["count"], tool=tool, name=name))
    for (tool, rule), counts in figures.rules.counts.items():
        retried, recovered = counts["retried"], counts["recovered"]
        explained = tool == UNKNOWN or ("failure", tool, rule) in figures.causes.counts
        if retried >= max(least, _FEWEST_RETRIES) and recovered * 2 < retried and not explained:
            found.append(_advice(language, "stuck", retried, tool=tool, name=rule, recovered=recovered))
    return sorted(found, key=lambda advice: (-advice["count"], advice["text"]))


def _advice(language: str, kind: str, count: int, **facts: Any) -> Advice:
    shown = {key: clip(fact, 130) if isinstance(fact, str) else f"{fact:,}" for key, fact in facts.items()}
    times = Phrase("advice_once") if count == 1 else Phrase("advice_times", count=f"{count:,}")
    return {
        "kind": kind,
        "count": count,
        **facts,
        "text": say(language, f"advice_{kind}", times=times, **shown),
    }


def _on_values(figures: Figures, language: str, least: int) -> Iterator[Advice]:
    """Advice on refused values. Tools that share a list are counted together, so each alias is proposed once."""

    def topic(refused: Refused) -> tuple[str, str]:
        return refused.place or f"{refused.tool} {refused.field}", fold(refused.value)

    counts: Counter[tuple[str, str]] = Counter()
    commonest: dict[tuple[str, str], Refused] = {}
    used: dict[tuple[str, str], Counter[str]] = {}
    for refused, tally in figures.refused.ranked("count"):
        if ("aliased", refused.tool, f"{refused.field}={refused.value}") not in figures.causes.counts:
            counts[topic(refused)] += tally["count"]
            commonest.setdefault(topic(refused), refused)
    for (refused, entry), tally in figures.replaced.counts.items():
        used.setdefault(topic(refused), Counter())[entry] += tally["count"]
    for key, count in counts.items():
        if count >= least:
            yield from _on_value(figures, language, commonest[key], count, used.get(key, Counter()))


def _on_value(
    figures: Figures, language: str, refused: Refused, count: int, used: Counter[str]
) -> Iterator[Advice]:
    tool, field, value, place = refused
    if value in used:
        return  # it has been put on the list since
    facts = {"tool": tool, "field": field, "value": value}
    entry, agreed = used.most_common(1)[0] if used else ("", 0)
    likeness = aliases.likeness(value, entry) if agreed and agreed >= _AGREEMENT * used.total() else "other"
    form, choices = aliases.form_of(place), figures.enums.get((tool, field), [])
    if (
        likeness == "other"
        or (likeness == "unsure" and agreed * 2 < count)
        or (form == "enum" and entry not in choices)
    ):
        yield _advice(language, "unlisted", count, **facts)
        return
    file, number, _ = ([*place.rsplit(":", 2), "", ""])[:3]
    kind = "alias" if likeness == "same" else "maybe_alias"
    yield _advice(language, kind, count, **facts, entry=entry, retries=agreed) | {
        "file": file,
        "how": say(language, f"advice_how_{form}", file=clip(file, 200), line=clip(number), tool=clip(tool)),
        "paste": aliases.line(form, entry, value, field, choices),
    }
