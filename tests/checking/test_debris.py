import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callvet import Engine
from callvet.checking import debris
from callvet.reading import markup
from tests.support import obj, outcome, table, tool

TEXTS = {"type": "array", "items": {"type": "string"}}
SCHEMA = obj(note="string", page="integer", order_id="string", meta={"type": "object"}, tag=TEXTS)
ENGINE = Engine(tools=[{"name": "t", "parameters": SCHEMA}])

DEBRIS = {
    "Claude": "Done.</parameter>\n</invoke>",
    "Claude, with a namespace": "Done.</ns:parameter>",
    "Claude, the field's own tag": "Done.</note>",
    "Claude, the field's tag and the next": "Done.</note>\n<page>3",
    "Claude, the next argument": 'Done.</parameter>\n<parameter name="other">3',
    "Claude, never closed": 'Done.\n<parameter name="page">3',
    "Claude, after quotes": 'He said "it\'s 27" wide"</parameter><parameter name="page">3',
    "Claude, after HTML": "<b>Done</b></parameter>",
    "Claude, at the start": '<parameter name="note">Done.</parameter>',
    "Claude, a whole call": '<invoke name="t"><parameter name="x">1</parameter></invoke>',
    "Hermes": "Done.\n</tool_call>\n",
    "Hermes, a whole call": '<tool_call>{"name": "t"}</tool_call>',
    "Hermes, after the JSON": 'Done."}}\n</tool_call>',
    "Qwen Coder": "Done.\n</parameter>\n</function>",
    "Qwen Coder, the next argument": "Done.\n<parameter=page>\n3",
    "Qwen": "Done.<|im_end|>",
    "thinking": "</think>Done.",
    "GLM": "Done.</arg_value>",
    "GLM, at the start": "<arg_value>Done.",
    "GLM, the next argument": "Done.</arg_value><arg_key>page</arg_key><arg_value>3",
    "GLM, never closed": "Done.<arg_key>page</arg_key><arg_value>3",
    "Gemma 4": '<|"|>porto<|"|>',
    "Gemma 4, the next argument": 'porto<|"|>,page:3',
    "Gemma 4, the end": "porto}<tool_call|>",
    "FunctionGemma": "porto<escape>}",
    "Gemini": "<ctrl46>porto",
    "Llama": "<|python_tag|>print(1)",
    "Llama, the end": "Done.<|eom_id|>",
    "Harmony": "Done.<|call|>",
    "Harmony, a channel": "Done.<|end|><|start|>assistant<|channel|>commentary",
    "Kimi": "Done.<|tool_call_end|><|tool_calls_section_end|>",
    "DeepSeek": "完成<｜tool▁call▁end｜>",
    "DeepSeek's DSML": '完成</｜DSML｜parameter>\n<｜DSML｜parameter name="page" string="false">3',
    "Mistral": "Done.[TOOL_CALLS]",
    "Mistral, the next call": 'Done.[TOOL_CALLS]t[ARGS]{"page": 3}',
    "Mistral, the end": "Done.</s>",
    "MiniMax": "Done.</minimax:tool_call>",
    "Grok": "Done.</xai:function_call>",
    "Cohere": "Done.<|END_ACTION|>",
    "Nemotron": "Done.</TOOLCALL>",
    "the field's tag after HTML": "<b>Done</b>.</note>",
    "the field's tag straight after HTML": "<p>Done.</p></note>\n",
    "the field's tag after generics": "List<String> x;</note>",
    "the field's tag after a comparison": "if a<b: pass</note>",
    "the field's tag once too often": "<note>a</note></note>",
    "the field's tag after a longer one": "<notes>a</notes></note>",
    "the field's tag after HTML, and the next": "<b>Done</b></note>\n<page>3</page>",
    "the field's tag and the JSON's end": 'Done.</note>"}',
    "before the JSON's end": 'Done</tool_call>"}',
    "before an array's end": "Done [1].</tool_call>]",
    "after a sentence and a space": "Done. </parameter>",
    "after a number and a space": "3 </parameter>",
    "two after a space": "Done </parameter> </invoke>",
    "the next argument after a space": 'Done. </parameter> <parameter name="page">3',
    "before a space and a sentence": "</think> The file is saved.",
    "before a space and a word": "<arg_value> porto",
    "an argument's tag before words": '<parameter name="note"> all is done',
    "a remark after the call": "Done.</tool_call>\nI have saved it.",
    "Harmony's next turn": "Done.<|end|><|start|>assistant<|channel|>final<|message|>I have written it.",
    "Harmony's next call": "Done.<|call|>commentary to=functions.t",
    "Qwen's next turn": "Done.<|im_end|>\n<|im_start|>user\nThanks",
    "Llama's next turn": "Done. <|eot_id|><|start_header_id|>user<|end_header_id|>\n\nThanks",
    "Gemma's next turn": "Done<end_of_turn>\n<start_of_turn>user\nThanks",
    "Phi's next turn": "Done.<|end|><|user|>Thanks",
    "DeepSeek's next turn": "完成<｜end▁of▁sentence｜><｜User｜>谢谢",
    "the mask": "***",
    "the mask in a header": "Bearer ***",
    "the mask in a URL": "postgres://app:***@db.example/shop",
}
DATA = {
    "HTML": "<p>Done <s>soon</s></p> <s>today</s>",
    "the field's name as a tag": "<note>Done.</note>",
    "a piece of a page": "<p>Done.</p></note></html>",
    "the field's name as a tag, with attributes": '<b>A</b><note id="1">Done.</note>',
    "a question": "what is <|endoftext|>",
    "a title": "Parser drops </tool_call>",
    "a title about the field's tag": "Parser drops </note>",
    "a sentence's subject": "<tool_call> tags are not parsed for Qwen",
    "a sentence's subject in Chinese": "<tool_call> 标签没有被解析",
    "a setting": "eos_token: </s>",
    "an assignment": "EOS = <|im_end|>",
    "a YAML list": "stop:\n  - <|im_end|>\n  - <|endoftext|>",
    "a list in brackets": "stop: [<|im_end|>]",
    "a string of two lines": 'prompt = "Hello\nthere<|im_end|>"',
    "a key to press": "press <escape>",
    "bras and kets": "|psi> =<phi|>",
    "a transcript": "It was sent:\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello",
    "a template's last part": "{question}<|im_end|>\n<|im_start|>assistant\nSure",
    "XML": '<parameter name="page">3</parameter>\n<parameter name="size">4</parameter>',
    "a comparison": "a < b | c > d",
    "an operator": "a <|> b",
    "a mention": "The parser trips on </tool_call> at times.",
    "a mention at the end": "The parser trips on `</tool_call>`",
    "a mention of two": "GLM writes </arg_value><arg_key> between arguments.",
    "a mention of an argument": 'It sends <parameter name="page"> twice.',
    "code": 'parts = text.split("a</arg_value><arg_key>")\nSTOP = ["</tool_call>"]',
    "a fence": "```\nx</arg_value><arg_key>page</arg_key>\n```",
    "JSON": '{"text": "Hello<|im_end|>"}',
    "a call shown in a document": 'Like so:\n<tool_call>\n{"name": "t"}\n</tool_call>\nThat is all.',
    "a chat template": "<|im_start|>user\n{{ question }}<|im_end|>\n<|im_start|>assistant\n",
    "a Jinja template": "{% for m in messages %}{{ m }}<|im_end|>{% endfor %}",
    "Markdown": "***Done***\n\n***",
    "a card's last digits": "**** 1234",
    "a template": "Dear {{note}},",
    "another field's placeholder": "<order_id>",
    "prose": "Your note",
    "the field's name": "note",
}


