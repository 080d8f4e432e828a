"""Video files, through PyAV."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.sources.activity import Activity
from foveate.sources.decoding import (
    Converter,
    Decoder,
    codec_of,
    file_packets,
    lens_of,
    open_file,
    pixel_aspect_of,
    video_stream,
    video_streams,
)
from foveate.sources.fovea import Fovea
from foveate.sources.info import TOO_LARGE, Part, SourceInfo, Tally
from foveate.sources.matroska import is_half_written
from foveate.sources.ring import Coded, Player, Ring
from foveate.sources.skimming import Skimmer
from foveate.sources.timing import BRIDGED_GAP_S, MOST_REORDERED, PacketClock, Slots, Timeline
from foveate.sources.twins import Twin
from foveate.sources.wallclock import header_time_s

PoseAt = Callable[[float], tuple[Pose | None, float | None]]
"""From seconds since the first frame to the pose and Unix time, where they are known."""
Numbered = Iterator[tuple[av.VideoFrame, int, float]]
"""Pictures, each with its number and time in its file."""

SEEK_FROM_S = 60.0
"""Up to here, reading past the packets before `from` is quick, and counts the frames exactly."""
_EVERY_FRAME = Camera.model_validate({"source": ""})
_PACKETS_AHEAD, _KEPT_S = 2 * MOST_REORDERED, 0.5
"""A decoder with B-frames and threads takes packets well past a picture before it gives that."""
_DISCONTINUITY_S = 10
"""In formats whose clock may restart, such as MPEG-TS, a longer step is no real gap. FFmpeg's own figure."""
_DATED_FRAMES = "dhav"
"""Each frame of Dahua's .dav has the recorder's date and time, so a step of any length in it is a real gap."""
_DECODING_ORDER_ONLY = ("avi", "h264", "hevc", "dhav", "asf", "m4v", "mpeg", "mpegvideo")
"""These formats do not always say when a B-frame is shown, so that is known only once it has been decoded."""


def video_info(path: Path, decode: bool = True, count: bool = False) -> SourceInfo:
    """What a video holds. Raises SourceError if it can't be read.

    The size and lens come from the first picture, so without `decode` they are left out. With `count` too, a
    file that states no length is read through to measure it, without being decoded.
    """
    with opened(path, quick=True) as video:
        fps, duration_s = _fps(video.stream), _duration_s(video.container, video.stream)
        info = SourceInfo(fps=fps, codec=codec_of(video.stream))
        if decode:
            picture = next(video.pictures())[0]
            info = replace(info, size=Converter()(picture).size, lens=lens_of(picture))
        elif count and not duration_s:
            duration_s = max((time_s + 1 / fps for _, time_s in video.timed_packets(PacketClock())), default=None)
        created_s = header_time_s(video.container.metadata.get("creation_time", ""))
        if video.format == _DATED_FRAMES and video.stream.start_time:
            info = replace(info, clock=datetime(1970, 1, 1) + timedelta(milliseconds=video.stream.start_time))
        frames = round(duration_s * fps) if duration_s else None
        return replace(info, duration_s=duration_s, frames=frames, created_s=created_s)


