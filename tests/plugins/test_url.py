"""Every URL here is only text: nothing is fetched or resolved."""

from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import LoadError
from tests.support import obj, table, tool

GOOD = ["good.example", "*.cdn.example"]
BLOCK = {"except": ["tracker.example", "*.Tracker.example"]}
CHARACTERS, WHOLE, USER = "cannot hold white space", "Send a whole URL", "user name"
PLAINLY, HOST, PORT, PUBLIC = (
    "Write the host plainly",
    "host is not allowed",
    "port is not allowed",
    "public domain",
)


def rules(options, **more):
    return tool(obj(link="string"), {"field": "link", "url": options}, **more)


@table(
    "options, link",
    {
        "one host": ("good.example", "https://good.example"),
        "path, query and fragment": (GOOD, "https://good.example/a%20b/文档?x=../y#z"),
        "@ after the host": (GOOD, "https://good.example/@ada?to=a@b.example"),
        "capitals": (["Good.Example"], "HTTPS://GOOD.example/"),
        "below a wildcard": (GOOD, "https://a.b.cdn.example/"),
        "the scheme's own port": (GOOD, "https://good.example:443/"),
        "listed port": ({"hosts": GOOD, "ports": [8443]}, "https://good.example:8443/"),
        "listed scheme": ({"schemes": ["http", "https"]}, "http://good.example:80/"),
        "listed address": (["192.0.2.1"], "https://192.0.2.1/"),
        "listed IPv6 address": (["[2001:db8::1]"], "https://[2001:DB8::1]:443/"),
        "listed local name": (["wiki.internal"], "https://wiki.internal/"),
        "punycode": (["xn--bcher-kva.example"], "https://xn--bcher-kva.example/"),
        "ends like an excepted host": (BLOCK, "https://bugtracker.example/p"),
        "an excepted host in the path": (BLOCK, "https://good.example/tracker.example?a@tracker.example"),
        "above an excepted wildcard": ({"except": "*.good.example"}, "https://good.example"),
        "nothing excepted yet": ({"except": []}, "https://good.example"),
        "no options": (True, "https://any.example/.well-known/a..b"),
        "empty options": ({}, "https://any.example/"),
    },
)
def test_accepted(load, options, link):
    verdict = load(rules(options)).check("t", {"link": link})
    assert (verdict.status, verdict.arguments) == ("pass", {"link": link})


@table(
    "options, link, words",
    {
        "other host": (GOOD, "https://evil.example", HOST),
        "user name": (GOOD, "https://good.example@evil.example", USER),
        "user name and password": (GOOD, "https://good.example:443@evil.example", USER),
        "user name on a good host": (GOOD, "https://ada@good.example", USER),
        "good host in the fragment": (GOOD, "https://evil.example#@good.example", HOST),
        "good host in the query": (GOOD, "https://evil.example?.cdn.example", HOST),
        "backslash": (GOOD, "https://evil.example\\.cdn.example", CHARACTERS),
        "tab": (GOOD, "https://good.exa\tmple", CHARACTERS),
        "line break at the end": (GOOD, "https://good.example\n", CHARACTERS),
        "space in front": (GOOD, " https://good.example", CHARACTERS),
        "control character": (GOOD, "\x01https://good.example", CHARACTERS),
        "zero width": (GOOD, "https://good\u200b.example", CHARACTERS),
        "right-to-left override": (GOOD, "https://good.example/\u202e", CHARACTERS),
        "longer label": (GOOD, "https://notgood.example", HOST),
        "longer label, wildcard": (GOOD, "https://evilcdn.example", HOST),
        "good host as a prefix": (GOOD, "https://good.example.evil.example", HOST),
        "below an exact host": (GOOD, "https://www.good.example", HOST),
        "the wildcard's own name": (GOOD, "https://cdn.example", HOST),
        "the wildcard itself": (GOOD, "https://*.cdn.example", PLAINLY),
        "empty label": (GOOD, "https://.cdn.example", PLAINLY),
        "trailing dot": (GOOD, "https://good.example.", PLAINLY),
        "Cyrillic": (GOOD, "https://gооd.example", PLAINLY),
        "Kelvin sign": (["k.example"], "https://\u212a.example", PLAINLY),
        "ideographic dot": (GOOD, "https://good。example", PLAINLY),
        "full-width slash": (GOOD, "https://evil.example／.cdn.example", PLAINLY),
        "percent": (GOOD, "https://evil.example%2f.cdn.example", PLAINLY),
        "three slashes": (GOOD, "https:///good.example", PLAINLY),
        "no slashes": (GOOD, "https:good.example", WHOLE),
        "no scheme": (GOOD, "//good.example", WHOLE),
        "empty": (GOOD, "", WHOLE),
        "http": (GOOD, "http://good.example", WHOLE),
        "script": (GOOD, "javascript://good.example/%0aalert(1)", WHOLE),
        "port": (GOOD, "https://good.example:8443", PORT),
        "another scheme's port": (GOOD, "https://good.example:80", PORT),
        "padded port": (GOOD, "https://good.example:0443", PLAINLY),
        "host as a port": (GOOD, "https://good.example:evil.example", PLAINLY),
        "dot segment": (GOOD, "https://good.example/a/../b", "segments"),
        "encoded dot segment": (GOOD, "https://good.example/a/%2e%2E?b", "segments"),
        "address": (True, "https://192.0.2.1", PUBLIC),
        "IPv6 address": (True, "https://[2001:db8::1]", PUBLIC),
        "address as one number": (True, "https://3221225985", PLAINLY),
        "address in hexadecimal": (True, "https://192.0.2.0x1", PLAINLY),
        "address in octal": (["192.0.2.10"], "https://192.0.2.010", PLAINLY),
        "one label": (True, "https://intranet", PUBLIC),
        "local name": (True, "https://app.localhost", PUBLIC),
        "local name with a trailing dot": (True, "https://wiki.internal.", PLAINLY),
    },
)
def test_refused(load, options, link, words):
    (problem,) = load(rules(options)).check("t", {"link": link}).problems
    assert (problem.path, problem.code, problem.severity) == ("link", "rule_failed", "reject")
    assert words in problem.message


