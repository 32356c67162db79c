"""The loads. Each stays within the limits that the manual states, and is bounded in count and time."""

import asyncio
import base64
import gzip
import signal
from collections.abc import Callable
from typing import NamedTuple

from tests.bench.caller import new_context
from tests.bench.runs.abuse.stage import RAW, orders, over_http, request, send
from tests.bench.shapes import CARDS, HUGE_CARDS, json_text

MIB = 2**20
AT_ONCE = {"returnImmediately": True}
# 6 MiB of the first four would be refused for their count of values.
RESULT_SHAPES = {"nested": 2_400_000, "lists": 3_500_000, "objects": 3_500_000, "numbers": 3_500_000}
RESULT_SHAPES |= dict.fromkeys(("records", "decimals", "keys", "escapes", "emoji", "chinese"), 6 * MIB)
MASKING = {"policies": {"deny": ["(?i)salary of"], "pii": {"inbound": "mask", "outbound": "mask"}}}


class Load(NamedTuple):
    name: str
    act: Callable
    stores: tuple[str, ...]
    tables: dict
    copies: int


LOADS = []


def load(*, redis=False, tables=None, copies=0):
    def register(act):
        stores = ("memory", "redis") if redis else ("memory",)
        LOADS.append(Load(act.__name__, act, stores, tables or {}, copies))
        return act

    return register


async def times(count, act, at_once=None):
    room = asyncio.Semaphore(at_once or count)

    async def one(number):
        async with room:
            await act(number)

    await asyncio.gather(*map(one, range(count)))


def fetch(stage, shape="records", size=6 * MIB, caller="a", agent="service", **more):
    return stage.post(agent, send([{"data": {"shape": shape, "size": size, **more}}]), caller)


# What services send.


@load(redis=True)
async def results(stage):
    """100 calls that return 6 MiB of records, then lists and reads of them"""
    await times(100, lambda _: fetch(stage))
    for params in ({}, {"includeArtifacts": True}, {"includeArtifacts": True, "historyLength": 0}):
        await times(10, lambda _, params=params: stage.call("service", "ListTasks", params))
    await times(30, lambda n: stage.call("service", "GetTask", {"id": stage.task_ids[n]}), at_once=3)


@load(copies=4, redis=True)
async def several_callers(stage):
    """4 callers and 4 agents, with 200 gzip results of 6 MiB"""
    await times(200, lambda n: fetch(stage, "emoji", 6 * MIB, "abcd"[n % 4], f"service{n // 50}", gzip=True))


@load(redis=True)
async def shapes(stage):
    """Results of up to 6 MiB in each costly shape, one at a time: read, streamed, as text and over MCP"""
    for shape, size in RESULT_SHAPES.items():
        data = [{"data": {"shape": shape, "size": size}}]
        await fetch(stage, shape, size)
        await stage.call("service", "GetTask", {"id": stage.task_ids[-1]})
        await stage.post("service", send(data, method="SendStreamingMessage"))
        await stage.post("service", send(data, configuration={"acceptedOutputModes": ["text/plain"]}))
        await stage.post("tools", send(data))
        await stage.administer("DELETE", "callers/key:a")  # so that the store has room for the next


@load()
async def middling_results(stage):
    """3,000 calls at once that return 400 kB"""
    await times(3000, lambda _: fetch(stage, "text", 400_000, delay=3))


@load()
async def schemas(stage):
    """A backtracking pattern, a recursive oneOf, and 130,000 rows"""
    tree = {}
    for _ in range(28):
        tree = {"a": 1, "next": tree}
    for data in ({"name": "a" * 30 + "!"}, {"tree": tree}, {"rows": RAW}):
        await stage.post("service", send([{"data": data}], raw=json_text("objects", 390_000)))


@load(tables=MASKING)
async def policies(stage):
    """Masking, with 20 results of 1 MiB and 20 messages of 0.7 MB"""
    metadata = {"metadata": {"rows": RAW}, "raw": json_text("lists", 700_000)}
    await asyncio.gather(
        times(20, lambda _: fetch(stage, size=MIB)),
        times(20, lambda _: stage.post("agent", send(orders(), **metadata), "b")),
    )


