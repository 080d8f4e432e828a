"""What a run shows in the terminal: progress, warnings as they come, and a closing summary."""

import time
from typing import Any, Self

import rich.console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

from foveate.cli.progress import Pace
from foveate.pipeline.session import Session
from foveate.report import Report
from foveate.settings import Camera
from foveate.sources.address import printable
from foveate.sources.stream import push_addresses
from foveate.store.folder import GROUND, REPORT
from foveate.store.totals import DIRECTIONS
from foveate.store.unexamined import budget_was_spent, unexamined

LOG_EVERY_S = 30.0
"""Without a terminal, a line of progress is printed this often."""
MOST_COUNT_LINES = 20


class Console:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._errors = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self._progress = Progress(
            *columns,
            TimeElapsedColumn(),
            console=self._errors,
            transient=True,
            refresh_per_second=4,
            disable=not self._errors.is_terminal,
        )
        self._starting = "Starting Ray and the detector" if session.plan.on_ray else "Starting the detector"
        self._task = self._progress.add_task(self._starting, total=session.plan.frames)
        self._pace, self._logged_at = Pace(session.plan.frames), -LOG_EVERY_S
        self._files = {
            name for name, source in zip(session.plan.names, session.plan.sources, strict=True) if not source.live
        }
        known = session.publisher.earlier.totals.cameras if session.publisher.earlier else {}
        self._states: dict[str, str] = {name: camera.state for name, camera in known.items()}

    def __enter__(self) -> Self:
        plan = self._session.plan
        advice = plan.model.advice(plan.device)
        for notice in *map(printable, plan.notices), *advice, *self._session.publisher.new_notices():
            self._errors.print(notice)
        for name, camera, source in zip(plan.names, plan.cameras, plan.sources, strict=True):
            for address in push_addresses(camera) if source.live else ():
                self._errors.print(f"{name}: waiting for a push to {address}")
        if self._progress.disable:
            self._errors.print(f"{self._starting}...")
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()
        self._warn()  # Closing the outputs may have added warnings.

    def show(self, report: Report) -> None:
        for notice in self._session.publisher.new_notices():
            self._errors.print(notice)
        self._warn(*report.warnings)
        for name, camera in report.cameras.items():
            state = camera.state + (f": {camera.reason}" if camera.reason else "")
            if state != self._states.get(name, "connecting") and (name not in self._files or camera.state == "failed"):
                self._states[name] = state
                self._errors.print(f"{name} {state}" if name in self._files else f"{name} is {state}")
        frames = sum(own.source_frames if name in self._files else own.frames for name, own in report.cameras.items())
        found = sum(sum(camera.found.values()) for camera in report.cameras.values())
        text = f"{self._pace.describe(frames, time.monotonic())}; {report.detector_calls:,} calls, {found:,} found"
        self._progress.update(self._task, completed=frames, description=text)
        if self._progress.disable and time.monotonic() - self._logged_at > LOG_EVERY_S:
            self._logged_at = time.monotonic()
            self._errors.print(f"Running: {text}")

    def sum_up(self) -> None:
        summary, plan = self._session.summary, self._session.plan
        # In a quiet stretch, a place that is due waits for the next key frame.
        revisits = {name: own.revisit + (own.min_stay or 0) for name, own in zip(plan.names, plan.cameras, strict=True)}
        skims = any(camera.min_stay for camera in plan.cameras)
        missed = unexamined(summary, mapped := (self._session.publisher.folder / GROUND).exists())
        lines = stopped_lines(summary) + missed.warnings + summary_lines(summary, revisits, skims)
        counts = count_lines(summary, dict(zip(plan.names, plan.cameras, strict=True)))
        for line in lines + counts + missed.notes + self._session.publisher.search_progress():
            print(line)
        if summary["live"] and summary["resumed"]:
            print(f"These totals count since {summary['started']}, or since a zone or line was last moved.")
        if mapped:
            print("`Found` counts tracks. The report and the map files merge the tracks of one object into one find.")
        for failure in self._session.failures():
            print(f"Failed: {failure}")
        folder = self._session.publisher.folder
        advice = f"open {REPORT}" if (folder / REPORT).exists() else "no report was written: `foveate review` makes one"
        print(f"Results: {folder} ({advice})")
        if (history := self._session.publisher.history) != folder:
            print(f"With the earlier runs: {history / REPORT}")

    def _warn(self, *texts: str) -> None:
        for text in (*texts, *self._session.publisher.problems()):
            self._errors.print(f"Warning: {text}")


