"""The connection to Redis, the names of its keys, and what its errors mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from bridge.runtime.concurrency import HEAVY
from bridge.tasks.records import Scope, encode
from bridge.tasks.stores import StoreUnavailable

Command: TypeAlias = tuple[str | bytes | int, ...]

TIMEOUT = 3
OUTAGE = (RedisError, OSError, StoreUnavailable)

FORMAT = "bridge:format"
LEASES = "bridge:leases"  # context -> the replica that holds it
REPLICAS = "bridge:replicas"
ALIVE = "bridge:alive:"
PUSHES = "bridge:pushes:"
USAGE = "bridge:usage:"
WRITTEN = "bridge:written:"
LEARNED = "bridge:learned:"


def connect(url: str) -> Any:
    # One more try covers a pooled connection that died. Commits are versioned, so it cannot write twice.
    retry = Retry(NoBackoff(), 1, (RedisConnectionError,))
    pool = BlockingConnectionPool.from_url(
        url, timeout=TIMEOUT, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT, retry=retry
    )
    return Redis.from_pool(pool)


def script(redis: Any, name: str) -> Any:
    return redis.register_script(files(__package__).joinpath(name).read_text())


def as_arguments(commands: list[Command]) -> list[bytes | memoryview]:
    """The commands as commit.lua takes them, as the client is slow to send each word on its own."""
    words, records = [], []
    for command in commands:
        if bytes in map(type, command):
            records += [word for word in command if isinstance(word, bytes)]
            command = tuple([isinstance(word, bytes) or word for word in command])
        words.append(command)
    # The client sends a memoryview as it is, and copies anything else several times.
    return [encode(words), *[memoryview(each) if len(each) > HEAVY else each for each in records]]


def channel(redis: Any, name: str) -> str:
    """Channels, unlike keys, are shared by all the databases of a server, so the name includes ours."""
    return f"bridge:{name}:{redis.connection_pool.connection_kwargs.get('db', 0)}"


def record_key(scope: Scope, kind: str, name: str) -> str:
    return f"{_prefix(scope)}:{kind}:{name}"


@lru_cache(1024)
def _prefix(scope: Scope) -> str:
    return f"bridge:{scope.agent}:{quote(scope.caller, safe='')}"


def parse_key(key: bytes) -> tuple[Scope, str, str] | None:
    """The reverse of `record_key`. None for a key that holds no caller's record."""
    match key.decode().split(":", 4):
        case [_, agent, caller, kind, name]:
            return Scope(agent, unquote(caller)), kind, name
    return None


@contextmanager
def as_unavailable(advice: str = "Try again.") -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        raise StoreUnavailable(
            f"The task store is unavailable ({type(error).__name__}). {advice}", 2
        ) from error
