"""Everything downstream of the graph: each report goes to the store and to the sinks that are configured."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from foveate.detection.model import Model
from foveate.errors import UsageError
from foveate.pages.previews import Wish
from foveate.report import Event, Report
from foveate.settings import Settings
from foveate.sinks.desk import Desk
from foveate.sinks.records import record_batch
from foveate.sinks.run import Run
from foveate.sinks.sink import Sink, Troubles
from foveate.sources.address import is_live
from foveate.store.housekeeping import Housekeeper
from foveate.store.journal import Journal
from foveate.store.opening import claim
from foveate.store.results import Results
from foveate.store.runs import keep_area, sources, widest_folder
from foveate.store.summary import Job, Summary
from foveate.store.watched import NOT_RUNNING

SINKS: dict[str, Callable[[Run], Sink]] = {
    "serve": lambda run: resolve_name("foveate.pages.live:LivePage")(run),
    "outputs.zmq": lambda run: resolve_name("foveate.sinks.zeromq:ZmqSink")(run.settings.outputs.zmq),
    "outputs.cot": lambda run: resolve_name("foveate.sinks.cot:CotSink")(
        run.settings.outputs.cot, run.troubles, run.summary()["started"]
    ),
    "outputs.mqtt": lambda run: resolve_name("foveate.sinks.mqtt:MqttSink")(run),
    "outputs.webhook": lambda run: resolve_name("foveate.sinks.webhook:WebhookSink")(run),
    "outputs.notify": lambda run: resolve_name("foveate.sinks.notify:NotifySink")(run),
}
"""The setting that asks for a sink, and what makes it; only then is its library imported. Those that may find
their port in use come first, so that a second copy of a service ends before it has told the broker anything."""


class Publisher:
    def __init__(
        self,
        settings: Settings,
        live: bool = False,
        job: Job | None = None,
        site: str = "live",
        model: Model | None = None,
    ) -> None:
        """Open every output, or raise UsageError and leave nothing behind. A `live` run never waits for one.

        A site, or a stopped run of the same `job`, is continued, and `earlier` has its state. With no `out`, a live
        run's folder is named `site`.
        """
        if settings.outputs.home_assistant and not settings.outputs.mqtt:
            raise UsageError("outputs.home_assistant needs the broker that Home Assistant uses: set outputs.mqtt.")
        area = settings.search_geojson()
        self._troubles = troubles = Troubles()
        summary = Summary(settings, live, troubles, job)
        self._claim = claim(settings.out, summary.fields(), site, troubles.tell)
        self.folder, database = self._claim.folder, self._claim.database
        with ExitStack() as opened:
            opened.callback(self._claim.abandon)
            self._journal = journal = Journal(self._claim, settings, summary, troubles)
            self.desk = Desk(settings, live, journal.standing, troubles)
            self._run = Run(
                settings, summary.fields, troubles, self._claim, journal.outbox, journal.totals, self.desk, model
            )
            self._sinks: dict[str, Sink] = {
                setting: opened.enter_context(closing(make(self._run)))
                for setting, make in SINKS.items()
                if attrgetter(setting)(settings)
            }
            opened.pop_all()
        self._guarded("the search area", keep_area, self.folder, area)
        self.notices, self.earlier = self._run.notices, journal.earlier
        with database.reading() as db:
            names = {self._claim.run.folder, widest_folder(db, self._claim.run)}
        self._reports = [Results(database, name) for name in sorted(names, reverse=True)]
        self.history = self._reports[-1].folder
        """The folder whose report covers this run and all the others in `out`."""
        self._housekeeper = Housekeeper(self._claim, settings.outputs, troubles, self._publish_parts) if live else None
        journal.start(self._housekeeper.wake if self._housekeeper else lambda: None)
        if self.earlier:
            self._tell_of_the_break(live)
        self.desk.publish = self.write
        if not live and (settings.outputs.keep_days or settings.outputs.keep_gb):
            self.notices.append("keep_days and keep_gb apply to live runs: this run of files deletes nothing.")

    @property
    def broken(self) -> bool:
        """Whether a run of files must stop, as nothing more can be stored."""
        return self._journal.writer.fault is not None

    def failures(self) -> list[str]:
        """A message for each fault that lost results."""
        return list(self._troubles.failures.values())

    def search_progress(self) -> list[str]:
        """After `close`: a sentence on how much of the search area is examined, if there is one."""
        return self._reports[-1].map.progress() if self._run.settings.search_area else []

    def follow(self, config: Path) -> Run:
        """Tells the sinks which config file is watched. Returns the `Run`, which takes the messages about reloads."""
        self._run.config = config
        return self._run

    def write(self, report: Report) -> None:
        if report.records:
            report = replace(report, batch=record_batch(report.records, bool(self._run.settings.outputs.zmq)))
        with self.desk.lock, self._journal.writer.taking():
            self._run.settings = report.settings or self._run.settings  # The outputs stay as they were opened.
            report = self._journal.write(self.desk.screened(report))
            for name, sink in self._sinks.items():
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
        with self.desk.lock:
            self.desk.publish = None
        try:
            self._journal.writer.flush()
            for name, sink in self._sinks.items():
                self._guarded(name, sink.close)
            summary = self._journal.close()
            if self._housekeeper:
                self._housekeeper.close()
            written = [self._guarded("the report and the exports", results.publish) for results in self._reports]
            if all(written) and summary["finished"] and not summary["live"] and not self.broken:
                self._guarded("the store", self._claim.finish)
        finally:
            self._claim.release()
        return summary

    def _tell_of_the_break(self, live: bool) -> None:
        """A site's cameras were down since their last record, which the history and the subscribers are told now."""
        assert self.earlier
        if not live:
            frames = sum(camera.frames for camera in self.earlier.totals.cameras.values())
            self.notices.append(f"Resuming the stopped run in {self.folder}, after {frames:,} frames.")
            return
        self.notices.append(
            f"Going on with the history in {self.folder}, which began {self._run.summary()['started']}."
        )
        with self._claim.database.reading() as db:
            watched = {name for name, (source, _) in sources(db, self._claim.run.id).items() if is_live(source)}
        stamps = [last.last_stamp() for name, last in self.earlier.last.items() if name in watched and not last.reason]
        self.write(Report(events=[Event({"event": "down", "reason": NOT_RUNNING} | stamp) for stamp in stamps]))

    def _publish_parts(self) -> None:
        for results in self._reports:
            results.publish_an_earlier_part()

    def _guarded(self, name: str, action: Callable[..., None], *arguments: object) -> bool:
        """One output's fault stops neither the others nor the run. Returns whether there was none."""
        try:
            action(*arguments)
        except Exception as error:
            why = getattr(error, "strerror", None) or repr(error)
            self._troubles.begin(name, f"Writing to {name} failed: {why}.", failed=True)
            return False
        return True
