"""Carries boxes from frame to frame by block matching.

Each track keeps a small template of its object, and a weight for each template pixel that rises where the
pixel travels with the object and falls where it stays with the ground. Matching only the former keeps a box
on a walker who passes a post or another walker, where the median of Lucas-Kanade points sticks.
"""

import numpy as np
from numba import njit

from foveate.boxes import Array

SIDE, BORDER = 20, 6
"""A box of any shape is sampled as this many pixels a side, with so many of its surroundings on each side."""
PATCHES = (4, SIDE + 2 * BORDER, SIDE + 2 * BORDER)
FOREGROUND, TEMPLATE, LAST, DETECTED = range(4)
"""The layers of a track's patches. The first two have no border, and use the top left corner."""
EVEN_WEIGHT, WEIGHT_RANGE, WEIGHT_RATE = 0.5, 0.6, 1.4
"""A pixel's foreground weight starts at the first, and moves by up to the second, so much faster than the template."""
LEAST_WEIGHT = 0.03
"""A pixel that weighs less is not compared, which saves time."""
OUTLIER, CHANGED = 40, 13
"""Grey levels. A pixel that differs by the second has changed, and one that differs by the first is hidden."""
STEEPNESS, LEARNT_FROM = 8, 0.2
"""How sharply the chance of a right match falls with its mismatch, and the least chance at which it is learnt from."""

Layout = tuple[int, bool, float, float]
"""Of a luma plane: its picture's width, whether x wraps around, and `Frame.zoom`."""

_place = (np.arange(SIDE) + 0.5) / SIDE - 0.5
WINDOW = np.exp(-0.5 * (_place**2 + _place[:, None] ** 2) / 0.3**2).astype(np.float32)


@njit(cache=True, fastmath=True)
def _taps(low: float, high: float, count: int, limit: int, wrap: bool) -> tuple[Array, Array, Array]:
    """For samples along one axis: the two pixels that each one blends, and the second one's share."""
    first, second, share = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.float32)
    step = (high - low) / SIDE
    apart = max(int(step / 2), 1)  # A large box averages pixels from across each step, against aliasing.
    for i in range(count):
        at = (low + high - apart + (2 * i + 1 - count) * step) / 2
        at = at % limit if wrap else min(max(at, 0.0), limit - 1.0)
        first[i] = int(at) % limit
        second[i] = (int(at) + apart) % limit if wrap else min(int(at) + apart, limit - 1)
        share[i] = at - int(at) if apart == 1 else 0.5
    return first, second, share


@njit(cache=True, fastmath=True)
def _sample(luma: Array, layout: Layout, xyxy: Array, out: Array) -> None:
    """Fill `out` from around the box's centre, with the box itself spanning SIDE × SIDE of it."""
    width, wrap, zoom_x, zoom_y = layout
    left, right, across = _taps(xyxy[0] * zoom_x, xyxy[2] * zoom_x, out.shape[1], width, wrap)
    top, bottom, down = _taps(xyxy[1] * zoom_y, xyxy[3] * zoom_y, len(out), len(luma), False)
    for j in range(len(out)):
        upper, lower = luma[top[j]], luma[bottom[j]]
        for i in range(out.shape[1]):
            a, b = np.float32(upper[left[i]]), np.float32(lower[left[i]])
            a += (np.float32(upper[right[i]]) - a) * across[i]
            b += (np.float32(lower[right[i]]) - b) * across[i]
            out[j, i] = a + (b - a) * down[j]


@njit(cache=True, fastmath=True)
def remember(luma: Array, layout: Layout, xyxy: Array, patches: Array, rows: Array, kept: Array) -> None:
    """Take the templates of these rows from a frame, at their boxes. Each keeps the share `kept` of its weights."""
    for n in range(len(rows)):
        own = patches[rows[n]]
        _sample(luma, layout, xyxy[n], own[DETECTED])
        for j in range(own.shape[1]):
            for i in range(own.shape[2]):
                own[LAST, j, i] = own[DETECTED, j, i]
        for j in range(SIDE):
            for i in range(SIDE):
                own[TEMPLATE, j, i] = own[DETECTED, j + BORDER, i + BORDER]
                own[FOREGROUND, j, i] = EVEN_WEIGHT + kept[n] * (own[FOREGROUND, j, i] - EVEN_WEIGHT)


