"""The public API as a typed program uses it. `make lint` checks this file; nothing runs it."""

from decimal import Decimal
from typing import Any, assert_type

from callvet import (
    Call,
    Check,
    Engine,
    Fail,
    LoadError,
    Refused,
    Status,
    Toolbox,
    Turn,
    Verdict,
    call_options,
    lookup,
    rule,
)


@rule("multiple_of", types=["integer"])
def multiple_of(*, step: int) -> Check:
    def check(value: int, call: Call) -> Fail | None:
        return Fail(f"must be a multiple of {step}") if value % step else None

    return check


@lookup("find_order", timeout=2)
def find_order(order_id: str) -> dict[str, str]:
    return {"id": order_id}


async def serve(response: object) -> None:
    try:
        engine = Engine("rules", watch=True, plugins=[multiple_of, find_order])
    except LoadError as error:
        assert_type(error.diagnostics[0].line, int)
        raise
    verdict = assert_type(await engine.acheck("refund", "{}", context={"user_id": "u1"}), Verdict)
    assert_type(verdict.status, Status)
    assert_type(verdict.arguments, dict[str, Any] | None)
    assert_type(Toolbox(engine, {"refund": print}).session().run(response), Turn)
    # A decorated function keeps its signature.
    assert_type(find_order("W1"), dict[str, str])
    multiple_of(step="5")  # type: ignore[arg-type]
    engine.tools("opnai")  # type: ignore[arg-type]


async def guarded_functions_keep_their_types(engine: Engine) -> None:
    @engine.guard
    def refund(amount: Decimal) -> str:
        return str(amount)

    @engine.guard(context=lambda: {"user_id": "u1"}, conversation="c1")
    async def cancel(order_id: str, *, quietly: bool = False) -> int:
        return 1

    class Shop:
        @engine.guard(name="restock", context={"role": "clerk"})
        def add(self, count: int) -> list[int]:
            return [count]

    try:
        assert_type(refund(Decimal(5)), str)
        assert_type(Shop().add(1), list[int])
    except Refused as refusal:
        with call_options(approved=assert_type(refusal.verdict, Verdict).approval):
            assert_type(await cancel("W1", quietly=True), int)
    refund(amout=Decimal(5))  # type: ignore[call-arg]
    await cancel(7)  # type: ignore[arg-type]
    engine.guard(contxt={})  # type: ignore[call-overload]
