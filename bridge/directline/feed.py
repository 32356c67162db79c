"""One conversation's traffic: by its socket while there is one, and by GET otherwise.

A socket can look open and deliver nothing, so only a GET proves that the agent is silent.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from bridge.directline.client import Answer, DirectLine
from bridge.directline.conversation import Conversation
from bridge.directline.errors import ConversationGone, DirectLineError, Unreachable
from bridge.directline.inbox import Inbox
from bridge.directline.socket import Socket, SocketState
from bridge.model import FilePart, JsonObject
from bridge.runtime.bell import Bell
from bridge.runtime.logs import log
from bridge.runtime.retries import Retries

FULL_PAGE = 5  # a page with this many activities may have another behind it
MAX_PAGES = 200
SOCKET_WAIT = {"websocket": 5, "auto": 0.1}  # before a post; a socket that opens later is replayed to
LONGEST_WAIT = 60
_ABOUT_TO_OPEN = (SocketState.CONNECTING, SocketState.CATCHING_UP)

CALL_INTERRUPTED = Unreachable("Interrupted", "The call to Direct Line was interrupted.")


@dataclass(frozen=True, slots=True)
class Pace:
    """Seconds. Microsoft allows one poll a second, and one more 300 ms after a send."""

    poll: float = 1.0
    first_poll: float = 0.3
    probe: float = 2.5  # between checks on a silent socket
    probes_per_second: int = 200  # for one agent, however many turns are waiting
    current: float = 0.25  # a feed that was last heard longer ago may have missed something
    confirm: float = 3  # how long a failing GET may hold up the end of a turn that has a socket
    outage: float = 30  # how long a turn outlasts a Direct Line that cannot be read


class Attempt(Struct):
    """One call that posts an activity."""

    ended_at: float | None = None  # None while the call is open
    error: DirectLineError | None = None
    id: str | None = None  # of the activity, if Direct Line gave it


class Feed:
    """Keeps an inbox filled for one reader. It polls only while that reader waits on it."""

    def __init__(
        self, line: DirectLine, conversation: Conversation, inbox: Inbox, pace: Pace, first_url: str | None
    ) -> None:
        self.checked_at: float | None = None  # a GET has proved that all that was said before then has come
        self._line = line
        self._conversation = conversation
        self._inbox = inbox
        self._pace = pace
        self._now = asyncio.get_running_loop().time
        self._bell = Bell()
        self._socket = Socket(line, conversation, inbox, self._bell)
        self._in_turn = False
        self._changed_at = self._now()  # when a turn last began or ended
        self._read_at = self._now()  # when the latest GET began
        self._completed_at = self._now() if first_url else None  # when a GET last reached the end
        self._resting_until: float | None = None  # after GETs that failed
        self._posted_at: float | None = None  # of a post that no GET has followed yet
        self._attempt = Attempt(ended_at=self._now())  # the latest
        self._posting: asyncio.Task[None] | None = None
        self._reading: asyncio.Task[None] | None = None
        self._error: DirectLineError | None = None  # for the reader's next wait
        if line.settings.transport != "polling":
            self._socket.open(self.catch_up, first_url)

    @property
    def complete_at(self) -> float | None:
        """The latest time at which nothing seemed to be missing."""
        return max(self._completed_at or 0, self._socket.heard_at or 0) or None

    @property
    def is_current(self) -> bool:
        """Whether it was complete just now, as far as can be known without a GET."""
        complete_at = self.complete_at
        return bool(
            complete_at and self._now() - complete_at <= self._pace.current and not self._line.is_down
        )

    @property
    def has_socket(self) -> bool:
        return self._socket.is_connected

    def set_in_turn(self, in_turn: bool) -> None:
        """Between turns a socket is not checked on, and polls thin out."""
        self._line.turns_waiting += in_turn - self._in_turn
        self._in_turn, self._changed_at = in_turn, self._now()

    async def connect(self) -> None:
        """Waits for the socket, for as long as the transport needs it."""
        transport, socket = self._line.settings.transport, self._socket
        if socket.state is SocketState.OPEN or transport == "polling":
            return
        required = transport == "websocket"
        if socket.state is SocketState.CLOSED or (required and socket.state is SocketState.FAILING):
            socket.open(self.catch_up)
        until = self._now() + SOCKET_WAIT[transport]
        while socket.state in _ABOUT_TO_OPEN and await self._bell.wait(until):
            pass

    def require_socket(self) -> None:
        """Raises if the transport allows no polling, and the socket is not open."""
        if self._line.settings.transport == "websocket" and not self.has_socket:
            raise self._socket.error or Unreachable("NoSocket", "Direct Line's socket did not open in time.")

    async def catch_up(self) -> None:
        """Fetches all that has been said so far, or as much as the inbox holds."""
        await self._line.retrying(lambda: self._read(to_the_end=True))
        self._error = None

    def post(self, activity: JsonObject, files: Sequence[FilePart]) -> Attempt:
        """Starts one attempt. It runs beside the reader, as some agents hold the call for a whole turn."""
        self._posted_at, self._attempt = self._now(), Attempt()
        self._posting = asyncio.create_task(self._post(self._attempt, activity, files))
        return self._attempt

    def cancel_post(self) -> None:
        if self._posting and self._posting.cancel():
            self._attempt.ended_at, self._attempt.error = self._now(), CALL_INTERRUPTED

    async def wait(self, until: float, *, confirm: bool = True) -> bool:
        """Returns True as soon as anything may have changed, and False once `until` has passed.

        With `confirm`, False also means that the agent sent nothing more by then, and that no post is open.
        """
        if error := self._error:
            self._error = None
            raise error
        now, check_at = self._now(), None
        wake_at = until if until > now else now + LONGEST_WAIT
        if confirm and self._attempt.ended_at is not None:
            check_at = max(until, self._attempt.ended_at)
            if self._is_silence_confirmed(check_at, now):
                return False
            if now < (give_up_at := check_at + self._pace.confirm) < wake_at:
                wake_at = give_up_at
            elif self._socket.is_parsing:  # a frame without news rings no bell
                wake_at = min(wake_at, now + self._pace.poll)
        elif not confirm and now >= until:
            return False
        if not self._reading and not self._inbox.is_full:
            if (due := self._next_read(check_at, now)) <= now:
                self._reading = asyncio.create_task(self._read_in_background())
            elif due < wake_at:
                wake_at = due
        await self._bell.wait(wake_at)
        return True

    async def close(self) -> None:
        self.set_in_turn(False)
        self.cancel_post()
        self._posting = None
        if self._reading:
            self._reading.cancel()
        self._bell.close()
        await self._socket.close()

    def _is_silence_confirmed(self, until: float, now: float) -> bool:
        if self.checked_at is not None and self.checked_at >= until:
            return True
        socket = self._socket
        return (
            socket.state is SocketState.OPEN and not socket.is_parsing and now >= until + self._pace.confirm
        )

    def _next_read(self, check_at: float | None, now: float) -> float:
        if self._socket.state is SocketState.OPEN or self._line.settings.transport == "websocket":
            due = self._next_probe(now)
            due = due if check_at is None else min(due, check_at)
        else:
            due = self._next_poll()
        if token := self._conversation.token:  # any call refreshes a token that is due
            due = min(due, now + token.refresh_at - time.time())
        return max(due, self._resting_until or due)

    def _next_poll(self) -> float:
        if self._posted_at is not None:
            return self._posted_at + self._pace.first_poll
        idle = 0 if self._in_turn else self._read_at - self._changed_at
        return self._read_at + max(self._pace.poll, idle / 10)

    def _next_probe(self, now: float) -> float:
        pace, heard_at = self._pace, self._socket.heard_at or self._read_at
        if not self._in_turn:
            return now + LONGEST_WAIT
        if self._posted_at is not None and heard_at < self._posted_at:  # not even the echo has come
            return self._posted_at + pace.poll
        interval = max(pace.probe, self._line.turns_waiting / pace.probes_per_second)
        return max(self._read_at, heard_at, self._changed_at) + interval

    async def _post(self, attempt: Attempt, activity: JsonObject, files: Sequence[FilePart]) -> None:
        error: DirectLineError | None = CALL_INTERRUPTED
        try:
            attempt.id, error = await self._line.post(self._conversation, activity, files), None
        except DirectLineError as failure:
            error = failure
            log.warning(
                "post failed", status=error.status, code=error.code, conversation_id=self._conversation.id
            )
        finally:
            attempt.error, attempt.ended_at = error, self._now()
            self._bell.ring()

    async def _read_in_background(self) -> None:
        pace = self._pace
        retries = Retries(
            "directline", 100, pace.outage, first_pause=pace.poll / 4, longest_pause=pace.poll * 4
        )
        try:
            await self._socket.keep_alive()
            await retries.run(lambda: self._read(to_the_end=False))
        except DirectLineError as error:
            asked = error.retry_after if isinstance(error, Unreachable) else 0
            self._resting_until = self._now() + max(pace.poll, min(asked, pace.outage))
            if isinstance(error, ConversationGone) or self._socket.state is not SocketState.OPEN:
                self._error = error
        finally:
            self._reading = None
            self._bell.ring()

    async def _read(self, *, to_the_end: bool) -> None:
        inbox = self._inbox
        for _ in range(MAX_PAGES):
            began, watermark = self._now(), inbox.watermark
            self._read_at, self._posted_at = began, None
            page, size = await self._page(watermark)
            news = inbox.add(page, size, self._now(), in_order=inbox.watermark == watermark)
            if news and self._socket.was_silent_since(began):
                self._socket.open(self.catch_up)
            if not news and not (page.get("activities") and inbox.watermark != watermark):
                self.checked_at, self._completed_at = began, self._now()
                return
            self._bell.ring()
            if inbox.is_full or (0 < news < FULL_PAGE and not to_the_end):
                return

    async def _page(self, watermark: str | None) -> Answer:
        try:
            return await self._line.page(self._conversation, watermark)
        except DirectLineError as error:
            if isinstance(error, Unreachable | ConversationGone) or not self._socket.is_connected:
                raise
            return {}, 0  # GET is refused, so the socket is all there is to go by
