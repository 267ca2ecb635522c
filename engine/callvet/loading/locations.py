"""Where an engine's rules come from: one folder, file or mapping, or several of them as layers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from callvet.loading import files
from callvet.loading.files import Snapshot
from callvet.loading.rule_data import DATA, rules_in_code
from callvet.loading.sources import Source

Layer = str | os.PathLike[str] | Mapping[str, Any]
RuleSource = Layer | Sequence[Layer]


class Locations:
    """The layers of an engine's rules, and the names of their files.

    With one folder, a file's name starts from that folder. With several, it starts from the one above them all.
    """

    def __init__(self, rules: RuleSource | None) -> None:
        """Raises TypeError or ValueError for an argument that cannot be meant."""
        layers = [] if rules is None else list(rules) if isinstance(rules, list | tuple) else [rules]
        if rules is not None and not layers:
            raise ValueError("the list of rule folders is empty")
        self.count = len(layers)
        self.paths: dict[int, Path] = {}  # by the layer's position
        self.data: dict[int, Source] = {}
        for index, layer in enumerate(layers):
            if isinstance(layer, Mapping):
                self.data[index] = rules_in_code(f"{DATA}[{index}]" if len(layers) > 1 else DATA, layer)
            elif isinstance(layer, str | os.PathLike):
                # Links are left unresolved, so that a repointed one is followed.
                self.paths[index] = Path(os.path.abspath(layer))
            else:
                raise TypeError(
                    f"rules must be a path, a mapping or a list of them, not {type(layer).__name__}"
                )
        paths = list(self.paths.values())
        if len(set(paths)) < len(paths):
            raise ValueError("a rule folder is given twice")
        self.root = paths[0] if paths else None
        self._above = Path(os.path.commonpath([path.parent for path in paths])) if paths[1:] else None
        above = self._above
        self.labels = (
            {i: path.relative_to(above).as_posix() for i, path in self.paths.items()} if above else {}
        )

    @property
    def base(self) -> Path:
        """The folder that names start from."""
        assert self.root is not None
        return self._above or files.base(self.root)

    def scan(self, imports: Iterable[str]) -> Snapshot:
        if self._above is None:
            return files.scan(self.root, imports) if self.root else {}
        found: Snapshot = {}
        for index, path in self.paths.items():
            start = files.base(path).relative_to(self._above)
            named = (((start / name).as_posix(), content) for name, content in files.scan(path).items())
            found.update(item for item in named if self.split(item[0])[0] == index)
        return files.with_imports(found, self._above, imports)

    def split(self, name: str) -> tuple[int, str]:
        """A file's layer, and its name inside it. A layer may lie in another's folder, and is then no part of that."""
        if not self.labels:
            return next(iter(self.paths), 0), name
        inside = [index for index, label in self.labels.items() if f"{name}/".startswith(f"{label}/")]
        if not inside:  # an import from outside
            return self.count, ""
        index = max(inside, key=lambda index: len(self.labels[index]))
        return index, name[len(self.labels[index]) + 1 :]
