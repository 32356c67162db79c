"""Masking in data, in long texts, and in an answer that is still being written."""

import asyncio
import json
import random

import pytest

from bridge.model import FilePart, TextPart
from bridge.policies import masking, walk
from bridge.policies.drafts import DraftMasker, can_stream
from bridge.policies.masking import Masker
from bridge.policies.settings import PiiSettings
from tests.policies.test_pii import FOUND, LEFT_ALONE, MARK

BADGES = PiiSettings(patterns={"badge": r"E\d{6}"})
LINES = [MARK.sub(r"\2", line) for line in FOUND + LEFT_ALONE] + ["Her badge is E123456, I think."]


@pytest.mark.parametrize(
    ("data", "masked"),
    [
        ({"homePhone": 5551234567, "order_id": 5551234567}, {"homePhone": "[PHONE]", "order_id": 5551234567}),
        ({"phones": [{"number": "5551234567"}]}, {"phones": [{"number": "[PHONE]"}]}),
        ({"contact": {"created": 1700000000}, "text": "17000000"}, None),
        ({"title": "SSN", "value": "536228471"}, {"title": "SSN", "value": "[US_SSN]"}),
        ([4111111111111111.0, 1.5, True, None, 1e300], ["[CARD]", 1.5, True, None, 1e300]),
        ({"a@example.com": 1, "b@example.com": 2}, {"[EMAIL]": 1, "[EMAIL] (2)": 2}),
        ({"note": "E123456@example.com or E123456"}, {"note": "[EMAIL] or [BADGE]"}),
    ],
)
async def test_keys_are_nearby_words_and_numbers_count(data, masked):
    assert await Masker(BADGES).data(data) == (masked or data)


async def test_json_in_text_stays_valid_and_hides_nothing():
    texts = [
        '{"card": 4111111111111111, "to": "a\\u0040example.com", "ratio": Infinity}',
        '{"a": "a@example.com", "a": 1}',
        '{"a":1}',
    ]
    first, second, third = await Masker(BADGES).parts([TextPart(text) for text in texts])

    assert json.loads(first.text) == {"card": "[CARD]", "to": "[EMAIL]", "ratio": float("inf")}
    assert (second.text, third.text) == ('{"a": "[EMAIL]", "a": 1}', '{"a":1}')


async def test_a_files_name_is_masked_but_not_its_content():
    [file] = await Masker(BADGES).parts([FilePart(content=b"a@example.com", name="E123456.txt")])

    assert (file.name, file.content) == ("[BADGE].txt", b"a@example.com")


async def test_only_the_chosen_kinds_are_masked():
    masked = await Masker(PiiSettings(kinds=["phone"])).data("call +15551234567 about 4111 1111 1111 1111")

    assert masked == "call [PHONE] about 4111 1111 1111 1111"


async def test_a_long_text_is_masked_as_a_short_one_is_while_other_work_goes_on(monkeypatch):
    text = "\n".join(random.Random(2).choices(LINES, k=500))
    monkeypatch.setattr(masking, "_WINDOW", len(text))
    whole = await Masker(BADGES).data(text)
    monkeypatch.setattr(masking, "_WINDOW", 333)
    monkeypatch.setattr(walk, "_LONGEST_STRETCH", -1)

    work, others_turns = asyncio.create_task(Masker(BADGES).data(text)), 0
    while not work.done():
        others_turns += 1
        await asyncio.sleep(0)

    assert work.result() == whole != text
    assert others_turns > len(text) // 333


@pytest.mark.parametrize("seed", range(8))
async def test_every_draft_is_the_beginning_of_the_masked_answer(seed):
    rng = random.Random(seed)
    text = rng.choice([" ", "\n", ". "]).join(rng.sample(LINES, len(LINES))) + " And that is all." * 8
    answer, drafts = await Masker(BADGES).data(text), DraftMasker(BADGES)
    end = 0
    while end < len(text):
        end += rng.randint(1, 4)
        shown = await drafts.visible(text[:end])
        assert answer.startswith(shown)
    assert answer == shown + "all."


@pytest.mark.parametrize(
    ("pattern", "streams"),
    [
        (r"\bE-[0-9A-F]{6}\b", True),
        (r"E \d+", False),
        (r"E.\d", False),
        (r"E[^x]+", False),
        (r"E\s\d", False),
    ],
)
def test_a_pattern_that_can_span_words_rules_out_streaming(pattern, streams):
    assert can_stream(PiiSettings(patterns={"own": pattern})) is streams


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("| Name | Mobile | Order | SSN |\n|---|---|---|---|\n", "| Ann | {} | 5551234568 | {} |\n"),
        ("name,phone number,order,ssn\r\n", '"Lee, Ann",{},5551234568,{}\r\n'),
    ],
)
async def test_a_columns_heading_names_the_numbers_in_all_its_rows(heading, row):
    def table(phone, ssn):
        return f"Here they are.\n{heading}{row.format(phone, ssn) * 120}\nSee, 5551234567, and so on.\n"

    text, masked = table("5551234567", "536228471"), table("[PHONE]", "[US_SSN]")
    assert await Masker(BADGES).data(text) == masked
    drafts = DraftMasker(BADGES)
    shown = [await drafts.visible(text[:end]) for end in range(1, len(text), 7)]
    assert all(map(masked.startswith, shown))
    assert len(shown[-1]) > len(masked) - 150
