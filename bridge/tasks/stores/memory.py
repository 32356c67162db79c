"""The default store. Records rest as bytes: their size is exact, and the garbage collector skips them."""

import asyncio
import time
from bisect import bisect_left, insort
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from cachetools import TTLCache
from msgspec import Struct

from bridge.model import RUNNING, LimitReached, Message, State, Task
from bridge.runtime.concurrency import LIGHT, breathe
from bridge.runtime.json_text import encode_leniently
from bridge.runtime.memory import MIB, Tally, budget
from bridge.tasks.agent import SharedCache
from bridge.tasks.records import (
    Change,
    Context,
    ContextKey,
    Scope,
    Transaction,
    decode_context,
    decode_message,
    decode_task,
    encode,
)
from bridge.tasks.settings import StoreSettings
from bridge.tasks.stores import (
    USAGE_DAYS,
    Conflict,
    Listener,
    Usage,
    day_name,
    day_number,
    listing,
    quota_used_up,
)
from bridge.tasks.stores.listing import Page, Query

FRESH_FOR = 300  # seconds in which a result is never dropped for room
SWEEP_EVERY = 10
_OVERHEAD = 600  # measured bytes of keys, links and index entries that go with a record
_NO_LOCK = nullcontext()  # only the reading of a large task awaits, so changes seldom conflict


class _Entry(Struct, gc=False):
    data: bytes
    written_at: float
    is_active: bool  # a running task, a leased context or a queued message, none of which may be dropped
    version: int = 0  # of a context
    summary: bytes = b""  # of a large task
    listed_as: tuple[str, State, str] | None = None  # a task's index entry, state and context


class _Records:
    """One scope's tasks, contexts, messages and receipts, under keys that start with t, c, m and r."""

    def __init__(self, on_resize: Callable[[int], None]) -> None:
        self.size = 0
        self.active: dict[str, _Entry] = {}
        self.resting: OrderedDict[str, _Entry] = OrderedDict()  # all others, oldest first
        self.indexes: dict[str, list[str]] = {}  # of the resting tasks
        # Contexts in the middle of a turn, when they hardly grow. Their older records stand for their size.
        self.busy: dict[str, Context] = {}
        self._on_resize = on_resize

    def get(self, key: str) -> _Entry | None:
        return self.active.get(key) or self.resting.get(key)

    def write(self, entries: dict[str, _Entry | None]) -> None:
        """None deletes a record."""
        growth = 0
        for key, entry in entries.items():
            if old := self.active.pop(key, None) or self.resting.pop(key, None):
                growth -= len(old.data) + len(old.summary) + _OVERHEAD
                if old.listed_as and not old.is_active:
                    self._unindex(*old.listed_as)
            if entry:
                growth += len(entry.data) + len(entry.summary) + _OVERHEAD
                (self.active if entry.is_active else self.resting)[key] = entry
                if entry.listed_as and not entry.is_active:
                    self._index(*entry.listed_as)
        self.size += growth
        self._on_resize(growth)

    def drop_oldest(self, written_before: float) -> bool:
        for key, entry in self.resting.items():
            if entry.written_at <= written_before:
                self.write({key: None})
                return True
            break
        return False

    def index(self, name: str) -> list[str]:
        """Running tasks change state too often to be worth indexing, so they are added here."""
        running = [
            listed[0]
            for entry in self.active.values()
            if (listed := entry.listed_as) and name in listing.indexes(*listed[1:])
        ]
        resting = self.indexes.get(name, [])
        return sorted(resting + running) if running else resting

    def _index(self, position: str, state: State, context_id: str) -> None:
        for name in listing.indexes(state, context_id):
            entries = self.indexes.setdefault(name, [])
            if entries and position < entries[-1]:
                insort(entries, position)
            else:
                entries.append(position)

    def _unindex(self, position: str, state: State, context_id: str) -> None:
        for name in listing.indexes(state, context_id):
            entries = self.indexes[name]
            del entries[bisect_left(entries, position)]
            if not entries:
                del self.indexes[name]


