"""The default policy: cues become evidence, the MSPRT chooses among it, and each look gets the zoom that suits it."""

import cv2
import numpy as np

from foveate.attention import msprt
from foveate.attention.bids import Urgency
from foveate.attention.evidence import Evidence
from foveate.attention.policy import Look, Policy, Scene
from foveate.attention.survey import Survey
from foveate.boxes import Array, Boxes, areas, around, centres, shared_areas, sides
from foveate.frame import Frame
from foveate.grid import carried
from foveate.optics.packing import merge
from foveate.saliency.cues import Cues

MOST_REGIONS = 300
PEAKS = 8
WHY = "motion", "track", "confirm", "edge", "saliency"
MOTION, TRACK, CONFIRM, EDGE, SALIENCY = range(len(WHY))


class Attend(Policy):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._evidence, self._survey = Evidence(scene), Survey(scene)
        self._contrast = np.zeros(scene.grid.shape, np.uint8)
        self._salience = np.ones(scene.grid.shape, np.float32)
        self._cut_off = np.zeros((0, 4))
        self._drift_xy: Array | None = None
        self._peaks_left = True
        self._time_s, self._still = scene.time_s, False

    def observe(self, frame: Frame, cues: Cues) -> None:
        scene = self.scene
        elapsed_s, self._time_s, self._still = frame.time_s - self._time_s, frame.time_s, frame.still
        self._drift_xy = None
        if scene.origins is not None and cues.shift is not None:
            self._evidence.move(scene.origins)
            self._survey.move(scene.origins)
            self._contrast = carried(self._contrast, scene.origins, 0)
            self._salience = carried(self._salience, scene.origins, 1)
            middle = np.divide(frame.size, 2)
            self._drift_xy = (cues.shift @ (*middle, 1) - middle) / max(elapsed_s, 0.01)
        if "contrast" in cues.maps and scene.tuning.contrast:
            self._contrast, self._peaks_left = cues.maps["contrast"], True
            power = (self._contrast / np.float32(255)) ** 4 + 1e-4
            self._salience = 0.5 + 0.5 * power / power.mean()
        if "motion" in cues.maps:
            self._evidence.add(cues.maps["motion"], cues.shift is not None)

    def propose(self, price: float) -> list[Look]:
        k, sizes_px = self.scene.tuning, self.scene.tracker.sizes_px
        usual_px = small_px = 2 * self.scene.camera.min_size
        if len(sizes_px) > 2 and k.zoom:
            ranked = sorted(sizes_px)
            small_px, usual_px = ranked[len(ranked) // 8], ranked[len(ranked) // 2]
        survey = self._survey.looks(self._salience, small_px, self._drift_xy, self._still)
        regions = [
            r
            for r in (self._moving(usual_px), self._doubted(usual_px), self._edges(usual_px), self._peaks(usual_px))
            if len(r)
        ]
        return survey + (self._choose(np.concatenate(regions), price) if regions else [])

    def granted(self, looks: list[Look]) -> None:
        for look in looks:
            self._survey.granted(look)
            if look.why != "whole":
                self._evidence.inhibit(look.xyxy)
        taken = np.array([look.xyxy for look in looks if look.why not in ("survey", "whole")]).reshape(-1, 4)
        self._cut_off = self._cut_off[~_held(self._cut_off, taken)]

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        real_xyxy = found.xyxy[found.score > 0.4]
        moved = [look.xyxy for look in looks if look.why == "motion"]
        tracks = self.scene.tracker.tracks
        news_xyxy = tracks["xyxy"][(tracks["steps"] == 0) & (tracks["belief"] > 0.25)]
        fruitful = shared_areas(np.reshape(moved, (-1, 4)), news_xyxy).any(1)
        self._evidence.learn(moved, fruitful.tolist(), real_xyxy.tolist())
        hints = cut_off.xyxy[cut_off.score > 0.2]
        hints = hints[~_held(hints, self.scene.tracker.tracks["xyxy"], 0.5)]
        self._cut_off = np.concatenate([self._cut_off, hints])[-32:]

    def layers(self) -> dict[str, Array]:
        return {"saliency": self._contrast, "evidence": cv2.convertScaleAbs(self._evidence.level, alpha=100)}

    # Each source of candidates gives rows of: x0, y0, x1, y1, the object's size, log odds, worth, why.

    def _moving(self, usual_px: float) -> Array:
        k = self.scene.tuning
        xyxy, evidence = self._evidence.regions(k.blob_most * usual_px)
        if not len(xyxy):
            return xyxy
        blob = sides(xyxy)
        size_px = np.clip(
            blob.max(1) * k.blob_size,
            min(usual_px, k.blob_least * usual_px),
            max(usual_px, 2 * self.scene.camera.min_size),
        )
        wanted = np.maximum(blob + 2 * k.blob_margin * size_px[:, None], np.outer(size_px, (k.blob_w, k.blob_h)))
        return _rows(
            around(centres(xyxy), wanted),
            size_px,
            evidence,
            k.blob_value * np.maximum(blob.prod(1) / size_px**2, 1) ** k.blob_power,
            MOTION,
        )

    def _doubted(self, usual_px: float) -> Array:
        k, tracks = self.scene.tuning, self.scene.tracker.tracks
        if self.scene.awaited and len(tracks):
            tracks = tracks[~_held(tracks["xyxy"], np.array([xyxy for xyxy, _ in self.scene.awaited]))]
        if not len(tracks):
            return tracks
        belief, looks = tracks["belief"], tracks["hits"] + tracks["misses"]
        unsure = k.confirm * (
            ~tracks["confirmed"] * (looks < 2) + (tracks["misses"] == 1) * tracks["confirmed"] * k.recheck
        )
        doubt = k.doubt * tracks["doubt"]
        size = sides(tracks["xyxy"])
        size_px = np.maximum(size.max(1), k.least * usual_px)
        margin = size_px * (k.margin + k.margin_doubt * np.minimum(doubt, 1))
        xyxy = around(centres(tracks["xyxy"]), size + 2 * margin[:, None] * (1, k.margin_y))
        worth = np.minimum(belief / k.full_belief, 1)
        zoom = tracks["zoom"] / self.scene.tracker.zoom
        return _rows(
            xyxy, size_px / zoom, np.log(doubt + unsure + 1e-9), worth, np.where(unsure > doubt, CONFIRM, TRACK)
        )

    def _edges(self, usual_px: float) -> Array:
        if not len(self._cut_off):
            return self._cut_off
        size_px = np.maximum(sides(self._cut_off).max(1), usual_px / 1.2)
        xyxy = around(centres(self._cut_off), sides(self._cut_off) + 1.5 * size_px[:, None])
        return _rows(xyxy, 1.2 * size_px, 0.0, self.scene.tuning.edge, EDGE)

    def _peaks(self, usual_px: float) -> Array:
        """The most conspicuous spots that no look has examined yet."""
        coverage, k = self.scene.coverage, self.scene.tuning
        if not (self._peaks_left and k.contrast):
            return np.zeros(0)
        fresh = self._contrast * ((coverage.finest == 0) & (coverage.weight > 0))
        rows, columns = np.nonzero((fresh > k.peak_level) & (fresh == cv2.dilate(fresh, np.ones((5, 5), np.uint8))))
        self._peaks_left = len(rows) > 0
        best = np.argsort(~fresh[rows, columns], kind="stable")[: int(k.peaks)]
        centre = (np.column_stack([columns[best], rows[best]]) + 0.5) * self.scene.grid.cell_wh
        xyxy = around(centre, np.array([1.3, 1.8]) * usual_px)
        if self.scene.awaited:
            fresh_rows = ~_held(xyxy, np.array([xyxy for xyxy, _ in self.scene.awaited]), 0.5)
            xyxy, best = xyxy[fresh_rows], best[fresh_rows]
        return _rows(xyxy, usual_px, 0.0, 2 * k.peak * k.contrast * fresh[rows[best], columns[best]] / 255, SALIENCY)

    def _choose(self, regions: Array, price: float) -> list[Look]:
        scene, k = self.scene, self.scene.tuning
        evidence = regions[:, 5]
        value = regions[:, 6] / (1 + np.exp(-evidence))
        best = np.argsort(-value, kind="stable")[: min(np.count_nonzero(value > k.rider), MOST_REGIONS)]
        if not len(best):
            return []
        regions, value = regions[best], value[best]
        xyxy, size_px, evidence, worth, why = regions[:, :4].copy(), *regions[:, 4:].T
        target = scene.tracker.zoom + k.target_spare / (1 + price / k.price0)
        scale = np.minimum(target * scene.model.detectable_px / size_px, k.max_scale)
        if not k.zoom:
            scale[:] = scene.coverage.scale
        # Θ is the price of looking: the odds of something new must repay the share of a call that it takes.
        share = min(float(areas(xyxy) @ scale**2) / np.prod(scene.model.size), 1)
        threshold = np.log1p(1 / max(k.theta * price * share, k.alarm))
        crossed = msprt.select(evidence + np.log(worth), threshold) if k.msprt else np.ones(len(xyxy), bool)

        holder = merge(xyxy, scale, *map(float, scene.model.size), k.merge)
        value, crossed = np.bincount(holder, value), np.bincount(holder, crossed)
        return [
            Look(
                tuple(xyxy[n].tolist()),
                scale[n],
                WHY[int(why[n])],
                value[n],
                Urgency(crossed[n] > 0),
                k.stretch if k.zoom else 1,
            )
            for n in np.unique(holder).tolist()
        ]


def _rows(xyxy: Array, *columns: Array | float) -> Array:
    rows = np.empty((len(xyxy), 4 + len(columns)))
    rows[:, :4] = xyxy
    for n, column in enumerate(columns, 4):
        rows[:, n] = column
    return rows


def _held(xyxy: Array, by_xyxy: Array, share: float = 0.9) -> Array:
    return shared_areas(xyxy, by_xyxy).max(1, initial=0) >= share * areas(xyxy)
