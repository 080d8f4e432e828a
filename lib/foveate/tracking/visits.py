"""Turns tracks into events: one start and one end for each confirmed object, with its zones and best picture."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array, around, centres, sides
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.report import Event

SIGHTING_SCORE = 0.25
"""A track that never scores this much is not worth a person's time."""
BETTER_BY = 0.1
STILL_LENGTHS = 1.0
MARK = 255, 214, 10
PICTURES = {"picture": (1.5, (192, 192)), "view": (5.0, (480, 272))}
"""The height of each picture in lengths of its object, and its size in pixels."""


@dataclass(slots=True)
class Visit:
    start_s: float
    best: dict[str, Any] = field(default_factory=dict)
    """The fields of its best sighting."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """Those of that sighting, until they are sent."""
    zones: set[str] = field(default_factory=set)
    started: bool = False
    moved: bool = False


class Visits:
    def __init__(self, min_score: float) -> None:
        self._least_score = min(SIGHTING_SCORE, min_score)
        self._visits: dict[int, Visit] = {}

    def improves(self, track_id: int, score: float) -> bool:
        visit = self._visits.get(track_id)
        return score >= (visit.best["score"] + BETTER_BY if visit else self._least_score)

    def sighted(self, fields: dict[str, Any], frame: Frame, lens: Lens) -> None:
        """Keep this sighting as its object's best."""
        visit = self._visits.setdefault(fields["id"], Visit(frame.time_s))
        visit.best, visit.pictures = fields, _pictures(frame, lens, np.array(fields["box"]))

    def update(self, tracks: Array, zones: dict[str, Array], now: dict[str, Any]) -> list[Event]:
        """The events of one frame. `zones` says which tracks are in each, and `now` holds the frame's own fields."""
        if not self._visits:
            return []
        rows = {track_id: row for row, track_id in enumerate(tracks["id"].tolist())}
        moved, confirmed = (abs(tracks["travel"]).max(1) > STILL_LENGTHS).tolist(), tracks["confirmed"].tolist()
        events = []
        for track_id, visit in list(self._visits.items()):
            if (row := rows.get(track_id)) is None:
                events.append(self._event("end" if visit.started else "sighting", self._visits.pop(track_id), now))
                continue
            visit.moved |= moved[row]
            visit.zones.update(name for name, inside in zones.items() if inside[row])
            if confirmed[row] and not visit.started:
                visit.started = True
                events.append(self._event("start", visit, now))
        return events

    def _event(self, kind: str, visit: Visit, now: dict[str, Any]) -> Event:
        fields = {"event": kind, **now, **visit.best, "zones": sorted(visit.zones), "still": not visit.moved}
        if kind != "start":
            fields["duration"] = round(now["time"] - visit.start_s, 3)
        event, visit.pictures = Event(fields, visit.pictures), {}
        return event


def _pictures(frame: Frame, lens: Lens, xyxy: Array) -> dict[str, bytes]:
    pictures = {}
    for name, (lengths, size) in PICTURES.items():
        wanted = np.minimum(np.divide(size, size[1]) * lengths * sides(xyxy).max(), frame.size)
        low, high = wanted / 2, frame.size - wanted / 2
        if lens.wrap:
            low[0], high[0] = -np.inf, np.inf
        rect = around(np.clip(centres(xyxy), low, high), wanted)
        extent = np.maximum(lens.extents(rect[None])[0], 1)
        width, height = np.maximum(extent * (size / extent).min(), 1).round().astype(int).tolist()
        view = lens.view(tuple(rect.tolist()), (width, height))
        picture = view.cut(frame)
        if name == "view":  # among parked cars, say which one is meant
            centre = (centres(xyxy) - rect[:2]) / wanted * (width, height)
            radius = 0.75 * lens.extents(xyxy[None]).max() * height / extent[1]
            cv2.circle(picture, centre.round().astype(int).tolist(), round(radius), MARK, 2, cv2.LINE_AA)
        pictures[name] = jpeg(picture)
    return pictures


def jpeg(rgb: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 82))[1].tobytes()
