"""Fits the tracker's parameters in lib/foveate/tuning.py, and checks the fit by leaving one scene out.

The detector's answers in a real run are recorded once, forwards and reversed, and then only the tracker is replayed.
Each round moves all parameters at random, once each way. A regression of the score on those moves gives each scene's
gradient. A step along the mean gradient of the other scenes is then scored on the scene that was left out.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # read on import

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from itertools import dropwhile
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.data import DEFAULT_MODEL, count, missing, positive
from bench.papers.common import Table
from bench.throughput.recording import Take, record, score
from bench.throughput.scenes import REAL, load_scene
from foveate.boxes import Array
from foveate.errors import SourceError, UsageError
from foveate.machine import cores
from foveate.tuning import Tuning

NAMES = list(dropwhile(lambda name: name != "lost_mismatch", (each.name for each in fields(Tuning))))
"""The tracker's parameters. Those before them choose the looks, which a replay can't change."""
WEIGHTS = np.array([1, 0.4])
"""Of HOTA and visit F1. The second moves in steps of a whole visit, and so is far noisier."""
MOST_MOVE = 0.3
"""How far a move changes a parameter's logarithm."""
RIDGE = 8
"""Shrinks the gradient as much as this many rounds that showed no effect would."""
ROUNDS_PER_CHECK, CHECK_MOVE = 10, 0.1
"""A step is scored as the mean of a few replays that differ by this share of a move, as one replay is noisy."""
Scores = Callable[[list[tuple[int, int, Array]]], Array]
"""Given jobs of a scene's number, a direction of play and a move, it returns each job's HOTA and visit F1."""


def moved(move: Array) -> dict[str, float]:
    """The parameters after a move, which has a number from -1 to 1 for each."""
    values = {}
    for name, share in zip(NAMES, move.tolist(), strict=True):
        value, reach = getattr(Tuning(), name), MOST_MOVE
        if 0 < value != 1 and not name.endswith("_s"):  # A share or a factor near 1 must stay on its side of 1.
            reach = min(reach, abs(math.log(value)) / 2)
        values[name] = value * math.exp(share * reach)
    return values


def gradients(scores: Scores, scenes: int, rounds: int, random: np.random.Generator) -> Array:
    """For each scene and parameter, what a whole move upwards adds to the weighted score."""
    moves = random.choice([-1.0, 1.0], (scenes, rounds, len(NAMES)))
    jobs = [(n, turn % 2, sign * moves[n, turn]) for n, turn in np.ndindex(scenes, rounds) for sign in (1, -1)]
    gains = (scores(jobs) @ WEIGHTS).reshape(scenes, rounds, 2) @ (0.5, -0.5)
    ridge = RIDGE * np.eye(len(NAMES))
    return np.array([np.linalg.solve(x.T @ x + ridge, x.T @ y) for x, y in zip(moves, gains, strict=True)])


def step(slopes: Array) -> Array:
    """The move along the mean of these gradients in which the steepest parameter goes all the way."""
    mean = slopes.mean(0)
    return mean / (abs(mean).max() or 1)


def left_out(scores: Scores, slopes: Array, checks: int, random: np.random.Generator) -> Array:
    """For each scene, its HOTA and visit F1 as they are, and after the step that the other scenes ask for."""
    nudges = CHECK_MOVE * random.choice([-1.0, 1.0], (checks, len(NAMES)))
    jobs = [
        (n, direction, share * step(np.delete(slopes, n, 0)) + nudge)
        for n in range(len(slopes))
        for share in (0, 1)
        for direction in (0, 1)
        for nudge in nudges
    ]
    return scores(jobs).reshape(len(slopes), 2, -1, 2).mean(2)


def report(titles: list[str], slopes: Array, checked: Array) -> str:
    proposed = moved(step(slopes))
    by_slope = np.argsort(-abs(slopes.mean(0)), kind="stable").tolist()
    values = {
        NAMES[n]: [getattr(Tuning(), NAMES[n]), proposed[NAMES[n]], *(1000 * slopes[:, n]).round(1)] for n in by_slope
    }
    gains = (checked[:, 1] - checked[:, 0]) @ WEIGHTS
    rows = np.column_stack([checked[:, :, 0], checked[:, :, 1], gains])
    by_scene = dict(zip([*titles, "mean"], np.vstack([rows, rows.mean(0)]).round(3).tolist(), strict=True))
    tables = [
        Table(
            "Parameters, and what a move upwards gains on each scene, in thousandths",
            ["now", "proposed", *titles],
            values,
        ),
        Table(
            "Each scene, left out of the fit",
            ["HOTA", "after the step", "visit F1", "after the step", "gain"],
            by_scene,
        ),
    ]
    error = gains.std(ddof=1) / math.sqrt(len(gains))
    verdict = (
        f"The left-out gain in HOTA + {WEIGHTS[1]:g} × visit F1 is {gains.mean():+.3f}, with a standard error of "
        f"{error:.3f}.\nTake the proposed values only if it is clearly above 0, and check them with "
        "`python -m bench tracks`."
    )
    return "\n".join([*(table.markdown() for table in tables), verdict])


def fit(given: argparse.Namespace, folder: Path, each: Callable[..., Iterable]) -> str:
    """`each` is a `map` that may use other processes."""
    scenes, random = [load_scene(name, given.out / "mot") for name in given.scenes], np.random.default_rng(given.seed)
    if len(scenes) < 2 or any(len(scene.cameras) > 1 for scene in scenes):
        raise UsageError("Give at least two scenes, of one camera each, so that one can be left out")
    takes = [Take(scene, given.model, given.budget, given.duration, folder / str(n)) for n, scene in enumerate(scenes)]
    print(f"Recording {len(takes)} scenes", file=sys.stderr)
    list(each(record, takes))

    def scores(jobs: list[tuple[int, int, Array]]) -> Array:
        print(f"Replaying {len(jobs)} times", file=sys.stderr)
        arguments = [(takes[n], bool(direction), Tuning(**moved(move))) for n, direction, move in jobs]
        return np.nan_to_num(list(each(score, *zip(*arguments, strict=True))))

    slopes = gradients(scores, len(scenes), given.rounds, random)
    checked = left_out(scores, slopes, math.ceil(given.rounds / ROUNDS_PER_CHECK), random)
    return report([scene.title for scene in scenes], slopes, checked)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.fit", description=__doc__)
    add = parser.add_argument
    add("--scenes", nargs="+", default=REAL, help="MOT sequences, or scenes of FOVEATE_DATA")
    add("--rounds", type=count, default=40, help="each replays every scene twice; by default %(default)s")
    add("--budget", type=positive, help="of the recorded runs, in calls a second; by default none")
    add("--model", default=DEFAULT_MODEL, help="as for `foveate run`; by default %(default)s")
    add("--duration", type=positive, metavar="SECONDS", help="the most to use of each scene")
    add("--seed", type=int, default=0, help="of the moves")
    add("--workers", type=count, default=cores(), metavar="N", help="processes; by default one for each core")
    add("--out", type=Path, default=Path("bench/results/throughput"), help="holds the decoded frames meanwhile")
    given = parser.parse_args(argv)
    try:
        given.out.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=given.out) as folder,
            ProcessPoolExecutor(given.workers, get_context("spawn")) as pool,
        ):
            print(fit(given, Path(folder), pool.map if given.workers > 1 else map))
    except (UsageError, SourceError, OSError) as error:
        parser.exit(2, missing(error))


if __name__ == "__main__":
    main()
