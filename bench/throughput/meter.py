"""Times a real command from outside: the CPU and memory of all its processes, against the records written."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import psutil

from bench.throughput.scenes import Scene
from foveate.boxes import Array
from foveate.errors import GraphError
from foveate.machine import CpuTimes, cores
from foveate.report import Record
from tests.graph.ray_run import ON_RAY

POLL_S = 0.05
MEMORY_EVERY_S = 1.0
"""Reading PSS takes the kernel milliseconds for each process."""
SAMPLE = np.dtype([(name, float) for name in ("wall_s", "frames", "cpu_s", "detector_cpu_s", "pss_mb", "rss_mb")])
COMMAND = ("-c", "from foveate.cli.main import main; main()", "run")
"""What the installed `foveate` script does."""
GRAPH = ("-c", ON_RAY + COMMAND[1], "run")
"""The same, but even a single file goes through the Ray graph."""


@dataclass(frozen=True)
class Reading:
    samples: Array
    summary: dict[str, Any]
    lines: list[bytes]
    """Of frames.jsonl."""

    def records(self) -> Iterator[Record]:
        return map(json.loads, self.lines)

    def steady(self) -> Array:
        """The samples from the first record to the last, which leaves out starting and stopping."""
        first, last = np.searchsorted(self.samples["frames"], (1, len(self.lines)))
        return self.samples[first : last + 1]

    def figures(self) -> dict[str, float]:
        """Those for each frame are NaN if the records all came at once."""
        first, last = self.steady()[[0, -1]]
        frames = last["frames"] - first["frames"] or np.nan
        wall_s, cpu_s, process_s = (last[name] - first[name] for name in ("wall_s", "cpu_s", "detector_cpu_s"))
        # Both overstate the detector: its process also moves data, and the runtime's clock also runs while it waits.
        runtime_s = self.summary["detector_seconds"] * max(cores() // 2, 1)
        detector_s = min(process_s, runtime_s) if last["detector_cpu_s"] else runtime_s
        return {
            "frames": len(self.lines),
            "calls": self.summary["detector_calls"],
            "first_record_s": first["wall_s"],
            "steady_s": wall_s / frames * len(self.lines),
            "total_s": self.samples["wall_s"][-1],
            "cpu_ms": 1000 * cpu_s / frames,
            "outside_ms": 1000 * (cpu_s - detector_s) / frames,
            "pss_mb": self.samples["pss_mb"].max(),
            "rss_mb": self.samples["rss_mb"].max(),
        }


def time_foveate(cameras: dict[str, Any], entry: tuple[str, ...] = COMMAND, **settings: Any) -> Reading:
    with TemporaryDirectory() as folder:
        config, out = Path(folder, "config.yaml"), Path(folder, "run")
        config.write_text(json.dumps({"cameras": cameras, "device": "cpu", "out": str(out)} | settings), "utf-8")
        return time_command([sys.executable, *entry, str(config)], out)


def time_command(command: list[str], out: Path, env: dict[str, str] | None = None) -> Reading:
    """The command must write frames.jsonl as it goes, and summary.json, in `out`."""
    log, frames = out.with_suffix(".log"), out / "frames.jsonl"
    with log.open("wb") as file:
        began_s = time.monotonic()
        with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env) as process:
            samples = np.array(list(_samples(process, frames, began_s)), SAMPLE)
    if process.returncode:
        raise GraphError(f"A timed run failed:\n{log.read_text('utf-8', 'replace')[-2000:]}")
    if not (lines := frames.read_bytes().splitlines()):
        raise GraphError("A timed run wrote no record: give it a longer --duration, or an idle machine")
    return Reading(samples, json.loads((out / "summary.json").read_bytes()), lines)


def decoding_ms(scene: Scene, duration_s: float | None) -> float:
    """CPU for each frame: PyAV on one thread, with no conversion. Like a run's, it starts after the first frame."""
    cpu_s, frames = 0.0, 0
    for footage in {each.video: each for each in scene.cameras.values()}.values():
        with av.open(str(footage.video)) as container:
            container.streams.video[0].cctx.thread_count = 1
            pictures = container.decode(video=0)
            next(pictures)
            began_s = time.process_time()
            frames += sum(1 for _ in islice(pictures, footage.about.frames_within(duration_s) - 1))
            cpu_s += time.process_time() - began_s
    return 1000 * cpu_s / max(frames, 1)


def _samples(root: psutil.Popen, frames: Path, began_s: float) -> Iterator[tuple[float, ...]]:
    times = CpuTimes()
    detectors: set[psutil.Process] = set()
    count = offset = 0
    running, weighed_s = True, -np.inf
    while running:
        running, now_s, before = root.poll() is None, time.monotonic() - began_s, count
        with suppress(FileNotFoundError), frames.open("rb") as file:
            file.seek(offset)
            count, offset = count + file.read().count(b"\n"), file.tell()
        if now_s - weighed_s >= MEMORY_EVERY_S or before == 0 < count:
            family, pss, rss, weighed_s = [], 0, 0, now_s
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
            for each in family:
                with suppress(psutil.Error):
                    if "".join(each.cmdline()[:1]).startswith("ray::Detector"):
                        detectors.add(each)
                    memory = each.memory_full_info()
                    pss, rss = pss + getattr(memory, "pss", memory.uss), rss + memory.rss  # Only Linux has PSS.
        cpu_s = times.read(family)
        yield now_s, count, cpu_s, sum(times.seconds.get(each, 0) for each in detectors), pss / 1e6, rss / 1e6
        time.sleep(POLL_S)
