"""The figures of docs/benchmarks.md: a model's AP50 on COCO, and by the size of people."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from bench.data import DATA, missing
from foveate.boxes import Array, Boxes, centres, iou, shared_areas, sides
from foveate.detection import hub
from foveate.detection.model import Model, load_model
from foveate.detection.runtime import Detector
from foveate.errors import UsageError

SIZES_PX = (12, 16, 20, 24, 32, 40, 48, 64, 96)
SCENES = ("plaza", "station", "flyover")

Frames = list[tuple[Array, Boxes]]


def hits(found: Boxes, truth: Boxes, ignored: Array) -> list[tuple[float, bool]]:
    """Score and outcome of each box, best first, at an IoU of 0.5. A miss on an ignored box is left out."""
    free, rows = np.ones(len(truth), bool), []
    excused = (shared_areas(found.xyxy, ignored) >= sides(found.xyxy).prod(1)[:, None] / 2).any(1)
    for score, overlaps, excuse in zip(found.score, iou(found.xyxy, truth.xyxy), excused, strict=True):
        if (overlaps * free >= 0.5).any():
            free[(overlaps * free).argmax()] = False
            rows.append((score, True))
        elif not excuse:
            rows.append((score, False))
    return rows


def average_precision(rows: Iterable[Any], positives: int) -> float:
    """As in PASCAL VOC 2012, from rows of score and whether the box was right."""
    score, right = np.array(list(rows), float).reshape(-1, 2).T
    right = right[np.argsort(-score, kind="stable")]
    precision = np.maximum.accumulate((right.cumsum() / np.arange(1, len(right) + 1))[::-1])[::-1]
    return float(precision[right > 0].sum() / max(positives, 1))


def fitted(rgb: Array, model: Model) -> tuple[Array, float]:
    """The picture scaled into the model's input, and that scale."""
    scale = min(np.divide(model.size, rgb.shape[1::-1]))
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas = np.full((*model.size[::-1], 3), model.pad, np.uint8)
    canvas[: small.shape[0], : small.shape[1]] = small
    return canvas, scale


def coco_ap50(data: Path, model: Model, detector: Detector) -> float:
    """The mean over classes."""
    coco = json.loads((data / "coco" / "instances.json").read_bytes())
    labels = {category["id"]: model.labels([category["name"]])[0] for category in coco["categories"]}
    rows, positives = {label: [] for label in labels.values()}, dict.fromkeys(labels.values(), 0)
    for image in coco["images"]:
        canvas, scale = fitted(cv2.imread(data / "coco" / "images" / image["file_name"], cv2.IMREAD_COLOR_RGB), model)
        [found] = detector.detect(canvas[None])
        notes = [note for note in coco["annotations"] if note["image_id"] == image["id"]]
        xywh = np.array([note["bbox"] for note in notes]).reshape(-1, 4) * scale
        counted = np.array([not note["iscrowd"] for note in notes], bool)
        label = np.array([labels[note["category_id"]] for note in notes])
        truth = Boxes(np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), counted, label)
        for each in {*truth.label, *found.label} & set(rows):
            mine = truth[truth.label == each]
            rows[each] += hits(found[found.label == each], mine[mine.score], mine[~mine.score].xyxy)
            positives[each] += mine.score.sum()
    return np.mean([average_precision(rows[label], count) for label, count in positives.items() if count])


def labelled_frames(scene: Path, count: int = 8) -> Frames:
    """Evenly spaced frames, each with its people; their `score` says whether they count."""
    table = np.loadtxt(scene / "gt.txt", delimiter=",")
    table = table[table[:, 7] == 1]
    table[:, 4:6] += table[:, 2:4]
    numbers = np.unique(table[table[:, 6] == 1, 0])
    chosen = set(numbers[np.linspace(0, len(numbers) - 1, count).astype(int)])
    # With more threads, PyAV keeps a pool that deadlocks a later fork from another thread.
    with av.open(scene / "video.mp4") as video:
        frames = [
            (n, frame.to_ndarray(format="rgb24", threads=1))
            for n, frame in enumerate(video.decode(video=0), 1)
            if n in chosen
        ]
    people = Boxes(table[:, 2:6], table[:, 6] == 1, table[:, 7])
    return [(rgb, people[table[:, 0] == number]) for number, rgb in frames]


