"""Every built-in sentence, in one folder of catalogues per language.

An entry's `text` is for the model or the rule's author. It may add a `user` form, free of jargon, for the
end user, and a `hint`.
"""

from collections.abc import Mapping
from functools import cache

LANGUAGES = ("en", "zh")


@cache
def catalogue(language: str) -> dict[str, dict[str, str]]:
    """All of a language's entries, by key."""
    return {key: entry for text in _texts(language) for key, entry in _parsed(text).items()}


@cache
def _entry(language: str, key: str) -> dict[str, str]:
    """Parsing takes far longer than searching, so only a file in which a line starts with the key is parsed."""
    for text in _texts(language):
        if f"\n{key}." in text and key in _parsed(text):
            return _parsed(text)[key]
    return catalogue(language)[key]


@cache
def _texts(language: str) -> list[str]:
    from importlib.resources import files  # a good load and a valid call need no sentence

    return ["\n" + file.read_text("utf-8") for file in (files(__name__) / language).iterdir()]


@cache
def _parsed(text: str) -> dict[str, dict[str, str]]:
    import tomllib

    return tomllib.loads(text)


class Phrase:
    """A sentence whose language is chosen later. A parameter may be a phrase, or a list of things to join."""

    __slots__ = ("key", "parameters")

    def __init__(self, key: str, /, **parameters: object) -> None:
        self.key = key
        self.parameters = parameters

    def render(self, language: str, form: str = "text", /, **more: object) -> str:
        """The sentence in that form. Without the form, `user` reads as `text` does and `hint` is empty."""
        entry = _entry(language, self.key)
        template = entry.get(form, "" if form == "hint" else entry["text"])
        if "{" not in template:
            return template
        filled = more.copy()
        for name, value in self.parameters.items():
            filled[name] = value if type(value) is str else _fill(value, language, form, more)
        return template.format_map(filled)


Message = str | Mapping[str, str] | Phrase


def _fill(value: object, language: str, form: str, more: dict[str, object]) -> object:
    if isinstance(value, Phrase):
        return value.render(language, "text" if form == "hint" else form, **more)
    if isinstance(value, list):
        return say(language, "comma").join(str(_fill(part, language, form, more)) for part in value)
    return value


def say(language: str, key: str, /, **parameters: object) -> str:
    return Phrase(key, **parameters).render(language)


def in_language(texts: Mapping[str, str], language: str) -> str:
    """An author's text in this language, else in English, else in the first one that they gave."""
    return texts.get(language) or texts.get("en") or next(iter(texts.values()))


def rendered(message: Message, language: str) -> str:
    if isinstance(message, Phrase):
        return message.render(language)
    return message if isinstance(message, str) else in_language(message, language)
