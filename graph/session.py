"""One run, from its settings to its closed folder. The command and `foveate.run` both go through here."""

import threading
import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any

from foveate.config import make_settings
from foveate.errors import GraphError
from foveate.graph import cluster
from foveate.graph.plan import Plan, make_plan
from foveate.outputs.publisher import Publisher
from foveate.report import Record, Report
from foveate.settings import Settings


class Session:
    def __init__(self, settings: Settings) -> None:
        """Raises UsageError, before any work, for anything that would stop the run."""
        self.plan: Plan = make_plan(settings)
        self.publisher = Publisher(settings, self.plan.live)
        self.stop = threading.Event()
        self.summary: dict[str, Any] = {}

    def reports(self) -> Generator[Report]:
        """Each tick's report, once it is published. However this ends, the outputs are closed and Ray is stopped."""
        try:
            with cluster.connected(self.plan.settings.address, self.plan.store_bytes):
                from foveate.graph.conductor import Conductor  # it imports Ray, which `connected` must do first

                conductor, hurried = Conductor(self.plan, self.stop.is_set, self.publisher.watched), True
                try:
                    yield from map(self._publish, conductor.reports())
                    hurried = self.stop.is_set()
                finally:
                    last = self._publish(conductor.close(hurried))
            yield last
        finally:
            self.summary = self.publisher.close()

    def failures(self) -> list[str]:
        cameras = self.summary["cameras"].items()
        failed = [f"{name}: {camera['reason']}" for name, camera in cameras if camera["state"] == "failed"]
        return failed + ["an output failed"] * self.publisher.failed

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
    with closing(session.reports()) as reports:
        for report in reports:
            for text in (*report.warnings, *session.publisher.problems()):
                warnings.warn(text, stacklevel=2)
            yield from report.records
    if failures := session.failures():
        raise GraphError("; ".join(failures))
