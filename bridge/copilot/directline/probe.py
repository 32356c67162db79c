"""Tests the way to an agent without sending it an activity."""

import asyncio

from yarl import URL

from bridge.directline import Conversation, DirectLine, DirectLineError, Unreachable
from bridge.directline.token_endpoint import TOKEN_PATHS
from bridge.model import Unavailable
from bridge.runtime.http import CHECK_THE_NETWORK
from bridge.tasks.agent import ProbeResult

SOCKET_PATIENCE = 5


async def probe(line: DirectLine) -> ProbeResult:
    """Raises `Unavailable`, with advice."""
    try:
        return await _try_reading(line, *await line.start())
    except Unreachable as error:
        raise Unavailable(f"{error} {_advice(error)}".rstrip()) from None
    except DirectLineError as error:
        raise Unavailable(await _wrong_token_path(line) or str(error)) from None


def _advice(error: Unreachable) -> str:
    if "network." in str(error):  # it names the setting to change
        return ""
    if error.status:
        return "Try again later; if it lasts, check the address and any proxy."
    return CHECK_THE_NETWORK


async def _try_reading(line: DirectLine, conversation: Conversation, stream_url: str | None) -> ProbeResult:
    """Reads the conversation in the way that a turn would."""
    started, transport = f"started a conversation at {URL(conversation.url).host}", line.settings.transport
    problem = None
    if transport != "polling" and not (problem := await _socket_problem(line, conversation, stream_url)):
        return ProbeResult(f"{started}, and opened its socket")
    advice = "Let WebSockets through the proxy or firewall"
    if transport == "websocket":
        raise Unavailable(f'{problem} {advice}, or set directline.transport = "auto".')
    await line.retrying(lambda: line.page(conversation, None))
    if problem:
        return ProbeResult(
            f"{problem} Polling works, but adds about a second to a reply. {advice}.", warning=True
        )
    return ProbeResult(f"{started}, and polled it")


async def _socket_problem(line: DirectLine, conversation: Conversation, stream_url: str | None) -> str | None:
    try:
        async with asyncio.timeout(SOCKET_PATIENCE):
            url = stream_url or await line.retrying(lambda: line.reconnect(conversation, None))
            socket = await line.retrying(lambda: line.open_socket(url))
    except DirectLineError as error:
        return str(error)
    except TimeoutError:
        return "Direct Line's socket did not open in time."
    await socket.close()
    return None


async def _wrong_token_path(line: DirectLine) -> str | None:
    """Returns advice if the token endpoint gives no token, and the other kind of agent's path does."""

    async def gives_token(url: str) -> bool:
        try:
            answer, _ = await line.request("GET", URL(url), None)
            return "token" in answer
        except DirectLineError:
            return False

    url = line.settings.token_endpoint.value if line.settings.token_endpoint else ""
    for wrong, right in (TOKEN_PATHS, TOKEN_PATHS[::-1]):
        if wrong in url and not await gives_token(url) and await gives_token(url.replace(wrong, right, 1)):
            return (
                "The token endpoint has the wrong path for this kind of agent. "
                f"In directline.token_endpoint, replace {wrong} with {right}, which gives a token."
            )
    return None
