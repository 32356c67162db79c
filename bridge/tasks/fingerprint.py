"""Knows a message again, so that a repeated send finds its first task and does not run twice."""

import hashlib
from base64 import urlsafe_b64encode

from msgspec.structs import asdict

from bridge.model import FilePart, JsonObject, Message, Part, Record
from bridge.runtime.json_size import measure
from bridge.tasks.records import encode


class Fingerprint(Record, frozen=True):
    digest: str
    size: int  # of the message as it is stored
    parsed_size: int  # and in memory


async def fingerprint_of(message: Message) -> Fingerprint:
    """Stored receipts hold the digest, so the bytes that it is made of must never change."""
    data = encode(asdict(message) | {"parts": [_canonical_part(part) for part in message.parts]})
    return Fingerprint(hashlib.sha256(data).hexdigest()[:32], len(data), (await measure(data)).parsed)


def _canonical_part(part: Part) -> JsonObject:
    fields = asdict(part) | {"kind": part.__struct_config__.tag}
    fields.pop("packed", None)
    if isinstance(part, FilePart) and part.content:
        fields["content"] = urlsafe_b64encode(part.content).decode()
    return fields
