"""Reads and writes bodies, within bounds of size and time."""

import asyncio
import zlib
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError
from msgspec import Raw
from msgspec.json import decode
from pydantic_core import from_json

from bridge.a2a.errors import BodyNotJson, InvalidRequest, ParseError, RequestTooLarge
from bridge.model import Json, bare_media_type
from bridge.runtime.concurrency import LIGHT, breathe, in_background
from bridge.runtime.json_size import MAX_DEPTH, MAX_VALUES, measure
from bridge.runtime.json_text import loads
from bridge.runtime.listener import CONNECTION_BYTES
from bridge.runtime.memory import Account

MAX_BODY = 8 * 2**20  # room for 4 MB of files as Base64
READ_WAIT = 60.0
WRITE_WAIT = 30.0

JSON = "application/json"
A2A_JSON = "application/a2a+json"

_KEYS_AT_ONCE = 100_000  # each costs as much to parse as many values
_PIECE = 2**16
_READ_BUFFERS = 4 * _PIECE
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_TOO_LARGE = f"The request body is larger than {MAX_BODY // 2**20} MiB. Send large files by URL."
_TOO_MANY = f"The request body holds more than {MAX_VALUES} JSON values."


async def read_json(request: web.Request, memory: Account) -> Json:
    """An absent body reads as an empty object. The account holds the body for as long as it is open."""
    if not request.body_exists:
        return {}
    # A browser asks before it sends JSON to another site, but not before it sends a form or plain text.
    if bare_media_type(request.headers.get("Content-Type", "")) not in (JSON, A2A_JSON):
        raise BodyNotJson(f"Send the body with the header 'Content-Type: {JSON}'.")
    before = memory.size
    try:
        # Most bodies are small and arrive with their headers, so they need neither a timer nor a count.
        content = request.content
        is_small = content.total_bytes <= LIGHT and "Content-Encoding" not in request.headers
        body = content.read_nowait() if is_small and content.is_eof() else await _receive(request, memory)
    except TimeoutError:
        raise InvalidRequest(f"The request body did not arrive within {READ_WAIT:g} seconds.") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError, zlib.error):
        raise InvalidRequest("The request body is cut short or wrongly encoded.") from None
    size = await measure(body)
    if size.values > MAX_VALUES:
        raise RequestTooLarge(_TOO_MANY)
    memory.resize(before)
    memory.require(size.parsed)
    await breathe(size.parsed)
    try:
        if size.keys > _KEYS_AT_ONCE:
            value = await in_background(lambda: _parse_in_steps(body))
        else:
            value = from_json(body.removeprefix(BOM_UTF8) or b"{}", allow_inf_nan=False, cache_strings=False)
    except (ValueError, RecursionError) as error:
        if "recursion" in str(error):
            raise InvalidRequest(f"The request body is nested more than {MAX_DEPTH} levels deep.") from None
        raise ParseError(f"The request body is not valid JSON: {error}.") from None
    await breathe(size.parsed)
    return value


def _parse_in_steps(body: bytes) -> Json:
    decode(body.removeprefix(BOM_UTF8), type=Raw)  # only checks the syntax, about which `loads` is lenient
    return loads(body.decode("utf-8-sig"))


async def _receive(request: web.Request, memory: Account) -> bytes:
    if (request.content_length or 0) > MAX_BODY:
        raise RequestTooLarge(_TOO_LARGE)
    body = bytearray()
    async with asyncio.timeout(READ_WAIT), aclosing(_content(request)) as pieces:
        async for piece in pieces:
            if max(len(body) + len(piece), request.content.total_bytes) > MAX_BODY:
                raise RequestTooLarge(_TOO_LARGE)
            # While this piece waits for its turn, aiohttp takes in about as much again.
            memory.require(len(piece) * (2 if len(body) < _READ_BUFFERS else 1))
            body += piece
            await breathe(len(piece))
    return bytes(body)


async def _content(request: web.Request) -> AsyncGenerator[bytes, None]:
    """The body in pieces of bounded size, decompressed only as far as it is read."""
    encoding = request.headers.get("Content-Encoding", "").lower()
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if encoding in ("gzip", "deflate") else None
    while chunk := await request.content.readany():
        if not inflater:
            yield chunk
            continue
        while piece := inflater.decompress(chunk, _PIECE):
            yield piece
            chunk = inflater.unconsumed_tail
        if inflater.unused_data:
            raise zlib.error("something follows the compressed data")


async def write_json(
    request: web.Request, body: bytes, content_type: str, memory: Account
) -> web.StreamResponse:
    if len(body) <= CONNECTION_BYTES:
        return web.Response(body=body, content_type=content_type)
    memory.require(size_to_write(body))
    # A plain response would hold its body until the connection's next request.
    response = web.StreamResponse(headers={"Content-Type": content_type, "Content-Length": str(len(body))})
    with suppress(ConnectionError):
        await response.prepare(request)
        await write(request, response, pieces_of(body))
        await response.write_eof()
    return response


def size_to_write(data: bytes) -> int:
    """The memory that it takes, with the few pieces that are copied while its client does not read."""
    return len(data) + min(len(data), 4 * _PIECE)


def pieces_of(data: bytes) -> Iterator[bytes]:
    """A body is written in pieces, as the transport keeps a copy of all that the client has not read."""
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))


async def write(request: web.Request, response: web.StreamResponse, pieces: Iterable[bytes]) -> None:
    """Drops a client that has stopped reading, and then raises `ConnectionError`."""
    try:
        async with asyncio.timeout(WRITE_WAIT):
            for piece in pieces:
                await response.write(piece)
                await breathe(len(piece))
    except TimeoutError:
        if request.transport:
            request.transport.abort()  # closing politely would wait for the client too
        raise ConnectionAbortedError from None
