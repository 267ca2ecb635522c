"""YAML, .txt and CSV lists: what is read, and the exact text that an edit leaves."""

import pytest

from callvet.console.editing import EditError, RowChange, read_table, write_changes
from callvet.loading.list_settings import Column, ListSettings
from tests.console.editing.support import CAPS, FULL, PLAIN, add, cells_of, change, edited, note, remove
from tests.support import table

YAML = {
    "added before the closing comment": (
        "# top\n- A  # a\n\n# end\n",
        [add("B")],
        "# top\n- A  # a\n- B\n\n# end\n",
    ),
    "indent and line ends": ("---\r\n  -   A\r\n", [add("B")], "---\r\n  -   A\r\n  -   B\r\n"),
    "no last line break": ("- A\n- B", [remove("B"), add("C")], "- A\n- C"),
    "a removal takes its own comment only": ("# a\n- A # own\n# b\n- B\n", [remove("A")], "# a\n# b\n- B\n"),
    "the last entry": ("# top\n- A\n-\n", [remove("A")], "# top\n[]\n"),
    "the first entry": ("# top\n[]  # none yet\n", [add("A")], "# top\n# none yet\n- A\n"),
    "a file of comments": ("# top\n", [add("A")], "# top\n- A\n"),
    "renamed": ("- A:   [x,y]   # n\n", [change("A", entry="B")], "- B:   [x,y]   # n\n"),
    "a first alias": ("- A    # n\n", [change("A", aliases="x")], "- A: [x]    # n\n"),
    "one more alias": ('- A: [ "x" ]\n', [change("A", aliases="x; y")], '- A: [ "x", y ]\n'),
    "one alias less": ("- A: [x, y, z]\n", [change("A", aliases="x; z")], "- A: [x, z]\n"),
    "the last two aliases": ("- A: [x, y, z]\n", [change("A", aliases="x")], "- A: [x]\n"),
    "aliases reordered": ("- A: [x, 'y']\n", [change("A", aliases="y; x")], "- A: ['y', x]\n"),
    "no aliases": ("- A: [x] # n\n", [change("A", aliases="")], "- A # n\n"),
    "aliases on lines": (
        "- A:\n  - x  # old\n  - w\n- B\n",
        [change("A", aliases="x; z")],
        "- A:\n  - x  # old\n  - z\n- B\n",
    ),
    "a name's two halves": ("- A\n", [add("Li Na", aliases="Na; Li")], "- A\n- Li Na: [Na, 'Li']\n"),
    "data in braces": (
        "- A: {cap: 5,  until: 2027-01-01}  # n\n",
        [change("A", cap="7.5", until="", aliases="x")],
        "- A: {cap: 7.5, aliases: [x]}  # n\n",
    ),
    "data on lines": (
        "- A:  # n\n    cap: 5  # why\n",
        [change("A", cap="6", aliases="x"), add("B", cap="1", **note("new"))],
        "- A:  # n\n    cap: 6  # why\n    aliases: [x]\n- B:  # new\n    cap: 1\n",
    ),
    "notes": (
        "- A   # a\n- B # b\n- C\n",
        [change("A", **note("x")), change("B", **note("")), change("C", **note("c: #1"))],
        "- A   # x\n- B\n- C  # c: #1\n",
    ),
    "a note that is a number": ("- A\n", [change("A", **note("12"))], "- 'A'  # 12\n"),
    "quotes by habit": ('- "A"\n', [add("B")], '- "A"\n- "B"\n'),
    "no quotes that would hide a slip": ('- "A"\n', [add("1. Acme")], '- "A"\n- 1. Acme\n'),
    "quotes by need": ("- '007'\n", [add("B")], "- '007'\n- B\n"),
    "in brackets": ("[A, B]  # n\n", [remove("A"), add("C", aliases="x")], "[B, {C: [x]}]  # n\n"),
    "as JSON": ('[\n  "A",\n  "B",\n  "C"\n]\n', [remove("C")], '[\n  "A",\n  "B"\n]\n'),
    "added to JSON": ('[\n  "A"  # n\n]\n', [add("B"), add("C")], '[\n  "A",  # n\n  "B",\n  "C"\n]\n'),
    "a dash on its own line": ("-\n  A\n- B\n", [remove("A")], "- B\n"),
    "a full-width colon mended": (
        "- 北京：[京]\n- B\n",
        [change("北京：[京]", entry="北京", aliases="京")],
        "- 北京: [京]\n- B\n",
    ),
    "a colon that belongs to the name": ("- a: b\n", [change("a: b", entry='"a: b"')], '- "a: b"\n'),
    "a # that belongs to the name": (
        "- Shop #12\n",
        [change("Shop #12", entry='"Shop #12"')],
        '- "Shop #12"\n',
    ),
    "aliases mended": ("- A: [魔都，沪]\n", [change("A", aliases="魔都; 沪")], "- A: [魔都, 沪]\n"),
    "a misspelt key mended": (
        "- A: {untill: 2027-01-01}\n- B: {until: 2027-01-02}\n",
        [change("A", untill="", until="2027-01-01")],
        "- A: {until: 2027-01-01}\n- B: {until: 2027-01-02}\n",
    ),
    "a key that no entry has any longer": ("[]\n", [add("A", cap="5")], "- A: {cap: 5}\n"),
    "text that looks like a number": ("- A: {kind: x}\n", [change("A", kind="5")], "- A: {kind: '5'}\n"),
}


