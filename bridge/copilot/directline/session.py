"""One context's turns: get a conversation, post the message once, and read until the turn is over."""

import asyncio
import time
from contextlib import aclosing, suppress

from bridge.copilot.directline import failures, sending
from bridge.copilot.directline.channel import Channel
from bridge.copilot.directline.chat import Chat, Phase
from bridge.copilot.directline.delivery import Delivery, Post
from bridge.copilot.directline.reader import TurnReader
from bridge.copilot.directline.sign_on import SignOnReader
from bridge.copilot.directline.state import ChatState
from bridge.copilot.runtime import with_conversation
from bridge.copilot.sign_on import SignOn
from bridge.directline import CALL_INTERRUPTED, Attempt, ConversationGone, DirectLineError
from bridge.tasks.agent import Checkpoint, Outcome, Session, Turn, Updates

FORMER_CHATS = 3  # abandoned conversations that are still listened to
LOOK_FOR = 0.25  # seconds at each in turn


class DirectLineSession(Session[ChatState]):
    """Keeps one live conversation for a context, and starts another when that one cannot go on."""

    def __init__(self, channel: Channel, state: ChatState | None) -> None:
        self._channel = channel
        self._chat = Chat(channel, state) if state else None
        self._former = [Chat(channel, former) for former in state.former] if state else []
        self._now = asyncio.get_running_loop().time

    @property
    def state(self) -> ChatState | None:
        if not self._chat:
            return None
        return self._chat.state(tuple([former.state() for former in self._former]))

    async def run(self, turn: Turn) -> Updates:
        runtime = self._channel.runtime
        deadline = self._now() + runtime.turn_timeout
        post = sending.post_for(turn)
        sign_on = turn.token and SignOn.if_possible(runtime.settings, self._channel.entra, turn.token)
        if self._chat:
            self._chat.is_new = False
        for may_start_afresh in (not turn.answers, False):
            try:
                chat = await self._connect(turn, post)
                async with aclosing(sending.send_message(chat, turn, post, deadline, sign_on)) as updates:
                    async for update in updates:
                        if isinstance(update, Outcome):
                            yield await self._reported(update)
                            return
                        yield update
            except DirectLineError as error:
                if post.delivery is Delivery.NOT_SENT:  # otherwise its echo has come meanwhile
                    outcome = await self._not_sent(error)
                    if isinstance(error, ConversationGone) and may_start_afresh:
                        continue
                    yield outcome
                    return
            break
        assert self._chat
        reader = (
            SignOnReader(self._chat, post, deadline, sign_on)
            if sign_on
            else TurnReader(self._chat, post, deadline)
        )
        while not isinstance(update := await reader.next_update(), Outcome):
            yield update
        yield await self._reported(update)

    async def resume(self, turn: Turn) -> Updates:
        if not (chat := self._chat):
            yield Outcome.failed(failures.DELIVERY_UNKNOWN, "delivery-unknown")
            return
        post = sending.post_for(turn)
        post.attempt = Attempt(self._now(), CALL_INTERRUPTED)
        chat.posts.resume(post)
        chat.feed.set_in_turn(True)
        with suppress(DirectLineError):  # reading meets the same error, and knows what to do about it
            await chat.feed.catch_up()
        time_left = (turn.started_at or 0) + self._channel.runtime.turn_timeout - time.time()
        deadline = self._now() + max(time_left, self._channel.timing.waits.brief)
        await chat.settle(post, deadline)
        reader = TurnReader(chat, post, deadline)
        while not isinstance(update := await reader.next_update(), Outcome):
            yield update
        yield await self._reported(update)

    async def linger(self) -> Updates:
        if not (chat := self._chat):
            return
        timing, began = self._channel.timing, self._now()
        until = began + timing.linger
        chat.feed.set_in_turn(False)
        while self._former and self._now() < until:
            for each in (*self._former, chat):
                with suppress(DirectLineError):
                    if reply := await each.next_late_reply(self._now() + LOOK_FOR, confirm=False):
                        yield reply
        for each in (*self._former, chat):
            with suppress(DirectLineError):  # it is read again after the next turn
                while reply := await each.next_late_reply(until):
                    yield reply
                if each is not chat:
                    self._former.remove(each)
            await each.close()
        # An expired token cannot be renewed, and takes its conversation with it.
        keep_until = time.time() + began + timing.token_idle - self._now()
        while (token := chat.conversation.token) and time.time() < token.expires_at < keep_until:
            if chat.phase is not Phase.LIVE:
                return
            await asyncio.sleep(token.refresh_at - time.time())
            try:
                await self._channel.line.refresh(chat.conversation)
            except DirectLineError:
                return
            yield Checkpoint()

    def abandon(self) -> None:
        if self._chat:
            self._chat.end(Phase.ABANDONED)

    async def close(self) -> None:
        for chat in filter(None, (*self._former, self._chat)):
            await chat.close()

    async def _connect(self, turn: Turn, post: Post) -> Chat:
        """Returns a new chat, unless the old one can go on or is needed for its question."""
        self._channel.line.require_not_busy()
        chat = self._chat
        if not chat or (chat.phase is not Phase.LIVE and not turn.answers):
            former, chat = chat, await self._new_chat(turn)
            self._chat = chat
            if former:
                await self._retire(former)
        chat.posts.expect(post)
        chat.feed.set_in_turn(True)
        await chat.feed.connect()
        return chat

    async def _new_chat(self, turn: Turn) -> Chat:
        channel = self._channel
        if conversation := channel.started.pop(turn.id, None):  # its feed will show how far the turn got
            return Chat(channel, ChatState(conversation, new=True))
        conversation, stream_url = await channel.line.start()
        chat = Chat(channel, ChatState(conversation, new=True), stream_url)
        chat.phase = Phase.OPENING
        return chat

    async def _retire(self, chat: Chat) -> None:
        if chat.phase is not Phase.ABANDONED or not chat.posts.last_message:
            await chat.close()
            return
        chat.feed.set_in_turn(False)
        self._former.append(chat)
        if len(self._former) > FORMER_CHATS:
            await self._former.pop(0).close()

    async def _not_sent(self, error: DirectLineError) -> Outcome:
        is_gone = isinstance(error, ConversationGone)
        # A conversation that has had no message has no task to show its greeting in, so it is not kept.
        if self._chat and (is_gone or not self._chat.posts.last_message):
            self._chat.end(Phase.ENDED)
        return await self._reported(Outcome.failed(failures.not_sent(error), "not-sent", unsent=not is_gone))

    async def _reported(self, outcome: Outcome) -> Outcome:
        if not (chat := self._chat):
            return outcome
        outcome = await chat.tokens.redact_large(outcome)  # streamed fragments may have made up a token
        return with_conversation(outcome, chat.conversation.id, is_new=chat.is_new)
