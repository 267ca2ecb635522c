import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import LoadError
from callvet_plugins import shell
from callvet_plugins.messages import Refused
from tests.plugins.support import assert_passes, assert_refused, rules
from tests.support import table

OPTIONS = {
    "allow": ["git status", "git diff", "ls", "cat", "grep", "cd", "printf", "test"],
    "except": ["--output*", "--force", "--color=always", "-f", "*.env"],
}
START, SYNTAX, SUBSTITUTION = "must start with one of", "Send plain commands", "$variables"
FILE, HERE, ASSIGN = "cannot redirect", "here-document", "cannot set variables"


@pytest.fixture
def engine(load):
    return load(rules("command", OPTIONS))


@table(
    "value",
    {
        "every operator": "ls | grep a |& cat && ls || ls; ls & ls\nls;",
        "a line break after an operator": "ls &&\n\n  ls |\n cat\n",
        "a subshell": "(cd src && ls) 2>/dev/null | cat",
        "quoted words of the prefix": "\"git\" st'at'\\us",
        "continued lines": "git diff \\\n  --stat \\\n  HEAD",
        "a line continued inside a word": "git sta\\\ntus",
        "operators in quotes": "grep 'a; b' \"c && d > e\" f\\;g",
        "substitutions in single quotes": "grep '$(x) `y` $z'",
        "escaped substitutions": 'grep "\\$(x) \\`y\\`" \\$z',
        "a dollar that expands nothing": 'grep "^a$" "(b$|c$)" d$',
        "a comment": "# look\nls # then $(x); y",
        "a hash inside a word": "ls a#b",
        "an equals sign in an argument": "grep a=b",
        "keywords as arguments": "grep if then done",
        "wildcards": "ls *.py src/?.ts [ab].c ~/x",
        "a wildcard in an option's value": "grep --include=*.py a",
        "braces": "ls {src,tests}/a{1..3}.py",
        "git's braces": "git diff HEAD@{2}..HEAD@{1} stash@{0} HEAD~1^",
        "discarded output": "ls >/dev/null 2>&1 </dev/null; ls &>/dev/null; ls >&2 2>>'/dev/null'",
        "a redirection in the middle": "2>/dev/null git 2>&- status",
        "a here-string": "grep a <<< 'b c'",
        "a quoted here-document": "cat <<'EOF'\n$(x) `y`\n EOF\nEOF\nls",
        "a plain here-document": "cat <<-END\n\ttext\n\tEND",
        "starts like an excepted option": "git diff --force-with-lease --ours --color=never --",
        "an excepted option as text": "grep --regexp=--output 'use -f'",
        "Chinese": "grep 你好 文档/说明\u3000一.md",
        "printf": "printf '%s\\n' -v",
    },
)
def test_accepted(engine, value):
    assert_passes(engine, value)


