"""Calls that stay open while their caller is asked something, as the protocol before 2026 demands."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

from bridge.model import Failure
from bridge.services.failures import CallFailed
from bridge.services.mcp.errand import Elicitation, Errand
from bridge.services.service import Call

T = TypeVar("T")

MAX_WAITING = 1000  # calls
WAIT_FOR = 900  # seconds
_MAX_UNASKED = 10  # elicitations of one call that wait behind the one being asked


class OpenCall(Generic[T]):
    """Runs in a task of its own, so that it can outlast the turn that began it."""

    def __init__(self, errand: Errand, run: Callable[[], Awaitable[T]]) -> None:
        self.errand = errand
        self._news = asyncio.Queue[Elicitation | None]()
        errand.on_elicitation = self._hear
        self.task = asyncio.ensure_future(run())
        self.task.add_done_callback(self._ended)

    async def next(self) -> Elicitation | T:
        """The server's next question, or else the call's end."""
        with self.stopped_on_failure():
            asked = await self._news.get()
        return self.task.result() if self.task.done() or not asked else asked

    @contextmanager
    def stopped_on_failure(self) -> Iterator[None]:
        """If the turn fails or is cancelled in this block, the call is not left running."""
        try:
            yield
        except BaseException:
            self.task.cancel()
            raise

    def _hear(self, asked: Elicitation) -> bool:
        if self._news.qsize() >= _MAX_UNASKED:
            return False
        self.errand.repeatable = False  # a second attempt would ask again
        self._news.put_nowait(asked)
        return True

    def _ended(self, task: asyncio.Future[T]) -> None:
        if not task.cancelled():
            task.exception()  # it may fail while nobody waits for it, which asyncio would log
        self._news.put_nowait(None)
        # This breaks a reference cycle, which would keep the result until a full collection of garbage.
        self.errand.on_elicitation = Errand.on_elicitation


class _Waiting(NamedTuple, Generic[T]):
    call: OpenCall[T]
    asked: Elicitation
    caller_id: str
    expiry: asyncio.TimerHandle


class WaitingCalls(Generic[T]):
    """Holds each for a limited time, and gives it up once, to the caller who was asked."""

    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting[T]] = {}  # by ticket, the oldest first

    def hold(self, ticket: str, open_call: OpenCall[T], asked: Elicitation, call: Call) -> None:
        expiry = asyncio.get_running_loop().call_later(WAIT_FOR, self.drop, ticket)
        self._waiting[ticket] = _Waiting(open_call, asked, call.caller.id, expiry)
        if len(self._waiting) > MAX_WAITING:
            [(busiest, _)] = Counter(each.caller_id for each in self._waiting.values()).most_common(1)
            self.drop(next(held for held, each in self._waiting.items() if each.caller_id == busiest))

    def take(self, ticket: str, call: Call) -> tuple[OpenCall[T], Elicitation]:
        """Raises `CallFailed` unless the server still waits for the answer."""
        waiting = self._waiting.get(ticket)
        if not waiting or waiting.caller_id != call.caller.id:
            raise question_lost()
        if waiting.call.task.done() or not waiting.asked.is_awaited():
            self.drop(ticket)
            raise question_lost()
        self._waiting.pop(ticket).expiry.cancel()
        return waiting.call, waiting.asked

    def drop(self, ticket: str) -> None:
        if waiting := self._waiting.pop(ticket, None):
            waiting.expiry.cancel()
            waiting.call.task.cancel()

    def close(self) -> None:
        for ticket in list(self._waiting):
            self.drop(ticket)


def question_lost() -> CallFailed:
    message = (
        "The reply was not passed on, as the call that asked is no longer open here: it has ended, or "
        "another process of the bridge held it. The tool may have done part of its work."
    )
    return CallFailed(Failure("unavailable", "QuestionLost", message, False))
