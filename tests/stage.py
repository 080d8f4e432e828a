"""Made scenes for the attention loop: textured ground, magenta objects, and a detector that knows magenta."""

from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from foveate import Engine
from foveate.boxes import Boxes
from foveate.detection.model import Model
from foveate.engine.detectors import LoadedModel
from foveate.frame import Frame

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


def find_magenta(pictures):
    """The same detector, as a user would write it."""
    return [np.column_stack([found.xyxy, found.score, found.label]) for found in detect(pictures)]


class Stage:
    """An `Engine` that bids at every frame, and all that it has said. Each camera is a dict of its settings."""

    def __init__(self, *cameras, budget=5, policy="attend", model=None, **tuning):
        named = {f"cam{n}": settings for n, settings in enumerate(cameras or [{}])}
        self.engine = Engine(
            model or LoadedModel(MODEL, detect), cameras=named, budget=budget, policy=policy, tuning=tuning
        )
        self.records, self.events, self.call_times = [], [], []
        self.delay, self.failing = 1, False
        """The ticks that an answer takes, as in a live run, and whether the detector fails."""
        self._answers, self._index, self._time_s = {}, 0, 0.0
        self._prompt_answers, self.engine._stages.answers = self.engine._stages.answers, self._late_answers

    def play(self, scene, seconds, fps=10, **fields):
        """`scene` gives, for a time, the picture of each camera."""
        for _ in range(round(seconds * fps)):
            now_s, pictures = self._time_s, scene(self._time_s)
            frames = {
                f"cam{n}": [Frame.from_rgb(picture, index=self._index, time_s=now_s, **fields)]
                for n, picture in enumerate(pictures if isinstance(pictures, list) else [pictures])
            }
            report = self.engine.tick(frames)
            self.records += report.records
            self.events += [event.fields for event in report.events]
            self.call_times += [now_s] * (self.engine.calls - len(self.call_times))
            self._index, self._time_s = self._index + 1, round(now_s + 1 / fps, 6)
        return self

    def end(self):
        self.delay = 0
        self.events += self.engine.close()
        return self

    @property
    def gauges(self):
        """Each camera's status, by its number."""
        return {number: asdict(status) for number, status in enumerate(self.engine.status.values())}

    def objects(self, at=-1):
        return [one for one in self.records[at]["objects"] if one["confirmed"]]

    def looks(self, since_s=0.0, camera="cam0"):
        return [look for r in self.records if r["time"] >= since_s and r["camera"] == camera for look in r["looks"]]

    def kinds(self):
        return [event["event"] for event in self.events]

    def _late_answers(self, wait):
        prompt, now = self._prompt_answers(wait), self.engine._ticker.ticks
        self._answers |= dict.fromkeys(prompt) if self.failing else prompt
        return {tick: self._answers.pop(tick) for tick in list(self._answers) if tick + self.delay <= now}
