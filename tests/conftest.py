import pytest
from hypothesis import settings

from callvet import Engine
from tests.support import write

pytest_plugins = ["tests.redis_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "rules"


@pytest.fixture
def load(folder):
    """Write a rule folder and load it: `load(rule_file, {"lists/cities.yaml": ...}, plugins=...)`."""
    engines = []

    def load(rules, files=None, **options):
        write(folder, {"rules.yaml": rules, **(files or {})})
        engines.append(Engine(folder, **options))
        return engines[-1]

    yield load
    for engine in engines:
        engine.close()
