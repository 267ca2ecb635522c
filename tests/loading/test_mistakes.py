"""Each mistake stops the load with one message, at its place, that names the cause."""

import pytest

from callvet import Engine, LoadError
from tests.support import obj, table, tool, write

HEAD = """\
settings: {timezone: Asia/Shanghai}
values: {cap: 5}
tools:
  t:
    parameters:
      type: object
      properties:
        city: {type: string, maxLength: 10}
        n: {type: number}
        flag: {type: boolean}
        tags: {type: array, items: {type: object, properties: {k: {type: string}}}}
        many: {type: array, items: {type: string}}
      required: [n]
"""


def mistakes(folder, files):
    write(folder, {"a.yaml": HEAD, "lists/cities.yaml": "- 北京\n", **files})
    with pytest.raises(LoadError) as caught:
        Engine(folder)
    return caught.value.diagnostics


def assert_one(diagnostics, place, words):
    assert len(diagnostics) == 1, diagnostics
    assert str(diagnostics[0]).startswith(f"{place}:")
    assert words in str(diagnostics[0])
    assert diagnostics[0].hint


@table(
    "rule, column, words",
    {
        "kind": ("{field: city, oneof: [a]}", 23, 'did you mean "one_of"'),
        "common key": ("{require: n > 0, wehn: n > 1}", 26, 'did you mean "when"'),
        "field key": ("{feild: city, one_of: [a]}", 10, 'did you mean "field"'),
        "option": ("{field: n, amount: {maxx: 5}}", 29, 'did you mean "max"'),
        "required option": ("{field: city, one_of: {lsit: cities}}", 32, 'did you mean "list"'),
        "fuzzy mode": ("{field: city, one_of: {list: cities, fuzzy: [typos]}}", 54, 'did you mean "typo"'),
        "otherwise": ("{require: n > 0, otherwise: warning}", 37, 'did you mean "warn"'),
        "list": ("{field: city, one_of: citeis}", 31, 'did you mean "cities"'),
        "field": ("{field: citty, one_of: [a]}", 17, 't has no argument "citty"'),
        "nested field": ("{field: tags.*.kk, one_of: [a]}", 17, 'tags.* has no key "kk"'),
        "field without its star": ("{field: tags.k, one_of: [a]}", 17, "use * for every item"),
        "value": ("{field: n, amount: {max: values.capp}}", 34, 'did you mean "cap"'),
        "no kind": ("{field: n}", 9, "does not say what to check"),
        "two kinds": ("{field: n, amount: {}, require: n > 0}", 32, "both amount and require"),
        "false": ("{field: n, amount: false}", 28, "cannot be switched off"),
        "no field": ("{amount: {}}", 9, "amount needs field"),
        "amount on a boolean": ("{field: flag, amount: {}}", 23, "which is true or false"),
        "one_of on an array": ("{field: many, one_of: [a]}", 23, "field: many.*"),
        "date on a number": ("{field: n, date: {}}", 26, "epoch"),
        "empty amounts": ("{field: n, amount: {min: 5, max: 1}}", 42, "no amount fits"),
        "text for a number": ("{field: n, amount: {max: 5k}}", 34, "must be a number"),
        "backward window": (
            "{field: city, date: {earliest: today, latest: 1 day ago}}",
            55,
            "before it starts",
        ),
        "bound": ("{field: city, date: {latest: next week}}", 38, "not a date"),
        "impossible bound": ("{field: city, date: {latest: 2026-13-01}}", 38, "not a date"),
        "weekday": ("{field: city, date: {weekdays: [mnd]}}", 40, "not a day of the week"),
        "entry that the schema refuses": (
            "{field: city, one_of: [a, much too long]}",
            35,
            "could never be used",
        ),
        "entry that is no number": ("{field: n, none_of: [1, a]}", 33, "could never be used"),
        "comma in a cap": ("{field: n, amount: {max: 50,000}}", 34, "write 50000"),
        "comma in a list": ("{field: n, one_of: [1,000]}", 29, "write 1000"),
        "full-width comma": ("{field: city, one_of: [a，b]}", 32, "would be one"),
        "repeated key": ("{field: n, amount: {max: 1, max: 2}}", 37, "defined twice"),
        "schema keyword": ("{field: many, schema: {maxItem: 2}}", 32, 'did you mean "maxItems"'),
        "schema keyword for another type": (
            "{field: many, schema: {maxLength: 2}}",
            32,
            "only applies to a string",
        ),
        "schema key": ("{field: tags.*, schema: {required: [kk]}}", 45, 'no key "kk"'),
        "schema key in a condition": ("{schema: {if: {required: [citty]}, then: {}}}", 35, '"city"'),
        "schema key in a branch": ("{schema: {allOf: [{not: {required: [citty]}}]}}", 45, '"city"'),
        "schema key that depends": ("{schema: {dependentRequired: {n: [citty]}}}", 43, '"city"'),
        "no field in the list": ("{field: [], one_of: [a]}", 17, "lists no path"),
        "one of two fields": ("{field: [city, cty], one_of: [a]}", 24, "cty"),
        "a date for a list": ("{field: city, date: {except: 2026-10-01}}", 38, "write [2026-10-01]"),
        "which end": ("{field: city, date: 30 days ahead}", 29, "{latest: 30 days ahead}"),
        "which bound": ("{field: n, amount: 5}", 28, "{max: 5}, {min: 5}"),
        "hole": ("{require: n > 0, message: 'Bad {citty}'}", 35, 'did you mean "city"'),
        "lone brace": ("{require: n > 0, message: 'Bad {city'}", 35, "without its partner"),
        "budget without id": ("{budget: {max: 5, per: day}}", 9, "needs an id"),
        "budget period": ("{id: b, budget: {max: 5, per: daily}}", 39, "minute, hour, day"),
        "excluded tool": ("{field: tags.*, tool_call: {name: k, except: [tt]}}", 55, 'no tool is named "tt"'),
    },
)
def test_rules(folder, rule, column, words):
    assert_one(
        mistakes(folder, {"a.yaml": f"{HEAD}    rules:\n      - {rule}\n"}), f"a.yaml:15:{column}", words
    )


