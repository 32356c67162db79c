"""Calls a tool, and carries its questions to the caller and the answers back.

A server of 2026 ends the call to ask, and is called again with the answers, so any replica can go on. An
older one asks while its call stays open, so only the process that holds that call can go on.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import mcp_types as types
import msgspec
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import mcp_param_headers
from msgspec.structs import replace

from bridge.model import Failure, FilePart, Json, JsonObject, Record, new_id
from bridge.runtime.json_text import dumps
from bridge.runtime.json_values import as_object
from bridge.services import failures
from bridge.services.failures import CallFailed
from bridge.services.mcp import content, elicitation
from bridge.services.mcp.errand import Elicitation, Errand
from bridge.services.mcp.open_calls import OpenCall, WaitingCalls, question_lost
from bridge.services.mcp.pool import SessionPool
from bridge.services.mcp.session import McpSession
from bridge.services.schemas.problems import WrongInput
from bridge.services.service import Call, Operation, Question, Reply, Result

MAX_STATE_BYTES = 2**20
PAUSE = 0.25  # seconds before calling again, when the server says only that it is not ready

_DECLINED = Failure("unauthorized", "Declined", "The tool cannot run until its link has been opened.", False)
_UNSUPPORTED = Failure(
    "bad_response",
    "UnsupportedRequest",
    "The tool asks for sampling or roots, which the bridge lacks.",
    False,
)


class Round(Record, frozen=True, tag="round"):
    """The state of a call that has ended with questions, and is made again once all are answered."""

    arguments: JsonObject
    request_state: str | None = None
    unanswered: JsonObject = msgspec.field(default_factory=dict)  # each elicitation, by the server's key
    answers: JsonObject = msgspec.field(default_factory=dict)
    is_refusal: bool = False  # an older server refused the call until links are opened, and takes no answers


class Held(Record, frozen=True, tag="held"):
    """The state of a call that is still open."""

    ticket: str


End = types.CallToolResult | Round


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool(Operation):
    header_params: Mapping[tuple[str, ...], str]  # the arguments that the server also wants as headers
    max_bytes: int
    sessions: SessionPool
    waiting: WaitingCalls[End]

    def prepare(self, data: Json, files: Sequence[FilePart]) -> JsonObject:
        if not isinstance(arguments := super().prepare(data, files), dict):
            raise WrongInput.at("must be a JSON object")
        dumps(arguments, msgspec.json.encode)  # refuses text that is not valid Unicode
        return arguments

    async def call(self, request: JsonObject, call: Call) -> Result | Question:
        return await self._follow(self._open(Round(request), call), call)

    async def answer(self, state: Json, reply: Reply, call: Call) -> Result | Question:
        asking: Round | Held = msgspec.convert(state, Round | Held)
        if isinstance(asking, Held):
            return await self._answer_open_call(asking.ticket, reply, call)
        if asking.is_refusal and reply.action in elicitation.REFUSALS:
            raise CallFailed(_DECLINED)
        (key, params), *others = asking.unanswered.items()
        answers = {} if asking.is_refusal else asking.answers | {key: elicitation.as_answer(params, reply)}
        answered = replace(asking, unanswered=dict(others), answers=answers)
        return await _ask(answered) if others else await self._follow(self._open(answered, call), call)

    def withdraw(self, state: Json) -> None:
        if isinstance(asking := msgspec.convert(state, Round | Held), Held):
            self.waiting.drop(asking.ticket)

    def _open(self, round_: Round, call: Call) -> OpenCall[End]:
        errand = Errand(
            call,
            repeatable=self.repeatable and not round_.answers,
            limit=self.max_bytes,
            param_headers=mcp_param_headers(self.header_params, round_.arguments),
            arguments=round_.arguments,
            screen=content.screened,
        )
        return OpenCall(errand, partial(self.retried, partial(self._attempt, errand, round_)))

    async def _attempt(self, errand: Errand, round_: Round) -> End:
        try:
            return await self.sessions.run(errand, partial(self._call_tool, round_))
        except MCPError as error:
            links = as_object(error.data).get("elicitations")
            if error.code == types.URL_ELICITATION_REQUIRED and links and isinstance(links, list):
                unanswered = {str(number): link for number, link in enumerate(links)}
                return Round(round_.arguments, unanswered=unanswered, is_refusal=True)
            raise content.protocol_failure(error) from None

    async def _call_tool(self, round_: Round, session: McpSession) -> End:
        if (round_.answers or round_.request_state) and not session.is_modern:
            raise question_lost()  # the server has been replaced by an older one, which would start over
        result = await session.client.call_tool(
            self.id,
            input_responses=round_.answers or None,
            request_state=round_.request_state,
            allow_input_required=True,
        )
        if isinstance(result, types.CallToolResult):
            result.structured_content = session.errand.structured_content
            return result
        unanswered = {}
        for key, request in (result.input_requests or {}).items():
            if not isinstance(request, types.ElicitRequest):
                raise CallFailed(_UNSUPPORTED)
            unanswered[key] = request.params.model_dump(mode="json", by_alias=True, exclude_none=True)
        if not (unanswered or result.request_state):
            raise failures.malformed("it needs input, but asks for none")
        return Round(round_.arguments, result.request_state, unanswered)

    async def _follow(self, open_call: OpenCall[End], call: Call) -> Result | Question:
        while isinstance(news := await open_call.next(), Round) and not news.unanswered:
            await asyncio.sleep(PAUSE)
            open_call = self._open(news, call)
        if isinstance(news, Round):
            return await _ask(news)
        if isinstance(news, Elicitation):
            held = Held(new_id())
            with open_call.stopped_on_failure():
                question = await elicitation.as_question(news.params, msgspec.to_builtins(held))
            self.waiting.hold(held.ticket, open_call, news, call)
            return question
        return await content.as_result(news)

    async def _answer_open_call(self, ticket: str, reply: Reply, call: Call) -> Result | Question:
        open_call, asked = self.waiting.take(ticket, call)
        open_call.errand.call = call  # progress and headers now belong to this turn
        try:
            with open_call.stopped_on_failure():
                await asked.answer(elicitation.as_answer(asked.params, reply))
        except CallFailed as failed:  # even if it never left, the same reply cannot be sent again
            raise CallFailed(replace(failed.failure, retryable=False, retry_after=None)) from None
        return await self._follow(open_call, call)


async def _ask(round_: Round) -> Question:
    """The first of the round's questions that are left."""
    if len(msgspec.json.encode(round_)) > MAX_STATE_BYTES:
        raise failures.malformed(f"its questions and their state take more than {MAX_STATE_BYTES} bytes")
    return await elicitation.as_question(next(iter(round_.unanswered.values())), msgspec.to_builtins(round_))
