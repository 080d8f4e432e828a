"""Labelled tracks, and their arrangement by frame and by visit."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from foveate.boxes import Array

VISIT_GAP_S = 2.0
"""An object that comes back after more than this without a label makes a new visit."""
Identity = tuple[str, float]
"""A camera, and an id in it."""


@dataclass(frozen=True)
class About:
    """One camera's footage, and the classes that are scored in it."""

    width: int
    height: int
    fps: float
    frames: int
    lens: str
    classes: list[str]

    def frames_within(self, duration_s: float | None) -> int:
        return math.ceil(min(self.frames, (duration_s or math.inf) * self.fps - 1e-6))


@dataclass(frozen=True)
class Labels:
    about: About
    rows: Array
    """Frame (from 1), id, x, y, width, height, counted, and the index of the class in `about.classes`.

    A row that is not counted is neither a hit nor a miss.
    """

    def by_visit(self, gap_s: float = VISIT_GAP_S) -> tuple[Array, Array]:
        """The rows in order of visit and then of time, and the number of each one's visit, from 0."""
        rows = self.rows[np.lexsort(self.rows[:, [0, 1, 7]].T)]
        other_object = np.diff(rows[:, [1, 7]], axis=0, prepend=np.inf).any(1)
        came_back = np.diff(rows[:, 0], prepend=0) > gap_s * self.about.fps
        return rows, (other_object | came_back).cumsum() - 1


class Truth:
    """The labels of some cameras, arranged for any number of scorers.

    It holds the frames from number `first` up to `duration_s`. With `most_fps`, those are thinned to that rate.
    """

    def __init__(
        self, cameras: Mapping[str, Labels], duration_s: float | None = None, first: int = 0, most_fps: float = math.inf
    ) -> None:
        self.about = {name: labels.about for name, labels in cameras.items()}
        self.step_s = {name: 1 / min(about.fps, most_fps) for name, about in self.about.items()}
        """The time that each of a camera's frames stands for."""
        self.rows: dict[tuple[str, int, str], Array] = {}
        """By camera, frame and class: id, x0, y0, x1, y1, counted, and the number of the visit."""
        self.entered: dict[Identity, int] = {}
        self.counted: Counter[str] = Counter()
        visit_s, visit_boxes = [np.zeros(0)], [np.zeros(0, int)]
        for camera, labels in cameras.items():
            (rows, visits), about, earlier = labels.by_visit(), labels.about, sum(map(len, visit_s))
            boxes = np.zeros(visits.max(initial=-1) + 1, int)
            rows = np.column_stack([rows, earlier + visits])[np.argsort(rows[:, 0], kind="stable")]
            starts = np.searchsorted(rows[:, 0], np.arange(about.frames + 1) + 1)
            rows[:, 4:6] += rows[:, 2:4]
            frames = np.arange(first, about.frames_within(duration_s), max(about.fps / most_fps, 1))
            for frame in frames.astype(int).tolist():
                now = rows[starts[frame] : starts[frame + 1]]
                for index, name in enumerate(about.classes):
                    own = now[now[:, 7] == index][:, [1, 2, 3, 4, 5, 6, 8]]
                    self.rows[camera, frame, name] = own
                    for number, visit in own[own[:, 5] == 1][:, [0, 6]].tolist():
                        self.entered.setdefault((camera, number), frame)
                        self.counted[name] += 1
                        boxes[int(visit) - earlier] += 1
            visit_s.append(boxes * self.step_s[camera])
            visit_boxes.append(boxes)
        self.visit_s, self.visit_boxes = np.concatenate(visit_s), np.concatenate(visit_boxes)
        """How long each visit is counted for, and in how many boxes."""
