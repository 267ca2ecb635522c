"""`python -m benchmarks.conversations.speed`: a check with a `seen` rule and a `latest`, as the conversation grows."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from callvet import Engine, History

RULES = """
tools:
  get_order: {parameters: {properties: {order_id: {type: string}}}}
  cancel_order:
    parameters: {properties: {order_id: {type: string}}, required: [order_id]}
    let:
      order: latest('*_order', 'order_id', order_id)
    rules:
      - {field: order_id, seen: [user, results]}
      - require: order != null and order.status == 'pending'
"""
SIZES = (10, 10_000)
ROUNDS, CHECKS = 15, 1000
MOST_RATIO, MOST_MICROSECONDS = 1.5, 100


def add_order(history: History, n: int) -> None:
    """Two events. The order's id is shown only by the result before its own, since an echo does not count."""
    order = {"order_id": f"#W{n:07}", "status": "pending", "total": n + 0.5, "next": f"#W{n + 1:07}"}
    order |= {"items": [{"item_id": f"{n}{i}", "name": "Electric Kettle", "price": 19.99} for i in range(3)]}
    history.user(f"Thanks. What about the order after number {n}? 下一个订单呢？")
    history.call("get_order", {"order_id": order["order_id"]}, json.dumps(order))


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "rules.yaml").write_text(RULES)
        engine = Engine(folder)
    histories = {size: History() for size in SIZES}

    def check(size: int, n: int) -> bool:
        return engine.check("cancel_order", f'{{"order_id": "#W{n:07}"}}', history=histories[size]).ok

    first = {}
    for size, history in histories.items():
        for n in range(size // 2):
            add_order(history, n)
        started = time.process_time()
        check(size, 1)
        first[size] = time.process_time() - started

    # Each is the number of the order to cancel, for a size and the count of checks so far.
    cases = {
        "passes, on any order": lambda size, i: 1 + i * 7919 % (size // 2 - 1),
        "passes, on the oldest order": lambda size, i: 1,
        "rejects a new invented id": lambda size, i: 1_000_000 + i,
    }
    print(f"{'microseconds a check':<32}", *(f"{size:>8,} events" for size in SIZES), "   ratio")
    met = True
    for name, order in cases.items():
        times: dict[int, list[float]] = {size: [] for size in SIZES}
        for done in range(0, ROUNDS * CHECKS, CHECKS):
            for size in SIZES:
                started = time.process_time()
                passed = sum(check(size, order(size, done + i)) for i in range(CHECKS))
                times[size].append((time.process_time() - started) / CHECKS * 1e6)
                assert passed == (CHECKS if name.startswith("passes") else 0)
        small, large = (statistics.median(times[size]) for size in SIZES)
        print(f"{name:<32}{small:>16.1f}{large:>16.1f}{large / small:>9.2f}")
        met &= large / small <= MOST_RATIO and large < MOST_MICROSECONDS
    print(
        f"\nThe first check indexes each event once: {first[SIZES[1]] / SIZES[1] * 1e6:.0f} microseconds an event."
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
