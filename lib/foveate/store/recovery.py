"""Ends the visits that a killed run left open, so that every `start` has its `end` after all."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from filelock import BaseFileLock, FileLock

from foveate.engine.open_visits import OpenVisits
from foveate.report import Event
from foveate.sinks.sink import to_json, to_lines
from foveate.store import folder as disk

LOCK = ".running"
UNLOCKED_RUNNING_S = 60.0
"""A run of the first release holds no lock, but rewrites its summary more often than this."""
TAIL_BYTES = 4 << 20


def running_lock(folder: Path) -> BaseFileLock:
    """A run holds this lock while it goes on. The system frees it however the run ends."""
    return FileLock(folder / LOCK, blocking=False, thread_local=False)


def end_open_visits(folder: Path) -> list[Event]:
    """Appends the missing `leave` and `end` events to a killed run's log, marked `cut_off`, and returns them.

    It leaves alone a run that is going or was closed, and a folder that is damaged or can't be written.
    """
    with suppress(OSError, ValueError, LookupError, TypeError):  # A lock that is held raises TimeoutError.
        path = folder / disk.SUMMARY
        if not _may_have_open_visits(path):
            return []
        if not (folder / LOCK).exists() and time.time() - path.stat().st_mtime < UNLOCKED_RUNNING_S:
            return []
        with running_lock(folder):
            if not _may_have_open_visits(path):  # It has just ended, or someone else has just done this.
                return []
            summary, stat, events = orjson.loads(path.read_bytes()), path.stat(), _endings(folder)
            if events:
                drop_cut_line(folder / disk.EVENTS)
                disk.append(folder / disk.EVENTS, to_lines([event.fields for event in events]))
            disk.replace(path, to_json(summary | {"closed": True}, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # A fresh summary is the sign of a running run.
            return events
    return []


def _may_have_open_visits(summary_path: Path) -> bool:
    summary = dict(orjson.loads(summary_path.read_bytes()))
    return not (summary["finished"] or summary.get("closed"))


def _endings(folder: Path) -> list[Event]:
    visits, last = OpenVisits(), dict[str, dict[str, Any]]()

    def note_time(line: dict[str, Any]) -> None:
        if line["camera"] not in last or line["time"] > last[line["camera"]]["time"]:
            last[line["camera"]] = {name: line[name] for name in ("camera", "time", "utc") if name in line}

    for event in (event for log in disk.parts(folder, disk.EVENTS) for event in disk.read_lines(log)):
        visits.note_event(event)
        note_time(event)
    for log in disk.parts(folder, disk.FRAMES)[-2:]:
        with suppress(FileNotFoundError), log.open("rb") as file:
            file.seek(max(log.stat().st_size - TAIL_BYTES, 0))
            for line in file:
                with suppress(orjson.JSONDecodeError):  # The first and the last may be parts of lines.
                    note_time(orjson.loads(line))
    return [event for stamp in last.values() for event in visits.end(stamp)]


def drop_cut_line(log: Path) -> None:
    """Remove a log's last line if a kill cut it short, or add its newline if only that is missing."""
    with suppress(FileNotFoundError), log.open("r+b") as file:
        start = file.seek(max(log.stat().st_size - TAIL_BYTES, 0))
        tail = file.read()
        whole = tail.rfind(b"\n") + 1
        try:
            orjson.loads(tail[whole:])
            file.write(b"\n")
        except orjson.JSONDecodeError:
            file.truncate(start + whole)
