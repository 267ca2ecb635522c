"""`seen`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, cast

from callvet.data.plugins import Call, Fail
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.expressions.values import Scope
from callvet.history import questions
from callvet.history.links import links
from callvet.history.questions import Source, names_a_tool
from callvet.kinds.protocol import Checker, Field, OptionError, rule
from callvet.wording import Phrase

_WORDS: dict[str, Source] = {"user": [], "results": ["*"]}


def _describe(options: Mapping[str, Any]) -> Iterator[Phrase]:
    written = [options["in"]] if isinstance(options["in"], str) else options["in"]
    sources = [
        Phrase(f"ui_rules_seen_{text}") if text in _WORDS else Phrase("ui_rules_seen_tool", name=text)
        for text in written
    ]
    yield Phrase("ui_rules_seen_links" if options["each"] else "ui_rules_seen", **{"in": sources})


@rule("seen", types=["string", "number"], describe=_describe)
def seen(field: Field, *, in_: str | list[str], each: Literal["link"] | None = None) -> Checker:
    """Require a value that the user or a tool's result has shown in this conversation."""
    written = [in_] if isinstance(in_, str) else in_
    sources = [_source(text, field.tools) for text in written]
    if not sources:
        raise OptionError(Phrase("seen_nowhere"), "in")
    if each and "string" not in field.types:
        raise OptionError(Phrase("seen_link_type", field=field.path), "each")
    advice = _advice(written)
    failure = Fail(Phrase(f"not_seen_{advice}", tools=_tool_names(sources)), code="not_seen")

    def check_value(value: Any, call: Call) -> Fail | None:
        scope = cast(Scope, call)
        if scope.ask_history(questions.seen, [sources, value, False]):
            return None
        others = scope.other_spellings(field.steps, value)
        return (
            None if any(scope.ask_history(questions.seen, [sources, v, False]) for v in others) else failure
        )

    def check_links(value: Any, call: Call) -> Fail | None:
        scope = cast(Scope, call)
        scope.ask_history(questions.seen, [[], "", True])  # with no history it fails alike, links or none
        for link in links(value) if isinstance(value, str) else ():
            if not scope.ask_history(questions.seen, [sources, link, True]):
                named = not scope.is_masked(field.steps, value)
                return Fail(
                    Phrase("link_not_seen" if named else "a_link_not_seen", link=quote(link)), code="not_seen"
                )
        return None

    return Checker(
        check_links if each else check_value,
        drops_empty=not each,
        reads_history=True,
        needs_user=not any(sources),
    )


def _source(text: str, tools: Collection[str]) -> Source:
    """A tool's name may itself hold dots, so the longest start that names a tool is the name."""
    if text in _WORDS:
        return _WORDS[text]
    steps = text.split(".")
    for size in range(len(steps), 0, -1):
        name, path = ".".join(steps[:size]), steps[size:]
        if all(path) and (names_a_tool(name, tools) or name == "results"):
            return ["*" if name == "results" and name not in tools else name, *path]
    hint = meant(steps[0].replace("*", ""), [*_WORDS, *tools])
    raise OptionError(Phrase("seen_source", name=quote(text), hint=hint), "in")


def _advice(written: list[str]) -> str:
    """Which sentence tells the model where the value may come from."""
    if set(written) == {"user"}:
        return "user"
    tools = "results" if "results" in written else "tools"
    return f"{tools}_or_user" if "user" in written else tools


def _tool_names(sources: list[Source]) -> list[str]:
    return list(dict.fromkeys(".".join(source) for source in sources if source))
