"""One camera's arbiter: it keeps the scene, bids for looks, cuts those granted, and takes in the answers."""

from dataclasses import dataclass, replace

import numpy as np

from foveate.attention.bids import BID
from foveate.attention.coverage import Coverage
from foveate.attention.policy import Look, Policy, Scene
from foveate.boxes import Array, Boxes, areas, centres, chained, clipped, shifted, sides
from foveate.detection.model import Model
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.lenses import make_lens
from foveate.optics.view import View
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tracking.pairs import greatest, overlapping, touching
from foveate.tracking.tracker import Moment, Tracker
from foveate.tuning import Tuning

SMALLEST_LOOK_PX = 8
EDGE_PX = 1.5
"""A box this near its look's edge is cut off by it."""
SEEN_ZOOM = 1.2
"""A track that was shown smaller than this many times the least detectable size was not really looked at."""
REPEAT_IOU, OTHER_CLASS_IOU = 0.61, 0.75


@dataclass(slots=True)
class Question:
    """The looks of one tick, while the detector has them."""

    moment: Moment
    looks: dict[int, Look]
    views: dict[int, View]
    stale: bool = False
    """They were cut from an earlier view."""


@dataclass(frozen=True, slots=True)
class Sightings:
    """What an answer taught: the detections in their frame, the tracks that they went to, the places examined."""

    frame: Frame
    found: Boxes
    ids: Array
    examined_xyxy: Array


