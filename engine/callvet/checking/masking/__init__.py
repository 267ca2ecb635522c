"""The one place that decides which values are secret. Every message, correction, repr and log goes through it."""

from callvet.checking.masking.call_scrubber import CallScrubber
from callvet.checking.masking.error_text import ErrorScrubber
from callvet.checking.masking.mask import NO_MASK, Mask, NestedCall
from callvet.checking.masking.quick_test import no_sign_test
from callvet.checking.masking.scrubber import Scrubber
from callvet.checking.masking.signs import host_secrets, is_secret_name, shows_no_sign

__all__ = [
    "NO_MASK",
    "CallScrubber",
    "ErrorScrubber",
    "Mask",
    "NestedCall",
    "Scrubber",
    "host_secrets",
    "is_secret_name",
    "no_sign_test",
    "shows_no_sign",
]
