"""Runs the graph from the user's process, which never imports Ray.

Ray takes over much of the process that drives it: signal handlers, the standard streams, the environment, and its
command line, which it stores. So the driver is a process of its own, and only reports come back from it.
"""

import logging
import queue
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import IO

import psutil

from foveate.actors import timing
from foveate.engine.memory import ended
from foveate.errors import DetectorError, GraphError
from foveate.graph import head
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
from foveate.machine import detached
from foveate.pages.previews import Watched
from foveate.pipeline.plan import Plan
from foveate.pipeline.runner import Runner
from foveate.report import Report

COMMAND = [sys.executable, "-P", "-m", "foveate.graph.driver_main"]
TOTALS = "cameras", "detector_calls", "detector_seconds", "provider", "restarts"
"""The fields of a report that count from the start of the run."""


@contextmanager
def on_ray(plan: Plan, stopping: Callable[[], bool], watched: Watched) -> Iterator[Runner]:
    """Yields a runner that is still starting. On exit, it ends every process that was started for it."""
    with ExitStack() as stack:
        yield DriverProcess(plan, stopping, watched, stack)


class DriverProcess:
    """See `Runner` in pipeline/runner.py."""

    def __init__(self, plan: Plan, stopping: Callable[[], bool], watched: Watched, stack: ExitStack) -> None:
        self.error: Exception | None = None
        self._cause: BaseException | None = None
        """What the user's function last raised. A pipe does not carry an error's cause."""
        self._plan, self._stopping, self._watched = plan, stopping, watched
        self._wishes, self._memories = Wishes(), dict(plan.memories)
        self._last: Report | None = None
        self._inbox: queue.Queue[Report | Ended] = queue.Queue(2)  # so a run of files waits for a slow caller
        self._ended, self._gone = False, threading.Event()
        self._home = home = None if plan.settings.address else head.make_home()
        self._head: psutil.Popen | None = None
        token, warnings = secrets.token_hex(32), list[str]()
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with _signals_blocked():
            self._process = psutil.Popen(
                [*COMMAND, *([str(home)] if home else [])],
                env=head.inherited() | (head.environment(token) if home else head.DRIVER),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                **detached(),
            )
            self._channel: Channel[FromDriver, ToDriver] = Channel(self._process.stdout, self._process.stdin)
            self._detecting = ThreadPoolExecutor(1, "detector")
            self._listener = threading.Thread(target=self._listen, args=(warnings,), name="driver", daemon=True)
            try:
                if home:
                    store_bytes = head.store_size(plan.store_bytes, warnings)
                    self._head = stack.enter_context(head.running(home, token, store_bytes))
            finally:
                stack.callback(self._end_process)
        self._listener.start()

    def reports(self) -> Iterator[Report]:
        while not self._ended and not self._stopping():
            self._wish(Wishes(watched=self._watched()))
            with suppress(queue.Empty):
                yield from self._take(timing.POLL_S)
            if self._home and self._head and self._last is None and self._head.poll() is not None:
                with (self._home / head.LOG).open("rb") as log:
                    raise GraphError(f"Ray did not start: {_last_line(log)}")

    def close(self, hurried: bool) -> list[Report]:
        reports: list[Report] = []
        if self._last is None:  # It is still starting, and has nothing to lose.
            return reports
        self._wish(Wishes(stop=True))
        with suppress(queue.Empty):
            while not self._ended:
                reports += self._take(timing.DRIVER_CLOSING_S)
        # Visits are still open if the driver died or hung. A run that can be continued leaves them so.
        totals = {key: getattr(self._last, key) for key in TOTALS}
        last = Report(**totals)
        for name, memory in () if self._plan.continued else self._memories.items():
            events, last.memories[name] = ended(memory)
            last.events += events
        if last.events:
            reports.append(last)
        return reports

    def reload(self, plan: Plan) -> None:
        """See `Reloadable` in pipeline/runner.py."""
        self._channel.send(Reload(replace(plan, function=None)))

    def _wish(self, wishes: Wishes) -> None:
        if wishes != self._wishes:
            self._wishes = wishes
            self._channel.send(wishes)

    def _take(self, timeout_s: float) -> list[Report]:
        message = self._inbox.get(timeout=timeout_s)
        if isinstance(message, Ended):
            self._ended, self.error = True, message.error
            if isinstance(self.error, DetectorError):
                self.error.__cause__ = self._cause
            return []
        message.cameras = (self._last.cameras if self._last else {}) | message.cameras
        self._last = message
        self._memories |= message.memories
        for camera, record in {record["camera"]: record for record in message.batch.stamps or message.records}.items():
            if camera in self._memories:
                self._memories[camera] = self._memories[camera].until(record)
        return [message]

    def _listen(self, warnings: list[str]) -> None:
        self._channel.send(Start(replace(self._plan, function=None), self._plan.function is not None, warnings))
        for message in self._channel:
            match message:
                case Pictures():
                    with suppress(RuntimeError):  # The run has just ended.
                        self._detecting.submit(self._detect, message)
                case Progress():
                    logging.getLogger("foveate").warning(message.text)
                case _:
                    self._put(message)
                    if isinstance(message, Ended):
                        return
        if not self._gone.is_set():
            why = _last_line(self._log) or "it was killed, perhaps for lack of memory"
            self._put(Ended(GraphError(f"The run's driver ended ({why}). Start the run again.")))

    def _put(self, message: Report | Ended) -> None:
        while not self._gone.is_set():
            with suppress(queue.Full):
                return self._inbox.put(message, timeout=timing.POLL_S)

    def _detect(self, pictures: Pictures) -> None:
        assert self._plan.function
        try:
            self._channel.send(Detections(self._plan.function(pictures.rgb)))
        except DetectorError as error:
            self._cause = error.__cause__
            self._channel.send(Detections(error))

    def _end_process(self) -> None:
        self._gone.set()
        if self._ended and self._home is None:
            psutil.wait_procs([self._process], timing.EXIT_S)
        head.kill([self._process])
        if self._listener.ident:
            self._listener.join()
        self._detecting.shutdown(wait=False, cancel_futures=True)
        for pipe in self._process.stdin, self._process.stdout:
            with suppress(OSError):
                pipe.close()


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A process started in here ignores SIGINT and SIGTERM, as do its children. systemd signals them all at once."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _last_line(log: IO[bytes]) -> str:
    log.seek(max(log.seek(0, 2) - 2000, 0))
    return log.read().decode(errors="replace").strip().rpartition("\n")[2]
