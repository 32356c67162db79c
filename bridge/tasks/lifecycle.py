"""Every way in which a task or a context changes. The functions are pure: each edits a `Transaction`.

    submitted ─► working ─► completed, failed, canceled or rejected
        ▲           │
        └── input-required or auth-required

A context has a queue of turns, of which the first runs, and perhaps a question that the agent has asked.
Two rules hold after every change:

- While a question is pending, the queue is empty or starts with the turn that answers it. A message that
  was written before the question was seen is held back, so nobody answers a question by accident.
- A context with queued turns has a lease, so some replica is going to run them.
"""

from typing import Any, TypeVar

from msgspec.structs import replace

from bridge.model import (
    INTERRUPTED,
    TERMINAL,
    Artifact,
    Failure,
    FilePart,
    Json,
    JsonObject,
    Message,
    Part,
    Role,
    State,
    Status,
    Task,
    TaskNotCancelable,
    TextPart,
    new_id,
)
from bridge.tasks.agent import LateReply, Outcome, Progress
from bridge.tasks.records import Context, Lease, Question, QueuedTurn, Transaction, encode

R = TypeVar("R")

MAX_HISTORY = 100  # messages; the newest are kept
MAX_HISTORY_BYTES = 2**20
MAX_ARTIFACTS = 200  # of one task, late replies included
MAX_ARTIFACT_BYTES = 16 * 2**20  # of all of them together, unless there is only one

_FORGOTTEN = Failure(
    "conversation_gone",
    "ContextExpired",
    "The conversation in which the agent asked has expired. Start again with a new task.",
    retryable=False,
)


def tasks_involved(context: Context, *, may_hold_back: bool = False) -> set[str]:
    """The tasks, besides its own, that a change may touch. They must be read into the transaction first."""
    involved = set(context.question.waiting) if context.question else set()
    if may_hold_back:
        involved.update(turn.task_id for turn in context.queue)
    return involved


# What callers do.


def new_task(tx: Transaction, task_id: str) -> Task:
    return Task(task_id, tx.context.key.id, Status(State.SUBMITTED, int(tx.now * 1000)))


def enqueue(tx: Transaction, task: Task, turn: QueuedTurn, message: Message, replica: str) -> None:
    """A message has arrived at that replica."""
    context = tx.context
    task = _with_message(task, message, turn.size)
    question = None if context.queue else context.question
    if question and not question.seen:
        _hold_back(tx, task, question)
    elif task.status.state in INTERRUPTED and not question:
        _settle(tx, task, Outcome.failed(_FORGOTTEN, "not-sent"))
    else:
        if question:
            _close_waiting(tx, task, f"This task's question is being answered in task {task.id}.")
            turn = replace(turn, answers=True)
        context.queue += (turn,)
        context.lease = context.lease or Lease(replica, turn.id)
        tx.messages[turn.id] = message
        tx.turns_used += 1
        _move(tx, task, State.WORKING if task.status.state is State.WORKING else State.SUBMITTED, report=None)


def reject(tx: Transaction, task: Task, message: Message, outcome: Outcome) -> None:
    """A message has arrived that must not be sent. A question that it would have answered still stands."""
    _settle(tx, _with_message(task, message, len(encode(message))), outcome)


def cancel(tx: Transaction, task: Task) -> Task:
    if task.status.state in TERMINAL:
        raise TaskNotCancelable(f"The task is in a terminal state ({task.status.state}).")
    context = tx.context
    head = context.queue[0] if context.queue and context.queue[0].task_id == task.id else None
    _drop_turns(tx, task.id)
    if head and head.started_at:
        reason = (
            "Canceled. The agent already has the message and cannot be stopped, so it may still act on it."
        )
    elif task.status.state in INTERRUPTED or (head and head.answers):
        reason = "Canceled. The agent's question was left unanswered."
    else:
        return _end_as_canceled(tx, task, "Canceled before the message was sent to the agent.")
    _close_question(tx, task, f"This task's question was canceled in task {task.id}.")
    context.abandoned = True
    return _end_as_canceled(tx, task, reason)


def update_task(tx: Transaction, task: Task, **fields: Any) -> Task:
    task = tx.changed[task.id] = replace(task, revision=tx.after(task.revision), **fields)
    return task


# What the agent does.


