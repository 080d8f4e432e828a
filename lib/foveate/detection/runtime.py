"""Runs a model on ONNX Runtime."""

import time

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, around
from foveate.detection.model import Model
from foveate.errors import UsageError


def gpu_count() -> int:
    """The GPUs that a detector can use."""
    return 0


def check_device(device: str) -> None:
    if device not in ("auto", "cpu"):
        raise UsageError(f"--device {device} is not available: use --device cpu")


class Detector:
    def __init__(self, model: Model, device: str, threads: int, labels: list[int]) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.provider, self.seconds, self._labels = "CPUExecutionProvider", 0.0, np.array(labels)
        self._session = ort.InferenceSession(model.path, options, [self.provider])
        width, height = model.size
        self._grid = np.array(
            [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)], np.float32
        )

    def detect(self, rgb: Array) -> list[Boxes]:
        return [self._detect(canvas) for canvas in rgb]

    def _detect(self, rgb: Array) -> Boxes:
        feed = {self._session.get_inputs()[0].name: np.array(cv2.split(rgb)[::-1], np.float32)[None]}
        began = time.perf_counter()
        rows = self._session.run(None, feed)[0][0]
        self.seconds += time.perf_counter() - began
        near = np.flatnonzero(rows[:, 4] >= 0.05)
        rows, grid = rows[near], self._grid[near]
        scores = rows[:, 5 + self._labels] * rows[:, 4:5]
        xyxy = around((rows[:, :2] + grid[:, :2]) * grid[:, 2:], np.exp(rows[:, 2:4]) * grid[:, 2:])
        found = Boxes(xyxy, scores.max(1), self._labels[scores.argmax(1)])
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
        return found[np.array(cv2.dnn.NMSBoxesBatched(xywh, found.score, found.label, 0.05, 0.5), int)[:300]]
