"""Signing in, roles, and requests that another site forges."""

import ipaddress
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from callvet.console import accounts
from callvet.console.app import SignOn
from callvet.console.pages import PAGES
from tests.console.conftest import PASSWORD, text_of
from tests.support import table

GUARDED = [page for page in PAGES if page.role]


def path_of(page):
    return re.sub(r"\{\w+(?::(\w+))?\}", lambda found: "1" if found[1] == "int" else "payees", page.path)


def test_nobody_gets_in_without_signing_in(site):
    stranger = site.person()
    for page in GUARDED:
        sent = stranger.submit(path_of(page)) if page.method == "POST" else stranger.get(path_of(page))
        assert sent.url.path == "/sign-in", page
    assert {page.path for page in PAGES if not page.role} == {"/sign-in", "/language/{language}"}


def test_a_viewer_can_post_nothing_that_changes_anything(site):
    viewer = site.person("viewer")
    posts = [
        page for page in GUARDED if page.method == "POST" and not page.path.startswith(("/try", "/sign-out"))
    ]
    assert [page for page in posts if viewer.submit(path_of(page)).status_code != 403] == []


def test_every_post_needs_the_token_of_its_own_session(site):
    approver, other = site.person("approver"), site.person("approver")
    others_token = re.search(r'name="csrf" value="(\w+)"', other.get("/").text)[1]
    for page in (page for page in PAGES if page.method == "POST"):
        for fields in {}, {"csrf": others_token}, {"csrf": "é"}:
            response = approver.post(path_of(page), data=fields)
            assert response.status_code == 403 and "out of date" in text_of(response), page


@table(
    "headers",
    {
        "another host name": {"host": "rebound.example"},
        "another origin": {"origin": "https://other.example"},
        "another port of this machine": {"origin": "http://127.0.0.1:1"},
        "a sandboxed page": {"origin": "null"},
    },
)
def test_other_sites_are_refused_even_with_a_session(site, headers):
    assert site.person("editor").get("/", headers=headers).status_code == 403


def test_pages_run_only_their_own_scripts_and_are_not_kept(site):
    editor = site.person("editor")
    for response in editor.get("/"), editor.get("/no-such-page"):
        assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]
        assert response.headers["cache-control"] == "no-store"


def test_signing_in_changes_the_cookie_and_signing_out_ends_it(site):
    person, name = site.person(), site.console.cookie_name
    assert "HttpOnly" in person.get("/sign-in").headers["set-cookie"]
    planted = person.cookies[name]
    person.submit("/sign-in", name="ＥＤＩＴＯＲ ", password=PASSWORD)
    session = person.cookies[name]
    assert session != planted and site.console.accounts.user_of(session).name == "editor"
    person.submit("/sign-out")
    assert site.console.accounts.user_of(session) is None


def test_neither_passwords_nor_sessions_are_stored_as_they_are(site):
    session = site.person("editor").cookies[site.console.cookie_name]
    site.person().submit("/sign-in", name=PASSWORD, password="typed in the wrong box")
    path = site.folder.parent / "records/records.sqlite3"
    stored = path.read_bytes()
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored and session.encode() not in stored
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["editor", "nobody"])
def test_attempts_are_limited_even_when_made_at_once(site, name, monkeypatch):
    def attempt(password):
        return site.person().submit("/sign-in", name=name, password=password).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(attempt, "abcdefgh")) == [403] * 5 + [429] * 3
    assert attempt(PASSWORD) == 429
    monkeypatch.setattr(accounts, "ATTEMPT_SECONDS", 0)
    assert attempt(PASSWORD) == (200 if name == "editor" else 403)


def test_a_session_ends_with_time_or_with_its_account(site, monkeypatch):
    editor, viewer = site.person("editor"), site.person("viewer")
    site.console.accounts.remove("editor")
    site.console.accounts.add("viewer", "viewer", "another long password")
    monkeypatch.setattr(accounts, "SESSION_SECONDS", -1)
    late = site.person()
    late.submit("/sign-in", name="approver", password=PASSWORD)
    assert [each.get("/").url.path for each in (editor, viewer, late)] == ["/sign-in"] * 3


def test_the_link_signs_in_only_until_there_are_accounts(start):
    site = start(accounts={})
    person, link = site.person(), f"/sign-in?token={site.console.accounts.link_token}"
    assert person.get("/sign-in?token=guess").status_code == 403
    assert str(person.get(link).url) == f"{site.url}/"
    site.console.accounts.add("editor", "editor", PASSWORD)
    assert person.get("/").url.path == "/sign-in" and person.get(link).status_code == 403


@table(
    "wanted, reached",
    {
        "a page": ("/lists?q=%E6%B2%AA", "/lists?q=%E6%B2%AA"),
        "another site": ("//other.example", "/"),
        "with a backslash": ("/\\other.example", "/"),
        "with a tab": ("/\t/other.example", "/"),
        "a whole address": ("https://other.example/", "/"),
    },
)
def test_going_on_after_signing_in_stays_on_this_site(site, wanted, reached):
    response = site.person("viewer").get("/sign-in", params={"next": wanted}, follow_redirects=False)
    assert response.headers["location"] == reached


def test_a_sign_on_proxy_names_the_person(start):
    site = start(sign_on=SignOn("x-user", [ipaddress.ip_network("127.0.0.1")]))
    person = site.person()
    assert "Editor</small>" in person.get("/", headers={"x-user": "Editor"}).text
    assert "<bdi>出纳</bdi> <small>Viewer" in person.get("/", headers={"x-user": "出纳".encode()}).text
    for headers in {}, {"x-user": ""}, [("x-user", "approver"), ("x-user", "viewer")]:
        assert person.get("/", headers=headers).status_code == 403


def test_the_header_counts_only_from_the_proxy_and_only_when_asked_for(start):
    for options in {}, {"sign_on": SignOn("x-user", [ipaddress.ip_network("192.0.2.1")])}:
        site = start(**options)
        assert "Approver" not in site.person().get("/", headers={"x-user": "approver"}).text
        site.stop()


def test_the_language_is_the_browsers_until_one_is_chosen(site):
    person = site.person("viewer", language="fr-FR,zh-CN;q=0.9,en;q=0.8")
    assert "首页" in person.get("/").text
    assert "首页" not in person.get("/language/en?next=/").text


def test_signing_in_by_keyboard(site, tab):
    assert tab(site, "viewer", language="zh-CN").inner_text("h1") == "首页"
