"""The lines of ground.jsonl: where a camera with a pose was, and the ground that it saw and examined."""

from typing import Any

from foveate.boxes import Array
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.pose import Pose
from foveate.tracking.ground import footprint

EVERY_S = 1.0
MOST_LOOKS_A_POSE = 2000


class GroundLog:
    """A line a second, or a photo. A camera that stands still adds only what is new, as it may run for months."""

    def __init__(self) -> None:
        self._lines: list[dict[str, Any]] = []
        self._open: dict[str, Any] | None = None
        self._pose: Pose | None = None
        self._looked: set[tuple[float, ...]] = set()

    def saw(self, frame: Frame, lens: Lens, stamp: dict[str, Any]) -> None:
        if frame.pose is not None and frame.pose != self._pose:
            self._pose, self._looked = frame.pose, set()
            self._line(frame, frame.pose, lens, stamp)

    def examined(self, frame: Frame, lens: Lens, stamp: dict[str, Any], xyxy: Array) -> None:
        self.saw(frame, lens, stamp)
        fresh = sorted(set(map(tuple, xyxy.tolist())) - self._looked)
        if frame.pose is not None and fresh and len(self._looked) < MOST_LOOKS_A_POSE:
            self._looked.update(fresh)
            rings = (footprint(frame.pose, frame.size, lens, rect) for rect in fresh)
            self._line(frame, frame.pose, lens, stamp)["examined"] += filter(None, rings)

    def take(self, time_s: float) -> list[dict[str, Any]]:
        """The lines that are complete at this time."""
        if self._open is not None and time_s > self._open["time"] + EVERY_S - 1e-3:
            self._lines.append(self._open)
            self._open = None
        lines, self._lines = self._lines, []
        return lines

    def _line(self, frame: Frame, pose: Pose, lens: Lens, stamp: dict[str, Any]) -> dict[str, Any]:
        self._lines = self.take(frame.time_s)
        if self._open is None:
            seen = footprint(pose, frame.size, lens, (0, 0, *frame.size))
            self._open = stamp | {"position": [pose.lon, pose.lat], "seen": seen, "examined": []}
        return self._open
