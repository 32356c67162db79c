"""Runs one context's turns, one at a time and apart from any request, while it holds the lease."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from bridge.model import (
    DataPart,
    Failure,
    Message,
    Refusal,
    State,
    TextPart,
    TryLater,
)
from bridge.runtime import logs, tracing
from bridge.runtime.concurrency import breathe
from bridge.runtime.logs import log
from bridge.runtime.memory import QUEUED_SHARE, SMALL, Account, NoRoom, current_account
from bridge.tasks import failures, telemetry
from bridge.tasks.agent import Agent, Checkpoint, LateReply, Outcome, Progress, Session, Turn, Update, Updates
from bridge.tasks.leased import AgentState, LeasedContext
from bridge.tasks.records import Context, ContextKey, QueuedTurn, Transaction, packed, storable
from bridge.tasks.stores import Store, StoreUnavailable

U = TypeVar("U", bound=Update)

RUNNER_BYTES = 48_000  # a waiting turn with its socket measures 42,000
BACKSTOP = 60  # seconds past `turn_timeout` at which a turn is ended on its agent's behalf
CLOSE_WAIT = 10


class RunnerSetup(NamedTuple):
    """What a runner is given by its pool."""

    agent: Agent[Any]
    store: Store
    turn_timeout: float
    take_token: Callable[[QueuedTurn], Any]
    on_change: Callable[["Runner"], None]


def state_for(agent: Agent[Any], context: Context) -> Any:
    """The context's state in the agent's own type. None if it has none that this agent can read."""
    if context.agent_kind != agent.kind or context.agent_state is None:
        return None
    try:
        return msgspec.convert(context.agent_state, agent.state_type)
    except msgspec.ValidationError:
        log.warning("a context's stored state cannot be read, so it starts afresh", context_id=context.key.id)
        return None


class Runner:
    """Promises that every turn it takes ends its task, whatever the agent or the saving of its reply does."""

    def __init__(self, setup: RunnerSetup, context: Context, commit: Transaction | None) -> None:
        self._agent, self._store, self._turn_timeout, self._take_token, self._on_change = setup
        self.key = context.key
        self.leased = LeasedContext(self._store, context, commit, self._context_changed)
        self._session: Session[Any] | None = None
        self._turn: QueuedTurn | None = None
        self._message: Message | None = None  # of the running turn
        self._checkpoint: AgentState | None = None  # the running turn's latest
        self._waiting: asyncio.Timeout | None = None  # for the session's next update
        self._memory = Account(context.key.scope.caller, self._overdraw)
        self._stops_idling = self._hands_over = False
        self._is_overdrawn = self._is_overdue = self._is_repeatable = False

    def stop_idling(self) -> None:
        """Frees the context as soon as it has no turns, without listening for late replies."""
        self._stops_idling = True
        if not self._turn:
            self._memory.resize(0)  # a moment early, as whoever needs the room cannot wait
        self._interrupt_if_unwanted()

    def hand_over(self) -> None:
        """Leaves the context to a new runner as soon as no turn is running."""
        self._hands_over = True
        self._interrupt_if_unwanted()

    async def run(self) -> None:
        current_account.set(self._memory)
        try:
            await self._take_turns()
            # The session closes first, as a conversation may have only one reader.
            session = await self._close_session()
            state = self._state_of(session) if session else None
            await self.leased.release(state, keep_listening=self._hands_over and not self._stops_idling)
        except StoreUnavailable:
            log.error("context left until the store is back", context_id=self.key.id)
        finally:
            self.leased.on_change = None  # so that both are freed without waiting for the garbage collector
            self._memory.close()
            await self._close_session()

    async def fail_all(self) -> None:
        """For a shutdown after which nobody will finish the queue."""
        while self.leased.is_held and (queue := self.leased.context.queue):
            self._turn = queue[0]
            await self._finish(Outcome.failed(failures.STOPPED, "shutdown"))

    async def _take_turns(self) -> None:
        """Returns when the context has gone quiet, or its next turn is for another runner."""
        leased = self.leased
        while leased.is_held and not self._hands_over:
            if not leased.context.queue:
                await self._idle()
                if not leased.context.queue:
                    return
            elif (turn := leased.context.queue[0]).token_holder in (None, self._store.replica):
                await self._take(turn)
            else:
                return

    async def _take(self, queued: QueuedTurn) -> None:
        """The one failure boundary of a turn. It includes the saving of what the agent said."""
        logs.request_id.set(queued.request_id)
        self._turn, began = queued, queued.started_at or time.time()
        self._is_repeatable = False
        self._memory.resize(RUNNER_BYTES)
        with tracing.Span("turn", queued.traceparent) as attributes:
            try:
                if outcome := await self._run_turn(queued):
                    outcome = await self._finish(telemetry.timed(outcome, began))
            except StoreUnavailable:
                raise
            except Exception:
                log.exception("turn crashed", task_id=queued.task_id)
                # The session may be what is broken, so the context goes on without it and its state.
                await self._close_session()
                outcome = await self._finish(
                    telemetry.timed(Outcome.failed(failures.CRASHED, "crash"), began)
                )
            attributes.update(telemetry.record_turn(self.key, queued, outcome, began))
        self._turn = self._message = self._checkpoint = None

    async def _run_turn(self, queued: QueuedTurn) -> Outcome | None:
        """None if the turn was canceled or held back, or the lease was lost."""
        if queued.started_at:  # then only the stored state is sure to be the checkpoint's
            await self._close_session()
        context, session, token = self.leased.context, self._open_session(), self._take_token(queued)
        if context.abandoned:
            session.abandon()
        if queued.token_holder and token is None:
            return Outcome.failed(failures.TOKEN_LOST, "not-sent", unsent=True)
        if queued.started_at and context.agent_kind != self._agent.kind:
            return Outcome.failed(failures.REPLACED, "takeover")
        try:
            message = await self._message_of(queued)
        except NoRoom:
            unsent = not queued.started_at
            return Outcome.failed(failures.no_room(retryable=unsent), "no-room", unsent=unsent)
        if not message:
            return None
        self._message, turn = message, _turn_for_agent(self.key, queued, message, token)
        if queued.started_at:
            self._checkpoint = AgentState(self._agent.kind, context.agent_state, message)
        backstop = asyncio.get_running_loop().call_later(self._turn_timeout + BACKSTOP, self._overrun)
        try:
            outcome = await self._relay(session.resume(turn) if queued.started_at else session.run(turn))
        except Refusal as refusal:
            if self._checkpoint or isinstance(refusal, StoreUnavailable):
                raise
            return _refused(refusal)
        finally:
            backstop.cancel()
            self._is_overdue = False
        if outcome and outcome.failure and self._is_overdrawn:
            outcome = None  # the agent only reports the connection that was cut for lack of room
        if outcome or not self.leased.runs(queued):
            return outcome
        session.abandon()
        if self._is_overdrawn:
            return self._no_room()
        return Outcome.failed(failures.OVERDUE, "turn-timeout")

    async def _message_of(self, queued: QueuedTurn) -> Message | None:
        """A large message that has waited in the store is read only once its caller has room for it."""
        if queued.parsed_size > SMALL and not self.leased.known_message(queued):
            await self._memory.reserve(queued.parsed_size, QUEUED_SHARE)
            await breathe(queued.parsed_size)
        else:
            self._memory.resize(RUNNER_BYTES + queued.parsed_size)
        return await self.leased.message_of(queued)

    async def _idle(self) -> None:
        # The session may still hold what its last turn read, so that stays counted until it is closed.
        self._memory.resize(max(RUNNER_BYTES, self._memory.size))
        try:
            await self._relay(self._open_session().linger())
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("listening for late replies failed", context_id=self.key.id)

    async def _relay(self, updates: Updates) -> Outcome | None:
        """Stores the updates up to the outcome, if one comes while it is still wanted.

        Only the wait for the next update is ever interrupted, so none is lost.
        """
        async with aclosing(updates):
            while self._is_wanted():
                waiting = self._waiting = asyncio.Timeout(None)
                try:
                    async with waiting:
                        update = await anext(updates, None)
                except TimeoutError:
                    if not waiting.expired():
                        raise
                    break
                finally:
                    self._waiting = None
                if update is None or isinstance(update, Outcome):
                    return update
                await self._save(update)
        return None

    async def _save(self, update: Checkpoint | Progress | LateReply) -> None:
        if not isinstance(update, Checkpoint):
            update, size = await _prepared(update)
        elif self._turn:
            self._is_repeatable = update.repeatable
            # The memory store needs no state yet, as no other process could resume the turn.
            session = self._session if self._store.durable else None
            self._checkpoint = self._state_of(session, sent=self._message)
        if isinstance(update, LateReply):
            is_taken = await self.leased.takes(update, size)
            telemetry.record_late_reply(self.key, update, kept=is_taken)
            if not is_taken:
                return
        # Until the outcome the stored state stays the checkpoint's, so that a successor reads the whole turn.
        await self.leased.save(update, self._turn, self._checkpoint or self._state_of(self._session))

    async def _finish(self, outcome: Outcome) -> Outcome:
        """Returns what was stored, which is a failure if the reply is too large for its caller's share."""
        outcome, size = await _prepared(outcome)
        if self._session and not self.leased.has_room(size):
            self._session.abandon()
            outcome = replace(self._no_room(), report=outcome.report)
        await self.leased.save(outcome, self._turn, self._state_of(self._session))
        return outcome

    def _no_room(self) -> Outcome:
        return Outcome.failed(failures.no_room(retryable=self._is_repeatable), "no-room")

    def _state_of(self, session: Session[Any] | None, sent: Message | None = None) -> AgentState:
        return AgentState(self._agent.kind, session.state if session else None, sent)

    def _is_wanted(self) -> bool:
        """Whether the running turn, or else the listening between turns, is still called for."""
        if self._turn:
            return self.leased.runs(self._turn) and not (self._is_overdrawn or self._is_overdue)
        return self.leased.is_held and not (
            self.leased.context.queue or self._stops_idling or self._hands_over
        )

    def _context_changed(self) -> None:
        self._interrupt_if_unwanted()
        self._on_change(self)

    def _interrupt_if_unwanted(self) -> None:
        if self._waiting and not self._waiting.expired() and not self._is_wanted():
            self._waiting.reschedule(0)

    def _overrun(self) -> None:
        self._is_overdue = True
        self._interrupt_if_unwanted()

    def _overdraw(self) -> None:
        """What the agent sends takes more memory than its caller may have, so the runner lets go of it."""
        self._is_overdrawn = self._stops_idling = True
        self.hand_over()

    def _open_session(self) -> Session[Any]:
        if not self._session:
            self._session = self._agent.open(state_for(self._agent, self.leased.context))
        return self._session

    async def _close_session(self) -> Session[Any] | None:
        """Returns the session that was open."""
        session, self._session = self._session, None
        try:
            if session:
                async with asyncio.timeout(CLOSE_WAIT):
                    await session.close()
        except Exception:
            log.exception("closing a session failed", context_id=self.key.id)
        return session


async def _prepared(update: U) -> tuple[U, int]:
    """The update as it is to be stored, and its size."""
    if isinstance(update, (Outcome, LateReply)) and DataPart in map(type, update.parts):
        update = replace(update, parts=await packed(update.parts))
    update, size = storable(update)
    await breathe(size)
    return update, size


def _turn_for_agent(key: ContextKey, queued: QueuedTurn, message: Message, token: Any) -> Turn:
    return Turn(
        queued.id,
        queued.task_id,
        key.id,
        queued.caller,
        message,
        queued.output_modes,
        queued.request_id,
        queued.opens_task,
        queued.answers,
        queued.started_at,
        token,
        queued.report or {},
    )


def _refused(refusal: Refusal) -> Outcome:
    """The message passed `check` on arrival, but things have changed while it waited."""
    if isinstance(refusal, TryLater):
        failure = Failure("unavailable", type(refusal).__name__, str(refusal), retryable=True)
        return Outcome.failed(failure, "not-sent", unsent=True)
    return Outcome(State.REJECTED, (TextPart(str(refusal)),), "not-sent", "refused", unsent=True)
