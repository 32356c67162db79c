"""Makes of one turn's activities a wait, progress and an outcome."""

from collections.abc import Sequence

from bridge.copilot.content import is_slow_to_search, visible_draft
from bridge.copilot.settings import CopilotSettings
from bridge.copilot.turn import outcome
from bridge.copilot.turn.ending import Plan, TurnEnd
from bridge.copilot.turn.habits import Habits
from bridge.copilot.turn.late import LateJudge
from bridge.copilot.turn.transcript import Transcript
from bridge.copilot.turn.waits import Rule, Wait, Waits
from bridge.model import Failure, Json, JsonObject, State
from bridge.tasks.agent import Outcome, Progress

# Each draft is the whole text so far. Past this length one is made only for every 2% of growth, so that all
# of them together cost time in step with the answer's length.
SHORT_DRAFT = 8000
DRAFT_GROWTH = 0.02


class TurnJudge:
    """Decides when one turn is over and what it meant. It does no I/O, and is told the time.

    Let it `hear` each activity, and `conclude` once its `wait` has run out with nothing more to hear.
    """

    def __init__(
        self,
        settings: CopilotSettings,
        habits: Habits,
        waits: Waits,
        began: float,
        deadline: float,
        *,
        plan_is_open: bool = False,
    ) -> None:
        self.offer: Json = None  # the form or buttons that the next message may answer, once concluded
        self._marker = settings.end_marker
        self._waits = waits
        plan = Plan.OPEN if plan_is_open else Plan.NONE
        self._end = TurnEnd(habits, waits, deadline, plan, marked=bool(self._marker))
        self._transcript = Transcript(settings, self._end, began)
        self._told = Progress()
        self._drafted_at = 0  # how much text had been received at the last draft

    @property
    def has_spoken(self) -> bool:
        return bool(self._end.last or self._transcript.streams)

    @property
    def expects_more(self) -> bool:
        """Whether the last message announced another."""
        return bool(self._end.last and self._end.last.announces_more)

    @property
    def is_streaming(self) -> bool:
        """Whether text has come in chunks, and its final message has not."""
        return self._transcript.streams.has_text

    @property
    def over_at(self) -> float | None:
        """When the turn ended for certain, if it has. It is cheaper to ask than `wait`."""
        return wait.until if self._end.declared and (wait := self._end.wait()).certain else None

    def hear(self, activity: JsonObject, now: float) -> None:
        self._transcript.add(activity, now)

    def wait(self) -> Wait:
        return self._end.wait()

    def progress(self) -> Progress | None:
        """Returns what there is to stream, if that has changed."""
        told, notice = self._told, self._transcript.notice
        draft = self._new_draft() or told.draft
        if (notice, draft) == (told.notice, told.draft):
            return None
        self._told = Progress(notice, draft)
        return Progress(notice if notice != told.notice else None, draft)

    async def prepare_to_conclude(self) -> None:
        """Keeps a long stream that has had no final message from holding up the event loop."""
        if self.is_streaming:
            await self._transcript.read_open_streams_ahead()

    def conclude(self, wait: Wait, now: float, output_modes: Sequence[str]) -> Outcome:
        self._end.finish(now)
        return self._outcome(wait.rule, now, output_modes)

    def conclude_at_end_of_stream(self, now: float, output_modes: Sequence[str]) -> Outcome:
        """For a channel whose stream ends with the turn, so that nothing is guessed or learned."""
        self._end.declare(Rule.END_OF_STREAM, now)
        rule = self.wait().rule
        return self._outcome(Rule.END_OF_STREAM if rule is Rule.TURN_COMPLETE else rule, now, output_modes)

    def fail(self, failure: Failure, ended_by: str, output_modes: Sequence[str]) -> Outcome:
        """Ends the turn for a reason outside it. What the agent did say is kept."""
        self._transcript.add_open_streams(self._end.life_at, are_complete=False)
        return outcome.failed(self._transcript.messages, failure, ended_by, output_modes)

    def late_judge(self) -> LateJudge:
        """Hands the turn over to the judge of what may still come for it. This judge is then spent."""
        return LateJudge(self._transcript, self._end, self._waits)

    def _outcome(self, rule: Rule, now: float, output_modes: Sequence[str]) -> Outcome:
        transcript, end = self._transcript, self._end
        added_wait, is_broken = now - end.last.at if end.last else 0, False
        if self.is_streaming:
            is_broken = not (end.declared and transcript.streams.are_whole)
            transcript.add_open_streams(now, are_complete=not is_broken)
        failure = outcome.CUT_SHORT.get(rule) or transcript.closing_failure
        if not failure and is_broken:
            failure = outcome.BROKEN_STREAM
        if not failure and not transcript.messages and rule not in outcome.CLOSED:
            failure = outcome.NO_MESSAGE
        if failure:
            return self.fail(failure, rule.value, output_modes)
        result, offer = outcome.judged(transcript.messages, end.plan, rule, output_modes, added_wait)
        # A handoff explains why no answer comes, and a marker is the maker's word that none is due.
        is_excused = rule is Rule.MARKER or rule in outcome.CLOSED
        if result.state is State.COMPLETED and end.last and end.last.meaning.promises and not is_excused:
            return self.fail(outcome.BROKEN_PROMISE, rule.value, output_modes)
        self.offer = offer
        return result

    def _new_draft(self) -> str | None:
        transcript = self._transcript
        length, news = len(self._told.draft or ""), transcript.received - self._drafted_at
        if not (news and self.is_streaming) or (length > SHORT_DRAFT and news < length * DRAFT_GROWTH):
            return None
        self._drafted_at, texts = transcript.received, transcript.streams.texts()
        if any(map(is_slow_to_search, texts)):
            return None
        # Trimmed as a message will be, so that the answer begins with the draft.
        streamed = [shown for text in texts if (shown := visible_draft(text).strip())]
        if not streamed:
            return None
        written = dict.fromkeys(reply.text for reply, _ in transcript.messages)
        draft = "\n\n".join([*written, *streamed])
        return draft.replace(self._marker, "") if self._marker else draft
