"""One agent's calls to Direct Line."""

import io
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal, TypeAlias, TypeVar
from urllib.parse import quote

import aiohttp
from msgspec.json import encode
from msgspec.structs import replace
from yarl import URL

from bridge.directline import errors, token_endpoint
from bridge.directline.conversation import Conversation, Token
from bridge.directline.errors import ConversationGone, DirectLineError, NotConnected, Unreachable
from bridge.directline.settings import DirectLineSettings, url_of_region
from bridge.model import FilePart, JsonObject
from bridge.runtime.http import BodyTooLarge, Outbound, describe, never_sent, read_body
from bridge.runtime.json_objects import read_object
from bridge.runtime.json_size import TooManyValues
from bridge.runtime.memory import NoRoom
from bridge.runtime.retries import Retries, is_transient, retry_after

T = TypeVar("T")
Body: TypeAlias = bytes | aiohttp.FormData | None  # bytes are JSON
Answer: TypeAlias = tuple[JsonObject, int]  # with its size in bytes

GLOBAL_URL = url_of_region("global")
MAX_BODY = 16 * 2**20
LONG_RETRY_AFTER = 12  # seconds; a longer one is remembered rather than waited for
RETRIES = Retries("directline", attempts=6, within=LONG_RETRY_AFTER, first_pause=0.05)
DOWN_AFTER = 3  # calls in a row that used up their retries
LONGEST_RETRY_AFTER = 3600
_NO_ROOM = "NoRoom"  # the code of a failure that is one caller's, and says nothing about Direct Line

# A large page or file may have to wait for room in memory, so it is silence that is timed closely.
_READ_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=3, sock_read=6)
# Direct Line gives the agent 15 s to take an activity or to start a conversation.
_AGENT_TIMEOUT = aiohttp.ClientTimeout(total=20, connect=3)


