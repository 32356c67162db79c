"""Runs an operation within its time, and maps what it gives."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from msgspec import json

from bridge.model import DataPart, Part, TextPart, accepts_json
from bridge.runtime.json_text import dumps, parse_json
from bridge.runtime.memory import NoRoom
from bridge.services import effort, failures
from bridge.services.failures import CallFailed
from bridge.services.service import Call, Operation, Question, Result
from bridge.tasks.failures import no_room


async def perform(
    operation: Operation, run: Callable[[Call], Awaitable[Result | Question]], call: Call
) -> Result | Question:
    """Raises `CallFailed`, with the operator's rules applied."""
    if operation.timeout:
        own_deadline = asyncio.get_running_loop().time() + operation.timeout
        call = replace(call, deadline=min(call.deadline, own_deadline))
    try:
        async with asyncio.timeout_at(call.deadline):
            result = await run(call)
        return await _mapped(operation, result) if isinstance(result, Result) else result
    except TimeoutError:
        raise failures.timed_out(repeatable=operation.repeatable).under(operation.errors) from None
    except NoRoom:
        raise CallFailed(no_room(retryable=operation.repeatable)) from None
    except CallFailed as failed:
        raise failed.under(operation.errors) from None


async def for_caller(parts: Sequence[Part], output_modes: Sequence[str]) -> tuple[Part, ...]:
    """Data goes as JSON text to a caller that takes no data parts."""
    if accepts_json(output_modes):
        return tuple(parts)

    def as_text() -> tuple[Part, ...]:
        return tuple(
            TextPart(json.format(dumps(part.data), indent=0).decode()) if isinstance(part, DataPart) else part
            for part in parts
        )

    bulky = effort.is_bulky(*(part.data for part in parts if isinstance(part, DataPart)))
    return await effort.bounded(as_text, bulky=bulky)


async def _mapped(operation: Operation, result: Result) -> Result:
    response = operation.response
    if not (response and result.parts and result.is_final):
        return result
    is_data = any(isinstance(part, DataPart) for part in result.parts)
    value = result.value
    try:
        mapped = await effort.bounded(
            lambda: response(value if is_data else parse_json(value or "")), bulky=effort.is_bulky(value)
        )
    except ValueError as problem:
        raise failures.malformed(problem, answer=lambda: value) from None
    return replace(result, parts=(TextPart(mapped) if isinstance(mapped, str) else DataPart(mapped),))
