"""A real console on a copy of the sample folder, people who use it through HTTP, and a real browser."""

import os
import re
import shutil
import threading
from contextlib import ExitStack, closing
from html import unescape

import httpx
import pytest
from argon2 import PasswordHasher

from callvet import Engine
from callvet.console import accounts
from callvet.console.app import application
from callvet.console.console import Console
from callvet.console.database import Database
from callvet.servers.web import listen, server, url_of
from tests.support import ROOT, eventually, write

PASSWORD = "correct horse battery"
# One account for each role, named after it, and a second editor.
ROLES = {"viewer": "viewer", "editor": "editor", "editor-2": "editor", "approver": "approver"}


def text_of(response):
    """What a person reads on a page, on one line."""
    html = re.sub(
        r"</?(?:bdi|b|span|a|del|ins|strong)\b[^>]*>", "", response.text.partition('tabindex="-1">')[2]
    )
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


class Person(httpx.Client):
    def submit(self, path, files=None, **fields):
        """Post a form, as a page of the console would."""
        token = re.search(r'name="csrf" value="(\w+)"', self.get("/sign-in").text)[1]
        return self.post(path, data={"csrf": token, **fields}, files=files)

    def read(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, text_of(response)
        return text_of(response)


class Site:
    """`service` is an engine beside the console, as a real service would have: it watches, logs and has an inbox."""

    def __init__(self, folder, stack, plugins=(), log=True, accounts=ROLES, layers=(), **options):
        self.folder, self.log, self._stack = folder, folder.parent / "calls.jsonl", stack
        enter, records = stack.enter_context, folder.parent / "records"
        rules = [folder, *layers] if layers else folder
        self.service = enter(Engine(rules, plugins=plugins, watch=True, inbox=True, log=self.log))
        engine = enter(Engine(rules, plugins=plugins, watch=True))
        database = enter(closing(Database(records)))
        database.run("pragma synchronous = off")  # waiting for the disk took much of each test's time
        self.console = enter(closing(Console(engine, database, records, self.log if log else None)))
        for name, role in accounts.items():
            self.console.accounts.add(name, role, PASSWORD)
        listener = enter(listen("127.0.0.1", 0))
        self.url, web = url_of(listener), server(application(self.console, **options))
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, web, "should_exit", True)
        eventually(lambda: web.started)

    def person(self, name=None, language="en"):
        """Signed in to that account, if one is named."""
        headers = {"accept-language": language}
        person = Person(base_url=self.url, follow_redirects=True, headers=headers, timeout=60, verify=False)
        self._stack.callback(person.close)
        if name:
            assert person.submit("/sign-in", name=name, password=PASSWORD).url.path == "/"
        return person

    def stop(self):
        self._stack.close()


@pytest.fixture
def start(folder, monkeypatch):
    """`start()` serves the sample folder, `start(files)` that with these files laid over it, and
    `start(files, sample=False)` only them.
    """
    monkeypatch.setattr(accounts, "PasswordHasher", lambda: PasswordHasher(1, 8, 1))  # quick
    with ExitStack() as stack:

        def start(files=None, sample=True, **options):
            if sample and not folder.exists():
                shutil.copytree(ROOT / "rules", folder)
            write(folder, files or {})
            return Site(folder, stack.enter_context(ExitStack()), **options)

        yield start


@pytest.fixture
def site(start):
    return start()


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install chromium, and put it on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """`tab(site, name)` is a signed-in page. A script's error fails the test, as does a breach of the policy."""
    contexts, errors = [], []

    def tab(site, name, language="en", width=1280):
        viewport = {"width": width, "height": 800}
        contexts.append(browser.new_context(base_url=site.url, locale=language, viewport=viewport))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda said: "Content Security" in said.text and errors.append(said.text))
        page.goto("/")
        page.fill("[name=name]", name)
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        return page

    yield tab
    for context in contexts:
        context.close()
    assert errors == []
