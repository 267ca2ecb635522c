"""Sheets for tests, written by the libraries that programs really use."""

import csv
import io

import pytest
import xlsxwriter

from callvet import LoadError
from tests.support import obj, tool

PAY = obj("payee", "amount", payee="string", amount="number")
COLUMNS = {
    "entry": "账号",
    "aliases": "简称",
    "from": "生效日期",
    "until": "有效期至",
    "cap": {"header": "单笔限额", "type": "number"},
}
HEADERS = ["账号", "简称", "生效日期", "有效期至", "单笔限额"]
ALLOW = {"field": "payee", "one_of": "payees"}
CAP = {"field": "amount", "amount": {"max": "lists.payees[payee].cap"}}
BLOCK = {"field": "payee", "none_of": "frozen"}


def payees(*rules, **about):
    """A rule file whose list `payees` has the five columns."""
    return tool(PAY, *(rules or (ALLOW, CAP)), lists={"payees": {"columns": COLUMNS, **about}})


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(rows, edit=None, **more_sheets):
    """A cell is a value, or a value and its format. `edit` is given the first sheet, which is named 名单."""
    content = io.BytesIO()
    options = {"default_date_format": "yyyy/m/d", "strings_to_formulas": False}
    with xlsxwriter.Workbook(content, options) as workbook:
        for name, cells in {"名单": rows, **more_sheets}.items():
            sheet = workbook.add_worksheet(name)
            for y, row in enumerate(cells):
                for x, cell in enumerate(row):
                    value, style = cell if isinstance(cell, tuple) else (cell, None)
                    style = {"num_format": style} if isinstance(style, str) else style
                    sheet.write(y, x, value, *[workbook.add_format(style)] if style else [])
        if edit:
            edit(workbook.worksheets()[0])
    return content.getvalue()


def rows_of(engine, name="payees"):
    """Each row as text: its entry, its aliases and its data."""
    return [
        [
            row.entry,
            list(row.aliases),
            *(value if value is None else str(value) for value in row.data.values()),
        ]
        for row in engine.rules.lists[name].rows
    ]


def the_mistake(load, rules, files=None, **options):
    """The one mistake that stops the load, as text."""
    with pytest.raises(LoadError) as caught:
        load(rules, files, **options)
    assert len(caught.value.diagnostics) == 1, caught.value
    assert caught.value.diagnostics[0].hint
    return str(caught.value)
