import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.runtime import json_size
from bridge.runtime.json_size import MAX_DEPTH, excess_in, is_too_deep, measure, punctuation
from bridge.runtime.json_values import descendants

TEXT = st.text('a",:[{\\é')
VALUES = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES, st.integers(2, 40), st.booleans())
def test_punctuation_is_found_whatever_the_strings_hold_and_wherever_a_block_ends(value, block, as_bytes):
    containers = [each for each, _ in descendants(value) if isinstance(each, dict | list)]
    objects = [each for each in containers if isinstance(each, dict)]
    text = json.dumps(value, ensure_ascii=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "_BLOCK", block)
        marks = b"".join(punctuation(text.encode() if as_bytes else text))

    assert marks.count(b",") == sum(len(each) - 1 for each in containers if each)
    assert marks.count(b":") == sum(map(len, objects))
    assert (marks.count(b"{"), marks.count(b"[")) == (len(objects), len(containers) - len(objects))


async def test_values_on_both_sides_of_a_long_file_are_counted():
    value = {"before": [1, 2], "file": "QUJD" * 100_000, "text": "a, b: [c" * 20_000, "after": [3, 4]}

    size = await measure(json.dumps(value).encode())

    assert (size.values, size.keys) == (8, 4)


@pytest.mark.parametrize("innermost", [1, [], {}])
def test_the_deepest_level_is_allowed_and_the_next_is_not(innermost):
    value = innermost
    for _ in range(MAX_DEPTH - 1):
        value = [0, value]

    assert excess_in(value) is None and not is_too_deep(value)
    assert "nested" in excess_in({"a": value}) and is_too_deep({"a": value})


async def test_nested_lists_count_twice_towards_the_limit_of_a_response(monkeypatch):
    monkeypatch.setattr(json_size, "MAX_RESPONSE_VALUES", 5000)

    assert (await measure(json.dumps([0] * 4000).encode())).fits_a_response
    assert not (await measure(json.dumps([[[[0]]]] * 1000).encode())).fits_a_response
