"""One context of a service agent. Each turn asks a question, or makes one call."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from bridge.model import (
    Caller,
    DataPart,
    InvalidParams,
    Json,
    JsonObject,
    Message,
    Part,
    State,
    TextPart,
    accepts_json,
)
from bridge.runtime.memory import NoRoom
from bridge.services import effort, failures, results
from bridge.services.failures import CallFailed
from bridge.services.planning import messages, plans, questions
from bridge.services.planning.menu import Menu
from bridge.services.service import Call, Operation, Question, Result
from bridge.services.state import Bookmark, Pending, ServiceState
from bridge.tasks.agent import Checkpoint, Outcome, Progress, Session, Turn, Updates
from bridge.tasks.failures import no_room
from bridge.tasks.user_tokens import UserTokens

MAX_NOTICE = 500  # characters
_IDLE = ServiceState()
_THERE_IS_MORE = "This is not the whole result: the service has more pages."
_TOO_LATE = "A further message came after this task's call had been made. It was not sent."
_HOW_TO_GET_IT = f' Send "{plans.MORE}" in this context for the next one.'


class Host(Protocol):
    """What a session needs from its agent."""

    turn_timeout: float

    def menu(self, caller: Caller) -> Menu: ...

    def operation(self, skill: str) -> Operation | None: ...

    async def require_description(self) -> None: ...

    def log_refusal(self, turn: Turn, skill: str) -> None: ...


class ServiceSession(Session[ServiceState]):
    """Never acts twice: before each act, its state says whether and from where a successor may go on."""

    def __init__(self, host: Host, state: ServiceState | None) -> None:
        self._host = host
        self._state = state or _IDLE

    @property
    def state(self) -> ServiceState | None:
        return None if self._state == _IDLE else self._state

    def run(self, turn: Turn) -> Updates:
        if self._state.pending and not turn.answers:
            self.abandon()
        return self._take(turn)

    def resume(self, turn: Turn) -> Updates:
        return self._take(turn) if self._state.resumable else self._take_over(turn)

    def abandon(self) -> None:
        self._withdraw_question()
        self._state = _IDLE

    async def _take(self, turn: Turn) -> Updates:
        try:
            plan = await self._plan(turn)
        except CallFailed as failed:
            yield Outcome.failed(failed.failure, "not-sent", unsent=True)
            return
        before = self._state
        if isinstance(plan, plans.Ask) and not (turn.opens_task or turn.answers):
            # Such as a second reply to one question. To ask now would hide that the task has its result.
            report: JsonObject = {"more": True} if before.next_page else {}
            yield Outcome(
                State.COMPLETED, (TextPart(_TOO_LATE),), "not-sent", "too-late", unsent=True, report=report
            )
            return
        if before.pending and before.pending.skill != plan.skill:
            self._withdraw_question()
        if isinstance(plan, plans.Ask):
            yield self._ask(plan.parts, plan.pending, "not-sent", plan.reason, turn)
            return
        if plan.repeatable and not turn.token:
            self._state = replace(before, resumable=True)
        else:
            self._state = ServiceState(authorized=bool(turn.token))
        yield Checkpoint(plan.repeatable)
        async with aclosing(self._act(plan.operation, plan.run, turn)) as updates:
            async for update in updates:
                yield update

    async def _take_over(self, turn: Turn) -> Updates:
        try:
            if running := self._state.running:
                await self._host.require_description()
            if not (running and (operation := self._host.menu(turn.caller).get(running.skill))):
                raise failures.interrupted()
        except CallFailed:
            self._state = _IDLE
            yield Outcome.failed(failures.interrupted().failure, "takeover")
            return
        async with aclosing(self._act(operation, partial(operation.resume, running.state), turn)) as updates:
            async for update in updates:
                yield update

    async def _plan(self, turn: Turn) -> plans.Plan:
        state, menu = self._state, self._host.menu(turn.caller)
        pending = state.pending or Pending()
        # The schema of a service's question has yet to be checked, which is slow.
        bulky = bool(pending.question) or messages.is_bulky(turn.message, pending.input)
        if bulky:
            await _make_room_for_json_in(turn.message)
        try:
            plan = await effort.bounded(lambda: plans.plan(menu, turn.message, state), bulky=bulky)
        except effort.TooCostly:
            raise InvalidParams("input", "is too large to be checked against its schema") from None
        if isinstance(plan, plans.Ask) and not plan.skill:
            if not menu.complete:
                await self._host.require_description()
                return await self._plan(turn)
            if isinstance(skill := plan.unknown_skill, str) and skill in menu.operations:
                self._host.log_refusal(turn, skill)
        return plan

    async def _act(
        self, operation: Operation, run: Callable[[Call], Awaitable[Result | Question]], turn: Turn
    ) -> Updates:
        """The call runs in a task of its own, so that it can report from wherever it is."""
        given = UserTokens()
        if turn.token:
            given.add(turn.token.split(maxsplit=1)[-1])  # without its scheme, such as Bearer
        reports = _Reports(given)
        spent = time.time() - turn.started_at if turn.started_at else 0
        deadline = asyncio.get_running_loop().time() + self._host.turn_timeout - spent
        authorized = self._state.authorized
        call = Call(
            turn.caller,
            turn.request_id,
            reports.progress,
            reports.checkpoint,
            deadline,
            turn.token,
            authorized and not turn.token,
        )
        calling = asyncio.create_task(reports.until_done(results.perform(operation, run, call)))
        try:
            while True:
                await reports.wait()
                if notice := reports.take_notice():
                    yield Progress(notice)
                if stored := reports.stored:
                    running = Bookmark(operation.id, reports.bookmark)
                    self._state = ServiceState(running=running, authorized=authorized)
                    yield Checkpoint(operation.repeatable)
                    reports.stored = None
                    stored.set()
                if calling.done():
                    break
        finally:
            calling.cancel()
        end = calling.result()
        if turn.token:
            end = await _redacted(end, given)
        # The caller may ask again for a page that could not be had.
        self._state = ServiceState(next_page=self._state.next_page) if isinstance(end, CallFailed) else _IDLE
        yield await self._outcome(operation, end, turn)

    async def _outcome(
        self, operation: Operation, end: Result | Question | CallFailed, turn: Turn
    ) -> Outcome:
        report = self._report(operation.id, turn)
        if isinstance(end, CallFailed):
            ended_by = "timeout" if end.failure.code == "Timeout" else "call-failed"
            return replace(Outcome.failed(end.failure, ended_by), report=report)
        if isinstance(end, Question):
            pending = Pending(operation.id, question=end)
            return self._ask(questions.from_service(end), pending, "response", "service-question", turn)
        notes = [end.note] if end.note else []
        if end.more:
            report["more"] = True
            notes.append(_THERE_IS_MORE + ("" if end.next_page is None else _HOW_TO_GET_IT))
            if end.next_page is not None:
                self._state = ServiceState(next_page=Bookmark(operation.id, end.next_page))
        parts = (*await results.for_caller(end.parts, turn.output_modes), *map(TextPart, notes))
        return Outcome(State.COMPLETED, parts, "response", end.decided_by, report=report)

    def _ask(
        self, parts: tuple[Part, ...], pending: Pending, ended_by: str, reason: str, turn: Turn
    ) -> Outcome:
        self._state = ServiceState(pending)
        if not accepts_json(turn.output_modes):
            parts = tuple(part for part in parts if not isinstance(part, DataPart))
        in_browser = pending.question and pending.question.in_browser
        state = State.AUTH_REQUIRED if in_browser else State.INPUT_REQUIRED
        return Outcome(state, parts, ended_by, reason, report=self._report(pending.skill, turn))

    def _report(self, skill: str | None, turn: Turn) -> JsonObject:
        """An agent's only skill is used without being named, so if it is hidden its id is not given away."""
        only = self._host.menu(turn.caller).only()
        return {"skill": skill} if skill and not (only and only.hidden) else {}

    def _withdraw_question(self) -> None:
        pending = self._state.pending
        if pending and pending.question and (operation := self._host.operation(pending.skill or "")):
            operation.withdraw(pending.question.state)


