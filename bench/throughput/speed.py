"""What the Ray graph costs beside decoding alone, from files and live, and how many live cameras this machine holds."""

import math
import os
import shutil
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from bench import min_stay
from bench.papers.common import Table
from bench.throughput.meter import GRAPH, Reading, decoding_ms, time_foveate
from bench.throughput.scenes import Scene, building, load_scene
from bench.throughput.study import CODE, Findings, Result, Study, budget_name
from foveate.errors import GraphError, UsageError
from foveate.evaluation.truth import About
from foveate.machine import cores

FLEETS = {"quiet": 4, "busy": 2}
"""So many copies of one 1080p camera, each run from a file and live. The busy one is the scene `BUSY`."""
BUSY = "shop"
QUIET_S = 30
"""The default `revisit`, so that the calls which a quiet camera needs are counted once. Live runs are as long."""
CHECKED_SHARE, CHECKED_S = 0.8, 15
"""The estimate of the cameras held is checked by running this share of them, as the server needs some CPU too."""
TIMED_CODE = (*CODE, "actors/*.py", "graph/*.py", "bench/throughput/speed.py", "bench/throughput/meter.py")
COSTS = {
    "decoding_ms": "decoding alone, CPU ms/frame",
    "outside_ms": "outside the detector, CPU ms/frame",
    "over_decoding": "× decoding",
    "cpu_ms": "in all, CPU ms/frame",
    "cameras_held": "cameras that would fill the cores",
}
MEMORY = {"pss_mb": "peak PSS, MB", "rss_mb": "peak summed RSS, MB"}
TIMES = {"first_record_s": "first record, s", "steady_s": "first to last record, s", "total_s": "whole run, s"}
LOAD = {"cores_used": "cores used", "dropped_percent": "frames dropped, %", "records_per_s": "records/s of each camera"}


def speed(study: Study) -> Findings:
    costs, loads, names = {}, {}, study.scene_names or ("site", "wide4k", *FLEETS)
    os.environ["PATH"] += os.pathsep + str(Path(sys.prefix, "servers", "bin"))  # where start.py puts mediamtx
    if FLEETS.keys() & names and not all(map(shutil.which, ("mediamtx", "ffmpeg"))):
        raise UsageError("Live runs need mediamtx and ffmpeg on PATH: install them, or choose other --scenes")
    for name in names:
        scene = _fleet(study, name, FLEETS[name]) if name in FLEETS else load_scene(name, study.out / "mot")
        for budget in study.given_budgets or [None]:
            measure, title = partial(_measure, study, name, scene, budget), f"{scene.title} {budget_name(budget)}"
            files, *live = study.kept(scene, ("speed", budget), measure, TIMED_CODE, study.again)
            costs |= {f"{title}, {way}": run for way, run in zip(("files", "live"), [files, *live], strict=False)}
            loads |= {f"{title}, {run['cameras']} cameras": run for run in live}
    tables = [
        tabled("Through the graph, from the first record to the last", COSTS, costs),
        tabled("Memory of all processes, and start-up", MEMORY | TIMES, costs),
        tabled(f"Live cameras on {cores()} cores", LOAD | {"pss_mb": MEMORY["pss_mb"]}, loads),
    ]
    return Findings(tables, named(costs | loads))


def tabled(title: str, columns: dict[str, str], runs: dict[str, Result]) -> Table:
    return Table(title, list(columns.values()), {name: [run[key] for key in columns] for name, run in runs.items()})


def named(runs: dict[str, Result]) -> list[Result]:
    return [{"name": name} | run for name, run in runs.items()]


def _measure(study: Study, name: str, scene: Scene, budget: float | None) -> list[Result]:
    """A run of the files. For a fleet, a live run follows, and then one with as many cameras as should just fit."""
    alone_ms = decoding_ms(scene, study.duration_s)
    reading = time_foveate(scene.sources(), GRAPH, duration=study.duration_s, model=study.model, budget=budget)
    runs = [_beside_decoding(reading, scene, alone_ms)]
    if name in FLEETS:
        runs.append(_beside_decoding(_live(study, scene, QUIET_S, budget), scene, alone_ms, live=True))
        if (fitting := CHECKED_SHARE * runs[-1]["cameras_held"]) >= len(scene.cameras) + 1:
            larger = _fleet(study, name, math.floor(fitting))
            reading = _live(study, larger, CHECKED_S, budget and budget * len(larger.cameras) / len(scene.cameras))
            runs.append(_beside_decoding(reading, larger, alone_ms, live=True))
    print(f"{scene.name}: timed", file=sys.stderr)
    return runs


def _beside_decoding(reading: Reading, scene: Scene, alone_ms: float, live: bool = False) -> Result:
    """Costs are for each frame that the cameras make, also where a live camera is thinned to fewer records."""
    if not reading.samples["detector_cpu_s"].any():
        raise GraphError(f"{scene.name} was to run through the graph, but no detector actor was seen")
    run, fps = reading.figures(), sum(each.about.fps for each in scene.cameras.values())
    records_per_s, dropped = run["frames"] / run["steady_s"], reading.summary["dropped"]
    run["cores_used"] = run["cpu_ms"] * records_per_s / 1000
    if live:
        run |= {key: run[key] * records_per_s / fps for key in ("cpu_ms", "outside_ms")}
    return run | {
        "cameras": len(scene.cameras),
        "decoding_ms": alone_ms,
        "over_decoding": run["outside_ms"] / alone_ms,
        "cameras_held": len(scene.cameras) * cores() * 1000 / (run["cpu_ms"] * fps),
        "dropped_percent": 100 * dropped / (dropped + run["frames"]),
        "records_per_s": records_per_s / len(scene.cameras),
    }


def _live(study: Study, scene: Scene, seconds: float, budget: float | None) -> Reading:
    """The cameras of a fleet all read one RTSP stream. The CPU of its server and its publisher is not counted."""
    from tests.servers import MediaServer, publish  # Only this part needs the `test` extra.

    video = next(iter(scene.cameras.values())).video
    with TemporaryDirectory() as folder, MediaServer(folder) as server, publish(video, url := server.url("camera")):
        server.wait_until_published("camera")
        cameras = {name: source | {"source": url} for name, source in scene.sources().items()}
        return time_foveate(cameras, duration=study.capped(seconds), model=study.model, budget=budget)


def _fleet(study: Study, name: str, count: int) -> Scene:
    one = load_scene(BUSY if name == "busy" else _quiet_camera(study.out), study.out / "mot")
    footage = next(iter(one.cameras.values()))
    return replace(one, name=name, cameras={f"camera{n}": footage for n in range(count)}, composed=name == "quiet")


def _quiet_camera(out: Path) -> Path:
    """The empty, noisy view of bench/min_stay.py, as a scene with no labels."""
    if not (folder := out / "quiet").exists():
        with building(folder) as draft:
            segment = min_stay.QUIET[1]
            min_stay.encode(draft, [segment])
            min_stay.join([draft / f"{segment.name}.mp4"] * (QUIET_S // segment.seconds), draft / "video.mp4")
            about = About(*min_stay.SIZE, min_stay.FPS, QUIET_S * min_stay.FPS, "flat", ["person"])
            (draft / "scene.json").write_bytes(orjson.dumps(asdict(about)))
            (draft / "gt.txt").touch()
    return folder
