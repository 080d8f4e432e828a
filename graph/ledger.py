"""The run's accounts. They are kept beside the outputs, so they outlive any actor."""

import math
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np

from foveate.attention.bids import Outcome
from foveate.boxes import Array, Size
from foveate.graph.plan import Plan
from foveate.optics.tiles import tiles
from foveate.report import CameraStatus, Event, Report, utc_text
from foveate.sources.feeds import News

PACE_SPAN_S = 10.0
OUTAGE_S = 2.0


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self.report = Report()
        """The next one, being filled."""
        self.cameras = [CameraStatus() for _ in plan.names]
        self.next_ids: dict[int, int] = {}
        self._plan = plan
        self._numbers = {name: number for number, name in enumerate(plan.names)}
        self._next_index: dict[int, int] = {}
        self._recorded_at: dict[int, float] = {}
        self._unrecorded: Counter[int] = Counter()
        """Frames that are with an arbiter."""
        self._overdue: set[int] = set()
        self._back_at_s: dict[int, float] = {}
        """When each camera's frames came again, after an outage."""
        self._paced, self._slow = np.zeros(3), False
        self._in_view: dict[int, dict[int, float]] = {}
        """By camera and id, when each object of the latest record was first seen."""
        self._open: dict[tuple[int, int], tuple[dict[str, Any], float]] = {}
        """By camera and id, each open visit's start event, and when its object was first seen."""

    def take(self) -> Report:
        report = self.report
        # The same files, however the cameras are split among crews.
        report.records.sort(key=lambda record: self._numbers[record["camera"]])
        report.events.sort(key=lambda event: self._numbers[event.fields["camera"]])
        report.ground.sort(key=lambda line: self._numbers[line["camera"]])
        report.cameras = {name: replace(status) for name, status in zip(self._plan.names, self.cameras, strict=True)}
        self.report = Report(
            detector_calls=report.detector_calls, detector_seconds=report.detector_seconds, provider=report.provider
        )
        return report

    def resume(self, numbers: list[int]) -> dict[int, tuple[int, float]]:
        """The index and time with which each of these cameras goes on under a new reader."""
        now = time.monotonic()
        for number in numbers:
            if self._plan.sources[number].live:
                self.change(number, "down", "the process that was reading it is being restarted")
        return {
            n: (self._next_index.get(n, 0), self.cameras[n].time_s + now - self._recorded_at.get(n, now))
            for n in numbers
        }

    def read(self, news: News) -> None:
        self.report.warnings += news.warnings
        self._next_index |= news.next_index
        self.lose(news.dropped)

    def lose(self, frames: dict[int, int]) -> None:
        for number, count in frames.items():
            self.cameras[number].dropped += count

    def hand_over(self, frames: dict[int, int]) -> None:
        self._unrecorded.update(frames)

    def change(self, number: int, state: Any, reason: str | None) -> None:
        status = self.cameras[number]
        if (before := status.state) in ("done", "failed"):
            return
        status.state, status.reason = state, reason
        if state != before and (self._plan.sources[number].live or state == "failed"):
            kind = {"event": "up"} if state == "up" else {"event": "down", "reason": reason}
            self.report.events.append(Event(kind | self._now(number)))

    def grant(self, grants: Array) -> None:
        _, call = np.unique(grants["call"], return_inverse=True)
        area = grants["size"].prod(1)
        for number, share in zip(
            grants["camera"].tolist(), (area / np.bincount(call, area)[call]).tolist(), strict=True
        ):
            self.cameras[number].looks += 1
            self.cameras[number].calls += share

    def add(self, outcome: Outcome) -> None:
        for number, gauges in outcome.gauges.items():
            status = self.cameras[number]
            for name, value in gauges.items():
                setattr(status, name, value)
        for record in outcome.records:
            number = self._numbers[record["camera"]]
            status = self.cameras[number]
            if record["time"] - status.time_s > OUTAGE_S and self._plan.sources[number].live:
                self._back_at_s[number] = record["time"]
            status.frames += 1
            status.time_s, self._recorded_at[number] = record["time"], time.monotonic()
            self._unrecorded[number] -= 1
            status.slicing_calls += self._slicing_calls(status.size, self._plan.cameras[number].min_size)
            known = self._in_view.get(number, {})
            self._in_view[number] = {
                one["id"]: known[one["id"]] if one["id"] in known else record["time"] - one["unseen"]
                for one in record["objects"]
            }
            self._used_ids(number, max(self._in_view[number], default=0))
            if self._plan.sources[number].live:
                status.lag_s = max(round(time.time() - datetime.fromisoformat(record["utc"]).timestamp(), 3), 0)
        for number in outcome.gauges:
            self._check_revisit(number)
        for event in outcome.events:
            fields = event.fields
            number = self._numbers[fields["camera"]]
            self._used_ids(number, fields["id"])
            if fields["event"] == "start":
                found = self.cameras[number].found
                self.cameras[number].found = found | {fields["class"]: found.get(fields["class"], 0) + 1}
                seen_s = self._in_view.get(number, {}).get(fields["id"], fields["time"])
                self._open[number, fields["id"]] = dict(fields), seen_s
            elif not self._open.pop((number, fields["id"]), None):
                fields["event"] = "sighting"  # Its start, if it had one, was in a reply that a stop cut short.
        self.report.records += outcome.records
        self.report.events += outcome.events
        self.report.ground += outcome.ground
        self.report.warnings += outcome.warnings
        self.report.previews |= outcome.previews

    def end_visits(self, numbers: list[int], frames_lost: bool = True) -> None:
        """End what these cameras' arbiter began and can no longer end itself."""
        for number in numbers:
            self.cameras[number].dropped += self._unrecorded.pop(number, 0) * frames_lost
            self.cameras[number].zones = {zone: {} for zone in self.cameras[number].zones}
        for key in [key for key in self._open if key[0] in numbers]:
            (start, seen_s), now = self._open.pop(key), self._now(key[0])
            duration = round(now["time"] - seen_s, 3)
            self.report.events.append(Event(start | now | {"event": "end", "duration": duration}))

    def check_pace(self, time_s: float, detectors: int) -> None:
        """Say so, once for each spell, when the detectors are too slow to spend the budget."""
        now = np.array([time_s, self.report.detector_calls, self.report.detector_seconds])
        span_s, calls, busy_s = now - self._paced
        if span_s < PACE_SPAN_S or not (budget := self._plan.settings.budget):
            return
        slow = busy_s > 0.6 * span_s * detectors and calls < 0.8 * budget * span_s
        if slow and not self._slow:
            self.report.warnings.append(
                f"The detector is overloaded: it makes {calls / span_s:.1f} calls a second of the budget's {budget:g}. "
                "Cameras of higher priority come first. A GPU or a smaller model makes more."
            )
        self._paced, self._slow = now, slow

    def _check_revisit(self, number: int) -> None:
        status, revisit_s = self.cameras[number], self._plan.cameras[number].revisit
        # The budget is not to blame for the time in which a camera gave nothing.
        waited_s = min(status.oldest_unexamined_s, round(status.time_s - self._back_at_s.get(number, -math.inf), 2))
        status.longest_unexamined_s = max(status.longest_unexamined_s, waited_s)
        if waited_s <= revisit_s / 2:
            self._overdue.discard(number)
        elif waited_s > revisit_s + 1 and number not in self._overdue and self._plan.live:
            self._overdue.add(number)
            self.report.warnings.append(
                f"{self._plan.names[number]}: a place has waited longer than its `revisit` of {revisit_s:g} s. "
                "Raise the budget, or this camera's priority, revisit or min_size."
            )

    def _used_ids(self, number: int, highest: int) -> None:
        self.next_ids[number] = max(self.next_ids.get(number, 1), highest + 1)

    def _now(self, number: int) -> dict[str, Any]:
        now = {"camera": self._plan.names[number], "time": self.cameras[number].time_s}
        return now | ({"utc": utc_text(time.time())} if self._plan.sources[number].live else {})

    def _slicing_calls(self, size: Size | None, min_size: float) -> int:
        return _slices(size, self._plan.model.size, self._plan.model.detectable_px / min_size)


@lru_cache(256)
def _slices(size: Size, canvas: Size, scale: float) -> int:
    """The calls that slicing takes for one frame, at the zoom that `min_size` needs: its tiles and the whole."""
    count = len(tiles(size, (canvas[0] / scale, canvas[1] / scale)))
    return count + (count > 1)