@njit(cache=True, fastmath=True)
def retake(luma: Array, layout: Layout, xyxy: Array, patches: Array, rows: Array) -> None:
    """Take what `compare` goes by from another picture of the frame that `remember` was given."""
    for n in range(len(rows)):
        _sample(luma, layout, xyxy[n], patches[rows[n], DETECTED])


@njit(cache=True, fastmath=True)
def compare(luma: Array, layout: Layout, xyxy: Array, patches: Array, rows: Array) -> Array:
    """How the boxes of these rows differ from their last detection.

    Returns for each the correlation of the pixels inside it, which a change of light leaves near 1, and the share
    of the pixels around it that have changed.
    """
    result, now = np.empty((len(rows), 2)), np.empty(PATCHES[1:], np.float32)
    for n in range(len(rows)):
        then = patches[rows[n], DETECTED]
        _sample(luma, layout, xyxy[n], now)
        changed = total = a = b = aa = bb = ab = 0.0
        for j in range(len(now)):
            for i in range(len(now)):
                p, q = now[j, i], then[j, i]
                if BORDER <= j < BORDER + SIDE and BORDER <= i < BORDER + SIDE:
                    w = WINDOW[j - BORDER, i - BORDER]
                    total, a, b = total + w, a + w * p, b + w * q
                    aa, bb, ab = aa + w * p * p, bb + w * q * q, ab + w * p * q
                else:
                    changed += abs(p - q) > CHANGED
        result[n, 0] = (ab - a * b / total) / np.sqrt((aa - a * a / total + total) * (bb - b * b / total + total))
        result[n, 1] = changed / (len(now) ** 2 - SIDE**2)
    return result


@njit(cache=True, fastmath=True)
def _vertex(before: float, at: float, after: float) -> float:
    """Where between its neighbours a V-shaped cost has its minimum."""
    return min(max((before - after) / (2 * (max(before, after) - at) + 1e-6), -0.5), 0.5)


