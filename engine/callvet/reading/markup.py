"""Text that is not data: what is left of a model's own call markup, callvet's mask, and placeholders."""

import re
from collections.abc import Container

from callvet.reading.chinese import HAN
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import squash

# Markup that only a model writes.
_TOKEN = r"""
    <\|[\w"]{1,40}\|>                                   # Llama, Qwen, Harmony, Kimi, Phi, Cohere
  | <\|(?:tool\w{0,20}|turn|channel|image|audio|")> | <(?:tool\w{0,20}|turn|channel|image|audio)\|>     # Gemma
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
_MARKUP = lazy_pattern(f"{_TOKEN}|{_TAG}", re.VERBOSE)
_UNQUOTED_MARKUP = lazy_pattern(f"(?P<token>{_TOKEN})|(?P<tag>{_TAG})|{_QUOTED}", re.VERBOSE | re.DOTALL)
_ONLY_CLOSINGS = lazy_pattern(r"(?:[\s},\]\"]|</[\w:]{1,60}>|commentary|analysis|final|assistant)*+\Z")
# The start of another argument or call, in the middle of a value that was never closed.
_NEXT_ARGUMENT = lazy_pattern(
    r"""<[^<>\s]{0,30}(?:param|argument)\w*(?:=|\ name=")(?P<a>[^"<>]{1,200})
      | <\w{0,20}arg_key>(?P<b>[^<]{1,200})
      | (?:<\|"\|>|<escape>|<ctrl46>),\s*(?P<c>\w{1,200}):""",
    re.VERBOSE,
)
_NEXT_CALL = lazy_pattern(r"\[TOOL_CALLS\](?:\[\{|[\w.-]{1,200}[\[{])")
_NEXT_MARKUP = lazy_pattern(rf"\s*(?:{_TOKEN}|{_TAG})", re.VERBOSE)
# The end of the model's turn, and the start of another.
_ENDS_TURN = lazy_pattern(r"end|eo[mst]|call\||return|<turn\|", re.IGNORECASE)
_NEXT_TURN = lazy_pattern(
    r"""(?:\s*<\|\w{1,40}\|>){0,2}?\s*
    (?: (?:<\|(?:im_start|start|start_header_id|header_start)\|>|<start_of_turn>|<\|turn>)\s*[a-z]
      | <[|｜](?i:(?:im_)?(?:user|assistant|system)|observation|channel|start_of_turn_token)[|｜]>
      | (?:commentary|analysis|assistant)\ to=
    )""",
    re.VERBOSE,
)
_TEMPLATE_SLOT = lazy_pattern(r"\{[{%]|\{\w{1,60}\}")
# What stands before or after a token that is a word of a sentence.
_WORD_BEFORE = lazy_pattern(r"(?:[^\W\d_]\d{0,4}|[:=,-]) \Z")
_WORDS_AFTER = lazy_pattern(rf" (?:[a-z]+ \w|[{HAN}]{{4}})")
_SENTENCE_ENDS = tuple(".!?。！？")
_LONGEST_LEAD = 8  # characters before a token that are searched for a word or a sentence's end
_ANY_TAG = lazy_pattern(r"<(/?)([\w:.-]{1,200})")
_AFTER_OWN_TAG = lazy_pattern(r"\s*<(?P<closing>/?)(?P<name>[^<>\s]{0,200})|[\s},\]\"]*+\Z")
_CHAT_TEMPLATE = lazy_pattern(
    r"\s*(?:<\|im_start\|>(?:system|user)|<start_of_turn>user|<\|begin_of_text\|>|<s>\[INST)"
)

_MASK = lazy_pattern(r"(?:(?:Bearer|Basic) )?\*\*\*|\w+://\S*(?::\*\*\*@|=\*\*\*(?![^&]))\S*")
_PLACEHOLDER = lazy_pattern(r"(?:<<?|\$?\{\{?|\[)(?P<inside>[\w .-]+)(?:>>?|\}\}?|\])|(?ai:your)[_-][\w-]+")
_LONGEST_STAND_IN = 300

# All debris holds one of these, and most text does not. Both Python and JSON Schema read this pattern.
SIGN = lazy_pattern(r"[<\[{]|\*\*\*|[Yy][Oo][Uu][Rr][_-]")


def holds_markup(key: str) -> bool:
    return _MARKUP.search(key) is not None


def stray_markup(text: str, field: str, keys: Container[str]) -> str | None:
    """Call markup at either end of a field's text, or where the text runs on into one of the call's other `keys`."""
    if ("<" not in text and "[" not in text) or _CHAT_TEMPLATE.match(text):
        return None
    return _own_closing_tag(text, field, keys) or (
        _stray(text.strip(), field, keys) if _MARKUP.search(text) else None
    )


def _own_closing_tag(text: str, field: str, keys: Container[str]) -> str | None:
    """`Done.</note>` in the field `note`: never opened, and followed by nothing or by the call's other tags."""
    tag = f"</{field}>"
    start = text.rfind(tag)
    if start < 0 or not (after := _AFTER_OWN_TAG.match(text, start + len(tag))):
        return None
    lead = text[:start]
    opened = sum(lead.count(f"<{field}{end}") for end in "> \t\r\n")
    if not lead.strip() or opened > lead.count(tag):
        return None
    if after["name"] is None:
        return tag if _ends_value(text, start, start + len(tag)) else None
    # After other tags, this may be a piece of a page, such as `</p></body></html>`.
    return tag if not _ANY_TAG.search(lead) or (not after["closing"] and after["name"] in keys) else None


def _ends_value(text: str, start: int, end: int) -> bool:
    """Whether only the call's own closing marks follow this markup, and it is not a sentence's last word."""
    if not _ONLY_CLOSINGS.match(text, end):
        return False
    lead, rest = text[:start], text[end:].strip()
    if not rest:
        return not _WORD_BEFORE.search(lead[-_LONGEST_LEAD:])
    in_list, in_quotes = lead.count("[") > lead.count("]"), (lead.count('"') - lead.count('\\"')) % 2
    return not (("]" in rest and in_list) or (rest[0] == '"' and in_quotes))


def _stray(text: str, field: str, keys: Container[str]) -> str | None:
    """The first piece of markup that starts the text, ends it, or leads into more of the model's output."""
    opened: dict[str, int] = {}  # where each tag is first opened, by its name
    closed: dict[str, int] = {}  # where it is last closed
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
        ends_sentence = text[max(start - _LONGEST_LEAD, 0) : start].rstrip(" ").endswith(_SENTENCE_ENDS)
        runs_on = (
            (unopened and _NEXT_MARKUP.match(text, found.end()))
            or (unopened and found["token"] and ends_sentence and text.startswith("\n", found.end()))
            or (unclosed and key and key in keys)
            or _NEXT_CALL.match(text, start)
            or (last is None and _starts_another_turn(text, found))
        )
        if start == 0:
            if key or not _WORDS_AFTER.match(text, found.end()):
                return found[0]
        elif runs_on and (ends_sentence or text[start - 1] not in " \t("):  # else it is a word of the prose
            return found[0]
        last = found
    return last[0] if last and _ends_value(text, *last.span()) else None


def _starts_another_turn(text: str, first: re.Match[str]) -> bool:
    """Whether the text's first token ends a turn that it never began, and another follows. A template may do so."""
    return bool(
        _ENDS_TURN.search(first[0])
        and _NEXT_TURN.match(text, first.end())
        and not _TEMPLATE_SLOT.search(text, 0, first.start())
    )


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
