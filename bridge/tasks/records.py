"""What is stored, and the transaction in which it changes."""

import time
from collections.abc import Iterable, Sized
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from bridge.model import Caller, DataPart, FilePart, Json, JsonObject, Message, Part, Record, State, Task
from bridge.runtime.concurrency import in_background
from bridge.runtime.json_size import is_larger
from bridge.runtime.json_text import dumps, encode_leniently, is_long

R = TypeVar("R")

PACK_FROM_VALUES = 1000
PACK_FROM_CHARACTERS = 2**14


class Scope(NamedTuple):
    """Whose a record is. Every lookup starts from a scope, so callers never see each other's records."""

    agent: str
    caller: str


class ContextKey(NamedTuple):
    scope: Scope
    id: str


class Lease(NamedTuple):
    """Its holder runs the context's turns. The id tells two leases of one replica apart."""

    replica: str
    id: str


class QueuedTurn(Record, frozen=True):
    """A turn as it is stored. Its message is stored apart, and the caller's token not at all."""

    id: str
    task_id: str
    caller: Caller
    size: int = 0  # of its message, in bytes
    parsed_size: int = 0  # the memory that its message takes while the turn runs
    output_modes: tuple[str, ...] = ()
    request_id: str | None = None
    traceparent: str | None = None
    opens_task: bool = True
    answers: bool = False  # it replies to the context's pending question
    started_at: float | None = None  # Unix time of its first checkpoint; until then the agent has not seen it
    token_holder: str | None = None  # the replica that has the caller's token, if the turn still needs it
    report: JsonObject | None = None  # for the task's `metadata.bridge`


class Question(Record, frozen=True):
    state: State
    parts: tuple[Part, ...]
    seen: bool = True  # false for one that came late and has not been put to the caller yet
    waiting: tuple[str, ...] = ()  # the tasks that show it


class Context(Struct, omit_defaults=True):
    """The unit of consistency: its version guards every write to it and to its tasks."""

    key: ContextKey
    version: int = 0
    lease: Lease | None = None
    queue: tuple[QueuedTurn, ...] = ()  # the first is the one that runs
    question: Question | None = None
    agent_kind: str | None = None  # the kind of agent that `agent_state` belongs to
    agent_state: Json = None
    abandoned: bool = False  # a turn that was sent, or its question, was given up
    late_replies: tuple[str, ...] = ()  # tasks with a late reply, which the next task to end will name

    @property
    def is_acting(self) -> bool:
        """Whether the agent may have the running turn's message."""
        return bool(self.queue and self.queue[0].started_at)


class Change(NamedTuple):
    before: Task | None
    after: Task


class Receipt(Record, frozen=True):
    """Remembers which task a message went to, so that a repeated send finds it."""

    fingerprint: str
    task_id: str
    replaces: str | None = None  # the task that an earlier attempt went to


class Transaction:
    """One all-or-nothing change to a context and its tasks. It does no I/O: a store commits it."""

    __slots__ = ("basis", "changed", "context", "messages", "now", "quota", "receipt", "tasks", "turns_used")

    def __init__(self, context: Context, tasks: Iterable[Task] = ()) -> None:
        self.now = time.time()
        self.basis = context.version  # the version that the store must still have
        self.context = replace(context, version=self.after(context.version))
        self.tasks = {task.id: task for task in tasks} if tasks else {}  # as they were read
        self.changed: dict[str, Task] = {}
        self.messages: dict[str, Message | None] = {}  # by turn; None deletes one
        self.receipt: Receipt | None = None
        self.turns_used = 0  # added to the caller's usage for today
        self.quota: int | None = None  # the most that this usage may become

    @property
    def ends_a_turn(self) -> bool:
        return None in self.messages.values()

    def task(self, task_id: str) -> Task | None:
        """The task as it now stands. None if it was not read, or has expired."""
        return self.changed.get(task_id) or self.tasks.get(task_id)

    def changes(self) -> list[Change]:
        return [Change(self.tasks.get(task.id), task) for task in self.changed.values()]

    def after(self, version: int) -> int:
        """The next version. It follows the clock, so that a store which loses writes repeats no number."""
        return max(version + 1, int(self.now * 1_000_000))


encode = msgspec.json.Encoder().encode
decode_task = msgspec.json.Decoder(Task).decode
decode_context = msgspec.json.Decoder(Context).decode
decode_message = msgspec.json.Decoder(Message).decode


def storable(record: R) -> tuple[R, int]:
    """The record as it would be read back from `encode_leniently`, and its size."""
    try:
        return record, len(encode(record))
    except UnicodeEncodeError:
        data = encode_leniently(record)
        return msgspec.json.decode(data, type=type(record)), len(data)


async def packed(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """Large data as its JSON text, which is stored, read and sent to callers without being parsed again."""
    data = [part.data for part in parts if isinstance(part, DataPart)]
    if not is_larger(data, PACK_FROM_VALUES, PACK_FROM_CHARACTERS):
        return parts

    def pack() -> tuple[Part, ...]:
        return tuple(
            replace(part, data=None, packed=Raw(dumps(part.data))) if isinstance(part, DataPart) else part
            for part in parts
        )

    return await in_background(pack) if is_long(data) else pack()


def bulk(task: Task) -> int:
    """About how many bytes the agent's replies add to a task, found without encoding it."""
    parts = [part for artifact in task.artifacts for part in artifact.parts]
    parts += task.status.message.parts if task.status.message else ()
    return sum(len(_content(part)) for part in parts)


def _content(part: Part) -> Sized:
    if isinstance(part, FilePart):
        return part.content or b""
    return part.packed if isinstance(part, DataPart) else part.text
