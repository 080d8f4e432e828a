"""The rules that are about a camera itself: it has been down, or has shown nothing, for too long."""

from dataclasses import dataclass, field
from typing import Any

from foveate.report import CameraStatus
from foveate.settings import Rule

CLEAR_S = 5.0
"""A camera must be well for this long before its fault is over, so that one that flickers raises one alert."""
_NO_FAULT = None, "too far"
"""The values of `unusable` that say nothing against the camera."""


@dataclass(slots=True)
class Health:
    """One camera's. Its `time` stands still while it is down, so only that is measured on the machine's clock."""

    since_s: dict[str, float] = field(default_factory=dict)
    """For each of "down", "covered" and "well" that it is now: when that began."""
    lasted_s: dict[str, float] = field(default_factory=dict)
    reason: str | None = None

    def update(self, status: CameraStatus, machine_s: float) -> None:
        now_s = {}
        if status.state in ("down", "failed"):
            now_s, self.reason = {"down": machine_s}, status.reason
        elif status.state == "up":
            now_s, self.reason = {"well" if status.unusable in _NO_FAULT else "covered": status.time_s}, status.unusable
        self.since_s = {state: min(self.since_s.get(state, at_s), at_s) for state, at_s in now_s.items()}
        self.lasted_s = {state: round(at_s - self.since_s[state], 3) for state, at_s in now_s.items()}

    def fault(self, rule: Rule) -> dict[str, Any] | None:
        """The fields of the rule's alert, if the camera has been down or covered for as long as it allows."""
        for state, allowed_s in ("down", rule.down), ("covered", rule.covered):
            if allowed_s is not None and self.lasted_s.get(state, -1) >= allowed_s:
                return {"fault": state, "reason": self.reason, "duration": self.lasted_s[state]}
        return None

    def is_over(self, fault: str) -> bool:
        """A camera that comes back covered is no longer down."""
        return any(state not in (fault, "down") and lasted_s >= CLEAR_S for state, lasted_s in self.lasted_s.items())
