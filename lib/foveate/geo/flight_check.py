"""Checks a video's poses against the movement of its picture, which the cues have measured already."""

from dataclasses import dataclass, replace

import numpy as np

from foveate.boxes import Array, chained
from foveate.frame import Frame
from foveate.geo.agreement import TURNS_DEG, Fit, Shot, fit_of, is_complete, turned, unsure
from foveate.optics.flat import Flat
from foveate.pose import Pose
from foveate.saliency.cues import Cues
from foveate.settings import Camera

BASE_SHARE = 1 / 3
"""Two frames are compared once the ground has moved by this share of the picture's shorter side."""
LEAST_S, LONGEST_S = 0.5, 30.0
"""The time between them. Less is a quick pan, which poses lag. Over more, the picture's measured movement drifts."""
UNMEASURED_S = 0.3
"""A picture that seems still for this long may show water or snow, whose movement can't be measured."""
_POINTS = np.stack(np.meshgrid(*[np.linspace(-0.25, 0.25, 3)] * 2), -1).reshape(-1, 2)
"""The shared points, around the middle of the two views, in shorter sides. The measured movement is truest there."""


@dataclass(slots=True)
class Verdict:
    """What the last comparison found. It is kept through a restart."""

    misfit_m: float = 0.0
    turn_deg: int = 0
    """The turn of the picture that explains the misfit, if that is certain."""
    origin: str | None = None
    """The file in which that turn was found."""


class FlightCheck:
    """One contradiction widens the error. A second in a row is warned of, and corrects a turn that both show."""

    def __init__(self, camera: Camera, verdict: Verdict) -> None:
        self._camera, self._verdict = camera, verdict
        self._anchor: tuple[Pose, float] | None = None
        self._shift: Array | None = None
        self._moved_s, self._turns_deg = 0.0, set[int]()
        self._told: set[str] = set()
        self._warnings: list[str] = []

    def checked(self, frame: Frame, cues: Cues | None) -> Frame:
        """The frame. Where the pictures contradict its pose, that is corrected, or else gets a wider error."""
        pose, verdict, camera = frame.pose, self._verdict, self._camera
        if pose is None or camera.pose or frame.photo or (camera.lens or frame.lens) != "flat":
            self._anchor = None
            return frame
        if frame.origin != verdict.origin:
            verdict.turn_deg, verdict.origin, self._turns_deg, self._anchor = 0, frame.origin, set(), None
        if cues is not None and (fit := self._follow(frame, pose, cues)):
            self._judge(fit)
        if not verdict.misfit_m:
            return frame
        return replace(
            frame, pose=turned(pose, verdict.turn_deg) if verdict.turn_deg else unsure(pose, verdict.misfit_m)
        )

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _follow(self, frame: Frame, pose: Pose, cues: Cues) -> Fit | None:
        """Add this frame's movement, and compare it with the anchor if it has come far enough."""
        if not is_complete(pose) or pose.yaw_error_deg >= 180:  # Its error allows for any heading already.
            self._anchor = None
            return None
        fit, now_s = None, frame.time_s
        self._moved_s = self._moved_s if cues.shift is None else now_s
        if self._anchor and not cues.new_view and now_s - self._moved_s <= UNMEASURED_S:
            (earlier, then_s), self._shift = self._anchor, chained(self._shift, cues.shift)
            if self._shift is None:
                return None
            middle, side = np.divide(frame.size, 2), min(frame.size)
            moved = self._shift[:, :2] @ middle + self._shift[:, 2] - middle
            if np.hypot(*moved) < BASE_SHARE * side and now_s - then_s < LONGEST_S:
                return None
            if LEAST_S <= now_s - then_s < LONGEST_S:
                before, lens = middle - moved / 2 + side * _POINTS, Flat(frame)
                ours = Shot(pose, frame.size, lens, before @ self._shift[:, :2].T + self._shift[:, 2])
                pairs = zip(TURNS_DEG, TURNS_DEG, strict=True)
                fit = fit_of(ours, Shot(earlier, frame.size, lens, before), pairs, self._camera.terrain_error_m)
        self._anchor, self._shift, self._moved_s = (pose, now_s), None, now_s
        return fit

    def _judge(self, fit: Fit) -> None:
        verdict = self._verdict
        if verdict.turn_deg and verdict.turn_deg in fit.turns_deg:
            return
        again, shown_deg = bool(verdict.misfit_m and fit.misfit_m), self._turns_deg & fit.turns_deg
        verdict.misfit_m, verdict.turn_deg, self._turns_deg = fit.misfit_m, 0, fit.turns_deg
        if again and len(shown_deg) == 1:
            [verdict.turn_deg] = shown_deg
            self._tell(f"its picture is turned by {verdict.turn_deg}° from its telemetry: that is now allowed for")
        elif again:
            self._tell(
                "its heading, height or field of view does not fit the way that its picture moves, so its finds' "
                "positions are unsure: check the compass, `hfov` and `terrain`"
            )

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._warnings.append(message)
