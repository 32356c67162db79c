"""What callers can do with one agent's tasks. Every operation is limited to the caller's own."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from bridge.model import (
    TERMINAL,
    Caller,
    Credentials,
    FilePart,
    InvalidParams,
    JsonObject,
    LimitReached,
    Message,
    Part,
    PushConfig,
    Record,
    Task,
    TaskNotFound,
    UnsupportedOperation,
    new_id,
)
from bridge.runtime import tracing
from bridge.runtime.concurrency import breathe
from bridge.runtime.memory import Account
from bridge.runtime.retries import Retries
from bridge.tasks import lifecycle, telemetry
from bridge.tasks.agent import Agent, Outcome
from bridge.tasks.fingerprint import Fingerprint, fingerprint_of
from bridge.tasks.notifier import OnPush, TaskNotifier
from bridge.tasks.pool import RunnerPool
from bridge.tasks.records import Context, ContextKey, QueuedTurn, Receipt, Scope, Transaction
from bridge.tasks.runner import state_for
from bridge.tasks.settings import TurnSettings
from bridge.tasks.stores import Conflict, Store, read_tasks
from bridge.tasks.stores.listing import Page, Query
from bridge.tasks.watch import TaskWatch

T = TypeVar("T")

MAX_QUEUED_TURNS = 100  # in one context
MAX_QUEUED_BYTES = 16 * 2**20
MAX_PUSH_CONFIGS = 10  # of one task
CONFLICT_RETRIES = Retries(
    "store", attempts=200, within=10, first_pause=0.001, longest_pause=0.02, on=(Conflict,)
)


class Submission(Record, frozen=True):
    """A caller's message, with all that came with it."""

    caller: Caller
    message: Message
    credentials: Credentials = Credentials()
    output_modes: tuple[str, ...] = ()
    push: PushConfig | None = None
    request_id: str | None = None
    report: JsonObject | None = None  # for the log and, unless there is a verdict, for `metadata.bridge`
    verdict: Outcome | None = None  # ends the task at once, with nothing sent to the agent
    turns_per_day: int | None = None  # the caller's quota for this agent
    received: Message | None = None  # by which a repeat is known, if `message` may differ from send to send


class Dialogue(NamedTuple):
    state: Any = None  # the agent's
    question: tuple[Part, ...] = ()  # the one that is pending


