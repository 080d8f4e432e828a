"""The default policy: each look is valued by the errors that it is expected to remove, and the MSPRT chooses."""

import cv2
import numpy as np

from foveate.attention import msprt
from foveate.attention.bids import Urgency
from foveate.attention.doubts import doubted
from foveate.attention.evidence import Evidence
from foveate.attention.framing import LEAST_SHOWN, NONE, ease, framing, looks_at, regions
from foveate.attention.periphery import Periphery
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene
from foveate.attention.survey import LEAST_VALUE, Survey
from foveate.attention.undetected import Undetected
from foveate.attention.yields import Yields
from foveate.boxes import Array, Boxes, areas, around, centres, clipped, shifted, sides
from foveate.frame import Frame
from foveate.optics.packing import FILL
from foveate.saliency.cues import Cues
from foveate.tracking.pairs import most_shared, touching
from foveate.tracking.tracks import LIKELY_SCORE, has_moved, lengths

SURVEY_SHARE = 5 / 7
"""To be found, an object needs to be shown at only this share of the size that gives it a good box."""
BLINDING_NOISE, NOISE_RATE = 20.0, 0.2
"""Weather that changes every place by this many grey levels hides arrivals. Its level is averaged at this rate."""
MOVING_S = 1.0
"""A camera that only shakes goes nowhere, so its moves are summed over about this time."""
FIRST_GUESS = 1.2
"""Until objects have been found, a moving one is taken to be this many times `min_size`."""
LARGEST_BLOB = 4.0
"""In the usual object's lengths. Larger motion may be a group, so its parts get looks too."""
HELD, PART_HELD = 0.9, 0.7
"""A box lies in another if this share of it does. For a detection that was cut off, the second will do."""
PART_SCORE, PART_GROWTH, PART_EASE, MOST_PARTS = 0.2, 1.5, 0.5, 48
"""A cut-off detection with this score gets a look that is larger by so many times its longer side."""


