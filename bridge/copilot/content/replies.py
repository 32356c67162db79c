"""Reads one activity from the agent: what a caller may see of it, and what it asks for."""

import hashlib
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from bridge.copilot.content import markdown
from bridge.copilot.content.attachments import read_attachment
from bridge.copilot.content.cards.choices import Choice
from bridge.copilot.content.cards.contents import CardContents, TokenExchange
from bridge.copilot.content.cards.forms import Action, Form, has_fields
from bridge.copilot.content.cards.waiting import asks_to_choose, form_of, is_survey
from bridge.copilot.content.citations import Citation, read_citations
from bridge.copilot.content.errors import read_error_card, read_error_message
from bridge.copilot.content.tool_calls import without_tool_calls
from bridge.model import DataPart, Failure, FilePart, JsonObject, Part
from bridge.runtime.concurrency import in_background
from bridge.runtime.json_size import is_larger
from bridge.runtime.json_text import dumps, encode_leniently
from bridge.runtime.json_values import as_list, as_object, as_objects, as_string, first_text

_CONTENT = ("text", "attachments", "suggestedActions", "entities")
_MANY_VALUES, _LONG_TEXT = 500, 20_000  # each takes a few milliseconds to read
_ANSWER_LENGTH = 200  # characters; a card with so long a text holds an answer as well as its survey
_CONSENT_CARD = "connectors/consentCard"
_CONNECTION_MANAGER_CARD = "connectors/connectionManagerCard"
_CONSENT_EVENT = "turn.awaitConsent"
_SHOWN_EVENTS = (_CONSENT_CARD, _CONNECTION_MANAGER_CARD, _CONSENT_EVENT)


class Demand(StrEnum):
    """What an activity's structure asks for, strongest first."""

    SIGN_IN = "sign-in-card"  # or anything else that a person must do in a browser
    CONSENT = "consent-card"
    FORM = "input-card"  # inputs, or buttons that the agent waits on
    EXPECTING_INPUT = "expecting-input"
    CHOICES = "choices"  # weak beside text, as buttons decorate finished answers too
    FEEDBACK = "feedback"  # a survey that may be ignored, unless it is all that the turn holds


class Extras(NamedTuple):
    """Stands for a reply's cards, files, citations and choices, which can take long to go through."""

    size: int  # in bytes
    items: int  # counting each button, input and option too
    digest: bytes


_NO_EXTRAS = Extras(0, 0, b"")


@dataclass(frozen=True, slots=True)
class Reply:
    """One message from the agent. It holds nothing private, except for `token_exchange`."""

    text: str  # Markdown of all that a caller may see
    prose: str  # what the agent says, which is empty if it only shows cards or files
    demand: Demand | None = None
    failure: Failure | None = None  # from the "On error" layout or a card; see also `read_notice`
    citations: tuple[Citation, ...] = ()
    card_text: str = ""  # the words on its cards, which are not speech
    choices: tuple[Choice, ...] = ()
    form: Form | None = None
    cards: tuple[DataPart, ...] = ()  # the originals of the cards in `text`
    attachments: tuple[Part, ...] = ()  # files and unknown data, which `text` only names
    token_exchange: TokenExchange | None = field(default=None, repr=False, compare=False)
    silent_sign_in: bool = False  # a sign-in card that offers token exchange and no link
    is_consent_event: bool = False  # the text is the bridge's own, as the event has none
    extras: Extras = _NO_EXTRAS

    @property
    def is_plain(self) -> bool:
        """Whether it is text and nothing else."""
        return not (self.citations or self.choices or self.form or self.cards or self.attachments)


class _AlreadyRead(JsonObject):
    """An activity with its reply. A changed copy is a plain dict again, and so is read afresh."""

    reply: Reply | None


async def read_ahead(activity: JsonObject) -> JsonObject:
    """Reads a large activity off the event loop. `read` then takes no time for what this returns."""
    if not (_is_shown(activity) and is_larger(map(activity.get, _CONTENT), _MANY_VALUES, _LONG_TEXT)):
        return activity
    known = _AlreadyRead(activity)
    known.reply = await in_background(lambda: read(activity))
    return known


