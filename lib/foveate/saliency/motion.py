"""The motion cue: what changed between two grey pictures of the same ground."""

import cv2
import numpy as np

from foveate.boxes import Array

FAINTEST = 5
"""The smallest change that counts, in grey levels. Codecs change still pictures by less than this."""
MOST_NOISE = 30
USUAL_SPREAD, MOST_GAIN = 35, 8
"""In a picture with less contrast than this standard deviation, as at dusk, a change counts for more."""
NEIGHBOURS, BLOCK = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)


def motion(before: Array, after: Array, shift: Array | None = None) -> Array:
    """How much each pixel changed beyond the picture's own noise, as uint8.

    `shift` is the camera's movement from `before` to `after`, as a 2×3 matrix, and is taken out.
    """
    if shift is None:
        change = cv2.absdiff(before, after)
    else:
        before = cv2.warpAffine(before, shift, after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        # No alignment is exact, so a change counts in full only if it is outside the range of the neighbours.
        beyond = cv2.max(
            cv2.subtract(after, cv2.dilate(before, NEIGHBOURS)), cv2.subtract(cv2.erode(before, NEIGHBOURS), after)
        )
        change = cv2.addWeighted(beyond, 0.8, cv2.absdiff(before, after), 0.2, 0)
    gain = gain_of(after)
    change = cv2.subtract(change, FAINTEST / gain + min(noise_of(change), MOST_NOISE))  # type: ignore[call-overload]
    return change if gain == 1 else cv2.convertScaleAbs(change, alpha=gain)


def gain_of(picture: Array) -> float:
    """The factor, from 1 up, that would give this picture the usual contrast."""
    return float(np.clip(USUAL_SPREAD / (_brightness(picture)[1] + 1), 1, MOST_GAIN))


def noise_of(change: Array) -> float:
    """The level of the change that is everywhere, as grain, rain and snow are: the median of each block's strongest."""
    return float(np.median(cv2.dilate(change, BLOCK)[:: len(BLOCK), :: len(BLOCK)]))


def relighting(before: Array, after: Array) -> tuple[float, float] | None:
    """The gain and offset that take `before` to the brightness of `after`, if the light has changed."""
    (mean_before, spread_before), (mean, spread) = _brightness(before), _brightness(after)
    if abs(mean - mean_before) < 2 and abs(spread - spread_before) < 2:
        return None
    gain = (spread + 1) / (spread_before + 1)
    return gain, mean - gain * mean_before


def relit(picture: Array, light: tuple[float, float] | None) -> Array:
    """The picture with the gain and offset from `relighting` applied."""
    return picture if light is None else cv2.addWeighted(picture, light[0], picture, 0, light[1])


def _brightness(picture: Array) -> tuple[float, float]:
    mean, spread = cv2.meanStdDev(picture[::4])
    return mean.item(), spread.item()