def mosaic(
    frames: Frames, model: Model, size_px: float, rng: np.random.Generator, grid: int = 3
) -> tuple[Array, Boxes, Array]:
    """Crops around people scaled to size_px: the canvas, the whole people of about that size, and all the others."""
    canvas = np.full((*model.size[::-1], 3), model.pad, np.uint8)
    cell, parts = np.array(model.size) // grid, []
    for corner in np.mgrid[:grid, :grid].reshape(2, -1).T * cell:
        rgb, people = frames[rng.integers(len(frames))]
        one = people.xyxy[rng.choice(np.flatnonzero(people.score))]
        scale = size_px / sides(one).max()
        scaled = cv2.resize(
            rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        )
        origin = (centres(one) * scale - cell * rng.uniform(0.35, 0.65, 2)).astype(int)
        x, y = origin = origin.clip(0, np.maximum(scaled.shape[1::-1] - cell, 0))
        crop = scaled[y : y + cell[1], x : x + cell[0]]
        canvas[corner[1] : corner[1] + crop.shape[0], corner[0] : corner[0] + crop.shape[1]] = crop
        xyxy = people.xyxy * scale - np.tile(origin, 2)
        inside = xyxy.clip(0, np.tile(cell, 2))
        counted = people.score & (inside == xyxy).all(1) & (np.abs(sides(xyxy).max(1) / size_px - 1) < 0.15)
        parts.append(Boxes(inside + np.tile(corner, 2), counted, people.label))
    people = Boxes.join(parts)
    return canvas, people[people.score], people[~people.score].xyxy


def people_by_size(
    frames: Frames, model: Model, detector: Detector, size_px: int, canvases: int = 4
) -> tuple[Array, int]:
    """The outcomes of all boxes in some mosaics, and the number of people to find there."""
    rng, rows, positives = np.random.default_rng(size_px), [], 0
    for _ in range(canvases):
        canvas, truth, ignored = mosaic(frames, model, size_px, rng)
        [found] = detector.detect(canvas[None])
        rows += hits(found[found.label == model.names.index("person")], truth, ignored)
        positives += len(truth)
    return np.array(rows).reshape(-1, 2), positives


def main(data: Path, spec: str, precision: str) -> None:
    model = load_model(spec, precision=precision)
    print(f"COCO AP50 {coco_ap50(data, model, Detector(model, 'auto', 1)):.3f}")
    detector, everything = Detector(model, "auto", 1), []
    print("AP50 at px", *SIZES_PX, sep="\t")
    for scene in SCENES:
        frames = labelled_frames(data / "scenes" / scene)
        results = [people_by_size(frames, model, detector, size_px, 8) for size_px in SIZES_PX]
        print(f"{scene:10}", *(f"{average_precision(*result):.2f}" for result in results), sep="\t")
        everything += [rows for rows, _ in results]
    score, right = np.concatenate(everything).T
    for low, high in ((0.05, 0.2), (0.2, 0.4), (0.4, 0.6), (0.6, 1)):
        band = right[(score >= low) & (score <= high)]
        print(f"scores {low} to {high}: {band.mean():.2f} of {len(band)} are right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.detection", description=__doc__)
    parser.add_argument("--model", default=hub.DEFAULT, help="as for `foveate run`")
    parser.add_argument("--precision", default="auto", choices=["auto", "fp16", "fp32"], help="as in a config")
    arguments = parser.parse_args()
    try:
        main(DATA, arguments.model, arguments.precision)
    except (FileNotFoundError, UsageError) as error:
        parser.exit(2, missing(error))
