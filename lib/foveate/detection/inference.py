"""One batch through a session: RGB pictures become its input, and its outputs become boxes."""

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, Size
from foveate.detection.format import MIN_SCORE, Outputs
from foveate.detection.formats import FORMATS
from foveate.detection.model import Model
from foveate.detection.session import Session
from foveate.detection.trimming import trimmed

MAX_BOXES = 300


def as_planes(model: Model, rgb: Array, batch: int) -> Array:
    """Up to `batch` RGB pictures as uint8 [batch, 3, height, width] in the model's colour order, padded with zeros."""
    planes, bgr = np.empty((batch, 3, *rgb.shape[1:3]), np.uint8), FORMATS[model.format].pixels.bgr
    planes[len(rgb) :] = 0
    for picture, (first, green, last) in zip(rgb, planes, strict=False):
        cv2.split(picture, [last, green, first] if bgr else [first, green, last])
    return planes


def detect_batch(model: Model, session: Session, rgb: Array) -> list[Boxes]:
    """The boxes of every class in each picture, best first. There may be no more pictures than the session's batch."""
    rgb = trimmed(rgb, model.pad) if session.any_height else rgb
    outputs, size = session.run(as_planes(model, rgb, session.batch)), (rgb.shape[2], rgb.shape[1])
    return [_read(model, {name: array[n] for name, array in outputs.items()}, size) for n in range(len(rgb))]


def _read(model: Model, outputs: Outputs, size: Size) -> Boxes:
    layout = FORMATS[model.format]
    found = layout.read(outputs, size)
    score = np.interp(found.score, *layout.calibration) if layout.calibration else found.score
    x0, y0, x1, y1 = found.xyxy.T
    width, height = x1 - x0, y1 - y0
    rows = np.flatnonzero((score >= MIN_SCORE) & (width > 0) & (height > 0) & (width + height < np.inf))
    if layout.nms_iou is None or len(rows) < 2:
        rows = rows[np.argsort(-score[rows], kind="stable")]
    else:
        xywh = np.stack([x0, y0, width, height], 1, dtype=float)[rows]
        xywh[:, :2] -= xywh.min()  # OpenCV moves the classes apart, but far enough only for positive corners
        scores, classes = score[rows].tolist(), found.label[rows].tolist()  # it reads lists faster
        rows = rows[cv2.dnn.NMSBoxesBatched(xywh.tolist(), scores, classes, 0, layout.nms_iou)]  # best first
    rows = rows[:MAX_BOXES]
    return Boxes(found.xyxy[rows].astype(np.float32), score[rows].astype(np.float32), found.label[rows].astype(int))
