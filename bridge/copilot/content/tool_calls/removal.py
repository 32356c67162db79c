"""Takes tool calls out of a message, and leaves those that an answer shows on purpose."""

import re

from bridge.copilot.content.tool_calls.shapes import PLANNER_KEY, Evidence, evidence_of
from bridge.copilot.content.tool_calls.syntax import CALL_FENCE, candidates, may_hold_a_call, settled_length
from classifier import classify

_CONTEXT = 400  # characters of prose before a call that can show it to be an example
_QUICK_TO_SEARCH = 30_000  # characters; nothing but calls takes 1.5 ms for each thousand
_ANNOUNCES = 0.8  # the odds of a holding notice, such as "Let me look that up:"

_EXAMPLE = re.compile(
    "json|example|sample|like this|looks? like|exemp|ejemplo|esempio|beispiel|voorbeeld|пример"
    "|例|예시|如下|次のよう",
    re.IGNORECASE,
)
_ABOUT_CALLS = re.compile("(tool|function)[ -]call", re.IGNORECASE)
_ABOUT_PLANNER = re.compile(PLANNER_KEY, re.IGNORECASE)
_ABOUT_CODE = re.compile(f"schema|payload|syntax|{_EXAMPLE.pattern}|{_ABOUT_CALLS.pattern}", re.IGNORECASE)
_NARRATES = re.compile(
    r"\bI(['’]ll|['’]m| will| am) (now )?(call|mak|invok|run|us)|^\W*+(calling|invoking|executing)"
    r"|^\W*+((tool|function).call|action)\W*+$",
    re.IGNORECASE,
)
# Prose leads into what follows if it ends with a colon or a heading, or in the middle of a sentence.
_LEADS_IN = re.compile(r"(?:[:：][*\s]*+|^(?:#|\*\*)[^\n]*+\s*+|[\w,] [(\"']?)\Z", re.MULTILINE)
_NEXT_LINE = re.compile(r"\s*+[^\n`{<]{0,200}")


def without_tool_calls(text: str) -> str:
    """The text of a whole message, with its tool calls taken out."""
    return _cleaned(text.lstrip("\ufeff"), is_draft=False).strip() if may_hold_a_call(text) else text


def visible_draft(text: str) -> str:
    """What may be streamed of a message that is still being written.

    Whatever may turn out to be a tool call is held back until something follows it.
    """
    return _cleaned(text, is_draft=True) if may_hold_a_call(text) else text[: settled_length(text)]


def is_slow_to_search(draft: str) -> bool:
    """Whether `visible_draft` could hold other callers up."""
    return len(draft) > _QUICK_TO_SEARCH and may_hold_a_call(draft)


def ends_inside_a_call(draft: str) -> bool:
    """Whether the next letter of a draft would be held back too."""
    return not is_slow_to_search(draft) and visible_draft(f"{draft}x") == visible_draft(draft)


def _cleaned(text: str, *, is_draft: bool, code_may_show: Evidence | None = None) -> str:
    """If the text is the inside of a fenced block, `code_may_show` is the most that may stay in it."""
    kept, position, prose = [], 0, ""
    end = settled_length(text) if is_draft else len(text)
    for found in candidates(text):
        kept.append(before := text[position : min(found.start(), end)])
        prose = (prose + before[-_CONTEXT:])[-_CONTEXT:]
        position = found.end()
        if found["opening"]:
            shown = _fenced_block(found, prose, is_draft=is_draft)
        elif (is_draft and position >= end) or _is_leak(found, prose, code_may_show):
            shown = ""
        else:
            shown = found[0]
        kept.append(shown)
        while not shown and text[position : position + 1].isspace():
            position += 1
    return "".join([*kept, text[position:end]])


def _is_leak(found: re.Match[str], prose: str, code_may_show: Evidence | None) -> bool:
    if not (evidence := evidence_of(found)):
        return False
    if code_may_show is None:
        return evidence > _may_show(prose, as_code=bool(found["backtick"]))
    # In code, a plain call of a function is just a line of the program.
    return evidence > code_may_show and not (found["function"] and evidence is Evidence.SHAPE)


def _fenced_block(found: re.Match[str], prose: str, *, is_draft: bool) -> str:
    """A block that holds more than calls is a program or a document, so only the planner's are taken out."""
    if found["opening"].startswith(CALL_FENCE):
        return ""
    is_open = is_draft and not found["closing"]
    code = _cleaned(found["code"], is_draft=is_open, code_may_show=Evidence.NONE)
    if code != found["code"]:
        may_show = _may_show(prose, as_code=True)
        if code.strip() or (not is_draft and _is_explained_below(found)):
            may_show = max(may_show, Evidence.PROTOCOL)
        code = _cleaned(found["code"], is_draft=is_open, code_may_show=may_show)
    is_emptied = not code.strip() and (is_open or code != found["code"])
    return "" if is_emptied else found["opening"] + code + found["closing"]


def _may_show(prose: str, *, as_code: bool) -> Evidence:
    """The surest call that still counts as part of the answer when it comes after this prose."""
    if not _introduces(prose):
        return Evidence.NONE
    if not (as_code or _EXAMPLE.search(prose)):
        return Evidence.SHAPE
    is_the_subject = _ABOUT_PLANNER.search(prose) or (_ABOUT_CALLS.search(prose) and _EXAMPLE.search(prose))
    return Evidence.PLANNER if is_the_subject else Evidence.PROTOCOL


def _introduces(prose: str) -> bool:
    """Whether the prose presents something to read, as opposed to saying what the agent is about to do."""
    last_line = prose.rstrip().rpartition("\n")[2]
    if _EXAMPLE.search(last_line):
        return True
    if _NARRATES.search(last_line):
        return False
    if _ABOUT_CODE.search(prose):
        return True
    return bool(_LEADS_IN.search(prose)) and classify(last_line.rstrip(":： ") + ".").holding < _ANNOUNCES


def _is_explained_below(found: re.Match[str]) -> bool:
    next_line = _NEXT_LINE.match(found.string, found.end())
    return bool(next_line and _ABOUT_CODE.search(next_line[0]))
