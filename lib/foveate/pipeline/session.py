"""One run, from its plan to its closed folder. The command and `foveate.run` both go through here."""

import threading
from collections.abc import Generator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from foveate.engine.memory import ended
from foveate.names import safe_name
from foveate.pipeline.plan import Plan, armed_plan
from foveate.pipeline.reloading import Reloader
from foveate.pipeline.resume import WithEarlier, fingerprint, remaining
from foveate.pipeline.runner import Reloadable, Runner
from foveate.report import Report
from foveate.sinks.publisher import Publisher
from foveate.store.summary import Job


class Session:
    def __init__(
        self, plan: Plan, stop: threading.Event | None = None, resumable: bool = False, reloader: Reloader | None = None
    ) -> None:
        """Opens the outputs, or raises UsageError. If `resumable`, a stopped run of the same files is continued.

        A live site is always continued. With a `reloader`, a live run takes the changes to its config.
        """
        self.plan, self._reloader = replace(plan, continued=resumable or plan.live), reloader
        asked_utc = {name: source.span_utc_s for name, source in zip(plan.names, plan.sources, strict=True)}
        job = None if plan.live else Job(plan.camera_frames, fingerprint(plan) if resumable else None, asked_utc)
        site = safe_name(reloader.path.stem) if reloader else "live"
        self.publisher = Publisher(plan.settings, plan.live, job, site, plan.model)
        self._with_earlier = WithEarlier(self.publisher.earlier.totals) if self.publisher.earlier else None
        self.stop = stop or threading.Event()
        self._reloading = threading.Lock()
        self.working = False
        """Whether the run has started, and so checks `stop` regularly."""
        self.summary: dict[str, Any] = {}

    def reports(self) -> Generator[Report]:
        """Each tick's report, once it is published. However this ends, the outputs are closed and Ray is stopped."""
        try:
            if (plan := self._what_is_left()) is None:
                yield self._publish(Report())
                return
            with self._runner(plan) as runner:
                self.working, hurried = True, True
                if plan.live and isinstance(runner, Reloadable):
                    self._follow(plan, runner)
                try:
                    yield from map(self._publish, runner.reports())
                    hurried = self.stop.is_set()
                finally:
                    last = [self._publish(report) for report in runner.close(hurried)]
                    if runner.error:
                        raise runner.error
            yield from last
        finally:
            if self._reloader:
                self._reloader.close()
            self.summary = self.publisher.close()

    def failures(self) -> list[str]:
        """What went wrong with the sources and the outputs, once the run is over."""
        failures = []
        files = {name for name, source in zip(self.plan.names, self.plan.sources, strict=True) if not source.live}
        for name, camera in self.summary["cameras"].items():
            if camera["state"] == "failed":
                failures.append(f"{name}: {camera['reason']}")
            elif camera["dropped"] and name in files:
                failures.append(f"{name}: {camera['dropped']} frames have no record, as a process died. Run it again.")
        return failures + self.publisher.failures()

    def _what_is_left(self) -> Plan | None:
        """The plan with the cameras' memories, and of a resumed run of files only the rest. None if nothing is."""
        if (earlier := self.publisher.earlier) is None:
            return self.plan
        plan = self.plan if self.plan.live else remaining(self.plan, earlier)
        # A site reads its files from the start again, so only its live cameras take up their visits.
        going_on = (
            {name for name, own in zip(plan.names, plan.sources, strict=True) if own.live or not plan.live}
            if plan
            else set()
        )
        last = Report()
        for name in sorted(earlier.memories.keys() - going_on):
            events, last.memories[name] = ended(earlier.memories[name], self.plan.settings.cameras.get(name))
            last.events += events
        self.publisher.write(last)
        return plan and replace(plan, memories=earlier.memories | last.memories)

    def _runner(self, plan: Plan) -> AbstractContextManager[Runner]:
        """The graph's runner or the single process's. Each is imported only if needed, as both are slow to import."""
        if plan.on_ray:
            from foveate.graph.launch import on_ray

            return on_ray(plan, self.stop.is_set, self.publisher.watched)
        from foveate.pipeline.single import in_this_process

        return in_this_process(plan, self.stop.is_set, self.publisher.watched)

    def _follow(self, plan: Plan, runner: Reloadable) -> None:
        """From now on, the cameras are told of each change to the config, and of what is armed."""
        self.plan, self.publisher.desk.on_switched = plan, partial(self._reload, runner)
        if self.publisher.desk.standing.disarmed:
            self._reload(runner)
        if self._reloader:
            self._reloader.start(plan, partial(self._reload, runner), self.publisher.follow(self._reloader.path))

    def _reload(self, runner: Reloadable, plan: Plan | None = None) -> None:
        with self._reloading:
            self.plan = plan or self.plan
            runner.reload(armed_plan(self.plan, self.publisher.desk.standing.is_armed))

    def _publish(self, report: Report) -> Report:
        if self._with_earlier:
            report = self._with_earlier(report)
        self.publisher.write(report)
        if self.publisher.broken:
            self.stop.set()
        return report
