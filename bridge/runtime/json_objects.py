"""Reads the JSON objects that an upstream sends."""

from contextlib import suppress

from msgspec.json import decode

from bridge.model import Json, JsonObject
from bridge.runtime import memory
from bridge.runtime.concurrency import LIGHT, ONE_STEP, breathe, in_background
from bridge.runtime.json_size import measure
from bridge.runtime.json_values import parse


async def read_object(data: bytes | bytearray) -> JsonObject | None:
    """Like `parse_object`, for a text that may be long. It is counted against the running turn.

    It is also None if that turn has no room for it, which ends the turn. Too many values never find room.
    """
    size = await measure(data)
    has_room = memory.charge(size.parsed if size.fits_a_response else memory.budget.capacity)
    if not has_room and len(data) > memory.SMALL:
        return None
    if size.parsed > ONE_STEP:
        return await in_background(lambda: _as_object(_leniently(data)))
    if size.parsed > LIGHT:
        await breathe(size.parsed)
    return parse_object(data)


def parse_object(data: bytes | bytearray) -> JsonObject | None:
    """None for anything but a JSON object, such as an empty keep-alive or a proxy's error page."""
    try:
        return _as_object(decode(data))
    except (ValueError, RecursionError):
        return _as_object(_leniently(data))


def _leniently(data: bytes | bytearray) -> Json:
    with suppress(UnicodeDecodeError):
        return parse(data.decode("utf-8-sig"))
    return None


def _as_object(value: Json) -> JsonObject | None:
    return value if isinstance(value, dict) else None
