"""Values as text, for a path, a query, a header or a form, in the styles that OpenAPI names."""

from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote

from msgspec.json import encode

from bridge.model import Json
from bridge.runtime.json_size import excess_in
from bridge.runtime.json_text import dumps
from bridge.services.openapi.endpoints import Style

# A name and its values, which are joined by the style's separator once each is escaped.
Field = tuple[str, list[str], str]

REPEATED = Style("repeated")  # for operations written by hand: a list repeats its name, an object is JSON

_ESCAPED_AT_ONCE = 2**15  # characters; `quote` lets no other thread run


def escape(text: str, safe: str = "") -> str:
    starts = range(0, len(text), _ESCAPED_AT_ONCE)
    return "".join([quote(text[start : start + _ESCAPED_AT_ONCE], safe) for start in starts])


def as_json(value: Json) -> bytes:
    """Raises a ValueError that says why the value cannot be sent."""
    if problem := excess_in(value):
        raise ValueError(f"it {problem}")
    return dumps(value, encode)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else as_json(value).decode()


def fields(name: str, value: Json, style: Style) -> Iterator[Field]:
    """For a query, a form or cookies. Null is left out."""
    if value is None:
        return
    if style.name == "json":
        yield name, [as_json(value).decode()], ""
    elif style.name == "deepObject" and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from fields(f"{name}[{key}]", inner, style)
    elif not isinstance(value, dict | list) or (style is REPEATED and isinstance(value, dict)):
        yield name, [as_text(value)], ""
    elif not style.explode:
        if value:
            yield name, _flat(value), style.separator
    elif isinstance(value, list):
        yield from ((name, [as_text(item)], "") for item in value if item is not None)
    else:
        for key, inner in value.items():
            yield from fields(key, inner, REPEATED)


def urlencoded(found: Iterable[Field], between: str = "&") -> str:
    return between.join(
        f"{escape(name, '$')}={escape(separator, ',').join(map(escape, values))}"
        for name, values, separator in found
    )


def joined(name: str, value: Json, style: Style, escaped: Callable[[str], str]) -> str:
    """For a path or a header."""
    if style.name == "json":
        return escaped(as_json(value).decode())
    is_pairs = isinstance(value, dict) and style.explode
    if is_pairs:
        texts = [f"{escaped(key)}={escaped(as_text(inner))}" for key, inner in value.items()]
    else:
        texts = [
            escaped(text) for text in (_flat(value) if isinstance(value, dict | list) else [as_text(value)])
        ]
    if style.name == "label":
        return "." + ("." if style.explode else ",").join(texts)
    if style.name == "matrix":
        lead = ";" if is_pairs else f";{escape(name)}="
        return lead + (lead if style.explode else ",").join(texts)
    return (style.separator if style.separator == "," else escaped(style.separator)).join(texts)


def _flat(value: list[Json] | dict[str, Json]) -> list[str]:
    items = value if isinstance(value, list) else [each for pair in value.items() for each in pair]
    return [as_text(item) for item in items if item is not None]
