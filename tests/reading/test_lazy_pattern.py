import copy
import pickle
import re

import pytest

from callvet.reading.lazy_pattern import lazy_pattern


def test_it_is_compiled_only_when_used():
    broken = lazy_pattern("(")
    assert broken.pattern == "("
    with pytest.raises(re.error):
        broken.search("")


@pytest.mark.parametrize("made", [lambda p: p, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_it_works_as_a_compiled_pattern(made):
    pattern = made(lazy_pattern("(a)b", re.IGNORECASE))
    assert pattern.findall("ab AB") == pattern.findall("ab AB") == ["a", "A"]
    assert pattern.search("ab Ab", 1).span() == (3, 5)
    assert pattern.sub(r"\1", "xAB") == "xA"
