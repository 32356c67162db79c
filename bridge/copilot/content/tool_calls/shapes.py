"""How surely a stretch of text is a tool call, going by its shape alone."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice, takewhile, zip_longest

from bridge.copilot.content.tool_calls.syntax import PLANNER_KEYS, STRING
from bridge.model import Json, JsonObject
from bridge.runtime.json_values import as_object, as_string, first_text, parse


class Evidence(IntEnum):
    NONE = 0
    SHAPE = 1  # It is a name with arguments, which data may be too.
    PROTOCOL = 2  # It has the keys, tags or tokens of some model's calls.
    PLANNER = 3  # It has a key of Copilot Studio's own planner.


# A planner's key may come in any case, with Markdown's escapes, and in any kind of quotes.
PLANNER_KEY = "|".join(PLANNER_KEYS).replace("_", r"\\{0,2}_?")
_PLANNERS_OWN = re.compile(rf"""(?:{PLANNER_KEY})(?:\\*+["'”]|&quot;)?\s*+:""")
# JSON without one of these words is not worth parsing.
_HINT = re.compile("tool|function|arg|param|input")

# Keys are compared in lower case and without underscores.
_CALL_KEY = re.compile(
    "(tool|function)(calls?|uses?|callid|useid|input|args|arguments|params|parameters|response|result)"
    "|actioninput"
)
_CALL_TYPE = re.compile("(server|mcp|custom)?(tool|function)(call|use|result)(output|content)?")
_CALLEE = re.compile(r"(functions|multi_tool_use)\.\w")
_NAMES = {"name", "tool", "toolname", "function", "functionname", "recipient", "recipientname", "to"}
_NAMES |= {"action", "actionname", "operationid"}
_ARGUMENTS = {"arguments", "args", "parameters", "params", "input", "inputs"}
# What else a call or its envelope may hold. An object with any other key is data.
_OTHER_KEYS = {"id", "callid", "type", "index", "status", "role", "content", "plugin", "pluginname", "server"}
_OTHER_KEYS |= {"servername", "thought", "thoughts", "reason", "reasoning", "explanation", "rationale"}
_ENVELOPES = {"call", "calls", "function", "functions", "tool", "tools", "action", "actions", "plan", "steps"}
_IDENTIFIER = re.compile(r"[\w.:/-]{1,200}")
_MAX_LEVELS = 8  # The deepest known envelope is a whole chat completion.
_MAX_ITEMS = 20  # Of a longer list or object, the start is enough.

_TOKEN = re.compile(rf"""[][{{}}]|{STRING}|'[^']*+'?|[\w.+-]++""", re.DOTALL)
_MAX_TOKENS = 200


def evidence_of(candidate: re.Match[str]) -> Evidence:
    """`candidate` comes from `syntax.candidates`, other than a fenced block."""
    if _PLANNERS_OWN.search(candidate[0].lower()):
        return Evidence.PLANNER
    if candidate["tag"] or candidate["reasoning"] or candidate["addressed"] or candidate["step"]:
        return Evidence.PROTOCOL
    if candidate["function"]:
        return Evidence.SHAPE
    return _in_value(candidate["json"], _MAX_LEVELS) if candidate["json"] else Evidence.NONE


def _in_value(value: Json, levels: int) -> Evidence:
    if not levels:
        return Evidence.NONE
    if isinstance(value, dict):
        return _in_object({_plain(key): item for key, item in islice(value.items(), _MAX_ITEMS)}, levels - 1)
    if isinstance(value, list):
        return max((_in_value(item, levels - 1) for item in value[:_MAX_ITEMS]), default=Evidence.NONE)
    if isinstance(value, str) and value.startswith(("{", "[", '"')) and _HINT.search(value.lower()):
        return _in_value(parse(value) or _loosely_parsed(value), levels - 1)
    return Evidence.NONE


def _in_object(fields: JsonObject, levels: int) -> Evidence:
    if _speaks_a_protocol(fields):
        return Evidence.PROTOCOL
    inner = {key: _in_value(item, levels) for key, item in fields.items()}
    if Evidence.PROTOCOL in inner.values():
        return Evidence.PROTOCOL
    if not fields.keys() <= _NAMES | _ARGUMENTS | _ENVELOPES | _OTHER_KEYS:
        return Evidence.NONE
    has_name = any(_IDENTIFIER.fullmatch(as_string(fields[key])) for key in fields.keys() & _NAMES)
    is_call = has_name and any(_are_arguments(key, fields[key]) for key in fields.keys() & _ARGUMENTS)
    return Evidence.SHAPE if is_call or any(inner.get(key) for key in _ENVELOPES) else Evidence.NONE


def _speaks_a_protocol(fields: JsonObject) -> bool:
    """Such keys count only with contents, as a report may well hold a number of tool calls."""
    return bool(
        any(_CALL_KEY.fullmatch(key) and isinstance(item, dict | list | str) for key, item in fields.items())
        or any(_CALLEE.match(as_string(fields[key])) for key in fields.keys() & _NAMES)
        or _CALL_TYPE.fullmatch(_plain(first_text(fields, "type", "contenttype")))
        or fields.get("method") == "tools/call"
        or (fields.get("role") in ("tool", "function") and "content" in fields)
    )


def _are_arguments(key: str, value: Json) -> bool:
    """A schema in their place shows that this defines a tool, and does not call it."""
    if isinstance(value, str):
        return key in ("arguments", "input") or value.startswith("{")
    return isinstance(value, dict) and not (
        value.get("type") == "object" and as_object(value.get("properties"))
    )


def _plain(key: str) -> str:
    return key.lower().lstrip("$").replace("_", "").replace("-", "")


def _loosely_parsed(text: str) -> Json:
    """Reads JSON that is cut off, escaped once more, or written as in Python or JavaScript."""
    if text.startswith(('"', '{\\"')):
        text = text.removeprefix('"').replace('\\"', '"').replace("\\n", " ")
    text = text.replace("“", '"').replace("”", '"').replace("&quot;", '"')
    tokens = (found[0] for found in islice(_TOKEN.finditer(text), _MAX_TOKENS))
    return _next_value(next(tokens, ""), tokens)


def _next_value(first: str, tokens: Iterator[str]) -> Json:
    if first not in ("{", "["):
        return first.strip("\"'")
    items = [_next_value(token, tokens) for token in takewhile(lambda token: token not in ("}", "]"), tokens)]
    return dict(zip_longest(map(as_string, items[::2]), items[1::2])) if first == "{" else items
