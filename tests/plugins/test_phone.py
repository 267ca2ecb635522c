import os

import phonenumbers
import pytest

from callvet import LoadError
from tests.support import callvet, obj, table, tool, write

CN, E164 = "13800138000", "+8613800138000"
BOTH = ["CN", "US"]


def home(region):
    return {"region": region, "foreign": False}


def rules(options, pattern="", **more):
    schema = {"type": "string", "pattern": pattern} if pattern else "string"
    return tool(obj(phone=schema), {"field": "phone", "phone": options}, **more)


@table(
    "options, pattern, sent, result",
    {
        "national": ("CN", "", CN, CN),
        "e164": ("CN", "", E164, E164),
        "spaces": ("CN", "", "138 0013 8000", CN),
        "region by name": ({"region": "cn"}, "", "138-0013-8000", CN),
        "no options": (True, "", "+86 138 0013 8000", E164),
        "empty options": ({}, "", "(+86) 138 0013 8000", E164),
        "full width": ("CN", "", "＋８６\u3000１３８００１３８０００", E164),
        "trunk prefix": ("GB", "", "020 7946 0958", "02079460958"),
        "foreign": ("CN", "", "+1 (202) 555-0123", "+12025550123"),
        "foreign, as dialled from home": ("CN", "", "001 202 555 0123", "+12025550123"),
        "valid in one of the regions": (BOTH, "", "138 0013 8000", CN),
        "national form would be ambiguous": (["US", "IN"], "", "+1 908 555 0123", "+19085550123"),
        "format e164": ({"region": "CN", "format": "e164"}, "", CN, E164),
        "format national": ({"region": "CN", "format": "national"}, "", E164, CN),
        "schema wants digits": ("CN", "^1[0-9]{10}$", "+86 138 0013 8000", CN),
        "schema wants a plus": ("CN", r"^\+[0-9]+$", "138 0013 8000", E164),
        "schema wants the code": ("CN", "^86[0-9]+$", "138 0013 8000", "8613800138000"),
        "schema wants hyphens": ("US", r"^\d{3}-\d{3}-\d{4}$", "(202) 555 0123", "202-555-0123"),
        "schema's own spelling": ("US", r"^\d{3}\.\d{3}\.\d{4}$", "202.555.0123", "202.555.0123"),
        "toll-free, shared by two countries": (home("CA"), "", "1-800-267-2001", "8002672001"),
        "a territory of the US": (home("US"), "", "+1 787 724 1000", "+17877241000"),
        "a Guernsey mobile in the UK": (home("GB"), "", "07911 123456", "07911123456"),
        "sent as a number": ("CN", "", int(CN), CN),
    },
)
def test_accepted(load, options, pattern, sent, result):
    engine = load(rules(options, pattern))
    verdict = engine.check("t", {"phone": sent})
    assert verdict.arguments == {"phone": result}
    assert verdict.status == ("pass" if sent == result else "corrected")
    assert engine.check("t", verdict.arguments).status == "pass"


@table(
    "options, sent, words",
    {
        "too short": ("CN", "138 0013 800", "not a valid phone number"),
        "no such country": (True, "+999 1234 5678", "not a valid phone number"),
        "no region": (True, "138 0013 8000", "Start it with +"),
        "two readings": (["US", "IN"], "908 555 0123", "Start it with +"),
        "letters": ("US", "1-800-FLOWERS", "no letters"),
        "words around it": ("CN", f"call {CN}", "no letters"),
        "extension": ("US", "202 555 0123 x12", "no extension"),
        "two numbers": ("CN", f"{CN}/13900139000", "one phone number"),
        "very long": ("CN", "1" * 1000, "one phone number"),
        "abroad": ({"region": "CN", "foreign": False}, "+12025550123", "Only numbers in CN"),
        "same code, other country": (
            {"region": "US", "foreign": False},
            "+1 416 555 0123",
            "Only numbers in US",
        ),
        "same code, Caribbean country": (home("US"), "+1 876 523 0123", "Only numbers in US"),
        "a neighbour's territory": (home("CA"), "+1 787 724 1000", "Only numbers in CA"),
        "same code, Kazakhstan": (home("RU"), "+7 771 000 9998", "Only numbers in RU"),
        "no national form": ({"region": "CN", "format": "national"}, "+12025550123", "cannot be written"),
    },
)
def test_refused(load, options, sent, words):
    (problem,) = load(rules(options)).check("t", {"phone": sent}).problems
    assert (problem.path, problem.code, problem.severity) == ("phone", "rule_failed", "reject")
    assert words in problem.message


def test_a_foreign_number_is_not_cut_down_to_fit_the_schema(load):
    verdict = load(rules("CN", "^[0-9]{10}$")).check("t", {"phone": "+1 202 555 0123"})
    assert (verdict.status, verdict.corrections) == ("reject", ())


def test_each_regions_example_is_mended_to_the_same_number(load):
    examples = {region: phonenumbers.example_number(region) for region in phonenumbers.SUPPORTED_REGIONS}
    checks = [{"field": region, "phone": region} for region in examples]
    engine = load(tool(obj(**dict.fromkeys(examples, "string")), *checks))
    for region, number in examples.items():
        sent = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        mended = engine.check("t", {region: sent}).arguments
        assert mended and phonenumbers.parse(mended[region], region) == number, (region, sent)
        assert engine.check("t", mended).status == "pass"


def test_every_kind_of_number_is_domestic_in_its_own_region(load):
    regions = sorted(phonenumbers.SUPPORTED_REGIONS)
    checks = [{"field": region, "phone": home(region)} for region in regions]
    engine = load(tool(obj(**dict.fromkeys(regions, "string")), *checks))
    for region in regions:
        for kind in phonenumbers.supported_types_for_region(region):
            number = phonenumbers.example_number_for_type(region, kind)
            sent = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
            assert engine.check("t", {region: sent}).status == "pass", (region, sent)


def test_high_risk_only_suggests(load):
    (problem,) = load(rules("CN", risk="high")).check("t", {"phone": "138 0013 8000"}).problems
    assert (problem.code, problem.suggestions) == ("needs_correction", (CN,))


def test_chinese(load):
    verdict = load(rules("CN", settings={"language": "zh"})).check("t", {"phone": "138"})
    assert "不是有效的电话号码" in verdict.feedback()


def test_norway_is_not_false(load):
    engine = load("""
        tools:
          t:
            parameters: {type: object, properties: {phone: {type: string}}}
            rules: [{field: phone, phone: NO}]
    """)
    assert engine.check("t", {"phone": "21 23 45 67"}).arguments == {"phone": "21234567"}


@table(
    "options, words",
    {
        "unknown region": ("UK", '"UK" is not a region'),
        "calling code": (86, '"86" is not a region'),
        "national with no region": ({"format": "national"}, "needs a region"),
        "not foreign with no region": ({"foreign": False}, "needs a region"),
        "misspelt option": ({"regions": ["CN"]}, 'did you mean "region"'),
    },
)
def test_load_errors(load, options, words):
    with pytest.raises(LoadError, match=words):
        load(rules(options))


def test_without_the_extra(folder, tmp_path):
    write(folder, {"rules.yaml": rules("CN")})
    write(tmp_path, {"bare/phonenumbers.py": "raise ImportError"})
    done = callvet("test", folder, env=os.environ | {"PYTHONPATH": str(tmp_path / "bare")})
    assert done.returncode == 2
    assert 'pip install "callvet[phone]"' in done.stdout + done.stderr
