"""The stored format, and the migration of records that an earlier release wrote.

Format 2 differs from format 1 in three ways: a context keeps its queued messages in fields of their own, its
agent's state has a kind, and bytes are in standard Base64 instead of the URL-safe kind.
tests/tasks/stores/ has a sample of each format, which must always open.
"""

from base64 import urlsafe_b64decode
from typing import Any

import msgspec

from bridge.model import Json, JsonObject, Message, Task
from bridge.runtime.json_text import encode_leniently
from bridge.tasks import records
from bridge.tasks.records import Context

VERSION = 2

_decode_versioned = msgspec.json.Decoder(tuple[int, Context]).decode


def encode_context(context: Context) -> bytes:
    """A release that knows only format 1 cannot read this, and so cannot misread it."""
    return encode_leniently((VERSION, context))


def decode_context(data: bytes) -> tuple[Context, dict[str, Message]]:
    """Also returns, by turn, the messages that a record in format 1 holds within itself."""
    if data.startswith(b"["):
        return _decode_versioned(data)[1], {}
    fields = msgspec.json.decode(data)
    messages = {turn["id"]: _with_bytes(turn["message"]) for turn in fields["queue"]}
    for turn in fields["queue"]:
        if turn["authorization"]:  # it is no longer read from the store, so the turn fails as retryable
            turn["token_holder"] = fields["lease"][0]
    if fields["question"]:
        _with_bytes(fields["question"])
    if state := fields["agent_state"]:
        fields["agent_kind"] = "directline" if "conversation" in state else "rest"
    elif fields["queue"] and fields["queue"][0]["started_at"]:
        fields["agent_kind"] = "rest"  # only a REST turn could reach its checkpoint without a state
    if not fields["queue"]:
        fields["lease"] = None  # its holder could not read the next message, so the lease is there to take
    return msgspec.convert(fields, Context), msgspec.convert(messages, dict[str, Message])


def decode_task(data: bytes) -> Task:
    try:
        return records.decode_task(data)
    except msgspec.ValidationError:  # the alphabet of its Base64 is all that can differ
        fields = msgspec.json.decode(data)
        for holder in (fields["status"]["message"], *fields["artifacts"], *fields["history"]):
            _with_bytes(holder or {"parts": []})
        return msgspec.convert(fields, Task)


def _with_bytes(holder: JsonObject) -> Json:
    part: dict[str, Any]
    for part in holder["parts"]:
        if part["kind"] == "file" and part["content"]:
            part["content"] = urlsafe_b64decode(part["content"])
    return holder
