"""One SQL statement, parsed by sqlglot. Text that a database could cut into other tokens is refused."""

import logging
import re
from collections.abc import Sequence
from contextvars import ContextVar
from itertools import pairwise

from sqlglot import Dialect, ParseError, exp
from sqlglot.tokenizer_core import Token, TokenType

from callvet import Fail
from callvet_plugins.messages import Refused, fail

_LONGEST = 50_000
_MOST_TOKENS = 10_000
_DEEPEST = 25
_MOST_DOTTED_CALLS = 50  # sqlglot takes quadratic time over `a.f().g().h()`

_MYSQL = {"mysql", "doris", "starrocks"}
_FIRST_WORDS = {
    *("select", "with", "values", "table", "from", "(", "describe", "desc"),
    *("insert", "update", "delete", "merge"),
}
# In SQL Server a new statement needs no semicolon before it, and sqlglot may take its first word for an alias.
_TSQL_STATEMENTS = {
    *(
        "alter",
        "backup",
        "begin",
        "break",
        "checkpoint",
        "commit",
        "continue",
        "create",
        "dbcc",
        "deallocate",
    ),
    *(
        "declare",
        "deny",
        "drop",
        "exec",
        "execute",
        "goto",
        "grant",
        "kill",
        "print",
        "raiserror",
        "readtext",
    ),
    *("reconfigure", "restore", "return", "revert", "revoke", "rollback", "save", "setuser", "shutdown"),
    *("updatetext", "waitfor", "while", "writetext"),
}

