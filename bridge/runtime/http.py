"""Outbound HTTP: one proxy rule, one trust store, and bodies of bounded size."""

import asyncio
import ssl
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.client_proto import ResponseHandler
from pydantic import field_validator
from yarl import URL

from bridge.runtime import memory
from bridge.runtime.concurrency import LIGHT, breathe
from bridge.runtime.secrets import Secret
from bridge.runtime.settings import ExistingFile, Settings, http_url

CHECK_THE_NETWORK = "Check the address, and whether this network needs network.proxy or a firewall rule."

MAX_SMALL_BODY = 64 * 2**10  # bytes of an error page, or of a short document
_COPIES = 3  # of a body: as it is read, as it is used, and as it is stored
_UNPACKED_AT_ONCE = 2**15  # bytes of a compressed body; hundreds of them may arrive in the same moment
_DECOMPRESSED_AHEAD = 2**18  # bytes that aiohttp may unpack while the reading is put off


class NetworkSettings(Settings):
    proxy: Secret | None = None  # a secret, as the URL may hold a password
    no_proxy: tuple[str, ...] = ()
    ca_file: ExistingFile | None = None

    @field_validator("proxy")
    @classmethod
    def _is_a_url(cls, proxy: Secret | None) -> Secret | None:
        if proxy:
            http_url(proxy.value)
        return proxy

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, file: Path | None) -> Path | None:
        try:
            if file:
                trust(file)
        except (OSError, ValueError):
            raise ValueError(f"{file} holds no certificate in PEM form") from None
        return file


def trust(ca_file: Path) -> ssl.SSLContext:
    """Trusts the system's authorities, and that file's too."""
    context = ssl.create_default_context()
    context.load_verify_locations(ca_file)
    return context


class BodyTooLarge(Exception):
    pass


class _ChargingHandler(ResponseHandler):
    """Charges bytes as they arrive, to the runner that asked for them.

    Thousands of responses can arrive before any is read, and aiohttp gathers a WebSocket's message unseen.
    """

    _account: memory.Account | None = None
    _tls_bytes = 0
    _pause: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if transport.get_extra_info("sslcontext") and not self._tls_bytes:
            self._tls_bytes = memory.TLS_BYTES
            memory.budget.held.add(memory.NOBODY, self._tls_bytes)

    def connection_lost(self, exc: BaseException | None) -> None:
        memory.budget.held.add(memory.NOBODY, -self._tls_bytes)
        self._tls_bytes = 0
        super().connection_lost(exc)

    def set_response_params(self, **params: Any) -> None:
        self._account = memory.current_account.get()
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        if self.transport and self._account and not self._account.charge(len(data)):
            self.transport.abort()
            return
        super().data_received(data)
        if len(data) >= memory.SMALL and self.transport and not self.transport.is_closing():
            # The loop would go on to read megabytes from this connection, and from hundreds like it.
            self.transport.pause_reading()
            self._pause = self._loop.create_task(self._read_on(len(data)))

    async def _read_on(self, size: int) -> None:
        await breathe(size)
        if self.transport and not (self._reading_paused or self.transport.is_closing()):
            self.transport.resume_reading()


class _ChargingConnector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        handler: type[ResponseHandler] = _ChargingHandler
        self._factory = partial(handler, loop=self._loop)


