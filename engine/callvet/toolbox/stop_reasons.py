"""Which reasons to stop say that a model's response is whole. Any other, known or not, says that it broke off."""

import re

_WHOLE = (
    *("stop", "tool_calls", "function_call", "completed"),  # OpenAI, and Gemini's STOP
    *("tool_use", "end_turn", "stop_sequence", "pause_turn", "compaction"),  # Anthropic and Bedrock
    *("tool_call", "eos", "eos_token", "complete", "finish_reason_unspecified"),  # others
)
# A framework that adds up a stream's chunks may join their reasons.
_JOINED = re.compile(f"(?:in_progress)?(?:{'|'.join(_WHOLE)}){{1,50}}", re.IGNORECASE)

# The model tried to call a tool, even if no call came of it.
GARBLED = frozenset(
    {"schema_enforcement_failed", "malformed_tool_use", "malformed_model_output"}
    | {"MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"}
)
# The provider wants the conversation sent again as it stands.
PAUSED = frozenset({"pause_turn", "compaction"})


def is_whole(reason: object) -> bool:
    """Whether a stop reason says that the response is complete. None does not: it is how a stream breaks off."""
    reason = getattr(reason, "value", reason)
    return isinstance(reason, str) and bool(_JOINED.fullmatch(reason))
