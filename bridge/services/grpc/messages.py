"""JSON into protobuf messages and back, with every integer exact."""

from collections.abc import Iterator, Sequence
from functools import partial

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from bridge.model import Json, JsonObject
from bridge.runtime import memory
from bridge.runtime.json_size import BYTES_PER_VALUE, MAX_RESPONSE_VALUES, excess_in
from bridge.runtime.mistakes import Place
from bridge.services import effort
from bridge.services.grpc.schemas import has_own_form, is_bare_value, is_map, single_value
from bridge.services.schemas.problems import MISSING, Problem, WrongInput

_EXACT = 2**53  # past this, a number that was written as a float may have been rounded
_LONG = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)
_LONG_WRAPPERS = ("google.protobuf.Int64Value", "google.protobuf.UInt64Value")
_HINTS = {"google.protobuf.Timestamp": ", such as 2030-01-31T09:00:00Z"}
_SCALARS = {
    int(number): name.removeprefix("TYPE_").lower() for name, number in FieldDescriptorProto.Type.items()
}
_UNFIT = (json_format.ParseError, TypeError, ValueError, OverflowError, KeyError)


def encode(data: Json, kind: Descriptor) -> bytes:
    """Raises `WrongInput`, which names the field. The parser's own errors quote values, so none is shown."""
    if not isinstance(data, dict):
        raise WrongInput.at("must be a JSON object")
    if is_bare_value(kind):
        _refuse_rounded(data.get("value"), kind.full_name in _LONG_WRAPPERS, ("value",))
    else:
        for place, field, value in _values(data, kind, ()):
            _refuse_rounded(value, field.cpp_type in _LONG or _type_name(field) in _LONG_WRAPPERS, place)
    try:
        message = _parse(data.get("value") if is_bare_value(kind) else data, kind)
    except _UNFIT:
        raise WrongInput(_culprit(data, kind, ())) from None
    if missing := message.FindInitializationErrors():  # type: ignore[attr-defined]
        raise WrongInput(*(Problem(tuple(path.split(".")), MISSING) for path in missing))
    return message.SerializeToString()


async def decode(responses: Sequence[bytes], kind: Descriptor) -> list[Json]:
    """Waits until the caller has room for the JSON. Raises `NoRoom`, or a ValueError that says why not."""
    size = sum(map(len, responses))
    is_long = size > effort.BULKY_BYTES
    try:
        values = await effort.bounded(lambda: sum(map(_count_values, _read(responses, kind))), bulky=is_long)
    except effort.TooCostly:
        values = MAX_RESPONSE_VALUES + 1
    if values > MAX_RESPONSE_VALUES:
        raise ValueError("it holds too many values to be written as JSON")
    if (needed := 3 * size + BYTES_PER_VALUE * values) > memory.SMALL:
        await memory.reserve(needed, memory.PARSING_SHARE)
    return await effort.bounded(
        lambda: _as_json(responses, kind), bulky=is_long or values > effort.BULKY_VALUES
    )


def _read(responses: Sequence[bytes], kind: Descriptor) -> Iterator[Message]:
    try:
        yield from map(GetMessageClass(kind).FromString, responses)
    except DecodeError:
        raise ValueError(f"it is not a {kind.full_name}") from None


def _as_json(responses: Sequence[bytes], kind: Descriptor) -> list[Json]:
    """Fields at their default are written out."""
    write = partial(
        json_format.MessageToDict, always_print_fields_with_no_presence=True, descriptor_pool=kind.file.pool
    )
    try:
        written = [write(message) for message in _read(responses, kind)]
    except (json_format.Error, DecodeError, TypeError, ValueError):
        raise ValueError("it has a value with no JSON form, such as an Any of an unknown type") from None
    if problem := excess_in(written):
        raise ValueError(f"it {problem}")
    return [{"value": value} for value in written] if is_bare_value(kind) else written


def _count_values(message: Message) -> int:
    """Two bytes can stand for a message of many fields, so its size says little about that of its JSON."""
    effort.spend()
    count = 1 + len(message.DESCRIPTOR.fields)
    for field, value in message.ListFields():
        items = value.values() if is_map(field) else value if field.is_repeated else (value,)
        count += sum(map(_count_values, items)) if single_value(field).message_type else len(items)
    return count


def _parse(data: Json, kind: Descriptor) -> Message:
    return json_format.ParseDict(data, GetMessageClass(kind)(), descriptor_pool=kind.file.pool)


def _refuse_rounded(value: Json, is_long: bool, place: Place) -> None:
    if is_long and isinstance(value, float) and abs(value) >= _EXACT:
        raise WrongInput.at("may have been rounded on its way; send its digits as a string", *place)


def _values(
    data: JsonObject, kind: Descriptor, place: Place
) -> Iterator[tuple[Place, FieldDescriptor, Json]]:
    """Every single value of a known field, at any depth."""
    for name, given in data.items():
        if field := _field(kind, name):
            for within, of, value in _items(given, field, (*place, name)):
                effort.spend()
                yield within, of, value
                if nested := _nested_type(of, value):
                    yield from _values(value, nested, within)


def _culprit(data: JsonObject, kind: Descriptor, place: Place) -> Problem:
    """Finds the field that the parser refuses, by trying each alone."""
    chosen: dict[str, str] = {}  # the field that each oneof has been given
    for name, given in ({} if has_own_form(kind) else data).items():
        if not (field := _field(kind, name)):
            return Problem((*place, name), "is not a known field")
        if (oneof := field.containing_oneof) and given is not None:
            rival = chosen.setdefault(oneof.name, name)
            if rival != name:
                return Problem((*place, name), f"cannot be given together with {rival}")
        if not _fits({name: given}, kind):
            for within, of, value in _items(given, field, (*place, name)):
                if (nested := _nested_type(of, value)) and not _fits(value, nested):
                    return _culprit(value, nested, within)
            return _unfit((*place, name), _type_name(field))
    return _unfit(place, kind.full_name)


def _unfit(place: Place, type_name: str) -> Problem:
    return Problem(place, f"is not a valid {type_name}{_HINTS.get(type_name, '')}")


def _fits(data: Json, kind: Descriptor) -> bool:
    try:
        _parse(data, kind)
    except _UNFIT:
        return False
    return True


def _field(kind: Descriptor, name: str) -> FieldDescriptor | None:
    return kind.fields_by_name.get(name) or next(
        (each for each in kind.fields if each.json_name == name), None
    )


def _items(
    given: Json, field: FieldDescriptor, place: Place
) -> Iterator[tuple[Place, FieldDescriptor, Json]]:
    """The values of a map or a list, or else the one value, each with the field that gives its type."""
    if is_map(field) and isinstance(given, dict):
        yield from (((*place, key), single_value(field), value) for key, value in given.items())
    elif field.is_repeated and isinstance(given, list):
        yield from (((*place, index), field, value) for index, value in enumerate(given))
    else:
        yield place, field, given


def _nested_type(field: FieldDescriptor, value: Json) -> Descriptor | None:
    kind = field.message_type
    return kind if kind and isinstance(value, dict) and not has_own_form(kind) else None


def _type_name(field: FieldDescriptor) -> str:
    if is_map(field):
        return "map"
    named = field.message_type or field.enum_type
    return named.full_name if named else _SCALARS[field.type]
