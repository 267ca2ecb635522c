"""The targets of `benchmarks.fuzz` for the readers of sheets and of conversations.

Each target raises if a reader raises an error that it does not document, or if what was read does not come back the
same after it is written out and read again.
"""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

import yaml

from callvet.history.history import ForgottenError, History, Tools
from callvet.history.parsing import parsed
from callvet.loading.list_settings import Column, ListSettings
from callvet.loading.listing import Listing
from callvet.loading.lists import from_yaml
from callvet.loading.sheets import from_sheet
from callvet.sources import xlsx_reader
from callvet.sources.csv_reader import read_csv, written_rows
from callvet.sources.mistakes import Abandon, Mistakes
from tests.history.test_messages import FAILED, READ, WORKED
from tests.sheets import HEADERS, as_csv, as_xlsx

# Random bytes seldom leave XML or JSON well formed, so those targets take their input as edits to a sound sample.
# These patterns find the pieces that an edit may replace.
XML_PIECE = re.compile(rb'(?=((?<==")[^"]*|(?<=>)[^<\n]+|<\w+[^<>]*/>|<(\w+)[ >].*?</\2>))')
JSON_PIECE = re.compile(rb'(?=((?<=[ \[{])(?:"(?:[^"\\]|\\.)*"|\w+|\[[^\[\]]*]|{(?:[^{}]|{[^{}]*})*})))')
XML_VALUES = (b"", b"0", b"-1", b"99999999", b"1e999", b"NaN", b"e", b"d", b"B1000000", b"B3:A1", b"A1:XFD99")
JSON_VALUES = (b"null", b"true", b"-1.5", b"1e999", b'"\\ud800"', b"[]", b"[[1], {}]", b'{"a": [null]}')


def edited(sample: bytes, piece: re.Pattern[bytes], edits: bytes) -> bytes:
    """Apply each line of `edits`. Its first two bytes choose a piece of the sample, and the rest replaces that."""
    for edit in filter(None, edits.split(b"\n")[:8]):
        if spans := [found.span(1) for found in piece.finditer(sample)]:
            start, end = spans[int.from_bytes(edit[:2]) % len(spans)]
            sample = sample[:start] + edit[2:] + sample[end:]
    return sample


def single_edits(
    samples: Sequence[bytes], piece: re.Pattern[bytes], values: Sequence[bytes]
) -> Iterator[bytes]:
    """A seed for each piece of each sample, which takes the values in turn. Its first byte chooses the sample."""
    for which, sample in enumerate(samples):
        for index in range(len(piece.findall(sample))):
            yield bytes([which]) + index.to_bytes(2) + values[(which + index) % len(values)]


