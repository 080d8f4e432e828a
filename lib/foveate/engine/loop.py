"""The graph's round in one process, without Ray: for benchmarks, tests and experiments."""

from collections.abc import Callable

import numpy as np

from foveate.attention.bids import Answers, Market, Outcome, split_crops
from foveate.attention.scheduler import Scheduler
from foveate.boxes import Array, Boxes
from foveate.detection.model import Model
from foveate.engine.group import Group
from foveate.frame import Frame
from foveate.optics.canvas import detect_crops
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tuning import Tuning

Detect = Callable[[Array], list[Boxes]]


class Loop:
    """Cameras that share a budget. The caller decides when answers arrive, and whether they do."""

    def __init__(
        self,
        cameras: dict[int, tuple[str, Camera]],
        model: Model,
        policy: str,
        tuning: Tuning,
        budget: float | None,
        detect: Detect,
    ) -> None:
        self.group, self.calls = Group(cameras, model, policy, tuning, {}), 0
        self._scheduler, self._market = Scheduler(budget, model.size, tuning), Market()
        self._model, self._detect, self._tick = model, detect, 0

    def round(
        self, time_s: float, batch: dict[int, list[Frame]], cues: dict[int, list[Cues]], answers: Answers
    ) -> tuple[Outcome, Answers]:
        """Takes in frames and earlier answers. Gives the records, and the answers to this round's looks."""
        self._tick += 1
        outcome = self.group.observe(batch, cues, answers, [], self._market.price_at(time_s), False)
        if not len(outcome.bids):
            return outcome, {}
        grants, self._market = self._scheduler.grant(outcome.bids, time_s)
        grants = grants[np.argsort(grants["camera"], kind="stable")]
        outcome, pictures = self.group.cut(grants, self._tick)
        if not len(grants):
            return outcome, {}
        self.calls += len(np.unique(grants["call"]))
        crops = split_crops(grants, pictures, 1)
        return outcome, {self._tick: detect_crops(crops, self._model.size, self._model.pad, self._detect)}
