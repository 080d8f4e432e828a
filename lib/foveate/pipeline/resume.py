"""Goes on with a stopped run: plans what is left of its files, and adds up the totals of both parts."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from foveate.errors import UsageError
from foveate.pipeline.plan import Plan
from foveate.report import CameraStatus, Report
from foveate.settings import Camera
from foveate.sources.folder import footage
from foveate.sources.open import SourceInfo, inspect
from foveate.sources.schedule import Resumed
from foveate.store.journal import Earlier
from foveate.store.summary import SUMMED_BY_CAMERA

MAY_CHANGE = {"out", "serve", "token", "outputs", "address", "device", "search_area"}
"""Settings that have no bearing on what is found."""


def fingerprint(plan: Plan) -> str:
    """A hash of the settings, and of the names and sizes of the footage and the model."""
    paths = [plan.model.path]
    for source in (Path(camera.source) for camera in plan.cameras):
        paths += footage(source, lambda _: None) if source.is_dir() else [source]
    files = []
    for path in paths:
        with suppress(OSError):  # Reading reports it.
            files.append((str(path), path.stat().st_size))
    settings = plan.settings.model_dump(exclude=MAY_CHANGE, exclude_unset=True)
    return hashlib.sha256(ascii((_sorted(settings), files)).encode()).hexdigest()[:32]


def remaining(plan: Plan, earlier: Earlier) -> Plan | None:
    """The plan for each camera's frames after its last record, or None if there are none."""
    left: dict[str, tuple[Camera, SourceInfo]] = {}
    for name, camera in zip(plan.names, plan.cameras, strict=True):
        with suppress(UsageError):  # Nothing lies in the stretch that is left.
            left[name] = _rest(camera, plan.settings.duration, earlier, name)
    if not left:
        return None
    return replace(
        plan,
        names=list(left),
        cameras=[camera for camera, _ in left.values()],
        sources=[source for _, source in left.values()],
    )


class WithEarlier:
    """Gives each report the totals of the whole run. `before` has those of the earlier part."""

    def __init__(self, before: Report) -> None:
        self._before = before
        self._given: dict[str, CameraStatus] = {}
        self._summed = {name: _summed(status, None) for name, status in before.cameras.items()}

    def __call__(self, report: Report) -> Report:
        before = self._before
        for name, status in report.cameras.items():
            if status is not self._given.get(name):  # Most of a large site's are as in the last report.
                self._summed[name] = _summed(before.cameras[name], status) if name in before.cameras else status
        self._given = report.cameras
        return replace(
            report,
            cameras=dict(self._summed),
            detector_calls=report.detector_calls + before.detector_calls,
            detector_seconds=report.detector_seconds + before.detector_seconds,
            provider=report.provider or before.provider,
        )


def _rest(camera: Camera, duration_s: float | None, earlier: Earlier, name: str) -> tuple[Camera, SourceInfo]:
    if name not in earlier.last:
        return camera, inspect(camera)
    last = earlier.last[name]
    rest = Resumed.model_construct(
        camera.model_fields_set,
        **dict(camera),
        last_origin=last.origin,
        origin_start_s=last.origin_start,
        last_index=last.to_frame,
        last_time_s=last.to_s,
    )
    choices = [(rest, inspect(rest))]
    if duration_s:  # It counts from the first frame of the whole run.
        cut = rest.model_copy(update={"to": f"{earlier.first[name].from_s + duration_s:.6f}"})
        choices.insert(0, (cut, inspect(cut)))
    return min(choices, key=lambda choice: choice[1].duration_s or 0)


def _summed(before: CameraStatus, now: CameraStatus | None) -> CameraStatus:
    if now is None:  # Nothing of it was left, or it is no longer in the config.
        return before if before.state == "removed" else replace(before, state="done")
    found = {kind: before.found.get(kind, 0) + now.found.get(kind, 0) for kind in before.found | now.found}
    found = {kind: number for kind, number in found.items() if number}
    if not now.frames:
        return replace(before, state=now.state, reason=now.reason, found=found)

    def mean(first: float, second: float) -> float:
        return round((first * before.frames + second * now.frames) / (before.frames + now.frames), 4)

    earlier, later = before.missed_causes, now.missed_causes
    return replace(
        now,
        found=found,
        missed_share=mean(before.missed_share, now.missed_share),
        missed_causes={cause: mean(earlier.get(cause, 0), later.get(cause, 0)) for cause in earlier | later},
        longest_unexamined_s=max(before.longest_unexamined_s, now.longest_unexamined_s),
        **{key: getattr(before, key) + getattr(now, key) for key in SUMMED_BY_CAMERA},
    )


def _sorted(settings: Any) -> Any:
    """The settings in sorted order, so that the order of the flags does not change the fingerprint."""
    if isinstance(settings, dict):
        return sorted((str(key), _sorted(value)) for key, value in settings.items())
    return settings
