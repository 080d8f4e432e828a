"""Decodes a group's cameras. A tick's stepped frames enter the object store once, as YUV, and are read there in place.

They share one object: that costs half the CPU of an object for each frame, and no frame outlives its tick's answers.
"""

import math
import sys
import time
from dataclasses import dataclass
from functools import partial

from foveate.actors import timing
from foveate.engine.pacing import Pacers
from foveate.frame import Need
from foveate.settings import Camera
from foveate.sources.feeds import Batch, ClipRequest, Feeds, News, Positions


@dataclass(frozen=True, slots=True)
class ReaderSetup:
    """The arguments of `Feeds` and `Pacers`."""

    cameras: dict[int, Camera]
    threads: int
    duration_s: float | None
    resume: Positions
    policy: str
    video: bool = False
    steered: bool = False


class Reader:
    def __init__(self, setup: ReaderSetup) -> None:
        sys.setswitchinterval(timing.SWITCH_S)
        self._feeds = Feeds(setup.cameras, setup.threads, setup.duration_s, setup.resume, setup.steered)
        self._pacers = Pacers(setup.policy, setup.cameras, setup.video)
        self._began, self._read_s = math.inf, -timing.BURST_S

    def read(self, until_s: float, needs: dict[int, Need]) -> tuple[News, Batch]:
        """A tick of a run of files."""
        batch, news = self._feeds.read(until_s, needs, lambda batch, _: self._pacers.pace(batch))
        return news, batch

    def read_live(
        self, wanted: list[ClipRequest], needs: dict[int, Need], unsettled: set[int], soon: bool
    ) -> tuple[News, Batch]:
        """Waits until there is something to tell, but only for one tick if it is wanted back `soon`.

        The frames of quiet cameras wait for the next burst, except those of the `unsettled` ones.
        """
        self._feeds.ask_clips(wanted)
        self._began = min(self._began, time.monotonic())
        while True:
            gap_s = timing.QUIET_POLL_S if self._pacers.all_quiet else timing.TICK_S
            time.sleep(max(self._began + self._read_s + gap_s - time.monotonic(), 0))
            before_s, self._read_s = self._read_s, time.monotonic() - self._began
            burst = before_s // timing.BURST_S != self._read_s // timing.BURST_S
            ticks = not self._pacers.all_quiet or before_s // timing.QUIET_TICK_S != self._read_s // timing.QUIET_TICK_S
            batch, news = self._feeds.read(self._read_s, needs, partial(self._pace_live, burst, ticks, unsettled))
            if burst or (soon and ticks) or not news.is_empty:
                return news, batch

    def configure(self, cameras: dict[int, Camera], resume: Positions, wanted: list[ClipRequest]) -> None:
        self._feeds.ask_clips(wanted)
        self._feeds.configure(cameras, resume)
        self._pacers.configure(cameras)

    def last_clips(self, wanted: list[ClipRequest]) -> dict[str, bytes]:
        self._feeds.ask_clips(wanted)
        return self._feeds.last_clips()

    def _pace_live(self, burst: bool, ticks: bool, unsettled: set[int], batch: Batch, news: News) -> Batch:
        self._pacers.hold(batch)
        # A camera's frames must not arrive after the news that it has gone down.
        changed = {number for number, *_ in news.changes}
        return self._pacers.release(None if burst else changed | unsettled if ticks else changed, stepped=ticks)
