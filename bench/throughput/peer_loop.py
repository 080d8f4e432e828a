"""What users run today: a detector on every frame, whole or sliced, into a tracker of the `trackers` package.

It runs in an environment of its own (see peers.py), reads its job from a pipe, and prints its result as JSON. The
model runs at its exported size in ONNX Runtime, on one thread that does not spin. With "edited" among its looks, it
gets the shortcuts of foveate's CPU detector too.
"""

import json
import pickle
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import av
import cv2
import numpy as np
import supervision as sv
from av.video.reformatter import VideoReformatter
from trackers import BoTSORTTracker, ByteTrackTracker, OCSORTTracker
from trackers.utils.cmc import CMC

from foveate.detection import cpu
from foveate.detection.batching import float_graph
from foveate.detection.inference import detect_batch
from foveate.detection.session import Session

TRACKERS = {"ByteTrack": ByteTrackTracker, "OC-SORT": OCSORTTracker, "BoT-SORT": BoTSORTTracker}
START_SCORES, TIMED_START_SCORE = (0.4, 0.5, 0.6), 0.5
LOST_TRACK_BUFFER = 60
TILE_PX, OVERLAP_PX = 640, 128
TIMED_CPU_S, LEAST_TIMED_FRAMES = 5.0, 2
"""Every frame costs these loops about the same, so they are timed on the first ones only."""
Job = dict[str, Any]


class Looks:
    """The two ways to show a frame to the detector."""

    def __init__(self, job: Job) -> None:
        self.model, self.calls = job["model"], 0
        self._labels, (self._session, precision) = (
            np.array(self.model.labels(job["classes"])),
            cpu.start(self.model, 1, 1),
        )
        if "edited" not in job["looks"] and precision != "int8":  # The default model stays in int8, as in foveate.
            self._session = Session(float_graph(self.model), threads=1)
            self._session.any_height = False
        self._slicer = sv.InferenceSlicer(self._tile, TILE_PX, OVERLAP_PX)
        self._to_small, self._to_full = VideoReformatter(), VideoReformatter()

    def rgb(self, picture: av.VideoFrame) -> np.ndarray:
        return self._to_full.reformat(picture, format="rgb24", threads=1).to_ndarray()

    def whole(self, picture: av.VideoFrame) -> sv.Detections:
        """One call. The frame is shrunk and made RGB in one step, which is the cheapest way."""
        size = picture.width, picture.height
        small = self._to_small.reformat(picture, *self._fitted(size), "rgb24", threads=1)
        return self._detect(small.to_ndarray(), size)

    def sliced(self, rgb: np.ndarray, whole: sv.Detections) -> sv.Detections:
        """What the tiles show, merged with what the whole frame did, so that large objects are not lost."""
        return sv.Detections.merge([whole, self._slicer(rgb)]).with_nms()

    def _tile(self, tile: np.ndarray) -> sv.Detections:
        size = tile.shape[1], len(tile)
        return self._detect(cv2.resize(tile, self._fitted(size)), size)

    def _fitted(self, size: tuple[int, int]) -> list[int]:
        return (np.divide(self.model.size, size).min() * np.array(size)).round().astype(int).tolist()

    def _detect(self, small: np.ndarray, size: tuple[int, int]) -> sv.Detections:
        right, bottom = np.subtract(self.model.size, small.shape[1::-1]).tolist()
        canvas = cv2.copyMakeBorder(small, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(self.model.pad,) * 3)
        found = detect_batch(self.model, self._session, canvas[None])[0]
        found = found[np.isin(found.label, self._labels)]
        self.calls += 1
        xyxy = (found.xyxy * np.tile(np.divide(size, small.shape[1::-1]), 2)).clip(0, size * 2)
        inside = (xyxy[:, 2:] > xyxy[:, :2]).all(1)
        return sv.Detections(xyxy[inside], confidence=found.score[inside], class_id=found.label[inside])


class SharedCameraMotion:
    """BoT-SORT's own estimate of the camera's motion, made once a frame for all of its trackers.

    That estimate is most of its cost, and by default it does not depend on the detections.
    """

    def __init__(self) -> None:
        self._estimator, self._matrix = CMC(), np.eye(2, 3)

    def advance(self, rgb: np.ndarray) -> None:
        self._matrix = self._estimator.estimate(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def estimate(self, *_: object) -> np.ndarray:
        return self._matrix


def make_tracker(name: str, start_score: float, fps: float) -> Any:
    scores = {"high_conf_det_threshold": start_score}
    if name != "OC-SORT":
        scores["track_activation_threshold"] = start_score
    return TRACKERS[name](lost_track_buffer=LOST_TRACK_BUFFER, frame_rate=fps, **scores)


def pictures(job: Job) -> Iterator[av.VideoFrame]:
    with av.open(job["video"]) as container:
        container.streams.video[0].cctx.thread_count = 1
        yield from islice(container.decode(video=0), job["frames"])


def track(job: Job) -> list[dict[str, Any]]:
    """Detects each frame once, and gives the tracks of every tracker at every start score."""
    looks, motion, calls, tracks = Looks(job), SharedCameraMotion(), defaultdict(int), defaultdict(list)
    trackers = {key: make_tracker(*key[1:], job["fps"]) for key in product(job["looks"], TRACKERS, START_SCORES)}
    for frame, picture in enumerate(pictures(job)):
        rgb, before = looks.rgb(picture), looks.calls
        motion.advance(rgb)
        found = {"whole": looks.whole(picture)}
        calls["whole"] += 1
        if "slicer" in job["looks"]:
            found["slicer"] = looks.sliced(rgb, found["whole"])
            calls["slicer"] += looks.calls - before
        for key, tracker in trackers.items():
            if moves := isinstance(tracker, BoTSORTTracker):
                tracker.cmc = motion
            tracked = tracker.update(found[key[0]], rgb if moves else None)
            for label in np.unique(tracked.class_id).tolist() if len(tracked) else ():
                own = (tracked.tracker_id >= 0) & (tracked.class_id == label)
                ids, xyxy = tracked.tracker_id[own].tolist(), tracked.xyxy[own].round(1).tolist()
                tracks[key].append((frame, looks.model.names[label].casefold(), ids, xyxy))
    return [{"setting": key, "calls": calls[key[0]], "tracks": tracks[key]} for key in trackers]


def timed(job: Job) -> dict[str, float]:
    """The CPU of one loop with ByteTrack, from the end of its first frame."""
    looks, tracker, ends_s = Looks(job), make_tracker("ByteTrack", TIMED_START_SCORE, job["fps"]), []
    for picture in pictures(job):
        found = looks.whole(picture)
        tracker.update(looks.sliced(looks.rgb(picture), found) if "slicer" in job["looks"] else found)
        ends_s.append(time.process_time())
        if ends_s[-1] - ends_s[0] > TIMED_CPU_S and len(ends_s) > LEAST_TIMED_FRAMES:
            break
    return {"cpu_ms": 1000 * float(np.diff(ends_s).mean()), "frames": len(ends_s), "calls": looks.calls}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    asked = pickle.load(sys.stdin.buffer)
    print(json.dumps((timed if asked["timed"] else track)(asked)))
