"""Feeds a turn's judge from the conversation and the clock."""

import asyncio

from msgspec.structs import replace

from bridge.copilot.content import next_offer
from bridge.copilot.directline import failures, greeting
from bridge.copilot.directline.chat import Chat, Phase
from bridge.copilot.directline.delivery import Delivery, Post, was_turned_down
from bridge.copilot.turn import Wait
from bridge.directline import Arrival, ConversationGone, DirectLineError
from bridge.model import INTERRUPTED, Failure
from bridge.tasks.agent import LateReply, Outcome, Progress, Update


class TurnReader:
    """Reads the reply to one posted message. It comes to an `Outcome` whatever Direct Line does."""

    def __init__(self, chat: Chat, post: Post, deadline: float) -> None:
        self._chat = chat
        self._post = post
        self._deadline = deadline
        self._timing = chat.channel.timing
        self._now = asyncio.get_running_loop().time
        self._judge = chat.channel.runtime.judge(self._now(), deadline, plan_is_open=chat.plan_is_open)
        self._first_spoke_at: float | None = None
        self._has_shown_progress = False
        self._late_question: LateReply | None = None  # an earlier turn's, which may still be open
        self._has_spoken_since_then = False
        self._crossed_a_question = False

    async def next_update(self) -> Update:
        """The last is an `Outcome`."""
        if self._post.delivery is Delivery.IN_DOUBT:
            return await self._fail(failures.DELIVERY_UNKNOWN, "delivery-unknown")
        while True:
            try:
                if update := await self._step():
                    return update
            except DirectLineError as error:
                is_gone = isinstance(error, ConversationGone)
                self._chat.end(Phase.ENDED if is_gone else Phase.ABANDONED)
                if is_gone and (wait := self._wait()).has_answer:
                    return await self._conclude(wait)
                return await self._fail(failures.reply_lost(error), "feed-lost")

    def _wait(self) -> Wait:
        return self._judge.wait()

    def _tell_judge(self, arrival: Arrival) -> None:
        self._judge.hear(arrival.activity, arrival.at)

    async def _step(self) -> Update | None:
        """Hears the next activity, or waits for whichever moment comes first."""
        chat, post, timing = self._chat, self._post, self._timing
        if arrival := chat.inbox.first:
            # What came in the same breath as the turn's end still counts, but a flood cannot prolong it.
            over_at = self._judge.over_at
            end = self._deadline + timing.pace.confirm if over_at is None else over_at + timing.waits.grace
            if arrival.at <= end:
                return self._hear(*await chat.take(self._deadline))
        wait = self._wait()
        if arrival or wait.certain:
            return await self._conclude(wait)
        if (attempt := post.attempt) and attempt.error and attempt.ended_at and was_turned_down(post):
            if await chat.feed.wait(min(attempt.ended_at + timing.delivery, wait.until)):
                return None
            return await self._fail(failures.turned_down(attempt.error), "turned-down")
        if self._first_spoke_at is not None and not self._has_shown_progress:
            say_working_at = self._first_spoke_at + timing.working_after
            if say_working_at < wait.until:
                self._has_shown_progress = not await chat.feed.wait(say_working_at, confirm=False)
                return Progress() if self._has_shown_progress else None
        return None if await chat.feed.wait(wait.until) else await self._conclude(wait)

    def _hear(self, owner: Post, arrival: Arrival) -> Update | None:
        if owner is not self._post:
            reply = self._chat.late_reply(owner, arrival)
            if reply and reply.state in INTERRUPTED:
                self._late_question, self._has_spoken_since_then = reply, False
            return reply
        judge = self._judge
        if self._late_question and arrival.is_message:
            self._has_spoken_since_then = True
            if self._first_spoke_at is None:  # then the agent may have taken the message as its answer
                self._late_question, self._crossed_a_question = None, True
        self._tell_judge(arrival)
        if self._first_spoke_at is None and judge.has_spoken:
            self._first_spoke_at = arrival.at
        if self._chat.channel.runtime.settings.stream_text and (progress := judge.progress()):
            self._has_shown_progress = True
            return self._chat.tokens.redact_progress(progress)
        return None

    async def _conclude(self, wait: Wait) -> Outcome:
        chat, judge = self._chat, self._judge
        await judge.prepare_to_conclude()
        outcome = judge.conclude(wait, self._now(), self._post.output_modes)
        late = self._post.late = judge.late_judge()
        chat.plan_is_open = late.plan_is_open
        chat.learn_from(late)
        if wait.rule.ends_conversation:
            chat.end(Phase.ENDED if late.conversation_over else Phase.ABANDONED)
        elif chat.phase is Phase.LIVE:
            if self._late_question and not (self._has_spoken_since_then and outcome.state in INTERRUPTED):
                chat.unseen = self._late_question
            else:
                chat.offer = next_offer(chat.offer, judge.offer)
        if (chat.greeting and greeting.asked_too_late(chat)) or self._crossed_a_question:
            return replace(outcome, report={**outcome.report, "crossedQuestion": True})
        return outcome

    async def _fail(self, failure: Failure, ended_by: str) -> Outcome:
        self._chat.end(Phase.ABANDONED)
        await self._judge.prepare_to_conclude()
        return self._judge.fail(failure, ended_by, self._post.output_modes)
