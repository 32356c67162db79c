"""Large results come back whole, in every format, and within their caller's share of the memory."""

import asyncio
import json
from base64 import b64decode

import pytest

from bridge.runtime import json_size, memory
from bridge.runtime.json_text import loads
from bridge.runtime.memory import MIB, budget
from tests.services.conftest import error, operation, parts, reply, use
from tests.support import message, state

ROWS = [{"id": number, "note": 'a "b" \\n\n \u2028 é 😀'} for number in range(1000)]


@pytest.fixture
def shop(serve, upstream):
    return lambda **fields: serve(rest={"url": upstream.url, "operations": [operation(**fields)]})


@pytest.mark.parametrize("result", [ROWS, {"rows": ROWS}])
async def test_a_large_result_is_the_same_when_sent_read_and_listed(shop, upstream, result):
    upstream.replies = [reply(result)]
    bridge = await shop()

    task = await bridge.send(use("op"))

    [listed] = (await bridge.call("ListTasks", {"includeArtifacts": True}))["tasks"]
    assert parts(task) == parts(await bridge.get(task)) == parts(listed) == [{"data": result}]
    [legacy] = (await bridge.call("tasks/get", {"id": task["id"]}))["artifacts"][0]["parts"]
    assert legacy["data"] == (result if isinstance(result, dict) else {"value": result})


async def test_a_large_result_is_streamed_whole_and_in_ascii(shop, upstream):
    upstream.replies = [reply(ROWS * 5)]
    bridge = await shop()

    async with bridge.http.post(f"{bridge.url}/message:stream", json={"message": message(use("op"))}) as sent:
        lines = (await sent.read()).decode("ascii").split("\n\n")[:-1]

    events = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]
    [update] = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
    assert update["artifact"]["parts"] == [{"data": ROWS * 5}]


@pytest.mark.parametrize(("method", "retryable"), [("GET", True), ("POST", False)])
async def test_a_response_without_room_fails_as_overloaded(shop, upstream, monkeypatch, method, retryable):
    upstream.replies = [reply("x" * 2 * MIB)]
    bridge = await shop(method=method)
    monkeypatch.setattr(budget, "capacity", budget.held.total + 4 * MIB)
    monkeypatch.setattr(memory, "LONGEST_WAIT", 0)

    assert error(await bridge.send(use("op"))) == ("overloaded", "NoRoom", retryable)


async def test_results_that_do_not_fit_at_once_succeed_in_turn(shop, upstream, monkeypatch):
    upstream.replies = [reply([[]] * 40_000) for _ in range(8)]
    bridge = await shop()
    monkeypatch.setattr(budget, "capacity", budget.held.total + 19 * MIB)

    tasks = await asyncio.gather(*(bridge.send(use("op")) for _ in range(8)))

    assert set(map(state, tasks)) == {"completed"}


async def test_bodies_that_have_their_room_are_not_charged_again(shop, upstream, monkeypatch):
    upstream.replies = [reply(b"x" * 2 * MIB, "application/pdf") for _ in range(12)]
    bridge = await shop()
    monkeypatch.setattr(budget, "capacity", budget.held.total + 72 * MIB)

    tasks = await asyncio.gather(*(bridge.send(use("op")) for _ in range(12)))

    assert set(map(state, tasks)) == {"completed"}


async def test_the_polls_of_a_job_do_not_add_up(shop, upstream, monkeypatch):
    running = [reply({"status": "running", "log": "x" * 100_000}, status=202) for _ in range(9)]
    upstream.replies = [reply(status=202, Location="/job"), *running, reply({"status": "succeeded"})]
    bridge = await shop()
    monkeypatch.setattr(budget, "capacity", budget.held.total + 3 * MIB)

    assert state(await bridge.send(use("op"))) == "completed"


async def test_a_response_with_too_many_values_is_refused_unparsed(shop, upstream, monkeypatch):
    upstream.replies = [reply([0] * 100_000)]
    monkeypatch.setattr(json_size, "MAX_RESPONSE_VALUES", 99_000)

    assert error(await (await shop()).send(use("op"))) == ("bad_response", "MalformedResponse", False)


@pytest.mark.parametrize("value", [ROWS * 4, [[1, 2.5, "é", None, True]] * 9000, {"a": ["x" * 200_000]}])
def test_long_texts_of_any_shape_are_read_like_short_ones(value):
    assert loads(json.dumps(value)) == value


async def test_a_few_long_integers_and_many_of_256_bits_stay_exact(shop, upstream):
    upstream.replies = [reply(numbers := [2**4096 + 1] * 20 + [2**256 - 1] * 2000)]

    assert parts(await (await shop()).send(use("op"))) == [{"data": numbers}]


@pytest.mark.parametrize(
    ("line", "key"), [(b"\x1b[1m\t\r\n", "text"), (bytes(16), "raw")], ids=["text", "raw"]
)
async def test_text_that_is_really_binary_comes_as_a_file(shop, upstream, line, key):
    upstream.replies = [reply(line * 20_000, "text/plain")]

    [part] = parts(await (await shop()).send(use("op")))

    assert (b64decode(part[key]) if key == "raw" else part[key].encode()) == line * 20_000


async def test_json_in_a_text_counts_as_what_it_takes_once_parsed(shop, monkeypatch):
    bridge = await shop()
    monkeypatch.setattr(budget, "capacity", budget.held.total + 8 * MIB)
    monkeypatch.setattr(memory, "LONGEST_WAIT", 0)

    assert error(await bridge.send(json.dumps({"a": [[]] * 100_000}))) == ("overloaded", "NoRoom", True)


async def test_json_in_a_text_with_too_many_values_is_rejected(shop, monkeypatch):
    monkeypatch.setattr(json_size, "MAX_RESPONSE_VALUES", 5000)

    assert state(await (await shop()).send(json.dumps({"a": [[]] * 6000}))) == "rejected"


async def test_text_that_is_not_read_as_json_has_no_limit_on_values(shop, monkeypatch):
    monkeypatch.setattr(json_size, "MAX_RESPONSE_VALUES", 5000)

    assert state(await (await shop()).send([{"data": {}}, {"text": "[" + "1," * 9000}])) == "completed"


async def test_half_an_emoji_beside_large_data_is_mended(shop):
    schema = {"properties": {"a": {"enum": [*range(1200)]}}, "additionalProperties": {"type": "integer"}}
    bridge = await shop(input_schema=schema)

    assert state(await bridge.send(r'{"\ud83d": "x"}')) == "input-required"
