"""Sorts an activity's attachments into cards, files and data."""

import base64
from urllib.parse import unquote_to_bytes

from bridge.copilot.content import markdown
from bridge.copilot.content.cards.adaptive import read_adaptive_card
from bridge.copilot.content.cards.contents import CardContents
from bridge.copilot.content.cards.rich import read_rich_card, read_sign_in_card
from bridge.copilot.content.values import shareable
from bridge.model import DataPart, FilePart, JsonObject, bare_media_type
from bridge.runtime.json_values import as_object, first_text, parse

_CARD = "application/vnd.microsoft.card."
_SIGN_IN_CARDS = (f"{_CARD}oauth", f"{_CARD}signin")
_CARD_READERS = {f"{_CARD}adaptive": read_adaptive_card} | {
    f"{_CARD}{kind}": read_rich_card
    for kind in ("hero", "thumbnail", "receipt", "animation", "audio", "video")
}


def read_attachment(attachment: JsonObject, contents: CardContents) -> str:
    """Adds to `contents` and returns the Markdown, which is empty only if it is private or holds nothing."""
    media_type = first_text(attachment, "contentType")
    kind = bare_media_type(media_type)
    name, url = first_text(attachment, "name"), first_text(attachment, "contentUrl")
    content = attachment.get("content")
    if isinstance(content, str) and kind.startswith(_CARD):
        content = as_object(parse(content)) or content
    if kind == "application/json" and name == "Transcript":  # the conversation so far, meant for a handoff
        return ""
    if kind in _SIGN_IN_CARDS:
        return read_sign_in_card(as_object(content), contents)
    if kind in _CARD_READERS and isinstance(content, dict):
        contents.originals.append(DataPart(shareable(content), kind))
        return _CARD_READERS[kind](content, contents) or "The agent sent a card with no text."

    parts: list[DataPart | FilePart] = [_file(url, name or None, media_type or None)] if url else []
    if isinstance(fetched := attachment.get("contentUrl"), bytes):
        parts.append(FilePart(None, fetched, name or None, media_type or None))
    if isinstance(content, str) and content:
        parts.append(FilePart(None, content.encode(errors="replace"), name or None, media_type or None))
    elif content is not None and content != "":
        parts.append(DataPart(shareable(content), media_type or None, {"name": name} if name else None))
    contents.attachments += parts
    if not parts and not kind.startswith(_CARD):
        return ""
    return f"Attachment: {markdown.link(name or media_type or 'unnamed', url)}"


def _file(url: str, name: str | None, media_type: str | None) -> FilePart:
    if url[:5].lower() == "data:":
        header, _, payload = url[5:].partition(",")
        try:
            content = unquote_to_bytes(payload)
            if header.lower().endswith(";base64"):
                content = base64.b64decode(content + b"==", altchars=b"-_")
        except ValueError:
            pass  # A broken data URL is passed on as it came.
        else:
            return FilePart(content=content, name=name, media_type=media_type or header.split(";")[0] or None)
    return FilePart(url=url, name=name, media_type=media_type)
