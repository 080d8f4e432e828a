"""The sink that writes the run folder. A thread of its own waits for the disk."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foveate.errors import SourceError
from foveate.geo.fleet import OBJECT_EVENTS
from foveate.report import Event, Record, Report
from foveate.sinks.sink import Run, to_lines
from foveate.sources.address import is_live
from foveate.sources.clips import Span
from foveate.sources.file_clips import clip_of_files
from foveate.store import folder as disk
from foveate.store.counts import CountsFile, counted
from foveate.store.earlier import Earlier
from foveate.store.lines import later
from foveate.store.retention import Retention, period_name
from foveate.store.room import Room

WAITING_BYTES = 64 << 20
"""The limit on data that waits for the disk. Past it, a run of files waits, and a live run keeps only its events."""
HELD_EVENT_BYTES = 16 << 20
"""The lines of events.jsonl that wait for a full disk to have room again."""
PERIOD_EVENT_BYTES = 4 << 20
"""A stop reads the last period's events for the report, and must stay quick."""
AWAITED_CLIPS = 10_000
SUMMARY_EVERY_S = 2.0
PRUNE_EVERY_S = 60.0
LIVE_CLOSE_S = 2.0


@dataclass(slots=True)
class Batch:
    """One report as bytes, by path in the run folder."""

    period: str
    records: int
    events: bytes
    pictures: dict[str, bytes]
    logs: dict[str, bytes]
    clips: dict[str, bytes]
    file_clips: dict[str, tuple[Path, Span]]
    """Clips still to be copied: each one's video file, and its span there."""
    counted: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.events) + sum(map(len, (*self.pictures.values(), *self.logs.values(), *self.clips.values())))


