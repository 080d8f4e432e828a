"""Who enters and leaves each zone, and how long they stay."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from foveate.boxes import Array
from foveate.events.positions import Change, Positions

LEAVING_S = 0.3
"""An object must stay outside for this long. One bad box, such as the upper half of a person, is no exit."""


@dataclass(slots=True)
class Stay:
    entered_s: float
    inside_s: float
    """When it was last seen inside."""
    away_s: float | None = None
    """Since when it has been outside by more than its margin."""
    announced: bool = False
    """Whether it has had its `enter`, which waits for the track to be confirmed."""

    @property
    def dwell_s(self) -> float:
        return round(self.inside_s - self.entered_s, 3)


@dataclass
class Zone:
    """An object enters once its step touches the zone, and leaves once it is clearly outside or its track ends."""

    corners: list[tuple[float, float]]
    stays: dict[int, Stay] = field(default_factory=dict)
    """By track id."""

    @cached_property
    def _ring(self) -> Array:
        return np.array([*self.corners, self.corners[0]], float)

    @cached_property
    def _polygon(self) -> shapely.Polygon:
        shapely.prepare(polygon := shapely.Polygon(self._ring))
        return polygon

    def holds(self, feet: Array) -> list[bool]:
        return shapely.intersects_xy(self._polygon, feet).tolist()

    def update(self, now: Positions, counted: set[int]) -> list[Change]:
        """Returns one frame's `enter` and `leave` events. Only the tracks in `counted` can have an `enter`."""
        inside, passed = self.holds(now.feet), now.crossings(self._ring)
        ended = [track_id for track_id in self.stays if track_id not in now.alive]
        for track_id, row in now.rows.items():
            if track_id not in self.stays and (inside[row] or track_id in passed):  # A fast object jumps a thin zone.
                self.stays[track_id] = Stay(now.time_s, now.time_s)
            if (stay := self.stays.get(track_id)) is None:
                continue
            if inside[row]:
                stay.inside_s, stay.away_s = now.time_s, None
            elif not now.is_clear_of(row, self._ring):
                stay.away_s = None
            elif stay.away_s is None:
                stay.away_s = now.time_s
            elif round(now.time_s - stay.away_s, 6) >= LEAVING_S and (
                stay.announced or track_id in now.confirmed - counted
            ):
                ended.append(track_id)
        changes = self.end(ended)
        for track_id, stay in self.stays.items():
            if not stay.announced and track_id in counted:
                stay.announced = True
                changes.append((track_id, {"event": "enter"}))
        return changes

    def end(self, track_ids: Iterable[int]) -> list[Change]:
        """Ends these stays, and returns the `leave` of each one that had an `enter`."""
        stays = {track_id: self.stays.pop(track_id) for track_id in list(track_ids)}
        return [(n, {"event": "leave", "dwell": stay.dwell_s}) for n, stay in stays.items() if stay.announced]
