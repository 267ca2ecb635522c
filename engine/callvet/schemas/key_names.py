"""The name that an argument goes by where its own is forbidden, as `$top` and `城市` are at Anthropic."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection

ALLOWED_KEY = re.compile("[A-Za-z0-9_.-]{1,64}")


def exported_keys(names: Collection[str], is_taken: Callable[[str], bool]) -> dict[str, str]:
    """A stand-in for each forbidden name: `where[name]` as `where_name`, with a digest where that is unclear.

    Each is an ASCII identifier, which every provider takes. `is_taken` says that a key already means something.
    """
    plain = {
        name: re.sub("[^A-Za-z0-9_]+", "_", name).strip("_")
        for name in sorted(names)
        if not ALLOWED_KEY.fullmatch(name)
    }
    uses = Counter(plain.values())
    used = {*names, *plain.values()}
    for name, text in plain.items():
        readable = name.isascii() and text[:1].isalpha() and len(text) <= 64
        if readable and uses[text] == 1 and text not in names and not is_taken(text):
            continue
        stem, seed = text[:55] if text[:1].isalpha() else "key", name
        while plain[name] in used:
            seed = hashlib.sha256(seed.encode(errors="surrogatepass")).hexdigest()
            plain[name] = f"{stem}_{seed[:8]}"
        used.add(plain[name])
    return plain
