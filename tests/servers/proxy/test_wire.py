import json
import random
from decimal import Decimal
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from callvet.servers.proxy import limits, wire
from callvet.servers.proxy.sse import EventReader
from tests.support import table

SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.builds("{}e{}".format, st.integers(), st.integers(-99, 99)).map(Decimal)
    | st.text()
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10
)


@settings(max_examples=50)
@given(VALUES)
def test_a_value_is_written_as_one_ascii_line_that_reads_back_the_same(value):
    line = wire.write(value)
    assert line.isascii() and b"\n" not in line
    assert wire.read_client(line) == json.loads(line, parse_float=Decimal) == value


@table(
    "text, id",
    {
        "first": ('{"jsonrpc": "2.0", "id": 7, "result": "%s"}', 7),
        "last": ('{"result": "%s", "jsonrpc": "2.0", "id": "a"}', "a"),
        "only inside": ('{"result": {"x": "%s", "id": 7}}', None),
    },
)
def test_a_line_that_is_too_long_keeps_its_id_and_spares_the_next(text, id):
    data, lines = (text % ("x" * 9000) + "\n{}\n").encode(), wire.Lines(2000)
    long, short = (
        line for start in range(0, len(data), 700) for line in lines.feed(data[start : start + 700])
    )
    assert (len(long.ends) < 2000, wire.id_in(long), short) == (True, id, b"{}")


def test_events_are_read_wherever_the_chunks_end(monkeypatch):
    monkeypatch.setattr(limits, "SERVER_MESSAGE_BYTES", 40)
    stream = b": hi\r\nid: 1\r\ndata:\r\n\r\ndata: a\r\ndata:b\r\n\r\nevent: other\ndata: c\n\nretry: 20\rdata: d\r\r"
    stream += b"data: " + b"x" * 50 + b"\n\nid: 2\ndata: cut"
    rng = random.Random(1)
    for _ in range(200):
        reader, cuts = EventReader(), [0, *sorted(rng.sample(range(1, len(stream)), 12)), len(stream)]
        *found, long = (data for a, b in pairwise(cuts) for data in reader.feed(stream[a:b]))
        assert (found, type(long), reader.last_id, reader.retry_seconds) == (
            [b"a\nb", b"d"],
            wire.TooLong,
            "1",
            0.02,
        )
