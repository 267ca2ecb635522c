"""Checking nodes against the schema of a rule file, or of a rule's options, in words that a clerk can act on."""

import re
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from callvet.data.paths import Path
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase


class Structure:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self._is_valid = jsonschema_rs.validator_for(schema).is_valid

    def check(self, node: Node, name: str, mistakes: Mistakes) -> list[tuple[Path, bool]]:
        """Note each mistake, and return its path with whether the value there is unusable."""
        if self._is_valid(node.value):
            return []
        import jsonschema  # slow to import and to run, and only needed to say what is wrong

        found = []
        for error in jsonschema.Draft7Validator(self.schema).iter_errors(node.value):
            path = tuple(error.absolute_path)
            target = node.trail(path)[-1]
            if not target.broken:
                label = next((step for step in reversed(path) if isinstance(step, str)), name)
                mistakes.extend(_explain(error, target, clip(label)))
            found.append((path, error.validator != "additionalProperties"))
        return found

    def prune(self, node: Node, name: str, mistakes: Mistakes) -> None:
        """Check, and mark what is wrong so that the load can go on around it."""
        for path, unusable in self.check(node, name, mistakes):
            trail = node.trail(path)
            trail[-1].broken |= unusable
            for part in trail:
                part.damaged = True


def unknown_key(node: Node, key: str, known: Any) -> Mistake:
    place = node.key_place(key)
    if key != key.lstrip():
        return Mistake(place, Phrase("slip_wide_space"))
    return Mistake(place, Phrase("unknown_rule_key", name=quote(key), hint=meant(key, known)))


def _explain(error: Any, node: Node, name: str) -> Iterator[Mistake]:
    keyword, expected, shown = error.validator, error.validator_value, quote(node.value)
    if keyword == "additionalProperties":
        known = error.schema.get("properties", {})
        for key in node.value:
            if key not in known and node.get(key):
                yield unknown_key(node, key, known)
    elif keyword == "required":
        misspelt = any(key not in error.schema["properties"] for key in node.value)
        for key in expected:
            if key not in node.value and not misspelt:
                yield Mistake(node.place, Phrase("needs_key", name=name, key=key))
    elif keyword == "enum":
        hint = meant(str(node.value), map(str, expected))
        yield Mistake(node.place, Phrase("bad_choice", name=name, value=shown, hint=hint))
    elif keyword == "type":
        yield Mistake(
            node.place, _wrong_type(node, name, expected if isinstance(expected, str) else expected[0])
        )
    else:
        yield Mistake(node.place, Phrase("bad_value", name=name, value=shown))


def _wrong_type(node: Node, name: str, wanted: str) -> Phrase:
    text = node.text or ""
    hint = f"how_{wanted}"
    if wanted in ("object", "array") and re.search("[：【，]", text):
        hint = "how_half_width"
    elif wanted == "string" and isinstance(node.children, list):
        hint = "how_single"
    elif wanted == "object" and re.search(r":\S", text):
        hint = "how_colon"
    elif wanted in ("number", "integer") and text.startswith("values"):
        hint = "how_values"
    return Phrase(
        "bad_type", name=name, wanted=Phrase(f"yaml_{wanted}"), value=quote(node.value), hint=Phrase(hint)
    )
