"""The ways in which language models write tool calls into text, as patterns.

A closing mark is always optional, so a pattern also matches a call that is cut off or still being written.
"""

import re
from collections.abc import Iterator

from bridge.copilot.content.values import MAX_DEPTH

# Only Copilot Studio's planner writes these keys.
PLANNER_KEYS = ("explanation_of_tool_call", "tool_execution_message", "new_instruction")
CALL_FENCE = "```tool_"
STRING = r'"(?:[^"\\]++|\\.)*+\\?"?'


def _object_pattern(levels: int) -> str:
    """Matches a JSON object, valid or not, and never backtracks."""
    inner = _object_pattern(levels - 1) if levels else r"\{"
    return rf'\{{(?:[^{{}}"\\]++|\\.?|{STRING}|{inner})*+\}}?'


_OBJECT = rf"""(?=\{{\s*+(?:["'“&\\}}]|\w*+(?::|\Z))){_object_pattern(MAX_DEPTH)}"""
_QUOTED_JSON = rf'(?="\[?\{{(?:\\n|\s)*+\\"){STRING}'
_JSON = rf"\[\s*+(?:(?:{_OBJECT}|{_QUOTED_JSON})[\s,]*+)++\]?|{_OBJECT}|{_QUOTED_JSON}"

# These are the arguments of a call that is written as in a program, such as get_order(id="7").
_ARGUMENTS = rf"""\((?=\s*+(?:\{{|\w*+ ?(?:=|\Z)))(?:[^()"]++|{STRING}|\([^()]*+\))*+\)?"""
_TOOL_NAME = r"(?=[\w.-]{0,100}?[a-z](?:[A-Z]|_[a-z]))[\w.-]{1,100}+"  # as get_order or GetOrder
_NAMESPACE = r"(?:functions|multi_tool_use|default_api)\."

# A model's own special tokens, such as <|channel|> or [TOOL_CALLS], address the arguments that follow.
_ADDRESS = (
    r"(?:<[|｜](?:start|channel|python_tag|tool[^<>\s]{0,30})[|｜]>|\[TOOL_(?:CALLS?|REQUEST)\]"
    r"|(?<![^\s])(?:assistant ?)?(?:commentary |analysis )?to=[a-z_]++\.)"
    r"(?:(?!final<|\[\s*+\{)[^\n{(]){0,300}+\s*+(?:`{3}\w*+\s*+)?"
)
_END_TOKEN = r"<[|｜][^<>\s]{0,30}?(?:end|call|eo[mt]_id)[|｜]>|\[(?:/TOOL_CALLS?|END_TOOL_REQUEST)\]"

_PREFIX = r"(?:[\w｜]{1,20}[:｜])?"
_TAG = (
    rf"<{_PREFIX}(?P<tag>(?i:(?:tool|function)_?(?:calls?|use|code|results?|response))|use_mcp_tool"
    r"|function(?==)|(?:invoke|function)(?= name=))(?:[ =][^<>\n]{0,200}+)?(?:>|\Z)"
)
_END_TAG = rf"</{_PREFIX}(?P=tag)>"

