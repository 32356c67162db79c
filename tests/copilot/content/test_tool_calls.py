import json
import random

import pytest

from bridge.copilot.content import read, visible_draft
from bridge.copilot.content.tool_calls import syntax
from tests.copilot.content.builders import says

WHY = {"city": "SECRET", "explanation_of_tool_call": "SECRET, as {the user} asked"}
CALL = '{"name": "search", "parameters": {"q": "SECRET"}}'
EXAMPLE = '{"name": "search", "arguments": {"q": "tea"}}'
PLANNERS_OWN = [
    json.dumps(WHY),
    json.dumps(WHY, indent=2),
    repr(WHY),
    json.dumps([WHY, WHY]),
    json.dumps(json.dumps(WHY)),
    json.dumps({"steps": [{"arguments": json.dumps(WHY)}]}),
    f"```json\n{json.dumps(WHY, indent=1)}\n```",
    f"`{json.dumps(WHY)}`",
    '{"new_instruction": "SECRET\nSECRET",}',
    '{"tool_execution_message": "SECRET"} {"tool_execution_message": "SECRET"}',
    "explanation_of_tool_call: SECRET",
    '{"explanationOfToolCall": "SECRET"}',
    r'{"explanation\_of\_tool\_call": "SECRET"}',
    "{“new_instruction”: “SECRET”}",
    "{&quot;new_instruction&quot;: &quot;SECRET&quot;}",
    '{new_instruction: "SECRET"}',
    '```json\n{"code": "```sh SECRET``` SECRET", "explanation_of_tool_call": "SECRET"}\n```',
]
GENERIC = [
    '{"recipient_name": "functions.SECRET", "parameters": {}}',
    '{"tool_uses": [{"recipient_name": "SECRET"}]}',
    '{"role": "assistant", "tool_calls": [{"id": "SECRET"}]}',
    '{"name": "look_up", "arguments": {"q": "SECRET"}}',
    '[{"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "SECRET"}}]',
    '{"type": "tool_use", "name": "look_up", "input": {"q": "SECRET"}}',
    '{"tool": "look_up", "parameters": {"q": "SECRET"}}',
    '<tool_call>\n{"q": "SECRET"}\n</tool_call>',
    '<function_calls><invoke name="SECRET"></invoke></function_calls>',
    '{"name": "LookUp", "parameters": {"q": "SECRET"}}',
    '{"thought": "SECRET", "tool": "search", "args": {}}',
    '{"calls": [{"name": "search", "arguments": {"q": "SECRET"}}]}',
    "{'name': 'look_up', 'args': {'q': 'SECRET'}}",
    '{"role": "tool", "content": "SECRET"}',
    '<invoke name="SECRET"><parameter name="q">SECRET</parameter></invoke>',
    '```tool_code\nlook_up("SECRET")\n```',
    'functions.SECRET({"q": "SECRET"})',
    'to=functions.SECRET json\n{"q": "SECRET"}',
    '{"parameters": {"q": "SECRET"}, "name": "search"}',
    "{name: 'search', arguments: {q: 'SECRET'}}",
    json.dumps([CALL]),
    CALL.replace('"', '\\"'),
    '{"$type": "FunctionCallContent", "PluginName": "Web", "Arguments": {"q": "SECRET"}}',
    '{"model": "m", "choices": [{"message": {"function_call": {"arguments": "SECRET"}}}]}',
    '<|start|>assistant<|channel|>commentary to=functions.go json<|message|>{"q": "SECRET"}<|call|>',
    "<|channel|>analysis<|message|>SECRET<|end|>",
    '<|tool_call_begin|>functions.go:0<|tool_call_argument_begin|>{"q": "SECRET"}<|tool_call_end|>',
    '<|python_tag|>web.call(q="SECRET")<|eom_id|>',
    '[TOOL_CALLS]go[ARGS]{"q": "SECRET"}',
    '<tool_call name="go">{"q": "SECRET"}',
    "<tool_call>\n<function=go>\n<parameter=q>SECRET</parameter>\n</function>\n</tool_call>",
    'Thought: SECRET\nAction: search\nAction Input: {"q": "SECRET"}',
]
ANSWERS = [
    '{"city": "Oslo", "tools": ["saw"]}',
    '{"recipient_name": "Ann", "amount": 5}',
    'Here are the settings:\n{"name": "deploy", "parameters": {"region": "eu"}}',
    '{"version": 2, "steps": [{"name": "build_app", "parameters": {"region": "eu"}}]}',
    '{"name": "get_city", "parameters": {"type": "object", "properties": {"zip": {}}}}',
    '{"agent": "hr", "tool_calls": 12}',
    '{"name": "Free will", "arguments": ["for", "against"]}',
    '[{"tool": "saw", "price": 9}]',
    '```json\n{"function": "Sales", "head": "Bo"}\n```',
    "The key explanation_of_tool_call is the planner's.",
    "Models wrap calls in <tool_call> tags, and {braces} hold the arguments.",
    'A call looks like this:\n\n```json\n{"name": "look_up", "arguments": {}}\n```\n\nThat is all.',
    'Send `{"tool_calls": []}` to end it.',
]
EXPLANATIONS = [
    f"So sieht ein Aufruf aus:\n```json\n{EXAMPLE}\n```",
    f"Let me show you an example:\n```json\n{EXAMPLE}\n```",
    f"### Request\n```json\n{EXAMPLE}\n```",
    f"The model asks for a function call. You then run it.\n```json\n{EXAMPLE}\n```",
    f"The model returns {EXAMPLE} and you run it.",
    f"Use `<tool_call>{EXAMPLE}</tool_call>` for that model.",
    f"```python\ncall = {EXAMPLE}\nrun(call)\n```",
    '```python\nread_csv(path="a")\n```',
    'A leaked tool call looks like this:\n```json\n{"explanation_of_tool_call": "Why."}\n```',
    '<process>\n  <invoke name="ship"><order/></invoke>\n</process>',
    'This is the JSON that you asked for:\n{"tool_calls": [{"id": "1"}]}',
    "Action: restart the router.\nOwner: Ann",
    "The token <|call|> ends a call, and <|start|> opens a message.",
]


