"""One member of the detector pool."""

from foveate.attention.bids import Crops
from foveate.boxes import Array
from foveate.detection import runtime
from foveate.detection.model import Model
from foveate.optics.canvas import detect_crops


class Detector:
    def __init__(self, model: Model, device: str, threads: int, labels: list[int]) -> None:
        self._model, self._runtime = model, runtime.Detector(model, device, threads, labels)

    def provider(self) -> str:
        return self._runtime.provider

    def detect(self, *parts: Crops) -> tuple[Array, float]:
        """What the crops show, and the seconds that the runtime took."""
        before_s = self._runtime.seconds
        found = detect_crops(parts, self._model.size, self._model.pad, self._runtime.detect)
        return found, self._runtime.seconds - before_s
