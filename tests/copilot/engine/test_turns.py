"""Turns over Direct to Engine: what is sent, how the reply is read, and what a failure says."""

import asyncio
import base64
import json

import pytest
from yarl import URL

from tests.copilot.engine.conftest import END, agent_with, answering, chunk, event, streamed
from tests.support import answers, eventually, message, report, state, status_text

TURN = "/bot/conversations/c"
ANSWER = "The office opens at nine."
ANSWERS = streamed(event(ANSWER), END)


def error(task):
    return report(task)["error"]


async def test_the_calls_are_those_of_microsofts_clients(raw):
    bridge, service = await raw(ANSWERS, copilot={"locale": "fr-FR"})

    task = await bridge.send("Hi")

    assert (answers(task), report(task)["endedBy"], report(task)["conversationId"]) == (
        [ANSWER],
        "end-of-stream",
        "c",
    )
    (_, started), (_, sent) = service.requests
    assert started == {"emitStartConversationEvent": False, "locale": "fr-FR"}
    assert list(sent) == ["activity"]
    assert sent["activity"].items() >= {"type": "message", "text": "Hi", "conversation": {"id": "c"}}.items()
    for request, _ in service.requests:
        assert (request.headers["Accept"], request.content_type) == ("text/event-stream", "application/json")
        assert request.query_string == "api-version=1"
        assert (
            bridge.emulator.entra.read(request.headers["Authorization"][7:])["aud"]
            == "https://api.powerplatform.com"
        )


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("new_harness", [True, False])
async def test_a_conversation_in_each_harness_and_form_of_reply(start, streams, new_harness):
    bridge = await start(
        config=lambda emulator: agent_with(
            engine={"url": emulator.engine.connection_string(new_harness=new_harness)}
        )
    )
    bridge.emulator.engine.streams = streams

    asked = await bridge.send("password")
    done = await bridge.send("ada", taskId=asked["id"])
    chunked = await bridge.send("stream", contextId=asked["contextId"])

    assert state(asked) == "input-required" and "for ada has been reset" in answers(done)[0]
    assert answers(chunked)[0].count("Open the Wi-Fi") == 1 and answers(chunked)[0].endswith(
        "you are connected."
    )
    assert [report(task)["newConversation"] for task in (asked, done, chunked)] == [True, False, False]
    assert (bridge.emulator.engine.calls["resume"] > 0) != streams


@pytest.mark.parametrize(
    "started",
    [
        streamed(event(type="event", conversation={"id": "c"})),
        answering(200, {"activities": [], "action": "waiting", "conversationId": "c"}),
        answering(201, headers={"x-ms-conversationid": "c"}),
    ],
)
async def test_the_conversations_id_is_found_wherever_it_is(raw, started):
    bridge, _ = await raw(ANSWERS, handlers={"/bot/conversations": [started]})
    assert answers(await bridge.send("Hi")) == [ANSWER]


@pytest.mark.parametrize(
    "steps",
    [
        [event(ANSWER)],
        [event(ANSWER), END, 30],
        [event(ANSWER), END, 0.02, None],
        [event(ANSWER), event(type="event", name="turn.complete"), 0.02, None],
        [event("Hi", **{"from": {"role": "user"}}), event(ANSWER), END],
        [
            chunk("The office", chunkType="delta"),
            chunk(" opens", 2, chunkType="delta", streamId="s"),
            event(ANSWER),
            END,
        ],
        [event(type="event", name="ToolResult", value="x" * 3_000_000), event(ANSWER), END],
        [event(type="typing") * 1000, event(ANSWER), END],
    ],
    ids=[
        "no end",
        "left open",
        "cut after end",
        "cut after turn.complete",
        "echo",
        "fragments",
        "long line",
        "flood",
    ],
)
async def test_the_whole_answer_is_read_however_the_stream_ends(raw, steps):
    bridge, _ = await raw(streamed(*steps))
    assert answers(await bridge.send("Hi")) == [ANSWER]


async def test_an_echo_with_no_role_is_not_part_of_the_answer(start):
    async def agent(turn):
        if turn.text:
            turn.say(turn.text, id=turn.activity["id"], **{"from": {}})
            turn.say(ANSWER)

    bridge = await start(agent, config=agent_with())
    assert answers(await bridge.send("Hi")) == [ANSWER]


async def test_a_pause_of_any_length_does_not_end_the_turn(raw):
    bridge, _ = await raw(streamed(event("Your claim was sent."), 0.5, event("It was rejected."), END))
    task = await bridge.send("Hi", wait=False)
    await bridge.when(task, lambda latest: state(latest) == "working")
    assert answers(await bridge.settled(task)) == ["Your claim was sent.\n\nIt was rejected."]


