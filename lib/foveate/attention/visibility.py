"""Judges where a picture could show the subject at all, and where it is too dark, washed out, covered or blurred.

Brightness is judged for each cell of the grid. Sharpness is judged on a lattice of patches, each as wide as the
subject, so it costs the same at any frame size. A lack of detail alone is no fault: snow, water and sand have little.
"""

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame, resized
from foveate.grid import Grid

BLACK, WHITE = 8, 251
"""Grey levels, of 255, beyond which an area has lost its detail."""
DARK = 18
"""A picture that is nearly all below this level is too dark, although a shadow as dark in a bright picture is not."""
DIM = 40
"""A picture with no detail that is darker than this is not a well-exposed one of smooth ground."""
NEARLY_ALL = 0.95
"""The rest may be a clock or a name that the camera writes on its picture."""
LEAST_AREA = np.ones((7, 7), np.uint8)
"""In cells. Anything smaller that is black or white is a coat, a car or a lamp."""

SAMPLES, MOST_PATCHES = 12, 300
"""The samples along a patch's side, and the patches of a picture."""
PLAIN, EDGE = 8, 24
"""A patch whose contrast is under the first has no detail. Over the second, it has an edge that can be judged."""
SOFT = 0.22
"""An edge is soft if its curvature is under this share of its contrast: a Gaussian blur of a tenth of the subject.

YOLOX-Nano finds half of the people at a twelfth, and one in twenty at an eighth.
"""
VERY_SOFT = 0.11
"""The same for a blur of a quarter of the subject."""
MOST_NOISE = 6
NEIGHBOURS = 5, 5
"""The patches that vote on a place."""
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
"""Shake blurs a picture in one direction only."""
SMEARED = 0.35
"""A picture is smeared if its curvature in one direction is under this share of that across it."""
TEXTURE, RIPPLES = 0.38, 0.8
"""Shares of a picture's contrast that lie within half a subject's length. Scenes with large shapes have less."""
RENEW_S, CHANGE = 1.0, np.array([0.05, 0.05, 0.15, 0.15])
"""A judgement holds for this long, unless the picture's brightness, contrast or detail changes by these shares."""
LEARNING_RATE = 0.1
LEAST_COVER = 0.35
"""A smaller share of the picture that loses its detail may be plain ground from which a lorry has driven off."""