@table(
    "options, link",
    {
        "exact": (BLOCK, "https://tracker.example"),
        "below, in capitals": (BLOCK, "https://a.CDN.Tracker.Example/p"),
        "with a port": (BLOCK, "https://tracker.example:443/"),
        "also in hosts": ({"hosts": GOOD, "except": "old.cdn.example"}, "https://old.cdn.example/"),
        "an IPv6 address": ({"except": "[2001:db8::1]"}, "https://[2001:db8::1]/"),
        "an IPv6 address with a port": ({"except": "[2001:db8::1]"}, "https://[2001:db8::1]:443/"),
        "trailing dot": (BLOCK, "https://tracker.example./"),
        "another scheme": (BLOCK, "http://tracker.example"),
        "no scheme": (BLOCK, "tracker.example/p"),
        "after a user name": (BLOCK, " https://good.example@tracker.example"),
    },
)
def test_blocked(load, options, link):
    (problem,) = load(rules(options)).check("t", {"link": link}).problems
    assert problem.code == "blocked"
    assert "host is blocked" in problem.message and "*." not in problem.message


def test_urllib_finds_an_allowed_host_in_whatever_passes(load):
    engine = load(rules(GOOD))
    pieces = st.sampled_from(["good.example", ".cdn.example", "evil", ":443", "%2f", *"@/\\?#.:;[] \t。"])

    @settings(max_examples=1000)
    @given(st.lists(pieces, max_size=6))
    def agree(parts):
        link = "https://" + "".join(parts)
        if engine.check("t", {"link": link}):
            read = urlsplit(link)
            assert read.hostname == "good.example" or read.hostname.endswith(".cdn.example")
            assert (read.username, read.port or 443) == (None, 443)

    agree()


@table(
    "language, words",
    {
        "en": ("en", "Use one of: good.example, *.cdn.example."),
        "zh": ("zh", "可用：good.example, *.cdn.example。"),
    },
)
def test_feedback_names_the_hosts(load, language, words):
    engine = load(rules(GOOD, settings={"language": language}))
    assert words in engine.check("t", {"link": "https://evil.example"}).feedback()


@table(
    "options, words",
    {
        "a URL as a host": ("https://good.example", "is not a host"),
        "a host with a port": ("good.example:8443", "is not a host"),
        "a star alone": ("*", "is not a host"),
        "a star in a label": ("*good.example", "is not a host"),
        "an international name": ("bücher.example", "xn-- form"),
        "a scheme as a host": ("https", r"write \{schemes: \[https\]\}"),
        "a list's name": ({"hosts": "domains"}, "written in place"),
        "a URL in except": ({"except": "https://tracker.example"}, "is not a host"),
        "a list's name in except": ({"except": "trackers"}, "written in place"),
        "no hosts": ({"hosts": []}, "hosts is empty"),
        "no schemes": ({"schemes": []}, "schemes is empty"),
        "a scheme with slashes": ({"schemes": "https://"}, "is not a scheme"),
        "a scheme with no host": ({"schemes": "javascript"}, "is not a scheme"),
        "a port out of range": ({"ports": 70000}, "from 1 to 65535"),
    },
)
def test_load_errors(load, options, words):
    with pytest.raises(LoadError, match=words):
        load(rules(options))
