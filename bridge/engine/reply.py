"""What comes back from one call, however many responses it takes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing

import aiohttp

from bridge.engine.errors import EngineError, MaybeDelivered, NotAReply
from bridge.engine.formats import Ending, EventStream, JsonDocument
from bridge.model import JsonObject
from bridge.runtime import memory
from bridge.runtime.concurrency import breathe
from bridge.runtime.http import describe
from bridge.runtime.json_size import TooManyValues

MAX_BYTES = 32 * 2**20
CLOSE_WITHIN = 1.0  # seconds after `end` in which the body may close, so that its connection is used again
BATCH = 200  # activities from one read, so that a flood does not stall other turns
MAX_KEPT = 1000  # activities from `read_all`
FIRST_PAUSE = 0.02  # before asking again after a JSON response that held nothing; it doubles each time
LONGEST_PAUSE = 0.5


class Reply:
    """A turn's activities, in order. Whoever receives one must `close` it.

    The service keeps no history, so what is not read here is lost. Reading raises `MaybeDelivered`.
    """

    def __init__(
        self,
        response: aiohttp.ClientResponse,
        conversation_id: str | None,
        resume: Callable[[str], Awaitable[aiohttp.ClientResponse]],
    ) -> None:
        self.conversation_id = conversation_id or response.headers.get("x-ms-conversationid")
        self._unread: deque[JsonObject] = deque()
        self._resume = resume
        self._resuming: asyncio.Task[None] | None = None
        self._pause = 0.0
        self._bytes = 0
        self._first_response = response
        self._begin(response)

    @property
    def is_over(self) -> bool:
        return self._format.ending in (Ending.SAID, Ending.CLOSED) and not self._unread

    @property
    def said_end(self) -> bool:
        """Whether the service said that the turn is over, rather than only closing the body."""
        return self._format.ending is Ending.SAID

    async def read(self, until: float | None = None) -> list[JsonObject]:
        """The next activities. There may be none, as when `until` has come on the event loop's clock."""
        if self._unread:
            await asyncio.sleep(0)
        elif self._format.ending is Ending.FOREIGN and self._response is self._first_response:
            raise NotAReply(
                "NotAReply",
                f"The call to Copilot Studio got HTTP {self._response.status} with a body "
                f"({self._response.content_type:.60}) that is no reply of an agent, such as a proxy's page. "
                "The operator must check engine.url and network.proxy.",
            )
        elif self._format.ending in (Ending.BROKEN, Ending.FOREIGN):
            raise MaybeDelivered("BrokenReply", "Copilot Studio's reply is cut off, or cannot be read.")
        else:
            try:
                chunk = await self._next_chunk(until)
            except (aiohttp.ClientError, TimeoutError) as error:
                raise MaybeDelivered(
                    "BrokenReply", f"Copilot Studio's reply broke off: {describe(error)}."
                ) from None
            if chunk is not None:
                await breathe(len(chunk))
                try:
                    self._unread += await self._parse(chunk)
                except TooManyValues as problem:
                    raise MaybeDelivered(
                        "ReplyTooLarge", f"The agent's reply is too large: {problem}."
                    ) from None
        return [self._unread.popleft() for _ in range(min(BATCH, len(self._unread)))]

    async def read_all(self) -> list[JsonObject]:
        """Reads to the end, closes the reply, and returns its first activities."""
        kept: list[JsonObject] = []
        with closing(self):
            while not self.is_over:
                kept += (await self.read())[: MAX_KEPT - len(kept)]
        return kept

    def close(self) -> None:
        if self._resuming:
            self._resuming.cancel()
        if self.said_end and not self._response.closed:
            asyncio.get_running_loop().call_later(CLOSE_WITHIN, self._response.close)
        else:
            self._response.close()

    def _begin(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        is_json = "json" in response.headers.get("Content-Type", "").lower()
        self._format = JsonDocument() if is_json else EventStream()

    async def _next_chunk(self, until: float | None) -> bytes | None:
        """None if the time comes first. Nothing is lost then, so it can be called again."""
        content = self._response.content
        if not self._resuming and ((chunk := content.read_nowait()) or content.at_eof()):
            return chunk  # no timer is needed, which spares most turns its cost
        try:
            async with asyncio.timeout_at(until) as timeout:
                if self._resuming:
                    await asyncio.shield(self._resuming)
                    self._resuming = None
                return await self._response.content.readany()
        except TimeoutError:
            if timeout.expired():
                return None
            raise

    async def _parse(self, chunk: bytes) -> list[JsonObject]:
        self._bytes += len(chunk)
        if self._bytes > MAX_BYTES:
            raise MaybeDelivered("ReplyTooLarge", f"The agent's reply is larger than {MAX_BYTES >> 20} MiB.")
        activities = await self._format.feed(chunk)
        if not activities:  # the chunk is being held until its line or document is whole
            memory.charge(len(chunk))
        if self._response.content.at_eof():
            activities += await self._format.finish()
        self.conversation_id = self.conversation_id or self._find_id(activities)
        if self._format.ending is Ending.CONTINUES:
            self._pause = 0 if activities else min(2 * self._pause or FIRST_PAUSE, LONGEST_PAUSE)
            self._resuming = asyncio.create_task(self._ask_for_more())
        return activities

    def _find_id(self, activities: list[JsonObject]) -> str | None:
        conversations = (activity.get("conversation") for activity in activities)
        found = [conversation.get("id") for conversation in conversations if isinstance(conversation, dict)]
        return next((id for id in (self._format.conversation_id, *found) if id and isinstance(id, str)), None)

    async def _ask_for_more(self) -> None:
        if not self.conversation_id:
            raise MaybeDelivered("BrokenReply", "Copilot Studio's reply names no conversation.")
        await asyncio.sleep(self._pause)
        try:
            self._begin(await self._resume(self.conversation_id))
        except EngineError as error:  # whatever refused this call, the turn itself has been delivered
            raise MaybeDelivered(error.code, str(error), error.status) from None
