"""Sharing the event loop fairly: many calls a few at a time, and heavy work a step at a time."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from bridge.runtime.memory import current_caller

T = TypeVar("T")

AT_ONCE = 20
LIGHT = 2**14  # bytes of data on which one step is no more work than a plain request
HEAVY = 2**19  # and on which it takes long enough to hold other callers up
ONE_STEP = 2**22  # the most that JSON may take once it is parsed, for that to be done in one step


class _Lane:
    """Steps of about the same size. They go in order, `HEAVY` bytes at a time, with a pause in between."""

    def __init__(self) -> None:
        self._spent = 0  # bytes, since the last pause
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()
        self._admitting: asyncio.Task[None] | None = None

    async def enter(self, size: int) -> None:
        if not self._admitting and self._spent + size <= HEAVY:
            self._spent += size
            return
        self._waiting.append((admitted := asyncio.get_running_loop().create_future(), size))
        self._admitting = self._admitting or asyncio.create_task(self._admit_in_order())
        await admitted

    async def _admit_in_order(self) -> None:
        while self._waiting:
            await asyncio.sleep(0.002)
            self._spent = 0
            while self._waiting and self._spent < HEAVY:
                admitted, size = self._waiting.popleft()
                if not admitted.cancelled():
                    admitted.set_result(None)
                    self._spent += size
            await asyncio.sleep(0)  # the pause begins once those steps have run
        self._admitting = None


_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, defaultdict[int, _Lane]] = WeakKeyDictionary()


async def breathe(size: int) -> None:
    """Call before a step of work on that many bytes, so that many such steps never run in one stretch.

    Light work gets its turn between them, and a step never queues behind much larger ones.
    """
    if size > LIGHT:
        lanes = _lanes.setdefault(asyncio.get_running_loop(), defaultdict(_Lane))
        await lanes[min(size, 4 * HEAVY).bit_length() // 3].enter(size)


class Threads:
    """Runs long work in Python. One caller gets only some of the threads, however much it has to do."""

    def __init__(self, count: int, for_one_caller: int) -> None:
        self._pool = ThreadPoolExecutor(count, "background")
        self._for_one_caller = for_one_caller
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, work: Callable[[], T]) -> T:
        slots = self._slots.setdefault(current_caller(), asyncio.Semaphore(self._for_one_caller))
        loop = asyncio.get_running_loop()

        def free_slot(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(slots.release)

        await slots.acquire()
        job = self._pool.submit(work)
        job.add_done_callback(free_slot)  # a thread runs on after its turn is canceled
        return await asyncio.wrap_future(job)


# For work that ends within a few seconds, such as parsing. Each busy thread slows the loop down.
in_background = Threads(2, for_one_caller=1).run


class TaskSet(set[asyncio.Task[None]]):
    """Holds each task until it has ended, as the event loop itself keeps only a weak reference."""

    def start(self, work: Awaitable[None]) -> asyncio.Task[None]:
        self.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.discard)
        return task


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def cancel_all(tasks: Iterable[asyncio.Task[Any] | None]) -> None:
    """Returns once all have ended. It repeats the cancel, which `wait_for` in Python 3.11 can swallow."""
    running = set(filter(None, tasks))
    while running:
        for task in running:
            task.cancel()
        _, running = await asyncio.wait(running, timeout=1.5)


async def several_at_once(calls: Iterator[Awaitable[None]]) -> None:
    """Raises the first failure once the other calls have ended."""

    async def work() -> None:
        for call in calls:
            await call

    for result in await asyncio.gather(*(work() for _ in range(AT_ONCE)), return_exceptions=True):
        if result:
            raise result
