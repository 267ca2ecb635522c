"""`url`: allowed schemes, hosts and ports. It reads text alone, and never connects or resolves a name.

Parsers disagree about odd URLs, so none is used: only a plain form that they all read alike is let through.
"""

import ipaddress
import re
from collections.abc import Sequence

from callvet import Call, Check, Fail, rule
from callvet_plugins.hosts import is_listed, is_name
from callvet_plugins.messages import blocked, description, fail, mistake

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*")
_URL = re.compile(rf"(?P<scheme>{_SCHEME.pattern})://(?P<authority>[^/?#]*)(?P<path>[^?#]*).*")
_AUTHORITY = re.compile(r"(?P<host>[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::(?P<port>[1-9][0-9]{0,4}))?")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2[Ee]){1,2}(?:/|$)")

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_HOSTLESS = {"about", "blob", "data", "file", "javascript", "mailto", "tel", "vbscript"}
_LOCAL = {"arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost"}

_CHARACTERS = fail(
    "A URL cannot hold white space, backslashes or invisible characters. Remove or percent-encode them.",
    "网址不能含有空白、反斜杠或不可见字符，请删除或改用百分号编码。",
)
_USER = fail("A URL cannot have a user name or @ before its host.", "网址的主机名前不能有用户名或 @。")
_HOST = fail(
    "Write the host plainly: ASCII letters, digits, hyphens and dots, with no dot at the end, "
    "and any port as a number. Give an international name in its xn-- form.",
    "主机名只能含 ASCII 字母、数字、连字符和点，且不能以点结尾；端口须为数字。国际化域名请用 xn-- 形式。",
)
_NOT_PUBLIC = fail(
    "Use a public domain name, not an IP address or a local name.",
    "请使用公网域名，不要使用 IP 地址或内网名称。",
)
_BLOCKED = blocked("This host is blocked.", "此主机已被禁止。")
_DOTS = fail("Write the path without . or .. segments.", "路径中不能含有 . 或 .. 段。")


_DESCRIPTION = description(
    ("", "must be a web address that starts with {schemes}", "必须是以{schemes}开头的网址"),
    ("hosts", "must lead to {hosts}", "只能指向{hosts}"),
    ("not hosts", "must lead to a public site", "只能指向公网域名"),
    ("except", "must not lead to {except}", "不得指向{except}"),
    ("ports", "may name no unusual port but {ports}", "除默认端口外只能使用端口{ports}"),
)


@rule("url", types=["string"], describe=_DESCRIPTION)
def url(
    *,
    hosts: Sequence[str] | None = None,
    schemes: Sequence[str] = ("https",),
    ports: Sequence[int] = (),
    except_: Sequence[str] = (),
) -> Check:
    """Require a URL with an allowed scheme, host and port.

    `*.example.com` allows every name below example.com, but not that name itself. Without `hosts`, any
    public domain name is allowed. `ports` are allowed besides the scheme's own. A host in `except` is
    refused even if `hosts` has it.
    """
    _verify(hosts, schemes, ports)
    _verify_hosts("hosts", hosts or ())
    _verify_hosts("except", except_)
    schemes = [scheme.lower() for scheme in schemes]
    allowed = [host.lower() for host in hosts or ()]
    listed, excepted = frozenset(allowed), frozenset(host.lower() for host in except_)

    starts, names = ", ".join(f'"{scheme}://"' for scheme in schemes), ", ".join(allowed)
    wrong_scheme = fail(
        f"Send a whole URL that starts with {starts}.",
        f"请填写以 {starts} 开头的完整网址。",
        quotes_options=True,
    )
    wrong_host = fail(
        f"This host is not allowed. Use one of: {names}.",
        f"不允许此主机。可用：{names}。",
        quotes_options=True,
    )
    others = ", ".join(map(str, ports))
    wrong_port = fail(
        f"This port is not allowed. Leave it out{others and f', or use one of: {others}'}.",
        f"不允许此端口。请去掉端口{others and f'，或使用：{others}'}。",
        quotes_options=True,
    )

    def check(value: str, call: Call) -> Fail | None:
        if excepted and is_listed(_meant_host(value), excepted):
            return _BLOCKED
        if not value.isprintable() or " " in value or "\\" in value:
            return _CHARACTERS
        parts = _URL.fullmatch(value)
        if not parts or (scheme := parts["scheme"].lower()) not in schemes:
            return wrong_scheme
        authority = _AUTHORITY.fullmatch(parts["authority"])
        if not authority:
            return _USER if "@" in parts["authority"] else _HOST
        host, port = authority["host"].lower(), authority["port"]
        named = is_name(host)
        if not (named or _is_address(host)):
            return _HOST
        if hosts is None:
            if not named or "." not in host or host.rpartition(".")[2] in _LOCAL:
                return _NOT_PUBLIC
        elif not is_listed(host, listed):
            return wrong_host
        if port and int(port) not in (_DEFAULT_PORTS.get(scheme), *ports):
            return wrong_port
        return _DOTS if _DOT_SEGMENT.search(parts["path"]) else None

    return check


def _meant_host(value: str) -> str:
    """The host even of a URL that is refused for its form, which another rule might otherwise mend."""
    authority = re.split(r"[/\\?#]", re.sub(rf"^{_SCHEME.pattern}:/+", "", value.strip()), maxsplit=1)[0]
    host, colon, port = authority.rpartition("@")[2].rpartition(":")
    return (host if colon and not port.endswith("]") else host + colon + port).lower().rstrip(".")


def _is_address(host: str) -> bool:
    """Four decimal numbers with no leading zeros, or IPv6 in brackets."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return host == (str(address) if address.version == 4 else f"[{address}]")


def _verify(hosts: Sequence[str] | None, schemes: Sequence[str], ports: Sequence[int]) -> None:
    for option, given in ("hosts", hosts), ("schemes", schemes):
        if given is not None and not given:
            raise mistake(
                option, f"{option} is empty, so no URL could pass", f"{option} 为空，任何网址都无法通过"
            )
    for scheme in schemes:
        if not _SCHEME.fullmatch(scheme) or scheme.lower() in _HOSTLESS:
            raise mistake(
                "schemes",
                f'"{scheme}" is not a scheme that names a host, such as https',
                f'"{scheme}" 不是带主机名的协议（例如 https）',
            )
    if not all(0 < port < 2**16 for port in ports):
        raise mistake("ports", "a port is from 1 to 65535", "端口须在 1 到 65535 之间")


def _verify_hosts(option: str, hosts: Sequence[str]) -> None:
    for host in hosts:
        if host.lower() in _DEFAULT_PORTS:
            raise mistake(
                option, f"write {{schemes: [{host}]}} for a scheme", f"协议请写成 {{schemes: [{host}]}}"
            )
        if not (host.isascii() and (is_name(host.lower().removeprefix("*.")) or _is_address(host.lower()))):
            raise mistake(
                option,
                f'"{host}" is not a host; write example.com or "*.example.com", with no scheme, port or path, '
                "and an international name in its xn-- form",
                f'"{host}" 不是主机名；请写成 example.com 或 "*.example.com"，不带协议、端口或路径，'
                "国际化域名请用 xn-- 形式",
            )
        if not ({".", "["} & set(host.removeprefix("lists.")) or host == "localhost"):
            raise mistake(
                option,
                f'"{host}" is not a full host name; hosts are written in place, not as a list\'s name',
                f'"{host}" 不是完整的主机名；主机须直接写在这里，不能用名单名',
            )