def read(activity: JsonObject) -> Reply | None:
    """Returns None if the activity holds nothing that a caller may see."""
    if isinstance(activity, _AlreadyRead):
        return activity.reply
    if not _is_shown(activity) or as_object(activity.get("from")).get("role") == "debug":
        return None
    name = activity.get("name")
    if name == _CONSENT_EVENT and activity["type"] == "event":
        return _read_consent_event(activity)
    words = without_tool_calls(as_string(activity.get("text")).strip())
    conversation_id = as_string(as_object(activity.get("conversation")).get("id"))
    hinted = Demand.EXPECTING_INPUT if activity.get("inputHint") == "expectingInput" else None
    failure = read_error_message(words, conversation_id)
    citations = read_citations(activity)
    if not (citations or activity.get("attachments") or activity.get("suggestedActions") or name):
        return Reply(words, words, hinted, failure) if words else None

    contents = CardContents()
    cards = [read_attachment(attachment, contents) for attachment in as_objects(activity.get("attachments"))]
    suggestions = contents.add_buttons(as_object(activity.get("suggestedActions")).get("actions"))
    text = markdown.paragraphs([words, *cards, suggestions])
    if not text:
        return None
    prose = words or (contents.question if contents.choices and len(cards) == 1 else "")
    form = form_of(contents, beside_text=bool(words), consent=name == _CONSENT_CARD)
    demand = _strong_demand(name, contents, form)
    if not (failure or demand in (Demand.SIGN_IN, Demand.CONSENT) or (form and has_fields(form))):
        failure = read_error_card(words, contents.texts, conversation_id)
    return Reply(
        text=text,
        prose=prose,
        demand=demand or hinted or _weak_demand(prose, contents, form),
        failure=failure,
        citations=citations,
        card_text=markdown.paragraphs(contents.texts),
        choices=tuple(contents.choices),
        form=form,
        cards=tuple(contents.originals),
        attachments=tuple(contents.attachments),
        token_exchange=contents.token_exchange,
        silent_sign_in=contents.token_exchange is not None and not contents.has_sign_in_link,
        extras=_extras_of(contents, citations, form),
    )


def _extras_of(contents: CardContents, citations: tuple[Citation, ...], form: Form | None) -> Extras:
    parts = [*contents.originals, *contents.attachments]
    files = [part for part in parts if isinstance(part, FilePart)]
    data = [[part.media_type, part.metadata, part.data] for part in parts if isinstance(part, DataPart)]
    names = [[file.media_type, file.name, file.url] for file in files]
    text = dumps([*data, *names, *contents.choices, *citations], partial(encode_leniently, order="sorted"))
    pieces = [text, *(file.content or b"" for file in files)]
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    items = len(parts) + len(citations) + len(contents.choices)
    if form:
        items += len(form["actions"]) + sum(1 + len(each.get("titles", ())) for each in form["inputs"])
    return Extras(sum(map(len, pieces)), items, digest.digest())


def _is_shown(activity: JsonObject) -> bool:
    kind = activity.get("type")
    return kind == "message" or (kind == "event" and activity.get("name") in _SHOWN_EVENTS)


def _strong_demand(name: object, contents: CardContents, form: Form | None) -> Demand | None:
    if contents.sign_in or name == _CONNECTION_MANAGER_CARD:
        return Demand.SIGN_IN
    if name == _CONSENT_CARD or (form and form["consent"]):
        return Demand.CONSENT
    return Demand.FORM if form and form["awaited"] else None


def _weak_demand(prose: str, contents: CardContents, form: Form | None) -> Demand | None:
    """The turn's judge weighs buttons against prose. Without prose, they count only if the card asks."""
    if prose:
        return Demand.CHOICES if form or contents.choices else None
    if form and is_survey(form) and all(len(text) < _ANSWER_LENGTH for text in contents.texts):
        return Demand.FEEDBACK
    titles = [choice["title"] for choice in contents.choices]
    return Demand.CHOICES if titles and asks_to_choose(contents.texts_in_view, titles) else None


def _read_consent_event(event: JsonObject) -> Reply:
    request = event | as_object(event.get("value"))
    connectors = (
        first_text(item, "displayName", "name") if isinstance(item, dict) else as_string(item)
        for item in as_list(request.get("connectors"))
    )
    subject = ", ".join(filter(None, connectors)) or first_text(request, "toolName") or "a tool"
    text = f"The agent needs your permission to use {markdown.one_line(subject)}."
    actions = [
        Action(
            id=name, title=name, data={"action": name, "id": "submit", "shouldAwaitUserInput": True}, scope=""
        )
        for name in ("Allow", "Cancel")
    ]
    form = Form(inputs=[], actions=actions, awaited=True, consent=True)
    return Reply(text, text, Demand.CONSENT, form=form, is_consent_event=True)