class Visibility:
    """Judges the frames of one camera. It remembers where a still camera had detail, to notice a cover."""

    def __init__(self) -> None:
        self._faults: dict[str, Array] = {}
        self._summary, self._judged_s = np.zeros(4), -np.inf
        self._has_been_sharp = False
        self._usual_detail = np.zeros(0, np.float32)

    def faults(self, frame: Frame, grid: Grid, subject_px: float, new_view: bool, moving: bool) -> dict[str, Array]:
        """The cells in which a subject of this size could not be seen, as a boolean map for each cause that applies.

        The causes are "dark", "glare", "covered", "blurred" and "bars". While the last judgement holds, the same dict
        returns.
        """
        summary = _summary(frame)
        # The faults of a moving camera shift with the ground, so they go out of date sooner.
        holds_s = RENEW_S / 4 if moving and self._faults else RENEW_S
        changed = abs(summary - self._summary) > CHANGE * self._summary + (1, 1, 0.2, 0.2)
        if new_view or frame.time_s - self._judged_s >= holds_s or changed.any():
            self._summary, self._judged_s = summary, frame.time_s
            self._faults = self._judge(frame, grid, subject_px, new_view, moving)
        return self._faults

    def _judge(self, frame: Frame, grid: Grid, subject_px: float, new_view: bool, moving: bool) -> dict[str, Array]:
        grey = resized(frame.luma, grid.shape[::-1])
        if not frame.full_range:
            grey = cv2.addWeighted(grey, 255 / 219, grey, 0, -16 * 255 / 219)
        faults = {
            "dark": _areas(grey <= (DARK if _nearly_all(grey <= DARK) else BLACK)),
            "glare": _areas(grey >= WHITE),
        }
        if (patches := _patches(frame, subject_px)) is not None:
            contrast, curvature = _edges(patches)
            plain = contrast.max(0) < PLAIN
            covered = self._lost_detail(plain, new_view, moving or frame.photo)
            if _nearly_all(plain) and (np.median(grey) < DIM or _is_blank(frame, grey)):
                covered = plain
            blurred = self._blurred(patches, contrast, curvature)
            for cause, places in ("blurred", blurred & ~covered), ("covered", covered):
                if places.any():
                    cells = cv2.resize(places.view(np.uint8), grid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
                    faults[cause] = cells.view(bool) & ~faults["dark"] & ~faults["glare"]
        faults["bars"] = _bars(grey <= BLACK)
        faults["dark"] &= ~faults["bars"]
        return {cause: cells for cause, cells in faults.items() if cells.any()}

    def _blurred(self, patches: Array, contrast: Array, curvature: Array) -> Array:
        """The blurred patches.

        An even texture may be soft by nature, as ripples in sand are. So until the camera has shown a sharp picture,
        such a texture counts as blurred only if it is very soft, and never if its contrast is still at full strength.
        """
        edges = contrast >= EDGE
        softs = edges & (curvature - min(int(curvature.min()), MOST_NOISE) < SOFT * contrast)
        blurred = _among(softs, edges)
        if blurred.any() and not self._has_been_sharp:
            near, far = _near_and_far(patches[:, :, blurred])
            if near > max(RIPPLES * far, EDGE):
                blurred[:] = False
            elif near > TEXTURE * far:
                blurred &= _among(edges & (curvature < VERY_SOFT * contrast), edges)
        self._has_been_sharp |= bool(np.mean(edges & (curvature > 3 * SOFT * contrast)) > max(0.5 * edges.mean(), 0.1))
        return blurred | (_is_smeared(curvature) or _is_melted(patches, curvature))

    def _lost_detail(self, plain: Array, new_view: bool, moving: bool) -> Array:
        """The patches of a still camera that lie in a large area whose detail has suddenly gone."""
        if moving or plain.shape != self._usual_detail.shape or (new_view and not _nearly_all(plain)):
            self._usual_detail = (~plain).astype(np.float32)
        lost = plain & (self._usual_detail > 0.5)
        lost = plain & _grown(lost) & (lost.mean() > LEAST_COVER)
        self._usual_detail += LEARNING_RATE * (~plain - self._usual_detail) * ~lost
        return lost


def _summary(frame: Frame) -> Array:
    """The mean and spread of the grey of a few rows, and their mean difference to the next pixel right and down."""
    luma, step = frame.luma, max(frame.stored[1] // 12, 2)
    rows, below = luma[:-1:step, :-1], luma[1::step, :-1]
    if not rows.size:
        return np.zeros(4)
    detail = [cv2.norm(rows, other, cv2.NORM_L1) / rows.size for other in (luma[:-1:step, 1:], below)]
    return np.array([*np.ravel(cv2.meanStdDev(rows)), *detail])


def _nearly_all(places: Array) -> bool:
    return bool(np.count_nonzero(places) >= NEARLY_ALL * places.size)


def _areas(cells: Array) -> Array:
    return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, LEAST_AREA).view(bool) if cells.any() else cells


def _bars(black: Array) -> Array:
    """The black bars that pad a picture of another shape. They come in pairs of one width, with a straight edge."""
    bars = np.zeros_like(black)
    for lines, marked in (black, bars), (black.T, bars.T):
        shares = lines.mean(1)
        first, last = (int(np.argmin(each == 1)) for each in (shares, shares[::-1]))
        if min(first, last) > 0 and abs(first - last) <= 1 and shares[[first, -1 - last]].max() < NEARLY_ALL:
            marked[:first] = marked[-last:] = True
    return bars


def _share_around(places: Array) -> Array:
    return cv2.blur(places.astype(np.float32), NEIGHBOURS)


def _grown(places: Array) -> Array:
    return cv2.dilate(places.view(np.uint8), np.ones(NEIGHBOURS, np.uint8)).view(bool)


def _is_blank(frame: Frame, grey: Array) -> bool:
    """Whether the picture is one flat tone, with neither the shading nor the grain that real ground has."""
    rows = frame.luma[:: max(frame.stored[1] // 16, 1)]
    return _nearly_all(abs(grey - np.median(grey)) <= 2) and _nearly_all(rows[:, 1:] == rows[:, :-1])


def _patches(frame: Frame, subject_px: float) -> Array | None:
    """Patches spread evenly over the frame, indexed by y, x, row and column. None if the frame is too small."""
    side_px = max(subject_px, 2 * SAMPLES)
    stored_px = max(subject_px, 2 * SAMPLES / min(frame.zoom))  # A sub stream shows only larger subjects.
    if min(frame.size) < stored_px:
        return None
    pitch_px = max(side_px, (frame.size[0] * frame.size[1] / MOST_PATCHES) ** 0.5)
    offsets = (np.arange(2 * SAMPLES) + 0.5) / (2 * SAMPLES) * stored_px - stored_px / 2
    columns, rows = (max(int(length / pitch_px), 1) for length in frame.size)
    x, y = (
        np.add.outer((np.arange(count) + 0.5) * length / count, offsets * min(squeeze, 1) * zoom)
        .astype(np.intp)
        .clip(0, length - 1)
        .ravel()
        for count, length, zoom, squeeze in zip(
            (columns, rows), frame.stored, frame.zoom, (1 / frame.pixel_aspect, frame.pixel_aspect), strict=True
        )
    )
    mosaic = cv2.resize(frame.planes[0].take(y, 0).take(x, 1), (columns * SAMPLES, rows * SAMPLES))
    return mosaic.reshape(rows, SAMPLES, columns, SAMPLES).transpose(1, 3, 0, 2).astype(np.int16, order="C")


def _edges(patches: Array) -> tuple[Array, Array]:
    """For each direction and patch: its greatest difference across half its side, and its greatest curvature."""
    contrast = [abs(_differences(patches, y * SAMPLES // 2, x * SAMPLES // 2)).max((0, 1)) for y, x in DIRECTIONS]
    curvature = [abs(_differences(_differences(patches, y, x), y, x)).max((0, 1)) for y, x in DIRECTIONS]
    return np.array(contrast), np.array(curvature)


def _differences(patches: Array, down: int, right: int) -> Array:
    height, width = patches.shape[:2]
    to, start = max(right, 0), max(-right, 0)
    return patches[down:, to : width - start] - patches[: height - down, start : width - to]


def _among(softs: Array, edges: Array) -> Array:
    """The patches among which edges are common and, in some direction, nearly all soft."""
    blurred = np.zeros(edges.shape[1:], bool)
    for edge, soft in zip(edges, softs, strict=True):
        if (count := np.count_nonzero(soft)) < 0.1 * soft.size:
            continue
        if count > 0.75 * np.count_nonzero(edge):
            return np.ones_like(blurred)
        share = _share_around(soft)
        blurred |= _grown((share > 0.5) & (share > 0.9 * _share_around(edge))) & (soft | ~edge)
    return blurred


def _is_smeared(curvature: Array) -> bool:
    """Whether the picture's fine detail is gone in one direction, as when the camera turns during the exposure."""
    detailed = curvature.max(0) >= 2 * PLAIN
    if np.count_nonzero(detailed) < 0.1 * detailed.size:
        return False
    along = curvature[:, detailed].reshape(2, 2, -1)
    return bool(np.median(along / np.maximum(along[:, ::-1], 1), axis=-1).min() < SMEARED)


def _is_melted(patches: Array, curvature: Array) -> bool:
    """Whether the picture has large shapes and no fine detail at all: a blur so wide that no patch holds an edge."""
    if not _nearly_all(curvature.max(0) < PLAIN):
        return False
    shapes = cv2.Laplacian(patches.mean((0, 1)), cv2.CV_64F)
    return bool(np.mean(abs(shapes) >= EDGE / 2) > 0.15)


def _near_and_far(patches: Array) -> tuple[float, float]:
    """The mean difference between places that are half a subject apart, and between distant ones."""
    near = min(abs(_differences(patches, y, x)).mean() for y, x in ((0, SAMPLES // 2), (SAMPLES // 2, 0)))
    return float(near), float(abs(patches - patches[..., ::-1]).mean())
