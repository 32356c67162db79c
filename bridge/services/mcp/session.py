"""One MCP session: the SDK's client, on the bridge's own transport."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import aiohttp
import mcp_types as types
from mcp.client.session import ClientSession
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from msgspec import Raw

from bridge.model import Json, JsonObject, new_id
from bridge.runtime import tracing
from bridge.runtime.concurrency import wait_at_most
from bridge.runtime.json_text import dumps
from bridge.runtime.json_values import as_object
from bridge.services import effort, failures
from bridge.services.failures import CallFailed, FailedForNow
from bridge.services.mcp.errand import MAX_OWN_BYTES, Elicitation, Errand
from bridge.services.mcp.transport import SESSION_ID, Transport
from bridge.services.service import Call

Handshake = types.DiscoverResult | types.InitializeResult

TIME_TO_DISCOVER = 5  # some older servers never answer a method that they do not know
TIME_TO_LISTEN = 0.5  # some servers begin a stream's response only when they have something to say

_PACKAGE = "copilot-studio-a2a-bridge"
_BRIDGE = types.Implementation(name=_PACKAGE, version=version(_PACKAGE))
_TURNED_AWAY = ("Http400", "Http404")
_NOT_TAKEN = ("Unreachable", "Http4", "Http503")  # how the codes begin of calls that never ran
# The tools may also have changed between their listing and the start of a subscription.
_CHANGES = ("notifications/tools/list_changed", "notifications/subscriptions/acknowledged")


class McpSession:
    """Serves one errand at a time, so whatever the server sends on any of its streams belongs to that one.

    It is the dispatcher of its SDK client, which therefore needs no task of its own.
    """

    def __init__(self, transport: Transport, on_list_changed: Callable[[], None]) -> None:
        self.errand = Errand()
        self.client = ClientSession(
            dispatcher=cast(Any, self),
            client_info=_BRIDGE,
            elicitation_callback=cast(Any, _announces_the_capability),
            validate_tool_results=False,  # the tool has acted, so its caller is owed the result
        )
        self._unanswered: list[Json] = []  # the ids of the elicitations that the server waits for
        self._transport = transport
        self._on_list_changed = on_list_changed
        self._id: str | None = None
        self._has_begun = False
        self._running: str | None = None  # the id of the tool call that the server may be working on
        self._listening: asyncio.Task[None] | None = None
        self._can_listen = True

    @property
    def is_modern(self) -> bool:
        """Whether it speaks the protocol of 2026, which has no sessions."""
        return self.client.discover_result is not None

    @property
    def is_stateful(self) -> bool:
        return self._id is not None

    @property
    def is_reusable(self) -> bool:
        """Whether nothing of an earlier errand can still arrive."""
        return self._has_begun and not (self._running or self._unanswered)

    async def begin(self, *, is_older: bool) -> Handshake:
        """Speaks the newest version that the server does, unless that is known to be an older one."""
        try:
            handshake = (None if is_older else await self._discover()) or await self.client.initialize()
        except RuntimeError:
            raise failures.malformed("it speaks no version of MCP that the bridge knows") from None
        self._has_begun = True
        return handshake

    def adopt(self, handshake: Handshake) -> None:
        """Begins with no I/O, for a server that keeps no state."""
        self.client.adopt(handshake)
        self._has_begun = True

    async def listen(self) -> None:
        """Opens the stream on which a stateful server may ask and announce things apart from any call."""
        if self.is_stateful and self._can_listen and (not self._listening or self._listening.done()):
            opened = asyncio.Event()
            self._listening = asyncio.create_task(self._listen(opened))
            await wait_at_most(TIME_TO_LISTEN, opened)

    async def is_outdated(self, failed: CallFailed) -> bool:
        """Whether a request was turned away because the server has been restarted or replaced.

        The specification's word for a lost session is 404. Many servers say 400, which has other causes too,
        so a harmless request is tried.
        """
        if failed.failure.code not in _TURNED_AWAY:
            return False
        if not self._has_begun or (self.is_stateful and failed.failure.code == "Http404"):
            return True
        try:
            if self.is_modern:
                await self.client.send_discover(str(self.client.protocol_version))
            else:
                await self.client.send_ping()
        except CallFailed as again:
            return again.failure.code in _TURNED_AWAY
        except MCPError:
            pass
        return False

    async def end(self) -> None:
        """Stops the request that is still running, and frees what the server holds for this session."""
        try:
            if self._running and not self.is_modern:  # in 2026, closing the response has stopped it
                await self.notify("notifications/cancelled", {"requestId": self._running})
            if self.is_stateful:
                (await self._transport.send("DELETE", self._headers(), self.errand.call)).release()
        finally:
            if self._listening:
                self._listening.cancel()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> JsonObject:
        """Raises `MCPError` for the server's JSON-RPC error, and `CallFailed` for anything else."""
        errand, request_id = self.errand, new_id()
        request: JsonObject = {"id": request_id, "method": method, "params": dict(params or {})}
        headers = self._headers() | (opts or {}).get("headers", {})
        if method == "tools/call":
            bulky = effort.is_bulky(errand.arguments)
            arguments = await effort.bounded(partial(dumps, errand.arguments), bulky=bulky)
            self._running, request["params"]["arguments"] = request_id, Raw(arguments)
            meta = request["params"].setdefault("_meta", {})
            meta["progressToken"] = request_id
            if trace := tracing.traceparent.get():
                meta["traceparent"] = trace
            if self.is_modern:
                headers |= errand.param_headers
        try:
            response = await self._transport.send(
                "POST", headers, errand.call, request, repeatable=errand.repeatable
            )
        except CallFailed as failed:
            if failed.failure.code.startswith(_NOT_TAKEN):
                self._running = None
            raise
        if method == "initialize":
            self._id = response.headers.get(SESSION_ID)
        async with aclosing(self._messages(response, errand.limit)) as messages:
            async for message in messages:
                if "method" in message:
                    await self._receive(message)
                elif message.get("id") in (request_id, None):
                    self._running = None
                    return errand.set_data_aside(errand.screen(_result(message)))
        raise failures.connection_lost("the response ended without a result", repeatable=errand.repeatable)

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        await self._deliver({"method": method, "params": params or {}}, repeatable=True)

    async def _discover(self) -> types.DiscoverResult | None:
        """None for a server of the older generation. Those refuse this request in many ways."""
        try:
            async with asyncio.timeout(TIME_TO_DISCOVER):
                return await self.client.discover()
        except FailedForNow:
            raise  # an outage says nothing about the generation
        except (CallFailed, MCPError, TimeoutError, RuntimeError, ValueError):
            return None

    async def _listen(self, opened: asyncio.Event) -> None:
        with suppress(CallFailed):
            try:
                response = await self._transport.send("GET", self._headers(), self.errand.call)
            except CallFailed as failed:
                self._can_listen = failed.failure.retryable
                raise
            finally:
                opened.set()
            async with response, aclosing(self._messages(response, MAX_OWN_BYTES)) as messages:
                async for message in messages:
                    await self._receive(message)

    async def _receive(self, message: JsonObject) -> None:
        method, params = message.get("method"), as_object(message.get("params"))
        if method and "id" in message:
            with suppress(CallFailed):  # if the server is gone, the call's own stream tells
                await self._serve(method, message["id"], params)
        elif method in _CHANGES:
            self._on_list_changed()
        elif method == "notifications/cancelled" and params.get("requestId") in self._unanswered:
            self._unanswered.remove(params["requestId"])
        elif method == "notifications/progress" and self.errand.call:
            _show_progress(params, self._running, self.errand.call)

    async def _serve(self, method: Json, request_id: Json, params: JsonObject) -> None:
        if method == "ping":
            await self._reply(request_id, result={})
        elif method != "elicitation/create":
            await self._reply(request_id, error={"code": types.METHOD_NOT_FOUND, "message": "Not supported"})
        else:
            self._unanswered.append(request_id)
            answer = partial(self._answer, request_id)
            asked = Elicitation(params, lambda: request_id in self._unanswered, answer)
            if not (self._running and self.errand.on_elicitation(asked)):
                await answer({"action": "cancel"})

    async def _answer(self, request_id: Json, result: JsonObject) -> None:
        self._unanswered.remove(request_id)
        await self._reply(request_id, result=result)

    async def _reply(self, request_id: Json, **outcome: JsonObject) -> None:
        await self._deliver({"id": request_id, **outcome}, repeatable=False)

    async def _deliver(self, message: JsonObject, *, repeatable: bool) -> None:
        call = self.errand.call
        (await self._transport.send("POST", self._headers(), call, message, repeatable=repeatable)).release()

    def _messages(self, response: aiohttp.ClientResponse, limit: int) -> AsyncGenerator[JsonObject, None]:
        return self._transport.messages(response, self._headers(), self.errand.call, limit)

    def _headers(self) -> dict[str, str]:
        known = {SESSION_ID: self._id, MCP_PROTOCOL_VERSION_HEADER: self.client.protocol_version}
        return {name: value for name, value in known.items() if value}


async def _announces_the_capability(*_: object) -> None:
    """The SDK offers elicitation only if it has a callback. It never runs: `McpSession` sees the requests."""


def _result(response: JsonObject) -> JsonObject:
    if response.get("error") is not None:
        raise MCPError.from_error_data(types.ErrorData.model_validate(response["error"]))
    if not isinstance(result := response.get("result"), dict):
        raise failures.malformed("it is not a JSON-RPC response")
    return result


def _show_progress(params: JsonObject, token: str | None, call: Call) -> None:
    with suppress(ValueError):
        report = types.ProgressNotificationParams.model_validate(params)
        if report.progress_token == token:
            of_total = f" of {report.total:.15g}" if report.total else ""
            call.progress(report.message or f"Progress: {report.progress:.15g}{of_total}.")
