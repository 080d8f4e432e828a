"""Copies a clip out of recordings, by the same times as their frames have."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, groupby
from pathlib import Path

import av

from foveate.errors import UsageError
from foveate.settings import Camera
from foveate.sources.clips import Clip, Parameters, Span, mp4_of
from foveate.sources.open import channels_of
from foveate.sources.ring import MOST_BYTES, Coded
from foveate.sources.schedule import parts
from foveate.sources.timing import BRIDGED_GAP_S, PacketClock
from foveate.sources.video import SEEK_FROM_S, Video, opened

_REORDERED_S = 1.0
"""Packets are read this far past a clip's end, for the B-frames that are shown before it."""
_SEEK_EARLY_S = 2.0


class Recordings:
    """A camera's files, for clips that run on from one into the next. They are listed when that is first needed."""

    def __init__(self, camera: Camera) -> None:
        self._camera = Camera.model_validate(camera.model_dump(include={"source", "channel", "timezone"}))

    def clip(self, origin: str | None, start_s: float, span_s: Span) -> Clip:
        """A clip of this span of the camera's time, around the file `origin` that begins at `start_s`."""
        own = Path(self._camera.source, origin or "")
        stretch = next((one for one in self._stretches if own in one), {own: 0.0}) if origin else {own: 0.0}
        return clip_of_files([(path, start_s + at_s - stretch[own]) for path, at_s in stretch.items()], span_s)

    @cached_property
    def _stretches(self) -> list[dict[Path, float]]:
        """The videos with their starts, split wherever one does not continue another."""
        stretches: list[dict[Path, float]] = []
        with suppress(UsageError):  # Reading reports it.
            for recordings in channels_of(self._camera).values():
                stretches.append({})
                for part in parts(self._camera, recordings, lambda _: None, lambda _: None):
                    stretches += [{}] if part.after_gap or part.photo else []
                    stretches[-1] |= {} if part.photo else {part.path: part.start_s}
        return stretches


def clip_of_files(files: Sequence[tuple[Path, float]], span_s: Span) -> Clip:
    """A clip of this span of a camera's time. Each file comes with the camera's time of its first frame.

    Where the files' encodings differ, or the recording has a gap, the clip is of the longest part that has neither.
    Raises SourceError.
    """
    files = sorted(files, key=lambda file: file[1])
    pieces: list[tuple[Parameters, list[Coded]]] = []
    for (path, start_s), (_, next_s) in zip(files, [*files[1:], (None, math.inf)], strict=True):
        if start_s <= span_s[1] and span_s[0] < next_s:
            for parameters, packets in _pieces(path, start_s, span_s):
                if pieces and _goes_on(*pieces[-1], parameters, packets):
                    pieces[-1][1].extend(packets)
                else:
                    pieces.append((parameters, packets))

    def seconds(piece: tuple[Parameters, list[Coded]]) -> float:
        return min(piece[1][-1].time_s, span_s[1]) - max(piece[1][0].time_s, span_s[0])

    longest = max(pieces, key=seconds, default=None)
    return mp4_of(*longest, span_s) if longest else mp4_of(None, [], span_s)


def _goes_on(before: Parameters, earlier: list[Coded], after: Parameters, later: list[Coded]) -> bool:
    same = (before.codec, before.extradata) == (after.codec, after.extradata)
    return same and later[0].time_s - earlier[-1].time_s < BRIDGED_GAP_S


def _pieces(path: Path, start_s: float, span_s: Span) -> Iterator[tuple[Parameters, list[Coded]]]:
    """A file's packets from the last key frame before the span, split where its recording pauses."""
    from_s, to_s = span_s[0] - start_s, span_s[1] - start_s
    with opened(path) as video:
        parameters = Parameters.of(video.stream, stamped=not video.needs_decoding_for_times)
        held, size, pauses = list[tuple[int, Coded]](), 0, 0
        for packet, time_s in _packets(video, from_s):
            if packet.is_keyframe and time_s <= from_s:
                held, size = [], 0
            if time_s > to_s + _REORDERED_S or (size := size + packet.size) > MOST_BYTES:
                break
            pauses += bool(held) and start_s + time_s - held[-1][1].time_s > BRIDGED_GAP_S
            held.append((pauses, Coded(packet, start_s + time_s)))
    for _, piece in groupby(held, key=lambda one: one[0]):
        yield parameters, [coded for _, coded in piece]


def _packets(video: Video, from_s: float) -> Iterator[tuple[av.Packet, float]]:
    """As `Video.packets_from`. A format without an index gets one, so that each clip does not read all the file."""
    if video.needs_decoding_for_times:
        yield from ((packet, n * video.period_s) for n, (packet, _) in enumerate(video.timed_packets(PacketClock())))
        return
    if from_s > SEEK_FROM_S and not video.has_index:
        stat = video.path.stat()
        keys = [key for key in _key_frames(video.path, stat.st_size, stat.st_mtime_ns) if key[0] <= from_s]
        if keys and (packets := _from_key(video, *keys[-1])):
            yield from packets
            return
        with opened(video.path) as again:
            yield from again.packets_from(from_s)
        return
    yield from video.packets_from(from_s)


@lru_cache(8)
def _key_frames(path: Path, *_version: int) -> list[tuple[float, int, int]]:
    """The time, the timestamp and the size of each key frame."""
    with opened(path) as video:
        packets = video.packets_from(0)
        return [(time_s, one.pts, one.size) for one, time_s in packets if one.is_keyframe and one.pts is not None]


def _from_key(video: Video, key_s: float, stamp: int, size: int) -> Iterator[tuple[av.Packet, float]] | None:
    """The packets from this key frame on. None if seeking does not find it, as where the timestamps start again."""
    tick_s = float(video.stream.time_base or 1)
    try:
        video.container.seek(stamp - int(_SEEK_EARLY_S / tick_s), stream=video.stream)
    except av.FFmpegError:
        return None
    packets = video.timed_packets(PacketClock())
    for packet, own_s in packets:
        if (packet.pts, packet.size) == (stamp, size):
            return ((one, time_s + key_s - own_s) for one, time_s in chain([(packet, own_s)], packets))
        if own_s > SEEK_FROM_S:
            break
    return None
