"""`command`: shell commands that start with allowed words."""

import re
from collections.abc import Sequence
from fnmatch import translate

from callvet import Call, Check, Fail, rule
from callvet_plugins import shell
from callvet_plugins.messages import Refused, blocked, description, fail, mistake
from callvet_plugins.shell import Word

_WILDCARDS = re.compile(r"[*?\[](?:.*[*?\]])?", re.DOTALL)  # from the first to the last
_SHORT_OPTION = re.compile(r"-([A-Za-z0-9])\*?")
_SHORT_OPTIONS = re.compile(r"-([A-Za-z0-9]+)")

_EMPTY = fail("Send a command.", "请填写命令。")
_VARIABLE = fail(
    "The -v of printf and test names a variable. Leave it out.", "printf 和 test 的 -v 用于指定变量，请去掉。"
)


_DESCRIPTION = description(
    ("", "may hold only plain commands that start with {allow}", "只能包含以{allow}开头的普通命令"),
    ("except", "must have no word that matches {except}", "不得含有与{except}匹配的词"),
)


@rule("command", types=["string"], describe=_DESCRIPTION)
def command(*, allow: Sequence[str], except_: Sequence[str] = ()) -> Check:
    """Require that every command starts with the words of an entry of `allow`.

    No word may match a glob of `except`. Substitutions, variable assignments and redirections to any file
    but /dev/null are refused.
    """
    if not allow:
        raise mistake("allow", "allow is empty, so no command could pass", "allow 为空，任何命令都无法通过")
    prefixes = [_prefix(entry) for entry in allow]
    globs = [_Glob(pattern) for pattern in except_]
    names = ", ".join(f'"{entry}"' for entry in allow)

    def check(value: str, call: Call) -> Fail | None:
        try:
            commands = shell.commands(value)
            for number, words in enumerate(commands, 1):
                for place, word in enumerate(words if globs else (), 1):
                    if failure := _excepted(word, globs, number, place):
                        return failure
        except Refused as refused:
            return refused.failure
        for number, words in enumerate(commands, 1):
            if not any(_starts_with(words, prefix) for prefix in prefixes):
                return fail(
                    f"Command {number} is not allowed. Every command must start with one of: {names}.",
                    f"不允许第 {number} 条命令。每条命令都须以下列之一开头：{names}。",
                    quotes_options=True,
                )
            if _names_a_variable(words):
                return _VARIABLE
        return None if commands else _EMPTY

    return check


def _starts_with(words: Sequence[Word], prefix: Sequence[str]) -> bool:
    return [word.text for word in words[: len(prefix)]] == prefix


def _names_a_variable(words: Sequence[Word]) -> bool:
    """`printf -v PATH ...` is an assignment, and `test -v 'a[$(...)]'` runs a substitution."""
    options = {"printf": words[1:2], "test": words[1:], "[": words[1:]}.get(words[0].text, ())
    return any(word.text.startswith("-v") or "{" in word.unquoted[:2] for word in options)


def _prefix(entry: str) -> list[str]:
    try:
        commands = shell.commands(entry)
    except Refused:
        commands = []
    if len(commands) != 1 or not commands[0] or re.search(r"[*?{<>&|;#]", entry):
        raise mistake(
            "allow",
            f'"{entry}" is not the start of one command; write plain words, such as "git status", with no '
            "wildcard or operator (any arguments may follow them)",
            f'"{entry}" 不是一条命令的开头；请只写普通的词，例如 "git status"，不要使用通配符或操作符'
            "（其后可以跟任意参数）",
        )
    return [word.text for word in commands[0]]


class _Glob:
    """A glob of `except`, with the other ways to spell a word that it matches."""

    def __init__(self, pattern: str) -> None:
        if not pattern or re.search(r"\s|\{.*,.*\}", pattern):
            raise mistake(
                "except",
                f'"{pattern}" is not a glob for one word; list each on its own, such as "--output*" or "-f"',
                f'"{pattern}" 不是单个词的通配符；请逐个列出，例如 "--output*" 或 "-f"',
            )
        self._regex = re.compile(translate(pattern))
        self._start, self._end = _fixed_ends(Word(pattern, pattern))
        self._is_literal = self._start == pattern
        short = _SHORT_OPTION.fullmatch(pattern)
        self._letter = short[1] if short else None

    def matches(self, text: str) -> bool:
        if self._regex.match(text):
            return True
        if not text.startswith("-"):
            return False
        name, _, value = text.partition("=")
        if self._letter:  # -f in -rf
            letters = _SHORT_OPTIONS.match(text)
            return bool(letters and self._letter in letters[1])
        if self._start.startswith("--"):  # --out=x for --output=x
            option, has_value, _ = self._start.partition("=")
            is_short_for = len(name) > 2 and option.startswith(name)
            return bool(self._regex.match(name)) or (
                is_short_for and (not has_value or self._takes(option, value))
            )
        return bool(self._regex.match(name if self._start.startswith("-") else value))

    def _takes(self, option: str, value: str) -> bool:
        """An option with no value here may have it in the next word."""
        return not value or bool(self._regex.match(f"{option}={value}"))

    def may_match(self, word: Word) -> bool:
        """Whether the word's own wildcards could find a file that this glob matches."""
        start, end = _fixed_ends(word)
        # A first wildcard never stands for a dot. It could for a hyphen, but then no `*.py` could be allowed.
        if not start and self._start.startswith((".", "-")):
            return False
        if start.startswith("-") and "=" not in start and self._start.startswith("-"):
            return True
        if self._is_literal:
            return self._start.startswith(start) and self._start.endswith(end)
        return (start.startswith(self._start) or self._start.startswith(start)) and (
            end.endswith(self._end) or self._end.endswith(end)
        )


def _fixed_ends(word: Word) -> tuple[str, str]:
    """The text before the first wildcard, and after the last."""
    wildcards = _WILDCARDS.search(word.unquoted)
    return (
        (word.text[: wildcards.start()], word.text[wildcards.end() :])
        if wildcards
        else (word.text, word.text)
    )


def _excepted(word: Word, globs: Sequence[_Glob], number: int, place: int) -> Fail | None:
    spellings = [word, *shell.expansions(word)]
    if any(glob.matches(spelling.text) for spelling in spellings for glob in globs):
        return blocked(
            f"Word {place} of command {number} is blocked, in any spelling. Leave it out.",
            f"第 {number} 条命令的第 {place} 个词已被禁止（任何写法均不可用），请去掉。",
        )
    wild = [spelling for spelling in spellings if _WILDCARDS.search(spelling.unquoted)]
    if any(glob.may_match(spelling) for spelling in wild for glob in globs):
        return blocked(
            f"Word {place} of command {number} has a wildcard that could match a blocked word. "
            "Name the files, or put the word in quotes.",
            f"第 {number} 条命令的第 {place} 个词含通配符，可能匹配到被禁止的词。请写出文件名，或给它加引号。",
        )
    return None
