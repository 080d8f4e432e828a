"""An outside slicer at its best settings, against `attend` at the least budget that nearly matches it."""

import json
import os
import subprocess
import sys
import venv
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.throughput.meter import Reading, time_command, time_foveate
from bench.throughput.replay import Trial
from bench.throughput.scenes import Scene
from bench.throughput.score import Scorer, Truth
from bench.throughput.speed import TIMES, named, tabled
from bench.throughput.study import ROOT, Findings, Result, Study, cheapest_good
from foveate.machine import cores

SUPERVISION, TRACKERS = "supervision==0.34.4", "trackers==2.6.1"
SHARED_MODULES = ("av", "cv2", "filelock", "huggingface_hub", "numpy", "onnx", "onnxruntime", "platformdirs", "rich")
"""The peer gets the very versions that foveate runs with."""
SHARE = 0.95
SEARCHED_SHARE = 0.1
"""The peer's settings are tried on this much of the scene."""
LADDER = ((1, 1.5, 2, 2.5), (3, 4, 5, 7), (10, 14, 20, 30), (40, 60, 100, 200))
"""Budgets, a few to each pass over the scene."""
COLUMNS = {"ap50": "AP50", "idf1": "IDF1", "calls": "calls"}


def peer(study: Study) -> Findings:
    findings, python = Findings(), environment(study.out)
    for scene in study.scenes("wide4k"):
        seconds = study.capped(scene.seconds)
        searched_s = seconds * SEARCHED_SHARE
        tried = [_slice(python, study, scene, searched_s, tile, "IOU") for tile in sorted(study.tiles, reverse=True)]
        tried.append(_slice(python, study, scene, searched_s, cheapest_good(tried)["tile"], "IOS"))
        best = cheapest_good(tried)
        theirs = _slice(python, study, scene, seconds, best["tile"], best["metric"])

        budget = _least_budget(study, scene, SHARE * theirs["ap50"])
        ours = _scored(
            time_foveate(scene.sources(), model=study.model, budget=budget, duration=seconds), scene, seconds
        )
        short = f" (short of {SHARE:.0%})" * (ours["ap50"] < SHARE * theirs["ap50"])
        runs = {f"InferenceSlicer and ByteTrack, {_name(theirs)}": theirs, f"attend at {budget:g}{short}": ours}
        for run in runs.values():
            run |= {"share": run["ap50"] / theirs["ap50"] if theirs["ap50"] else float("nan")}
            run |= {"faster": theirs["steady_s"] / run["steady_s"]}
        columns = COLUMNS | {"share": "share of the peer's AP50", "faster": "× faster, start-up apart"} | TIMES
        searched = {_name(run): run for run in tried}
        findings.tables += [
            tabled(f"{seconds:g} s of {scene.title}, against {SUPERVISION.replace('==', ' ')}", columns, runs),
            tabled(f"The peer's settings, on the first {searched_s:g} s", COLUMNS, searched),
        ]
        findings.runs += [run | {"scene": scene.name} for run in named(runs | searched)]
    return findings


def environment(out: Path) -> Path:
    """The Python of the peer's environment, made on first use."""
    owners = packages_distributions()
    wanted = [SUPERVISION, *(f"{owners[module][0]}=={version(owners[module][0])}" for module in SHARED_MODULES)]
    folder = out / f"peer-{sha256(repr((wanted, TRACKERS)).encode()).hexdigest()[:8]}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not (folder / "ready").exists():
        venv.create(folder, clear=True, symlinks=sys.platform != "win32", with_pip=True)
        install = [str(python), "-m", "pip", "install", "-qq", "--disable-pip-version-check", "--no-compile"]
        subprocess.run([*install, *wanted], check=True)
        subprocess.run([*install, "--no-deps", TRACKERS], check=True)  # It asks for the OpenCV that needs a display.
        (folder / "ready").touch()
    return python


def _least_budget(study: Study, scene: Scene, ap50: float) -> float:
    """The last on the ladder, if none is enough."""
    for budgets in [study.budgets(scene)] if study.given_budgets else LADDER:
        for run in study.scored(scene, [Trial(budget=float(budget)) for budget in budgets]):
            if run["ap50"] >= ap50:
                return run["budget"]
    return run["budget"]


def _slice(python: Path, study: Study, scene: Scene, seconds: float, tile: float, metric: str) -> Result:
    cameras = {name: (str(each.video), each.about.fps) for name, each in scene.cameras.items()}
    classes = sorted({name for each in scene.cameras.values() for name in each.about.classes})
    settings = {"tile": tile, "metric": metric, "seconds": seconds, "cores": cores()}
    env = os.environ | {"PYTHONPATH": str(ROOT / "lib"), "ORT_DISABLE_TELEMETRY": "1"}
    with TemporaryDirectory() as folder:
        out = Path(folder, "run")
        job = settings | {"cameras": cameras, "classes": classes, "model": study.model, "out": str(out)}
        reading = time_command(
            [str(python), "-P", str(Path(__file__).with_name("slicer.py")), json.dumps(job)], out, env
        )
    run = settings | _scored(reading, scene, seconds)
    del run["outside_ms"]  # It has no detector process to take out.
    return run


def _scored(reading: Reading, scene: Scene, seconds: float) -> Result:
    return reading.figures() | Scorer(Truth(scene, seconds)).add(reading.records()).scores()


def _name(run: Result) -> str:
    return f"tile {run['tile']:g}, merged by {run['metric']}"