@pytest.fixture(params=[dict, json.dumps, repr], ids=["dict", "JSON", "Python"])
def check(request):
    return lambda arguments: outcome(ENGINE.check("t", request.param(arguments)))


@table("text", DEBRIS)
def test_debris_is_refused(check, text):
    assert check({"note": text}) == "note debris"


@table("text", DATA)
def test_what_only_mentions_it_passes(check, text):
    assert check({"note": text}) == {"note": text}


@pytest.mark.parametrize(
    "text",
    [
        "<order_id>",
        "<Order ID>",
        "{{order_id}}",
        " {{ orderId }}",
        "${ORDER_ID}",
        "{order_id}",
        "[order id]",
        "YOUR_ORDER_ID",
        "your-order-id-here",
        "<your order id>",
    ],
)
def test_a_placeholder_for_its_own_field(check, text):
    assert check({"order_id": text}) == "order_id debris"
    assert check({"meta": {"rows": [{"orderId": text}]}}) == "meta.rows.0.orderId debris"


@table(
    "sent, expected",
    {
        "an item": ({"tag": ["a", "<tag>"]}, "tag.1 debris"),
        "a key": ({"page</arg_key><arg_value>3": ""}, "page</arg_key><arg_value>3 debris"),
        "a key in an open object": ({"meta": {'<|"|>a': 1}}, 'meta.<|"|>a debris'),
        "in place of a type's problem": ({"page": "3</parameter>"}, "page debris"),
        "beside other problems": ({"page": "x", "note": "***"}, "page wrong_type; note debris"),
        "behind JSON escapes": ('{"note": "a\\u003c/tool_call\\u003e"}', "note debris"),
        "in an object sent as text": ({"meta": '{"a": "\\u002a**"}'}, "meta.a debris"),
        "under a key that is mended": ({"ORDER-ID": "<order_id>"}, "order_id debris"),
    },
)
@pytest.mark.parametrize("risk", ["low", "medium"])
def test_anywhere_in_a_call(load, risk, sent, expected):
    assert outcome(load(tool(SCHEMA, risk=risk)).check("t", sent)) == expected