class MemoryStore:
    """Keeps everything in this process, within `store.memory_mib`."""

    replica = "memory"
    durable = False

    def __init__(self, settings: StoreSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self.listeners: dict[str, Listener] = {}
        self._held = Tally(part_of=budget.held)  # bytes
        self._retention = settings.retention
        self._capacity = settings.memory_mib * MIB
        self._clock = clock
        self._scopes: dict[Scope, _Records] = {}
        self._caches: dict[str, SharedCache] = {}
        self._usage: dict[int, Counter[Scope]] = {}  # by day
        self._minutes: TTLCache[Scope, list[Any]] = TTLCache(100_000, 60, clock)
        self._next_sweep: asyncio.TimerHandle | None = None

    @property
    def size(self) -> int:
        return self._held.total

    async def open(self) -> None:
        self._sweep()
        budget.reclaimers.append(self._reclaim)

    async def close(self) -> None:
        if self._next_sweep:
            self._next_sweep.cancel()
            budget.reclaimers.remove(self._reclaim)
        self._scopes.clear()
        self._held.clear()

    async def ping(self) -> None:
        pass

    async def probe(self) -> str:
        return "in memory, so tasks end with the process"

    async def task(self, scope: Scope, task_id: str) -> Task | None:
        entry = self._get(scope, "t" + task_id)
        if entry and len(entry.data) > LIGHT:
            await breathe(len(entry.data))
            entry = self._get(scope, "t" + task_id)
        return decode_task(entry.data) if entry else None

    async def page(self, scope: Scope, query: Query) -> Page:
        if not (records := self._scopes.get(scope)):
            return Page([], 0, "")
        self._expire(records)
        index = records.index(query.index)
        oldest = bisect_left(index, listing.moment(query.since_ms))
        end = bisect_left(index, query.cursor or listing.NEWEST)
        entries = index[max(oldest, end - query.size) : end][::-1]
        found = filter(None, (records.get("t" + listing.task_id(entry)) for entry in entries))
        stored = (each.data if query.with_artifacts else each.summary or each.data for each in found)
        total, tasks = len(index) - oldest, await listing.decode_page(stored, decode_task)
        cursor = entries[len(tasks) - 1] if end - len(tasks) > oldest else ""
        return Page(list(filter(None, tasks)), total, cursor)

    async def context(self, key: ContextKey) -> Context:
        if (records := self._scopes.get(key.scope)) and (busy := records.busy.get(key.id)):
            return busy
        entry = self._get(key.scope, "c" + key.id)
        return decode_context(entry.data) if entry else Context(key)

    async def message(self, key: ContextKey, turn_id: str) -> Message | None:
        entry = self._get(key.scope, "m" + turn_id)
        return decode_message(entry.data) if entry else None

    async def receipt(self, scope: Scope, fingerprint: str) -> str | None:
        entry = self._get(scope, "r" + fingerprint)
        return entry.data.decode() if entry else None

    def lock(self, key: ContextKey) -> AbstractAsyncContextManager[None]:
        return _NO_LOCK

    async def commit(self, tx: Transaction) -> None:
        context, (scope, context_id) = tx.context, tx.context.key
        records, key = self._scopes.get(scope), "c" + context_id
        stored = records and (records.busy.get(context_id) or self._get(scope, key))
        if (stored.version if stored else 0) != tx.basis or (
            tx.receipt and await self.receipt(scope, tx.receipt.fingerprint) != tx.receipt.replaces
        ):
            raise Conflict
        now, is_busy = self._clock(), context.queue and not tx.ends_a_turn
        # Everything is encoded first, so that a failure writes nothing.
        entries = _entries_of(tx, now)
        if not is_busy:
            entries[key] = _Entry(encode_leniently(context), now, bool(context.lease), context.version)
        if tx.turns_used:
            self._count_turns(scope, tx)
        records = records or self._add_scope(scope)
        if is_busy:
            records.busy[context_id] = context
        else:
            records.busy.pop(context_id, None)
        if entries:
            records.write(entries)
        for task in tx.changed.values():
            self.listeners[scope.agent].task_changed(scope, Change(tx.tasks.get(task.id), task), True)

    def make_room(self, scope: Scope, size: int) -> None:
        while not self._held.fits(scope.caller, size, self._capacity):
            if not self._reclaim(scope.caller):
                raise LimitReached("The task store is full of running tasks and fresh results.", 30)

    async def may_push(self, scope: Scope, task: Task) -> bool:
        return scope in self._scopes  # unless the caller has been erased

    async def pushed(self, scope: Scope, task: Task) -> None:
        pass

    async def count_request(self, scope: Scope) -> tuple[int, float]:
        now = self._clock()
        minute = self._minutes.setdefault(scope, [0, now + 60])
        minute[0] += 1
        return minute[0], minute[1] - now

    async def cache(self, agent_id: str) -> SharedCache:
        return self._caches.setdefault(agent_id, SharedCache())

    async def usage(self) -> list[Usage]:
        return [Usage(day_name(day), *row) for day, turns in self._usage.items() for row in (+turns).items()]

    async def find_task(self, task_id: str) -> tuple[Scope, Task] | None:
        for scope in self._scopes:
            if task := await self.task(scope, task_id):
                return scope, task
        return None

    async def erase(self, caller: str) -> int:
        erased = [self._scopes.pop(scope) for scope in list(self._scopes) if scope.caller == caller]
        self._held.add(caller, -self._held[caller])
        for turns in self._usage.values():
            for scope in [scope for scope in turns if scope.caller == caller]:
                del turns[scope]
        for listener in list(self.listeners.values()):
            await listener.catch_up(())
        return sum(len(records.index("/")) for records in erased)

    def _get(self, scope: Scope, key: str) -> _Entry | None:
        if not (records := self._scopes.get(scope)):
            return None
        if entry := records.active.get(key):
            return entry
        entry = records.resting.get(key)
        return entry if entry and self._clock() - entry.written_at < self._retention else None

    def _add_scope(self, scope: Scope) -> _Records:
        records = self._scopes[scope] = _Records(partial(self._held.add, scope.caller))
        return records

    def _count_turns(self, scope: Scope, tx: Transaction) -> None:
        if (day := day_number(tx.now)) not in self._usage:
            self._usage = {old: turns for old, turns in self._usage.items() if old > day - USAGE_DAYS}
            self._usage[day] = Counter()
        turns = self._usage[day]
        if tx.quota is not None and tx.turns_used > 0 and turns[scope] >= tx.quota:
            raise quota_used_up(tx)
        turns[scope] += tx.turns_used

    def _reclaim(self, caller: str) -> bool:
        # A caller that holds much makes room from its own records, so that it cannot push out the others'.
        holds_much = budget.held[caller] > min(budget.capacity, self._capacity) / 4
        return any(map(self._drop_oldest, [caller] if holds_much else self._held.heaviest(20)))

    def _drop_oldest(self, caller: str) -> bool:
        scopes = filter(None, (self._scopes.get(Scope(agent, caller)) for agent in self.listeners))
        stale = self._clock() - FRESH_FOR
        return any(records.drop_oldest(stale) for records in sorted(scopes, key=lambda each: -each.size))

    def _expire(self, records: _Records) -> None:
        expired = self._clock() - self._retention
        while records.drop_oldest(expired):
            pass

    def _sweep(self) -> None:
        for scope, records in list(self._scopes.items()):
            self._expire(records)
            if not (records.size or records.busy):
                del self._scopes[scope]
        self._next_sweep = asyncio.get_running_loop().call_later(SWEEP_EVERY, self._sweep)


def _entries_of(tx: Transaction, now: float) -> dict[str, _Entry | None]:
    """For the transaction's tasks, messages and receipt."""
    entries: dict[str, _Entry | None] = {}
    for task in tx.changed.values():
        data, state = encode(task), task.status.state
        summary, listed_as = listing.summary(task, data), (listing.entry(task), state, task.context_id)
        entries["t" + task.id] = _Entry(data, now, state in RUNNING, 0, summary, listed_as)
    for turn_id, message in tx.messages.items():
        entries["m" + turn_id] = _Entry(encode(message), now, True) if message else None
    if tx.receipt:
        entries["r" + tx.receipt.fingerprint] = _Entry(tx.receipt.task_id.encode(), now, False)
    return entries
