"""The public API as a typed program uses it. `make lint` checks this file; nothing runs it."""

from typing import Any, assert_type

from callvet import Call, Check, Engine, Fail, LoadError, Status, Toolbox, Turn, Verdict, lookup, rule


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
