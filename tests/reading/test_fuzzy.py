import gc
import random
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from callvet.reading.fuzzy import Matcher, Mode, _Index

MODES = get_args(Mode)
ALL = frozenset(MODES)
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def matcher(entries):
    """Entries are separated by `|`, and an entry's aliases follow it after `=`."""
    groups = [group.split("=") for group in entries.split("|")]
    return Matcher({spelling: group[0] for group in groups for spelling in group})


def table(columns, cases):
    return pytest.mark.parametrize(columns, cases.values(), ids=cases)


CORRECTED = {
    "extra letter": ("celsius|fahrenheit", "celsious", "celsius", "typo"),
    "swap": ("London", "lodnon", "London", "typo"),
    "neighbouring key": ("beijing", "beijimg", "beijing", "typo"),
    "two slips in a long word": ("accommodation", "acomodation", "accommodation", "typo"),
    "accent": ("Bogotá", "Bogota", "Bogotá", "typo"),
    "long word beside a short one": ("San Francisco", "sanfransisco", "San Francisco", "typo"),
    "long word beside a number": ("Terminal 2|Terminal 3", "Termnial 2", "Terminal 2", "typo"),
    "Cyrillic": ("Новосибирск", "Новосибриск", "Новосибирск", "typo"),
    "stray punctuation": ("北京|南京", "北.京", "北京", "typo"),
    "punctuation outranks a completion": ("北京|北京大学", "北京。", "北京", "typo"),
    "quotes": ("Iran|Iraq", '"Iran"', "Iran", "typo"),
    "invisible character": ("Paris", "Pa\u200bris", "Paris", "typo"),
    "alias": ("上海=Shanghai", "Shangahi", "上海", "typo"),
    "alias of a code": ("310000=Shanghai", "Shangahi", "310000", "typo"),
    "two modes agree": ("celsius", "celsiu", "celsius", "typo"),
    "prefix": ("beijing|berlin", "beij", "beijing", "prefix"),
    "full-width prefix": ("beijing", "ＢＥＩＪ", "beijing", "prefix"),
    "Han prefix": ("乌鲁木齐", "乌鲁", "乌鲁木齐", "prefix"),
    "aliases are one candidate": ("北京=beijing=beijing city", "beij", "北京", "prefix"),
    "district": ("上海|北京", "上海浦东新区", "上海", "longer"),
    "a traditional ending": ("臺北", "臺北大安區", "臺北", "longer"),
    "a branch": ("星巴克", "星巴克国贸店", "星巴克", "longer"),
    "a shop in one of its streets": ("上海", "上海南京路店", "上海", "longer"),
    "a district that starts with a direction": ("北京", "北京西城区", "北京", "longer"),
    "a foreign branch": ("印度", "印度孟买分公司", "印度", "longer"),
    "a team": ("研发", "研发后端组", "研发", "longer"),
    "a slip beside an entity": ("Research & Design", "Reserach &amp; Design", "Research & Design", "typo"),
    "a Han near miss is no rival": ("上海|上饶市", "上海市", "上海", "longer"),
    "word boundary": ("Paris|London", "Paris, France", "Paris", "longer"),
    "the same entry twice": ("北京=Beijing", "北京 (Beijing)", "北京", "longer"),
}

