"""What the experiments share: the data, the detector at any size, matching, tables and plots."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
from matplotlib.figure import Figure

from bench.data import DATA, SMALL_MODEL
from bench.detection import average_precision
from foveate.boxes import Array, Boxes, iou
from foveate.detection.model import Model, load_model
from foveate.detection.runtime import Detector
from foveate.frame import Frame
from foveate.sources.video import video_frames

SIZES = tuple(range(96, 417, 32))
IN_FOVEA = 0.3


@dataclass
class Table:
    """Rows of figures by name. With an `x` label the columns are numbers, and it is plotted as lines, else as bars."""

    title: str
    columns: Sequence[str | float]
    rows: Mapping[str, Sequence[float]] = field(default_factory=dict)
    x: str | None = None

    def markdown(self) -> str:
        lines = [[self.x or "", *map(str, self.columns)], ["---"] * (len(self.columns) + 1)]
        lines += [
            [name, *(f"{value:.3g}" if value < 1000 else f"{value:.0f}" for value in row)]
            for name, row in self.rows.items()
        ]
        return "\n".join([f"### {self.title}", *(f"| {' | '.join(line)} |" for line in lines), ""])

    def plot(self) -> Figure:
        figure = Figure(figsize=(9, 4.5), layout="constrained")
        figure.suptitle(self.title)
        if self.x:
            axes = figure.add_subplot(xlabel=self.x)
            for name, row in self.rows.items():
                axes.plot(self.columns, row, "o-", label=name, markersize=3)
            axes.legend()
            return figure
        panels = figure.subplots(1, len(self.columns), sharey=True, squeeze=False)[0]
        for axes, column, values in zip(panels, self.columns, zip(*self.rows.values(), strict=True), strict=True):
            axes.barh(list(self.rows)[::-1], values[::-1])
            axes.set_xlabel(str(column))
        return figure


@cache
def model() -> Model:
    return load_model(str(SMALL_MODEL))


@cache
def _detector(size: int) -> Detector:
    """YOLOX is fully convolutional, so the same weights run at any multiple of 32 once the file allows it."""
    graph = onnx.load(model().path)
    del graph.graph.value_info[:]
    for side in graph.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = size
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = sum((size // step) ** 2 for step in (8, 16, 32))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(graph, path := Path(folder, "resized.onnx"))
        return Detector(replace(model(), path=path, size=(size, size)), "cpu", 1)


def detect(rgb: Array) -> Boxes:
    """One call, at the square picture's own size."""
    return _detector(len(rgb)).detect(rgb[None])[0]


def people(found: Boxes) -> Boxes:
    return found[found.label == model().names.index("person")]


def matches(found: Boxes, truth: Boxes, wrap: int = 0) -> Array:
    """For each detection, best first, the row of `truth` that it claims at IoU 0.5, or -1."""
    overlap = iou(found.xyxy, truth.xyxy, wrap) * (found.label[:, None] == truth.label)
    claimed = np.full(len(found), -1)
    for row in np.argsort(-found.score, kind="stable") if len(truth) else ():
        if overlap[row].max() >= 0.5:
            claimed[row] = overlap[row].argmax()
            overlap[:, claimed[row]] = 0
    return claimed


@dataclass
class Precision:
    """Average precision as in PASCAL VOC 2012, gathered frame by frame."""

    scores: list[float] = field(default_factory=list)
    hits: list[bool] = field(default_factory=list)
    objects: int = 0

    def add(self, found: Boxes, truth: Boxes, counted: Array, liable: Array | bool = True, wrap: int = 0) -> None:
        """Objects that are not `counted`, and unmatched detections that are not `liable`, are left out."""
        claimed = matches(found, truth, wrap)
        kept = np.where(claimed >= 0, np.append(counted, False)[claimed], liable)
        self.scores += found.score[kept].tolist()
        self.hits += (claimed[kept] >= 0).tolist()
        self.objects += int(counted.sum())

    def average(self) -> float:
        return average_precision(zip(self.scores, self.hits, strict=True), self.objects)


def labels(name: str) -> tuple[Array, Array, Boxes]:
    """The frame, id and box of a scene's people. The score is 1, or 0 where the labels do not count the person."""
    rows = np.loadtxt(DATA / "scenes" / name / "gt.txt", delimiter=",")
    rows = rows[rows[:, 7] == 1]
    xyxy = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    return rows[:, 0] - 1, rows[:, 1], Boxes(xyxy, rows[:, 6], np.zeros(len(rows), int))


def scene(name: str, count: int | None = None) -> Iterator[tuple[Frame, Boxes]]:
    """A scene's first frames, with their people."""
    frames, _, truth = labels(name)
    for index, frame in enumerate(islice(video_frames(DATA / "scenes" / name / "video.mp4"), count)):
        yield replace(frame, index=index), truth[frames == index]


def fixations() -> dict[Path, Array]:
    """For each image of OSIE, everyone's fixations as rows of x, y (from 0) and milliseconds."""
    viewers = json.loads((DATA / "gaze" / "fixations.json").read_bytes())
    return {DATA / "gaze" / "images" / name: np.concatenate(each) - (1, 1, 0) for name, each in viewers.items()}
