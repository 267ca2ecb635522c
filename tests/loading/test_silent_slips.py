"""What staff save either works as they meant it, or is a mistake in their own file."""

import json

import pytest

from callvet import Engine, LoadError
from callvet.cli import changes
from callvet.loading.loader import Loader
from callvet.traffic import aliases
from tests.sheets import ALLOW, BLOCK, HEADERS, PAY, as_csv, as_xlsx, payees, rows_of, the_mistake
from tests.support import DATA, callvet, needs_data, obj, outcome, rows, table, tool, write

FROZEN = {"lists/frozen.txt": "GZ-3003\n"}


def pay(engine, payee):
    return engine.check("t", {"payee": payee, "amount": 1})


@table(
    "name, words",
    {
        "another kind": ("frozen.csv", "are both the list"),
        "in a folder": ("new/frozen.txt", "are both the list"),
        "two endings": ("frozen.txt.txt", "new version of lists/frozen.txt"),
        "download": ("frozen (1).txt", "new version"),
        "copy": ("frozen - Copy.txt", "new version"),
        "Chinese copy": ("frozen - 副本.csv", "new version"),
        "copy of": ("Copy of frozen.txt", "new version"),
        "capital": ("Frozen_2026.txt", "new version"),
        "copy in a folder": ("new/frozen2.txt", "new version"),
        "old Excel": ("frozen.xls", "not read"),
        "Word": ("名单.docx", "not read"),
        "no ending": ("frozen", "not read"),
        "JSON": ("more.json", "not read"),
    },
)
def test_a_file_that_would_not_be_read(load, name, words):
    found = the_mistake(load, tool(PAY, BLOCK), {**FROZEN, f"lists/{name}": "BJ-2002\n"})
    assert f"lists/{name}" in found and found.startswith("lists/") and words in found


def test_a_list_that_is_only_there_in_another_kind(load):
    assert the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.xls": "x"}).startswith("lists/frozen.xls:")


def test_what_is_passed_over(load):
    names = ["~$frozen.xlsx", ".~lock.frozen.csv#", "frozen.txt~", "frozen.txt.bak", "frozen.tmp", "A1B2C3D4"]
    names += ["README", "README.md", "readme.txt", "README.zh.md", "Thumbs.db", "desktop.ini", ".DS_Store"]
    engine = load(tool(PAY, BLOCK), FROZEN | {f"lists/{name}": b"\xff" for name in names})
    assert list(engine.rules.lists) == ["frozen"] and engine.status.unused == ()


def test_an_import_may_lie_among_the_lists(load, folder):
    engine = load(
        "import: lists/t.json\ntools: {t: {}}", {"lists/t.json": [{"name": "t", "parameters": PAY}]}
    )
    assert pay(engine, "a").ok and engine.reload()


def test_what_no_rule_uses_is_named(load, folder):
    rules = tool(
        PAY,
        BLOCK,
        {"require": "payee != values.a and payee not in lists['by name']", "message": "{values.b}"},
        {"field": "amount", "amount": {"max": "values.c"}},
        values={"a": "x", "b": 1, "c": 5, "idle": 1, "in_let": 2},
        lists={"frozen_2025": {}},
        let={"never_used": "values.in_let"},
    )
    engine = load(rules, FROZEN | {f"lists/{name}.txt": "z" for name in ("by name", "spare", "frozen_2025")})
    expected = ['"frozen_2025"', '"spare"', '"idle"', '"in_let"']
    for _ in "loaded", "reloaded with the rules kept":
        assert [d.message.split()[5].rstrip(",") for d in engine.status.unused] == expected
        write(folder, {"lists/spare.txt": "y"})
        assert engine.reload()
    done = callvet("test", folder)
    assert done.returncode == 0 and 'lists/spare.txt:1:1: no rule uses the list "spare"' in done.stdout


