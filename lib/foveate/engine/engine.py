"""`foveate.Engine`: frames in, tracks out, in the caller's process and thread."""

import itertools
import math
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

from foveate.attention.policies import file_tick_s
from foveate.boxes import Array, Size
from foveate.detection.runtime import Detector
from foveate.engine.cues import Watchers
from foveate.engine.detectors import DetectFunction, LoadedModel, checked
from foveate.engine.inputs import check_step
from foveate.engine.local import LocalStages
from foveate.engine.messages import Batch, CameraSetup, CueBatch
from foveate.engine.pacing import Pacers, Turns, with_role
from foveate.engine.reporter import Reporter
from foveate.engine.setup import check_policy, find_model, make_setup, with_classes, with_rules
from foveate.engine.tick import Ticker
from foveate.engine.tracks import Tracks
from foveate.errors import UsageError
from foveate.frame import NO_PLANES, Frame
from foveate.machine import half_of_cores
from foveate.pose import Pose
from foveate.report import CameraStatus, Report
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.settings.embedded import EngineSettings
from foveate.settings.options import CameraOptions, EngineOptions
from foveate.settings.schema import MAX_CAMERAS
from foveate.sources.telemetry.readings import Reading, completed, fixed_pose


@dataclass(slots=True)
class _Feed:
    """What the engine keeps of a camera in order to make frames of its pictures."""

    number: int
    turns: Turns
    """Picks the frames at which it bids."""
    pose: Pose | None
    frames: int = 0


