"""The totals of a run so far: what summary.json, the metrics and the live page show."""

import time
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from typing import Any

import orjson

from foveate.engine.overload import is_overloaded
from foveate.report import CameraStatus, Report, utc_text
from foveate.settings import Settings
from foveate.sinks.sink import KEPT_WARNINGS, Troubles, to_json
from foveate.sources.address import printable
from foveate.sources.wallclock import local_text
from foveate.store.database import VERSION
from foveate.store.totals import DIRECTIONS, Totals
from foveate.store.watched import Progress

ENDED = "done", "failed"
SUMMED = "seconds", "frames", "dropped", "slicing_calls", "detector_calls", "detector_seconds"
SUMMED_BY_CAMERA = "frames", "dropped", "looks", "calls", "slicing_calls", "source_frames", "decoded_frames"


@dataclass(frozen=True)
class Job:
    """What a run of files was asked to read."""

    frames: dict[str, int | None]
    """About how many each camera has, where that is known."""
    fingerprint: str | None = None
    """The same for runs of the same files with the same settings. A run without one is never resumed."""
    asked_utc: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    """The Unix times between which each camera is to be read, where its files are dated."""


class Summary:
    def __init__(self, settings: Settings, live: bool, troubles: Troubles, job: Job | None = None) -> None:
        self._settings, self._live, self._troubles, self._job = settings, live, troubles, job
        self._sources = {name: camera.source for name, camera in settings.cameras.items()}
        self._totals: Totals | None = None
        self._progress: Progress | None = None
        self._started, self._started_s = utc_text(time.time()), time.monotonic()
        self._resumed: str | None = None
        self._last = Report(cameras={name: CameraStatus() for name in settings.cameras})
        self._warnings: list[str] = []
        self._closed = False

    def follow(self, totals: Totals, progress: Progress) -> None:
        self._totals, self._progress = totals, progress

    def resume(self, stored: dict[str, Any]) -> Report:
        """Goes on from the summary of a stopped run. Returns its totals, as a report in which no camera has ended."""
        self._started, self._resumed = stored["started"], self._started
        self._started_s -= stored["seconds"]
        self._warnings = [] if self._live else stored["warnings"]
        self._sources = {name: camera["source"] for name, camera in stored["cameras"].items()} | self._sources
        numbers, cameras = self._totals.numbers if self._totals else {}, dict(self._last.cameras)
        for name, camera in stored["cameras"].items():
            status = CameraStatus(
                **{each.name: camera[each.name] for each in fields(CameraStatus) if each.name in camera}
            )
            # After a kill, a site's summary may be older than its events.
            found = {count.class_name: n for count, n in numbers.items() if n and count[:2] == (name, "found")}
            cameras[name] = replace(status, reason=None, found=found, zones={}, unusable=None)
            cameras[name].state = "connecting" if name in self._settings.cameras else "removed"
            if self._live:
                cameras[name].time_s = cameras[name].longest_unexamined_s = 0.0
        self._last = Report(
            cameras=cameras, **{k: stored[k] for k in ("detector_calls", "detector_seconds", "provider")}
        )
        return self._last

    def write(self, report: Report) -> None:
        if report.settings:
            self._sources = self._sources | {name: camera.source for name, camera in report.settings.cameras.items()}
            self._settings = report.settings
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
            camera["since"] = {kind: {} for kind in (*DIRECTIONS, "alerts")}
            found.update(camera["found"])
            if self._job and (asked := self._job.asked_utc.get(name)):
                camera["asked_utc"] = asked
        if self._totals:
            _add_totals(cameras, self._totals)
        unread = [self._unread(name) for name, own in cameras.items() if self._job and own["state"] not in ENDED]
        sums = {key: sum(camera[key] for camera in cameras.values()) for key in ("frames", "dropped", "slicing_calls")}
        limits = settings.outputs.model_dump(include={"keep_days", "keep_gb"}, exclude_none=True)
        return {
            "version": VERSION,
            "finished": self._closed and not unread,
            "closed": self._closed,
            "unread": unread,
            "fingerprint": self._job and self._job.fingerprint,
            "live": self._live,
            "started": self._started,
            "resumed": self._resumed,
            "seconds": round(time.monotonic() - self._started_s, 3),
            "model": printable(settings.model),
            "policy": settings.policy,
            "budget": settings.budget,
            "provider": last.provider,
            **sums,
            "overloaded": self._live and is_overloaded(sums["frames"], sums["dropped"]),
            "detector_calls": last.detector_calls,
            "detector_seconds": last.detector_seconds,
            "found": dict(found),
            "restarts": restarts,
            "retention": limits if self._live else {},
            "warnings": self._warnings + list(dict.fromkeys(list(self._troubles.told))),
            "cameras": cameras,
        }

    def _unread(self, name: str) -> str:
        """A sentence on what is left of one camera's files."""
        total = self._job and self._job.frames.get(name)
        if not self._progress or (last := self._progress.last.get(name)) is None:
            return f"{name} was not read at all" + (f": about {total:,} frames." if total else ".")
        left = (total or 0) - (last.to_frame + 1 - self._progress.first[name].from_frame)
        zone = self._settings.cameras[name].time_zone
        where = (
            local_text(last.to_utc, zone) if last.to_utc else str(timedelta(seconds=int(last.to_s - last.origin_start)))
        )
        where += f", in {last.origin}" if last.origin else ""
        count = f": about {left:,} of its {total:,} frames" if left > 0 else ""
        return f"{name} was not read after {where}{count}."


