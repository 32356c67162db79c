"""Notes what a config was read from, so that a reload can tell when and where it has changed."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from stat import S_ISREG
from typing import TypeAlias

from bridge.model import Json, JsonObject
from bridge.runtime.json_values import descendants

Version: TypeAlias = tuple[int, int, int] | None  # None for a file that is not there


class Source:
    """A config's tables and files. A file's version is taken before it is read, so no change is missed."""

    def __init__(self) -> None:
        self.path: Path | None = None  # of the config file itself
        self.tables: JsonObject = {}  # with references resolved, except those of secrets
        self.versions: dict[str, Version] = {}  # by the name that the config gives each file
        self._paths: dict[str, Path] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Meanwhile, every file that `locate` is asked for is noted here."""
        token = _recording.set(self)
        try:
            yield
        finally:
            _recording.reset(token)

    def note(self, name: str, path: Path) -> None:
        if name not in self._paths:
            self._paths[name], self.versions[name] = path, _version(path)

    def versions_now(self) -> dict[str, Version]:
        return {name: _version(path) for name, path in self._paths.items()}

    def fingerprint(self, *keys: str, ignoring: Collection[str] = ()) -> object:
        """Is equal in two sources if the setting at those keys is the same, and so are the files it names."""
        value: Json = self.tables
        for key in keys:
            value = (value or {}).get(key)
        if ignoring:
            value = {key: item for key, item in value.items() if key not in ignoring}
        names = (os.path.normpath(item) for item, _ in descendants(value) if isinstance(item, str))
        return value, {name: self.versions[name] for name in names if name in self.versions}


_recording: ContextVar[Source | None] = ContextVar("recording", default=None)


def locate(name: Path | str, folder: Path = Path()) -> Path:
    """The path of a file that is about to be read. A relative name starts at that folder."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises for an unknown user)
    if source := _recording.get():
        source.note(os.path.normpath(name), path)
    return path


def read_bytes(file: Path, most: int = -1) -> bytes:
    """Raises `ValueError`, which says why not."""
    try:
        with file.open("rb") as opened:
            return opened.read(most)
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None


def read_text(file: Path) -> str:
    """The one value that a file holds. Raises `ValueError`, which says why not."""
    try:
        value = file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    if not value:
        raise ValueError(f"{file} is empty")
    return value


def _version(path: Path) -> Version:
    """Symbolic links are followed, as Kubernetes changes the files of a ConfigMap by swapping a link."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # A pipe cannot be read a second time, so it never counts as changed.
    return (status.st_ino, status.st_ctime_ns, status.st_size) if S_ISREG(status.st_mode) else None
