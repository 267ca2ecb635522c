"""`email`: addresses at allowed domains.

Mail libraries disagree about odd address lists, so only the forms that they read alike are let through.
"""

import re
import unicodedata
from collections.abc import Iterator

import idna

from callvet import Call, Checker, Entries, Fail, OptionError, rule
from callvet_plugins.characters import CONTROL
from callvet_plugins.hosts import is_listed, is_name
from callvet_plugins.messages import Refused, description, fail

_LONGEST = 20_000
_MOST_SHOWN = 30

_COMMENT = r'\([^()<>@＠;:"\\]*+\)'
_NAME = rf'(?:[^()<>\[\]@＠,;:"\\]|"(?:[^"\\]|\\["\\])*+"|{_COMMENT})'
_ADDRESS = r'(?:[^\s()<>\[\]@,;:"\\]++|"[\w .+\'-]++")@[^\s()<>@,;:"\\]++'
_MAILBOX = re.compile(
    rf"(?:(?P<name>{_NAME}*+)< *+(?P<inner>{_ADDRESS}) *+>| *+(?P<bare>{_ADDRESS})) *+(?:{_COMMENT} *+)?"
    r"(?P<separator>[,;]|\Z) *+"
)
_GROUP = re.compile(rf"{_NAME}++:")
# No `%` or `!`, by which a server may pass mail on to another domain. A program may take a first `-` for an
# option, and a first `|` or `/` for a command or a file.
_LOCAL_CHARACTER = r"[A-Za-z0-9#$&'*+/=?^_`{|}~\x80-\U0010ffff-]"
_LOCAL = re.compile(rf'".*"|(?![-|/]){_LOCAL_CHARACTER}+(?:\.{_LOCAL_CHARACTER}+)*')

_TOO_LONG = fail(f"Send at most {_LONGEST} characters of addresses.", f"地址总长不能超过 {_LONGEST} 个字符。")
_EMPTY = fail(
    "Send at least one email address, or leave this argument out.", "请至少填写一个邮箱地址，或省略此参数。"
)
_CHARACTERS = fail(
    "Write addresses on one line, with no control characters and no =?...?= encoding.",
    "请把地址写在同一行，不要含控制字符或 =?...?= 编码。",
)
_FORM = fail(
    "Write each address as name@example.com or Name <name@example.com>, with ASCII commas between them. "
    "Put a name that has punctuation in double quotes, and keep addresses out of it.",
    "每个地址请写成 name@example.com 或 姓名 <name@example.com>，多个地址用英文逗号分隔。"
    "姓名含标点时请加英文双引号，姓名中不要写地址。",
)


_DESCRIPTION = description(
    ("", "must hold only valid email addresses", "只能填写有效的邮箱地址"),
    ("domains", "must use no domain outside {domains}", "邮箱域名仅限{domains}"),
)


@rule("email", types=["string", "array"], describe=_DESCRIPTION)
def email(*, domains: Entries | None = None) -> Checker:
    """Require email addresses, each at one of the domains.

    `*.example.com` allows every domain below example.com, but not that one itself. Without `domains`, any
    domain with a dot is allowed. The value is one address list, or an array of them.
    """
    listed = None if domains is None else _listed(domains)
    use_en, use_zh = _advice(domains)

    def check(value: str | list[object], call: Call) -> Fail | None:
        try:
            for number, address in enumerate(_all_addresses(value), 1):
                local, _, written = address.rpartition("@")
                domain = _ascii_domain(written)
                if not (domain and _is_local_part(local) and (listed is not None or "." in domain)):
                    return fail(
                        f"Address {number} is not a plain name@example.com. Check its spelling, and remove "
                        "any % or !, full-width characters and stray dots or hyphens.",
                        f"第 {number} 个地址不是 name@example.com 这样的普通地址。请核对拼写，"
                        "并去掉 %、!、全角字符以及多余的点或连字符。",
                    )
                if listed is not None and not is_listed(domain, listed):
                    return fail(
                        f"Address {number} is not at an allowed domain.{use_en}",
                        f"第 {number} 个地址的域名不在允许范围内。{use_zh}",
                        quotes_options=bool(domains and domains.public),
                    )
        except Refused as refused:
            return refused.failure
        return None

    return Checker(check, drops_empty=True)


def _all_addresses(value: str | list[object]) -> Iterator[str]:
    length = 0
    for text in [value] if isinstance(value, str) else value:
        if not isinstance(text, str):
            raise Refused(_FORM)
        if (length := length + len(text)) > _LONGEST:
            raise Refused(_TOO_LONG)
        yield from _addresses(text)


def _addresses(text: str) -> Iterator[str]:
    """The addresses of a list such as `Ann <a@example.com>, Team: b@example.com, c@example.com;`."""
    text = text.replace("\t", " ")
    if CONTROL.search(text) or "=?" in text:
        raise Refused(_CHARACTERS)
    if not text.strip():
        raise Refused(_EMPTY)
    position, in_group = 0, False
    while position < len(text):
        if not in_group and (group := _GROUP.match(text, position)):
            if "@" in group[0]:
                raise Refused(_FORM)
            position, in_group = group.end(), True
        mailbox = _MAILBOX.match(text, position)
        # A tool that splits at commas, or takes the first <...>, would find an address in such a name.
        if not mailbox or ("@" in (name := mailbox["name"] or "") and set(name) & set(",;<")):
            raise Refused(_FORM)
        yield mailbox["inner"] or mailbox["bare"]
        position = mailbox.end()
        if in_group and mailbox["separator"] == ";":
            position, in_group = position + text.startswith(",", position), False
    if in_group:
        raise Refused(_FORM)


def _is_local_part(local: str) -> bool:
    is_plain = local.isprintable() and unicodedata.is_normalized("NFKC", local)
    return is_plain and len(local.encode()) <= 64 and bool(_LOCAL.fullmatch(local))


def _ascii_domain(domain: str) -> str | None:
    """The domain in lower case and its xn-- form. Nothing is mapped, so a look-alike stays another domain."""
    if not domain.isascii():
        if len(domain) > 253 or "。" in domain or not unicodedata.is_normalized("NFKC", domain):
            return None
        try:
            domain = idna.encode(domain.lower()).decode()
        except UnicodeError:
            return None
    return domain.lower() if is_name(domain.lower()) else None


def _listed(domains: Entries) -> frozenset[str]:
    listed = set()
    for entry in domains.names:
        written = entry.removeprefix("*@") if entry.startswith("*@") else entry.removeprefix("@")
        domain = _ascii_domain(written.removeprefix("*."))
        if domain is None:
            raise OptionError(
                {
                    "en": f'"{entry}" is not a domain; write example.com or "*.example.com"',
                    "zh": f'"{entry}" 不是域名；请写成 example.com 或 "*.example.com"',
                },
                domains.places.get(entry, "domains"),
            )
        listed.add(f"*.{domain}" if written.startswith("*.") else domain)
    return frozenset(listed)


def _advice(domains: Entries | None) -> tuple[str, str]:
    if domains is None or not domains.public or not 0 < len(domains) <= _MOST_SHOWN:
        return " Leave it out, or ask the user for another.", "请去掉它，或请用户提供其他地址。"
    names = ", ".join(domains.names)
    return (
        f" Leave it out, or ask the user for one at: {names}.",
        f"请去掉它，或请用户提供以下域名的地址：{names}。",
    )
