"""Try a call: a form made from a tool's schema, and what the rules would make of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from starlette.responses import Response

from callvet.checking.decision import Finding
from callvet.checking.ruleset import FieldCheck, RuleSet, ToolRules
from callvet.console.exact_values import shown
from callvet.console.forms.call import CallForm
from callvet.console.forms.inputs import Input
from callvet.console.pages.rules import matching_tools, tool_of
from callvet.console.sentences import rule_sentence
from callvet.console.sentences.rules import caller_condition
from callvet.console.sentences.words import Words, Writer, path_label, words
from callvet.console.trial import Trial, reads_real_data, try_call
from callvet.console.visit import Page, Visit
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.findings import Correction, Problem
from callvet.data.request import Request
from callvet.kinds.structural import Budget

_MOST_SUGGESTED = 300


class Remark(NamedTuple):
    """One thing that the rules said."""

    at: str  # the name of the input
    place: str
    text: str
    kind: str  # a problem's severity, or `corrected`
    rule: Words  # empty if no rule of the author's said it


def tools(visit: Visit) -> Response:
    return visit.page("tools.html", section="try", paged=matching_tools(visit))


def form(visit: Visit) -> Response:
    has_draft = visit.console.draft_size(visit.user) > 0
    wants_draft = (visit.field("against") or visit.query("against")) == "draft"
    is_trying = visit.request.method == "POST" and not (visit.field("add") or visit.field("remove"))
    rules = visit.console.draft_rules(visit.user) if wants_draft and is_trying else visit.rules
    tool = tool_of(visit, rules or visit.rules)
    if reads_real_data(rules or visit.rules, tool) and not visit.user.may("editor"):
        return visit.page("try_call.html", 403, tool=tool, call=None)
    call = CallForm(rules or visit.rules, tool, visit.field)
    result, obstacle = None, ""
    if rules is None:
        obstacle = "bad_draft" if has_draft else "no_draft"
    elif is_trying and not call.is_readable:
        obstacle = "unreadable"
    elif is_trying:
        request = Request(tool.name, call.arguments.as_json() or "{}", call.context_data(), call.now)
        trial = try_call(rules, request, visit.console.engine.state, visit.language)
        result = _Result(visit, rules, tool, call, trial)
    return visit.page(
        "try_call.html",
        tool=tool,
        call=call,
        result=result,
        obstacle=obstacle,
        has_draft=has_draft,
        wants_draft=wants_draft,
        entries=_entries(tool, call),
        data=Writer(visit.language).data,
    )


def _entries(tool: ToolRules, call: CallForm) -> dict[str, list[str]]:
    """By input, the entries of the short list that its value must be on, for the browser to offer."""
    lists = [
        (rule.field, list(allowed.names))
        for rule in tool.field_rules
        if isinstance(rule.body, FieldCheck) and (allowed := rule.body.checker.allowed)
        if len(allowed) <= _MOST_SUGGESTED
    ]
    inputs = [each for each in call.arguments.walk() if each.kind == "text" and not each.is_secret]
    return {each.name: names for each in inputs for field, names in lists if paths.fits(each.path, field)}


class _Result:
    """A trial in the reader's words."""

    def __init__(self, visit: Visit, rules: RuleSet, tool: ToolRules, call: CallForm, trial: Trial) -> None:
        self._say, self._rules, self._tool, self._call = visit.say, rules, tool, call
        self._writer = Writer(visit.language)
        self._sentences: dict[tuple[str, str], Words] = {}
        verdict, decision = trial.verdict, trial.decision
        self.outcome = _outcome(trial)
        self.is_observed = rules.observes(tool.name) and self.outcome != "hidden"
        self.callers = caller_condition(rules, tool, visit.language) if self.outcome == "hidden" else None
        self.remarks = [] if self.callers else [*map(self._problem, decision.findings, verdict.problems)]
        changed = (change.path for change in decision.changes)
        self.remarks += map(self._correction, changed, verdict.corrections)
        self.unchecked = [self._rule(name, rule) for name, rule in trial.unchecked]
        self.budgets = list(self._budgets(trial))
        self.notes = [self._say(f"ui_try_note_{key}") for key in self._notes(trial)]
        masked = verdict.to_dict()
        arguments = masked["arguments"] or masked["proposed"]
        self.arguments = shown(arguments, tool.shape) if arguments and not self.is_observed else None
        self.feedback = "" if self.is_observed else verdict.feedback()

    def at(self, found: Input) -> list[Remark]:
        """Each text once, since two rules on one field may say the same."""
        return list({(each.text, each.kind): each for each in self.remarks if each.at == found.name}.values())

    def _remark(self, path: paths.Path, text: str, kind: str, rule: Words) -> Remark:
        found = self._call.arguments.at(path)
        return Remark(found.name, path_label(self._tool.shape, found.path), text, kind, rule)

    def _problem(self, finding: Finding, problem: Problem) -> Remark:
        rule, path = finding.rule, finding.path
        if rule and not path and rule in self._tool.rules and len(read := set(rule.arguments)) == 1:
            path = paths.parse(read.pop())[:1]  # a rule with no field, which reads only this one
        owners = [self._tool, *self._rules.tools.values()] if rule else []
        owner = next((t for t in owners if any(rule and r.source == rule.source for r in t.rules)), None)
        sentence = self._rule(owner.name, problem.rule) if owner else Words()
        return self._remark(path, problem.user_message, problem.severity, sentence)

    def _correction(self, path: paths.Path, correction: Correction) -> Remark:
        before, after = (str(self._writer.data(each)) for each in (correction.before, correction.after))
        key = "ui_try_removed" if correction.after is None else "ui_try_corrected"
        return self._remark(path, self._say(key, before=before, after=after), "corrected", Words())

    def _rule(self, tool: str, name: str) -> Words:
        if (tool, name) not in self._sentences:
            owner, language = self._rules.tools[tool], self._writer.language
            self._sentences[tool, name] = rule_sentence(self._rules, owner, name, language)
        return self._sentences[tool, name]

    def _budgets(self, trial: Trial) -> Iterator[Words]:
        for (rule, spend), total in trial.used or ():
            numbers: dict[str, Any] = {"used": total, "cap": spend.cap, "amount": spend.amount}
            is_new = isinstance(rule.body, Budget) and rule.body.per == "conversation"
            text = self._say(
                "ui_try_budget_conversation" if is_new else "ui_try_budget",
                **{name: f"{number.normalize():,f}" for name, number in numbers.items()},
            )
            yield self._writer.join("sentences", [self._rule(self._tool.name, rule.name), words(text)])

    def _notes(self, trial: Trial) -> Iterator[str]:
        decision, tool = trial.decision, self._tool
        if self.outcome == "failed" and any(each.is_blank for each in self._call.read_context):
            yield "context"
        if self.outcome == "reject" and (tool.requirements or tool.budgets):
            yield "more"
        if decision.answers:
            yield "lookups"
        if trial.used is None:
            yield "store"
        elif trial.used and self._call.day:
            yield "old_totals"
        if self.outcome == "confirm":
            yield "approval"


def _outcome(trial: Trial) -> str:
    verdict = trial.verdict
    refusals = {problem.code for problem in verdict.problems if problem.severity == "reject"}
    if trial.decision.known_tool is None:
        return "hidden"
    if refusals and refusals <= FAILURES:
        return "failed"
    return "partly" if verdict.ok and (trial.unchecked or trial.used is None) else verdict.status.value


PAGES = [
    Page("GET", "/try", "viewer", tools),
    Page("GET", "/try/{tool:path}", "viewer", form),
    Page("POST", "/try/{tool:path}", "viewer", form),
]