SLIPS = {
    "BJ-2002（冻结）": "BJ-2002",
    "BJ-2002 (Acme)": "BJ-2002",
    "BJ-2002冻结": "BJ-2002",
    "BJ-2002 Acme Ltd": "BJ-2002",
    "BJ-2002 - fraud": "BJ-2002",
    "BJ-2002 北京贸易": "BJ-2002",
    "冻结：BJ-2002": "BJ-2002",
    "Acme (BJ-2002)": "BJ-2002",
    "1. BJ-2002": "BJ-2002",
    "1.BJ-2002": "BJ-2002",
    "2) Acme Ltd": "Acme Ltd",
    "（3）张三": "张三",
    "1、张三": "张三",
    "• BJ-2002": "BJ-2002",
    "·张三": "张三",
    "* Acme Ltd": "Acme Ltd",
    "-BJ-2002": "BJ-2002",
    "“BJ-2002”": "BJ-2002",
    "‘Acme Ltd’": "Acme Ltd",
    "【BJ-2002】": "BJ-2002",
    "BJ-2002,Acme,fraud": "BJ-2002",
    "Acme Ltd,Oslo,2026": "Acme Ltd",
    "BJ-2002,": "BJ-2002",
    "张三；": "张三",
    "BJ-2002、SH-1001": "SH-1001",
    "BJ-2002 SH-1001": "SH-1001",
    "BJ-2002/SH-1001": "SH-1001",
    "张三、李四": "李四",
    "BJ-2002 #fraud": "BJ-2002",
    "BJ-2002#fraud": "BJ-2002",
    "Acme Ltd #late": "Acme Ltd",
    "Acme, Inc. (do not pay)": "Acme, Inc.",
    "张三（涉嫌诈骗）": "张三",
    "张三 冻结": "张三",
    "eve@example.com (left)": "eve@example.com",
    "6222020212345678901 张三": "6222020212345678901",
    "账号BJ-2002": "BJ-2002",
    "BJ-2002北京贸易": "BJ-2002",
    "BJ-2002和SH-1001": "SH-1001",
    "BJ-2002-冻结": "BJ-2002",
    "\uf0b7 Acme Ltd": "Acme Ltd",
    "1.Acme Ltd": "Acme Ltd",
    "1. ABC Trading": "ABC Trading",
    "李四冻结": "李四",
    "李四#诈骗": "李四",
    "李四；王五": "王五",
    "张三，李四": "李四",
    "張三， 陳大文，歐陽娜娜": "歐陽娜娜",
    "张三,北京贸易公司": "张三",
    "李四,北京,2026-01-01": "李四",
    "李四（冻结，法院要求）": "李四",
    "李四（2026-10-01冻结）": "李四",
    "李四（账户冻结）": "李四",
    "Acme Ltd (frozen by Li)": "Acme Ltd",
    "Acme Ltd; Osk Inc.": "Osk Inc.",
    "Acme Ltd, Osk Inc.": "Osk Inc.",
    "6.22E18": None,
    "6.22202E+18": None,
    "#N/A": None,
    "???": None,
}
NAMES = [
    *(
        "BJ-2002-A",
        "bj-2003@example.com",
        "BJ-2004.",
        "Acme (Frozen) Ltd",
        "电信诈骗",
        "资金冻结",
        "eve2_blocked",
    ),
    *("13800138001", "+86 13900139000", "再见，李可乐", "李雷，你好", "高兴就好，何必当真"),
    *(
        "Norvik, Inc.",
        "Acme Co.,Ltd",
        "Smith, Jones & Partners",
        "Acme (UK) Ltd",
        "华为（深圳）",
        "3M (China)",
    ),
    *("你好，李焕英", "电力、热力生产", "7-Eleven, Inc.", "1. FC Köln", "Shop #12", "1234567 Ontario Inc."),
    *("Agro-2000 (Kazan)", "B2000 Holdings Ltd", "HS-2000, LLC", "Iceland (Frozen Foods) Ltd", "*ST康美"),
    *("163.com", "*.example.com", "+86 138 0013 8000", "(010) 12345678", "10.0.0.0/8", "6222 0212 3456 7890"),
    *(
        "GB29 NWBK 6016 1331 9268 19",
        "https://example.com/a/BJ-1234",
        "#W1234",
        "1,000 Islands",
        "约翰·史密斯",
    ),
    *("AL-RASHID, Ahmad, Haji", "12.345.678/0001-95", "O'Brien", "“Weird Al” Yankovic", "京A12345", "-5"),
]


