"""Request bodies. Every attempt at a request needs a fresh payload."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from typing import TypeAlias

import aiohttp

from bridge.model import FilePart, Json
from bridge.services.rest import styles
from bridge.services.schemas.problems import MISSING, WrongInput

MAX_MULTIPART_FIELDS = 1000  # each is written on the event loop
BYTES = "application/octet-stream"

PayloadMaker: TypeAlias = Callable[[], aiohttp.Payload]


def of_json(value: Json, media_type: str) -> PayloadMaker:
    return _of_bytes(styles.as_json(value), media_type)


def of_form(fields: Iterable[styles.Field]) -> PayloadMaker:
    return _of_bytes(styles.urlencoded(fields).encode(), "application/x-www-form-urlencoded")


def of_raw(text: Json, files: Sequence[FilePart], media_type: str | None, field: str) -> PayloadMaker:
    """The one file, or else the text. A file's own media type counts where the operation names none."""
    if len(files) + (text is not None) > 1:
        raise ValueError("it takes one body, either as text or as a file")
    if files:
        _check_labels([files[0].media_type or ""])
        chosen = files[0].media_type if media_type in (None, BYTES) else media_type
        return _of_bytes(files[0].content or b"", chosen or BYTES)
    if not isinstance(text, str):
        raise WrongInput.at(MISSING if text is None else "must be a string, or else attach a file", field)
    return _of_bytes(text.encode(), media_type or "text/plain; charset=utf-8")


def of_multipart(fields: Iterable[styles.Field], files: Sequence[tuple[str, FilePart]]) -> PayloadMaker:
    texts = [(name, separator.join(values)) for name, values, separator in fields]
    if len(texts) > MAX_MULTIPART_FIELDS:
        raise ValueError(f"a multipart body holds at most {MAX_MULTIPART_FIELDS} fields")
    _check_labels(
        [name for name, _ in texts] + [f"{name}{file.name}{file.media_type}" for name, file in files]
    )

    def payload() -> aiohttp.Payload:
        form = aiohttp.FormData(texts, quote_fields=False, default_to_multipart=True)
        for name, file in files:
            filename = (file.name or "").replace("\\", "/").rpartition("/")[2] or "file"
            form.add_field(
                name, BytesIO(file.content or b""), filename=filename, content_type=file.media_type or BYTES
            )
        return form()

    payload()  # anything else that aiohttp refuses is refused now, before the call
    return payload


def _of_bytes(content: bytes, media_type: str) -> PayloadMaker:
    return lambda: aiohttp.BytesIOPayload(BytesIO(content), content_type=media_type, disposition=None)


def _check_labels(labels: Iterable[str]) -> None:
    if any(character < " " or character == "\x7f" for label in labels for character in label):
        raise ValueError("the name of a field or a file, or a media type, holds a control character")
