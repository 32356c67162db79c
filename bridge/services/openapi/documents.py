"""Reads a document from JSON or YAML, within bounds, and finds things in it even if it is sloppy."""

from functools import cache
from urllib.parse import unquote

from bridge.model import Json, JsonObject
from bridge.runtime.json_text import loads, without_half_emoji
from bridge.runtime.json_values import as_object
from bridge.runtime.yaml_text import YamlError, parse_yaml

MAX_BYTES = 32 * 2**20

_MAX_HOPS = 20


class Unusable(ValueError):
    """A document, or a part of one, cannot be imported. The message says why."""


class Document:
    def __init__(self, content: bytes) -> None:
        self.root = as_object(_parse(content))
        version = str(self.root.get("openapi") or self.root.get("swagger"))
        if not version.startswith(("2", "3")):
            raise Unusable("is not an OpenAPI document: it names no `openapi` or `swagger` version 2 or 3")
        self.is_swagger = version.startswith("2")
        self.lookup = cache(self._lookup)

    def follow(self, value: Json) -> JsonObject:
        """The object itself, or what it refers to, with whatever is written beside the `$ref` on top."""
        found = as_object(value)
        for _ in range(_MAX_HOPS):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            beside = {key: each for key, each in found.items() if key != "$ref"}
            found = as_object(self.lookup(reference)) | beside
        raise Unusable("a $ref leads back to itself")

    def _lookup(self, reference: str) -> Json:
        if not reference.startswith("#/"):
            raise Unusable("a $ref points outside the document, and is not fetched")
        value: Json = self.root
        try:
            for step in reference[2:].split("/"):
                step = unquote(step).replace("~1", "/").replace("~0", "~")
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            raise Unusable(f"the $ref {reference:.100} points at nothing") from None
        return value


def as_text(value: Json) -> str:
    """Text on one line."""
    return " ".join(value.split()) if isinstance(value, str) else ""


def _parse(content: bytes) -> Json:
    if len(content) > MAX_BYTES:
        raise Unusable(f"is larger than {MAX_BYTES // 2**20} MiB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unusable("is not UTF-8 text; save it as UTF-8") from None
    try:
        if text.lstrip().startswith("{"):
            return loads(without_half_emoji(text), float)
        return parse_yaml(text)
    except YamlError as error:
        raise Unusable(str(error)) from None
    except ValueError as error:
        raise Unusable(f"is not valid JSON: {error}") from None
    except RecursionError:
        raise Unusable("is nested too deeply") from None
