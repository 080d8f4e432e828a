"""Made scenes for the attention loop: textured ground, magenta objects, and a detector that knows magenta."""

from pathlib import Path

import cv2
import numpy as np

from foveate.attention.policies import watcher_class
from foveate.boxes import Boxes
from foveate.detection.model import Model
from foveate.engine.loop import Loop
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.tuning import Tuning

MODEL = Model(Path(), "yolox", (416, 416), ("person",), 114, 24)
SIZE = 1280, 720


def ground(size=SIZE, seed=0):
    noise = np.random.default_rng(seed).uniform(40, 215, (size[1] // 24, size[0] // 24)).astype(np.uint8)
    return cv2.cvtColor(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2RGB)


def box(x, y, height=80):
    return x, y, x + height * 3 // 8, y + height


def painted(picture, *boxes):
    """The picture with a striped magenta object in each box. A box may cross the right edge, as at a 360° seam."""
    picture = picture.copy()
    for x0, y0, x1, y1 in np.array(boxes, int).reshape(-1, 4):
        rows = np.arange(max(y0, 0), min(y1, len(picture)))
        shade = (150 + 100 * ((rows - y0) * 5 // (y1 - y0) % 2))[:, None, None]
        picture[np.ix_(rows, np.arange(x0, x1) % picture.shape[1])] = shade * np.array([1, 0, 1])
    return picture


def detect(canvases):
    answers = []
    for canvas in canvases.astype(int):
        magenta = (canvas[..., 0] + canvas[..., 2] > 4 * canvas[..., 1] + 60).astype(np.uint8)
        stats = cv2.connectedComponentsWithStats(magenta)[2][1:, :4]
        stats = stats[stats[:, 2:].max(1) >= 0.9 * MODEL.detectable_px].astype(np.float32)
        stats[:, 2:] += stats[:, :2]
        answers.append(Boxes(stats, np.full(len(stats), 0.85, np.float32), np.zeros(len(stats), int)))
    return answers


class Stage:
    """The graph's loop, without Ray. Each camera is a dict of its settings."""

    def __init__(self, *cameras, budget=5, policy="attend", **tuning):
        cameras = [Camera(source="made", **settings) for settings in cameras or [{}]]
        self.watchers = [watcher_class(policy)(camera) for camera in cameras]
        named = {n: (f"cam{n}", camera) for n, camera in enumerate(cameras)}
        self.loop = Loop(named, MODEL, policy, Tuning(**tuning), budget, detect)
        self.records, self.events, self.call_times, self.gauges = [], [], [], {}
        self.delay, self.failing = 1, False
        """The ticks that an answer takes, and whether the detector fails."""
        self._answers, self._tick, self._index, self._time_s = {}, 0, 0, 0.0

    def play(self, scene, seconds, fps=10, **fields):
        """`scene` gives, for a time, the picture of each camera."""
        for _ in range(round(seconds * fps)):
            now_s, pictures = self._time_s, scene(self._time_s)
            frames = [
                Frame.from_rgb(picture, index=self._index, time_s=now_s, **fields)
                for picture in (pictures if isinstance(pictures, list) else [pictures])
            ]
            cues = {n: [self.watchers[n].watch(frame)] for n, frame in enumerate(frames)}
            holding = self._round({n: [frame] for n, frame in enumerate(frames)}, cues)
            while holding:
                holding = self._round({}, {})
            self._index, self._time_s = self._index + 1, round(now_s + 1 / fps, 6)
        return self

    def end(self):
        self._note(self.loop.group.observe({}, {}, self._answers, list(range(len(self.watchers))), None, False))
        return self

    def objects(self, at=-1):
        return [one for one in self.records[at]["objects"] if one["confirmed"]]

    def looks(self, since_s=0.0, camera="cam0"):
        return [look for r in self.records if r["time"] >= since_s and r["camera"] == camera for look in r["looks"]]

    def kinds(self):
        return [event["event"] for event in self.events]

    def _round(self, batch, cues):
        self._tick += 1
        due = {tick: self._answers.pop(tick) for tick in list(self._answers) if tick + self.delay <= self._tick}
        outcome, answers = self.loop.round(self._time_s, batch, cues, due)
        self._answers |= dict.fromkeys(answers) if self.failing else answers
        self.call_times += [self._time_s] * (self.loop.calls - len(self.call_times))
        self._note(outcome)
        return outcome.holding

    def _note(self, outcome):
        self.records += outcome.records
        self.events += [event.fields for event in outcome.events]
        for number, gauges in outcome.gauges.items():
            self.gauges.setdefault(number, {}).update(gauges)