@table(
    "text, line, words",
    {
        "tool key": ("    rule: []", 14, 'did you mean "rules"'),
        "risk": ("    risk: hihg", 14, 'did you mean "high"'),
        "yes is not true": ("    confirm: yes", 14, "write true or false"),
        "sensitive": ("    sensitive: [citty]", 14, 'did you mean "city"'),
        "drop from text": ("    drop_invalid_items: [city]", 14, "not an array"),
        "let hides an argument": ("    let: {n: 1}", 14, "cannot be a let name"),
        "bare when": ("    rules:\n      - require: n > 0\n        when:", 16, "when has no value"),
        "bare rules": ("    rules:", 14, "rules has no value"),
        "message with a brace": (
            "    rules:\n      - require: n > 0\n        message: {n} is bad",
            16,
            'message: "{n} is bad"',
        ),
        "message that is one hole": (
            "    rules:\n      - require: n > 0\n        message: {n}",
            16,
            "put quotes around it",
        ),
        "message with a colon": (
            "    rules:\n      - require: n > 0\n        message: Bad: {n}",
            16,
            "put quotes around it",
        ),
        "message with a hash": (
            "    rules:\n      - require: n > 0\n        message: Order #{n} is bad",
            16,
            "starts a comment",
        ),
        "expression with a quote": (
            "    rules:\n      - require: 'a' in many",
            15,
            "require: \"'a' in many\"",
        ),
        "missing dash": ("    rules:\n      - require: n > 0\n        require: n < 5", 16, "defined twice"),
        "same id": (
            "    rules:\n      - {id: a, require: n > 0}\n      - {id: a, require: n > 1}",
            16,
            "at a.yaml:15",
        ),
        "description with a hash": ("    description: Get order #123", 14, "starts a comment"),
        "argument's description": (
            "  u:\n    parameters:\n      description: Get order #123",
            16,
            "starts a comment",
        ),
        "key that a schema tests for": (
            "  u: {parameters: {properties: {city: {}}, if: {properties: {citty: {const: a}}}, then: {}}}",
            14,
            'did you mean "city"',
        ),
        "value that a schema rule tests for": (
            "  u:\n    parameters: {properties: {c: {enum: [high]}}}\n"
            "    rules: [{schema: {if: {properties: {c: {const: hihg}}}, then: {}}}]",
            16,
            'did you mean "high"',
        ),
        "value that one_of lacks": (
            "    rules:\n      - {when: city == 'pairs', require: n > 0}\n      - {field: city, one_of: [paris]}",
            15,
            'did you mean "paris"',
        ),
        "example": ("    examples: [{arguments: {}, expect: rejected}]", 14, 'did you mean "reject"'),
        "tab": ("\trisk: low", 14, "tab"),
        "full-width colon": ("    risk：low\n    confirm: true", 14, "write  risk: low"),
        "tight colon": ("    risk:low\n    confirm: true", 14, "write  risk: low"),
        "wide indent": ("\u3000\u3000risk: low", 14, "ordinary spaces"),
        "backslash": ('    description: "\\d"', 14, "single quotes"),
        "tag": ("    description: !!python/object:os.system x", 14, "tags are not allowed"),
        "second document": ("---\ntools: {}", 14, "second document"),
        "conflict": ("<<<<<<< HEAD\n    risk: low", 14, "merge conflict"),
        "unclosed": ("    sensitive: [city\n    risk: low", 14, "not closed"),
        "unknown tool": ("  u: {risk: low}", 14, "has no schema"),
        "bare tool": ("  u:", 14, "{} or []"),
        "array of arguments": ("  u: {parameters: {type: array}}", 14, "must be an object"),
        "keyword": ("  u: {parameters: {properties: {n: {maximun: 1}}}}", 14, 'did you mean "maximum"'),
        "format": ("  u: {parameters: {properties: {d: {format: dat}}}}", 14, 'did you mean "date"'),
        "type": ("  u: {parameters: {properties: {d: {type: strng}}}}", 14, 'did you mean "string"'),
        "nullable": ("  u: {parameters: {properties: {d: {nullable: true}}}}", 14, '[string, "null"]'),
        "required": (
            "  u: {parameters: {properties: {city: {}}, required: [citty]}}",
            14,
            'did you mean "city"',
        ),
        "enum of another type": (
            "  u: {parameters: {properties: {d: {type: string, enum: [1]}}}}",
            14,
            "quotes",
        ),
        "bad keyword value": ("  u: {parameters: {properties: {d: {minLength: a}}}}", 14, "not valid"),
        "bad pattern": ("  u: {parameters: {properties: {d: {pattern: (}}}}", 14, "not valid"),
        "properties as a list": ("  u: {parameters: {properties: [a]}}", 14, "not valid"),
        "top-level key": ("tool: {}", 14, 'did you mean "tools"'),
        "shared tool": ("shared: [{tools: [x_*], rules: []}]", 14, "no tool is named"),
        "star": ("shared:\n  - tools: [*]", 15, '"*"'),
        "list setting": ("lists: {citeis: {reveal: true}}", 14, 'did you mean "cities"'),
        "import": ("import: [gone.json]", 14, "does not exist"),
    },
)
def test_rule_files(folder, text, line, words):
    assert_one(mistakes(folder, {"a.yaml": f"{HEAD}{text}\n".encode()}), f"a.yaml:{line}", words)


