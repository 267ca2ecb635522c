import json
import random

from callvet.console.editing import Column, RowChange, Table, TableRow, diff
from tests.console.editing.support import cells_of
from tests.support import table

NAMES = ("entry", "cap", "note:", "from", "until")


def row(text):
    """`A,5,,2026-01-01` holds the cells of NAMES."""
    return text and {name: cell for name, cell in zip(NAMES, text.split(","), strict=False) if cell}


def table_of(*rows):
    columns = tuple(Column(name, "", "text", False) for name in NAMES)
    return Table(columns, [TableRow(row(text), line) for line, text in enumerate(rows, 1)])


OLD, NEW = "A,1,,,2026-12-31", "A,2,,2027-01-01"
# The rows, the changes, the rows afterwards, and what each conflict found.
MERGES = {
    "another cell": (["A,1,theirs"], [("A,1", "A,2")], ["A,2,theirs"], []),
    "the same cell": (["A,3"], [("A,1", "A,2,mine")], ["A,3"], ["A,3"]),
    "already changed": (["A,2,theirs"], [("A,1", "A,2")], ["A,2,theirs"], []),
    "already added": (["A,1"], [(None, "A,1")], ["A,1"], []),
    "already added, with a note": (["A,1,n"], [(None, "A,1")], ["A,1,n"], []),
    "already removed": (["B"], [("A", None)], ["B"], []),
    "already renamed": (["B,1"], [("A,1", "B,1")], ["B,1"], []),
    "added with other data": (["A,1"], [(None, "A,2")], ["A,1"], ["A,1"]),
    "added for other days": ([OLD], [(None, NEW)], [OLD, NEW], []),
    "added before the old one is ended": (["A,1"], [(None, NEW), ("A,1", OLD)], [OLD, NEW], []),
    "changed, but removed": (["B"], [("A,1", "A,2")], ["B"], [None]),
    "removed, but changed": (["A,2"], [("A,1", None)], ["A,2"], ["A,2"]),
    "its other row is not taken for it": ([NEW], [(OLD, "A,5,,,2026-12-31")], [NEW], [None]),
    "its days were changed": (
        [NEW, "A,1,,,2026-06-30"],
        [(OLD, "A,5,,,2026-12-31")],
        [NEW, "A,5,,,2026-06-30"],
        [],
    ),
    "renamed onto another": (["A,1", "B,2"], [("A,1", "B,1")], ["A,1", "B,2"], ["B,2"]),
    "renamed, and changed by them": (["A,2"], [("A,1", "B,1")], ["B,2"], []),
    "one of two alike": (["A", "A"], [("A", None)], ["A"], []),
    "added, then changed": ([], [(None, "A,1"), ("A,1", "A,2")], ["A,2"], []),
    "added, then removed": ([], [(None, "A"), ("A", None)], [], []),
    "quotes that the file did not keep": (["A,1"], [('"A",1', None)], [], []),
}


@table("rows, changes, after, found", MERGES)
def test_merge(rows, changes, after, found):
    before = table_of(*rows)
    merged = before.merge(json.loads(json.dumps([[row(old), row(new)] for old, new in changes])))
    assert cells_of(merged.table) == list(map(row, after))
    assert [conflict.found for conflict in merged.conflicts] == list(map(row, found))
    assert bool(merged.changes) == (rows != after)
    assert all(change.before in (None, *cells_of(before)) for change in merged.changes)
    assert cells_of(before.merge(merged.changes).table) == cells_of(merged.table)
    assert cells_of(before) == list(map(row, rows))


def test_a_cell_that_the_file_cannot_store_is_a_conflict():
    merged = table_of("A").merge([RowChange(None, {"entry": "B", "gone": "x"})])
    assert len(merged.conflicts) == 1 and not merged.changes


def test_rows_keep_their_lines():
    merged = table_of("A", "B").merge(
        [RowChange(row("A"), None), RowChange(row("B"), row("C")), RowChange(None, row("D"))]
    )
    assert [each.line for each in merged.table.rows] == [2, 0]


def test_diff_pairs_rows_by_entry_and_days():
    before, after = table_of("X", OLD, NEW, "B"), table_of("B", "A,3,,2027-01-01", "A,1,,,2026-06-30", "Y")
    expected = [("X", None), (NEW, "A,3,,2027-01-01"), (OLD, "A,1,,,2026-06-30"), (None, "Y")]
    assert diff(before, after) == [(row(old), row(new)) for old, new in expected]


def test_merging_a_diff_gives_the_other_table():
    chance = random.Random(1)

    def any_table():
        rows = [
            f"{entry},{chance.randint(1, 2)},{chance.choice(['', 'n'])},{year}-01-01,{year}-0{chance.randint(1, 2)}-28"
            for entry in "ABC"
            for year in (2025, 2026, 2027)
        ]
        return table_of(*chance.sample(rows, chance.randint(0, 9)))

    for _ in range(300):
        before, after = any_table(), any_table()
        merged = before.merge(changes := diff(before, after))
        assert not merged.conflicts and diff(merged.table, after) == []
        assert after.merge(changes)[1:] == ([], [])
