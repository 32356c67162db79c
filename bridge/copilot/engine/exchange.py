"""One turn: get a conversation, send the message once, and read the reply to its end."""

from base64 import b64encode
from contextlib import aclosing

from msgspec.structs import replace

from bridge.copilot.content import Outgoing, next_offer
from bridge.copilot.engine import failures
from bridge.copilot.engine.calls import Calls
from bridge.copilot.engine.channel import Channel
from bridge.copilot.engine.identity import Identity
from bridge.copilot.engine.reader import ReplyReader
from bridge.copilot.engine.state import Conversation
from bridge.copilot.sign_on import SignOn
from bridge.copilot.turn import greeting_asks
from bridge.copilot.variables import locale_fields, marker_for, must_set, variables_for
from bridge.engine import RETRIES, ConversationGone, EngineError, MaybeDelivered, Unreachable
from bridge.model import FilePart, JsonObject, State, new_id
from bridge.oauth import TokenError
from bridge.runtime.retries import Backoff
from bridge.tasks.agent import Checkpoint, Outcome, Turn, Updates
from bridge.tasks.user_tokens import UserTokens

# A greeting that fails in one of these ways shows that the message would fail too.
_FATAL_IN_A_GREETING = ("access_denied", "configuration")


class Exchange:
    """Sends the turn's message at most once. It raises only while the agent certainly does not have it."""

    def __init__(
        self, channel: Channel, turn: Turn, conversation: Conversation | None, deadline: float
    ) -> None:
        identity: Identity = turn.token or channel.identity()
        self.conversation = conversation
        self._turn = turn
        self._runtime = runtime = channel.runtime
        self._tokens = UserTokens(conversation.token_digests if conversation else ())
        self._calls = Calls(channel.engine, identity, self._tokens, deadline, runtime.tap)
        self._fields = locale_fields(runtime.settings, turn.message)
        self._sign_on = SignOn.if_possible(runtime.settings, channel.entra, identity.user_token)

    async def run(self) -> Updates:
        turn, known = self._turn, self.conversation
        outgoing = self._runtime.write(turn, known and known.offer)
        if isinstance(outgoing, Outcome):
            yield outgoing
            return
        if (not known or (known.over and not turn.answers)) and (stopped := await self._start()):
            yield stopped
            return
        if self._live.over:
            raise ConversationGone("ConversationEnded", "The conversation with the agent has ended.")
        await self._set_variables()
        activity, backoff = self._activity(outgoing), Backoff(RETRIES)
        while True:
            yield Checkpoint()
            try:
                reply = await self._calls.send(self._live.id, activity)
                break
            except Unreachable as error:
                await backoff.pause(error)
            except MaybeDelivered as error:
                self.conversation = self._live.ended()
                yield failures.unconfirmed(error)
                return
        if outgoing.still_open is not self._live.offer:
            self.conversation = replace(self._live, offer=outgoing.still_open)
        reader = self._reader(activity["id"])
        async with aclosing(reader.read(reply)) as progress:
            async for update in progress:
                yield update
        if reader.lacks_answer and (subscription := await self._calls.subscribe(self._live.id)):
            await reader.read_subscription(subscription)
        async with aclosing(self._conclude(reader)) as updates:
            async for update in updates:
                yield update

    @property
    def _live(self) -> Conversation:
        assert self.conversation, "`run` starts one first"
        return self.conversation

    async def _start(self) -> Outcome | None:
        """Starts a conversation. Returns an outcome if its greeting keeps the message from being sent."""
        greet = self._runtime.settings.start_conversation
        conversation_id, greeting = await self._calls.start(greet=greet, locale=self._fields.get("locale"))
        self.conversation = Conversation(conversation_id, new=True)
        if not greeting:
            return None
        reader = self._reader()
        await reader.hear(greeting)
        *_, outcome = [update async for update in self._conclude(reader)]
        assert isinstance(outcome, Outcome)
        if outcome.failure and outcome.failure.type in _FATAL_IN_A_GREETING:
            self.conversation = self._live.ended()
            return replace(outcome, unsent=True)
        # With no interrupted turn to go on with, an agent may take a token without a word.
        if greeting_asks(outcome) and not (self._sign_on and self._sign_on.is_unanswered):
            return Outcome.held_back(outcome.state, outcome.parts)
        if self._sign_on:
            self._sign_on.forget_greeting()
        self.conversation = replace(self._live, offer=None)  # nobody has seen the greeting's buttons
        return None

    async def _set_variables(self) -> None:
        turn, known = self._turn, self._live.variables
        variables = variables_for(self._runtime.settings, turn.message, turn.caller.id)
        if must_set(variables, known, answers=turn.answers):
            await self._calls.send_event(
                self._live.id, {"name": "pvaSetContext", **self._fields, "value": variables}
            )
            self.conversation = replace(self._live, variables=known | variables)

    def _activity(self, outgoing: Outgoing) -> JsonObject:
        turn, activity = self._turn, {**outgoing.activity, **self._fields, "id": new_id()}
        activity["channelData"] = {
            **activity.get("channelData", {}),
            "a2a": marker_for(turn, turn.message.id),
        }
        if outgoing.files:  # there is no upload call
            activity["attachments"] = [*activity.get("attachments", ()), *map(_inline, outgoing.files)]
        return activity

    def _reader(self, sent_id: str = "") -> ReplyReader:
        return ReplyReader(self._runtime, self._calls.deadline, self._sign_on, self._tokens, sent_id)

    async def _conclude(self, reader: ReplyReader) -> Updates:
        """Answers a sign-in card where that is allowed, and yields the outcome last."""
        modes, sign_on = self._turn.output_modes, self._sign_on
        outcome = await reader.conclude(modes)
        while (
            sign_on
            and outcome.state is State.AUTH_REQUIRED
            and (invoke := await sign_on.invoke(self._tokens))
        ):
            self.conversation = replace(self._live, token_digests=self._tokens.digests)
            # An invoke needs a sender. An agent may keep tokens by sender, so no two conversations share one.
            sender = {"id": f"user-{self._live.id}", "role": "user"}
            try:
                reply = await self._calls.send(self._live.id, {**invoke, **self._fields, "from": sender})
            except (EngineError, TokenError):
                sign_on.accepted = False
                break
            sequel = self._reader()
            async with aclosing(sequel.read(reply)) as progress:
                async for update in progress:
                    yield update
            if sign_on.prefers(result := await sequel.conclude(modes)):
                reader, outcome = sequel, result
        if reader.ends_conversation:
            self.conversation = self._live.ended()
        elif (offer := next_offer(self._live.offer, reader.judge.offer)) is not self._live.offer:
            self.conversation = replace(self._live, offer=offer)
        yield await self._tokens.redact_large(outcome)  # streamed fragments may have made up a token


def _inline(file: FilePart) -> JsonObject:
    media_type = str(file.media_type).partition(";")[0].strip()
    url = f"data:{media_type};base64,{b64encode(file.content or b'').decode()}"
    return {"contentType": file.media_type, "name": file.name, "contentUrl": url}