class DirectLine:
    """Makes the calls for all of one agent's conversations, and remembers whether Direct Line is well.

    Every failure is a `DirectLineError`. Only `start` retries by itself; the other calls are made once.
    """

    def __init__(self, settings: DirectLineSettings, outbound: Outbound) -> None:
        self.settings = settings
        self.turns_waiting = 0  # the feeds share one budget for checking on silent sockets
        self._outbound = outbound
        self._http = outbound.session()
        self._sockets = outbound.session()  # apart, so that sockets do not use up warm connections
        self._url = settings.url and _api_url(settings.url)
        self._failures = 0
        self._busy_until: float | None = None  # the end of a Retry-After that was too long to wait for

    @property
    def is_down(self) -> bool:
        return self._failures >= DOWN_AFTER

    async def close(self) -> None:
        await self._http.close()
        await self._sockets.close()

    def require_not_busy(self) -> None:
        """Raises for as long as Direct Line has asked to be left alone."""
        if self._busy_until and (seconds := self._busy_until - time.monotonic()) > 0:
            message = f"Direct Line has asked for a pause of {seconds:.0f} s."
            raise NotConnected("Http429", message, 429).after(seconds)

    async def retrying(self, call: Callable[[], Awaitable[T]]) -> T:
        """For a call that is safe to repeat. While Direct Line is down it gets one try, to fail fast."""
        try:
            result = await (call() if self.is_down else RETRIES.run(call))
        except Unreachable as error:
            self._failures += error.status != 429 and error.code != _NO_ROOM
            raise
        self._failures = 0
        return result

    async def start(self) -> tuple[Conversation, str | None]:
        """Returns a new conversation, and the URL of a socket that will bring all that is said in it."""
        token = None
        if self.settings.token_endpoint:  # a used token would rejoin its conversation, so each gets its own
            endpoint = URL(self.settings.token_endpoint.value)
            token = await token_endpoint.fetch_token(endpoint, self._ask_token_host)
            if not self._url:
                regional = await token_endpoint.regional_url(endpoint, self._ask_token_host)
                self._url = _api_url(regional or GLOBAL_URL)
        url, credential = self._url or GLOBAL_URL, self._credential(token)
        started, _ = await self.retrying(
            lambda: self.request("POST", URL(f"{url}/conversations"), credential, b"{}")
        )
        if not isinstance(conversation_id := started.get("conversationId"), str):
            raise DirectLineError("BadResponse", "Direct Line started no conversation. Check directline.url.")
        conversation = Conversation(conversation_id, url, token and (Token.read(started) or token))
        return conversation, _stream_url(started)

    async def post(
        self, conversation: Conversation, activity: JsonObject, files: Sequence[FilePart] = ()
    ) -> str | None:
        """Returns the activity's id, if Direct Line gives it."""
        if files:
            url = _url_of(conversation, "/upload").with_query(userId=activity["from"]["id"])
            answer, _ = await self._call(conversation, "POST", url, _upload(activity, files))
        else:
            answer, _ = await self._call(
                conversation, "POST", _url_of(conversation, "/activities"), encode(activity)
            )
        return posted if isinstance(posted := answer.get("id"), str) else None

    async def page(self, conversation: Conversation, watermark: str | None) -> Answer:
        return await self._call(conversation, "GET", _url_of(conversation, "/activities", watermark))

    async def reconnect(self, conversation: Conversation, watermark: str | None) -> str:
        """Returns the URL of a socket that begins at the watermark."""
        answer, _ = await self._call(conversation, "GET", _url_of(conversation, "", watermark))
        if url := _stream_url(answer):
            return url
        raise DirectLineError("NoSocket", "Direct Line offers no socket.")

    async def open_socket(self, stream_url: str) -> aiohttp.ClientWebSocketResponse[Literal[False]]:
        try:
            url = URL(stream_url, encoded=True)
            return await self._sockets.ws_connect(
                url,
                proxy=self._outbound.proxy_for(url),
                max_msg_size=MAX_BODY,
                decode_text=False,  # as text, a frame can take four times the memory
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            message = f"Direct Line's socket cannot be opened: {describe(error)}."
            raise Unreachable("NoSocket", message) from None

    async def refresh(self, conversation: Conversation) -> None:
        """Renews the conversation's token. After a failure, the next try is due halfway to its expiry."""
        if token := conversation.token:
            now = time.time()
            conversation.token = replace(token, refresh_at=now + max((token.expires_at - now) / 2, 0.5))
            with suppress(Unreachable):
                url = URL(f"{conversation.url}/tokens/refresh")
                answer, _ = await self.request("POST", url, token.value, about=conversation)
                conversation.token = Token.read(answer) or conversation.token

    async def download(self, url: URL, limit: int) -> bytes:
        """Fetches a file that Direct Line hosts. The link is its own credential, so none is sent."""
        response, content = await self._exchange("GET", url, None, None, limit=limit)
        if response.status != 200:
            raise self._error_for(response, {}, None, "Direct Line")
        return content

    async def request(
        self,
        method: str,
        url: URL,
        credential: str | None,
        body: Body = None,
        *,
        about: Conversation | None = None,
        peer: str = "Direct Line",
    ) -> Answer:
        response, content = await self._exchange(method, url, credential, body, peer=peer)
        try:
            answer = await read_object(content) or {}
        except TooManyValues as problem:
            raise errors.too_large(problem) from None
        if response.status >= 300:
            raise self._error_for(response, answer, about, peer)
        return answer, len(content)

    async def _call(self, conversation: Conversation, method: str, url: URL, body: Body = None) -> Answer:
        if conversation.token and conversation.token.refresh_at <= time.time():
            await self.refresh(conversation)
        return await self.request(method, url, self._credential(conversation.token), body, about=conversation)

    def _credential(self, token: Token | None) -> str:
        """The secret comes first, as it never expires."""
        if credential := self.settings.secret or token:
            return credential.value
        # The conversation began under a secret that has since been taken out of the config.
        raise ConversationGone("NoToken", "The conversation with the agent can no longer be opened.")

    async def _ask_token_host(self, url: URL) -> JsonObject:
        answer, _ = await self.retrying(lambda: self.request("GET", url, None, peer=token_endpoint.NAME))
        return answer

    async def _exchange(
        self,
        method: str,
        url: URL,
        credential: str | None,
        body: Body,
        *,
        limit: int = MAX_BODY,
        peer: str = "Direct Line",
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/json"
        try:
            async with self._http.request(
                method,
                url,
                data=body,
                headers=headers,
                proxy=self._outbound.proxy_for(url),
                timeout=_READ_TIMEOUT if body is None else _AGENT_TIMEOUT,
                allow_redirects=False,
            ) as response:
                return response, await read_body(response, limit)
        except NoRoom as error:
            raise Unreachable(_NO_ROOM, f"{peer} cannot be read: {describe(error)}.") from None
        except (aiohttp.ClientError, TimeoutError, BodyTooLarge) as error:
            kind = NotConnected if never_sent(error) else Unreachable
            raise kind("Unreachable", f"{peer} is unavailable: {describe(error)}.") from None

    def _error_for(
        self, response: aiohttp.ClientResponse, body: JsonObject, about: Conversation | None, peer: str
    ) -> DirectLineError:
        status = response.status
        if is_transient(status):
            pause = min(retry_after(response.headers), LONGEST_RETRY_AFTER)
            if pause > LONG_RETRY_AFTER:
                self._busy_until = time.monotonic() + pause
            return errors.outage(status, body, peer).after(pause)
        error = errors.refusal(status, body)
        if about and errors.says_conversation_is_gone(status, body, reading=response.method.upper() == "GET"):
            return ConversationGone(error.code, "The conversation with the agent no longer exists.", status)
        if about and status in (401, 403) and not self.settings.secret:
            # A token that opened the conversation once and is refused now will never open it again.
            return ConversationGone(error.code, "The conversation's token has expired.", status)
        return error


def _api_url(text: str) -> str:
    """A bare host gets the usual path."""
    url = text.rstrip("/")
    return url if url.endswith("/directline") or URL(url).path != "/" else f"{url}/v3/directline"


def _url_of(conversation: Conversation, path: str, watermark: str | None = None) -> URL:
    url = _conversation_url(conversation.url, conversation.id, path)
    return url if watermark is None else url.with_query(watermark=watermark)


@lru_cache(4096)  # A URL that is used again has its parts worked out already.
def _conversation_url(base: str, conversation_id: str, path: str) -> URL:
    return URL(f"{base}/conversations/{quote(conversation_id, safe='')}{path}", encoded=True)


def _stream_url(answer: JsonObject) -> str | None:
    return url if isinstance(url := answer.get("streamUrl"), str) else None


def _upload(activity: JsonObject, files: Sequence[FilePart]) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)  # names go as UTF-8, as from a browser
    form.add_field(
        "activity", encode(activity), content_type="application/vnd.microsoft.activity", filename="blob"
    )
    for file in files:
        name = re.sub(r"[\x00-\x1f\x7f]", " ", file.name or "file")
        form.add_field("file", io.BytesIO(file.content or b""), content_type=file.media_type, filename=name)
    return form