@njit(cache=True, fastmath=True)
def _search(
    luma: Array, layout: Layout, box: Array, radius_px: float, own: Array, prior: float, outlier: float
) -> tuple[float, float, float]:
    """The offset in pixels from this box to the best match of its template, and their mismatch from 0 to 1."""
    step_x, step_y = max(box[2] - box[0], 1) / SIDE, max(box[3] - box[1], 1) / SIDE
    reach_y = min(int(radius_px / step_y) + 2, SIDE)
    across = 16 * min(int(radius_px / step_x + 1) // 8 + 1, 3)  # whole SIMD vectors of candidates
    reach_x, cap = across // 2, np.float32(outlier)
    search = np.empty((SIDE + 2 * reach_y, SIDE + across), np.float32)
    _sample(luma, layout, box, search)
    cost, total = np.zeros((2 * reach_y + 1, across), np.float32), 1e-6
    for j in range(SIDE):
        for i in range(SIDE):
            weight, wanted = WINDOW[j, i] * own[FOREGROUND, j, i] ** 2, own[TEMPLATE, j, i]
            if weight > LEAST_WEIGHT:
                total += weight * cap
                for dy in range(2 * reach_y + 1):
                    row, costs = search[j + dy, i:], cost[dy]
                    for dx in range(across):
                        costs[dx] += weight * min(abs(row[dx] - wanted), cap)
    best, y, x = 1e9, 1, 1
    for dy in range(1, 2 * reach_y):
        for dx in range(1, across - 1):
            away = np.sqrt(((dy - reach_y) * step_y) ** 2 + ((dx - reach_x) * step_x) ** 2) / radius_px
            value = cost[dy, dx] / total + prior * away
            if value < best:
                best, y, x = value, dy, dx
    offset_x = (x - reach_x + _vertex(cost[y, x - 1], cost[y, x], cost[y, x + 1])) * step_x
    offset_y = (y - reach_y + _vertex(cost[y - 1, x], cost[y, x], cost[y + 1, x])) * step_y
    return offset_x, offset_y, cost[y, x] / total


@njit(cache=True, fastmath=True)
def _learn(luma: Array, layout: Layout, box: Array, move_xy: Array, own: Array, rate: float, outlier: float) -> None:
    """Blend what the box now holds into its template, and learn which pixels made this move with it."""
    now, cap = np.empty(PATCHES[1:], np.float32), np.float32(outlier)
    _sample(luma, layout, box, now)
    moved_x = BORDER + round(min(max(move_xy[0] * SIDE / max(box[2] - box[0], 1), -BORDER), BORDER))
    moved_y = BORDER + round(min(max(move_xy[1] * SIDE / max(box[3] - box[1], 1), -BORDER), BORDER))
    for j in range(SIDE):
        for i in range(SIDE):
            seen, expected = now[j + BORDER, i + BORDER], own[TEMPLATE, j, i]
            as_ground = min(abs(seen - own[LAST, j + moved_y, i + moved_x]), cap)
            lead = (as_ground - min(abs(seen - expected), cap)) / (cap * CHANGED / OUTLIER)
            weight = EVEN_WEIGHT + WEIGHT_RANGE * lead / (1 + abs(lead))
            own[FOREGROUND, j, i] += WEIGHT_RATE * rate * (weight - own[FOREGROUND, j, i])
            own[TEMPLATE, j, i] += rate * (seen - expected)
    for j in range(len(now)):
        for i in range(len(now)):
            own[LAST, j, i] = now[j, i]


@njit(cache=True, fastmath=True)
def follow(
    luma: Array,
    layout: Layout,
    xyxy: Array,
    expected_xy: Array,
    radius_px: Array,
    clear: Array,
    patches: Array,
    lost_mismatch: Array,
    prior: float,
    rate: float,
    gain: float,
) -> tuple[Array, Array]:
    """Find each box's object within a radius of where its expected move puts it, and learn its appearance there.

    `clear` is the share of each object that nothing hides; one with none is not sought. At `lost_mismatch`, a match
    is as likely wrong as right. `prior` is the cost of a match at the radius, and `rate` the share of the templates
    to renew. `gain` is the factor that would give the picture the usual contrast.

    Returns each box's move, and the probability that it was found. One that was not makes its expected move.
    """
    move_xy, followed = expected_xy.copy(), np.zeros(len(xyxy))
    box = np.empty(4)
    for n in range(len(xyxy)):
        if clear[n] <= 0:
            continue
        for side in range(4):
            box[side] = xyxy[n, side] + move_xy[n, side % 2]
        offset_x, offset_y, mismatch = _search(luma, layout, box, radius_px[n], patches[n], prior, OUTLIER / gain)
        followed[n] = clear[n] / (1 + (mismatch / lost_mismatch[n]) ** STEEPNESS)
        move_xy[n, 0] += followed[n] * offset_x
        move_xy[n, 1] += followed[n] * offset_y
        for side in range(4):
            box[side] = xyxy[n, side] + move_xy[n, side % 2]
        _learn(
            luma, layout, box, move_xy[n], patches[n], rate * followed[n] * (followed[n] > LEARNT_FROM), OUTLIER / gain
        )
    return move_xy, followed


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, so that no frame waits for that."""
    luma, patches = np.zeros((2, 2), np.uint8), np.zeros((1, *PATCHES), np.float32)
    luma.flags.writeable, layout = False, (2, False, 1.0, 1.0)
    xyxy, rows, one = np.array([[0.0, 0, 2, 2]]), np.zeros(1, np.int64), np.ones(1)
    remember(luma, layout, xyxy, patches, rows, one)
    retake(luma, layout, xyxy, patches, rows)
    compare(luma, layout, xyxy, patches, rows)
    follow(luma, layout, xyxy, np.zeros((1, 2)), one, one, patches, one, 1.0, 1.0, 1.0)
