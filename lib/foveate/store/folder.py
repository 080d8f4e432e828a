"""The run folder on disk: its names, and writing whole lines and files."""

import gzip
import itertools
import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import orjson

FRAMES, EVENTS, GROUND, SUMMARY = "frames.jsonl", "events.jsonl", "ground.jsonl", "summary.json"
PICTURES, VIDEO, ARCHIVE, REPORT = "pictures", "video", "archive", "report.html"
VERDICTS, COUNTS, CLIPS = "verdicts.jsonl", "counts.csv", "clips"
STORE, LOCK, GZIP = "history.sqlite", ".running", ".gz"
DATED = "[0-9][0-9][0-9][0-9]-??-??_??-??-??*"
"""The folders that `dated` names."""
AREA, PORT = "ground.area.geojson", ".review-port"
EXPORTS = "finds.*", "ground.*", "gaps.*"
RESULTS = (*EXPORTS, VERDICTS, COUNTS, FRAMES, EVENTS, SUMMARY, PICTURES, CLIPS, VIDEO, ARCHIVE, REPORT)
LOGS = FRAMES, EVENTS, GROUND
MEDIA = {PICTURES: ".jpg", CLIPS: ".mp4"}
LONGEST_LINE_BYTES = 4 << 20


def dated(root: Path) -> Path:
    """Creates a folder in `root` that no other run uses, even one that starts in the same second."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (folder := root / (f"{stamp}_{number}" if number > 1 else stamp)).mkdir()
            break
    return folder


def has_results(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in RESULTS)


def size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def append(path: Path, data: bytes, head: bytes = b"") -> None:
    """Add all of the data or none of it. A new file starts with `head`, and is not left behind empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    is_new = not path.exists()
    try:
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            left = memoryview(data if size else head + data)
            try:
                while left:
                    left = left[file.write(left) :]
            except OSError:
                file.truncate(size)
                raise
    except OSError:
        if is_new:
            path.unlink(missing_ok=True)
        raise


def complete(log: Path, size: int, tail: bytes) -> bool:
    """Makes the log end with `tail` from `size` on, however much of that a kill had let it write.

    Bytes that are right are never cut, as whoever follows the log would read it all again. Returns False if the log
    is shorter than `size`.
    """
    if short := size_of(log) < size:
        size = whole_lines_size(log)
    if tail or log.exists():
        with log.open("a+b") as file:
            file.seek(size)
            written = file.read(len(tail))
            right = len(written) if tail.startswith(written) else 0
            if size_of(log) > size + right:
                file.truncate(size + right)
        append(log, tail[right:])
    return not short


def whole_lines_size(log: Path) -> int:
    """The log's size without a last line that a kill has cut."""
    with suppress(FileNotFoundError), log.open("rb") as file:
        start = file.seek(max(size_of(log) - LONGEST_LINE_BYTES, 0))
        return start + file.read().rfind(b"\n") + 1
    return 0


def sync(path: Path) -> None:
    """Returns once a file would outlast a power cut."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def replace(path: Path, data: bytes) -> None:
    """Write a file atomically: a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def file_in(folder: Path, name: str) -> Path | None:
    """The file at this relative path, or None if there is none, or if `..` or a link could lead out of the folder."""
    # Strings, as merging finds asks for thousands of pictures, and `Path.resolve` takes longer than decoding one.
    path = os.fspath(folder)
    for part in name.split("/"):
        # On Windows, a backslash or a colon could name another drive or machine.
        if part in ("", "..") or "\\" in part or ":" in part or os.path.islink(path := path + os.sep + part):  # noqa: PTH114
            return None
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


def media_file(folder: Path, name: str) -> Path | None:
    """The picture or clip that an event names, of this run or of one in a dated folder inside it; or None.

    An edited event can't name any other file.
    """
    kind, _, rest = name.partition("/")
    if fnmatchcase(kind, DATED):
        kind = rest.partition("/")[0]
    else:  # The user may have linked `pictures` itself to another disk.
        folder, name = folder / kind, rest
    return file_in(folder, name) if kind in MEDIA and name.endswith(MEDIA[kind]) else None


def picture_file(folder: Path, name: str) -> Path | None:
    return media_file(folder, name) if name.endswith(MEDIA[PICTURES]) else None


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of a log that may still be written, or was cut by a crash."""
    with suppress(FileNotFoundError), gzip.open(path) if path.suffix == GZIP else path.open("rb") as file:
        for line in file:
            with suppress(orjson.JSONDecodeError):
                yield orjson.loads(line.removeprefix(BOM_UTF8))
