"""Where the tracks are in a frame that is not stepped."""

import numpy as np

from foveate.boxes import Array, shifted

_STILL = np.eye(2, 3)


def predicted(tracks: Array, elapsed_s: float, ground_rate: Array | None, wrap: int) -> Array:
    """The tracks' boxes some time after their last step, if they and the ground go on as they did.

    `ground_rate` is what `rate_of` gave for that step, and `wrap` the lens's period in x, or 0.
    """
    xyxy = tracks["xyxy"] if ground_rate is None else shifted(tracks["xyxy"], _STILL + ground_rate * elapsed_s)
    xyxy = xyxy + tracks["velocity"][:, (0, 1, 0, 1)] * elapsed_s
    if wrap:
        xyxy[:, ::2] -= xyxy[:, :1] // wrap * wrap
    return xyxy


def rate_of(shift: Array | None, gap_s: float) -> Array | None:
    """The ground's movement for each second, from its 2×3 movement over a gap. None if the camera is still."""
    return None if shift is None or gap_s <= 0 else (shift - _STILL) / gap_s
