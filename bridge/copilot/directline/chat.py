"""One Direct Line conversation with the agent: posting to it, and taking what comes back."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto

from msgspec.structs import replace

from bridge.copilot.content import next_offer, read_ahead
from bridge.copilot.directline import delivery, hosted_files
from bridge.copilot.directline.channel import Channel
from bridge.copilot.directline.delivery import Delivery, Post
from bridge.copilot.directline.posts import REMEMBERED, Posts
from bridge.copilot.directline.state import ChatState
from bridge.copilot.turn import LateJudge
from bridge.directline import Arrival, DirectLineError, Feed, Inbox
from bridge.model import FilePart, JsonObject, State, new_id
from bridge.tasks.agent import LateReply
from bridge.tasks.user_tokens import UserTokens

MAX_GREETING = 50  # activities
BREATHE_EVERY = 50  # activities, so that a flood does not stall other turns


class Phase(Enum):
    OPENING = auto()  # until the first message is about to go, or the greeting has been shown
    LIVE = auto()
    ABANDONED = auto()  # by us, so the agent may still reply
    ENDED = auto()  # by the agent or by Direct Line


class Chat:
    """Knows what became of each post, and gives out each of the agent's activities once, with its owner."""

    def __init__(self, channel: Channel, state: ChatState, stream_url: str | None = None) -> None:
        self.channel = channel
        self.conversation = replace(state.conversation)
        self.phase = Phase.ABANDONED if state.over else Phase.LIVE
        self.is_new = state.new
        self.variables = state.variables
        self.offer = state.offer
        self.plan_is_open = state.plan_is_open
        self.unseen = state.unseen
        self.tokens = UserTokens(state.token_digests)
        self.greeting: list[Arrival] = []  # what has been taken of it and not yet judged
        self.posts = Posts(state.posts)
        # One user for each conversation, as an agent may keep state by user.
        self._user = {"id": "dl_" + hashlib.sha256(self.conversation.id.encode()).hexdigest()[:32]}
        self.inbox = Inbox(self._user["id"], state.inbox, self.posts.echoed, self.posts.is_bare_echo)
        self._stream_url = stream_url
        self._feed: Feed | None = None
        self._file_bytes_left = hosted_files.BYTES_PER_TURN
        self._learning: deque[LateJudge] = deque(maxlen=REMEMBERED)  # of turns whose silence will teach
        self._now = asyncio.get_running_loop().time

    def state(self, former: tuple[ChatState, ...] = ()) -> ChatState:
        return ChatState(
            replace(self.conversation),
            self.inbox.bookmark,
            self.posts.saved,
            self.variables,
            self.offer,
            self.phase is not Phase.LIVE,
            self.is_new,
            self.plan_is_open,
            self.unseen,
            former,
            self.tokens.digests,
        )

    @property
    def feed(self) -> Feed:
        """Opens it if need be."""
        if not self._feed:
            url, self._stream_url = self._stream_url, None
            self._feed = Feed(self.channel.line, self.conversation, self.inbox, self.channel.timing.pace, url)
        return self._feed

    def end(self, phase: Phase) -> None:
        """No more messages go to this conversation."""
        if self.phase is not Phase.ENDED:
            self.phase, self.offer, self.unseen = phase, None, None

    async def close(self) -> None:
        if feed := self._feed:
            self._feed = None
            await feed.close()

    async def send(
        self, post: Post, activity: JsonObject, files: Sequence[FilePart], deadline: float
    ) -> None:
        """Makes one attempt, and returns once `post.delivery` is as certain as it is going to be."""
        channel_data = {**activity.get("channelData", {}), "a2a": post.marker}
        activity = {**activity, "from": self._user, "channelData": channel_data}
        feed, sent_at = self.feed, self._now()
        self._file_bytes_left = hosted_files.BYTES_PER_TURN
        self.posts.add(post)
        post.sent_after, post.gist = self.inbox.position, delivery.gist_of(activity)
        attempt = post.attempt = feed.post(activity, files)
        try:
            # Some agents hold the call open for their whole turn, so a message's echo is proof enough. Any
            # other call is waited out, as what comes next depends on its result.
            while attempt.ended_at is None and not (post.echo and activity["type"] == "message"):
                with suppress(DirectLineError):  # the call has yet to say what became of the post
                    await feed.wait(deadline)
            if not post.echo:
                self.inbox.look_for_echoes()
            post.id = post.id or attempt.id
            if post.id:
                post.delivery = Delivery.ARRIVED
            else:
                await self.settle(post, deadline)
        except asyncio.CancelledError:
            feed.cancel_post()
            raise
        finally:
            if tap := self.channel.runtime.tap:
                without_token = {"value": None} if activity["type"] == "invoke" else {}
                tap("sent", {**activity, **without_token, "id": post.id}, sent_at)

    async def settle(self, post: Post, deadline: float) -> None:
        """Watches the feed for the fate of a post whose call has ended without giving its id."""
        assert post.attempt and post.attempt.ended_at is not None
        ended_at, feed, timing = post.attempt.ended_at, self.feed, self.channel.timing
        # After a call that succeeded, only the echo's id is missing.
        patiences = (timing.echo, timing.delivery) if post.error else (2 * timing.pace.poll,)
        with suppress(DirectLineError):  # a feed that cannot be read leaves the post in doubt
            for patience in patiences:
                is_waiting = True
                while not self._is_settled(post, ended_at + timing.echo) and is_waiting:
                    is_waiting = await feed.wait(min(ended_at + patience, deadline))
                if post.id or post.delivery is Delivery.NOT_SENT:
                    return

    async def take(self, deadline: float) -> tuple[Post, Arrival]:
        """Returns the first unread activity and its owner, waiting for as long as that may become clearer."""
        inbox, arrival = self.inbox, self.inbox.first
        assert arrival
        while patience := self.posts.patience_for(arrival, inbox, self.channel):
            if inbox.is_full or not await self.feed.wait(min(arrival.at + patience, deadline)):
                break
        activity = heard = await self.tokens.redact_large(arrival.activity)
        if activity.get("attachments"):
            activity, size = await hosted_files.inline(
                self.channel.line, self.conversation, activity, self._file_bytes_left
            )
            self._file_bytes_left -= size
        activity = await read_ahead(activity)
        if arrival.position % BREATHE_EVERY == 0:
            await asyncio.sleep(0)
        # Nothing is awaited from here on, so a cancel cannot lose the activity.
        owner = self.posts.owner_of(arrival, inbox)
        inbox.take()
        if owner.task_id and arrival.is_message:
            names_message = bool(owner.id) and arrival.reply_to == owner.id
            self.channel.saw_reply(names_message=names_message, is_first=not owner.has_message)
            owner.has_message = True
        if tap := self.channel.runtime.tap:
            tap("received", heard, arrival.at)
        return owner, arrival if activity is arrival.activity else replace(arrival, activity=activity)

    def late_reply(self, post: Post, arrival: Arrival) -> LateReply | None:
        """Reads an activity that is not the running turn's. Returns it if a task is to show it."""
        if post is self.posts.greeting and len(self.greeting) < MAX_GREETING:
            self.greeting.append(arrival)
        late = post.late = post.late or self.channel.runtime.late_judge(plan_is_open=self.plan_is_open)
        names_turn = arrival.reply_to == post.id
        is_proactive = not arrival.reply_to and self.channel.names_messages
        verdict = late.hear(
            arrival.activity, arrival.at, post.output_modes, names_turn=names_turn, is_proactive=is_proactive
        )
        if post is self.posts.last_message:
            self.plan_is_open = late.plan_is_open
        if late.conversation_over:
            self.end(Phase.ENDED)
        if not (verdict and post.task_id):
            return None
        self.learn_from(late)
        is_live = self.phase is Phase.LIVE
        if is_live and (verdict.asks or verdict.offer):
            self.offer = next_offer(self.offer, verdict.offer)
        if verdict.asks:
            self.unseen = None  # the newer question takes its place
        name = hashlib.sha256(f"{self.conversation.id} {arrival.id or new_id()}".encode()).hexdigest()[:32]
        state = verdict.state if is_live else State.WORKING
        return self.tokens.redact(LateReply(name, post.task_id, verdict.parts, state, verdict.failure))

    async def next_late_reply(self, until: float, *, confirm: bool = True) -> LateReply | None:
        """Between turns. Returns None if none has come by that time."""
        while True:
            if self.inbox.first:
                if reply := self.late_reply(*await self.take(until)):
                    return reply
                continue
            wake_at = min(self._learn() or until, until) if confirm else until
            if not await self.feed.wait(wake_at, confirm=confirm):
                if wake_at == until:
                    return None
                self._learning.popleft().heard_nothing_until(wake_at)

    def learn_from(self, late: LateJudge) -> None:
        """Tells that judge when nothing has followed its turn for long enough to learn from."""
        if late.learns_at is not None and late not in self._learning:
            self._learning.append(late)
        self._learn()

    def _learn(self) -> float | None:
        """Returns when there will be more to learn."""
        while self._learning and self._feed and not self.inbox.first:
            if (learns_at := self._learning[0].learns_at) is not None:
                heard_until = self._feed.complete_at
                if heard_until is None or heard_until < learns_at:
                    return learns_at
                self._learning[0].heard_nothing_until(heard_until)
            self._learning.popleft()
        return None

    def _is_settled(self, post: Post, echo_due_at: float) -> bool:
        checked_at = self.feed.checked_at
        evidence = delivery.Evidence(
            self.conversation.id,
            self.posts.strays(post, self.inbox),
            may_greet=self.posts.is_first_message(post),
            is_echo_overdue=checked_at is not None and checked_at >= echo_due_at,
        )
        post.delivery = delivery.decide(post, evidence)
        if post.delivery is Delivery.NOT_SENT:
            self.posts.withdraw(post)
        return bool(post.id) or post.delivery is Delivery.NOT_SENT
