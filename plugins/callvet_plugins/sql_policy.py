"""What a parsed SQL statement may do: its kinds, its tables and its functions."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import Dialect, exp

from callvet import Fail
from callvet_plugins import sql_names
from callvet_plugins.messages import Refused, fail, mistake
from callvet_plugins.sql_text import OtherStatement, parse

_MOST_SHOWN = 50

_WRITES: dict[type, str] = {
    exp.Insert: "insert",
    exp.Update: "update",
    exp.Delete: "delete",
    exp.Merge: "merge",
}
_READS = (exp.Query, exp.Values, exp.Describe, exp.Pivot)
_CALLS = (exp.Anonymous, exp.AnonymousAggFunc)
_LOCKING_HINTS = {
    "holdlock",
    "paglock",
    "repeatableread",
    "serializable",
    "tablock",
    "tablockx",
    "updlock",
    "xlock",
}
_FILE = re.compile(
    r"[/\\:]|\.(?:csv|tsv|txt|parquet|json|jsonl|ndjson|avro|xlsx|db|duckdb|gz|zst)\Z", re.IGNORECASE
)

_LOCK = fail(
    "A statement cannot take locks. Remove FOR UPDATE, FOR SHARE or the locking hint.",
    "语句不能加锁，请去掉 FOR UPDATE、FOR SHARE 或锁提示。",
)
_INTO = fail(
    "A statement cannot store its result. Remove the INTO or := part.",
    "语句不能保存结果，请去掉 INTO 或 := 部分。",
)
_SECOND_STATEMENT = fail(
    "Send exactly one SQL statement. If a word such as DELETE is meant as an alias, put it in double quotes.",
    "请只发送一条 SQL 语句。如果 DELETE 这类词是别名，请给它加双引号。",
)
# Words that start a statement, and that may also stand inside one.
_STATEMENT_WORDS = {"delete", "insert", "update", "merge", "truncate", "select", "set", "use", "if", "bulk"}
_SEQUENCE = fail("A statement cannot advance a sequence.", "语句不能推进序列。")
_IN_TABLE = fail(
    "Write IN (SELECT ... FROM ...) or a list of values, not IN and a bare name.",
    "请写成 IN (SELECT ... FROM ...) 或值列表，不要在 IN 后直接写名称。",
)

Name = tuple[str, ...]


class Policy:
    def __init__(
        self, dialect: str, statements: Sequence[str], tables: Sequence[str] | None, functions: Sequence[str]
    ) -> None:
        self._dialect = dialect
        self._grammar = Dialect.get_or_raise(dialect)
        self._statements = set(statements)
        self._tables = None if tables is None else {self._listed_table(entry) for entry in tables}
        self._listed_functions = set(map(_listed_function, functions))
        self._pure_functions = sql_names.pure_functions(dialect)

        kinds = ", ".join(statement.upper() for statement in statements)
        self._wrong_statement = fail(
            f"Only {kinds} is allowed, in a WITH, an EXPLAIN or an upsert too.",
            f"只允许 {kinds}，WITH、EXPLAIN 和冲突处理子句中也是如此。",
            quotes_options=True,
        )
        shown = ", ".join(tables) if tables and len(tables) <= _MOST_SHOWN else ""
        self._use_en = shown and f" Use only these, written as here: {shown}."
        self._use_zh = shown and f"只能使用以下表，并照此书写：{shown}。"

    def enforce(self, text: str) -> None:
        """Raises Refused."""
        try:
            tree = parse(text, self._dialect)
        except OtherStatement:
            raise Refused(self._wrong_statement) from None
        needed = {"select"} if isinstance(tree, _READS) else {_WRITES.get(type(tree), "other")}
        nodes = list(self._with_scopes(tree))
        if not needed.union(*(_writes(node) for node, _ in nodes)) <= self._statements:
            raise Refused(self._wrong_statement)
        for node, ctes in nodes:
            failure = self._side_effect(node) or self._function(node)
            if not failure and isinstance(node, exp.Table):
                failure = self._table(node, ctes)
            if failure:
                raise Refused(failure)

    def _with_scopes(self, tree: exp.Expr) -> Iterator[tuple[exp.Expr, frozenset[str]]]:
        """Each node, with the names that stand for a CTE there. Elsewhere the same name is a real table."""
        stack: list[tuple[exp.Expr, frozenset[str]]] = [(tree, frozenset())]
        while stack:
            node, ctes = stack.pop()
            with_ = node.args.get("with_")
            if isinstance(with_, exp.With):
                stack += [
                    (child, ctes) for child in with_.iter_expressions() if child.arg_key != "expressions"
                ]
                for cte in with_.expressions:
                    stack.append((cte, ctes))
                    ctes |= self._cte_name(cte)
            elif isinstance(node, exp.CTE) and self._dialect in ("sqlite", "tsql"):
                ctes |= self._cte_name(node)
            yield node, ctes
            recursive = self._recursive_name(node)
            for child in node.iter_expressions():
                if child is not with_:
                    stack.append(
                        (child, ctes | recursive if recursive and child.arg_key == "expression" else ctes)
                    )

    def _cte_name(self, cte: exp.Expr) -> set[str]:
        name = cte.args["alias"].this if cte.args.get("alias") else None
        # ClickHouse's `WITH 1 AS x` names a value.
        return (
            {self._folded(name)} if isinstance(name, exp.Identifier) and not cte.args.get("scalar") else set()
        )

    def _recursive_name(self, node: exp.Expr) -> set[str]:
        """A recursive CTE is a UNION, and its own name stands for it only after that word."""
        cte = node.parent
        while isinstance(cte, exp.Subquery) and isinstance(node, exp.Union):
            cte = cte.parent
        if not (isinstance(node, exp.Union) and isinstance(cte, exp.CTE) and cte.parent):
            return set()
        is_recursive = cte.parent.args.get("recursive") or self._dialect in ("oracle", "snowflake")
        return self._cte_name(cte) if is_recursive else set()

    def _side_effect(self, node: exp.Expr) -> Fail | None:
        if isinstance(node, exp.Lock) or (isinstance(node, exp.Var) and _is_locking_hint(node)):
            return _LOCK
        if self._dialect in ("tsql", "") and _is_statement_as_alias(node):
            return _SECOND_STATEMENT
        is_assignment = isinstance(node, exp.PropertyEQ) and isinstance(
            node.this, exp.Parameter | exp.SessionParameter
        )
        if (
            is_assignment
            or isinstance(node, exp.Into)
            or (isinstance(node, exp.Returning) and node.args.get("into"))
        ):
            return _INTO
        if isinstance(node, exp.NextValueFor) or _field_name(node) == "nextval":
            return None if "nextval" in self._listed_functions else _SEQUENCE
        if isinstance(node, exp.In) and self._tables is not None and self._could_name_a_table(node):
            return _IN_TABLE
        if not sql_names.is_understood(node) or (isinstance(node, exp.Query) and node.args.get("settings")):
            part = (
                "SETTINGS"
                if isinstance(node, exp.Query)
                else re.sub(r"\B(?=[A-Z][a-z])", " ", type(node).__name__).upper()
            )
            return fail(
                f"The {part} part of this statement cannot be checked. Write it in plain SQL without that part.",
                f"无法检查这条语句中的 {part} 部分。请去掉它，改用普通 SQL。",
            )
        return None

    def _could_name_a_table(self, node: exp.In) -> bool:
        """SQLite reads the table `t` for `x IN t`, and ClickHouse also for `x IN (t)`."""
        if self._dialect == "clickhouse":
            operands = node.expressions or [node.args.get("field")]
            return (
                len(operands) == 1
                and bool(operands[0])
                and isinstance(operands[0].unnest(), exp.Column | exp.Dot)
            )
        field = node.args.get("field")
        is_value = isinstance(field, exp.Placeholder | exp.Parameter)
        return self._dialect in ("sqlite", "") and field is not None and not is_value

    def _function(self, node: exp.Expr) -> Fail | None:
        if isinstance(node, _CALLS):
            written = node.name.removesuffix(" ")  # see sql_text._keep_calls_as_written
            name = written.lower()
            is_pure = name in (sql_names.TABLE_FUNCTIONS if _makes_rows(node) else self._pure_functions)
            if isinstance(node, exp.AnonymousAggFunc):  # one of ClickHouse's own, such as sumIf
                is_pure = True
            if name == "table":  # Snowflake's TABLE('name') reads a table by its name
                is_pure = all(isinstance(argument, exp.Func) for argument in node.expressions)
            if (
                isinstance(node.this, exp.Identifier)
                and written != name
                and self._dialect in ("postgres", "")
            ):
                name, is_pure = written, False  # "Lower" is not lower
        elif isinstance(node, exp.Func):  # one with a syntax of its own, such as CAST(x AS y)
            name = re.sub(r"\B(?=[A-Z][a-z])", "_", type(node).__name__).lower()
            is_pure = not sql_names.IMPURE.fullmatch(name)
        elif self._dialect in ("postgres", "") and sql_names.CALLED_AS_A_FIELD.fullmatch(
            name := _field_name(node)
        ):
            return None if name in self._listed_functions else _not_pure(name)
        else:
            return None
        schema = _schema_of(node)
        if schema not in ("", "pg_catalog" if self._dialect in ("postgres", "redshift") else ""):
            name, is_pure = f"{schema}.{name}", False
        return None if is_pure or name in self._listed_functions else _not_pure(name)

    def _table(self, table: exp.Table, ctes: frozenset[str]) -> Fail | None:
        is_call = isinstance(table.this, exp.Func) or table.args.get("rows_from")
        if is_call or table.arg_key == "indexed":
            return None  # a call is judged as a function, and SQLite's INDEXED BY names no table
        name = self._name(table)
        if name is not None and len(name) == 1:
            is_target = table.arg_key in ("this", "tables") and isinstance(
                table.parent, (*_WRITES, exp.Schema)
            )
            if (name[0] in ctes and not is_target) or (is_target and self._is_alias(table)):
                return None
            if (
                self._dialect in ("mysql", "oracle")
                and table.name.lower() == "dual"
                and not table.this.quoted
            ):
                return None
        written = ".".join(part.name for part in table.parts)
        if name is None:
            is_allowed = False
        elif self._tables is None:
            is_allowed = not _FILE.search(written)
        else:
            is_allowed = name in self._tables or (len(name) > 1 and (*name[:-1], "*") in self._tables)
        if is_allowed:
            return None
        en, zh = (
            (f"The table {written}", f"表 {written}")
            if _is_showable(written)
            else ("A source of rows", "某个数据来源")
        )
        return fail(
            f"{en} is not allowed.{self._use_en}", f"不允许使用{zh}。{self._use_zh}", quotes_options=True
        )

    def _is_alias(self, target: exp.Table) -> bool:
        """Whether this is the `o` of `DELETE o FROM orders o`, or of SQL Server's `UPDATE o ... FROM orders o`."""
        statement = target.parent
        if isinstance(statement, exp.Delete) and target.arg_key == "tables":
            source = statement.this
        elif isinstance(statement, exp.Update) and self._dialect == "tsql" and statement.args.get("from_"):
            source = statement.args["from_"].this
        else:
            return False
        sources = [source, *(join.this for join in source.args.get("joins") or ())] if source else []
        return any(isinstance(found, exp.Table) and found.alias == target.name for found in sources)

    def _name(self, table: exp.Table) -> Name | None:
        """The table's name as the database compares it; None if it is a variable or a stage."""
        parts = [part for part in table.parts if isinstance(part, exp.Identifier)]
        if not parts or len(parts) != len(table.parts) or not table.this:
            return None
        names = list(map(self._folded, parts))
        if table.catalog and not table.db:
            names.insert(1, "")  # SQL Server's database..table
        return tuple(names)

    def _folded(self, identifier: exp.Identifier) -> str:
        marks = "##" if identifier.args.get("global_") else "#" if identifier.args.get("temporary") else ""
        written = identifier.name
        folded = marks + self._grammar.normalize_identifier(identifier).name
        identifier.set("this", written)  # sqlglot folds in place
        return folded

    def _listed_table(self, entry: str) -> Name:
        is_schema = entry.endswith(".*")
        try:
            tree = parse(f"SELECT 1 FROM {entry[:-1] + 'x' if is_schema else entry}", self._dialect)
            (table,) = tree.find_all(exp.Table)
            # PostgreSQL reads `order*` as the table `order`. In BigQuery the star is part of the name.
            is_plain = not table.alias and (is_schema or ("*" in entry) == ("*" in table.name))
            name = self._name(table) if is_plain else None
        except (Refused, ValueError):
            name = None
        if name is None:
            raise mistake(
                "tables",
                f'"{entry}" is not a table; write it as in SQL, such as orders or sales.orders, or "sales.*" '
                "for a whole schema",
                f'"{entry}" 不是表名；请按 SQL 的写法填写，例如 orders 或 sales.orders，整个模式可写成 "sales.*"',
            )
        return (*name[:-1], "*") if is_schema else name


