"""Joins the replies of one turn into the parts that a caller gets, and the offer that it may answer."""

from collections.abc import Iterator, Sequence

from bridge.copilot.content import markdown
from bridge.copilot.content.cards import choices, forms
from bridge.copilot.content.offers import Offer, WrongAnswer
from bridge.copilot.content.replies import Demand, Reply
from bridge.copilot.content.values import PARTS
from bridge.model import DataPart, JsonObject, Part, TextPart, accepts_json, media_types

_JSON = "application/json"


def compose(replies: Sequence[Reply], output_modes: Sequence[str]) -> tuple[tuple[Part, ...], Offer | None]:
    """One text part, then data and files. A caller that names no output modes takes anything."""
    if len(replies) == 1 and replies[0].is_plain:  # most turns
        return (TextPart(replies[0].text),), None
    consent = any(reply.demand is Demand.CONSENT for reply in replies)
    replies = _without_repeats(replies)
    offered = choices.distinct(choice for reply in replies for choice in reply.choices)
    form = _live_form(replies, consent)
    offer = Offer(choices=offered, form=form)
    text = markdown.paragraphs([*_texts(replies), forms.instructions(form) if form else ""])
    parts: list[Part] = [TextPart(text)]

    data = _as_data(offer)
    if citations := dict.fromkeys(citation for reply in replies for citation in reply.citations):
        data.append({"citations": [citation._asdict() for citation in citations]})
    takes_json = accepts_json(output_modes)
    if takes_json:
        parts += [DataPart(item, _JSON) for item in data]
    named = media_types(output_modes)
    for reply in replies:
        is_wanted = takes_json and not _is_told_by_its_schema(reply.form)
        parts += [card for card in reply.cards if is_wanted or card.media_type in named]
        parts += reply.attachments
    return tuple(parts), offer if offered or form else None


def ask_again(wrong: WrongAnswer, output_modes: Sequence[str]) -> tuple[Part, ...]:
    """Says what was wrong with an answer, and shows the form or the choices once more."""
    form = wrong.offer["form"]
    subject = "" if wrong.field == PARTS else f"`{wrong.field}` "
    text = markdown.paragraphs(
        [
            f"Your answer was not sent: {subject}{wrong.problem}.",
            *([forms.as_markdown(form), forms.instructions({**form, "awaited": True})] if form else []),
            markdown.bullets(choice["title"] for choice in wrong.offer["choices"]),
        ]
    )
    data = _as_data(wrong.offer) if accepts_json(output_modes) else []
    metadata = {"wrongInput": {"field": wrong.field, "problem": wrong.problem}}
    return TextPart(text), *(DataPart(item, _JSON, metadata) for item in data)


def _as_data(offer: Offer) -> list[JsonObject]:
    data = [forms.as_data(offer["form"])] if offer["form"] else []
    if offer["choices"]:
        data.append({"choices": [{"title": c["title"], "value": c["value"]} for c in offer["choices"]]})
    return data


def _is_told_by_its_schema(form: forms.Form | None) -> bool:
    """The original of such a card adds nothing, so only a caller that names its media type gets it."""
    return form is not None and form["awaited"] and (forms.has_fields(form) or form["consent"])


def _without_repeats(replies: Sequence[Reply]) -> Sequence[Reply]:
    """A consent event repeats the consent card, if the agent sent one."""
    has_card = any(_can_grant_consent(reply) for reply in replies if not reply.is_consent_event)
    distinct: dict[object, Reply] = {}
    for reply in replies:
        if not (reply.is_consent_event and has_card):
            distinct.setdefault((reply.text, reply.demand, reply.extras), reply)
    return list(distinct.values())


def _can_grant_consent(reply: Reply) -> bool:
    return reply.form is not None or any(choice["title"] == "Allow" for choice in reply.choices)


def _texts(replies: Sequence[Reply]) -> Iterator[str]:
    """An answer that is sent again, perhaps with buttons added, appears once."""
    said = set()
    for reply in replies:
        is_repeat = reply.prose in said and not reply.cards
        yield reply.text.removeprefix(reply.prose).lstrip() if is_repeat else reply.text
        said.add(reply.prose)


def _live_form(replies: Sequence[Reply], consent: bool) -> forms.Form | None:
    """While the agent waits on a card, the buttons of other cards lead nowhere."""
    found = [reply.form for reply in replies if reply.form]
    live = [form for form in found if form["awaited"]] or found
    return forms.merge(live, consent=consent) if live else None
