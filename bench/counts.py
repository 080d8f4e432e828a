"""How well crossings of five vertical lines are counted, against the labelled tracks of a scene.

python -m bench.counts [--scenes plaza shop] [--budgets 5 10] [--model MODEL] [--lines X...]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import foveate
from bench.data import SMALL_MODEL, missing
from bench.throughput.scenes import CLASS_NUMBERS, Footage, load_scene
from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.store.folder import EVENTS, read_lines

LINES_X = 0.2, 0.38, 0.56, 0.7, 0.85
"""As shares of the width. In plaza, a lamp post and its sign hide whoever walks through 0.56."""
CLEAR_WIDTHS = 0.25
"""A labelled box has changed sides once its middle is this much of its width past the line, so that the labels'
own wobble is no crossing."""

Counts = Counter[tuple[float, str]]
"""By the line's x and the direction. The lines are drawn downwards, so `left` is towards the picture's right."""


def labelled(truth: Array, width: int, lines_x: list[float]) -> Counts:
    """The crossings in rows of frame, id, x, y, width and height. A track's first and last box count as clear."""
    counts: Counts = Counter()
    for track_id in np.unique(truth[:, 1]):
        rows = truth[truth[:, 1] == track_id]
        rows = rows[np.argsort(rows[:, 0])]
        for x in lines_x:
            past = rows[:, 2] + rows[:, 4] / 2 - x * width
            clear = abs(past) > CLEAR_WIDTHS * rows[:, 4]
            clear[[0, -1]] = True
            steps = np.diff((past[clear] > 0).astype(int))
            counts.update({(x, "left"): int((steps > 0).sum()), (x, "right"): int((steps < 0).sum())})
    return counts


def counted(footage: Footage, model: str, budget: float, lines_x: list[float]) -> Counts:
    """The `cross` events of a real run."""
    lines = {str(x): [[x, 0], [x, 1]] for x in lines_x}
    with tempfile.TemporaryDirectory() as out:
        settings = {"model": model, "budget": budget, "classes": footage.about.classes, "lines": lines, "out": out}
        for _ in foveate.run(footage.video, **settings):
            pass
        events = list(read_lines(Path(out, EVENTS)))
    return Counter((float(event["line"]), event["direction"]) for event in events if event["event"] == "cross")


def row(name: str, budget: float, truth: Counts, found: Counts, lines_x: list[float]) -> str:
    """Errors of one line and direction can't cancel those of another."""
    cells = [", ".join(f"{found[x, way]}/{truth[x, way]}" for way in ("left", "right")) for x in lines_x]
    wrong = (truth - found).total() + (found - truth).total()
    share = f"{wrong} of {truth.total()} ({wrong / max(truth.total(), 1):.0%})"
    return f"| {name} | {budget:g} | {' | '.join(cells)} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scenes", nargs="+", default=["plaza", "shop"], help="MOT sequences or scenes of FOVEATE_DATA"
    )
    parser.add_argument("--budgets", nargs="+", type=float, default=[5, 10], help="detector calls a second")
    parser.add_argument("--model", default=str(SMALL_MODEL))
    parser.add_argument(
        "--lines", nargs="+", type=float, default=list(LINES_X), metavar="X", help="shares of the width"
    )
    given = parser.parse_args()
    print("Each cell has counted/labelled crossings to the line's left, and then to its right.\n")
    print(f"| Scene | Budget | {' | '.join(f'x = {x:g}' for x in given.lines)} | Miscounted |")
    print("| --- " * (len(given.lines) + 3) + "|")
    try:
        for name in given.scenes:
            for footage in load_scene(name, Path("bench/results/scenes")).cameras.values():
                truth = footage.truth()
                wanted = np.isin(truth[:, 7], [CLASS_NUMBERS[kind] for kind in footage.about.classes])
                truth = labelled(truth[wanted & (truth[:, 6] > 0)], footage.about.width, given.lines)
                for budget in given.budgets:
                    found = counted(footage, given.model, budget, given.lines)
                    print(row(name, budget, truth, found, given.lines), flush=True)
    except UsageError as error:
        parser.exit(2, missing(error))


if __name__ == "__main__":
    main()
