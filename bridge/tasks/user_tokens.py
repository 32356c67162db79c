"""Takes a user's token out of what an agent or a service says, in case it repeats one that it was given."""

import dataclasses
import hashlib
import re
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import asdict, replace

from bridge.model import DataPart
from bridge.runtime.concurrency import in_background
from bridge.runtime.json_size import MAX_DEPTH
from bridge.runtime.json_text import dumps, is_long
from bridge.tasks.agent import Progress

T = TypeVar("T")

MARK = "REDACTED"
SHORTEST = 8  # characters; anything shorter would also be found in ordinary words
REMEMBERED = 8  # tokens

_JWT_OPENING = "eyJ"
_JWT = re.compile(rf"{_JWT_OPENING}[\w-]*+(?:\.[\w-]++){{0,2}}", re.ASCII)


class UserTokens:
    """The tokens that one agent or service has been given. While there are none, it does no work.

    An agent may keep a token for the whole conversation, but the bridge may not store it. So `digests` is
    stored instead, by which a later turn or another process still knows a JWT.
    """

    __slots__ = ("_tokens", "digests")

    def __init__(self, digests: tuple[str, ...] = ()) -> None:
        self.digests = digests
        self._tokens: tuple[str, ...] = ()

    def add(self, token: str, *, lasting: bool = False) -> None:
        """Call it before the token is sent. `lasting` says that the agent keeps it beyond this turn."""
        if len(token) >= SHORTEST and token not in self._tokens:
            self._tokens = (*self._tokens, token)[-REMEMBERED:]
        if lasting and (digest := _digest(token)) not in self.digests:
            self.digests = (*self.digests, digest)[-REMEMBERED:]

    def redact(self, value: T) -> T:
        """Returns the JSON or the record with `MARK` in place of each token."""
        return cast(T, self._in_record(value)) if self._tokens or self.digests else value

    async def redact_large(self, value: T) -> T:
        """The same for an activity, or a record with `parts`, which may be too large for the event loop."""
        if not (self._tokens or self.digests):
            return value
        parts = getattr(value, "parts", ())
        contents = [part.data if isinstance(part, DataPart) else asdict(part) for part in parts]
        if is_long([value, *contents]):
            return await in_background(lambda: self.redact(value))
        return self.redact(value)

    def redact_progress(self, progress: Progress) -> Progress:
        """Also holds back the end of a draft that may be a token which is still being written."""
        progress = self.redact(progress)
        if not ((self._tokens or self.digests) and (draft := progress.draft)):
            return progress
        last_word = max(draft.rfind(" "), draft.rfind("\n"), 0)
        openings = (_JWT_OPENING, *(token[:SHORTEST] for token in self._tokens))
        starts = [start for opening in openings if (start := draft.find(opening, last_word)) >= 0]
        return replace(progress, draft=draft[: min(starts)] or None) if starts else progress

    def _in_record(self, value: Any) -> Any:
        if isinstance(value, Struct):
            return replace(value, **{name: self._in_record(each) for name, each in asdict(value).items()})
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            return type(value)(**{name: self._in_record(each) for name, each in fields.items()})
        if isinstance(value, tuple):
            return tuple(map(self._in_record, value))
        if isinstance(value, bytes):
            return self._in_text(value.decode("latin-1")).encode("latin-1")
        if isinstance(value, dict | list) and not self._may_be_in(value):
            return value
        return self._in_json(value, 0)

    def _may_be_in(self, data: Any) -> bool:
        """Encoding JSON and searching its text is many times quicker than walking through it."""
        try:
            text = dumps(data)
            if any(encode(token)[1:-1] in text for token in self._tokens):
                return True
        except (UnicodeEncodeError, RecursionError):
            return True
        return bool(self.digests) and any(_digest(jwt) in self.digests for jwt in _JWT.findall(text.decode()))

    def _in_json(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            return MARK
        if isinstance(value, dict):
            return {self._in_json(key, depth): self._in_json(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._in_json(each, depth + 1) for each in value]
        return self._in_text(value) if type(value) is str else value

    def _in_text(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, MARK)
        if self.digests:
            return _JWT.sub(lambda jwt: MARK if _digest(jwt[0]) in self.digests else jwt[0], text)
        return text


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()[:32]
