"""What bears on a tool's masked values. While that stays the same, replay need not know them."""

import hashlib
import json
from typing import Any, NamedTuple

from callvet.checking.chain import Chain, FieldCheck, Requirement, Rule, RuleSet
from callvet.data.findings import MASKED
from callvet.data.paths import EVERY, Pattern
from callvet.reading.entries import Entries
from callvet.schemas.document import Document


class Guards(NamedTuple):
    digest: str  # of the schema and these rules
    rules: tuple[Rule, ...]


def guards(rules: RuleSet, chain: Chain) -> Guards:
    key = "guards", chain.name
    if key not in rules.derived:
        rules.derived[key] = _guards(rules, chain)
    found: Guards = rules.derived[key]
    return found


def _guards(rules: RuleSet, chain: Chain) -> Guards:
    def is_hidden(field: Pattern) -> bool:
        return bool(chain.mask({}, tuple(0 if step == EVERY else step for step in field)) == MASKED)

    found = tuple(r for r in chain.field_rules if isinstance(r.body, Document) or is_hidden(r.field))
    # What a condition, a nested call or a loop over a hidden array rests on can be anywhere in the folder.
    open_ended = (
        any(rule.when and is_hidden(rule.field) for rule in found)
        or any(rule.kind == "tool_call" for rule in chain.field_rules)
        or any(isinstance(r.body, Requirement) and is_hidden(r.body.over) for r in chain.requirements)
    )
    parts = [
        _without_prose(chain.schema.raw),
        [chain.mask.sensitive, chain.risk.correct, chain.droppable],
        str(rules.timezone),
        [(r.fingerprint, dict(r.body.options) if isinstance(r.body, FieldCheck) else None) for r in found],
        rules.revision if open_ended else None,
    ]
    return Guards(hashlib.sha256(json.dumps(parts, default=_spelled).encode()).hexdigest()[:12], found)


def _without_prose(schema: Any) -> Any:
    if type(schema) is dict:
        return {k: _without_prose(v) for k, v in schema.items() if k != "description" or type(v) is not str}
    return list(map(_without_prose, schema)) if type(schema) is list else schema


def _spelled(option: Any) -> Any:
    return option.spellings() if isinstance(option, Entries) else repr(option)
