"""The two forms of a reply: server-sent events, and one JSON document.

Both take bytes in any chunks. They stop at the first thing that they cannot read, since passing over it
could leave half an answer.
"""

from codecs import BOM_UTF8
from enum import Enum, auto

from bridge.model import JsonObject
from bridge.runtime.json_objects import read_object
from bridge.runtime.lines import Lines

_REPLY_KEYS = ("activities", "action", "conversationId")


class Ending(Enum):
    SAID = auto()  # the service said that the turn is over
    CLOSED = auto()  # the body ended in good order, without saying so
    CONTINUES = auto()  # the rest of the turn must be asked for
    BROKEN = auto()
    FOREIGN = auto()  # the body is something else altogether, such as a proxy's page


class EventStream:
    """Reads server-sent events, in time that grows in step with their size.

    An activity is passed on as soon as its line is whole, which is how Microsoft's clients read them.
    """

    conversation_id = None

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._lines = Lines()
        self._event = b""
        self._has_data = False
        self._has_events = self._has_other_lines = False
        self._data: list[bytes] = []  # lines of this event that are no activity by themselves

    async def feed(self, chunk: bytes) -> list[JsonObject]:
        lines = self._lines.feed(chunk)
        return [activity for line in lines if not self.ending and (activity := await self._read_line(line))]

    async def finish(self) -> list[JsonObject]:
        """The body has ended, which also ends its last line and event."""
        if self.ending:
            return []
        last_line = bytes(self._lines.unfinished)
        activity = await self._read_line(last_line) if last_line else None
        is_cut = not self._has_data and (self._event or last_line.startswith((b"e", b"d")))
        activities = [found for found in (activity, await self._end_event()) if found]
        if self._has_other_lines and not self._has_events:
            self.ending = Ending.FOREIGN
        self.ending = self.ending or (Ending.BROKEN if is_cut else Ending.CLOSED)
        return activities

    async def _read_line(self, line: bytes) -> JsonObject | None:
        field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        if field == b"data":
            self._has_events = True
            return await self._read_data(value)
        if field == b"event":
            self._has_events = True
            activity = await self._end_event() if self._event else None
            self._event = value.strip()
            self.ending = self.ending or {b"end": Ending.SAID, b"error": Ending.BROKEN}.get(self._event)
            return activity
        self._has_other_lines |= field.strip() not in (b"", b"id", b"retry")
        return None if line else await self._end_event()

    async def _read_data(self, value: bytes) -> JsonObject | None:
        self._has_data = True
        if self._event not in (b"activity", b"message", b"") or not value or value.isspace():
            return None
        if self._data or (activity := await read_object(value)) is None:
            self._data.append(value)
            return None
        return activity

    async def _end_event(self) -> JsonObject | None:
        event, data = self._event, self._data
        self._event, self._data, self._has_data = b"", [], False
        if not data:
            return None
        activity = await read_object(joined := b"\n".join(data))
        if activity is None and (event == b"activity" or joined.lstrip().startswith(b"{")):
            self.ending = Ending.BROKEN
        return activity


class JsonDocument:
    """Reads `{"activities": […], "action": "continue" or "waiting", "conversationId": …}`."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self.conversation_id: object = None
        self._body = bytearray()

    async def feed(self, chunk: bytes) -> list[JsonObject]:
        self._body += chunk
        return []

    async def finish(self) -> list[JsonObject]:
        body = self._body.removeprefix(BOM_UTF8) or b"{}"
        document = await read_object(body)
        if document.keys().isdisjoint(_REPLY_KEYS) if document else not body.lstrip().startswith(b"{"):
            self.ending = Ending.FOREIGN
            return []
        if document is None or not isinstance(activities := document.get("activities") or [], list):
            self.ending = Ending.BROKEN
            return []
        self.ending = Ending.CONTINUES if str(document.get("action")).lower() == "continue" else Ending.SAID
        self.conversation_id = document.get("conversationId")
        return [activity for activity in activities if isinstance(activity, dict)]
