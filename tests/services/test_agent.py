"""What is the same for every protocol: choosing, asking, permissions, takeovers and the catalog."""

import asyncio
import json
from dataclasses import dataclass, field, replace

import pytest
from structlog.testing import capture_logs

from bridge.model import (
    Caller,
    ContentTypeNotSupported,
    Credentials,
    DataPart,
    FilePart,
    InvalidParams,
    Skill,
    State,
    TextPart,
)
from bridge.services import catalog, failures
from bridge.services.planning.plans import MAX_PENDING_BYTES
from bridge.services.service import Description, Operation, Question, Result, Service
from bridge.services.settings import ServiceSettings
from bridge.tasks.agent import ProbeResult
from tests.services.conftest import ORDER, ZOE, Context, data, operation, reply, text
from tests.support import eventually

FILE = FilePart(content=b"x", name="x.bin")
BOSS = Caller("jwt", "boss", "app", roles=("Manager",))
NOTE = "[router] called tool `transfer_to_agent` with parameters:\n{'agent_name': 'shop'}"


@pytest.fixture
def shop(publish):
    operations = [
        operation(id="buy", path="/buy", input_schema=ORDER),
        operation(id="list", path="/list", method="GET"),
        operation(id="refund", path="/refund", allow=["role:Manager"]),
        operation(id="audit", path="/audit", hidden=True),
    ]
    return publish(table={"operations": operations})


@pytest.mark.parametrize(
    "contents",
    [
        [{"n": [3.0, 0.5, 2**64]}],
        ["Please run this:", {"n": [3, 0.5, 2**64]}],
        ['\ufeff {"n": [3, 0.5, 18446744073709551616]}\r\n'],
        ['{"n": 0}', '```json\n{"n": [3, 0.5, 18446744073709551616]}\n```', NOTE, "7"],
        [
            '{"n": [3, 0.5, 18446744073709551616]}',
            DataPart({"events": []}, "application/vnd.ag2.history+json"),
        ],
    ],
)
async def test_the_input_is_a_data_part_or_the_latest_json_text(call, upstream, contents):
    await call(*contents)
    assert upstream.seen[0].body == b'{"n":[3,0.5,18446744073709551616]}'


@pytest.mark.parametrize(
    ("contents", "skill"),
    [
        ([{"item": "tea", "count": 1}], "buy"),
        ([{"skill": "buy", "input": {"item": "tea", "count": 1}}], None),
        ([{"skill": "buy", "input": {"item": "tea", "count": 1}}], "buy"),
        ([{"skill": "buy", "item": "tea", "count": 1}], None),
        (['{"skill": "buy", "input": {"item": "tea", "count": 1}}', "For context:", NOTE], None),
    ],
)
async def test_a_skill_is_chosen_in_the_metadata_or_in_a_part(shop, upstream, contents, skill):
    outcome = await Context(shop).send(*contents, skill=skill)
    assert outcome.report == {"skill": "buy"}
    assert [(seen.target, seen.json) for seen in upstream.seen] == [("/buy", {"item": "tea", "count": 1})]


async def test_two_different_skills_in_one_message_are_refused(shop):
    with pytest.raises(InvalidParams, match="another skill"):
        await Context(shop).send({"skill": "list", "input": {}}, skill="buy")


@pytest.mark.parametrize("fields", [{}, {"input_schema": {"properties": {"skill": {}}}}])
async def test_an_input_may_have_a_field_called_skill(call, upstream, fields):
    await call({"skill": "welding"}, **fields)
    assert upstream.seen[0].json == {"skill": "welding"}


async def test_without_a_skill_it_asks_and_keeps_the_input(shop, upstream):
    context = Context(shop)
    asked = await context.send({"item": "tea", "count": 1})
    assert (asked.state, asked.decided_by) == (State.INPUT_REQUIRED, "missing-skill")
    assert "- buy: Does it." in text(asked)
    assert asked.parts[1].data["inputSchema"]["properties"]["skill"]["enum"] == ["buy", "list"]
    assert "Did you mean buy?" in text(await context.send({"skill": "buyy"}))
    await context.send("`buy`")
    assert [seen.json for seen in upstream.seen] == [{"item": "tea", "count": 1}]
    assert context.stored is None


