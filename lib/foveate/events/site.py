"""One camera's zones, lines and alert rules, which turn its tracks into `enter`, `leave`, `cross` and `alert`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from foveate.boxes import Array
from foveate.events.alerts import Alarm
from foveate.events.clock import Clock
from foveate.events.crossings import Line
from foveate.events.pictures import ALERT, Shot, shot_of
from foveate.events.positions import Change, Positions, Trail, feet_of
from foveate.events.visits import Visit
from foveate.events.zones import Zone
from foveate.frame import Frame
from foveate.optics.view import Lens
from foveate.report import Event
from foveate.settings import Camera, Rule
from foveate.tracking.tracks import IN_VIEW

HIDDEN, PRESENT = 0.5, 0.5
"""A lost track is in its zone now only if this share of it is covered, and it is this likely to be there."""


@dataclass(frozen=True, slots=True)
class Occasion:
    """What the events of one moment are made from, apart from the site's own state."""

    camera: Camera
    clock: Clock
    visits: Mapping[int, Visit]
    """By track id."""
    origin: str | None = None
    photo: bool = False

    def counts(self, track_id: int) -> bool:
        """Whether zones and lines heed this track."""
        visit = self.visits.get(track_id)
        return bool(visit and visit.confirmed and not visit.ignored and (self.camera.riders or not visit.rides))

    def concerns(self, rule: Rule, track_id: int) -> bool:
        """Whether this track can raise the rule's alert now. One that can't yet may do so later in its stay."""
        visit = self.visits[track_id]
        if visit.ignored or (rule.moving and visit.still) or (visit.rides and not rule.riders):
            return False
        wanted = not rule.classes or visit.class_name in rule.classes
        return wanted and rule.is_on(self.clock.stamp.get("utc"), self.camera.time_zone)

    def rules_on(self, line: str, direction: str) -> dict[str, Rule]:
        rules = self.camera.alerts.items()
        return {name: rule for name, rule in rules if rule.line == line and rule.direction in (None, direction)}


