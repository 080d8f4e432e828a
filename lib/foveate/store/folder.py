"""The run folder on disk: claiming one, writing whole lines and files, and reading them back."""

import itertools
import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from foveate.errors import UsageError

FRAMES, EVENTS, GROUND, SUMMARY = "frames.jsonl", "events.jsonl", "ground.jsonl", "summary.json"
PICTURES, VIDEO, ARCHIVE, REPORT = "pictures", "video", "archive", "report.html"
VERDICTS, COUNTS, CLIPS = "verdicts.jsonl", "counts.csv", "clips"
DATED = "[0-9][0-9][0-9][0-9]-??-??_??-??-??*"
"""The folders that `claim` names."""
RESULTS = ("finds.*", "ground.*", VERDICTS, COUNTS, FRAMES, EVENTS, SUMMARY, PICTURES, CLIPS, VIDEO, ARCHIVE, REPORT)


def claim(out: Path | None) -> Path:
    """Creates and returns a run folder under `out` that no other run uses, even one that starts in the same second."""
    root = out or Path("runs")
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    dated = (root / (f"{stamp}_{n}" if n > 1 else stamp) for n in itertools.count(1))
    try:
        root.mkdir(parents=True, exist_ok=True)
        return next(folder for folder in itertools.chain([out] if out else [], dated) if _take(folder))
    except OSError as error:
        why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"Can't write results to {root}: {why}. Choose another folder with --out.") from None


def _take(folder: Path) -> bool:
    if any(any(folder.glob(pattern)) for pattern in RESULTS):
        return False
    try:
        folder.mkdir(exist_ok=True)
        (folder / FRAMES).touch(exist_ok=False)
    except FileExistsError:
        return False
    (folder / EVENTS).touch()
    return True


def runs_in(root: Path | None) -> list[Path]:
    """Returns the run folders at the `out` that a user named: that folder itself, and those directly in it."""
    return [path.parent for pattern in (SUMMARY, f"*/{SUMMARY}") for path in sorted(root.glob(pattern))] if root else []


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


def picture_file(folder: Path, name: str) -> Path | None:
    """The picture that an event of this run folder names, or None. An edited event can't name any other file."""
    inside = name.startswith(f"{PICTURES}/") and name.endswith(".jpg")
    return file_in(folder / PICTURES, name.removeprefix(f"{PICTURES}/")) if inside else None


def parts(folder: Path, name: str) -> list[Path]:
    """The files of one log, oldest first."""
    return [*sorted(folder.glob(f"{ARCHIVE}/*/{name}")), folder / name]


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of a log that may still be written, or was cut by a crash."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(orjson.JSONDecodeError):
                yield orjson.loads(line.removeprefix(BOM_UTF8))