REFUSED = {
    "digit": ("P0", "P1"),
    "digit in a long name": ("Terminal 2", "Terminal 3"),
    "digit left out": ("Terminal 2", "Terminal"),
    "digit added": ("Terminal", "Terminal 2"),
    "number cut short": ("Terminal 21", "Terminal 2"),
    "decimal point": ("size 15", "size 1.5"),
    "minus": ("level 5", "level -5"),
    "Chinese numeral": ("人民医院", "人民医院二院"),
    "Chinese numeral cut short": ("仓库二十", "仓库二"),
    "Roman numeral": ("World War II", "World War I"),
    "number word": ("seventy", "seventh"),
    "sign added": ("C", "C++"),
    "sign left out": ("Visual C++", "Visual C"),
    "trailing minus": ("Grade A", "Grade A-"),
    "leading dot": ("NET", ".NET"),
    "leading bang": ("urgent", "!urgent"),
    "first letter": ("Zambia", "Gambia"),
    "first letter of a later word": ("Republic of Zambia", "Republic of Gambia"),
    "short word": ("Iraq", "Iran"),
    "short word in a long name": ("Republic of Iraq", "Republic of Iran"),
    "short word in camel case": ("accountTypeB", "accountTypeA"),
    "short word made long": ("dinner", "diner"),
    "Han character": ("北京", "南京"),
    "Han character in a long name": ("中国工商银行北京分行", "中国工商银行南京分行"),
    "Hangul syllable": ("서울특별시강남구청사", "서울특별시강동구청사"),
    "unlikely slip": ("Ireland", "Iceland"),
    "other ending": ("employee", "employer"),
    "Austria": ("Australia", "Austria"),
    "Australia": ("Austria", "Australia"),
    "Slovakia": ("Slovenia", "Slovakia"),
    "hyper and hypo": ("hypotension", "hypertension"),
    "tie": ("Marina|Marian", "Mariana"),
    "tie with an entry that is itself refused": ("Gambier|Zambir", "Gambir"),
    "likelier entry an edit further": ("contain|containing", "containg"),
    "modes disagree": ("Santos|Santoss Bay", "Santoss"),
    "fold fits two entries": ("Polish|polish", "POLISH"),
    "one-letter prefix": ("beijing", "b"),
    "two-letter prefix": ("beijing", "be"),
    "one Han character": ("北京", "北"),
    "small part of the entry": ("International Airport", "Inter"),
    "prefix of two": ("Shanghai|Shangrao", "shang"),
    "prefix drops a negation": ("refund not allowed", "refund"),
    "no word boundary": ("Niger", "Nigeria"),
    "a capital is no boundary": ("Java", "JavaScript"),
    "an apostrophe is no boundary": ("Tai", "Tai'an"),
    "no boundary in katakana": ("インド", "インドネシア"),
    "another country": ("印度", "印度尼西亚"),
    "a street elsewhere": ("南京", "南京路"),
    "a shop in a street elsewhere": ("南京", "南京路店"),
    "a shop in a part of that street": ("南京", "南京东路店"),
    "a shop in an avenue": ("中山", "中山大道店"),
    "a bank's branch": ("北京", "北京银行上海分行"),
    "a city in another country": ("印度", "印度尼西亚雅加达市"),
    "a branch in another country": ("印度", "印度尼西亚分公司"),
    "a branch in a country named like a city": ("罗马", "罗马尼亚分公司"),
    "a dish": ("北京", "北京烤鸭"),
    "a word that ends like a city": ("北京", "北京超市"),
    "Han after Latin": ("Apple", "Apple手机"),
    "null": ("nullable", "null"),
    "a sign after a letter": ("A- grade", "A grade"),
    "tiny entry": ("NO", "no idea"),
    "two entries start it": ("New York|New York City", "New York City Hall"),
    "second entry": ("北京|上海", "北京上海"),
    "second entry by alias": ("北京|上海=Shanghai", "北京 Shanghai"),
    "second entry further on": ("Paris|New York", "Paris, maybe New York"),
    "or": ("Paris|London", "Paris or London"),
    "or, with an unlisted name": ("Paris", "Paris or Rome"),
    "Chinese or": ("北京", "北京或者广州"),
    "exclusion": ("北京", "北京以外"),
    "sentence": ("Paris", "Paris is the place where my grandmother used a bicycle"),
    "order number": ("ORDERS-10442", "ODRERS-10442"),
    "email address": ("jonathan@example.com", "jonahtan@example.com"),
    "empty": ("Paris|...", ""),
    "only punctuation": ("Paris|...", "?"),
    "lone surrogate": ("London", "Lond\ud800on"),
    "megabytes": ("Paris", "Paris" + " " * 5_000_000),
}

SUGGESTED = {
    "short word": ("Iraq|Peru", "Iran", ("Iraq",)),
    "first letter": ("Zambia", "Gambia", ("Zambia",)),
    "nearest first": ("Australia|Austrian", "Austria", ("Austrian", "Australia")),
    "at most three": (
        "Santa Fe|Santa Ana|Santa Cruz|Santa Clara",
        "Santa",
        ("Santa Fe", "Santa Ana", "Santa Cruz"),
    ),
    "an entry once": ("北京=beijing=beijin", "beij", ("北京",)),
    "fold fits two entries": ("us|US|UK", "Us", ("US", "us")),
    "longer": ("Paris", "Paris or Rome", ("Paris",)),
    "longer in Han": ("印度", "印度尼西亚", ("印度",)),
    "null": ("full|partial", "null", ()),
    "None": ("done|open", "None", ()),
    "nothing near": ("北京|上海", "吃了吗", ()),
    "half a name": ("北京", "南京", ()),
    "other number": ("Terminal 2", "Terminal 3", ()),
    "other Chinese numeral": ("第一人民医院", "第二人民医院", ()),
    "priority": ("P0|P2", "P1", ()),
    "order number": ("ORD-10442", "ORD-10443", ()),
    "start of an order number": ("ORD-10442", "ORD", ()),
    "SKU with the same digits": ("SKU-AB12", "SKU-AC12", ()),
    "account code": ("GL-CASH", "gl-cast", ()),
    "booking reference": ("XKQZPA", "xkqzpe", ()),
    "ID behind an alias": ("SKU-1042=blue kettle", "blue ketle", ()),
    "megabytes": ("Paris", "Paris" * 1_000_000, ()),
}


