import json
import os
import shutil
import subprocess
from datetime import timedelta
from html.parser import HTMLParser

import pytest
import yaml

from callvet.traffic.aliases import likeness
from callvet.traffic.facts import facts_of
from callvet.traffic.figures import Figures
from callvet.traffic.rows import Row
from callvet.traffic.tally import Tally
from tests.support import NOW, obj, tool, write

SHAPE = obj("team", team="string", items={"type": "array", "items": {"type": "integer"}})
RULES = tool(SHAPE, {"field": "team", "one_of": "teams"})
TEAMS = {"lists/teams.yaml": "- 网络组: [网管]\n- 安全组\n"}
HOSTILE = "<img src=x onerror=\"document.title='run'\">`</code>"


def retry(engine, *teams, times=3, apart=1):
    for number in range(times):
        for step, team in enumerate(teams):
            now = NOW + timedelta(hours=number, seconds=step * apart)
            engine.check("t", {"team": team}, conversation=f"{teams}{number}", now=now)


def test_rates_retries_and_advice(load, log, run, run_json):
    engine = load(RULES, TEAMS, log=log)
    retry(engine, "网络运维组", "网管", times=41)
    engine.check("t", {"team": "安全组", "items": ["a", "b"]}, now=NOW)
    for number in range(3):
        engine.check("made_up", {}, conversation=f"m{number}", now=NOW)
    assert run("report", log).stdout.splitlines() == [
        "Calls from 2026-09-01 10:00 to 2026-09-03 02:00: 86",
        "corrected 41 (47.7%), rejected 45 (52.3%)",
        "Retries that succeeded: 41 of 41 (100.0%)",
        "Rejected calls with no conversation id, whose retries cannot be followed: 1. Pass conversation= to check().",
        "",
        "By tool",
        "  Tool            Calls  Rejected    Corrected   Retry succeeded",
        "  t               83     42 (50.6%)  41 (49.4%)  41/41 (100.0%)",
        "  (no such tool)  3      3 (100.0%)  -           -",
        "",
        "By field",
        "  Tool  Field    Rejected    Corrected",
        "  t     team     41 (49.4%)  41 (49.4%)",
        "  t     items.*  1 (1.2%)    -",
        "",
        "By rule",
        "  Tool            Rule          Rejected    Corrected   Held for approval  Warned  Retry succeeded",
        "  t               one_of(team)  41 (49.4%)  41 (49.4%)  -                  -       41/41 (100.0%)",
        "  (no such tool)  name          3 (100.0%)  -           -                  -       -",
        "  t               schema        1 (1.2%)    -           -                  -       -",
        "",
        "What to do",
        "  1. `网络运维组` was rejected 41 times and the retry used `网络组`: add it as an alias.",
        "     Paste this at the end of `lists/teams.yaml`:",
        "- 网络组: [网络运维组]",
        "  2. The model called `made_up`, which does not exist, 3 times: look for that name in the prompt, or"
        " offer such a tool.",
    ]
    data = run_json("report", log, "--top", 1)
    assert (data["tools"][0]["failure_rate"], data["omitted"]["tools"]) == (42 / 83, 1)
    assert sum(bar["reject"] for bar in data["timeline"]) == 45


@pytest.mark.parametrize(
    ("talks", "apart", "kinds"),
    [
        ([["网络运维组", "网络组"]], 1, ["alias"]),
        ([["网络运维组", "网络维护组", "网络组"]], 1, ["alias", "alias"]),
        ([["IT", "网络组"]], 1, ["maybe_alias"]),
        ([["网购组", "网络组"]], 1, ["unlisted"]),
        ([["网络运维组"]], 1, ["unlisted"]),
        ([["网络运维组", "网络组"]], 3600, ["unlisted"]),
        ([["网络安全组", "网络组"], ["网络安全组", "安全组"]], 1, ["unlisted"]),
        ([["x", "x", "x"]], 1, ["unlisted", "stuck"]),
    ],
)
def test_which_advice(talks, apart, kinds, load, log, run_json):
    engine = load(RULES, TEAMS, log=log)
    for teams in talks:
        retry(engine, *teams, apart=apart)
    assert [advice["kind"] for advice in run_json("report", log)["advice"]] == kinds


@pytest.mark.parametrize(
    ("expected", "pairs"),
    [
        ("same", "网络运维组/网络组 上海市/上海 celsious/celsius NY/New_York in-progress/in_progress"),
        ("other", "P5/P1 SH-1002/SH-1001 南京/北京 Iran/Iraq Gambia/Zambia C++/C 网络2组/网络组 -5/5"),
        ("unsure", "魔都/上海 广州/深圳 urgent/P0 Nigeria/Niger"),
    ],
)
def test_likeness(expected, pairs):
    assert {pair: likeness(*pair.split("/")) for pair in pairs.split()} == dict.fromkeys(
        pairs.split(), expected
    )


