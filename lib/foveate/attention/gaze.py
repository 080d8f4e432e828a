"""Where the fovea goes next: the thesis's MSPRT over five regions, with inhibition of return (6.2.4).

Evidence and inhibition are kept as maps, so that regions may change from frame to frame without losing either.
Points are (x, y) cells of those maps.
"""

from collections import deque
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from foveate.attention.msprt import surprisals
from foveate.boxes import Array
from foveate.optics.rays import RayLens, rotation

Cell = tuple[int, int]
Regions = Callable[[Array, Cell], Array]
"""Takes the evidence and the present fovea, and returns the regions' masks as (region, row, column)."""

WINDOW_FRAMES = 25
RECOVERY_FRAMES = 10
INHIBITED = 0.5
THRESHOLD = 1.2
"""Θ, a posterior of 0.3. The thesis gives none; five equal regions stand at log 5 = 1.61."""
PEAK_REACH = 1 / 8
"""From a peak to the edge of its region, as a share of the map's longer side."""
SPHERE_REGION_DEG = (114, 57)
SPHERE_OFFSETS_DEG = ((0, 0), (-108, 0), (108, 0), (0, 72), (0, -72))
"""Yaw and pitch from the fovea: 0.3 of the frame's width, and 0.4 of its height."""


def winner_take_all(saliency: Array) -> Cell:
    """The (x, y) of the most salient point. This is the baseline, which has no memory of earlier frames."""
    row, column = divmod(int(saliency.argmax()), saliency.shape[1])
    return column, row


def peak_regions(saliency: Array, fovea: Cell = (0, 0), count: int = 5) -> Array:
    """Squares about the strongest peaks, strongest first. No two share a cell."""
    reach = max(round(PEAK_REACH * max(saliency.shape)), 1)
    masks, free = np.zeros((count, *saliency.shape), bool), np.ones(saliency.shape, bool)
    for mask in masks:
        x, y = winner_take_all(np.where(free, saliency, -1))
        square = np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        mask[square], free[square] = free[square], False
    return masks


def sphere_regions(lens: RayLens, cells_xy: Array) -> Regions:
    """The regions of 6.2.6: at the fovea, left, right, above and below. `cells_xy` is each cell's frame pixel."""
    rays, bearings = (lens.rays(cells_xy) @ lens.mount).astype(np.float32), lens.bearings(cells_xy)
    half_width, half_height = np.tan(np.radians(SPHERE_REGION_DEG) / 2).tolist()

    @lru_cache(1)
    def about(fovea: Cell) -> Array:
        aims = bearings[fovea[::-1]] + SPHERE_OFFSETS_DEG
        axes = np.array([rotation(yaw, np.clip(pitch, -90, 90)) for yaw, pitch in aims], np.float32)
        right, down, forward = np.tensordot(axes, rays, (2, 2)).swapaxes(0, 1)
        return (abs(right) < half_width * forward) & (abs(down) < half_height * forward)

    return lambda _, fovea: about(fovea)


class Gaze:
    """Call `add` for each frame. When `decide` gives a choice and the fovea can go there, call `fixate`.

    With `window=1` and `threshold=inf` this is winner-take-all with inhibition of return.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        regions: Regions = peak_regions,
        threshold: float = THRESHOLD,
        window: int = WINDOW_FRAMES,
    ) -> None:
        self.fovea: Cell = shape[1] // 2, shape[0] // 2
        self._regions, self._threshold = regions, threshold
        self._frames: deque[Array] = deque(maxlen=window)
        self._resting: Array = np.zeros(shape, np.float32)
        """The frames that each cell still needs to recover."""

    @property
    def evidence(self) -> Array:
        """Ω Σ s (6.7), for every cell."""
        return (1 - (1 - INHIBITED) * self._resting / RECOVERY_FRAMES) * sum(self._frames, np.float32(0))

    @property
    def overdue(self) -> bool:
        """The window is full, so waiting brings no more evidence."""
        return len(self._frames) == self._frames.maxlen

    def add(self, saliency: Array) -> None:
        self._frames.append(saliency)
        self._resting = np.maximum(self._resting - 1, 0)

    def decide(self, force: bool = False) -> tuple[Cell, Array] | None:
        """The peak and the mask of the region whose surprisal is below Θ, or with `force` of the best one."""
        evidence = self.evidence
        masks = self._regions(evidence, self.fovea)
        sums = masks.reshape(len(masks), -1) @ evidence.ravel()
        # With g = 1, each frame's evidence sums to 1, so that one Θ suits any size and contrast.
        outputs = surprisals(len(self._frames) * sums / max(sums.sum(), 1e-12))
        winner = int(outputs.argmin())
        if not force and outputs[winner] >= self._threshold:
            return None
        return winner_take_all(np.where(masks[winner], evidence, -1)), masks[winner]

    def fixate(self, fovea: Cell, region: Array) -> None:
        """Reset the evidence of all regions, and inhibit this one."""
        self.fovea = fovea
        self._frames.clear()
        self._resting[region] = RECOVERY_FRAMES + 1  # the next frame meets the full inhibition

    def move(self, carry: Callable[[Array], Array]) -> None:
        """Shift the maps after the camera has moved. `carry` takes a map and returns the shifted one."""
        self._frames = deque(map(carry, self._frames), self._frames.maxlen)
        self._resting = carry(self._resting)


class Interrupt:
    """Moves the fovea at once, bypassing the MSPRT (6.2), when strong motion begins in a new place."""

    STRENGTH = 0.15
    """The least motion that interrupts, as a share of the range of grey, averaged over 3×3 cells."""
    FADE = 0.9
    NEAR = np.ones((5, 5), np.uint8)

    def __init__(self) -> None:
        self._recent: Array | float = 0.0

    def step(self, motion: Array) -> tuple[Cell, Array] | None:
        """The point to jump to and its region, given this frame's motion in 0..1."""
        motion = cv2.blur(motion, (3, 3))
        onset = motion - self._recent
        self._recent = np.maximum(cv2.dilate(motion, self.NEAR), self.FADE * self._recent)
        return (winner_take_all(onset), peak_regions(onset, count=1)[0]) if onset.max() > self.STRENGTH else None
