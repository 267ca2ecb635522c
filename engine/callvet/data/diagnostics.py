"""What a rule's author is told when the rules cannot be loaded."""

from collections.abc import Iterable
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

from callvet.wording import Phrase, say


class Place(NamedTuple):
    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @classmethod
    def parse(cls, source: str) -> "Place":
        file, _, line = source.rpartition(":")
        return cls(file, int(line))


@dataclass(frozen=True, order=True)
class Diagnostic:
    """One mistake. `file` is relative to the rule folder; `line` and `column` count from 1."""

    file: str
    line: int
    column: int
    message: str
    hint: str = ""
    language: str = field(default="en", repr=False)
    phrase: InitVar[Phrase | None] = None  # what the message was made from

    def __post_init__(self, phrase: Phrase | None) -> None:
        object.__setattr__(self, "phrase", phrase)

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}:{self.column}: {self.message}"
        return f"{text}\n  {say(self.language, 'hint', hint=self.hint)}" if self.hint else text


class LoadError(Exception):
    """The rules have mistakes. `diagnostics` holds them all, in file order."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(sorted(set(diagnostics)))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))
