"""Keeping one call's secrets out of whatever else is shown: messages, context and lookup answers."""

from typing import Any

from callvet.checking.masking.by_value import hide_by_value, is_card_number
from callvet.checking.masking.mask import ANY_TOOL
from callvet.checking.masking.scrubber import Scrubber
from callvet.checking.masking.signs import is_labelled, is_name, is_secret_name, secret_starts, shows_no_sign
from callvet.data.findings import MASKED
from callvet.data.paths import Path

_LONG_ARRAY = 1000  # items; for a longer array, a quick test of the whole saves time


class CallScrubber(Scrubber):
    """Keeps one call's secrets, and the private entries that its values were corrected to, out of text."""

    def __init__(self, secrets: set[str], private: dict[Any, Any]) -> None:
        super().__init__(secrets)
        self._private = private  # each entry, with what was sent for it

    def text(self, text: str) -> str:
        """The text with this call's secrets masked, and also any card number or URL password."""
        return super().text(hide_by_value(text))

    def value(self, value: Any) -> Any:
        """A copy of JSON data from any source, less this call's secrets and whatever is named like one."""
        if isinstance(value, str):
            if value in self._secrets:
                return MASKED
            return self.text(ANY_TOOL(value, ("",)) if any(secret_starts(value)) else value)
        if type(value) is int or type(value) is float:
            return (
                MASKED if is_card_number(value) or (self._secrets and str(value) in self._secrets) else value
            )
        if isinstance(value, dict):
            return {
                self.text(key): MASKED if self.hides(value, key, member) else self.value(member)
                for key, member in value.items()
            }
        if isinstance(value, list):
            if len(value) > _LONG_ARRAY and not self._secrets and shows_no_sign(value):
                return list(value)
            return [self.value(item) for item in value]
        return MASKED if not isinstance(value, bool | None) and str(value) in self._secrets else value

    def hides(self, parent: Any, key: str, member: Any) -> bool:
        """Whether a mapping's member is secret by its name alone."""
        return not isinstance(member, bool | None) and (is_secret_name(key) or is_labelled(parent, key))

    def path(self, path: Path) -> Path:
        """A path, less any secret that was sent as a key."""
        return tuple(self.value(step) if type(step) is str and not is_name(step) else step for step in path)

    def for_model(self, value: Any) -> Any:
        """As `value`, and with what was sent in place of a private entry."""
        return self.value(self.as_sent(value) if self._private else value)

    def as_sent(self, value: Any) -> Any:
        """A copy of the value, with each entry of a private list replaced by what the model sent for it."""
        if isinstance(value, dict):
            return {key: self.as_sent(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.as_sent(item) for item in value]
        return value if isinstance(value, bool) else self._private.get(value, value)
