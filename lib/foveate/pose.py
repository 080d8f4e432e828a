"""Where a camera was, and where it pointed."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Pose:
    """What telemetry says of one frame. What it does not say is None, and is never guessed."""

    lat: float
    lon: float
    height_m: float | None = None
    """Above the ground, or above the take-off point."""
    yaw_deg: float | None = None
    """Clockwise from north."""
    pitch_deg: float | None = None
    """0 at the horizon, -90 straight down."""
    roll_deg: float = 0.0
    hfov_deg: float | None = None
