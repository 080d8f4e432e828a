"""The `djmd` track of newer DJI videos, which holds a protobuf message for each frame.

DJI publishes no schema for its drones. The field numbers and units are those that ExifTool documents (DJI.pm). It
lists no gimbal for the Mavic 4 Pro, whose users report it in the same field as the other drones'.
"""

import math
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from foveate.pose import Pose, is_fix
from foveate.sources.telemetry.readings import Reading


class Layout(NamedTuple):
    """What a protocol holds beside the position and the altitude."""

    zoom: bool = False
    height_and_gimbal: bool = True
    always_degrees: bool = False
    """Otherwise a field says whether the position is in degrees or in radians."""


PROTOCOLS = {
    "wm265e": Layout(zoom=True),  # Mavic 3
    "pm320": Layout(zoom=True),  # Matrice 30
    "wa345e": Layout(),  # Matrice 4E
    "wm261": Layout(),  # Mavic 3 Pro
    "Mini4_Pro": Layout(),
    "Air3": Layout(),
    "Air3s": Layout(),
    "Mavic4": Layout(always_degrees=True),
    "Mini5Pro": Layout(always_degrees=True, height_and_gimbal=False),
}
_PROTOCOL = re.compile(rb"dvtm_(\w+)\.proto")


def read_packets(packets: Iterable[tuple[float, bytes]]) -> Iterator[Reading]:
    """A reading for each of these timed packets that is whole. There are none if the first names no known protocol."""
    layout = None
    for time_s, data in packets:
        if layout is None:
            named = _PROTOCOL.search(data)
            if named is None or (layout := PROTOCOLS.get(named[1].decode())) is None:
                return
        with suppress(DecodeError, TypeError, struct.error):
            frame = _fields(data, 3)
            zoom = _float(_fields(frame.get(2, b""), 6).get(1, 0)) if layout.zoom else 1
            yield Reading(time_s, _pose(frame, layout), zoom=zoom if 1 <= zoom < 1000 else 1)


def _pose(frame: dict[int, Any], layout: Layout) -> Pose | None:
    """Protobuf leaves out a number that is 0, so only a missing message means that something is unknown."""
    drone, gimbal = _fields(frame.get(3, b"")), _fields(frame.get(4, b"")) if layout.height_and_gimbal else {}
    gps = _fields(drone.get(4, b""))
    place = _fields(gps.get(1, b""))
    unit_deg = 1 if layout.always_degrees or place.get(1) else math.degrees(1)
    lat, lon = (_double(place.get(field, 0)) * unit_deg for field in (2, 3))
    if not is_fix(lat, lon):
        return None
    height_m = _float(_fields(drone[5]).get(1, 0)) / 1000 if 5 in drone and layout.height_and_gimbal else math.nan
    pitch_deg = roll_deg = yaw_deg = None
    if 3 in gimbal:
        angles = _fields(gimbal[3])
        pitch_deg, roll_deg, yaw_deg = (_signed(angles.get(field, 0)) / 10 for field in (1, 2, 3))
    altitude_m = _signed(gps[2]) / 1000 if 2 in gps else None
    known_height_m = height_m if abs(height_m) < 1e5 else None
    return Pose(lat, lon, known_height_m, yaw_deg, pitch_deg, roll_deg or 0, altitude_m=altitude_m, from_takeoff=True)


def _fields(message: bytes, *path: int) -> dict[int, Any]:
    """The fields by number of a message, or of the one inside it at this path: integers, or bytes for a message."""
    fields = {field.field_number: field.data for field in UnknownFieldSet(Empty.FromString(message))}
    return _fields(fields.get(path[0], b""), *path[1:]) if path else fields


def _float(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits))[0])


def _double(bits: int) -> float:
    return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


def _signed(bits: int) -> int:
    return int(struct.unpack("<q", struct.pack("<Q", bits))[0])