def start(tx: Transaction, message: Message) -> None:
    """From here on the agent may have the message, so its uploads and the token are no longer needed."""
    context = tx.context
    turn, *others = context.queue
    if not turn.started_at:
        context.queue = (replace(turn, started_at=tx.now, token_holder=None), *others)
        context.abandoned = False
        if (lighter := without_uploads(message)) is not message:
            tx.messages[turn.id] = lighter


def progress(tx: Transaction, task: Task, update: Progress) -> None:
    artifacts = task.artifacts
    if update.draft:
        draft = Artifact(tx.context.queue[0].id, (TextPart(update.draft),), "answer", draft=True)
        artifacts = (*_finished(task), draft)
    if update.notice or task.status.state is not State.WORKING:
        notice = (TextPart(update.notice),) if update.notice else ()
        _move(tx, task, State.WORKING, notice, artifacts=artifacts)
    elif update.draft:
        update_task(tx, task, artifacts=artifacts)


def finish(tx: Transaction, task: Task, outcome: Outcome) -> None:
    """The running turn has ended."""
    context = tx.context
    turn, context.queue = context.queue[0], context.queue[1:]
    tx.messages[turn.id] = None
    tx.turns_used -= outcome.unsent
    context.abandoned = False  # the session was told when this turn began
    if outcome.state in INTERRUPTED:
        context.question = Question(outcome.state, outcome.parts, waiting=(task.id,))
    elif not outcome.unsent:
        context.question = None
    if outcome.state is not State.COMPLETED and not context.question:
        _drop_turns(tx, task.id)
    _settle(tx, task, outcome, turn.id, turn.report)
    _hold_back_queue(tx)


def give_up_question(tx: Transaction) -> None:
    """A turn was canceled just as it ended with a question. Nobody has seen that, so nobody may answer it."""
    tx.context.abandoned = True


def add_late_reply(tx: Transaction, task: Task, reply: LateReply) -> bool:
    """Returns whether the task had room for it."""
    context = tx.context
    if any(artifact.id == reply.id for artifact in task.artifacts):
        return True
    if task.status.state is State.AUTH_REQUIRED and reply.state in TERMINAL:
        _close_question(tx, task, f"The sign-in was completed in task {task.id}.")
        _settle(
            tx, task, Outcome(reply.state, reply.parts, "late-reply", "signed-in", reply.failure), reply.id
        )
        return True
    artifacts = _artifacts_with(task.artifacts, Artifact(reply.id, reply.parts, "late-reply"))
    if has_room := len(artifacts) > len(task.artifacts):
        update_task(tx, task, artifacts=artifacts)
        if task.id not in context.late_replies:
            context.late_replies = (*context.late_replies[1 - MAX_HISTORY :], task.id)
    if reply.state in INTERRUPTED and not (context.abandoned or context.is_acting):
        waiting = context.question.waiting if context.question else ()
        context.question = Question(reply.state, reply.parts, seen=False, waiting=waiting)
        _hold_back_queue(tx)
    return has_room


def keep_agent_state(tx: Transaction, kind: str, state: Json) -> None:
    tx.context.agent_kind, tx.context.agent_state = kind, state


def forget_conversation(tx: Transaction, task: Task) -> None:
    """The agent is now of another kind, so what the former one asked and remembered means nothing."""
    _close_question(tx, task, "The agent was replaced while this task waited for an answer.")
    tx.context.agent_kind = tx.context.agent_state = None


# What replicas do.


def release(tx: Transaction, successor: str | None) -> None:
    """Passes the lease to that replica, or with None frees it."""
    tx.context.lease = Lease(successor, new_id()) if successor else None


def take_over(tx: Transaction, replica: str, dead_replica: str) -> None:
    """The new holder lacks the dead one's tokens, and so will fail the turns that need them."""
    release(tx, replica)
    tx.context.queue = tuple(
        replace(turn, token_holder=replica) if turn.token_holder == dead_replica else turn
        for turn in tx.context.queue
    )


# The steps that these changes share.


def _move(tx: Transaction, task: Task, state: State, parts: tuple[Part, ...] = (), **fields: Any) -> Task:
    """`parts` become the status message. Unless they report progress, they also end the history."""
    message = Message(new_id(), Role.AGENT, parts, task.context_id, task.id) if parts else None
    if message and state is not State.WORKING:
        fields["history"] = _history_with(task, message)
    return update_task(tx, task, status=Status(state, int(tx.now * 1000), message), **fields)


