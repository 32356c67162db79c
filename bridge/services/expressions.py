"""JMESPath, with the conversions that services need and the standard lacks."""

import heapq
import io
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature

from bridge.model import Json, JsonObject

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_MILLISECOND = timedelta(milliseconds=1)
_SORTED_AT_ONCE = 10_000


class Expression:
    """Raises ValueError, in words that quote none of the data."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            self._compiled = jmespath.compile(source)
        except JMESPathError as error:
            problem = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
            raise ValueError(f"is not valid JMESPath ({problem})") from None
        _check_calls(self._compiled.parsed)

    def __call__(self, data: Json) -> Json:
        try:
            return self._compiled.search(data, _OPTIONS)
        except JMESPathTypeError as error:
            raise ValueError(f"{error.function_name}() needs {' or '.join(error.expected_types)}") from None
        except _BadDate:
            raise
        except (ValueError, TypeError, OverflowError):
            raise ValueError("a value has the wrong type or is out of range") from None


class _BadDate(ValueError):
    pass


class _InterruptibleFunctions(Functions):
    """The standard's slowest functions, in steps between which the event loop's thread can run."""

    @signature({"types": ["array-string", "array-number"]})
    def _func_sort(self, array: list[Json]) -> list[Json]:
        return list(heapq.merge(*map(sorted, _runs(array))))

    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_sort_by(self, array: list[Json], key: Json) -> list[Json]:
        sort = partial(super()._func_sort_by, expref=key)  # type: ignore[misc]
        return list(heapq.merge(*map(sort, _runs(array)), key=partial(key.visit, key.expression)))

    @signature({"types": []})
    def _func_to_string(self, value: Json) -> str:
        if isinstance(value, str):
            return value
        text = io.StringIO()
        json.dump(value, text, separators=(",", ":"), default=str)
        return text.getvalue()


def _runs(array: list[Json]) -> Iterator[list[Json]]:
    return (array[start : start + _SORTED_AT_ONCE] for start in range(0, len(array), _SORTED_AT_ONCE))


class _Functions(_InterruptibleFunctions):
    """Each passes null through, so that it can be applied to an optional field."""

    @signature({"types": ["string", "null"]})
    def _func_to_unix(self, date: str | None) -> int | None:
        return _to_unix(date, _SECOND)

    @signature({"types": ["string", "null"]})
    def _func_to_unix_ms(self, date: str | None) -> int | None:
        return _to_unix(date, _MILLISECOND)

    @signature({"types": ["number", "null"]})
    def _func_from_unix(self, time: float | None) -> str | None:
        return _from_unix(time, _SECOND)

    @signature({"types": ["number", "null"]})
    def _func_from_unix_ms(self, time: float | None) -> str | None:
        return _from_unix(time, _MILLISECOND)

    @signature({"types": ["string"]}, {"types": ["string", "null"]})
    def _func_split(self, separator: str, text: str | None) -> list[str] | None:
        if text is None:
            return None
        return text.split(separator) if text else []

    @signature({"types": ["object", "null"]})
    def _func_without_nulls(self, fields: JsonObject | None) -> JsonObject | None:
        return fields and {name: value for name, value in fields.items() if value is not None}


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def _to_unix(date: str | None, unit: timedelta) -> int | None:
    if date is None:
        return None
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        raise _BadDate("a date is not in ISO 8601 form, such as 2030-01-31T09:00:00Z") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // unit


def _from_unix(time: float | None, unit: timedelta) -> str | None:
    return None if time is None else (_EPOCH + time * unit).isoformat().replace("+00:00", "Z")


def _check_calls(node: Json) -> None:
    """jmespath itself finds a wrong call only when it gets there, on some caller's input."""
    if not isinstance(node, dict):  # the bounds of a slice
        return
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if name not in _Functions.FUNCTION_TABLE:
            raise ValueError(f"there is no function {name}()")
        wanted = _Functions.FUNCTION_TABLE[name]["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{name}() takes {len(wanted)} argument(s), not {given}")
    for child in node["children"]:
        _check_calls(child)
