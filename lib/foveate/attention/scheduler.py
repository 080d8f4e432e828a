"""One budget for all cameras: decides whether a call is worth making, and which bids share it."""

import math

import numpy as np

from foveate.attention.bids import GRANT, Market, Urgency
from foveate.boxes import Array, Size
from foveate.optics.packing import COLUMNS, pack
from foveate.tuning import Tuning

SAVED_S = 2.0
"""The budget that may be saved up for a busy moment."""
PRICE, FIRST_WORTH = 0.7, 3.0
"""What a call must be worth when nothing is saved, as a share of what recent calls were worth."""
CANDIDATES = 200
"""The best bids that are tried for one call. More could not fit."""
FILL = 0.85
"""The share of a canvas that mixed rectangles reliably fill."""


class Scheduler:
    """A token bucket that starts with one second of budget, so a run makes at most budget × (duration + 1) calls.

    The price of a call is a multiple of what recent calls were worth, and falls to nothing as the bucket fills:
    a busy site saves its calls for the best moments, and a quiet one leaves them unspent.
    """

    def __init__(self, budget: float | None, canvas: Size, tuning: Tuning, start_s: float = 0.0) -> None:
        self._budget, self._tuning, self._time_s = budget, tuning, start_s
        self._tokens = math.inf if budget is None else 0.0 if start_s else budget
        self._depth = max(SAVED_S * (budget or 0), 2.0)
        self._worth = FIRST_WORTH
        self._canvas = np.array(canvas)
        self._rows = math.ceil(COLUMNS * canvas[1] / canvas[0])
        self._slot_px = self._canvas / (COLUMNS, self._rows)
        self._calls = 0
        pack(np.zeros((0, 2), np.int64), np.zeros(0, np.int64), 1)  # compiled now, so that no bid waits for that

    def grant(self, bids: Array, time_s: float, room: float = math.inf) -> tuple[Array, Market]:
        """Grants for these bids, in at most `room` calls: what the detectors can take now."""
        together = bids["urgency"] == Urgency.TOGETHER
        self._depth = max(self._depth, np.bincount(bids["camera"][together]).max(initial=0) + 1)
        if self._budget is not None:
            self._tokens = min(self._tokens + self._budget * max(time_s - self._time_s, 0), self._depth)
        self._time_s = max(time_s, self._time_s)
        density = bids["value"] / bids["size"].prod(1)
        bids = bids[np.lexsort((bids["look"], bids["camera"], -density))]
        grants = self._grant_together(bids, room) if together.any() else self._grant_packed(bids, room)
        wait_s = max(1 - self._tokens, 0) / (self._budget or 1)
        falls = PRICE * self._worth * (self._budget or 0) / self._depth
        market = Market(self._price(), self._time_s + wait_s - 1e-6, self._time_s, falls)
        return np.concatenate([np.zeros(0, GRANT), *grants]), market

    def _price(self) -> float:
        return PRICE * self._worth * max(1 - self._tokens / self._depth, 0)

    def _affords(self, calls: int) -> bool:
        return self._tokens >= calls - 1e-9

    def _grant_packed(self, bids: Array, room: float) -> list[Array]:
        grants: list[Array] = []
        waiting = np.ones(len(bids), bool)
        wanted = np.flatnonzero(bids["urgency"] > Urgency.RIDER)
        queue, rest = np.zeros(0, int), 0
        while self._affords(1) and len(grants) < room and len(wanted := wanted[waiting[wanted]]):
            fresh = np.arange(rest, min(rest + CANDIDATES - len(queue), len(bids)))
            queue, rest = np.append(queue, fresh[waiting[fresh]]), rest + len(fresh)
            # A call that riders alone would fill is led by the best bid that asked for one.
            offered = queue
            placed, xy, size = self._fill(bids[offered])
            if not (bids["urgency"][offered[placed]] > Urgency.RIDER).any():
                offered = np.append(wanted[0], queue[queue != wanted[0]])
                placed, xy, size = self._fill(bids[offered])
            chosen = bids[offered[placed]]
            worth = float(chosen["value"].sum())
            if worth < self._price() and not (bids["urgency"][wanted] == Urgency.DUE).any():
                break
            self._worth += 0.1 * (worth - self._worth)
            grants.append(self._call(chosen, xy, size))
            waiting[offered[placed]] = False
            queue = queue[waiting[queue]]
        return grants

    def _fill(self, bids: Array) -> tuple[Array, Array, Array]:
        """Which of these bids go on one canvas, and their corners and sizes in pixels. The first always does."""
        bids = bids if self._tuning.packing else bids[:1]
        size = bids["size"]
        area = self._slots(size).prod(1)
        best = max(int(np.searchsorted(area.cumsum(), FILL * COLUMNS * self._rows)), 1)
        stretches = [1.0]
        if best == len(bids) and (elastic := area[bids["stretch"] > 1].sum()):
            spare = math.sqrt(1 + max(FILL * COLUMNS * self._rows - area.sum(), 0) / elastic)
            stretches = [*np.linspace(min(spare, bids["stretch"].max()), 1, 4)]
        for stretch in stretches:
            factor = np.minimum(np.minimum(stretch, bids["stretch"]), (self._canvas / bids["size"]).min(1))
            size = (bids["size"] * factor[:, None]).astype(np.int32)
            slots = self._slots(size)
            # The best bids go tallest first, which packs well; the others fill the gaps.
            order = np.append(np.argsort(-slots[:best, 1], kind="stable"), np.arange(best, len(bids)))
            corners = pack(slots, order, self._rows)
            if corners[:best].min() >= 0:
                break
        if corners[0, 0] < 0:
            corners = pack(slots, np.arange(len(bids)), self._rows)
        placed = np.flatnonzero(corners[:, 0] >= 0)
        xy = np.ceil(corners[placed] * self._slot_px).astype(np.int32)
        return placed, xy, np.maximum(np.minimum(size[placed], self._canvas - xy), 1)

    def _slots(self, size: Array) -> Array:
        return np.minimum(np.ceil(size / self._slot_px), (COLUMNS, self._rows)).astype(np.int64)

    def _grant_together(self, bids: Array, room: float) -> list[Array]:
        grants: list[Array] = []
        for camera in dict.fromkeys(bids["camera"].tolist()):
            own = bids[bids["camera"] == camera]
            if not self._affords(len(own)) or len(grants) >= room:
                break
            grants += [self._call(bid, np.zeros(2), bid["size"]) for bid in own[:, None]]
        return grants

    def _call(self, bids: Array, xy: Array, size: Array) -> Array:
        grants = np.zeros(len(bids), GRANT)
        grants["camera"], grants["look"], grants["call"] = bids["camera"], bids["look"], self._calls
        grants["xy"], grants["size"] = xy, size
        self._tokens -= 1
        self._calls += 1
        return grants
