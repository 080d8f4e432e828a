"""Checks the sources, the model and the device before a run starts, and holds the result as a `Plan`."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from heapq import nlargest
from pathlib import Path

from foveate.attention.policies import file_tick_s
from foveate.boxes import Size
from foveate.detection.devices import choose_device
from foveate.detection.model import Model
from foveate.engine.detectors import Detect, DetectFunction, checked
from foveate.engine.messages import CameraSetup, Setup
from foveate.engine.reporter import Reporter
from foveate.engine.setup import check_policy, find_model, make_setup, with_classes, with_rules
from foveate.errors import UsageError
from foveate.pipeline.folders import with_channels
from foveate.report import Memory
from foveate.settings import Camera, Settings
from foveate.settings.changes import needs_new_tracks
from foveate.sources.folder import footage, is_photo
from foveate.sources.open import SourceInfo, inspect


@dataclass(frozen=True)
class Plan:
    settings: Settings
    names: list[str]
    cameras: list[Camera]
    """With the lens and the classes filled in. A camera's number is its index in this list."""
    sources: list[SourceInfo]
    setup: Setup
    device: str | None = None
    """What `auto` means on this machine. None on a cluster, where each node is asked."""
    on_ray: bool = False
    """Whether the graph runs it. One file or folder runs in this process instead, for less CPU and a quicker start."""
    function: Detect | None = None
    """The user's own detector with its checks, which stays in the user's process."""
    memories: dict[str, Memory] = field(default_factory=dict)
    """By camera: what it remembers of earlier runs."""
    continued: bool = False
    """Whether a later run can take up the memories. If so, a stop leaves visits and stays open."""
    notices: tuple[str, ...] = ()
    """What to tell the user of how the files will be read."""

    @property
    def model(self) -> Model:
        return self.setup.model

    @property
    def live(self) -> bool:
        return any(source.live for source in self.sources)

    @property
    def steered(self) -> bool:
        """Whether a file has a sub stream. What is decoded then depends on the last tick, so none is read ahead."""
        return any(source.paired for source in self.sources)

    @property
    def active(self) -> list[int]:
        """The numbers of the cameras that no reload has removed."""
        return [number for number, name in enumerate(self.names) if name in self.settings.cameras]

    @property
    def file_tick_s(self) -> float:
        thorough = self.settings.budget is None and any(source.telemetry for source in self.sources)
        return file_tick_s(self.settings.policy, thorough)

    def tick_after(self, tick: int, next_s: float) -> int:
        """The next tick of a run of files that has a frame, given that frame's time. Tick n ends at n × file_tick_s."""
        return max(tick + 1, math.ceil(next_s / self.file_tick_s - 1e-5))

    def camera_setup(self, number: int) -> CameraSetup:
        name = self.names[number]
        return CameraSetup(
            name,
            self.cameras[number],
            self.memories.get(name),
            self.on_ray or self.continued,
        )

    def reporter(self) -> Reporter:
        """A reporter that knows these cameras."""
        reporter = Reporter(self.model, self.live, self.memories)
        for number, name in enumerate(self.names):
            reporter.add_camera(number, name, self.cameras[number], self.sources[number].live)
        return reporter

    @property
    def store_bytes(self) -> int:
        """Room in the object store for the ticks under way. Only the pages that are used take memory."""
        return int(300e6 + 7 * sum(map(_tick_bytes, self.cameras, self.sources)))

    @property
    def camera_frames(self) -> dict[str, int | None]:
        """About how many frames each camera has within `duration`, where that is known."""
        limit_s = self.settings.duration or math.inf
        return {
            name: round(source.frames * min(limit_s / (source.duration_s or 1), 1)) if source.frames else None
            for name, source in zip(self.names, self.sources, strict=True)
        }

    @property
    def frames(self) -> int | None:
        """About how many frames the run has, where that is known."""
        counts = self.camera_frames.values()
        return None if None in counts else sum(filter(None, counts))