@pytest.mark.parametrize("ending", ["txt", "xlsx", "yaml"])
@pytest.mark.parametrize("line, meant", SLIPS.items())
def test_a_line_that_would_block_nobody(folder, ending, line, meant):
    content = {"txt": f"Z\n{line}", "yaml": f"- Z\n- {line}", "xlsx": as_xlsx([["Z"], [line]])}[ending]
    write(folder, {"rules.yaml": tool(PAY, BLOCK), f"lists/frozen.{ending}": content})
    loader = Loader(folder, [], ())
    with pytest.raises(LoadError) as caught:
        loader.load(loader.scan())
    assert {(d.file, d.line) for d in caught.value.diagnostics} == {(f"lists/frozen.{ending}", 2)}
    readable = loader.list_files[f"lists/frozen.{ending}"].listing.readable
    assert readable.covers("Z") and (meant is None or readable.covers(meant))


@pytest.mark.parametrize(
    "line",
    [
        *("BJ-2002 10/1", "BJ-2002 ✓", "BJ-2002 5000", "BJ-2002_frozen", "BJ-2002&SH-1001", "GZ-3003BJ-2002"),
        *(
            "Freeze BJ-2002 today",
            "please block BJ-2002",
            "1 BJ-2002",
            "1.\tBJ-2002",
            "**BJ-2002**",
            "🚫BJ-2002",
        ),
    ],
)
def test_a_code_of_the_lists_own_series_with_more_beside_it(load, folder, line):
    engine = load(tool(PAY, BLOCK), FROZEN)
    write(folder, {"lists/frozen.txt": f"GZ-3003\n{line}"})
    assert not engine.reload() and [d.line for d in engine.status.diagnostics] == [2]
    assert not pay(engine, "BJ-2002").ok


@table(
    "name, content",
    {"yaml": ("frozen.yaml", '- "张三，李四"'), "xlsx": ("frozen.xlsx", as_xlsx([['"张三，李四"']]))},
)
def test_quotes_say_that_two_chinese_names_are_one(load, name, content):
    engine = load(tool(PAY, BLOCK), {f"lists/{name}": content})
    assert not pay(engine, "张三，李四").ok and pay(engine, "张三").ok


@pytest.mark.parametrize("ending", ["txt", "csv", "xlsx"])
def test_real_names_load_and_block_only_themselves(load, ending):
    cells = [[name] for name in ("BJ-2002", *NAMES)]
    content = {"txt": "\n".join(["BJ-2002", *NAMES]), "csv": as_csv(cells), "xlsx": as_xlsx(cells)}[ending]
    engine = load(tool(PAY, BLOCK), {f"lists/frozen.{ending}": content})
    assert [name for name in NAMES if pay(engine, name).ok] == []
    assert all(
        pay(engine, part).ok for part in ("Norvik", "Inc.", "Smith", "Acme", "华为", "深圳", "电力", "Shop")
    )


@pytest.mark.parametrize(
    "files",
    [{"lists/frozen.yaml": '- "AB-1234 (red)"'}, {"lists/frozen.xlsx": as_xlsx([['"AB-1234 (red)"']])}],
)
def test_quotes_say_that_it_is_one_name(load, files):
    engine = load(tool(PAY, BLOCK), files)
    assert [pay(engine, name).ok for name in ("AB-1234 (red)", "AB-1234")] == [False, True]


