"""The detector: pictures in, boxes out, for any format, batch and device."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from foveate.boxes import Array, Boxes
from foveate.detection import devices, hub
from foveate.detection.devices import choose_device, gpu_count
from foveate.detection.format import MIN_SCORE, Outputs
from foveate.detection.formats import FORMATS
from foveate.detection.model import Model
from foveate.detection.session import Session, reason
from foveate.errors import UsageError

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["Detector", "choose_device", "gpu_count"]

MAX_BOXES = 300
GPU_BATCH = 8
"""A GPU always runs this many pictures, padded if need be: one shape needs one engine, and gives one answer."""


class Detector:
    """`batch` pictures run at once: by default one on a CPU, which gains nothing from more, and GPU_BATCH on a GPU."""

    def __init__(self, model: Model, device: str, threads: int, labels: list[int], batch: int | None = None) -> None:
        self._size, self._format, self._labels = model.size, FORMATS[model.format], np.unique(labels)
        device = choose_device(device)
        try:
            graph, self.batch = _prepare(model, batch or (1 if device == "cpu" else GPU_BATCH), device)
            self._session = _start(model, graph, self.batch, device, threads)
        except Exception as error:  # the runtime's errors have no other base
            raise UsageError(f"{model.path} does not run on {device}: {reason(error)}") from None
        self.provider = self._session.provider
        # Callers are served in turn. With two threads, one batch is prepared and read while another runs.
        self._map = ThreadPoolExecutor(1 if device == "cpu" else 2).map

    @property
    def seconds(self) -> float:
        """Time inside the runtime so far."""
        return self._session.seconds

    def detect(self, rgb: Array) -> list[Boxes]:
        """The boxes in each picture of uint8 [n, height, width, 3], best first. They may reach past its edge."""
        if rgb.dtype != np.uint8 or rgb.shape[1:] != (*self._size[::-1], 3):
            raise ValueError(f"a model of size {self._size} can't take {rgb.dtype} {rgb.shape}")
        batches = (rgb[first : first + self.batch] for first in range(0, len(rgb), self.batch))
        return [boxes for found in self._map(self._detect_batch, batches) for boxes in found]

    def _detect_batch(self, rgb: Array) -> list[Boxes]:
        planes = np.empty((self.batch, 3, *self._size[::-1]), np.uint8)
        planes[len(rgb) :] = 0
        for picture, (first, green, last) in zip(rgb, planes, strict=False):
            cv2.split(picture, [last, green, first] if self._format.pixels.bgr else [first, green, last])
        outputs = self._session.run(planes)
        return [self._read({name: array[index] for name, array in outputs.items()}) for index in range(len(rgb))]

    def _read(self, outputs: Outputs) -> Boxes:
        found = self._format.read(outputs, self._size, self._labels)
        score = np.interp(found.score, *self._format.calibration) if self._format.calibration else found.score
        x0, y0, x1, y1 = found.xyxy.T
        width, height = x1 - x0, y1 - y0
        rows = np.flatnonzero((score >= MIN_SCORE) & (width > 0) & (height > 0) & (width + height < np.inf))
        if self._format.nms_iou is None or len(rows) < 2:
            rows = rows[np.argsort(-score[rows], kind="stable")]
        else:
            xywh = np.stack([x0, y0, width, height], 1, dtype=float)[rows]
            xywh[:, :2] -= xywh.min()  # OpenCV moves the classes apart, but far enough only for positive corners
            scores, labels = score[rows].tolist(), found.label[rows].tolist()  # it reads lists faster
            rows = rows[cv2.dnn.NMSBoxesBatched(xywh.tolist(), scores, labels, 0, self._format.nms_iou)]  # best first
        rows = rows[:MAX_BOXES]
        return Boxes(found.xyxy[rows].astype(np.float32), score[rows].astype(np.float32), found.label[rows].astype(int))


def _start(model: Model, graph: "Path | ModelProto", batch: int, device: str, threads: int) -> Session:
    if device == "cpu":
        return Session(graph, threads=threads)
    assert not isinstance(graph, Path)
    providers = devices.providers(device, graph.SerializeToString(), model.cache or hub.cache_folder())
    session = Session(graph, providers, threads)
    session.run(np.zeros((batch, 3, *model.size[::-1]), np.uint8))  # kernels are chosen on the first run
    session.seconds = 0
    return session


def _prepare(model: Model, batch: int, device: str) -> "tuple[Path | ModelProto, int]":
    """The graph to run, and its batch: the one asked for where the graph allows it."""
    if model.ready and batch == model.batch and device == "cpu":
        return model.path, batch  # the runtime reads the file itself, in far less memory
    import onnx

    from foveate.detection import rewrite

    proto = onnx.load(model.path, format="protobuf")
    own, pixels = model.batch or 1, FORMATS[model.format].pixels
    wide = deepcopy(proto) if own == 1 and batch > 1 else None
    rewrite.take_planes(proto, pixels, model.size, own)
    if wide is not None:
        rewrite.widen_batch(wide, batch)
        rewrite.take_planes(wide, pixels, model.size, batch)
        if _batches_alike(proto, wide, (batch, 3, *model.size[::-1])):
            proto, own = wide, batch
    return rewrite.halved(proto) if device == "cuda" else proto, own


def _batches_alike(single: "ModelProto", wide: "ModelProto", shape: tuple[int, ...]) -> bool:
    """Whether the first and last pictures of a batch get the outputs that they get alone."""
    planes = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    planes[-1] //= 4
    alone = Session(single)
    first, last = alone.run(planes[:1]), alone.run(planes[-1:])
    if all(np.array_equal(first[name], last[name]) for name in first):
        return False  # a graph with its own NMS finds nothing in noise, and that would prove nothing
    try:
        together = Session(wide).run(planes)
    except Exception:  # the runtime's errors have no other base
        return False
    return all(
        together[name].shape == (len(planes), *first[name].shape[1:])
        and np.allclose(together[name][[0, -1]], np.concatenate([first[name], last[name]]), rtol=1e-3, atol=1e-3)
        for name in first
    )