@table(
    "text, line, words",
    {
        "full-width colon": ("- 北京\n- 上海：[魔都，沪]", 2, "write  - 上海: [魔都, 沪]"),
        "tight colon": ("- 上海:[魔都]", 1, "write  - 上海: [魔都]"),
        "full-width comma in aliases": ("- 上海: [魔都，沪]", 1, "one alias"),
        "aliases without brackets": ("- 上海: 魔都, 沪", 1, "write  - 上海: [魔都, 沪]"),
        "a name with a colon": ("- Star Wars: Andor", 1, 'write  - "Star Wars: Andor"'),
        "a name with an ampersand": ("- a\n- &Other Stories", 2, "quotes"),
        "a name that starts with a quote": ('- "Weird Al" Yankovic', 1, "single quotes"),
        "full-width brackets": ("- 上海: 【魔都】", 1, "write  - 上海: [魔都]"),
        "several on a line": ("- 北京、上海", 1, "would be one"),
        "plain comma": ("- 北京, 上海", 1, "would be one"),
        "comma at the end": ("- a\n- Paris,", 2, "would be one"),
        "no colon": ("- 上海 [魔都, 沪]", 1, "write  - 上海: [魔都, 沪]"),
        "no colon, full-width": ("- 上海【魔都】", 1, "write  - 上海: [魔都]"),
        "note with no space": ("- 北京# 首都", 1, "write  - 北京  # 首都"),
        "note after a full-width space": ("- 北京\u3000# 首都", 1, "write  - 北京  # 首都"),
        "full-width note": ("- Paris ＃首都", 1, "write  - Paris  # 首都"),
        "indented entry": ("- 北京\n  - 上海", 1, "joins"),
        "indented under aliases": ("- 上海: [沪]\n  北京: [京]", 2, "no dash"),
        "hash in a name": ("- Shop #12", 1, '"Shop #12"'),
        "hash first": ("- a\n- #W123", 2, '"#W123"'),
        "no space after the dash": ("- 北京\n-上海\n- 南京", 2, "write  - 上海"),
        "no dash": ("- 北京\n上海\n", 2, "dash and a space"),
        "no dashes": ("北京\n上海\n", 1, "dash and an ordinary space"),
        "full-width dash": ("- 北京\n－ 上海\n", 2, "write  - 上海"),
        "full-width space": ("- 北京\n-\u3000上海\n", 2, "ordinary spaces"),
        "curly quotes": ("- “北京”", 1, "write  - 北京"),
        "alias for two": ("- 上海: [沪]\n- 北京: [沪]", 2, "already an alias of"),
        "alias for two, in other case": ("- a: [SH]\n- b: [sh]", 2, "already an alias of"),
        "alias that is an entry": ("- 上海: [北京]\n- 北京", 1, "entry of its own"),
        "empty": ("", 1, "written []"),
        "only a comment": ("# none\n", 1, "written []"),
        "code fence": ("```yaml\n- a\n```", 1, "code fence"),
        "only a dash": ("-\n", 1, "written []"),
        "GBK": ("- a\n- 北京\n".encode("gbk"), 2, "as UTF-8"),
        "control character": ("- a\n- b\x07\n", 2, "control character"),
    },
)
def test_lists(folder, text, line, words):
    content = text if isinstance(text, bytes) else text.encode()
    assert_one(mistakes(folder, {"lists/cities.yaml": content}), f"lists/cities.yaml:{line}", words)


