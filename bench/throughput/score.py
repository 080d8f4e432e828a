"""Scores records against a scene's labels, as they come. A frame with no record counts as one with no objects."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from bench.papers.common import Precision
from foveate.boxes import iou
from foveate.evaluation.truth import Identity, Truth
from foveate.report import Record

CONFIDENT = 0.4
"""An object is found once it is reported with this score. IDF1 counts only such reports, too."""


class Scorer:
    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._precision = {
            name: Precision(objects=truth.counted[name]) for about in truth.about.values() for name in about.classes
        }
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
