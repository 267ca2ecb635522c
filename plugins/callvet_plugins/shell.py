"""A shell command line, read into the words of its commands. Nothing is run.

Words, quotes and redirections are read here, because tree-sitter-bash does not always end them where the shell
does. It checks the grammar of what is left: the keywords and operators. What either does not know is refused.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import tree_sitter
import tree_sitter_bash

from callvet_plugins.messages import Refused, fail

_LONGEST = 20_000
_DEEPEST = 25
_MOST_EXPANSIONS = 100

_BASH = tree_sitter.Language(tree_sitter_bash.language())
_PLAIN_NODES = {"program", "list", "pipeline", "subshell", "command", "command_name", "word"}

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A `$` is plain text only before a character that starts no expansion, in bash, dash or zsh.
_PIECE = re.compile(
    r"""(?P<plain>(?:[^ \t\n|&;()<>'"\\`$]|\$(?=[ \t\n/|;)]|\Z))++)
    | \\(?P<escaped>.)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\`$]|\\.|\$(?=[ \t\n"'/|;:,.)\]]|\\[^\n]))*+)"
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(r'(?:"(?:[^"\\`$]|\\.)*+)?[$`]|[<>]\(', re.DOTALL)
_SPACE = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
_OPERATOR = re.compile(r"&&|\|[|&]?|&(?!>)|[;\n()]")
_REDIRECT = re.compile(r"[0-9]?(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>])|&>>?")
_DELIMITER = re.compile(r"""[ \t]*+(['"]?)(\w++)\1[ \t]*+\n""")
_BRACES = re.compile(r"\{([^{}]*)\}")
_RANGE = re.compile(r"([0-9]{1,4})\.\.([0-9]{1,4})")

_CHARACTERS = fail(
    f"Send a command of at most {_LONGEST} characters, with no control characters or carriage returns.",
    f"命令不能超过 {_LONGEST} 个字符，也不能含控制字符或回车符。",
)
_SYNTAX = fail(
    "Send plain commands joined by &&, ||, ; or |, with every quote closed, and with no loop, condition, "
    "function or variable assignment.",
    "请发送用 &&、||、; 或 | 连接的普通命令，引号须成对，不要使用循环、条件、函数或变量赋值。",
)
_SUBSTITUTION = fail(
    "A command cannot use $variables, $(...), $'...', <(...) or backticks. Write the value itself, and put "
    "a literal $ or ` in single quotes.",
    "命令中不能使用 $变量、$(...)、$'...'、<(...) 或反引号。请直接写出值；字面的 $ 或 ` 请放在单引号内。",
)
_ASSIGNMENT = fail(
    "A command cannot set variables. Remove the assignment.", "命令中不能设置变量，请去掉赋值。"
)
_FILE = fail(
    "A command cannot redirect to or from a file, except /dev/null. Remove the redirection; 2>&1 is allowed.",
    "除 /dev/null 外，命令不能重定向到文件或从文件重定向。请去掉重定向；可以使用 2>&1。",
)
_AFTER_BOTH = fail("Put &>/dev/null at the end of its command.", "请把 &>/dev/null 放在所属命令的末尾。")
_HERE_DOCUMENT = fail(
    "Start a here-document with <<'EOF' at the end of its line, and end it with a line that holds only EOF.",
    "here-document 须以位于行末的 <<'EOF' 开始，并以只含 EOF 的一行结束。",
)
_ODD_BRACES = fail(
    "Write these words out in place of {...}, or put literal braces in quotes.",
    "请把 {...} 展开写出；字面的花括号请加引号。",
)


class Word(NamedTuple):
    text: str  # without its quotes
    unquoted: str  # as long as the text, with `_` in place of each quoted character

    def part(self, start: int, end: int | None = None) -> "Word":
        return Word(self.text[start:end], self.unquoted[start:end])


def commands(line: str) -> list[list[Word]]:
    """The words of each command, without its redirections. Raises Refused."""
    if len(line) > _LONGEST or _CONTROL.search(line):
        raise Refused(_CHARACTERS)
    reader = _Reader(line)
    found = list(reader.commands())
    _check_grammar(" ".join(reader.outline))
    return found


