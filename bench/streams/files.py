"""The rows that are measured on files: accuracy, and a drone's card."""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import foveate
from bench.papers.common import Table
from bench.streams import footage
from bench.throughput.scenes import Scene, load_scene
from foveate.evaluation.identity import TrackScorer

SCENES = "site/cam1", "shop", "junction", "station", "wide4k"
"""Every second one has a squeezed sub stream."""


def scored(model: str, scene: Scene, substream: Path | bool | None, skip: int = 0) -> dict[str, float]:
    """One run in this process, without the first `skip` frames."""
    ((name, camera),), about = scene.sources().items(), next(iter(scene.cameras.values())).about
    camera |= {"substream": substream} | ({"from": (skip - 0.5) / about.fps} if skip else {})
    began_s = time.process_time()
    with TemporaryDirectory() as out:
        records = list(foveate.run({name: camera}, model=model, device="cpu", out=out))
        cpu_s, status = (
            time.process_time() - began_s,
            json.loads(Path(out, "summary.json").read_bytes())["cameras"][name],
        )
    scores = TrackScorer(scene.truth(first=skip)).add(records).scores()
    return scores | {"cpu_s": cpu_s, "decoded": status["decoded_frames"] / status["source_frames"]}


def accuracy(model: str, names: list[str], runs: int, workers: int, cache: Path) -> Table:
    jobs, keys = [], ("hota", "visit_f1", "cpu_s", "decoded")
    for name in names:
        scene = load_scene(name, cache)
        squeezed = name in SCENES[1::2]
        sub = footage.late_copy(next(iter(scene.cameras.values())), squeezed, cache)
        jobs += [(scene, substream, skip) for substream, skip in product((False, sub), range(runs))]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        results = list(pool.map(partial(scored, model), *zip(*jobs, strict=True)))
    means = np.reshape([[one[key] for key in keys] for one in results], (len(names), 2, runs, -1)).mean(2)
    rows = dict(zip([*names, "mean"], np.concatenate([means, means.mean(0, keepdims=True)]), strict=True))
    columns = [f"{what}, {how}" for what in ("HOTA", "visit F1", "CPU s") for how in ("main alone", "both")]
    return Table(
        f"Accuracy, as means of {runs} runs",
        [*columns, "share of the main stream decoded"],
        {name: [*row[:, :3].T.ravel(), row[1, 3]] for name, row in rows.items()},
    )


def flight(model: str, cache: Path) -> Table:
    scene = Scene("flight", {"flight": footage.flight(cache)}, composed=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(scored, model, scene, None, footage.FLIGHT_FPS * (footage.FLIGHT_S - 1)).result()  # to warm up
        alone, both = (pool.submit(scored, model, scene, substream).result() for substream in (False, None))
    keys = "cpu_s", "decoded", "visits", "alerted", "false"
    return Table(
        "A composed 4K flight",
        ["CPU s", "share of the 4K frames decoded", "objects", "found", "false finds"],
        {"the video alone": [alone[key] for key in keys], "with its .LRF": [both[key] for key in keys]},
    )
