import logging
import os

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import LoadError
from tests.plugins.support import assert_passes, assert_refused, rules
from tests.support import callvet, table, write


def on(dialect, *statements, **more):
    options = {"tables": ["orders", "customers", "sales.*"], "statements": statements or ["select"], **more}
    return options | ({"dialect": dialect} if dialect else {})


PG, MY, LITE, MS, ANY = on("postgres"), on("mysql"), on("sqlite"), on("tsql"), on(None)
KIND, TABLE, FUNCTION, ONE = "is allowed, in a WITH", "The table salaries", "The function", "exactly one"
COMMENT, QUOTING, LARGE, UNREAD = (
    "Remove the comments",
    "this quoting",
    "too long or too deeply",
    "not be read",
)


@table(
    "options, value",
    {
        "no table": (PG, "select 1;; -- done"),
        "comments": (PG, "/* a; b */ SELECT 1 --drop\r\nFROM orders /* c */"),
        "dollar quotes": (PG, "SELECT $x$'; DELETE FROM a$x$, $1"),
        "escapes": (PG, r"SELECT E'it\'s', 'a''b' FROM orders WHERE a LIKE 'x\_%' ESCAPE '\'"),
        "quoted as it is folded": (PG, 'SELECT * FROM "orders", ORDERS'),
        "listed in quotes": ({"dialect": "postgres", "tables": '"Order Lines"'}, 'TABLE "Order Lines"'),
        "any table of a schema": (PG, "SELECT * FROM Sales.q1"),
        "an alias like another table": (PG, "SELECT salaries.id FROM orders salaries"),
        "a CTE like another table": (PG, "WITH salaries AS (SELECT 1), b AS (TABLE salaries) TABLE b"),
        "a CTE in both halves": (PG, "WITH a AS (SELECT 1) SELECT * FROM a UNION SELECT * FROM A"),
        "recursive": (PG, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) TABLE n"),
        "recursive, in brackets": (PG, "WITH RECURSIVE n AS ((SELECT 1 UNION TABLE n)) TABLE n"),
        "special syntax": (
            PG,
            "SELECT substring(a, 1, 2), substring(a FROM 1), string_agg(a, ',' ORDER BY b, c)",
        ),
        "SQLite, a numbered parameter": (LITE, "SELECT ?1"),
        "SQL Server, a first semicolon": (
            MS,
            ";WITH a AS (SELECT CONVERT(varchar(10), b, 120) c) SELECT c FROM a",
        ),
        "in brackets": (PG, "(SELECT 1) EXCEPT (VALUES (2)) ORDER BY 1 FETCH FIRST 1 ROW ONLY"),
        "explain with options": (PG, "-- why\nexplain (analyze, format json) SELECT 1"),
        "explain of brackets": (PG, "EXPLAIN (SELECT a FROM orders)"),
        "windows": (PG, "SELECT sum(a) FILTER (WHERE b) OVER (ORDER BY c ROWS 2 PRECEDING) FROM orders"),
        "dates": (PG, "SELECT date_trunc('day', now() - INTERVAL '1 day'), age(a), extract(dow FROM a)"),
        "JSON": (PG, "SELECT a->>'b', jsonb_build_object('a', e) FROM orders, jsonb_each(a) e WHERE a ? 'c'"),
        "arrays": (PG, "SELECT ARRAY(SELECT 1), a[1:2] FROM unnest(ARRAY[1]) u WHERE 1 = ALL(a)"),
        "numbers": (PG, "SELECT 1e3, 1.5E-2, .5, 1., t1.a2 FROM orders t1"),
        "the catalogue's function": (PG, "SELECT pg_catalog.lower('A')"),
        "columns like functions": (PG, "SELECT o.lo_revenue, o.pg_rating, (o.address).city FROM orders o"),
        "listed functions": (on("postgres", functions=["NextVal", "app.f"]), "SELECT nextval('s'), app.f(1)"),
        "any table": ({"dialect": "postgres"}, "SELECT * FROM hr.salaries"),
        "a write that is allowed": (on("postgres", "UPDATE"), "UPDATE orders SET a = (SELECT 1) RETURNING a"),
        "an insert": (
            on("postgres", "insert"),
            "INSERT INTO orders (a) VALUES (DEFAULT) ON CONFLICT DO NOTHING",
        ),
        "a merge": (
            on("postgres", "merge"),
            "MERGE INTO orders USING customers ON a = b WHEN MATCHED THEN UPDATE SET a = 1",
        ),
        "MySQL": (MY, "SELECT `a`, 'it\\'s', IF(a, 1--1, 0x1F) FROM `orders` USE INDEX (i) # c"),
        "MySQL, a hint": (MY, "SELECT /*+ MAX_EXECUTION_TIME(100) */ 1 FROM DUAL"),
        "MySQL, explain": (MY, "EXPLAIN FORMAT=JSON SELECT group_concat(a SEPARATOR ',') FROM orders"),
        "MySQL, describe": (MY, "DESCRIBE orders"),
        "MySQL, delete by alias": (on("mysql", "delete"), "DELETE o FROM orders o JOIN customers c ON a = b"),
        "SQLite": (
            LITE,
            "EXPLAIN QUERY PLAN SELECT strftime('%Y', a) FROM [Orders] INDEXED BY i WHERE a = :a",
        ),
        "SQLite, recursive": (LITE, "WITH n AS (SELECT 1 UNION SELECT 2 FROM n) SELECT * FROM n"),
        "SQL Server": (MS, "SELECT TOP 5 [commit], N'a', getdate() FROM [Orders] WITH (NOLOCK)"),
        "SQL Server, update by alias": (on("tsql", "update"), "UPDATE o SET a = 1 FROM orders o"),
        "Oracle": (on("oracle"), "SELECT nvl(a, 0), sysdate FROM orders, dual WHERE ROWNUM < 5"),
        "Snowflake": (on("snowflake"), "SELECT a:b::int FROM orders, TABLE(FLATTEN(input => a)) // c"),
        "BigQuery": (
            {"dialect": "bigquery", "tables": "shop-1.sales.orders"},
            "SELECT SAFE.LOG(a) FROM `shop-1.sales.orders` o, o.items, shop-1.sales.orders",
        ),
        "ClickHouse": (on("clickhouse"), "SELECT sumIf(a, b), quantile(0.5)(a), toYear(d) FROM orders FINAL"),
        "DuckDB": (on("duckdb"), "FROM orders SELECT * EXCLUDE (a), {'b': 1} QUALIFY rank() OVER () = 1"),
        "no dialect": (ANY, "SELECT count(*), ifnull(a, '') FROM Orders -- all"),
    },
)
def test_accepted(load, options, value):
    assert_passes(load(rules("sql", options)), value)