def make_plan(settings: Settings, function: DetectFunction | None = None, input_size: int | Size | None = None) -> Plan:
    """Returns the plan of a run, or raises UsageError. `function` is the user's detector, with its `input_size`.

    The model is checked last, as it may need a download.
    """
    check_policy(settings)
    settings, notices = with_channels(settings)
    sources = [inspect(camera) for camera in settings.cameras.values()]
    if settings.address is None and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # under `ray job submit`
        settings = settings.model_copy(update={"address": "auto"})
    if function is not None:  # It picks its own device, so foveate claims no GPU.
        name = getattr(function, "__name__", type(function).__name__)
        settings = settings.model_copy(update={"model": name, "device": "cpu"})
    device = choose_device(settings.device) if settings.address is None else None
    model = find_model(settings, function, input_size)
    cameras = _completed(settings, sources, model)
    settings = settings.model_copy(update={"cameras": cameras})
    on_ray = len(sources) > 1 or sources[0].live or settings.address is not None
    detect = checked(function, len(model.names)) if function else None
    notices += [f"{name}: {source.stretch}" for name, source in zip(cameras, sources, strict=True) if source.stretch]
    setup = make_setup(settings, model)
    return Plan(
        settings, list(cameras), list(cameras.values()), sources, setup, device, on_ray, detect, notices=tuple(notices)
    )


def changed_plan(plan: Plan, settings: Settings) -> Plan:
    """Returns a live run's plan with the cameras, classes and rules of these settings. Raises UsageError.

    Every camera keeps its number, even one that is removed, in case it comes back.
    """
    settings, _ = with_channels(settings)
    sources = [inspect(camera) for camera in settings.cameras.values()]
    cameras = _completed(settings, sources, plan.model)
    for (name, camera), source in zip(cameras.items(), sources, strict=True):
        old = plan.settings.cameras.get(name)
        if not source.live and (old is None or needs_new_tracks(old, camera)):
            raise UsageError(f"camera {name!r} is a file or a folder: a running site can start only live cameras")
    by_name = dict(zip(plan.names, plan.cameras, strict=True)) | cameras
    infos = dict(zip(plan.names, plan.sources, strict=True)) | dict(zip(cameras, sources, strict=True))
    reloaded = {"cameras": cameras, "classes": settings.classes, "alerts": settings.alerts}
    changed = plan.settings.model_copy(update=reloaded)
    return replace(
        plan, settings=changed, names=list(by_name), cameras=list(by_name.values()), sources=list(infos.values())
    )


def armed_plan(plan: Plan, is_armed: Callable[[str], bool]) -> Plan:
    """The plan in which each camera knows which of its rules are disarmed, so that those start no pause."""

    def told(camera: Camera) -> Camera:
        off = {
            name: own.model_copy(update={"armed": False}) for name, own in camera.alerts.items() if not is_armed(name)
        }
        return camera.model_copy(update={"alerts": camera.alerts | off}) if off else camera

    return replace(plan, cameras=list(map(told, plan.cameras)))


def _completed(settings: Settings, sources: list[SourceInfo], model: Model) -> dict[str, Camera]:
    """The cameras with their classes, rules and lenses filled in."""
    cameras = with_rules(with_classes(settings.cameras, settings.classes, model), settings.alerts, model)
    return {
        name: camera.model_copy(update={"lens": _lens(camera, source)})
        for (name, camera), source in zip(cameras.items(), sources, strict=True)
    }


def _tick_bytes(camera: Camera, source: SourceInfo) -> float:
    """The most that one camera's frames take in a tick. A folder's first file may be its smallest."""
    infos = [source]
    if not source.live and Path(camera.source).is_dir():
        paths = footage(Path(camera.source), lambda _: None)
        for kind in [path for path in paths if is_photo(path)], [path for path in paths if not is_photo(path)]:
            with suppress(OSError, UsageError):  # Reading reports it.
                for largest in nlargest(1, kind, key=os.path.getsize):
                    infos.append(inspect(Camera.model_validate({"source": str(largest)})))
    return max(1.5 * math.prod(info.size or (3840, 2160)) * math.ceil((info.fps or 10) / 5) for info in infos)


def _lens(camera: Camera, source: SourceInfo) -> str | None:
    """None for a folder, whose files each have their own."""
    return camera.lens or (None if not source.live and Path(camera.source).is_dir() else source.lens)
