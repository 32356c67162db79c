import json
import random
from itertools import pairwise

import pytest

from bridge.engine.formats import Ending, EventStream, JsonDocument

ACTIVITIES = [{"type": "message", "text": text} for text in ("héllo 🌦", "a\nb\u2028c", "data: end", "")]


async def read(parser, body, cuts=()):
    edges = [0, *sorted(set(cuts) - {0}), len(body)]
    chunks = [body[start:stop] for start, stop in pairwise(edges)]
    return [activity for chunk in chunks for activity in await parser.feed(chunk)] + await parser.finish()


def written(rng, activity):
    """One of the ways in which a server may write an event."""
    text = json.dumps(activity, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))
    space = rng.choice(["", " "])
    data = [f"data:{space}{line}" for line in text.split("\n")]
    name = [f"event:{space}activity"]
    noise = rng.choice([[], [": keep-alive", ""], ["id: 7"], ["retry: 10"], ["event: ping", "data: {}", ""]])
    return [*noise, *rng.choice([name + data, data + name, data]), ""]


@pytest.mark.parametrize("seed", range(20))
async def test_any_chunking_and_line_ending_gives_the_same_activities(seed):
    rng = random.Random(seed)
    for _ in range(20):
        lines = [line for activity in ACTIVITIES for line in written(rng, activity)]
        end = rng.choice([[], ["event: end", "data: end", ""], ["event: end", "data:", ""], ["event:end"]])
        body = rng.choice(["\n", "\r\n", "\r"]).join(lines + end).encode(rng.choice(["utf-8", "utf-8-sig"]))
        cuts = rng.sample(range(len(body)), rng.choice([0, 3, 40, len(body)]))
        stream = EventStream()
        assert await read(stream, body, cuts) == ACTIVITIES
        assert stream.ending is (Ending.SAID if end else Ending.CLOSED)


async def test_an_activity_is_passed_on_as_soon_as_its_line_is_whole():
    stream = EventStream()
    assert await stream.feed(b'event: activity\ndata: {"type":"a"}\n') == [{"type": "a"}]
    assert await stream.feed(b'data: {"type":"b"}\nevent: end\nevent: activity\ndata: {"type":"c"}\n') == [
        {"type": "b"}
    ]


async def test_half_an_emoji_does_not_lose_the_reply():
    assert (await read(EventStream(), rb'data: {"text":"ok \ud83d"}'))[0]["text"].startswith("ok ")


@pytest.mark.parametrize(
    "body",
    [
        b'event: activity\ndata: {"type":"message","text":"The ans',
        b'data: {"type":"message","text":"The ans',
        b"event: activity\ndata: oops\n\nevent: end\n\n",
        b"event: activity\ndata: oops\nevent: end\n\n",
        b"event: activity\n",
        b"event: acti",
        b"event: error\ndata: {}\n\n",
    ],
)
async def test_a_cut_or_unreadable_event_is_never_passed_over(body):
    stream = EventStream()
    assert await read(stream, b'data: {"type":"a"}\n\n' + body) == [{"type": "a"}]
    assert stream.ending is Ending.BROKEN


@pytest.mark.parametrize(("action", "continues"), [("continue", True), ("waiting", False), (None, False)])
async def test_a_json_document_says_whether_more_is_to_come(action, continues):
    document, body = JsonDocument(), json.dumps({"activities": [*ACTIVITIES, 1], "action": action}).encode()
    assert await read(document, body, [5, 9]) == ACTIVITIES
    assert document.ending is (Ending.CONTINUES if continues else Ending.SAID)


@pytest.mark.parametrize("body", [b'{"activities": [{"type"', b'{"activities": 1}'])
async def test_a_broken_json_document_is_refused(body):
    document = JsonDocument()
    assert (await read(document, body), document.ending) == ([], Ending.BROKEN)
