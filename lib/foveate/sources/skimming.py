"""Decodes only the packets of a stream that are needed: for `min_stay`, a file's `fps` and `from`, and overload.

A picture depends on the packets since the last key frame. So packets are held back in the ring, and are either
decoded after all when a later one is needed, or thrown away at the next key frame.
"""

import math
from collections.abc import Callable, Iterator

from av.video.frame import PictureType

from foveate.sources.activity import Activity
from foveate.sources.decoding import Converter
from foveate.sources.ring import MOST_BYTES, Coded, Decoded, Player, Ring
from foveate.sources.timing import MOST_REORDERED

LONGEST_SPAN_S = 10.0
"""However long `min_stay` is, pictures are never further apart than this."""
MOST_HELD_BYTES = MOST_BYTES * 3 // 4

Pictures = Iterator[Decoded]


class Skimmer:
    """Takes a stream's packets in order, and gives the pictures that it decodes in order of time, each once.

    Given an `activity` whose camera has `min_stay`, a quiet stretch gives only key frames. When one of them shows a
    change, the pictures since the last one follow first.
    """

    def __init__(
        self, player: Player, ring: Ring, activity: Activity | None = None, warn: Callable[[str], object] = id
    ) -> None:
        self._player, self._ring, self._warn = player, ring, warn
        self._activity = activity if activity and activity.camera.min_stay else None
        self._span_s = min(activity.camera.min_stay or 0, LONGEST_SPAN_S) if activity else 0
        self._convert, self._quiet = Converter(), False
        self._first: Coded | None = None
        """The first packet that is held back. While it is quiet, this is the key frame that was given last."""
        self._stop = 0
        """The number after the last packet that is held back."""
        self._key: list[Coded] = []
        """The newest key frame, and the packets after it that are shown before it, as in an open GOP."""
        self._key_s = self._given_s = self._cut_s = -math.inf
        self._keys_stand_alone, self._wide_gaps = False, 0

    def decode(self, coded: Coded) -> Pictures:
        self._ring.add(coded)
        if 0 < len(self._key) <= MOST_REORDERED and coded.time_s < self._key[0].time_s:
            self._key.append(coded)
            return
        yield from self._take_key()
        if coded.packet.is_keyframe:
            self._key = [coded]
            if not self._player.decoder.reorders:
                yield from self._take_key()
            return
        self._hold([coded])
        due = coded.time_s - self._given_s >= self._span_s if self._quiet else coded.wanted
        if due or self._held_bytes() > MOST_HELD_BYTES:
            yield from self._catch_up()

    def finish(self) -> Pictures:
        """The remaining pictures. No key frame follows to show that nothing changed, so they are decoded."""
        yield from self._take_key()
        if any(coded.wanted for coded in self._held()):
            yield from self._catch_up()
        yield from self._give(self._player.drain())

    def _take_key(self) -> Pictures:
        if self._key:
            group, self._key = self._key, []
            gap_s, self._key_s = group[0].time_s - self._key_s, group[0].time_s
            yield from self._quiet_key(group, gap_s) if self._quiet else self._busy_key(group, gap_s)

    def _quiet_key(self, group: list[Coded], gap_s: float) -> Pictures:
        self._hold(group)
        key = group[0]
        if key.time_s + gap_s - self._given_s <= self._span_s + 1e-3 and self._held_bytes() < MOST_HELD_BYTES / 2:
            return  # The next key frame will be soon enough.
        pictures = self._player.send(key) + self._player.drain()
        if pictures and self._activity and not self._activity.test(self._convert(pictures[0][0], time_s=key.time_s)):
            self._begin_at(group)
            yield from self._give(pictures)
        else:
            yield from self._catch_up()

    def _busy_key(self, group: list[Coded], gap_s: float) -> Pictures:
        key, *leading = group
        if self._first and not any(coded.wanted for coded in leading):
            yield from self._give(self._player.drain())
            self._begin_at(group)
        else:
            self._hold(group)
        if any(coded.wanted for coded in group):
            yield from self._catch_up()
        if not self._activity or not self._activity.is_quiet(key.time_s):
            return
        if gap_s <= 1.02 * self._span_s and self._keys_stand_alone:  # 60 frames at 29.97 a second count as 2 s.
            yield from self._catch_up()
            yield from self._give(self._player.drain())
            self._begin_at(group)
            self._quiet = True
            if not self._activity.is_quiet(key.time_s):  # The decoder's last pictures showed a change.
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

    def _held(self) -> list[Coded]:
        held = self._ring.since(self._first.number, self._stop) if self._first else []
        return [coded for coded in held if coded.time_s >= self._cut_s]

    def _held_bytes(self) -> int:
        return self._ring.bytes - self._first.position if self._first else 0

    def _hold(self, more: list[Coded]) -> None:
        self._first, self._stop = self._first or more[0], more[-1].number + 1

    def _begin_at(self, group: list[Coded]) -> None:
        """Forget what is held back, and the pictures that are shown before this key frame, as they depend on that."""
        self._first, self._cut_s = None, group[0].time_s
        self._hold(group)
        self._ring.trim(group[0].number)

    def _catch_up(self) -> Pictures:
        held, self._first, self._quiet = self._held(), None, False
        self._ring.trim(self._stop)
        for coded in held:
            yield from self._give(self._player.send(coded, only_if_referenced=not coded.wanted))

    def _give(self, pictures: list[Decoded]) -> Pictures:
        for picture, coded in pictures:
            if coded.packet.is_keyframe:  # With intra refresh, a "key frame" is only the start of a sweep.
                self._keys_stand_alone = picture.pict_type == PictureType.I
            if coded.time_s > self._given_s:
                self._given_s = coded.time_s
                if self._activity and self._activity.is_due(coded.time_s):
                    self._activity.test(self._convert(picture, time_s=coded.time_s))
                yield picture, coded