_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)
# No nested comment, which only some databases count; none that MySQL runs; no hint that changes a setting.
_BLOCK_COMMENT = r"/\*(?!M?!)(?:(?!/\*|\*/|(?i:set_var|opt_param))[\s\S])*+\*/"
_EXPLAIN_OPTION = (
    r"analy[sz]e|verbose|costs|settings|buffers|wal|timing|summary|memory|generic_plan|format|type"
)
_EXPLAIN = re.compile(
    rf"""(?P<before>(?:\s|--[^\n]*+|{_BLOCK_COMMENT})*+)
    (?P<explain>explain\b(?:\s*+(?:
        \(\s*+(?:{_EXPLAIN_OPTION})\b[\w\s,]*+\)
        | (?:analy[sz]e|verbose|extended|formatted|query\s++plan|plan\s++for|(?:format\s*+=|using\b)\s*+\w++)\b
    ))*+)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# A number with a word joined to it. sqlglot reads `1e1from` as a name, and MySQL as `1e1 from`.
_GLUED_NUMBER = re.compile(
    r"[$.]?(?!0x[0-9a-f]++\b|0b[01]++\b)[0-9][0-9_]*+(?:\.[0-9]*+)?+(?:e[+-]?[0-9]++)?+(?!(?:[lsydf]|bd)\b)[a-z]",
    re.IGNORECASE,
)
# Functions whose own syntax allows three or more arguments, as in CONVERT(varchar(10), day, 120).
_LONG_SYNTAX = re.compile(r"(?:try_)?convert|cha?r|match|\w*json\w*|xml\w+|columns|values", re.IGNORECASE)

_CHARACTERS = fail(
    "Remove the control characters, and use only plain spaces and line breaks between words.",
    "请去掉控制字符，词与词之间只用普通空格和换行。",
)
_TOO_LARGE = fail(
    "This statement is too long or too deeply nested to check. Send a smaller one.",
    "这条语句过长或嵌套过深，无法检查。请发送更简短的语句。",
)
_ONE = fail("Send exactly one SQL statement.", "请只发送一条 SQL 语句。")
_COMMENT = fail(
    "Remove the comments and any unusual spaces: databases read these in different ways.",
    "请去掉注释和特殊空格：不同数据库对它们的理解不同。",
)
_QUOTING = fail(
    "Databases read this quoting in different ways. Write text as '...' with '' for a quote in it, and with no "
    "prefix, ${...} or backslash before a quote. Write names plainly or in double quotes.",
    "不同数据库对这种引号写法的理解不同。文本请写成 '...'，其中的单引号写成 ''，"
    "不要加前缀、${...} 或在引号前加反斜杠。名称请直接书写或加双引号。",
)
_NUMBER = fail(
    "Put a space after each number, and quote any name that starts with a digit.",
    "数字后请加空格；以数字开头的名称请加引号。",
)

# sqlglot logs pieces of the statement that it is parsing. Its other users in this process keep their logs.
_is_parsing = ContextVar("is_parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


class OtherStatement(Exception):
    """The statement is of a kind that no rule can allow."""


def parse(text: str, dialect: str) -> exp.Expr:
    """The statement's tree, without any EXPLAIN. Raises Refused or OtherStatement."""
    if len(text) > _LONGEST:
        raise Refused(_TOO_LARGE)
    if _CONTROL.search(text):
        raise Refused(_CHARACTERS)
    if found := _EXPLAIN.match(text):
        text = found["before"] + re.sub(r"\S", " ", found["explain"]) + text[found.end() :]
    reset = _is_parsing.set(True)
    try:
        return _tree(text, dialect)
    except (Refused, OtherStatement):
        raise
    except RecursionError:
        raise Refused(_TOO_LARGE) from None
    except Exception as error:  # sqlglot also raises errors that are not its own, and they may quote the text
        raise Refused(_unreadable(error)) from None
    finally:
        _is_parsing.reset(reset)


def _tree(text: str, dialect: str) -> exp.Expr:
    grammar = Dialect.get_or_raise(dialect)
    every = [token for token in grammar.tokenize(text) if token.token_type != TokenType.HINT]
    words = [at for at, token in enumerate(every) if token.token_type != TokenType.SEMICOLON]
    tokens = every[words[0] : words[-1] + 1] if words else []
    if tokens and tokens[0].text.lower() not in _FIRST_WORDS:
        raise OtherStatement
    if not tokens or len(tokens) != len(words):
        raise Refused(_ONE)
    _check_size(every)
    _check_between_tokens(text, every, dialect)
    _check_tokens(text, tokens, dialect)
    _keep_calls_as_written(tokens, grammar, dialect)
    # sqlglot does not know SQLite's numbered parameter, `?1`.
    tokens[1:] = [token for before, token in pairwise(tokens) if not _is_parameter_number(before, token)]
    # The parser backtracks, for exponential time on some statements, so its work is bounded.
    (tree,) = grammar.parser(max_nodes=2 * len(tokens) + 3000).parse(tokens, text)
    if tree is None:
        raise Refused(_ONE)
    _check_nothing_lost(tree, tokens, dialect)
    return tree


def _is_parameter_number(before: Token, token: Token) -> bool:
    is_joined = before.end + 1 == token.start
    return is_joined and (before.token_type, token.token_type) == (TokenType.PLACEHOLDER, TokenType.NUMBER)


def _keep_calls_as_written(tokens: Sequence[Token], grammar: Dialect, dialect: str) -> None:
    """sqlglot renames the functions that it knows, and drops arguments that it does not expect."""
    calls: list[tuple[Token, list[Token]]] = []  # for each open bracket: the token before it, and its commas
    for at, token in enumerate(tokens):
        # The statement's own comments are dropped, since sqlglot takes instructions from them.
        token.comments = []
        if token.token_type == TokenType.L_PAREN:
            calls.append((tokens[at - 1], []))
        elif token.token_type == TokenType.COMMA and calls:
            calls[-1][1].append(token)
        elif token.token_type == TokenType.R_PAREN and calls:
            token.comments = [exp.SQLGLOT_ANONYMOUS]
            # That comment has no effect on a function with a syntax of its own, so such a one is disguised by
            # a space after its name, if the name is quoted or it has enough arguments for one to be dropped.
            name, commas = calls.pop()
            needs_syntax = _LONG_SYNTAX.fullmatch(name.text) or (
                dialect in _MYSQL and name.text.lower() == "group_concat"
            )
            if name.text.upper() in grammar.parser_class.FUNCTION_PARSERS and (
                name.token_type == TokenType.IDENTIFIER or (len(commas) > 1 and not needs_syntax)
            ):
                name.text += " "


def _check_size(tokens: Sequence[Token]) -> None:
    depth = dotted_calls = 0
    for at, token in enumerate(tokens):
        dotted_calls += (
            token.token_type == TokenType.L_PAREN and tokens[max(at - 2, 0)].token_type == TokenType.DOT
        )
        depth += token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET)
        depth -= token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET)
        if depth > _DEEPEST or dotted_calls > _MOST_DOTTED_CALLS or len(tokens) > _MOST_TOKENS:
            raise Refused(_TOO_LARGE)