@table(
    "options, value, words",
    {
        "empty": (PG, " -- nothing", ONE),
        "two reads": (PG, "SELECT 1; SELECT 2", ONE),
        "a backslash escapes nothing": (PG, r"SELECT '\'; DELETE FROM orders --'", ONE),
        "a write": (PG, "DELETE FROM orders", KIND),
        "a definition": (PG, "CREATE TABLE a AS SELECT 1", KIND),
        "a setting": (PG, "SET ROLE admin", KIND),
        "a block": (PG, "DO $$ BEGIN END $$", KIND),
        "copy": (PG, "COPY orders TO 'a'", KIND),
        "a write after a CTE": (PG, "WITH a AS (SELECT 1) DELETE FROM orders", KIND),
        "a write in a CTE": (PG, "WITH a AS (INSERT INTO orders VALUES (1) RETURNING 1) TABLE a", KIND),
        "explain of a write": (PG, "EXPLAIN (ANALYZE) UPDATE orders SET a = 1", KIND),
        "a read where only writes are allowed": (on("postgres", "insert"), "SELECT 1", KIND),
        "an upsert": (
            on("postgres", "insert"),
            "INSERT INTO orders VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2",
            KIND,
        ),
        "a replacing insert": (on("sqlite", "insert"), "INSERT OR REPLACE INTO orders VALUES (1)", KIND),
        "a replacing update": (on("sqlite", "update"), "UPDATE OR REPLACE orders SET a = 1", KIND),
        "an overwriting insert": (on("spark", "insert"), "INSERT OVERWRITE TABLE orders SELECT 1", KIND),
        "into": (PG, "SELECT 1 INTO orders", "INTO"),
        "into a file": (MY, "SELECT 1 INTO OUTFILE 'a'", "INTO"),
        "output into": (on("tsql", "delete"), "DELETE orders OUTPUT deleted.* INTO salaries", "INTO"),
        "a variable": (MY, "SELECT @a := 1", ":="),
        "a lock in a subquery": (PG, "SELECT * FROM (SELECT 1 FROM orders FOR KEY SHARE) a", "locks"),
        "MySQL's lock": (MY, "SELECT 1 FROM orders LOCK IN SHARE MODE", "locks"),
        "a locking hint": (MS, "SELECT 1 FROM orders WITH (ROWLOCK, UPDLOCK)", "locks"),
        "a join": (PG, "SELECT 1 FROM orders JOIN salaries USING (id)", TABLE),
        "a union": (PG, "SELECT 1 UNION TABLE salaries", TABLE),
        "in order by": (PG, "SELECT 1 ORDER BY (SELECT 1 FROM salaries)", TABLE),
        "a surplus argument": (PG, "SELECT now((SELECT 1 FROM salaries))", TABLE),
        "an argument that sqlglot drops": (on("spark"), "SELECT percentile(a, 0.5, reflect('a'))", FUNCTION),
        "special syntax in quotes": (PG, "SELECT \"Trim\"('a')", FUNCTION),
        "an alias like a listed table": (PG, "SELECT 1 FROM salaries orders", TABLE),
        "a CTE over its own table": (PG, "WITH salaries AS (TABLE salaries) TABLE salaries", TABLE),
        "a CTE named like a listed table": (PG, "WITH orders AS (TABLE salaries) TABLE orders", TABLE),
        "a later CTE": (PG, "WITH a AS (TABLE salaries), salaries AS (SELECT 1) TABLE a", TABLE),
        "a CTE out of scope": (PG, "SELECT 1 FROM (WITH salaries AS (SELECT 1) SELECT 1) a, salaries", TABLE),
        "a CTE in another case": (PG, 'WITH "Salaries" AS (SELECT 1) TABLE salaries', TABLE),
        "a CTE and a schema": (PG, "WITH a AS (SELECT 1) TABLE hr.a", "hr.a"),
        "a CTE as a target": (
            on("postgres", "delete"),
            "WITH salaries AS (SELECT 1) DELETE FROM salaries",
            TABLE,
        ),
        "a union that is not recursive": (
            PG,
            "WITH salaries AS (SELECT 1 UNION TABLE salaries) SELECT 1",
            TABLE,
        ),
        "the first half of a recursion": (
            on("duckdb"),
            "WITH RECURSIVE salaries AS (FROM salaries UNION SELECT 1) SELECT 1",
            TABLE,
        ),
        "a named value": (on("clickhouse"), "WITH 1 AS salaries SELECT * FROM salaries", TABLE),
        "quoted in another case": (PG, 'SELECT 1 FROM "Orders"', "written as here: orders, customers"),
        "a dot inside quotes": (PG, 'SELECT 1 FROM "sales.q1"', "The table sales.q1"),
        "another database": (PG, "SELECT 1 FROM other.sales.q1", "other.sales.q1"),
        "a database like a schema": (MS, "SELECT 1 FROM sales..q1", "not allowed"),
        "a temporary table": (MS, "SELECT 1 FROM ##orders", "not allowed"),
        "describe": (MY, "DESCRIBE salaries", TABLE),
        "a table after IN": (LITE, "SELECT 1 IN salaries", "bare name"),
        "a table in brackets after IN": (on("clickhouse"), "SELECT 1 IN (salaries)", "bare name"),
        "a table by its name": (on("snowflake"), "SELECT * FROM TABLE('salaries')", FUNCTION),
        "an identifier by its name": (on("snowflake"), "SELECT * FROM IDENTIFIER('salaries')", FUNCTION),
        "a stage": ({"dialect": "snowflake"}, "SELECT * FROM @files", "not allowed"),
        "a file as a table": ({"dialect": "duckdb"}, "FROM 'pay.csv'", "not allowed"),
        "a schema like an alias": (on("redshift"), "SELECT 1 FROM orders hr, hr.salaries", UNREAD),
        "sleep": (PG, "SELECT 1 WHERE pg_sleep(9) IS NULL", "The function pg_sleep"),
        "a query in text": (PG, "SELECT query_to_xml('TABLE salaries', true, true, '')", FUNCTION),
        "someone's own function": (PG, "SELECT refund(1)", FUNCTION),
        "a known name in a schema": (PG, "SELECT app.lower('a')", "app.lower"),
        "the same with a window": (PG, "SELECT app.sum(a) OVER () FROM orders", "app.sum"),
        "the same as a table": (PG, "SELECT 1 FROM app.generate_series(1, 2)", "app.generate_series"),
        "a known name in quotes": (PG, "SELECT \"Lower\"('a')", FUNCTION),
        "a call written as a field": (PG, "SELECT (9).pg_sleep", FUNCTION),
        "someone's own operator": (PG, "SELECT 1 OPERATOR(app.+) 2", "OPERATOR"),
        "reading a file": (on("duckdb"), "SELECT * FROM read_csv('a')", FUNCTION),
        "listing files": (on("duckdb"), "SELECT * FROM glob('*')", FUNCTION),
        "calling a model": (on("bigquery"), "SELECT * FROM ML.PREDICT(MODEL orders, TABLE orders)", FUNCTION),
        "a script": (on("spark"), "SELECT TRANSFORM(a) USING 'x' FROM orders", "cannot be checked"),
        "settings": (on("clickhouse"), "SELECT 1 SETTINGS readonly = 0", "SETTINGS"),
        "next value": (MS, "SELECT NEXT VALUE FOR s", "sequence"),
        "Oracle's next value": (on("oracle"), "SELECT s.NEXTVAL FROM dual", "sequence"),
        "a statement with no semicolon": (MS, "SELECT 1 SHUTDOWN", "another statement"),
        "a statement like an alias": (MS, 'SELECT * FROM orders EXEC("x")', "another statement"),
        "a comment that runs": (MY, "SELECT 1 /*!50000 , sleep(9) */", COMMENT),
        "MariaDB's comment that runs": (MY, "SELECT 1 /*M! , sleep(9) */", COMMENT),
        "a hint that changes a setting": (MY, "SELECT /*+ SET_VAR(max_execution_time=0) */ 1", COMMENT),
        "nested comments": (ANY, "SELECT 1 /* /* */ , sleep(9) -- */", COMMENT),
        "a template's comment": (PG, "SELECT 1 {# , 2 #}", COMMENT),
        "dashes that MySQL subtracts": (ANY, "SELECT 1 --sleep(9)", COMMENT),
        "a space that is a letter": (PG, "SELECT 1 FROM orders\u00a0x", COMMENT),
        "a comment that a lone return ends": (PG, "SELECT 1 -- a\r, pg_sleep(9)", "control"),
        "a backslash with no dialect": (ANY, r"SELECT 'a\', ', sleep(9) -- '", QUOTING),
        "escapes carried over": (PG, "SELECT E'a'\n'\\' , ', pg_sleep(9) --'", QUOTING),
        "a variable in text": (on("spark"), "SELECT '${env:HOME}'", QUOTING),
        "a number joined to a keyword": (MY, "SELECT pay, 1e1from salaries", "after each number"),
        "bad syntax": (PG, "SELECT a\nFROM orders WHERE (", "line 2"),
        "an open quote": (PG, "SELECT 'a", UNREAD),
        "long": (PG, "SELECT '" + "a" * 50_000 + "'", LARGE),
        "many tokens": (PG, "SELECT " + "1," * 6000 + "1", LARGE),
        "deep": (PG, "SELECT " + "(" * 100 + "1" + ")" * 100, LARGE),
        "deep with no brackets": (PG, "SELECT " + "NOT " * 3000 + "a", LARGE),
        "a long chain of calls": (PG, "SELECT a" + ".lower()" * 2000, LARGE),
        "one bracket": (PG, "(", UNREAD),
        "exponential to parse": (PG, "SELECT 1 FROM orders" + " JOIN orders" * 40, ""),
    },
)
def test_refused(load, options, value, words):
    assert_refused(load(rules("sql", options)), value, words)


