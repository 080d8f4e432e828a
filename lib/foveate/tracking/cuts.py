"""Tells a cut to an unrelated recording from darkness, glare, or something large that passes the lens."""

import cv2

from foveate.boxes import Array
from foveate.frame import Frame

THUMBNAIL = 32, 18
RELATED = 0.3
"""The least correlation between two thumbnails of one view."""
BLANK = 5
"""Grey levels. A thumbnail with a lower standard deviation, such as a black one, decides nothing."""


class CutDetector:
    def __init__(self) -> None:
        self._last: Array | None = None
        """The thumbnail of the last frame that was not blank."""
        self._unlinked = False

    def is_cut(self, frame: Frame, new_view: bool, blind: bool) -> bool:
        """Whether this frame shows another place than the last one that showed anything.

        `new_view` says that the camera's movement could not be followed into it, and `blind` that it is
        mostly dark or washed out.
        """
        self._unlinked |= new_view
        sampled = cv2.resize(frame.luma, (3 * THUMBNAIL[0], 3 * THUMBNAIL[1]), interpolation=cv2.INTER_NEAREST)
        now = cv2.resize(sampled, THUMBNAIL, interpolation=cv2.INTER_AREA)
        if blind or cv2.meanStdDev(now)[1].item() < BLANK:
            return False
        last, unlinked, self._last, self._unlinked = self._last, self._unlinked, now, False
        return unlinked and last is not None and cv2.matchTemplate(last, now, cv2.TM_CCOEFF_NORMED).item() < RELATED
