"""The process's one memory budget, and the rule by which callers share it.

Whatever grows with the load is counted against the caller that it is held for: requests being read, parsed
values, running turns, stored tasks, replies being written and pushes that wait. One caller may use at most
75% of what the others are not using, so there is always room left for the next.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

from bridge.model import LimitReached

MIB = 2**20
DEFAULT_LIMIT_MIB = 900
PROGRAM_BYTES = 130 * MIB  # the interpreter and the libraries, which measure 93 MiB without the extras
# The rest of the limit is for what cannot be counted: brief copies, and the allocator's own waste.
COUNTED_FRACTION = 0.75
SMALL = 2**16  # bytes that a request may hold even when its caller's share is used up
SLACK = 2**13  # bytes by which an account may change before the budget hears of it

# A caller may hold this many times what is still free. Work that is further along may take more, so that
# what has been begun can be finished.
READING_SHARE = 1.5  # to begin reading a response of megabytes
SHARE = 3  # for new work, which makes it 75% of what the other callers leave
QUEUED_SHARE = 6  # to start a turn that was taken earlier
OVERDRAFT = 9  # for what cannot be put off, such as bytes that are arriving
PARSING_SHARE = 12  # to parse what has been read, which makes room for the turns that wait to read

RESERVE = 0.1  # of the capacity, and beyond it: for small requests of callers who hold less than LITTLE
LITTLE = 8 * MIB
TLS_BYTES = 36_000  # measured for one connection
NOBODY = ""  # whom connections are counted against
LONGEST_WAIT = 10  # seconds for which a turn waits for room, if none of its caller's turns gets any
WAITER_BYTES = 2**10  # for the wait itself

_NO_ROOM = (
    "This caller's share of the bridge's memory is in use. Repeat the request unchanged in a moment: "
    "a message that was taken after all will not run twice."
)


class NoRoom(Exception):
    """What an upstream sends does not fit into its caller's share."""


class Tally:
    """How much of something each caller holds, and all of them together."""

    def __init__(self, part_of: "Tally | None" = None) -> None:
        self.total = 0
        self._held: dict[str, int] = {}
        self._part_of = part_of

    def __getitem__(self, caller: str) -> int:
        return self._held.get(caller, 0)

    def add(self, caller: str, amount: int) -> None:
        """A caller who then holds nothing is forgotten, so that those who have left take no room."""
        self.total += amount
        if held := self._held.pop(caller, 0) + amount:
            self._held[caller] = held
        if self._part_of:
            self._part_of.add(caller, amount)

    def clear(self) -> None:
        for caller, held in list(self._held.items()):
            self.add(caller, -held)

    def fits(self, caller: str, amount: int, capacity: int) -> bool:
        return within_share(self[caller] + amount, self.total + amount, capacity)

    def heaviest(self, count: int | None = None) -> list[str]:
        return [caller for caller, _ in Counter(self._held).most_common(count)]


def within_share(held: int, total: int, capacity: int, share: float = SHARE) -> bool:
    return held < share * (capacity - total)


