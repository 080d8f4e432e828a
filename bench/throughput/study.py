"""What was asked for, and the scored trials. Each is kept on disk until the code, the model or the scene changes."""

import json
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, partial
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from bench.papers.common import Table
from bench.throughput.replay import Trial, replay
from bench.throughput.scenes import Scene, load_scene, stamp
from bench.throughput.score import Scorer
from foveate.detection.model import load_model
from foveate.evaluation.identity import TrackScorer

ROOT = Path(__file__).parents[2]
CODE = ("lib/**/*.py", *(f"bench/throughput/{name}.py" for name in ("replay", "score")))
TRIALS_PER_PASS = 20
"""More would save little decoding, and lose more to an interruption."""
PROGRESS_EVERY_S = 30
NEGLIGIBLE_AP50 = 0.01
BASELINES = ("whole", "slice", "sweep", "motion")
Result = dict[str, Any]


@dataclass
class Findings:
    """What an experiment gives. The runs are everything that it measured."""

    tables: list[Table] = field(default_factory=list)
    runs: list[Result] = field(default_factory=list)


@dataclass
class Study:
    out: Path
    model: str
    scene_names: list[str] | None = None
    policies: tuple[str, ...] = ("attend", *BASELINES, "dense")
    given_budgets: list[float | None] | None = None
    """Among them, None stands for no budget."""
    tiles: tuple[float, ...] = (1, 1.4, 2)
    duration_s: float | None = None
    workers: int = 1
    runs: int = 5
    video: bool = True
    again: bool = False
    """Whether timings that were kept are made again."""

    def scenes(self, *defaults: str) -> list[Scene]:
        return [load_scene(name, self.out / "mot") for name in self.scene_names or defaults]

    def budgets(self, scene: Scene) -> list[float]:
        return sorted(filter(None, self.given_budgets or ())) or list(scene.budgets())

    def budget(self, scene: Scene) -> float:
        """The middle one, for whatever is measured at only one."""
        budgets = self.budgets(scene)
        return budgets[(len(budgets) - 1) // 2]

    def capped(self, seconds: float) -> float:
        return min(seconds, self.duration_s or math.inf)

    def scored(self, scene: Scene, trials: list[Trial], duration_s: float = math.inf) -> list[Result]:
        seconds = self.capped(min(scene.seconds, duration_s))
        paths = [self._path(scene, seconds, trial, CODE) for trial in trials]
        todo = [(path, trial) for path, trial in dict(zip(paths, trials, strict=True)).items() if not path.exists()]
        if todo:
            began_s = time.monotonic()
            count = min(self.workers * math.ceil(len(todo) / TRIALS_PER_PASS / self.workers), len(todo))
            # Trials that drop the same frames share their cues. The others take turns, so that passes cost alike.
            order = sorted(range(len(todo)), key=lambda n: (todo[n][1].skip, n % count))
            passes = [dict(todo[n] for n in part) for part in np.array_split(order, count)]
            run = partial(_run_pass, scene, self.model, seconds)
            with ProcessPoolExecutor(self.workers, get_context("spawn")) as pool:
                list((pool.map if min(self.workers, count) > 1 else map)(run, passes))
            print(f"{scene.name}: {len(todo)} runs in {time.monotonic() - began_s:.0f} s", file=sys.stderr)
        return [json.loads(path.read_bytes()) | {"scene": scene.name} for path in paths]

    def kept(
        self, scene: Scene, asked: object, measure: Callable[[], Any], code: tuple[str, ...], again: bool = False
    ) -> Any:
        """What `measure` gives, which is kept until the scene, the model, `asked` or a file of `code` changes."""
        path = self._path(scene, self.capped(scene.seconds), asked, code)
        if again or not path.exists():
            _keep(path, measure())
        return json.loads(path.read_bytes())

    def _path(self, scene: Scene, seconds: float, asked: object, code: tuple[str, ...]) -> Path:
        facts = _version(code), self._model_stamp, scene.stamp(), float(seconds), asked
        return self.out / "runs" / f"{sha256(repr(facts).encode()).hexdigest()[:24]}.json"

    @cached_property
    def _model_stamp(self) -> str:
        return stamp([load_model(self.model).path])


def budget_name(budget: float | None) -> str:
    return f"at budget {budget:g}" if budget else "on defaults"


def cheapest_good(runs: list[Result]) -> Result:
    """For slicing with no budget: a finer tile that gains next to nothing would only flatter what it is set against."""
    enough = max(run["ap50"] for run in runs) - NEGLIGIBLE_AP50
    return min(runs, key=lambda run: (run["ap50"] < enough, run["calls"], -run["ap50"]))


@cache
def _version(code: tuple[str, ...]) -> str:
    return sha256(b"".join(path.read_bytes() for pattern in code for path in sorted(ROOT.glob(pattern)))).hexdigest()


def _keep(path: Path, result: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".draft")).write_text(json.dumps(result), encoding="utf-8")
    draft.replace(path)


def _run_pass(scene: Scene, model: str, seconds: float, trials: dict[Path, Trial]) -> None:
    truths = {skip: scene.truth(seconds, skip) for skip in {trial.skip for trial in trials.values()}}
    scorers = [(Scorer(truths[trial.skip]), TrackScorer(truths[trial.skip])) for trial in trials.values()]
    calls, told_at = [0] * len(trials), time.monotonic()
    for step in replay(scene.sources(), model, list(trials.values()), seconds):
        for scorer in scorers[step.trial]:
            scorer.add(step.records)
        calls[step.trial] += step.calls
        if time.monotonic() - told_at > PROGRESS_EVERY_S:
            told_at = time.monotonic()
            print(f"{scene.name}: {len(trials)} runs are at {step.time_s:.0f} of {seconds:.0f} s", file=sys.stderr)
    for (path, trial), (boxes, tracks), count in zip(trials.items(), scorers, calls, strict=True):
        spent = {"seconds": seconds, "calls": count, "calls_per_s": count / seconds}
        _keep(path, asdict(trial) | boxes.scores() | tracks.scores() | spent)
