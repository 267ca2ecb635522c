"""Host names, as `url` and `email` both read them. All are in lower-case ASCII."""

import re
from collections.abc import Container

_LONGEST = 253
_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")  # a browser takes a host that ends in one for an IPv4 address


def is_name(host: str) -> bool:
    labels = host.split(".")
    return len(host) <= _LONGEST and all(map(_LABEL.fullmatch, labels)) and not _NUMBER.fullmatch(labels[-1])


def is_listed(host: str, listed: Container[str]) -> bool:
    """`*.example.com` lists every name below example.com, but not that name itself."""
    if host in listed:
        return True
    rest = host[-_LONGEST:]
    while rest := rest.partition(".")[2]:
        if f"*.{rest}" in listed:
            return True
    return False
