"""What a message holds for a service: JSON, files, and perhaps the name of a skill."""

from typing import NamedTuple

from bridge.model import FilePart, Json, Message, TextPart, data_of
from bridge.runtime.json_size import excess_in
from bridge.runtime.json_text import loads
from bridge.services import effort
from bridge.services.schemas.problems import WrongInput

_EXACT = 2**53  # a float this large may have been rounded, as 2**53 + 1 is
_MAX_WORD = 200  # characters; no longer text is the name of a skill or an action


class Envelope(NamedTuple):
    skill: str
    input: Json  # None if it only names the skill


def read_json(message: Message) -> Json:
    """The data part, or else the latest text that is JSON, an object before any other. None if neither.

    Orchestrators put their own remarks, and earlier messages, in further text parts. Raises `WrongInput`.
    """
    data = data_of(message.parts)
    if len(data) > 1:
        raise WrongInput.at("must come in one data part, not several")
    found = data[0] if data else _json_in_text(message)
    if problem := excess_in(found):
        raise WrongInput.at(problem)
    return _with_integers(found) if data else found


def as_envelope(data: Json) -> Envelope | None:
    """`{"skill": ID, "input": {…}}`. Language models also put the input's fields beside the skill."""
    if not (isinstance(data, dict) and isinstance(data.get("skill"), str)):
        return None
    fields = {name: value for name, value in data.items() if name != "skill"}
    return Envelope(data["skill"], fields["input"] if fields.keys() == {"input"} else fields or None)


def words(message: Message) -> list[str]:
    """The short text parts, the latest first, as they would be if each were just a name."""
    texts = (part.text for part in reversed(message.parts) if isinstance(part, TextPart))
    return [text.strip().strip("`\"'.") for text in texts if len(text) <= _MAX_WORD]


def files(message: Message) -> list[FilePart]:
    return [part for part in message.parts if isinstance(part, FilePart)]


def is_bulky(message: Message, earlier: Json) -> bool:
    texts = [part.text for part in message.parts if isinstance(part, TextPart)]
    data = data_of(message.parts)
    # Text may be JSON, with a value for every few characters.
    return sum(map(len, texts)) > 4 * effort.BULKY_VALUES or effort.is_bulky(earlier, *data)


def json_texts(message: Message) -> list[str]:
    """The texts that `read_json` may parse as a list or an object."""
    if data_of(message.parts):
        return []
    texts = (_unwrapped(part.text) for part in message.parts if isinstance(part, TextPart))
    return [text for text in texts if text.startswith(("{", "["))]


def _unwrapped(text: str) -> str:
    """Language models put JSON in a code fence."""
    return text.removeprefix("\ufeff").strip().removeprefix("```json").strip("`").strip()


def _json_in_text(message: Message) -> Json:
    other = None
    for part in reversed(message.parts):
        if isinstance(part, TextPart):
            text = _unwrapped(part.text)
            try:
                value = loads(text)
            except (ValueError, RecursionError) as error:
                if text.startswith("{"):
                    raise WrongInput.at(f"is not valid JSON: {error}") from None
                continue
            if isinstance(value, dict):
                return value
            other = value if other is None else other
    return other


def _with_integers(value: Json) -> Json:
    """The official SDK sends 3 as 3.0, which a service would refuse as an id or a count."""
    if isinstance(value, dict):
        return {name: _with_integers(field) for name, field in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT else value
