"""What a tool's Python type accepts is not refused for its spelling, in any of the frameworks."""

import json
import re
from datetime import datetime, time, timedelta
from typing import Annotated

import pytest
from agents import RunContextWrapper, function_tool
from langchain.tools import ToolRuntime
from mcp.server.mcpserver import Context, MCPServer
from pydantic import (
    AnyUrl,
    AwareDatetime,
    BaseModel,
    Field,
    FileUrl,
    HttpUrl,
    NaiveDatetime,
    TypeAdapter,
    ValidationError,
)
from pydantic_ai import RunContext

from callvet import Engine
from callvet.integrations import langchain, mcp, openai_agents, pydantic_ai
from callvet.schemas.python_types import marked
from callvet.schemas.tool_names import FORMATS
from tests.support import outcome, table

LOCAL, ZONED = "2026-01-02T09:30:00", "2026-01-02T09:30:00+08:00"


class Stop(BaseModel):
    arrives: datetime
    booked: AwareDatetime


def served(function):
    server = MCPServer("test")
    server.add_tool(function)
    return mcp.definitions(server)


FRAMEWORKS = {
    "langchain": (lambda function: langchain.definitions([function]), ToolRuntime),
    "mcp": (served, Context),
    "openai_agents": (
        lambda function: openai_agents.definitions([function_tool(function)]),
        RunContextWrapper,
    ),
    "pydantic_ai": (lambda function: pydantic_ai.definitions([function]), RunContext),
}


@pytest.fixture(params=FRAMEWORKS)
def engine_for(request):
    definitions, injected = FRAMEWORKS[request.param]

    def engine_for(annotation):
        def t(runtime: injected, x: annotation, note: str | None = None) -> str:
            """A tool."""

        return Engine(tools=definitions(t))

    return engine_for


@table(
    "annotation, good, bad",
    {
        "datetime": (
            datetime,
            [LOCAL, ZONED, "2026-01-02 09:30", "2026-01-02"],
            ["2026-02-30T09:30", "soon"],
        ),
        "aware": (AwareDatetime, [ZONED, "2026-01-02 09:30+0800"], [LOCAL, "2026-01-02"]),
        "aware by annotation": (Annotated[datetime, AwareDatetime], [ZONED], [LOCAL]),
        "naive": (NaiveDatetime, [LOCAL], ["2026-01-02T24:30:00"]),
        "time": (time, ["09:30:00", "09:30", "09:30:00.5Z"], ["9:30", "25:00", "０９:３０"]),
        "timedelta": (
            timedelta,
            ["PT1.5S", "-P1D", "PT1H30S", "01:30:00", "2 days, 01:30:00", "01:30", "1d", "100:00:00"],
            ["P", "long", "01:60"],
        ),
        "url": (HttpUrl, ["https://例子.中国/北京", "https://a.cn/a b?c[]=1"], ["a.cn", "https://a b.cn/"]),
        "url signs": (HttpUrl, ["https://a.cn/?q=100%", "https://a.cn/a#b#c"], ["https://a%.cn/", "a: b c"]),
        "file url": (FileUrl, ["file:///tmp/a b.txt", "file:///C:/My Files/100%.txt"], ["/tmp/a b.txt"]),
        "any url": (AnyUrl, ["file:///tmp/a b.txt", "mailto:a@b.cn?subject=a b"], ["a b", "pg://u:p#w@h/db"]),
        "pattern": (re.Pattern, ["(?i)abc", r"(?P<a>x)\Z", "(?x) a # b"], ["(a", "a**"]),
        "word": (Annotated[str, Field(pattern=r"^\w+$")], ["张三"], ["张 三"]),
        "optional": (datetime | None, [LOCAL, None], ["soon"]),
        "in a list": (list[time], [["09:30:00"]], [["noon"]]),
        "in a model": (Stop, [{"arrives": LOCAL, "booked": ZONED}], [{"arrives": LOCAL, "booked": LOCAL}]),
    },
)
def test_callvet_agrees_with_the_type(engine_for, annotation, good, bad):
    engine, adapter = engine_for(annotation), TypeAdapter(annotation)
    for value in good:
        adapter.validate_python(value)
        verdict = engine.check("t", {"x": value})
        assert (verdict.status, verdict.arguments) == ("pass", {"x": value})
    for value in bad:
        with pytest.raises(ValidationError):
            adapter.validate_python(value)
        assert outcome(engine.check("t", {"x": value})).endswith("wrong_format")


@pytest.mark.parametrize(
    "url", ["https://a.cn\\@b.cn/", "https://a.cn/a\\..\\b", "https://a.\tcn/", " https://a.cn/"]
)
def test_a_url_that_the_type_would_rewrite_is_refused(url):
    def t(x: HttpUrl): ...

    assert TypeAdapter(HttpUrl).validate_python(url)
    assert outcome(Engine(tools=[t]).check("t", {"x": url})) == "x wrong_format"


def test_a_plain_function_has_its_types_too():
    def t(x: re.Pattern[str], at: datetime): ...

    assert Engine(tools=[t]).check("t", {"x": "(?i)a", "at": LOCAL}).status == "pass"


def test_the_mark_is_known_to_the_shape_and_shown_nowhere(engine_for):
    engine = engine_for(list[Stop] | None)
    stop = engine.rules.tools["t"].shape.child("x").item
    assert stop.child("arrives").takes_local_time and not stop.child("booked").takes_local_time
    for format in FORMATS:
        assert "x-callvet" not in json.dumps([engine.tools(format), engine.tools(format, strict=True)])


def test_an_argument_that_defaults_to_none_leaves_the_tool_strict(engine_for):
    assert engine_for(int).tools("openai-responses", strict=True)[0]["strict"]


def test_text_that_only_declares_the_format_needs_an_offset(engine_for):
    engine = engine_for(Annotated[str, Field(json_schema_extra={"format": "date-time"})])
    assert not engine.rules.tools["t"].shape.child("x").takes_local_time


def test_a_lone_model_whose_fields_are_the_arguments():
    def t(stop: Stop) -> str: ...

    engine = Engine(tools=pydantic_ai.definitions([t]))
    assert outcome(engine.check("t", {"arrives": LOCAL, "booked": LOCAL})) == "booked wrong_format"


def test_recursion_aliases_and_unions_of_models():
    class Loose(BaseModel):
        at: datetime

    class Tight(BaseModel):
        at: AwareDatetime

    class Trip(BaseModel):
        starts: time = Field(alias="from")
        either: Loose | Tight
        tight: Tight
        then: "dict[str, Trip]"

    schema = Trip.model_json_schema()
    engine = Engine(tools=[{"name": "t", "parameters": marked(schema, Trip)}])
    inner = {"from": "09:30", "either": {"at": LOCAL}, "tight": {"at": ZONED}, "then": {}}
    assert engine.check("t", inner | {"then": {"a": inner}}).status == "pass"
    assert outcome(engine.check("t", inner | {"tight": {"at": LOCAL}})) == "tight.at wrong_format"
    assert schema == Trip.model_json_schema()


def test_a_date_rule_still_judges_a_local_time(load):
    def t(at: datetime) -> str: ...

    rules = {
        "settings": {"timezone": "Asia/Shanghai"},
        "tools": {"t": {"rules": [{"field": "at", "date": {"earliest": "today"}}]}},
    }
    engine, now = load(rules, tools=served(t)), datetime.fromisoformat(ZONED)
    assert engine.check("t", {"at": "2026-01-03T09:30:00"}, now=now).ok
    for early in "2026-01-01T09:30:00", "2026-01-01 09:30", "2026-01-01":
        assert not engine.check("t", {"at": early}, now=now).ok
