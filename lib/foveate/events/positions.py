"""Where one camera's objects stand in a frame, and the step that took each there, as zones and lines need it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foveate.boxes import Array, Size, centres, sides
from foveate.tracking.legs import feet_y
from foveate.tracking.tracks import IN_VIEW, has_moved

MARGIN_LENGTHS = 0.15
"""How far past an edge an object must be to count as having crossed it, as a fraction of its box's longer side.
A detector's boxes wobble by less than this, so standing on an edge raises one event and not many."""
ARRIVAL_LENGTHS, ARRIVAL_S = 1.0, 0.3
"""An object is found only when most of it is in view, and a look takes a moment. So one that is first seen within so
many lengths and seconds of the frame's edge, going away from it, came in over that edge."""
HEADING_LENGTHS = 0.5
"""How far it must go for its direction to be known."""
_INSIDE = 1e-9

Change = tuple[int, dict[str, Any]]
"""A track's id, and the fields of an event that are particular to its zone, line or rule."""


@dataclass(slots=True)
class Trail:
    """What is kept of a track from the frame in which it was last placed."""

    first_s: float
    """When it was first placed."""
    first_feet: list[float] | None
    """Where that was, until it has gone far enough to tell where it came from."""
    feet: list[float]
    shown: bool = True
    frame: int = 0
    box: tuple[float, ...] = ()
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class Positions:
    """The arrays have a row for each track that is *placed*: shown, or just gone out of view. Lost ones have none."""

    time_s: float
    size: Size
    wraps: bool
    rows: dict[int, int]
    """By track id."""
    feet: Array
    """Where each stands, as fractions of the frame."""
    before: Array
    """The previous `feet` of each object. In a 360° frame they are unwrapped, to lie on the near side of the seam."""
    margins_px: Array
    arrivals: dict[int, Array]
    """By id, for tracks now known to have come in over the frame's edge: the step from there to their first place."""
    alive: set[int]
    """The ids of all tracks, hidden ones included."""
    confirmed: set[int]

    @classmethod
    def of(cls, tracks: Array, trails: dict[int, Trail], time_s: float, size: Size, wrap: int, index: int) -> Self:
        """Also brings `trails` up to date. `wrap` is the lens's period in x or 0, and `index` the frame's number."""
        ids = tracks["id"].tolist()
        was_shown = np.array([n in trails and trails[n].shown for n in ids], bool)
        for n in tracks["id"][was_shown & ~tracks["shown"]].tolist():
            trails[n].shown = False
        # A fast object is gone before it has been shown near the edge, so its step out of view counts too.
        placed = tracks[tracks["shown"] | (was_shown & (tracks["in_view"] <= IN_VIEW))]
        rows = {n: row for row, n in enumerate(placed["id"].tolist())}
        feet, lengths_px = feet_of(placed, size, wrap), sides(placed["xyxy"]).max(1)
        boxes = placed["xyxy"].clip(0, (*size, size[0] + wrap, size[1])).round(1)
        before, arrivals = feet.copy(), {}
        columns = feet.tolist(), placed["shown"].tolist(), boxes.tolist(), placed["score"].tolist()
        for (n, row), place, shown, box, score in zip(rows.items(), *columns, strict=True):
            trail = trails.setdefault(n, Trail(time_s, None if wrap else place, place))
            before[row], trail.feet, trail.shown = trail.feet, place, shown
            if shown:
                trail.frame, trail.box, trail.score = index, tuple(box), score
        for row in np.flatnonzero(has_moved(placed)).tolist():
            trail = trails[n := int(placed["id"][row])]
            if (first := trail.first_feet) and np.hypot(*(feet[row] - first) * size) > HEADING_LENGTHS * lengths_px[
                row
            ]:
                if (edge := _entry(trail, time_s, lengths_px[row], size)) is not None:
                    arrivals[n] = np.array([edge, first])
                trail.first_feet = None
        before[:, 0] += (feet - before)[:, 0].round() if wrap else 0
        margins_px = MARGIN_LENGTHS * lengths_px * placed["shown"]  # One that has left the view does not wobble back.
        confirmed = set(tracks["id"][tracks["confirmed"]].tolist())
        return cls(time_s, size, bool(wrap), rows, feet, before, margins_px, arrivals, set(ids), confirmed)

    def is_clear_of(self, row: int, points: Array) -> bool:
        """Whether one row's feet are further than its margin from a polyline, given in fractions of the frame."""
        feet = (self.feet[row] + self.turns[:, None]) * self.size
        starts, edges = points[:-1] * self.size, np.diff(points, axis=0) * self.size
        along = ((feet - starts) * edges).sum(-1) / np.maximum((edges**2).sum(-1), 1e-12)
        distances_px = np.linalg.norm(starts + along.clip(0, 1)[..., None] * edges - feet, axis=-1)
        return bool(distances_px.min() > self.margins_px[row])

    def crossings(self, points: Array) -> dict[int, Array]:
        """The `_cuts` of each track whose step met a polyline, by id."""
        cuts = np.sum([_cuts(self.before + turn, self.feet + turn, points) for turn in self.turns], 0)
        found = {n: cuts[row] for n, row in self.rows.items() if cuts[row].any()} if cuts.any() else {}
        for n, (edge, first) in self.arrivals.items():
            if (own := _cuts(edge[None], first[None], points)[0]).any():
                found[n] = found.get(n, 0) + own
        return found

    @property
    def turns(self) -> Array:
        """The offsets that give the same position: zero, and in a 360° frame also one width either way."""
        return np.array([[0.0, 0], [-1, 0], [1, 0]][: 3 if self.wraps else 1])


def feet_of(tracks: Array, size: Size, wrap: int) -> Array:
    """Where each track stands, as fractions of the frame. Feet beyond the picture stand at its edge."""
    x = centres(tracks["xyxy"])[:, 0]
    return (np.column_stack([x % wrap if wrap else x, feet_y(tracks)]) / size).clip(_INSIDE, 1 - _INSIDE)


def _entry(trail: Trail, time_s: float, length_px: float, size: Size) -> Array | None:
    """Where its path, followed backwards, meets the frame's edge. None if it was first seen too far from there."""
    first, taken_s = np.array(trail.first_feet), time_s - trail.first_s
    step = trail.feet - first
    steps_back = (np.where(step > 0, first, 1 - first) / np.maximum(abs(step), _INSIDE)).min()
    near = steps_back * taken_s <= ARRIVAL_S + ARRIVAL_LENGTHS * taken_s * length_px / np.hypot(*step * size)
    # The clock starts at 0 with the camera. What was in view by then did not arrive while it was watched.
    return (
        (first - steps_back * step).clip(_INSIDE, 1 - _INSIDE)
        if near and steps_back * taken_s < trail.first_s
        else None
    )


def _cuts(before: Array, after: Array, points: Array) -> Array:
    """For each step and each segment of the polyline `points`: 1 if it passes to the right, -1 to the left, or 0.

    A point that lies exactly on a line counts as left of it, so no crossing is counted twice or missed.
    """
    before, after = before[:, None], after[:, None]
    sides = _is_right(points[:-1], points[1:], after).astype(int) - _is_right(points[:-1], points[1:], before)
    ends = _is_right(before, after, points)
    return sides * (ends[:, :-1] != ends[:, 1:])


def _is_right(start: Array, end: Array, point: Array) -> Array:
    """Whether the point is on the right hand of someone who walks from start to end. In a picture, y points down."""
    along, out = end - start, point - start
    return along[..., 0] * out[..., 1] > along[..., 1] * out[..., 0]
