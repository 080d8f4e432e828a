"""How well lines and zones count, against the labelled tracks of a scene or the known totals of a road.

python -m bench.counts [--scenes plaza shop highway fast_road] [--budgets none 5] [--runs 5] [--model MODEL]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

import foveate
from bench.data import DATA, SMALL_MODEL, budget, count, missing
from bench.throughput.scenes import CLASS_NUMBERS, Footage, load_scene
from foveate.boxes import Array
from foveate.errors import SourceError, UsageError
from foveate.evaluation.crossings import Crossings, Lines, counted, labelled, miscounted
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.open import read_frames

LINES_X = 0.2, 0.38, 0.56, 0.7, 0.85
"""As shares of the width. In plaza, a lamp post and its sign hide whoever walks through 0.56."""
ZONE, ZONE_SLACK_PX = [[0.62, 0.35], [0.98, 0.35], [0.98, 0.75], [0.62, 0.75]], 20
"""The zone's count is right if it lies between the labels' counts for it shrunk and grown by the slack."""
HIGHWAY = DATA / "clips" / "highway.mp4"
HIGHWAY_COUNTS = {0.55: 21, 0.67: 21, 0.8: 20, 0.9: 20}
"""The vehicles that pass each share of its height, model-labelled from the masks of changedetection.net."""
FAST_SPEED, FAST_FPS, FAST_SIZE = 5, 10, (960, 720)
"""fast_road is the same traffic, played faster, at the rate of a live camera, and enlarged."""


@dataclass(frozen=True)
class Trial:
    name: str
    frames: Callable[[int], Iterator[Frame]]
    """It is given how many of the first to leave out, so that runs differ trivially."""
    classes: list[str] | None
    lines: Lines
    """Named by their place, and drawn downwards or to the right."""
    truth: Callable[[int], Crossings]
    """It is given the same number, as a crossing in those frames can't be seen."""
    occupancy: list[tuple[int, int]] = field(default_factory=list)
    """For each frame, the least and the most objects that may be said to be in `ZONE`."""


def occupancy_bounds(truth: Array, size: tuple[int, int], frames: int) -> list[tuple[int, int]]:
    """For each frame, the labelled feet in the zone when it is shrunk, and when it is grown.

    Rows that are not counted, such as reflections and people behind glass, raise only the second.
    """
    zone, feet = shapely.Polygon(np.multiply(ZONE, size)), truth[:, 2:4] + truth[:, 4:6] * (0.5, 1)
    sure = shapely.intersects_xy(zone.buffer(-ZONE_SLACK_PX), feet) & (truth[:, 6] > 0)
    possible = shapely.intersects_xy(zone.buffer(ZONE_SLACK_PX), feet)
    least, most = (np.bincount(truth[rows, 0].astype(int) - 1, minlength=frames).tolist() for rows in (sure, possible))
    return list(zip(least, most, strict=True))


def frames_of(video: Path, skipped: int) -> Iterator[Frame]:
    return (frame for frame in read_frames(Camera(source=str(video))) if frame.index >= skipped)


def fast_frames(skipped: int) -> Iterator[Frame]:
    shown, first_s = 0, None
    for frame in frames_of(HIGHWAY, skipped):
        first_s = frame.time_s if first_s is None else first_s
        if frame.time_s - first_s >= shown * FAST_SPEED / FAST_FPS - 1e-6:
            yield replace(Frame.from_rgb(frame.rgb(size=FAST_SIZE)), index=shown, time_s=shown / FAST_FPS)
            shown += 1


def scene_trial(name: str, footage: Footage, lines_x: list[float]) -> Trial:
    about, truth = footage.about, footage.truth()
    wanted, counts = np.isin(truth[:, 7], [CLASS_NUMBERS[kind] for kind in about.classes]), truth[:, 6] > 0
    lines = {f"{x:g}": [[x, 0], [x, 1]] for x in lines_x}
    bounds = occupancy_bounds(truth[wanted | ~counts], (about.width, about.height), about.frames)
    return Trial(
        name,
        partial(frames_of, footage.video),
        about.classes,
        lines,
        partial(labelled, footage.labels(), lines),
        bounds,
    )


def trials(name: str, lines_x: list[float]) -> list[Trial]:
    if frames := {"highway": partial(frames_of, HIGHWAY), "fast_road": fast_frames}.get(name):
        truth = Counter({(f"{y:g}", "right"): vehicles for y, vehicles in HIGHWAY_COUNTS.items()})
        return [Trial(name, frames, None, {f"{y:g}": [[0, y], [1, y]] for y in HIGHWAY_COUNTS}, lambda _: truth)]
    cameras = load_scene(name, Path("bench/results/scenes")).cameras
    return [scene_trial(name, footage, lines_x) for footage in cameras.values()]


def run(trial: Trial, model: str, budget: float | None, skipped: int) -> tuple[Crossings, list[bool]]:
    """The `cross` events of one run, and for each labelled frame whether the zone's count was right."""
    camera = {"lines": trial.lines, "zones": {"zone": ZONE}}
    events, right = [], []
    with foveate.Engine(model, budget=budget, classes=trial.classes, cameras={"cam": camera}) as engine:
        for frame in trial.frames(skipped):
            events += engine.step({"cam": frame}, frame.time_s)["cam"].events
            for least, most in trial.occupancy[frame.index : frame.index + 1]:
                right.append(least <= sum(engine.status["cam"].zones["zone"].values()) <= most)
        events += engine.close()
    return counted(events), right


def row(trial: Trial, budget: float | None, runs: list[tuple[Crossings, list[bool]]]) -> str:
    """Means over the runs, of which each left out one more frame."""
    truths = [trial.truth(skipped) for skipped in range(len(runs))]
    truth, total = sum(truths, Crossings()), sum((found for found, _ in runs), Crossings())
    lines = [
        ", ".join(f"{total[at, way] / len(runs):.3g}/{truth[at, way] / len(runs):.3g}" for way in ("left", "right"))
        for at in trial.lines
    ]
    wrong = sum(miscounted(own, found) for own, (found, _) in zip(truths, runs, strict=True))
    share = f"{wrong / len(runs):.3g} of {truth.total() / len(runs):.3g} ({wrong / max(truth.total(), 1):.1%})"
    zone = f"{np.mean([np.mean(right) for _, right in runs]):.1%}" if trial.occupancy else ""
    return f"| {trial.name} | {f'{budget:g}' if budget else 'none'} | {'; '.join(lines)} | {share} | {zone} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--scenes", nargs="+", default=["plaza", "shop", "highway", "fast_road"], help="these, or MOT sequences")
    add("--budgets", nargs="+", type=budget, default=[None], help="detector calls a second, or none")
    add("--runs", type=count, default=5, metavar="N", help="each drops one more first frame")
    add("--model", default=str(SMALL_MODEL))
    add("--lines", nargs="+", type=float, default=list(LINES_X), metavar="X", help="for scenes: shares of the width")
    given = parser.parse_args()
    print("Each line has counted/labelled crossings to its left, and then to its right.\n")
    print("| Scene | Budget | Lines | Miscounted | Frames with the zone's count right |\n" + "| --- " * 5 + "|")
    try:
        for trial in (trial for name in given.scenes for trial in trials(name, given.lines)):
            for calls in given.budgets:
                runs = [run(trial, given.model, calls, skipped) for skipped in range(given.runs)]
                print(row(trial, calls, runs), flush=True)
    except (UsageError, SourceError) as error:
        parser.exit(2, missing(error))


if __name__ == "__main__":
    main()