def video_frames(
    path: Path,
    camera: Camera = _EVERY_FRAME,
    threads: int = 1,
    pose_at: PoseAt = lambda _: (None, None),
    part: Part | None = None,
    tally: Tally | None = None,
    warn: Callable[[str], object] = lambda _: None,
    activity: Activity | None = None,
    twin: Twin | None = None,
) -> Iterator[Frame]:
    """Yields the frames that the camera's settings select, numbered and timed from the file's first.

    `part` gives the stretch to read, and is updated with the file's true length. `tally` counts the frames of that
    stretch. If any frame could not be decoded, SourceError is raised after the last. With a `twin`, the video's
    own pictures are decoded only when that asks for them.
    """
    part, tally = part or Part(path), tally or Tally()
    activity = activity or Activity(camera, max(part.from_s, 0))
    # Frame threads hold pictures back, which would make what `min_stay` decodes depend on the number of cores.
    with opened(path, threads, camera.hardware_decode, at_once=bool(camera.min_stay), warn=warn) as video:
        fps = camera.file_fps if (camera.file_fps or math.inf) < _fps(video.stream) else None
        slots, convert = Slots(fps, part.from_s, part.to_s), Converter()
        sparse = camera.min_stay or fps or part.from_s > 0
        if video.needs_decoding_for_times:
            if camera.min_stay or twin:
                saving = "its sub stream is of no use" if twin else "`min_stay` can't skip anything in it"
                warn(f"{saving}, as it has B-frames but no timestamps: remux it as MP4")
            sparse, twin = False, None

        def aspect() -> float:
            return pixel_aspect_of(video.stream, camera, warn)

        pictures: Iterator[tuple[av.VideoFrame | None, int, float]]
        if twin:
            pictures = video.undecoded(
                twin.begin(video.decoder, aspect, tally, max(video.period_s, 1 / (fps or 1e9))), part
            )
        else:
            pictures = video.skimmed(activity, slots, part, warn) if sparse else video.pictures()
        counted = None
        try:
            for picture, index, time_s in pictures:
                if time_s >= part.to_s:
                    return
                if slots.holds(time_s):
                    tally.frames += 1 if counted is None else index - counted
                    tally.decoded += picture is not None
                    counted = index
                if not slots.keeps(time_s):
                    continue
                pose, utc_s = pose_at(time_s)
                fields: dict[str, Any] = {"index": index, "time_s": time_s, "utc_s": utc_s, "after_gap": video.paused}
                if picture:
                    quiet = activity.is_quiet(time_s) if camera.min_stay and sparse else None
                    yield convert(picture, pose, aspect(), quiet=quiet, **fields)
                elif twin and (frame := twin.frame_at(time_s)):
                    yield replace(frame, pose=pose, **fields)
                else:
                    continue
                video.paused = False
        finally:
            if video.ended:
                part.frames, part.last_s, part.length_s = video.frames, video.last_s, video.last_s + video.step_s
            if counted is not None and part.to_s >= part.length_s and video.ended:
                tally.frames += max(video.frames - 1 - counted, 0)


