"""Hands over the frames of several cameras a tick at a time, from files and live sources alike."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from foveate.errors import SourceError
from foveate.frame import Frame, Need
from foveate.settings import Camera
from foveate.settings.changes import needs_new_connection
from foveate.sources.address import is_live, printable
from foveate.sources.clips import Span
from foveate.sources.info import Demand, Tally
from foveate.sources.live import LiveSource
from foveate.sources.open import read_frames
from foveate.sources.shedding import Shedder

MOST_FRAMES = 32
"""The limit for one camera in one tick, so that a file whose frames all have one timestamp can't fill the memory."""
FRAMES_AHEAD = 2
MOST_STARTING = 12
"""Live cameras that may be on the way to their first frame at once. A start costs more than running does, and dozens
together would starve each other, and the tick."""
LATE_TICK_S, LATE_QUIET_TICK_S = 0.5, 1.2
"""The later stages are overloaded if ticks are this far apart. A tick with dozens of quiet cameras takes half of the
first. While all are quiet the second holds, which is about as long as their queues."""
LATE_DECODING_S, LATE_SHARE = 0.5, 0.1
"""Decoding is overloaded if more than this share of the cameras are this far behind. Among dozens, one always is."""
YIELDING_SHARE = 0.6
"""Once the later stages take less than this share of the frames, quiet sub streams are decoded only in part. Decoding
is nearly all that those cost, and otherwise the cameras in which something happens would lose nearly everything."""
SPELL_S = 60.0
"""Overloads that are closer than this get one warning."""

Batch = dict[int, list[Frame]]
"""One tick's frames, by camera number."""
Positions = dict[int, tuple[int, float]]
"""By camera, the number and the time of the next frame, for going on from an earlier reader."""
ClipRequest = tuple[int, str, Span]
"""A camera's number, a name for the clip, and its span in that camera's time."""


@dataclass(slots=True)
class News:
    """The metadata of one tick's batch of frames, without their pixels."""

    latest_s: float = 0.0
    next_s: float = math.inf
    """When the next frame is due: inf once every source has ended."""
    changes: list[tuple[int, str, str | None]] = field(default_factory=list)
    """Camera number, its new state, and the reason."""
    frames: dict[int, int] = field(default_factory=dict)
    stepped: bool = True
    """Whether any of those frames needs cues."""
    dropped: dict[int, int] = field(default_factory=dict)
    tallies: dict[int, Tally] = field(default_factory=dict)
    """The frames that have gone by since the last news, decoded or not."""
    warnings: list[str] = field(default_factory=list)
    clips: dict[str, bytes] = field(default_factory=dict)
    """The finished clips, by the name under which they were requested, and the drafts of new ones."""

    @property
    def is_empty(self) -> bool:
        return not (self.frames or self.changes or self.dropped or self.warnings or self.clips)

    @property
    def ended(self) -> list[int]:
        """The cameras that will send no more frames."""
        return [number for number, state, _ in self.changes if state in ("done", "failed")]


Pace = Callable[[Batch, News], Batch]
"""Gives a tick's frames their roles, and may hold some back for a later tick."""


