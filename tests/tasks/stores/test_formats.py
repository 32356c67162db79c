"""What an earlier release stored opens whole, and carries on."""

import json
from pathlib import Path

import msgspec
from redis.asyncio import Redis

from bridge.model import DataPart, FilePart, Message, Role, TextPart
from bridge.tasks.fingerprint import fingerprint_of
from bridge.tasks.records import ContextKey, Scope, encode
from bridge.tasks.stores.redis import formats
from tests.support import answers, report, state

TASK, CONTEXT = Path(__file__).with_name("format-1.jsonl").read_bytes().splitlines()
PREFIX = "bridge:helpdesk:anonymous%3A:"


def holds(new, old):
    """Whether all that the old JSON says is in the new, which may leave out what is empty."""
    if isinstance(old, dict):
        return all(holds(new.get(name), value) if name in new else not value for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_task_opens_whole_also_with_bytes_in_it():
    fields = json.loads(TASK)
    assert holds(json.loads(encode(formats.decode_task(TASK))), fields)

    fields["artifacts"][0]["parts"].append({"url": None, "content": "_wA=", "kind": "file"})
    assert formats.decode_task(json.dumps(fields).encode()).artifacts[0].parts[1].content == b"\xff\0"


def test_a_context_opens_whole_and_its_state_gets_its_kind():
    fields = json.loads(CONTEXT)

    context, messages = formats.decode_context(CONTEXT)

    assert messages == {"u": Message("m", Role.USER, (FilePart(content=b"\xff\0", name="a.bin"),))}
    del fields["queue"][0]["message"], fields["queue"][0]["context_id"]
    assert context.question.seen is fields["question"].pop("seen")
    assert holds(msgspec.json.decode(encode(context)), fields)
    assert context.agent_kind == "directline"
    assert formats.decode_context(formats.encode_context(context)) == (context, {})


async def test_a_message_has_the_fingerprint_that_format_1_gave_it():
    parts = (TextPart("Zoë 🙂"), DataPart({"n": 1.5}, metadata={"a": [None]}), FilePart(content=b"\xff\0"))

    fingerprint = await fingerprint_of(Message("m", Role.USER, parts, "c"))
    assert fingerprint.digest == "ea23b15754cf50c90a06c6af242821ae"


async def test_the_queued_turns_of_a_dead_replica_run_unless_they_need_its_callers_token(
    host, quick_store, redis_server
):
    context, task = json.loads(CONTEXT), json.loads(TASK)
    context["question"] = context["agent_state"] = None
    task |= {"status": {"state": "submitted", "timestamp_ms": 1}, "push_configs": [], "artifacts": []}
    plain = context["queue"][0]
    plain["message"]["parts"] = [{"text": "hello", "kind": "text"}]
    context["queue"].append(plain | {"id": "v", "task_id": "other", "authorization": "Bearer old"})
    async with Redis.from_url(redis_server.url) as redis:
        await redis.set("bridge:format", 1)
        await redis.hset(PREFIX + "context:c", mapping={"version": 6, "record": json.dumps(context)})
        for turn in context["queue"]:
            await redis.set(PREFIX + "task:" + turn["task_id"], json.dumps(task | {"id": turn["task_id"]}))
        bridge = await host(store=quick_store())
        await redis.hset(
            "bridge:leases", json.dumps(ContextKey(Scope("helpdesk", "anonymous:"), "c")), "memory"
        )
        await redis.sadd("bridge:replicas", "memory")

        assert answers(await bridge.settled(task)) == ["hello #1"]
        forwarded = await bridge.settled({"id": "other"})
        assert (state(forwarded), report(forwarded)["error"]["retryable"]) == ("failed", True)
        assert await redis.get("bridge:format") == b"2"
