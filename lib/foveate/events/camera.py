"""Turns one camera's tracks into all its events, in order. What it must remember for that is plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foveate.boxes import Array, Boxes, centres, iou
from foveate.events import riders
from foveate.events.clock import Clock, Stamp
from foveate.events.site import Occasion, Site
from foveate.events.visits import MOST_COUNTED, STILL_LENGTHS, Visit
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.report import Event
from foveate.settings import Camera
from foveate.tracking.tracks import has_moved, lengths

RELABEL_S = 1.0
"""A new class is told once it has held for this long, or else before the object's next event."""
IGNORED_IOU = 0.5
"""A still object is the one in an `ignore` box if their boxes overlap by this much."""


@dataclass(slots=True)
class EventState:
    """Its times, and those of its parts, are the `Clock`'s."""

    clock: Clock = field(default_factory=Clock)
    visits: dict[int, Visit] = field(default_factory=dict)
    site: Site = field(default_factory=Site)
    judged_s: float = 0.0
    """The time of the last frame that could raise events."""
    origin: str | None = None
    photo: bool = False
    """Those of the last frame."""


class CameraEvents:
    """Each frame is announced with `begin`. Those that are stepped are then judged with `update`."""

    def __init__(self, camera: Camera, class_names: Sequence[str], state: EventState | None = None) -> None:
        """Call `configure` next."""
        self.state = state = state or EventState()
        self._clock, self._visits, self._site = state.clock, state.visits, state.site
        self._camera, self._class_names = camera, class_names
        self._mounts = np.array([name.casefold() in riders.MOUNTS for name in class_names], bool)
        self._riders = np.array([name.casefold() == riders.RIDER for name in class_names], bool)

    def occupancy(self) -> dict[str, dict[str, int]]:
        """The confirmed objects now in each zone, by class."""
        return self._site.occupancy(self._visits)

    def configure(self, camera: Camera) -> list[Event]:
        """Take new zones, lines and rules, between two frames."""
        if camera.ignore != self._camera.ignore:
            for visit in self._visits.values():
                visit.ignored = False
        self._camera = camera
        self._catch_up()
        return self._in_order(self._site.configure(self._occasion()), [])

    def begin(self, frame: Frame, stamp: Stamp) -> None:
        """Move the clock on to a frame, which may be the first of another run."""
        clock, self.state.origin, self.state.photo = self._clock, frame.origin, frame.photo
        gap_s = clock.gap_to(stamp)
        if clock.stamp and (moved_s := round(stamp["time"] - clock.stamp["time"] - gap_s, 6)):
            for visit in self._visits.values():
                visit.first_time = round(visit.first_time + moved_s, 6)
                visit.best["picture_time"] = round(visit.best["picture_time"] + moved_s, 6)
        if clock.advance(stamp, gap_s, self._camera.min_stay or 0):
            self._catch_up()
            for visit in self._visits.values():
                visit.missing |= visit.last_s == clock.watched_s
                visit.unwatched_s += gap_s

    def sighted(self, fields: dict[str, Any], whole: bool, confirmed: bool, frame: Frame, lens: Lens) -> None:
        """Take a detection, as an object of a record. `whole` means that the frame's edge does not cut it."""
        if (visit := self._visits.get(fields["id"])) is None:
            seen_s = self._clock.reading_at(frame.time_s)
            visit = self._visits[fields["id"]] = Visit(seen_s, seen_s, fields["class"], round(frame.time_s, 6))
        visit.confirmed |= confirmed
        visit.sighted(fields, whole, frame, lens)

    def note_earned(self, tracks: Array) -> None:
        earned = set(tracks["id"][tracks["waiting"] & ~tracks["returning"] & tracks["shown"]].tolist())
        for track_id, visit in self._visits.items():
            visit.earned = track_id in earned

    def look_for_riders(self, tracks: Array, ids: Array, found: Boxes, others: Boxes) -> None:
        """Take an answer's detections, with the ids of their tracks, and those of classes that were not asked for."""
        mounts = Boxes.join([found, others])
        mounts = mounts[self._mounts[mounts.label] & (mounts.score >= riders.MOUNT_SCORE)]
        for row in np.flatnonzero(self._riders[found.label]).tolist():
            visit, xyxy = self._visits.get(int(ids[row])), found.xyxy[row]
            if visit is None or not (len(mounts) or visit.riding):
                continue
            mount = offset = None
            if len(under := mounts[riders.seated(xyxy, mounts.xyxy)]):
                mount = self._class_names[under.label[best := under.score.argmax()]]
                offset = (centres(under.xyxy[best]) - centres(xyxy)) / lengths(xyxy)
            for travel in tracks["travel"][tracks["id"] == ids[row]]:
                if visit.riding:
                    visit.riding.sighted(travel, mount, offset)
                elif mount and offset is not None:
                    visit.riding = riders.Riding(mount, travel.tolist(), offset.tolist())

    def forget(self, track_ids: Iterable[int]) -> None:
        """Drop those of these tracks that have had no `start`, without an event."""
        for track_id in self._visits.keys() & track_ids:
            if not self._visits[track_id].told_as:
                del self._visits[track_id]

    def update(self, tracks: Array, frame: Frame, lens: Lens) -> list[Event]:
        """The events of one frame. `tracks` is the tracker's table."""
        self.state.judged_s = self._clock.watched_s
        if not (len(tracks) or self._visits or self._site.trails):
            return []
        self._follow(tracks)
        self._find_ignored(tracks, frame)
        on_site = self._site.update(tracks, frame, lens, self._occasion())
        for name, zone in self._site.zones.items():
            for track_id in zone.stays.keys() & self._visits.keys():
                if name not in (visited := self._visits[track_id].zones):
                    visited.append(name)
        alive = set(tracks["id"].tolist())
        return self._in_order(on_site, [track_id for track_id in self._visits if track_id not in alive])

    def close(self) -> list[Event]:
        """End every visit. Those objects have not left, so their events are marked as cut off, unless in a photo."""
        self._catch_up()
        for visit in self._visits.values():
            visit.confirmed |= visit.earned  # No close look can come now.
        return self._in_order(self._site.close(self._occasion()), list(self._visits), not self.state.photo)

    def _occasion(self) -> Occasion:
        return Occasion(self._camera, self._clock, self._visits, self.state.origin, self.state.photo)

    def _follow(self, tracks: Array) -> None:
        far, now_s = abs(tracks["travel"]).max(1) > STILL_LENGTHS, self._clock.watched_s
        columns = *(tracks[name] for name in ("id", "label", "confirmed", "shown", "unchanged")), far, has_moved(tracks)
        for track_id, label, confirmed, shown, unchanged, moved, moving in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            if visit := self._visits.get(track_id):
                visit.moved, visit.moving = visit.moved or moved, moving and not visit.told_as
                visit.confirmed, visit.missing = visit.confirmed or confirmed, visit.missing and not unchanged
                if shown and not visit.missing:
                    visit.start_s, visit.last_s, visit.unwatched_s = visit.start_s - visit.unwatched_s, now_s, 0.0
                visit.class_name = self._class_names[label] if len(visit.counted) < MOST_COUNTED else visit.class_name
                visit.agreed_s = now_s if visit.told_as in (None, visit.class_name) else visit.agreed_s

    def _find_ignored(self, tracks: Array, frame: Frame) -> None:
        """Once found, it stays ignored until it moves, even while a passer-by hides half of it."""
        boxes, fitting = self._camera.ignore, set()
        if boxes:
            overlaps = iou(tracks["xyxy"], np.reshape(boxes, (-1, 4)) * np.tile(frame.size, 2))
            fitting = set(tracks["id"][overlaps.max(1) >= IGNORED_IOU].tolist())
        for track_id, visit in self._visits.items():
            visit.ignored = bool(boxes) and (visit.ignored or track_id in fitting) and visit.still

    def _catch_up(self) -> None:
        """Whoever was there in the last frame that was judged is taken to have stayed through those after it."""
        judged_s, now_s = self.state.judged_s, self._clock.watched_s
        self.state.judged_s = now_s
        for visit in self._visits.values():
            visit.last_s = now_s if visit.last_s == judged_s else visit.last_s
        for stay in (stay for zone in self._site.zones.values() for stay in zone.stays.values()):
            stay.inside_s = now_s if stay.inside_s == judged_s else stay.inside_s

    def _in_order(self, on_site: list[Event], ended: list[int], cut_off: bool = False) -> list[Event]:
        """These events of zones, lines and rules, after the starts and new classes and before the ends."""
        stamp, events = self._clock.stamp, []
        eventful = {event.fields["id"] for event in on_site}.union(ended)
        for track_id, visit in self._visits.items():
            if visit.confirmed and not (visit.told_as or visit.ignored):  # even one that is already gone
                events.append(visit.event("start", stamp))
            elif visit.told_as not in (None, visit.class_name) and (
                track_id in eventful or self._clock.watched_s - visit.agreed_s >= RELABEL_S
            ):
                events.append(visit.relabel(stamp))
        for event in on_site:
            self._visits[event.fields["id"]].count(event.fields)
        ends = [self._visits.pop(track_id) for track_id in ended]
        return (
            events + on_site + [v.event("end" if v.told_as else "sighting", stamp, cut_off or v.missing) for v in ends]
        )
