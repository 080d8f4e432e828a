"""Reproduce the papers' experiments: `python -m bench.papers [NAME...]`. docs/benchmarks.md has the results."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # read when NumPy is imported

import argparse
import sys
import time
from pathlib import Path

import cv2

from bench.data import missing, one_of
from bench.papers import attention, foveation, policies, saliency, speed
from foveate.errors import SourceError, UsageError

EXPERIMENTS = {
    "recall": foveation.recall,
    "foveas": foveation.foveas,
    "gaze": saliency.gaze,
    "top-down": saliency.top_down_weight,
    "dots": saliency.dots,
    "noise": attention.noise,
    "fixations": attention.durations,
    "policies": policies.policies,
    "speed": speed.speed,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.papers", description=__doc__)
    choices = f"{', '.join(EXPERIMENTS)}; all by default"
    parser.add_argument("names", nargs="*", type=one_of(EXPERIMENTS), metavar="NAME", help=choices)
    parser.add_argument("--out", type=Path, default=Path("bench/results/papers"), help="for the tables and plots")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        print(f"Running {name}", file=sys.stderr)
        began_s = time.perf_counter()
        try:
            tables = list(EXPERIMENTS[name]())
        except (FileNotFoundError, UsageError, SourceError) as error:
            parser.exit(2, missing(error))
        text = "\n".join(table.markdown() for table in tables)
        (arguments.out / f"{name}.md").write_text(text, encoding="utf-8")
        for number, table in enumerate(tables, 1):
            table.plot().savefig(arguments.out / f"{name}-{number}.png")
        print(f"## {name} ({time.perf_counter() - began_s:.0f} s)\n{text}", flush=True)


if __name__ == "__main__":
    main()
