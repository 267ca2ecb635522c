from dataclasses import replace

from callvet.console.editing import check_cells, read_table, tidy_cells
from tests.console.editing.support import FULL, PLAIN
from tests.sheets import HEADERS, as_csv
from tests.support import table

PAYEES = read_table("a.csv", as_csv([HEADERS, ["SH-1001", "", "", "", "¥5"]]), FULL)
GOOD = {"entry": "BJ-2002", "cap": "5"}

TIDIED = {
    "a code": ("entry", " ＢＪ－2002\u200b ", "BJ-2002"),
    "needless quotes": ("entry", '"Acme"', "Acme"),
    "quotes that matter": ("entry", '"1. Acme"', '"1. Acme"'),
    "aliases": ("aliases", '沪一、Acme, Inc.|"Li, Na"', '沪一; Acme, Inc.; "Li, Na"'),
    "a date": ("until", "2027年6月30日", "2027-06-30"),
    "no last day": ("until", "长期", None),
    "two readings": ("until", " 3/4/2027", "3/4/2027"),
    "万": ("cap", "1.5万", "15000"),
    "thousands": ("cap", "￥5,000.50", "5000.5"),
    "another currency": ("cap", "$5", "$5"),
    "blank": ("cap", "\u3000", None),
}


@table("name, typed, tidy", TIDIED)
def test_tidying(name, typed, tidy):
    cells = tidy_cells(PAYEES, {name: typed})
    assert cells.get(name) == tidy and tidy_cells(PAYEES, cells) == cells


MISTAKES = {
    "untidy": ({"entry": " ＢＪ－2002", "cap": "1万", "from": "2027/1/1", "until": "2027/1/1"}, {}),
    "blanks": ({"entry": " ", "cap": ""}, {"entry": "edit_blank", "cap": "edit_blank"}),
    "types": ({"cap": "lots", "from": "soon"}, {"cap": "cell_number", "from": "cell_date"}),
    "two readings": (
        {"cap": "50.000", "until": "3/4/2027"},
        {"cap": "number_unclear", "until": "cell_date_unclear"},
    ),
    "backward": ({"from": "2027/10/1", "until": "2027/9/1"}, {"until": "row_backward"}),
    "another currency": ({"cap": "$5"}, {"cap": "cell_currency"}),
    "aliases": ({"aliases": "Smith, John"}, {"aliases": "alias_unclear"}),
    "rounded": ({"entry": "6.22202E+18"}, {"entry": "edit_rounded"}),
    "rounded to zeros": ({"entry": "6222020200112230000"}, {"entry": "edit_zeros"}),
    "zeros that are meant": ({"entry": '"6222020200112230000"'}, {}),
    "an error": ({"entry": "#N/A"}, {"entry": "cell_error"}),
    "two lines": ({"entry": "A\nB"}, {"entry": "cell_lines"}),
    "full width": ({"entry": "北京Ａ"}, {"entry": "entry_wide"}),
    "too long": ({"entry": "x" * 40_000}, {"entry": "edit_too_long"}),
    "a code and a note": ({"entry": "BJ-2002（冻结）"}, {"entry": "blocks_nobody"}),
    "a code of the list's series": ({"entry": "Acme&BJ-2002"}, {"entry": "blocks_nobody"}),
    "one name after all": ({"entry": '"BJ-2002（冻结）"'}, {}),
    "blocked anyway": ({"entry": "SH-1001（冻结）"}, {}),
}


@table("cells, expected", MISTAKES)
def test_mistakes(cells, expected):
    found = check_cells(PAYEES, FULL, GOOD | cells, blocks=True, allows=True)
    assert {name: phrase.key for name, phrase in found.items()} == expected
    assert all(phrase.render("zh") and phrase.render("en", "hint") for phrase in found.values())


def test_the_use_of_a_list_decides_what_is_a_mistake():
    assert not check_cells(PAYEES, FULL, GOOD | {"entry": "1. Acme"}, blocks=False, allows=True)
    assert not check_cells(PAYEES, FULL, GOOD | {"entry": "北京Ａ"}, blocks=True, allows=False)


def test_the_pattern():
    found = check_cells(PAYEES, replace(FULL, pattern="SH-[0-9]+"), GOOD, blocks=False, allows=True)
    assert found["entry"].key == "entry_pattern"


@table("entry", {"a dash": "- A", "quotes": '"1. A"', "a note": "A # late", "a line break": "A\u2028B"})
def test_what_a_txt_list_cannot_hold(entry):
    found = check_cells(read_table("a.txt", b"X", PLAIN), PLAIN, {"entry": entry}, blocks=False, allows=True)
    assert found["entry"].key == "edit_not_in_txt"
