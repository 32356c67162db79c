"""The feed is complete and in order whatever the socket does."""

import asyncio
import json
from dataclasses import replace

import aiohttp
import pytest

from bridge.directline import DirectLine, Pace, socket
from bridge.runtime.json_objects import read_object
from tests.support import QUICK, answers, eventually, report, state

LINES = [f"Server {number} was patched and restarted without errors." for number in range(6)]


@pytest.mark.parametrize("mishap", ["drop_sockets", "silence_sockets"])
@pytest.mark.parametrize("turn_complete", [True, False])
async def test_a_socket_lost_in_mid_turn_loses_nothing_and_is_replaced(start, mishap, turn_complete):
    async def agent(turn):
        turn.say(LINES[0])
        await asyncio.sleep(0.01)
        getattr(bridge.emulator, mishap)()
        for line in LINES[1:]:
            turn.say(line)

    bridge = await start(agent, turn_complete=turn_complete)

    assert answers(await bridge.send("patch")) == ["\n\n".join(LINES)]
    await eventually(lambda: bridge.emulator.calls["stream"] >= 2 and bridge.emulator.open_sockets == 1)


async def test_a_healthy_socket_needs_no_poll_for_an_agent_that_says_when_it_is_done(start):
    bridge = await start(timing=replace(QUICK, pace=Pace(current=2)))

    first = await bridge.send("hours")
    await bridge.send("hours", contextId=first["contextId"])

    assert bridge.emulator.calls == {"start": 1, "stream": 1, "post": 2}


async def test_auto_falls_back_to_polling_where_websocket_fails_before_sending(start):
    auto = await start()
    strict = await start(config={"agents": {"helpdesk": {"directline": {"transport": "websocket"}}}})
    for bridge in (auto, strict):
        bridge.emulator.faults.fail("stream", 403, times=None)

    assert state(await auto.send("hours")) == "completed"
    assert report(await strict.send("hours"))["error"]["retryable"]
    assert not strict.emulator.received


async def test_the_socket_alone_is_enough_where_get_is_refused(start):
    bridge = await start(turn_complete=False)
    bridge.emulator.faults.fail("poll", 405, times=None)

    assert state(await bridge.send("hours")) == "completed"


async def test_polling_reads_every_page_and_keeps_its_pace(start):
    lines = [f"Server {number} was patched." for number in range(250)]

    async def agent(turn):
        await asyncio.sleep(0.5)
        for line in lines:
            turn.say(line)

    timing = replace(QUICK, pace=Pace(poll=0.2, first_poll=0.06))
    bridge = await start(
        agent, timing=timing, config={"agents": {"helpdesk": {"directline": {"transport": "polling"}}}}
    )
    began = asyncio.get_running_loop().time()

    assert answers(await bridge.send("patch")) == ["\n\n".join(lines)]
    allowed = (asyncio.get_running_loop().time() - began) / 0.2 + 1 + 3  # the early poll, and three pages
    assert bridge.emulator.calls["poll"] <= allowed
    assert not bridge.emulator.calls["stream"]


@pytest.mark.parametrize("retry_after", [None, 3600])
async def test_a_turn_that_cannot_be_read_fails_without_inviting_a_retry(start, retry_after):
    async def agent(turn):
        for operation in ("stream", "reconnect", "poll"):
            bridge.emulator.faults.fail(operation, 503, times=None, retry_after=retry_after)
        bridge.emulator.drop_sockets()

    bridge = await start(
        agent, turn_complete=False, timing=replace(QUICK, pace=replace(QUICK.pace, outage=0.2))
    )

    error = report(await bridge.send("hours"))["error"]

    assert (error["type"], error["retryable"], len(bridge.emulator.received)) == ("unavailable", False, 1)


@pytest.mark.parametrize("transport", ["websocket", "polling"])
async def test_a_post_that_is_held_open_shows_progress_and_keeps_its_turn_going(
    start, monkeypatch, transport
):
    go, post = asyncio.Event(), DirectLine.post

    async def held(*arguments):
        posted = await post(*arguments)
        await go.wait()
        await asyncio.sleep(0.05)
        return posted

    async def agent(turn):
        turn.say(LINES[0])
        await go.wait()
        turn.say(LINES[1])

    monkeypatch.setattr(DirectLine, "post", held)
    config = {"agents": {"helpdesk": {"directline": {"transport": transport}}}}
    bridge = await start(agent, turn_complete=False, config=config)
    task = await bridge.send("patch", wait=False)

    await bridge.when(task, lambda latest: state(latest) == "working")
    await asyncio.sleep(3 * QUICK.waits.brief)
    go.set()
    assert answers(await bridge.settled(task)) == ["\n\n".join(LINES[:2])]


async def test_a_frame_that_never_comes_is_fetched_before_the_next_moves_the_watermark(start, monkeypatch):
    async def agent(turn):
        for line in LINES:
            await asyncio.sleep(0.002)
            turn.say(line)

    async def lose_one(frame):
        return {} if LINES[2].encode() in frame else json.loads(frame or "{}")

    monkeypatch.setattr(socket, "read_object", lose_one)
    bridge = await start(agent)

    assert answers(await bridge.send("patch")) == ["\n\n".join(LINES)]


async def test_a_503_that_delivered_is_not_repeated_even_if_the_socket_is_silent(start):
    bridge = await start()
    first = await bridge.send("hours")
    bridge.emulator.silence_sockets()
    bridge.emulator.faults.fail("post", 503, delivered=True)

    assert state(await bridge.send("hours", contextId=first["contextId"])) == "completed"
    assert len(bridge.emulator.received) == 2


async def test_a_quiet_socket_is_kept_alive_with_empty_frames(start, monkeypatch):
    sent, send = [], aiohttp.ClientWebSocketResponse.send_str
    monkeypatch.setattr(socket, "KEEP_ALIVE", 0.01)
    monkeypatch.setattr(
        aiohttp.ClientWebSocketResponse, "send_str", lambda *call: sent.append(call[1]) or send(*call)
    )
    bridge = await start()

    await bridge.send("report 5", wait=False)

    await eventually(lambda: len(sent) >= 2)
    assert (set(sent), bridge.emulator.calls["stream"]) == ({""}, 1)


async def test_a_frame_that_waits_to_be_parsed_is_not_taken_for_silence(start, monkeypatch):
    async def agent(turn):
        turn.say("The summary of your claim is on file.")
        turn.say("What is your employee number?", inputHint="expectingInput")

    async def slowly(data):
        await asyncio.sleep(2.5 if b"employee" in data else 0)
        return await read_object(data)

    monkeypatch.setattr(socket, "read_object", slowly)
    monkeypatch.setattr("bridge.directline.client.read_object", slowly)

    assert state(await (await start(agent)).send("hello")) == "input-required"
