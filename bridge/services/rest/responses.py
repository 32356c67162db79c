"""A service's response, and the part that it becomes."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from bridge.model import DataPart, FilePart, Json, Part, TextPart
from bridge.runtime.json_text import parse_json
from bridge.services.effort import BULKY_BYTES

_NOT_CHARSETS = ("punycode", "idna")  # Python would decode them, in quadratic time
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))


@dataclass(frozen=True, slots=True)
class Response:
    target: str  # of its request, against which its links are resolved
    status: int
    headers: Mapping[str, str]
    media_type: str
    charset: str | None
    filename: str | None
    next_link: str | None  # from its Link header
    body: bytes

    @property
    def is_bulky(self) -> bool:
        return len(self.body) > BULKY_BYTES

    @property
    def is_json(self) -> bool:
        return self.media_type.endswith(("/json", "+json"))

    def text(self) -> str:
        try:
            if (charset := codecs.lookup(self.charset or "utf-8").name) in _NOT_CHARSETS:
                raise LookupError(charset)
            return self.body.decode(charset).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            raise ValueError("it is not text in the charset that it states, or else in UTF-8") from None

    def json(self) -> Json:
        return parse_json(self.text())

    def part(self, *, must_be_json: bool) -> Part | None:
        """None if it has no content. Raises ValueError if it is malformed."""
        if not self.body and not (must_be_json and self.status == 200):
            return None
        if must_be_json or self.is_json:
            try:
                return DataPart(self.json())
            except ValueError:
                if self.status == 202:  # the work has begun, and the headers say where to follow it
                    return None
                raise
        is_text = self.media_type.startswith("text/") or self.media_type.endswith(("/xml", "+xml"))
        if is_text and not _is_binary(text := self.text()):
            return TextPart(text, self.media_type)
        return FilePart(content=self.body, name=self.filename, media_type=self.media_type)


def _is_binary(text: str) -> bool:
    """JSON writes a control character in six bytes, so a great many of them are better sent as a file."""
    if len(text) <= BULKY_BYTES:
        return False
    data = text.encode(errors="replace")
    return len(data) - len(data.translate(None, _CONTROLS)) > BULKY_BYTES


def header_text(value: str) -> str:
    """A header that is not UTF-8 is Latin-1. aiohttp leaves such bytes as surrogates."""
    raw = value.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def value_at(data: Json, place: Iterable[str]) -> Json:
    for name in place:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def first_of(data: Json, fields: str, *kinds: type) -> Json:
    """The first of these fields that has a value of such a type. They are written as "id links/self"."""
    if isinstance(data, dict):
        for place in _places(fields):
            if place[0] in data and type(value := value_at(data, place)) in kinds and value != "":
                return value
    return None


@cache
def _places(fields: str) -> list[list[str]]:
    return [field.split("/") for field in fields.split()]
