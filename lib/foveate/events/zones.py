"""Who enters and leaves each zone, and how long they stay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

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
    entered_as: str | None = None
    """The class in its `enter`, or None until the track is confirmed. Its `leave` has the same, so counts balance."""

    @property
    def dwell_s(self) -> float:
        return round(self.inside_s - self.entered_s, 3)


class Zone:
    """An object enters as soon as its feet are inside, and leaves once they are clearly outside or its track ends."""

    def __init__(self, name: str, corners: Sequence[tuple[float, float]]) -> None:
        self.name, self.corners = name, corners
        self.stays: dict[int, Stay] = {}
        """By track id."""
        self._ring = np.array([*corners, corners[0]], float)
        self._polygon = shapely.Polygon(self._ring)
        shapely.prepare(self._polygon)

    def update(self, now: Positions, classes: Mapping[int, str]) -> list[Change]:
        """Returns the `enter` and `leave` events of one frame. `classes` has each track's, by id."""
        inside = shapely.intersects_xy(self._polygon, now.feet).tolist()
        ended = [track_id for track_id in self.stays if track_id not in now.alive]
        for row, track_id in enumerate(now.ids):
            stay = self.stays.get(track_id)
            if inside[row]:
                stay = stay or self.stays.setdefault(track_id, Stay(now.time_s, now.time_s))
                stay.inside_s, stay.away_s = now.time_s, None
            elif stay and now.distance_px(row, self._ring) <= now.margins_px[row]:
                stay.away_s = None
            elif stay:
                stay.away_s = now.time_s if stay.away_s is None else stay.away_s
                if now.time_s - stay.away_s >= LEAVING_S - 1e-6:
                    ended.append(track_id)
        changes = self.end(ended)
        for track_id, stay in self.stays.items():
            if stay.entered_as is None and stay.away_s is None and track_id in now.confirmed:
                stay.entered_as = classes[track_id]
                changes.append((track_id, {"event": "enter", "zone": self.name}))
        return changes

    def end(self, track_ids: list[int]) -> list[Change]:
        """Ends these stays, and returns the `leave` of each one that had an `enter`."""
        stays = {track_id: self.stays.pop(track_id) for track_id in track_ids}
        return [
            (track_id, {"event": "leave", "class": stay.entered_as, "zone": self.name, "dwell": stay.dwell_s})
            for track_id, stay in stays.items()
            if stay.entered_as
        ]
