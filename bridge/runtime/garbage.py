"""When to make a full collection of garbage, which stops the process to walk every value in flight."""

import asyncio
import ctypes
import gc
import mmap
import time
from contextlib import suppress
from pathlib import Path

from bridge.runtime.memory import MIB, PROGRAM_BYTES, budget

YOUNG_OBJECTS = 20_000  # new ones, after which only those are collected
DUE_AFTER = 100  # such collections, as by Python's own rule
CALM_BYTES = 16 * MIB  # in flight, below which a full collection takes only a moment
LONGEST_PUT_OFF = 120  # seconds
GROWTH = 32 * MIB  # near the limit, this much more resident memory calls for a collection
BUSY_MARGIN = 1.12  # times the capacity; work in flight makes brief copies, which no collection would free

_NEVER = 2**31 - 1


async def collect_when_needed() -> None:
    """Waits for a calm moment, unless memory is short: a few dead connections can hold many megabytes."""
    # What outlives one young collection is nearly all a conversation's, so walking it again would be in vain.
    gc.set_threshold(YOUNG_OBJECTS, _NEVER, _NEVER)
    collected_at, least = time.monotonic(), 0
    while True:
        is_calm = budget.in_flight < CALM_BYTES
        await asyncio.sleep(1 if is_calm else 0.05)
        # Python starts no collection while as many objects are freed as made. In a flood the young ones
        # would grow to millions, and then take long to walk.
        if not is_calm:
            gc.collect(0)
        least = min(least, resident := _resident_bytes())
        is_calm = is_calm and budget.in_flight < CALM_BYTES
        allowed = PROGRAM_BYTES + budget.capacity * (1 if is_calm else BUSY_MARGIN)
        is_short = resident > max(allowed, least + GROWTH)
        is_due = gc.get_count()[1] >= DUE_AFTER
        if is_short or (is_due and (is_calm or time.monotonic() > collected_at + LONGEST_PUT_OFF)):
            gc.collect()
            with suppress(OSError, AttributeError, TypeError):  # glibc keeps freed memory until it is asked
                ctypes.CDLL(None).malloc_trim(0)
            collected_at, least = time.monotonic(), (resident := _resident_bytes())
        # Well below the limit, what the allocator keeps is there to be used again.
        budget.reconcile(resident if resident > PROGRAM_BYTES + budget.capacity * 3 // 4 else 0)


def _resident_bytes() -> int:
    """Zero on any system but Linux."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    return 0
