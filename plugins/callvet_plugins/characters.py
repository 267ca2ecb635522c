"""The characters that neither a path nor an email address may hold."""

import re

# Control characters, line breaks, marks that reverse the direction of text, and lone surrogates.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
