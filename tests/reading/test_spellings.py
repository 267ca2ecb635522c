import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from callvet.reading import spellings
from callvet.reading.spellings import Spellings, blocklist_form
from callvet.reading.text import fold
from tests.support import obj, outcome, table, tool


def index(*entries):
    return Spellings({entry: entry for entry in entries})


TYPOGRAPHY = {
    "curly apostrophe": ("Côte d'Ivoire", "Côte d’Ivoire"),
    "modifier letter": ("Hawaiʻi", "Hawai'i"),
    "acute accent": ("O'Dowd", "O´Dowd"),
    "backtick": ("O'Dowd", "o`dowd"),
    "curly quotes": ('The "Ark"', "The “Ark”"),
    "guillemets": ("ООО «Вега»", 'ООО "Вега"'),
    "corner brackets": ("“东方”号", "「东方」号"),
    "inches": ('27" monitor', "27″ monitor"),
    "two apostrophes": ('27" monitor', "27'' monitor"),
    "en dash": ("Rhein–Main", "Rhein-Main"),
    "spaced em dash": ("Rhein-Main", "Rhein — Main"),
    "non-breaking hyphen": ("1-23", "1‑23"),
    "minus": ("UTC-8", "UTC−8"),
    "middle dot": ("玛丽·居里", "玛丽・居里"),
    "named entity": ("R&D", "R&amp;D"),
    "escaped twice": ("R&D", "R&amp;amp;D"),
    "numeric entity": ("O'Dowd", "O&#39;Dowd"),
    "entity for a curly one": ("O'Dowd", "O&#x2019;Dowd"),
    "entity for a letter": ("Café Noir", "Caf&eacute;&nbsp;Noir"),
}
LOOSER = {
    "comma and point": ("Norvik, Inc.", "Norvik Inc"),
    "initials": ("A.B.C. Trading", "ABC Trading"),
    "apostrophe": ("O'Dowd", "ODowd"),
    "slash": ("Osk A/S", "Osk AS"),
    "brackets": ("东方（北京）有限公司", "东方北京有限公司"),
    "quoted": ("Osk AB", '"Osk AB".'),
    "number sign": ("Store #5", "Store 5"),
    "abbreviation before a number": ("No. 5 Mill", "No 5 Mill"),
    "telephone": ("(415) 555-0100", "415.555.0100"),
    "tax number": ("12.345.678/0001-95", "12345678000195"),
    "accents": ("Société Générale", "SOCIETE GENERALE"),
    "Vietnamese": ("Đặng Thị Hồng", "Dang Thi Hong"),
    "stroke": ("Łódź Møbler", "Lodz Mobler"),
    "Turkish": ("Işık İnşaat", "ISIK INSAAT"),
    "Greek": ("Αθήνα", "ΑΘΗΝΑ"),
    "Arabic vowels": ("مُحَمَّد", "محمد"),
    "traditional": ("华润发展", "華潤發展"),
    "by phrase": ("东方家具", "東方傢俱"),
    "kept in a phrase": ("乾隆贸易", "乾 隆貿易"),
    "Taiwan's variant": ("着色剂厂", "著色劑廠"),
    "Hong Kong's variant": ("卫星公司", "衞星公司"),
    "padded": ("Osk AB", "Osk AB" + "." * 5000),
    "heaped accents": ("Osk AB", "Osk" + "\u0301\u0316" * 50_000 + " AB"),
}
WRITTEN_OUT = {"and": ("Birch & Sons", "Birch and Sons"), "umlaut": ("Müller", "Mueller")}
APART = {
    "C++": ("C", "C++"),
    "C#": ("C", "C#"),
    "C# and C++": ("C#", "C++"),
    "C# in a name": ("C# tools", "C tools"),
    ".NET": (".NET", "NET"),
    "minus": ("-5", "5"),
    "minus of another shape": ("−5", "5"),
    "point": ("1.5", "15"),
    "leading point": (".5", "5"),
    "decimal comma": ("1,5", "15"),
    "fraction": ("1/2", "12"),
    "long amount": ("1234567.89", "123456789"),
    "groups": ("1-23", "12-3"),
    "IP address": ("192.168.1.110", "192.168.11.10"),
    "blood group": ("A-", "A"),
    "email": ("a.b@example.com", "ab@example.com"),
    "path": ("/srv/a/b", "/srv/ab"),
    "before the comma": ("Norvik, Inc.", "Norvik"),
    "outside the brackets": ("东方（北京）", "东方"),
    "inside the brackets": ("Acme (UK)", "Acme (US)"),
    "only punctuation": ("?", "..."),
    "voiced kana": ("カス", "ガス"),
    "vowel sign": ("कम", "काम"),
    "no semicolon": ("Print&copy", "Print©"),
}


