"""Following a task: blocking calls, streams and subscriptions all watch its snapshots."""

import asyncio
from collections import deque
from typing import Self

from msgspec.structs import replace

from bridge.model import RUNNING, Failure, Message, Role, State, Task, TextPart, new_id
from bridge.runtime.bell import Bell
from bridge.runtime.concurrency import LIGHT, breathe
from bridge.tasks.records import Scope, bulk

BACKLOG = 64  # a watcher that falls further behind skips snapshots; the later ones hold everything
BACKLOG_BYTES = 2**20

_LOST = Failure(
    "unavailable",
    "TaskLost",
    "This task has been erased, or the store has lost it. The agent may still act on the message.",
    retryable=False,
)


class TaskWatch:
    """Promises every snapshot of one task in order, or at least the later ones, from the moment it is made.

    Make it before reading or writing the first snapshot, so that no change in between is missed.
    """

    task: Task  # the newest snapshot handed out

    def __init__(self, watches: "dict[str, set[TaskWatch]]", scope: Scope, task_id: str) -> None:
        self.scope = scope
        self.is_stored = False  # whether the first snapshot has been read or written yet
        self._task_id = task_id
        self._watches = watches
        self._backlog: deque[Task | None] = deque(maxlen=BACKLOG)
        self._bell = Bell()
        self._dismissed = False
        watches.setdefault(task_id, set()).add(self)

    def begin_with(self, task: Task) -> None:
        """Watches of one task share a snapshot, so that thousands of them hold no more than one."""
        other = next((watch.task for watch in self._watches[self._task_id] if watch.is_stored), task)
        self.task, self.is_stored = other if other.revision == task.revision else task, True

    def offer(self, task: Task | None) -> None:
        """None says that the store has lost the task."""
        if task and len(self._backlog) > 2 and len(self._backlog) * bulk(task) > BACKLOG_BYTES:
            self._backlog.popleft()
        self._backlog.append(task)
        self._bell.ring()

    def dismiss(self) -> None:
        """A blocking call returns its task as it stands."""
        self._dismissed = True
        self._bell.ring()

    async def next(self, timeout: float) -> Task | None:
        until = asyncio.get_running_loop().time() + timeout
        while not self._advance():
            if not await self._bell.wait(until):
                return None
        return await self._task_after_a_pause()

    async def settled(self, timeout: float) -> Task:
        until = asyncio.get_running_loop().time() + timeout
        while self.task.status.state in RUNNING:
            if not self._advance() and (self._dismissed or not await self._bell.wait(until)):
                break
        return await self._task_after_a_pause()

    def close(self) -> None:
        self._bell.close()
        watches = self._watches[self._task_id]
        watches.remove(self)
        if not watches:
            del self._watches[self._task_id]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _task_after_a_pause(self) -> Task:
        """All of a task's watchers wake at once, and each is about to write it."""
        if len(self._watches[self._task_id]) > 1:
            await breathe(2 * LIGHT + bulk(self.task))
        return self.task

    def _advance(self) -> bool:
        while self._backlog:
            task = self._backlog.popleft() or _lost(self.task)
            if task.revision > self.task.revision:
                self.task = task
                return True
        return False


def _lost(task: Task) -> Task:
    message = Message(new_id(), Role.AGENT, (TextPart(_LOST.message),), task.context_id, task.id)
    status = replace(task.status, state=State.FAILED, message=message)
    return replace(task, status=status, report={"error": _LOST.as_json()}, revision=task.revision + 1)