async def _make_room_for_json_in(message: Message) -> None:
    """Until now its text has counted as text, and as JSON it may take many times that."""
    try:
        for text in messages.json_texts(message):
            await effort.reserve_for(text.encode(errors="replace"))
    except ValueError as problem:
        raise InvalidParams("input", f"is too large: {problem}") from None
    except NoRoom:
        raise CallFailed(no_room(retryable=True)) from None


async def _redacted(end: Result | Question | CallFailed, given: UserTokens) -> Result | Question | CallFailed:
    if isinstance(end, CallFailed):
        return CallFailed(given.redact(end.failure))
    return await given.redact_large(end)


class _Reports:
    """Carries what a running call reports to the turn that waits for it."""

    def __init__(self, given: UserTokens) -> None:
        self._given = given
        self.bookmark: Json = None
        self.stored: asyncio.Event | None = None  # the call waits for this, until its bookmark is safe
        self._notice: str | None = None
        self._news = asyncio.Event()

    def progress(self, notice: str) -> None:
        self._notice = self._given.redact(notice)[:MAX_NOTICE]
        self._news.set()

    async def checkpoint(self, bookmark: Json) -> None:
        self.bookmark, self.stored = self._given.redact(bookmark), asyncio.Event()
        self._news.set()
        await self.stored.wait()

    async def until_done(self, call: Awaitable[Result | Question]) -> Result | Question | CallFailed:
        try:
            return await call
        except CallFailed as failed:
            return failed
        finally:
            self._news.set()

    async def wait(self) -> None:
        await self._news.wait()
        self._news.clear()

    def take_notice(self) -> str | None:
        notice, self._notice = self._notice, None
        return notice
