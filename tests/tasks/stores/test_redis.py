"""What only the Redis store has to do: last through deaths, be shared fairly, and say when it cannot work."""

import asyncio
import signal

import pytest
from aiohttp import web
from redis.asyncio import Redis

from bridge.emulator import Emulator
from bridge.model import Unavailable
from bridge.tasks.settings import StoreSettings
from bridge.tasks.stores.redis import RedisStore
from tests.processes import RedisServer, config_for, free_port, served
from tests.support import answers, eventually, message, state
from tests.tasks.stores.outages import crash

LOOPBACK = {"push": {"allow_hosts": ["127.0.0.1"]}}
KEYS = {"auth": {"api_keys": {"ann": "key-of-ann", "bob": "key-of-bob"}}}
ANN, BOB = ({"X-API-Key": key} for key in KEYS["auth"]["api_keys"].values())


@pytest.fixture
async def redis(redis_server):
    async with Redis.from_url(redis_server.url) as redis:
        yield redis


@pytest.fixture
async def hook(aiohttp_server):
    """A webhook that keeps the final states that it takes. It answers 503 while `down` is set."""

    async def receive(request):
        update = (await request.json()).get("statusUpdate", {"status": {"state": ""}})
        if update["status"]["state"] == "TASK_STATE_COMPLETED":
            (hook.refused if hook.down else hook.finals).append(update["taskId"])
            return web.Response(status=503 if hook.down else 200)
        return web.Response()

    app = web.Application()
    app.router.add_post("/", receive)
    hook = await aiohttp_server(app)
    hook.down, hook.finals, hook.refused = False, [], []
    return hook


async def send_pushed(bridge, text, hook):
    options = {"returnImmediately": True, "taskPushNotificationConfig": {"url": str(hook.make_url("/"))}}
    return (await bridge.call("SendMessage", {"message": message(text), "configuration": options}))["task"]


async def test_a_final_push_is_made_once_although_its_replica_is_paused_and_wakes(
    start, quick_store, redis, redis_server, hook, tmp_path
):
    async with Emulator(turn_complete=True).serve() as emulator:
        config = config_for(emulator, f'store.url = "{redis_server.url}"\npush.allow_hosts = ["127.0.0.1"]')
        async with served(tmp_path / "paused", config) as paused:
            hook.down = True
            task = await send_pushed(paused, "hours", hook)
            await eventually(lambda: hook.refused)
            paused.process.send_signal(signal.SIGSTOP)
            await redis.delete(*await redis.keys("bridge:alive:*"))
            await start(emulator=emulator, store=quick_store(), config=LOOPBACK)
            hook.down = False
            await eventually(lambda: hook.finals)

            paused.process.send_signal(signal.SIGCONT)
            paused.process.terminate()  # it tries its waiting pushes once more before it ends
            await paused.process.wait()

    assert hook.finals == [task["id"]]
    assert not await redis.keys("bridge:pushes:*")


async def test_the_records_of_an_agent_that_nobody_serves_any_more_expire(host, quick_store, redis):
    former = await host(store=quick_store(retention=0.3))
    await former.send("slow", wait=False)
    await former.send("idle")
    successor = await host(store=quick_store(retention=0.3))
    await successor.serve(successor.agent, "renamed")

    await crash(former)

    async def expired():
        return not await redis.keys("bridge:helpdesk:*") and not await redis.exists("bridge:leases")

    await eventually(expired)


async def test_queueing_a_message_costs_its_own_size(host, quick_store, redis):
    bridge, count, size = await host(store=quick_store()), 60, 50_000
    await bridge.send("slow", contextId="c", wait=False)
    await redis.config_resetstat()

    tasks = await asyncio.gather(*(bridge.send("x" * size, contextId="c", wait=False) for _ in range(count)))
    bridge.agent.go.set()
    await bridge.settled(tasks[-1])

    traffic = await redis.info("stats")
    assert traffic["total_net_input_bytes"] + traffic["total_net_output_bytes"] < 25 * count * size


async def test_one_caller_cannot_fill_redis_for_the_others(host, quick_store, redis):
    await redis.config_set("maxmemory", 20 * 2**20)
    bridge = await host(store=quick_store(), config=KEYS)

    sends = [bridge.rpc("SendMessage", {"message": message("large 1000000")}, headers=ANN) for _ in range(40)]
    results = [envelope.get("result", {}).get("task") for envelope in await asyncio.gather(*sends)]

    assert 3 < sum(state(task) == "completed" for task in results if task) < 16
    assert answers(await bridge.send("large 100000", headers=BOB)) == ["x" * 100_000]


async def test_what_an_agent_learns_reaches_other_replicas_and_outlasts_them(host, quick_store):
    one, two = await host(store=quick_store()), await host(store=quick_store())

    one.agent.cache.set("lesson", [1, 2.5])
    await eventually(lambda: two.agent.cache.get("lesson"))
    two.agent.cache.set("last words", True)
    await crash(two)

    restarted = await host(store=quick_store())
    assert [restarted.agent.cache.get(key) for key in ("lesson", "last words")] == [[1, 2.5], True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cluster-enabled", "yes", "--cluster-port", str(free_port())], "clustered"),
        (["--maxmemory-policy", "volatile-lru"], "noeviction"),
        (["--replicaof", "127.0.0.1", "9"], "read-only"),
        (["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-@scripting"], "scripts"),
    ],
)
async def test_the_probe_names_what_is_wrong_with_a_redis_that_answers_pings(
    redis_server, tmp_path, options, cause
):
    (folder := tmp_path / "other").mkdir()
    server = RedisServer(folder, options)
    server.start()
    store = RedisStore(server.url, StoreSettings())
    try:
        with pytest.raises(Unavailable, match=cause):
            await store.probe()
    finally:
        await store.close()
        server.stop()
