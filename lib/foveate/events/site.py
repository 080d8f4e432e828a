"""One camera's zones, lines and alert rules, which turn its tracks into `enter`, `leave`, `cross` and `alert`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from foveate.boxes import Array
from foveate.events.alerts import Alarm
from foveate.events.crossings import Line
from foveate.events.pictures import pictures_of
from foveate.events.positions import Change, Positions
from foveate.events.zones import Zone
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.report import Event
from foveate.settings import Camera

Fields = dict[str, Any]


class SiteEvents:
    """Every method that returns events takes `stamp`: their `camera`, `time` and, if it is known, `utc`."""

    def __init__(self, camera: Camera, class_names: Sequence[str]) -> None:
        self._class_names = class_names
        self._zones: dict[str, Zone] = {}
        self._lines: dict[str, Line] = {}
        self._alarms: dict[str, Alarm] = {}
        self._shown: dict[int, tuple[int, list[float], float]] = {}
        """The frame's number, the box and the score with which each track was last shown."""
        self._classes: dict[int, str] = {}
        self._first_seen_s: dict[int, float] = {}
        self._positions: Positions | None = None
        self.configure(camera, {})

    def configure(self, camera: Camera, stamp: Fields) -> list[Event]:
        """Takes new zones, lines and rules. Those that have not changed go on; stays in other zones are cut off."""
        zones = {name: zone for name, zone in self._zones.items() if camera.zones.get(name) == zone.corners}
        lines = {name: line for name, line in self._lines.items() if camera.lines.get(name) == line.points}
        events = self._end(self._zones.keys() - zones, self._lines.keys() - lines, stamp, cut_off=True)
        self._zones = {name: zones.get(name) or Zone(name, corners) for name, corners in camera.zones.items()}
        self._lines = {name: lines.get(name) or Line(name, points) for name, points in camera.lines.items()}
        self._alarms = {name: self._alarms.get(name) or Alarm(name, rule) for name, rule in camera.alerts.items()}
        for name, alarm in self._alarms.items():
            alarm.rule = camera.alerts[name]  # A changed rule keeps its pause, and repeats no alert.
        return events

    def update(self, tracks: Array, frame: Frame, lens: Lens, stamp: Fields) -> list[Event]:
        """Returns the events of one frame. `tracks` is the tracker's table."""
        if not (self._zones or self._lines or self._alarms) or not (len(tracks) or self._shown):
            self._positions = None
            return []
        now = self._positions = Positions.of(tracks, frame.time_s, frame.size, lens.wrap, self._positions)
        self._note(tracks[tracks["shown"]], frame, lens.wrap)
        changes = [change for line in self._lines.values() for change in line.update(now)]
        changes += [change for zone in self._zones.values() for change in zone.update(now, self._classes)]
        events = [Event(self._fields(change, stamp)) for change in changes]
        for alarm in self._alarms.values():
            for change in alarm.update(now, self._zones, changes, self._first_seen_s, self._classes):
                _, box, score = self._shown[change[0]]
                fields = self._fields(change, stamp) | {"score": round(score, 4)}
                fields |= {"origin": frame.origin} if frame.origin else {}
                span_s = max(frame.time_s - alarm.rule.clip_before, 0), frame.time_s + alarm.rule.clip_after
                clip_s = span_s if alarm.rule.clip and not frame.photo else None
                events.append(Event(fields, pictures_of(frame, lens, np.array(box)), clip_s))
        for track_id in self._shown.keys() - now.alive:
            del self._shown[track_id], self._classes[track_id], self._first_seen_s[track_id]
        return events

    def close(self, stamp: Fields, cut_off: bool = True) -> list[Event]:
        """Returns the last events, for when the camera is watched no longer."""
        return self._end(set(self._zones), set(self._lines), stamp, cut_off)

    def occupants(self) -> dict[str, set[int]]:
        """The ids of the tracks now in each zone, confirmed or not."""
        return {name: set(zone.stays) for name, zone in self._zones.items()}

    def occupancy(self) -> dict[str, dict[str, int]]:
        """How many objects of each class have entered each zone and not left it."""
        return {
            name: dict(Counter(stay.entered_as for stay in zone.stays.values() if stay.entered_as))
            for name, zone in self._zones.items()
        }

    def _note(self, shown: Array, frame: Frame, wrap: int) -> None:
        width, height = frame.size
        boxes = shown["xyxy"].clip(0, (width, height, width + wrap, height)).round(1)
        columns = shown["id"].tolist(), shown["label"].tolist(), boxes.tolist(), shown["score"].tolist()
        for track_id, label, box, score in zip(*columns, strict=True):
            self._shown[track_id], self._classes[track_id] = (frame.index, box, score), self._class_names[label]
            self._first_seen_s.setdefault(track_id, frame.time_s)

    def _end(self, zones: set[str], lines: set[str], stamp: Fields, cut_off: bool) -> list[Event]:
        crossings = [change for name in sorted(lines) for change in self._lines[name].end()]
        leaves = [change for name in sorted(zones) for change in self._zones[name].end(list(self._zones[name].stays))]
        if cut_off:
            leaves = [(track_id, fields | {"cut_off": True}) for track_id, fields in leaves]
        return [Event(self._fields(change, stamp)) for change in crossings + leaves]

    def _fields(self, change: Change, stamp: Fields) -> Fields:
        track_id, own = change
        index, box, _ = self._shown[track_id]
        subject = {"id": track_id, "class": self._classes[track_id], "frame": index, "box": box}
        return {"event": own["event"], **stamp, **subject, **own}
