"""Scores records against a scene's labels, as they come. A frame with no record counts as one with no objects."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from bench.papers.common import Precision
from bench.throughput.scenes import CLASS_NUMBERS, Scene
from foveate.boxes import Array, iou
from foveate.report import Record

CONFIDENT = 0.4
"""An object is found once it is reported with this score. IDF1 counts only such reports, too."""
VISIT_GAP_S = 2.0
"""An object that comes back after more than this without a label makes a new visit."""
Identity = tuple[str, float]
"""A camera, and an id in it."""


class Truth:
    """A scene's labels, arranged for any number of scorers.

    It holds the frames from number `first` up to `duration_s`. With `most_fps`, those are thinned to that rate.
    """

    def __init__(
        self, scene: Scene, duration_s: float | None = None, first: int = 0, most_fps: float = math.inf
    ) -> None:
        self.about = {name: footage.about for name, footage in scene.cameras.items()}
        self.step_s = {name: 1 / min(about.fps, most_fps) for name, about in self.about.items()}
        """The time that each of a camera's frames stands for."""
        self.rows: dict[tuple[str, int, str], Array] = {}
        """By camera, frame and class: id, x0, y0, x1, y1, counted, and the number of the visit."""
        self.entered: dict[Identity, int] = {}
        self.counted: Counter[str] = Counter()
        visits, visit_s, visit_boxes = 0, Counter[int](), Counter[int]()
        for camera, footage in scene.cameras.items():
            rows, about = footage.truth(), footage.about
            rows = rows[np.lexsort(rows[:, :2].T)]
            new = (np.diff(rows[:, 1], prepend=np.inf) != 0) | (
                np.diff(rows[:, 0], prepend=0) > VISIT_GAP_S * about.fps
            )
            rows[:, 8], visits = visits + new.cumsum() - 1, visits + int(new.sum())
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
            starts = np.searchsorted(rows[:, 0], np.arange(about.frames + 1) + 1)
            rows[:, 4:6] += rows[:, 2:4]
            frames = np.arange(first, footage.frames_within(duration_s), max(about.fps / most_fps, 1))
            for frame in frames.astype(int).tolist():
                now = rows[starts[frame] : starts[frame + 1]]
                for name in about.classes:
                    own = now[now[:, 7] == CLASS_NUMBERS[name]][:, [1, 2, 3, 4, 5, 6, 8]]
                    self.rows[camera, frame, name] = own
                    for number, visit in own[own[:, 5] == 1][:, [0, 6]].tolist():
                        self.entered.setdefault((camera, number), frame)
                        self.counted[name] += 1
                        visit_s[int(visit)] += self.step_s[camera]
                        visit_boxes[int(visit)] += 1
        self.visit_s = np.array([visit_s[visit] for visit in range(visits)], float)
        self.visit_boxes = np.array([visit_boxes[visit] for visit in range(visits)], int)
        """How long each visit is counted for, and in how many boxes."""


class Scorer:
    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._precision = {name: Precision(objects=truth.counted[name]) for name in CLASS_NUMBERS}
        self._found: dict[Identity, int] = {}
        self._together: dict[str, Counter[tuple[float, int]]] = defaultdict(Counter)
        """By camera: the frames in which each labelled id and each track overlap."""
        self._tracked = 0

    def add(self, records: Iterable[Record]) -> "Scorer":
        for record in records:
            camera, frame = record["camera"], record["frame"]
            for name in self._truth.about[camera].classes:
                own = (one for one in record["objects"] if one["class"].casefold() == name)
                said = sorted(own, key=lambda one: -one["score"])
                if said and (camera, frame, name) in self._truth.rows:
                    self._match(camera, frame, name, said)
        return self

    def _match(self, camera: str, frame: int, name: str, said: list[Record]) -> None:
        about, rows, precision = self._truth.about[camera], self._truth.rows[camera, frame, name], self._precision[name]
        overlap = iou(
            np.array([one["box"] for one in said], float), rows[:, 1:5], about.width * (about.lens == "equirect")
        )
        close, counted = overlap >= 0.5, rows[:, 5] == 1
        which, label = np.nonzero(close & counted)
        order = np.argsort(-overlap[which, label], kind="stable")
        candidates, taken = defaultdict(list), set()
        for n, number in zip(which[order].tolist(), rows[label[order], 0].tolist(), strict=True):
            candidates[n].append(number)
        for n, (one, excused) in enumerate(zip(said, close[:, ~counted].sum(1).tolist(), strict=True)):
            match = next((number for number in candidates[n] if number not in taken), None)
            if match is None and excused:
                continue
            taken.add(match)
            precision.scores.append(one["score"])
            precision.hits.append(match is not None)
            if one["score"] >= CONFIDENT and match is not None:
                self._found[camera, match] = min(self._found.get((camera, match), frame), frame)
            if one["score"] >= CONFIDENT and one.get("id") is not None:
                self._tracked += 1
                self._together[camera].update((number, one["id"]) for number in candidates[n])

    def scores(self) -> dict[str, float]:
        """NaN where there is nothing to find. `delay_s` is the median over the objects that were found."""
        truth, classes = self._truth, self._precision.values()
        if not truth.entered:
            return dict.fromkeys(("ap50", "found", "found_in_1s", "delay_s", "idf1"), math.nan)
        sure = [
            hit for each in classes for value, hit in zip(each.scores, each.hits, strict=True) if value >= CONFIDENT
        ]
        found = self._found if 2 * sum(sure) >= len(sure) else {}  # Boxes strewn everywhere have found nothing.
        delays_s = [(frame - truth.entered[key]) / truth.about[key[0]].fps for key, frame in found.items()]
        identified = sum(map(_best_pairing, self._together.values()))
        return {
            "ap50": float(np.mean([each.average() for each in classes if each.objects])),
            "found": len(found) / len(truth.entered),
            "found_in_1s": sum(delay_s <= 1 + 1e-9 for delay_s in delays_s) / len(truth.entered),
            "delay_s": float(np.median(delays_s)) if found else math.nan,
            "idf1": 2 * identified / (self._tracked + truth.counted.total()),
        }


def _best_pairing(together: Counter[tuple[float, int]]) -> int:
    """IDTP of Ristani et al. (2016): the most frames that one track for each labelled id can account for."""
    rows, columns = (np.unique([pair[side] for pair in together], return_inverse=True)[1] for side in (0, 1))
    frames = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), int)
    frames[rows, columns] = list(together.values())
    return int(frames[linear_sum_assignment(frames, maximize=True)].sum())
