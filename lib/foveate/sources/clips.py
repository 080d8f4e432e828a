"""Short MP4 clips, copied from a camera's own packets. Nothing is decoded or encoded for them."""

import io
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources.decoding import codec_of, file_packets, open_file, video_stream

Span = tuple[float, float]
"""A clip's first and last time, in seconds."""

MOST_BYTES = 128 << 20
"""The limit on the packets that are held for one camera, and so on one clip."""
MOST_WAITING = 100
"""Clips of one camera whose end has not come yet."""
ALERT_DELAY_S = 5.0
"""Packets are kept this much longer than a clip needs, as its alert takes a while to get here."""
_TICKS = 90_000
_FARTHEST_STAMP_S = 30.0


@dataclass(slots=True)
class Packet:
    data: bytes
    key_frame: bool
    time_s: float
    """When its picture is shown."""


class ClipBuffer:
    """The last seconds of one live camera. Its reading thread fills it, and any other may ask for clips."""

    def __init__(self, camera: Camera, warn: Callable[[str], object]) -> None:
        self._warn, self._source = warn, camera.source
        self._lock = threading.Lock()
        self._template: av.VideoStream | None = None
        self._groups: deque[list[Packet]] = deque()
        """Each starts with a key frame."""
        self._untimed: list[tuple[Packet, float | None]] = []
        self._bytes = 0
        self._waiting: dict[str, Span] = {}
        self._made: dict[str, bytes] = {}
        self.configure(camera)

    def configure(self, camera: Camera) -> None:
        """Keeps as much as the camera's rules need. With no rule that asks for clips, it keeps nothing."""
        lengths = [rule.clip_before + rule.clip_after for rule in camera.alerts.values() if rule.clip]
        self._keep_s = max(lengths) + ALERT_DELAY_S if lengths else 0.0

    def begin(self, stream: av.VideoStream) -> None:
        """Starts on a new connection, whose packets don't go with the last one's."""
        with self._lock:
            self._finish(everything=True)
            self._groups, self._untimed, self._bytes, self._template = deque(), [], 0, None
            with suppress(ValueError):  # MP4 can't hold this codec.
                # A copy of the stream's parameters, which outlives the connection. Nothing is written to it.
                self._template = av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)

    def add(self, packet: av.Packet, stamp_s: float | None) -> None:
        """Takes each packet of video, with its timestamp if the stream has real ones."""
        if not self._keep_s and not self._bytes:
            return
        with self._lock:
            if packet.is_keyframe:
                self._groups.append([])
            if self._groups:
                self._groups[-1].append(own := Packet(bytes(packet), packet.is_keyframe, np.inf))
                self._untimed.append((own, stamp_s))
                self._bytes += packet.size
            while self._bytes > MOST_BYTES or (self._groups and not self._keep_s and not self._waiting):
                self._drop_group()

    def shown(self, time_s: float, stamp_s: float | None) -> None:
        """Takes each decoded picture's camera time and timestamp, and from them sets the times of the new packets."""
        with self._lock:
            for packet, own_s in self._untimed:
                gap_s = 0.0 if own_s is None or stamp_s is None else own_s - stamp_s
                packet.time_s = time_s + (gap_s if abs(gap_s) < _FARTHEST_STAMP_S else 0)
            self._untimed.clear()
            needed_s = min([time_s - self._keep_s, *(from_s for from_s, _ in self._waiting.values())])
            while len(self._groups) > 1 and self._groups[1][0].time_s <= needed_s:
                self._drop_group()

    def ask(self, name: str, span_s: Span) -> None:
        """Asks for a clip, which `take` gives under this name once its end has come."""
        with self._lock:
            if len(self._waiting) < MOST_WAITING:
                self._waiting[name] = span_s
            else:
                self._warn(
                    f"{self._source}: over {MOST_WAITING} clips at once, so some alerts have none. Set a `pause`"
                )

    def take(self, everything: bool = False) -> dict[str, bytes]:
        """Returns the finished clips by name. With `everything`, those that still wait are finished early."""
        with self._lock:
            self._finish(everything)
            made, self._made = self._made, {}
        return made

    def _finish(self, everything: bool) -> None:
        if not self._waiting:
            return
        packets = [packet for group in self._groups for packet in group if packet.time_s < np.inf]
        newest_s = packets[-1].time_s if packets else -np.inf
        made: dict[Span, bytes] = {}  # People who enter together share one span.
        for name in [name for name, (_, to_s) in self._waiting.items() if everything or to_s <= newest_s]:
            span_s = self._waiting.pop(name)
            try:
                self._made[name] = made[span_s] = made.get(span_s) or _mp4(self._template, packets, span_s)
            except SourceError as error:
                self._warn(f"{self._source}: {error}")

    def _drop_group(self) -> None:
        self._bytes -= sum(len(packet.data) for packet in self._groups.popleft())
        self._untimed = self._untimed if self._groups else []


