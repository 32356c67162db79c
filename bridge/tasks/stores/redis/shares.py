"""Each caller's share of Redis' memory, so that one caller cannot fill it and stop the others.

Redis cannot say whose its bytes are. What a caller has written within the retention time is an upper bound
on what it holds, and that is good enough to tell the caller who is filling it from the rest.
"""

import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from redis.exceptions import ResponseError

from bridge.model import LimitReached
from bridge.runtime.memory import Tally, within_share
from bridge.tasks.stores.redis.connection import WRITTEN, Command

HEAVIEST = 50  # callers whose writes are read back; the others hold too little to matter
FRESH_COPIES = 2  # a large value that has just been written also fills the buffer of its connection


class MemoryShares:
    def __init__(self, redis: Any, retention: float) -> None:
        self._redis = redis
        self._retention = retention
        self._capacity = self._used = 0  # bytes, as last sampled; no capacity means that it is unknown
        self._written: Counter[str] = Counter()
        # What this replica has admitted since the last sample but one, as that may not have been written yet.
        self._admitted = deque([Tally(), Tally()], maxlen=2)

    def make_room(self, caller: str, size: int) -> None:
        """A caller who holds under 2% is never refused here, but only by a Redis that is really full."""
        size *= FRESH_COPIES
        held = min(self._written[caller], self._used) + sum(each[caller] for each in self._admitted) + size
        used = self._used + sum(each.total for each in self._admitted) + size
        if 0 < self._capacity < 50 * held and not within_share(held, used, self._capacity):
            raise LimitReached("This caller's share of the task store is full.", 30)
        self._admitted[-1].add(caller, size)

    def count(self, caller: str, size: int) -> Iterator[Command]:
        """The commands that go with a commit."""
        key = self._key(periods_ago=0)
        yield "ZINCRBY", key, size, caller
        yield "PEXPIRE", key, int(2000 * self._retention)

    def forget(self, caller: str) -> Iterator[Command]:
        return (("ZREM", self._key(periods_ago), caller) for periods_ago in (0, 1))

    async def sample(self) -> None:
        reads = self._redis.pipeline(transaction=False).info("memory")
        for periods_ago in (0, 1):
            reads.zrevrange(self._key(periods_ago), 0, HEAVIEST, withscores=True)
        with suppress(ResponseError):  # some hosts do not allow INFO
            memory, current, previous = await reads.execute()
            self._capacity = memory.get("maxmemory") or memory.get("total_system_memory", 0)
            self._used = memory["used_memory"]
            # Of the previous period's writes, this fraction has not expired yet.
            left = 1 - time.time() % self._retention / self._retention
            self._written = Counter({caller.decode(): int(size) for caller, size in current})
            self._written.update({caller.decode(): int(size * left) for caller, size in previous})
        self._admitted.append(Tally())

    def _key(self, periods_ago: int) -> str:
        return f"{WRITTEN}{int(time.time() // self._retention) - periods_ago}"
