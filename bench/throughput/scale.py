"""More cameras, more time, many photos, and a camera that sees nothing."""

import math
import shutil
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

from bench.throughput.meter import Reading, time_foveate
from bench.throughput.replay import Trial, replay
from bench.throughput.scenes import Scene
from bench.throughput.speed import COSTS, MEMORY, TIMES, named, tabled
from bench.throughput.study import Findings, Result, Study
from foveate.detection.model import load_model
from foveate.optics.tiles import tiles
from foveate.settings import Camera

FLEETS, FLEET_S = (8, 24, 80), 10
LONG_CAMERAS, LONG_S = 2, 600
PHOTOS, PHOTO_SIZE = 500, (5472, 3648)
REVISITS = 6
EMPTY_BUDGETS = (2, 20, None)


def scale(study: Study) -> Findings:
    findings = Findings()
    for scene in study.scenes("site"):
        for part in more_cameras, more_time, empty_camera, many_photos:
            with TemporaryDirectory() as folder:
                if measured := part(study, scene, Path(folder)):
                    title, columns, runs = measured
                    findings.tables.append(tabled(f"{title}, from {scene.title}", columns, runs))
                    findings.runs += [run | {"scene": scene.name, "part": part.__name__} for run in named(runs)]
    return findings


Measured = tuple[str, dict[str, str], dict[str, Result]]


def more_cameras(study: Study, scene: Scene, folder: Path) -> Measured:
    """The scene's cameras over and over, with the budget in proportion."""
    runs: dict[str, Result] = {}
    for count in FLEETS:
        cameras = {f"camera{n}": source for n, source in enumerate(islice(cycle(scene.sources().values()), count))}
        budget = study.budget(scene) * count / len(scene.cameras)
        run = time_foveate(cameras, model=study.model, budget=budget, duration=study.capped(FLEET_S)).figures()
        fewest, further = next(iter(runs.values()), run), count - FLEETS[0] or math.nan
        runs[f"{count} cameras"] = run | {f"each_{key}": (run[key] - fewest[key]) / further for key in MEMORY}
    each = {"each_pss_mb": "PSS of each further camera, MB", "each_rss_mb": "its summed RSS, MB"}
    columns = {key: COSTS[key] for key in ("outside_ms", "cpu_ms")} | MEMORY | each
    return "More cameras", columns | {"first_record_s": TIMES["first_record_s"]}, runs


def more_time(study: Study, scene: Scene, folder: Path) -> Measured:
    seconds, chosen = study.capped(LONG_S), list(scene.cameras)[:LONG_CAMERAS]
    cameras = {name: _looped(scene, name, seconds, folder / name) for name in chosen}
    reading = time_foveate(cameras, model=study.model, budget=study.budget(scene), duration=seconds)
    return f"Over time, with {' and '.join(cameras)} looped", *_tenths(reading, seconds, "s")


def many_photos(study: Study, scene: Scene, folder: Path) -> Measured:
    """Three frames of the scene, enlarged. Photos are a second apart, so a duration limits their number."""
    count, (name, source) = math.ceil(study.capped(PHOTOS)), next(iter(scene.sources().items()))
    originals = []
    with av.open(source["source"]) as container:
        for index, picture in enumerate(islice(container.decode(video=0), 0, 30, 10)):
            originals.append(folder / f"{index}.jpg")
            picture.to_image(width=PHOTO_SIZE[0], height=PHOTO_SIZE[1]).save(originals[-1], quality=90)
    cameras = {name: source | {"source": _linked(originals, count, folder / "photos"), "lens": "flat"}}
    reading = time_foveate(cameras, model=study.model, budget=study.budget(scene))
    return f"Photos of {math.prod(PHOTO_SIZE) / 1e6:.0f} megapixels", *_tenths(reading, count, "photos")


def empty_camera(study: Study, scene: Scene, folder: Path) -> Measured | None:
    """The last camera that has no labels. `revisit` needs one slicing, at the zoom that shows `min_size`."""
    empty = [name for name, footage in scene.cameras.items() if not len(footage.truth())]
    defaults, model = Camera.model_validate({"source": ""}), load_model(study.model)
    settled_s = defaults.revisit / 2
    seconds = study.capped(settled_s + REVISITS * defaults.revisit)
    if not empty or seconds <= settled_s:
        return None
    name, about = empty[-1], scene.cameras[empty[-1]].about
    tile_w, tile_h = np.multiply(model.size, defaults.min_size / model.detectable_px)
    needed = len(tiles((about.width, about.height), (tile_w, tile_h), about.lens == "equirect"))
    calls, trials = np.zeros((len(EMPTY_BUDGETS), 2)), [Trial(budget=budget) for budget in EMPTY_BUDGETS]
    for step in replay({name: _looped(scene, name, seconds, folder / name)}, study.model, trials, seconds):
        calls[step.trial, int(step.time_s >= settled_s)] += step.calls
    runs = {}
    for budget, (first, later) in zip(EMPTY_BUDGETS, calls.tolist(), strict=True):
        each = later * defaults.revisit / (seconds - settled_s)
        run = {"first": first, "each": each, "needed": needed, "over_needed": each / needed}
        runs[f"budget {budget}" if budget else "no budget"] = run
    columns = {"first": f"calls in the first {settled_s:g} s", "each": "calls in each later `revisit`"}
    return f"The empty camera {name}", columns | {"needed": "calls to slice it once", "over_needed": "× that"}, runs


def _tenths(reading: Reading, length: float, unit: str) -> tuple[dict[str, str], dict[str, Result]]:
    """CPU and memory in each tenth of one run's frames."""
    samples, runs = reading.steady(), {}
    ends = np.searchsorted(samples["frames"], np.linspace(0, samples["frames"][-1], 11))
    for tenth, (first, last) in enumerate(pairwise(ends), 1):
        if first < last:
            cpu_s, frames = (samples[key][last] - samples[key][first] for key in ("cpu_s", "frames"))
            memory = {key: samples[key][first : last + 1].max() for key in MEMORY}
            runs[f"to {length * tenth / 10:g} {unit}"] = {"cpu_ms": 1000 * cpu_s / frames} | memory
    return {"cpu_ms": COSTS["cpu_ms"]} | MEMORY, runs


def _looped(scene: Scene, name: str, seconds: float, folder: Path) -> dict[str, Any]:
    """A folder of videos is one camera, whose time runs on."""
    footage = scene.cameras[name]
    original = Path(shutil.copyfile(footage.video, folder.with_name(f"{name}.mp4")))
    count = math.ceil(seconds * footage.about.fps / footage.about.frames)
    return scene.sources()[name] | {"source": _linked([original], count, folder)}


def _linked(originals: list[Path], count: int, folder: Path) -> str:
    folder.mkdir()
    for n, original in enumerate(islice(cycle(originals), count)):
        (folder / f"{n:05}{original.suffix}").hardlink_to(original)
    return str(folder)
