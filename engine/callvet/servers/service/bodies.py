"""Holding a request's body to the schema that openapi.yaml gives for it."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import yaml

from callvet.data.quoting import quote
from callvet.reading.text import resembling
from callvet.servers.service.errors import RequestError
from callvet.wording import Phrase

OPENAPI: dict[str, Any] = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_bytes())
OPENAPI["info"]["version"] = version("callvet")

_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}


class BodySchema:
    """It reads `required`, and each property's `type`, `enum` and `pattern`. A null is as if the key were absent."""

    def __init__(self, name: str) -> None:
        schema = OPENAPI["components"]["schemas"][name]
        self._required: list[str] = schema["required"]
        self._properties: dict[str, dict[str, Any]] = schema["properties"]
        self._types = {key: _TYPES[_type_name(each)] for key, each in self._properties.items()}
        self._narrow = {key for key, each in self._properties.items() if each.keys() & {"enum", "pattern"}}

    def read(self, members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """Raises RequestError. No message quotes a value."""
        body: dict[str, Any] = {}
        for key, value in members:
            if key not in self._types:
                raise self._unknown(key)
            if key in body:
                raise RequestError(400, "repeated_key", key=quote(key))
            if value is not None and (
                type(value) is not self._types[key] or (key in self._narrow and not self._fits(key, value))
            ):
                raise self.wrong(key)
            body[key] = value
        for key in self._required:
            if body.get(key) is None:
                raise RequestError(400, "missing_key", key=quote(key))
        return (
            {key: value for key, value in body.items() if value is not None}
            if None in body.values()
            else body
        )

    def wrong(self, key: str) -> RequestError:
        schema = self._properties[key]
        if "enum" in schema:
            wanted = Phrase("service_one_of", choices=schema["enum"])
        else:
            wanted = Phrase(
                f"service_wanted_{key}" if "pattern" in schema else f"service_{_type_name(schema)}"
            )
        return RequestError(400, "wrong_value", key=quote(key), wanted=wanted)

    def _fits(self, key: str, text: Any) -> bool:
        schema = self._properties[key]
        if "enum" in schema:
            return text in schema["enum"]
        return bool(re.search(schema["pattern"].replace("$", r"\Z"), text))

    def _unknown(self, key: str) -> RequestError:
        if near := resembling(key, self._properties):
            return RequestError(400, "misspelt_key", key=quote(key), meant=quote(near[0]))
        return RequestError(400, "unknown_key", key=quote(key), keys=list(self._properties))


def _type_name(schema: dict[str, Any]) -> str:
    """The first, where null is allowed too. `arguments` has no type, and is text by the time that it is read."""
    given = schema.get("type", "string")
    return str(given[0] if isinstance(given, list) else given)
