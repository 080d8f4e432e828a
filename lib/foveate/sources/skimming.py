"""Decodes only the packets of a stream that are needed: for `min_stay`, and for a file's `fps` and `from`.

A picture depends on the packets since the last key frame. So packets are held back undecoded, and are either
decoded after all when a later one is needed, or thrown away at the next key frame.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
from av.video.frame import PictureType

from foveate.settings import Camera
from foveate.sources.change import ChangeDetector
from foveate.sources.decoding import Converter, Decoder
from foveate.sources.timing import MOST_REORDERED

SETTLE_S = 1.9
"""After a change, every frame is decoded for at least this long, so that tracks can begin and end."""
CHECK_EVERY_S = 0.25
LONGEST_SPAN_S = 10.0
"""However long `min_stay` is, pictures are never further apart than this."""
MOST_HELD_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class Coded:
    """A picture that has not been decoded yet."""

    packet: av.Packet
    time_s: float
    """When it is shown. With B-frames, packets do not come in this order."""
    wanted: bool = True
    """If False, it is decoded only for the sake of later pictures."""


Pictures = Iterator[tuple[av.VideoFrame, Coded]]


class Skimmer:
    """Takes a stream's packets in order, and gives the pictures that it decodes in order of time, each once.

    With the camera's `min_stay`, a quiet stretch gives only key frames. When one of them shows a change, the
    pictures since the last one follow first. The stream never counts as quiet before `start_s`.
    """

    def __init__(self, decoder: Decoder, camera: Camera, warn: Callable[[str], object], start_s: float = 0) -> None:
        self._decoder, self._warn = decoder, warn
        self._span_s = min(camera.min_stay or 0, LONGEST_SPAN_S)
        self._detector, self._convert = ChangeDetector(camera), Converter()
        self._quiet = False
        self._held: list[Coded] = []
        """While it is quiet, this begins with the key frame that was given last."""
        self._held_bytes = 0
        self._key: list[Coded] = []
        """The newest key frame, and the packets after it that are shown before it, as in an open GOP."""
        self._sent: dict[int, Coded] = {}
        self._serial = 0
        self._key_s = self._given_s = self._checked_s = -math.inf
        self._changed_s, self._keys_stand_alone, self._wide_gaps = start_s, False, 0

    def decode(self, coded: Coded) -> Pictures:
        if 0 < len(self._key) <= MOST_REORDERED and coded.time_s < self._key[0].time_s:
            self._key.append(coded)
            return
        yield from self._take_key()
        if coded.packet.is_keyframe:
            self._key = [coded]
            if not self._decoder.reorders:
                yield from self._take_key()
            return
        self._hold([coded])
        due = coded.time_s - self._given_s >= self._span_s if self._quiet else coded.wanted
        if due or self._held_bytes > MOST_HELD_BYTES:
            yield from self._catch_up()

    def finish(self) -> Pictures:
        """The remaining pictures. No key frame follows to show that nothing changed, so they are decoded."""
        yield from self._take_key()
        if any(coded.wanted for coded in self._held):
            yield from self._catch_up()
        yield from self._give(self._drain())

    def _take_key(self) -> Pictures:
        if self._key:
            group, self._key = self._key, []
            gap_s, self._key_s = group[0].time_s - self._key_s, group[0].time_s
            yield from self._quiet_key(group, gap_s) if self._quiet else self._busy_key(group, gap_s)

    def _quiet_key(self, group: list[Coded], gap_s: float) -> Pictures:
        self._hold(group)
        key = group[0]
        if key.time_s + gap_s - self._given_s <= self._span_s + 1e-3 and self._held_bytes < MOST_HELD_BYTES / 2:
            return  # The next key frame will be soon enough.
        pictures = self._send(key) + self._drain()
        if pictures and not self._changed(pictures[0][0], key.time_s):
            self._hold([key], anew=True)
            yield from self._give(pictures)
        else:
            yield from self._catch_up()

    def _busy_key(self, group: list[Coded], gap_s: float) -> Pictures:
        key, *leading = group
        if self._held and not any(coded.wanted for coded in leading):
            yield from self._give(self._drain())
            self._hold([key], anew=True)
        else:
            self._hold(group)
        if any(coded.wanted for coded in group):
            yield from self._catch_up()
        if not self._span_s or not self._has_settled(key):
            return
        if gap_s <= 1.02 * self._span_s and self._keys_stand_alone:  # 60 frames at 29.97 a second count as 2 s.
            yield from self._catch_up()
            yield from self._give(self._drain())
            self._hold([key], anew=True)
            self._quiet = True
            if not self._has_settled(key):  # The decoder's last pictures showed a change.
                yield from self._catch_up()
        elif self._span_s < gap_s < math.inf:
            self._wide_gaps += 1
            if self._wide_gaps == 2:
                apart_s = math.ceil(10 * gap_s - 0.1) / 10
                longer = f"use a `min_stay` of {apart_s:g}, or " if apart_s <= LONGEST_SPAN_S else ""
                self._warn(
                    f"its key frames are {apart_s:g} s apart, so `min_stay` can't skip anything: {longer}"
                    f"set the camera's key frame interval to {self._span_s:g} s or less"
                )

    def _has_settled(self, key: Coded) -> bool:
        return key.time_s - self._changed_s >= SETTLE_S

    def _hold(self, more: list[Coded], anew: bool = False) -> None:
        if anew:
            self._held, self._held_bytes = [], 0
        self._held += more
        self._held_bytes += sum(coded.packet.size for coded in more)

    def _catch_up(self) -> Pictures:
        held, self._quiet = self._held, False
        self._hold([], anew=True)
        for coded in held:
            yield from self._give(self._send(coded))

    def _send(self, coded: Coded) -> list[tuple[av.VideoFrame, Coded]]:
        """The decoder passes a packet's timestamp on to its picture, so a serial number there links the two."""
        self._serial += 1
        self._sent[self._serial] = coded
        self._sent.pop(self._serial - 100, None)  # It never became a picture.
        stamp, coded.packet.pts = coded.packet.pts, self._serial
        pictures = self._decoder.decode(coded.packet, only_if_referenced=not coded.wanted and not self._quiet)
        coded.packet.pts = stamp
        return self._paired(pictures)

    def _drain(self) -> list[tuple[av.VideoFrame, Coded]]:
        return self._paired(self._decoder.drain())

    def _paired(self, pictures: list[av.VideoFrame]) -> list[tuple[av.VideoFrame, Coded]]:
        return [(picture, coded) for picture in pictures if (coded := self._sent.pop(picture.pts or 0, None))]

    def _give(self, pictures: list[tuple[av.VideoFrame, Coded]]) -> Pictures:
        for picture, coded in pictures:
            if coded.packet.is_keyframe:  # With intra refresh, a "key frame" is only the start of a sweep.
                self._keys_stand_alone = picture.pict_type == PictureType.I
            if coded.time_s > self._given_s:
                self._given_s = coded.time_s
                if self._span_s and coded.time_s - self._checked_s >= CHECK_EVERY_S:
                    self._changed(picture, coded.time_s)
                yield picture, coded

    def _changed(self, picture: av.VideoFrame, time_s: float) -> bool:
        self._checked_s = time_s
        if changed := self._detector.changed(self._convert(picture, time_s=time_s)):
            self._changed_s = max(self._changed_s, time_s)
        return changed