@table("before, edits, after", YAML)
def test_yaml(before, edits, after):
    assert edited("a.yaml", before, PLAIN, *edits) == after


TXT = {
    "blank lines and spaces stay": (
        " A \r\n\r\nB\r\n\r\n",
        [change("A", entry="X"), add("C")],
        " X \r\n\r\nB\r\nC\r\n\r\n",
    ),
    "the last entry": ("A\n", [remove("A")], "[]\n"),
    "the first entry": ("[]", [add("# 1")], "# 1"),
    "a byte order mark": ("\ufeffA\nB\n", [remove("A")], "\ufeffB\n"),
    "a mistake mended": ("- A\n", [change("- A", entry="A")], "A\n"),
}


@table("before, edits, after", TXT)
def test_txt(before, edits, after):
    assert edited("a.txt", before, PLAIN, *edits) == after


NEW = add("N", cap="1234.5", until="2027-03-04")
HEAD = "id,cap,until\n"
CSV = {
    "titles, notes and line ends": (
        "Payees\r\n\r\nuntil,x,ID*,cap\r\n,n,A,1\r\n\r\n,ask Li\r\n",
        [NEW],
        "Payees\r\n\r\nuntil,x,ID*,cap\r\n,n,A,1\r\n2027-03-04,,N,1234.5\r\n\r\n,ask Li\r\n",
    ),
    "only the cell changes": (
        HEAD + '"A", 1.50 ,2027/1/1\n',
        [change("A", entry="B")],
        HEAD + '"B", 1.50 ,2027/1/1\n',
    ),
    "a short row": (HEAD + "A\n", [change("A", until="2027-03-04")], HEAD + "A,,2027-03-04\n"),
    "all in quotes": (HEAD + '"A","1",""\n', [add("B")], HEAD + '"A","1",""\n"B","",""\n'),
    "a stated delimiter": (
        "sep=|\nid|cap|until\nA|1|\n",
        [remove("A"), NEW],
        "sep=|\nid|cap|until\nN|1234.5|2027-03-04\n",
    ),
    "a cell of several lines": (
        'id,cap,until,x\nA,1,,"a\nb"\nB,2,,\n',
        [remove("B"), change("A", cap="3")],
        'id,cap,until,x\nA,3,,"a\nb"\n',
    ),
    "under the units": (HEAD + ",元,\n", [add("A")], HEAD + ",元,\nA,,\n"),
    "a total follows": (
        HEAD + "A,1,\nB,2,\n合计,3,\n",
        [add("C", cap="4")],
        HEAD + "A,1,\nB,2,\nC,4,\n合计,7,\n",
    ),
    "subtotals follow": (
        HEAD + "A,1,\n小计,1,\nB,2,\n小计,2,\n合计,3,\n",
        [change("B", cap="5")],
        HEAD + "A,1,\n小计,1,\nB,5,\n小计,5,\n合计,6,\n",
    ),
    "a total that is no sum stays": (
        HEAD + "A,1,\n合计,99,\n",
        [change("A", cap="2")],
        HEAD + "A,2,\n合计,99,\n",
    ),
    "Total does not become an entry": (HEAD + "A,1,\nB,2,\nTotal,3,\n", [remove("B")], HEAD + "A,1,\n"),
    "an entry named like a total": (HEAD, [add("Total"), add("id")], HEAD + '"""Total""",,\n"""id""",,\n'),
    "a formula": (HEAD, [add("=1+1", cap="-5")], HEAD + '"\t=1+1",-5,\n'),
    "numbers kept from Excel": (HEAD + '="007",,\n', [add("008")], HEAD + '="007",,\n"=""008""",,\n'),
    "the only proof of day first goes": (
        HEAD + "A,,30/6/2027\nB,,3/4/2027\n",
        [remove("A")],
        HEAD + "B,,2027-04-03\n",
    ),
    "the only proof of thousands goes": (
        "id;cap;until\nA;1,5;\nB;50.000;\n",
        [remove("A")],
        "id;cap;until\nB;50000;\n",
    ),
    "a long row mended": (
        HEAD + "A,5,,000\n",
        [change("A", cap="5000", **note("", "#4"))],
        HEAD + "A,5000,\n",
    ),
    "a blank entry mended": (HEAD + ",5,\n", [change("", entry="A")], HEAD + "A,5,\n"),
    "the last entry": (HEAD + "A,1,\n", [remove("A")], HEAD),
}


