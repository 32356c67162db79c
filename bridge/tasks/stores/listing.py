"""How both stores index tasks, so that a page costs the same however many are stored.

Each combination of filters has an index: a sorted set of entries that begin with the status time.
An entry also serves as the cursor.
"""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from bridge.model import InvalidParams, Record, State, Task
from bridge.runtime.concurrency import breathe
from bridge.runtime.json_size import measure
from bridge.tasks.records import encode

MAX_PAGE_BYTES = 4 * 2**20  # a page ends early once its tasks are this large
MAX_PAGE_VALUES = 250_000  # or hold this many JSON values
SUMMARIZE_FROM = 16_000  # bytes; a larger task is also stored without its artifacts, for listing

_TIME_DIGITS = 14
_ENTRY = re.compile(rf"[0-9]{{{_TIME_DIGITS}}}[0-9a-f-]{{36}}")
NEWEST = "~"  # sorts after every entry


class Query(Record, frozen=True):
    context_id: str | None = None
    state: State | None = None
    since_ms: int | None = None
    size: int = 50
    cursor: str | None = None
    with_artifacts: bool = True  # if false, the tasks may come without them

    def __post_init__(self) -> None:
        if self.cursor and not _ENTRY.fullmatch(self.cursor):
            raise InvalidParams("pageToken", "is not a token from an earlier page")

    @property
    def index(self) -> str:
        return f"{self.state or ''}/{self.context_id or ''}"


class Page(Record, frozen=True):
    tasks: list[Task]  # newest first
    total: int
    cursor: str  # empty on the last page


def indexes(state: State, context_id: str) -> tuple[str, ...]:
    return "/", f"{state}/", f"/{context_id}", f"{state}/{context_id}"


def summary(task: Task, data: bytes) -> bytes:
    """What to store for listing beside the task's data, so that a list need not read its artifacts."""
    return encode(replace(task, artifacts=())) if len(data) >= SUMMARIZE_FROM and task.artifacts else b""


async def decode_page(records: Iterable[bytes], decode: Callable[[bytes], Task]) -> list[Task | None]:
    """Stops once the page is full. An empty record, of a task that has expired, gives None."""
    page, size, values = [], 0, 0
    for data in records:
        page.append(data)
        size += len(data)
        values += (await measure(data)).values if len(data) < MAX_PAGE_BYTES else 0
        if size >= MAX_PAGE_BYTES or values >= MAX_PAGE_VALUES:
            break
    await breathe(size)
    return [decode(data) if data else None for data in page]


def entry(task: Task) -> str:
    return moment(task.status.timestamp_ms) + task.id


def moment(timestamp_ms: int | None) -> str:
    """Sorts right before the entries of that time."""
    return str(min(max(timestamp_ms or 0, 0), 10**_TIME_DIGITS - 1)).zfill(_TIME_DIGITS)


def task_id(entry: str) -> str:
    return entry[_TIME_DIGITS:]
