"""Who crosses each line, and in which direction."""

from collections.abc import Sequence

import numpy as np

from foveate.boxes import Array
from foveate.events.positions import Change, Positions


class Line:
    """Tests the step between a track's consecutive visible positions, so a hidden crossing counts when it reappears.

    Steps back and forth over the line cancel out. The net crossing is raised once the object is clear of the line,
    or when its track ends.
    """

    def __init__(self, name: str, points: Sequence[tuple[float, float]]) -> None:
        self.name, self.points = name, points
        self._points = np.array(points, float)
        self._pending: dict[int, int] = {}
        """By track id: crossings to the right minus those to the left, not raised yet. No value is 0."""
        self._confirmed: set[int] = set()

    def update(self, now: Positions) -> list[Change]:
        """Returns the `cross` events of one frame."""
        net = np.sum([_crossings(now.before + turn, now.feet + turn, self._points) for turn in now.turns], 0)
        for row in np.flatnonzero(net).tolist():
            if total := self._pending.pop(now.ids[row], 0) + int(net[row]):
                self._pending[now.ids[row]] = total
        changes = self.end([track_id for track_id in self._pending if track_id not in now.alive])
        self._confirmed = now.confirmed
        rows = {track_id: now.ids.index(track_id) for track_id in self._pending if track_id in now.ids}
        clear = [track_id for track_id, row in rows.items() if now.distance_px(row, self._points) > now.margins_px[row]]
        return changes + self.end([track_id for track_id in clear if track_id in now.confirmed])

    def end(self, track_ids: list[int] | None = None) -> list[Change]:
        """Returns the crossings that these tracks, or all, have made and that were not raised yet."""
        totals = {n: self._pending.pop(n) for n in (list(self._pending) if track_ids is None else track_ids)}
        return [
            (track_id, {"event": "cross", "line": self.name, "direction": "right" if total > 0 else "left"})
            for track_id, total in totals.items()
            if track_id in self._confirmed
        ]


def _crossings(before: Array, after: Array, points: Array) -> Array:
    """For each step, its crossings of the polyline `points` to the right, minus those to the left.

    A point that lies exactly on a line counts as left of it, so no crossing is counted twice or missed.
    """
    before, after = before[:, None], after[:, None]
    sides = _is_right(points[:-1], points[1:], after).astype(int) - _is_right(points[:-1], points[1:], before)
    ends = _is_right(before, after, points)
    return (sides * (ends[:, :-1] != ends[:, 1:])).sum(1)


def _is_right(start: Array, end: Array, point: Array) -> Array:
    """Whether the point is on the right hand of someone who walks from start to end. In a picture, y points down."""
    along, out = end - start, point - start
    return along[..., 0] * out[..., 1] > along[..., 1] * out[..., 0]