@pytest.mark.parametrize("form", ["list", "text", "inline", "enum"])
@pytest.mark.parametrize(
    ("entry", "alias"),
    [
        ("网络组", "网络运维组"),
        ("NO", "null"),
        ("R&D: #1", "a, [b]：“c”"),
        ("010", "*x \\ \"y\" 'z'"),
        ("true", "~"),
    ],
)
def test_the_line_loads_when_pasted(form, entry, alias, load, folder, log, run_json):
    head = "tools:\n  t:\n    parameters: {properties: {team: %s}}\n    rules:\n"
    rules, listed = head % "{type: string}" + "    - {field: team, one_of: teams}\n", json.dumps(entry)
    files = {
        "list": {"rules.yaml": rules, "lists/teams.yaml": f"- {listed}: [old]\n- Other\n"},
        "text": {"rules.yaml": rules, "lists/teams.txt": f"{entry}\nOther\n"},
        "inline": {"rules.yaml": rules.replace("teams", f"[{listed}, Other]")},
        "enum": {"rules.yaml": head % f"{{enum: [{listed}, Other]}}" + "    - require: has(team)\n"},
    }[form]
    engine = load(files["rules.yaml"], files, log=log)
    retry(engine, alias, entry)
    [advice] = run_json("report", log)["advice"]
    if form == "text":
        (folder / advice["file"]).unlink()
        write(folder, {"lists/teams.yaml": f"{yaml.safe_dump([entry, 'Other'])}{advice['paste']}"})
    elif form == "inline":
        write(folder, {advice["file"]: files["rules.yaml"].replace("Other", f"Other, {advice['paste']}")})
    else:
        file, indent = ("rules.yaml", "    ") if form == "enum" else (advice["file"], "")
        write(folder, {file: files[file] + indent + advice["paste"]})
    assert engine.reload(), engine.status.diagnostics
    assert engine.check("t", {"team": alias}).arguments == {"team": entry}
    assert run_json("report", log)["advice"] == []  # it has been taken


def test_memory_is_bounded_when_everything_differs(monkeypatch):
    monkeypatch.setattr(
        "callvet.traffic.figures.Tally",
        type("Small", (Tally,), {"__init__": lambda s, *_: Tally.__init__(s, 50)}),
    )
    monkeypatch.setattr("callvet.traffic.retries._MOST_WAITING", 50)
    figures = Figures()
    for n in range(3000):
        name = "common" if n % 3 == 0 else f"rare{n}"
        problem = {"path": name, "rule": name, "code": "x", "severity": "reject", "value": name, "list": "l"}
        figures.add(facts_of(Row(n, NOW, "r", name, {}, "reject", [problem], [], conversation=str(n))))
    assert max(len(t.counts) for t in vars(figures).values() if isinstance(t, Tally)) <= 50
    assert (figures.tools.counts["common"]["calls"], figures.total["reject"], figures.exact) == (
        1000,
        3000,
        False,
    )


@pytest.fixture
def hostile_log(load, log):
    engine = load(
        tool(SHAPE, {"field": "team", "one_of": "teams"}, settings={"language": "zh"}), TEAMS, log=log
    )
    retry(engine, HOSTILE, "网络组")
    for text in [HOSTILE, "\x1b]0;x\x07\x9b2J\u202e[red]"] * 3:
        engine.check(text, {}, now=NOW)
        engine.check("t", {"team": text, text: 1}, now=NOW)
    return log


def test_a_models_text_stays_text_in_the_terminal(hostile_log, run):
    for options in [], ["--json"]:
        output = run("report", hostile_log, *options).stdout
        assert output.replace("\n", "").isprintable()
        assert "[red]" in output
        assert "被拒绝了 6 次" in output


def test_the_page_does_not_overwrite_the_log(hostile_log, run):
    assert run("report", hostile_log, "--html", hostile_log).exit_code == 2


class Dom(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize(("language", "title"), [("en", "Tool call report"), ("zh", "工具调用报告")])
def test_the_page_in_chromium(language, title, hostile_log, run, tmp_path):
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install chromium, and put it on PATH")
    page = tmp_path / "report.html"
    run("report", hostile_log, "--html", page, "--language", language)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = Dom(
        subprocess.run([*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=120).stdout
    )
    assert dom.texts.count(title) == 2  # the heading, and a title that no script has changed
    assert HOSTILE in "".join(dom.texts)
    assert {"table", "i"} <= dom.tags
    assert not dom.tags & {"img", "script", "link", "iframe"}
    assert not dom.attributes & {"src", "href", "onerror"}
