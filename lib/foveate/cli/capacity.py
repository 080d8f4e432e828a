"""Estimates how many cameras this machine can run, by scaling a short real run up to its first bottleneck."""

import math
import shutil
import statistics
import tempfile
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from foveate.cli.stopping import Stopper
from foveate.detection.devices import gpu_count
from foveate.machine import CpuTimes, cores, spare_memory_bytes
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.report import Report
from foveate.settings import Outputs, Settings
from foveate.sources.info import SourceInfo
from foveate.sources.live_pair import FIRST_SURVEY_S
from foveate.store.folder import PICTURES, VIDEO

SETTLED_S, TRIAL_S = 2.0, 10.0
"""The start and end of the stream time that is measured. Before it, the cameras connect and are surveyed."""
USABLE = 0.8
"""The fraction of the cores, the detector and the memory to plan with. The rest is for bursts."""
USUAL_CALLS = 1.0
"""The calls a second that each camera is assumed to need if no budget is set."""
FRAMES_HELD = 20
"""The frames of each camera that the decoder, the queues and the object store hold."""
MAIN_FRAMES_HELD = 4
"""Beside those of a sub stream: the main stream's packets, and now and then its decoder, take about this many."""
PARTS = {
    "ray::Detector": "detector",
    "ray::Scheduler": "fixed",
    "raylet": "fixed",
    "gcs_server": "fixed",
    "driver": "fixed",
}
"""What a process's CPU time counts as, by its name. That of any other process grows with the cameras."""
STORED = "*.jsonl", f"{PICTURES}/**/*", f"{VIDEO}/*"
TOO_SHORT = "The cameras gave too little video to measure."


@dataclass(frozen=True)
class Costs:
    fixed_cores: float
    camera_cores: float
    """One camera's decoding, cues and tracking."""
    camera_bytes: float
    calls: float
    """One camera's detector calls a second."""
    call_s: float
    call_cpu_s: float

    def limits(self, cores: int, detectors: int, spare_bytes: float) -> dict[str, int]:
        """The cameras that each resource has room for."""
        each_cores = self.camera_cores + self.calls * self.call_cpu_s
        return {
            "the CPU": max(int((USABLE * cores - self.fixed_cores) / each_cores), 0),
            "the detector": int(USABLE * detectors / (self.calls * self.call_s)),
            "memory": int(USABLE * spare_bytes / self.camera_bytes),
        }


def trial(settings: Settings, streams: dict[str, tuple[SourceInfo, SourceInfo | None]], stopper: Stopper) -> list[str]:
    """Run these cameras on this machine, with no outputs. Returns the lines that state its capacity.

    Each comes with its main stream, and its sub stream if it has one.
    """
    infos = {name: sub if sub and main.live else main for name, (main, sub) in streams.items()}
    cameras = {name: settings.cameras[name].model_copy(update={"node": None}) for name in infos}
    budget = settings.budget and settings.budget / len(settings.cameras)
    starting_s = FIRST_SURVEY_S * sum(main.live and sub is not None for main, sub in streams.values()) / cores()
    quiet = {"outputs": Outputs(), "serve": None, "address": None, "duration": TRIAL_S + starting_s}
    marks: list[tuple[Report, dict[str, float]]] = []
    times, parts = CpuTimes(), {psutil.Process(): "fixed"}
    with tempfile.TemporaryDirectory() as folder:
        own = {"cameras": cameras, "out": Path(folder), "budget": (budget or USUAL_CALLS) * len(cameras)}
        session = Session(replace(make_plan(settings.model_copy(update=quiet | own)), on_ray=True), stopper.asked)
        stopper.heeded = lambda: session.working
        with closing(session.reports()) as reports:
            for report in reports:
                if _time_s(report) >= SETTLED_S + starting_s + len(marks) * 0.5:
                    marks.append((report, _cpu_s(times, parts)))
        written = sum(path.stat().st_size for name in STORED for path in Path(folder).glob(name) if path.is_file())
    if len(marks) < 2:
        return [TOO_SHORT]
    (first, before_s), (last, after_s) = marks[0], marks[-1]
    cpu_s = {part: after_s[part] - before_s[part] for part in ("fixed", "cameras", "detector")}
    rates = {n: min(i.fps or 10, cameras[n].fps if i.live else math.inf) for n, i in infos.items()}
    camera_s = sum((last.cameras[name].frames - first.cameras[name].frames) / rate for name, rate in rates.items())
    if not camera_s or not last.detector_calls:
        return [TOO_SHORT]
    call_s, on_cpu = last.detector_seconds / last.detector_calls, "CPU" in last.provider
    calls_made = last.detector_calls - first.detector_calls
    costs = Costs(
        fixed_cores=cpu_s["fixed"] / (_time_s(last) - _time_s(first)),
        camera_cores=cpu_s["cameras"] / camera_s,
        camera_bytes=statistics.fmean(_bytes(*own) for own in streams.values()),
        calls=budget or USUAL_CALLS,
        call_s=call_s,
        call_cpu_s=cpu_s["detector"] / calls_made if calls_made else call_s * on_cpu,
    )
    limits = costs.limits(cores(), 1 if on_cpu else max(gpu_count(), 1), spare_memory_bytes())
    tightest = min(limits, key=lambda resource: limits[resource])
    return [
        f"A camera takes {costs.camera_cores:.2f} of {cores()} cores, and {costs.calls:.3g} detector calls a second, "
        f"at {call_s * 1000:.0f} ms each on {last.provider}.",
        f"This machine can run about {limits[tightest]} of these cameras, limited by {tightest} ("
        + ", ".join(f"{resource}: {count}" for resource, count in limits.items())
        + f"). The config has {len(settings.cameras)}.",
        *([_disk(settings, written / _time_s(last) * 86400)] if any(info.live for info in infos.values()) else []),
        *(f"Warning: {text}" for text in session.summary["warnings"]),
    ]


def _bytes(main: SourceInfo, sub: SourceInfo | None) -> float:
    main_px, sub_px = (math.prod(info.size) if info and info.size else 0 for info in (main, sub))
    return 1.5 * (FRAMES_HELD * sub_px + MAIN_FRAMES_HELD * main_px if sub else FRAMES_HELD * main_px)


def _disk(settings: Settings, day_bytes: float) -> str:
    out = (settings.out or Path()).absolute()
    free = shutil.disk_usage(next(folder for folder in (out, *out.parents) if folder.exists())).free
    limited = settings.outputs.keep_days or settings.outputs.keep_gb
    advice = "" if limited else " Nothing is deleted unless `keep_days` or `keep_gb` is set under `outputs`."
    return f"At this rate a day's results take {day_bytes / 1e9:,.1f} GB, of {free / 1e9:,.0f} GB free.{advice}"


def _time_s(report: Report) -> float:
    return max(camera.time_s for camera in report.cameras.values())


def _cpu_s(times: CpuTimes, parts: dict[psutil.Process, str]) -> dict[str, float]:
    """The CPU time of each part so far. New processes are added to `parts`."""
    for process in set(psutil.Process().children(recursive=True)) - parts.keys():
        with suppress(psutil.Error):
            name = "driver" if "foveate.graph.driver_main" in process.cmdline() else process.name()
            parts[process] = next((part for start, part in PARTS.items() if name.startswith(start)), "cameras")
    times.read(parts)
    totals = defaultdict[str, float](float)
    for process, cpu_s in times.seconds.items():
        totals[parts[process]] += cpu_s
    return totals
