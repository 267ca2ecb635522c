"""The rules that judge a tool's masked values, and a digest of them that is logged with each masked call.

Replay cannot see a masked value. If the digest has not changed, it can take the logged result for that value.
"""

import hashlib
import json
from typing import Any, NamedTuple

from callvet.checking.ruleset import FieldCheck, Rule, RuleSet, ToolRules
from callvet.data.findings import MASKED
from callvet.data.paths import Pattern, first_path
from callvet.kinds.structural import Requirement, ToolCall
from callvet.reading.entries import Entries
from callvet.schemas.document import Document


class MaskedRules(NamedTuple):
    digest: str  # of the schema and these rules
    rules: tuple[Rule, ...]


def masked_rules(rules: RuleSet, tool_rules: ToolRules) -> MaskedRules:
    key = "masked_rules", tool_rules.name
    if key not in rules.derived:
        rules.derived[key] = _find(rules, tool_rules)
    found: MaskedRules = rules.derived[key]
    return found


def _find(rules: RuleSet, tool_rules: ToolRules) -> MaskedRules:
    def is_hidden(field: Pattern) -> bool:
        return bool(tool_rules.mask({}, first_path(field)) == MASKED)

    found = tuple(r for r in tool_rules.field_rules if isinstance(r.body, Document) or is_hidden(r.field))
    # A condition, a computed option, a nested call or a loop over a masked array may depend on anything in the
    # folder. With one of those, the digest covers the whole revision.
    open_ended = (
        any(rule.reads_more and is_hidden(rule.field) for rule in found)
        or any(isinstance(rule.body, ToolCall) for rule in tool_rules.field_rules)
        or any(isinstance(r.body, Requirement) and is_hidden(r.body.over) for r in tool_rules.requirements)
    )
    parts = [
        _without_prose(tool_rules.schema.raw),
        [tool_rules.mask.sensitive, tool_rules.risk.correct, tool_rules.droppable],
        str(rules.timezone),
        [(r.fingerprint, dict(r.body.options) if isinstance(r.body, FieldCheck) else None) for r in found],
        rules.revision if open_ended else None,
    ]
    return MaskedRules(hashlib.sha256(json.dumps(parts, default=_spelled).encode()).hexdigest()[:12], found)


def _without_prose(schema: Any) -> Any:
    if type(schema) is dict:
        return {k: _without_prose(v) for k, v in schema.items() if k != "description" or type(v) is not str}
    return list(map(_without_prose, schema)) if type(schema) is list else schema


def _spelled(option: Any) -> Any:
    return option.spellings() if isinstance(option, Entries) else repr(option)