class MemoryBudget:
    """Promises that the process stays within its limit, by refusing the callers who hold the most."""

    def __init__(self) -> None:
        self.held = Tally()
        self.requests = Tally(part_of=self.held)
        self.runners = Tally(part_of=self.held)
        # Each frees something that is not urgently needed, for that caller's sake, and says whether it could.
        self.reclaimers: list[Callable[[str], bool]] = []
        self._waiting = Tally(part_of=self.held)
        self._served_at: dict[str, float] = {}  # when a turn of each caller that waits last got room
        self._unexplained = 0
        self.set_limit(DEFAULT_LIMIT_MIB)

    def set_limit(self, mib: int) -> None:
        self.capacity = int((mib * MIB - PROGRAM_BYTES) * COUNTED_FRACTION)

    def make_room(self, caller: str, size: int, counting: Tally | None = None, share: float = SHARE) -> bool:
        """`counting` is what counts against the caller, if not all that it holds."""
        if 2 * (self.held.total + size) < self.capacity:  # then nobody holds as much as is free
            return True
        own = counting or self.held
        while not within_share(own[caller] + size, self.held.total + size, self.capacity, share):
            if not any(reclaim(caller) for reclaim in self.reclaimers):
                return False
        return True

    def reconcile(self, resident: int) -> None:
        """Takes memory that the process really uses, but that nothing accounts for, out of the capacity."""
        counted = self.held.total - self._unexplained
        usual = PROGRAM_BYTES + counted + self.capacity // 8
        unexplained = min(max(0, resident - usual), self.capacity // 2)
        self.held.add(NOBODY, unexplained - self._unexplained)
        self._unexplained = unexplained

    @property
    def in_flight(self) -> int:
        return self.requests.total + self.runners.total

    @property
    def has_reserve(self) -> bool:
        return self.held.total < self.capacity * (1 + RESERVE)

    async def wait_for_room(self, caller: str, size: int, share: float, meanwhile: int) -> None:
        """Raises `NoRoom` if the caller's turns have stopped getting any, or too many of them wait."""
        if self.make_room(caller, size, share=share):
            return
        is_crowded = self._waiting[caller] > self.capacity // 5
        if meanwhile and (is_crowded or not self.make_room(caller, meanwhile, share=OVERDRAFT)):
            raise NoRoom
        began = time.monotonic()
        self._waiting.add(caller, held := WAITER_BYTES + meanwhile)
        try:
            while not self.make_room(caller, size, share=share):
                await asyncio.sleep(0.05)
                # Time is checked first. Otherwise the room left by those who give up would let one more turn
                # through, and all the rest would begin to wait anew.
                if time.monotonic() > max(began, self._served_at.get(caller, 0)) + LONGEST_WAIT:
                    raise NoRoom
            self._served_at[caller] = time.monotonic()
        finally:
            self._waiting.add(caller, -held)
            if not self._waiting[caller]:
                self._served_at.pop(caller, None)


budget = MemoryBudget()


class Account:
    """The memory that one request, or one context's runner, holds for its caller until it is closed."""

    __slots__ = ("_booked", "_is_open", "_on_overdraft", "_pending", "_tally", "caller", "size")

    def __init__(self, caller: str, on_overdraft: Callable[[], None] | None = None) -> None:
        """Only a runner's account has `on_overdraft`."""
        self.size = 0
        self._booked = 0  # the size as the budget knows it
        self._pending = 0  # bytes that have been charged, but are not yet in the size
        self._tally = budget.runners if on_overdraft else budget.requests
        self.caller = caller
        self._on_overdraft = on_overdraft
        self._is_open = True

    def admit(self, size: int) -> None:
        """Counts new work, or raises `LimitReached` if the caller's share is used up."""
        self._take(size, budget.held, SHARE)

    def require(self, size: int) -> None:
        """Counts a request or a reply. A caller's turns and results never keep it from fetching them."""
        self._take(size, budget.requests, SHARE if self.size + size > SMALL else OVERDRAFT)

    async def reserve(self, size: int, share: float, meanwhile: int = 0) -> None:
        """Counts memory that is about to be used, once there is room for it within that share.

        `meanwhile` is what may pile up uncounted during the wait.
        """
        await budget.wait_for_room(self.caller, size, share, meanwhile)
        self.resize(self.size + size)
        self._pending = -size  # what is charged next has been counted

    def charge(self, size: int) -> bool:
        """Counts what has arrived. Well past the share, it tells the owner to let go, and returns False."""
        self._pending += size
        if (due := self._pending) > SMALL // 2:
            is_heavy = self.size + due > 4 * SMALL or budget.held[self.caller] > LITTLE
            if self._on_overdraft and is_heavy and not budget.make_room(self.caller, due, share=OVERDRAFT):
                self._on_overdraft()
                return False
            self.resize(self.size + due)
        return True

    def resize(self, size: int) -> None:
        self.size, self._pending = size, 0
        if self._is_open and abs(size - self._booked) > SLACK:
            self._tally.add(self.caller, size - self._booked)
            self._booked = size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._booked:
            self._tally.add(self.caller, -self._booked)
        self._booked, self._is_open, self._on_overdraft = 0, False, None

    def _take(self, size: int, counting: Tally, share: float) -> None:
        if not (
            budget.make_room(self.caller, size, counting, share)
            or (self.size + size <= SMALL and counting[self.caller] < LITTLE and budget.has_reserve)
        ):
            raise LimitReached(_NO_ROOM, 5)
        self.resize(self.size + size)


# The account of the runner on whose behalf an upstream is being read, if there is one.
current_account: ContextVar[Account | None] = ContextVar("current_account", default=None)


def current_caller() -> str:
    account = current_account.get()
    return account.caller if account else NOBODY


def charge(size: int) -> bool:
    account = current_account.get()
    return not account or account.charge(size)


async def reserve(size: int, share: float, meanwhile: int = 0) -> None:
    if account := current_account.get():
        await account.reserve(size, share, meanwhile)


@contextmanager
def briefly() -> Iterator[None]:
    """For a step that keeps next to nothing of what it reads, so that many such steps do not add up."""
    account = current_account.get()
    before = account.size if account else 0
    try:
        yield
    finally:
        if account:
            account.resize(min(before, account.size))
