"""Input past each limit, with its answer. The tests check the answers; benchmarks/limits.py times them."""

import json
from decimal import Decimal
from functools import reduce

RULES = """
tools:
  t:
    parameters:
      type: object
      properties:
        any: {}
        text: {type: string}
        slow: {type: string, pattern: '(a+)+$'}
        behind: {type: array, items: {not: {pattern: '[a-z]+(?=@)\\d'}}}
        counted: {type: string, pattern: 'a[ab]{1000}[cd]'}
        numbers: {anyOf: [{type: array, items: {type: integer}}, {type: "null"}]}
        words: {type: array, items: {type: string}}
        rows: {type: array, items: {type: object, properties: {n: {type: integer}}}}
        offers: {type: array, items: {type: integer}}
        pairs: {type: array}
        distinct: {type: array, uniqueItems: true}
        sealed: {properties: {a: {}}, unevaluatedProperties: false}
        name: {type: string}
        tree: {$ref: '#/$defs/tree'}
        loop: {$ref: '#/$defs/loop'}
        call: {type: object}
      $defs:
        tree:
          anyOf:
            - {type: object, properties: {next: {$ref: '#/$defs/tree'}, a: {type: integer}}, required: [a]}
            - {type: object, properties: {next: {$ref: '#/$defs/tree'}, b: {type: integer}}, required: [b]}
        loop: {type: integer, allOf: [{$ref: '#/$defs/loop'}]}
    drop_invalid_items: [offers]
    rules:
      - {field: words.*, one_of: [a, alphabet]}
      - {field: name, none_of: [a]}
      - {field: name, one_of: [b]}
      - {field: call, tool_call: {}}
      - {when: has(numbers), require: sum(numbers) >= 0}
      - {when: has(text), require: "not matches(text, '(a+)+$')"}
      - {when: has(pairs), require: 'all(a != b or true for a in pairs for b in pairs)'}
"""


def nested(depth, wrap, core=1):
    return reduce(lambda inner, _: wrap(inner), range(depth), core)


def cyclic():
    value = {}
    value["any"] = [value]
    return value


CALLS = {
    "100 MB of text": (lambda: json.dumps({"text": "x" * 10**8}), "too_big"),
    "100 MB in a dict": (lambda: {"text": "x" * 10**8}, "too_big"),
    "4 MiB of Chinese": (lambda: json.dumps({"text": "北" * 1_500_000}, ensure_ascii=False), "too_big"),
    "65 levels": (lambda: json.dumps({"any": nested(64, lambda x: [x])}), "too_big"),
    "100,000 levels of text": (lambda: '{"any": ' + "[" * 10**5 + "]" * 10**5 + "}", "too_big"),
    "100,000 levels of objects": (lambda: {"any": nested(10**5, lambda x: [x])}, "too_big"),
    "100,000 levels inside a string": (lambda: {"words": "[" * 10**5}, "too_big"),
    "a cycle": (cyclic, "too_big"),
    "2^60 shared lists": (lambda: {"any": nested(60, lambda x: [x, x])}, "too_big"),
    "a set": (lambda: {"any": {1}}, "invalid_json"),
    "a key that is not text": (lambda: {"any": {1: 2}}, "invalid_json"),
    "an object": (lambda: object(), "invalid_json"),
    "a signalling NaN": (lambda: {"any": Decimal("sNaN")}, "invalid_json"),
    "9,000 digits": (lambda: '{"any": ' + "9" * 9000 + "}", "too_big"),
    "9,000 decimals": (lambda: '{"any": 0.' + "1" * 9000 + "}", "too_big"),
    "4 million digits": (lambda: '{"any": ' + "9" * 4_000_000 + "}", "too_big"),
    "a 9,000-digit int": (lambda: {"any": 10**9000}, "too_big"),
    "9,000 digits for an integer": (lambda: {"numbers": ["9" * 9000]}, "wrong_type"),
    "(a+)+$": (lambda: {"slow": "a" * 100_000 + "!"}, "wrong_format"),
    "lookaround on 300 KB, under not": (lambda: {"behind": ["a" * 300_000]}, "too_big"),
    "lookaround on 4,000 items": (lambda: {"behind": ["a" * 1000] * 4000}, "too_big"),
    "a long count on 4 MB": (lambda: {"counted": "ab" * 2_000_000}, "too_big"),
    "200,000 bad items": (lambda: json.dumps({"numbers": ["x"] * 200_000}), "too_big"),
    "200,000 items to mend": (lambda: json.dumps({"numbers": ["1"] * 200_000}), "too_big"),
    "200,000 whole floats": (lambda: json.dumps({"numbers": [1.0] * 200_000}), "too_big"),
    "200,000 items that a rule refuses": (
        lambda: json.dumps({"words": [f"alpha{chr(97 + n % 26)}et{n}" for n in range(200_000)]}),
        "too_big",
    ),
    "200,000 items to drop": (lambda: json.dumps({"offers": ["x"] * 200_000}), "too_big"),
    "200,000 unknown keys": (lambda: json.dumps({f"k{n}": 1 for n in range(200_000)}), "too_big"),
    "200,000 unknown keys in rows": (lambda: {"rows": [{f"k{n}": 1} for n in range(200_000)]}, "too_big"),
    "200,000 unevaluated keys": (lambda: {"sealed": {f"k{n}": 1 for n in range(200_000)}}, "too_big"),
    "100,000 huge integers": (lambda: {"distinct": [10**30 + n for n in range(10**5)]}, "too_big"),
    "a million combining marks": (lambda: {"name": "a" + "\u0301\u0316" * 500_000}, "blocked"),
    "a million quotes": (lambda: "{'a': " + "\\'" * 10**6, "truncated"),
    "a million strings to repair": (lambda: "{'any': [" + "''," * 1_100_000 + "]}", "too_big"),
    "a loop in a loop": (lambda: {"pairs": list(range(20_000))}, "too_big"),
    "a recursive union, 60 deep": (
        lambda: {"tree": nested(60, lambda x: {"next": x, "a": 1, "b": 1})},
        "wrong_type",
    ),
    "a $ref to itself": (lambda: {"loop": "x"}, "wrong_type"),
    "tool calls in tool calls": (
        lambda: nested(20, lambda x: {"call": {"name": "t", "arguments": x}}, {}),
        "too_big",
    ),
}

FILES = {
    "a 17 MiB file": (lambda: "#" * 17 * 2**20, "larger than 16 MiB"),
    "7 million values": (lambda: "values: {a: [" + "1," * 7_000_000 + "]}", "more than 1,000,000 values"),
    "an alias bomb": (
        lambda: (
            "values:\n  a0: &a0 [x]\n"
            + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
        ),
        "more than 1,000,000",
    ),
    "a merge bomb": (
        lambda: (
            "values:\n  a0: &a0 {x: 1}\n"
            + "".join(f"  a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
        ),
        "more than 1,000,000",
    ),
    "a cyclic alias": (lambda: "values: &a {b: *a}", "inside itself"),
    "500 brackets": (lambda: "values: {a: " + "[" * 500 + "]" * 500 + "}", "100 levels"),
    "100,000 brackets": (lambda: "values: " + "[" * 10**5, "100 levels"),
    "100,000 dashes": (lambda: "- " * 10**5, "100 levels"),
    "depth by aliases": (
        lambda: "values:\n  a0: &a0 []\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(900)),
        "100 levels",
    ),
}
