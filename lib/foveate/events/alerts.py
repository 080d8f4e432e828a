"""Decides when one rule raises an alert on one camera."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from foveate.settings import Rule


@dataclass(slots=True)
class Alarm:
    """An object raises one alert for each stay or crossing. One that is still there after a pause raises it then."""

    last_s: float | None = None
    """When it last raised one. Unlike a stay, a pause runs on through an outage."""
    raised: dict[int, float] = field(default_factory=dict)
    """By track id: the start of each ongoing stay that has already raised its alert."""

    def due(self, rule: Rule, stays: Mapping[int, tuple[float, float]]) -> dict[int, float]:
        """The dwell of each stay that has reached `min_stay` with no alert yet. `stays` has their spans."""
        self.raised = {n: began_s for n, began_s in self.raised.items() if n in stays and stays[n][0] == began_s}
        dwells_s = {n: round(until_s - began_s, 3) for n, (began_s, until_s) in stays.items() if n not in self.raised}
        return {n: dwell_s for n, dwell_s in dwells_s.items() if dwell_s >= rule.min_stay}

    def fires(self, rule: Rule, real_s: float) -> bool:
        """Whether an alert may be raised now. If so, a new pause begins."""
        if self.last_s is not None and round(real_s - self.last_s, 6) < rule.pause:
            return False
        self.last_s = real_s
        return True
