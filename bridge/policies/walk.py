"""Visits every piece of text in a message, without holding up the event loop."""

import json
import re
import time
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from bridge.model import DataPart, Json, JsonObject, Message, Part, TextPart
from bridge.runtime.concurrency import HEAVY, breathe
from bridge.runtime.json_size import is_too_deep

LONG_TEXT = 8000  # characters; RE2 searches a longer text in a thread, where it releases the GIL
_LONGEST_STRETCH = 0.002  # seconds of work before other requests get their turn
_MAX_JSON_TEXT = 256_000  # characters; parsing more would stall the loop, so it is read as plain text
_JSON_START = re.compile(r'\s*(?:\{|\[\s*[{"\[\d])')
_MAX_KEY = 64
_KEY_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
# Under these keys, it is the enclosing key that says what a value is.
_VAGUE_WORDS = frozenset({"value", "values", "number", "numbers", "text", "messages", "primary", "default"})
_NAMING_KEYS = ("title", "label", "name", "key", "type")


def starts_like_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def is_json(text: str) -> bool:
    """A text that is too long to be parsed is judged by how it starts."""
    return starts_like_json(text) if len(text) > _MAX_JSON_TEXT else _parsed(text) is not None


class Walk:
    """Gives each string, key and whole number to `visit`, and builds a copy from what that returns.

    The contents and addresses of files are passed over.
    """

    def __init__(self) -> None:
        self._rested_at = time.monotonic()

    async def visit(self, text: str, label: str) -> str:
        """`label` holds the words of the key that the text stands under, if any."""
        raise NotImplementedError

    async def pause_if_due(self) -> None:
        if time.monotonic() - self._rested_at > _LONGEST_STRETCH:
            await breathe(HEAVY)  # so that many walks together hold the loop no longer than one
            self._rested_at = time.monotonic()

    async def message(self, message: Message) -> Message:
        return replace(
            message, parts=await self.parts(message.parts), metadata=await self.data(message.metadata)
        )

    async def parts(self, parts: Sequence[Part]) -> tuple[Part, ...]:
        return tuple([await self._part(part) for part in parts])

    async def data(self, value: Json, label: str = "") -> Json:
        await self.pause_if_due()
        if isinstance(value, str):
            return await self.visit(value, label)
        if isinstance(value, dict):
            return await self._object(value, label)
        if isinstance(value, list | tuple):
            return [await self.data(item, label) for item in value]
        # Clients that are built on protobuf send every number as a float.
        if type(value) is int or (type(value) is float and value.is_integer()):
            digits = str(int(value))
            visited = await self.visit(digits, label)
            return value if visited == digits else visited
        return value

    async def _part(self, part: Part) -> Part:
        if part.metadata:
            part = replace(part, metadata=await self.data(part.metadata))
        if isinstance(part, TextPart):
            return replace(part, text=await self._text(part.text))
        if isinstance(part, DataPart):
            return replace(part, data=await self.data(part.data))
        return replace(part, name=await self.data(part.name))

    async def _text(self, text: str) -> Json:
        """JSON in a text part is read as data, so that it stays valid and its escapes hide nothing."""
        if (document := _parsed(text)) is None:
            return await self.data(text)
        visited = await self.data(document)
        return text if visited == document else json.dumps(visited, ensure_ascii=False)

    async def _object(self, table: JsonObject, label: str) -> JsonObject:
        visited: JsonObject = {}
        for key, value in table.items():
            new_key = await self.visit(key, "")
            if new_key != key and (new_key in visited or new_key in table):
                new_key = f"{new_key} ({len(visited) + 1})"
            visited[new_key] = await self.data(value, _label(key, table) or label)
        return visited


def _label(key: str, table: JsonObject) -> str:
    """In a pair such as {"title": "Phone", "value": …}, the name stands beside the value."""
    if key == "value":
        key = next((table[name] for name in _NAMING_KEYS if isinstance(table.get(name), str)), key)
    return _words(key[-_MAX_KEY:])


@lru_cache(maxsize=1024)
def _words(key: str) -> str:
    words = [word.lower() for word in _KEY_WORDS.findall(key)]
    return " ".join(word for word in words if word not in _VAGUE_WORDS)


def _parsed(text: str) -> Json:
    if len(text) > _MAX_JSON_TEXT or not starts_like_json(text):
        return None
    try:
        document = json.loads(text, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError):
        return None
    return None if is_too_deep(document) else document


def _without_repeated_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("the value of a repeated key would go unread")
    return table
