"""`phone`: phone numbers, as the phonenumbers package knows them."""

import re
from collections.abc import Sequence
from typing import Literal

from callvet import Call, Check, Fail, Field, Fix, OptionError, rule
from callvet_plugins.messages import description

try:
    import phonenumbers
except ImportError:
    _INSTALLED = False
else:
    _INSTALLED = True

# phonenumbers would also dial letters, and skip words, extensions and a second number.
_DIALABLE = re.compile(r"[\s(（]*(?P<plus>[+＋])?[\d\s().（）．\u2010-\u2015－-]+")
_LONGEST = 64
# Territories that are dialled as part of a country, though phonenumbers gives each a region of its own.
_TERRITORIES = {
    "AU": ["CC", "CX"],
    "FI": ["AX"],
    "GB": ["GG", "IM", "JE"],
    "NO": ["SJ"],
    "US": ["AS", "GU", "MP", "PR", "VI"],
}

_NOT_DIALABLE = Fail(
    {
        "en": "Send one phone number, with no letters and no extension.",
        "zh": "请只填写一个电话号码，不要带文字或分机号。",
    }
)
_NEEDS_COUNTRY = Fail(
    {
        "en": "The country of this number is not clear. Start it with + and the country code.",
        "zh": "无法确定这个号码属于哪个国家或地区，请以 + 和国际区号开头。",
    }
)
_INVALID = Fail(
    {
        "en": "This is not a valid phone number. Check its digits, area code and country code.",
        "zh": "这不是有效的电话号码，请核对号码、区号和国际区号。",
    }
)
_NO_FORM = Fail(
    {
        "en": "This number cannot be written in the form that this field takes.",
        "zh": "这个号码无法写成此字段要求的格式。",
    }
)


_DESCRIPTION = description(
    ("", "must be a valid phone number", "必须是有效的电话号码"),
    (
        "region",
        "is read as a number in {region} if it has no country code",
        "不带国家代码时按{region}的号码理解",
    ),
    ("not region", "must have its country code", "须带国家代码"),
    ("not foreign", "must not be a number of any other region", "不得是其他地区的号码"),
    ("format", "must be in the format {format}", "须采用{format}格式"),
)


@rule("phone", types=["string"], describe=_DESCRIPTION)
def phone(
    field: Field,
    *,
    region: Sequence[str] = (),
    foreign: bool = True,
    format: Literal["e164", "national"] | None = None,
) -> Check:
    """Require a valid phone number, and mend its spelling.

    A number with no country code is read in each `region`, and must come out as exactly one number.
    """
    regions = _regions(region)
    if not regions and (format == "national" or not foreign):
        raise OptionError(
            {"en": "this needs a region, such as region: CN", "zh": "此选项需要 region，例如 region: CN"},
            "format" if foreign else "foreign",
        )
    domestic = [place for code in regions for place in (code, *_TERRITORIES.get(code, ()))]
    names = ", ".join(regions)
    abroad = Fail({"en": f"Only numbers in {names} are allowed.", "zh": f"只允许 {names} 的号码。"})

    def check(value: str, call: Call) -> Fail | Fix | None:
        written = _DIALABLE.fullmatch(value) if len(value) <= _LONGEST else None
        if not written:
            return _NOT_DIALABLE
        readings = _readings(value, regions)
        if len(readings) != 1:
            return _NEEDS_COUNTRY if readings or not (regions or written["plus"]) else _INVALID
        (number,) = readings.values()
        if not foreign and not any(phonenumbers.is_valid_number_for_region(number, at) for at in domestic):
            return abroad
        plain = _plain_forms(number)
        if format:
            forms = [plain[format]]
        else:
            first = plain["e164" if written["plus"] else "national"]
            forms = [first, *plain.values(), *_other_forms(number)]
        for form in forms:
            # A national form must not lose the number's country.
            if field.accepts(form) and (form == value or _readings(form, regions).keys() == readings.keys()):
                return None if form == value else Fix(form, reason="phone")
        return _NO_FORM if format else None  # the schema has a spelling of its own, and judges it

    return check


def _regions(given: Sequence[str]) -> list[str]:
    if not _INSTALLED:
        install = 'pip install "callvet[phone]"'
        raise OptionError(
            {"en": f"it needs the phonenumbers package: {install}", "zh": f"需要 phonenumbers 包：{install}"}
        )
    for code in given:
        if code.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise OptionError(
                {
                    "en": f'"{code}" is not a region; use a two-letter ISO code, such as CN, US or GB',
                    "zh": f'"{code}" 不是地区代码，请使用两个字母的 ISO 代码，例如 CN、US 或 GB',
                },
                "region",
            )
    return [code.upper() for code in given]


def _readings(text: str, regions: Sequence[str]) -> dict[str, "phonenumbers.PhoneNumber"]:
    """The valid numbers that the text can be, by their E.164 form."""
    found = {}
    for region in regions or [phonenumbers.UNKNOWN_REGION]:
        try:
            number = phonenumbers.parse(" ".join(text.split()), region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_valid_number(number) and not number.extension:
            found[phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)] = number
    return found


def _plain_forms(number: "phonenumbers.PhoneNumber") -> dict[str, str]:
    national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    return {
        "e164": phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164),
        "national": re.sub(r"\D", "", national),
    }


def _other_forms(number: "phonenumbers.PhoneNumber") -> list[str]:
    """For a schema that takes neither plain form: the digits with no `+`, then in their usual groups."""
    styles = phonenumbers.PhoneNumberFormat.NATIONAL, phonenumbers.PhoneNumberFormat.INTERNATIONAL
    grouped = [phonenumbers.format_number(number, style) for style in styles]
    hyphenated = ["-".join(re.findall(r"\+?\d+", form)) for form in grouped]
    return [_plain_forms(number)["e164"][1:], *grouped, *hyphenated]
