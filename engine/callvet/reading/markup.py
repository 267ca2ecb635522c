"""Text that is not data: what is left of a model's own call markup, callvet's mask, and placeholders."""

import re
from collections.abc import Container

from callvet.reading.text import squash

# Markup that only a model writes.
_TOKEN = r"""
    <\|[\w"]{1,40}\|?> | <\w{1,40}\|>                   # Llama, Qwen, Harmony, Kimi, Gemma, Phi, Cohere
  | </?｜[\w▁]{1,40}｜[^<>]{0,200}>                      # DeepSeek
  | </?\|DSML\|[^<>]{0,200}>
  | \[/?(?:TOOL_CALLS|ARGS|CALL_ID|TOOL_RESULTS|INST)\] # Mistral
  | <ctrl\d\d> | <(?:start|end)_(?:of_turn|function_call|function_response)>    # Gemini, Gemma
  | </?(?:\w{1,20}:|longcat_)?(?:tool_(?:calls?|use|response)|TOOLCALL|use_mcp_tool     # Hermes, MiniMax, Seed
       |function_(?:calls?|results)|arg_(?:key|value))(?:\ \w+="[^"<>]{0,200}")?>       # Claude, Grok, GLM
  | <(?:\w{1,20}:)?invoke\ name="[^"<>]{0,200}">
  | <(?:function|parameter)=[^<>\s]{1,200}>             # Qwen Coder, Llama
"""
# Tags that models use, but so do XML and HTML. They are debris only where their other half is missing.
_TAG = r"""
    </(?:\w{1,20}:)?(?P<closes>parameters?|param|arguments?|invoke|function|think|s)>
  | <(?:\w{1,20}:)?(?P<opens>parameter|param|argument|function)\ name="[^"<>]{0,200}"(?:\ string="\w+")?>
  | <escape>
"""
# Markup inside quotes or backticks is only mentioned.
_QUOTED = r"""
    ```.*?``` | \"\"\".*?\"\"\" | `[^`\n]*` | (?<!\d)"[^"\n]*+(?<!name=)" | (?<!\w)'[^'\n]*'
"""
_MARKUP = re.compile(f"{_TOKEN}|{_TAG}", re.VERBOSE)
_UNQUOTED_MARKUP = re.compile(f"(?P<token>{_TOKEN})|(?P<tag>{_TAG})|{_QUOTED}", re.VERBOSE | re.DOTALL)
_ONLY_CLOSINGS = re.compile(r"(?:[\s},]|</[\w:]{1,60}>|commentary|analysis|final|assistant)*+\Z")
# The start of another argument or call, in the middle of a value that was never closed.
_NEXT_ARGUMENT = re.compile(
    r"""<[^<>\s]{0,30}(?:param|argument)\w*(?:=|\ name=")(?P<a>[^"<>]{1,200})
      | <\w{0,20}arg_key>(?P<b>[^<]{1,200})
      | (?:<\|"\|>|<escape>|<ctrl46>),\s*(?P<c>\w{1,200}):""",
    re.VERBOSE,
)
_NEXT_CALL = re.compile(r"\[TOOL_CALLS\](?:\[\{|[\w.-]{1,200}[\[{])")
_NEXT_MARKUP = re.compile(rf"\s*(?:{_TOKEN}|{_TAG})", re.VERBOSE)
_ANY_TAG = re.compile(r"<(/?)([\w:.-]{1,200})")
_AFTER_OWN_TAG = re.compile(r">\s*(?:<|\Z)")
_CHAT_TEMPLATE = re.compile(
    r"\s*(?:<\|im_start\|>(?:system|user)|<start_of_turn>user|<\|begin_of_text\|>|<s>\[INST)"
)

_MASK = re.compile(r"(?:(?:Bearer|Basic) )?\*\*\*|\w+://\S*(?::\*\*\*@|=\*\*\*(?![^&]))\S*")
_PLACEHOLDER = re.compile(r"(?:<<?|\$?\{\{?|\[)(?P<inside>[\w .-]+)(?:>>?|\}\}?|\])|(?ai:your)[_-][\w-]+")
_LONGEST_STAND_IN = 300

# All debris holds one of these, and most text does not. Both Python and JSON Schema read this pattern.
SIGN = re.compile(r"[<\[{]|\*\*\*|[Yy][Oo][Uu][Rr][_-]")


def holds_markup(key: str) -> bool:
    return _MARKUP.search(key) is not None


def stray_markup(text: str, field: str, keys: Container[str]) -> str | None:
    """Call markup at either end of a field's text, or where the text runs on into one of the call's other `keys`."""
    if ("<" not in text and "[" not in text) or _CHAT_TEMPLATE.match(text):
        return None
    return _own_closing_tag(text, field) or (
        _stray(text.strip(), field, keys) if _MARKUP.search(text) else None
    )


def _own_closing_tag(text: str, field: str) -> str | None:
    """`Done.</note>` in the field `note`, where it is the first tag and nothing but tags follow it."""
    tag = _ANY_TAG.search(text)
    if (
        tag
        and tag[1]
        and tag[2] == field
        and text[: tag.start()].strip()
        and _AFTER_OWN_TAG.match(text, tag.end())
    ):
        return f"</{field}>"
    return None


def _stray(text: str, field: str, keys: Container[str]) -> str | None:
    opened: dict[str, int] = {}  # by a tag's name, where it is first opened and last closed
    closed: dict[str, int] = {}
    for tag in _ANY_TAG.finditer(text):
        if tag[1]:
            closed[tag[2].rpartition(":")[2]] = tag.start()
        else:
            opened.setdefault(tag[2].rpartition(":")[2], tag.start())
    last = None
    for found in _UNQUOTED_MARKUP.finditer(text):
        if not (found["token"] or found["tag"]):
            continue
        start = found.start()
        named = _ANY_TAG.match(text, start)
        name = named[2].rpartition(":")[2] if named else ""
        unopened = found[0].startswith("</") and opened.get(name, len(text)) > start
        unclosed = closed.get(name.replace("arg_key", "arg_value"), -1) < start
        key = (argument := _NEXT_ARGUMENT.match(text, start)) and argument[argument.lastgroup or 0]
        if found["tag"] and not (unopened if found["closes"] else unclosed or (start == 0 and key == field)):
            continue
        runs_on = (
            (unopened and _NEXT_MARKUP.match(text, found.end()))
            or (unclosed and key and key in keys)
            or _NEXT_CALL.match(text, start)
        )
        if start == 0 or (
            runs_on and text[start - 1] not in " \t("
        ):  # after a space, it is a word of the prose
            return found[0]
        last = found
    return last[0] if last and _ONLY_CLOSINGS.match(text, last.end()) else None


def is_mask(text: str) -> bool:
    """Whether this is a secret as callvet shows it: `***` alone, or in a header or a URL."""
    return "***" in text and len(text) <= _LONGEST_STAND_IN and _MASK.fullmatch(text.strip()) is not None


def is_placeholder(text: str, field: str) -> bool:
    """Whether the whole text stands in for this field's value: `<order_id>`, `{{orderId}}`, `YOUR_ORDER_ID`."""
    found = _PLACEHOLDER.fullmatch(text.strip()) if len(text) <= _LONGEST_STAND_IN else None
    if not found or not (name := squash(field)):
        return False
    said = squash(found["inside"] or found[0])
    return said in (f"your{name}", f"your{name}here") or (said == name and found["inside"] is not None)
