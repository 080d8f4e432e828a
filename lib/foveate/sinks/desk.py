"""The guard's desk: arming, acknowledging, and alerts about the cameras themselves.

Every change is an event, so it is stored, searched and sent like any other, and `Standing` follows from those.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import RLock
from typing import Any

from foveate.errors import UsageError
from foveate.events.faults import Health
from foveate.report import Event, Report, utc_text
from foveate.settings import Settings
from foveate.sinks.sink import Troubles
from foveate.store.standing import SITE, Fields, Standing, fault_key


class Desk:
    def __init__(self, settings: Settings, live: bool, standing: Standing, troubles: Troubles) -> None:
        self.standing, self._live, self._troubles = standing, live, troubles
        self.lock = RLock()
        """Held while a report is published. So any thread may switch and acknowledge, between two reports."""
        self.publish: Callable[[Report], None] | None = None
        """Set while the outputs are open."""
        self.on_switched: Callable[[], None] = lambda: None
        self._stamps: dict[str, Fields] = {}
        """Each camera's last record."""
        self._health: dict[str, Health] = defaultdict(Health)
        self._alerted_s: dict[str, float] = {}
        self._configure(settings)

    def switch(self, rule: str, armed: bool, by: str) -> None:
        """Arm or disarm a rule or the `SITE`. Each camera that it bears on gets an event. Raises UsageError."""
        with self.lock:
            if rule != SITE and rule not in self.rules:
                raise UsageError("there is no such rule")
            if armed == (rule not in self.standing.disarmed):
                return
            fields = {"event": "arm" if armed else "disarm", "by": by} | ({"rule": rule} if rule else {})
            cameras = [name for name, own in self._cameras.items() if rule == SITE or rule in own.alerts]
            self._raise(dict.fromkeys(cameras, fields))
        self.on_switched()

    def acknowledge(self, uid: str, earlier: bool, by: str) -> None:
        """Acknowledge an alert, and with `earlier` all before it. One that came meanwhile stays. Raises UsageError."""
        with self.lock:
            if uid not in (waiting := list(self.standing.waiting)):
                return
            by_camera = defaultdict(list)
            for each in waiting[: waiting.index(uid) + 1] if earlier else [uid]:
                by_camera[self.standing.waiting[each]["camera"]].append(each)
            self._raise({name: {"event": "acknowledge", "by": by, "alerts": own} for name, own in by_camera.items()})

    def screened(self, report: Report) -> Report:
        """The report with the cameras' own alerts, and without those of rules that have just been disarmed."""
        if report.settings:
            self._configure(report.settings)
        self._stamps |= {record["camera"]: record for record in report.batch.stamps}
        for name in [name for name in self._timed if name in self._stamps and "utc" not in self._stamps[name]]:
            self._timed.remove(name)
            self._troubles.tell(f"{name}: its footage has no date, so rules with `hours` or `days` are always on.")
        armed = [e for e in report.events if e.fields["event"] != "alert" or self.standing.is_armed(e.fields["rule"])]
        return replace(report, events=armed + list(self._fault_events(report)))

    def _configure(self, settings: Settings) -> None:
        self._cameras = cameras = settings.cameras
        own = [(name, title, rule) for name, camera in cameras.items() for title, rule in camera.alerts.items()]
        self.rules = list(dict.fromkeys(title for _, title, _ in own))
        self._about_cameras = [(name, title, rule) for name, title, rule in own if rule.is_about_camera]
        self._timed = {name for name, _, rule in own if rule.hours or rule.days}

    def _fault_events(self, report: Report) -> Iterator[Event]:
        for name, title, rule in self._about_cameras:
            if (status := report.cameras.get(name)) is None:
                continue
            health, key = self._health[name], fault_key(name, title)
            health.update(status, time.monotonic())
            if raised := self.standing.faults.get(key):
                if health.is_over(raised["fault"]):
                    yield Event({"event": "clear", **self._stamp(name), "rule": title, "fault": raised["fault"]})
            elif (fault := health.fault(rule)) and self.standing.is_armed(title):
                stamp, now_s = self._stamp(name), time.monotonic() if self._live else status.time_s
                paused = now_s - self._alerted_s.get(key, -math.inf) < rule.pause
                if not paused and rule.is_on(stamp.get("utc"), self._cameras[name].time_zone):
                    self._alerted_s[key] = now_s
                    yield Event({"event": "alert", "rule": title, **stamp, **fault})

    def _raise(self, by_camera: dict[str, dict[str, Any]]) -> None:
        if self.publish is None:
            raise UsageError("the run is starting or stopping")
        now = {"utc": utc_text(time.time())} if self._live else {}
        self.publish(Report(events=[Event(own | self._stamp(name) | now) for name, own in by_camera.items()]))

    def _stamp(self, camera: str) -> dict[str, Any]:
        last = self._stamps.get(camera, {})
        utc = utc_text(time.time()) if self._live else last.get("utc")
        return {"camera": camera, "time": last.get("time", 0.0)} | ({"utc": utc} if utc else {})