def test_long_numbers_that_a_spreadsheet_filled_with_zeros(load):
    found = the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.csv": "6222020212345670000"})
    assert "last digits are lost" in found
    assert load(tool(PAY, BLOCK), {"lists/frozen.csv": "6222020212345670000\n6222020212345678901"})


@table(
    "rule, blocks, allows",
    {
        "none_of": (BLOCK, True, False),
        "not in": ({"require": "payee not in lists.frozen"}, True, False),
        "not any": ({"require": "not any(p in lists.frozen for p in [payee])"}, True, False),
        "through a let": ({"require": "not listed"}, True, False),
        "when in": ({"when": "payee in lists.frozen", "require": "amount < 5"}, True, False),
        "one_of": ({"field": "payee", "one_of": "frozen"}, False, True),
        "in": ({"require": "listed", "message": "{payee not in lists.frozen}"}, False, True),
        "when not in": ({"when": "payee not in lists.frozen", "require": "amount < 5"}, False, True),
    },
)
def test_which_lists_are_blocklists(load, rule, blocks, allows):
    rules = tool(
        PAY, rule, let={"listed": "payee in lists.frozen"}, lists={"frozen": {"review": True, "title": "F"}}
    )
    about = load(rules, FROZEN).rules.staff_lists["frozen"]
    assert (about.file, about.titles, about.review) == ("lists/frozen.txt", {"en": "F"}, True)
    assert (about.blocks, about.allows) == (blocks, allows)
    if blocks:
        assert "would not block" in the_mistake(load, rules, {"lists/frozen.txt": "1. BJ-2002"})


def test_a_blocklist_under_values(load):
    rules = tool(PAY, {"field": "payee", "none_of": "values.out"})
    assert the_mistake(load, rules, {"v.yaml": "values:\n  out:\n  - 1. BJ-2002"}).startswith("v.yaml:3:")


@needs_data
def test_the_reported_blocklists(tmp_path):
    cases = [case for case in rows("reports/folders.jsonl") if case["id"].startswith("s34")]
    assert cases, DATA
    for case in cases:
        write(tmp_path / case["id"], {"rules.yaml": case["rules"], **case["files"]})
        with pytest.raises(LoadError, match=r"^lists/banned\.txt:1:"):
            Engine(tmp_path / case["id"])


@pytest.mark.parametrize("limit", [{"maxLength": 20}, {"pattern": "^[A-Za-z ]{1,20}$"}])
def test_what_does_not_matter_to_a_blocklist(load, limit):
    text = "- Islamic Republic Shipping Lines Company: [IRISL]\n- Acme Trading: [AT, Osk]\n- Alpha Tankers: [at]\n- Osk"
    engine = load(tool(obj(payee={"type": "string", **limit}), BLOCK), {"lists/frozen.yaml": text})
    assert [engine.check("t", {"payee": p}).ok for p in ("IRISL", "At", "Osk", "Other")] == [False] * 3 + [
        True
    ]
    with pytest.raises(LoadError) as caught:
        load(tool(obj(payee={"type": "string", **limit}), {"field": "payee", "one_of": "frozen"}))
    assert [d.line for d in caught.value.diagnostics] == [1, 2, 3]


def test_a_mistyped_code_still_matters_to_a_blocklist(load):
    rules = tool(obj(payee={"type": "string", "pattern": "^[A-Z]{2}-[0-9]{4}$", "maxLength": 7}), BLOCK)
    assert "could never be used" in the_mistake(load, rules, {"lists/frozen.txt": "BJ-20022"})


