"""Takes a turn's activities in order, keeps what the agent said, and tells the turn's end what it saw."""

from functools import cache, partial

from bridge.copilot.content import Reply, is_slow_to_search, read, visible_draft
from bridge.copilot.settings import CopilotSettings
from bridge.copilot.turn import signals
from bridge.copilot.turn.ending import TurnEnd
from bridge.copilot.turn.outcome import Heard
from bridge.copilot.turn.said import Said
from bridge.copilot.turn.streams import Chunk, Streams, chunk_of
from bridge.copilot.turn.waits import Rule
from bridge.model import Failure, JsonObject
from bridge.runtime.concurrency import in_background
from classifier import Kind

MAX_MESSAGES = 1000
MAX_CHARACTERS = 4_000_000
MAX_SIZE = 8_000_000  # of text, cards and files together
MAX_ITEMS = 10_000  # cards, files, citations, buttons, inputs and options together


class Transcript:
    """It never holds more than the limits above: at the first that is passed, the turn is over."""

    def __init__(self, settings: CopilotSettings, end: TurnEnd, began: float) -> None:
        self.messages: list[Heard] = []
        self.streams = Streams()
        self.notice: str | None = None  # the latest word on what the agent is doing
        self.closing_failure: Failure | None = None
        self.characters = 0  # in the messages
        self.received = 0  # characters in all messages and chunks, which only grows
        self._settings = settings
        self._end = end
        self._began = began
        self._count = 0
        self._size = 0
        self._items = 0
        self._read_stream = _read_stream
        self._is_full = False

    def add(self, activity: JsonObject, now: float, *, is_sequel: bool = True) -> None:
        if self._is_full:
            return
        end = self._end
        activity, marked = signals.without_marker(activity, self._settings.end_marker)
        kind, declared = activity.get("type"), signals.declared_end(activity)
        if declared is Rule.END_OF_CONVERSATION:
            self.closing_failure = signals.closing_failure(activity)
            activity, kind = {"type": "message", "text": activity.get("text")}, "message"
        chunk = chunk_of(activity) if kind in ("typing", "message") else None
        if chunk and chunk.type != "final":
            self._add_chunk(chunk, activity, now)
        elif kind == "typing" and not chunk:
            end.typing(now)
        else:
            was_streamed = bool(chunk or end.announcing) and self._close_streams(chunk, activity)
            if reply := read(activity):
                is_cited = bool(reply.citations) or signals.lists_sources(reply.prose)
                generated = was_streamed or is_cited or signals.is_marked_as_generated(activity)
                self._add_reply(reply, now, generated=generated, is_sequel=is_sequel)
            elif kind == "event" and not declared:
                end.event(str(activity.get("name")), now)
        if declared or marked:
            end.declare(declared or Rule.MARKER, now)
        if chunk or end.announcing:
            end.streaming, end.announcing = self.streams.has_text, bool(self.streams)

    async def read_open_streams_ahead(self) -> None:
        """Reads the long ones off the event loop, so that `add_open_streams` then takes no time for them."""
        self._read_stream = cache(_read_stream)
        for text in filter(is_slow_to_search, self.streams.texts()):
            for is_complete in (True, False):  # which it is shows only as the turn is concluded
                await in_background(partial(self._read_stream, text, is_complete))

    def add_open_streams(self, now: float, *, are_complete: bool) -> None:
        """Their final messages will not come."""
        texts, self.streams = self.streams.texts(), Streams()
        for text in texts:
            if reply := self._read_stream(text, are_complete):
                self._add_reply(reply, now, generated=True, is_sequel=False)
        self._read_stream = _read_stream

    def _add_chunk(self, chunk: Chunk, activity: JsonObject, now: float) -> None:
        if signals.is_debug(activity):
            return
        self._end.alive(now)
        self.received += len(chunk.text)
        is_newest = self.streams.add(chunk)
        if is_newest and chunk.type == "informative" and not signals.names_a_tool(activity):
            self.notice = visible_draft(chunk.text) or self.notice
        if self.characters + self.streams.size > MAX_CHARACTERS:
            self._overflow(now)

    def _close_streams(self, final: Chunk | None, activity: JsonObject) -> bool:
        """Returns whether the activity's text was streamed before it came."""
        was_streamed = bool(final and self.streams.close(final.stream))
        if self.streams and activity.get("type") == "message" and not signals.is_debug(activity):
            was_streamed |= self.streams.close_those_of(str(activity.get("text")))
        return was_streamed

    def _add_reply(self, reply: Reply, now: float, *, generated: bool, is_sequel: bool) -> None:
        self._count += 1
        self.received += len(reply.text)
        self.characters += len(reply.text)
        self._size += len(reply.text) + reply.extras.size
        self._items += reply.extras.items
        if (
            self._count > MAX_MESSAGES
            or self.characters > MAX_CHARACTERS
            or self._size > MAX_SIZE
            or self._items > MAX_ITEMS
        ):
            self._overflow(now)
            return
        before = self._end.last
        said = Said.of(reply, self._settings.patterns, before, began=self._began, at=now, generated=generated)
        if before and before.awaits_sign_in and not said.awaits_sign_in:
            # The agent has gone on, so the user is signed in.
            while self.messages and self.messages[-1].said.awaits_sign_in:
                self.messages.pop()
        self.messages.append(Heard(reply, said))
        if said.meaning.kind is Kind.HOLDING:
            self.notice = reply.text
        self._end.message(said, is_sequel=is_sequel)

    def _overflow(self, now: float) -> None:
        self._is_full, self.streams = True, Streams()
        self._end.declare(Rule.TOO_LARGE, now)


def _read_stream(text: str, is_complete: bool) -> Reply | None:
    """Cut-off JSON is left out, as it may be a tool call."""
    return read({"type": "message", "text": text if is_complete else visible_draft(text)})