@table("before, edits, after", CSV)
def test_csv(before, edits, after):
    assert edited("a.csv", before, CAPS, *edits) == after


NOTATIONS = {
    "German": ("1.000,00;30.06.2027", "1.234,50;04.03.2027"),
    "French": ("1 000,5 €;30/06/2027", "1 234,5 €;04/03/2027"),
    "American": ("$1,000.00;6/30/2027", "$1,234.50;3/4/2027"),
    "Chinese": ("800.25元;2027年6月30日", "1234.5元;2027年3月4日"),
    "a month's name": ("1.5;30-Jun-2027", "1234.5;4-Mar-2027"),
    "from a database": ("1.00;2027-06-30 00:00:00", "1234.50;2027-03-04 00:00:00"),
    "digits alone": ("5;20270630", "1234,5;20270304"),
    "per cent": ("2.5%;2027/6/30", "123450%;2027/3/4"),
    "no proof of the order": ("1.5万;1/1/2027", "1234.5;2027-03-04"),
}


@table("old, new", NOTATIONS)
def test_a_new_row_is_written_as_the_others_are(old, new):
    before = f"\ufeffid;cap;until\nA;{old}\n"
    assert edited("a.csv", before, CAPS, NEW) == f"{before}N;{new}\n"


def test_yes_and_no_are_written_as_the_others_are():
    settings = ListSettings("a", columns={"entry": Column("id", "text"), "ok": Column("ok", "boolean")})
    assert edited("a.tsv", "id\tok\nA\t是\n", settings, add("B", ok="false")) == "id\tok\nA\t是\nB\t否\n"


ONE_COLUMN = {
    "the last entry": ("A\n", [remove("A")], "payees\n"),
    "the last entry under a title": ("Payees\nA\n", [remove("A")], "Payees\n"),
    "the first entry": ("payees\n", [add("a,b"), add("c;d")], 'payees\n"a,b"\n"c;d"\n'),
    "an entry named like the list": ("A\n", [change("A", entry="Payees")], '"""Payees"""\n'),
}


@table("before, edits, after", ONE_COLUMN)
def test_one_column(before, edits, after):
    assert edited("a.csv", before, PLAIN, *edits) == after


CHINESE = "账号,简称,生效日期,有效期至,单笔限额\r\nSH-1001,上海第一贸易公司,,,5\r\n"
WESTERN = "id,cap,until\r\nSociété Générale à Paris,5,\r\nMüller Bäckerei,6,\r\n"
ENCODINGS = {
    "GBK stays": (CHINESE, FULL, "北京", "gbk", "gbk"),
    "GBK lacks it": (CHINESE, FULL, "𠮷野家", "gbk", "utf-8-sig"),
    "Windows-1252 stays": (WESTERN, CAPS, "Crédit Agricole", "cp1252", "cp1252"),
    "Windows-1252 lacks it": (WESTERN, CAPS, "北京", "cp1252", "utf-8-sig"),
    "ASCII stays": ("id,cap,until\r\n", CAPS, "A", "ascii", "ascii"),
    "ASCII gets a mark for Excel": ("id,cap,until\r\n", CAPS, "北京", "ascii", "utf-8-sig"),
    "UTF-8 gets none": (CHINESE, FULL, "北京", "utf-8", "utf-8"),
    "UTF-16": ("\ufeff" + CHINESE, FULL, "北京", "utf-16-le", "utf-16-le"),
    "UTF-16, the other way": ("\ufeff" + CHINESE, FULL, "北京", "utf-16-be", "utf-16-be"),
}


