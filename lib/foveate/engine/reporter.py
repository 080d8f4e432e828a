"""Gathers each tick's outcomes into a `Report`, and keeps every camera's status and totals."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from foveate.attention.bids import Spending
from foveate.boxes import Size
from foveate.detection.model import Model
from foveate.engine.memory import ended
from foveate.engine.messages import Outcome
from foveate.engine.overload import RevisitMonitor
from foveate.optics.tiles import tiles
from foveate.report import CameraStatus, Event, Memory, Record, RecordBatch, Report, utc_text
from foveate.settings import Camera

_OVER = "done", "failed", "removed"


@dataclass(slots=True)
class _Entry:
    name: str
    settings: Camera
    live: bool
    revisits: RevisitMonitor = field(default_factory=RevisitMonitor)
    last: Record = field(default_factory=dict)
    """Its last record."""
    last_at: float = -math.inf
    """When that came, by `time.monotonic`."""
    reported: CameraStatus | None = None
    """Its status in the last report. The next one has the same object, unless something has changed."""


class Reporter:
    def __init__(self, model: Model, live: bool = False, memories: Mapping[str, Memory] | None = None) -> None:
        """In a `live` run, a camera whose `revisit` is not kept is warned of at once."""
        self.report = Report()
        """The next one, being filled."""
        self.cameras: dict[int, CameraStatus] = {}
        self.numbers: dict[str, int] = {}
        self._model, self._live = model, live
        self._calls = 0.0
        self._entries: dict[int, _Entry] = {}
        self._memories = dict(memories or {})
        """The latest of each camera that there has ever been, by name."""

    def add_camera(self, number: int, name: str, settings: Camera, live: bool = False) -> None:
        self.cameras[number], self.numbers[name] = CameraStatus(), number
        self._entries[number] = _Entry(name, settings, live)

    def update_camera(self, number: int, name: str, settings: Camera, live: bool) -> None:
        """Take a camera of a reloaded config. One that the run has had before goes on with its totals."""
        if number not in self.cameras:
            self.add_camera(number, name, settings, live)
        status, entry = self.cameras[number], self._entries[number]
        if status.state == "removed" or live != entry.live:
            status.state, status.reason = "connecting", None
        entry.settings, entry.live = settings, live

    def retire_camera(self, number: int) -> None:
        """Mark a camera that a reloaded config no longer has. Its totals stay in the reports."""
        self.end_visits(number)
        self.change(number, "down", "it was removed from the config")
        status = self.cameras[number]
        status.state, status.reason, status.zones = "removed", None, {}

    def remove_camera(self, number: int) -> None:
        """Forget a camera whose last report has been taken."""
        del self.cameras[number], self.numbers[self._entries.pop(number).name]

    def memory(self, name: str) -> Memory | None:
        """What a camera goes on from, if it is started again now."""
        memory, entry = self._memories.get(name), self._entries.get(self.numbers.get(name, -1))
        return memory.until(entry.last) if memory and entry and entry.last else memory

    def position(self, number: int) -> tuple[int, float]:
        """The frame number and the time at which a live camera goes on, if it is opened again now."""
        entry = self._entries[number]
        return (
            (entry.last["frame"] + 1, entry.last["time"] + time.monotonic() - entry.last_at) if entry.last else (0, 0)
        )

    def end_visits(self, number: int) -> None:
        """End what is open in the memory of a camera that nothing tracks any longer."""
        entry, status = self._entries[number], self.cameras[number]
        status.zones = {zone: {} for zone in status.zones}
        if memory := self.memory(entry.name):
            events, left = ended(memory, entry.settings)
            self.add(Outcome(events=events, memories={entry.name: left}))

    def close(self, continued: bool = False) -> None:
        """End every camera's visits. In a run that may be `continued`, only those of cameras that are over."""
        for number, status in self.cameras.items():
            if not continued or status.state in _OVER:
                self.end_visits(number)

    def take(self) -> Report:
        """All that has happened since the last call."""
        report = self.report
        # The files are the same, however the cameras are split among groups.
        report.records.sort(key=lambda record: self.numbers[record["camera"]])
        report.events.sort(key=lambda event: self.numbers[event.fields["camera"]])
        report.ground.sort(key=lambda line: self.numbers[line["camera"]])
        for number, entry in self._entries.items():
            if entry.reported is None or entry.reported != self.cameras[number]:
                entry.reported = replace(self.cameras[number])
            report.cameras[entry.name] = entry.reported
        self.report = Report(
            detector_calls=report.detector_calls, detector_seconds=report.detector_seconds, provider=report.provider
        )
        return report

    def lose(self, frames: dict[int, int]) -> None:
        """Count frames that will get no record."""
        for number, count in frames.items():
            self.cameras[number].dropped += count

    def tally(self, number: int, frames: int, decoded: int) -> None:
        """Count frames that have gone by, and those of them that were decoded."""
        own = self.cameras[number]
        self.cameras[number] = replace(
            own, source_frames=own.source_frames + frames, decoded_frames=own.decoded_frames + decoded
        )

    def change(self, number: int, state: Any, reason: str | None) -> None:
        """Set a camera's state. That is an event if the camera is live, or has failed."""
        status = self.cameras[number]
        if (before := status.state) in _OVER:
            return
        status.state, status.reason = state, reason
        if state != before and (self._entries[number].live or state == "failed"):
            kind = {"event": "up"} if state == "up" else {"event": "down", "reason": reason}
            now = {"utc": utc_text(time.time())} if state == "up" else {}
            self.report.events.append(Event(kind | self.stamp(number) | now))

    def spend(self, spending: Spending) -> None:
        for number, (looks, calls) in spending.items():
            self.cameras[number].looks += looks
            self.cameras[number].calls += calls
            self._calls += calls
        self.report.detector_calls = round(self._calls)

    def add(self, outcome: Outcome, batch: RecordBatch | None = None) -> None:
        """A live group's records come as a `batch`, and not in its outcome."""
        report = self.report
        for number, gauges in outcome.gauges.items():
            for name, value in gauges.items():
                setattr(self.cameras[number], name, value)
        for record in batch.stamps if batch else outcome.records:
            self._note(record)
        for name, frames in (batch.counts if batch else Counter(own["camera"] for own in outcome.records)).items():
            self._count(self.numbers[name], frames)
        if batch:
            report.batch.add(batch)
        for number in outcome.gauges:
            entry = self._entries[number]
            allowed_s = entry.settings.revisit + (entry.settings.min_stay or 0)  # It may wait for a key frame.
            if entry.revisits.becomes_overdue(self.cameras[number], allowed_s) and self._live:
                report.warnings.append(
                    f"{entry.name}: a place has waited longer than its `revisit` of {entry.settings.revisit:g} s. "
                    "Raise the budget, or this camera's priority, revisit or min_size."
                )
        for fields in (event.fields for event in outcome.events if event.fields["event"] in ("start", "relabel")):
            status = self.cameras[self.numbers[fields["camera"]]]
            found = Counter(status.found)
            found.update({fields["class"]: 1} | ({fields["was"]: -1} if "was" in fields else {}))
            status.found = {name: count for name, count in found.items() if count}
        report.records += outcome.records
        report.events += outcome.events
        report.ground += outcome.ground
        report.warnings += outcome.warnings
        report.memories |= outcome.memories
        self._memories |= outcome.memories
        report.previews |= outcome.previews

    def stamp(self, number: int) -> dict[str, Any]:
        """The fields that say where and when, for an event that no frame raised: those of the camera's last record."""
        entry = self._entries[number]
        stamp = {"camera": entry.name, "time": self.cameras[number].time_s}
        return stamp | ({"utc": entry.last.get("utc") or utc_text(time.time())} if entry.live else {})

    def _note(self, record: Record) -> None:
        number = self.numbers[record["camera"]]
        entry, status = self._entries[number], self.cameras[number]
        entry.last, entry.last_at = record, time.monotonic()
        if entry.live:
            entry.revisits.note_gap(status.time_s, record["time"])
            status.lag_s = max(round(time.time() - datetime.fromisoformat(record["utc"]).timestamp(), 3), 0)
        status.time_s = record["time"]

    def _count(self, number: int, frames: int) -> None:
        entry, status = self._entries[number], self.cameras[number]
        status.frames += frames
        zoom = self._model.detectable_px / (status.min_size or entry.settings.min_size)
        status.slicing_calls += frames * _slicing_calls(status.size, self._model.size, zoom) if status.size else 0


@lru_cache(256)
def _slicing_calls(size: Size, canvas: Size, zoom: float) -> int:
    """The calls that slicing takes for one frame, at the zoom that `min_size` needs: its tiles and the whole."""
    count = len(tiles(size, (canvas[0] / zoom, canvas[1] / zoom)))
    return count + (count > 1)
