"""Which tools exist for a caller, by each tool's `when`."""

import copy
from collections.abc import Mapping
from typing import Any

from callvet.checking.failures import log_failure
from callvet.checking.lookups import defer
from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.checking.run import Run
from callvet.data.request import Request
from callvet.expressions.values import EvaluationError


def hidden_tools(rules: RuleSet, context: Mapping[str, Any] | None) -> frozenset[str]:
    """The names of the tools that do not exist for this caller."""
    return _hidden(Run(rules, Request(None, None, context), defer)) if rules.conditional else frozenset()


def callers_rules(run: Run) -> RuleSet:
    """The rules as they would be had the hidden tools never been written. Suggestions must come from these."""
    return run.rules.without(hidden) if (hidden := _hidden(run)) else run.rules


def exists(run: Run, tool: ToolRules) -> bool:
    """Whether the tool exists for this caller. A `when` that raises hides its tool."""
    if tool.when is None:
        return True
    if tool.when.reads_context and run.request.context is None:
        return False
    scope = copy.copy(run)
    scope.begin(tool)
    scope.with_defaults, scope.memo = {}, {}
    try:
        return bool(tool.when.holds(scope))
    except EvaluationError as error:
        run.logger.error("%s: %s is hidden, since its `when` failed: %s", tool.source, tool.name, error)
    except Exception as error:
        log_failure(f"{tool.source}: the `when` of {tool.name}", error, None, run.logger)
    finally:
        run.context_with_defaults = scope.context_with_defaults
    return False


def _hidden(run: Run) -> frozenset[str]:
    return frozenset(tool.name for tool in run.rules.conditional if not exists(run, tool))
