"""Ruling out nearly all of a long list at once, before any edit distance is worked out."""

import re

_WORTH_SIEVING = 100  # keys of one length
# For each of five bits, a table that translates a byte into that binary digit.
_BIT_TABLES = [bytes(b"01"[byte >> bit & 1] for byte in range(256)) for bit in range(5)]


class Sieve:
    """Keys of one length, and a way to rule out nearly all of them at once, whatever parts they share.

    A set of keys is an integer with one bit for each. `columns[i][c]` is the set whose character
    at position `i` has the code `c`, modulo 32.
    """

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.everything = (1 << len(keys)) - 1
        self.columns: list[list[int]] = []
        if len(keys) < _WORTH_SIEVING:
            return
        length, codes = len(keys[0]), "".join(keys).encode("utf-32-le", "surrogatepass")[::4]
        for position in range(length):
            column, sets = codes[position::length], [self.everything]
            for table in _BIT_TABLES:
                ones = int(column.translate(table), 2)
                sets = [found & half for half in (self.everything ^ ones, ones) for found in sets]
            self.columns.append(sets)

    def candidates(self, key: str, edits: int) -> list[str]:
        """Every key within that many edits (two at most), and a few others.

        A character that `key` does not have at about the same position costs an edit.
        """
        if not self.columns:
            return self.keys
        surplus = len(key) - len(self.keys[0])
        swap = edits > abs(surplus)
        behind, ahead = min(surplus, 0) - swap, max(surplus, 0) + swap
        codes = [ord(char) % 32 for char in key]
        none = one = two = self.everything  # the keys with at most that many such characters so far
        for position, sets in enumerate(self.columns):
            fits = 0
            for code in codes[max(position + behind, 0) : position + ahead + 1]:
                fits |= sets[code]
            none, one, two = none & fits, one & fits | none, two & fits | one
        left = (none, one, two)[edits - max(surplus, 0)]
        if not left:
            return []
        return [self.keys[bit.start()] for bit in re.finditer("1", f"{left:0{len(self.keys)}b}")]
