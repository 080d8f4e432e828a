"""The throughput benchmark. It writes JSON, Markdown tables and plots; docs/benchmarks.md discusses the results."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # read on import

import argparse
import math
import platform
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import orjson

from bench.data import SMALL_MODEL, one_of
from bench.throughput import accuracy, peer, scale, speed
from bench.throughput.study import Findings, Study
from bench.throughput.variants import HALVES
from foveate.attention.policies import POLICIES
from foveate.detection import hub
from foveate.errors import GraphError, SourceError, UsageError
from foveate.machine import cores

EXPERIMENTS = {
    "accuracy": accuracy.accuracy,
    "ablation": accuracy.ablation,
    "variants": accuracy.variants,
    "speed": speed.speed,
    "peer": peer.peer,
    "scale": scale.scale,
}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=one_of(EXPERIMENTS), metavar="NAME", help=f"{', '.join(EXPERIMENTS)}; all by default")
    add("--scenes", nargs="+", help="MOT sequences, folders of them to run as cameras, or scenes of FOVEATE_DATA")
    add("--policies", nargs="+", choices=[*POLICIES, "dense"], default=Study.policies, help="dense: slice, unbudgeted")
    add("--budgets", nargs="+", type=positive, help="calls a second; by default they follow from the scene")
    add("--tiles", nargs="+", type=positive, default=Study.tiles, help="to try, as multiples of the model's size")
    add("--halves", nargs="+", choices=HALVES, default=HALVES, help="of the variants")
    model = str(SMALL_MODEL) if SMALL_MODEL.is_file() else hub.DEFAULT
    add("--model", default=model, help="as for `foveate run`; by default %(default)s")
    add("--duration", type=positive, metavar="SECONDS", help="the most stream time of any run")
    add(
        "--workers", type=int, choices=range(1, cores() + 1), default=1, metavar="N", help="for runs that are not timed"
    )
    add("--out", type=Path, default=Path("bench/results/throughput"), help="finished runs here are not repeated")
    given = parser.parse_args(argv)
    study = Study(
        out=given.out.resolve(),
        model=str(Path(given.model).resolve()) if Path(given.model).is_file() else given.model,
        scene_names=given.scenes,
        policies=tuple(dict.fromkeys(given.policies)),
        given_budgets=given.budgets and sorted(set(given.budgets)),
        tiles=tuple(given.tiles),
        halves=tuple(given.halves),
        duration_s=given.duration,
        workers=given.workers,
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
    """Writes NAME.json and NAME.md, and plots the tables of experiments that draw nothing of their own."""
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
    for number, table in enumerate(tables if name != "accuracy" else (), 1):
        figure = table.plot()
        figure.set_size_inches(4 + 2.6 * len(table.columns), 1.5 + 0.3 * len(table.rows))
        figure.savefig(study.out / f"{name}-{number}.png")
    return text


if __name__ == "__main__":
    main()