@pytest.mark.parametrize("ending", ["txt", "csv", "yaml"])
@pytest.mark.parametrize(
    "typed",
    [
        "SH-\u200b1001",
        "\u202aSH-1001\u202c",
        "ＳＨ－１００１",
        "SH\u20111001",
        "SH-10\xad01",
        "SH-1001\u3000",
    ],
)
def test_debris_never_reaches_a_call(load, ending, typed):
    engine = load(tool(PAY, ALLOW), {f"lists/payees.{ending}": "- " * (ending == "yaml") + typed})
    assert pay(engine, "SH-1001").status == "pass"
    assert pay(engine, "sh-1001").arguments["payee"] == "SH-1001"


def test_full_width_in_a_chinese_name(load):
    assert 'write "3号楼"' in the_mistake(load, tool(PAY, ALLOW), {"lists/payees.yaml": "- ３号楼"})
    meant = ["３号楼", "华为（深圳）", "می\u200cخواهم", "👩\u200d💻"]
    assert [row[0] for row in rows_of(load(tool(PAY, ALLOW), {"lists/payees.yaml": meant}))] == meant


@table(
    "text, name",
    {
        "a firm": ("- Acme: [Acme, Inc., ACM]", "Acme, Inc."),
        "initials": ("- Acme Iberia: [Acme, S.A.]", "Acme, S.A."),
        "tight": ("- Huyi: [Huyi Co.,Ltd]", "Huyi Co.,Ltd"),
        "a person": ("- John Smith: [Smith, John]", "Smith, John"),
        "a number": ("- TI: [1,250 Islands]", "1,250 Islands"),
        "an entry": ("[Acme, Inc., Osk]", "Acme, Inc."),
    },
)
def test_a_name_that_a_comma_splits(load, text, name):
    assert f'write  "{name}"' in the_mistake(load, tool(PAY, ALLOW), {"lists/payees.yaml": text})


def test_neighbours_that_are_not_one_name(load):
    text = '- United States: [America, U.S., USA]\n- Acme: ["Acme, Inc.", ACM]\n- Firm: [LLC, Ltd]'
    assert [len(row[1]) for row in rows_of(load(tool(PAY, ALLOW), {"lists/payees.yaml": text}))] == [3, 2, 2]


MONEY = obj("amount", "currency", amount="number", currency={"enum": ["CNY", "USD"]})
UNDER = {"require": "amount <= values.caps[currency]"}


@table(
    "caps, rule, words",
    {
        "decimal comma": ("{CNY: 1, USD: 700,50}", UNDER, "after a point:  700.50"),
        "both marks": ("{CNY: 1, USD: 1.234,50}", UNDER, "after a point:  1234.50"),
        "two commas": ("{CNY: 1, USD: 1,234,567}", UNDER, "write 1234567"),
        "odd commas": ("{CNY: 1, USD: 12,34,5}", UNDER, "split it up"),
        "point": ("{CNY: 1, USD: 50.000}", UNDER, "50000 or 50"),
        "two points": ("{CNY: 1, USD: 1.000.000}", UNDER, "not a number"),
        "words": ("{CNY: 1, USD: 七百}", UNDER, '"七百" cannot stand here'),
        "all words": ("{CNY: 一, USD: 七百}", UNDER, "cannot stand here"),
        "null": ("{CNY: 1, USD: null}", UNDER, '"USD" is null'),
        "null behind in": ("{CNY: 1, USD: ~}", UNDER | {"when": "currency in values.caps"}, "is null"),
        "null in an option": (
            "{CNY: 1, USD: null}",
            {"field": "amount", "amount": {"max": "values.caps[currency]"}},
            "is null",
        ),
        "null further in": (
            "{CNY: {a: 1}, USD: {a: null}}",
            {"require": "amount < values.caps[currency].a"},
            "is null",
        ),
        "a boolean": ("{CNY: 1, USD: true}", UNDER, "needs a number"),
        "words in a sum": ("{CNY: 1, USD: 七百}", {"require": "values.caps[currency] * 2 > amount"}, "七百"),
        "words by get": (
            "{CNY: 1, USD: 七百}",
            {"require": "get(values.caps, currency, 1) > amount"},
            "七百",
        ),
        "words in an option": (
            "{CNY: 1, USD: 七百}",
            {"field": "amount", "amount": {"max": "values.caps[currency]"}},
            "七百",
        ),
        "words further in": (
            "{CNY: {a: 1}, USD: {a: 七百}}",
            {"require": "amount < values.caps[currency].a"},
            "七百",
        ),
        "a key further in": (
            "{CNY: {most: 1}, USD: {mots: 2}}",
            {"require": "amount < values.caps[currency].most"},
            '"most"',
        ),
        "a gap": ("{CNY: 1}", UNDER, 'nothing for "USD"'),
        "a gap behind another test": (
            "{CNY: 1}",
            UNDER | {"when": "amount > 5", "message": "{currency == 'USD'}"},
            '"USD"',
        ),
        "a gap in an option": (
            "{CNY: 1}",
            {"field": "amount", "amount": {"max": "values.caps[currency]"}},
            '"USD"',
        ),
        "a floor above the cap": (
            "9",
            {"field": "amount", "amount": {"min": "values.caps", "max": 5}},
            "no amount",
        ),
    },
)
def test_a_number_that_could_be_misread(load, caps, rule, words):
    found = the_mistake(load, tool(MONEY, rule), {"v.yaml": f"values:\n  caps: {caps}"})
    assert found.startswith("v.yaml:2:") and words in found and "70050" not in found


