"""Decides when one rule raises an alert on one camera."""

import math
from collections.abc import Mapping

from foveate.events.positions import Change, Positions
from foveate.events.zones import Zone
from foveate.settings import Rule


class Alarm:
    """An object raises one alert for each stay or crossing. One that is still there after a pause raises it then."""

    def __init__(self, name: str, rule: Rule) -> None:
        self.name, self.rule = name, rule
        self._last_s = -math.inf
        self._raised: set[tuple[int, float]] = set()
        """The track id and start time of each ongoing stay that has already raised its alert."""

    def update(
        self,
        now: Positions,
        zones: Mapping[str, Zone],
        changes: list[Change],
        first_seen_s: Mapping[int, float],
        classes: Mapping[int, str],
    ) -> list[Change]:
        """Returns the `alert` events of one frame. `changes` are that frame's events of zones and lines."""
        alerts, rule = [], self.rule
        due = self._crossings(changes) if rule.line is not None else self._stays(now, zones, first_seen_s)
        for (track_id, began_s), fields in due.items():
            if now.time_s - self._last_s >= rule.pause and (not rule.classes or classes[track_id] in rule.classes):
                self._last_s = now.time_s
                self._raised |= {(track_id, began_s)} if rule.line is None else set()
                alerts.append((track_id, {"event": "alert", "rule": self.name, **fields}))
        return alerts

    def _crossings(self, changes: list[Change]) -> dict[tuple[int, float], dict[str, object]]:
        return {
            (track_id, 0): {"line": fields["line"], "direction": fields["direction"]}
            for track_id, fields in changes
            if fields.get("line") == self.rule.line and self.rule.direction in (None, fields["direction"])
        }

    def _stays(
        self, now: Positions, zones: Mapping[str, Zone], first_seen_s: Mapping[int, float]
    ) -> dict[tuple[int, float], dict[str, object]]:
        """The stays that have reached `min_stay` with no alert yet. The object must be visible, for its picture."""
        if (zone := self.rule.zone) is None:
            stays = {(n, first_seen_s[n]): now.time_s for n in sorted(now.confirmed) if n in first_seen_s}
        else:
            stays = {(n, stay.entered_s): stay.inside_s for n, stay in zones[zone].stays.items() if stay.entered_as}
        self._raised &= stays.keys()
        place, shown = {} if zone is None else {"zone": zone}, set(now.ids)
        return {
            (track_id, began_s): place | {"dwell": dwell_s}
            for (track_id, began_s), until_s in stays.items()
            if (track_id, began_s) not in self._raised
            and track_id in shown
            and (dwell_s := round(until_s - began_s, 3)) >= self.rule.min_stay
        }
