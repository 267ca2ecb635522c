"""What one load hands on to the next, so that an edit to a list compiles only the rules that read it."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from callvet.checking.ruleset import Rule
from callvet.expressions.environment import Uses
from callvet.loading.sources import Source
from callvet.reading.entries import Entries
from callvet.schemas.document import Document
from callvet.sources.nodes import Node


class ReloadCache:
    """Compiled schemas and rules from earlier loads. Only parts without mistakes are kept."""

    def __init__(self) -> None:
        # The tests that each list's entries have passed, so that a long list is gone through once for each.
        self.passed: WeakKeyDictionary[Entries, set[object]] = WeakKeyDictionary()
        self.schemas: dict[Node, Document] = {}
        # Each rule by its tool, position and node, with the staff lists that its options name and what it uses.
        self.rules: dict[tuple[str, int, Node], tuple[Rule, Collection[Entries], Uses]] = {}
        self._sources: list[Source] = []

    def narrow(self, sources: list[Source], lists: Collection[Entries]) -> None:
        """Forget what may not hold for these rule files and imports, and these lists."""
        if sources != self._sources:
            self._sources, self.schemas, self.rules = sources, {}, {}
        current = set(lists)
        self.rules = {key: kept for key, kept in self.rules.items() if current.issuperset(kept[1])}