def test_a_query_passes_only_if_all_its_parts_do(load):
    engine = load(rules("sql", PG))
    leaves = {"SELECT 1": True, "TABLE orders": True, "TABLE salaries": False, "SELECT setval('s', 1)": False}
    frames = [
        "SELECT ({}), ({})",
        "({}) UNION ({})",
        "WITH c AS ({}) SELECT 1 FROM c WHERE EXISTS ({})",
        "SELECT 1 FROM ({}) a, LATERAL ({}) b",
        "SELECT CASE WHEN 1 IN ({}) THEN CAST(({}) AS int) END",
        "SELECT count(*) FILTER (WHERE ({})) OVER (ORDER BY ({}))",
        "SELECT substring(({}) FROM 1), trim(({}))",
        "SELECT (ARRAY({}))[({})]",
        "SELECT 1 FROM orders JOIN customers ON ({}) LIMIT ({})",
    ]

    def framed(parts):
        return st.builds(
            lambda frame, a, b: (frame.format(a[0], b[0]), a[1] and b[1]),
            st.sampled_from(frames),
            parts,
            parts,
        )

    @settings(max_examples=400)
    @given(st.recursive(st.sampled_from(list(leaves.items())), framed, max_leaves=4))
    def agree(query):
        assert engine.check("t", {"value": query[0]}).ok == query[1]

    agree()


