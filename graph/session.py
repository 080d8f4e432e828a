"""One run, from its settings to its closed folder. The command and `foveate.run` both go through here."""

import atexit
import threading
import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any

from foveate.errors import GraphError
from foveate.graph import cluster
from foveate.graph.plan import Plan, make_plan
from foveate.outputs.publisher import Publisher
from foveate.report import Record, Report
from foveate.settings import Settings
from foveate.settings.load import make_settings


class Session:
    def __init__(self, settings: Settings, stop: threading.Event | None = None) -> None:
        """Raises UsageError, before any work, for anything that would stop the run."""
        self.plan: Plan = make_plan(settings)
        self.publisher = Publisher(self.plan.settings, self.plan.live)
        self.stop = stop or threading.Event()
        self.working = False
        """Ray is up, so `stop` is heeded within moments."""
        self.summary: dict[str, Any] = {}

    def reports(self) -> Generator[Report]:
        """Each tick's report, once it is published. However this ends, the outputs are closed and Ray is stopped."""
        from foveate.graph.conductor import Conductor  # not at the top: bad usage need not wait for Ray's import

        try:
            with cluster.connected(self.plan.settings.address, self.plan.store_bytes) as cautions:
                self.working = True
                conductor, hurried = Conductor(self.plan, self._stopping, self.publisher.watched, cautions), True
                try:
                    yield from map(self._publish, conductor.reports())
                    hurried = self._stopping()
                finally:
                    fault = cluster.broken()
                    last = self._publish(conductor.abandon() if fault else conductor.close(hurried))
                    if fault:
                        raise GraphError(fault) from None
            yield last
        finally:
            self.summary = self.publisher.close()

    def failures(self) -> list[str]:
        failures = []
        for (name, camera), source in zip(self.summary["cameras"].items(), self.plan.sources, strict=True):
            if camera["state"] == "failed":
                failures.append(f"{name}: {camera['reason']}")
            elif camera["dropped"] and not source.live:
                failures.append(f"{name}: {camera['dropped']} frames have no record, as a process died. Run it again.")
        return failures + self.publisher.failures()

    def _stopping(self) -> bool:
        return self.stop.is_set() or cluster.broken() is not None

    def _publish(self, report: Report) -> Report:
        self.publisher.write(report)
        return report


def run(sources: Any, **settings: Any) -> Generator[Record]:
    """Run the graph and give the records of frames.jsonl as they come; the run folder is written too.

    `sources` is a path or URL, a list of them (each may be "NAME=SOURCE"), a mapping from names to sources or to
    camera settings, or a config file. The keywords are the config's: `model`, `classes`, `budget`, `out` and so on.

    Bad usage raises UsageError here, before any work. If a source or output fails, the rest finish first, and then
    GraphError is raised. Leaving the loop stops the run.
    """
    checked = make_settings(sources, **settings)
    return _records(Session(checked))


def _records(session: Session) -> Generator[Record]:
    import ray  # noqa: F401 (its exit handler must be older than ours, so that it runs later)

    try:
        with closing(session.reports()) as reports:
            atexit.register(reports.close)  # A caller who leaves the loop may still hold this generator.
            for report in reports:
                _warn(*report.warnings, *session.publisher.problems())
                yield from report.records
    finally:
        atexit.unregister(reports.close)
        _warn(*session.publisher.problems())
    if failures := session.failures():
        raise GraphError("; ".join(failures))


def _warn(*texts: str) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