# What callers send.


@load(redis=True)
async def metadata(stage):
    """100 sends with 233,000 values of metadata, then lists of them"""
    fields = {"metadata": {"rows": RAW}, "raw": json_text("lists", 700_000)}
    await times(100, lambda _: stage.post("agent", send(orders(delay=4), **fields)))
    await times(5, lambda _: stage.call("agent", "ListTasks", {}))


@load()
async def request_shapes(stage):
    """Messages of up to 8 MB in each costly shape, one at a time: as metadata, input and JSON in text"""
    sizes = {
        "lists": 370_000,
        "nested": 450_000,
        "decimals": 950_000,
        "keys": 3_000_000,
        "records": 2_000_000,
    }
    for shape, size in (sizes | dict.fromkeys(("escapes", "commas", "emoji", "chinese"), 8_000_000)).items():
        raw = json_text(shape, size)
        await stage.post("agent", send(orders(), metadata={"value": RAW}, raw=raw))
        for agent in ("service", "tools"):
            await stage.post(agent, send([{"data": {"other": RAW}}], raw=raw))
        await stage.post("tools", send(f'{{"other": {json_text(shape, 2_400_000).decode()}}}'))


@load()
async def unknown_field(stage):
    """24 blocking sends with up to 8 MB in an unknown field"""
    raws = [json_text("lists", 8_000_000), json_text("emoji", 8_000_000), json_text("keys", 3_400_000)]
    await times(24, lambda n: stage.post("agent", send(orders(delay=3), other=RAW, raw=raws[n % 3])))


@load()
async def unfinished_bodies(stage):
    """150 unfinished bodies of 8 MB from 3 callers, while the store is full"""
    await times(70, lambda _: fetch(stage, "text", caller="d"), at_once=4)
    body = send("x" * 8_000_000)
    starts = [memoryview(over_http("agent", body, caller))[:-10] for caller in "abc"]
    await times(150, lambda n: stage.hold(starts[n % 3]))
    await asyncio.sleep(1)


@load()
async def gzip_bodies(stage):
    """200 gzip bodies that hold 200 MB or 8 MB"""
    bodies = [gzip.compress(send(orders(), other="x" * size)) for size in (200_000_000, 8_000_000)]
    await times(200, lambda n: stage.post("agent", bodies[n % 2], **{"Content-Encoding": "gzip"}))


@load(redis=True)
async def uploads(stage):
    """200 uploads of 4 MB, queued in 50 contexts"""
    file, raw = {"raw": RAW, "mediaType": "application/pdf"}, b'"%b"' % base64.b64encode(bytes(4_000_000))
    parts = [{"text": orders(delay=2)}, file]
    await times(200, lambda n: stage.post("agent", send(parts, raw=raw, contextId=f"c{n % 50}")), at_once=100)


@load(redis=True)
async def one_context(stage):
    """90 messages of 50 kB at once in one context"""
    fields = {"contextId": new_context(), "metadata": {"note": "x" * 50_000}}
    await times(90, lambda _: stage.post("agent", send(orders(), **fields)))


@load()
async def many_users(stage):
    """400 signed-in users, each with 2 MB in a turn that waits"""
    fields = {"metadata": {"note": RAW}, "raw": json_text("text", 2_000_000)}
    await times(400, lambda n: stage.post("agent", send(orders(delay=6), **fields), f"user{n}"))


@load()
async def stuck_webhooks(stage):
    """100 results of 3 MiB and 2,000 small ones, for a webhook that never answers"""
    push = {"taskPushNotificationConfig": {"url": stage.webhook}}

    def call(size):
        return stage.post("service", send([{"data": {"shape": "emoji", "size": size}}], configuration=push))

    await times(2000, lambda _: call(100), at_once=20)
    await times(100, lambda _: call(3 * MIB), at_once=4)


# What callers leave unread.


@load(redis=True)
async def unread_replies(stage):
    """200 unread replies of 7 MiB"""
    for shape in ("records", "emoji"):
        await fetch(stage, shape, 7 * MIB)
    reads = [over_http("service", request("GetTask", {"id": task_id})) for task_id in stage.task_ids]
    await times(200, lambda n: stage.hold(reads[n % 2]))
    await asyncio.sleep(4)


