"""Holding a request's body to the schema that openapi.yaml gives for it."""

import re
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import yaml

from callvet.data.quoting import quote
from callvet.reading.text import resembling
from callvet.servers.service.errors import RequestError
from callvet.servers.service.parsing import parse
from callvet.wording import Phrase

OPENAPI: dict[str, Any] = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_bytes())
OPENAPI["info"]["version"] = version("callvet")

LONG_BODY = 2**16  # a body of this many bytes is worked on in a thread, so that other requests do not wait

_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}


class BodySchema:
    """One request's schema. Only `required`, and each property's `type`, `enum` and `pattern`, are applied."""

    def __init__(self, name: str) -> None:
        schema = OPENAPI["components"]["schemas"][name]
        self._required: list[str] = schema["required"]
        self._properties: dict[str, dict[str, Any]] = schema["properties"]
        self._required_keys = frozenset(self._required)
        # The keys that take any value of their type. A body that has only these is quick to check.
        self._plain_types = {
            key: _TYPES[_type_name(each)]
            for key, each in self._properties.items()
            if not each.keys() & {"enum", "pattern"}
        }

    def read(self, body: bytes, floats_suffice: bool = False) -> dict[str, Any]:
        """The body's members, less those that are null. Raises RequestError, which never quotes a value."""
        members = parse(body, floats_suffice)
        for key, value in members.items():
            if type(value) is not self._plain_types.get(key):
                return self._with_every_check(members)
        return members if members.keys() >= self._required_keys else self._with_every_check(members)

    def _with_every_check(self, members: dict[str, Any]) -> dict[str, Any]:
        for key, value in members.items():
            if key not in self._properties:
                raise self._unknown(key)
            if value is not None and not _fits(value, self._properties[key]):
                raise self.wrong(key)
        for key in self._required:
            if members.get(key) is None:
                raise RequestError(400, "missing_key", key=quote(key))
        return {key: value for key, value in members.items() if value is not None}

    def wrong(self, key: str) -> RequestError:
        schema = self._properties[key]
        if "enum" in schema:
            wanted = Phrase("service_one_of", choices=schema["enum"])
        else:
            wanted = Phrase(
                f"service_wanted_{key}" if "pattern" in schema else f"service_{_type_name(schema)}"
            )
        return RequestError(400, "wrong_value", key=quote(key), wanted=wanted)

    def _unknown(self, key: str) -> RequestError:
        if near := resembling(key, self._properties):
            return RequestError(400, "misspelt_key", key=quote(key), meant=quote(near[0]))
        return RequestError(400, "unknown_key", key=quote(key), keys=list(self._properties))


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    if type(value) is not _TYPES[_type_name(schema)]:
        return False
    if "enum" in schema:
        return value in schema["enum"]
    return "pattern" not in schema or bool(re.search(schema["pattern"].replace("$", r"\Z"), str(value)))


def _type_name(schema: dict[str, Any]) -> str:
    """The property's type, other than null. `arguments` declares none, but `parse` always gives it as text."""
    given = schema.get("type", "string")
    return str(given[0] if isinstance(given, list) else given)
