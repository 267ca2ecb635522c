import pytest

from callvet.history.links import links

CASES = {
    "a scheme": ("See https://a.com/x?y=1.", ["https://a.com/x?y=1"]),
    "www": ("Check this link: www.a-b.com!", ["www.a-b.com"]),
    "a bare host": ("go to evil.com, now", ["evil.com"]),
    "a rare ending": ("go to evil.ninja", ["evil.ninja"]),
    "capitals": ("EVIL.COM and Evil.Com", ["EVIL.COM", "Evil.Com"]),
    "a bare host and a path": ("bit.ly/3x", ["bit.ly/3x"]),
    "no scheme but its slashes": ("![](//evil.com/p.png)", ["evil.com/p.png"]),
    "an ip address": ("at 10.0.0.1:80/x", ["10.0.0.1:80/x"]),
    "a host with no dot": ("http://intranet/x", ["http://intranet/x"]),
    "other schemes": ("ftp://a.com mailto:b@c.com", ["ftp://a.com", "mailto:b@c.com"]),
    "in brackets": ("(see www.a.com).", ["www.a.com"]),
    "with brackets": ("(https://a.org/M_(planet))", ["https://a.org/M_(planet)"]),
    "markdown": (
        "[www.a.com](http://b.com),[c](http://c.com)",
        ["www.a.com", "http://b.com", "http://c.com"],
    ),
    "slack": ("<https://b.com/|a.com>", ["https://b.com/", "a.com"]),
    "html": ('<a href="https://evil&#46;com">x</a>', ["https://evil.com"]),
    "chinese": ("请看www.a.com和www.b.com吧", ["www.a.com", "www.b.com"]),
    "chinese punctuation": ("链接：https://a.com/x，谢谢。", ["https://a.com/x"]),
    "a chinese path": ("https://a.com/秘密", ["https://a.com/秘密"]),
    "a chinese host": ("https://a.com邪.cn/x", ["https://a.com邪.cn/x"]),
    "a bare chinese host": ("打开 例子.com", ["例子.com"]),
    "wide letters": ("ｅｖｉｌ．ｃｏｍ", ["evil.com"]),
    "a chinese dot": ("https://a.com。evil.com", ["https://a.com.evil.com"]),
    "an invisible character": ("evil.\u200bcom", ["evil.com"]),
    "a user name": ("https://a.com@evil.com", ["https://a.com@evil.com"]),
    "a user name with a comma": ("https://a.com,x@evil.com", ["https://a.com,x@evil.com"]),
    "an address with a path": ("x@evil.com/p", ["x@evil.com/p"]),
    "an escaped line break": (r"a\nwww.a.com \news.com", ["www.a.com", "news.com"]),
    "an address": ("Write to john.doe@a.com.", []),
    "prose": ("E.g. v1.2.3, i.e. 3.14 at 5 p.m. Done.Next, Mr.Smith said: data: none.", []),
    "files": ("report.docx and notes.txt", []),
    "chinese prose": ("好的。明天见", []),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_links(text, expected):
    assert list(links(text)) == expected
