"""A handler's result as text for the model."""

import json
from typing import Any

from callvet.checking.failures import logger
from callvet.data.not_done import NotDone
from callvet.reading.tool_results import result_data
from callvet.wording import say


def as_text(result: Any, tool: str, language: str) -> str:
    """The result as text, which is never blank because some providers refuse that.

    It never raises, because the action has happened whatever the handler returned.
    """
    try:
        data = result if isinstance(result, str | None) else result_data(result)
        text = data if isinstance(data, str | None) else json.dumps(data, ensure_ascii=False)
    except Exception as error:
        kinds = type(result).__name__, type(error).__name__
        logger.error("the handler of %s returned a %s that cannot be written as text: %s", tool, *kinds)
        return say(language, "toolbox_unshowable", tool=tool)
    if not text or text.isspace():
        return say(language, "toolbox_no_result", tool=tool)
    return text.encode(errors="replace").decode()


def not_done_text(error: NotDone, tool: str, language: str) -> str:
    return str(error).strip().encode(errors="replace").decode() or say(
        language, "toolbox_not_done", tool=tool
    )