class TaskService:
    """Promises that a message which it accepts is stored, runs once, and ends its task.

    A call that raises a `Refusal` has changed nothing.
    """

    def __init__(
        self, agent_id: str, agent: Agent[Any], store: Store, settings: TurnSettings, on_push: OnPush
    ) -> None:
        self.agent = agent
        self.pool = RunnerPool(agent, store, settings)
        self.notifier = TaskNotifier(store, self.pool, on_push)
        self._agent_id = agent_id
        self._store = store
        self._requests_per_minute = settings.requests_per_minute

    def configure(self, agent: Agent[Any], settings: TurnSettings) -> set[asyncio.Task[None]]:
        """Returns what must end before the former agent, if it is another, may be closed."""
        self.agent, self._requests_per_minute = agent, settings.requests_per_minute
        return self.pool.configure(agent, settings)

    async def throttle(self, caller: Caller) -> None:
        if limit := self._requests_per_minute:
            count, seconds_left = await self._store.count_request(self._scope(caller))
            if count > limit:
                raise LimitReached(f"The limit is {limit} requests a minute.", math.ceil(seconds_left) or 1)

    async def send(self, submission: Submission) -> TaskWatch:
        """The caller must close the watch."""
        caller, message = submission.caller, submission.message
        token = await self.agent.token_for(caller, submission.credentials)
        key = await self._context_for(caller, message)
        await breathe(sum([len(part.content or b"") for part in message.parts if isinstance(part, FilePart)]))
        fingerprint = await fingerprint_of(submission.received or message)
        with Account(caller.id) as memory:  # until the store and the turn's runner count the message
            memory.admit(fingerprint.parsed_size + 2 * fingerprint.size)
            await breathe(fingerprint.parsed_size)
            result = await self._exclusively(key, partial(self._accept, key, submission, token, fingerprint))
        if isinstance(result, TaskWatch):
            return result
        if submission.push and submission.push not in result.push_configs:
            await self.set_push(caller, result.id, submission.push)
        return await self.subscribe(caller, result.id)

    async def dialogue(self, caller: Caller, message: Message) -> Dialogue:
        """Where the context that the message is for now stands."""
        if not (message.task_id or message.context_id):
            return Dialogue()
        context = await self._store.context(await self._context_for(caller, message))
        return Dialogue(state_for(self.agent, context), context.question.parts if context.question else ())

    async def subscribe(self, caller: Caller, task_id: str) -> TaskWatch:
        """The caller must close the watch."""
        watch = TaskWatch(self.notifier.watches, self._scope(caller), task_id)
        try:
            watch.begin_with(await self.get(caller, task_id))
        except BaseException:
            watch.close()
            raise
        return watch

    async def get(self, caller: Caller, task_id: str) -> Task:
        return _found(await self._store.task(self._scope(caller), task_id))

    async def list(self, caller: Caller, query: Query) -> Page:
        return await self._store.page(self._scope(caller), query)

    async def cancel(self, caller: Caller, task_id: str) -> Task:
        def change(tx: Transaction, task: Task) -> tuple[Task, Context]:
            return lifecycle.cancel(tx, task), tx.context

        task, context = await self._change(caller, task_id, change)
        if context.abandoned and (state := state_for(self.agent, context)):
            self.agent.withdraw(state)
        return task

    async def set_push(self, caller: Caller, task_id: str, config: PushConfig) -> None:
        self._store.make_room(self._scope(caller), 0)
        await self._change(
            caller, task_id, lambda tx, task: lifecycle.update_task(tx, _with_push(task, config))
        )

    async def delete_push(self, caller: Caller, task_id: str, config_id: str) -> None:
        def remove(tx: Transaction, task: Task) -> None:
            lifecycle.update_task(tx, task, push_configs=_other_push_configs(task, config_id))

        await self._change(caller, task_id, remove)

    async def stop(self) -> None:
        await self.pool.stop()
        self.notifier.dismiss_watches()

    async def _accept(
        self, key: ContextKey, submission: Submission, token: Any, fingerprint: Fingerprint
    ) -> TaskWatch | Task:
        """One attempt at a send. If the message is a repeat, returns the task that it first went to."""
        message = submission.message
        if first_id := await self._store.receipt(key.scope, fingerprint.digest):
            first = await self._store.task(key.scope, first_id)
            if first and (message.task_id or not _invites_retry(first)):
                return first
        is_new_context = not (message.task_id or message.context_id)
        tx = Transaction(Context(key)) if is_new_context else await self._begin(key, message.task_id)
        task = _open_task(tx, message.task_id) if message.task_id else lifecycle.new_task(tx, new_id())
        if tx.context.agent_kind not in (None, self.agent.kind) and not tx.context.queue:
            lifecycle.forget_conversation(tx, task)
        self._admit(tx.context, submission, fingerprint.size)
        task = _with_push(task, submission.push) if submission.push else task
        message = replace(message, task_id=task.id, context_id=key.id)
        if submission.verdict:
            lifecycle.reject(tx, task, message, submission.verdict)
        else:
            turn = self._queued_turn(submission, task, fingerprint, needs_token=token is not None)
            lifecycle.enqueue(tx, task, turn, message, self._store.replica)
        tx.receipt, tx.quota = Receipt(fingerprint.digest, task.id, first_id), submission.turns_per_day
        watch = TaskWatch(self.notifier.watches, key.scope, task.id)
        try:
            await self.pool.commit(tx, token)
        except BaseException:
            watch.close()
            raise
        watch.begin_with(tx.changed[task.id])
        if len(tx.context.queue) != 1 or not tx.turns_used:
            telemetry.record_message(key, watch.task, submission.report or {})
        return watch

    def _admit(self, context: Context, submission: Submission, size: int) -> None:
        if not submission.verdict:
            unseen_question = context.question and not context.question.seen
            state_will_hold = not (context.queue or context.abandoned or unseen_question)
            state = state_for(self.agent, context) if state_will_hold else None
            self.agent.check(submission.message, submission.caller, state)
        self.pool.admit(context.key.scope.caller)
        self._store.make_room(context.key.scope, size)
        queue = context.queue
        if queue and (len(queue) >= MAX_QUEUED_TURNS or sum(turn.size for turn in queue) > MAX_QUEUED_BYTES):
            raise LimitReached("Too many messages are queued in this context.", 5)

    def _queued_turn(
        self, submission: Submission, task: Task, fingerprint: Fingerprint, *, needs_token: bool
    ) -> QueuedTurn:
        return QueuedTurn(
            new_id(),
            task.id,
            submission.caller,
            fingerprint.size,
            fingerprint.parsed_size,
            submission.output_modes,
            submission.request_id,
            tracing.traceparent.get(),
            opens_task=not submission.message.task_id,
            token_holder=self._store.replica if needs_token else None,
            report=submission.report,
        )

    async def _change(self, caller: Caller, task_id: str, change: Callable[[Transaction, Task], T]) -> T:
        key = await self._context_of(caller, task_id)

        async def attempt() -> T:
            tx = await self._begin(key, task_id)
            result = change(tx, _found(tx.task(task_id)))
            await self.pool.commit(tx)
            return result

        return await self._exclusively(key, attempt)

    async def _exclusively(self, key: ContextKey, attempt: Callable[[], Awaitable[T]]) -> T:
        """Within this process, changes to a context take turns. One that another replica beats is redone."""
        async with self._store.lock(key):
            try:
                return await CONFLICT_RETRIES.run(attempt)
            except Conflict:
                raise LimitReached("Too many requests are changing this context at once.") from None

    async def _begin(self, key: ContextKey, task_id: str | None) -> Transaction:
        """Tasks are read after their context, so that its version guards them."""
        tx = Transaction(await self.pool.context(key))
        if task_id:
            await read_tasks(self._store, tx, [task_id])
        if tx.context.question:
            await read_tasks(self._store, tx, lifecycle.tasks_involved(tx.context))
        return tx

    async def _context_for(self, caller: Caller, message: Message) -> ContextKey:
        if not message.task_id:
            return ContextKey(self._scope(caller), message.context_id or new_id())
        key = await self._context_of(caller, message.task_id)
        if message.context_id not in (None, key.id):
            raise InvalidParams("message.contextId", "is not the context of that task")
        return key

    async def _context_of(self, caller: Caller, task_id: str) -> ContextKey:
        return ContextKey(self._scope(caller), (await self.get(caller, task_id)).context_id)

    def _scope(self, caller: Caller) -> Scope:
        return Scope(self._agent_id, caller.id)


def _invites_retry(task: Task) -> bool:
    return bool(task.report and task.report.get("error", {}).get("retryable"))


def _found(task: Task | None) -> Task:
    if not task:
        raise TaskNotFound("Task not found.")
    return task


def _open_task(tx: Transaction, task_id: str) -> Task:
    task = _found(tx.task(task_id))
    if task.status.state in TERMINAL:
        raise UnsupportedOperation(
            f"The task is in a terminal state ({task.status.state}). "
            "Send the message with its contextId and no taskId."
        )
    return task


def _other_push_configs(task: Task, config_id: str) -> tuple[PushConfig, ...]:
    return tuple(config for config in task.push_configs if config.id != config_id)


def _with_push(task: Task, config: PushConfig) -> Task:
    others = _other_push_configs(task, config.id)
    if len(others) >= MAX_PUSH_CONFIGS:
        raise InvalidParams("pushNotificationConfig", f"a task may have at most {MAX_PUSH_CONFIGS}")
    return replace(task, push_configs=(*others, config))
