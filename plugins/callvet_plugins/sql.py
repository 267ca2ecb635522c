"""`sql`: one statement of an allowed kind, on allowed tables. It reads text alone, and never connects."""

from collections.abc import Sequence
from typing import Literal

from callvet import Call, Check, Fail, OptionError, rule
from callvet_plugins.messages import Refused, description, mistake

try:
    import sqlglot  # noqa: F401
except ImportError:
    _INSTALLED = False
else:
    _INSTALLED = True

Dialect = Literal[
    "athena", "bigquery", "clickhouse", "databricks", "doris", "duckdb", "hive", "mysql", "oracle", "postgres",
    "presto", "redshift", "snowflake", "spark", "sqlite", "starrocks", "trino", "tsql",
]  # fmt: skip
_STATEMENTS = ("select", "insert", "update", "delete", "merge")


_DESCRIPTION = description(
    (
        "",
        "must be a single SQL statement of the kind {statements}",
        "必须是一条 SQL 语句，类型为{statements}",
    ),
    ("dialect", "must be written for {dialect}", "须符合{dialect}的语法"),
    ("tables", "may use no table but {tables}", "只能使用数据表{tables}"),
    ("not functions", "may call no function that could change anything", "不得调用可能改动数据的函数"),
    (
        "functions",
        "may call no function that could change anything, except {functions}",
        "除{functions}外不得调用可能改动数据的函数",
    ),
)


@rule("sql", types=["string"], describe=_DESCRIPTION)
def sql(
    *,
    dialect: Dialect | None = None,
    statements: Sequence[str] = ("select",),
    tables: Sequence[str] | None = None,
    functions: Sequence[str] = (),
) -> Check:
    """Require one SQL statement of an allowed kind, which names only allowed tables.

    EXPLAIN counts as what it explains. Locks and INTO are refused, and so is any function that is not known
    to be free of side effects, unless `functions` lists it.
    """
    if not _INSTALLED:
        install = 'pip install "callvet[sql]"'
        raise OptionError(
            {"en": f"it needs the sqlglot package: {install}", "zh": f"需要 sqlglot 包：{install}"}
        )
    from callvet_plugins.sql_policy import Policy

    kinds = [statement.lower() for statement in statements]
    if not kinds or not set(kinds) <= set(_STATEMENTS):
        names = ", ".join(_STATEMENTS)
        raise mistake(
            "statements",
            f"statements takes one or more of: {names}",
            f"statements 须为以下一项或多项：{names}",
        )
    policy = Policy(dialect or "", kinds, tables, functions)

    def check(value: str, call: Call) -> Fail | None:
        try:
            policy.enforce(value)
        except Refused as refused:
            return refused.failure
        return None

    return check
