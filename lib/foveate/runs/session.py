"""One run, from its plan to its closed folder. The command and `foveate.run` both go through here."""

import threading
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

from foveate.errors import GraphError
from foveate.outputs.publisher import Publisher
from foveate.report import Report
from foveate.runs.plan import Plan
from foveate.runs.runner import Runner


class Session:
    def __init__(self, plan: Plan, stop: threading.Event | None = None) -> None:
        """Opens the outputs, or raises UsageError."""
        self.plan = plan
        self.publisher = Publisher(plan.settings, plan.live)
        self.stop = stop or threading.Event()
        self.working = False
        """The run has started, so `stop` is heeded within moments."""
        self.summary: dict[str, Any] = {}

    def reports(self) -> Generator[Report]:
        """Each tick's report, once it is published. However this ends, the outputs are closed and Ray is stopped."""
        try:
            with self._runner() as runner:
                self.working, hurried = True, True
                try:
                    yield from map(self._publish, runner.reports())
                    hurried = self.stop.is_set()
                finally:
                    last = self._publish(runner.close(hurried))
                    if runner.fault:
                        raise GraphError(runner.fault) from None
            yield last
        finally:
            self.summary = self.publisher.close()

    def failures(self) -> list[str]:
        """What went wrong with the sources and the outputs, once the run is over."""
        failures = []
        for (name, camera), source in zip(self.summary["cameras"].items(), self.plan.sources, strict=True):
            if camera["state"] == "failed":
                failures.append(f"{name}: {camera['reason']}")
            elif camera["dropped"] and not source.live:
                failures.append(f"{name}: {camera['dropped']} frames have no record, as a process died. Run it again.")
        return failures + self.publisher.failures()

    def _runner(self) -> AbstractContextManager[Runner]:
        """Each way imports much that the other does not need."""
        if self.plan.needs_graph:
            from foveate.graph.driver import on_ray

            return on_ray(self.plan, self.stop.is_set, self.publisher.watched)
        from foveate.runs.single import in_this_process

        return in_this_process(self.plan, self.stop.is_set, self.publisher.watched)

    def _publish(self, report: Report) -> Report:
        self.publisher.write(report)
        return report
