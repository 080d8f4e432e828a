"""Everything downstream of the graph: each report goes to the run folder and to the sinks that are configured."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from foveate.outputs import folder as disk
from foveate.outputs.retention import Retention
from foveate.outputs.sink import Sink, Troubles
from foveate.outputs.store import Store
from foveate.outputs.summary import Summary
from foveate.report import Report
from foveate.settings import Settings


class Publisher:
    def __init__(self, settings: Settings, live: bool = False) -> None:
        """Open every output, or raise UsageError and leave nothing behind. A `live` run never waits for one."""
        self.notices: list[str] = []
        self._troubles = Troubles()
        self._problems: list[str] = []
        self._summary = Summary(settings, live)
        self._sinks: dict[str, Sink] = {}
        with ExitStack() as opened:
            self.folder = disk.claim(settings.out)
            opened.pop_all()
        retention = Retention(self.folder, settings.outputs, settings.out) if live else None
        self._store = Store(self.folder, retention, self._summary.json, self._troubles)

    @property
    def failed(self) -> bool:
        return self._troubles.failed

    def write(self, report: Report) -> None:
        report = replace(report, events=[self._store.filed(event) for event in report.events])
        self._store.write(report)
        self._summary.write(report)

    def watched(self) -> bool:
        """Whether someone has the live page open."""
        return False

    def problems(self) -> list[str]:
        """The warnings that are new since the last call."""
        news = self._troubles.news()
        self._summary.warn(news)
        return news

    def close(self) -> dict[str, Any]:
        """Finish the run folder, and return the summary."""
        self._store.close()
        self._summary.close()
        disk.replace(self.folder / disk.SUMMARY, self._summary.json())
        return self._summary.fields()
