"""Where one camera's objects stand in a frame, as zones and lines need it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foveate.boxes import Array, Size, centres, sides

MARGIN_LENGTHS = 0.15
"""How far past an edge an object must be to count as having crossed it, as a fraction of its box's longer side.
A detector's boxes wobble by less than this, so standing on an edge raises one event and not many."""
_BELOW_ONE = 1 - 1e-9

Change = tuple[int, dict[str, Any]]
"""A track's id, and the fields of an event that are particular to its zone, line or rule."""


@dataclass(frozen=True, slots=True)
class Positions:
    """The arrays have a row for each track that is shown. Lost tracks have none, as their position is unknown."""

    time_s: float
    size: Size
    wraps: bool
    ids: list[int]
    feet: Array
    """The middle of each box's lower edge, as fractions of the frame."""
    before: Array
    """The previous `feet` of each object. In a 360° frame they are unwrapped, to lie on the near side of the seam."""
    margins_px: Array
    alive: set[int]
    """The ids of all tracks, hidden ones included."""
    confirmed: set[int]
    last_feet: dict[int, list[float]]
    """Where each track that is alive was last shown."""

    @classmethod
    def of(cls, tracks: Array, time_s: float, size: Size, wrap: int, earlier: "Positions | None") -> Self:
        """`tracks` is the tracker's table, `wrap` the lens's period in x or 0, and `earlier` the last frame's."""
        shown = tracks[tracks["shown"]]
        xyxy = shown["xyxy"]
        x = centres(xyxy)[:, 0]
        feet = np.column_stack([x % wrap if wrap else x, xyxy[:, 3]]) / size
        margins_px = MARGIN_LENGTHS * sides(xyxy).max(1)
        alive, confirmed = set(tracks["id"].tolist()), set(tracks["id"][tracks["confirmed"]].tolist())
        feet = feet.clip(1 - _BELOW_ONE, _BELOW_ONE)  # Feet below the picture stand at its lower edge.
        known = {n: place for n, place in earlier.last_feet.items() if n in alive} if earlier else {}
        now = dict(zip(shown["id"].tolist(), feet.tolist(), strict=True))
        before = np.reshape([known.get(track_id, place) for track_id, place in now.items()], (-1, 2))
        before[:, 0] += (feet - before)[:, 0].round() if wrap else 0
        return cls(time_s, size, bool(wrap), list(now), feet, before, margins_px, alive, confirmed, known | now)

    def distance_px(self, row: int, points: Array) -> float:
        """The distance from one row's feet to a polyline, whose points are fractions of the frame."""
        feet = (self.feet[row] + self.turns[:, None]) * self.size
        starts, edges = points[:-1] * self.size, np.diff(points, axis=0) * self.size
        along = ((feet - starts) * edges).sum(-1) / np.maximum((edges**2).sum(-1), 1e-12)
        return float(np.linalg.norm(starts + along.clip(0, 1)[..., None] * edges - feet, axis=-1).min())

    @property
    def turns(self) -> Array:
        """The offsets that give the same position: zero, and in a 360° frame also one width either way."""
        return np.array([[0.0, 0], [-1, 0], [1, 0]][: 3 if self.wraps else 1])
