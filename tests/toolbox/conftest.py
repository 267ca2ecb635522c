import asyncio
import re
from copy import deepcopy

import pytest

from callvet import Toolbox
from tests.support import obj, write
from tests.toolbox.providers import FORMATS, check_history, events, response, said

RULES = {
    "settings": {"timezone": "UTC"},
    "tools": {
        "weather": {
            "parameters": obj("city", city="string", days="integer"),
            "rules": [
                {"field": "city", "one_of": ["Paris", "Rome"]},
                {"require": "not has(days) or days < 8", "otherwise": "warn", "message": "Far ahead."},
            ],
        },
        "pay": {
            "parameters": obj("to", "amount", to="string", amount="number", iban="string", memo="string"),
            "sensitive": ["iban"],
            "rules": [
                {"field": "to", "one_of": "payees"},
                {"field": "amount", "amount": {"max": 1000}},
                {"require": "amount <= 100", "otherwise": "confirm"},
                {"id": "total", "budget": {"sum": "amount", "max": 1000, "per": "month"}},
            ],
        },
        "math.add": {"parameters": obj(a="integer", b="integer", c="integer")},
        "spare": {"parameters": obj()},
    },
}


class Agent:
    """A host that keeps a history, and checks after every turn that its provider would accept it."""

    def __init__(self, load, folder, format, mode):
        self.load, self.folder, self.format, self.mode = load, folder, format, mode
        self.rules, self.ran, self.history = deepcopy(RULES), [], []

    def start(self, handlers=None, plugins=(), **options):
        payees = "- ACME-77: [acme]\n- ZETA-99\n"
        self.engine = self.load(self.rules, {"lists/payees.yaml": payees}, plugins=plugins)
        recorders = {name: self.recorder(name) for name in self.rules["tools"] if name != "spare"}
        self.toolbox = Toolbox(self.engine, recorders | (handlers or {}), **options)
        self.session = self.toolbox.session(context={"user": "u1"})
        return self

    def recorder(self, name):
        return lambda **arguments: self.ran.append((name, arguments)) or f"{name} ok"

    def reload(self, files=None):
        write(self.folder, {"rules.yaml": self.rules, **(files or {})})
        assert self.engine.reload(), self.engine.status.diagnostics

    def do(self, method, *arguments, **options):
        if self.mode == "sync":
            turn = getattr(self.session, method)(*arguments, **options)
        else:
            turn = asyncio.run(getattr(self.session, f"a{method}")(*arguments, **options))
        self.history += turn.replies
        check_history(self.format, self.history)
        found = [event for reply in turn.replies for event in events(reply)]
        self.told = [text for _, _, text, _ in found]
        if method == "run":
            assert all(
                error in (None, outcome.status != "done")
                for (*_, error), outcome in zip(found, turn.outcomes, strict=True)
            )
        return turn

    def calls(self, *calls, cut=False):
        if self.format == "mcp" and (cut or len(calls) != 1):
            pytest.skip("an MCP request is one whole call")
        made = response(self.format, *calls, cut=cut)
        self.history += said(self.format, made)
        return self.do("run", made)

    def call(self, name, **arguments):
        return self.calls((name, arguments))

    def spent(self):
        """How much of pay's budget is gone, read from the refusal of a call that takes all of it."""
        verdict = self.engine.check("pay", {"to": "ZETA-99", "amount": 1000}, dry_run=True)
        left = [re.search(r"(\d+) is left", p.message)[1] for p in verdict.problems if p.severity == "reject"]
        return 1000 - int(left[0]) if left else 0


@pytest.fixture(params=["sync", "async"])
def mode(request):
    return request.param


@pytest.fixture(params=FORMATS)
def every(request, load, folder, mode):
    """An agent for each format, sync and async."""
    return Agent(load, folder, request.param, mode)


@pytest.fixture
def agent(load, folder, mode):
    """An agent for what no format changes, sync and async."""
    return Agent(load, folder, "anthropic", mode)
