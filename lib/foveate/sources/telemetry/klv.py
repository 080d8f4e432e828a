"""MISB ST 0601, the UAS Datalink Local Set: only the items that place a camera."""

import math
from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import av

from foveate.optics.rays import rotation
from foveate.pose import Pose, is_fix
from foveate.sources.telemetry.readings import Reading, angles_of

KEY = bytes.fromhex("060e2b34020b01010e01030101000000")
CHECKSUM_TAG = 1
_ALTITUDE = (2, -900, 19000)
_ITEMS: dict[int, tuple[str, int, float, float]] = {
    2: ("clock_s", 8, 0, (2**64 - 1) / 1e6),
    5: ("heading", 2, 0, 360),
    6: ("pitch", 2, -20, 20),
    7: ("roll", 2, -50, 50),
    13: ("lat", 4, -90, 90),
    14: ("lon", 4, -180, 180),
    15: ("altitude", *_ALTITUDE),
    16: ("hfov", 2, 0, 180),
    18: ("azimuth", 4, 0, 360),
    19: ("elevation", 4, -180, 180),
    20: ("sensor_roll", 4, 0, 360),
    25: ("ground", *_ALTITUDE),
    75: ("ellipsoid_altitude", *_ALTITUDE),
    78: ("ellipsoid_ground", *_ALTITUDE),
    90: ("full_pitch", 4, -90, 90),
    91: ("full_roll", 4, -90, 90),
}
"""By tag: a name, the length, and the range that the integer spans. A range about zero is signed."""


class Parser:
    """Reads one stream's packets in order. An item that a set leaves out keeps its last value.

    Where no checksum at all is right, the encoder computes them wrongly, and they say nothing of damage.
    """

    def __init__(self) -> None:
        self.readings: list[Reading] = []
        """One for each local set, in order of time."""
        self._state: dict[str, float] = {}
        self._is_checked = False

    def take(self, time_s: float, data: bytes) -> None:
        for is_sound, values in _sets(data):
            if is_sound and not self._is_checked:  # So the sets before this one were damaged.
                self._is_checked, self._state, self.readings = True, {}, []
            if is_sound or not self._is_checked:
                self._state |= values
                clock_s = values.get("clock_s", 0)
                reading = Reading(time_s, _pose(self._state), clock_s if 0 < clock_s < 2**32 else None)
                insort(self.readings, reading, key=lambda each: each.time_s)


def is_klv(stream: av.stream.Stream | None) -> bool:
    return stream is not None and stream.type == "data" and stream.name == "klv"


def read_packets(packets: Iterable[tuple[float, bytes]]) -> list[Reading]:
    """The readings of these timed packets, in order of time."""
    parser = Parser()
    for packet in packets:
        parser.take(*packet)
    return parser.readings


def _sets(data: bytes) -> Iterator[tuple[bool, dict[str, float]]]:
    """Whether each whole set's checksum is right, and its values."""
    end = 0
    with suppress(IndexError):
        while (start := data.find(KEY, end)) >= 0:
            at, end = _span(data, start + len(KEY))
            items, summed = dict(_items(data[at:end])), data[start : end - 2]
            checksum = (256 * sum(summed[::2]) + sum(summed[1::2])) % 256**2
            values = {_ITEMS[tag][0]: _value(items[tag], *_ITEMS[tag][1:]) for tag in items.keys() & _ITEMS.keys()}
            yield items.get(CHECKSUM_TAG) == checksum.to_bytes(2), values


def _value(data: bytes, length: int, low: float, high: float) -> float:
    """NaN stands for "unknown" and "out of range"."""
    number, steps = int.from_bytes(data, signed=low == -high), 256**length - 1
    if len(data) != length or number == -(steps + 1) // 2:
        return math.nan
    return number * high / (steps // 2) if low == -high else low + number * (high - low) / steps


def _items(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Raises IndexError if the set is cut off."""
    at = 0
    while at < len(data):
        tag = data[at] & 0x7F
        while data[at] & 0x80:
            at += 1
            tag = (tag << 7 | data[at] & 0x7F) & 0xFFFFFFFF
        start, at = _span(data, at + 1)
        yield tag, data[start:at]


def _span(data: bytes, at: int) -> tuple[int, int]:
    """Where the value after a BER length begins and ends."""
    extra = data[at] & 0x7F if data[at] & 0x80 else 0
    start = at + 1 + extra
    end = start + (int.from_bytes(data[at + 1 : start]) if extra else data[at])
    if end > len(data):
        raise IndexError(end)
    return start, end


def _pose(sent: dict[str, float]) -> Pose | None:
    state = {name: value for name, value in sent.items() if not math.isnan(value)}
    if not is_fix(state.get("lat", math.nan), state.get("lon", math.nan)):
        return None
    levels = (("altitude", "ground"), ("ellipsoid_altitude", "ellipsoid_ground"))
    height_m = next((state[top] - state[base] for top, base in levels if top in state and base in state), None)
    # A tilt that was never sent is taken as level. One that is out of range is anything but.
    tilt = [state.get(f"full_{name}", sent.get(name, 0)) for name in ("pitch", "roll")]
    angles, hfov_deg = _angles(state, tilt), state.get("hfov") or None
    pose = Pose(state["lat"], state["lon"], height_m, *angles, hfov_deg)
    return replace(pose, altitude_m=state.get("altitude"), ellipsoid_altitude_m=state.get("ellipsoid_altitude"))


def _angles(state: dict[str, float], tilt: list[float]) -> tuple[float | None, float | None, float]:
    """The sensor's angles are relative to the airframe; a pose's are to the level."""
    if not state.keys() >= {"heading", "azimuth", "elevation"} or math.isnan(sum(tilt)):
        return None, None, 0
    sensor = rotation(state["azimuth"], state["elevation"], state.get("sensor_roll", 0))
    return angles_of(sensor @ rotation(state["heading"], *tilt))
