"""The JSON Schema of a rule file: what the load checks, and what `callvet schema` gives to editors."""

from collections.abc import Mapping
from typing import Any, get_args

from callvet.data.findings import Status
from callvet.kinds.structural import Period
from callvet.wording import LANGUAGES

Json = dict[str, Any]


def _mapping(about: str, required: tuple[str, ...] = (), /, **properties: Json) -> Json:
    schema = {"type": "object", "description": about, "properties": properties, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def _named(about: str, value: Json | bool) -> Json:
    return {"type": "object", "description": about, "additionalProperties": value}


def _of(kind: str | list[str], about: str, **more: Any) -> Json:
    return {"type": kind, "description": about, **more}


def _choice(about: str, *options: str) -> Json:
    return {"enum": list(options), "description": about}


def _texts(about: str) -> Json:
    return _of(["array", "string"], about, items={"type": "string"})


def _by_language(about: str) -> Json:
    """One text, or a mapping with a text for each language."""
    texts = {language: {"type": "string", "minLength": 1} for language in LANGUAGES}
    return _of(["string", "object"], about, properties=texts, additionalProperties=False, minProperties=1)


def _expression(about: str) -> Json:
    return _of(["string", "boolean", "number"], about)


_RISK = {
    "correct": _of("boolean", "Whether repairs and fuzzy matches are applied, or only suggested."),
    "unknown_arguments": _choice(
        "What becomes of an argument that the schema lacks.", "reject", "drop", "allow"
    ),
    "confirm": _of("boolean", "Whether a person must approve every call."),
}
RULE_KEYS = {
    "id": _of("string", "The rule's name in verdicts, logs and examples.", minLength=1),
    "field": _of(
        ["string", "array"],
        "A path: contact.phone, or updates.*.value; or a list of paths.",
        minLength=1,
        items={"type": "string", "minLength": 1},
    ),
    "when": _expression("The rule applies only when this is true."),
    "message": _by_language("What to say, with {expression} holes; or one message per language.")
    | {"minLength": 1},
    "otherwise": _choice("What a failure does.", "reject", "warn", "confirm", "log"),
    "replace": _of("boolean", "Whether it takes the place of an earlier folder's rule with this id."),
    "export": _of("boolean", "false keeps the rule out of the definitions that the model is sent."),
}
# The kinds that are not made by a factory.
STRUCTURAL_KINDS = {
    "require": _expression("An expression that must be true."),
    "schema": _of("object", "More JSON Schema for the field."),
    "tool_call": _mapping(
        "The field names another tool, and perhaps its arguments.",
        name=_of("string", "The key that holds the tool's name (default: name)."),
        arguments=_of("string", "The key that holds its arguments (default: arguments)."),
        **{"except": _texts("Tools that may not be named.")},
    ),
    "budget": _mapping(
        "A cap on a running total. The rule needs an id.",
        ("max", "per"),
        max=_of(["number", "string"], "The cap: a number, or an expression such as values.x."),
        per=_choice("The calendar period, or the conversation.", *get_args(Period)),
        sum=_expression("What to add up. Without it, calls are counted."),
        by=_texts("Expressions; there is one total for each combination of their values."),
    ),
}
_CIRCUMSTANCES = {
    "context": _of("object", "The host's context."),
    "now": _of("string", "The time of the call."),
    "history": _of("array", "The conversation so far: {user}, and {tool, arguments, result, error}."),
    "lookups": _named("Canned answers, by a lookup's name or by a call such as find_order('W1').", True),
}
_CALL = {
    "arguments": _of(["object", "string", "null"], "The arguments, or JSON text."),
    "expect": _choice("The expected status.", *(status.value for status in Status)),
    "result": _of("object", "The expected arguments after corrections."),
    "rule": _of("string", "The id or kind of a rule that is expected to fire."),
    **_CIRCUMSTANCES,
}
_EXAMPLE = _mapping(
    "A call and the verdict that `callvet test` expects; or a sequence of them, as `calls`.",
    **_CALL,
    calls=_of(
        "array",
        "Calls that are made in order, and share their budgets.",
        minItems=1,
        items=_mapping(
            "A call, and the verdict that `callvet test` expects.",
            ("arguments", "expect"),
            tool=_of("string", "The tool that is called, if it is another."),
            **_CALL,
        ),
    ),
)
_SETTINGS = _mapping(
    "Settings for the whole folder.",
    timezone=_of("string", "An IANA name, such as Asia/Shanghai."),
    language=_choice("The language of built-in messages.", *LANGUAGES),
    context=_of("object", "The JSON Schema of the host's context."),
    caller=_texts("The context keys that say who is calling (default: user_id).") | {"minItems": 1},
    error_pattern=_of(
        "string", "A regular expression that is found in a tool's reply if it is an error.", minLength=1
    ),
    risk_levels=_named("Changes to the risk levels, and new ones.", _mapping("A risk level.", **_RISK)),
)
_TITLE = _by_language("What staff call it; or one title per language.")
_COLUMN = _mapping(
    "The header that staff see; or the header, a type and a default.",
    header=_of(["string", "number"], "The header (default: the column's name)."),
    type=_choice("What its cells hold (default: text).", "text", "number", "date", "boolean"),
    default=_of(
        ["string", "number", "boolean", "null"], "What a blank cell means. Without it, one is a mistake."
    ),
) | {"type": ["string", "number", "object"]}
_LIST = _mapping(
    "What engineers say about a staff list.",
    title=_TITLE,
    review=_of("boolean", "Whether a second person must publish an edit that is made in the console."),
    reveal=_of("boolean", "Whether the model may be shown the entries and their data."),
    min_entries=_of("integer", "A shorter list stops the load.", minimum=0),
    pattern=_of("string", "A regular expression that each entry must match whole."),
    sheet=_of(["string", "number"], "Which sheet of a workbook to read."),
    columns=_named("entry, aliases, from, until, and any other name for data that rules read.", _COLUMN),
)
_LIMIT = _mapping(
    "What engineers say about a value that staff edit.",
    title=_TITLE,
    min=_of("number", "The least that it may be set to."),
    max=_of("number", "The most that it may be set to."),
)


def file_schema(kinds: Mapping[str, Json] | None = None) -> Json:
    """The schema of a rule file.

    `kinds` has the schema of each rule kind's options. The load leaves it out, and checks options rule by rule.
    """
    rule = _mapping("One kind of rule, and how it applies.", **RULE_KEYS, **STRUCTURAL_KINDS, **(kinds or {}))
    rule["additionalProperties"] = kinds is None
    body = {
        "let": _named(
            "Names for expressions, each worked out at most once a call.", _expression("An expression.")
        ),
        "rules": _of("array", "The rules, in order.", items={"$ref": "#/definitions/rule"}),
    }
    tool = _mapping(
        "A tool and its rules.",
        description=_of("string", "What the model is told."),
        parameters=_of("object", "The JSON Schema of the arguments, unless it is imported."),
        risk=_of("string", "A risk level.", examples=["low", "medium", "high", "critical"]),
        **_RISK,
        when=_expression("The tool exists only for callers of whom this is true."),
        mode=_choice(
            "observe lets every call through, and records what enforcing would do.", "enforce", "observe"
        ),
        **body,
        sensitive=_texts("Paths whose values appear in no message or log."),
        any_text=_texts("Paths that may hold any text at all, even call markup or a placeholder."),
        drop_invalid_items=_texts("Arrays whose bad items are removed instead of sinking the call."),
        on_reject=_choice("What a Toolbox session does after a rejection.", "retry", "ask_user", "stop"),
        on_error=_choice("What becomes of its budgets when the tool fails.", "keep", "release"),
        examples=_of("array", "Calls for `callvet test`.", items=_EXAMPLE),
    )
    group = _mapping(
        "Rules for many tools.",
        ("tools",),
        tools=_texts("Names, or patterns such as cancel_*.") | {"minItems": 1},
        **body,
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "callvet rule file",
        **_mapping(
            "A callvet rule file.",
            settings=_SETTINGS,
            **{"import": _texts("JSON files of tool definitions, in any provider's format.")},
            values=_named("Constants, read as values.x.", True),
            lists=_named("Settings for the lists under lists/.", _LIST),
            limits=_named("Bounds for values, by the value's name.", _LIMIT),
            shared=_of("array", "Rules for many tools, run before each tool's own.", items=group),
            tools=_named("The tools, by name.", tool),
        ),
        "definitions": {"rule": rule},
    }
