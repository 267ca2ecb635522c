"""Taking known secrets out of text, however a plugin or a model has spelt them."""

import json
import re
from functools import cached_property
from urllib.parse import quote

from callvet.checking.masking.signs import WORD
from callvet.data.findings import MASKED

SHORTEST_ANYWHERE = 4  # a shorter secret is scrubbed only where it stands alone
# At most this many secrets are masked one by one. Text that holds the start of any other is masked whole.
MOST_SCRUBBED = 50
_START = 8
_LONGEST_SCRUBBED = 200


class Scrubber:
    def __init__(self, secrets: set[str]) -> None:
        self._secrets = secrets

    def text(self, text: str) -> str:
        if not self._secrets:
            return text
        (each, starts), lowered = self._spellings, text.lower()
        for secret in each:
            if secret in lowered:
                pattern = re.escape(secret) + (".*" if len(secret) == _LONGEST_SCRUBBED else "")
                if len(secret) < SHORTEST_ANYWHERE:
                    pattern = rf"(?<![a-z0-9]){pattern}(?![a-z0-9])"
                text = re.sub(pattern, MASKED, text, flags=re.I | re.S)
                lowered = text.lower()
                if re.search(pattern, lowered):  # `re` and `lower` disagree on a few letters
                    return MASKED
        if starts:
            widths = range(SHORTEST_ANYWHERE, _START + 1)
            windows = (lowered[at : at + width] for width in widths for at in range(len(lowered)))
            if not (starts.isdisjoint(WORD.findall(lowered)) and starts.isdisjoint(windows)):
                return MASKED
        return text

    @cached_property
    def _spellings(self) -> tuple[list[str], set[str]]:
        """Each secret as a plugin may have written it: the longest few, and the starts of the rest."""
        heads = {secret[:_LONGEST_SCRUBBED] for secret in self._secrets}
        forms = {
            form[:_LONGEST_SCRUBBED].lower()
            for s in heads
            for form in (s, s.strip(), repr(s)[1:-1], json.dumps(s)[1:-1], quote(s, "", errors="replace"))
            if form.strip("*")
        }
        ordered = sorted(forms, key=lambda form: (-len(form), form))
        return ordered[:MOST_SCRUBBED], {form[:_START] for form in ordered[MOST_SCRUBBED:]}
