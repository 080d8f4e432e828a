"""The default policy: cues become evidence, the MSPRT chooses among it, and each look gets the zoom that suits it."""

import cv2
import numpy as np

from foveate.attention import msprt
from foveate.attention.bids import Urgency
from foveate.attention.evidence import Evidence
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene
from foveate.attention.survey import STRETCH, USUAL_DETECTABLE_PX, Survey
from foveate.boxes import Array, Boxes, areas, around, centres, clipped, shifted, sides
from foveate.frame import Frame
from foveate.grid import carried
from foveate.optics.packing import merge
from foveate.saliency.cues import Cues
from foveate.tracking.pairs import most_shared
from foveate.tracking.sizes import MOST_ZOOM
from foveate.tracking.tracks import clearance

REGION = np.dtype(
    [
        ("xyxy", np.float64, 4),
        ("size_px", np.float64),  # of the object, for the zoom
        ("evidence", np.float64),  # the log odds that a look would put something right
        ("worth", np.float64),  # how much that would be, in objects
        ("why", "U8"),
    ]
)
NONE = np.zeros(0, REGION)
MOST_REGIONS = 300
REST_S = 0.15
"""While calls have a price, a camera that was just served sits out: fewer, fuller turns cost less CPU."""
LEAST_VALUE = 0.025
LEAST_ODDS, PRICE_SHARE = 0.25, 0.8
"""Θ, as odds: a share of the price of looking, and at least what bounds the rate of false alarms."""
FEW, CHEAP = 2, 1.5
"""So few objects take little of a call, so while calls are cheap they are shown large, which sharpens boxes."""
LEAST_SHOWN = 1.25
"""No object is shown smaller than this many times the least that the model detects."""
SPARE_ZOOM, USUAL_PRICE, MOST_SCALE = 0.3, 1.2, 2.0

# Context around an object, in its lengths. The detector scores a tight crop far lower.
TRACK_MARGIN, DOUBT_MARGIN, MARGIN_SHAPE = 0.46, 0.1, np.array([1, 0.7])
SEARCH_MARGIN = 0.5
"""More of it for a sure object that was not where flow had put it."""
BLOB_MARGIN, LEAST_LOOK, LONGEST_BLOB = 0.3, np.array([0.9, 1.6]), 3.4
SMALLEST = 1.15
"""No track is taken to be smaller than this many times the camera's small objects."""
CONFIRM_ODDS, RECHECK_ODDS, FULL_BELIEF = 0.85, 0.45, 0.5
WHOLE_ODDS, CLEAR = 1.3, 0.5
EDGE_WORTH, EDGE_SCORE, MOST_EDGES = 2.0, 0.2, 32
EDGE_SIZE, EDGE_MARGIN = 1.45, 1.25
"""The object of a cut-off box is taken to be this much longer, and gets that many of its lengths of context."""
PEAK_WORTH, PEAK_LEVEL, MOST_PEAKS = 0.09, 90, 16


