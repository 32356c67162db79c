"""How deep and how large JSON from outside may be, and how much memory it takes once it is parsed."""

import math
from collections.abc import Iterable, Iterator

from bridge.model import Json, Record
from bridge.runtime.concurrency import breathe

MAX_DEPTH = 64  # much deeper, and a value could be stored but not read back
MAX_VALUES = 500_000  # in one document; more take too long to parse in one go
# The time to write an integer grows with the square of its length, so only a few may be very long.
LONG_INTEGER_BITS = 256
MAX_LONG_DIGITS = 100_000  # of all such integers in one document

# In a response, or in a text that is read as JSON. Merely freeing more would stall the event loop.
MAX_RESPONSE_VALUES = 2_500_000

BYTES_PER_VALUE = 100
_SHORT = 4096  # bytes of a text that is not worth counting
_BLOCK = 2**16
_MARKS = b'",:[{'
_NOT_MARKS = bytes(set(range(256)) - set(_MARKS))


class TooManyValues(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it holds more than {MAX_RESPONSE_VALUES} JSON values")


def excess_in(value: Json, most_values: float = math.inf) -> str | None:
    """Why the value cannot be stored and passed on cheaply, as the end of a sentence. None if it can."""
    values, digits = 0, 0.0
    level: list[Json] = [[value]]  # the lists and objects at one depth
    for _ in range(MAX_DEPTH):
        outer, level = level, []
        for container in outer:
            if (values := values + len(container)) > most_values:
                return f"holds more than {most_values} JSON values"
            for item in container.values() if type(container) is dict else container:
                if (kind := type(item)) is dict or kind is list:
                    level.append(item)
                elif kind is int and item.bit_length() > LONG_INTEGER_BITS:
                    digits += math.log10(abs(item))
                elif kind is float and not math.isfinite(item):
                    return "holds a number too large to represent"
        if digits > MAX_LONG_DIGITS:
            return f"holds very long integers with more than {MAX_LONG_DIGITS} digits in all"
        if not any(level):
            return None
    return f"is nested more than {MAX_DEPTH} levels deep"


def is_too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        outer, level = level, []
        for item in outer:
            if (kind := type(item)) is dict or kind is list:
                level += item.values() if kind is dict else item
    return bool(level)


def is_larger(values: Iterable[Json], most_values: int, most_characters: int) -> bool:
    """Finding out takes no longer than walking that many values."""
    found, characters = list(values), 0
    for value in found:
        if (kind := type(value)) is str:
            characters += len(value)
        elif kind is dict or kind is list:
            if len(found) + len(value) > most_values:
                return True
            found += value.values() if kind is dict else value
    return characters > most_characters


class Size(Record, frozen=True):
    parsed: int  # bytes of memory that the text takes together with its value
    values: int = 0  # a list or an object that is empty counts twice
    keys: int = 0  # of all objects together
    fits_a_response: bool = True


async def measure(data: bytes | bytearray) -> Size:
    """About how much a JSON text holds, found without parsing it."""
    if len(data) < _SHORT:
        return Size(8 * len(data))
    commas = keys = containers = 0
    for marks in punctuation(data):
        commas, keys = commas + marks.count(b","), keys + marks.count(b":")
        containers += marks.count(b"[") + marks.count(b"{")
        await breathe(min(len(data), _BLOCK))
    values = commas + containers
    # A list or an object takes twice as long to free as another value.
    fits = max(values, 2 * containers) <= MAX_RESPONSE_VALUES
    # One character outside Latin-1 makes Python use up to four bytes for each in that string.
    return Size(len(data) * (2 if data.isascii() else 5) + BYTES_PER_VALUE * values, values, keys, fits)


def punctuation(text: str | bytes | bytearray) -> Iterator[bytes]:
    """The commas, colons and opening brackets outside strings, for one block of a JSON text at a time."""
    in_string = in_escape = False
    for start in range(0, len(text), _BLOCK):
        piece = text[start + in_escape : start + _BLOCK]
        block = piece.encode(errors="replace") if isinstance(piece, str) else piece
        if b"\\" in block:
            block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        elif in_string and b'"' not in block:  # such as a file's Base64
            in_escape = False
            continue
        in_escape = block.endswith(b"\\")
        # Once the escaped quotes are gone, every second piece between quotes lies outside a string.
        pieces = block.translate(None, _NOT_MARKS).replace(b'""', b"").split(b'"')
        yield b"".join(pieces[in_string::2])
        in_string ^= len(pieces) % 2 == 0
