"""Decodes a group's cameras. A tick's stepped frames enter the object store once, as YUV, and are read there in place.

They share one object: that costs half the CPU of an object for each frame, and no frame outlives its tick's answers.
"""

from dataclasses import dataclass

from foveate.engine.pacing import Pacers
from foveate.frame import Need
from foveate.settings import Camera
from foveate.sources.feeds import Batch, ClipRequest, Feeds, News


@dataclass(frozen=True, slots=True)
class ReaderSetup:
    """The arguments of `Feeds` and `Pacers`."""

    cameras: dict[int, Camera]
    threads: int
    duration_s: float | None
    resume: dict[int, tuple[int, float]]
    policy: str
    video: bool
    steered: bool
    live: bool


class Reader:
    def __init__(self, setup: ReaderSetup) -> None:
        self._feeds = Feeds(setup.cameras, setup.threads, setup.duration_s, setup.resume, setup.steered)
        self._pacers = Pacers(setup.policy, setup.cameras, setup.video)
        self._live = setup.live

    def configure(self, setup: ReaderSetup, wanted: list[ClipRequest]) -> None:
        self._feeds.ask_clips(wanted)
        self._feeds.configure(setup.cameras, setup.resume)
        self._pacers.configure(setup.cameras)

    def last_clips(self, wanted: list[ClipRequest]) -> dict[str, bytes]:
        self._feeds.ask_clips(wanted)
        return self._feeds.last_clips()

    def read(
        self, until_s: float, wanted: list[ClipRequest], needs: dict[int, Need], unsettled: set[int]
    ) -> tuple[News, Batch]:
        self._feeds.ask_clips(wanted)

        def pace(batch: Batch, news: News) -> Batch:
            if not self._live:
                return self._pacers.pace(batch)
            # A camera's frames must not arrive after the news that it has gone down.
            return self._pacers.pace_live(batch, until_s, unsettled | {number for number, *_ in news.changes})

        batch, news = self._feeds.read(until_s, needs, pace)
        return news, batch