class Attend(Policy):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._evidence, self._survey = Evidence(scene), Survey(scene)
        self._contrast: Array = np.zeros(scene.grid.shape, np.uint8)
        self._salience: Array = np.ones(scene.grid.shape, np.float32)
        self._hints = NONE
        """Conspicuous spots and cut-off boxes, until they have been looked at."""
        self._drift_xy: Array | None = None
        self._time_s, self._still = scene.time_s, False
        self._granted_s = -np.inf

    def observe(self, frame: Frame, cues: Cues) -> None:
        scene = self.scene
        elapsed_s, self._time_s, self._still = frame.time_s - self._time_s, frame.time_s, frame.still
        self._drift_xy = None
        if scene.origins is not None and cues.shift is not None:
            self._evidence.move(scene.origins)
            self._survey.move(scene.origins)
            self._contrast = carried(self._contrast, scene.origins, 0)
            self._salience = carried(self._salience, scene.origins, 1)
            self._hints["xyxy"] = shifted(self._hints["xyxy"], cues.shift)
            self._hints = self._hints[_held(self._hints["xyxy"], [(0, 0, *frame.size)], 0.3)]
            middle = np.divide(frame.size, 2)
            self._drift_xy = (cues.shift @ (*middle, 1) - middle) / max(elapsed_s, 0.01)
        if "contrast" in cues.maps and scene.tuning.contrast:
            self._contrast = cues.maps["contrast"]
            power = (self._contrast / np.float32(255)) ** 4 + 1e-4
            self._salience = 0.5 + 0.5 * power / power.mean()
            self._hints = np.concatenate([self._hints[self._hints["why"] == "edge"], self._peaks()])
        if "motion" in cues.maps:
            self._evidence.add(cues.maps["motion"], cues.shift is not None)

    def propose(self, price: float) -> list[Look]:
        if price > 0 and not self._still and self._time_s < self._granted_s + REST_S:
            return []
        small_px, usual_px = self._sizes_px()
        survey = self._survey.looks(self._salience, small_px, self._drift_xy, self._still)
        regions = [part for part in (self._moving(usual_px), self._doubted(small_px, price), self._hints) if len(part)]
        return survey + (self._choose(np.concatenate(regions), price) if regions else [])

    def granted(self, looks: list[Look]) -> None:
        self._granted_s = self._time_s
        self._survey.granted(looks)
        for look in looks:
            if look.why != "whole":
                self._evidence.inhibit(look.xyxy)
        if len(self._hints):
            close = [look.xyxy for look in looks if look.why not in ("whole", "survey")]
            tiles = [look.xyxy for look in looks if look.why == "survey"]
            xyxy = clipped(self._hints["xyxy"], self.scene.grid.size, self.scene.lens.wrap)
            self._hints = self._hints[
                ~(_held(xyxy, close, 0.9) | _held(xyxy, tiles, 0.9) & (self._hints["why"] != "edge"))
            ]

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        tracks = self.scene.tracker.tracks
        moved = [look.xyxy for look in looks if look.why == "motion"]
        news_xyxy = tracks["xyxy"][(tracks["steps"] == 0) & (tracks["belief"] > 0.25)]
        fruitful = most_shared(np.reshape(moved, (-1, 4)), news_xyxy) > 0
        self._evidence.learn(moved, fruitful.tolist(), found.xyxy[found.score > 0.4].tolist())
        if len(parts := cut_off.xyxy[cut_off.score > EDGE_SCORE]):
            parts = parts[~_held(parts, tracks["xyxy"], 0.5)][:MOST_EDGES]
            size_px = np.maximum(EDGE_SIZE * sides(parts).max(1), self._sizes_px()[1])
            xyxy = around(centres(parts), sides(parts) + EDGE_MARGIN * size_px[:, None])
            edges = _regions(xyxy, size_px, 0.0, EDGE_WORTH, "edge")
            self._hints = np.concatenate([self._hints[-MOST_EDGES - MOST_PEAKS :], edges])

    def layers(self) -> dict[str, Array]:
        return {"saliency": self._contrast, "evidence": cv2.convertScaleAbs(self._evidence.level, alpha=100)}

    def _sizes_px(self) -> tuple[float, float]:
        learnt = self.scene.tracker.sizes.small_and_usual_px
        return learnt if learnt and self.scene.tuning.zoom else (2 * self.scene.camera.min_size,) * 2

    def _moving(self, usual_px: float) -> Array:
        xyxy, evidence = self._evidence.regions(LONGEST_BLOB * usual_px)
        if not len(xyxy):
            return NONE
        blob = sides(xyxy)
        size_px = blob.max(1).clip(usual_px, max(usual_px, 2 * self.scene.camera.min_size))
        wanted = np.maximum(blob + 2 * BLOB_MARGIN * size_px[:, None], np.outer(size_px, LEAST_LOOK))
        worth = np.sqrt(np.maximum(blob.prod(1) / size_px**2, 1))
        return _regions(around(centres(xyxy), wanted), size_px, evidence, worth, "motion")

    def _doubted(self, small_px: float, price: float) -> Array:
        scene, tracks = self.scene, self.scene.tracker.tracks
        if scene.awaited and len(tracks):
            tracks = tracks[~_held(tracks["xyxy"], [xyxy for xyxy, _ in scene.awaited], 0.9)]
        if not len(tracks):
            return NONE
        # A single weak sighting earns a second look, and so does a sure object's first miss.
        once, missed = tracks["hits"] + tracks["misses"] < 2, tracks["misses"] == 1
        unsure = np.where(tracks["confirmed"], RECHECK_ODDS * missed, CONFIRM_ODDS * once)
        if tracks["partial"].any():  # and so does one that has now come fully into view
            unsure += WHOLE_ODDS * (
                tracks["partial"] & (clearance(tracks["xyxy"], scene.grid.size, scene.lens.wrap) > CLEAR)
            )
        sought = tracks["confirmed"] & (tracks["misses"] > 0)
        doubt, size = scene.tuning.doubt * tracks["doubt"], sides(tracks["xyxy"])
        # Zooming in on a box that is small for its class only makes the detector surer of a head or a post.
        size_px = np.maximum(size.max(1) / tracks["typical"], SMALLEST * small_px)
        lengths = TRACK_MARGIN + DOUBT_MARGIN * np.minimum(doubt, 1) + SEARCH_MARGIN * sought
        margin = np.outer(size_px * lengths, MARGIN_SHAPE)
        zoom = MOST_ZOOM if np.count_nonzero(tracks["confirmed"]) <= FEW and price < CHEAP else tracks["zoom"]
        return _regions(
            around(centres(tracks["xyxy"]), size + 2 * margin),
            size_px * scene.tracker.sizes.zoom / zoom,
            np.log(doubt + unsure + 1e-9),
            np.minimum(tracks["belief"] / FULL_BELIEF, 1),
            np.where(unsure > doubt, "confirm", "track"),
        )

    def _peaks(self) -> Array:
        """The most conspicuous spots that no look has examined yet."""
        scene, usual_px = self.scene, self._sizes_px()[1]
        fresh = self._contrast * ((scene.coverage.finest == 0) & (scene.coverage.weight > 0))
        rows, columns = np.nonzero((fresh > PEAK_LEVEL) & (fresh == cv2.dilate(fresh, np.ones((5, 5), np.uint8))))
        best = np.argsort(~fresh[rows, columns], kind="stable")[:MOST_PEAKS]
        centre = (np.column_stack([columns[best], rows[best]]) + 0.5) * scene.grid.cell_wh
        worth = PEAK_WORTH * scene.tuning.contrast * fresh[rows[best], columns[best]] / 255
        return _regions(around(centre, np.array([1.3, 1.8]) * usual_px), usual_px, 0.0, worth, "saliency")

    def _choose(self, regions: Array, price: float) -> list[Look]:
        scene, tuning = self.scene, self.scene.tuning
        value = regions["worth"] / (1 + np.exp(-regions["evidence"]))
        best = np.argsort(-value, kind="stable")[: min(np.count_nonzero(value > LEAST_VALUE), MOST_REGIONS)]
        if not len(best):
            return []
        regions, value = regions[best], value[best]
        xyxy, zoom = regions["xyxy"].copy(), scene.tracker.sizes.zoom + SPARE_ZOOM / (1 + price / USUAL_PRICE)
        # A model that needs larger objects does not need them larger in proportion to score them well.
        zoom_px = max(zoom * USUAL_DETECTABLE_PX, LEAST_SHOWN * scene.model.detectable_px)
        scale = np.minimum(zoom_px / regions["size_px"], MOST_SCALE)
        if not tuning.zoom:
            scale[:] = scene.coverage.scale
        crossed = np.ones(len(regions), bool)
        if tuning.msprt:
            # Θ is the price of looking: the odds of something new must repay the share of a call that it takes.
            share = min(float(areas(xyxy) @ scale**2) / (scene.model.size[0] * scene.model.size[1]), 1)
            threshold = np.log1p(1 / max(PRICE_SHARE * price * share, LEAST_ODDS))
            crossed = msprt.select(regions["evidence"] + np.log(regions["worth"]), threshold)

        holder = merge(xyxy, scale, float(scene.model.size[0]), float(scene.model.size[1]))
        kept = np.flatnonzero(holder == np.arange(len(holder)))
        columns = xyxy, scale, regions["why"], np.bincount(holder, value), np.bincount(holder, crossed)
        return [
            Look(tuple(rect), at, why, total, Urgency(votes > 0), STRETCH if tuning.zoom else 1)
            for rect, at, why, total, votes in zip(*(column[kept].tolist() for column in columns), strict=True)
        ]


def _regions(*columns: Array | float | str) -> Array:
    regions = np.empty(len(np.asarray(columns[0])), REGION)
    for name, column in zip(REGION.names or (), columns, strict=True):
        regions[name] = column
    return regions


def _held(xyxy: Array, by_xyxy: Array | list, share: float) -> Array:
    """Which boxes have this share of their area in one of the others."""
    return most_shared(xyxy, by_xyxy) >= share * areas(xyxy)
