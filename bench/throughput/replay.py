"""Many runs over one decoding of a scene, in one process and without Ray. The records are the real graph's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from foveate.actors.saliency import Saliency
from foveate.attention.bids import Answers
from foveate.attention.policies import file_tick_s, watcher_class
from foveate.boxes import Array, Boxes
from foveate.detection.runtime import Detector
from foveate.engine.loop import Detect, Loop
from foveate.errors import SourceError
from foveate.graph.plan import Plan, make_plan
from foveate.report import Record
from foveate.saliency.cues import Cues
from foveate.settings.load import make_settings
from foveate.sources.feeds import Batch, Feeds
from foveate.tuning import Tuning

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

    def __init__(self, plan: Plan, trial: Trial, numbers: list[int], detect: Detect) -> None:
        budget = trial.budget / len(plan.names) if trial.budget and trial.apart else trial.budget
        cameras = {n: (plan.names[n], plan.cameras[n]) for n in numbers}
        self._loop = Loop(cameras, plan.model, trial.policy, Tuning(**trial.tuning), budget, detect)
        self._answers: Answers = {}
        self._every = round(file_tick_s(trial.policy, trial.budget) / TICK_S)
        self._batch: Batch = {}
        self._cues: dict[int, list[Cues]] = {}

    def step(
        self, tick: int, time_s: float, batch: Batch, cues: dict[int, list[Cues]], last: bool
    ) -> tuple[int, list[Record]]:
        for number, frames in batch.items():
            self._batch.setdefault(number, []).extend(frames)
            self._cues.setdefault(number, []).extend(cues[number])
        if tick % self._every and not last:
            return 0, []
        before = self._loop.calls
        outcome, self._answers = self._loop.round(time_s, self._batch, self._cues, self._answers)
        self._batch, self._cues = {}, {}
        return self._loop.calls - before, outcome.records


def replay(sources: dict[str, Any], model: str, trials: list[Trial], duration_s: float | None = None) -> Iterator[Step]:
    """`sources` are the cameras of a config, all videos."""
    plan = make_plan(make_settings(sources, model=model, device="cpu"))
    cameras, detector = dict(enumerate(plan.cameras)), Detector(plan.model, "cpu", 1, plan.labels)
    watchers = {watcher_class(trial.policy): Saliency(cameras, trial.policy) for trial in trials}
    known: dict[bytes, Boxes] = {}

    def detect(canvases: Array) -> list[Boxes]:
        """Baselines often ask for the same tile of the same frame."""
        keys = [canvas.tobytes() for canvas in canvases]
        for key, canvas in zip(keys, canvases, strict=True):
            if key not in known:
                known[key] = detector.detect(canvas[None])[0]
        return [known[key] for key in keys]

    runs = [
        (place, _Run(plan, trial, numbers, detect))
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
            yield Step(place, time_s, *run.step(tick, time_s, batch, own_cues, last))
        known.clear()
        if last:
            return
        tick += 1
