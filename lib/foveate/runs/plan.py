"""Everything that can be checked before a run starts, and what was learnt by checking."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest
from pathlib import Path

from foveate.attention.policies import file_tick_s
from foveate.boxes import Size
from foveate.detection.devices import choose_device
from foveate.detection.model import Model
from foveate.engine.detectors import DetectFunction
from foveate.engine.messages import Setup
from foveate.engine.reporter import Reporter
from foveate.engine.setup import check_policy, find_model, make_setup, with_classes
from foveate.errors import UsageError
from foveate.settings import Camera, Settings
from foveate.sources.folder import footage, is_photo
from foveate.sources.open import SourceInfo, inspect


@dataclass(frozen=True)
class Plan:
    settings: Settings
    names: list[str]
    cameras: list[Camera]
    """With the lens and the classes filled in. A camera's number is its place here."""
    sources: list[SourceInfo]
    setup: Setup
    device: str | None = None
    """What `auto` means on this machine. None on a cluster, where each node is asked."""
    function: DetectFunction | None = None
    """The user's own detector, which stays in the user's process."""

    @property
    def model(self) -> Model:
        return self.setup.model

    @property
    def needs_graph(self) -> bool:
        """One file or folder runs in this process, for less CPU and a quicker start."""
        return self.live or len(self.cameras) > 1 or self.settings.address is not None

    @property
    def live(self) -> bool:
        return any(source.live for source in self.sources)

    @property
    def labels(self) -> list[int]:
        return sorted({label for camera in self.cameras for label in self.model.labels(camera.classes)})

    @property
    def file_tick_s(self) -> float:
        return file_tick_s(self.settings.policy, self.settings.budget)

    def tick_after(self, tick: int, next_s: float) -> int:
        """The next tick of a run of files that has a frame, given that frame's time. Tick n ends at n × file_tick_s."""
        return max(tick + 1, math.ceil(next_s / self.file_tick_s - 1e-5))

    def reporter(self) -> Reporter:
        """A reporter that knows these cameras."""
        reporter = Reporter(self.model, self.live)
        for number, name in enumerate(self.names):
            reporter.add_camera(number, name, self.cameras[number], self.sources[number].live)
        return reporter

    @property
    def store_bytes(self) -> int:
        """Room in the object store for the ticks under way. Only the pages that are used take memory."""
        return int(300e6 + 7 * sum(map(_tick_bytes, self.cameras, self.sources)))

    @property
    def frames(self) -> int | None:
        """About how many frames the run has, where that is known."""
        limit_s, total = self.settings.duration, 0.0
        for source in self.sources:
            if not source.frames:
                return None
            total += source.frames * (min(limit_s / source.duration_s, 1) if limit_s and source.duration_s else 1)
        return round(total)


def make_plan(settings: Settings, function: DetectFunction | None = None, input_size: int | Size | None = None) -> Plan:
    """Raises UsageError for anything that would stop the run. The model comes last, as it may need a download."""
    check_policy(settings)
    sources = [inspect(camera) for camera in settings.cameras.values()]
    if settings.address is None and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # under `ray job submit`
        settings = settings.model_copy(update={"address": "auto"})
    if function is not None:  # It picks its own device, so foveate claims no GPU.
        name = getattr(function, "__name__", type(function).__name__)
        settings = settings.model_copy(update={"model": name, "device": "cpu"})
    device = choose_device(settings.device) if settings.address is None else None
    model = find_model(settings, function, input_size)
    classified = with_classes(settings.cameras, settings.classes, model)
    cameras = {
        name: camera.model_copy(update={"lens": _lens(camera, source)})
        for (name, camera), source in zip(classified.items(), sources, strict=True)
    }
    settings = settings.model_copy(update={"cameras": cameras})
    return Plan(settings, list(cameras), list(cameras.values()), sources, make_setup(settings, model), device, function)


def _tick_bytes(camera: Camera, source: SourceInfo) -> float:
    """The most that one camera's frames take in a tick. A folder's first file may be its smallest."""
    infos = [source]
    if not source.live and Path(camera.source).is_dir():
        paths = footage(Path(camera.source), lambda _: None)
        for kind in [path for path in paths if is_photo(path)], [path for path in paths if not is_photo(path)]:
            with suppress(OSError, UsageError):  # Reading reports it.
                for largest in nlargest(1, kind, key=os.path.getsize):
                    infos.append(inspect(camera.model_copy(update={"source": str(largest)})))
    return max(1.5 * math.prod(info.size or (3840, 2160)) * math.ceil((info.fps or 10) / 5) for info in infos)


def _lens(camera: Camera, source: SourceInfo) -> str | None:
    """None for a folder, whose files each have their own."""
    return camera.lens or (None if not source.live and Path(camera.source).is_dir() else source.lens)
