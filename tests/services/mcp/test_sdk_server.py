"""A server on the official SDK, in both generations of the protocol, through the whole bridge."""

from functools import partial

import pytest

from bridge.services.mcp import open_calls
from tests.certificates import self_signed
from tests.services.conftest import ANN, BOB, KEYS, error, has_skill, parts, skills_on_card, use
from tests.services.mcp.server import LINK, Server
from tests.support import eventually, report, state, status_text

older = pytest.mark.parametrize("generation", ["2025"])
WITH_KEYS = {"auth": {"api_keys": KEYS}}


@pytest.fixture
def tools(server, serve):
    return lambda config=None, store=None, **table: serve(config, store, mcp={"url": server.url} | table)


def result(task):
    return parts(task)[0]["data"]["result"]


async def test_tools_are_skills_and_their_results_are_parts(tools):
    bridge = await tools(max_response_bytes=5000)
    add = (await skills_on_card(bridge))["add"]["description"]
    assert "Adds two numbers." in add and "{a: integer, b: integer}" in add
    assert parts(await bridge.send(use("add", a=2**70, b=1))) == [{"data": {"result": 2**70 + 1}}]
    assert state(await bridge.send(use("add", a="one", b=1))) == "input-required"
    assert parts(await bridge.send(use("files"))) == [
        {"data": {"count": 4}},
        {"text": "Four files."},
        {"raw": "iVBORw==", "mediaType": "image/png"},
        {
            "raw": "iVBORw==",
            "filename": "ticket.pdf",
            "mediaType": "application/pdf",
            "metadata": {"uri": "file:///a/ticket.pdf"},
        },
        {"text": "# Note", "mediaType": "text/markdown", "metadata": {"uri": "note://1"}},
        {"url": "https://maps.example/1", "filename": "map"},
    ]
    failed = await bridge.send(use("fail"))
    assert error(failed) == ("service_error", "ToolError", False)
    assert "No seats are left" in status_text(failed)
    too_long = await bridge.send(use("repeat", text="x", times=5000))
    assert error(too_long) == ("bad_response", "ResponseTooLarge", False)