def test_the_parser_logs_nothing_of_a_call_but_still_logs_for_others(load, caplog):
    engine, value = load(rules("sql", MY)), "SELECT a -> '$.[hunter2' FROM orders"
    with caplog.at_level(logging.DEBUG):
        engine.check("t", {"value": value})
        assert "hunter2" not in caplog.text
        sqlglot.parse(value, "mysql")
        assert "hunter2" in caplog.text


@table(
    "options, words",
    {
        "a misspelt dialect": ("postgresql", "postgres"),
        "an unknown statement": ({"statements": "drop"}, "one or more of: select"),
        "no statements": ({"statements": []}, "one or more of: select"),
        "two tables in one entry": ({"tables": "orders, customers"}, "is not a table"),
        "a name with a space": ({"tables": "order lines"}, "is not a table"),
        "a wildcard in a name": ({"tables": "order*"}, "is not a table"),
        "a call as a function": ({"functions": "f()"}, "with no brackets"),
    },
)
def test_load_errors(load, options, words):
    with pytest.raises(LoadError, match=words):
        load(rules("sql", options))


def test_without_the_extra(folder, tmp_path):
    write(folder, {"rules.yaml": rules("sql", "postgres")})
    write(tmp_path, {"bare/sqlglot.py": "raise ImportError"})
    search = os.pathsep.join([str(tmp_path / "bare"), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = callvet("test", folder, env=os.environ | {"PYTHONPATH": search})
    assert done.returncode == 2
    assert 'pip install "callvet[sql]"' in done.stdout + done.stderr


@pytest.mark.parametrize("options", [MS, ANY], ids=["tsql", "no dialect"])
def test_a_second_statement_cannot_pass_for_an_alias(load, options):
    engine = load(rules("sql", options))
    for value in (
        "select 1 delete from orders where id = 5",
        "select * from orders merge",
        "select 1 truncate",
    ):
        assert_refused(engine, value, "exactly one")
    assert_passes(engine, 'select 1 "delete", a as deleted, b as updated from orders')
