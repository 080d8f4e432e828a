"""What watching a sub stream saves, and what it loses. docs/benchmarks.md has the results."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # read on import

import argparse
import time
from pathlib import Path

from bench.data import DEFAULT_MODEL, count, one_of, positive
from bench.streams import files
from bench.streams.cameras import Cameras
from foveate.errors import GraphError, UsageError
from foveate.machine import cores

ROWS = "quiet", "memory", "quiet4k", "site", "alerts", "accuracy", "flight"


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.streams", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=one_of(ROWS), metavar="ROW", help=f"{', '.join(ROWS)}; all by default")
    add("--cameras", type=count, default=64, metavar="N", help="the quiet cameras, at least 2; the site is scaled too")
    add("--seconds", type=positive, default=30, help="for which each live run is measured")
    add("--scenes", nargs="+", default=list(files.SCENES), help="of accuracy")
    add("--runs", type=count, default=5, metavar="N", help="of accuracy: each drops one more first frame")
    add("--workers", type=count, default=cores(), metavar="N", help="of accuracy")
    add("--model", default=DEFAULT_MODEL, help="as for `foveate run`; by default %(default)s")
    add("--out", type=Path, default=Path("bench/results/streams"), help="for the tables, and the videos that it makes")
    given = parser.parse_args()
    model, out = str(Path(given.model).resolve()) if Path(given.model).is_file() else given.model, given.out.resolve()
    live = Cameras(model, given.seconds, max(given.cameras, 2), out)
    of_files = {
        "accuracy": lambda: files.accuracy(model, given.scenes, given.runs, given.workers, out),
        "flight": lambda: files.flight(model, out),
    }
    try:
        for row in given.rows or ROWS:
            began = time.monotonic()
            text = (of_files.get(row) or getattr(live, row))().markdown().replace("| nan ", "| – ")
            (out / f"{row}.md").write_text(text, encoding="utf-8")
            print(f"{text}({time.monotonic() - began:.0f} s)\n", flush=True)
    except (UsageError, GraphError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
