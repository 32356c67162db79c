"""Keeps costly work on JSON off the event loop, and ends work that would take too long anywhere."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from bridge.model import Json
from bridge.runtime import memory
from bridge.runtime.concurrency import ONE_STEP, breathe, in_background
from bridge.runtime.json_size import is_larger, measure

T = TypeVar("T")

# A step is about 10 µs of work, such as applying one keyword of a schema to one value.
STEPS_ON_THE_LOOP = 500
MAX_STEPS = 2_000_000
BULKY_VALUES = 2000
BULKY_BYTES = 128 * 2**10
# Merely freeing more would stall the event loop.
MAX_RESPONSE_VALUES = 2_500_000
MAX_RESPONSE_CONTAINERS = 750_000


class TooCostly(Exception):
    pass


_steps_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


def spend(steps: int = 1) -> None:
    """Called by work whose cost cannot be told beforehand."""
    if left := _steps_left.get():
        left[0] -= steps
        if left[0] < 0:
            raise TooCostly


async def bounded(work: Callable[[], T], *, bulky: bool) -> T:
    """Runs pure work at once if it turns out to be small, and otherwise anew in a thread.

    Raises `TooCostly` if it spends more than `MAX_STEPS`.
    """
    if not bulky:
        try:
            return _within(STEPS_ON_THE_LOOP, work)
        except TooCostly:
            pass
    return await in_background(lambda: _within(MAX_STEPS, work))


async def parsed(body: bytes, parse: Callable[[], T]) -> T:
    """Parses a response's JSON once its caller has room for the values. Raises ValueError or `NoRoom`."""
    if len(body) < memory.SLACK:
        return parse()
    size = await measure(body)
    if size.values > MAX_RESPONSE_VALUES or size.containers > MAX_RESPONSE_CONTAINERS:
        raise ValueError(
            f"it holds more than {MAX_RESPONSE_VALUES} JSON values, "
            f"or more than {MAX_RESPONSE_CONTAINERS} lists and objects"
        )
    await memory.reserve(size.parsed, memory.PARSING_SHARE)
    if size.parsed > ONE_STEP:
        return await in_background(parse)
    await breathe(size.parsed)
    return parse()


def is_bulky(*values: Json) -> bool:
    """Whether just walking through this JSON takes long."""
    return is_larger(values, BULKY_VALUES, BULKY_BYTES)


def _within(steps: int, work: Callable[[], T]) -> T:
    reset = _steps_left.set([steps])
    try:
        return work()
    finally:
        _steps_left.reset(reset)
