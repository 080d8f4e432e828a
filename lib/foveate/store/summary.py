"""The totals of a run so far: what summary.json, the metrics and the live page show."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson

from foveate.report import CameraStatus, Record, Report, utc_text
from foveate.settings import Settings
from foveate.sinks.sink import KEPT_WARNINGS, Troubles, to_json
from foveate.sources.address import printable
from foveate.store.counts import DIRECTIONS, Count, counted
from foveate.store.earlier import Earlier, Job

VERSION = 1
ENDED = "done", "failed"


class Summary:
    def __init__(self, settings: Settings, live: bool, troubles: Troubles, job: Job | None = None) -> None:
        self._job = job
        self._first_frames: dict[str, int] = {}
        self._last_records: dict[str, Record] = {}
        self._settings, self._live, self._troubles = settings, live, troubles
        self._sources = {name: camera.source for name, camera in settings.cameras.items()}
        self._counts: Counter[Count] = Counter()
        self._alerts: Counter[tuple[str, str]] = Counter()
        self._started = utc_text(time.time())
        self._started_s = time.monotonic()
        self._last = Report(cameras={name: CameraStatus() for name in settings.cameras})
        self._warnings: list[str] = []
        self._closed = False

    def configure(self, settings: Settings) -> None:
        """Takes the settings of a reloaded config."""
        self._sources = self._sources | {name: camera.source for name, camera in settings.cameras.items()}
        self._settings = settings

    def resume(self, earlier: Earlier) -> None:
        """Go on from the summary of a stopped run."""
        self._started, self._warnings = earlier.summary["started"], earlier.summary["warnings"]
        self._last = earlier.totals()
        self._started_s -= earlier.summary["seconds"]
        self._note([*earlier.first.values(), *earlier.last.values()], earlier.events)

    def write(self, report: Report) -> None:
        self._note(report.records, (event.fields for event in report.events))
        if report.cameras:
            self._last = report
        if report.warnings:
            self._warnings = list(dict.fromkeys(self._warnings + report.warnings))[-KEPT_WARNINGS:]

    def close(self) -> None:
        self._closed = True

    def fields(self) -> dict[str, Any]:
        """A copy, which any thread may ask for."""
        settings, last = self._settings, self._last
        cameras, restarts = orjson.loads(to_json([last.cameras, last.restarts]))
        found: Counter[str] = Counter()
        for name, camera in cameras.items():
            camera["source"] = printable(self._sources[name])
            camera["counts"], camera["alerts"] = {kind: {} for kind in DIRECTIONS}, {}
            found.update(camera["found"])
        for (name, kind, place, class_name, direction), total in self._counts.copy().items():
            if name in cameras:
                classes = cameras[name]["counts"][kind].setdefault(place, {})
                classes.setdefault(class_name, dict.fromkeys(DIRECTIONS[kind], 0))[direction] = total
        for (name, rule), total in self._alerts.copy().items():
            if name in cameras:
                cameras[name]["alerts"][rule] = total
        unread = [self._unread(name) for name, own in cameras.items() if self._job and own["state"] not in ENDED]
        limits = settings.outputs.model_dump(include={"keep_days", "keep_gb"}, exclude_none=True)
        return {
            "version": VERSION,
            "finished": self._closed and not unread,
            "closed": self._closed,
            "unread": unread,
            "fingerprint": self._job and self._job.fingerprint,
            "live": self._live,
            "started": self._started,
            "seconds": round(time.monotonic() - self._started_s, 3),
            "model": printable(settings.model),
            "policy": settings.policy,
            "budget": settings.budget,
            "provider": last.provider,
            **{key: sum(camera[key] for camera in cameras.values()) for key in ("frames", "dropped", "slicing_calls")},
            "detector_calls": last.detector_calls,
            "detector_seconds": last.detector_seconds,
            "found": dict(found),
            "restarts": restarts,
            "retention": limits if self._live else {},
            "warnings": self._warnings + list(dict.fromkeys(list(self._troubles.told))),
            "cameras": cameras,
        }

    def json(self) -> bytes:
        return to_json(self.fields(), orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    def _note(self, records: list[Record], events: Iterable[dict[str, Any]]) -> None:
        for record in records:
            self._first_frames.setdefault(record["camera"], record["frame"])
            self._last_records[record["camera"]] = record
        for fields in events:
            if count := counted(fields):
                self._counts[count] += 1
            elif fields["event"] == "alert":
                self._alerts[fields["camera"], fields["rule"]] += 1

    def _unread(self, name: str) -> str:
        """A sentence on what is left of one camera's files."""
        total = self._job and self._job.frames.get(name)
        if (last := self._last_records.get(name)) is None:
            return f"{name} was not read at all" + (f": about {total:,} frames." if total else ".")
        left = (total or 0) - (last["frame"] + 1 - self._first_frames[name])
        where = f"{last['time']:.1f} s" + (f", in {last['origin']}" if "origin" in last else "")
        count = f": about {left:,} of its {total:,} frames" if left > 0 else ""
        return f"{name} was not read after {where}{count}."
