"""Past its share of the memory a caller is refused, and the others are not."""

import asyncio
import gzip
import json
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest
from yarl import URL

from bridge.runtime import listener, memory
from bridge.runtime.concurrency import cancel_all
from bridge.runtime.memory import MIB, budget
from tests.support import answers, eventually, message, report, state

KEYS = {"auth": {"api_keys": {"ann": "key-of-ann", "bob": "key-of-bob"}}}
ANN, BOB = ({"X-API-Key": key} for key in KEYS["auth"]["api_keys"].values())


@pytest.fixture
async def bridge(host, monkeypatch):
    bridge = await host(config=KEYS)
    monkeypatch.setattr(budget, "capacity", budget.held.total + 8 * MIB)
    return bridge


@pytest.fixture
async def connect(bridge):
    writers = []

    async def connect(data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(bridge.url).port)
        writers.append(writer)
        writer.write(data)
        return reader

    yield connect
    for writer in writers:
        writer.transport.abort()


def head(length):
    return b"POST / HTTP/1.1\r\nHost: x\r\nX-API-Key: key-of-ann\r\nContent-Type: application/json\r\n" + (
        b"Content-Length: %d\r\n\r\n" % length
    )


async def test_unfinished_bodies_are_refused_past_the_callers_share(bridge, connect):
    readers = [await connect(head(2 * MIB) + b" " * MIB) for _ in range(8)]

    first, waiting = await asyncio.wait(
        [asyncio.create_task(reader.readline()) for reader in readers], return_when=asyncio.FIRST_COMPLETED
    )

    assert b" 429 " in first.pop().result()
    assert state(await bridge.send("x" * 50_000, headers=BOB)) == "completed"
    for task in waiting:
        task.cancel()


async def test_parsed_values_count_as_what_they_take_in_memory(bridge):
    params = {"message": message("slow", metadata={"rows": [[]] * 100_000})}
    assert len(json.dumps(params)) < MIB / 2

    assert "share" in (await bridge.rpc("SendMessage", params, headers=ANN))["error"]["message"]


async def test_a_body_with_too_many_values_is_refused_unparsed(bridge):
    params = {"message": message("hello"), "unknown": [0] * 600_000}

    assert "500000 JSON values" in (await bridge.rpc("SendMessage", params, headers=ANN))["error"]["message"]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("1", "COMPLETED"),
        ('"a\nb"', "not valid JSON"),
        ("NaN", "not valid JSON"),
        (r'"\ud83d"', "not valid JSON"),
        ("[" * 3000, "nested"),
    ],
    ids=["fine", "newline", "NaN", "half an emoji", "deep"],
)
@pytest.mark.parametrize("keys", [3, 300])
async def test_a_body_with_many_keys_is_read_like_one_with_few(bridge, monkeypatch, keys, last, expected):
    monkeypatch.setattr("bridge.a2a.http.body._KEYS_AT_ONCE", 100)
    sent = {"message": message("hello"), "unknown": dict.fromkeys(range(keys), "x" * 20) | {"last": "LAST"}}
    body = json.dumps(sent).replace('"LAST"', last).encode("utf-8-sig")

    headers = ANN | {"Content-Type": "application/json"}
    async with bridge.http.post(f"{bridge.url}/message:send", data=body, headers=headers) as response:
        assert expected in await response.text()


async def test_results_that_come_after_admission_cannot_crowd_out_another_caller(host):
    bridge = await host(config=KEYS | {"store": {"memory_mib": 4}})

    sent = await asyncio.gather(
        *(
            bridge.rpc("SendMessage", {"message": message("slow large 500000")}, headers=ANN)
            for _ in range(12)
        ),
        release(bridge, 12),
    )

    tasks = [envelope["result"]["task"] for envelope in sent[:-1]]
    assert {report(task).get("error", {}).get("code") for task in tasks} == {None, "NoRoom"}
    assert answers(await bridge.send("large 100000", headers=BOB)) == ["x" * 100_000]


async def release(bridge, turns):
    await eventually(lambda: len(bridge.agent.turns) == turns)
    bridge.agent.go.set()


async def test_a_turn_whose_agent_sends_without_end_is_stopped(bridge):
    task = await bridge.send("flood", contextId="c", headers=ANN)

    assert report(task)["error"]["code"] == "NoRoom"
    assert answers(await bridge.send("next", contextId="c", headers=ANN)) == ["next #1"]


