"""An agent, two services and a webhook that send as much, or take as long, as each request orders."""

import asyncio
import gc
import gzip
import json
import sys
from functools import cache

import uvloop
from aiohttp import web

from bridge.emulator import Emulator
from tests.bench import script
from tests.bench.shapes import CARDS, HUGE_CARDS, json_text

MCP_RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "unruly", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "fetch", "inputSchema": {"type": "object"}}]},
}


async def play(emulator, turn, delay=0, messages=1, text="Done.", times=1, late=0, ask=False, **attached):
    await asyncio.sleep(delay)
    for number in range(messages):
        turn.say(text * times or None, attachments=attachments(emulator, **attached))
        await asyncio.sleep(0 if number % 20 else 0.001)
    if ask:
        turn.say("What is your employee number?", inputHint="expectingInput")
    turn.event("turn.complete")
    for number in range(late):
        await asyncio.sleep(0.001)
        turn.say(f"Ticket {number} was closed.")


def attachments(emulator, shape=None, card=None, hosted=0, size=240_000):
    if hosted:
        return [{"contentType": "application/pdf", "contentUrl": _link(emulator, hosted)}]
    if card:
        return [
            {
                "contentType": "application/vnd.microsoft.card.adaptive",
                "content": (CARDS | HUGE_CARDS)[card](),
            }
        ]
    return [{"contentType": "application/json", "content": _value(shape, size)}] if shape else None


@cache
def _link(emulator, size):
    return emulator.host(bytes(size))


@cache
def _value(shape, size):
    return {"value": json.loads(json_text(shape, size))}


@cache
def _zipped(shape, size):
    return gzip.compress(json_text(shape, size), 1)


async def fetch(request):
    orders = await request.json()
    zipped = orders.get("gzip")
    body = (_zipped if zipped else json_text)(orders.get("shape", "records"), orders.get("size", 100))
    await asyncio.sleep(orders.get("delay", 0))
    headers = {"Content-Encoding": "gzip"} if zipped else {}
    return web.Response(body=body, content_type="application/json", headers=headers)


async def mcp(request):
    """A server of 2025 without sessions. Its one tool gives what `fetch` would."""
    message = await request.json()
    if "id" not in message:
        return web.Response(status=202)
    if message["method"] == "tools/call":
        orders = message["params"]["arguments"]
        value = json_text(orders.get("shape", "records"), orders.get("size", 100))
        outcome = b'"result":{"content":[],"structuredContent":{"value":%b}}' % value
    elif result := MCP_RESULTS.get(message["method"]):
        outcome = b'"result":%b' % json.dumps(result).encode()
    else:
        outcome = b'"error":{"code":-32601,"message":"Not supported"}'
    body = b'{"jsonrpc":"2.0","id":%b,%b}' % (json.dumps(message["id"]).encode(), outcome)
    return web.Response(body=body, content_type="application/json")


async def stuck(_request):
    await asyncio.Event().wait()


async def main(port, service_port, secret):
    async def agent(turn):
        await play(emulator, turn, **json.loads(turn.text.removeprefix(script.PREAMBLE) or "{}"))

    app = web.Application(client_max_size=2**24)
    app.add_routes([web.post("/fetch", fetch), web.post("/mcp", mcp), web.post("/stuck", stuck)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", int(service_port), backlog=4096).start()
    async with (emulator := Emulator(agent=agent, secret=secret, max_stored_bytes=2**31)).serve(int(port)):
        await asyncio.Event().wait()


if __name__ == "__main__":
    gc.disable()
    uvloop.run(main(*sys.argv[1:]))