def _writes(node: exp.Expr) -> set[str]:
    """The kinds of statement that this node needs. The actions of a MERGE need only `merge`."""
    if isinstance(node, exp.OnConflict):
        return {"update"} if node.expressions else set()
    if type(node) not in _WRITES or isinstance(node.parent, exp.When):
        return set()
    replaces = str(node.args.get("alternative")).lower() == "replace"
    overwrites = isinstance(node, exp.Insert) and (node.args.get("overwrite") or node.args.get("where"))
    return {_WRITES[type(node)], "delete"} if replaces or overwrites else {_WRITES[type(node)]}


def _is_locking_hint(node: exp.Var) -> bool:
    return isinstance(node.parent, exp.WithTableHint) and node.name.lower() in _LOCKING_HINTS


def _field_name(node: exp.Expr) -> str:
    """The `b` of `a.b` or `(a).b`."""
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return node.expression.name.lower()
    return node.name.lower() if isinstance(node, exp.Column) and node.table else ""


def _makes_rows(call: exp.Expr) -> bool:
    """Whether the call stands where a table could."""
    parent = call.parent
    if isinstance(parent, exp.Anonymous):
        return parent.name.lower() == "table"
    return call.arg_key == "this" and isinstance(parent, exp.Table | exp.Lateral | exp.TableFromRows)


