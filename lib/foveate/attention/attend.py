"""The default policy: each look is valued by the errors that it is expected to remove, and the MSPRT chooses."""

import cv2
import numpy as np

from foveate.attention import msprt
from foveate.attention.bids import Urgency
from foveate.attention.evidence import Evidence
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene
from foveate.attention.survey import LEAST_VALUE, MOST_SCALE, Survey
from foveate.attention.undetected import Undetected
from foveate.attention.yields import Yields
from foveate.boxes import Array, Boxes, areas, around, centres, clipped, shifted, sides
from foveate.frame import Frame
from foveate.grid import carried
from foveate.optics.packing import FILL, merge
from foveate.saliency.cues import Cues
from foveate.tracking.pairs import most_shared, touching
from foveate.tracking.tracks import has_moved, lengths

REGION = np.dtype(
    [
        ("xyxy", np.float64, 4),
        ("scale", np.float64),
        ("value", np.float64),  # the errors that a look is expected to remove
        ("why", "U8"),
    ]
)
NONE = np.zeros(0, REGION)
MOST_REGIONS, MOST_HINTS = 300, 48
LEAST_SHOWN = 1.05
"""No object is shown smaller than this many times the size that the model can detect."""
ENLARGED = 4 / 3
"""Enlarging blurs, which lowers scores. So an object is enlarged only up to this many times that size."""
MOVING_SHARPNESS = 0.8
"""A moving camera's picture is blurred, so shrinking it to this scale loses nothing."""
MOVING_CROWDING = 0.7
"""Flow holds boxes less well from a moving camera, so a crowd raises its threshold less."""
SURVEY_SHARE = 5 / 7
"""To be found, an object needs to be shown at only this share of the size that gives it a good box."""
BLINDING_NOISE = 20.0
"""Grey levels. Weather that changes every place by this much hides arrivals as well as motion everywhere would."""
PEAK_LEVEL, MOST_PEAKS = 24, 16


