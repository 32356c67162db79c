"""A conversation's WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Literal

import aiohttp

from bridge.directline.client import DirectLine
from bridge.directline.conversation import Conversation
from bridge.directline.errors import DirectLineError, Unreachable, too_large
from bridge.directline.inbox import Inbox
from bridge.runtime import metrics
from bridge.runtime.bell import Bell
from bridge.runtime.json_objects import read_object
from bridge.runtime.json_size import TooManyValues
from bridge.runtime.retries import Backoff, Retries

RECONNECTS = Retries("socket", attempts=40, within=900, first_pause=0.05, longest_pause=30)
FAILING_AFTER = 4  # attempts in a row
STEADY_AFTER = 5  # seconds that a socket must last for its loss to count as a first failure
KEEP_ALIVE = 20

CatchUp = Callable[[], Awaitable[None]]


class SocketState(Enum):
    CONNECTING = auto()  # it is expected to open soon
    CATCHING_UP = auto()  # connected, while a GET fetches what it may have skipped
    OPEN = auto()
    FAILING = auto()  # still being retried, but not worth waiting for
    CLOSED = auto()  # not wanted, or given up until it is opened again


class Socket:
    """Fills an inbox from a WebSocket, and rings the bell whenever it has news or its state changes.

    A socket that is lost is reopened from the watermark, and never skips an activity.
    """

    def __init__(self, line: DirectLine, conversation: Conversation, inbox: Inbox, bell: Bell) -> None:
        self.state = SocketState.CLOSED
        self.heard_at: float | None = None  # when a frame last brought something new
        self.error: DirectLineError | None = None  # why the latest attempt ended
        self.is_parsing = False  # a frame has come, which is not in the inbox yet
        self._line = line
        self._conversation = conversation
        self._inbox = inbox
        self._bell = bell
        self._now = asyncio.get_running_loop().time
        self._opened_at = self._kept_alive_at = self._now()
        self._connection: aiohttp.ClientWebSocketResponse[Literal[False]] | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def is_connected(self) -> bool:
        return self.state in (SocketState.CATCHING_UP, SocketState.OPEN)

    def open(self, catch_up: CatchUp, first_url: str | None = None) -> None:
        """Replaces any connection. Only the URL from a conversation's start needs no catching up."""
        if self._task:
            self._task.cancel()
        self.state = SocketState.CONNECTING
        self._task = asyncio.create_task(self._keep_open(self._task, catch_up, first_url))

    def was_silent_since(self, moment: float) -> bool:
        """Whether it has been open since then, and has brought nothing."""
        is_open = self.state is SocketState.OPEN and self._opened_at < moment
        return is_open and (self.heard_at is None or self.heard_at < moment)

    async def keep_alive(self) -> None:
        """Sends an empty frame, as Microsoft's own client does, so that proxies leave a quiet socket open."""
        if self._connection and self._now() > self._kept_alive_at + KEEP_ALIVE:
            self._kept_alive_at = self._now()
            with suppress(ConnectionError):
                await self._connection.send_str("")

    async def close(self) -> None:
        task, self._task, self.state = self._task, None, SocketState.CLOSED
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def _keep_open(self, former: asyncio.Task[None] | None, catch_up: CatchUp, url: str | None) -> None:
        if former:  # a conversation may have only one socket
            await asyncio.wait([former])
        backoff, failures = Backoff(RECONNECTS), 0
        try:
            while True:
                began = self._now()
                try:
                    await self._listen(catch_up, url)
                except Unreachable as error:
                    url, failures = None, failures + 1
                    if self._has_worked_since(began):
                        backoff, failures = Backoff(RECONNECTS), 1
                    self._fail(
                        error, SocketState.CONNECTING if failures < FAILING_AFTER else SocketState.FAILING
                    )
                    await backoff.pause(error)
        except DirectLineError as error:
            self._fail(error, SocketState.CLOSED)

    async def _listen(self, catch_up: CatchUp, first_url: str | None) -> None:
        """Ends only by raising."""
        url = first_url or await self._line.reconnect(self._conversation, self._inbox.watermark)
        connection = self._connection = await self._line.open_socket(url)
        metrics.SOCKETS.inc()
        try:
            await self._become_open(None if first_url else catch_up)
            async for frame in connection:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    await self._take_in(frame.data, catch_up)
                del frame  # the next may be long in coming
        finally:
            self._connection = None
            metrics.SOCKETS.dec()
            await connection.close()
        raise Unreachable("NoSocket", "Direct Line closed its socket.")

    async def _take_in(self, frame: bytes, catch_up: CatchUp) -> None:
        self.is_parsing = True
        try:
            batch = await read_object(frame)
        except TooManyValues as problem:
            raise too_large(problem) from None
        finally:
            self.is_parsing = False
        if not batch:
            return
        if self._inbox.would_skip(batch):
            await self._become_open(catch_up)
        if self._inbox.add(batch, len(frame), now := self._now()):
            self.heard_at = now
            self._bell.ring()
        if self._inbox.is_full:
            await self._until_there_is_room()

    async def _become_open(self, catch_up: CatchUp | None) -> None:
        if catch_up:  # before a newer frame moves the watermark past what the socket has left out
            self.state = SocketState.CATCHING_UP
            await catch_up()
            while self._inbox.is_full:
                await self._until_there_is_room()
                await catch_up()
        self.state = SocketState.OPEN
        self._opened_at = self._kept_alive_at = self._now()
        self._bell.ring()

    async def _until_there_is_room(self) -> None:
        while self._inbox.is_full:  # noqa: ASYNC110 (only a flood gets here)
            await asyncio.sleep(0.1)

    def _has_worked_since(self, began: float) -> bool:
        lasted = self.state is SocketState.OPEN and self._now() - self._opened_at > STEADY_AFTER
        return lasted or (self.heard_at is not None and self.heard_at > began)

    def _fail(self, error: DirectLineError, state: SocketState) -> None:
        self.error, self.state = error, state
        self._bell.ring()
