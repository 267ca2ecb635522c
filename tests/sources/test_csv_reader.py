import random

import pytest

from callvet import LoadError
from tests.sheets import BLOCK, PAY, as_csv, the_mistake
from tests.support import table, tool

CODES = [f"BJ-{n:05}" for n in range(5000)]


def names(load, content, ending="csv"):
    return list(load(tool(PAY, BLOCK), {f"lists/frozen.{ending}": content}).rules.lists["frozen"].names)


@table(
    "entries, encoding",
    {
        "UTF-8": (["张三", "Müller"], "utf-8"),
        "Excel's CSV UTF-8": (["BJ-2002", "张三"], "utf-8-sig"),
        "UTF-8 that is also GBK": (["Conceição", "José"], "utf-8"),
        "Cyrillic in UTF-8": (["Иван Петров"], "utf-8"),
        "UTF-16": (["BJ-2002", "张三", "GZ-3003", "上海贸易"], "utf-16"),
        "UTF-16, big end first": (["\ufeffBJ-2002", "张三"], "utf-16-be"),
        "GBK": (["张三", "李四"], "gbk"),
        "GBK firms": (["北京京东世纪贸易有限公司", "华为（深圳）"], "gbk"),
        "GBK after many codes": ([*CODES, "张三"], "gbk"),
        "Windows-1252": (["Müller GmbH", "Café Noir", "O’Brien"], "cp1252"),
        "one Western name": (["Müller"], "cp1252"),
        "Windows-1252 after many codes": ([*CODES, "Société Générale"], "cp1252"),
    },
)
def test_ordinary_encodings(load, entries, encoding):
    assert names(load, as_csv([[e] for e in entries], encoding)) == [e.lstrip("\ufeff") for e in entries]


@table(
    "content",
    {
        "GBK that is also UTF-8": "BJ-2002\n鲁迅\n".encode("gbk"),
        "GBK that is UTF-8 for Greek": "郑伟\n".encode("gbk"),
        "Big5": "台灣積體電路\n鴻海精密工業\n陳大文\n".encode("big5"),
        "Shift JIS": "山田太郎\n株式会社さくら商事\n".encode("cp932"),
        "Korean": "삼성전자\n김철수\n".encode("cp949"),
        "Cyrillic": "Иван Петров\nООО Ромашка\n".encode("cp1251"),
        "Polish": "Łukasz Wałęsa\nSpółka Żółć\nŚląska Grupa\n".encode("cp1250"),
        "UTF-8 with GBK added": "张三\n李四\n王五\n".encode() + "赵六\n".encode("gbk"),
        "UTF-8 with Windows-1252 added": "Müller\nCafé\n".encode() + "Zoë\n".encode("cp1252"),
        "cut inside a character": "张三\n李四".encode()[:-1],
        "a workbook under another name": b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xd0\xcf",
    },
)
def test_what_cannot_be_told_is_refused(load, content):
    assert "CSV UTF-8" in the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.csv": content})


def test_a_short_list_is_read_rightly_or_refused(load):
    chance, read = random.Random(1), 0
    chinese = [a + b for a in "张王李赵刘陈" for b in ("伟", "芳", "建国", "秀英", "氏贸易公司")]
    western = ["Müller", "José Núñez", "Zoë", "Søren Ågård", "François", "Straße 5", "São João", "Björk"]
    for _ in range(60):
        pool, encoding = chance.choice([(chinese, "gbk"), (western, "cp1252")])
        entries = chance.sample(pool, chance.randint(1, 4))
        try:
            assert names(load, as_csv([[entry] for entry in entries], encoding)) == entries
            read += 1
        except LoadError as error:
            assert "CSV UTF-8" in str(error)
    assert read > 45


@table(
    "text, entries",
    {
        "quoted comma": ('"Norvik, Inc."\r\nOsk AB\r\n', ["Norvik, Inc.", "Osk AB"]),
        "comma, as Excel saves it where it uses semicolons": (
            "Smith, Jones\nOsk AB\n",
            ["Smith, Jones", "Osk AB"],
        ),
        "only firms": ("Norvik, Inc.\nAcme Co.,Ltd\n", ["Norvik, Inc.", "Acme Co.,Ltd"]),
        "empty second column": ("Norvik Ltd,\r\nOsk AB,\r\n", ["Norvik Ltd", "Osk AB"]),
        "empty first column": (";a\n;\n;b\n", ["a", "b"]),
        "stated delimiter": ("sep=;\na,b;\nc;\n", ["a,b", "c"]),
        "old Mac": ("a\rb\r", ["a", "b"]),
        "kept from Excel": ('="007"\n\'008\n', ["007", "008"]),
    },
)
def test_one_column(load, text, entries):
    assert names(load, text.encode()) == entries


@table(
    "text, place, words",
    {
        "stray quote": ('a\n"b\nc\n', "2:1", "not closed"),
        "two stray quotes": ('a\n"b\nc"\n', "2:1", "several lines"),
        "columns": ("BJ-2002,Acme,fraud\n", "1:2", 'lists: {frozen: {columns: {entry: "BJ-2002"}}}'),
        "columns with spaces": ("a, fraud\nb, fraud\n", "1:2", "several columns"),
        "a late second column": ("a\n" * 500 + "b,fraud\n", "501:2", "several columns"),
        "one huge cell": ("a\n" + "x" * 200_000, "2:1", "not closed"),
        "empty": ("\r\n,,\r\n", "1:1", "empty"),
    },
)
def test_mistakes(load, text, place, words):
    found = the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.csv": text.encode()})
    assert found.startswith(f"lists/frozen.csv:{place}:") and words in found


@pytest.mark.parametrize("ending", ["tsv", "CSV"])
def test_endings(load, ending):
    assert names(load, b"a\t\nb\t\n", ending) == ["a", "b"]
