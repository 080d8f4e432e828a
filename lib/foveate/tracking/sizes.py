"""What one camera's detections teach about its objects: how large they are, and how large they must be shown."""

from collections import defaultdict, deque
from statistics import median

import numpy as np

from foveate.boxes import Array, Boxes, sides

FIRST_ZOOM, LEAST_ZOOM, MOST_ZOOM = 1.9, 1.5, 3.0
"""In units of 24 model pixels, the least size that a YOLO detects."""
WANTED_SCORE = 0.65
ZOOM_GAIN = 0.65
ZOOM_RATE = 0.06
SIZE_RATE = 0.05
RECENT, FEWEST = 64, 3
SURE = 0.5
SMALL = 0.8
"""A box under this share of its class's usual size is more often a part of something, or nothing."""


class Sizes:
    def __init__(self) -> None:
        self.zoom = FIRST_ZOOM
        """What has suited this camera's objects."""
        self._recent_px: deque[float] = deque(maxlen=RECENT)
        self._by_class_px: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))
        self._usual_px: dict[int, float] = {}
        self.small_and_usual_px: tuple[float, float] | None = None
        """The longer sides of recent objects, once a few have been found."""

    def measure(self, found: Boxes) -> None:
        sure = found[found.score > SURE]
        for label, length in zip(sure.label.tolist(), sides(sure.xyxy).max(1).tolist(), strict=True):
            usual = self._usual_px.get(label, length)
            self._usual_px[label] = usual * (length / usual) ** SIZE_RATE

    def learn(self, trusted: Array) -> None:
        """From the trusted tracks among those just found."""
        if not len(trusted):
            return
        self.zoom += (1 - (1 - ZOOM_RATE) ** len(trusted)) * (trusted["zoom"].mean() - self.zoom)
        for label, length in zip(trusted["label"].tolist(), sides(trusted["xyxy"]).max(1).tolist(), strict=True):
            self._recent_px.append(length)
            self._by_class_px[label].append(length)
        if len(ranked := sorted(self._recent_px)) >= FEWEST:
            # Or a few people among many cars would be sought at the cars' size.
            medians = [median(own) for own in self._by_class_px.values() if len(own) >= FEWEST]
            self.small_and_usual_px = min([ranked[len(ranked) // 8], *medians]), ranked[len(ranked) // 2]

    def typical(self, tracks: Array) -> Array:
        usual = np.array([self._usual_px.get(label, 1.0) for label in tracks["label"].tolist()])
        return np.minimum(sides(tracks["xyxy"]).max(1) / (SMALL * usual), 1)


def rezoomed(zoom: Array | float, score: Array) -> Array:
    """A weak score earns a closer look next time, and a strong one a cheaper look."""
    return np.clip(zoom * np.exp(ZOOM_GAIN * (WANTED_SCORE - score)), LEAST_ZOOM, MOST_ZOOM)