async def test_naming_a_skill_does_not_yet_send_a_write_that_takes_input(publish, upstream):
    context = Context(publish(input_schema={"properties": {"filter": {}}}))
    assert (await context.send({"skill": "op"})).state is State.INPUT_REQUIRED
    assert (await context.send("only the old ones")).state is State.INPUT_REQUIRED
    assert not upstream.seen


async def test_a_forbidden_skill_looks_like_one_that_does_not_exist(shop, upstream):
    forbidden, absent = [await Context(shop).send({}, skill=skill) for skill in ("refund", "refunx")]
    assert forbidden == absent
    assert not any(name in repr(absent) for name in ("refund", "audit"))
    assert "audit" not in repr(await Context(shop, BOSS).send({}, skill="audi"))
    assert not upstream.seen
    await Context(shop, BOSS).send({}, skill="refund")
    await Context(shop).send({}, skill="audit")
    assert upstream.targets == ["/refund", "/audit"]


async def test_the_audit_log_tells_the_two_apart(shop):
    with capture_logs() as lines:
        for skill in ("refund", "refunx"):
            await Context(shop).send({}, skill=skill)
    assert [(line["event"], line["skill"], line["caller"]) for line in lines] == [
        ("refused", "refund", ZOE.id)
    ]


async def test_a_configured_skill_restricts_and_describes_its_operation(publish, upstream):
    agent = publish(skills=[Skill("op", "Order", "Orders tea.", allow=("role:Manager",))], input_schema=ORDER)
    [skill] = agent.skills
    assert (skill.name, skill.allow) == ("Order", ("role:Manager",))
    assert skill.description.startswith("Orders tea.")
    assert "{item: string, count: integer}" in skill.description
    assert (await Context(agent).send(skill.examples[0])).decided_by == "missing-skill"
    assert (await Context(agent, BOSS).send(skill.examples[0])).state is State.COMPLETED


async def test_replies_add_up_and_a_wrong_value_asks_again(publish, upstream):
    context = Context(publish(input_schema={"required": ["order"], "properties": {"order": ORDER}}))
    assert "Still needed: order." in text(await context.send("I want tea"))
    wrong = await context.send({"order": {"item": "tea", "count": 0, "size": "private"}})
    assert (wrong.state, wrong.decided_by) == (State.INPUT_REQUIRED, "wrong-input")
    assert "input.order.count does not meet" in text(wrong)
    assert "input.order.size is not a known field" in text(wrong)
    assert "private" not in repr(wrong) + repr(context.stored)
    for useless in ("two", "2", '{"order": '):
        assert (await context.send(useless)).state is State.INPUT_REQUIRED
    await context.send({"order": {"count": 2}})
    assert [seen.json for seen in upstream.seen] == [{"order": {"item": "tea", "count": 2}}]


async def test_earlier_input_joins_only_an_answer_for_the_same_skill(shop, upstream):
    context = Context(shop)
    await context.send({"item": "tea"}, skill="buy")
    await context.send({}, skill="list")
    assert "Still needed: item." in text(await context.send({"count": 1}, skill="buy"))
    assert upstream.targets == ["/list"]