async def test_chunks_are_streamed_as_a_draft(raw):
    fragments = chunk("The office", chunkType="delta"), chunk(" opens", 2, chunkType="delta", streamId="s")
    bridge, _ = await raw(streamed(*fragments, 0.1, event(ANSWER), END), copilot={"stream_text": True})
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message("Hi")}}
    async with bridge.http.post(bridge.url, json=body, headers={"A2A-Version": "1.0"}) as response:
        results = [
            json.loads(line[5:])["result"] async for line in response.content if line.startswith(b"data:")
        ]
    chunks = [
        each["artifactUpdate"]["artifact"]["parts"][0]["text"] for each in results if "artifactUpdate" in each
    ]
    assert len(chunks) > 1 and "".join(chunks) == ANSWER


@pytest.mark.parametrize(
    ("turn", "kind", "says"),
    [
        (streamed(event("First half."), 0.02, None), "unavailable", "First half."),
        (streamed(event("First half."), event(ANSWER)[:40]), "unavailable", "First half."),
        (streamed(chunk("The office op")), "unavailable", "in the middle of a message"),
        (
            answering(200, {"activities": [], "action": "continue"}),
            "unavailable",
            "rest of the reply is lost",
        ),
        (answering(502), "delivery_unknown", "may have been delivered"),
        (answering(503), "delivery_unknown", "may have been delivered"),
        (streamed(event("First half."), 30), "timeout", "First half."),
        (lambda request: asyncio.sleep(30), "timeout", "may still act"),
    ],
    ids=["cut", "half a line", "half a stream", "no continue", "502", "503", "stalled", "no headers"],
)
async def test_a_lost_reply_fails_is_not_sent_again_and_ends_its_conversation(raw, turn, kind, says):
    bridge, service = await raw(turn, ANSWERS, turn_timeout=0.2)

    task = await bridge.send("Pay it")

    assert (state(task), error(task)["type"], error(task)["retryable"]) == ("failed", kind, False)
    assert says in status_text(task) and not answers(task)
    assert len(service.bodies(TURN)) == 1
    following = await bridge.send("Hi", contextId=task["contextId"])
    assert (answers(following), report(following)["newConversation"]) == ([ANSWER], True)


async def test_a_reply_is_bounded_in_bytes(raw, monkeypatch):
    monkeypatch.setattr("bridge.engine.reply.MAX_BYTES", 10_000)
    bridge, _ = await raw(streamed(b"data: " + b"x" * 20_000, 30))
    assert error(await bridge.send("Hi"))["code"] == "ReplyTooLarge"


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([], "no_answer"),
        ([event(type="typing")], "no_answer"),
        ([event("One moment while I look that up…")], "no_answer"),
        ([event("You don't have access to talk to this bot, contact the owner.")], "access_denied"),
        (
            [event("This action doesn't support agents built with the GitHub Copilot harness")],
            "configuration",
        ),
        ([event("An error has occurred.\nError code: LatestPublishedVersionNotFound")], "configuration"),
    ],
)
async def test_an_empty_turn_or_a_refusal_in_chat_is_no_answer(raw, steps, kind):
    bridge, _ = await raw(streamed(*steps, END))
    task = await bridge.send("Hi")
    assert (state(task), error(task)["type"]) == ("failed", kind)


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (
            403,
            {"code": "Forbidden", "innererror": {"code": "InsufficientDelegatedPermissions"}},
            "admin consent",
        ),
        (403, {"error": {"code": "D2EAccessDenied", "message": "Hi"}}, "Its maker must share it"),
        (401, {"code": "Unauthorized", "innererror": {"code": "InvalidAudience"}}, "entra.cloud"),
        (400, {"code": "S2SDirectEngineRequiresNoAuthentication"}, 'identity = "user"'),
        (404, {"code": "RouteNotFound"}, "must publish it"),
        (405, b"App-only S2S access is not enabled for this environment.", "enable app-only access"),
        (307, b"", "follow no redirect"),
        (200, b"<html>Sign in to the proxy</html>", "a proxy's page"),
        (200, b"", "started no conversation"),
    ],
)
async def test_a_gateway_error_says_who_must_do_what(raw, status, body, advice):
    refused = answering(status, body, {"Location": "/elsewhere"})
    bridge, service = await raw(ANSWERS, handlers={"/bot/conversations": [refused]})
    task = await bridge.send("Hi")
    assert state(task) == "failed" and advice in status_text(task) and "was not sent" in status_text(task)
    assert len(service.requests) == 1


async def test_only_a_certain_refusal_is_followed_by_another_attempt(raw):
    started = [answering(503), streamed(None), streamed(headers={"x-ms-conversationid": "c"})]
    bridge, service = await raw(
        answering(429), answering(401), ANSWERS, handlers={"/bot/conversations": started}
    )

    assert answers(await bridge.send("Hi")) == [ANSWER]

    *_, (refused, _), (accepted, _) = service.requests
    assert refused.headers["Authorization"] != accepted.headers["Authorization"]


