"""Laying rule files over those of earlier layers, so that the rest of the load sees one ordinary folder.

What a later layer replaces is taken out of the earlier file, and what it says about a tool is moved into the earlier
definition. Two definitions in one layer are both left standing, for the folder to refuse.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from callvet.checking.ruleset import Risk
from callvet.data.diagnostics import Place
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.loading.folder import RISK_COLUMNS, with_columns
from callvet.loading.rules import source_of
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Named, Node, node_of

_SECTIONS = ("settings", "values", "lists", "limits", "tools")
# The keys of a tool that a later layer may replace. `check_risks` refuses a lower risk afterwards.
_FREE = ("description", "examples", "on_reject", "risk", *RISK_COLUMNS)
_LOOSE = {"mode": "observe", "on_error": "release"}  # values that a later layer may not change to
_EXEMPTIONS = ("any_text", "drop_invalid_items")  # lists of paths that a later layer may only shorten
_UNKNOWN_ARGUMENTS = ("allow", "drop", "reject")  # from the loosest

Members = dict[str, Named]


def _members(node: Node | None) -> Members:
    children = node.children if node and isinstance(node.children, dict) else {}
    return {name: Named(node.key_place(name), child) for name, child in children.items() if node}


def _mapping(like: Node, members: Members) -> Node:
    """A copy of `like` with these members. If none differs it is `like` itself, whose compiled rules are cached."""
    if members == _members(like):
        return like
    children = {name: named.node for name, named in members.items()}
    return replace(
        like,
        value={name: child.value for name, child in children.items()},
        children=children,
        keys={name: node_of(name, named.place) for name, named in members.items()},
        damaged=like.damaged or any(child.damaged for child in children.values()),
    )


def _with_items(owner: Node, key: str, items: list[Node]) -> Node:
    if items == owner.each(key):
        return owner
    place, damaged = owner.key_place(key), any(item.damaged for item in items)
    listed = Node([item.value for item in items], place, children=items, damaged=damaged)
    return _mapping(owner, _members(owner) | {key: Named(place, listed)})


def _by_key(earlier: Node, later: Node) -> Node:
    """Merge two mappings. The later one's keys win, and the earlier one's other keys are kept."""
    return _mapping(earlier, _members(earlier) | _members(later))


def _risk_levels(earlier: Node, later: Node) -> Node:
    levels = _members(earlier)
    for name, (place, level) in _members(later).items():
        is_known = name in levels and not (level.broken or levels[name].node.broken)
        levels[name] = Named(place, _by_key(levels[name].node, level) if is_known else level)
    return _mapping(earlier, levels)


def _patterns(group: Node) -> set[str]:
    return {pattern.value for pattern in group.each("tools")}


class _File:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.sections = {name: _members(node.get(name)) for name in _SECTIONS}
        self.shared = node.each("shared")

    def rebuilt(self) -> Node:
        members = _members(self._node)
        for name, section in self.sections.items():
            if written := self._node.get(name):
                members[name] = Named(members[name].place, _mapping(written, section))
        return _with_items(_mapping(self._node, members), "shared", self.shared)


class Layers:
    """`nodes` are the merged rule files. `replaced` leads from the place of a replaced value to the new one's."""

    def __init__(self, layers: Sequence[Sequence[Node]]) -> None:
        self.mistakes = Mistakes()
        self.replaced: dict[Place, Place] = {}
        self._earlier: list[_File] = []
        self._owners: dict[tuple[str, str], _File] = {}  # by section and name, in the earlier layers
        self._risks: list[tuple[str, Node, Node, Node]] = []  # a tool: before, as a layer has it, and after
        for nodes in layers:
            self._add([_File(node) for node in nodes])
        self.nodes = [file.rebuilt() for file in self._earlier]

    def check_risks(self, levels: Mapping[str, Risk], mistakes: Mistakes) -> None:
        """A later layer may raise a tool's risk, but not lower any part of it."""
        for name, before, later, after in self._risks:
            old, new = (
                with_columns(levels.get(node.take("risk", "medium"), levels["medium"]), node)
                for node in (before, after)
            )
            looser = {
                "confirm": old.confirm and not new.confirm,
                "correct": new.correct and not old.correct,
                "unknown_arguments": _UNKNOWN_ARGUMENTS.index(new.unknown_arguments)
                < _UNKNOWN_ARGUMENTS.index(old.unknown_arguments),
                "risk": old.high and not new.high,
            }
            if key := next((key for key, is_looser in looser.items() if is_looser), None):
                place = later.key_place(key if later.get(key) else "risk")
                mistakes.add(place, "layer_loosens", name=quote(name), key=key, other=before.key_place(key))

    def _add(self, layer: list[_File]) -> None:
        groups = [group for file in self._earlier for group in file.shared]
        for file in layer:
            for section, members in file.sections.items():
                for name, (place, node) in list(members.items()):
                    owner = self._owners.pop((section, name), None)
                    earlier = owner.sections[section] if owner else {}
                    if section != "tools":
                        if owner:
                            members[name] = self._over(earlier.pop(name), members[name], section, name)
                    elif owner:
                        tool = self._tool(name, earlier[name].node, members.pop(name).node, groups)
                        earlier[name] = Named(earlier[name].place, tool)
                    else:
                        members[name] = Named(place, self._tool(name, None, node, groups))
            file.shared = [self._add_group(group, groups) for group in file.shared]
        self._earlier += layer
        self._owners = {
            (section, name): file
            for file in self._earlier
            for section, members in file.sections.items()
            for name in members
        }

    def _over(self, earlier: Named, later: Named, section: str, name: str) -> Named:
        if section == "values":
            self.replaced[earlier.place] = later.place
            return later
        if earlier.node.broken or later.node.broken or (section == "settings" and name != "risk_levels"):
            return later
        merge = _risk_levels if section == "settings" else _by_key
        return Named(later.place, merge(earlier.node, later.node))

    def _tool(self, name: str, defined: Node | None, later: Node, groups: list[Node]) -> Node:
        """The tool as the earlier layers have `defined` it, with what a later one says about it."""
        earlier = defined or node_of({}, later.place)
        if later.broken or earlier.broken:
            return later if later.broken else earlier
        groups = [g for g in groups if any(p == name or fnmatchcase(name, p) for p in _patterns(g))]
        self._check_lets(later, [earlier, *groups])
        rules = earlier.each("rules")
        targets = list(rules)

        def put(id: str, rule: Node | None) -> bool:
            old = next((each for each in targets if each.take("id") == id), None)
            if old is not None:
                targets.remove(old)
                rules[(at := rules.index(old)) : at + 1] = [rule] if rule else []
            return old is not None

        added = self._new_rules(later, put, [earlier], groups)
        tool = later
        if defined or (groups and not later.get("parameters")):  # earlier layers have had their say about it
            tool = self._tightened(name, earlier, later)
        return _with_items(tool, "rules", rules + added)

    def _tightened(self, name: str, earlier: Node, later: Node) -> Node:
        before = _members(earlier)
        # A new risk level must not be undone by the earlier layer's changes to the old one.
        is_new_level = later.get("risk") and later.take("risk") != earlier.take("risk")
        kept = {key: each for key, each in before.items() if not (is_new_level and key in RISK_COLUMNS)}
        for key, (place, node) in _members(later).items():
            old = earlier.get(key)
            if node.broken or key == "rules" or (old and old.value == node.value):
                kept.setdefault(key, Named(place, node))
            elif _loosens(key, earlier, later):
                self.mistakes.add(
                    place, "layer_loosens", name=quote(name), key=key, other=earlier.key_place(key)
                )
            elif old is None or key in _FREE or key in _LOOSE or key in _EXEMPTIONS:
                kept[key] = Named(place, node)
            elif key == "let":
                kept[key] = Named(place, _by_key(old, node))
            elif key == "when":
                kept[key] = Named(
                    place, node_of(f"({source_of(old)}\n) and ({source_of(node)}\n)", node.place)
                )
            elif key == "sensitive":
                both = _with_items(later, key, earlier.each(key) + later.each(key))
                kept[key] = _members(both)[key]
            else:
                self.mistakes.add(place, "layer_fixed", name=quote(name), key=key, other=before[key].place)
        after = _mapping(replace(earlier, damaged=earlier.damaged or later.damaged), kept)
        self._risks.append((name, earlier, later, after))
        return after

    def _add_group(self, later: Node, groups: list[Node]) -> Node:
        tools = [each.node for file in self._earlier for each in file.sections["tools"].values()]
        self._check_lets(later, groups)

        def put(id: str, rule: Node | None) -> bool:
            """Remove the earlier rule with this id. The new rule stays in its own group, to see that group's `let`."""
            for file in self._earlier:
                for index, group in enumerate(file.shared):
                    others = [each for each in group.each("rules") if each.take("id") != id]
                    if _patterns(group) == _patterns(later) and others != group.each("rules"):
                        file.shared[index] = _with_items(group, "rules", others)
                        return True
            return False

        same = [group for group in groups if _patterns(group) == _patterns(later)]
        others = [block for block in (*groups, *tools) if block not in same]
        return _with_items(later, "rules", self._new_rules(later, put, same, others, stay=True))

    def _new_rules(
        self,
        block: Node,
        put: Callable[[str, Node | None], bool],
        same: Collection[Node],
        others: Collection[Node],
        stay: bool = False,
    ) -> list[Node]:
        """The rules that the block adds. `put` replaces or drops a rule of one of the `same` blocks, if it finds it."""
        found = []
        for written in block.each("rules"):
            members = {key: each for key, each in _members(written).items() if key != "replace"}
            rule, id = _mapping(written, members), written.take("id")
            if not written.take("replace"):
                if id and (twin := _rules_by_id(same).get(id)):
                    self.mistakes.add(rule.place, "layer_same_id", name=quote(id), other=twin.place)
                else:
                    found.append(rule)
            elif not id:
                self.mistakes.add(written.key_place("replace"), "replace_needs_id")
            elif put(id, None if members.keys() == {"id"} else rule):
                found += [rule] * (stay and members.keys() != {"id"})
            elif twin := _rules_by_id(others).get(id):
                self.mistakes.add(rule.place, "replace_elsewhere", name=quote(id), other=twin.place)
            else:
                hint = meant(id, _rules_by_id(same))
                self.mistakes.add(written.key_place("replace"), "replace_nothing", name=quote(id), hint=hint)
        return found

    def _check_lets(self, later: Node, earlier: Collection[Node]) -> None:
        """Refuse a `let` name that an earlier layer has, since a new meaning would change the rules that read it."""
        taken = {name: place for block in earlier for name, place, _ in block.pairs("let")}
        for name, place, _ in later.pairs("let"):
            if name in taken:
                self.mistakes.add(place, "layer_let", name=quote(name), other=taken[name])


def _rules_by_id(blocks: Collection[Node]) -> dict[str, Node]:
    return {rule.take("id"): rule for block in blocks for rule in block.each("rules") if rule.get("id")}


def _loosens(key: str, earlier: Node, later: Node) -> bool:
    if key in _EXEMPTIONS:
        return not {path.value for path in later.each(key)} <= {path.value for path in earlier.each(key)}
    return key in _LOOSE and later.take(key) == _LOOSE[key]