@table(
    "caps, rules",
    {
        "fractions": ("{CNY: 7.125, USD: 0.500}", [UNDER]),
        "quoted digits": ("{CNY: 1, USD: '700'}", [UNDER]),
        "text that no key reaches": ("{CNY: 1, USD: 2, note: ask Li}", [UNDER]),
        "text that the rule expects": (
            "{CNY: 1, USD: none}",
            [UNDER | {"when": "values.caps[currency] != 'none'"}],
        ),
        "null behind has": ("{CNY: 1, USD: null}", [UNDER | {"when": "has(values.caps[currency])"}]),
        "null behind !=": ("{CNY: 1, USD: null}", [UNDER | {"when": "values.caps[currency] != null"}]),
        "null behind its key": ("{CNY: 1, USD: null}", [UNDER | {"when": "currency != 'USD'"}]),
        "null by get": ("{CNY: 1, USD: null}", [{"require": "amount <= get(values.caps, currency, 5)"}]),
        "guarded by in": ("{CNY: 1}", [UNDER | {"when": "currency in values.caps"}]),
        "guarded by has": ("{CNY: 1}", [UNDER | {"when": "has(values.caps[currency])"}]),
        "guarded by ==": ("{CNY: 1}", [{"require": "currency == 'USD' or amount <= values.caps[currency]"}]),
        "refused by a require": ("{CNY: 1}", [{"require": "currency in values.caps"}, UNDER]),
        "refused by none_of": ("{CNY: 1}", [{"field": "currency", "none_of": ["USD"]}, UNDER]),
        "by get": ("{CNY: 1}", [{"require": "amount <= get(values.caps, currency, 5)"}]),
    },
)
def test_tables_that_are_sound(load, caps, rules):
    assert load(tool(MONEY, *rules), {"v.yaml": f"values: {{caps: {caps}}}"})


def test_a_default_stands_in_for_a_null(load):
    rule = {"require": "amount <= get(values.caps, currency, 5)"}
    engine = load(tool(MONEY, rule), {"v.yaml": "values: {caps: {CNY: 1, USD: null}}"})
    assert [engine.check("t", {"amount": n, "currency": "USD"}).ok for n in (5, 6)] == [True, False]


def test_a_gap_in_a_list_is_found_on_every_load(load, folder):
    rules = tool(MONEY, {"require": "amount <= lists.caps[currency].cap"})
    engine = load(rules, {"lists/caps.yaml": "- CNY: {cap: 1}\n- USD: {cap: 2}"})
    write(folder, {"lists/caps.yaml": "- CNY: {cap: 1}"})
    assert not engine.reload() and not engine.reload()
    assert [(d.file, '"USD"' in d.message) for d in engine.status.diagnostics] == [("lists/caps.yaml", True)]