COLUMNS = {
    "entry": Column("账号", "text", None),
    "aliases": Column("简称", "text", None),
    "from": Column("生效日期", "date", None),
    "until": Column("有效期至", "date", None),
    "cap": Column("单笔限额", "number", None),
}
SETTINGS = ListSettings("payees", columns=COLUMNS), ListSettings("payees", pattern="[A-Z]{2}-[0-9]{4}")
TEXT_ROWS = [
    HEADERS,
    ["SH-1001", "沪一；Acme, Inc.", "2026年1月2日", "长期", "¥5,000.50"],
    ['="007"', "", "13/1/2026", "46200", "1.2E+3"],
    ["合计", "", "", "", "6200.5"],
]
CSV_SEEDS = [
    *(as_csv(TEXT_ROWS, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gb18030")),
    b"sep=;\n" + as_csv(TEXT_ROWS, delimiter=";"),
    "payees\nBJ-2002（冻结）\n1. Acme\n张三，李四\n6.22202E+18\nOsk Ltd; Birch Inc. #late\n".encode(),
]


def sample_workbook() -> dict[str, bytes]:
    def add_formula_and_merge(sheet):
        sheet.write_formula("E4", "=E2*2", None, 10001)
        sheet.merge_range("B3:B4", "")

    rows = [
        HEADERS,
        ["SH-1001", "沪一", date(2026, 1, 2), date(2027, 6, 30), (5000.5, "0.00")],
        [(12, '"BJ-"0000'), "", "", 46200, 7, ("old", {"font_strikeout": True})],
        [True],
    ]
    with zipfile.ZipFile(io.BytesIO(as_xlsx(rows, add_formula_and_merge))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


xlsx_reader.MOST_CELLS = 5000  # a sheet just under the real limit takes seconds, which would stall the fuzzer
WORKBOOK = sample_workbook()
PARTS = [name for name in WORKBOOK if name.startswith("xl/") and "theme" not in name]


def check_list(name: str, content: bytes) -> None:
    """Every mistake can be put into words, and a list without mistakes reads the same when it is saved as YAML."""
    for settings in SETTINGS:
        listing = from_sheet(name, content, settings)
        for mistake in (*listing.mistakes, *listing.allowlist_mistakes, *listing.blocklist_mistakes):
            for diagnostic in map(mistake.diagnostic, ("en", "zh")):
                assert diagnostic.line >= 1 and diagnostic.hint and str(diagnostic).encode(), diagnostic
        assert all(listing.readable.covers(row.entry) for row in listing.rows)
        if listing.rows and not listing.mistakes:
            again = from_yaml("payees.yaml", as_yaml(listing), settings)
            assert not again.mistakes and rows_in(again) == rows_in(listing), (again, listing)


def rows_in(listing: Listing) -> list[tuple[str, list[str], dict[str, object]]]:
    return [(row.entry, list(row.aliases), dict(row.data)) for row in listing.rows]


def as_yaml(listing: Listing) -> str:
    def text(value: object) -> str:
        # A fourth decimal shows that the point of 1.250 does not mark thousands.
        return "" if value is None else re.sub(r"\.\d{3}$", r"\g<0>0", str(value))

    items = [
        {entry: {"aliases": aliases} | {key: text(value) for key, value in data.items()}}
        for entry, aliases, data in rows_in(listing)
    ]
    return yaml.dump(items, Dumper=yaml.CSafeDumper, default_style='"')


def csv_file(content: bytes) -> None:
    check_list("payees.csv", content)
    mistakes = Mistakes()
    with suppress(Abandon):
        sheet = read_csv("payees.csv", content, None, mistakes)
    if not mistakes:
        # The console edits a file by the text of each row, so those texts must be the whole file, row for row.
        text = content.decode(sheet.encoding)
        start, texts = written_rows(text, sheet.delimiter)
        assert start + "".join(texts) == text and len(texts) == len(sheet.rows)
        saved = b"\xef\xbb\xbfsep=,\n" + as_csv(sheet.rows, quoting=csv.QUOTE_ALL)
        assert read_csv("payees.csv", saved, None, mistakes).rows == sheet.rows


def xlsx_file(data: bytes) -> None:
    """A sound zip archive, in which one part of the workbook has edited XML."""
    part, content = PARTS[sum(data[:1]) % len(PARTS)], io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, xml in WORKBOOK.items():
            archive.writestr(name, edited(xml, XML_PIECE, data[1:]) if name == part else xml)
    check_list("payees.xlsx", content.getvalue())


ALL = Tools(("*",))
CONVERSATIONS = [
    json.dumps(
        [{"role": "user", "content": "Pay W1"}, *messages], default=lambda sdk: sdk.model_dump()
    ).encode()
    for messages in (*WORKED.values(), *FAILED.values())
]
STORED = [History.from_messages([{"user": "Pay W1"}, READ, READ | {"result": "id: W2"}]).to_json().encode()]
RESULT_SEEDS = [
    json.dumps({"id": "W1", "total": 1200.5, "items": [{"id": 7, "url": "https://a.com/b?c=1"}]}),
    "{'id': 'W1', 'paid': True, 'rate': NaN}",
    "id: W1\nitems:\n- &a {id: 7, note: 'it''s'}\n- *a\n",
    "订单 No.W1 共1万5千元，卡号 4111 1111 1111 1111，见 ~/报表/a.csv 或 o'brien@x.com，1.200,50 €",
]


def answers(history: History) -> list[object]:
    """The answer to one question of each kind that rules can ask."""
    found: list[object] = [
        history.user_said("W1"),
        history.results_mention("ada_7", ALL),
        history.results_mention(7, ALL, ("items", "id")),
        history.results_hold("W1", ALL, ("*",)),
    ]
    with suppress(ForgottenError):
        found.append(history.calls(ALL))
    with suppress(ForgottenError):
        found.append(history.latest(ALL, "id", "W1"))
    return found


def check_history(history: History) -> None:
    """The answers are data that the log can hold, and a stored copy of the history gives the same ones."""
    found, stored = answers(history), history.to_json()
    json.dumps(found, allow_nan=False)
    again = History.from_json(stored)
    assert answers(again) == found and again.to_json() == stored, stored


def messages(data: bytes) -> None:
    try:
        given = json.loads(edited(CONVERSATIONS[sum(data[:1]) % len(CONVERSATIONS)], JSON_PIECE, data[1:]))
    except (ValueError, RecursionError):
        return
    try:
        history = History.from_messages(given)
    except ValueError:
        return
    check_history(history)


def stored_history(data: bytes) -> None:
    try:
        history = History.from_json(edited(STORED[0], JSON_PIECE, data[1:]))
    except ValueError:
        return
    check_history(history)


def result_text(data: bytes) -> None:
    text, history = data.decode(errors="ignore"), History()
    history.user(text)
    history.call("get_order", {"id": "W9"}, text)
    check_history(history)
    if not isinstance(value := parsed(text), str):
        assert parsed(json.dumps(value)) == value


TARGETS = {
    "csv": (csv_file, CSV_SEEDS),
    "xlsx": (xlsx_file, single_edits([WORKBOOK[name] for name in PARTS], XML_PIECE, XML_VALUES)),
    "messages": (messages, single_edits(CONVERSATIONS, JSON_PIECE, JSON_VALUES)),
    "stored_history": (stored_history, single_edits(STORED, JSON_PIECE, JSON_VALUES)),
    "results": (result_text, RESULT_SEEDS),
}
