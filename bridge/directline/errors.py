"""What went wrong with a call to Direct Line."""

import re

from bridge.directline.settings import url_of_region
from bridge.model import JsonObject
from bridge.runtime.json_values import as_object
from bridge.runtime.retries import Transient

_GONE_CODE = re.compile(r"TokenExpired|UnknownConversation|(Conversation|Resource)NotFound")
_GONE_MESSAGE = re.compile(r"unknown conversation|conversation not found", re.IGNORECASE)


class DirectLineError(Exception):
    """The message is safe to show a caller. `status` is None if no HTTP answer came."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Unreachable(DirectLineError, Transient):
    """The call may work later. It may also have taken effect, so only a harmless call is simply repeated."""


class NotConnected(Unreachable):
    """The request certainly never left this process."""


class ConversationGone(DirectLineError):
    """Direct Line has forgotten the conversation, or the only token for it has expired."""


def outage(status: int, body: JsonObject, peer: str) -> Unreachable:
    """Reads an answer with the status 408, 429 or 5xx."""
    code = _code_in(body)
    return Unreachable(
        code if code == "BotRejectedActivity" else f"Http{status}",
        f"{peer} is unavailable: it answered HTTP {status}{f' {code}' if code else ''}.",
        status,
    )


def refusal(status: int, body: JsonObject) -> DirectLineError:
    """Reads any other answer with a 3xx or 4xx status. Its message is not passed on, as it may quote ours."""
    code = _code_in(body) or f"Http{status}"
    if code == "RegionNotAllowed":
        advice = f"the agent is in another region. Set directline.url to {_regional_url(str(body))}"
    elif status in (401, 403):
        advice = "the secret or token is wrong, or the agent was deleted. Check directline.secret"
    elif status == 404:
        advice = "nothing is at that address. Check that directline.url ends in /v3/directline"
    elif status == 407:
        advice = "a proxy wants credentials. Put them in network.proxy"
    elif status < 400:
        advice = "it redirects, as a proxy's sign-in page would. Check directline.url and network.proxy"
    else:
        advice = "the request was not accepted"
    return DirectLineError(code, f"Direct Line answered {status} {code}: {advice}.", status)


def too_large(problem: Exception) -> DirectLineError:
    return DirectLineError("ReplyTooLarge", f"The agent's reply is too large: {problem}.")


def says_conversation_is_gone(status: int, body: JsonObject, *, reading: bool) -> bool:
    """For a refused call about one conversation."""
    code = _code_in(body)
    if status == 404 or (code and _GONE_CODE.fullmatch(code)):
        return True
    if status != 400:
        return False
    # `BadArgument` has many causes, so only its message can tell. Stand-ins give a read no code at all.
    return bool(_GONE_MESSAGE.search(str(body))) if code else reading


def _code_in(body: JsonObject) -> str | None:
    code = as_object(body.get("error")).get("code")
    return code if isinstance(code, str) and re.fullmatch(r"[A-Za-z]{5,60}", code) else None


def _regional_url(message: str) -> str:
    # The message also names the region that received the request, but before the agent's own.
    named = re.search(r"belongs to ([a-z]+)", message, re.IGNORECASE)
    regions = (
        named.groups() if named else re.findall(r"europe|india|unitedstates|northamerica", message.lower())
    )
    return url_of_region(regions[-1].lower() if regions else "REGION")
