import random

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.services.expressions import Expression


@pytest.mark.parametrize(
    ("source", "data", "result"),
    [
        ("{user: {name: who}}", {"who": 2**70}, {"user": {"name": 2**70}}),
        ("join(',', map(&to_string(@), @))", [1, "b"], "1,b"),
        ("[split(',', a), split(',', b), split(',', c)]", {"a": "x,y", "b": ""}, [["x", "y"], [], None]),
        ("map(&to_unix(@), @)", ["1970-01-02", "1970-01-01T02:00:00+01:00", None], [86400, 3600, None]),
        ("to_unix_ms(@)", "1970-01-01T00:00:01.5Z", 1500),
        ("map(&from_unix(@), @)", [-1, None], ["1969-12-31T23:59:59Z", None]),
        ("without_nulls({a: a, b: b})", {"a": 0}, {"a": 0}),
    ],
)
def test_conversions(source, data, result):
    assert Expression(source)(data) == result


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**13), 10**14))
def test_unix_time_survives_a_round_trip(time):
    assert Expression("to_unix_ms(from_unix_ms(@))")(time) == time


@pytest.mark.parametrize(
    ("source", "data", "reason"),
    [
        ("to_unix(@)", "private", "ISO 8601"),
        ("sum(@)", "private", r"sum\(\) needs array-number"),
        ("from_unix(@)", 10**30, "out of range"),
        ("a < b", {"a": "private", "b": 1}, "wrong type"),
    ],
)
def test_an_error_gives_the_reason_and_not_the_data(source, data, reason):
    with pytest.raises(ValueError, match=reason) as caught:
        Expression(source)(data)
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    "source", ["sort([].rank)", "sort([].name)", "sort_by(@, &rank)", "sort_by(@, &name)", "to_string(@)"]
)
@pytest.mark.parametrize("length", [0, 1, 50])
def test_functions_that_work_in_steps_give_what_the_standard_ones_do(source, length, monkeypatch):
    monkeypatch.setattr("bridge.services.expressions._SORTED_AT_ONCE", 7)
    rng = random.Random(length)
    rows = [{"id": n, "rank": rng.choice([1, 2.5, 3]), "name": rng.choice("aéz")} for n in range(length)]

    assert Expression(source)(rows) == jmespath.search(source, rows)