class _Reader:
    def __init__(self, line: str) -> None:
        self.line = line
        self.position = 0
        self.outline: list[str] = []  # what was read, in the plainest spelling with the same grammar

    def commands(self) -> Iterator[list[Word]]:
        words: list[Word] = []
        is_redirected = has_ended = is_grouped = False
        while True:
            self._take(_SPACE)
            operator = self._take(_OPERATOR)
            if operator or self.position == len(self.line):
                # `(` after a word defines a function, and `((` starts arithmetic.
                if operator == "(" and (words or self.outline[-1:] == ["("]):
                    raise Refused(_SYNTAX)
                if words or (is_redirected and not is_grouped):
                    yield words
                if not operator:
                    return
                self.outline.append(operator)
                words, is_redirected, has_ended, is_grouped = [], False, False, operator == ")"
            elif redirect := self._take(_REDIRECT):
                self._target(redirect.lstrip("0123456789"))
                # To dash, `a &>/dev/null b` is two commands.
                is_redirected, has_ended = True, has_ended or redirect.startswith("&")
            elif has_ended or is_grouped:
                raise Refused(_AFTER_BOTH if has_ended else _SYNTAX)
            else:
                words.append(self._argument(is_first=not words))

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.line, self.position)
        if not found:
            return ""
        self.position = found.end()
        return found[0]

    def _word(self) -> Word:
        texts, unquoted = [], []
        while piece := _PIECE.match(self.line, self.position):
            self.position = piece.end()
            kind = piece.lastgroup or ""
            text = "" if piece["escaped"] == "\n" else piece[kind]
            if kind == "double":
                text = re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text)
            texts.append(text)
            unquoted.append(text if kind == "plain" else "_" * len(text))
        if _EXPANSION.match(self.line, self.position):
            raise Refused(_SUBSTITUTION)
        if not texts or self.line.startswith(("'", '"', "\\"), self.position):
            raise Refused(_SYNTAX)
        return Word("".join(texts), "".join(unquoted))

    def _argument(self, is_first: bool) -> Word:
        word = self._word()
        # `{name}>/dev/null` also sets a variable.
        is_descriptor = word.unquoted.endswith("}") and self.line.startswith(("<", ">"), self.position)
        if is_descriptor or (is_first and re.match(r"\w+(?:\[.*)?\+?=", word.unquoted)):
            raise Refused(_ASSIGNMENT)
        self.outline.append(word.text if is_first and word.unquoted.isalpha() else "x")
        return word

    def _target(self, redirect: str) -> None:
        if self.line.startswith("(", self.position):
            raise Refused(_SUBSTITUTION)
        if redirect in ("<<", "<<-"):
            self._here_document(r"\t*+" if redirect == "<<-" else "")
            return
        self._take(_SPACE)
        target = self._word().text
        is_descriptor = redirect in (">&", "<&") and target in ("0", "1", "2", "-")
        if not (redirect == "<<<" or is_descriptor or target == "/dev/null"):
            raise Refused(_FILE)

    def _here_document(self, indent: str) -> None:
        """Skip the body. The line break after its last line is left, to end the command."""
        start = _DELIMITER.match(self.line, self.position)
        last = start and re.compile(rf"^{indent}{start[2]}$", re.MULTILINE).search(self.line, start.end())
        if not start or not last:
            raise Refused(_HERE_DOCUMENT)
        if not start[1] and set(self.line[start.end() : last.start()]) & set("$`\\"):
            raise Refused(_HERE_DOCUMENT)
        self.position = last.end()


def _check_grammar(outline: str) -> None:
    root = tree_sitter.Parser(_BASH).parse(outline.encode()).root_node
    nodes = [(root, 0)]
    while nodes:
        node, depth = nodes.pop()
        if node.has_error or node.type not in _PLAIN_NODES or depth > _DEEPEST:
            raise Refused(_SYNTAX)
        nodes += [(child, depth + (child.type == "subshell")) for child in node.named_children]


def expansions(word: Word) -> list[Word]:
    """The words that bash makes of `a{b,c}` or `a{1..3}`. Raises Refused."""
    if "{" not in word.unquoted or not re.search(r",|\.\.", word.unquoted):
        return []
    if set(_BRACES.sub("", word.unquoted)) & set("{}"):
        raise Refused(_ODD_BRACES)
    choices, position, count = [], 0, 1
    for braces in _BRACES.finditer(word.unquoted):
        if "," in braces[1]:
            commas = [at for at in range(*braces.span()) if word.unquoted[at] in "{,}"]
            options = [word.part(start + 1, end) for start, end in pairwise(commas)]
        elif bounds := _RANGE.fullmatch(braces[1]):
            options = _numbers(*bounds.groups())
        elif ".." in braces[1]:
            raise Refused(_ODD_BRACES)
        else:
            continue
        choices += [[word.part(position, braces.start())], options]
        position = braces.end()
        if (count := count * len(options)) > _MOST_EXPANSIONS:
            raise Refused(_ODD_BRACES)
    choices.append([word.part(position)])
    return [
        Word("".join(p.text for p in parts), "".join(p.unquoted for p in parts))
        for parts in product(*choices)
    ]


def _numbers(first: str, last: str) -> list[Word]:
    """The numbers of a range such as `{01..10}`. A bound with a leading zero pads every number."""
    low, high = sorted([int(first), int(last)])
    width = max(len(first), len(last)) if any(re.match("0.", bound) for bound in (first, last)) else 1
    return [Word(text, text) for text in (str(number).zfill(width) for number in range(low, high + 1))]