# Tags such as <tool_call>. One that is indented belongs to a larger document.
_TAGGED = (
    rf"(?<!  )(?<!\t){_TAG}(?:(?<=/>)|\s*+(?:(?:(?:{_JSON})\s*+)++(?:{_END_TAG})?"
    rf"|(?=[<\[]|[\w.-]*+(?:[(<\n]|\Z)).*?(?:{_END_TAG}|\Z)))"
)
_REASONING = r"(?P<reasoning>(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>.*?(?:<\|end\|>|\Z))"
# Arguments after an address, or after a name such as functions.GetOrder.
_ADDRESSED = (
    rf"(?:{_ADDRESS}|(?<![\w.]){_NAMESPACE}[\w.-]{{0,200}}+(?:\s|json|code){{0,8}}+)"
    rf"(?:(?P<addressed>{_JSON}|{_ARGUMENTS})\]?(?:(?:\s*+`{{3}})?\s*+(?:{_END_TOKEN}))*+|[\w`]{{0,3}}\Z)"
)
_FORMS = (
    # A fenced block, which backticks inside its JSON do not close.
    rf"(?P<opening>`{{3,}}+\w{{0,20}}+\s*+)(?P<code>(?:{_OBJECT})?+.*?)(?P<closing>`{{3,}}+|\Z)",
    rf"(?P<backtick>`)?(?:{_TAGGED}|{_REASONING}|{_ADDRESSED}|(?P<json>{_JSON}))(?(backtick)`?)",
    # Calls of functions that fill a line, or the rest of one after a sentence.
    rf"(?:^|(?<=[.!] ))(?P<function>\[?(?:{_TOOL_NAME}{_ARGUMENTS}(?:, ?)?)++\]?)(?=[ \r]*+$|[\w.-]*+\Z)",
    # The lines of a ReAct step.
    rf"^(?:(?:Thought|Action):[^\n{{]*+\n*+){{1,2}}+(?:Action Input:\s*+(?P<step>{_JSON}|[^\n]*+))?",
    rf"""^["']?(?:{"|".join(PLANNER_KEYS)})["']?:[^\n]*+""",
)
# A stretch of text that may be a call. The lookahead only makes the search faster.
_CANDIDATE = re.compile(
    r"""(?=[<`\[{"]|^['\w]|(?<=[.!] )\w|to=|fun|mul|def|ass|com|ana)(?:""" + "|".join(_FORMS) + ")",
    re.DOTALL | re.MULTILINE,
)

_SIGNS = (*PLANNER_KEYS, "{", "<", "```", "[TOOL_", "functions.", "default_api.", "Action:", "Thought:")
_OPEN_ARGUMENTS = re.compile(r"\((?<=\w\()\s*+\w*+ ?(?:=|\Z)")

# The end of a draft that could be the first characters of a candidate: backticks, a bracket or a quote,
# part of a tag or a token, or a tool's name.
_BEGINNING = re.compile(
    r"""(?=["`\[{<]|^\w)(?:`*+(?:\[\s*+)?(?:"\[?(?:\{(?:\\n|\s)*+\\?)?)?|`?<[^\s<>]*+(?: n?a?m?e?)?"""
    rf"|\[[A-Z_/]*+|^\[[\w.-]*+|^{_TOOL_NAME})\Z",
    re.MULTILINE,
)
_FIRST_WORDS = (
    *("functions.", "multi_tool_use.", "default_api.", "Thought:", "Action:", "Action Input:"),
    *(f"{role}to=functions." for role in ("", "assistant ", "commentary ", "assistantcommentary ")),
    *(f"{key}:" for key in PLANNER_KEYS),
)
_LONGEST_BEGINNING = 300
_STRIDE = 2**14  # characters


def candidates(text: str) -> Iterator[re.Match[str]]:
    """No other thread can run during a search, so each looks at a window of the text.

    A candidate must begin in the window's first half, so that enough of it is in sight. It may go on past the
    window, so it is then matched again in the whole text.
    """
    position = 0
    while position < len(text):
        found = _CANDIDATE.search(text, position, position + 2 * _STRIDE)
        if not found or found.start() >= position + _STRIDE:
            position += _STRIDE
            continue
        start = found.start()
        whole = _CANDIDATE.match(text, start) if found.endpos < len(text) else found
        if whole:
            yield whole
        position = whole.end() if whole else start + 1


def may_hold_a_call(text: str) -> bool:
    """A quick test that spares most messages the search for candidates."""
    return any(map(text.__contains__, _SIGNS)) or ("(" in text and _OPEN_ARGUMENTS.search(text) is not None)


def settled_length(draft: str) -> int:
    """The length of a draft without its last characters, if a candidate could begin with them."""
    last_line = draft.rpartition("\n")[2]
    if any(word.startswith(last_line) for word in _FIRST_WORDS):
        return len(draft) - len(last_line)
    beginning = _BEGINNING.search(draft, max(0, len(draft) - _LONGEST_BEGINNING))
    return beginning.start() if beginning else len(draft)
