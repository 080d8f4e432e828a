"""Whether a camera is quiet. This one state decides which of its pictures are decoded, and which are stepped."""

import math
from collections.abc import Callable

from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.change import ChangeDetector

QUIET_AFTER_S = 1.95
"""A camera is quiet once nothing in its picture has changed for this long, so that tracks can begin and end. It is
just under the usual time between key frames."""
BUSY_TEST_S, QUIET_TEST_S = 0.5, 0.06
"""The least time between two tests for change, before it is quiet and once it is."""


class Activity:
    """The first part that needs to know tests the picture, and marks the frame for the later ones."""

    def __init__(self, camera: Camera, start_s: float = -math.inf) -> None:
        """It is not quiet until some time after `start_s`."""
        self.camera, self._detector = camera, ChangeDetector(camera)
        self.place: Callable[[Frame], Frame] = lambda frame: frame
        """Puts a sub stream's picture into the main stream's view, to which `mask` and `min_size` refer."""
        self.changed_s = start_s
        self.moved_s = -math.inf
        """As `changed_s`, but a new view does not count."""
        self._tested_s = -math.inf

    def configure(self, camera: Camera) -> None:
        if (camera.mask, camera.min_size) != (self.camera.mask, self.camera.min_size):
            self._detector = ChangeDetector(camera)
        self.camera = camera

    def restart(self) -> None:
        """The next picture is of a new connection, with a clock of its own."""
        self._detector = ChangeDetector(self.camera)
        self.changed_s = self.moved_s = self._tested_s = -math.inf

    def is_quiet(self, time_s: float) -> bool:
        return time_s - self.changed_s >= QUIET_AFTER_S

    def is_due(self, time_s: float) -> bool:
        """Whether a picture of this time should be tested."""
        return time_s - self._tested_s >= (QUIET_TEST_S if self.is_quiet(time_s) else BUSY_TEST_S)

    def test(self, frame: Frame) -> bool:
        """Whether this picture shows a change."""
        frame, self._tested_s = self.place(frame), frame.time_s
        known = frame.size == self._detector.size
        if changed := self._detector.changed(frame):
            self.changed_s = max(self.changed_s, frame.time_s)
            self.moved_s = self.changed_s if known else self.moved_s
        return changed

    def judge(self, frame: Frame) -> bool:
        """Whether the camera is quiet at this frame, which is tested if that is due."""
        if frame.quiet is not None:
            return frame.quiet
        if self.is_due(frame.time_s):
            self.test(frame)
        return self.is_quiet(frame.time_s)
