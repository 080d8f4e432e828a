"""Turns tracks into events: one start and one end for each confirmed object, with its zones and best picture."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foveate.boxes import Array
from foveate.events.pictures import pictures_of
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.pose import Pose, offset_m
from foveate.report import Event, utc_text
from foveate.tracking.tracks import has_moved

BETTER_BY, WHOLE, TWICE_AS_CERTAIN, NOWHERE_M = 0.1, 0.3, 0.2, 1e4
"""A picture's merit is its score, plus bonuses for a box that is not cut off and for each halving of `error_m`."""
STILL_LENGTHS = 1.0
STILL_M, PARALLAX = 2.0, 0.1
"""A still object's ground position may drift by this much, plus this fraction of the distance that the camera flew."""


@dataclass(slots=True)
class Visit:
    start_s: float
    last_s: float
    """When it was last shown. The time for which a track is lost before it ends is not part of the visit."""
    best: dict[str, Any] = field(default_factory=dict)
    """The fields of its best sighting."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """The JPEGs of that sighting, until they are sent."""
    merit: float = -math.inf
    score: float = 0.0
    zones: set[str] = field(default_factory=set)
    confirmed: bool = False
    started: bool = False
    moved: bool = False
    """Whether it has moved in the picture, relative to the ground around it."""
    moving: bool = False
    """Whether it is moving when it is confirmed, even if it has not gone far yet."""
    first: tuple[dict[str, Any], Pose] | None = None
    """Its first place on the ground, and the camera's pose then."""
    strayed: bool | None = None
    """Whether it has left that place. None until it has a second ground position."""

    def place(self, geo: dict[str, Any], pose: Pose) -> None:
        if self.first is None:
            self.first = geo, pose
        elif not self.strayed:
            start, camera = self.first
            gone_m = math.hypot(*offset_m(start["lat"], start["lon"], geo["lat"], geo["lon"]))
            flown_m = math.hypot(*offset_m(camera.lat, camera.lon, pose.lat, pose.lon))
            self.strayed = gone_m > STILL_M + PARALLAX * flown_m

    @property
    def still(self) -> bool:
        """Whether it has not moved. Ground positions overrule the picture, where parallax can look like movement."""
        return not (self.moved or self.moving) or self.strayed is False


class Visits:
    def __init__(self) -> None:
        self._visits: dict[int, Visit] = {}

    def sighted(self, fields: dict[str, Any], whole: bool, frame: Frame, lens: Lens) -> None:
        """Keep this sighting if it is its object's best. `whole` means that the frame's edge does not cut it."""
        if (visit := self._visits.get(fields["id"])) is None:
            visit = self._visits[fields["id"]] = Visit(frame.time_s, frame.time_s)
        visit.score, geo = max(visit.score, fields["score"]), fields.get("geo")
        if geo and frame.pose and whole and geo["basis"] == "ground":
            visit.place(geo, frame.pose)
        merit = fields["score"] + WHOLE * whole - TWICE_AS_CERTAIN * math.log2(geo["error_m"] if geo else NOWHERE_M)
        if merit >= visit.merit + BETTER_BY:
            visit.best, visit.merit = fields | {"picture_time": round(frame.time_s, 6)}, merit
            visit.best |= {} if frame.utc_s is None else {"picture_utc": utc_text(frame.utc_s)}
            visit.pictures = pictures_of(frame, lens, np.array(fields["box"]))

    def forget(self, track_ids: list[int]) -> None:
        """Drop these tentative tracks without an event, as they turned out to be objects that are already tracked."""
        for track_id in track_ids:
            self._visits.pop(track_id, None)

    def confirm(self, track_ids: list[int]) -> None:
        for track_id in self._visits.keys() & track_ids:
            self._visits[track_id].confirmed = True

    def update(
        self, tracks: Array, zones: dict[str, set[int]], now: dict[str, Any], cut_off: bool = False
    ) -> list[Event]:
        """The events of one frame. `zones` has the ids of the tracks in each, and `now` holds the frame's own fields.

        With `cut_off`, the missing tracks ended because tracking stopped, not because the objects left.
        """
        if not self._visits:
            return []
        rows = {track_id: row for row, track_id in enumerate(tracks["id"].tolist())}
        far = abs(tracks["travel"]).max(1) > STILL_LENGTHS
        moved, moving, shown, events = far.tolist(), has_moved(tracks).tolist(), tracks["shown"].tolist(), []
        for track_id, visit in list(self._visits.items()):
            if (row := rows.get(track_id)) is not None:
                visit.moved, visit.moving = visit.moved or moved[row], moving[row] and not visit.started
                visit.confirmed |= bool(tracks["confirmed"][row])
                visit.last_s = now["time"] if shown[row] else visit.last_s
                visit.zones.update(name for name, inside in zones.items() if track_id in inside)
            if visit.confirmed and not visit.started:  # even one that is already gone
                visit.started = True
                events.append(self._event("start", visit, now))
            if row is None:
                events.append(self._event("end" if visit.started else "sighting", self._visits.pop(track_id), now))
                events[-1].fields.update({"cut_off": True} if cut_off else {})
        return events

    def _event(self, kind: str, visit: Visit, now: dict[str, Any]) -> Event:
        fields = {"event": kind, **now, **visit.best, "score": visit.score}
        fields |= {"zones": sorted(visit.zones), "still": visit.still}
        if kind != "start":
            fields["duration"] = round(visit.last_s - visit.start_s, 3)
        event, visit.pictures = Event(fields, visit.pictures), {}
        return event