def drafts(text):
    return [visible_draft(text[:end]) for end in range(len(text) + 1)]


@pytest.mark.parametrize("call", PLANNERS_OWN + GENERIC)
def test_a_tool_call_reaches_no_caller_whole_or_streamed(call):
    assert read(says(call)) is None
    for text, shown in [
        (f"{call}\n\nIt is sunny.", "It is sunny."),
        (f"Looking.\n{call}\nDone.", "Looking.\nDone."),
    ]:
        assert read(says(text)).text == shown
        assert all(shown.startswith(draft) for draft in drafts(text))
        assert visible_draft(text) == shown


@pytest.mark.parametrize(
    "call", [f"```json\n{CALL}\n```", CALL, 'look_up(q="SECRET (or not)")', 'LookUp({"q": "SECRET"})']
)
@pytest.mark.parametrize(
    "prose",
    ["", "The order has been placed.", "Let me look that up:", "Ich prüfe das für Sie:", "Action:"],
)
def test_prose_that_presents_no_example_does_not_shield_a_call(prose, call):
    text = f"{prose}\n{call}\nDone."
    assert read(says(text)).text == f"{prose}\nDone.".strip()
    assert not any("SEC" in draft for draft in drafts(text))


def test_an_example_may_come_before_its_explanation():
    text = f"```json\n{EXAMPLE}\n```\n\nThis JSON asks for a search."
    assert read(says(text)).text == text


@pytest.mark.parametrize("call", ['{"a": {"b": 1}, "explanation_of_tool_call": "SEC', CALL[:-6]])
def test_a_call_that_is_cut_off_is_dropped(call):
    assert read(says(f"Looking. {call}")).text == "Looking."


@pytest.mark.parametrize("text", ANSWERS + EXPLANATIONS)
def test_json_that_is_the_answer_stays(text):
    assert read(says(text)).text == text
    assert all(text.startswith(draft) for draft in drafts(text))
    assert visible_draft(f"{text}\nMore.") == f"{text}\nMore."


def test_prose_and_code_stream_as_they_come():
    for text in ("The shop opens at", "Run this:\n```python\nfor n in range(3):\n    print(n)", "See [1]"):
        assert visible_draft(text) == text


def test_no_mixture_of_calls_and_answers_leaks():
    chance = random.Random(0)
    for _ in range(100):
        pieces = chance.choices(PLANNERS_OWN + ANSWERS, k=4)
        text = "\n\n".join(pieces)
        reply = read(says(text))
        assert "SECRET" not in (reply.text if reply else "")
        assert all(piece in reply.text for piece in pieces if piece in ANSWERS)
        assert "SECRET" not in visible_draft(text[: chance.randrange(len(text))])


@pytest.mark.parametrize("seed", range(10))
def test_a_long_text_is_searched_in_windows_as_it_would_be_whole(seed, monkeypatch):
    rng = random.Random(seed)
    long = ["The line is fine. " * 90, json.dumps({"rows": [{"id": 1}] * 200}), f"run_it(q='{'x ' * 900}')"]
    text = "\n\n".join(rng.choices(PLANNERS_OWN + GENERIC + ANSWERS + long * 10, k=60))
    monkeypatch.setattr(syntax, "_STRIDE", len(text))
    whole = read(says(text)).text, visible_draft(text)

    monkeypatch.setattr(syntax, "_STRIDE", rng.randrange(400, 800))

    assert (read(says(text)).text, visible_draft(text)) == whole


def test_what_follows_a_very_long_call_or_block_is_read_as_ever():
    call = json.dumps({"rows": "SECRET " * 80_000, "explanation_of_tool_call": "SECRET"})
    block = "```csv\n" + "1,2,3\n" * 100_000 + "```"

    assert read(says(f"{call}\nIt has shipped.")).text == "It has shipped."
    assert read(says(f"{block}\n<tool_call>{CALL}</tool_call>")).text == block
