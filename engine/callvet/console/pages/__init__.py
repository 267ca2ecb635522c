"""The console's pages. Each module lists its own in `PAGES`."""

from callvet.console.pages import approvals, calls, home, rules, sign_in, try_call

PAGES = [page for module in (sign_in, home, calls, try_call, approvals, rules) for page in module.PAGES]