@pytest.mark.parametrize(
    ("contents", "fields", "reason"),
    [
        (["add one and two"], {}, "as JSON text"),
        (['{"a": 1'], {}, "not valid JSON"),
        (['{"a": NaN}'], {}, "not valid JSON"),
        (['{"a": 1e999}'], {}, "out of range"),
        ([json.dumps({"a": [10**4000] * 30})], {}, "long integers"),
        (['{"a":' * 5000], {}, "not valid JSON"),
        (["[" * 190 + "]" * 190], {"input_schema": {"items": {"allOf": [{"$ref": "#"}]}}}, "nested"),
        ([{"a": "\ud800"}], {}, "Unicode"),
        ([{"a": [1e308, 1e308]}], {"request": "{total: sum(a)}"}, "too large to represent"),
        ([{}, {}], {}, "one data part"),
        ([{"a": "é" * 200_000}], {"method": "GET"}, "URL and headers would be longer"),
        ([[1]], {"method": "GET"}, "JSON object"),
        ([{"id": [1]}], {"path": "/{id}"}, "input.id"),
        ([{"id": ".."}], {"path": "/{id}"}, "input.id"),
        ([{}], {"path": "/{id}"}, "Still needed: id."),
        ([{"tenant": "b"}], {"method": "GET", "path": "/?tenant=a"}, "fixed"),
        ([{"KEY": "b"}], {"method": "GET", "table": {"query": {"key": "a"}}}, "fixed"),
        ([{"t": "a\r\nb: c"}], {"headers": {"X-Tenant": "t"}}, "one line"),
        ([{"day": "Monday"}], {"request": "to_unix(day)"}, "ISO 8601"),
        ([FilePart(content=b"", name="a\r\nb")], {"body": "multipart"}, "control character"),
        ([{"a": [0] * 1001}], {"body": "multipart"}, "at most 1000"),
        ([{}], {"body": "raw"}, "Still needed: body."),
        ([[*range(5000), "x"]], {"input_schema": {"items": {"type": "integer"}}}, "input[5000]"),
    ],
)
async def test_bad_input_asks_again_with_the_reason(call, upstream, contents, fields, reason):
    outcome = await call(*contents, **fields)
    assert outcome.state is State.INPUT_REQUIRED
    assert reason in text(outcome)
    assert not upstream.seen


async def test_what_asking_again_cannot_mend_is_refused(call):
    with pytest.raises(InvalidParams, match="too large to keep"):
        await call({"item": "x" * MAX_PENDING_BYTES}, input_schema=ORDER)
    for file, kind in ((FILE, "json"), (FilePart("http://127.0.0.1:1/a"), "multipart")):
        with pytest.raises(ContentTypeNotSupported):
            await call({}, file, body=kind)


@pytest.mark.parametrize(("policy", "sent"), [("drop", {}), ("pass", {"size": 2})])
async def test_unknown_fields_can_be_dropped_or_passed_on(call, upstream, policy, sent):
    await call({"item": "a", "count": 1, "size": 2}, input_schema=ORDER, table={"unknown_fields": policy})
    assert upstream.seen[0].json == {"item": "a", "count": 1} | sent


async def test_a_call_is_never_made_without_the_files_that_it_began_with(publish, upstream):
    context = Context(publish(body="multipart", input_schema={"required": ["title"]}))
    assert "files again" in text(await context.send(FILE))
    assert "files again" in text(await context.send({"title": "t"}))
    await context.send(FILE)
    [seen] = upstream.seen
    assert b"x.bin" in seen.body
    assert b'"title"' in seen.body


async def test_a_caller_of_text_alone_gets_no_data_parts(publish):
    context = Context(publish(input_schema=ORDER))
    asked = await context.send({}, output_modes=("text/plain",))
    assert [type(part) for part in asked.parts] == [TextPart]
    assert "{item: string, count: integer}" in text(asked)
    order = {"item": "a", "count": 1}
    assert (await context.send(order, output_modes=("text",))).parts == (TextPart('{"ok": true}'),)
    assert data(await context.send(order, output_modes=("text", "data"))) == {"ok": True}


async def test_the_state_of_the_first_release_goes_on(publish, upstream):
    context = Context(publish(input_schema=ORDER))
    await context.send({})
    context.stored = {
        "pending": {"skill": "op", "input": {"item": "tea"}, "had_files": False},
        "resumable": False,
    }
    await context.send({"count": 2})
    assert upstream.seen[0].json == {"item": "tea", "count": 2}


async def test_a_safe_call_is_made_again_after_a_takeover(publish, upstream):
    context = Context(publish(method="GET", input_schema=ORDER))
    await context.send({"item": "tea"})
    assert (await context.send({"count": 2}, die_at=1)).state is State.COMPLETED
    assert upstream.targets == ["/do?item=tea&count=2"]
    assert context.stored is None