@table("entries, value, entry, mode", CORRECTED)
def test_corrected(entries, value, entry, mode):
    found = matcher(entries)
    assert found.correct(value, ALL) == (entry, mode)
    assert found.correct(value, frozenset([mode])) == (entry, mode)
    assert found.correct(value, frozenset()) is None


@table("entries, value", REFUSED)
def test_refused(entries, value):
    assert matcher(entries).correct(value, ALL) is None


@table("entries, value, suggestions", SUGGESTED)
def test_suggested(entries, value, suggestions):
    assert matcher(entries).suggest(value) == suggestions


def test_only_enabled_modes_compete():
    found = matcher("Santos|Santoss Bay")
    assert found.correct("Santoss", frozenset(["typo"])) == ("Santos", "typo")
    assert found.correct("Santoss", frozenset(["prefix"])) == ("Santoss Bay", "prefix")
    assert found.correct("Santoss", frozenset(["longer"])) is None


@st.composite
def lists_and_values(draw):
    """A few spellings and a value, all small variations on one text."""
    stem = draw(st.text("aeinst", min_size=4, max_size=10))
    spot = st.integers(0, 10), st.integers(0, 2)
    piece = st.text("aeinsA 12+-.北二", max_size=2)
    variant = st.builds(lambda at, drop, new: stem[:at] + new + stem[at + drop :], *spot, piece)
    return draw(st.lists(variant, min_size=1, max_size=5, unique=True)), draw(variant)


@quick
@given(lists_and_values(), st.sets(st.sampled_from(MODES)).map(frozenset), st.randoms())
def test_order_never_matters(case, modes, rng):
    names, value = case
    pairs = [(name, rng.choice(names)) for name in names]
    one, other = Matcher(dict(pairs)), Matcher(dict(rng.sample(pairs, len(pairs))))
    assert one.correct(value, modes) == other.correct(value, modes)
    assert one.suggest(value) == other.suggest(value)


@quick
@given(lists_and_values())
def test_a_correction_keeps_digits_signs_and_the_first_letter(case):
    names, value = case
    if found := Matcher({name: name for name in names}).correct(value, ALL):
        assert found[0] in names
        assert [char for char in found[0] if char in "12+二"] == [char for char in value if char in "12+二"]
        assert found[0].lstrip(" -.")[0].lower() == value.lstrip(" -.")[0].lower()


@quick
@given(st.lists(st.text(st.characters(exclude_categories=()), max_size=8), max_size=4), st.text(max_size=3))
def test_any_text_is_handled(names, extra):
    found = Matcher({name: name for name in names})
    for value in (extra, *(name + extra for name in names), *(name[:-1] for name in names)):
        found.correct(value, ALL)
        assert set(found.suggest(value)) <= set(names)


@pytest.mark.parametrize("alphabet", ["abc", "abcdefg", "a北京á"])
def test_the_index_finds_what_a_plain_scan_finds(alphabet):
    rng = random.Random(0)
    words = ["".join(rng.choices(alphabet, k=rng.randint(3, 9))) for _ in range(3200)]
    index = _Index({word: word for word in words[200:]})
    for value in words[:200]:
        edits = 1 if len(value) <= 5 else 2
        scanned = {key: distance for key in index.keys if (distance := OSA.distance(value, key)) <= edits}
        assert index.near(value) == scanned


def test_threads_share_a_matcher():
    found = matcher("celsius|beijing")
    values = ["celsious", "beij", *(f"miss {n}" for n in range(30))] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda value: found.correct(value, ALL), values))
    assert results == [("celsius", "typo"), ("beijing", "prefix"), *[None] * 30] * 20


def test_the_cache_is_bounded_and_keeps_no_huge_value():
    found = matcher("Paris")
    tracemalloc.start()
    try:
        for number in range(6000):
            found.suggest(f"{number:0200}")
        found.suggest("x" * 5_000_000)
        found.correct("y" * 5_000_000, ALL)
        assert tracemalloc.get_traced_memory()[0] < 1_000_000
    finally:
        tracemalloc.stop()


def test_the_index_is_freed_without_the_garbage_collector():
    found = matcher("celsius")
    found.correct("celsious", ALL)
    index = weakref.ref(found._read.__wrapped__.__self__)
    gc.disable()
    try:
        del found
        assert index() is None
    finally:
        gc.enable()
