"""A stream's last packets, held undecoded. Skimming, clips and a main stream's pictures all come from here."""

import math
import threading
from bisect import bisect_right
from dataclasses import dataclass

import av

from foveate.sources.decoding import Decoder

MOST_BYTES = 128 << 20
"""The limit on the packets that are held for one stream, and so on one clip."""
_MOST_IN_DECODER = 100


@dataclass(slots=True)
class Coded:
    """A picture that has not been decoded yet."""

    packet: av.Packet
    time_s: float
    """When it is shown. With B-frames, packets do not come in this order."""
    wanted: bool = True
    """If False, it is decoded only for the sake of later pictures."""
    number: int = 0
    position: int = 0
    """How many packets and how many bytes the ring took before it."""


Decoded = tuple[av.VideoFrame, Coded]


class Ring:
    """One thread adds packets, and any other may read them."""

    def __init__(self, keep_s: float = 0.0) -> None:
        self.keep_s = keep_s
        """This much of the past can always be decoded, within `MOST_BYTES`."""
        self.end = self.bytes = 0
        """The packets and the bytes that it has taken."""
        self.latest_s, self.reorders = -math.inf, False
        self.key_gap_s = 0.0
        """The time between its last two key frames, or since the last one if that is longer."""
        self._lock = threading.Lock()
        self._held: list[Coded] = []
        self._keys: list[Coded] = []
        self._key_s = math.inf

    def add(self, coded: Coded) -> None:
        coded.number, coded.position, since_s = self.end, self.bytes, coded.time_s - self._key_s
        with self._lock:
            self._held.append(coded)
            self.end, self.bytes = self.end + 1, self.bytes + coded.packet.size
            if coded.packet.is_keyframe:
                self._keys.append(coded)
                self._key_s, self.key_gap_s = coded.time_s, 0.0
        self.reorders |= coded.time_s < self.latest_s
        self.latest_s, self.key_gap_s = max(self.latest_s, coded.time_s), max(self.key_gap_s, since_s)
        while self._held and self.bytes - self._held[0].position > MOST_BYTES:
            self._drop_before(next((key.number for key in self._keys if key is not self._held[0]), self.end))

    def trim(self, number: int) -> None:
        """Let go of the packets before this one, except those that `keep_s` needs."""
        if not self.keep_s:
            self._drop_before(number)
        elif self._keys:
            self._drop_before(min(number, (self.key_before(self.latest_s - self.keep_s) or self._keys[0]).number))

    def since(self, number: int = 0, stop: int | None = None) -> list[Coded]:
        """The packets from this number on, as far as they are still held."""
        with self._lock:
            first = self.end - len(self._held)
            return self._held[max(number - first, 0) : None if stop is None else max(stop - first, 0)]

    def key_before(self, time_s: float) -> Coded | None:
        """The last key frame that is shown at this time or before."""
        with self._lock:
            place = bisect_right(self._keys, time_s, key=lambda key: key.time_s)
            return self._keys[place - 1] if place else None

    def _drop_before(self, number: int) -> None:
        with self._lock:
            del self._held[: max(number - self.end + len(self._held), 0)]
            while self._keys and self._keys[0].number < number:
                del self._keys[0]


class Player:
    """Decodes packets, and says which one each picture came from."""

    def __init__(self, decoder: Decoder, stamped: bool = True) -> None:
        """If the stream is not `stamped`, a reordered picture takes the time of the packet that brought it out."""
        self.decoder, self._stamped = decoder, stamped
        self._sent: dict[int, Coded] = {}
        self._serial = 0

    def send(self, coded: Coded, only_if_referenced: bool = False) -> list[Decoded]:
        """The decoder passes a packet's timestamp on to its picture, so a serial number there links the two."""
        self._serial += 1
        self._sent[self._serial] = coded
        self._sent.pop(self._serial - _MOST_IN_DECODER, None)  # It never became a picture.
        stamp, coded.packet.pts = coded.packet.pts, self._serial
        pictures = self.decoder.decode(coded.packet, only_if_referenced and self._stamped)
        coded.packet.pts = stamp
        return self._paired(pictures)

    def drain(self) -> list[Decoded]:
        """The pictures that the decoder still holds. The next packet must be a key frame."""
        return self._paired(self.decoder.drain()) if self._serial else []

    def _paired(self, pictures: list[av.VideoFrame]) -> list[Decoded]:
        if not self._stamped and self.decoder.reorders:
            return [(picture, coded) for picture in pictures[-1:] if (coded := self._sent.get(self._serial))]
        return [(picture, coded) for picture in pictures if (coded := self._sent.pop(picture.pts or 0, None))]
