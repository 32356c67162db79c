"""Reads the server-sent events in which an MCP server sends its messages."""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator

import aiohttp

from bridge.runtime import memory
from bridge.runtime.http import BodyTooLarge
from bridge.runtime.lines import Lines

_SHORTEST_PAUSE = 0.05


class ResumableStream:
    """One stream, which the server may spread over several responses."""

    def __init__(self, limit: int) -> None:
        self.last_id: str | None = None  # if there is one, a further response can go on after it
        self.pause: float = 1  # the seconds to wait before asking for that
        self._limit = limit

    async def read(self, response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
        """The data of each whole event that holds a message. Raises `BodyTooLarge` for one past the limit."""
        lines, data, fields = Lines(), bytearray(), dict[bytes, bytes]()
        while chunk := await response.content.readany():
            memory.charge(len(chunk))
            for line in lines.feed(chunk):
                name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
                if name == b"data":
                    data += value
                    data += b"\n"
                elif name in (b"event", b"id", b"retry"):
                    fields[name] = value.strip()
                elif not line:
                    self._require_room(len(data))
                    self._note_place(fields)
                    if fields.get(b"event") in (None, b"", b"message") and data and not data.isspace():
                        yield bytes(data)
                    data, fields = bytearray(), {}
            self._require_room(len(data) + len(lines.unfinished))

    def _note_place(self, fields: dict[bytes, bytes]) -> None:
        if (event_id := fields.get(b"id", b"").decode(errors="replace")) and event_id.isprintable():
            self.last_id = event_id
        if (milliseconds := fields.get(b"retry", b"")).isdigit():
            self.pause = max(float(milliseconds) / 1000, _SHORTEST_PAUSE)

    def _require_room(self, size: int) -> None:
        if size > self._limit:
            raise BodyTooLarge