class Store:
    def __init__(
        self,
        folder: Path,
        retention: Retention | None,
        summary: Callable[[], bytes],
        run: Run,
        earlier: Earlier | None = None,
    ) -> None:
        """Only a live run has a `retention`, and only a resumed one an `earlier` part."""
        self._folder, self._retention, self._summary, self._troubles = folder, retention, summary, run.troubles
        self._source_of = lambda camera: run.settings.cameras[camera].source if camera in run.settings.cameras else ""
        self._room, self._counts = (
            Room(folder, run.troubles),
            CountsFile(folder / disk.COUNTS, live=retention is not None),
        )
        self._awaited_clips: dict[str, str] = {}
        """The path of each live camera's clip that is still being recorded, by its alert's `uid`."""
        self._lost, self._lost_at_s = 0, 0.0
        self._started: dict[tuple[str, int], dict[str, str]] = {}
        self._origins: dict[tuple[str, str | None], dict[str, Any]] = {}
        self._video_heads: dict[str, bytes] = {}
        self._recordings: Counter[str] = Counter()
        self._period = ""
        self._begin_period()
        self._queue: deque[Batch] = deque()
        self._waiting_bytes = 0
        self._held_events = bytearray()
        self._closing = False
        self._changed = threading.Condition()
        if earlier:
            self._resume(earlier)
        self._thread = threading.Thread(target=self._run, args=(self._period,), name="store", daemon=True)
        self._thread.start()

    def filed(self, event: Event) -> Event:
        """Returns the event with the paths of its pictures and its clip."""
        fields = event.fields
        if fields["event"] == "alert":
            stem = f"{fields['camera']}/{fields['id']}-alert-{fields['uid']}"
            paths = {kind: self._path(disk.PICTURES, f"{stem}-{kind}.jpg") for kind in event.pictures}
            paths |= {"clip": self._path(disk.CLIPS, f"{stem}.mp4")} if event.clip_s and self._room.for_bulk else {}
            return replace(event, fields=fields | paths)
        if fields["event"] not in OBJECT_EVENTS:
            return event
        key = (fields["camera"], fields["id"])
        stem = self._path(disk.PICTURES, f"{fields['camera']}/{fields['id']}-{fields['event']}")
        paths = self._started.pop(key, {}) | {kind: f"{stem}-{kind}.jpg" for kind in event.pictures}
        if fields["event"] == "start":
            self._started[key] = paths
        return replace(event, fields=fields | paths)

    def write(self, report: Report) -> None:
        for record in report.records:
            if "origin" in record:
                self._note_origin(record)
        events = [e.fields | self._origins.get((e.fields["camera"], e.fields.get("origin")), {}) for e in report.events]
        logs = {disk.FRAMES: to_lines(report.records), disk.GROUND: to_lines(report.ground)}
        logs.update(self._video(camera, data) for camera, data in report.video.items())
        batch = Batch(
            self._period,
            len(report.records),
            to_lines(events),
            {event.fields[kind]: jpeg for event in report.events for kind, jpeg in event.pictures.items()},
            {name: data for name, data in logs.items() if data},
            *self._clips(report, events),
            [fields for fields in events if counted(fields)],
        )
        with self._changed:
            if not self._retention:
                while self._waiting_bytes >= WAITING_BYTES:
                    if not self._changed.wait(1) and not self._thread.is_alive():
                        raise RuntimeError("the thread that writes it has ended")
            elif self._waiting_bytes >= WAITING_BYTES:
                self._lose(batch.records, "the disk is too slow")
                batch.records, batch.logs, batch.clips = 0, {}, {}
                if self._waiting_bytes >= 2 * WAITING_BYTES:
                    return
            if size := len(batch):
                self._queue.append(batch)
                self._waiting_bytes += size
                self._period_bytes += size
                self._event_bytes += len(batch.events)
                self._changed.notify_all()
        if self._retention and (
            self._period_bytes >= self._retention.period_bytes
            or self._event_bytes >= PERIOD_EVENT_BYTES
            or time.monotonic() - self._period_began_s >= self._retention.period_s
        ):
            self._begin_period()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(LIVE_CLOSE_S if self._retention else None)
        if self._thread.is_alive() or self._queue:
            self._lose(sum(batch.records for batch in list(self._queue)), "the disk did not take the last ones")

    def _resume(self, earlier: Earlier) -> None:
        self._counts.add(earlier.events)
        for record in earlier.openings:
            if "origin" in record:
                self._note_origin(record)
        for camera in earlier.summary["cameras"]:
            while (self._folder / _video_name(camera, self._recordings[camera] + 1)).exists():
                self._recordings[camera] += 1

    def _path(self, kind: str, name: str) -> str:
        return Path(kind, self._period, name).as_posix()

    def _clips(
        self, report: Report, events: list[dict[str, Any]]
    ) -> tuple[dict[str, bytes], dict[str, tuple[Path, Span]]]:
        """Returns the clips that live cameras have finished, and those to copy from files, by path."""
        of_files = {}
        for event, fields in zip(report.events, events, strict=True):
            if event.clip_s is None or "clip" not in fields:
                continue
            if is_live(source := self._source_of(fields["camera"])):
                self._awaited_clips[fields["uid"]] = fields["clip"]
                if len(self._awaited_clips) > AWAITED_CLIPS:  # Those of a reader that died never come.
                    del self._awaited_clips[next(iter(self._awaited_clips))]
            else:
                start_s = fields.get("origin_start", 0)
                span_s = event.clip_s[0] - start_s, event.clip_s[1] - start_s
                of_files[fields["clip"]] = Path(source, fields.get("origin", "")), span_s
        made = {self._awaited_clips.pop(uid): mp4 for uid, mp4 in report.clips.items() if uid in self._awaited_clips}
        return made, of_files

    def _note_origin(self, record: Record) -> None:
        """When each file of a folder began, so that a find can be shown at its place in its own file."""
        start_s = record.get("origin_start", record["time"])
        origin = self._origins.setdefault((record["camera"], record["origin"]), {"origin_start": start_s})
        if "utc" in record and "origin_utc" not in origin:
            origin["origin_utc"] = later(record["utc"], origin["origin_start"] - record["time"])

    def _begin_period(self) -> None:
        self._period = period_name(time.time()) if self._retention else ""
        self._period_began_s, self._period_bytes, self._event_bytes = time.monotonic(), 0, 0

    def _video(self, camera: str, data: bytes) -> tuple[str, bytes]:
        """The file and its next fragments. The header is kept apart, as each rotated file needs it."""
        restarted = data[4:8] == b"ftyp"
        self._recordings[camera] += restarted
        name = _video_name(camera, self._recordings[camera])
        if restarted:
            moov = int.from_bytes(data[:4])
            end = moov + int.from_bytes(data[moov : moov + 4])
            self._video_heads[name], data = data[:end], data[end:]
        return name, data

    def _run(self, period: str) -> None:
        summary_due_s = prune_due_s = 0.0
        self._checkpoint()  # A run that is killed at once can be resumed too.
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closing, SUMMARY_EVERY_S)
                if not self._queue and self._closing:
                    break
                batch = self._queue.popleft() if self._queue else None
            now_s = time.monotonic()
            if batch and self._retention and batch.period != period:
                self._try(self._retention.rotate, period)
                period, prune_due_s = batch.period, now_s
            if self._retention and now_s >= prune_due_s:
                self._prune(self._retention, period)
                prune_due_s = now_s + PRUNE_EVERY_S
            if batch:
                self._save(batch)
                with self._changed:
                    self._waiting_bytes -= len(batch)
                    self._changed.notify_all()
            if now_s >= summary_due_s:
                summary_due_s = now_s + SUMMARY_EVERY_S
                self._checkpoint()
        self._save_events(b"")
        self._try(self._counts.save)

    def _save(self, batch: Batch) -> None:
        if self._retention:
            self._room.check(len(batch))
        for name, jpeg in batch.pictures.items() if self._room.for_pictures else ():
            self._try(self._put, name, jpeg)
        self._save_events(batch.events)
        self._counts.add(batch.counted)
        for name, data in batch.logs.items():
            wanted = self._room.for_bulk or name == disk.GROUND
            saved = wanted and self._try(disk.append, self._folder / name, data, self._video_heads.get(name, b""))
            if name == disk.FRAMES and not saved:
                self._lost += batch.records
        if self._room.for_bulk:
            self._save_clips(batch)

    def _save_clips(self, batch: Batch) -> None:
        for name, mp4 in batch.clips.items():
            self._try(self._put, name, mp4)
            if self._retention:
                self._retention.recount(Path(name).parts[1])  # A clip goes with its alert's period, which may be over.
        for name, (path, span_s) in batch.file_clips.items():
            try:
                self._try(self._put, name, clip_of_files([(path, 0.0)], span_s).mp4)
            except SourceError as error:
                self._troubles.begin(f"clips of {path}", f"{path}: {error}.")

    def _put(self, name: str, data: bytes) -> None:
        """A file appears whole or not at all, as the live page may serve it at any moment."""
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        disk.replace(self._folder / name, data)

    def _save_events(self, lines: bytes) -> None:
        if len(self._held_events) < HELD_EVENT_BYTES:
            self._held_events += lines
        if self._held_events and self._try(disk.append, self._folder / disk.EVENTS, bytes(self._held_events)):
            self._held_events.clear()

    def _checkpoint(self) -> None:
        # The last version of a file stays if this one can't be written: on Windows, whenever someone is reading it.
        with suppress(OSError):
            self._counts.save()
        with suppress(OSError):
            disk.replace(self._folder / disk.SUMMARY, self._summary())
            if "disk" in self._troubles.now and time.monotonic() - self._lost_at_s > SUMMARY_EVERY_S:
                self._troubles.end("disk", f"Results are stored again. So far {self._lost} frame records were lost.")

    def _prune(self, retention: Retention, period: str) -> None:
        try:
            retention.prune(period)
            self._troubles.end("retention", "Old results are deleted again.")
        except OSError as error:
            self._troubles.begin("retention", f"Can't delete old results in {self._folder}: {error.strerror}.")

    def _try(self, action: Callable[..., None], *arguments: object) -> bool:
        try:
            action(*arguments)
        except OSError as error:
            self._lose(0, error.strerror or str(error))
            return False
        return True

    def _lose(self, records: int, why: str) -> None:
        self._lost += records
        self._lost_at_s = time.monotonic()
        advice = "Detection and publishing go on. Make room, or set outputs.keep_gb."
        self._troubles.begin("disk", f"Can't store results in {self._folder}: {why}. {advice}", failed=True)


def _video_name(camera: str, count: int) -> str:
    return f"{disk.VIDEO}/{camera}{f'~{count}' if count > 1 else ''}.mp4"
