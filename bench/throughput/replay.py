"""Many runs over one decoding of a scene, each in an `Engine`. The records are those of a real run."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from foveate import Engine
from foveate.attention.policies import file_tick_s
from foveate.boxes import Array, Boxes
from foveate.detection.runtime import Detector
from foveate.engine.cues import Watchers
from foveate.engine.detectors import LoadedModel
from foveate.engine.messages import Batch, CueBatch
from foveate.engine.pacing import Pacers
from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.pipeline.plan import Plan, make_plan
from foveate.report import Record
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.feeds import Feeds

TICK_S = 0.1
"""The scene is decoded this much at a time."""


@dataclass(frozen=True)
class Trial:
    policy: str = "attend"
    budget: float | None = None
    tuning: dict[str, float] = field(default_factory=dict)
    apart: bool = False
    """Each camera runs alone, on an equal part of the budget."""
    skip: int = 0
    """The first frames that are dropped, as if the video began later. Records keep the video's frame numbers."""


@dataclass(frozen=True)
class Step:
    """One tick of one trial."""

    trial: int
    time_s: float
    calls: int
    records: list[Record]


class _Run:
    """Cameras that share a budget."""

    def __init__(self, plan: Plan, trial: Trial, numbers: list[int], model: LoadedModel) -> None:
        budget = trial.budget / len(plan.names) if trial.budget and trial.apart else trial.budget
        self._names = {number: plan.names[number] for number in numbers}
        cameras = {name: plan.cameras[number] for number, name in self._names.items()}
        self._engine = Engine(model, cameras=cameras, policy=trial.policy, tuning=trial.tuning, budget=budget)

    def step(self, batch: Batch, cues: CueBatch) -> tuple[int, list[Record]]:
        """The calls and the records of one tick."""
        own, before = {name: number for number, name in self._names.items() if number in batch}, self._engine.calls
        report = self._engine.tick(*({name: each[number] for name, number in own.items()} for each in (batch, cues)))
        return self._engine.calls - before, report.records


class _Reader:
    """The frames and cues of each tick, for all trials of one policy and tick length that drop the same frames.

    Their clock starts at the first frame that is kept, so their ticks may end between those of the scene.
    """

    def __init__(self, cameras: dict[int, Camera], policy: str, tick_s: float, skip: int) -> None:
        self._pacers, self._watchers = Pacers(policy, cameras), Watchers(policy, cameras)
        self._tick_s, self._skip, self._tick = tick_s, skip, 0
        self._waiting: dict[int, deque[Frame]] = {number: deque() for number in cameras}
        self._start_s: dict[int, float] = {}

    def ticks(self, batch: Batch, read_s: float) -> Iterator[tuple[Batch, CueBatch]]:
        """Takes the scene's frames up to `read_s`, which is inf at its end, and gives each tick that is now whole."""
        for number, frames in batch.items():
            for frame in frames:
                if frame.index >= self._skip:
                    time_s = round(frame.time_s - self._start_s.setdefault(number, frame.time_s), 6)
                    self._waiting[number].append(replace(frame, time_s=time_s))
        if len(self._start_s) < len(self._waiting) and read_s < math.inf:
            return
        while any(self._waiting.values()):
            if (end_s := self._tick * self._tick_s) + max(self._start_s.values()) > read_s + 1e-6:
                return
            own: Batch = {}
            for number, waiting in self._waiting.items():
                while waiting and waiting[0].time_s <= end_s + 1e-6:
                    own.setdefault(number, []).append(waiting.popleft())
            self._tick += 1
            if own := self._pacers.pace(own):
                yield own, self._watchers.watch(own)


def replay(sources: dict[str, Any], model: str, trials: list[Trial], duration_s: float | None = None) -> Iterator[Step]:
    """`sources` are the cameras of a config, all videos."""
    plan = make_plan(make_settings(sources, model=model, device="cpu"))
    cameras, detector = dict(enumerate(plan.cameras)), Detector(plan.model, "cpu", 1)
    known: dict[bytes, Boxes] = {}

    def detect(canvases: Array) -> list[Boxes]:
        """Baselines often ask for the same tile of the same frame."""
        keys = [canvas.tobytes() for canvas in canvases]
        for key, canvas in zip(keys, canvases, strict=True):
            if key not in known:
                known[key] = detector.detect(canvas[None])[0]
        return [known[key] for key in keys]

    runs = defaultdict(list)
    for place, trial in enumerate(trials):
        for numbers in [[n] for n in cameras] if trial.apart else [list(cameras)]:
            run = _Run(plan, trial, numbers, LoadedModel(plan.model, detect))
            runs[trial.policy, file_tick_s(trial.policy), trial.skip].append((place, run))
    readers = {key: _Reader(cameras, *key) for key in runs}
    feeds, tick, time_s = Feeds(dict(cameras), 1, duration_s, {}), 0, 0.0
    while True:
        batch, news = feeds.read(tick * TICK_S)
        if reasons := [reason for _, state, reason in news.changes if state == "failed"]:
            raise SourceError(reasons[0])
        time_s, last = max(time_s, news.latest_s), news.next_s == math.inf
        for key, reader in readers.items():
            for frames, cues in reader.ticks(batch, math.inf if last else tick * TICK_S):
                yield from (Step(place, time_s, *run.step(frames, cues)) for place, run in runs[key])
        known.clear()
        if last:
            return
        tick += 1
