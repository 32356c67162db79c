"""Reads and writes JSON text of any length.

No thread can take over from a function that is written in C, so a long text is never left to one such call.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Literal

from msgspec import to_builtins
from msgspec.json import decode, encode

from bridge.model import Json
from bridge.runtime.json_size import MAX_DEPTH, excess_in, is_larger, punctuation

# What one call may take on, which is a few milliseconds of work.
_VALUES_AT_ONCE = 30_000
_CHARACTERS_AT_ONCE = 2**18
_ITEMS_AT_ONCE = 1000

# The group is a run of text that is fine as it is, which includes both halves of an emoji together.
_HALF_EMOJI = re.compile(
    r"((?:[^\\]++|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\(?!u[dD][89a-fA-F]).){1,10000}+)|\\u[dD][89a-fA-F].."
)


def without_half_emoji(text: str) -> str:
    """JSON can hold text that was cut inside an emoji, but UTF-8 cannot. That half becomes U+FFFD.

    A question mark in its place would make an answer read as a question.
    """
    return _HALF_EMOJI.sub(lambda found: found[1] or r"\ufffd", text) if "\\" in text else text


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is out of range")
    return number


def loads(text: str, number: Callable[[str], float] = _finite) -> Json:
    """Raises ValueError or RecursionError, which quote none of the text."""
    options: Json = {"strict": False, "parse_float": number, "parse_constant": number}
    if len(text) <= 2 * _VALUES_AT_ONCE:
        return json.loads(text, **options)
    # Threads can switch in these hooks, which run after each object and each number.
    decoder: Json = json.JSONDecoder(object_hook=lambda each: each, parse_int=_integer, **options)
    if _has_long_stretches(text):  # then only the much slower scanner that is written in Python will do
        decoder.object_pairs_hook = lambda pairs: {name: value for name, value in pairs}  # noqa: C416
        decoder.scan_once = py_make_scanner(decoder)
    return decoder.decode(text)


def _has_long_stretches(text: str) -> bool:
    """Whether many values go by without an object among them, or the text is mostly long strings."""
    blocks = list(punctuation(text))
    between_objects = sum([len(marks) for marks in blocks if b"{" not in marks])
    return between_objects > 2 * _VALUES_AT_ONCE or len(text) > 100 * sum(map(len, blocks))


def _integer(digits: str) -> int:
    """`int` itself is written in C."""
    return int(digits)


def parse_json(text: str) -> Json:
    """The value, if it can be a task's result. Raises a ValueError that says why not."""
    try:
        data = loads(without_half_emoji(text))
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    if problem := excess_in(data):
        raise ValueError(f"it {problem}")
    return data


def encode_leniently(value: object, order: Literal["sorted"] | None = None) -> bytes:
    """In one call. Replaces each character that UTF-8 cannot hold."""
    try:
        return encode(value, order=order)
    except UnicodeEncodeError:
        plain = to_builtins(value, order=order, enc_hook=decode)  # the hook is for text that is JSON already
        return without_half_emoji(json.dumps(plain)).encode()


def dumps(value: Json, write: Callable[[Json], bytes] = encode_leniently) -> bytes:
    return b"".join(_pieces(value, write))


def _pieces(value: Json, write: Callable[[Json], bytes]) -> Iterator[bytes]:
    if (kind := type(value)) not in (dict, list) or not is_long(value):
        yield write(value)
        return
    brackets, items = write(kind()), iter(value.items() if kind is dict else value)
    separator = brackets[:1]
    while some := kind(islice(items, _ITEMS_AT_ONCE)):
        if not is_long(some):
            yield separator + write(some)[1:-1]
            separator = b","
            continue
        for name, item in some.items() if isinstance(some, dict) else enumerate(some):
            yield separator + write(name) + b":" if kind is dict else separator
            yield from _pieces(item, write)
            separator = b","
    yield brackets[1:]


def is_long(value: Json) -> bool:
    """Whether it is too much for one call, and so for the event loop."""
    return is_larger([value], _VALUES_AT_ONCE, _CHARACTERS_AT_ONCE)
