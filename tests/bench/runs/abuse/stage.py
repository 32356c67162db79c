"""One bridge with default settings, and the means to load it."""

import asyncio
import json
import re
from collections import Counter
from contextlib import suppress

import aiohttp

from bridge.emulator import Emulator
from tests.auth.conftest import token
from tests.bench import script
from tests.bench.caller import envelope
from tests.bench.credentials import JWT_AUTH
from tests.bench.rig import SECRET
from tests.entra import entra_tables
from tests.processes import free_port
from tests.support import message

KEYS = {name: f"the-key-of-the-{name}-caller-0123456789" for name in ("quiet", "a", "b", "c", "d")}
RAW = "RAW"  # stands in a request for JSON text that is too costly to build as values

_STATE = re.compile(rb'"TASK_STATE_(\w+)"')
_FAILURE = re.compile(rb'"code":"(\w+)"')
_NAME = {"type": "string", "pattern": "^([A-Za-z]+ ?)*$"}
_BRANCH = {"type": "object", "properties": {"next": {"$ref": "#/$defs/tree"}}}
_SCHEMA = {
    "type": "object",
    "properties": {
        "name": _NAME,
        "tree": {"$ref": "#/$defs/tree"},
        "rows": {"type": "array", "items": {"type": "object"}},
        **dict.fromkeys(("shape", "size", "gzip", "delay", "other"), True),
    },
    "$defs": {"tree": {"oneOf": [_BRANCH | {"required": [name]} for name in ("a", "b")]}},
}


class Stage:
    """Counts how each request ended, so that a load that never reached its target shows."""

    def __init__(self, server, webhook):
        self.server = server
        self.webhook = webhook  # it never answers
        self.endings = Counter()
        self.task_ids = []
        self._links = []

    @classmethod
    async def build(cls, rig, tables, copies):
        """Its agents are `agent`, `engine`, `tools`, `service`, and that many `copies` of the last."""
        service_url = f"http://127.0.0.1:{(service_port := free_port())}"
        unruly, addresses = await rig.peer("unruly", service_port, SECRET), Emulator()
        addresses.entra.origin = unruly.url
        fetch = {"id": "fetch", "description": "Fetches.", "path": "/fetch", "input_schema": _SCHEMA}
        service = {"rest": {"url": service_url, "operations": [fetch]}}
        agents = {
            "agent": {"directline": {"secret": SECRET, "url": f"{unruly.url}/v3/directline"}},
            "engine": {"engine": {"url": addresses.engine.connection_string(), "identity": "app"}},
            "tools": {"mcp": {"url": f"{service_url}/mcp"}},
            "service": service,
            **{f"service{number}": service for number in range(copies)},
        }
        server = await rig.bridge(
            agents={name: {"name": name, "description": "Obeys.", **kind} for name, kind in agents.items()},
            auth={"api_keys": KEYS, "admins": ["key:d"], **JWT_AUTH},
            entra=entra_tables(addresses)["entra"],
            push={"allow_hosts": ["127.0.0.1"]},
            **tables,
        )
        return cls(server, f"{service_url}/stuck")

    async def post(self, agent, body, caller="a", **headers):
        url = f"{self.server.url}/agents/{agent}"
        try:
            async with self.server.http.post(url, data=body, headers=_headers(caller) | headers) as response:
                reply = await response.read()
        except aiohttp.ClientError:
            self.endings["dropped"] += 1
            return
        self.endings[_ending(response.status, reply)] += 1
        if found := re.search(rb'"task":\{"id":"([^"]+)"', reply[:200]):
            self.task_ids.append(found[1].decode())

    async def call(self, agent, method, params, caller="a"):
        await self.post(agent, request(method, params), caller)

    async def administer(self, verb, path):
        url = f"{self.server.url}/admin/{path}"
        async with self.server.http.request(verb, url, headers=_headers("d")) as response:
            self.endings[f"admin {response.status}"] += 1

    async def hold(self, data):
        """Sends the bytes, and reads next to nothing."""
        _, writer = await asyncio.open_connection("127.0.0.1", self.server.port, limit=1024)
        self._links.append(writer)
        self.endings["held"] += 1
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(10):
                writer.write(data)
                await writer.drain()

    def close(self):
        for writer in self._links:
            writer.transport.abort()


def request(method, params, raw=b""):
    return json.dumps(envelope(method, params)).encode().replace(f'"{RAW}"'.encode(), raw)


def send(content, *, raw=b"", method="SendMessage", configuration=None, **fields):
    return request(method, {"message": message(content, **fields), "configuration": configuration}, raw)


def orders(**what):
    """For the agent in `peers/unruly.py`."""
    return script.PREAMBLE + json.dumps(what)


def over_http(agent, body, caller="a"):
    headers = {"Host": "localhost", "Content-Length": len(body), **_headers(caller)}
    lines = [f"POST /agents/{agent} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def _headers(caller):
    """A caller without a key is a signed-in user."""
    proof = (
        {"X-API-Key": KEYS[caller]} if caller in KEYS else {"Authorization": f"Bearer {token(oid=caller)}"}
    )
    return {"Content-Type": "application/json", **proof}


def _ending(status, reply):
    if status != 200:
        return str(status)
    if b'"tasks":' in reply[:100]:
        return "pages"
    if not (states := _STATE.findall(reply[:300] + reply[-2000:])):
        return "refused" if b'"error"' in reply[:100] else "ok"
    failure = states[-1] == b"FAILED" and _FAILURE.search(reply[-2000:])
    return failure[1].decode() if failure else states[-1].decode().lower()
