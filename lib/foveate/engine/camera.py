"""One camera's part of a tick: it gives frames and answers to its arbiter, and writes down records and events."""

from collections import deque
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from foveate.attention.answers import Sightings
from foveate.attention.arbiter import Arbiter
from foveate.attention.bids import BID, Urgency
from foveate.attention.policies import policy_class
from foveate.boxes import Array, Boxes
from foveate.engine.between import rate_of
from foveate.engine.focus import Focus
from foveate.engine.memory import SPARE_IDS, Reminder, packed, unpacked
from foveate.engine.messages import CameraSetup, Outcome, Setup
from foveate.engine.records import RecordBuilder
from foveate.events.pictures import jpeg
from foveate.frame import Frame
from foveate.geo.flight_check import FlightCheck
from foveate.report import Preview, Record
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tracking.tracks import REST_S

PHOTO_ROUNDS = 4
"""A photo is looked at again, for weak and cut-off detections, before its record is written. So is a main stream's
lone key frame."""
GAUGE_EVERY_S = 0.5
SHARP_S = 5.0
"""The longest that a picture from the main stream stands in for those of a quiet sub stream."""


class CameraEngine:
    """It holds its newest frame only while looks may still be cut from it, and one picture while it is quiet."""

    def __init__(self, number: int, camera: CameraSetup, setup: Setup) -> None:
        self._number, self._name, self.settings = number, camera.name, camera.settings
        self._memory = memory = unpacked(camera.memory)
        self._arbiter = Arbiter(camera.settings, setup.model, policy_class(setup.policy), setup.tuning, memory.next_id)
        self._records = RecordBuilder(camera.name, camera.settings, setup.model.names, memory.events)
        self._flight = FlightCheck(camera.settings, memory.poses)
        self._reminder = Reminder(memory.next_id) if camera.may_break else None
        self._frame: Frame | None = None
        self._kept: Frame | None = None
        """Its picture stands in for those of unchanged frames."""
        self._sharp_s = -np.inf
        """The time of the last picture from the main stream."""
        self._focus = Focus(always=setup.policy != "attend")
        self._unsettled = False
        """Whether a bid now might ask for a call. If not, an unchanged frame is not stepped, and has no bids."""
        self._ground_rate: Array | None = None
        self._looks: list[dict[str, Any]] = []
        self._rounds = 0
        self._closed = False
        self._gauged_s = -np.inf
        self._recent_looks: deque[dict[str, Any]] = deque(maxlen=60)
        self._preview: Preview | None = None

    @property
    def waiting(self) -> bool:
        """Whether some of its looks are still with the detector."""
        return bool(self._arbiter.requests)

    def configure(self, settings: Camera) -> None:
        """Take settings that differ only in their zones, lines and rules. The tracks go on."""
        self.settings = settings
        self._records.configure(settings)

    def observe(self, frame: Frame, cues: Cues | None) -> None:
        """Take the next frame, with its cues if it is stepped."""
        self._release()
        frame = self._flight.checked(frame, cues)
        self._records.begin(frame)
        if cues is not None:
            if frame.role == "kept" and frame.shrunk and self._keeps_sharp(frame):
                frame = self._pictured(frame)
            elif not frame.shrunk:
                self._sharp_s = frame.time_s
            self._step(frame, cues)
            # It is copied because, in the object store, it would keep the frames of its whole tick there.
            self._kept = frame.copied() if frame.role == "kept" else None
        elif frame.role == "unchanged" and (self._kept is None or frame.size != self._kept.size):
            frame = replace(frame, role="between")  # The kept frame was lost in a restart.
        self._frame, self._rounds = frame, 0

    def bid(self, price: float) -> Array:
        """Its bids for looks at the frame in hand."""
        if self._frame is not None and self._frame.role == "unchanged" and self._unsettled:
            self._frame = replace(self._pictured(self._frame), role="kept")
            self._step(self._frame, Cues())
        if self._frame is None or not self._frame.stepped or self._rounds >= PHOTO_ROUNDS:
            return np.zeros(0, BID)
        bids = self._arbiter.bid(price)
        bids = self._focus.sift(self._frame, self._arbiter.scene, bids, self._arbiter.offered)
        bids["camera"] = self._number
        # A lost track must be looked for, and must end on time. One that rests out of sight may wait all night.
        tracks = self._arbiter.tracker.tracks
        lost = ~tracks["shown"] & (tracks["rest_s"] < REST_S)
        self._unsettled = bool((bids["urgency"] > Urgency.RIDER).any() or lost.any())
        return bids

    def cut(self, grants: Array, tick: int) -> list[Array]:
        """The RGB picture of each granted look."""
        assert self._frame is not None
        looks, pictures = self._arbiter.cut(self._frame, grants, tick)
        self._rounds += 1
        self._looks += [
            {"box": [round(float(v), 1) for v in look.xyxy], "scale": round(float(look.scale), 3), "why": look.why}
            for look in looks
        ]
        return pictures

    def answer(self, tick: int, found: Array | None) -> None:
        """Take its own rows of what the looks of a tick found. None means that the detector failed."""
        if tick in self._arbiter.requests:
            self._unsettled = True
            own = None if found is None else found[found["camera"] == self._number]
            if sightings := self._arbiter.answer(tick, own):
                self._records.sighted(sightings, self._arbiter.scene)

    def close(self, end_visits: bool = False) -> None:
        """Only `report` may follow. Unless its visits are ended, its memory lets another go on with them."""
        interrupted = self._frame is not None and self._frame.photo
        if interrupted:  # The photo gets no record and no events, so that a resumed run looks at it again.
            self._frame = None
            self._records.events.forget(self._arbiter.tracker.tracks["id"].tolist())
        self._release()
        self._records.close(end_visits)
        self._note_tracks()
        if end_visits or interrupted:
            self._memory.arbiter = {}
        self._closed, self._gauged_s = True, np.inf if interrupted else -np.inf

    def report(self, outcome: Outcome, previewed: dict[str, int]) -> None:
        """End the tick, and move what is new into the outcome."""
        if self._frame is not None and (self._frame.photo or self._frame.fleeting) and self.waiting:
            outcome.holding = True
            return
        self._release(previewed.get(self._name, 0))
        told = len(outcome.events)
        self._records.tell(outcome)
        outcome.warnings += [f"{self._name}: {warning}" for warning in self._flight.take_warnings()]
        if self._closed or self._memory_due(eventful=len(outcome.events) > told):
            outcome.memories[self._name] = packed(self._memory)
        outcome.needs[self._number], outcome.unsettled[self._number] = self._focus.need, self._unsettled
        if self._arbiter.begun:
            outcome.gauges[self._number] = self._gauges()
        if self._preview is not None:
            outcome.previews[self._name], self._preview = self._preview, None

    def _memory_due(self, eventful: bool) -> bool:
        """Whether to send the memory with this outcome. If so, it is brought up to date."""
        now_s = self._memory.events.clock.real_s
        tracks, quiet = self._arbiter.tracker.tracks, self._kept is not None
        if self._reminder is None or not (self._reminder.due(tracks, now_s, quiet) or eventful):
            return False
        self._note_tracks(SPARE_IDS)
        self._reminder = Reminder(self._memory.next_id, now_s)
        return True

    def _note_tracks(self, spare_ids: int = 0) -> None:
        if self._arbiter.begun:  # Until then, the memory still has the tracks from before the break.
            self._memory.arbiter = self._arbiter.memory()
            self._memory.next_id = self._memory.arbiter.pop("next_id") + spare_ids

    def _step(self, frame: Frame, cues: Cues) -> None:
        memory, now_s = self._memory, self._memory.events.clock.real_s
        if memory.arbiter and not self._arbiter.begun:
            self._arbiter.restore(memory.arbiter | {"next_id": memory.next_id}, frame.time_s, now_s - memory.arbiter_s)
        memory.arbiter_s = now_s
        gap_s = frame.time_s - self._arbiter.scene.time_s if self._arbiter.begun else 0.0
        self._ground_rate, self._unsettled = rate_of(cues.shift, gap_s), True
        self._arbiter.observe(frame, cues)
        if (tracks := self._focus.step(frame, self._arbiter.scene)) is not None and len(tracks):
            boxes = Boxes(tracks["xyxy"], tracks["mean_score"], tracks["label"])
            sightings = Sightings(frame, boxes, tracks["id"], np.zeros((0, 4)), Boxes.empty())
            self._records.sighted(sightings, self._arbiter.scene)

    def _keeps_sharp(self, frame: Frame) -> bool:
        """Whether a quiet camera's picture from the main stream should stand in for this one from the sub stream."""
        recent = self._kept is not None and self._kept.size == frame.size and frame.time_s - self._sharp_s < SHARP_S
        return recent and bool(self._unsettled or (self._arbiter.tracker.tracks["rest_s"] < REST_S).any())

    def _pictured(self, frame: Frame) -> Frame:
        """The frame with the kept picture, if the camera is quiet."""
        if frame.role not in ("unchanged", "kept") or (kept := self._kept) is None:
            return frame
        return frame.with_picture_of(kept)

    def _release(self, preview_width: int = 0) -> None:
        """Write the record of the frame in hand, and let the frame go."""
        if (frame := self._frame) is None:
            return
        scene = self._arbiter.scene if self._arbiter.begun else None
        elapsed_s = frame.time_s - scene.time_s if scene and self._kept is None else 0.0
        if scene and (preview_width or (self.settings.alerts and len(scene.tracker.tracks))):
            frame = self._pictured(frame)
        record = self._records.record(frame, scene, self._looks, elapsed_s, self._ground_rate)
        self._recent_looks += self._looks
        self._frame, self._looks = None, []
        if preview_width and frame.role != "between":
            self._preview = self._draw_preview(frame, record, preview_width)
            self._recent_looks.clear()

    def _draw_preview(self, frame: Frame, record: Record, width: int) -> Preview:
        scene, width = self._arbiter.scene, min(width, frame.size[0])
        picture = jpeg(frame.rgb(size=(width, max(width * frame.size[1] // frame.size[0], 1))))
        age = cv2.convertScaleAbs(frame.time_s - scene.coverage.since_s, alpha=255 / scene.camera.revisit)
        layers = self._arbiter.policy.layers() | {"age": np.where(scene.coverage.examined, age, np.uint8(255))}
        return Preview(picture, record | {"looks": list(self._recent_looks)}, layers)

    def _gauges(self) -> dict[str, Any]:
        scene = self._arbiter.scene
        gauges: dict[str, Any] = {"size": scene.grid.size, "zones": self._records.events.occupancy()}
        gauges |= {"unusable": scene.unusable, "min_size": round(scene.min_size, 1)}
        if scene.time_s - self._gauged_s >= GAUGE_EVERY_S:
            self._gauged_s = scene.time_s
            missed = self._arbiter.missed_shares()
            gauges["missed_share"] = round(float(sum(missed.values())), 4)
            gauges["missed_causes"] = {cause: own for cause, share in missed.items() if (own := round(share, 4))}
            gauges["oldest_unexamined_s"] = round(scene.coverage.oldest_s(scene.time_s), 2)
        return gauges