@pytest.mark.parametrize(
    ("fields", "contents", "token"),
    [
        ({}, [{}], None),
        ({"idempotent": True, "body": "multipart"}, [{}, FILE], None),
        ({"method": "GET", "table": {"forward_authorization": True}}, [{}], "Bearer mine"),
    ],
)
async def test_any_other_call_is_not(publish, upstream, fields, contents, token):
    context = Context(publish(**fields))
    failure = (await context.send(*contents, token=token, die_at=1)).failure
    assert (failure.type, failure.retryable) == ("delivery_unknown", False)
    assert not upstream.seen
    assert context.stored is None


@pytest.mark.parametrize("wanted", [True, False])
async def test_authorization_is_taken_only_where_it_is_forwarded(publish, wanted):
    agent = publish(table={"forward_authorization": wanted})
    assert await agent.token_for(ZOE, Credentials("jwt", "Bearer mine")) == (
        "Bearer mine" if wanted else None
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Booking(Operation):
    replies: list = field(default_factory=list)

    async def call(self, request, call):
        return Question("For how many?", {"ticket": 7}, ORDER, ("decline",))

    async def answer(self, state, reply, call):
        self.replies.append((state, reply.data, reply.action))
        return Result((TextPart("Booked."),))

    def withdraw(self, state):
        self.replies.append((state, "withdrawn"))


class Changing(Service):
    """A service whose operations are whatever `offered` holds. With None, it is down."""

    kind = "changing"

    def __init__(self, offered, **table):
        self.offered = offered
        self.settings = ServiceSettings.model_validate(table)

    async def describe(self, changed):
        self.changed = changed
        if self.offered is None:
            raise failures.unreachable("it is off")
        return Description(self.offered)

    async def probe(self):
        return ProbeResult("it is there")

    async def close(self):
        pass


def booking(name="book"):
    return Booking(id=name, name=name, description="Books.")


async def test_a_services_question_is_answered_once(publish):
    context = Context(publish(service=Changing([book := booking()])))
    asked = await context.send({})
    assert (asked.state, asked.parts[1].data["inputSchema"]) == (State.INPUT_REQUIRED, ORDER)
    assert "input.count" in text(await context.send({"item": "a", "count": 0}))
    assert text(await context.send({"count": 2})) == "Booked."
    await context.send({})
    await context.send("Decline.")
    await context.send({})
    assert (await context.send("decline", die_at=1)).failure.type == "delivery_unknown"
    assert book.replies == [
        ({"ticket": 7}, {"item": "a", "count": 2}, None),
        ({"ticket": 7}, None, "decline"),
    ]


async def test_a_question_is_withdrawn_when_the_caller_turns_to_another_skill(publish):
    context = Context(publish(service=Changing([book := booking(), booking("other")])))
    await context.send({}, skill="book")
    await context.send({"skill": "other", "input": {}})
    assert book.replies == [({"ticket": 7}, "withdrawn")]


async def test_skills_follow_a_service_that_comes_up_late_and_changes(publish, monkeypatch):
    monkeypatch.setattr(catalog, "SOONEST", 0.005)
    agent = publish(service=(service := Changing(None)))
    await agent.start(None)
    failure = (await Context(agent).send({}, skill="book")).failure
    assert (agent.skills, failure.type, failure.retryable) == ((), "unavailable", True)
    service.offered = [booking()]
    first = await eventually(lambda: agent.skills)
    assert agent.skills is first
    service.offered = None
    service.changed()
    await asyncio.sleep(0.02)
    assert agent.skills is first
    service.offered = [booking(), booking("other")]
    await eventually(lambda: len(agent.skills) == 2)


async def test_the_config_selects_and_adjusts_what_a_service_describes(publish):
    options = [{"id": "book", "description": "Ours.", "allow": ["key:a"]}, {"id": "typo"}]
    offered = [booking(), booking("bookAll"), booking("other")]
    agent = publish(
        service=Changing(offered, include=["book*", "none"], exclude=["*All"], operations=options)
    )
    found = await agent.probe()
    assert [(skill.id, skill.description[:5], skill.allow) for skill in agent.skills] == [
        ("book", "Ours.", ("key:a",))
    ]
    assert found.warning
    assert all(words in found.text for words in ("1 skill", "typo is not offered", "none matches no"))


async def test_check_tells_of_operations_that_wait_for_include(publish):
    offered = [booking(), *(replace(booking(name), served_by_default=False) for name in ("drop", "pay"))]

    found = await publish(service=Changing(offered, exclude=["drop"])).probe()

    assert found.text.endswith("1 skill; include can add 1 more, such as pay") and not found.warning
    assert "can add" not in (await publish(service=Changing(offered, include=["book"])).probe()).text


async def test_the_card_stays_small_with_many_large_operations(publish):
    schema = {
        "properties": {f"field{n}": {"type": "string", "description": "Words. " * 50} for n in range(12)}
    }
    many = [operation(id=f"op{n}", description="Long. " * 300) for n in range(300)]
    agent = publish(table={"operations": [*many, operation(input_schema=schema)]})
    assert len(json.dumps([skill.description for skill in agent.skills])) < 150_000
    assert "field11?: string" in agent.skills[-1].description
    assert len(text(await Context(agent).send("hello"))) < 4000


async def test_without_a_schema_the_card_names_the_fields_of_the_path(publish):
    assert "a JSON object with shop, id" in publish(path="/{shop}/{id}").skills[0].description


async def test_an_input_may_have_fields_named_skill_and_input(publish, upstream):
    context = Context(publish(input_schema={"properties": {"skill": {}, "input": {}}}))
    own = {"skill": "welding", "input": "a test piece"}
    await context.send(own, skill="op")
    await context.send({"skill": "op", "input": own})
    assert [seen.json for seen in upstream.seen] == [own, own]


async def test_a_float_that_may_have_been_rounded_is_not_taken_for_an_integer(call, upstream):
    await call({"exact": float(2**53 - 1), "rounded": float(2**53 + 1)})
    assert [type(value) for value in upstream.seen[0].json.values()] == [int, float]


async def test_a_forwarded_token_that_the_service_repeats_is_in_no_result_or_error(publish, upstream):
    token = "a-users-own-token"
    table = {"forward_authorization": True, "errors": {"400": {"details": "why"}}}
    context = Context(publish(table=table))
    upstream.replies += [
        reply({"seen": [{token: f"Bearer {token}"}], "count": 1}),
        reply(f"Hello, {token}!".encode(), "text/plain"),
        reply(f"key={token}".encode(), "application/octet-stream"),
        reply({"why": f"{token} has expired"}, status=400),
    ]
    as_data, as_text, as_file, failed = [await context.send({}, token=f"Bearer {token}") for _ in range(4)]

    assert data(as_data) == {"seen": [{"REDACTED": "Bearer REDACTED"}], "count": 1}
    assert (text(as_text), as_file.parts[0].content) == ("Hello, REDACTED!", b"key=REDACTED")
    assert failed.failure.details == "REDACTED has expired"


async def test_an_only_skill_that_is_hidden_is_not_named_in_the_report(publish, upstream):
    context = Context(publish(hidden=True, input_schema=ORDER))
    asked, done = await context.send({"item": "tea"}), await context.send({"count": 1})
    assert (asked.report, done.report, done.state) == ({}, {}, State.COMPLETED)


@pytest.mark.parametrize(
    ("field", "sample"),
    [
        ({"type": ["string", "integer"], "pattern": "^[0-9]+$"}, 1),
        (
            {"allOf": [ORDER, {"required": ["id"], "properties": {"id": {"type": "integer"}}}]},
            {"item": "text", "count": 1, "id": 1},
        ),
    ],
)
async def test_a_skills_example_fits_a_choice_of_types_and_all_parts_of_a_schema(publish, field, sample):
    [skill] = publish(input_schema={"required": ["it"], "properties": {"it": field}}).skills
    assert [json.loads(example)["input"] for example in skill.examples] == [{"it": sample}]