@dataclass(slots=True)
class Site:
    zones: dict[str, Zone] = field(default_factory=dict)
    lines: dict[str, Line] = field(default_factory=dict)
    alarms: dict[str, Alarm] = field(default_factory=dict)
    """By rule. One whose rule changes keeps its pause, and repeats no alert."""
    trails: dict[int, Trail] = field(default_factory=dict)
    """By track id."""
    present: dict[str, list[int]] = field(default_factory=dict)
    """By zone: the tracks that are in it now. A stay lasts longer, in case its object comes back."""

    def configure(self, at: Occasion) -> list[Event]:
        """Takes new zones, lines and rules. Those that have not changed go on; stays in other zones are cut off."""
        camera = at.camera
        zones = {name: zone for name, zone in self.zones.items() if camera.zones.get(name) == zone.corners}
        lines = {name: line for name, line in self.lines.items() if camera.lines.get(name) == line.points}
        self.alarms = {name: self.alarms.get(name) or Alarm() for name in camera.alerts}
        events = self._end(self.zones.keys() - zones, self.lines.keys() - lines, at)
        self.zones = {name: zones.get(name) or Zone(corners) for name, corners in camera.zones.items()}
        self.lines = {name: lines.get(name) or Line(points) for name, points in camera.lines.items()}
        self.present = {name: self.present.get(name, []) for name in self.zones}
        return events

    def update(self, tracks: Array, frame: Frame, lens: Lens, at: Occasion) -> list[Event]:
        """Returns the events of one frame. `tracks` is the tracker's table."""
        if not (self.zones or self.lines or self.alarms) or not (len(tracks) or self.trails):
            self.trails.clear()
            return []

        def shoot(track_id: int) -> Shot:
            return shot_of(frame, lens, np.array(self.trails[track_id].box), ALERT)

        def shoot_for_rules(line: str, track_id: int, direction: str) -> Shot | None:
            return shoot(track_id) if at.rules_on(line, direction) else None

        now = Positions.of(tracks, self.trails, at.clock.watched_s, frame.size, lens.wrap, frame.index)
        counted, events = set(filter(at.counts, now.confirmed)), []
        for name, line in self.lines.items():
            events += self._crossed(name, line.update(now, partial(shoot_for_rules, name)), at)
        hiding = (tracks["hidden"] > HIDDEN) & (tracks["presence"] > PRESENT)
        believed = tracks[(tracks["shown"] | hiding) & (tracks["in_view"] > IN_VIEW)]
        for name, zone in self.zones.items():
            events += [self._event(change, at, zone=name) for change in zone.update(now, counted)]
            inside = believed["id"][zone.holds(feet_of(believed, frame.size, lens.wrap))].tolist()
            self.present[name] = [n for n in inside if n in counted and n in zone.stays and zone.stays[n].announced]
        for name, rule in at.camera.alerts.items():
            if rule.line is None and not rule.is_about_camera:
                events += self._stayed(name, rule, now, shoot, at)
        self.trails = {track_id: trail for track_id, trail in self.trails.items() if track_id in now.alive}
        return events

    def close(self, at: Occasion) -> list[Event]:
        """Returns the last events of every track."""
        events = self._end(self.zones, self.lines, at)
        self.trails.clear()
        return events

    def occupancy(self, visits: Mapping[int, Visit]) -> dict[str, dict[str, int]]:
        """How many objects of each class are in each zone now."""
        return {name: dict(Counter(visits[n].told_as or "" for n in ids)) for name, ids in self.present.items()}

    def _crossed(self, line: str, track_ids: Iterable[int], at: Occasion) -> list[Event]:
        events = []
        for track_id, crossing in self.lines[line].take(track_ids).items():
            if not at.counts(track_id):
                continue
            place = {"line": line, "direction": crossing.direction}
            if named := at.camera.directions.get(line, {}).get(crossing.direction):
                place["direction_name"] = named
            events.append(self._event((track_id, {"event": "cross"}), at, **place))
            for name, rule in at.rules_on(line, crossing.direction).items():
                if at.concerns(rule, track_id) and self.alarms.setdefault(name, Alarm()).fires(rule, at.clock.real_s):
                    late_s = at.clock.watched_s - crossing.since_s
                    events.append(self._alert(name, track_id, place, crossing.shot, at, late_s))
        return events

    def _stayed(self, name: str, rule: Rule, now: Positions, shoot: Callable[[int], Shot], at: Occasion) -> list[Event]:
        """The alerts of a rule on a zone or on the whole view. The object must be in sight, for its picture."""
        if rule.zone is None:
            stays = {n: (trail.first_s, now.time_s) for n, trail in sorted(self.trails.items()) if n in now.confirmed}
        else:
            stays = {n: (s.entered_s, s.inside_s) for n, s in self.zones[rule.zone].stays.items() if s.announced}
        alarm, place, events = self.alarms[name], {} if rule.zone is None else {"zone": rule.zone}, []
        for n, dwell_s in alarm.due(rule, stays).items():
            in_sight = n in now.rows and n in at.visits and not at.visits[n].missing
            if in_sight and at.concerns(rule, n) and alarm.fires(rule, at.clock.real_s):
                alarm.raised[n] = stays[n][0]
                events.append(self._alert(name, n, place | {"dwell": dwell_s}, shoot(n), at))
        return events

    def _alert(
        self, name: str, track_id: int, place: dict[str, Any], shot: Shot | None, at: Occasion, late_s: float = 0.0
    ) -> Event:
        """`late_s` is the time since what it is about."""
        rule, time_s = at.camera.alerts[name], at.clock.stamp["time"]
        fields = self._event((track_id, {"event": "alert", "rule": name}), at, **place).fields
        fields |= {"score": round(self.trails[track_id].score, 4)} | ({"origin": at.origin} if at.origin else {})
        span_s = max(time_s - late_s - rule.clip_before, 0), time_s + rule.clip_after
        return Event(fields, shot.jpegs if shot else {}, span_s if rule.clip and not at.photo else None)

    def _end(self, zones: Iterable[str], lines: Iterable[str], at: Occasion) -> list[Event]:
        events = [event for name in sorted(lines) for event in self._crossed(name, self.lines[name].pending, at)]
        for name in sorted(zones):
            zone, self.present[name] = self.zones[name], []
            cut_off = {} if at.photo else {"cut_off": True}
            events += [self._event(change, at, zone=name, **cut_off) for change in zone.end(zone.stays)]
        return events

    def _event(self, change: Change, at: Occasion, **place: Any) -> Event:
        track_id, own = change
        trail, visit = self.trails[track_id], at.visits[track_id]
        subject = {"id": track_id, **visit.description, "frame": trail.frame, "box": list(trail.box)}
        unseen = {"cut_off": True} if own["event"] == "leave" and visit.missing else {}
        return Event({"event": own["event"], **at.clock.stamp, **subject, **place, **own, **unseen})