def test_feedback_says_what_it_is():
    feedback = ENGINE.check(
        "t", {"note": "a</arg_value>", "order_id": "<order_id>", "tag": ["***"]}
    ).feedback()
    assert all(
        part in feedback for part in ("</arg_value>, which is tool-call", "placeholder", "hides a secret")
    )


@table("text", {name: text for name, text in DEBRIS.items() if "\n" not in text and "***" not in text})
def test_backticks_keep_a_mention_as_feedback_says(text):
    assert "`backticks`" in ENGINE.check("t", {"note": text}).feedback()
    assert ENGINE.check("t", {"note": f"`{text}`"}).ok


def test_fields_that_hold_any_text(load):
    engine = load(tool(SCHEMA, any_text=["note", "meta"]))
    sent = {"note": "a</tool_call>", "meta": {"<|end|>": ["***"]}}
    assert outcome(engine.check("t", sent)) == sent
    assert outcome(engine.check("t", sent | {"tag": ["***"]})) == "tag.0 debris"


def test_text_that_the_schema_or_a_list_offers(load):
    schema = obj(a={"enum": ["*", "***"]}, b="string", c={"type": "string", "default": "{c}"})
    sent = {"a": "***", "b": "***", "c": "{c}"}
    assert outcome(load(tool(schema, {"field": "b", "one_of": ["***"]})).check("t", sent)) == sent


def test_a_call_inside_a_call_goes_by_its_own_tool(load):
    rules = tool(SCHEMA, any_text=["note"])
    rules["tools"]["later"] = {
        "parameters": obj(call=obj(name="string", arguments={"type": "object"})),
        "rules": [{"field": "call", "tool_call": {"name": "name", "arguments": "arguments"}}],
    }
    sent = {"call": {"name": "t", "arguments": {"note": "***", "order_id": "***"}}}
    assert outcome(load(rules).check("later", sent)) == "call.arguments.order_id debris"


@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_an_ordinary_call_is_not_searched(monkeypatch, spell):
    monkeypatch.setattr(debris, "refuse", lambda run: 1 / 0)
    assert ENGINE.check("t", spell({"note": "Buy 2 TOYS", "tag": ["A", "b"], "meta": {"a": [{}]}})).ok


PIECES = [*"<>{}[]$*y \n\u3000", "***", "note", "YOUR_", "[ARGS]", "[/INST]", "[CALL_ID]", "</s>", "{note}"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
def test_the_quick_tests_never_hide_debris(text):
    found = (
        markup.is_mask(text) or markup.is_placeholder(text, "note") or markup.stray_markup(text, "note", ())
    )
    assert ENGINE.check("t", {"note": text}).ok == (not found)


@table(
    "schema, sent",
    {
        "untyped": ({}, {"a": [{"b": "***"}]}),
        "nullable": ({"anyOf": [obj(a="string"), {"type": "null"}]}, {"a": "***"}),
        "another branch's key": ({"anyOf": [obj(a="integer"), obj(b="string")]}, {"a": "***"}),
        "one or many": ({"anyOf": [{"type": "string"}, TEXTS]}, "***"),
        "a tuple": ({"type": "array", "prefixItems": [{"type": "string"}], "items": False}, ["***"]),
        "patterned keys": (obj(a="integer") | {"patternProperties": {"^b": {}}}, {"b": "***"}),
        "under a condition": (obj() | {"if": False, "then": obj(a="integer")}, {"a": "***"}),
        "recursive": (obj(a="string", x={"$ref": "#/properties/x"}), {"x": {"x": {"a": "***"}}}),
    },
)
def test_in_any_kind_of_schema(schema, sent):
    verdict = Engine(tools=[{"name": "t", "parameters": obj(x=schema)}]).check("t", {"x": sent})
    assert [problem.code for problem in verdict.problems] == ["debris"]


@pytest.mark.parametrize("text", ["<KEY>", "{{KEY}}", "a</KEY>", 'a\n<parameter name="top">3', "<城市>"])
def test_under_the_name_that_was_exported(text):
    engine = Engine(tools=[{"name": "t", "parameters": obj(**{"城市": "string", "$top": "integer"})}])
    key = engine.rules.tools["t"].shape.exported_keys["城市"]
    assert outcome(engine.check("t", {key: text.replace("KEY", key)})) == "城市 debris"
    assert engine.check("t", {key: "<b>北京</b>"}).ok