class Attend(Policy):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        least_px = LEAST_SHOWN * scene.model.detectable_px
        self._undetected = Undetected(scene, max(SURVEY_SHARE * scene.tuning.shown_px, least_px))
        self._yields, self._periphery = Yields(scene.time_s), Periphery(scene)
        self._evidence, self._survey = Evidence(scene), Survey(scene, self._undetected, self._yields)
        self._motion: Array = np.zeros(scene.grid.shape, np.uint8)
        self._last_id, self._noise, self._price = 0, 0.0, 0.0
        self._parts = NONE
        """Regions around cut-off detections, until they have been looked at."""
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
            self._parts["xyxy"] = shifted(self._parts["xyxy"], cues.shift)
            self._parts = self._parts[areas(clipped(self._parts["xyxy"], frame.size, scene.lens.wrap)) > 0]
            corners = np.array([[0.0, 0.0], frame.size])
            move_xy = corners @ cues.shift[:, :2].T + cues.shift[:, 2] - corners
            self._survey.move(move_xy.mean(0))
        if scene.origins is not None or self._camera_moves:
            self._lately_xy = self._lately_xy * np.exp(-elapsed_s / MOVING_S) + move_xy
            self._camera_moves = bool(abs(self._lately_xy).max() > scene.grid.cell_wh[0])
        self._drift_xy = move_xy.reshape(-1, 2).mean(0) / max(elapsed_s, 0.01) if self._camera_moves else None
        if "motion" in cues.maps:
            self._motion = cues.maps["motion"]
            self._evidence.add(self._motion)
            self._periphery.observe(self._motion, self._evidence.habit, self._camera_moves)
            self._noise += NOISE_RATE * (min(cues.noise, 2 * BLINDING_NOISE) - self._noise)

    def propose(self, price: float) -> list[Look]:
        self._yields.advance(self._time_s)
        self._price, habit = price, self._evidence.habit
        self.looks_closely = not (self._camera_moves and price > 0)  # Scarce calls go to ground that will be gone.
        habit = np.ones_like(habit) if self._noise > BLINDING_NOISE else habit
        survey = self._survey.looks(habit, self._drift_xy, self._photo)
        tracks, whole = doubted(self.scene, price, self._photo), self._periphery.region(self._camera_moves)
        whole["value"] *= min(self._yields.factor("whole"), 1)
        wanted = [part for part in (self._moving(), tracks, self._parts, whole) if len(part)]
        promised = [look for look in survey if look.urgency > Urgency.RIDER]
        others = [look for look in survey if look.urgency == Urgency.RIDER]
        return promised + self._tested(others + (looks_at(self.scene, np.concatenate(wanted)) if wanted else []), price)

    def granted(self, looks: list[Look]) -> None:
        self._survey.granted(looks)
        self._periphery.granted(looks)
        for look in looks:
            self._undetected.looked(look.xyxy, look.scale)
            if self.scene.coverage.suffices(look.scale) or look.why == "motion":
                self._evidence.inhibit(look.xyxy)
        if len(self._parts):
            close = [look.xyxy for look in looks if look.why not in ("whole", "survey")]
            xyxy = clipped(self._parts["xyxy"], self.scene.grid.size, self.scene.lens.wrap)
            self._parts = self._parts[~self._held(xyxy, close, HELD)]

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        scene, tracks = self.scene, self.scene.tracker.tracks
        new = (tracks["id"] > self._last_id) & (tracks["mean_score"] * (1 - tracks["overlap"]) > LIKELY_SCORE)
        self._last_id, news_xyxy = tracks["id"].max(initial=self._last_id), tracks["xyxy"][new]
        rows, news, shared = touching(np.array([look.xyxy for look in looks]), news_xyxy, scene.lens.wrap)
        finds = np.bincount(rows[shared > HELD * areas(news_xyxy)[news]], minlength=len(looks)).tolist()
        for look, count in zip(looks, finds, strict=True):
            if look.why in ("motion", "edge", "whole") or look.level is not None:
                kind = look.why if look.level is None else look.level
                self._yields.learn(kind, look.value / scene.tuning.discovery, count)
        likely = found.xyxy[found.score > LIKELY_SCORE]
        moved = np.reshape([look.xyxy for look in looks if look.why == "motion"], (-1, 4))
        self._evidence.learn(moved[most_shared(moved, likely, scene.lens.wrap) == 0].tolist(), likely.tolist())
        if len(parts := cut_off[cut_off.score > PART_SCORE]):
            known_xyxy = tracks["xyxy"][tracks["shown"] & (tracks["mean_score"] > LIKELY_SCORE)]
            parts = parts[~self._held(parts.xyxy, known_xyxy, PART_HELD)]
            longer_px = sides(parts.xyxy).max(1)
            xyxy = around(centres(parts.xyxy), sides(parts.xyxy) + PART_GROWTH * longer_px[:, None])
            scale, _ = framing(scene, longer_px, self._price * PART_EASE)
            edges = regions(xyxy, scale, parts.score * self._yields.factor("edge"), "edge")
            self._parts = np.concatenate([self._parts, edges])[-MOST_PARTS:]
        if self._photo or len(news_xyxy):
            self._survey.outdate()

    def layers(self) -> dict[str, Array]:
        maps = {"saliency": (self._motion, 4), "evidence": (self._evidence.level, 100)}
        return {name: cv2.convertScaleAbs(values, alpha=brightness) for name, (values, brightness) in maps.items()}

    def _moving(self) -> Array:
        """Regions for motion that no track explains."""
        scene = self.scene
        usual_px = self._undetected.usual_px() or FIRST_GUESS * scene.min_size
        xyxy, log_odds, trust = self._evidence.regions(LARGEST_BLOB * usual_px)
        if not len(xyxy):
            return NONE
        # Where a look found nothing, the next one is twice as close, in case the object is small.
        least_px = usual_px / np.where((trust < 0.5) & bool(scene.tuning.zoom), 2, 1)
        length_px = np.maximum(lengths(xyxy) / 2, least_px)  # Motion spans where an object was and where it is.
        tracks = scene.tracker.tracks
        known = ease(tracks)[tracks["shown"] & tracks["confirmed"]]
        scale, margin_px = framing(scene, length_px, self._price * (known.mean() if len(known) else 1))
        wanted = np.maximum(sides(xyxy), length_px[:, None]) + 2 * margin_px[:, None]
        factor = self._yields.factor("motion")
        value = scene.tuning.discovery / (1 + np.exp(-log_odds) / factor)
        if self._camera_moves:  # Parallax gives such high odds that a poor yield would hardly lower them.
            value *= np.sqrt(min(factor, 1))
        return regions(around(centres(xyxy), wanted), scale, value, "motion")[value > 2 * LEAST_VALUE]

    def _tested(self, looks: list[Look], price: float) -> list[Look]:
        """Those of these looks that the MSPRT chooses, which ask for a call, and those worth riding along in one."""
        if not looks:
            return []
        scene, tuning = self.scene, self.scene.tuning
        # One wrong box matters less in a crowd than where it is the only one. A missed object matters just as much.
        tracks = scene.tracker.tracks
        moving = max(int(np.sum(tracks["confirmed"] & tracks["shown"] & has_moved(tracks))), 1)
        crowd = moving**tuning.crowding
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
