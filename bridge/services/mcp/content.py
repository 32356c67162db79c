"""What a tool gives, as A2A parts or as a failure."""

from base64 import b64decode
from collections.abc import Sequence
from posixpath import basename

import mcp_types as types
from mcp.shared.exceptions import MCPError

from bridge.model import DataPart, Failure, FilePart, Json, JsonObject, Part, TextPart
from bridge.runtime.json_text import parse_json
from bridge.services import effort, failures
from bridge.services.failures import CallFailed
from bridge.services.service import Result

MAX_BLOCKS = 1000
MAX_ERROR_TEXT = 2000  # characters

_ERROR_TYPES = {
    types.PARSE_ERROR: "invalid_request",
    types.INVALID_REQUEST: "invalid_request",
    types.INVALID_PARAMS: "invalid_request",
    types.METHOD_NOT_FOUND: "not_found",
}


def screened(result: JsonObject) -> JsonObject:
    """A result as the SDK can check it without holding up the event loop.

    The SDK's server sends a list as one block for each item, beside the same list as structured content.
    """
    blocks = result.get("content")
    if isinstance(blocks, list) and len(blocks) > MAX_BLOCKS:
        if result.get("structuredContent") is None:
            raise failures.malformed(f"it has more than {MAX_BLOCKS} blocks of content")
        return result | {"content": []}
    return result | {"content": []} if blocks is None and "structuredContent" in result else result


async def as_result(result: types.CallToolResult) -> Result:
    """Raises `CallFailed` if the tool reports a failure."""
    if result.is_error:
        raise _tool_failure(result)
    bulky = effort.is_bulky(*(vars(getattr(block, "resource", block)) for block in result.content))
    try:
        parts = await effort.bounded(lambda: _parts(result), bulky=bulky)
    except ValueError:
        raise failures.malformed("a file in it is not valid base64") from None
    return Result(parts, note=None if parts else "The tool finished, and gave no result.")


def protocol_failure(error: MCPError) -> CallFailed:
    kind = _ERROR_TYPES.get(error.code, "service_error")
    failure = Failure(
        kind, f"JsonRpc{error.code}", f"The service answered with the error {error.code}.", False
    )
    return CallFailed(failure, "reported", answer=lambda: error.error.model_dump(exclude_none=True))


def _tool_failure(result: types.CallToolResult) -> CallFailed:
    """MCP means this text for whoever called the tool, so that they can correct the call."""
    text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
    message = f"The tool failed: {text:.{MAX_ERROR_TEXT}}" if text else "The tool failed."
    answer = {"text": text[:MAX_ERROR_TEXT], "structuredContent": result.structured_content}
    return CallFailed(
        Failure("service_error", "ToolError", message, False), "reported", answer=lambda: answer
    )


def _parts(result: types.CallToolResult) -> tuple[Part, ...]:
    if (data := result.structured_content) is None:
        return tuple(map(_part, result.content))
    return (DataPart(data), *map(_part, _without_copies(result.content, data)))


def _without_copies(blocks: Sequence[types.ContentBlock], data: Json) -> list[types.ContentBlock]:
    """Servers repeat structured content as text: whole, without its wrapper, or item by item."""
    unwrapped = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    texts = [block for block in blocks if isinstance(block, types.TextContent)]
    if isinstance(unwrapped, list) and len(unwrapped) == len(texts) and all(map(_says, texts, unwrapped)):
        return [block for block in blocks if not isinstance(block, types.TextContent)]
    return [block for block in blocks if not _says(block, data, unwrapped)]


def _says(block: types.ContentBlock, *values: Json) -> bool:
    try:
        return isinstance(block, types.TextContent) and (
            block.text in values or parse_json(block.text) in values
        )
    except ValueError:
        return False


def _part(block: types.ContentBlock) -> Part:
    if isinstance(block, types.TextContent):
        return TextPart(block.text)
    if isinstance(block, types.ImageContent | types.AudioContent):
        return FilePart(content=b64decode(block.data), media_type=block.mime_type)
    if isinstance(block, types.ResourceLink):
        return FilePart(url=block.uri, name=block.name, media_type=block.mime_type)
    resource = block.resource
    metadata: JsonObject = {"uri": resource.uri}
    if isinstance(resource, types.TextResourceContents):
        return TextPart(resource.text, resource.mime_type, metadata)
    name = basename(resource.uri) or None
    return FilePart(
        content=b64decode(resource.blob), name=name, media_type=resource.mime_type, metadata=metadata
    )