class Feeds:
    def __init__(
        self,
        cameras: dict[int, Camera],
        threads: int,
        duration_s: float | None,
        resume: Positions,
        steered: bool = False,
    ) -> None:
        """A file in `resume` fails: the reader that this one replaces was reading it.

        If `steered`, files are not decoded ahead, as what is decoded depends on each call's `needs`.
        """
        self._steered = steered
        self._cameras, self._unopened, self._threads, self._resume = cameras, dict(cameras), threads, resume
        self._duration_s, self._end_s = duration_s or math.inf, dict[int, float]()
        self._tallies: dict[int, Tally] = {}
        self._demands: dict[int, Demand] = {}
        self._news = News()
        self._states: dict[int, tuple[str, str | None]] = {}
        self._warnings: deque[str] = deque(maxlen=1000)  # A live camera's thread adds to them too.
        self._decoding, self._processing = Shedder(_priorities(cameras)), Shedder(_priorities(cameras))
        self._asked_s, self._shed_s = math.inf, -math.inf
        self._live: dict[int, LiveSource] = {}
        self._files: dict[int, Iterator[Frame]] = {}
        self._next: dict[int, Frame] = {}
        self._decoder = ThreadPoolExecutor(1, "decoder")

    def configure(self, cameras: dict[int, Camera], resume: Positions) -> None:
        """Switch to these cameras. Those whose sources have not changed stay connected, and lose no frame.

        The state of each is told again, as the last news may have gone to an arbiter that died.
        """
        self._states = {number: state for number, state in self._states.items() if number in cameras}
        self._news.changes[:0] = [(number, *state) for number, state in self._states.items()]
        self._resume = self._resume | {number: own for number, own in resume.items() if number not in self._cameras}
        for number, old in self._cameras.items():
            if number not in cameras or needs_new_connection(old, cameras[number]):
                self._close(number)
                if number in cameras:
                    self._unopened[number] = cameras[number]
                    self._news.changes.append((number, "down", "it is connecting again, as its settings changed"))
            elif number in self._live:
                self._live[number].configure(cameras[number])
        self._unopened = {n: camera for n, camera in cameras.items() if n in self._unopened or n not in self._cameras}
        self._cameras = cameras
        for shedder in self._decoding, self._processing:
            shedder.configure(_priorities(cameras))

    def ask_clips(self, wanted: Sequence[ClipRequest]) -> None:
        """Request clips of live cameras. Each is returned in a later `News`, once its last second is recorded."""
        for number, name, span_s in wanted:
            if number in self._live:
                self._live[number].clips.ask(name, span_s)

    def last_clips(self) -> dict[str, bytes]:
        """Finish all pending clips now, and return them by name."""
        clips, self._news.clips = self._news.clips, {}
        for source in self._live.values():
            clips |= source.finished_clips(everything=True)
        return clips

    def read(
        self, until_s: float, needs: Mapping[int, Need] | None = None, pace: Pace | None = None
    ) -> tuple[Batch, News]:
        """Returns the frames of files up to this time and the new frames of live cameras, and their metadata.

        `needs` is what the engine now asks of main streams, by camera number. The frames go through `pace`.
        """
        if self._unopened:  # Opened in a tick: a live camera would drop all that came before the first.
            self._open_more()
        for number, demand in self._demands.items():
            demand.need = needs.get(number, Need.NOTHING) if needs else Need.NOTHING
        batch: Batch = {}
        for number in sorted(self._files):
            frames = batch[number] = []
            while number in self._next and self._next[number].time_s <= until_s + 1e-6 and len(frames) < MOST_FRAMES:
                frames.append(self._next.pop(number))
                self._advance(number)
                if frames[-1].fleeting:
                    break
        for number, source in self._live.items():
            batch[number], changes, dropped = source.poll()
            self._news.changes += [(number, *change) for change in changes]
            if dropped:
                self._news.dropped[number] = dropped
            self._news.clips |= source.finished_clips() | source.clips.drafts()
        if self._live:
            self._shed(until_s)
        batch = {number: frames for number, frames in batch.items() if frames}
        news, self._news = self._news, News()
        news.warnings = [printable(self._warnings.popleft()) for _ in range(len(self._warnings))]
        news.changes = [(number, state, why and printable(why)) for number, state, why in news.changes]
        batch = pace(batch, news) if pace else batch
        news.frames = {number: len(frames) for number, frames in batch.items()}
        news.stepped = any(frame.stepped for frames in batch.values() for frame in frames)
        # A tick with no frames and no changes is never passed on, so the counts wait for one that is.
        telling = {*batch, *(number for number, *_ in news.changes)}
        news.tallies = {number: tally.news() for number, tally in self._tallies.items() if number in telling}
        self._states |= {number: (state, why) for number, state, why in news.changes}
        news.latest_s = max((frames[-1].time_s for frames in batch.values()), default=0.0)
        news.next_s = until_s if self._live else min((frame.time_s for frame in self._next.values()), default=math.inf)
        return batch, news

    def _shed(self, now_s: float) -> None:
        """Drop frames if decoding is behind, or if ticks come late, which means that later stages are overloaded."""
        late_s = LATE_TICK_S if any(source.active for source in self._live.values()) else LATE_QUIET_TICK_S
        self._processing.tick(now_s, now_s - self._asked_s > late_s)
        behind = sum(source.behind_s > LATE_DECODING_S for source in self._live.values())
        self._decoding.tick(now_s, behind > LATE_SHARE * len(self._live))
        self._asked_s = now_s
        for number, source in self._live.items():
            decoded, kept = self._decoding.share(number), self._processing.share(number)
            source.shed(min(decoded, kept / YIELDING_SHARE) if source.quiet else decoded, kept)
        if self._news.dropped and (self._decoding.shedding or self._processing.shedding):
            if now_s - self._shed_s > SPELL_S:
                self._warnings.append(
                    "Decoding is overloaded: frames are dropped, first on cameras of low priority. "
                    "Lower the cameras' own rate or size, or add cores."
                    if self._decoding.shedding
                    else "Tracking is overloaded: frames are dropped, first on cameras of low priority. "
                    "Lower `fps`, or add cores."
                )
            self._shed_s = now_s

    def _open_more(self) -> None:
        """Open every file, and as many live cameras as may start now, the highest priority first."""
        room = MOST_STARTING - sum(source.starting for source in self._live.values())
        for number, camera in sorted(self._unopened.items(), key=lambda item: -item[1].priority):
            if (live := is_live(camera.source)) and room <= 0:
                continue
            room -= live
            self._open(number, self._unopened.pop(number))

    def _open(self, number: int, camera: Camera) -> None:
        index, time_s = self._resume.get(number, (0, 0.0))
        if is_live(camera.source):
            self._live[number] = LiveSource(camera, self._threads, index, time_s, self._warnings.append)
            self._tallies[number], self._demands[number] = self._live[number].tally, self._live[number].demand
        elif number in self._resume:
            self._news.changes.append((number, "failed", f"{camera.source}: the process that was reading it died"))
        else:
            tally, demand = self._tallies[number], self._demands[number] = Tally(), Demand()
            frames = read_frames(camera, self._threads, self._warnings.append, tally, demand)
            # With no core to spare, working ahead would only cost memory.
            self._files[number] = self._ahead(frames) if self._threads > 1 and not self._steered else frames
            self._news.changes.append((number, "up", None))
            self._advance(number)

    def _close(self, number: int) -> None:
        if source := self._live.pop(number, None):
            self._news.clips |= source.finished_clips(everything=True)
            source.close()
            self._resume[number] = source.position()
        for held in self._files, self._next, self._tallies, self._demands:
            held.pop(number, None)

    def _ahead(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """The same frames, decoded on a thread that works on while the last tick's are copied and sent."""
        coming = deque(self._decoder.submit(next, frames, None) for _ in range(FRAMES_AHEAD))
        while frame := coming.popleft().result():
            coming.append(self._decoder.submit(next, frames, None))
            yield frame

    def _advance(self, number: int) -> None:
        try:
            frame = next(self._files[number], None)
        except SourceError as error:
            self._news.changes.append((number, "failed", str(error)))
        else:
            if frame is not None and frame.time_s < self._end_s.setdefault(number, frame.time_s + self._duration_s):
                self._next[number] = frame
                return
            self._news.changes.append((number, "done", None))
        del self._files[number]


def _priorities(cameras: dict[int, Camera]) -> dict[int, float]:
    return {number: camera.priority for number, camera in cameras.items() if is_live(camera.source)}