@table(
    "files, place, words",
    {
        "comma in a table": ({"v.yaml": "values: {caps: {CNY: 50,000}}"}, "v.yaml:1:22", "write 50000"),
        "comma in a value": ({"v.yaml": "values:\n  top: 50,000"}, "v.yaml:2:8", "not a number"),
        "wan": ({"v.yaml": "values:\n  top: 5万"}, "v.yaml:2:8", "not a number"),
        "full-width digits": ({"v.yaml": "values:\n  top: １００"}, "v.yaml:2:8", "not a number"),
        "letter O": ({"v.yaml": "values: {caps: {a: 1, b: 7OO}}"}, "v.yaml:1:26", "not a number"),
        "full-width colon": ({"v.yaml": "values:\n  top：100"}, "v.yaml:2:3", "full-width"),
        "several in one value": ({"v.yaml": "values: {out: [张三，李四]}"}, "v.yaml:1:16", "would be one"),
        "joined values": ({"v.yaml": "values:\n  out:\n  - a\n    - b"}, "v.yaml:3:5", "joins"),
        "full-width brackets": ({"v.yaml": "values:\n  out: 【张三，李四】"}, "v.yaml:2:8", "[张三, 李四]"),
        "text where a rule needs a number": (
            {
                "v.yaml": "values:\n  top: 5w",
                "b.yaml": "shared: [{tools: t, rules: [require: n < values.top]}]",
            },
            "v.yaml:2:8",
            "the rule at b.yaml:1",
        ),
        "risk level": (
            {"b.yaml": "settings: {risk_levels: {hihg: {confirm: true}}}"},
            "b.yaml:1:26",
            '"high"',
        ),
        "quotes in a text list": ({"lists/x.txt": 'a\n"Smith, Jones"'}, "lists/x.txt:2:1", "its own line"),
        "note in a text list": ({"lists/x.txt": "张三 # 骗子"}, "lists/x.txt:1:1", "its own line"),
        "value twice": ({"v.yaml": "values: {cap: 6}"}, "v.yaml:1:10", "at a.yaml:2"),
        "tool twice": ({"b.yaml": "tools: {t: {}}"}, "b.yaml:1:9", "at a.yaml:4"),
        "setting twice": ({"b.yaml": "settings: {timezone: UTC}"}, "b.yaml:1:12", "at a.yaml:1"),
        "list twice": ({"lists/cities.txt": "a"}, "lists/cities.yaml:1:1", "and lists/cities.txt are both"),
        "schema twice": (
            {"b.yaml": "import: t.json", "t.json": '[\n{"name": "t"}]'},
            "a.yaml:6:7",
            "at t.json:2",
        ),
        "time zone": ({"a.yaml": "settings: {timezone: Asia/Shangai}"}, "a.yaml:1:22", '"Asia/Shanghai"'),
        "no time zone": (
            {"a.yaml": "tools: {t: {parameters: {}, let: {d: today}}}"},
            "a.yaml:1:38",
            "timezone:",
        ),
        "empty rule file": ({"b.yaml": ""}, "b.yaml:1:1", "empty"),
        "list among the rule files": ({"b.yaml": "- a"}, "b.yaml:1:1", "must be"),
        "misspelt ending": ({"b.yaml.txt": "tools: {}"}, "b.yaml.txt:1:1", "rename it"),
        "empty text list": ({"lists/x.txt": "\n"}, "lists/x.txt:1:1", "written []"),
        "YAML in a text list": ({"lists/x.txt": "a\n- b"}, "lists/x.txt:2:1", "one plain entry"),
        "too few entries": (
            {"b.yaml": "lists: {cities: {min_entries: 2}}"},
            "lists/cities.yaml:1:1",
            "at least 2",
        ),
        "list pattern": (
            {"b.yaml": "lists: {cities: {pattern: '[a-z]+'}}"},
            "lists/cities.yaml:1:3",
            "must match",
        ),
        "broken JSON": (
            {"b.yaml": "import: t.json", "t.json": '[\n{"name": }]'},
            "t.json:2:10",
            "not valid JSON",
        ),
        "not a definition": (
            {"b.yaml": "import: t.json", "t.json": '[{"name": "u", "paramters": {}}]'},
            "t.json:1:1",
            "not a tool",
        ),
    },
)
def test_folders(folder, files, place, words):
    assert_one(mistakes(folder, files), place, words)


