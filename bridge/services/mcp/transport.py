"""Streamable HTTP: JSON-RPC messages to and from an MCP server.

The SDK's own transport is not used. It cannot say which call an elicitation belongs to, tell a request that
never left from one that was lost, or bound a JSON response, and it knows nothing of the bridge's network
settings.
"""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from functools import partial

import aiohttp
from msgspec.json import encode
from multidict import CIMultiDict
from yarl import URL

from bridge.model import Json, JsonObject
from bridge.runtime.http import MAX_SMALL_BODY, BodyTooLarge, Outbound, read_body, read_small_body
from bridge.runtime.json_text import parse_json
from bridge.runtime.retries import retry_after
from bridge.services import effort, failures, http
from bridge.services.failures import CallFailed
from bridge.services.headers import ServiceHeaders
from bridge.services.mcp.events import ResumableStream
from bridge.services.mcp.settings import McpSettings
from bridge.services.service import RETRIES, Call

SESSION_ID = "Mcp-Session-Id"

_EVENTS = "text/event-stream"
_TIME_TO_END = 1  # seconds for a stream to end after its answer, so that its connection can be used again


class Transport:
    """Raises only `CallFailed`, and sends nothing to another origin than the configured one."""

    def __init__(self, agent_id: str, settings: McpSettings, outbound: Outbound) -> None:
        self._url = URL(settings.url)
        self._outbound = outbound
        self._headers = ServiceHeaders(agent_id, settings, outbound)
        self._http: aiohttp.ClientSession | None = None

    async def send(
        self,
        method: str,
        headers: Mapping[str, str],
        call: Call | None,
        message: JsonObject | None = None,
        *,
        repeatable: bool = True,
    ) -> aiohttp.ClientResponse:
        """Gives a 2xx response whose body is unread. Close it, or pass it to `messages`."""
        body = encode({"jsonrpc": "2.0", **message}) if message else None
        return await self._headers.send(call, partial(self._exchange, method, headers, body, repeatable))

    async def messages(
        self, response: aiohttp.ClientResponse, headers: Mapping[str, str], call: Call | None, limit: int
    ) -> AsyncGenerator[JsonObject, None]:
        """The messages in a response, each of at most `limit` bytes. They just end if the connection does.

        A stream that the server has made resumable is followed through further responses.
        """
        stream = ResumableStream(limit)
        while True:
            with suppress(aiohttp.ClientError):
                async with aclosing(_bodies(response, stream, limit)) as bodies:
                    async for body in bodies:
                        for message in await _parsed(body):
                            yield message
            if not (stream.last_id and SESSION_ID in headers):
                return
            await asyncio.sleep(stream.pause)
            resuming = {**headers, "Last-Event-ID": stream.last_id}
            try:
                response = await RETRIES.run(partial(self.send, "GET", resuming, call))
            except CallFailed:
                return

    async def close(self) -> None:
        await self._headers.close()
        if self._http:
            await self._http.close()

    async def _exchange(
        self,
        method: str,
        of_protocol: Mapping[str, str],
        body: bytes | None,
        repeatable: bool,
        of_bridge: dict[str, str],
    ) -> aiohttp.ClientResponse:
        headers = CIMultiDict(of_bridge)
        headers.update(of_protocol, Accept=f"application/json, {_EVENTS}")
        if body:
            headers["Content-Type"] = "application/json"
        self._http = self._http or self._outbound.session(keepalive_timeout=http.KEEP_ALIVE)
        if self._http.closed:
            raise failures.unreachable("its agent has been closed")
        request = partial(
            self._http.request,
            method,
            data=body,
            headers=headers,
            proxy=self._outbound.proxy_for(self._url),
            timeout=http.CONNECT_ONLY,
            allow_redirects=False,
        )
        with http.as_call_failures(MAX_SMALL_BODY, repeatable=repeatable):
            response = await request(self._url)
            if moved := self._moved_to(response):
                response.close()
                response = await request(moved)
        if response.status < 300:
            return response
        async with response:
            page = await read_small_body(response)
        wait = retry_after(response.headers)
        raise failures.http_status(
            response.status, repeatable=repeatable, retry_after=wait, answer=partial(_json, page)
        )

    def _moved_to(self, response: aiohttp.ClientResponse) -> URL | None:
        """Many servers redirect to their own path with a slash added or removed."""
        if response.status in (307, 308):
            with suppress(ValueError):
                path = self._url.join(URL(response.headers.get("Location", ""))).raw_path
                if path.rstrip("/") == self._url.raw_path.rstrip("/"):
                    return self._url.with_path(path, encoded=True, keep_query=True)
        return None


async def _bodies(
    response: aiohttp.ClientResponse, stream: ResumableStream, limit: int
) -> AsyncGenerator[bytes, None]:
    try:
        if response.content_type == _EVENTS:
            async for data in stream.read(response):
                yield data
        else:
            yield await read_body(response, limit)
    except BodyTooLarge:
        response.close()
        raise failures.too_large(limit) from None
    except GeneratorExit:  # the reader has its answer
        if not response.closed:
            asyncio.get_running_loop().call_later(_TIME_TO_END, response.close)
        raise
    except BaseException:
        response.close()
        raise


async def _parsed(body: bytes) -> list[JsonObject]:
    try:
        parsed = await effort.parsed(body, partial(_json, body))
    except ValueError as problem:
        raise failures.malformed(problem) from None
    messages = parsed if isinstance(parsed, list) else [parsed]  # version 2025-03-26 allows batches
    if not all(isinstance(message, dict) for message in messages):
        raise failures.malformed("it is not a JSON-RPC message")
    return messages


def _json(body: bytes) -> Json:
    return parse_json(body.decode("utf-8-sig", "replace"))