async def test_a_long_retry_after_is_passed_on(raw):
    bridge, service = await raw(answering(429, headers={"Retry-After": "120"}))
    failure = error(await bridge.send("Hi"))
    assert (failure["type"], failure["retryable"], failure["retryAfter"]) == ("throttled", True, 120)
    assert len(service.bodies(TURN)) == 1


@pytest.mark.parametrize("as_an_answer", [False, True])
async def test_a_lost_conversation_is_replaced_unless_its_question_is_being_answered(raw, as_an_answer):
    first = streamed(event("What is your username?" if as_an_answer else ANSWER), END)
    bridge, _ = await raw(first, answering(404), ANSWERS)
    task = await bridge.send("Hi")

    task = await bridge.send(
        "ada", **({"taskId": task["id"]} if as_an_answer else {"contextId": task["contextId"]})
    )

    if as_an_answer:
        assert error(task)["type"] == "conversation_gone"
    else:
        assert (answers(task), report(task)["newConversation"]) == ([ANSWER], True)


@pytest.mark.parametrize("last_word", ["goodbye", "human"])
async def test_an_ended_conversation_is_followed_by_a_new_one(start, last_word):
    bridge = await start()
    ended = await bridge.send(last_word)
    assert report(await bridge.send("hours", contextId=ended["contextId"]))["newConversation"]


async def test_a_cancel_drops_the_stream_and_the_conversation(start):
    bridge = await start()
    task = await bridge.send("report 30", wait=False)
    await eventually(lambda: bridge.emulator.received)
    assert state(await bridge.cancel(task)) == "canceled"
    assert report(await bridge.send("hours", contextId=task["contextId"]))["newConversation"]


async def test_files_go_inline(start):
    bridge = await start()
    file = {"raw": base64.b64encode(b"x" * 300_000).decode(), "filename": "a.txt", "mediaType": "text/plain"}
    assert "a.txt (text/plain, 300000 bytes)" in answers(await bridge.send([{"text": "Here"}, file]))[0]


async def test_variables_go_before_the_message_and_the_greeting_stays_hidden(start):
    copilot = {"variables": {"tier": "gold"}, "timezone": "Europe/Paris", "start_conversation": True}
    bridge = await start(config=agent_with(copilot=copilot))
    [answer] = answers(await bridge.send("context"))
    assert "tier: gold" in answer and "Europe/Paris" in answer and "Hello" not in answer
    assert [each.get("name") for each in bridge.emulator.received] == [
        "startConversation",
        "pvaSetContext",
        None,
    ]


async def test_policies_apply_in_both_directions(raw):
    policies = {"prefix": "Be brief.", "pii": {"inbound": "mask", "outbound": "mask"}}
    bridge, service = await raw(streamed(event("It went to ben@example.com."), END), policies=policies)
    assert answers(await bridge.send("Mail ada@example.com")) == ["It went to [EMAIL]."]
    assert service.bodies(TURN)[0]["activity"]["text"].split() == ["Be", "brief.", "Mail", "[EMAIL]"]


async def test_a_greeting_that_asks_holds_the_message_back(start):
    async def agent(turn):
        turn.say(f"Thank you, {turn.text}." if turn.text else "What is your employee number?")

    bridge = await start(agent, config=agent_with(copilot={"start_conversation": True}))
    held = await bridge.send("How much leave do I have?")
    assert state(held) == "input-required" and "employee number" in status_text(held)
    assert answers(await bridge.send("42", taskId=held["id"])) == ["Thank you, 42."]


async def test_a_greeting_that_invites_any_message_holds_none_back(start):
    async def agent(turn):
        turn.say(ANSWER if turn.text else "Welcome! Please enter your question.")

    bridge = await start(agent, config=agent_with(copilot={"start_conversation": True}))
    assert answers(await bridge.send("When do you open?")) == [ANSWER]


def discovery(service, **more):
    base = f"{service.url}/bot/conversations"
    ends = {
        "createConversation": "",
        "executeTurn": "/{conversationId}",
        "continueTurn": "/{conversationId}/continue",
    }
    document = {name: base + end for name, end in (ends | more).items()}
    service.handlers["/copilotstudio/agents/hr/conversation-endpoints"] = [answering(200, document)]


async def test_discovery_happens_once(raw):
    bridge, service = await raw(ANSWERS, discover=True)
    discovery(service)
    assert [answers(await bridge.send("Hi")) for _ in range(2)] == [[ANSWER]] * 2
    assert [request.method for request, _ in service.requests] == ["GET", *["POST"] * 4]