@table(
    "schema, condition, table, words",
    {
        "key": ("{enum: [CNY, USD]}", "x in values.v", "{CNY: 1, UDS: 2}", 'did you mean "USD"'),
        "key by brackets": (
            "{enum: [CNY, USD]}",
            "values.v[x] > 0",
            "{CNY: 1, usd: 2}",
            'did you mean "USD"',
        ),
        "key by get": ("{enum: [platinum]}", "get(values.v, x, 1) > 0", "{platnum: 2}", '"platinum"'),
        "item": ("{enum: [CNY, USD]}", "x not in values.v", "[UDS]", 'did you mean "USD"'),
        "number among text": ("{type: string}", "x not in values.v", "[A12, 12345]", "put quotes around it"),
        "date": ("{type: string, format: date}", "x <= values.v", "2026-6-1", "like 2026-06-01"),
        "date in a list": ("{type: string}", "date(x) not in lists.v", "[2026/10/2]", "like 2026-10-01"),
        "number in a list": ("{type: integer}", "x not in lists.v", "[1002, 1OO1]", "digits 0-9"),
        "entry": ("{enum: [CNY, USD]}", "x not in lists.v", "[UDS]", 'did you mean "USD"'),
    },
)
def test_what_an_expression_could_never_find(folder, schema, condition, table, words):
    rules = f"tools:\n u:\n  parameters: {{properties: {{x: {schema}}}, required: [x]}}\n"
    rules += f"  rules: [require: '{condition}']"
    name, text = ("lists/v.yaml", table) if "lists" in condition else ("v.yaml", f"values: {{v: {table}}}")
    assert_one(mistakes(folder, {"b.yaml": rules, name: text}), f"{name}:1", words)


