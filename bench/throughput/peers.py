"""The tracks of what users run today. peer_loop.py runs it, in an environment that is made here."""

import json
import os
import pickle
import subprocess
import sys
import venv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import numpy as np

from bench.papers.common import Table
from bench.throughput.scenes import REAL, Footage, Scene
from bench.throughput.study import ROOT, Findings, Result, Study
from foveate.detection import hub
from foveate.detection.model import load_model
from foveate.errors import GraphError
from foveate.evaluation.identity import TrackScorer

SUPERVISION, TRACKERS = "supervision==0.34.4", "trackers==2.6.1"
SHARED_MODULES = ("av", "cv2", "filelock", "huggingface_hub", "numpy", "onnx", "onnxruntime", "platformdirs", "rich")
"""The peers get the very versions that foveate runs with."""
CODE = (
    "lib/foveate/detection/*.py",
    "lib/foveate/evaluation/*.py",
    *(f"bench/throughput/{name}.py" for name in ("peers", "peer_loop")),
)
"""All that their results depend on, so that a change to foveate's tracker does not make them run again."""
NOT_SLICED = {"plaza", "shop", "pavement"}
"""Published scenes whose people are large in the frame. Slicing them costs more and scores lower."""
METRICS = {"hota": "HOTA", "visit_f1": "visit F1"}


def peers(study: Study) -> Findings:
    scenes, findings, best = study.scenes(*REAL), Findings(), {}
    for scene, runs in zip(scenes, scored(study, scenes), strict=True):
        findings.runs += [run | {"scene": scene.name} for run in runs]
        rows = {f"{run['looks']}, {_name(run)}": [run[metric] for metric in METRICS] for run in runs}
        findings.tables.append(Table(f"Every setting on {scene.title}", list(METRICS.values()), rows))
        for looks in ways_to_look(scene):
            top = {metric: by_hindsight(runs, metric, looks) for metric in METRICS}
            name = f"{scene.title}, {looks} ({'; '.join(map(_name, top.values()))})"
            best[name] = [*(run[metric] for metric, run in top.items()), top["hota"]["calls"]]
    tops = [[run for run in findings.runs if run["scene"] == scene.name] for scene in scenes]
    means = [np.mean([by_hindsight(runs, metric)[metric] for runs in tops]) for metric in METRICS]
    best["mean of each scene's best"] = [*means, np.nan]
    findings.tables.append(Table("The best setting for each figure, by hindsight", [*METRICS.values(), "calls"], best))
    return findings


def scored(study: Study, scenes: list[Scene]) -> list[list[Result]]:
    """For each scene, the scores of every setting. The slowest scenes start first, so that the cores end together."""
    environment()
    with ThreadPoolExecutor(study.workers) as pool:
        jobs = {
            place: pool.submit(study.kept, scene, "peers", partial(_score, study, scene), CODE)
            for place, scene in sorted(enumerate(scenes), key=lambda item: -item[1].pixels * len(ways_to_look(item[1])))
        }
    return [jobs[place].result() for place in range(len(scenes))]


def by_hindsight(runs: list[Result], metric: str, looks: str | None = None) -> Result:
    return max((run for run in runs if looks in (None, run["looks"])), key=lambda run: run[metric])


def ways_to_look(scene: Scene) -> list[str]:
    return ["whole"] if scene.published and scene.name in NOT_SLICED else ["whole", "slicer"]


def run_loop(study: Study, footage: Footage, looks: list[str], timed: bool) -> Any:
    """What peer_loop.py gives for one camera."""
    job = {"video": str(footage.video), "fps": footage.about.fps, "classes": footage.about.classes, "looks": looks}
    job |= {"frames": footage.about.frames_within(study.duration_s), "model": load_model(study.model), "timed": timed}
    env = os.environ | {"PYTHONPATH": str(ROOT / "lib"), "ORT_DISABLE_TELEMETRY": "1"}
    command = [str(environment()), "-P", str(Path(__file__).with_name("peer_loop.py"))]
    done = subprocess.run(command, env=env, input=pickle.dumps(job), capture_output=True)
    if done.returncode:
        raise GraphError(f"A peer failed on {footage.video}:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


@cache
def environment() -> Path:
    """The Python of the peers' environment, which is made in foveate's cache folder on first use."""
    owners = packages_distributions()
    wanted = [SUPERVISION, *(f"{owners[module][0]}=={version(owners[module][0])}" for module in SHARED_MODULES)]
    folder = hub.cache_folder() / f"peer-{sha256(repr((wanted, TRACKERS)).encode()).hexdigest()[:8]}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not (folder / "ready").exists():
        print(f"Installing the peers into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=sys.platform != "win32", with_pip=True)
        install = [str(python), "-m", "pip", "install", "-qq", "--disable-pip-version-check", "--no-compile"]
        subprocess.run([*install, *wanted], check=True)
        subprocess.run([*install, "--no-deps", TRACKERS], check=True)  # It asks for the OpenCV that needs a display.
        (folder / "ready").touch()
    return python


def _score(study: Study, scene: Scene) -> list[Result]:
    truth, calls = scene.truth(study.duration_s), Counter[tuple[str, str, float]]()
    scorers: dict[tuple[str, str, float], TrackScorer] = {}
    for camera, footage in scene.cameras.items():
        for run in run_loop(study, footage, ways_to_look(scene), timed=False):
            calls[setting := tuple(run["setting"])] += run["calls"]
            scorer = scorers.setdefault(setting, TrackScorer(truth))
            for frame, name, ids, xyxy in run["tracks"]:
                scorer.add_tracks(camera, frame, name, ids, np.array(xyxy))
    print(f"{scene.name}: the peers are done", file=sys.stderr)
    return [
        dict(zip(("looks", "tracker", "start_score"), setting, strict=True), calls=calls[setting], **scorer.scores())
        for setting, scorer in scorers.items()
    ]


def _name(run: Result) -> str:
    return f"{run['tracker']} at {run['start_score']:g}"
