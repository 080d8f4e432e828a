"""Scores what a user acts on, the confirmed tracks: HOTA, and the F1 of raising one alert for each visit."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from foveate.boxes import Array, iou
from foveate.evaluation.truth import Truth
from foveate.report import Record

THRESHOLDS = np.arange(0.05, 0.96, 0.05)
"""The IoUs over which HOTA is averaged (Luiten et al., 2021)."""
EXCUSED_IOU = 0.5
"""A box that overlaps an uncounted label this much is neither right nor wrong in HOTA."""
TOUCH_IOU, TOUCH_S = 0.3, 0.3
"""A track is an alert for a visit if they overlap this much for this long, or for half of the track's life."""
OWED_S = 1.0
"""A shorter visit needs no alert, and one alert for it is no fault."""
SLACK_S = 1e-6


class TrackScorer:
    """Takes each frame's confirmed tracks, in any order. A frame that it is not given has none."""

    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._numbers: dict[tuple[str, int], int] = {}
        """Each camera's ids, numbered from 0 across all cameras."""
        self._life_s = defaultdict[int, float](float)
        self._touching_s = defaultdict[tuple[int, int], float](float)
        self._boxes: Counter[int] = Counter()
        self._overlaps: list[Array] = []
        """For each frame, rows of visit, track, their IoU, and its share of all that either of them overlaps."""

    def add(self, records: Iterable[Record]) -> Self:
        for record in records:
            for name in self._truth.about[record["camera"]].classes:
                own = [one for one in record["objects"] if one["confirmed"] and one["class"].casefold() == name]
                ids, xyxy = [one["id"] for one in own], np.array([one["box"] for one in own], float)
                self.add_tracks(record["camera"], record["frame"], name, ids, xyxy)
        return self

    def add_tracks(self, camera: str, frame: int, name: str, ids: list[int], xyxy: Array) -> None:
        """The ids and boxes of one class in one frame."""
        if not ids or (labels := self._truth.rows.get((camera, frame, name))) is None:
            return
        about, step_s = self._truth.about[camera], self._truth.step_s[camera]
        tracks = np.array([self._numbers.setdefault((camera, each), len(self._numbers)) for each in ids])
        visits, counted = labels[:, 6].astype(int), labels[:, 5] == 1
        overlap = iou(labels[:, 1:5], xyxy, about.width * (about.lens == "equirect"))

        for track in set(tracks.tolist()):
            self._life_s[track] += step_s
        rows, columns = _matches(overlap, TOUCH_IOU)
        for pair in set(zip(visits[rows].tolist(), tracks[columns].tolist(), strict=True)):
            self._touching_s[pair] += step_s

        if not counted.all():
            rows, columns = _matches(overlap, EXCUSED_IOU)
            excused = columns[~counted[rows]]
            visits, tracks, overlap = (
                visits[counted],
                np.delete(tracks, excused),
                np.delete(overlap[counted], excused, 1),
            )
        self._boxes.update(tracks.tolist())
        rows, columns = np.nonzero(overlap)
        if len(own := overlap[rows, columns]):
            share = own / (overlap.sum(1)[rows] + overlap.sum(0)[columns] - own)
            self._overlaps.append(np.column_stack([visits[rows], tracks[columns], own, share]))

    def scores(self) -> dict[str, float]:
        """HOTA, visit F1 and the counts behind it. The first two are NaN where there is nothing to find."""
        owed = self._truth.visit_s >= OWED_S - SLACK_S
        serves = np.zeros((len(owed), len(self._numbers)), bool)
        for (visit, track), touching_s in self._touching_s.items():
            serves[visit, track] = touching_s >= min(TOUCH_S, self._life_s[track] / 2) - SLACK_S
        served, _ = _matches(serves * (1 + owed[:, None]), 1)
        visits, alerted, false = int(owed.sum()), int(owed[served].sum()), int((~serves.any(0)).sum())
        repeated = len(self._numbers) - len(served) - false
        return {
            "hota": self._hota() if self._truth.counted else math.nan,
            "visit_f1": 2 * alerted / (visits + alerted + repeated + false) if visits else math.nan,
            "visits": visits,
            "alerted": alerted,
            "repeated": repeated,
            "false": false,
        }

    def _hota(self) -> float:
        if not self._overlaps:
            return 0.0
        table = np.concatenate(self._overlaps)
        visit, track = table[:, :2].astype(int).T
        _, first, pair = np.unique(visit * len(self._numbers) + track, return_index=True, return_inverse=True)
        boxes = np.array([self._boxes[number] for number in range(len(self._numbers))])
        either = self._truth.visit_boxes[visit[first]] + boxes[track[first]]
        together = np.bincount(pair, table[:, 3])
        # Each frame is matched so as to favour the pairs that agree over the whole scene.
        merit, matched, start = table[:, 2] * (together / (either - together))[pair], [], 0
        for frame in self._overlaps:
            own, start = np.arange(start, start + len(frame)), start + len(frame)
            rows, columns = (np.unique(side[own], return_inverse=True)[1] for side in (visit, track))
            merits, places = np.zeros((2, rows.max() + 1, columns.max() + 1))
            merits[rows, columns], places[rows, columns] = merit[own], own
            matched.append(places[_matches(merits, np.finfo(float).tiny)])
        hit, hits = np.concatenate(matched).astype(int), np.zeros((len(first), len(THRESHOLDS)))
        np.add.at(hits, pair[hit], table[hit, 2:3] >= THRESHOLDS)
        agreement = (hits**2 / (either[:, None] - hits)).sum(0)
        return float(np.sqrt(agreement / (self._truth.counted.total() + boxes.sum() - hits.sum(0))).mean())


def _matches(merit: Array, least: float) -> tuple[Array, Array]:
    """The rows and columns of the one-to-one pairs of greatest total merit, among those with at least this much."""
    rows, columns = linear_sum_assignment(merit * (merit >= least), maximize=True)
    kept = merit[rows, columns] >= least
    return rows[kept], columns[kept]
