"""The verdict on a call that is only tried. It runs nothing, and writes to no store, inbox or log."""

import time
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from anyio import from_thread

from callvet.checking.awaiting import decide_async
from callvet.checking.commit import preview
from callvet.checking.decision import Decision, Demand
from callvet.checking.lookups import Lookups
from callvet.checking.ruleset import Rule, RuleSet, ToolRules, shortcut_of
from callvet.data.request import Request
from callvet.data.store import StoreError, new_id
from callvet.data.verdict import Verdict
from callvet.kinds.structural import Budget
from callvet.loading.written import WrittenRule
from callvet.runtime.state import EngineState

_LOOKUP_SECONDS = 10


class Trial(NamedTuple):
    decision: Decision
    verdict: Verdict  # as if the rules were enforced, even for a tool that is only observed
    used: list[tuple[Demand, Decimal]] | None  # each budget with its real total. None if the store is down
    unchecked: list[tuple[str, str]]  # the tool and name of each rule that needs a conversation


def reads_real_data(rules: RuleSet, tool: ToolRules) -> bool:
    """Whether a trial may call the host's lookups or read budget totals, for whichever caller is typed."""
    return any(rule.uses_lookups or isinstance(rule.body, Budget) for _, rule in _rules_run(rules, tool))


def try_call(rules: RuleSet, request: Request, state: EngineState, language: str) -> Trial:
    """Call it from a page's thread. Lookups run on the server's one event loop, as an async one may need."""
    needing = _rules_run(rules, rules.tools[request.tool])
    unchecked = list(dict.fromkeys((name, rule.name) for name, rule in needing if rule.uses_history))
    request = request._replace(dry_run=True, conversation=new_id())
    deadline = time.monotonic() + _LOOKUP_SECONDS
    decision = from_thread.run(decide_async, _for_trials(rules, language), request, Lookups(), deadline)
    demands = () if decision.rejected else decision.demands
    totals, is_down = [Decimal(0)] * len(demands), False
    try:
        if demands and (store := state.store_in_use()):
            totals = store.read([demand.spend for demand in demands]).totals
    except StoreError:
        is_down = True
    by_key = {demand.spend.key: total for demand, total in zip(demands, totals, strict=True)}
    verdict = preview(decision, lambda demand: by_key[demand.spend.key])
    return Trial(decision, verdict, None if is_down else list(zip(demands, totals, strict=True)), unchecked)


def _rules_run(rules: RuleSet, tool: ToolRules) -> list[tuple[str, Rule]]:
    """Each with its tool's name, since a `tool_call` runs other tools' field rules."""
    inner = rules.tools.values() if tool.mask.calls else ()
    return [(tool.name, rule) for rule in tool.rules] + [(t.name, r) for t in inner for r in t.field_rules]


def _for_trials(rules: RuleSet, language: str) -> RuleSet:
    """In the reader's language, and less the rules about the conversation, which would refuse every call."""
    if (found := rules.derived.get(("trials", language))) is None:
        tools = {name: _adapted(tool, language) for name, tool in rules.tools.items()}
        found = rules.derived["trials", language] = replace(rules, tools=tools, language=language, derived={})
    return found


def _adapted(tool: ToolRules, language: str) -> ToolRules:
    def kept(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return tuple(
            replace(rule, message=rule.messages[language])
            if isinstance(rule, WrittenRule) and language in rule.messages
            else rule
            for rule in rules
            if not rule.uses_history
        )

    field_rules = kept(tool.field_rules)
    return replace(
        tool,
        field_rules=field_rules,
        shortcuts=tuple(map(shortcut_of, field_rules)),
        requirements=kept(tool.requirements),
        budgets=kept(tool.budgets),
        logged=tool.logged and _adapted(tool.logged, language),
    )