def stopped_lines(summary: dict[str, Any]) -> list[str]:
    """Returns the lines that say what a stopped run of files did not read."""
    if summary["finished"]:
        return []
    advice = " Run the same command again to go on." if summary["fingerprint"] else ""
    return [f"Stopped before the end.{advice}", *summary["unread"]]


def count_lines(summary: dict[str, Any], settings: dict[str, Camera]) -> list[str]:
    """Returns a line with the totals of each zone, line and rule that counted anything, for all classes together."""
    lines = []
    for name, camera in summary["cameras"].items():
        for kind, places in camera["counts"].items():
            for place, classes in places.items():
                named: dict[Any, str] = settings[name].directions.get(place, {}) if name in settings else {}
                sums = {named.get(way, way): sum(own[way] for own in classes.values()) for way in DIRECTIONS[kind]}
                totals = (f"{total:,} {way}" for way, total in sums.items())
                lines.append(f"{name}, {kind.removesuffix('s')} {place}: {', '.join(totals)}.")
        lines += [f"{name}, rule {rule}: {n:,} alert{'s' * (n != 1)}." for rule, n in camera["alerts"].items()]
    return lines if len(lines) <= MOST_COUNT_LINES else [*lines[:MOST_COUNT_LINES], "The report has the other counts."]


def summary_lines(summary: dict[str, Any], revisit_s: dict[str, float], skims: bool = False) -> list[str]:
    """Returns the closing lines of a run. `revisit_s` is by camera, and `skims` says that one has `min_stay`."""
    lines, cameras, spent = [], summary["cameras"], budget_was_spent(summary)
    stream_s = max(camera["time_s"] for camera in cameras.values())
    late = [
        f"{c['longest_unexamined_s']:.0f} s on {n}"
        for n, c in cameras.items()
        if n in revisit_s and c["longest_unexamined_s"] > revisit_s[n] + 1
    ]
    if late:
        cause = "The budget could not pay for" if spent else "The detector could not keep up with"
        lines.append(f"{cause} `revisit`. The longest that a place waited: {', '.join(late)}.")
    found = ", ".join(
        f"{count:,} {name}" for name, count in sorted(summary["found"].items(), key=lambda item: -item[1])
    )
    dropped = f" ({summary['dropped']:,} dropped)" if summary["dropped"] else ""
    calls, slicing = summary["detector_calls"], summary["slicing_calls"]
    if summary["budget"] and summary["budget"] * (stream_s + 1) < 1 and not calls:
        return [
            *lines,
            f"Nothing was looked for: a budget of {summary['budget']:g} paid for no call in so short a run.",
        ]
    lines.append(f"Found {found or 'nothing'} in {summary['frames']:,} frames{dropped}, in {summary['seconds']:.1f} s.")
    decoded, passed = (sum(camera[key] for camera in cameras.values()) for key in ("decoded_frames", "source_frames"))
    if skims or (decoded < passed and not summary["live"]):
        lines.append(f"Decoded {decoded / max(passed, 1):.1%} of {passed:,} frames.")
    saving = f", {slicing / calls:.0f}× as many" if slicing >= 2 * calls > 0 else ""
    versus = f"Slicing every frame takes {slicing:,}{saving}."
    if summary.get("overloaded"):
        share = summary["dropped"] / (summary["dropped"] + summary["frames"])
        versus = f"The machine was overloaded: {share:.0%} of the frames were dropped, so objects may have been missed."
    if summary["provider"]:
        lines.append(f"Detector calls: {calls:,} on {summary['provider']}. {versus}")
    return lines