def _check_between_tokens(text: str, tokens: Sequence[Token], dialect: str) -> None:
    """Refuse anything between tokens that sqlglot skips, but that a database might run."""
    starts = [r"--(?=[ \t\r\n]|\Z)" if dialect in (*_MYSQL, "") else "--"]
    starts += ["#"] * (dialect in ("mysql", "bigquery")) + ["//"] * (dialect == "snowflake")
    # In Spark, a backslash at the end of a comment carries it on to the next line.
    skipped = re.compile(rf"(?:[ \t\r\n]|(?:{'|'.join(starts)})[^\n]*+(?<!\\)|{_BLOCK_COMMENT})*+")
    ends = [0, *(token.end + 1 for token in tokens)]
    for start, end in zip(ends, [*(token.start for token in tokens), len(text)], strict=True):
        if start < end and not skipped.fullmatch(text, start, end):
            raise Refused(_COMMENT)


def _check_tokens(text: str, tokens: Sequence[Token], dialect: str) -> None:
    if dialect in ("hive", "spark", "databricks") and "${" in text:  # these substitute variables first
        raise Refused(_QUOTING)
    for before, token in pairwise(tokens):
        written = text[token.start : token.end + 1]
        is_joined = before.end + 1 == token.start
        if _is_ambiguous_quoting(written, text[before.end], is_joined, dialect):
            raise Refused(_QUOTING)
        is_in_name = dialect == "bigquery" and is_joined and before.token_type == TokenType.DASH  # my-1.sales
        if _GLUED_NUMBER.match(text, token.start) and not is_in_name:
            raise Refused(_NUMBER)
        if dialect in ("tsql", "") and written.lower() in _TSQL_STATEMENTS and text[before.end] != ".":
            raise Refused(
                fail(
                    f"{written} starts another statement. Send only one, or put this name in double quotes.",
                    f"{written} 会开始另一条语句。请只发送一条语句，或给这个名称加双引号。",
                )
            )


def _is_ambiguous_quoting(written: str, last: str, is_joined: bool, dialect: str) -> bool:
    """Whether a database could end this token elsewhere. `last` is the last character of the token before."""
    if written.startswith("'") and is_joined and last in "qQ" and dialect in ("oracle", ""):
        return True  # q'[...]'
    if not dialect:
        return bool(re.search(r"""\A(?:'''.|\"\"\".|[#\[`]|\$(?![0-9]))|\\['"]""", written, re.DOTALL))
    if not re.search(r"""\\['"`]""", written):
        return False
    # The meaning of a backslash depends on a prefix, which in PostgreSQL carries over to the next string.
    return last == "'" or (is_joined and last.isalnum()) or not re.match(r"""[EeNn]?'|\"""", written)


def _check_nothing_lost(tree: exp.Expr, tokens: Sequence[Token], dialect: str) -> None:
    """sqlglot drops some surplus arguments, and in Redshift takes `a.b` for an array if `a` is also an alias."""

    def surplus(token_type: TokenType, node: type[exp.Expr]) -> int:
        return sum(token.token_type == token_type for token in tokens) - sum(1 for _ in tree.find_all(node))

    if surplus(TokenType.SELECT, exp.Select) > 0 or (
        dialect == "redshift" and surplus(TokenType.UNNEST, exp.Unnest) < 0
    ):
        raise ValueError


def _unreadable(error: Exception) -> Fail:
    where = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
    if (where.get("description") or "").startswith("Maximum"):
        return _TOO_LARGE
    line, column = where.get("line"), where.get("col")
    en, zh = (
        (f" near line {line}, column {column}", f"（第 {line} 行第 {column} 列附近）") if line else ("", "")
    )
    return fail(
        f"This SQL could not be read{en}. Check its syntax and quotes, and send one plain statement with no "
        "INTO, lock or code fence.",
        f"无法解析这条 SQL{zh}。请检查语法和引号，只发送一条普通语句，不要带 INTO、加锁或代码块标记。",
    )
