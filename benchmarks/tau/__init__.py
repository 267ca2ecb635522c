"""Two written policies as rule folders, scored on the calls that models made under them."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

FOLDERS = Path(__file__).parent
DATA = FOLDERS.resolve().parents[2] / "shared" / "data" / "tau"
DOMAINS = ("airline", "retail")

Row = dict[str, Any]

# A phrase of a row's `why`, and the rules that stand for it. Only the score uses this.
_REASONS = {
    "validation error": {"schema"},
    "not enough balance": {"payment-balance"},
    "balance is not enough": {"payment-balance"},
    "does not add up": {"payments-add-up"},
    "either the original": {"refund-destination"},
    "payment method": {"payment-in-profile"},
    "certificate cannot be used": {"no-certificate-for-changes"},
    "not enough seats": {"enough-seats"},
    "not found on date": {"flights-exist"},
    "not available on date": {"flights-available"},
    "number of passengers": {"same-passenger-count"},
    "non-pending": {"order-pending"},
    "non-delivered": {"order-delivered"},
    "number of items": {"items-paired"},
    "should be different": {"new-item-differs"},
    "not found or available": {"new-item-available", "new-item-same-product"},
    "bags_": {"bag-allowance"},
    "too_many_payment_methods": {"payment-mix"},
    "cancel_after_flown": {"cancel-before-flying"},
    "cancel_not_eligible": {"cancel-eligible"},
    "certificate_ineligible": {"certificate-eligible", "certificate-amount"},
    "route_or_trip_type_changed": {"same-route"},
}


def checked(domain: str, data: Path = DATA) -> list[tuple[Row, Row]]:
    """Each row of a domain, with the verdict that `callvet check` prints for it."""
    calls, tools = data / domain / "calls.jsonl", data / domain / "tools.json"
    command = ["-m", "callvet", "check", str(FOLDERS / domain), str(calls), "--json", "--tools", str(tools)]
    done = subprocess.run([sys.executable, *command], capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(done.stderr)
    return list(zip(_rows(calls.read_text("utf-8")), _rows(done.stdout), strict=True))


def for_its_reason(row: Row, verdict: Row) -> bool:
    """Whether a rule that rejected the row stands for the first known phrase in its `why`."""
    why = row["why"].lower()
    wanted = next((rules for phrase, rules in _REASONS.items() if phrase in why), set())
    return any(p["rule"] in wanted and p["severity"] == "reject" for p in verdict["problems"])


def _rows(text: str) -> list[Row]:
    return [json.loads(line) for line in text.split("\n") if line]
