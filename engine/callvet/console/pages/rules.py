"""Rules: each tool's rules in plain sentences."""

from collections.abc import Iterator
from typing import get_args

from starlette.responses import Response

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.console.sentences import explain, schemas
from callvet.console.sentences.rules import FEW_DEFINITIONS, caller_condition, expressions_of
from callvet.console.sentences.words import Words, Writer, label
from callvet.console.visit import Page, Paged, Refusal, Visit
from callvet.data.findings import Severity
from callvet.data.paths import EVERY
from callvet.loading.written import written_rules
from callvet.reading.text import squash


def matching_tools(visit: Visit) -> Paged[ToolRules]:
    """Those whose name or description holds every word of the search."""
    wanted = [squash(word) for word in visit.query("q")[:200].split()]
    tools = sorted(visit.rules.tools.values(), key=lambda tool: tool.name.casefold())
    texts = (squash(f"{tool.name} {tool.description}") if wanted else "" for tool in tools)
    return visit.paged(
        [tool for tool, text in zip(tools, texts, strict=True) if all(w in text for w in wanted)]
    )


def tool_of(visit: Visit, rules: RuleSet) -> ToolRules:
    if (tool := rules.tools.get(visit.request.path_params["tool"])) is None:
        raise Refusal(404, "ui_not_found")
    return tool


def tools(visit: Visit) -> Response:
    return visit.page("tools.html", section="rules", paged=matching_tools(visit))


def tool_rules(visit: Visit) -> Response:
    rules, writer = visit.rules, Writer(visit.language)
    tool = tool_of(visit, rules)
    explained = explain(rules, tool, visit.language)
    whole, *details = schemas.details(writer, tool.shape, with_type=False)
    return visit.page(
        "rules.html",
        tool=tool,
        callers=tool.when and caller_condition(rules, tool, visit.language),
        groups={
            severity: [e for e in explained if e.severity == severity] for severity in get_args(Severity)
        },
        few_definitions=FEW_DEFINITIONS,
        details=[_row(writer, tool, detail) for detail in details],
        whole=[writer.sentence(writer.demand(writer.say("whole_call"), [each])) for each in whole.demands],
        handling=list(_handling(writer, tool)),
    )


def _row(writer: Writer, tool: ToolRules, detail: schemas.Detail) -> dict[str, object]:
    path, default = detail.path, detail.shape.keyword("default")
    is_secret = tool.mask.for_approver("?", tuple(0 if step == EVERY else step for step in path)) != "?"
    sentences = [writer.sentence(writer.demand(Words(), detail.demands))] if detail.demands else []
    if default is not None and not is_secret:
        sentences.append(writer.say("default", value=writer.data(default)))
    return {
        "depth": min(len(path) - 1, 4),
        "label": None if path[-1] == EVERY else label(path[-1], detail.shape),
        "description": detail.shape.keyword("description") or "",
        "is_required": detail.is_required,
        "is_secret": is_secret,
        "demands": writer.join("sentences", sentences) or writer.say("anything"),
    }


def _handling(writer: Writer, tool: ToolRules) -> Iterator[Words]:
    yield writer.say("corrects" if tool.risk.correct else "never_corrects")
    yield writer.say(f"unknown_{tool.risk.unknown_arguments}")
    for path in tool.droppable if tool.risk.correct else ():
        yield writer.say("drops", field=schemas.subject(writer, tool.shape, path))
    if tool.risk.high and not (tool.risk.confirm or tool.releases_on_error):
        yield writer.say("repeat")
    if tool.field_rules:
        yield writer.say("skips")
    if any("context" in text for rule in written_rules(tool) for text in expressions_of(rule)):
        yield writer.say("system")


PAGES = [Page("GET", "/rules", "viewer", tools), Page("GET", "/rules/{tool:path}", "viewer", tool_rules)]