class Video:
    """An open video file. Its pictures can be gone through once."""

    def __init__(self, path: Path, container: InputContainer, stream: av.VideoStream) -> None:
        self.path, self.container, self.stream, self.decoder = path, container, stream, Decoder(stream.cctx)
        self.format, self.period_s = container.format.name.split(",")[0], 1 / _fps(stream)
        restarts = container.format.flags & Flags.ts_discont.value and self.format != _DATED_FRAMES
        self.longest_step_s = _DISCONTINUITY_S if restarts else math.inf
        self.frames, self.last_s, self.step_s, self.ended = 0, 0.0, 1.0, False
        """Of the frames so far: their count, the last one's time and how long after the one before it came."""
        self.paused = False
        """Whether the recording has paused since this was last cleared."""
        self._tick_s, self._end_s = float(stream.time_base or 0), 0.0
        self._fault: str | None = None

    @property
    def has_index(self) -> bool:
        return self.format in ("mov", "matroska")

    @property
    def needs_decoding_for_times(self) -> bool:
        """Whether it has B-frames, in a format that may not say when they are shown."""
        return self.decoder.reorders and self.format in _DECODING_ORDER_ONLY

    def pictures(self) -> Numbered:
        """Every picture that can be decoded."""
        timeline = Timeline()
        for picture in self._decoded():
            # AVI stores only the order of decoding; the presentation times that FFmpeg makes up for it are shuffled.
            stamp = picture.dts if self.format == "avi" else picture.pts
            self._count(timeline.advance(self._seconds(stamp), self.period_s, self.longest_step_s))
            yield picture, self.frames - 1, self.last_s
        self._check()

    def skimmed(self, activity: Activity, slots: Slots, part: Part, warn: Callable[[str], object]) -> Numbered:
        """The pictures that are wanted, and those that they depend on, with the numbers and times of `pictures`."""
        skimmer, coming_s = Skimmer(Player(self.decoder), Ring(), activity, warn), list[float]()

        def numbered(pictures: Iterator[tuple[av.VideoFrame, Coded]]) -> Numbered:
            for picture, coded in pictures:
                count_until(coded.time_s)
                yield picture, self.frames - 1, coded.time_s

        def count_until(time_s: float) -> None:
            while coming_s and coming_s[0] <= time_s:
                self._count(heapq.heappop(coming_s))

        for packet, time_s in self.packets_from(part.from_s):
            if time_s > part.to_s + 1:  # B-frames of the stretch may follow its end.
                yield from numbered(skimmer.finish())
                return
            if time_s >= 0:
                heapq.heappush(coming_s, time_s)
            yield from numbered(skimmer.decode(Coded(packet, time_s, slots.may_keep(time_s))))
        yield from numbered(skimmer.finish())
        count_until(math.inf)
        self._check()

    def undecoded(self, fovea: Fovea, part: Part) -> Iterator[tuple[None, int, float]]:
        """The numbers and times of `pictures`. At each, the fovea's ring holds the packets that its picture needs."""
        ring, coming_s = fovea.ring, list[float]()
        for packet, time_s in chain(self.packets_from(part.from_s), [(None, math.inf)]):
            if packet is not None:
                ring.add(Coded(packet, time_s))
            fovea.ended = packet is None
            if 0 <= time_s < math.inf:
                heapq.heappush(coming_s, time_s)
            while len(coming_s) > (0 if fovea.ended else _PACKETS_AHEAD):
                self._count(heapq.heappop(coming_s))
                yield None, self.frames - 1, self.last_s
                if key := ring.key_before(self.last_s - _KEPT_S):
                    ring.trim(key.number)
        self._check()

    def timed_packets(self, clock: PacketClock) -> Iterator[tuple[av.Packet, float]]:
        for packet in self._packets():
            stamp = packet.dts if self.format == "avi" or packet.pts is None else packet.pts
            yield packet, clock.advance(self._seconds(stamp), self.period_s, self.longest_step_s, self.decoder.reorders)

    def packets_from(self, from_s: float) -> Iterator[tuple[av.Packet, float]]:
        """The packets from a key frame before `from_s` on, with their times from the first picture."""
        with opened(self.path) as other:  # The first packets may be cut by an edit list, or precede a key frame.
            skimmer = Skimmer(Player(other.decoder), Ring())
            coded = (Coded(*timed) for timed in other.timed_packets(PacketClock()))
            shown = next((first for one in coded for _, first in skimmer.decode(one)), None)
            shown = shown or next((first for _, first in skimmer.finish()), None)
        packets = self.timed_packets(clock := PacketClock(-shown.time_s if shown else 0.0))
        if from_s > SEEK_FROM_S and shown and self.has_index and next(packets, None):
            # A second early, as the index is in order of decoding.
            self.container.seek((shown.packet.pts or 0) + int((from_s - 1) / self._tick_s), stream=self.stream)
            packets = self.timed_packets(clock)
            for packet, time_s in islice(packets, 1):
                self.frames = round(time_s * float(self.stream.average_rate or 1 / self.period_s))
                yield packet, time_s
                packets = (timed for timed in packets if timed[1] > time_s)
        yield from packets

    def _count(self, time_s: float) -> None:
        self.paused |= bool(self.last_s) and time_s - self.last_s > BRIDGED_GAP_S + self.period_s
        self.frames, self.last_s, self.step_s = self.frames + 1, time_s, time_s - self.last_s or self.step_s

    def _seconds(self, stamp: int | None) -> float | None:
        return None if stamp is None else stamp * self._tick_s

    def _decoded(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            yield from self.decoder.decode(packet)
        yield from self.decoder.drain()

    def _packets(self) -> Iterator[av.Packet]:
        """The video's packets, as far as they can be read. `_check` reports what went wrong."""

        def gap() -> None:
            self._fault = "it is damaged: a stretch of it holds no video, and the rest was read"

        try:
            for packet in file_packets(self.container, gap):
                if packet.size and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._end_s = max(self._end_s, (stamp + (packet.duration or 0)) * float(packet.time_base))
                if packet.size and packet.stream is self.stream:
                    yield packet
        except av.FFmpegError as error:
            self._fault = f"it breaks off part-way: {error.strerror}"

    def _check(self) -> None:
        self.ended = True
        if self._fault:
            raise SourceError(self._fault)
        if not self.frames:
            # FFmpeg gives no size for a picture that is over `max_pixels`.
            too_large = "" if self.stream.cctx.width else f", or {TOO_LARGE}"
            raise SourceError(f"it holds no picture that can be decoded{too_large}")
        if self._is_cut_off():
            raise SourceError(f"it is cut off after {self.frames} frames: its header promises more")
        if self.format == "matroska" and is_half_written(self.path):
            raise SourceError(f"it is cut off after {self.frames} frames: its recorder has not finished writing it")
        if damaged := self.decoder.damaged:
            raise SourceError(f"it is damaged: {self.frames} frames were read, and at least {damaged} could not be")

    def _is_cut_off(self) -> bool:
        """FFmpeg takes the end of a cut-off file for the end of the video, so ask the header."""
        stream, reached_s = self.stream, self._end_s + 0.2 + 2 * self.period_s
        match self.format:
            case "mov" if len(stream.index_entries):
                last = stream.index_entries[-1]
                return last.pos + last.size > (self.container.size or math.inf)
            case "avi":
                return reached_s < stream.frames * self._tick_s
            case "matroska" | "flv":  # Their duration is that of the longest stream, which may be the sound.
                return reached_s < (self.container.duration or 0) / av.time_base
        return False


@contextmanager
def opened(
    path: Path,
    threads: int = 1,
    hardware: bool = False,
    quick: bool = False,
    at_once: bool = False,
    warn: Callable[[str], object] = lambda _: None,
) -> Iterator[Video]:
    try:
        with open_file(path, hardware, quick) as container:
            tracks = _moving(path, video_streams(container))
            stream = video_stream(container, threads, at_once, tracks)
            if other := next((track for track in tracks if track is not stream), None):
                warn(
                    f"only the largest of its {len(tracks)} video tracks is read, or the first of equals: to search "
                    f"another, copy it out with `ffmpeg -i FILE -map 0:{other.index} -c copy other.mkv`"
                )
            yield Video(path, container, stream)
    except SourceError as error:
        raise SourceError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except OSError as error:
        raise SourceError(f"{path}: it can't be read: {error.strerror}") from None
    except av.FFmpegError:
        raise SourceError(f"{path}: {_why_unreadable(path)}") from None


def _moving(path: Path, streams: list[av.VideoStream]) -> list[av.VideoStream]:
    """The streams that hold more than one picture. A cover picture is not always marked as one."""
    counts: Counter[int] = Counter()
    if len(streams) > 1:
        with suppress(av.FFmpegError), open_file(path, quick=True) as container:
            for packet in islice(file_packets(container), 2000):
                counts[packet.stream_index] += packet.size > 0
                if all(counts[stream.index] > 1 for stream in streams):
                    break
    return [stream for stream in streams if counts[stream.index] > 1] or streams


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    if start[4:] == b"ftyp":
        return "its index is missing, as when a recording is cut off: let the camera repair it, or try untrunc"
    if start.startswith(b"#EXTM3U"):
        return "a playlist on disk may list only files that are on disk: give a stream's own URL as the source"
    return "it is not a video or a photo that can be read"


def _fps(stream: av.VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or 25)


def _duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None
