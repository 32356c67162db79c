"""What a turn's activities add up to."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.copilot.turn import transcript
from bridge.model import State
from tests.copilot.turn.playback import (
    ANSWER,
    COMPLETE,
    FINISHED,
    HOLDING,
    PLAN,
    QUESTION,
    SIGN_IN,
    STEP,
    agent,
    card,
    fragment,
    generated,
    play,
    say,
    with_buttons,
)

COMPLETED, ASKS, FAILED = State.COMPLETED, State.INPUT_REQUIRED, State.FAILED
LIMIT = "This agent is currently unavailable. It has reached its usage limit."
LEAVE = (
    "**Parental leave**\n\n- Each parent has 16 weeks at full pay.\n- The weeks may be taken in up to three "
    "blocks before the child turns two.\n- Your manager needs eight weeks' notice.\n\nHoliday keeps accruing "
    "while you are away."
)
CONGE = (
    "Chaque parent a droit à seize semaines payées. Elles peuvent être prises en trois fois au plus, avant "
    "les deux ans de l'enfant. Votre responsable doit être prévenu huit semaines à l'avance, par écrit."
)
URLAUB = (
    "Jeder Elternteil hat Anspruch auf sechzehn bezahlte Wochen. Sie lassen sich in höchstens drei Blöcken "
    "nehmen, bevor das Kind zwei wird. Ihre Führungskraft muss acht Wochen vorher Bescheid wissen."
)
OFFERS = [
    f"{LEAVE}\n\nShall I walk you through the application as well?",
    f"{LEAVE}\n\nWant me to pull up the form, or compare this with unpaid leave?",
    f"{CONGE}\n\nSouhaitez-vous que je vous détaille aussi la procédure ?",
    f"{URLAUB}\n\nSoll ich Ihnen auch das Antragsformular zeigen?",
]


def outcome_of(*activities):
    return play([(1, activity) for activity in activities]).outcome


@pytest.mark.parametrize(
    ("messages", "state", "decided_by"),
    [
        ([ANSWER, "Is there anything else I can help you with?"], COMPLETED, "classifier"),
        ([ANSWER, with_buttons("Can I help with anything else?", "Yes", "No")], COMPLETED, "classifier"),
        ([ANSWER, "Please enter your employee number."], ASKS, "classifier"),
        (["Which office do you work in?", "- Oslo\n- Lyon"], ASKS, "classifier"),
        ([QUESTION, card("North wing", "South wing")], ASKS, "classifier"),
        (["I'm not sure how to help with that. Can you try rephrasing?"], ASKS, "classifier"),
        ([say(ANSWER, inputHint="expectingInput")], ASKS, "expecting-input"),
        ([with_buttons(ANSWER, "Oslo", "Lyon")], COMPLETED, "classifier"),
        ([with_buttons(None, "Oslo", "Lyon")], ASKS, "choices"),
        ([with_buttons(None, "Oslo", "Lyon"), "Both have parking."], ASKS, "choices"),
        ([card("Popular questions", "How do I reset my password?")], COMPLETED, "attachment"),
        ([LIMIT], FAILED, "error-message"),
        ([LIMIT, "Is there anything else I can help you with?"], FAILED, "error-message"),
        ([card("Notice", LIMIT)], FAILED, "error-message"),
        ([LIMIT, generated(LEAVE)], COMPLETED, "classifier"),
        (["You do not have access to this agent.", SIGN_IN], State.AUTH_REQUIRED, "sign-in-card"),
        (["Your card has reached its monthly spending limit."], COMPLETED, "classifier"),
    ],
)
def test_structure_decides_first_and_then_the_text(messages, state, decided_by):
    outcome = outcome_of(*messages)

    assert (outcome.state, outcome.decided_by) == (state, decided_by)


@pytest.mark.parametrize("text", OFFERS)
def test_an_offer_after_a_whole_answer_is_optional(text):
    answer, _, offer = text.rpartition("\n\n")

    assert outcome_of(text).state is COMPLETED
    assert outcome_of(generated(text)).state is COMPLETED
    assert outcome_of(with_buttons(text, "Yes", "No")).state is COMPLETED
    assert outcome_of(PLAN, text, FINISHED).state is COMPLETED
    assert outcome_of(PLAN, answer, offer, FINISHED).state is COMPLETED


@pytest.mark.parametrize("text", OFFERS)
def test_an_offer_does_not_cut_an_open_plan_short(text):
    played = play([(1, PLAN), (1, STEP), (5, text), (9, ANSWER), (9, FINISHED)])

    assert (played.outcome.state, played.missed) == (COMPLETED, [])


@pytest.mark.parametrize(
    "text",
    [
        "Which of your two accounts do you mean?",
        f"{LEAVE}\n\nTo file the request I need the child's date of birth. What is it?",
        f"{CONGE}\n\nPour créer la demande, il me faut la date de début. Quelle est-elle ?",
    ],
)
@pytest.mark.parametrize("end", [[], [FINISHED]])
def test_a_question_that_blocks_does_so_at_once_whatever_the_plan(text, end):
    played = play([(1, activity) for activity in [PLAN, STEP, text, *end]])

    assert played.outcome.state is ASKS
    assert played.wait <= 0.4


def test_an_operators_patterns_overrule_the_classifier():
    patterns = {"request": ["INC-\\d+"], "answer": ["^Which", "usage limit"], "holding": ["network"]}

    assert play([(1, "See INC-1.")], patterns=patterns).outcome.state is ASKS
    assert play([(1, card("See INC-1."))], patterns=patterns).outcome.state is ASKS
    assert play([(1, "Which one?")], patterns=patterns).outcome.decided_by == "pattern"
    assert play([(1, LIMIT)], patterns=patterns).outcome.state is COMPLETED
    assert play([(1, ANSWER)], patterns=patterns).ended_at == 121


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("botTimedOut", FAILED),
        ("botIssuedInvalidMessage", FAILED),
        ("channelFailed", FAILED),
        ("completedSuccessfully", COMPLETED),
        ("userCancelled", COMPLETED),
        (None, COMPLETED),
    ],
)
def test_the_end_of_a_conversation_keeps_its_text_and_its_code_sets_the_state(code, state):
    outcome = outcome_of(ANSWER, {"type": "endOfConversation", "code": code, "text": "That is all for now."})

    assert outcome.state is state
    assert f"{ANSWER}\n\nThat is all for now." in outcome.parts[0].text
    assert state is COMPLETED or outcome.failure.code == code


@pytest.mark.parametrize(
    ("activities", "state"),
    [([ANSWER, COMPLETE], COMPLETED), ([QUESTION], ASKS), ([HOLDING], FAILED), ([], FAILED)],
)
def test_a_stream_that_ends_with_its_turn_gets_the_same_states(activities, state):
    judge = agent().judge(0, 900)
    for activity in activities:
        judge.hear(say(activity) if isinstance(activity, str) else activity, 1)

    outcome = judge.conclude_at_end_of_stream(1, ())

    assert (outcome.state, outcome.ended_by) == (state, "end-of-stream")


def test_the_same_answer_sent_twice_appears_once():
    assert play([(1, say(ANSWER, id="1")), (1.006, say(ANSWER, id="2"))]).text == ANSWER


FILE = {
    "contentType": "image/png",
    "contentUrl": "data:image/png;base64," + base64.b64encode(bytes(900)).decode(),
}


@pytest.mark.parametrize(
    ("limit", "activity"),
    [
        ("MAX_MESSAGES", say("The line is fine.")),
        ("MAX_CHARACTERS", say("The line is fine. " * 50)),
        ("MAX_CHARACTERS", fragment("The line is fine. " * 50)),
        ("MAX_SIZE", say(attachments=[FILE])),
        ("MAX_SIZE", say(attachments=[{"contentType": "application/json", "content": {"rows": [1] * 300}}])),
        ("MAX_SIZE", card("Fine.", actions=[{"type": "Action.OpenUrl", "iconUrl": "x" * 900}])),
        ("MAX_ITEMS", say("Which?", suggestedActions={"actions": [{"title": f"{n}"} for n in range(1000)]})),
        ("MAX_ITEMS", card("Which?", actions=[{"type": "Action.Submit", "id": f"{n}"} for n in range(2000)])),
    ],
)
def test_a_reply_without_end_is_cut_off_with_a_reason(limit, activity, monkeypatch):
    monkeypatch.setattr(transcript, limit, 5 if limit == "MAX_MESSAGES" else 5000)

    played = play([(1, ANSWER), *[(1, activity)] * 20])

    assert played.outcome.failure.code == "ReplyTooLarge"
    assert ANSWER in played.text
    assert len(played.outcome.parts) <= 6


KEYS = ["type", "name", "text", "channelData", "entities", "streamType", "streamId", "streamSequence", "from"]
KEYS += ["chunkType", "code", "additionalType"]
WORDS = ["message", "typing", "event", "endOfConversation", "final", "streaming", "streaminfo", "delta"]
WORDS += ["turn.complete", "END", ""]
ODD = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=6,
)
ACTIVITY = st.builds(dict, st.dictionaries(st.sampled_from(KEYS), ODD), type=st.sampled_from(WORDS[:4]) | ODD)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(ACTIVITY, max_size=5), st.sampled_from([0, 30]))
def test_any_activities_end_in_time_with_something_to_read(activities, gap):
    played = play([(number * gap, each) for number, each in enumerate(activities)], end_marker="END")

    assert played.ended_at <= 900
    assert played.text.strip()