def clip_of_file(path: Path, span_s: Span) -> bytes:
    """Returns an MP4 of this span, in seconds from the file's first picture. Raises SourceError."""
    try:
        with open_file(path) as container:
            stream = video_stream(container, 1)
            tick_s, first = float(stream.time_base or 0), stream.start_time or 0
            period_s = 1 / float(stream.guessed_rate or 25)
            if stream.start_time is not None:  # A bare H.264 file has no times to seek by.
                # Some formats seek to any packet, and not to the key frame before it.
                early_s = 0 if len(stream.index_entries) else _FARTHEST_STAMP_S
                if span_s[0] > early_s:
                    container.seek(first + int((span_s[0] - early_s) / tick_s), stream=stream)
            packets: list[Packet] = []
            for index, one in enumerate(one for one in file_packets(container) if one.stream is stream and one.size):
                stamp = one.dts if one.pts is None else one.pts
                time_s = index * period_s if stamp is None else (stamp - first) * tick_s
                if one.is_keyframe and time_s <= span_s[0]:
                    packets.clear()
                packets.append(Packet(bytes(one), one.is_keyframe, time_s))
                if time_s > span_s[1] + 1:
                    break
            return _mp4(stream, packets, span_s)
    except (av.FFmpegError, OSError) as error:
        raise SourceError(f"a clip can't be copied from it: {error.strerror}") from None


def _mp4(template: av.VideoStream | None, packets: Sequence[Packet], span_s: Span) -> bytes:
    """The packets from the last key frame before the span to its end. They are given in the order of decoding."""
    keys = [n for n, packet in enumerate(packets) if packet.key_frame]
    start = max((n for n in keys if packets[n].time_s <= span_s[0]), default=keys[0] if keys else len(packets))
    stop = max((n + 1 for n, packet in enumerate(packets) if packet.time_s <= span_s[1]), default=0)
    if not (packets := packets[start:stop]):
        raise SourceError("an alert has no clip, as no key frame was held for its time")
    # Cameras send timestamps that are missing or repeated, and MP4 takes none of those.
    ticks = np.array([round((packet.time_s - packets[0].time_s) * _TICKS) for packet in packets])
    order, steps = np.argsort(ticks, kind="stable"), np.arange(len(ticks))
    ticks[order] = rising = np.maximum.accumulate(ticks[order] - steps) + steps
    decoding = rising - (rising - ticks).max()
    duration = int(np.median(np.diff(rising))) if len(rising) > 1 else _TICKS
    file = io.BytesIO()
    try:
        if template is None:
            raise ValueError
        with av.open(file, "w", "mp4") as container:
            stream = container.add_stream_from_template(template, opaque=True)
            stream.time_base = time_base = Fraction(1, _TICKS)
            if codec_of(template) == "hevc":
                stream.cctx.codec_tag = "hvc1"  # Safari plays no other.
            for packet, pts, dts in zip(packets, ticks.tolist(), decoding.tolist(), strict=True):
                copy = av.Packet(packet.data)
                copy.stream, copy.time_base, copy.is_keyframe = stream, time_base, packet.key_frame
                copy.pts, copy.dts, copy.duration = pts, dts, duration
                container.mux(copy)
    except (av.FFmpegError, ValueError):
        raise SourceError("an alert has no clip, as MP4 can't hold this video: use H.264 or H.265") from None
    return file.getvalue()