class Attend(Policy):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._least_px, self._price = LEAST_SHOWN * scene.model.detectable_px, 0.0
        self._undetected = Undetected(scene, max(SURVEY_SHARE * scene.tuning.shown_px, self._least_px))
        self._yields = Yields(scene.time_s)
        self._evidence, self._survey = Evidence(scene), Survey(scene, self._undetected, self._yields)
        self._contrast: Array = np.zeros(scene.grid.shape, np.uint8)
        self._salience: Array = np.ones(scene.grid.shape, np.float32)
        self._last_id, self._noise = 0, 0.0
        self._hints = NONE
        """Conspicuous spots and cut-off boxes, until they have been looked at."""
        self._drift_xy: Array | None = None
        """The ground's speed in the middle of the view, in pixels a second, while the camera moves."""
        self._lately_xy, self._camera_moves = np.zeros((2, 2)), False
        self._time_s, self._photo = scene.time_s, False

    def observe(self, frame: Frame, cues: Cues) -> None:
        scene = self.scene
        elapsed_s, self._time_s, self._photo = frame.time_s - self._time_s, frame.time_s, frame.photo
        move_xy = np.zeros(2)
        if scene.origins is not None and cues.shift is not None:
            self._evidence.move(scene.origins)
            self._undetected.move(scene.origins)
            self._contrast = carried(self._contrast, scene.origins, 0)
            self._salience = carried(self._salience, scene.origins, 1)
            self._hints["xyxy"] = shifted(self._hints["xyxy"], cues.shift)
            self._hints = self._hints[self._held(self._hints["xyxy"], [(0, 0, *frame.size)], 0.3)]
            corners = np.array([[0.0, 0.0], frame.size])
            move_xy = corners @ cues.shift[:, :2].T + cues.shift[:, 2] - corners
            self._survey.move(move_xy.mean(0))
        if scene.origins is not None or self._camera_moves:
            # A camera that only shakes goes nowhere, so its moves are summed over about a second.
            self._lately_xy = self._lately_xy * np.exp(-elapsed_s) + move_xy
            self._camera_moves = bool(abs(self._lately_xy).max() > scene.grid.cell_wh[0])
        self._drift_xy = move_xy.reshape(-1, 2).mean(0) / max(elapsed_s, 0.01) if self._camera_moves else None
        if "contrast" in cues.maps and scene.tuning.contrast:
            self._contrast = cues.maps["contrast"]
            power = (self._contrast / np.float32(255)) ** 4 + 1e-4
            self._salience = 0.5 + 0.5 * power / power.mean()
            self._hints = np.concatenate([self._hints[self._hints["why"] == "edge"], self._peaks()])
        if "motion" in cues.maps:
            self._evidence.add(cues.maps["motion"])
            self._noise += 0.2 * (min(cues.noise, 2 * BLINDING_NOISE) - self._noise)

    def propose(self, price: float) -> list[Look]:
        self._yields.advance(self._time_s)
        self._price = price
        habit = np.ones_like(self._salience) if self._noise > BLINDING_NOISE else self._evidence.habit
        survey = self._survey.looks(self._salience, habit, self._drift_xy, self._photo)
        regions = [part for part in (self._moving(), self._uncertain(), self._hints) if len(part)]
        promised = [look for look in survey if look.urgency > Urgency.RIDER]
        others = [look for look in survey if look.urgency == Urgency.RIDER]
        return promised + self._tested(others + (self._framed(np.concatenate(regions)) if regions else []), price)

    def granted(self, looks: list[Look]) -> None:
        self._survey.granted(looks)
        for look in looks:
            self._undetected.looked(look.xyxy, look.scale)
            if self.scene.coverage.suffices(look.scale) or look.why == "motion":
                self._evidence.inhibit(look.xyxy)
        if len(self._hints):
            close = [look.xyxy for look in looks if look.why not in ("whole", "survey")]
            xyxy = clipped(self._hints["xyxy"], self.scene.grid.size, self.scene.lens.wrap)
            self._hints = self._hints[~self._held(xyxy, close, 0.9)]

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        scene, tracks = self.scene, self.scene.tracker.tracks
        news_xyxy = tracks["xyxy"][
            (tracks["id"] > self._last_id) & (tracks["mean_score"] * (1 - tracks["overlap"]) > 0.3)
        ]
        self._last_id = tracks["id"].max(initial=self._last_id)
        rows, news, shared = touching(np.array([look.xyxy for look in looks]), news_xyxy, scene.lens.wrap)
        finds = np.bincount(rows[shared > 0.9 * areas(news_xyxy)[news]], minlength=len(looks)).tolist()
        for look, count in zip(looks, finds, strict=True):
            if look.why in ("motion", "saliency", "edge") or look.level is not None:
                kind = look.why if look.level is None else look.level
                self._yields.learn(kind, look.value / scene.tuning.discovery, count)
        likely = found.xyxy[found.score > 0.3]
        moved = np.reshape([look.xyxy for look in looks if look.why == "motion"], (-1, 4))
        self._evidence.learn(moved[most_shared(moved, likely, scene.lens.wrap) == 0].tolist(), likely.tolist())
        if len(parts := cut_off[cut_off.score > 0.2]):
            parts = parts[~self._held(parts.xyxy, tracks["xyxy"][tracks["shown"] & (tracks["mean_score"] > 0.3)], 0.7)]
            longer_px = sides(parts.xyxy).max(1)
            xyxy = around(centres(parts.xyxy), sides(parts.xyxy) + 1.5 * longer_px[:, None])
            value = parts.score * self._yields.factor("edge")
            edges = _regions(xyxy, self._framing(longer_px, 0.5)[0], value, "edge")
            self._hints = np.concatenate([self._hints, edges])[-MOST_HINTS:]
        if self._photo or len(news_xyxy):
            self._survey.outdate()

    def layers(self) -> dict[str, Array]:
        return {"saliency": self._contrast, "evidence": cv2.convertScaleAbs(self._evidence.level, alpha=100)}

    def _framing(self, length_px: Array, ease: Array | float) -> tuple[Array, Array]:
        """The scale at which to show objects of these lengths, and the context on each side of them in frame pixels.

        Objects are shown smaller while calls are dear, the more so the easier they are to detect (from 0 to 1).
        """
        tuning, enlarged_px = self.scene.tuning, ENLARGED * self.scene.model.detectable_px
        wanted_px = np.maximum(tuning.shown_px / (1 + tuning.thrift * self._price * ease), self._least_px)
        sharp_px = length_px * (MOVING_SHARPNESS if self._camera_moves else 1)
        shown_px = np.minimum(wanted_px, np.maximum(sharp_px, enlarged_px))
        scale = np.minimum(shown_px / length_px, MOST_SCALE)
        # The context shrinks more slowly than the object, as the detector needs some number of pixels of it.
        return scale, tuning.margin * shown_px * (tuning.shown_px / shown_px) ** 0.4 / scale

    def _moving(self) -> Array:
        """Regions for motion that no track explains."""
        usual_px = self._undetected.usual_px() or 1.2 * self.scene.min_size
        xyxy, log_odds, trust = self._evidence.regions(4 * usual_px)
        if not len(xyxy):
            return NONE
        # Where a look found nothing, the next one is closer, in case the object is small.
        least_px = usual_px * np.where((trust < 0.5) & bool(self.scene.tuning.zoom), 0.5, 1)
        length_px = np.maximum(0.5 * lengths(xyxy), least_px)
        tracks = self.scene.tracker.tracks
        known = _ease(tracks)[tracks["shown"] & tracks["confirmed"]]
        scale, margin_px = self._framing(length_px, known.mean() if len(known) else 1)
        wanted = np.maximum(sides(xyxy), length_px[:, None]) + 2 * margin_px[:, None]
        factor = self._yields.factor("motion")
        value = self.scene.tuning.discovery / (1 + np.exp(-log_odds) / factor)
        if self._camera_moves:  # Parallax gives such high odds that a poor yield would hardly lower them.
            value *= min(factor, 1) ** 0.5
        return _regions(around(centres(xyxy), wanted), scale, value, "motion")[value > 2 * LEAST_VALUE]

    def _uncertain(self) -> Array:
        """Regions for the tracks whose box or existence is in doubt."""
        scene, tuning, tracks = self.scene, self.scene.tuning, self.scene.tracker.tracks
        if scene.awaited and len(tracks):
            tracks = tracks[~self._held(tracks["xyxy"], [xyxy for xyxy, _ in scene.awaited], 0.9)]
        if not len(tracks):
            return NONE
        real = np.where(
            tracks["confirmed"], 1, np.minimum(tracks["confidence"] / max(scene.camera.min_score, 1e-3), 1) ** 2
        )
        wrong_box = tuning.doubt * tracks["drift"] / (tracks["drift"] + tuning.tolerance**2 / 2)
        presence = tracks["presence"]
        undecided = (
            tuning.confirm_gain
            * ~tracks["confirmed"]
            * tracks["confidence"]
            * presence
            / (0.5 + tracks["looks"] ** 2 / 2)
        )
        # In a still scene no other call would carry the few more looks that can confirm a standing object.
        promising = (tracks["mean_score"] * tuning.still_factor > scene.camera.min_score) & (tracks["looks"] < 8)
        promising &= ~tracks["confirmed"] & (tracks["rest_s"] > 0.3) & (tracks["overlap"] < 0.3)
        undecided = np.maximum(undecided, 1.1 * tuning.least_odds * promising * presence)
        if self._photo:
            undecided *= tracks["looks"] < 1.5
        value = (real * presence * (wrong_box + 1 - presence) + undecided) * (1 - 0.8 * tracks["hidden"])
        length_px = lengths(tracks["xyxy"])
        scale, margin_px = self._framing(length_px, _ease(tracks))
        margin_px += length_px * np.minimum(np.sqrt(tracks["variance"]), 0.5)
        xyxy = around(centres(tracks["xyxy"]), sides(tracks["xyxy"]) + 2 * margin_px[:, None])
        return _regions(xyxy, scale, value, np.where(tracks["confirmed"], "track", "confirm"))

    def _peaks(self) -> Array:
        """Regions for the most conspicuous spots that no look has shown closely."""
        scene = self.scene
        fresh = (self._contrast * self._undetected.unseen(2) * (scene.coverage.weight > 0)).astype(np.uint8)
        rows, columns = np.nonzero((fresh > PEAK_LEVEL) & (fresh == cv2.dilate(fresh, np.ones((5, 5), np.uint8))))
        best = np.argsort(~fresh[rows, columns], kind="stable")[:MOST_PEAKS]
        cells = rows[best], columns[best]
        centre = (np.column_stack(cells[::-1]) + 0.5) * scene.grid.cell_wh
        value = scene.tuning.contrast * self._yields.factor("saliency") * np.sqrt(fresh[cells] / 255) / 10
        # Where the ground has been examined and nothing was found, only a small object is left to find.
        new = scene.coverage.finest[cells] == 0
        length_px = scene.min_size * np.where(new, 2, 0.75)
        value = value * np.where(new, 2 * fresh[cells] / 255, 1 / (1 + self._undetected.known()))
        xyxy = around(centre, np.outer(length_px, (1.5, 1.7)))
        return _regions(xyxy, self._framing(length_px, 1)[0], value, "saliency")

    def _framed(self, regions: Array) -> list[Look]:
        """Looks that show each region's object at the size that suits the detector. Neighbours share a look."""
        scene, value = self.scene, regions["value"]
        best = np.argsort(-value, kind="stable")[: min(np.count_nonzero(value > LEAST_VALUE / 3), MOST_REGIONS)]
        xyxy = clipped(regions["xyxy"][best], scene.grid.size, scene.lens.wrap)
        inside = (sides(xyxy) >= 1).all(1)
        regions, xyxy = regions[best][inside], xyxy[inside]
        scale = regions["scale"].copy()
        if not scene.tuning.zoom:
            scale[:] = scene.coverage.scale
        holder = merge(xyxy, scale, float(scene.model.size[0]), float(scene.model.size[1]))
        kept = np.flatnonzero(holder == np.arange(len(holder)))
        columns = xyxy, scale, regions["why"], np.bincount(holder, regions["value"])
        return [
            Look(tuple(rect), at, why, total, Urgency.RIDER)
            for rect, at, why, total in zip(*(column[kept].tolist() for column in columns), strict=True)
        ]

    def _tested(self, looks: list[Look], price: float) -> list[Look]:
        """Those of these looks that the MSPRT chooses, which ask for a call, and those worth riding along in one."""
        if not looks:
            return []
        scene, tuning = self.scene, self.scene.tuning
        # One wrong box matters less in a crowd than where it is the only one. A missed object matters just as much.
        tracks = scene.tracker.tracks
        moving = max(int(np.sum(tracks["confirmed"] & tracks["shown"] & has_moved(tracks))), 1)
        crowd = moving ** (tuning.crowding * (MOVING_CROWDING if self._camera_moves else 1))
        search = max(crowd / tuning.search_odds, 1 / (1 + self._undetected.known()))
        value = np.array([look.value * (1 if look.level is None else search) for look in looks])
        share = areas(np.array([look.xyxy for look in looks])) * np.array([look.scale for look in looks]) ** 2
        share = np.minimum(share / (FILL * scene.model.size[0] * scene.model.size[1]), 1)
        order = np.argsort(-value / share, kind="stable")
        call = (np.cumsum(share[order]) - share[order] / 2).astype(int)
        crossed = np.full(len(looks), not tuning.msprt)
        for number in range(call[-1] + 1) if tuning.msprt else ():
            rows = order[call == number]
            # Θ is the price of looking: the odds of an error must repay the share of a call that these looks take.
            odds = max(tuning.least_odds * crowd, price * min(share[rows].sum(), 1))
            crossed[rows] = msprt.select(np.log(value[rows]), np.log1p(1 / odds))
            if not crossed[rows].any():
                break
        if tuning.msprt and not crossed[order[call > 0]].any() and crossed.any():
            # One look is enough to ask for one call. Several might not pack into it, and would cost a second.
            crossed = np.arange(len(looks)) == np.argmax(value * crossed)
        wanted = crossed | (value > tuning.rider_odds * tuning.least_odds * crowd * share)
        return [looks[n].asking() if crossed[n] else looks[n] for n in np.flatnonzero(wanted).tolist()]

    def _held(self, xyxy: Array, by_xyxy: Array | list, share: float) -> Array:
        """Which boxes have this share of their area in one of the others."""
        return most_shared(xyxy, by_xyxy, self.scene.lens.wrap) >= share * areas(xyxy)


def _ease(tracks: Array) -> Array:
    """How easy each track is to detect, from 0 to 1. One that is tentative, scores low or is partly hidden is hard."""
    sure = tracks["confirmed"] * (tracks["mean_score"] - 0.6) / 0.2
    return (0.1 + sure).clip(0.1, 1) * (1 - tracks["hidden"]) ** 2


def _regions(*columns: Array | float | str) -> Array:
    regions = np.empty(len(np.asarray(columns[0])), REGION)
    for name, column in zip(REGION.names or (), columns, strict=True):
        regions[name] = column
    return regions
