"""Collecting every mistake in a load, to be put into words once the language is known."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from callvet.data.diagnostics import Diagnostic, Place
from callvet.data.quoting import printable, quote
from callvet.expressions.syntax import ExpressionError
from callvet.sources.cells import CellPlace
from callvet.wording import Phrase, say


class Mistake(NamedTuple):
    place: Place
    phrase: Phrase

    def diagnostic(self, language: str) -> Diagnostic:
        message, hint = (printable(self.phrase.render(language, form)) for form in ("text", "hint"))
        if isinstance(place := self.place, CellPlace):
            key = "in_sheet" if place.sheet else "in_cell"
            message = say(language, key, sheet=quote(place.sheet), cell=place.cell, message=message)
        return Diagnostic(printable(self.place.file), *self.place[1:], message, hint, language, self.phrase)


class Abandon(Exception):
    """The part being compiled cannot go on. Its mistake has been noted."""


class Mistakes(list[Mistake]):
    def add(self, place: Place, key: str, /, **parameters: object) -> Abandon:
        """Note a mistake. Raise the result to give up on the part that it is in."""
        self.append(Mistake(place, Phrase(key, **parameters)))
        return Abandon()

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Compile one part: a mistake in it ends the part, and the load goes on."""
        try:
            yield
        except ExpressionError as error:
            self.append(Mistake(error.place or place, error.phrase))
        except Abandon:
            pass
