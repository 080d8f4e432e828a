"""MISB ST 0601, the UAS Datalink Local Set: only the items that place a camera.

The checksum is not checked: one of the two sample packets of the klvdata library fails it.
"""

import math
from collections.abc import Iterable, Iterator

from foveate.optics.rays import rotation
from foveate.pose import Pose, is_fix
from foveate.sources.telemetry.readings import Reading

KEY = bytes.fromhex("060e2b34020b01010e01030101000000")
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


def read_packets(packets: Iterable[tuple[float, bytes]]) -> Iterator[Reading]:
    """A reading for each timed packet. An item that a packet leaves out keeps its last value."""
    state: dict[str, float] = {}
    for time_s, data in packets:
        if (start := data.find(KEY)) < 0:
            continue
        try:
            items = dict(_items(data, start + len(KEY)))
        except IndexError:
            continue
        state.pop("clock_s", None)
        for tag in items.keys() & _ITEMS.keys():
            name, length, low, high = _ITEMS[tag]
            number, steps = int.from_bytes(items[tag], signed=low == -high), 256**length - 1
            if len(items[tag]) != length or number == -(steps + 1) // 2:  # "Unknown", or "out of range".
                state.pop(name, None)
            else:
                state[name] = number * high / (steps // 2) if low == -high else low + number * (high - low) / steps
        clock_s = state.get("clock_s", 0)
        yield Reading(time_s, _pose(state), clock_s if 0 < clock_s < 2**32 else None)


def _items(data: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Raises IndexError if the packet is cut off."""
    at, end = _span(data, at)
    while at < end:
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


def _pose(state: dict[str, float]) -> Pose | None:
    if not is_fix(state.get("lat", math.nan), state.get("lon", math.nan)):
        return None
    levels = (("altitude", "ground"), ("ellipsoid_altitude", "ellipsoid_ground"))
    height_m = next((state[top] - state[base] for top, base in levels if top in state and base in state), None)
    return Pose(state["lat"], state["lon"], height_m, *_angles(state), state.get("hfov") or None)


def _angles(state: dict[str, float]) -> tuple[float | None, float | None, float]:
    """The sensor's angles are relative to the airframe; a pose's are to the level."""
    if not state.keys() >= {"heading", "azimuth", "elevation"}:
        return None, None, 0
    tilt = (state.get(f"full_{name}", state.get(name, 0)) for name in ("pitch", "roll"))
    sensor = rotation(state["azimuth"], state["elevation"], state.get("sensor_roll", 0))
    axes = sensor @ rotation(state["heading"], *tilt)
    east, down, north = axes[2]
    yaw, pitch = math.degrees(math.atan2(east, north)), math.degrees(math.atan2(-down, math.hypot(east, north)))
    right = rotation(yaw, pitch) @ axes[0]
    return yaw, pitch, math.degrees(math.atan2(right[1], right[0]))
