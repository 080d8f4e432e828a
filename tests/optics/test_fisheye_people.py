"""What the fisheye lens is for. `pytest -s` prints the figures that docs/benchmarks.md gives."""

import json

import cv2
import numpy as np

from foveate.boxes import Boxes, iou, sides
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.frame import Frame
from foveate.optics.lenses import LENSES
from foveate.sources.photo import read_rgb

PRECISION = 0.8


def sliced(frame, lens, detector, tile_px):
    """The people in tiles that overlap by a quarter or more, best first, and the calls that it took."""
    count = int(np.ceil((max(frame.size) - tile_px) / (0.75 * tile_px))) + 1
    xs, ys = (np.linspace(0, side - tile_px, count) for side in frame.size)
    tiles, parts = np.array([(x, y, x + tile_px, y + tile_px) for x in xs for y in ys]), []
    for tile, extent in zip(tiles, lens.extents(tiles), strict=True):
        width, height = np.rint(extent * 416 / extent.max()).astype(int).tolist()
        view, canvas = lens.view(tuple(tile), (width, height)), np.full((1, 416, 416, 3), 114, np.uint8)
        canvas[0, :height, :width] = view.cut(frame)
        (found,) = detector.detect(canvas)
        found = found[found.label == 0]
        whole = found[((found.xyxy[:, :2] > 2) & (found.xyxy[:, 2:] < (width - 2, height - 2))).all(1)]
        parts.append(whole.at(view.to_source(whole.xyxy)))
    found = Boxes.join(parts)
    kept = cv2.dnn.NMSBoxes(np.c_[found.xyxy[:, :2], sides(found.xyxy)].tolist(), found.score.tolist(), 0, 0.5)
    return found.xyxy[kept], len(tiles)


def hits(xyxy, truth):
    """The most people found at any score threshold that keeps the precision."""
    overlaps, right = iou(xyxy, truth), []
    for row in overlaps:
        right.append(row.max() >= 0.5)
        if right[-1]:
            overlaps[:, row.argmax()] = 0
    found = np.cumsum(right)
    return int(found[found >= PRECISION * np.arange(1, len(found) + 1)].max(initial=0))


def test_the_fisheye_lens_finds_twice_the_people_that_flat_slicing_does(data):
    frame = Frame.from_rgb(read_rgb(data / "fisheye" / "ytb_000001.jpg"))
    labels = json.loads((data / "fisheye" / "ytb_000001.json").read_text())["annotations"]
    corners = np.array([cv2.boxPoints((b[:2], b[2:4], b[4])) for b in (label["bbox"] for label in labels)])
    truth = np.c_[corners.min(1), corners.max(1)]
    detector = Detector(load_model(str(data / "models" / "yolox_nano.onnx")), "cpu", 1)
    found = {"flat": [], "fisheye": []}
    for name, counts in found.items():
        for tile_px in (416, 300):
            xyxy, calls = sliced(frame, LENSES[name](frame), detector, tile_px)
            counts.append(hits(xyxy, truth))
            print(f"{name}: {counts[-1]} of {len(truth)} people in {calls} calls")
    assert min(found["fisheye"]) >= 2 * max(found["flat"]) > 0
