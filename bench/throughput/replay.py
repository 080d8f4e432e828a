"""Many runs over one decoding of a scene, each in an `Engine`. The records are those of a real run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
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


def replay(sources: dict[str, Any], model: str, trials: list[Trial], duration_s: float | None = None) -> Iterator[Step]:
    """`sources` are the cameras of a config, all videos."""
    plan = make_plan(make_settings(sources, model=model, device="cpu"))
    cameras, detector = dict(enumerate(plan.cameras)), Detector(plan.model, "cpu", 1, plan.labels)
    watchers = {watcher_class(trial.policy): Watchers(trial.policy, cameras) for trial in trials}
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
        time_s, cues = max(time_s, news.latest_s), {kind: each.watch(batch) for kind, each in watchers.items()}
        last = news.next_s == math.inf
        for place, run in runs:
            own_cues = cues[watcher_class(trials[place].policy)]
            yield Step(place, time_s, *run.step(tick, batch, own_cues, last))
        known.clear()
        if last:
            return
        tick += 1
