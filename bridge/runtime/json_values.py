"""Reads JSON that may have any shape: a value of the wrong type counts as absent."""

import json
import math
from collections.abc import Iterator

from bridge.model import Json, JsonObject
from bridge.runtime.json_text import loads, without_half_emoji


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def as_objects(value: Json) -> list[JsonObject]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_string(value: Json) -> str:
    """A scalar as JavaScript writes it. Some clients turn 5 into 5.0, so that is "5" too."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return json.dumps(value) if isinstance(value, int | float) else ""


def as_number(value: Json) -> int | float | None:
    number = parse(value) if isinstance(value, str) else value
    return number if type(number) is int or (type(number) is float and math.isfinite(number)) else None


def first_text(source: JsonObject, *keys: str) -> str:
    """The first of these properties that is not blank."""
    for key in keys:
        if text := as_string(source.get(key)).strip():
            return text
    return ""


def texts_of(source: JsonObject, *keys: str) -> list[str]:
    """All of these properties that are not blank."""
    return [text for key in keys if (text := first_text(source, key))]


def parse(text: str) -> Json:
    """Returns None unless the text is JSON."""
    try:
        return loads(without_half_emoji(text), float)
    except (ValueError, RecursionError):
        return None


def descendants(value: Json) -> Iterator[tuple[Json, int]]:
    """The value and all within it, in document order, each with the number of levels around it."""
    stack = [(value, 0)]
    while stack:
        item, depth = stack.pop()
        yield item, depth
        if isinstance(item, dict | list):
            children = item.values() if isinstance(item, dict) else item
            stack.extend((child, depth + 1) for child in reversed(children))