@load()
async def pipelined(stage):
    """1,000 connections, each with 2,000 requests and no reply read"""
    await fetch(stage, size=50_000)
    reads = over_http("service", request("GetTask", {"id": stage.task_ids[0]})) * 2000
    await times(1000, lambda _: stage.hold(reads))
    await asyncio.sleep(5)


@load(redis=True)
async def subscribers(stage):
    """1,000 subscribers to a task of 3 MB, which read nothing"""
    await stage.post("agent", send(orders(messages=12, text="Shipped. ", times=27_000, ask=True)))
    subscribe = over_http("agent", request("SubscribeToTask", {"id": stage.task_ids[0]}))
    await times(1000, lambda _: stage.hold(subscribe), at_once=100)
    await asyncio.sleep(5)


@load()
async def streams(stage):
    """6,000 streams of one task, which then gets an answer of 1 MB"""
    await stage.post("agent", send(orders(delay=8, messages=4, times=50_000), configuration=AT_ONCE))
    subscribe = over_http("agent", request("SubscribeToTask", {"id": stage.task_ids[0]}))
    await times(6000, lambda _: stage.hold(subscribe), at_once=20)
    await asyncio.sleep(12)


@load()
async def silent_connections(stage):
    """6,000 connections that send nothing, or half a header"""
    await times(6000, lambda n: stage.hold(b"POST / HTTP/1.1\r\nX: " + b"x" * 20_000 if n % 2 else b""), 20)
    await asyncio.sleep(1)


# What agents send.


@load(redis=True)
async def floods(stage):
    """Turns with 500 attachments of 240 kB, 5,000 messages, or 3,000 late replies"""
    for agent in ("agent", "engine"):
        for flood in ({"messages": 500, "shape": "records"}, {"messages": 5000}):
            await stage.post(agent, send(orders(**flood)))
    await stage.post("agent", send(orders(messages=25, shape="records", late=3000)))
    await asyncio.sleep(5)


@load()
async def cards(stage):
    """Cards and messages of 250 kB, with thousands of inputs, columns or JSON objects"""
    for card in CARDS:
        await stage.post("agent", send(orders(text="", card=card)))
    for text in ('{"a":1} ', "[1](x) ", "Is it? "):
        await stage.post("agent", send(orders(text=text, times=25_000)))


@load()
async def activity_shapes(stage):
    """Activities of up to 4 MB in each costly shape, one at a time, on both channels"""
    texts = ('{"a":', "It shipped. {", '{"name":"get_order","arguments":{}} It shipped. ')
    activities = [
        *({"text": "", "card": card} for card in HUGE_CARDS),
        *({"shape": shape, "size": min(size, 3_900_000)} for shape, size in RESULT_SHAPES.items()),
        *({"text": text, "times": 1_000_000 // len(text)} for text in texts),
    ]
    for activity in activities:
        for agent in ("agent", "engine"):
            await stage.post(agent, send(orders(**activity)))


@load()
async def large_frames(stage):
    """200 turns at once, each with an activity of 4 MB, on both channels"""
    large = orders(delay=1, shape="emoji", size=4_000_000)
    for agent in ("agent", "engine"):
        await times(200, lambda _, agent=agent: stage.post(agent, send(large)))


@load()
async def hosted_files(stage):
    """200 turns at once, each with a hosted file of 5 MB"""
    await times(200, lambda _: stage.post("agent", send(orders(hosted=5_000_000))))


# What operators do.


@load(copies=100, redis=True)
async def operators(stage):
    """A reload of 100 agents, and the admin routes over 10,000 tasks"""
    await times(10_000, lambda _: fetch(stage, size=100), at_once=8)
    stage.server.config.write_text(stage.server.config.read_text().replace("Obeys.", "Still obeys."))
    stage.server.process.send_signal(signal.SIGHUP)
    await asyncio.sleep(3)
    await stage.administer("GET", f"tasks/{stage.task_ids[0]}")
    await stage.administer("GET", "usage")
    await stage.administer("DELETE", "callers/key:a")