async def test_idle_conversations_give_way_and_all_the_room_comes_back(bridge):
    for _ in range(8 * MIB // 48_000):
        assert state(await bridge.send("hello", headers=ANN)) == "completed"

    await bridge.app.registry.drain(0)
    await bridge.app.store.erase("key:ann")
    assert budget.held["key:ann"] == 0


async def test_large_responses_are_read_a_few_at_a_time(bridge, monkeypatch):
    monkeypatch.setattr(memory, "LONGEST_WAIT", 1)
    with memory.Account("key:ann") as first, memory.Account("key:ann") as second:
        await first.reserve(4 * MIB, memory.SHARE)
        waiting = asyncio.create_task(second.reserve(4 * MIB, memory.SHARE))
        await asyncio.sleep(0.01)
        assert not waiting.done()

        first.close()

        await waiting
        assert second.size == 4 * MIB


async def read_and_keep(size, meanwhile=MIB // 4):
    account = memory.Account("key:ann")
    await account.reserve(size, memory.SHARE, meanwhile)
    return account


async def test_turns_that_wait_in_vain_give_up_together(bridge, monkeypatch):
    monkeypatch.setattr(memory, "LONGEST_WAIT", 0.01)
    with await read_and_keep(5 * MIB):
        # The last of them would fit into the room that the others leave.
        reads = [read_and_keep(size) for size in (2 * MIB, 2 * MIB, 5 * MIB // 8)]
        endings = await asyncio.gather(*reads, return_exceptions=True)

    assert [type(ending) for ending in endings] == [memory.NoRoom] * 3


async def test_many_turns_may_wait_if_nothing_piles_up_meanwhile(bridge):
    async def read():
        with await read_and_keep(4 * MIB, meanwhile=0) as account:
            await asyncio.sleep(0)
            return account.size

    with await read_and_keep(4 * MIB):
        reads = [asyncio.create_task(read()) for _ in range(20)]
        await asyncio.sleep(0)

    assert await asyncio.gather(*reads) == [4 * MIB] * 20


async def test_turns_that_wait_to_read_do_not_keep_another_from_parsing(bridge, monkeypatch):
    monkeypatch.setattr(memory, "LONGEST_WAIT", 1)
    with await read_and_keep(6 * MIB - memory.SMALL) as reader:
        waiting = [asyncio.create_task(read_and_keep(MIB)) for _ in range(20)]
        await asyncio.sleep(0)

        await reader.reserve(MIB // 8, memory.PARSING_SHARE)

        assert not waiting[0].done()
        await cancel_all(waiting)
    assert [type(task.exception()) for task in waiting[-10:]] == [memory.NoRoom] * 10


@pytest.mark.parametrize(
    "sent", [b"", b"POST / HTTP/1.1\r\nHost: x\r\nX-", b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\nGE"]
)
async def test_a_connection_that_does_not_finish_its_headers_is_closed(monkeypatch, start, sent):
    monkeypatch.setattr(listener, "HEADER_WAIT", 0.1)
    bridge = await start()
    await bridge.send("hours")
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(bridge.url).port)
    writer.write(sent)
    await asyncio.sleep(0.02)
    writer.write(b"T" if sent else b"")

    await asyncio.wait_for(reader.read(), 10)

    writer.close()
    assert state(await bridge.send("hours")) == "completed"


async def test_past_the_limit_of_waiting_connections_the_oldest_silent_one_is_closed(
    bridge, connect, monkeypatch
):
    monkeypatch.setattr(listener, "MAX_WAITING", 3)
    oldest = await connect()
    for _ in range(3):
        await connect()

    assert await asyncio.wait_for(oldest.read(), 10) == b""
    assert state(await bridge.send("hello", headers=BOB)) == "completed"


async def test_a_caller_whose_results_fill_its_share_can_still_fetch_them(bridge, monkeypatch):
    tasks = [await bridge.send("large 500000", headers=ANN) for _ in range(8)]
    monkeypatch.setattr(budget, "capacity", budget.held.total + MIB * 4 // 3 - 200_000)

    refused = await bridge.rpc("SendMessage", {"message": message("x" * 200_000)}, headers=ANN)

    assert "share" in refused["error"]["message"]
    assert answers(await bridge.get(tasks[0], headers=ANN)) == ["x" * 500_000]


async def test_a_caller_whose_turns_fill_its_share_still_gets_their_results(bridge):
    task = await bridge.send("large 200000", headers=ANN)

    with memory.Account("key:ann", on_overdraft=pytest.fail) as turns:
        turns.resize(13 * MIB // 2)

        assert answers(await bridge.get(task, headers=ANN)) == ["x" * 200_000]


async def test_a_light_caller_is_served_when_many_others_have_used_all_the_room(bridge):
    with memory.Account("jwt:everyone") as others:
        others.resize(budget.capacity - budget.held.total)

        assert state(await bridge.send("hello", headers=BOB)) == "completed"


async def test_a_queued_message_that_no_longer_fits_fails_unsent(bridge, monkeypatch):
    monkeypatch.setattr(memory, "LONGEST_WAIT", 0)
    await bridge.send("slow", wait=False, contextId="c", headers=ANN)
    large = await bridge.send("x" * 500_000, wait=False, contextId="c", headers=ANN)
    last = asyncio.create_task(bridge.send("next", contextId="c", headers=ANN))
    await eventually(lambda: bridge.app.registry.turns_in_flight == 3)

    with memory.Account("key:ann") as other_work:
        other_work.resize(11 * MIB // 2)
        bridge.agent.go.set()
        assert answers(await last) == ["next #2"]

    failure = report(await bridge.get(large, headers=ANN))["error"]
    assert (failure["code"], failure["retryable"]) == ("NoRoom", True)


async def test_a_frame_is_counted_while_it_arrives(start, monkeypatch):
    async def agent(turn):
        turn.say("x" * 12 * MIB)

    bridge = await start(agent)
    monkeypatch.setattr(budget, "capacity", budget.held.total + 2 * MIB)
    monkeypatch.setattr("bridge.directline.socket.read_object", read_object := AsyncMock(return_value=None))

    assert report(await bridge.send("hello"))["error"]["code"] == "NoRoom"
    assert all(len(call.args[0]) < MIB for call in read_object.await_args_list)


async def test_a_page_ends_early_once_it_holds_many_values(host):
    bridge = await host()
    for _ in range(3):
        await bridge.send("hello", metadata={"rows": [0] * 130_000})

    first = await bridge.call("ListTasks", {"historyLength": 0})
    second = await bridge.call("ListTasks", {"historyLength": 0, "pageToken": first["nextPageToken"]})

    assert (len(first["tasks"]), len(second["tasks"]), second["nextPageToken"]) == (2, 1, "")


async def test_a_gzip_body_is_read_only_up_to_the_limit(host):
    bridge = await host()
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    for padding, status in ((MIB, 200), (9 * MIB, 413)):
        body = gzip.compress(json.dumps({"message": message("hello")}).encode() + b" " * padding, 1)
        async with bridge.http.post(f"{bridge.url}/message:send", data=body, headers=headers) as response:
            assert response.status == status


async def test_requests_sent_ahead_are_answered_while_there_is_room_for_them(connect, monkeypatch):
    monkeypatch.setattr(listener, "MAX_SURPLUS", 50_000)
    request = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
    last = request.replace(b"Host", b"Connection: close\r\nHost")

    few = await connect(request * 300 + last)
    assert (await few.read()).count(b" 200 OK") == 301

    many = await connect(request * 3000 + last)
    with suppress(ConnectionResetError):
        assert (await many.read()).count(b" 200 OK") < 3000


def test_memory_that_nothing_accounts_for_leaves_less_room_until_it_is_gone():
    own = memory.MemoryBudget()

    own.reconcile(800 * MIB)
    assert not own.make_room("key:ann", 300 * MIB)
    assert own.make_room("key:ann", 100 * MIB)

    own.reconcile(100 * MIB)
    assert own.make_room("key:ann", 300 * MIB)


async def test_an_activity_with_too_many_values_ends_its_turn(start, monkeypatch):
    async def agent(turn):
        turn.say("Done.", value=[[]] * 20_000)

    monkeypatch.setattr("bridge.runtime.json_size.MAX_RESPONSE_VALUES", 10_000)

    error = report(await (await start(agent)).send("hello"))["error"]

    assert error["code"] == "ReplyTooLarge" and "10000 JSON values" in error["message"]
