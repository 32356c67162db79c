"""Feeds a turn's judge from the reply's stream, which ends with the turn."""

import asyncio
import math
from collections.abc import Sequence

from bridge.copilot.content import read_ahead
from bridge.copilot.engine import failures
from bridge.copilot.runtime import AgentRuntime
from bridge.copilot.sign_on import SignOn
from bridge.copilot.turn import Rule
from bridge.engine import EngineError, NotAReply, Reply
from bridge.model import Failure, JsonObject
from bridge.runtime.json_values import as_object
from bridge.tasks.agent import Outcome, Progress, Updates
from bridge.tasks.user_tokens import UserTokens

WORKING_AFTER = 0.3  # seconds; a turn that ends sooner after its first message skips `working`
CLOSE_AFTER_END = 2.0  # seconds that the stream may stay silent once an activity has ended the turn
MAX_IDS = 1000  # that are remembered of one turn
_BROKEN = "stream-broken"
_FINAL_RULES = {rule for rule in Rule if rule.ends_conversation}


class ReplyReader:
    """Hears what the agent says to one activity, and makes an outcome of it by the deadline."""

    def __init__(
        self,
        runtime: AgentRuntime,
        deadline: float,
        sign_on: SignOn | None,
        tokens: UserTokens,
        sent_id: str = "",
    ) -> None:
        self._now = asyncio.get_running_loop().time
        self.judge = runtime.judge(self._now(), deadline)
        self._runtime = runtime
        self._deadline = deadline
        self._sign_on = sign_on
        self._tokens = tokens
        self._failure: tuple[Failure, str] | None = None  # and the rule that ended the turn
        self._ended_by: str | None = None
        self._say_working_at: float | None = None  # infinite once some progress has been shown
        self._sent_id = sent_id
        self._heard = {sent_id}  # the ids of this turn's activities, and of those that they reply to

    @property
    def lacks_answer(self) -> bool:
        """Whether the stream ended in good order, although the agent has yet to answer."""
        judge = self.judge
        return (not judge.has_spoken or judge.expects_more) and not (self._failure or judge.wait().certain)

    @property
    def ends_conversation(self) -> bool:
        """After a reply that was not heard to its end, the next message might answer a question unseen."""
        return bool(self._failure) or self._ended_by in _FINAL_RULES

    async def read(self, reply: Reply) -> Updates:
        """Yields progress until the turn is over, and closes the reply."""
        until = self._deadline
        try:
            while self._now() < until:
                activities = await reply.read(min(until, self._say_working_at or until))
                await self.hear(activities)
                if reply.is_over:
                    break
                if activities and (wait := self.judge.wait()).certain:
                    patience = 0 if wait.rule is Rule.TOO_LARGE else CLOSE_AFTER_END
                    until = min(self._now() + patience, self._deadline)
                if progress := self._progress():
                    yield self._tokens.redact_progress(progress)
            if not reply.is_over:
                self._break_off(failures.TIMED_OUT, Rule.TIMEOUT)
            elif not reply.said_end and self.judge.is_streaming:
                self._break_off(failures.UNFINISHED_MESSAGE, _BROKEN)
        except NotAReply as error:
            self._break_off(failures.not_a_reply(error), "delivery-unknown")
        except EngineError as error:
            self._break_off(failures.reply_lost(error), _BROKEN)
        finally:
            reply.close()

    async def read_subscription(self, reply: Reply) -> None:
        """Waits for an answer that comes outside its turn. This stream has no end, so one is guessed."""
        give_up_at = min(self._now() + self._runtime.waits.doubt, self._deadline)
        try:
            while not (reply.is_over or self.judge.wait().certain):
                until = self.judge.wait().until if self.judge.has_spoken else give_up_at
                if self._now() >= until:
                    return
                await self.hear([each for each in await reply.read(until) if self._is_news(each)])
        except EngineError as error:
            self._break_off(failures.reply_lost(error), _BROKEN)
        finally:
            reply.close()

    async def hear(self, activities: Sequence[JsonObject]) -> None:
        activities = [await read_ahead(await self._tokens.redact_large(activity)) for activity in activities]
        now, tap = self._now(), self._runtime.tap
        for activity in activities:
            if self._is_echo(activity):
                continue  # no echo is known to come, but it must never pass for the answer
            if tap:
                tap("received", activity, now)
            if not self.judge.has_spoken and (refusal := failures.refusal_in(activity)):
                self._failure = refusal, Rule.END_OF_STREAM
                continue
            if len(self._heard) < MAX_IDS and activity.get("type") != "typing":
                self._heard.update((str(activity.get("id")), str(activity.get("replyToId"))))
            for each in self._sign_on.hear(activity) if self._sign_on else (activity,):
                self.judge.hear(each, now)

    async def conclude(self, output_modes: Sequence[str]) -> Outcome:
        judge = self.judge
        await judge.prepare_to_conclude()
        if self._failure:
            return judge.fail(*self._failure, output_modes)
        outcome = judge.conclude_at_end_of_stream(self._now(), output_modes)
        self._ended_by = outcome.ended_by
        return outcome

    def _progress(self) -> Progress | None:
        progress = self.judge.progress() if self._runtime.settings.stream_text else None
        if not progress and self.judge.has_spoken:
            self._say_working_at = self._say_working_at or self._now() + WORKING_AFTER
            progress = Progress() if self._now() >= self._say_working_at else None
        if progress:
            self._say_working_at = math.inf
        return progress

    def _break_off(self, failure: Failure, ended_by: str) -> None:
        if not (self._failure or self.judge.wait().certain):  # otherwise nothing more was to come
            self._failure = failure, ended_by

    def _is_echo(self, activity: JsonObject) -> bool:
        has_our_id = bool(self._sent_id) and activity.get("id") == self._sent_id
        return has_our_id or as_object(activity.get("from")).get("role") == "user"

    def _is_news(self, activity: JsonObject) -> bool:
        """A subscription may begin with what this turn or an earlier one has already heard."""
        reply_to, own_id = activity.get("replyToId"), activity.get("id")
        return (not reply_to or str(reply_to) in self._heard) and not (own_id and str(own_id) in self._heard)
