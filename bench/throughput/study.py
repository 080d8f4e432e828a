"""What was asked for, and the scored trials. Each is kept on disk until the code, the model or the scene changes."""

import json
import math
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from bench.papers.common import Table
from bench.throughput.replay import Trial, replay
from bench.throughput.scenes import Scene, load_scene, stamp
from bench.throughput.score import Scorer, Truth
from bench.throughput.variants import HALVES
from foveate.detection.model import load_model

ROOT = Path(__file__).parents[2]
CODE = ("lib/**/*.py", "bench/throughput/replay.py", "bench/throughput/score.py")
TRIALS_PER_PASS = 16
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
    given_budgets: list[float] | None = None
    tiles: tuple[float, ...] = (1, 1.4, 2)
    halves: tuple[str, ...] = HALVES
    duration_s: float | None = None
    workers: int = 1

    def scenes(self, *defaults: str) -> list[Scene]:
        return [load_scene(name, self.out / "mot") for name in self.scene_names or defaults]

    def budgets(self, scene: Scene) -> list[float]:
        return sorted(self.given_budgets or scene.budgets())

    def budget(self, scene: Scene) -> float:
        """The middle one, for whatever is measured at only one."""
        budgets = self.budgets(scene)
        return budgets[(len(budgets) - 1) // 2]

    def capped(self, seconds: float) -> float:
        return min(seconds, self.duration_s or math.inf)

    def scored(self, scene: Scene, trials: list[Trial], duration_s: float = math.inf) -> list[Result]:
        seconds = self.capped(min(scene.seconds, duration_s))
        facts = self._version, scene.stamp(), float(seconds)
        paths = [
            self.out / "runs" / f"{sha256(repr((facts, trial)).encode()).hexdigest()[:24]}.json" for trial in trials
        ]
        todo = [(path, trial) for path, trial in dict(zip(paths, trials, strict=True)).items() if not path.exists()]
        if todo:
            began_s = time.monotonic()
            count = min(self.workers * math.ceil(len(todo) / TRIALS_PER_PASS / self.workers), len(todo))
            passes = [dict(todo[first::count]) for first in range(count)]
            run = partial(_run_pass, scene, self.model, seconds)
            with ProcessPoolExecutor(self.workers, get_context("spawn")) as pool:
                list((pool.map if min(self.workers, count) > 1 else map)(run, passes))
            print(f"{scene.name}: {len(todo)} runs in {time.monotonic() - began_s:.0f} s", file=sys.stderr)
        return [json.loads(path.read_bytes()) | {"scene": scene.name} for path in paths]

    @cached_property
    def _version(self) -> tuple[str, str]:
        code = b"".join(path.read_bytes() for pattern in CODE for path in sorted(ROOT.glob(pattern)))
        return sha256(code).hexdigest(), stamp([load_model(self.model).path])


def cheapest_good(runs: list[Result]) -> Result:
    """For slicing with no budget: a finer tile that gains next to nothing would only flatter what it is set against."""
    enough = max(run["ap50"] for run in runs) - NEGLIGIBLE_AP50
    return min(runs, key=lambda run: (run["ap50"] < enough, run["calls"], -run["ap50"]))


def _run_pass(scene: Scene, model: str, seconds: float, trials: dict[Path, Trial]) -> None:
    truth, told_at = Truth(scene, seconds), time.monotonic()
    scorers, calls = [Scorer(truth) for _ in trials], [0] * len(trials)
    for step in replay(scene.sources(), model, list(trials.values()), seconds):
        scorers[step.trial].add(step.records)
        calls[step.trial] += step.calls
        if time.monotonic() - told_at > PROGRESS_EVERY_S:
            told_at = time.monotonic()
            print(f"{scene.name}: {len(trials)} runs are at {step.time_s:.0f} of {seconds:.0f} s", file=sys.stderr)
    for (path, trial), scorer, count in zip(trials.items(), scorers, calls, strict=True):
        result = asdict(trial) | scorer.scores() | {"seconds": seconds, "calls": count, "calls_per_s": count / seconds}
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft := path.with_suffix(".draft")).write_text(json.dumps(result), encoding="utf-8")
        draft.replace(path)