@table(
    "value, words",
    {
        "second of a list": ("ls; touch a", "Command 2 is not allowed"),
        "in a pipeline": ("ls | tee a", START),
        "in the background": ("ls & touch a", START),
        "in a subshell": ("(ls; touch a)", START),
        "half a prefix": ("git", START),
        "a prefix as one word": ("'git status'", START),
        "options before the prefix ends": ("git -c a.b=c status", START),
        "a wrapper": ("env ls", START),
        "time": ("time ls", START),
        "a path to the program": ("./ls", START),
        "another case": ("LS", START),
        "a wildcard as the program": ("[l]s", START),
        "a name continued on the next line": ("ls\\\nblk", START),
        "a wide space": ("ls\u3000-l", START),
        "a hash that starts no comment": ("ls a#; touch a", START),
        "a comment is not continued": ("ls # a \\\ntouch a", START),
        "a quote in a comment": ("ls # '\ntouch a\n# '", START),
        "a backslash in single quotes": ("ls '\\'; touch a #'", START),
        "after a here-document": ("cat <<'E'\nE\ntouch a\nE", START),
        "after a redirection": (">/dev/null touch a", START),
        "a variable": ("ls $HOME", SUBSTITUTION),
        "backticks": ('ls "`touch a`"', SUBSTITUTION),
        "a default value": ("ls ${x:-`touch a`}", SUBSTITUTION),
        "arithmetic": ("ls $[1]", SUBSTITUTION),
        "C quoting": ("git diff $'\\x2d-output=a'", SUBSTITUTION),
        "a dollar continued on the next line": ('ls "$\\\n(touch a)"', SUBSTITUTION),
        "a process": ("cat <(ls)", SUBSTITUTION),
        "in a here-string": ("cat <<< $(ls)", SUBSTITUTION),
        "in a here-document": ("cat <<E\n`touch a`\nE", HERE),
        "an open here-document": ("cat <<'E'\ntext", HERE),
        "more after a here-document's start": ("cat <<'E' >a\ntext\nE", HERE),
        "an assignment": ("PAGER=x git diff", ASSIGN),
        "an assignment alone": ("PATH+=:. ; ls", ASSIGN),
        "a named descriptor": ("ls {PATH}>/dev/null", ASSIGN),
        "printf -v": ("printf -v PATH .; ls", "names a variable"),
        "test -v": ("test -v 'a[$(touch a)]'", "names a variable"),
        "to a file": ("ls >a", FILE),
        "appending": ("ls 2>>a", FILE),
        "both streams": ("ls >&a", FILE),
        "from a file": ("cat <a", FILE),
        "starts like /dev/null": ("ls >/dev/null.txt", FILE),
        "a subshell to a file": ("(ls) >a", FILE),
        "a command to dash": ("ls &>/dev/null touch a", "at the end"),
        "export": ("export A=b", SYNTAX),
        "a function": ("ls() (ls); ls", SYNTAX),
        "a loop": ("while ls; do ls; done", SYNTAX),
        "an arithmetic command": ("((ls))", SYNTAX),
        "an extended glob": ("ls !(a)", SYNTAX),
        "an open quote": ("ls 'a", SYNTAX),
        "an open bracket": ("(ls", SYNTAX),
        "a last backslash": ("ls \\", SYNTAX),
        "a last operator": ("ls &&", SYNTAX),
        "nested braces": ("ls {a,{b,c}}", "{...}"),
        "a range of letters": ("ls -{e..g}", "{...}"),
        "too many expansions": ("ls " + "{a,b}" * 40, "{...}"),
        "a carriage return": ("ls\rtouch a", "control"),
        "only a comment": ("# ls", "Send a command."),
        "huge": ("ls " + "a " * 20_000, "at most"),
        "deep": ("(ls;" * 3000 + "ls" + ")" * 3000, SYNTAX),
    },
)
def test_refused(engine, value, words):
    assert_refused(engine, value, words)


@table(
    "value",
    {
        "the value in the next word": "git diff --output a",
        "quoted": "git diff '--out'\"put\"=a",
        "escaped": "git diff \\-\\-output=a",
        "continued": "git diff --out\\\nput=a",
        "shortened": "git diff --outp=a",
        "shortened, with its value": "ls --col=always",
        "its value in the next word": "ls --color always",
        "given a value": "ls --force=yes",
        "in a cluster": "ls -rf",
        "with its value joined": "grep -fa",
        "as an option's value": "grep --file=prod.env",
        "from braces": "git diff {--output=a,}",
        "from a wildcard in an option": "git diff --outpu?=a",
        "from a wildcard": "cat .e*",
        "from a class": "cat prod.en[v]",
        "after a redirection": "git diff 2>/dev/null --output=a",
        "in a command that is not allowed either": "touch .env",
    },
)
def test_blocked(engine, value):
    assert_refused(engine, value, "blocked", "blocked")


def test_words_are_cut_as_shlex_cuts_them():
    read = set()

    @settings(max_examples=2000)
    @given(st.lists(st.sampled_from([*"a-= \t'\"\\*{", "'a b'", '"a\\"b"', "\\\\", "\\ "]), max_size=8))
    def agree(pieces):
        line = "ls " + "".join(pieces)
        try:
            expected = [shlex.split(line)]
        except ValueError:
            with pytest.raises(Refused):
                shell.commands(line)
        else:
            read.add(line)
            assert [[word.text for word in words] for words in shell.commands(line)] == expected

    agree()
    assert len(read) > 200


def test_whatever_shlex_quotes_is_judged_by_its_words(load):
    engine = load(rules("command", {"allow": "ls", "except": "a*"}))

    @settings(max_examples=500)
    @given(st.lists(st.text("ab \n;&|$`(){},<>#*'\"\\中", max_size=6), max_size=4))
    def agree(words):
        verdict = engine.check("t", {"value": shlex.join(["ls", *words])})
        assert verdict.ok == (not any(word.startswith("a") for word in words))

    agree()


@table(
    "options, words",
    {
        "no options": (True, "allow"),
        "nothing allowed": ({"allow": []}, "allow is empty"),
        "a blank entry": ([" "], "not the start of one command"),
        "a wildcard": ("git *", "not the start of one command"),
        "two commands": ("ls | cat", "not the start of one command"),
        "an assignment": ("CI=1 npm test", "not the start of one command"),
        "two words in except": ({"allow": "git", "except": "push --force"}, "glob for one word"),
    },
)
def test_load_errors(load, options, words):
    with pytest.raises(LoadError, match=words):
        load(rules("command", options))
