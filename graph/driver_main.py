"""The driver's process: `python -m foveate.graph.driver_main [HOME]`, where HOME is the folder of a private Ray.

It talks to the user's process on its standard input and output. If that process is killed, this one stops Ray.
"""

import logging
import os
import queue
import signal
import sys
import threading
import time
import traceback
from dataclasses import replace
from pathlib import Path

from foveate.actors import timing
from foveate.boxes import Array, Boxes
from foveate.errors import DetectorError, GraphError, UsageError
from foveate.graph import cluster, head
from foveate.graph.channel import (
    Channel,
    Detections,
    Ended,
    FromDriver,
    Pictures,
    Progress,
    Reload,
    Start,
    ToDriver,
    Wishes,
)
from foveate.pipeline.plan import Plan
from foveate.report import CameraStatus, Report


class Caller(logging.Handler):
    """The user's process, as the driver sees it. It also takes the lines of the `foveate` logger."""

    def __init__(self, home: Path | None) -> None:
        super().__init__()
        # Ray prints a page about each actor that dies. That goes to the error log, and not into the pipe.
        self.channel: Channel[ToDriver, FromDriver] = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
        os.dup2(2, 1)
        self.wishes = Wishes()
        self._statuses: dict[str, CameraStatus] = {}
        self.reloaded: Plan | None = None
        self.starts: queue.Queue[Start] = queue.Queue()
        self._detections: queue.Queue[Detections] = queue.Queue()
        threading.Thread(target=self._listen, args=(home,), daemon=True).start()

    def detect(self, rgb: Array) -> list[Boxes]:
        self.channel.send(Pictures(rgb))
        if isinstance(found := self._detections.get().found, DetectorError):
            raise found
        return found

    def report(self, report: Report) -> None:
        """Of the cameras' statuses, only those that have changed are sent."""
        before, self._statuses = self._statuses, report.cameras
        changed = {name: status for name, status in report.cameras.items() if status is not before.get(name)}
        self.channel.send(replace(report, cameras=changed))

    def emit(self, record: logging.LogRecord) -> None:
        self.channel.send(Progress(record.getMessage()))

    def _listen(self, home: Path | None) -> None:
        for message in self.channel:
            match message:
                case Start():
                    self.starts.put(message)
                    self._function = self.detect if message.has_function else None
                case Wishes():
                    self.wishes = message
                case Reload():
                    self.reloaded = replace(message.plan, function=self._function)
                case Detections():
                    self._detections.put(message)
        if home:
            head.sweep(home)
            time.sleep(0.2)
            head.sweep(home)  # for a process that was just being started
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The user's process decides when to stop.
    home = Path(sys.argv[1]) if sys.argv[1:] else None
    caller, error = Caller(home), None
    logging.getLogger("foveate").addHandler(caller)
    try:
        _drive(caller, home)
    except (UsageError, GraphError) as fault:
        error = fault
    except Exception:
        error = GraphError(f"The driver failed: {traceback.format_exc()}")
    caller.channel.send(Ended(error))
    if home is None:
        import ray

        ray.shutdown()  # so that the cluster hears at once that the job has ended
        os._exit(0)
    threading.Event().wait()


def _drive(caller: Caller, home: Path | None) -> None:
    from foveate.graph.file_driver import FileDriver
    from foveate.graph.live_driver import LiveDriver

    start = caller.starts.get()
    plan = replace(start.plan, function=caller.detect if start.has_function else None)
    if home:
        cluster.join_private(home)
        threading.Thread(target=_prune_logs, args=(home,), daemon=True).start()
    else:
        cluster.join(plan.settings.address or "auto")
    kind = LiveDriver if plan.live else FileDriver
    driver = kind(plan, lambda: caller.wishes.stop, lambda: caller.wishes.watched, start.warnings)
    hurried = True
    try:
        for report in driver.reports():
            caller.report(report)
            driver.wanted_plan = caller.reloaded or plan
        hurried = caller.wishes.stop
    finally:
        for report in driver.close(hurried):
            caller.report(report)
        if driver.error:
            raise driver.error from None


def _prune_logs(home: Path) -> None:
    while True:
        time.sleep(timing.PRUNE_LOGS_S)
        head.prune_logs(home)


if __name__ == "__main__":
    main()
