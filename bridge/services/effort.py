"""Keeps costly work on JSON off the event loop, and ends work that would take too long anywhere."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from bridge.model import Json
from bridge.runtime import memory
from bridge.runtime.concurrency import ONE_STEP, Threads, breathe, in_background
from bridge.runtime.json_size import TooManyValues, is_larger, measure

T = TypeVar("T")

# A step is about 10 µs of work, such as applying one keyword of a schema to one value.
STEPS_ON_THE_LOOP = 500
MAX_STEPS = 2_000_000
PAUSE_EVERY = 500  # steps in the background
BULKY_VALUES = 2000
BULKY_BYTES = 128 * 2**10


class TooCostly(Exception):
    pass


_threads = Threads(6, for_one_caller=2)  # their own, as this work can take many seconds
_steps_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


def spend(steps: int = 1) -> None:
    """Called by work whose cost cannot be told beforehand."""
    if left := _steps_left.get():
        left[0] -= steps
        if left[0] < 0:
            raise TooCostly
        # Work in the background pauses now and then. RE2 frees the interpreter so often and so briefly that
        # the event loop's thread would otherwise neither get it nor ask for it.
        if left[0] > STEPS_ON_THE_LOOP and left[0] % PAUSE_EVERY < steps:
            time.sleep(0.0001)


async def bounded(work: Callable[[], T], *, bulky: bool) -> T:
    """Runs pure work at once if it turns out to be small, and otherwise anew in a thread.

    Raises `TooCostly` if it spends more than `MAX_STEPS`.
    """
    if not bulky:
        try:
            return _within(STEPS_ON_THE_LOOP, work)
        except TooCostly:
            pass
    return await _threads.run(lambda: _within(MAX_STEPS, work))


async def parsed(body: bytes, parse: Callable[[], T]) -> T:
    """Parses a response's JSON once its caller has room for the values. Raises ValueError or `NoRoom`."""
    if (size := await reserve_for(body)) > ONE_STEP:
        return await in_background(parse)
    await breathe(size)
    return parse()


async def reserve_for(text: bytes) -> int:
    """Waits until the caller has room for that JSON, and gives its bytes. Raises ValueError or `NoRoom`."""
    size = await measure(text)
    if not size.fits_a_response:
        raise TooManyValues
    if size.parsed > memory.SMALL:
        await memory.reserve(size.parsed, memory.PARSING_SHARE)
    return size.parsed


def is_bulky(*values: Json) -> bool:
    """Whether just walking through this JSON takes long."""
    return is_larger(values, BULKY_VALUES, BULKY_BYTES)


def _within(steps: int, work: Callable[[], T]) -> T:
    reset = _steps_left.set([steps])
    try:
        return work()
    finally:
        _steps_left.reset(reset)
