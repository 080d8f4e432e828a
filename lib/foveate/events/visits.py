"""What is known of one object from its first sighting to its end: its class, its zones and its best picture."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foveate.boxes import sides
from foveate.events.clock import Stamp
from foveate.events.pictures import CLOSE_UP_LENGTHS, CONFIRMED, TENTATIVE, Jpeg, shot_of
from foveate.events.riders import Riding
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.pose import Pose, offset_m
from foveate.report import Event, utc_text

WHOLE, TWICE_AS_LARGE, TWICE_AS_CERTAIN, NOWHERE_M = 0.6, 0.5, 0.2, 1e4
"""A picture's merit is its score, plus bonuses for a box that is not cut off, for each doubling of its length in the
source's pixels that the close-up keeps, and for each halving of `error_m`."""
SURE, BEYOND_SURE = 0.5, 0.3
"""The part of a score above the first counts only by the second, as detectors score very large objects lower."""
BETTER_BY = 0.15
"""The gain in merit for which new pictures are encoded. A tentative track needs twice as much."""
STILL_LENGTHS = 1.0
STILL_M, PARALLAX = 2.0, 0.1
"""A still object's ground position may drift by this much, plus this fraction of the distance that the camera flew."""
MOST_COUNTED = 100
"""After this many entries, exits and crossings, an object keeps its class, as a `relabel` lists them all."""
_COUNTED_FIELDS = "event", "time", "utc", "uid", "zone", "line", "direction"


@dataclass(slots=True)
class Visit:
    start_s: float
    last_s: float
    """When it was last shown. The time for which a track is lost before it ends is not part of the visit."""
    class_name: str
    """As the tracker has it now."""
    first_time: float = 0.0
    """`start_s` as the camera's `time`."""
    told_as: str | None = None
    """The class in its events so far, or None before its `start`."""
    agreed_s: float = 0.0
    """When those two were last the same."""
    counted: list[dict[str, Any]] = field(default_factory=list)
    """Its events that added to a total."""
    riding: Riding | None = None
    best: dict[str, Any] = field(default_factory=dict)
    """The fields of its best sighting."""
    pictures: dict[str, Jpeg] = field(default_factory=dict)
    """Those of that sighting, until they are sent."""
    merit: float | None = None
    score: float = 0.0
    zones: list[str] = field(default_factory=list)
    confirmed: bool = False
    earned: bool = False
    """Whether its confirmation waited only for a close look after the last answer."""
    missing: bool = False
    """It has not been seen since an outage, so if it ends now, nobody saw it go."""
    unwatched_s: float = 0.0
    """The outages since `last_s`. They become part of the visit, though of no stay, once it is seen again."""
    moved: bool = False
    """Whether it has moved in the picture, relative to the ground around it."""
    moving: bool = False
    """Whether it is moving when it is confirmed, even if it has not gone far yet."""
    ignored: bool = False
    """It has never moved, and stands in one of the camera's `ignore` boxes."""
    first: tuple[float, float, float, float] | None = None
    """The latitude and longitude of its first place on the ground, and those of the camera then."""
    strayed: bool | None = None
    """Whether it has left that place. None until it has a second ground position."""

    @property
    def still(self) -> bool:
        """Whether it has not moved. Ground positions overrule the picture, where parallax can look like movement."""
        return not (self.moved or self.moving) or self.strayed is False

    @property
    def rides(self) -> str | None:
        return self.riding.rides if self.riding else None

    @property
    def description(self) -> dict[str, Any]:
        """The fields of any of its events that say what it is."""
        return {"class": self.class_name} | ({"rides": self.rides} if self.rides else {})

    def sighted(self, fields: dict[str, Any], whole: bool, frame: Frame, lens: Lens) -> None:
        """Keep this sighting if it is the best. `whole` means that the frame's edge does not cut it."""
        self.score, self.missing, geo = max(self.score, fields["score"]), False, fields.get("geo")
        if geo and frame.pose and whole and geo["basis"] == "ground":
            self._place(geo, frame.pose)
        xyxy, style = np.array(fields["box"]), CONFIRMED if self.confirmed or frame.photo else TENTATIVE
        width, height = np.maximum(sides(xyxy) * frame.zoom, 1).tolist()
        length_px = math.sqrt(width * height) * min(style.close_up_px[1] / CLOSE_UP_LENGTHS / max(width, height), 1)
        merit = min(fields["score"], SURE + BEYOND_SURE * (fields["score"] - SURE))
        merit += WHOLE * whole + TWICE_AS_LARGE * math.log2(length_px)
        merit -= TWICE_AS_CERTAIN * math.log2(geo["error_m"] if geo else NOWHERE_M)
        if self.merit is None or merit >= self.merit + BETTER_BY * (1 if self.confirmed else 2):
            shot = shot_of(frame, lens, xyxy, style)
            self.best = fields | {"picture_box": shot.picture_box, "picture_time": round(frame.time_s, 6)}
            self.best |= {} if frame.utc_s is None else {"picture_utc": utc_text(frame.utc_s)}
            self.merit, self.pictures = merit, shot.jpegs

    def event(self, kind: str, stamp: Stamp, cut_off: bool = False) -> Event:
        """Its `start`, `end` or `sighting`, with the pictures that have not been sent."""
        fields = {"event": kind, **stamp, **self.best, **self.description, "score": self.score}
        fields |= {"zones": list(self.zones), "still": self.still, "first_time": self.first_time}
        if kind != "start":
            fields["duration"] = round(self.last_s - self.start_s, 3)
        pictures, self.pictures, self.told_as = self.pictures, {}, self.class_name
        return Event(fields | ({"cut_off": True} if cut_off else {}), pictures)

    def relabel(self, stamp: Stamp) -> Event:
        """The event that moves all that it has been counted for to its new class."""
        fields = {"event": "relabel", **stamp, "id": self.best["id"], **self.description, "was": self.told_as}
        self.told_as = self.class_name
        return Event(fields | {"counted": list(self.counted)})

    def count(self, fields: dict[str, Any]) -> None:
        """Note one of its events of zones, lines and rules."""
        if fields["event"] != "alert" and not fields.get("cut_off") and len(self.counted) < MOST_COUNTED:
            self.counted.append({name: fields[name] for name in _COUNTED_FIELDS if name in fields})

    def _place(self, geo: dict[str, Any], pose: Pose) -> None:
        if self.first is None:
            self.first = geo["lat"], geo["lon"], pose.lat, pose.lon
        elif not self.strayed:
            gone_m = math.hypot(*offset_m(*self.first[:2], geo["lat"], geo["lon"]))
            flown_m = math.hypot(*offset_m(*self.first[2:], pose.lat, pose.lon))
            self.strayed = gone_m > STILL_M + PARALLAX * flown_m
