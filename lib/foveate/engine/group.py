"""The arbiters of several cameras, stepped together: one message a tick serves them all."""

from collections import deque
from typing import Any

import cv2
import numpy as np

from foveate.attention import evidence
from foveate.attention.arbiter import Arbiter
from foveate.attention.bids import Answers, Outcome
from foveate.attention.policies import policy_class
from foveate.boxes import Array
from foveate.detection.model import Model
from foveate.engine.records import RecordBuilder
from foveate.events.visits import jpeg
from foveate.frame import Frame
from foveate.optics import packing
from foveate.report import Preview
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tracking import flow, pairs
from foveate.tuning import Tuning

PHOTO_ROUNDS = 4
"""A photo is looked at again, for weak and cut-off sightings, before its record is written."""
GAUGE_EVERY_S = 0.5
PREVIEW_WIDTH = 640


class Stream:
    """One camera. It holds its newest frame only while looks may still be cut from it."""

    def __init__(self, name: str, camera: Camera, model: Model, policy: str, tuning: Tuning, first_id: int) -> None:
        self.name = name
        self.arbiter = Arbiter(camera, model, policy_class(policy), tuning, first_id)
        self.records = RecordBuilder(name, camera, model.names)
        self.frame: Frame | None = None
        self.looks: list[dict[str, Any]] = []
        self.rounds = 0
        self.gauged_s = -np.inf
        self.recent_looks: deque[dict[str, Any]] = deque(maxlen=60)
        self.preview: Preview | None = None

    def observe(self, frame: Frame, cues: Cues) -> None:
        self.release()
        self.arbiter.observe(frame, cues)
        self.frame, self.rounds = frame, 0

    def release(self, previewed: bool = False) -> None:
        """Write the record of the frame in hand, and let the frame go."""
        if (frame := self.frame) is None:
            return
        scene = self.arbiter.scene
        record = self.records.record(frame, scene, self.looks)
        self.recent_looks += self.looks
        self.frame, self.looks = None, []
        if previewed:
            width = min(PREVIEW_WIDTH, frame.size[0])
            picture = jpeg(frame.rgb(size=(width, max(width * frame.size[1] // frame.size[0], 1))))
            age = cv2.convertScaleAbs(frame.time_s - scene.coverage.since_s, alpha=255 / scene.camera.revisit)
            layers = self.arbiter.policy.layers() | {"age": np.where(scene.coverage.finest > 0, age, np.uint8(255))}
            self.preview = Preview(picture, record | {"looks": list(self.recent_looks)}, layers)
            self.recent_looks.clear()

    def close(self) -> None:
        self.release()
        self.records.close()
        self.gauged_s = -np.inf

    def gauges(self) -> dict[str, Any]:
        scene = self.arbiter.scene
        self.gauged_s = scene.time_s
        return {
            "size": scene.grid.size,
            "missed_share": round(self.arbiter.missed_share(), 4),
            "oldest_unexamined_s": round(scene.coverage.oldest_s(scene.time_s), 2),
        }


class Group:
    def __init__(
        self,
        cameras: dict[int, tuple[str, Camera]],
        model: Model,
        policy: str,
        tuning: Tuning,
        first_ids: dict[int, int],
    ) -> None:
        self._streams = {n: Stream(*cameras[n], model, policy, tuning, first_ids.get(n, 1)) for n in cameras}
        self._previewed = False
        flow.warm_up()
        pairs.warm_up()
        packing.warm_up()
        evidence.warm_up()

    def observe(
        self,
        batch: dict[int, list[Frame]],
        cues: dict[int, list[Cues]],
        answers: Answers,
        ended: list[int],
        price: float | None,
        previewed: bool,
    ) -> Outcome:
        """Take in answers and frames, and bid, unless the price is None. If there are bids, `cut` must follow."""
        self._previewed = previewed
        self._answer(answers)
        for number in ended:
            self._streams[number].close()
        bids = []
        for number, stream in self._streams.items():
            for frame, its_cues in zip(batch.get(number, ()), cues.get(number, ()), strict=True):
                stream.observe(frame, its_cues)
            if stream.frame is not None and price is not None and stream.rounds < PHOTO_ROUNDS:
                bids.append(stream.arbiter.bid(price))
                bids[-1]["camera"] = number
        if any(len(own) for own in bids):
            return Outcome(bids=np.concatenate(bids))
        return self._outcome()

    def cut(self, grants: Array, tick: int) -> tuple[Outcome, list[Array]]:
        """The pictures of these grants, which are in order of camera."""
        pictures = []
        for number in np.unique(grants["camera"]).tolist():
            stream = self._streams[number]
            assert stream.frame is not None
            looks, own = stream.arbiter.cut(stream.frame, grants[grants["camera"] == number], tick)
            stream.rounds += 1
            stream.looks += [
                {"box": [round(float(v), 1) for v in look.xyxy], "scale": round(float(look.scale), 3), "why": look.why}
                for look in looks
            ]
            pictures += own
        return self._outcome(), pictures

    def _answer(self, answers: Answers) -> None:
        for tick, found in answers.items():
            for number, stream in self._streams.items():
                if tick in stream.arbiter.requests:
                    own = None if found is None else found[found["camera"] == number]
                    if sightings := stream.arbiter.answer(tick, own):
                        stream.records.sighted(sightings, stream.arbiter.scene)

    def _outcome(self) -> Outcome:
        outcome = Outcome()
        for number, stream in self._streams.items():
            if stream.frame is not None and stream.frame.still and stream.arbiter.requests:
                outcome.holding = True
            else:
                stream.release(self._previewed)
            stream.records.tell(outcome)
            if stream.arbiter.begun:
                due = stream.arbiter.scene.time_s - stream.gauged_s >= GAUGE_EVERY_S
                outcome.gauges[number] = {"size": stream.arbiter.scene.grid.size, "zones": stream.records.zone_counts}
                outcome.gauges[number] |= stream.gauges() if due else {}
            if stream.preview is not None:
                outcome.previews[stream.name], stream.preview = stream.preview, None
        return outcome