def _settle(
    tx: Transaction, task: Task, outcome: Outcome, artifact_id: str = "", earlier: JsonObject | None = None
) -> None:
    context = tx.context
    report = {
        **(earlier or {}),
        **outcome.report,
        "endedBy": outcome.ended_by,
        "decidedBy": outcome.decided_by,
    }
    if outcome.failure:
        report["error"] = outcome.failure.as_json()
    if context.late_replies and (others := [other for other in context.late_replies if other != task.id]):
        report["lateReplies"] = others
    context.late_replies = ()
    if outcome.state is State.COMPLETED:
        more_to_come = any(turn.task_id == task.id for turn in context.queue)
        artifacts = _artifacts_with(_finished(task), Artifact(artifact_id, outcome.parts, "answer"))
        _move(
            tx, task, State.WORKING if more_to_come else State.COMPLETED, artifacts=artifacts, report=report
        )
    else:
        _move(tx, task, outcome.state, outcome.parts, artifacts=_finished(task), report=report)


def _hold_back_queue(tx: Transaction) -> None:
    """If a question is pending, whatever is queued was written before it was asked."""
    context = tx.context
    if context.question:
        for task_id in dict.fromkeys(turn.task_id for turn in context.queue):
            _drop_turns(tx, task_id)
            if (task := tx.task(task_id)) and task.status.state not in TERMINAL:
                _hold_back(tx, task, context.question)


def _hold_back(tx: Transaction, task: Task, question: Question) -> None:
    _settle(tx, task, Outcome.held_back(question.state, question.parts))
    tx.context.question = replace(question, seen=True, waiting=(*question.waiting, task.id))


def _close_waiting(tx: Transaction, successor: Task, reason: str) -> None:
    """Only one task goes on with the pending question. The others that show it are canceled."""
    if question := tx.context.question:
        tx.context.question = replace(question, waiting=())
        for task_id in question.waiting:
            if task_id != successor.id and (task := tx.task(task_id)) and task.status.state in INTERRUPTED:
                _end_as_canceled(tx, task, reason, successor=successor.id)


def _close_question(tx: Transaction, successor: Task, reason: str) -> None:
    _close_waiting(tx, successor, reason)
    tx.context.question = None


def _end_as_canceled(tx: Transaction, task: Task, reason: str, **more: str) -> Task:
    rule = "superseded" if more else "canceled"
    report = {**(task.report or {}), "endedBy": rule, "decidedBy": rule, **more}
    return _move(tx, task, State.CANCELED, (TextPart(reason),), artifacts=_finished(task), report=report)


def _drop_turns(tx: Transaction, task_id: str) -> None:
    """A turn that the agent never saw does not count towards the caller's usage."""
    for turn in tx.context.queue:
        if turn.task_id == task_id:
            tx.messages[turn.id] = None
            tx.turns_used -= not turn.started_at
    tx.context.queue = tuple(turn for turn in tx.context.queue if turn.task_id != task_id)


def _finished(task: Task) -> tuple[Artifact, ...]:
    return task.artifacts and tuple([artifact for artifact in task.artifacts if not artifact.draft])


def _newest(records: tuple[R, ...], most: int, room: int) -> tuple[R, ...]:
    """The last record, and as many before it as those limits on their number and bytes allow."""
    if len(records) == 1:
        return records
    kept: list[R] = []
    for record in reversed(records[-most:]):
        if (room := room - len(encode(record))) < 0 and kept:
            break
        kept.append(record)
    return tuple(reversed(kept))


def _with_message(task: Task, message: Message, size: int) -> Task:
    kept = without_uploads(message)
    if (size if kept is message else len(encode(kept))) > MAX_HISTORY_BYTES:
        kept = replace(message, parts=(TextPart("[too large to keep]"),), metadata=None)
    return replace(task, history=_history_with(task, kept))


def _history_with(task: Task, message: Message) -> tuple[Message, ...]:
    return _newest((*task.history, message), MAX_HISTORY, MAX_HISTORY_BYTES)


def _artifacts_with(earlier: tuple[Artifact, ...], artifact: Artifact) -> tuple[Artifact, ...]:
    return _newest((*earlier, artifact), MAX_ARTIFACTS, MAX_ARTIFACT_BYTES)


def without_uploads(message: Message) -> Message:
    if FilePart not in map(type, message.parts):
        return message
    return replace(message, parts=tuple(map(_without_upload, message.parts)))


def _without_upload(part: Part) -> Part:
    if isinstance(part, FilePart) and (part.url is None or part.url[:5].lower() == "data:"):
        return TextPart(f"[uploaded file, not kept: {part.name or part.media_type or 'unnamed'}]")
    return part
