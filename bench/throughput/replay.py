"""Many runs over one decoding of a scene, each in an `Engine`. The records are those of a real run."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from foveate import Engine
from foveate.attention.policies import file_tick_s, watcher_class
from foveate.boxes import Array, Boxes
from foveate.detection.runtime import Detector
from foveate.engine.cues import Watchers
from foveate.engine.detectors import LoadedModel
from foveate.engine.messages import Batch, CueBatch
from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.pipeline.plan import Plan, make_plan
from foveate.report import Record
from foveate.saliency.cues import Cues
from foveate.settings.load import make_settings
from foveate.sources.feeds import Feeds

TICK_S = 0.1
"""Every policy's tick is a whole number of these."""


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
    """Cameras that share a budget. Frames gather until the policy's own tick."""

    def __init__(self, plan: Plan, trial: Trial, numbers: list[int], model: LoadedModel) -> None:
        budget = trial.budget / len(plan.names) if trial.budget and trial.apart else trial.budget
        self._names = {number: plan.names[number] for number in numbers}
        cameras = {name: plan.cameras[number] for number, name in self._names.items()}
        self._engine = Engine(model, cameras=cameras, policy=trial.policy, tuning=trial.tuning, budget=budget)
        self._every = round(file_tick_s(trial.policy, trial.budget) / TICK_S)
        self._frames: dict[str, list[Frame]] = {}
        self._cues: dict[str, list[Cues]] = {}

    def step(self, tick: int, batch: Batch, cues: CueBatch, last: bool) -> tuple[int, list[Record]]:
        for number in batch.keys() & self._names.keys():
            self._frames.setdefault(self._names[number], []).extend(batch[number])
            self._cues.setdefault(self._names[number], []).extend(cues[number])
        if tick % self._every and not last:
            return 0, []
        before = self._engine.calls
        report = self._engine.tick(self._frames, self._cues)
        self._frames, self._cues = {}, {}
        return self._engine.calls - before, report.records


class _Trimmed:
    """The ticks of a scene without its first frames. Its clock starts later, so its ticks end between the scene's."""

    def __init__(self, skip: int, cameras: list[int]) -> None:
        self._skip, self._tick = skip, 0
        self._waiting: dict[int, deque[Frame]] = {number: deque() for number in cameras}
        self._start_s: dict[int, float] = {}

    def ticks(self, batch: Batch, read_s: float) -> Iterator[tuple[int, Batch, bool]]:
        """Takes the frames up to `read_s`, which is inf at the end. Gives each whole tick, and if it is the last."""
        for number, frames in batch.items():
            for frame in frames:
                if frame.index >= self._skip:
                    time_s = round(frame.time_s - self._start_s.setdefault(number, frame.time_s), 6)
                    self._waiting[number].append(replace(frame, time_s=time_s))
        if len(self._start_s) < len(self._waiting) and read_s < math.inf:
            return
        last = False
        while not last and self._tick * TICK_S + max(self._start_s.values(), default=0) <= read_s + 1e-6:
            own: Batch = {}
            for number, waiting in self._waiting.items():
                while waiting and waiting[0].time_s <= self._tick * TICK_S + 1e-6:
                    own.setdefault(number, []).append(waiting.popleft())
            last = read_s == math.inf and not any(self._waiting.values())
            yield self._tick, own, last
            self._tick += 1


def replay(sources: dict[str, Any], model: str, trials: list[Trial], duration_s: float | None = None) -> Iterator[Step]:
    """`sources` are the cameras of a config, all videos."""
    plan = make_plan(make_settings(sources, model=model, device="cpu"))
    cameras, detector = dict(enumerate(plan.cameras)), Detector(plan.model, "cpu", 1, plan.labels)
    trimmed = {trial.skip: _Trimmed(trial.skip, list(cameras)) for trial in trials}
    watchers = {
        skip: {watcher_class(each.policy): Watchers(each.policy, cameras) for each in trials if each.skip == skip}
        for skip in trimmed
    }
    known: dict[bytes, Boxes] = {}

    def detect(canvases: Array) -> list[Boxes]:
        """Baselines often ask for the same tile of the same frame."""
        keys = [canvas.tobytes() for canvas in canvases]
        for key, canvas in zip(keys, canvases, strict=True):
            if key not in known:
                known[key] = detector.detect(canvas[None])[0]
        return [known[key] for key in keys]

    runs = [
        (place, _Run(plan, trial, numbers, LoadedModel(plan.model, detect)))
        for place, trial in enumerate(trials)
        for numbers in ([[n] for n in cameras] if trial.apart else [list(cameras)])
    ]
    feeds, tick, time_s = Feeds(dict(cameras), 1, duration_s, {}), 0, 0.0
    while True:
        batch, news = feeds.read(tick * TICK_S)
        if reasons := [reason for _, state, reason in news.changes if state == "failed"]:
            raise SourceError(reasons[0])
        time_s, last = max(time_s, news.latest_s), news.next_s == math.inf
        for skip, ticks in trimmed.items():
            for own_tick, own, ends in ticks.ticks(batch, math.inf if last else tick * TICK_S):
                cues = {kind: each.watch(own) for kind, each in watchers[skip].items()}
                for place, run in runs:
                    if (trial := trials[place]).skip == skip:
                        yield Step(place, time_s, *run.step(own_tick, own, cues[watcher_class(trial.policy)], ends))
        known.clear()
        if last:
            return
        tick += 1
