"""The console's pages. Each module lists its own in `PAGES`."""

from callvet.console.pages import (
    approvals,
    calls,
    history,
    home,
    limits,
    list_transfer,
    lists,
    review,
    rules,
    sign_in,
    try_call,
)

_MODULES = sign_in, home, lists, list_transfer, limits, review, history, calls, try_call, approvals, rules

PAGES = [page for module in _MODULES for page in module.PAGES]