def _schema_of(call: exp.Expr) -> str:
    parent = call.parent
    if isinstance(parent, exp.Table) and call.arg_key == "this":
        return ".".join(filter(None, [parent.catalog, parent.db])).lower()
    # sqlglot puts OVER, FILTER and the like between a call and its schema.
    while call.arg_key == "this" and isinstance(
        parent, exp.Window | exp.Filter | exp.WithinGroup | exp.IgnoreNulls | exp.RespectNulls
    ):
        call, parent = parent, parent.parent
    if isinstance(parent, exp.Dot) and call.arg_key == "expression":
        names = [found.name for found in parent.this.find_all(exp.Identifier, bfs=False)]
        return (
            ".".join(names).lower()
            if names and isinstance(parent.this, exp.Identifier | exp.Dot | exp.Column)
            else "?"
        )
    return ""


def _is_showable(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.$-]{1,80}", name))


def _is_statement_as_alias(node: exp.Expr) -> bool:
    """SQL Server needs no semicolon, so it reads `SELECT 1 DELETE FROM t` as two statements. sqlglot sees an alias."""
    is_alias = isinstance(node.parent, exp.TableAlias) or (
        isinstance(node.parent, exp.Alias) and node.arg_key == "alias"
    )
    is_bare = isinstance(node, exp.Identifier) and not node.quoted
    return is_alias and is_bare and node.name.lower() in _STATEMENT_WORDS


def _not_pure(name: str) -> Fail:
    en, zh = (f"The function {name}", f"函数 {name} ") if _is_showable(name) else ("A function", "某个函数")
    return fail(
        f"{en} is not allowed. Use only built-in functions that work out a value and change nothing.",
        f"{zh}不允许使用。请只使用仅计算值、不改变任何内容的内置函数。",
    )


def _listed_function(entry: str) -> str:
    if not re.fullmatch(r"[\w$]+(?:\.[\w$]+)*", entry):
        raise mistake(
            "functions",
            f'"{entry}" is not a function\'s name; write it as nextval or sales.total, with no brackets',
            f'"{entry}" 不是函数名；请写成 nextval 或 sales.total，不带括号',
        )
    return entry.lower()