def test_a_table_may_hold_more_than_a_field_takes(load):
    rule = {"require": "x in values.v and x in lists.v"}
    rules = tool(
        obj("x", x={"enum": ["USD", "P1", "SG", "AUD"]}), rule, values={"v": ["USD", "P0", "GS", "AED"]}
    )
    assert load(rules, {"lists/v.txt": "USD\nUDS\nP2"}).check("t", {"x": "USD"}).ok


def test_all_are_reported_at_once_in_order(folder):
    rules = "    risk: hihg\n    rules:\n      - {field: citty, one_of: cities}\n"
    rules += "      - {when: m > 1, require: n > 'a'}\n"
    found = mistakes(
        folder, {"a.yaml": HEAD + rules, "b.yaml": "values: [", "lists/x.yaml": "- a #1\n- b：c"}
    )
    assert [(d.file, d.line) for d in found] == [
        *(("a.yaml", line) for line in (14, 16, 17, 17)),
        ("b.yaml", 1),
        *(("lists/x.yaml", line) for line in (1, 2)),
    ]


def test_a_file_that_cannot_be_read_is_not_blamed_on_its_users(folder):
    rules = HEAD + "    rules: [{field: n, amount: {max: values.top}}, {field: city, one_of: cities}]"
    found = mistakes(folder, {"a.yaml": rules, "v.yaml": "values: {top: 1", "lists/cities.yaml": ""})
    assert [d.file for d in found] == ["lists/cities.yaml", "v.yaml"]


@pytest.mark.parametrize("rest", ["", "\n\tbroken"])
def test_messages_are_in_the_configured_language(folder, rest):
    found = mistakes(
        folder, {"a.yaml": f"settings:\n  language: zh{rest}", "lists/cities.yaml": "- 上海：[魔都]"}
    )
    assert "全角冒号" in found[-1].message and "\n  提示：请写成  - 上海: [魔都]" in str(found[-1])


def test_no_rules_is_a_mistake_even_with_definitions(folder):
    for _ in "missing", "empty":
        with pytest.raises(LoadError):
            Engine(folder, tools=[{"name": "t"}])
        folder.mkdir(exist_ok=True)
