import json
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.runtime import json_text
from bridge.runtime.json_objects import read_object
from bridge.runtime.json_text import dumps, loads, parse_json

TEXT = st.text('ab",:[{}]\\\né😀', max_size=12)
SCALARS = TEXT | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none() | st.booleans()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES, st.integers(1, 6), st.integers(1, 4))
def test_json_that_is_written_and_read_in_steps_is_unchanged(value, values, items):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_VALUES_AT_ONCE", values)
        patch.setattr(json_text, "_ITEMS_AT_ONCE", items)
        patch.setattr(json_text, "_CHARACTERS_AT_ONCE", 8)

        assert dumps(value) == msgspec.json.encode(value)
        assert loads(json.dumps(value)) == value


@pytest.mark.parametrize("seed", range(5))
def test_only_half_an_emoji_is_replaced(seed):
    words = random.Random(seed).choices(["😀", "\ud83d ", " \ude00", "\\", "\\ud83d", "\n", "a"], k=30_000)
    mended = [word.replace("\ud83d", "\ufffd").replace("\ude00", "\ufffd") for word in words]

    assert parse_json(json.dumps("".join(words))) == "".join(mended)


@pytest.mark.parametrize("rows", [1, 20_000, 100_000])
async def test_an_upstreams_object_reads_the_same_at_any_size(rows):
    value = {"rows": [[1.5, "é"]] * rows}
    text = json.dumps(value).encode()

    assert await read_object(text) == await read_object(b"\xef\xbb\xbf" + text) == value
    assert await read_object(text[:-1]) is None
    assert await read_object(b"[%b]" % text) is None
