"""One member of the detector pool."""

import threading
from dataclasses import dataclass
from typing import Any

import ray

from foveate.attention.bids import Crops
from foveate.boxes import Array
from foveate.detection import parcel, runtime
from foveate.detection.model import Model
from foveate.optics.canvas import detect_crops

CONCURRENCY = 2
"""One tick's crops are fetched and painted while the last tick's run."""


@dataclass(frozen=True, slots=True)
class Reply:
    found: Array
    seconds: float
    """The time spent in the model since the last reply."""
    batch: int
    provider: str
    warning: str | None = None
    """For the user, in the first reply only."""


@dataclass(frozen=True, slots=True)
class DetectorSetup:
    model: Model
    sent: tuple[str, Any] | None
    """On a cluster: the model's hash, and a reference to its bytes."""
    device: str
    threads: int


class Detector:
    def __init__(self, setup: DetectorSetup) -> None:
        model = setup.model
        if setup.sent is not None:
            digest, ref = setup.sent
            model = parcel.unpack(model, digest, lambda: ray.get(ref))
        self._model, self._runtime = model, runtime.Detector(model, setup.device, setup.threads)
        self._told_s, self._telling = 0.0, threading.Lock()

    def provider(self) -> str:
        return self._runtime.provider

    def detect(self, *parts: Crops) -> Reply:
        found = detect_crops(parts, self._model.size, self._model.pad, self._runtime.detect)
        with self._telling:
            before_s, self._told_s = self._told_s, self._runtime.seconds
            warning, self._runtime.warning = self._runtime.warning, None
            return Reply(found, self._told_s - before_s, self._runtime.batch, self._runtime.provider, warning)
