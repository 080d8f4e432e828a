"""Chooses the frames that the cues and the tracker work on, so that a camera costs by the second and not by the frame.

The choice depends only on the frames. So a reader can make it ahead of the other stages, and need not pass on the
pixels of the rest.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from foveate.engine.messages import Batch
from foveate.frame import NO_PLANES, Frame, Role
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.settings.changes import needs_new_tracks
from foveate.sources.activity import QUIET_AFTER_S, Activity

SAME_TIME_S = 1e-5
STEP_S = 0.1
QUIET_STEP_S, REVISIT_SHARE = 2.0, 0.1
"""A quiet camera is still stepped this often, or after this share of `revisit` if that is sooner."""


@dataclass(slots=True)
class Turns:
    """Picks the last frame of each period of one camera's time, as the ticks of a run of files do.

    A run knows which frame that is because it reads ahead. Here the next frame's time is foreseen from the last gap,
    which is exact at a steady rate.
    """

    tick_s: float
    last_s: float | None = None
    served: bool = False
    """Whether the period of the last frame has had its turn."""

    def due(self, time_s: float) -> bool:
        """Take the next frame's time, and say whether it is that frame's turn."""
        last_s, self.last_s = self.last_s, time_s
        if last_s is None:
            self.served = True
            return True
        new_tick = self._tick(time_s) > self._tick(last_s)
        missed = new_tick and not self.served
        foreseen = self._tick(2 * time_s - last_s) > self._tick(time_s)
        self.served = foreseen or (self.served and not new_tick)
        return foreseen or missed

    def _tick(self, time_s: float) -> int:
        return math.ceil((time_s - SAME_TIME_S) / self.tick_s)


class Pacer:
    """Gives each frame of one camera its `Role`. Without `may_rest`, the camera is never taken to be quiet."""

    def __init__(self, camera: Camera, may_rest: bool) -> None:
        self.camera = camera
        self._activity = Activity(camera) if may_rest else None
        self._steps, self._quiet_steps = Turns(STEP_S), Turns(min(QUIET_STEP_S, REVISIT_SHARE * camera.revisit))
        self._size, self.quiet, self._owed = (0, 0), False, False
        self._pose: Pose | None = None
        self._stirred_s = -math.inf
        """When its view or its pose last changed."""
        self._sharp = False
        """Whether the last frame that was due had the main stream's picture beside the sub stream's."""

    def due(self, frame: Frame) -> bool:
        """Take the next frame, and say whether its pixels are needed. They are not read here."""
        new_view = frame.photo or frame.after_gap or frame.size != self._size
        self._size = (0, 0) if frame.photo else frame.size
        if new_view:
            self._stirred_s = frame.time_s
        return self._steps.due(frame.time_s) or new_view or frame.fleeting

    def renews(self) -> bool:
        """Whether a quiet camera's step is due. If so, the caller must keep its last frame."""
        owed, self._owed = self._owed, False
        return owed

    def role(self, frame: Frame, may_renew: bool = True) -> Role:
        """The role of a frame that is due. A quiet camera's step waits for a frame that `may_renew` its picture."""
        if self._activity is None or frame.photo:
            return "stepped"
        # Over water or snow, a drone's picture may stay the same as it flies. And a `min_size` that follows the pose
        # may be too small for the test for change.
        if frame.pose != self._pose or (frame.pose and "min_size" not in self.camera.model_fields_set):
            self._pose, self._stirred_s, quiet = frame.pose, frame.time_s, False
        else:
            quiet = self._activity.judge(frame) and frame.time_s - self._stirred_s >= QUIET_AFTER_S
        was_quiet, self.quiet = self.quiet, quiet
        was_sharp, self._sharp = self._sharp, frame.periphery is not None
        self._owed |= self._quiet_steps.due(frame.time_s)
        if quiet and was_quiet and not ((self._owed and may_renew) or frame.fleeting or self._sharp > was_sharp):
            return "unchanged"
        self._owed = False
        return "kept" if quiet else "stepped"


