"""Server-sent events, and the bounds on open streams."""

import json
from codecs import iterdecode
from collections.abc import Iterable, Iterator
from contextlib import aclosing, suppress

from aiohttp import web
from msgspec.json import encode

from bridge.a2a.errors import as_refusal
from bridge.a2a.http.bindings import Binding
from bridge.a2a.http.body import pieces_of, size_to_write, write
from bridge.a2a.operations import Stream
from bridge.model import Caller, Json, JsonObject, LimitReached, Unavailable
from bridge.runtime.json_size import measure
from bridge.runtime.memory import Account, Tally

MAX_STREAMS = 20_000
MAX_STREAMS_PER_CALLER = 10_000
STREAM_BYTES = 5000  # measured, beyond those of any request that waits

HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def event(value: Json) -> bytes:
    return b"".join(_in_ascii(_events([value])))


def _events(values: Iterable[Json]) -> bytes:
    return b"".join([piece for value in values for piece in (b"data: ", encode(value), b"\n\n")])


def _in_ascii(events: bytes) -> Iterator[bytes]:
    """The events in pieces, with JSON's escapes, because some clients split lines at U+2028 and its kin."""
    if events.isascii():
        return pieces_of(events)
    # Written as a JSON string, a piece gets those escapes. The three others that it gets are undone.
    escaped = (json.dumps(text)[1:-1].encode() for text in iterdecode(pieces_of(events), "utf-8"))
    return (
        piece.replace(b"\\\\", b"\0").replace(b'\\"', b'"').replace(b"\\n", b"\n").replace(b"\0", b"\\")
        for piece in escaped
    )


class Streams:
    def __init__(self) -> None:
        self._open = Tally()

    async def serve(
        self, request: web.Request, caller: Caller, binding: Binding, stream: Stream, memory: Account
    ) -> web.StreamResponse:
        """Raises what the stream raises before its first batch. A later error is its last event."""
        if self._open[caller.id] >= MAX_STREAMS_PER_CALLER:
            raise LimitReached(f"A caller may hold {MAX_STREAMS_PER_CALLER} open streams.")
        if self._open.total >= MAX_STREAMS:
            raise Unavailable("The bridge has too many open streams.")
        memory.admit(STREAM_BYTES)
        self._open.add(caller.id, 1)
        try:
            async with aclosing(stream):
                return await _relay(request, binding, stream, memory)
        finally:
            self._open.add(caller.id, -1)


async def _relay(
    request: web.Request, binding: Binding, stream: Stream, memory: Account
) -> web.StreamResponse:
    response = web.StreamResponse(headers=HEADERS)

    def encoded(batch: list[JsonObject]) -> bytes:
        return _events(map(binding.result, batch)) or b": alive\n\n"

    async def send(data: bytes) -> None:
        held = memory.size
        if len(data) > STREAM_BYTES:
            memory.require(size_to_write(data))
        await write(request, response, _in_ascii(data))
        memory.resize(held)

    data = encoded(await anext(stream))
    # The stream keeps the task that it begins with. Measuring it takes a while, so its text is counted first.
    memory.require(2 * len(data))
    memory.require((await measure(data)).parsed - 2 * len(data))
    with suppress(ConnectionError):  # the client has left, and the turn goes on without it
        await response.prepare(request)
        try:
            await write(request, response, _in_ascii(data))
            async for batch in stream:
                await send(encoded(batch))
        except ConnectionError:
            raise
        except Exception as error:
            await write(request, response, [binding.error_event + event(binding.error(as_refusal(error)))])
        await response.write_eof()
    return response
