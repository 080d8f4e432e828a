"""Short MP4 clips, copied from a camera's own packets. Nothing is encoded for them."""

import io
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import av
import numpy as np

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources.decoding import Decoder, codec_of, new_codec
from foveate.sources.ring import Coded, Player, Ring

Span = tuple[float, float]
"""A clip's first and last time, in seconds."""

MOST_WAITING = 100
"""Clips of one camera whose end has not come yet."""
ALERT_DELAY_S = 5.0
"""Packets are kept this much longer than a clip needs, as its alert takes a while to get here."""
DRAFT = " so far"
"""Added to a clip's name, it names what had been recorded of it when it was asked for."""
_TICKS = 90_000
_START_CODES = b"\0\0\1", b"\0\0\0\1"


class Clip(NamedTuple):
    mp4: bytes
    start_s: float
    """The time of its first picture, which is the last key frame before the span."""


@dataclass(frozen=True, slots=True)
class Parameters:
    """What it takes to decode a stream's packets or to copy them. It outlives the stream."""

    codec: str
    decoder: str
    extradata: bytes | None
    reorders: bool
    in_decoding_order: bool
    """Its packets' times do not say when a B-frame is shown."""
    template: av.VideoStream | None
    """None if MP4 can't hold this codec."""

    @classmethod
    def of(cls, stream: av.VideoStream, stamped: bool) -> Self:
        template, codec = None, stream.cctx
        with suppress(ValueError):
            template = av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)
        return cls(codec_of(stream), codec.name, codec.extradata, codec.has_b_frames, not stamped, template)


class LiveClips:
    """The clips that are asked of one live camera. Any thread may ask for them and take them."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn, self._lock = warn, threading.Lock()
        self._ring, self._shift_s = Ring(), 0.0
        self._parameters: Parameters | None = None
        self._waiting: dict[str, Span] = {}
        self._made: dict[str, bytes] = {}
        self._undrafted: list[str] = []

    @staticmethod
    def keep_s(camera: Camera) -> float:
        """How far back the ring must reach for the camera's rules."""
        lengths = [rule.clip_before + rule.clip_after for rule in camera.alerts.values() if rule.clip]
        return max(lengths) + ALERT_DELAY_S if lengths else 0.0

    def follow(self, ring: Ring, parameters: Parameters | None, shift_s: float) -> None:
        """Cut from this ring, whose clock is `shift_s` ahead of the camera's. Another's packets don't go with it."""
        if ring is not self._ring:
            with self._lock:
                self._finish(everything=True)
                self._ring, self._parameters, self._shift_s = ring, parameters, shift_s
        self._shift_s = shift_s

    def ask(self, name: str, span_s: Span) -> None:
        """Asks for a clip, which `take` gives under this name once its end has come."""
        with self._lock:
            if len(self._waiting) < MOST_WAITING:
                self._waiting[name] = span_s
                self._undrafted.append(name)
            else:
                self._warn(f"over {MOST_WAITING} clips at once, so some alerts have none. Set a `pause`")

    def take(self, everything: bool = False) -> dict[str, bytes]:
        """Returns the finished clips by name. With `everything`, those that still wait are finished early."""
        with self._lock:
            self._finish(everything)
            made, self._made = self._made, {}
        return made

    def drafts(self) -> dict[str, bytes]:
        """The `DRAFT` of each clip that has begun to wait since the last call. A crash would leave only that."""
        with self._lock:
            names, self._undrafted = self._undrafted, []
            return self._cut({name + DRAFT: self._waiting[name] for name in names if name in self._waiting})

    def _finish(self, everything: bool) -> None:
        latest_s = self._ring.latest_s - self._shift_s
        due = [name for name, span_s in self._waiting.items() if everything or span_s[1] <= latest_s]
        self._made |= self._cut({name: self._waiting.pop(name) for name in due}, self._warn)

    def _cut(self, spans_s: dict[str, Span], warn: Callable[[str], object] | None = None) -> dict[str, bytes]:
        made: dict[Span, bytes] = {}
        for span_s in set(spans_s.values()):  # People who enter together share one span.
            own_s = span_s[0] + self._shift_s, span_s[1] + self._shift_s
            try:
                made[span_s] = mp4_of(self._parameters, self._ring.since(), own_s).mp4
            except SourceError as error:
                if warn:
                    warn(str(error))
        return {name: made[span_s] for name, span_s in spans_s.items() if span_s in made}


