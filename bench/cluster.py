"""The CPU time that the driver's process spends on a tick, a group and a frame: python -m bench.cluster."""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench.data import DATA
from foveate.graph import cluster, layout
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings.load import make_settings

RUNS = (1, 4), (4, 4), (1, 16)
"""Groups and cameras."""
SECONDS, SKIPPED_TICKS = 8, 15


def tick_cost(groups: int, cameras: int) -> tuple[float, float]:
    """The CPU ms of a tick, with its outputs and Ray's threads, and its frames. The budget lets every tick detect."""
    sources = {f"camera{number}": DATA / "scenes" / "plaza" / "video.mp4" for number in range(cameras)}
    flags = {"model": DATA / "models" / "yolox_nano.onnx", "classes": "person", "budget": 20, "duration": SECONDS}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(layout, "group_cameras", lambda loads, *_: (layout.spread(loads, groups), 1)),
    ):
        session = Session(make_plan(make_settings(sources, out=Path(folder), **flags)))
        ticks = [(time.process_time(), len(report.records)) for report in session.reports() if report.records]
    spent_s, frames = np.transpose(ticks[SKIPPED_TICKS:-1])
    return 1000 * float(np.diff(spent_s).mean()), float(frames.mean())


if __name__ == "__main__":
    with cluster.connected(10**9):  # so that this process is the driver
        costs, frames = np.transpose([tick_cost(*run) for run in RUNS])
    for (groups, cameras), cost in zip(RUNS, costs, strict=True):
        print(f"{groups} groups, {cameras} cameras: {cost:.1f} ms a tick")
    fit = np.linalg.lstsq([(1, groups, count) for (groups, _), count in zip(RUNS, frames, strict=True)], costs)[0]
    print("{:.1f} ms a tick, {:.2f} ms for each group, {:.3f} ms for each frame".format(*fit))