def _add_totals(cameras: dict[str, Any], totals: Totals) -> None:
    for name, kind, place in totals.places():
        if name in cameras:
            cameras[name]["since"][kind][place] = totals.since((name, kind, place))
    for (name, kind, place, class_name, direction), total in totals.numbers.copy().items():
        if not total or name not in cameras:
            continue
        if kind == "alerts":
            cameras[name]["alerts"][place] = total
        elif kind in DIRECTIONS:
            classes = cameras[name]["counts"][kind].setdefault(place, {})
            classes.setdefault(class_name, dict.fromkeys(DIRECTIONS[kind], 0))[direction] = total


def summary_text(summary: dict[str, Any]) -> bytes:
    """summary.json."""
    return to_json(summary, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def combined(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """One summary for a page that shows several runs, oldest first. It has the settings of the last."""
    if len(summaries) == 1:
        return summaries[0]
    cameras: dict[str, Any] = {}
    for name, own in (each for summary in summaries for each in summary["cameras"].items()):
        before = cameras.get(name, {})
        sums = {key: before.get(key, 0) + own.get(key, 0) for key in SUMMED_BY_CAMERA}
        worst = {key: max(before.get(key, 0), own.get(key, 0)) for key in ("missed_share", "longest_unexamined_s")}
        worst["missed_causes"] = max(own, before, key=lambda each: each.get("missed_share", 0)).get("missed_causes", {})
        cameras[name] = own | sums | worst | {"found": dict(Counter(before.get("found")) + Counter(own["found"]))}
    of_files = [summary for summary in summaries if not summary["live"]]
    return {
        **summaries[-1],
        **{key: sum(summary.get(key, 0) for summary in summaries) for key in SUMMED},
        "started": summaries[0]["started"],
        "overloaded": any(summary.get("overloaded") for summary in summaries),
        "live": len(of_files) < len(summaries),
        "finished": all(summary["finished"] for summary in (*of_files, summaries[-1])),
        "unread": [sentence for summary in of_files for sentence in summary.get("unread", ())],
        "warnings": list(
            dict.fromkeys(text for each in (*of_files, summaries[-1]) for text in each.get("warnings", ()))
        ),
        "found": dict(sum((Counter(camera["found"]) for camera in cameras.values()), Counter())),
        "cameras": cameras,
    }
