"""Finds from their pictures where a sub stream lies in its main stream's view, and by how much it is late.

Both pictures are stretched to one small size, which undoes any squeeze. A *span* is then the part of the main stream's
view that the sub stream shows, as (x0, y0, x1, y1) in fractions of that view.
"""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from foveate.boxes import Array, Rect
from foveate.frame import Frame, resized

THUMBNAIL = 320, 180
WHOLE: Rect = 0.0, 0.0, 1.0, 1.0
SAME_SCENE, GOOD_FIT = 0.5, 0.8
"""Correlations of the two pictures' detail. Below the second, the span is searched for, and not only refined."""
BLANK = 1.0
"""Grey levels. A picture whose detail has a lower standard deviation, as at night, can't be matched."""
SCALES = np.geomspace(0.72, 1.39, 17)
"""The sides of the spans that are tried. A 4:3 picture that is not squeezed has 0.75 or 1.33 of a 16:9 one."""
SNAP = 0.0015
"""A span whose edges are all this near the view's is the whole view."""
MOVING_LEVELS, LEAST_MOVING = 12, 8
"""The time is told from the pixels that vary by this much, if there are this many."""
CLEAR, VAGUE_S = 0.6, 0.45
"""The best moment's mismatch must be under this share of the usual one, and its close rivals within this time."""


def thumbnail(frame: Frame) -> Array:
    return resized(frame.luma, THUMBNAIL)


def likeness(main: Array, sub: Array, span: Rect) -> float | None:
    """The correlation of two thumbnails' detail, if the second shows this span. None if both are blank."""
    seen, shown = _detail(_seen(main, span))[_inner(span)], _detail(sub)[_inner(span)]
    if max(seen.std(), shown.std()) < BLANK:
        return None
    return float((seen * shown).mean() / (seen.std() * shown.std() + 1e-6))


def fitted(main: Array, sub: Array, guess: Rect) -> tuple[Rect, float]:
    """The span that fits these thumbnails best, and its likeness."""

    def scored(span: Rect) -> tuple[Rect, float]:
        return span, likeness(main, sub, span) or 0.0

    fits = [scored(guess), scored(_refined(main, sub, guess))]
    if max(score for _, score in fits) < GOOD_FIT:
        fits.append(scored(_refined(main, sub, _searched(main, sub))))
    span, score = max(fits, key=lambda fit: fit[1])
    return (WHOLE if np.abs(np.subtract(span, WHOLE)).max() < SNAP else span), score


def moment(main: Array, subs: Sequence[Array], times_s: Sequence[float], span: Rect) -> tuple[int, float | None]:
    """Which of these sub thumbnails is most like the main one, and its exact time, if movement tells that clearly."""
    inner = _inner(span)
    stack, seen = np.stack(subs)[:, inner[0], inner[1]], _seen(main, span)[inner]
    rows, columns = np.nonzero(stack.max(0) - stack.min(0) > MOVING_LEVELS)
    if len(rows) < LEAST_MOVING:
        return len(subs) // 2, None
    some = slice(None, None, len(rows) // 4000 + 1)
    differences = stack[:, rows[some], columns[some]].astype(np.float32) - seen[rows[some], columns[some]]
    differences -= np.median(stack[len(subs) // 2, ::4, ::4].astype(np.float32) - seen[::4, ::4])
    costs = (differences**2).mean(1)
    best, usual = int(costs.argmin()), float(np.median(costs))
    rivals = np.asarray(times_s)[costs <= costs[best] + (usual - costs[best]) / 8]
    if not 0 < best < len(subs) - 1 or costs[best] > CLEAR * usual or np.ptp(rivals) > VAGUE_S:
        return best, None
    before, at, after = costs[best - 1 : best + 2].tolist()
    between = (before - after) / (2 * (max(before, after) - at) + 1e-6)  # the tip of a V through the three
    return best, float(np.interp(best + between, np.arange(len(subs)), times_s))


def _detail(picture: Array) -> Array:
    """The picture without its shading, which unrelated scenes share, and without its noise."""
    grey = picture.astype(np.float32)
    return cv2.blur(grey, (3, 3)) - cv2.blur(grey, (15, 15))


def _matrix(span: Rect, size: Sequence[int]) -> Array:
    """From the pixels of a sub thumbnail of this size to those of the main one."""
    scale = np.subtract(span[2:], span[:2])
    return np.column_stack([np.diag(scale), np.multiply(span[:2], size) + (scale - 1) / 2]).astype(np.float32)


def _seen(main: Array, span: Rect) -> Array:
    """A main thumbnail as the sub stream would show it."""
    if span == WHOLE:
        return main
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(main, _matrix(span, THUMBNAIL), THUMBNAIL, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _inner(span: Rect) -> tuple[slice, slice]:
    """The rows and columns of a sub thumbnail that the main stream shows too."""
    corners = (np.array([[0, 0], [1, 1]]) - span[:2]) / np.subtract(span[2:], span[:2])
    (x0, y0), (x1, y1) = (corners.clip(0, 1) * THUMBNAIL).round().astype(int).tolist()
    return slice(y0, y1), slice(x0, x1)


def _refined(main: Array, sub: Array, span: Rect) -> Rect:
    """By Evangelidis and Psarakis's enhanced correlation coefficient, on halved pictures and then on whole ones."""
    first = span
    for shrink, rounds in (2, 12), (1, 3):
        size = THUMBNAIL[0] // shrink, THUMBNAIL[1] // shrink
        seen, shown = (_detail(cv2.resize(picture, size, interpolation=cv2.INTER_AREA)) for picture in (main, sub))
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, rounds, 1e-3
        try:
            matrix = cv2.findTransformECC(shown, seen, _matrix(span, size), cv2.MOTION_AFFINE, until)[1]
        except cv2.error:  # It did not converge.
            return first
        scale, middle = np.diag(matrix), (matrix @ (*(np.subtract(size, 1) / 2), 1) + 0.5) / size
        if not (SCALES[0] / 1.1 < scale.min() and scale.max() < SCALES[-1] * 1.1 and abs(middle - 0.5).max() < 0.25):
            return first
        span = tuple(np.concatenate([middle - scale / 2, middle + scale / 2]).tolist())
    return span


def _searched(main: Array, sub: Array) -> Rect:
    """Roughly the best span: the middle of the sub picture is sought in the main one, at each pair of scales."""
    size = np.array(THUMBNAIL) // 4
    seen, shown = (_detail(cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)) for picture in (main, sub))
    margin = size // 6
    middle, best, span = shown[margin[1] : -margin[1], margin[0] : -margin[0]], -1.0, WHOLE
    for scales in product(SCALES, SCALES):
        sides = ((size - 2 * margin) * scales).round().astype(int)
        _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(seen, cv2.resize(middle, sides), cv2.TM_CCOEFF_NORMED))
        scale = sides / (size - 2 * margin)
        start = (corner - margin * scale) / size
        if score > best and abs(start + scale / 2 - 0.5).max() < 0.25:
            best, span = score, tuple(np.concatenate([start, start + scale]).tolist())
    return span
