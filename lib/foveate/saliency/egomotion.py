"""The camera's own movement, from corners followed between thumbnails."""

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.saliency.motion import FAINTEST, relighting, relit

CORNERS = 80
FEWEST = 8
STILL_PX = 0.15
LEAST_SPREAD = 0.4
"""The share of the view's longer side that corners must span to show that a camera moves."""
RENEW_S = 5.0
LONGEST_SIDE = 400
"""A larger thumbnail is halved."""
UNMOVED_SHARE = 0.6
"""The camera has not moved if this share of the corners differ by under this share of `FAINTEST`."""
STAYING, STAYING_IF_STILL = 0.4, 0.15
"""Where this share of the corners stay, the others are a crowd or a lorry. Fewer will do if the camera was still."""
LEAST_AGREEING = 0.25
"""If a smaller share of the corners agree on one movement, this is another view."""
LIGHT_SPAN = 15, 15
"""In pixels. What varies more slowly than this is taken to be light, and not the ground."""


class Egomotion:
    """Compares each thumbnail with an anchor, not with the last one, so that a slow drift adds up and is seen."""

    def __init__(self, grey: Array, time_s: float, mobile: bool) -> None:
        """`mobile` says that the camera is known to move. Otherwise it is, once it has been seen to."""
        self._mobile = mobile
        self._halved = max(grey.shape) > LONGEST_SIDE
        self._last = np.eye(2, 3)
        self._anchor_at(self._small(grey), time_s)

    def step(self, grey: Array, time_s: float) -> tuple[Array | None, bool]:
        """The 2×3 movement of the ground in pixels (None if still), and whether this is another view altogether."""
        grey = self._small(grey)
        shift, lost = (None, False) if self._unmoved(self._anchor, grey) else self._measure(grey)
        self._last = np.eye(2, 3) if shift is None else shift
        if shift is not None or lost or time_s - self._anchor_s > RENEW_S or len(self._corners) < FEWEST:
            self._anchor_at(grey, time_s)
        return (shift if shift is None or not self._halved else rescaled(shift, np.array([2.0, 2.0]))), lost

    def _small(self, grey: Array) -> Array:
        return cv2.resize(grey, None, fx=0.5, fy=0.5) if self._halved and min(grey.shape) > 1 else grey

    def _anchor_at(self, grey: Array, time_s: float) -> None:
        corners = cv2.goodFeaturesToTrack(grey, CORNERS, 0.01, max(grey.shape) / 20)
        self._anchor, self._anchor_s = grey, time_s
        self._corners = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        self._at_corners = tuple(self._corners.astype(int).T[::-1])

    def _unmoved(self, anchor: Array, grey: Array) -> bool:
        change = anchor[self._at_corners].astype(int) - grey[self._at_corners]
        return len(change) < FEWEST or int(
            np.count_nonzero(abs(change) < FAINTEST * UNMOVED_SHARE)
        ) > UNMOVED_SHARE * len(change)

    def _measure(self, grey: Array) -> tuple[Array | None, bool]:
        was_still = (self._last == np.eye(2, 3)).all()
        enough = max((STAYING_IF_STILL if was_still else STAYING) * len(self._corners), 3)
        start, end = self._followed(relit(self._anchor, relighting(self._anchor, grey)), grey)
        if _staying(start, end) > enough:
            return None, False
        # A band of light that sweeps over the view draws the corners along, but not those of the evenly lit pictures.
        if was_still and _staying(*self._followed(_evenly_lit(self._anchor), _evenly_lit(grey))) > enough:
            return None, False
        if len(start) < FEWEST:
            return None, True
        shift, agree = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=1.0)
        if shift is None or agree.sum() < max(FEWEST / 2, LEAST_AGREEING * len(self._corners)):
            return None, True
        # In rain or snow the corners scatter, and a movement that is smaller than their scatter is chance.
        fitted = start @ shift[:, :2].T + shift[:, 2]
        if abs(fitted - start).max() < max(STILL_PX, np.median(abs(fitted - end).max(1))):
            return None, False
        # Before a blank wall or at night, all the corners may be those of one object.
        self._mobile |= np.ptp(start[agree.ravel() > 0], axis=0).max() > LEAST_SPREAD * max(grey.shape)
        if not self._mobile:
            return None, False
        return shift, False

    def _followed(self, anchor: Array, grey: Array) -> tuple[Array, Array]:
        """The corners that were found again, in both pictures."""
        guess = cv2.transform(self._corners[None], self._last)[0]
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            anchor, grey, self._corners, guess, winSize=(11, 11), maxLevel=3, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        return self._corners[found.ravel() > 0], moved[found.ravel() > 0]


def _staying(start: Array, end: Array) -> int:
    return int(np.count_nonzero(abs(end - start).max(1, initial=0) < STILL_PX))


def _evenly_lit(grey: Array) -> Array:
    """Each pixel relative to its surroundings."""
    return cv2.divide(grey, cv2.max(cv2.blur(grey, LIGHT_SPAN), 1), scale=128)


def rescaled(shift: Array, factor_xy: Array) -> Array:
    """A movement of pixel centres, for a picture that is `factor_xy` times as large."""
    enlarge = np.array(
        [[factor_xy[0], 0, (factor_xy[0] - 1) / 2], [0, factor_xy[1], (factor_xy[1] - 1) / 2], [0, 0, 1]]
    )
    return enlarge[:2, :2] @ shift @ np.linalg.inv(enlarge) + enlarge[:2] * (0, 0, 1)
