"""Everything that can be checked before Ray starts, and what was learnt by checking."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cache
from heapq import nlargest
from pathlib import Path

from foveate.attention.policies import POLICIES, file_tick_s
from foveate.detection.devices import choose_device
from foveate.detection.model import Model, load_model
from foveate.errors import UsageError
from foveate.settings import Camera, Settings
from foveate.sources.folder import footage, is_photo
from foveate.sources.open import SourceInfo, inspect
from foveate.tuning import Tuning


@dataclass(frozen=True)
class Plan:
    settings: Settings
    names: list[str]
    cameras: list[Camera]
    """With the lens and the classes filled in. A camera's number is its place here."""
    sources: list[SourceInfo]
    model: Model
    tuning: Tuning
    device: str | None = None
    """What `auto` means on this machine. None on a cluster, where each node is asked."""

    @property
    def live(self) -> bool:
        return any(source.live for source in self.sources)

    @property
    def labels(self) -> list[int]:
        return sorted({label for camera in self.cameras for label in self.model.labels(camera.classes)})

    @property
    def file_tick_s(self) -> float:
        return file_tick_s(self.settings.policy, self.settings.budget)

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


def make_plan(settings: Settings) -> Plan:
    """Raises UsageError for anything that would stop the run. The model comes last, as it may need a download."""
    _known("policy", settings.policy, list(POLICIES))
    for name in settings.tuning:
        _known("tuning parameter", name, [parameter.name for parameter in fields(Tuning)])
    sources = [inspect(camera) for camera in settings.cameras.values()]
    if settings.address is None and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # under `ray job submit`
        settings = settings.model_copy(update={"address": "auto"})
    device = choose_device(settings.device) if settings.address is None else None
    model = load_model(settings.model, settings.class_names)

    @cache
    def spelled(*classes: str) -> list[str] | None:
        """As the model spells them, which is how records and topics will."""
        return [model.names[label] for label in model.labels(list(classes))] if classes else None

    cameras = {
        name: camera.model_copy(
            update={"lens": _lens(camera, source), "classes": spelled(*camera.classes or settings.classes or ())}
        )
        for (name, camera), source in zip(settings.cameras.items(), sources, strict=True)
    }
    settings = settings.model_copy(update={"cameras": cameras})
    return Plan(settings, list(cameras), list(cameras.values()), sources, model, Tuning(**settings.tuning), device)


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


def _known(what: str, name: str, choices: list[str]) -> None:
    if name not in choices:
        close = get_close_matches(name, choices, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}"
        raise UsageError(f"There is no {what} {name!r}. {hint}")
