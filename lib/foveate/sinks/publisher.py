"""Everything downstream of the graph: each report goes to the run folder and to the sinks that are configured."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from foveate.errors import UsageError
from foveate.pages.previews import Wish
from foveate.report import Event, Report
from foveate.settings import Settings
from foveate.sinks.sink import Run, Sink, Troubles
from foveate.store import folder as disk
from foveate.store.earlier import Job, take_over
from foveate.store.recovery import LOCK, end_open_visits, running_lock
from foveate.store.results import Results
from foveate.store.retention import Retention
from foveate.store.summary import Summary
from foveate.store.writer import Store

SINKS: dict[str, Callable[[Run], Sink]] = {
    "serve": lambda run: resolve_name("foveate.pages.live:LivePage")(run),
    "outputs.zmq": lambda run: resolve_name("foveate.sinks.zeromq:ZmqSink")(run.settings.outputs.zmq),
    "outputs.cot": lambda run: resolve_name("foveate.sinks.cot:CotSink")(run.settings.outputs.cot, run.troubles),
    "outputs.mqtt": lambda run: resolve_name("foveate.sinks.mqtt:MqttSink")(run),
    "outputs.webhook": lambda run: resolve_name("foveate.sinks.webhook:WebhookSink")(run),
}
"""The setting that asks for a sink, and what makes it; only then is its library imported. Those that may find
their port in use come first, so that a second copy of a service ends before it has told the broker anything."""


class Publisher:
    def __init__(self, settings: Settings, live: bool = False, job: Job | None = None) -> None:
        """Open every output, or raise UsageError and leave nothing behind. A `live` run never waits for one.

        If a run of the same `job` was stopped, its folder is continued, and `earlier` has its state.
        """
        self._troubles = Troubles()
        self._summary = Summary(settings, live, self._troubles, job)
        self._run = Run(settings, self._summary.fields, self._troubles)
        self.notices = self._run.notices
        if settings.outputs.home_assistant and not settings.outputs.mqtt:
            raise UsageError("outputs.home_assistant needs the broker that Home Assistant uses: set outputs.mqtt.")
        with ExitStack() as opened:
            self._sinks: dict[str, Sink] = {
                setting: opened.enter_context(closing(make(self._run)))
                for setting, make in SINKS.items()
                if attrgetter(setting)(settings)
            }
            self.earlier = earlier = take_over(settings.out, job.fingerprint) if job and job.fingerprint else None
            self.folder = self._run.folder = earlier.folder if earlier else disk.claim(settings.out)
            opened.pop_all()
        self._running = earlier.lock if earlier else running_lock(self.folder)
        with suppress(OSError, NotImplementedError):  # Some network file systems have no locks.
            self._running.acquire()
        if earlier:
            self._summary.resume(earlier)
            self.notices.append(f"Resuming the stopped run in {self.folder}, after {earlier.frames.total():,} frames.")
            self._tell_sinks(earlier.endings)
        self._end_killed_runs(settings)
        retention = Retention(self.folder, settings.outputs, settings.out) if live else None
        self._store = Store(self.folder, retention, self._summary.json, self._run, earlier)
        if not live and (settings.outputs.keep_days or settings.outputs.keep_gb):
            self.notices.append("keep_days and keep_gb apply to live runs: this run of files deletes nothing.")

    def failures(self) -> list[str]:
        """A message for each fault that lost results."""
        return list(self._troubles.failures.values())

    def follow(self, config: Path) -> Run:
        """Tells the sinks which config file is watched. Returns the `Run`, which takes the messages about reloads."""
        self._run.config = config
        return self._run

    def write(self, report: Report) -> None:
        if report.settings:  # The outputs themselves stay as they were opened.
            self._summary.configure(report.settings)
            self._run.settings = report.settings
        report = replace(report, events=[self._store.filed(event) for event in report.events])
        self._summary.write(report)
        for name, sink in (*self._sinks.items(), ("the run folder", self._store)):
            self._guarded(name, sink.write, report)

    def watched(self) -> Mapping[str, Wish]:
        """The cameras that open live pages show, by name."""
        return self._run.watched()

    def new_notices(self) -> list[str]:
        """The informational lines that are new since the last call, such as the live page's address."""
        return [self.notices.pop(0) for _ in range(len(self.notices))]

    def problems(self) -> list[str]:
        """The warnings that are new since the last call. `close` may add some."""
        return self._troubles.news()

    def close(self) -> dict[str, Any]:
        """Finish the run folder, and return the summary."""
        for name, sink in (("the run folder", self._store), *self._sinks.items()):
            self._guarded(name, sink.close)
        self._summary.close()
        self._guarded(disk.SUMMARY, lambda: disk.replace(self.folder / disk.SUMMARY, self._summary.json()))
        self._guarded("the report and the exports", Results(self.folder).publish)
        self._running.release(force=True)
        with suppress(OSError):
            (self.folder / LOCK).unlink()
        return self._summary.fields()

    def _end_killed_runs(self, settings: Settings) -> None:
        """End the open visits of killed runs under `out`, and send those events to the subscribers too."""
        for run in disk.runs_in(settings.out):
            if run != self.folder and (events := end_open_visits(run)):
                self.notices.append(f"The run in {run} was killed: its open visits are now ended, as cut off.")
                self._tell_sinks(events)

    def _tell_sinks(self, events: list[Event]) -> None:
        for name, sink in self._sinks.items() if events else ():
            self._guarded(name, sink.write, Report(events=events))

    def _guarded(self, name: str, action: Callable[..., None], *arguments: object) -> None:
        """One output's fault stops neither the others nor the run."""
        try:
            action(*arguments)
        except Exception as error:
            why = getattr(error, "strerror", None) or repr(error)
            self._troubles.begin(name, f"Writing to {name} failed: {why}.", failed=True)
