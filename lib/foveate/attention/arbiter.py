"""One camera's arbiter: it keeps the scene, bids for looks, cuts those granted, and takes in the answers."""

from dataclasses import replace

import numpy as np

from foveate.attention.answers import Request, Sightings, detection_chances, in_frame_pixels
from foveate.attention.bidding import bids_for
from foveate.attention.bids import BID
from foveate.attention.conditions import Conditions
from foveate.attention.coverage import CAUSES, Coverage
from foveate.attention.policy import Look, Policy
from foveate.attention.scene import Scene, new_scene
from foveate.attention.scrutiny import verdicts
from foveate.boxes import Array, chained, shifted, sides
from foveate.detection.model import Model
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tracking.memory import Memory
from foveate.tracking.tracker import Tracker
from foveate.tuning import Tuning


class Arbiter:
    scene: Scene
    policy: Policy

    def __init__(self, camera: Camera, model: Model, policy: type[Policy], tuning: Tuning, first_id: int = 1) -> None:
        self.camera, self.model, self.tuning = camera, model, tuning
        self.tracker = Tracker(camera.min_score, tuning, first_id)
        self.requests: dict[int, Request] = {}
        self.begun = False
        """Whether it has seen a frame, and so has a scene and a policy."""
        self._policy_class = policy
        self._wanted = np.isin(np.arange(len(model.names)), model.labels(camera.classes))
        self.offered: list[Look] = []
        """The looks of the last bids."""
        self._earlier_views = np.zeros(len(CAUSES) + 1)
        self._claimed_in: dict[int, Coverage] = {}
        """By tick, the coverage that claimed each awaited request."""
        self._conditions = Conditions(camera, model)

    def memory(self) -> Memory:
        """The camera's tracks and what it has learnt of its scene, as plain data."""
        return self.tracker.memory(self.model.names)

    def restore(self, memory: Memory, time_s: float, away_s: float) -> None:
        """Take up a memory before the first frame, which is at `time_s`. Nobody has watched for `away_s`."""
        self.tracker.restore(memory, self.model.names, self._wanted, time_s, away_s)

    def observe(self, frame: Frame, cues: Cues) -> None:
        if new_view := cues.new_view or not self.begun or self.scene.lens.is_outdated(frame):
            self._begin_view(frame)
        scene = self.scene
        scene.time_s, scene.origins = frame.time_s, None
        scene.key_gap_s = frame.pairing.key_gap_s if frame.pairing else 0.0
        if cues.shift is not None:
            scene.origins = scene.grid.origins(cues.shift)
            scene.coverage.move(scene.origins, frame.time_s)
            for request in self.requests.values():
                request.snapshot.shift = chained(request.snapshot.shift, cues.shift)
        self._conditions.update(scene, frame, new_view)
        if new_view:
            self.policy = self._policy_class(scene)
        self.tracker.advance(frame, cues, scene)
        self.policy.observe(frame, cues)

    def bid(self, price: float) -> Array:
        scene = self.scene
        scene.awaited = [
            (tuple(shifted(np.array(look.xyxy), request.snapshot.shift)), look.scale)
            for request in self.requests.values()
            if not request.stale
            for look in request.looks.values()
        ]
        looks = self.policy.propose(price)
        if not looks:
            return np.zeros(0, BID)
        bids = bids_for(looks, scene)
        self.offered = looks
        return bids[(sides(np.array([look.xyxy for look in looks])) >= 1).all(1)]

    def cut(self, frame: Frame, grants: Array, tick: int) -> tuple[list[Look], list[Array]]:
        """The granted looks and their pictures."""
        request = self.requests[tick] = Request(self.tracker.snapshot(frame), {}, {})
        for n, size in zip(grants["look"].tolist(), grants["size"].tolist(), strict=True):
            look = request.looks[n] = self.offered[n]
            request.views[n] = look.view or self.scene.lens.view(look.xyxy, tuple(size))
        looks = list(request.looks.values())
        self._claimed_in[tick] = self.scene.coverage
        self.scene.coverage.claim(tick, [(look.xyxy, look.scale) for look in looks])
        self.policy.granted(looks)
        return looks, [view.cut(frame) for view in request.views.values()]

    def answer(self, tick: int, rows: Array | None) -> Sightings | None:
        """Take in what the looks of a tick found. None means that they failed, which teaches nothing."""
        request, coverage = self.requests.pop(tick, None), self._claimed_in.pop(tick, self.scene.coverage)
        if request is None or rows is None:
            coverage.settle(tick, None, 0.0)
            return None
        scene, snapshot, looks = self.scene, request.snapshot, list(request.looks.values())
        found, cut_off, others = in_frame_pixels(scene, request, rows, self._wanted)
        xyxy, scale = np.array([look.xyxy for look in looks]), np.array([look.scale for look in looks])
        self.tracker.checks = self.policy.looks_closely
        ids = self.tracker.correct(
            snapshot, found, *detection_chances(scene, snapshot.xyxy, found, xyxy, scale, cut_off)
        )
        if self.tracker.tracks["unchecked"].any():
            seen_ids, seen_xyxy = np.concatenate([snapshot.ids, ids]), np.concatenate([snapshot.xyxy, found.xyxy])
            close, mistaken = verdicts(scene, seen_xyxy, xyxy, scale, found, others)
            self.tracker.check(seen_ids[close], seen_ids[mistaken])
        ids[np.isin(ids, self.tracker.tracks["id"][self.tracker.tracks["mistaken"]])] = 0
        moved = list(zip(shifted(xyxy, snapshot.shift).tolist(), scale.tolist(), strict=True))
        examined_xyxy = coverage.settle(tick, moved, snapshot.frame.time_s)
        if not request.stale:
            self.policy.answered(looks, found, cut_off)
        return Sightings(snapshot.frame, found, ids, examined_xyxy, others)

    def missed_shares(self) -> dict[str, float]:
        """By cause, the share of all the ground seen that was never examined."""
        *missed, bars, seen = (self._earlier_views + self.scene.coverage.tally()).tolist()
        return {cause: share / (seen - bars) for cause, share in zip(CAUSES, missed, strict=False) if share}

    def _begin_view(self, frame: Frame) -> None:
        if self.begun:
            self._earlier_views += self.scene.coverage.tally()
        same_camera = self.begun and not frame.photo and frame.size == self.scene.grid.size
        self.begun = True
        # What is with the detector still tells who was there, though no longer what has been examined.
        self.requests = {tick: replace(q, stale=True) for tick, q in self.requests.items() if same_camera}
        self._claimed_in = {tick: self._claimed_in[tick] for tick in self.requests}
        self.scene = new_scene(frame, self.camera, self.model, self.tuning, self.tracker)
        self.tracker.wrap = self.scene.lens.wrap
