"""The file of scripted conversations. Whatever would let a step pass untested is a mistake."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import to_jsonable_python

from bridge.cli.check.expect.words import comparable
from bridge.cli.terminal import UsageError
from bridge.config import ConfigError, read_toml
from bridge.model import DataPart, Json, Part, TextPart
from bridge.runtime.json_text import parse_json
from bridge.runtime.mistakes import describe_mistake
from bridge.runtime.patterns import Pattern, PatternSetting
from bridge.runtime.settings import Settings, Text

MAX_BYTES = 2**20
MAX_MISTAKES = 20  # that are shown

_EXPECTATIONS = ("state", "contains", "not_contains", "matches", "returns", "error", "fallback")


def _has_words(phrase: str) -> str:
    if not comparable(phrase):
        raise ValueError("must not be empty")
    return phrase


def _needs_something(pattern: Pattern) -> Pattern:
    if pattern.matches("") and pattern.matches("\0"):
        raise ValueError("would match any reply")
    return pattern


def _as_json(value: object) -> Json:
    """TOML has no null, so JSON may also be written as text."""
    return parse_json(value) if isinstance(value, str) else to_jsonable_python(value, inf_nan_mode="null")


def _not_empty(data: Json) -> Json:
    if data in ({}, None):
        raise ValueError("must not be empty")
    return data


_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Phrases = Annotated[list[Annotated[str, AfterValidator(_has_words)]], Field(min_length=1), _OneOrMore]
Patterns = Annotated[
    list[Annotated[PatternSetting, AfterValidator(_needs_something)]], Field(min_length=1), _OneOrMore
]
Data = Annotated[Json, BeforeValidator(_as_json)]


class Step(Settings):
    say: Text | None = None
    data: Data = None
    skill: Text | None = None

    state: Literal["completed", "input-required", "auth-required", "failed", "rejected"] | None = None
    contains: Phrases = Field(default_factory=list)
    not_contains: Phrases = Field(default_factory=list)
    matches: Patterns = Field(default_factory=list)
    returns: Annotated[Data, AfterValidator(_not_empty)] = None
    error: Text | None = None
    fallback: Annotated[bool, Field(strict=True)] = False

    @property
    def parts(self) -> list[Part]:
        """A step that only names a skill gives it an empty input."""
        parts: list[Part] = [TextPart(self.say)] if self.say else []
        if self.data is not None or not parts:
            parts.append(DataPart({} if self.data is None else self.data))
        return parts

    @model_validator(mode="after")
    def _sends_and_expects(self) -> Self:
        if not (self.say or self.skill) and self.data is None:
            raise ValueError("sends nothing; give it say, data or skill")
        if self.model_fields_set.isdisjoint(_EXPECTATIONS):
            raise ValueError(f"expects nothing; give it one of {', '.join(_EXPECTATIONS)}")
        return self


class ScriptedConversation(Settings):
    name: Text | None = None
    agent: Text | None = None
    steps: Annotated[list[Step], Field(min_length=1)]


class Script(Settings):
    agent: Text | None = None
    fallbacks: Phrases = Field(default_factory=list)
    conversations: Annotated[list[ScriptedConversation], Field(min_length=1)]


def read_script(path: Path) -> Script:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: is larger than {MAX_BYTES // 2**20} MiB; split it into several files")
    try:
        return Script.model_validate(read_toml(path, if_missing="docs/checking.md shows how to write one"))
    except ConfigError as error:
        raise UsageError(f"{path}: {error}") from None
    except ValidationError as error:
        mistakes = (f"{path}: {describe_mistake(each, Script)}" for each in error.errors()[:MAX_MISTAKES])
        raise UsageError("\n".join(mistakes)) from None