@table("text, settings, entry, before, after", ENCODINGS)
def test_encodings(text, settings, entry, before, after):
    row = entry + "," * (len(settings.columns) - 1) + "\r\n"
    assert edited("a.csv", text.encode(before), settings, add(entry)) == (text + row).encode(after)


READ = {
    "spellings": (
        "a.csv",
        HEAD + 'ＳＨ－１,"5,000",2027/6/30\n="007",1.5万,长期\n"""Acme""",7.125,\n"""1. Acme""",,\n',
        [
            {"entry": "SH-1", "cap": "5000", "until": "2027-06-30"},
            {"entry": "007", "cap": "15000"},
            {"entry": "Acme", "cap": "7.1250"},
            {"entry": '"1. Acme"'},
        ],
    ),
    "mistakes in a sheet": (
        "a.csv",
        HEAD + "6.22202E+18,lots,3/4/2027\n",
        [{"entry": "6.22202E+18", "cap": "lots", "until": "3/4/2027"}],
    ),
    "notes under one header": (
        "a.csv",
        "id,cap,until,x,x,\nA,,,1,2,3\n",
        [{"entry": "A", "note:x": "1", "note:x#5": "2", "note:#6": "3"}],
    ),
    "mistakes in YAML": (
        "a.yaml",
        "- A: {cap: lots, aliases: ['x; y', z]}  # n\n- 张三，李四: {cap: 5}\n- [B]\n",
        [
            {"entry": "A", "aliases": '"x; y"; z', "cap": "lots", "note:": "n"},
            {"entry": "张三，李四", "cap": "5"},
            {"entry": "[B]"},
        ],
    ),
}


@table("name, text, rows", READ)
def test_reading(name, text, rows):
    assert cells_of(read_table(name, text.encode(), CAPS)) == rows


LOCKED = {
    "broken YAML": ("a.yaml", b"- A\n- [B\n", "line 2: "),
    "no list": ("a.yaml", b"A: B\n", "not a list"),
    "anchors": ("a.yaml", b"- A: &x {cap: 5}\n- B: *x\n", "borrow"),
    "another encoding": ("a.txt", "北京".encode("gbk"), "UTF-8"),
    "no headers": ("a.csv", b"a,b\n", "cell A1: the row of headers lacks"),
    "a stray quote": ("a.csv", b'id,cap,until\n"A,1,\n', "double quote"),
    "no workbook": ("a.xlsx", b"PK", "cannot be read"),
    "another kind of file": ("a.xls", b"", "is not read"),
    "too large": ("a.txt", b"A\n" * 9_000_000, "16 MiB"),
}


@table("name, content, why", LOCKED)
def test_a_file_that_cannot_be_edited_says_why(name, content, why):
    locked = read_table(name, content, CAPS).locked
    assert why in locked.render("en") and locked.render("zh", "hint")
    with pytest.raises(EditError, match=why):
        write_changes(name, content, CAPS, [RowChange(None, {"entry": "A"})])


REFUSED = {
    "a row that has gone": ("a.txt", "A\n", RowChange({"entry": "B"}, None), "edit_stale"),
    "no such column": ("a.txt", "A\n", RowChange(None, {"entry": "B", "aliases": "b"}), "edit_no_column"),
    "two lines in a .txt": ("a.txt", "A\n", RowChange(None, {"entry": "B\nC"}), "edit_misread"),
    "half a character": ("a.yaml", "- A\n", RowChange(None, {"entry": "\ud800"}), "edit_character"),
    "it would settle another row's doubt": (
        "a.csv",
        "id;cap;until\nA;1.234;\n",
        RowChange(None, {"entry": "B", "cap": "0.5"}),
        "edit_misread",
    ),
}


@table("name, text, row_change, key", REFUSED)
def test_refusals(name, text, row_change, key):
    with pytest.raises(EditError) as caught:
        write_changes(name, text.encode(), CAPS, [row_change])
    assert caught.value.phrase.key == key
