"""Decodes single pictures of a main stream, out of its ring of packets."""

import math
import time
from collections.abc import Callable

from av.video.frame import PictureType

from foveate.frame import Frame
from foveate.sources.decoding import Converter, Decoder
from foveate.sources.info import Tally
from foveate.sources.ring import Coded, Decoded, Player, Ring


class Fovea:
    """Asked for pictures in order of time, it decodes each packet at most once, and only those that they need."""

    def __init__(self, ring: Ring, decoder: Callable[[], Decoder], aspect: Callable[[], float], tally: Tally) -> None:
        """`decoder` gives one that is ready for a key frame, and `aspect` the stream's pixel aspect."""
        self.ring, self._new_decoder, self._aspect, self._tally = ring, decoder, aspect, tally
        self.ended = False
        """No more packets will come."""
        self.keys_stand_alone = True
        """With intra refresh, a "key frame" is only the start of a sweep."""
        self._convert = Converter()
        self._player: Player | None = None
        self._next = 0
        """The number of the packet that the decoder expects."""
        self._ready: list[Decoded] = []

    def at(self, time_s: float, patience_s: float = math.inf) -> Frame | None:
        """The picture nearest to this time. None if it can't be decoded, or if that must go on in the next call."""
        deadline, key = time.monotonic() + patience_s, self.ring.key_before(time_s + 1e-6)
        if not key and not (key := next((one for one in self.ring.since() if one.packet.is_keyframe), None)):
            return None
        held = self.ring.since(key.number)
        wanted = min(held, key=lambda coded: abs(coded.time_s - time_s), default=key)
        player = self._player if self._player and self._next >= key.number else self._begin(key)
        self._take([], wanted.time_s)
        for coded in held[self._next - key.number :]:
            if self._ready or time.monotonic() > deadline:
                break
            self._next += 1
            self._take(player.send(coded, only_if_referenced=coded.time_s < wanted.time_s), wanted.time_s)
        if self.ended and not self._ready and self._next == self.ring.end:
            self._take(player.drain(), wanted.time_s)
        return self._frame(self._ready[0]) if self._ready and self._ready[0][1] is wanted else None

    def key_frame(self, key: Coded) -> Frame | None:
        """The picture of a key frame, decoded alone."""
        player = self._begin(key)
        self._take(player.send(key) + player.drain(), key.time_s)
        self.keys_stand_alone = bool(self._ready) and self._ready[0][0].pict_type == PictureType.I
        frame = self._frame(self._ready[0]) if self.keys_stand_alone else None
        self._rest()
        return frame

    def idle(self, time_s: float) -> None:
        """No picture of this time is needed. The decoder is kept for as long as going on with it would save work."""
        if self._player and (key := self.ring.key_before(time_s)) and key.number >= self._next:
            self._rest()

    def _rest(self) -> None:
        if self._player:
            self._player.drain()
        self._player, self._ready = None, []

    def _begin(self, key: Coded) -> Player:
        self._rest()
        self._player, self._next = Player(self._new_decoder()), key.number
        return self._player

    def _take(self, pictures: list[Decoded], from_s: float) -> None:
        self._tally.decoded += len(pictures)
        self._ready = [one for one in self._ready + pictures if one[1].time_s >= from_s]

    def _frame(self, decoded: Decoded) -> Frame:
        return self._convert(decoded[0], None, self._aspect(), time_s=decoded[1].time_s)
