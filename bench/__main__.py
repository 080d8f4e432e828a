"""The throughput benchmark. It writes JSON, Markdown tables and plots; docs/benchmarks.md discusses the results."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # read on import

import argparse
import platform
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import orjson

from bench.data import DEFAULT_MODEL, budget, count, one_of, positive
from bench.throughput import accuracy, cost, headline, peers, scale, speed, tracks
from bench.throughput.study import Findings, Study
from foveate.attention.policies import POLICIES
from foveate.errors import GraphError, SourceError, UsageError
from foveate.machine import cores

EXPERIMENTS = {
    "tracks": tracks.tracks,
    "peers": peers.peers,
    "cost": cost.cost,
    "headline": headline.headline,
    "speed": speed.speed,
    "accuracy": accuracy.accuracy,
    "ablation": accuracy.ablation,
    "scale": scale.scale,
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=one_of(EXPERIMENTS), metavar="NAME", help=f"{', '.join(EXPERIMENTS)}; all by default")
    add("--scenes", nargs="+", help="MOT sequences, folders of them to run as cameras, or scenes of FOVEATE_DATA")
    add("--policies", nargs="+", choices=[*POLICIES, "dense"], default=Study.policies, help="dense: slice, unbudgeted")
    add("--budgets", nargs="+", type=budget, help="calls a second, or none; each experiment has its defaults")
    add("--runs", type=count, default=Study.runs, metavar="N", help="of tracks: each drops one more first frame")
    add("--tiles", nargs="+", type=positive, default=Study.tiles, help="to try, as multiples of the model's size")
    add("--model", default=DEFAULT_MODEL, help="as for `foveate run`; by default %(default)s")
    add("--duration", type=positive, metavar="SECONDS", help="the most stream time of any run")
    add("--workers", type=count, default=cores(), metavar="N", help="for runs that are not timed; by default all cores")
    add("--no-video", action="store_true", help="of cost: leave out the run with --video")
    add("--again", action="store_true", help="of cost and speed: time finished runs again")
    add("--out", type=Path, default=Path("bench/results/throughput"), help="finished runs here are not repeated")
    given = parser.parse_args(argv)
    study = Study(
        out=given.out.resolve(),
        model=str(Path(given.model).resolve()) if Path(given.model).is_file() else given.model,
        scene_names=given.scenes,
        policies=tuple(dict.fromkeys(given.policies)),
        given_budgets=given.budgets and list(dict.fromkeys(given.budgets)),
        tiles=tuple(given.tiles),
        duration_s=given.duration,
        workers=given.workers,
        runs=given.runs,
        video=not given.no_video,
        again=given.again,
    )
    try:
        study.out.mkdir(parents=True, exist_ok=True)
        for name in given.names or EXPERIMENTS:
            print(f"Running {name} with {study.model}, into {study.out}", file=sys.stderr)
            began_s = time.monotonic()
            text = publish(name, study, EXPERIMENTS[name](study))
            print(f"## {name} ({time.monotonic() - began_s:.0f} s)\n{text}", flush=True)
    except (UsageError, SourceError, GraphError, OSError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. The same command goes on from the runs that were finished.\n")


def publish(name: str, study: Study, findings: Findings) -> str:
    """Writes NAME.json and NAME.md, and returns the text of the second."""
    machine = {"platform": platform.platform(), "cores": cores(), "python": platform.python_version()}
    whole = {"asked": asdict(study), "machine": machine, "runs": findings.runs}
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    (study.out / f"{name}.json").write_bytes(orjson.dumps(whole, str, options))
    tables = [
        replace(table, rows={key: [round(value, 3) for value in row] for key, row in table.rows.items()})
        for table in findings.tables
        if table.rows
    ]
    text = "\n".join([f"With {Path(study.model).name}.\n", *(table.markdown() for table in tables)])
    text = text.replace("| nan ", "| – ")
    (study.out / f"{name}.md").write_text(text, encoding="utf-8")
    return text


if __name__ == "__main__":
    main()
