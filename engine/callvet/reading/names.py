"""What tells a code from a name, and one name with a comma in it from two."""

import re
import string

# What follows a comma inside the name of a company or a person: `Acme, Inc.`, `Acme Co.,Ltd`, `John Smith, Jr.`
NAME_ENDING = re.compile(
    r"(?:inc|ltd|llc|llp|plc|corp|gmbh|jsc|pjsc|ojsc|ltda|jr|sr|limited|incorporated)\.?"
    r"|co\.|(?:[a-z]\. ?){2,4}|[a-z]\.[a-z]|s\.a\. de c\.v\.",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|[A-Za-z]{1,3}(?:[-_][0-9]{3}|[0-9]{4})[\w-]*"
    r"|(?=(?:[A-Za-z_-]*[0-9]){6}|[A-Za-z][A-Za-z_-]*[0-9]{5})\w[\w-]*",
    re.ASCII,
)
_SHAPES = str.maketrans(string.ascii_letters + string.digits, "a" * 52 + "9" * 10)


def is_code(text: str) -> bool:
    """`BJ-2002`, an account number or an email address; not `3M`, `A380` or `Agro-2000`."""
    return len(text) <= 100 and bool(_CODE.fullmatch(text))


def code_shape(text: str) -> str:
    """What codes of one series have in common: `aa-9999` for `BJ-2002`. Empty for text without digits."""
    shape = text.translate(_SHAPES)
    return shape if "9" in shape and not shape.strip("a9-_") and " " not in shape and shape.isascii() else ""
