"""Reads the JSON objects that an upstream sends."""

from contextlib import suppress

from msgspec.json import decode

from bridge.model import JsonObject
from bridge.runtime import memory
from bridge.runtime.concurrency import LIGHT, ONE_STEP, breathe, in_background
from bridge.runtime.json_size import TooManyValues, measure
from bridge.runtime.json_values import parse


async def read_object(data: bytes | bytearray) -> JsonObject | None:
    """Like `parse_object`, for a text that may be long. It is counted against the running turn.

    It is also None if that turn has no room for it, which ends the turn. Raises `TooManyValues`.
    """
    size = await measure(data)
    if not size.fits_a_response:
        raise TooManyValues
    if not memory.charge(size.parsed) and len(data) > memory.SMALL:
        return None
    if size.parsed > ONE_STEP:
        return await in_background(lambda: _parse_leniently(data))
    if size.parsed > LIGHT:
        await breathe(size.parsed)
    return parse_object(data)


def parse_object(data: bytes | bytearray) -> JsonObject | None:
    """None for anything but a JSON object, such as an empty keep-alive or a proxy's error page."""
    try:
        value = decode(data)
    except (ValueError, RecursionError):
        return _parse_leniently(data)
    return value if isinstance(value, dict) else None


def _parse_leniently(data: bytes | bytearray) -> JsonObject | None:
    """It also lets other threads run meanwhile."""
    with suppress(UnicodeDecodeError):
        if isinstance(value := parse(data.decode("utf-8-sig")), dict):
            return value
    return None
