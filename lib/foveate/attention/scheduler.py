"""One budget for all cameras: decides whether a call is worth making, and which bids share it."""

import math

import numpy as np

from foveate.attention.bids import GRANT, Market, Urgency
from foveate.boxes import Array, Size
from foveate.optics.packing import COLUMNS, arrange
from foveate.tuning import Tuning

SAVED_S = 2.0
"""The budget that may be saved up for a busy moment."""
PRICE, FIRST_WORTH = 0.55, 3.0
"""What a call must be worth when nothing is saved, as a share of what recent calls were worth."""
CANDIDATES = 128
"""The best bids that are tried for one call. More could not fit."""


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
        arrange(np.ones((1, 2), np.int64), 1)  # compiled now, so that no bid waits for that

    def grant(self, bids: Array, time_s: float, room: float = math.inf) -> tuple[Array, Market]:
        """Grants for these bids, in at most `room` calls: what the detectors can take now."""
        together = bids["urgency"] == Urgency.TOGETHER
        self._depth = max(self._depth, np.bincount(bids["camera"][together]).max(initial=0) + 1)
        if self._budget is not None:
            self._tokens = min(self._tokens + self._budget * max(time_s - self._time_s, 0), self._depth)
        self._time_s = max(time_s, self._time_s)
        density = bids["value"] / (bids["size"][:, 0] * bids["size"][:, 1])
        # Ties go by camera and look, so the order in which bids arrive changes nothing.
        named = np.argsort(bids["camera"].astype(np.int64) << 32 | bids["look"], kind="stable")
        order = named[np.argsort(-density[named], kind="stable")]
        if self._tokens > self._depth / 2:  # Every bid that asks will get its call, so riders only fill those calls.
            order = order[np.argsort(bids["urgency"][order] == Urgency.RIDER, kind="stable")]
        bids = bids.take(order)
        calls, corners = np.full(len(bids), -1), np.zeros((len(bids), 2), np.int64)
        if together.any():
            self._take_in_turn(bids, room, calls)
        else:
            self._pack(bids, room, calls, corners)
        won = np.flatnonzero(calls >= 0)
        grants = np.zeros(len(won), GRANT)
        grants["camera"], grants["look"], grants["call"] = bids["camera"][won], bids["look"][won], calls[won]
        grants["xy"] = np.ceil(corners[won] * self._slot_px)
        grants["size"] = np.maximum(np.minimum(bids["size"][won], self._canvas - grants["xy"]), 1)
        area, call = grants["size"].prod(1), grants["call"] - grants["call"].min(initial=self._calls)
        grants["share"] = area / np.bincount(call, area)[call]
        wait_s = max(1 - self._tokens, 0) / (self._budget or 1)
        falls = PRICE * self._worth * (self._budget or 0) / self._depth
        market = Market(self._price(), self._time_s + wait_s - 1e-6, self._time_s, falls)
        return grants, market

    def _price(self) -> float:
        return PRICE * self._worth * max(1 - self._tokens / self._depth, 0)

    def _affords(self, calls: int) -> bool:
        return self._tokens >= calls - 1e-9

    def _pack(self, bids: Array, room: float, calls: Array, xy: Array) -> None:
        """Fill calls with the best bids while one of them asks for a call and the call is worth its price."""
        size, value, asks = bids["size"], bids["value"], bids["urgency"] > Urgency.RIDER
        slots, due = self._slots(size), bids["urgency"] == Urgency.DUE
        asking, dues, limit = int(asks.sum()), int(due.sum()), self._calls + room
        queue, rest = np.zeros(0, np.int64), 0
        while asking and self._affords(1) and self._calls < limit:
            fresh = np.arange(rest, min(rest + CANDIDATES - len(queue), len(bids)))
            queue, rest = np.concatenate([queue, fresh[calls[fresh] < 0]]), rest + len(fresh)
            rows, corners = self._fill(queue, slots)
            if not asks[rows].any():  # A call that riders alone would fill is led by the best bid that asked for one.
                leader = np.argmax(asks & (calls < 0))
                rows, corners = self._fill(np.append(leader, queue[queue != leader]), slots)
            worth = float(value[rows].sum())
            if worth < self._price() and not dues:
                return
            self._worth += 0.1 * (worth - self._worth)
            calls[rows], xy[rows] = self._call(), corners
            asking, dues = asking - int(asks[rows].sum()), dues - int(due[rows].sum())
            queue = queue[calls[queue] < 0]

    def _fill(self, rows: Array, slots: Array) -> tuple[Array, Array]:
        """Which of these bids go on one canvas, and their corners in slots. The first always does."""
        rows = rows if self._tuning.packing else rows[:1]
        corners = arrange(slots[rows], self._rows)
        placed = corners[:, 0] >= 0
        return rows[placed], corners[placed]

    def _slots(self, size: Array) -> Array:
        return np.minimum(np.ceil(size / self._slot_px), (COLUMNS, self._rows)).astype(np.int64)

    def _take_in_turn(self, bids: Array, room: float, calls: Array) -> None:
        """Each bid is a call, and a camera gets all of its bids or none."""
        limit = self._calls + room
        for camera in dict.fromkeys(bids["camera"].tolist()):
            rows = np.flatnonzero(bids["camera"] == camera)
            if not self._affords(len(rows)) or self._calls >= limit:
                return
            calls[rows] = [self._call() for _ in rows]

    def _call(self) -> int:
        self._tokens -= 1
        self._calls += 1
        return self._calls - 1