class Arbiter:
    scene: Scene
    policy: Policy

    def __init__(self, camera: Camera, model: Model, policy: type[Policy], tuning: Tuning, first_id: int = 1) -> None:
        self.camera, self.model, self.tuning = camera, model, tuning
        self.tracker = Tracker(camera.min_score, first_id, bool(tuning.flow))
        self.questions: dict[int, Question] = {}
        self.begun = False
        """Whether it has seen a frame, and so has a scene and a policy."""
        self._policy_class = policy
        self._wanted = np.isin(np.arange(len(model.names)), model.labels(camera.classes))
        self._offered: list[Look] = []
        self._earlier_views = np.zeros(2)

    def observe(self, frame: Frame, cues: Cues) -> None:
        if cues.new_view or not self.begun or self.scene.lens.is_outdated(frame):
            self._begin_view(frame)
        scene = self.scene
        scene.time_s, scene.origins = frame.time_s, None
        if cues.shift is not None:
            scene.origins = scene.grid.origins(cues.shift)
            scene.coverage.move(scene.origins, frame.time_s)
            for question in self.questions.values():
                question.moment.shift = chained(question.moment.shift, cues.shift)
        self.tracker.advance(frame, cues)
        self.policy.observe(frame, cues)

    def bid(self, price: float) -> Array:
        scene = self.scene
        scene.awaited = [
            (tuple(shifted(np.array(look.xyxy), question.moment.shift)), look.scale)
            for question in self.questions.values()
            if not question.stale
            for look in question.looks.values()
        ]
        looks = self.policy.propose(price)
        if not looks:
            return np.zeros(0, BID)
        xyxy = clipped(np.array([look.xyxy for look in looks]), scene.grid.size, scene.lens.wrap)
        extents = np.maximum(scene.lens.extents(xyxy), 1)
        scale = np.minimum([look.scale for look in looks], (self.model.size / extents).min(1))
        bids = np.zeros(len(looks), BID)
        bids["look"], bids["size"] = np.arange(len(looks)), np.maximum(extents * scale[:, None] + 0.5, SMALLEST_LOOK_PX)
        bids["value"] = [look.value * self.camera.priority for look in looks]
        bids["stretch"], bids["urgency"] = [look.stretch for look in looks], [look.urgency for look in looks]
        for n, (look, rect, fitted) in enumerate(zip(looks, xyxy.tolist(), scale.tolist(), strict=True)):
            look.xyxy = tuple(rect)
            if look.view is None:
                look.scale = fitted
            else:
                bids["size"][n] = look.view.size
        self._offered, self._offered_size = looks, bids["size"].max(1)
        return bids[(sides(xyxy) >= 1).all(1)]

    def cut(self, frame: Frame, grants: Array, tick: int) -> tuple[list[Look], list[Array]]:
        """The granted looks and their pictures."""
        question = self.questions[tick] = Question(self.tracker.moment(frame), {}, {})
        for n, size in zip(grants["look"].tolist(), grants["size"].tolist(), strict=True):
            look = question.looks[n] = self._offered[n]
            look.scale *= max(size) / float(self._offered_size[n])
            question.views[n] = look.view or self.scene.lens.view(look.xyxy, tuple(size))
        looks = list(question.looks.values())
        self.scene.coverage.claim(tick, [(look.xyxy, look.scale) for look in looks])
        self.policy.granted(looks)
        return looks, [view.cut(frame) for view in question.views.values()]

    def answer(self, tick: int, rows: Array | None) -> Sightings | None:
        """Take in what the looks of a tick found. None means that they failed, which teaches nothing."""
        question = self.questions.pop(tick, None)
        self.scene.coverage.settle(tick, answered=rows is not None)
        if question is None or rows is None:
            return None
        scene, moment, looks = self.scene, question.moment, list(question.looks.values())
        found, cut_off = self._in_source(question, rows[self._wanted[rows["label"]]])
        xyxy, scale = np.array([look.xyxy for look in looks]), np.array([look.scale for look in looks])
        ids = self.tracker.correct(moment, found, self._examined(moment.xyxy, xyxy, scale, cut_off))
        if not question.stale:
            for rect, look in zip(shifted(xyxy, moment.shift).tolist(), looks, strict=True):
                scene.coverage.mark(rect, look.scale, moment.frame.time_s)
            self.policy.answered(looks, found, cut_off)
        return Sightings(moment.frame, found, ids, xyxy[scene.coverage.suffices(scale)])

    def missed_share(self) -> float:
        """The share of all the ground seen that was never examined."""
        missed, seen = self._earlier_views + self.scene.coverage.tally()
        return float(missed / seen)

    def _begin_view(self, frame: Frame) -> None:
        if self.begun:
            self._earlier_views += self.scene.coverage.tally()
        same_camera = self.begun and not frame.still and frame.size == self.scene.grid.size
        self.begun = True
        # What is with the detector still tells who was there, though no longer what has been examined.
        self.questions = {tick: replace(q, stale=True) for tick, q in self.questions.items() if same_camera}
        lens = make_lens(self.camera.lens or frame.lens, frame, self.camera)
        grid = Grid(frame.size, self.camera.min_size, lens.wrap)
        self._masked = grid.filled(self.camera.mask)
        weight = (lens.weights(grid.centres()) * ~self._masked).astype(np.float32)
        coverage = Coverage(grid, weight, self.model.detectable_px / self.camera.min_size, frame.time_s)
        self.tracker.wrap = lens.wrap
        self.scene = Scene(self.camera, self.model, self.tuning, lens, grid, coverage, self.tracker, frame.time_s)
        self.policy = self._policy_class(self.scene)

    def _examined(self, tracks_xyxy: Array, looks_xyxy: Array, scale: Array, cut_off: Boxes) -> Array:
        """Which tracks these looks showed whole and large enough, so that not finding them counts."""
        wrap = self.scene.lens.wrap
        in_frame = clipped(tracks_xyxy, self.scene.grid.size, wrap)
        rows, looks, shared = touching(in_frame, looks_xyxy, wrap)
        shown_px = sides(tracks_xyxy).max(1) * greatest(
            rows, scale[looks] * (shared > 0.95 * areas(in_frame)[rows]), len(in_frame)
        )
        rows, _, overlap = overlapping(tracks_xyxy, cut_off.xyxy, wrap)
        glimpsed = greatest(rows, overlap, len(in_frame)) > 0.3
        return (shown_px > SEEN_ZOOM * self.model.detectable_px) & ~glimpsed

    def _in_source(self, question: Question, rows: Array) -> tuple[Boxes, Boxes]:
        """The detections in the frame's pixels: the whole ones, each once, and those cut off by a look's edge."""
        size, wrap = self.scene.grid.size, self.scene.lens.wrap
        rows = rows[np.argsort(-rows["score"], kind="stable")]
        xyxy, limits, slack = np.zeros((len(rows), 4)), np.zeros((len(rows), 4)), np.zeros((len(rows), 1))
        for n in np.unique(rows["look"]).tolist():
            own, view = rows["look"] == n, question.views[n]
            limits[own, 2:], slack[own] = view.size, 3 * EDGE_PX / question.looks[n].scale
            xyxy[own] = view.to_source(rows["xyxy"][own].clip(0, view.size * 2))
        at_edge = (rows["xyxy"] - limits) * (1, 1, -1, -1) < EDGE_PX
        at_border = (xyxy - (0, 0, *size)) * (1, 1, -1, -1) < slack
        at_border[:, ::2] &= not wrap
        cut = (at_edge & ~at_border).any(1)
        column, row = (centres(xyxy) / self.scene.grid.cell_wh).astype(int).T
        shape = self._masked.shape
        real = (sides(xyxy) >= 1).all(1) & ~self._masked[row.clip(0, shape[0] - 1), column % shape[1]]
        boxes = Boxes(xyxy, rows["score"].astype(float), rows["label"].astype(np.int64))
        whole = boxes[real & ~cut]
        first, second, overlap = overlapping(whole.xyxy, whole.xyxy, wrap)
        limit = np.where(whole.label[first] == whole.label[second], REPEAT_IOU, OTHER_CLASS_IOU)
        repeats = second[(first < second) & (overlap > limit)]
        return whole[np.bincount(repeats, minlength=len(whole)) == 0], boxes[real & cut]
