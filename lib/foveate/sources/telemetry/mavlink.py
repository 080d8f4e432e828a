"""A drone's MAVLink messages as readings. Frames, flags and units are those of MAVLink's `common.xml`."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

from foveate.pose import Pose, is_fix
from foveate.sources.telemetry.readings import Reading, Warn, angles_of

SILENT_S = 3.0
"""A drone or a gimbal that has sent nothing for this long is gone. Over a radio, a gimbal may report once a second."""
DRIFT = 0.002
"""The fastest that a drone's clock is taken to fall behind this machine's."""
_NO_HEADING = 0xFFFF


class _Aim(NamedTuple):
    """Where a gimbal points. Pitch and roll are always to the level."""

    heard_s: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    from_north: bool
    """Otherwise the yaw is from the drone's heading."""


class Drone:
    """Follows one system, or with none named, the only one that sends positions."""

    def __init__(self, system: int | None, warn: Warn) -> None:
        self._wanted, self._warn = system, warn
        self._systems: dict[int, _System] = {}
        self.home: Pose | None = None
        """Where it took off."""

    def readings(self, datagram: bytes, now_s: float) -> Iterator[Reading]:
        """The readings that this datagram completes. `now_s` is the Unix time of its arrival."""
        parser = common.MAVLink(None)  # A new one each time: a message that is cut off must not swallow the next.
        parser.robust_parsing = True
        for message in parser.parse_buffer(datagram) or ():
            number = message.get_srcSystem()
            if message.get_msgId() < 0 or self._wanted not in (None, number):
                continue
            system = self._systems.get(number) or self._systems.setdefault(number, _System(now_s))
            if (reading := system.take(message, now_s)) is None:
                continue
            flying = [number for number, one in sorted(self._systems.items()) if now_s - one.placed_s < SILENT_S]
            if len(flying) > 1:
                self._warn(
                    f"several drones send to it (systems {', '.join(map(str, flying))}), so finds get no position: "
                    f"name this camera's by adding ?system={flying[0]} to the address"
                )
                continue
            self.home = system.home
            yield reading


class _System:
    """The last that each part of one drone has said."""

    def __init__(self, now_s: float) -> None:
        self._first_s, self.placed_s, self._boot_s = now_s, -math.inf, -math.inf
        self._aims: dict[tuple[int, ...], _Aim] = {}
        self._hfovs_deg: dict[tuple[int, ...], float] = {}
        """Of several gimbals or cameras, the one with the lowest key is used: the newer kind of message comes first."""
        self._has_fix = True
        self.home: Pose | None = None

    def take(self, message: Any, now_s: float) -> Reading | None:
        component = message.get_srcComponent()
        match message.get_type():
            case "GLOBAL_POSITION_INT":
                return self._reading(message, now_s)
            case "GPS_RAW_INT":
                self._has_fix = message.fix_type >= common.GPS_FIX_TYPE_2D_FIX
            case "HOME_POSITION" if is_fix(message.latitude / 1e7, message.longitude / 1e7):
                self.home = Pose(message.latitude / 1e7, message.longitude / 1e7, height_m=0)
            case "GIMBAL_DEVICE_ATTITUDE_STATUS" if 0.5 < math.hypot(*message.q) < 2:
                self._aims[0, component, message.gimbal_device_id] = _gimbal_aim(message, now_s)
            case "MOUNT_ORIENTATION" if all(map(math.isfinite, (message.pitch, message.roll))):
                self._aims[1, component] = _mount_aim(message, now_s)
            case "CAMERA_FOV_STATUS" if 0 < message.hfov < 180:
                self._hfovs_deg[0, component, message.camera_device_id] = message.hfov
            case "VIDEO_STREAM_STATUS" | "VIDEO_STREAM_INFORMATION" if 0 < message.hfov < 180:
                if not message.flags & common.VIDEO_STREAM_STATUS_FLAGS_THERMAL:
                    self._hfovs_deg[1, component, message.camera_device_id, message.stream_id] = message.hfov
        return None

    def _reading(self, position: Any, now_s: float) -> Reading | None:
        time_s = self._unix_s(position.time_boot_ms / 1000, now_s)
        if not self._aims and now_s - self._first_s < SILENT_S:
            return None  # Its gimbal may not have spoken yet.
        lat, lon = position.lat / 1e7, position.lon / 1e7
        if not (self._has_fix and is_fix(lat, lon)):
            return Reading(time_s, None)
        angles = self._angles(math.nan if position.hdg == _NO_HEADING else position.hdg / 100, now_s)
        hfov_deg = self._hfovs_deg[min(self._hfovs_deg)] if self._hfovs_deg else None
        height_m, altitude_m = position.relative_alt / 1000, position.alt / 1000
        return Reading(time_s, Pose(lat, lon, height_m, *angles, hfov_deg, from_takeoff=True, altitude_m=altitude_m))

    def _angles(self, heading_deg: float, now_s: float) -> tuple[float | None, float | None, float]:
        """With no gimbal, the camera faces the way the drone does. One whose gimbal fell silent may face anywhere."""
        aim = self._aims[min(self._aims)] if self._aims else None
        if aim and now_s - aim.heard_s > SILENT_S:
            return None, None, 0
        yaw_deg = heading_deg if aim is None else aim.yaw_deg + (0 if aim.from_north else heading_deg)
        return yaw_deg % 360 if math.isfinite(yaw_deg) else None, aim and aim.pitch_deg, aim.roll_deg if aim else 0

    def _unix_s(self, since_boot_s: float, now_s: float) -> float:
        """A radio delivers in bursts, so the drone's own clock is used, set by the message that came quickest."""
        boot_s = now_s - since_boot_s
        if boot_s - self._boot_s < SILENT_S:  # Otherwise it was restarted.
            boot_s = min(boot_s, self._boot_s + DRIFT * (now_s - self.placed_s))
        self._boot_s, self.placed_s = boot_s, now_s
        return boot_s + since_boot_s


def _gimbal_aim(status: Any, now_s: float) -> _Aim:
    frames = common.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | common.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
    names_frame = bool(status.flags & frames)
    north_flag = common.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME if names_frame else common.GIMBAL_DEVICE_FLAGS_YAW_LOCK
    # MAVLink's axes are forward, right and down. A pose's are right, down and forward.
    axes = np.roll(Rotation.from_quat(status.q, scalar_first=True).as_matrix().T, -1, axis=(0, 1))
    # `delta_yaw` is not used: a sender that leaves it out seems to give 0, and the drone's heading says the same.
    return _Aim(now_s, *angles_of(axes), from_north=bool(status.flags & north_flag))


def _mount_aim(mount: Any, now_s: float) -> _Aim:
    # MAVLink 1 has no `yaw_absolute`, which then reads as 0.
    from_north = math.isfinite(mount.yaw_absolute) and (mount.yaw_absolute != 0 or math.isnan(mount.yaw))
    return _Aim(now_s, mount.yaw_absolute if from_north else mount.yaw, mount.pitch, mount.roll, from_north)
