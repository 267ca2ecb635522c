import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from callvet.integrations.otel import instrument
from tests.support import obj, tool, write


@pytest.fixture
def measured(load, tmp_path):
    reader = InMemoryMetricReader()
    engine = load(tool(obj(n="integer")), log=tmp_path)  # a folder, so every line is lost
    instrument(engine, MeterProvider([reader]))

    def named(metric, attributes):
        assert attributes.pop("gen_ai.tool.name", None) == attributes.get("tool")
        return metric.name, *attributes.values()

    def series():
        return {
            named(metric, dict(point.attributes)): point.count if metric.unit == "s" else point.value
            for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
            for point in metric.data.data_points
        }

    return engine, series


def test_counters_latency_and_reload_failures(measured, folder):
    engine, series = measured
    for n in 1, 2, "3", "x":
        engine.check("t", {"n": n})
    for text in "tools: [", "tools: {}":
        write(folder, {"rules.yaml": text})
        engine.reload()
    assert series() == {
        ("callvet.calls", "t", "pass"): 2,
        ("callvet.calls", "t", "corrected"): 1,
        ("callvet.calls", "t", "reject"): 1,
        ("callvet.check.duration", "t"): 4,
        ("callvet.problems", "t", "schema", "reject"): 1,
        ("callvet.corrections", "t"): 1,
        ("callvet.reloads",): 1,
        ("callvet.reload.failures",): 1,
        ("callvet.log.failures",): 4,
    }


def test_made_up_names_make_no_new_series(measured):
    engine, series = measured
    sizes = set()
    for number in range(20):
        engine.check(f"made_up_{number}", {})
        engine.check("t", {f"key_{number}": 1})
        sizes.add(len(series()))
    assert len(sizes) == 1
    assert series()["callvet.calls", "(unknown)", "reject"] == 20
