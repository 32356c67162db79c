"""What a session is being used for, and the questions that the server may ask meanwhile."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from bridge.model import Json, JsonObject
from bridge.services.service import Call

MAX_OWN_BYTES = 16 * 2**20  # of a message that is no tool's result, such as a list of tools


@dataclass(frozen=True)
class Elicitation:
    """A question that an older server asks while its call stays open."""

    params: JsonObject
    is_awaited: Callable[[], bool]  # false once it has been answered, or the server has withdrawn it
    answer: Callable[[JsonObject], Awaitable[None]]


@dataclass
class Errand:
    """On whose behalf requests are made, and how they are to be treated."""

    call: Call | None = None  # None if the bridge asks for itself
    repeatable: bool = True
    limit: int = MAX_OWN_BYTES
    param_headers: Mapping[str, str] = field(default_factory=dict)  # for the 2026 protocol
    # The SDK would copy a tool's input and its structured result in one long step, so both go around it.
    arguments: JsonObject = field(default_factory=dict)
    structured_content: Json = None
    screen: Callable[[JsonObject], JsonObject] = lambda result: result  # sees a result before the SDK does
    on_elicitation: Callable[[Elicitation], bool] = lambda _: False  # says whether it will be answered

    def set_data_aside(self, result: JsonObject) -> JsonObject:
        self.structured_content = data = result.get("structuredContent")
        return result | {"structuredContent": type(data)()} if isinstance(data, dict | list) else result