def mp4_of(parameters: Parameters | None, packets: Sequence[Coded], span_s: Span) -> Clip:
    """The packets from the last key frame before the span to its end. They are given in the order of decoding."""
    keys = [n for n, coded in enumerate(packets) if coded.packet.is_keyframe]
    start = max((n for n in keys if packets[n].time_s <= span_s[0]), default=keys[0] if keys else len(packets))
    stop = max((n + 1 for n, coded in enumerate(packets) if coded.time_s <= span_s[1]), default=0)
    if parameters is None or start >= stop or max(coded.time_s for coded in packets) < span_s[0]:
        raise SourceError("an alert has no clip, as no key frame was held for its time")
    try:
        with ExitStack() as stack:
            template = _template(parameters, packets[start:stop], stack)
            packets, times_s = packets[start:stop], [coded.time_s for coded in packets[start:stop]]
            if parameters.in_decoding_order and (parameters.reorders or template.cctx.has_b_frames):
                times_s = _shown_s(parameters, packets)
            # In an open GOP, pictures that are shown before the key frame depend on what was left out.
            shown = [(coded, time_s) for coded, time_s in zip(packets, times_s, strict=True) if time_s >= times_s[0]]
            path = Path(stack.enter_context(TemporaryDirectory()), "clip.mp4")
            _write(path, template, parameters.codec, shown)
            return Clip(path.read_bytes(), times_s[0])
    except OSError as error:
        raise SourceError(f"an alert has no clip, as the temporary folder can't be written: {error.strerror}") from None
    except (av.FFmpegError, ValueError):
        raise SourceError("an alert has no clip, as MP4 can't hold this video: use H.264 or H.265") from None


def _template(parameters: Parameters, packets: Sequence[Coded], stack: ExitStack) -> av.VideoStream:
    """The stream whose parameters the clip gets. A camera may send them only with its key frames, or change them."""
    first = bytes(packets[0].packet)
    if parameters.codec in ("h264", "hevc") and (parameters.extradata or first).startswith(_START_CODES):
        for prefix in b"", parameters.extradata or b"":
            raw = stack.enter_context(av.open(io.BytesIO(prefix + first), "r", parameters.codec))
            if raw.streams.video[0].cctx.width and raw.streams.video[0].cctx.extradata:
                return raw.streams.video[0]
    if parameters.template is None:
        raise ValueError
    return parameters.template


def _shown_s(parameters: Parameters, packets: Sequence[Coded]) -> list[float]:
    """When each packet is shown, where only decoding it tells. One that gives no picture gets -inf."""
    player = Player(Decoder(new_codec(parameters.decoder, parameters.extradata)))
    order = [id(own) for coded in packets for _, own in player.send(coded)] + [id(own) for _, own in player.drain()]
    times_s = dict(zip(order, sorted(coded.time_s for coded in packets), strict=False))
    return [times_s.get(id(coded), -np.inf) for coded in packets]


def _write(path: Path, template: av.VideoStream, codec: str, shown: list[tuple[Coded, float]]) -> None:
    # Cameras send timestamps that are missing or repeated, and MP4 takes none of those.
    ticks = np.array([round((time_s - shown[0][1]) * _TICKS) for _, time_s in shown])
    order, steps = np.argsort(ticks, kind="stable"), np.arange(len(ticks))
    ticks[order] = rising = np.maximum.accumulate(ticks[order] - steps) + steps
    decoding = rising - (rising - ticks).max()
    duration = int(np.median(np.diff(rising))) if len(rising) > 1 else _TICKS
    with av.open(f"file:{path}", "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream_from_template(template, opaque=True)
        stream.time_base = time_base = Fraction(1, _TICKS)
        if codec == "hevc":
            stream.cctx.codec_tag = "hvc1"  # Safari plays no other.
        for (coded, _), pts, dts in zip(shown, ticks.tolist(), decoding.tolist(), strict=True):
            copy = av.Packet(bytes(coded.packet))
            copy.stream, copy.time_base, copy.is_keyframe = stream, time_base, coded.packet.is_keyframe
            copy.pts, copy.dts, copy.duration = pts, dts, duration
            container.mux(copy)
