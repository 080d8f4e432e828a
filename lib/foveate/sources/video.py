"""Video files, through PyAV."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.pose import Pose
from foveate.sources.decoding import (
    Converter,
    codec_of,
    file_packets,
    lens_of,
    open_file,
    pixel_aspect_of,
    video_stream,
)
from foveate.sources.info import TOO_LARGE, SourceInfo
from foveate.sources.timing import Timeline

PoseAt = Callable[[float], tuple[Pose | None, float | None]]
"""From seconds since the first frame to the pose and Unix time, where they are known."""

_DISCONTINUITY_S = 10
"""In formats whose clock may restart, such as MPEG-TS, a longer step is no real gap. FFmpeg's own figure."""


def video_info(path: Path, decode: bool = True) -> SourceInfo:
    """The size and lens come from the first picture, so without `decode` they are left out."""
    with _opened(path, quick=True) as (container, stream):
        fps, duration_s = _fps(stream), _duration_s(container, stream)
        frames = round(duration_s * fps) if duration_s else None
        info = SourceInfo(fps=fps, duration_s=duration_s, frames=frames, codec=codec_of(stream))
        if not decode:
            return info
        picture = next(_pictures(container, stream))
        return replace(info, size=Converter()(picture).size, lens=lens_of(picture))


def video_frames(
    path: Path, threads: int = 1, hardware: bool = False, pose_at: PoseAt = lambda _: (None, None)
) -> Iterator[Frame]:
    """Every frame that can be decoded, numbered and timed from 0. Then SourceError, if any could not."""
    with _opened(path, threads, hardware) as (container, stream):
        convert, timeline, period_s = Converter(), Timeline(), 1 / _fps(stream)
        restarts = container.format.flags & Flags.ts_discont.value  # type: ignore[operator]  # The stub is wrong.
        longest_s = _DISCONTINUITY_S if restarts else math.inf
        # AVI stores only the order of decoding; the presentation times that FFmpeg makes up for it are shuffled.
        by_dts, tick_s = container.format.name == "avi", float(stream.time_base or 0)
        for index, picture in enumerate(_pictures(container, stream)):
            stamp = picture.dts if by_dts else picture.pts
            time_s = timeline.advance(None if stamp is None else stamp * tick_s, period_s, longest_s)
            pose, utc_s = pose_at(time_s)
            yield convert(picture, pose, pixel_aspect_of(stream), index=index, time_s=time_s, utc_s=utc_s)


@contextmanager
def _opened(
    path: Path, threads: int = 1, hardware: bool = False, quick: bool = False
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with open_file(path, hardware, quick) as container:
            yield container, video_stream(container, threads)
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None
    except OSError as error:
        raise SourceError(f"{path}: it can't be read: {error.strerror}") from None
    except av.FFmpegError:
        raise SourceError(f"{path}: {_why_unreadable(path)}") from None


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    if start[4:] == b"ftyp":
        return "its index is missing, as when a recording is cut off: let the camera repair it, or try untrunc"
    if start.startswith(b"#EXTM3U"):
        return "a playlist on disk may list only files that are on disk: give a stream's own URL as the source"
    return "it is not a video or a photo that can be read"


def _pictures(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    decoded = damaged = 0
    end_s = 0.0
    for packet in _then_drain(container):
        if packet is not None and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end_s = max(end_s, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet is not None and packet.stream is not stream:
            continue
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            damaged += decoded > 0  # A recording may begin between two key frames.
            continue
        decoded += len(pictures)
        yield from pictures
    if not decoded:
        # FFmpeg gives no size for a picture that is over `max_pixels`.
        raise SourceError("it holds no picture that can be decoded" + ("" if stream.width else f", or {TOO_LARGE}"))
    if _is_cut_off(container, stream, end_s):
        raise SourceError(f"it is cut off after {decoded} frames: its header promises more")
    if damaged:
        raise SourceError(f"it is damaged: {decoded} frames were read, and at least {damaged} could not be")


def _then_drain(container: InputContainer) -> Iterator[av.Packet | None]:
    """The packets of all streams, then None to drain the decoder, even where reading breaks."""
    gaps: list[bool] = []
    try:
        yield from (packet for packet in file_packets(container, lambda: gaps.append(True)) if packet.size)
    except av.FFmpegError as error:
        yield None
        raise SourceError(f"it breaks off part-way: {error.strerror}") from None
    yield None
    if gaps:
        raise SourceError("it is damaged: a stretch of it holds no video, and the rest was read")


def _is_cut_off(container: InputContainer, stream: av.VideoStream, end_s: float) -> bool:
    """FFmpeg takes the end of a cut-off file for the end of the video, so ask the header."""
    slack_s = 0.2 + 2 / _fps(stream)
    match container.format.name.split(",")[0]:
        case "mov" if len(stream.index_entries):
            last = stream.index_entries[-1]
            return last.pos + last.size > (container.size or math.inf)
        case "avi":
            return end_s + slack_s < stream.frames * (stream.time_base or 0)
        case "matroska" | "flv":  # Their duration is that of the longest stream, which may be the sound.
            return end_s + slack_s < (container.duration or 0) / av.time_base
    return False


def _fps(stream: av.VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or 25)


def _duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None
