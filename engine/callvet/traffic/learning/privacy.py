"""What must not be copied from a log into a rule file."""

import re
from decimal import Decimal

from callvet.checking.ruleset import FieldCheck, RuleSet
from callvet.data.paths import EVERY, Pattern
from callvet.reading.entries import Entries
from callvet.reading.text import words


def _any_word(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(english.split())})(?:e?s)?[0-9]*$|(?:{'|'.join(chinese.split())})$")


_FREE_TEXT = _any_word(
    "note comment message msg summary description text body title subject content query question answer prompt"
    " thought remark memo detail feedback keyword search expression",
    "备注 说明 描述 内容 标题 留言 消息 摘要 关键词",
)
_PERSONAL = _any_word(
    "name firstname lastname fullname surname nickname username login handle email mail phone mobile tel address"
    " street zip zipcode postcode dob birth birthday birthdate passport ssn iban account user customer patient"
    " employee person contact owner author assignee approver manager payee payer recipient sender guest passenger"
    " attendee member to cc bcc ip lat latitude lon lng longitude salary",
    "名 名字 人 员 者 邮箱 电话 手机 手机号 地址 住址 邮编 生日 出生日期 身份证 账号 账户 用户 客户 工资",
)
_ID = _any_word("id uuid guid number no ref reference sku", "号 号码 编码")
# An address, a link, a long number, or the punctuation of a sentence.
_PRIVATE_SIGN = re.compile(r"@|://|(?:\d[ ().-]*){5}|[!?。，！？；]|\w{3}[.,](?: |$)")
_BETWEEN_WORDS = re.compile(r"\s"), re.compile(r"[^\w-]"), re.compile(r"[\W_]")
_MOST_WORDS = 3
_MOST_BYTES = 36  # twelve Chinese characters


def _name(field: Pattern) -> str:
    """The field's own key, as words in lower case. The last word says what it is: `user_role` is a role."""
    return " ".join(words(next((step for step in reversed(field) if step != EVERY), "")))


def named_as_free_text(field: Pattern) -> bool:
    return bool(_FREE_TEXT.search(_name(field)))


def named_as_personal(field: Pattern) -> bool:
    return bool(_PERSONAL.search(_name(field)))


def named_as_id(field: Pattern) -> bool:
    return bool(_ID.search(_name(field)))


def is_label(text: str) -> bool:
    """Whether the text is short and plain enough to be one of a few choices, rather than someone's own words."""
    short = 0 < len(text.encode()) <= _MOST_BYTES and len(text.split()) <= _MOST_WORDS
    return short and not _PRIVATE_SIGN.search(text)


class PrivateLists:
    """Every private list and blocklist of the rules. Their entries may also turn up in fields with no rule."""

    def __init__(self, rules: RuleSet) -> None:
        bodies = (rule.body for tool in rules.tools.values() for rule in tool.rules)
        checkers = [body.checker for body in bodies if isinstance(body, FieldCheck)]
        self._lists = {entries for entries in rules.lists.values() if not entries.public}
        self._lists |= {checker.blocked for checker in checkers if checker.blocked}
        cells = (
            cell
            for entries in self._lists
            for row in entries.rows
            for cell in (*row.aliases, *row.data.values())
        )
        self._lists.add(Entries([cell for cell in cells if isinstance(cell, str)], {}, public=False))

    def hold(self, value: str | Decimal) -> bool:
        """Whether the value, or a word of it, is any spelling of an entry, an alias or a text in its row."""
        parts = [value]
        if isinstance(value, str):
            parts += [word for separators in _BETWEEN_WORDS for word in separators.split(value) if word]
        return any(entries.covers(part) for entries in self._lists for part in parts)