async def test_a_call_carries_its_own_callers_identity_and_session(tools, generation):
    bridge = await tools(WITH_KEYS, headers={"X-Key": "k"}, forward_authorization=True)
    trace = {"X-Request-Id": "r1", "traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "Authorization": "Own ann"}
    ann, bob, ann_again = [
        parts(await bridge.send(use("headers", region="north"), headers=headers))[0]["data"]
        for headers in (ANN | trace, BOB, ANN)
    ]
    assert (ann["x-request-id"], ann["x-caller-id"], ann["x-key"]) == ("r1", "key:ann", "k")
    assert ann["authorization"] == "Own ann" and "1" * 32 in ann["traceparent"]
    assert "authorization" not in bob | ann_again
    if generation == "2025":
        assert ann["mcp-session-id"] == ann_again["mcp-session-id"] != bob["mcp-session-id"]
    else:
        assert (ann["mcp-name"], ann["mcp-param-region"]) == ("headers", "north")


async def test_progress_is_shown_and_cancelling_stops_the_tool(tools, server):
    bridge = await tools()
    task = await bridge.send(use("slow"), wait=False)
    await bridge.when(task, lambda task: state(task) == "working" and status_text(task) == "Halfway")
    assert state(await bridge.cancel(task)) == "canceled"
    await eventually(lambda: server.acts == ["began", "stopped"])


async def test_each_caller_answers_its_own_question_once(tools, server):
    bridge = await tools(WITH_KEYS)
    ann = await bridge.send(use("book", city="Oslo"), headers=ANN)
    bob = await bridge.send(use("book", city="Rome"), headers=BOB)
    assert (state(ann), status_text(ann).splitlines()[0]) == ("input-required", "Which row to Oslo?")
    wrong = await bridge.send('{"row": "front"}', taskId=bob["id"], headers=BOB)
    assert (state(wrong), server.acts) == ("input-required", [])
    assert result(await bridge.send('{"row": 2}', taskId=bob["id"], headers=BOB)) == "Row 2 to Rome"
    assert result(await bridge.send('{"row": 1}', taskId=ann["id"], headers=ANN)) == "Row 1 to Oslo"
    again = await bridge.send('{"row": 1}', contextId=ann["contextId"], headers=ANN)
    assert report(again)["decidedBy"] == "missing-skill"
    assert server.acts == [("Rome", 2, "key:bob"), ("Oslo", 1, "key:ann")]


async def test_several_questions_are_asked_in_turn_and_may_be_declined(tools, server):
    bridge = await tools()
    task = await bridge.send(use("dine", city="Oslo"))
    for _ in range(2):
        answer = {"row": 3} if "row" in status_text(task) else {"vegetarian": True}
        task = await bridge.send([{"data": answer}], taskId=task["id"])
    assert parts(task) == [{"data": {"result": ["Oslo", "3", "True"]}}]
    asked = await bridge.send(use("book", city="Oslo"))
    assert error(await bridge.send("Decline", taskId=asked["id"]))[1] == "ToolError"
    assert not server.acts


async def test_a_link_to_open_is_auth_required(tools, server):
    bridge = await tools()
    task = await bridge.send(use("mailbox"))
    assert state(task) == "auth-required" and LINK in status_text(task)
    assert state(await bridge.send("done", taskId=task["id"])) == "auth-required"
    server.signed_in = True
    assert result(await bridge.send("I have signed in.", taskId=task["id"])) == "No mail"


async def test_another_replica_goes_on_where_the_protocol_allows(server, publish_mcp, generation):
    context = publish_mcp(server.url)
    await context.send({"city": "Oslo"}, skill="book")
    context.agent = publish_mcp(server.url).agent
    outcome = await context.send({"row": 4})
    if generation == "2026":
        assert outcome.parts[0].data == {"result": "Row 4 to Oslo"}
    else:
        assert (outcome.failure.code, outcome.failure.retryable, server.acts) == ("QuestionLost", False, [])


@older
async def test_a_question_on_the_sessions_own_stream_reaches_the_right_call(tools):
    bridge = await tools()
    tasks = [await bridge.send(use("ask_apart")) for _ in range(2)]
    for row, task in reversed(list(enumerate(tasks))):
        answered = await bridge.send([{"data": {"row": row}}], taskId=task["id"])
        assert result(answered) == f"accept {{'row': {row}}}"


@older
async def test_calls_that_wait_for_an_answer_are_bounded_and_freed(tools, server, monkeypatch):
    monkeypatch.setattr(open_calls, "MAX_WAITING", 2)
    bridge = await tools(WITH_KEYS)
    bob, first, _ = [await bridge.send(use("book", city="Oslo"), headers=who) for who in (BOB, ANN, ANN)]
    assert error(await bridge.send('{"row": 1}', taskId=first["id"], headers=ANN))[1] == "QuestionLost"
    await bridge.call("CancelTask", {"id": bob["id"]}, headers=BOB)

    def ended():
        return [headers["x-caller-id"] for method, headers in server.requests if method == "DELETE"]

    await eventually(lambda: ended() == ["key:ann", "key:bob"])


async def test_a_new_tool_reaches_the_card(tools):
    bridge = await tools()
    assert state(await bridge.send(use("learn"))) == "completed"
    await eventually(partial(has_skill, bridge, "learned"), 5)


async def test_a_server_may_come_late_crash_and_change_its_generation(tools, server):
    await server.stop()
    bridge = await tools()
    assert error(await bridge.send(use("add", a=1, b=1))) == ("unavailable", "Unreachable", True)
    await server.start()
    await eventually(partial(has_skill, bridge, "add"))
    cut = await bridge.send(use("slow"), wait=False)
    await eventually(lambda: server.acts)
    for generation in (server.generation, {"2025": "2026", "2026": "2025"}[server.generation]):
        await server.stop()
        server.generation = generation
        await server.start()
        assert error(await bridge.settled(cut)) == ("unavailable", "ConnectionLost", False)
        assert result(await bridge.send(use("repeat", text="a", times=2))) == "aa"
    assert server.acts.count("began") == 1


async def test_a_chain_calls_tools_and_passes_on_their_questions(server, serve):
    steps = [
        {"id": "sum", "call": "it/add", "input": "input"},
        {"id": "trip", "call": "it/book", "input": "{city: to_string(steps.sum.result)}"},
    ]
    bridge = await serve(
        mcp={"url": server.url}, chains=[{"id": "both", "description": "Both.", "steps": steps}]
    )
    asked = await bridge.send(use("both", a=3, b=4))
    assert result(await bridge.send('{"row": 1}', taskId=asked["id"])) == "Row 1 to 7"


@older
async def test_closing_ends_every_session(server, publish_mcp):
    context = publish_mcp(server.url)
    await context.send({"city": "Oslo"}, skill="book")
    await context.agent.close()
    used = {headers.get("mcp-session-id") for _, headers in server.requests} - {None}
    assert len(used) == 2
    assert {headers["mcp-session-id"] for method, headers in server.requests if method == "DELETE"} == used


@pytest.mark.parametrize("options", [{"json_response": True}, {"stateless_http": True}])
async def test_an_older_server_may_answer_in_json_or_keep_no_state_behind_a_private_ca(
    serve, tmp_path, options
):
    (certificate := tmp_path / "cert.pem").write_text(self_signed()[0])
    (key := tmp_path / "key.pem").write_text(self_signed()[1])
    server = await Server("2025", **options).start(ssl_certfile=certificate, ssl_keyfile=key)
    url = server.url.replace("http:", "https:") + "/"  # the SDK redirects this to its own spelling
    bridge = await serve({"network": {"ca_file": str(certificate)}}, mcp={"url": url})
    assert result(await bridge.send(use("add", a=1, b=2))) == 3
    await server.stop()


async def test_a_large_input_and_its_result_are_whole(tools):
    text = 'é "😀"\n' * 50_000

    assert result(await (await tools()).send(use("repeat", text=text, times=2))) == text * 2
