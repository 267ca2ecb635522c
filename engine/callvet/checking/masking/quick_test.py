"""A quick test that a tool's arguments show no sign of a secret, as is usual.

It is a schema, so that the validator does the walking. It may say no needlessly, never yes wrongly.
"""

from callvet.checking.masking.by_value import SMALLEST_CARD
from callvet.checking.masking.signs import shows_no_sign
from callvet.schemas.document import Document, Test

# Whatever `shows_no_sign` looks for in a text has one of these in it.
_SIGNS = (
    r"[{\[`]",  # JSON, or a fence around it
    r"[:=：]",  # a named value, or a URL's password
    r"[0-9 -]{14}",  # a card number
    r"[^\P{Nd}0-9]|[\xa0\u3000]",  # the other digits and spaces that one may be written with
)
_ITSELF = {"$ref": "#"}


def no_sign_test(document: Document) -> Test:
    """A test that passes only arguments with no sign of a secret, and only keys that the schema declares.

    A key named `value` never passes, since a `name` beside it may make it secret.
    """
    if "no_sign" not in document.derived:
        keys = [key for key in document.key_names if key != "value" and shows_no_sign({key: None})]
        schema = {
            "not": {"type": "string", "pattern": "|".join(_SIGNS)},
            "maximum": SMALLEST_CARD - 1,
            "items": _ITSELF,
            "properties": dict.fromkeys(keys, _ITSELF),
            "additionalProperties": False,
        }
        document.derived["no_sign"] = document.validators.in_draft_4(schema, refers=False)
    test: Test = document.derived["no_sign"]
    return test