class Outbound:
    """Makes client sessions, and closes them all at the end."""

    def __init__(self, settings: NetworkSettings) -> None:
        self._settings = settings
        # aiohttp's `trust_env` rereads the environment for each request and overlooks wss:// URLs.
        self._environment = getproxies_environment()
        no_proxy = {"no": ",".join(settings.no_proxy) or self._environment.get("no", "")}
        self._bypasses = lru_cache(256)(lambda host: proxy_bypass_environment(host, no_proxy))
        self._tls = trust(settings.ca_file) if settings.ca_file else True
        self._sessions: set[aiohttp.ClientSession] = set()
        self._loop = asyncio.get_running_loop()  # so that a thread can make a session too

    def session(self, **connector_options: Any) -> aiohttp.ClientSession:
        """A session with a pool of its own, so that one sick upstream cannot hold up another."""
        # No pool limit: sockets hold a slot each, and turns are limited where they are admitted.
        connector = _ChargingConnector(loop=self._loop, ssl=self._tls, **{"limit": 0, **connector_options})
        session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(loop=self._loop),  # cookies would pass between callers
            headers={"User-Agent": "copilot-studio-a2a-bridge"},
            timeout=aiohttp.ClientTimeout(total=30, connect=5),
            read_bufsize=_UNPACKED_AT_ONCE,
        )
        self._sessions -= {each for each in list(self._sessions) if each.closed}
        self._sessions.add(session)
        return session

    def proxy_for(self, url: URL) -> str | None:
        """What to pass as `proxy=` in a request to `url`."""
        if self._settings.proxy:
            proxy: str | None = self._settings.proxy.value
        else:
            proxy = self._environment.get("https" if url.scheme in ("https", "wss") else "http")
        if not proxy or self._bypasses(f"{url.host}:{url.port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def trusted_certificates(self) -> bytes | None:
        """As PEM, for a library with TLS of its own. None if there are none. It reads files."""
        authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
        system = "".join(map(ssl.DER_cert_to_PEM_cert, authorities)).encode()
        return system + (self._settings.ca_file.read_bytes() if self._settings.ca_file else b"") or None

    async def close(self) -> None:
        for session in list(self._sessions):
            await session.close()


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """A large body is read only once its caller has room for it. Raises `BodyTooLarge` or `NoRoom`."""
    is_compressed = "Content-Encoding" in response.headers
    stated = None if is_compressed else response.content_length
    chunk = await response.content.readany()
    if len(chunk) == stated and stated <= min(limit, LIGHT):  # most bodies arrive with their headers
        memory.charge(_COPIES * stated)
        return chunk
    body, room = bytearray(), memory.SMALL
    with memory.briefly():
        while chunk:
            body += chunk
            if len(body) > limit:
                raise BodyTooLarge(f"the response is larger than {limit} bytes")
            if len(body) > room:
                room = min(limit, stated or (memory.MIB if len(body) < memory.MIB else limit))
                share = memory.READING_SHARE if room > memory.MIB else memory.SHARE
                await memory.reserve(_COPIES * room, share, _DECOMPRESSED_AHEAD if is_compressed else 0)
            await breathe(len(chunk))
            chunk = await response.content.readany()
    memory.charge(_COPIES * len(body))
    await breathe(len(body))
    return bytes(body)


async def read_small_body(response: aiohttp.ClientResponse) -> bytes:
    """A body that is too long or is cut short counts as empty, which leaves the status to go by."""
    try:
        return await read_body(response, MAX_SMALL_BODY)
    except (BodyTooLarge, aiohttp.ClientError):
        return b""


def describe(error: BaseException) -> str:
    """Why a request failed, without the URL that aiohttp's own messages include."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its TLS certificate is not trusted (for a private CA, set network.ca_file)"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy cannot be reached (check network.proxy or HTTPS_PROXY)"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy refused with HTTP {error.status} (check network.proxy or HTTPS_PROXY)"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case aiohttp.ClientConnectorError():
            return "no connection could be made"
        case aiohttp.ClientResponseError():
            return f"it answered HTTP {error.status}"
        case TimeoutError():
            return "it did not answer in time"
        case memory.NoRoom():
            return "the caller's share of the bridge's memory has no room for the response"
        case BodyTooLarge():
            return str(error)
    return f"the connection broke ({type(error).__name__})"


def never_sent(error: BaseException) -> bool:
    """Whether the request certainly did not leave, so that repeating it cannot act twice."""
    return isinstance(
        error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    )
