"""Loading a folder around its faults: a staff file with a mistake gives way to its last good content, alone.

What is held back is a *part*: one values file, or all the files that bear one list's name.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.data.diagnostics import Diagnostic, LoadError, Place
from callvet.data.quoting import printable
from callvet.loading import files
from callvet.loading.files import Content, Snapshot
from callvet.loading.loader import Loader
from callvet.reading.entries import Row
from callvet.runtime import losses
from callvet.runtime.last_good import LastGood, acceptance_key
from callvet.sources.mistakes import Mistake
from callvet.wording import Phrase

_MOST_TRIES = 40  # loads spent on finding the new entries of a blocklist that a rule cannot take

Held = dict[str, Sequence[Diagnostic]]  # by part, with why


class Outcome(NamedTuple):
    rules: RuleSet
    good: LastGood  # the content that is in force
    diagnostics: tuple[Diagnostic, ...]
    held_back: tuple[str, ...]  # the files whose present content is not in force
    accepted: tuple[Diagnostic, ...]  # the losses that were let through
    waiting: frozenset[str]  # the acceptances that would let a loss through
    acceptances: frozenset[str]  # those that would stand for the content in force
    blocks: Mapping[str, Sequence[Row]]  # the new entries that held-back blocklists block as well


class LossError(LoadError):
    """A loss that nobody has accepted, where the last good content does not load either."""

    waiting: frozenset[str] = frozenset()


class Holdback:
    """One look at the files. `is_accepted` is asked about each loss, by its acceptance key."""

    def __init__(self, loader: Loader, good: LastGood, is_accepted: Callable[[str], bool]) -> None:
        self._loader = loader
        self._good = good
        self._is_accepted = is_accepted
        self._files: Snapshot = {}  # those on disk, with any rule files that are put back
        self._imports: set[str] = set()
        self._changed: dict[str, list[str]] = {}  # each part that differs from the last good, with its files
        self._losses: list[Diagnostic] = []
        self._accepted: list[Diagnostic] = []
        self._waiting: set[str] = set()

    def load(self, snapshot: Snapshot) -> Outcome:
        """Compile the files around their faults, or raise LoadError. Imported files are added to the snapshot."""
        loader = self._loader
        first: RuleSet | LoadError
        try:
            first = loader.attempt(snapshot)
        except LoadError as error:
            first = error
        imports, in_force = loader.imports, self._good.files
        try:
            self._use(snapshot, imports)
            outcome = self._settle(snapshot, first)
            in_force = outcome.good.files
            return outcome
        finally:
            loader.imports = imports  # which decide what the next scan reads
            loader.keep_only(snapshot, in_force)

    def _settle(self, snapshot: Snapshot, first: RuleSet | LoadError) -> Outcome:
        rules, held = self._around_mistakes(first, {})
        rules, held = self._around_lost_files(rules, held)
        rules, held = self._around_cuts(rules, held)
        content = self._content(held)
        imports = self._imports
        kept = {name: each for name, each in content.items() if isinstance(each, bytes)}
        values_files = [name for name in kept if name not in imports and self._has_only_values(name, kept)]
        risk_files = [name for name in self._rule_files(kept) if self._loader.sets_risk(name, kept[name])]
        guards, replacements = losses.guards(rules, risk_files), self._loader.replacements(kept, imports)
        good = LastGood(kept, values_files, imports, guards, replacements)
        blocking, blocks = self._with_new_blocks(rules, held)
        return Outcome(
            blocking,
            good,
            tuple(sorted({*self._losses, *self._explained(held, rules.language)})),
            tuple(sorted(n for n in {*snapshot, *kept} if snapshot.get(n) != kept.get(n))),
            tuple(self._accepted),
            frozenset(self._waiting),
            frozenset(
                [self._rules_key(kept)]
                + [self._list_key(each.file, kept) for each in rules.staff_lists.values() if each.blocks]
            ),
            blocks,
        )

    def _use(self, snapshot: Snapshot, imports: Collection[str]) -> None:
        self._files, self._imports, self._changed = snapshot, set(imports), {}
        parts: dict[str, list[str]] = {}
        for name in sorted({*snapshot, *self._good.files} - {*imports, *self._good.imports}):
            if part := self._loader.list_of(name):
                parts.setdefault(part, []).append(name)
            elif self._is_values_file(name):
                parts[name] = [name]
        for part, names in parts.items():
            if any(snapshot.get(name) != self._good.files.get(name) for name in names):
                self._changed[part] = names

    def _is_values_file(self, name: str) -> bool:
        if name in self._good.files:
            return name in self._good.values_files
        return self._has_only_values(name, self._files)

    def _has_only_values(self, name: str, content: Mapping[str, Content]) -> bool:
        return not self._loader.list_of(name) and self._loader.has_only_values(name, content[name])

    def _rule_files(self, content: Mapping[str, Content]) -> list[str]:
        others = {*self._imports, *self._good.imports}
        return [
            name
            for name in content
            if name not in others and not (self._loader.list_of(name) or self._has_only_values(name, content))
        ]

    def _content(self, held: Collection[str]) -> Snapshot:
        """The files to load: the held parts as they were last good. A held file that is new is left out."""
        names = {name for part in held for name in self._changed[part]}
        content = {name: each for name, each in self._files.items() if name not in names}
        content |= {name: self._good.files[name] for name in names if name in self._good.files}
        return dict(sorted(content.items(), key=lambda item: self._loader.order(item[0])))

    def _try(
        self,
        held: Collection[str],
        blocks: Mapping[str, Sequence[Row]] = {},
        allowlists: Collection[str] = (),
    ) -> RuleSet | LoadError:
        self._loader.imports = tuple(self._imports)
        try:
            return self._loader.attempt(self._content(held), blocks, allowlists)
        except LoadError as error:
            return error

    def _around_mistakes(self, first: RuleSet | LoadError, settled: Held) -> tuple[RuleSet, Held]:
        """Hold back as few parts as will make the folder load, besides those that are `settled` already."""
        if isinstance(first, RuleSet):
            return first, settled
        if not self._good.files:
            raise first
        found = self._enough_to_hold(first, set(settled))
        if found is None:
            raise first
        rules, parts = found
        held = settled | dict.fromkeys(sorted(parts - settled.keys()), first.diagnostics)
        suspects = [part for part in held if part not in settled]
        for part in suspects if len(suspects) > 1 else ():  # so that each is held only for its own mistakes
            without = self._try(held.keys() - {part})
            if isinstance(without, RuleSet):
                rules = without
                del held[part]
            else:
                held[part] = without.diagnostics
        return rules, held

    def _enough_to_hold(self, error: LoadError, held: set[str]) -> tuple[RuleSet, set[str]] | None:
        """Find parts whose holding back lets the folder load. Those that the mistakes name are tried first."""
        while named := {part for part in self._changed if self._names(error.diagnostics, part)} - held:
            held |= named
            result = self._try(held)
            if isinstance(result, RuleSet):
                return result, held
            error = result
        others = [part for part in self._changed if part not in held]
        every = [others] * (len(others) > 1)
        # A new file may be one that a new rule needs.
        old = [part for part in others if not self._good.files.keys().isdisjoint(self._changed[part])]
        for more in [*([part] for part in others), *every, *[old] * (1 < len(old) < len(others))]:
            if isinstance(result := self._try({*held, *more}), RuleSet):
                return result, {*held, *more}
        return None

    def _names(self, diagnostics: Sequence[Diagnostic], part: str) -> bool:
        return not {each.file for each in diagnostics}.isdisjoint(map(printable, self._changed[part]))

    def _explained(self, held: Held, language: str) -> Iterator[Diagnostic]:
        for part, diagnostics in held.items():
            yield from diagnostics
            if not self._names(diagnostics, part):
                name, other = self._changed[part][0], Place(diagnostics[0].file, diagnostics[0].line)
                key = "held_edit" if name in self._files else "held_missing"
                yield Mistake(Place(name), Phrase(key, other=other)).diagnostic(language)

    def _around_lost_files(self, rules: RuleSet, held: Held) -> tuple[RuleSet, Held]:
        good, present, imports = self._good, self._files, self._imports
        content = self._content(held)
        if not (gone := [name for name in good.files if name not in content]):
            return rules, held
        replacing = losses.lost_replacements(
            good.replacements, self._loader.replacements(content, imports), gone
        )
        mistakes = [*losses.lost_rule_files(good.guards, gone, rules), *replacing]
        lost = [each.diagnostic(rules.language) for each in mistakes]
        if not (lost and self._refuses(lost, self._rules_key(content))):
            return rules, held
        staff = {name: present[name] for name in present.keys() - {*imports, *self._rule_files(present)}}
        every = [name for name in good.files if not (self._loader.list_of(name) or name in good.values_files)]
        # Put back what is gone. If that clashes with the other rule files as they now are, put back all of them.
        missing = [name for name in gone if name in every or name in {each.place.file for each in mistakes}]
        for others, names in (present, missing), (staff, every + missing):
            restored: Snapshot = {**others, **{name: good.files[name] for name in names}}
            self._use(restored, {*imports, *good.imports} & restored.keys())
            try:
                return self._around_mistakes(self._try(()), {})
            except LoadError:
                continue
        raise self._refusal()

    def _around_cuts(self, rules: RuleSet, held: Held) -> tuple[RuleSet, Held]:
        cuts: Held = {}
        for name, about in rules.staff_lists.items():
            parts = [part for part in self._changed if part not in held and self._list_name(part) == name]
            if not (about.blocks and parts):
                continue
            before = [
                file
                for file in sorted(self._good.files, key=self._loader.order)
                if self._loader.list_of(file) and files.list_name(file) == name
            ]
            if not before:
                continue
            old = self._loader.listing(before[-1], self._good.files[before[-1]]).entries
            if cut := losses.cut_blocklist(about.file, old, rules.lists[name]):
                lost = [cut.diagnostic(rules.language)]
                if self._refuses(lost, self._list_key(about.file, self._files)):
                    cuts |= dict.fromkeys(parts, lost)
        if not cuts:
            return rules, held
        try:
            return self._around_mistakes(self._try(held | cuts), held | cuts)
        except LoadError:
            raise self._refusal() from None

    def _refuses(self, lost: list[Diagnostic], key: str) -> bool:
        if self._is_accepted(key):
            self._accepted += lost
            return False
        self._losses += lost
        self._waiting.add(key)
        return True

    def _refusal(self) -> LossError:
        error = LossError(self._losses)
        error.waiting = frozenset(self._waiting)
        return error

    def _list_name(self, part: str) -> str | None:
        first = self._changed[part][0]
        return files.list_name(first) if self._loader.list_of(first) else None

    def _with_new_blocks(self, rules: RuleSet, held: Held) -> tuple[RuleSet, Mapping[str, Sequence[Row]]]:
        """A blocklist that is held back also blocks whatever can be read in its files as they now are."""
        rows: list[tuple[str, Row]] = []
        for part in held:
            name = self._list_name(part) or ""
            if name in rules.staff_lists and rules.staff_lists[name].blocks:
                known = {
                    (row.entry, *row.aliases, row.first_day, row.last_day) for row in rules.lists[name].rows
                }
                rows += [
                    (name, row)
                    for file in self._changed[part]
                    if file in self._files
                    for row in self._loader.listing(file, self._files[file]).readable.rows
                    if (row.entry, *row.aliases, row.first_day, row.last_day) not in known
                ]
        # A plugin may refuse an entry. Halving the rest finds it, so that the others are still blocked.
        taken: list[tuple[str, Row]] = []
        in_force: Mapping[str, Sequence[Row]] = {}
        allowlists = _allowlists(rules)
        untried = [rows] if rows else []
        for _ in range(_MOST_TRIES):
            if not untried:
                break
            batch, blocks = untried.pop(), dict[str, list[Row]]()
            for name, row in (*taken, *batch):
                blocks.setdefault(name, []).append(row)
            if isinstance(result := self._try(held, blocks, allowlists), RuleSet):
                rules, taken, in_force = result, taken + batch, blocks
            elif half := len(batch) // 2:
                untried += [batch[half:], batch[:half]]
        return rules, in_force

    def _rules_key(self, content: Mapping[str, Content]) -> str:
        """The acceptance key for the names of all the files, and the content of the rule files."""
        rule_files = {name: _bytes(content[name]) for name in self._rule_files(content)}
        return acceptance_key(dict.fromkeys(content, b"") | rule_files)

    def _list_key(self, file: str, content: Mapping[str, Content]) -> str:
        return acceptance_key({file: _bytes(content[file])})


def compiled_again(loader: Loader, outcome: Outcome) -> Outcome:
    """The content in force, whatever is now on disk, with the loader's present definitions. Raises LoadError."""
    imports, loader.imports = loader.imports, tuple(outcome.good.imports)
    try:
        rules = loader.attempt({**outcome.good.files}, outcome.blocks, _allowlists(outcome.rules))
    finally:
        loader.imports = imports
    return outcome._replace(rules=rules)


def _allowlists(rules: RuleSet) -> list[str]:
    return [name for name, about in rules.staff_lists.items() if about.allows]


def _bytes(content: Content) -> bytes:
    assert isinstance(content, bytes)  # these files have loaded
    return content