@table("one, other", TYPOGRAPHY)
def test_typography_is_spelling(one, other):
    assert (index(one).respelled(other), index(other).respelled(one)) == (one, other)


@table("one, other", TYPOGRAPHY | LOOSER | WRITTEN_OUT)
def test_a_blocked_name_in_another_spelling(one, other):
    assert (index(one, "x").blocking(other), index(other, "x").blocking(one)) == ((one,), (other,))


@table("one, other", TYPOGRAPHY | LOOSER)
def test_the_same_folding_as_one_string(one, other):
    assert blocklist_form(one) == blocklist_form(other)


@table("one, other", LOOSER | WRITTEN_OUT | APART | {"feet and inches": ("5'", '5"')})
def test_an_allowlist_takes_no_looser_match(one, other):
    assert (index(one).respelled(other), index(other).respelled(one)) == (None, None)


@table("one, other", APART)
def test_other_names_are_not_blocked(one, other):
    assert (index(one).blocking(other), index(other).blocking(one)) == ((), ())
    assert blocklist_form(one) != blocklist_form(other)


@table(
    "entries, value, expected",
    {
        "a sign is not added": (["UTC-8"], "UTC 8", None),
        "nor to joined text": (["GMT-5", "GMT-8"], "gmt8", None),
        "nor a plus": (["UTC+8"], "UTC 8", None),
        "nor a true minus": (["UTC−8"], "UTC_8", None),
        "nor dropped": (["UTC 8"], "UTC-8", None),
        "in a zone's name": (["Etc/GMT-8"], "Etc/GMT 8", None),
        "after a space": (["floor -1"], "floor 1", None),
        "in brackets": (["cold (-18)"], "cold (18)", None),
        "in an exponent": (["1e-5"], "1e5", None),
        "after a letter": (["A- grade"], "A grade", None),
        "shown by a plus": (["T+1", "T-1"], "T 1", None),
        "the same sign": (["UTC-8", "UTC+8"], "utc -8", "UTC-8"),
        "the same sign, spaced": (["UTC-8"], "UTC - 8", "UTC-8"),
        "the sign tells two apart": (["floor -1", "floor 1"], "Floor -1", "floor -1"),
        "a separator in an id": (["BJ-2002"], "bj 2002", "BJ-2002"),
        "a spaced dash": (["Hall 2"], "Hall - 2", "Hall 2"),
    },
)
def test_signs(entries, value, expected):
    assert index(*entries).respelled(value) == expected


def test_typography_reaches_every_kind_of_list(load):
    names = ["O’Dowd – R&D"]
    schema = obj(a="string", b="string", c="string", d={"enum": names})
    rules = {"field": "a", "one_of": "names"}, {"field": "b", "none_of": "names"}
    engine = load(
        tool(schema, *rules, {"require": "not has(c) or c not in lists.names"}), {"lists/names.yaml": names}
    )
    found = [outcome(engine.check("t", {key: "O'Dowd - R&amp;D"})) for key in "abcd"]
    assert found[:2] + found[3:] == [{"a": names[0]}, "b blocked", {"d": names[0]}]
    assert found[2].endswith("not_met")


def test_an_entity_hides_no_invisible_character():
    assert index("Osk AB").blocking("O&shy;s\u200bk AB") == ("Osk AB",)


def test_an_alias_blocks_for_its_entry_once():
    assert Spellings({"Osk": "Osk", "O.S.K.": "Osk", "Ösk": "Other"}).blocking("osk") == ("Osk", "Other")


def test_the_looser_index_is_built_once_and_only_when_asked(monkeypatch):
    folded = []
    monkeypatch.setattr(spellings, "_loose", lambda text: folded.append(text) or text)
    found = index("a, b", "c, d")
    assert found.respelled("A, B") and folded == []
    found.prepare_blocking()
    found.blocking("e, f")
    assert folded == ["a,b", "c,d", "e,f"]


def test_opencc_is_imported_only_for_han_text():
    code = """
import sys
from callvet.reading.spellings import Spellings
for name in ("Société, Москва", "華潤"):
    Spellings({name: name}).prepare_blocking()
    print("opencc" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]


NAMES = st.text("aAéü12 -_.,'’&#(發发\u200b\ud800", max_size=6)


@given(NAMES, st.sampled_from([str.upper, str.lower, " {} ".format]), NAMES)
def test_a_blocklist_matches_all_that_an_allowlist_or_the_single_form_does(entry, respell, other):
    for value in (respell(entry), other):
        if fold(value) == fold(entry) or blocklist_form(value) == blocklist_form(entry):
            assert index(entry).blocking(value) == (entry,)
