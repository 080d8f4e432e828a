"""Keeps a live run going on a thread of its own, however slowly the caller takes its records."""

import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing

import orjson

from foveate.pipeline.session import Session
from foveate.report import Report
from foveate.sinks.sink import KEPT_WARNINGS

RECORDS_PER_CAMERA = 100
"""How far the caller may fall behind: 10 s, at the default `fps`. Older records are skipped."""
TOO_SLOW = (
    "Your loop over foveate.run is slower than the cameras, so it skips records. The cameras are not held up, and "
    "the run folder and the other outputs get every record."
)


def in_the_background(session: Session) -> Generator[Report]:
    """The session's records and warnings, as reports of at most one record. Closing this stops the session."""
    records: deque[bytes] = deque(maxlen=RECORDS_PER_CAMERA * len(session.plan.cameras))
    warnings: deque[str] = deque(maxlen=KEPT_WARNINGS)
    changed, ended = threading.Condition(), Future[None]()

    def work() -> None:
        warned = False
        try:
            with closing(session.reports()) as reports:
                for report in reports:
                    with changed:
                        warnings.extend(report.warnings)
                        if not warned and len(records) + report.batch.counts.total() > (records.maxlen or 0):
                            warnings.append(TOO_SLOW)
                            warned = True
                        records.extend(report.batch.lines.splitlines())
                        changed.notify()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)
        with changed:
            changed.notify()

    thread = threading.Thread(target=work, name="foveate", daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                # With a timeout, so that the caller still gets the outputs' warnings while every camera is down.
                changed.wait_for(lambda: records or warnings or ended.done(), 1.0)
                if not records and not warnings and ended.done():
                    return ended.result()
                report = Report([orjson.loads(records.popleft())] if records else [], warnings=list(warnings))
                warnings.clear()
            yield report
    finally:
        session.stop.set()
        thread.join()
