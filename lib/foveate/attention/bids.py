"""What arbiters, the scheduler and the detectors say to each other. Only `Crops` carry pixels."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from foveate.boxes import Array


class Urgency(IntEnum):
    RIDER = 0
    """Worth the spare room of a call that is made anyway."""
    CROSSED = 1
    """Chosen by the MSPRT: worth a call, if the call as a whole is worth its price."""
    DUE = 2
    """Promised to the user: worth a call at any price."""
    TOGETHER = 3
    """Due, a whole call, and granted only with all of its camera's other bids."""


BID = np.dtype(
    [
        ("camera", np.int32),
        ("look", np.int32),  # its place among its camera's bids
        ("size", np.int32, 2),  # in model pixels
        ("value", np.float32),  # roughly the objects that it would put right, times the camera's priority
        ("urgency", np.int32),
    ]
)
GRANT = np.dtype(
    [
        ("camera", np.int32),
        ("look", np.int32),
        ("call", np.int64),
        ("xy", np.int32, 2),
        ("size", np.int32, 2),
        ("share", np.float64),  # of its call, by area
    ]
)
Spending = dict[int, tuple[int, float]]
"""By camera: its looks, and its share of their calls."""


def spending_of(grants: Array) -> Spending:
    spending: Spending = {}
    for number, share in zip(grants["camera"].tolist(), grants["share"].tolist(), strict=True):
        looks, calls = spending.get(number, (0, 0.0))
        spending[number] = looks + 1, calls + share
    return spending


@dataclass(frozen=True, slots=True)
class Market:
    """What the arbiters know of the budget."""

    price: float = 0.0
    """The value that one call must have."""
    opens_s: float = 0.0
    """No call can be paid for before this time, so bidding would be wasted work."""
    time_s: float = 0.0
    falls: float = 0.0
    """By how much the price falls each second in which no call is made."""

    def price_at(self, time_s: float) -> float | None:
        """None while no call can be paid for."""
        return max(self.price - self.falls * (time_s - self.time_s), 0) if time_s >= self.opens_s else None


@dataclass(frozen=True, slots=True)
class Crops:
    """Granted looks, cut: their RGB pictures end to end."""

    grants: Array
    pixels: Array


def split_crops(grants: Array, pictures: list[Array], parts: int) -> list[Crops]:
    """The crops for each of a pool's detectors, which take the calls in turn."""
    shares = [np.flatnonzero(grants["call"] % parts == part) for part in range(parts)]
    nothing = np.zeros(0, np.uint8)
    return [Crops(grants[rows], np.concatenate([nothing, *(pictures[row].ravel() for row in rows)])) for rows in shares]


FOUND = np.dtype(
    [
        ("camera", np.int32),
        ("look", np.int32),
        ("xyxy", np.float32, 4),  # in the look's own pixels
        ("score", np.float32),
        ("label", np.int32),
    ]
)


def joined(parts: list[Array]) -> Array:
    """FOUND rows in one order, however the calls were shared among detectors."""
    found = np.concatenate(parts)
    return found[np.argsort(found["look"], kind="stable")]


Answers = dict[int, Array | None]
"""By the tick in which they were cut: all that its looks found, or None if they failed."""