async def test_without_discovery_the_usual_paths_are_tried(raw):
    path = "/copilotstudio/agenticruntime/3p/dataverse-backed/authenticated/bots/hr/conversations"
    handlers = {path: [streamed(headers={"x-ms-conversationid": "c"})], f"{path}/c": [ANSWERS]}
    bridge, service = await raw(handlers=handlers, discover=True)
    assert answers(await bridge.send("Hi")) == [ANSWER]
    assert [request.query_string for request, _ in service.requests] == [
        "",
        "api-version=2022-03-01-preview",
        "api-version=1",
        "api-version=1",
    ]


async def test_an_answer_that_comes_outside_its_turn_is_fetched_if_discovery_offers_that(raw):
    turn = streamed(event(type="event", name="ConnectedAgent", replyToId="ours"), END)
    later = streamed(event("An old answer.", replyToId="earlier"), 0.05, event(ANSWER, replyToId="ours"), 30)
    bridge, service = await raw(turn, handlers={f"{TURN}/subscribe": [later]}, discover=True)
    discovery(service, subscribe="/{conversationId}/subscribe")
    assert answers(await bridge.send("Hi")) == [ANSWER]


async def test_an_agent_that_has_moved_is_discovered_again(raw):
    started = [answering(404), streamed(headers={"x-ms-conversationid": "c"})]
    bridge, service = await raw(ANSWERS, handlers={"/bot/conversations": started}, discover=True)
    discovery(service)
    assert [state(await bridge.send("Hi")) for _ in range(2)] == ["failed", "completed"]
    assert [request.method for request, _ in service.requests].count("GET") == 2


async def test_the_emulator_offers_discovery_and_the_services_faults(start, monkeypatch):
    engine = {"url": None, "environment_id": "1" * 32, "schema_name": "hr", "identity": "app"}
    bridge = await start(config=agent_with(engine=engine))
    emulator = bridge.emulator
    monkeypatch.setattr("bridge.engine.addresses.environment_url", lambda *_: URL(emulator.origin))
    task = await bridge.send("ticket", wait=False)
    await bridge.when(task, lambda latest: state(latest) == "working")

    emulator.engine.break_streams()
    assert report(await bridge.settled(task))["endedBy"] == "stream-broken"
    emulator.engine.faults.fail("post", 502, delivered=True)
    assert error(await bridge.send("hours"))["type"] == "delivery_unknown"
    emulator.engine.admits_apps = False
    assert "app-only access" in status_text(await bridge.send("hours"))
    assert [activity["text"] for activity in emulator.received] == ["ticket", "hours"]


@pytest.mark.parametrize("ends_whole", [True, False])
async def test_the_token_that_the_agent_was_called_with_is_in_no_draft_or_answer(raw, ends_whole):
    tokens = []

    async def repeats(request):
        tokens.append(token := request.headers["Authorization"].removeprefix("Bearer "))
        pieces = ["You sent ", token[:-5], f"{token[-5:]} to me."]
        fragments = [chunk(each, n, chunkType="delta", streamId="s") for n, each in enumerate(pieces, 1)]
        final = [event("".join(pieces))] if ends_whole else []
        return await streamed(*fragments[:2], 0.05, fragments[2], 0.05, *final, END)(request)

    bridge, _ = await raw(repeats, copilot={"stream_text": True})
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message("Hi")}}
    async with bridge.http.post(bridge.url, json=body, headers={"A2A-Version": "1.0"}) as response:
        stream = await response.text()

    assert "REDACTED to me." in stream and tokens[0][:20] not in stream


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("text/html", b"<!doctype html>\n<style>\np { color: red }\n</style>\n\n<p>Blocked</p>\n"),
        ("text/plain", b"down for maintenance"),
        ("application/json", b"<html>"),
        ("application/json", b'{"blocked": true}'),
    ],
)
async def test_a_page_in_place_of_a_reply_leaves_the_delivery_in_doubt(raw, media_type, body):
    bridge, service = await raw(answering(200, body, {"Content-Type": media_type}))

    task = await bridge.send("Hi")

    assert (error(task)["type"], error(task)["code"]) == ("delivery_unknown", "NotAReply")
    assert media_type in status_text(task) and "may not have arrived" in status_text(task)
    assert len(service.bodies(TURN)) == 1


@pytest.mark.parametrize("ending", [END, None])
async def test_a_long_stream_without_a_final_message_is_kept_but_for_its_tool_calls(raw, ending):
    prose, call = "The claim was approved on 3 May. " * 1000, '{"explanation_of_tool_call": "SECRET"}'
    fragments = [chunk(text, n, chunkType="delta") for n, text in enumerate([prose, call, " Goodbye."], 1)]
    bridge, _ = await raw(streamed(*fragments, 0.05, ending))

    task = await bridge.send("Hi")

    assert state(task) == ("completed" if ending else "failed")
    assert (answers(task)[0] if ending else status_text(task)).endswith(f"{prose}Goodbye.")