@table(
    "limits, value, file, words",
    {
        "above": (
            {"cap": {"title": {"en": "Refund cap"}, "max": 200}},
            "2000",
            "v",
            "Refund cap cannot be 2000",
        ),
        "below": ({"cap": {"min": 100, "max": 200}}, "99.5", "v", "at least 100, at most 200"),
        "in a table": ({"cap": {"min": 100}}, "{CNY: 500, USD: 7}", "v", "cannot be 7"),
        "one part": ({"cap.USD": {"max": 5}}, "{CNY: 500, USD: 7}", "v", "cannot be 7"),
        "text": ({"cap": {"min": 1}}, "lots", "v", "must be a number"),
        "no such value": ({"capp": {"min": 1}}, "1", "rules", 'did you mean "cap"'),
        "no such part": ({"cap.UDS": {"min": 1}}, "{USD: 1}", "rules", "one of: USD"),
        "backward": ({"cap": {"min": 5, "max": 1}}, "3", "rules", "swap"),
    },
)
def test_limits(load, limits, value, file, words):
    found = the_mistake(load, tool(MONEY) | {"limits": limits}, {"v.yaml": f"values: {{cap: {value}}}"})
    assert found.startswith(f"{file}.yaml:") and words in found


def test_a_value_at_its_limits(load):
    rules = tool(MONEY, values={"cap": [1, 5]}) | {"limits": {"cap": {"title": "Cap", "min": 1, "max": 5}}}
    limit = load(rules).rules.limits["cap"]
    assert (limit.titles, limit.min, limit.max) == ({"en": "Cap"}, 1, 5)


@table(
    "name, content",
    {
        "YAML that cannot be parsed": ("frozen.yaml", "- A\n-B\n- C: [c\n"),
        "pasted columns": ("frozen.txt", "A\nB\tfraud\n- C"),
        "a stray quote": ("frozen.csv", 'A\n"B\nC\n'),
        "a second column": ("frozen.xlsx", as_xlsx([["A"], ["B", "fraud"], ["C"]])),
    },
)
def test_a_list_with_mistakes_still_gives_what_can_be_read(folder, name, content):
    write(folder, {"rules.yaml": tool(PAY, BLOCK), f"lists/{name}": content})
    loader = Loader(folder, [], ())
    with pytest.raises(LoadError):
        loader.load(loader.scan())
    assert sorted(loader.list_files[f"lists/{name}"].listing.readable.names) == ["A", "B", "C"]
    assert loader.staff_lists["frozen"].blocks


def test_an_edit_to_data_is_described(load):
    old = load(payees(), {"lists/payees.csv": as_csv([HEADERS, ["A", "", "", "", 5]])}).rules
    new = load(payees(), {"lists/payees.csv": as_csv([HEADERS, ["A", "", "", "2027-01-01", 50]])}).rules
    assert changes.describe(old, new) == ["payees: A: until blank became 2027-01-01, A: cap 5 became 50"]


@pytest.mark.parametrize("alias", ["沪壹", "Smith, John", "=1+1", "007", "a; b"])
def test_the_reports_advice_fits_a_sheet(load, alias):
    paste = aliases.line(aliases.form_of("lists/payees.xlsx:2:1"), "A", alias, "payee", [])
    assert paste[0] not in "=+-@0"
    for cell in paste, f"old; {paste}":
        engine = load(payees(), {"lists/payees.xlsx": as_xlsx([HEADERS, ["A", cell, "", "", 5]])})
        assert outcome(engine.check("t", json.dumps({"payee": alias, "amount": 1}))) == {
            "payee": "A",
            "amount": 1,
        }