class Engine:
    """Tracks objects in the frames that it is given, and runs the detector only where a look is worth most.

    It starts no process and writes no results. Use it from one thread at a time.

    >>> import numpy as np
    >>> def detect(pictures):
    ...     return [[] for picture in pictures]
    >>> with Engine(detect, input_size=416, class_names=["person"], budget=5) as engine:
    ...     engine.step({"gate": np.zeros((1080, 1920, 3), np.uint8)}, 0.0)["gate"].xyxy.shape
    (0, 4)
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | DetectFunction | LoadedModel | None = None,
        *,
        input_size: int | Size | None = None,
        cameras: Mapping[str, CameraOptions | Camera] | None = None,
        **settings: Unpack[EngineOptions],
    ) -> None:
        """Raises UsageError for a setting or a model that can't be used.

        `model` is an ONNX file, a model's name, None for the default model, or a `DetectFunction`. A function also
        needs `input_size`, the side or the (width, height) of the pictures that it takes, and `class_names`.
        `settings` are those of a run, and apply to every camera. `cameras` gives some cameras their own, by name.
        """
        function = model if callable(model) else None
        self._settings = EngineSettings(None if function or isinstance(model, LoadedModel) else model, settings)
        run = self._settings.run
        check_policy(run)
        known = self._settings.cameras(cameras or {})
        self._model = model.model if isinstance(model, LoadedModel) else find_model(run, function, input_size)
        self._model.labels(run.classes)  # so that a misspelt class is refused now, and not at the first step
        self._rules = self._settings.rules(known)
        known = with_rules(with_classes(known, run.classes, self._model), self._rules, self._model)
        self._label_of = {name: label for label, name in enumerate(self._model.names)}
        self._runtime: Detector | None = None
        if isinstance(model, LoadedModel):
            detect = model.detect
        elif function:
            detect = checked(function, len(self._model.names))
        else:
            self._runtime = Detector(self._model, run.device, half_of_cores())
            detect = self._runtime.detect

        self._stages = LocalStages(make_setup(run, self._model), {}, detect)
        self._watchers, self._reporter = Watchers(run.policy, {}), Reporter(self._model)
        self._pacers = Pacers(run.policy, {})
        self._ticker = Ticker(self._stages, self._reporter)
        self._feeds: dict[str, _Feed] = {}
        self._numbers = itertools.count()
        self._own_settings = dict(known)
        self._events: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._first_s: float | None = None
        self._last_s, self._closed = -math.inf, False
        self._join(known)

    def step(self, frames: Mapping[str, Array | Frame], time_s: float, *, photos: bool = False) -> dict[str, Tracks]:
        """Take one frame from each of these cameras, and return the tracks in each, by camera name.

        A frame is a uint8 RGB array of shape (height, width, 3). `time_s` is when they were taken, in seconds on any
        clock that never goes back. A new name is a new camera, and a camera that is left out keeps its tracks.
        What a step's looks find shows from the next step on. With `photos`, each picture stands alone instead: it has
        nothing to do with the one before, and its tracks hold all that was found in it.

        Raises UsageError for bad input, and nothing has changed then. Raises DetectorError if the detector fails: the
        frames have been taken then, and their events come with the next step.
        """
        check_step(frames, time_s, self._last_s)
        self._admit(list(frames))
        self._last_s = float(time_s)
        if self._first_s is None:
            self._first_s = self._last_s
        now_s = round(self._last_s - self._first_s, 6)  # A Unix time has too few digits left in a float32 map.
        batch, bid = {}, False
        for name, picture in frames.items():
            feed = self._feeds[name]
            turn = feed.turns.due(now_s)
            batch[feed.number] = [frame := self._frame(feed, picture, now_s, photos, turn)]
            bid |= turn or frame.photo
        report = self._tick(batch, self._watchers.watch(batch), bid)
        self._keep_events(report)
        records = {record["camera"]: self._on_callers_clock(record) for record in report.records}
        return {
            name: Tracks.of(records[name], self._events.pop(name, []), picture, self._label_of)
            for name, picture in frames.items()
        }

    def tick(
        self, frames: Mapping[str, Sequence[Frame]], cues: Mapping[str, list[Cues]] | None = None, bid: bool = True
    ) -> Report:
        """What `step` is made of: one tick of a run, for decoded frames that carry their own index and time.

        Each camera may have several frames, and bids at its last. `cues` saves working them out again, where
        several engines see the same frames. They are those of the stepped frames, and `Pacers` has chosen those.
        """
        self._admit(list(frames))
        batch = {self._feeds[name].number: list(own) for name, own in frames.items()}
        if cues is not None:
            return self._tick(batch, {self._feeds[name].number: cues[name] for name in frames}, bid)
        batch = self._pacers.pace(batch)
        return self._tick(batch, self._watchers.watch(batch), bid)

    def add(self, name: str, **settings: Unpack[CameraOptions]) -> None:
        """Give a camera its own settings, such as `zones`, before its first frame."""
        self._check_open()
        if name in self._feeds:
            raise UsageError(f"There is a camera {name!r} already: remove it first, to change its settings")
        self._join(own := self._checked({name: settings}))
        self._own_settings |= own

    def remove(self, name: str) -> list[dict[str, Any]]:
        """End a camera's tracks, free its memory, and return its last events. If it comes back, no id repeats."""
        self._check_open()
        if name not in self._feeds:
            raise UsageError(f"There is no camera {name!r} to remove")
        number = self._feeds.pop(name).number
        self._ticker.end(number)
        self._ticker.step(None, 0.0, bid=False)
        self._keep_events(self._reporter.take())
        self._watchers.remove(number)
        self._pacers.remove(number)
        self._reporter.remove_camera(number)
        return self._events.pop(name, [])

    def close(self) -> list[dict[str, Any]]:
        """End every track, free the detector, and return the last events of all cameras."""
        if not self._closed:
            self._closed = True
            self._ticker.close()
            self._reporter.close()
            if self._runtime:
                self._runtime.close()
            self._keep_events(self._reporter.take())
        return [event for name in self._feeds for event in self._events.pop(name, [])]

    @property
    def calls(self) -> int:
        """The pictures that the detector has been given so far."""
        return self._reporter.report.detector_calls

    @property
    def status(self) -> dict[str, CameraStatus]:
        """Each camera's totals, as in summary.json."""
        return {name: replace(self._reporter.cameras[feed.number]) for name, feed in self._feeds.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("This engine is closed: make a new one")

    def _admit(self, names: list[str]) -> None:
        """Make cameras for the names that are new. One that was removed gets the settings that it had."""
        self._check_open()
        if new := [name for name in names if name not in self._feeds]:
            self._join(self._checked({name: self._own_settings.get(name, {}) for name in new}))

    def _checked(self, cameras: Mapping[str, CameraOptions | Camera]) -> dict[str, Camera]:
        if len(self._feeds) + len(cameras) > MAX_CAMERAS:
            raise UsageError(f"An engine holds at most {MAX_CAMERAS} cameras: `remove` those that have gone")
        classified = with_classes(self._settings.cameras(cameras), self._settings.run.classes, self._model)
        return with_rules(classified, self._rules, self._model)

    def _join(self, cameras: dict[str, Camera]) -> None:
        run = self._settings.run
        for name, camera in cameras.items():
            number = next(self._numbers)
            self._stages.group.add(number, CameraSetup(name, camera, memory=self._reporter.memory(name)))
            self._watchers.add(number, camera)
            self._pacers.add(number, camera)
            self._reporter.add_camera(number, name, camera)
            self._reporter.change(number, "up", None)
            pose = completed(Reading(0, fixed_pose(camera)), camera, warnings.warn)
            self._feeds[name] = _Feed(number, Turns(file_tick_s(run.policy)), pose)

    def _frame(self, feed: _Feed, picture: Array | Frame, time_s: float, photo: bool, turn: bool) -> Frame:
        """A frame with its role. An RGB picture is converted only if it is needed, as it is at its camera's `turn`."""
        frame = picture if isinstance(picture, Frame) else Frame(NO_PLANES, (picture.shape[1], picture.shape[0]))
        index, feed.frames, pacer = feed.frames, feed.frames + 1, self._pacers[feed.number]
        frame = replace(frame, index=index, time_s=time_s, photo=photo or frame.photo, pose=feed.pose or frame.pose)
        if not (pacer.due(frame) or turn):
            return with_role(frame, "between")
        if not isinstance(picture, Frame):
            frame = replace(frame, planes=Frame.from_rgb(picture).planes)
        return with_role(frame, pacer.role(frame))

    def _tick(self, batch: Batch, cues: CueBatch, bid: bool) -> Report:
        latest_s = max((frame.time_s for own in batch.values() for frame in own), default=0.0)
        self._ticker.step((batch, cues), latest_s, bid=bid)
        self._stages.check()
        return self._reporter.take()

    def _keep_events(self, report: Report) -> None:
        for event in report.events:
            self._events[event.fields["camera"]].append(self._on_callers_clock(event.fields))
        for text in report.warnings:
            warnings.warn(text, stacklevel=3)

    def _on_callers_clock(self, line: dict[str, Any]) -> dict[str, Any]:
        if not (first_s := self._first_s):
            return line
        times = {
            name: round(line[name] + first_s, 6) for name in ("time", "first_time", "picture_time") if name in line
        }
        return (
            line
            | times
            | ({"counted": list(map(self._on_callers_clock, line["counted"]))} if "counted" in line else {})
        )
