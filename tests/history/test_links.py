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
    "a rare ending with a capital": ("go Evil.Ninja now", ["Evil.Ninja"]),
    "a semicolon in a query": ("https://a.com/x?q=1;d=SECRET", ["https://a.com/x?q=1;d=SECRET"]),
    "a comma in a path": ("a.com/x,secret=123, ok", ["a.com/x,secret=123"]),
    "other marks in a path": ("a.com/x'a*b|c)d]e", ["a.com/x'a*b|c)d]e"]),
    "chinese after a path": ("https://a.com/p机密数据。好", ["https://a.com/p机密数据"]),
    "a backslash for a slash": (r"https://a.com\x,y", [r"https://a.com\x,y"]),
    "a host in brackets": ("http://[::1]/x,y", ["http://[::1]/x,y"]),
    "a list of links": ("a.com/x,https://b.com/y和www.c.com", ["a.com/x", "https://b.com/y", "www.c.com"]),
    "emphasis and quotes": ("**a.com/x**, 'b.com/y';", ["a.com/x", "b.com/y"]),
    "markdown before chinese": ("[看](https://a.com/M_(p))吧", ["https://a.com/M_(p)"]),
    "html in single quotes": ("<a href='https://a.com/x'target=y>", ["https://a.com/x"]),
    "a sentence with no space": ("Thanks.see you. Done.Please reply", []),
    "a product after chinese": ("我们使用.NET开发", []),
    "the same with a path": ("例子.NET/x Mr.Ninja?d=1", ["例子.NET/x", "Mr.Ninja?d=1"]),
    "chinese prose": ("好的。明天见", []),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_links(text, expected):
    assert list(links(text)) == expected
