"""Who crosses each line, and in which direction."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from foveate.events.pictures import Shot
from foveate.events.positions import Positions

SETTLING_S = 1.5
"""An object that stops just past a line has crossed it once it has stayed on that side for this long."""


@dataclass(slots=True)
class Crossing:
    """One that has not been raised yet."""

    net: int
    """Steps over the line to the right, minus those to the left. It is never 0."""
    since_s: float
    shot: Shot | None = None
    """Taken at the step, for an alert: the object or the frame may be gone when it is raised."""

    @property
    def direction(self) -> Literal["left", "right"]:
        return "right" if self.net > 0 else "left"


@dataclass(slots=True)
class Line:
    """Tests the step between a track's consecutive places, so a hidden crossing counts when the object reappears.

    Steps back and forth over the line cancel out. The net crossing is raised once the object is clear of the line or
    has settled beyond it, or when its track ends.
    """

    points: list[tuple[float, float]]
    pending: dict[int, Crossing] = field(default_factory=dict)
    """By track id."""
    straddling: set[int] = field(default_factory=set)
    """The tracks that were counted on settling, and still stand so near the line that only a clear step back counts."""

    def update(self, now: Positions, shoot: Callable[[int, str], Shot | None]) -> list[int]:
        """Takes one frame's steps, and returns the tracks whose crossing is due. `shoot` gets an id and a direction."""
        points = np.array(self.points)
        for track_id, cuts in now.crossings(points).items():
            earlier = self.pending.pop(track_id, None)
            if net := int(cuts.sum()) + (earlier.net if earlier else 0):
                crossing = self.pending[track_id] = Crossing(net, now.time_s)
                crossing.shot = shoot(track_id, crossing.direction)
        near = (self.pending.keys() | self.straddling) & now.rows.keys() & now.confirmed
        clear = {track_id for track_id in near if now.is_clear_of(now.rows[track_id], points)}
        waited = {
            track_id for track_id, crossing in self.pending.items() if now.time_s - crossing.since_s >= SETTLING_S
        }
        settled = (waited & now.confirmed) - self.straddling
        self.straddling = ((self.straddling | settled) & now.alive) - clear
        return [n for n in self.pending if n in clear or n in settled or n not in now.alive]

    def take(self, track_ids: Iterable[int]) -> dict[int, Crossing]:
        return {track_id: self.pending.pop(track_id) for track_id in list(track_ids)}
