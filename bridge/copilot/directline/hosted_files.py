"""Fetches the files that Direct Line hosts, as its links last only about 30 minutes."""

import asyncio
from contextlib import suppress
from functools import partial

from yarl import URL

from bridge.directline import Conversation, DirectLine, DirectLineError
from bridge.model import Json, JsonObject
from bridge.runtime.logs import log
from bridge.runtime.retries import Retries

BYTES_PER_TURN = 6_000_000  # leaves room for text within the limit on a reply's size
SECONDS_PER_ACTIVITY = 20
FILES_PER_ACTIVITY = 1000
_RETRIES = Retries("directline", attempts=3, within=6)


async def inline(
    line: DirectLine, conversation: Conversation, activity: JsonObject, limit: int
) -> tuple[JsonObject, int]:
    """Returns the activity with those files' bytes in place of their links, and their size."""
    if not isinstance(activity["attachments"], list):
        return activity, 0
    attachments, size = list(activity["attachments"]), 0
    with suppress(TimeoutError):
        async with asyncio.timeout(SECONDS_PER_ACTIVITY):
            for index, attachment in enumerate(attachments[:FILES_PER_ACTIVITY]):
                if not (url := _hosted_url(attachment, URL(conversation.url))):
                    continue
                try:
                    content = await _RETRIES.run(partial(line.download, url, limit - size))
                except DirectLineError as error:
                    log.warning("file not fetched", reason=str(error), conversation_id=conversation.id)
                else:
                    size += len(content)
                    attachments[index] = {**attachment, "contentUrl": content}
    return {**activity, "attachments": attachments}, size


def _hosted_url(attachment: Json, api: URL) -> URL | None:
    """An agent chooses its links, so none is followed that leads anywhere but to Direct Line itself."""
    try:
        url = URL(attachment["contentUrl"])
        is_hosted = (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)
    except (KeyError, TypeError, ValueError):
        return None
    return url if is_hosted and url.user is None and url.password is None else None