class Pacers:
    """The pacers of several cameras, by number. With `keep_pixels`, as for a video, every frame keeps its picture."""

    def __init__(self, policy: str, cameras: Mapping[int, Camera], keep_pixels: bool = False) -> None:
        self._may_rest, self._keep_pixels = policy == "attend", keep_pixels  # The others are there to compare with.
        self._pacers: dict[int, Pacer] = {}
        self._held: Batch = {}
        self._newest: dict[int, Frame] = {}
        """The last of each camera's held frames, with its picture."""
        self.configure(cameras)

    def __getitem__(self, number: int) -> Pacer:
        return self._pacers[number]

    @property
    def all_quiet(self) -> bool:
        return all(pacer.quiet for pacer in self._pacers.values())

    def add(self, number: int, camera: Camera) -> None:
        self._pacers[number] = Pacer(camera, self._may_rest)

    def remove(self, number: int) -> None:
        del self._pacers[number]

    def configure(self, cameras: Mapping[int, Camera]) -> None:
        """From now on pace these cameras, and no others."""
        self._held = {number: frames for number, frames in self._held.items() if number in cameras}
        self._newest = {number: self._newest[number] for number in self._held}
        self._pacers = {number: pacer for number, pacer in self._pacers.items() if number in cameras}
        for number, camera in cameras.items():
            if number not in self._pacers or needs_new_tracks(self._pacers[number].camera, camera):
                self.add(number, camera)

    def pace(self, batch: Batch) -> Batch:
        """The same frames with their roles."""
        return {number: self._paced(self._pacers[number], frames) for number, frames in batch.items()}

    def hold(self, batch: Batch) -> None:
        """Live: give these frames their roles, and keep them for `release`."""
        for number, frames in batch.items():
            held = self._held.setdefault(number, [])
            held += self._paced(self._pacers[number], frames, may_renew=False)
            self._newest[number] = frames[-1]

    def release(self, wanted: Collection[int] | None, stepped: bool) -> Batch:
        """The held frames of the cameras that are not quiet, and of those `wanted`. None wants them all.

        With `stepped`, it also gives those of a quiet camera that has a picture to look at.
        """

        def goes(number: int, frames: list[Frame]) -> bool:
            urgent = self._keep_pixels or not self._pacers[number].quiet
            return wanted is None or number in wanted or urgent or (stepped and any(one.stepped for one in frames))

        return {number: self._release(number) for number, frames in list(self._held.items()) if goes(number, frames)}

    def _release(self, number: int) -> list[Frame]:
        frames, newest = self._held.pop(number), self._newest.pop(number)
        # Looks are cut from a tick's last frame, so what follows a main stream's lone picture waits for the next tick.
        end = next((place + 1 for place, frame in enumerate(frames) if frame.fleeting), len(frames))
        if frames[end:]:
            self._held[number], self._newest[number] = frames[end:], newest
        elif self._pacers[number].renews():
            frames[-1] = with_role(newest, "kept")
        return frames[:end]

    def _paced(self, pacer: Pacer, frames: list[Frame], may_renew: bool = True) -> list[Frame]:
        paced, any_due = [], False
        for frame in frames:
            # A tick's looks are cut from its last frame.
            due = pacer.due(frame) or (any_due and frame is frames[-1])
            any_due |= due
            role = pacer.role(frame, may_renew and frame is frames[-1]) if due else "between"
            paced.append(with_role(frame, role, self._keep_pixels))
        return paced


def with_role(frame: Frame, role: Role, keep_pixels: bool = False) -> Frame:
    """The frame in this role, without its picture if the role does not need it."""
    if role == frame.role:
        return frame
    if keep_pixels or role in ("stepped", "kept"):
        return replace(frame, role=role)
    return replace(frame, role=role, planes=NO_PLANES, periphery=None)
