"""Open the console on a copy of the sample rules, with two weeks of made-up calls and one that waits for approval.

Any arguments are passed on to `callvet console`. The copy is deleted when it stops.
"""

import random
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from callvet import Engine
from callvet.cli import main

SAMPLE = Path(__file__).resolve().parents[3] / "rules"


def made_up_call(pick, day):
    amount = pick([120, 480, 950, 2400, 4800, 4800, 26000])
    payee = pick(["SH-1001", "SH-1001", "SH-1001", "BJ-2002", "BJ-2002", "沪一", "GZ-3003", "HZ-5005"])
    city = pick(["北京", "上海", "London", "深圳", "Singapore", "New York", "南京", "Shanghai", "杭州"])
    team = pick(["网络组", "安全组", "桌面支持", "桌面支持", "Helpdesk", "网络组", "网络运维组"])
    lines = [{"sku": "desk-lamp", "price": amount, "qty": 1}]
    return pick(
        [
            ("transfer", {"payee": payee, "amount": amount, "currency": "CNY"}),
            ("weather_query", {"city": city, "date": day.isoformat()}),
            ("create_ticket", {"title": "VPN is down", "priority": "P2", "team": team}),
            ("refund_order", {"order_id": "W1001", "amount": amount, "lines": lines}),
        ]
    )


def prepare(folder):
    """The copy of the rules, and its log."""
    rules, log = shutil.copytree(SAMPLE, folder / "rules"), folder / "calls.jsonl"
    chance, now = random.Random(0), datetime.now(UTC)
    with Engine(rules, log=log, inbox=True) as engine:
        for minutes in sorted((chance.randrange(5, 14 * 24 * 60) for _ in range(900)), reverse=True):
            then = now - timedelta(minutes=minutes)
            context = {
                "user_id": f"u-{chance.randrange(100, 140)}",
                "order_ids": ["W1001"],
                "is_manager": True,
            }
            engine.check(*made_up_call(chance.choice, then.date()), context=context, now=then)
        large = {"payee": "SH-1001", "amount": 38000, "currency": "CNY"}
        engine.check("transfer", large, context={"user_id": "u-107"})
    return rules, log


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="callvet-demo-") as scratch:
        rules, log = prepare(Path(scratch))
        main(["console", str(rules), "--log", str(log), *sys.argv[1:]])
