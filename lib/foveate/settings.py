"""Every setting of a run, with its default. The config file, the flags and `foveate.run` all end here."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from foveate.names import checked_name
from foveate.sources.address import SCHEMES, is_url, split_address

MAX_CAMERAS = 1000


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _comma_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _one_or_many(polygons: Any) -> Any:
    match polygons:
        case [[str() | int() | float(), *_], *_]:
            return [polygons]
    return polygons


def _in_shares(corners: list[tuple[float, float]]) -> list[tuple[float, float]]:
    for x, y in corners:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ValueError(
                f"the corner [{x:g}, {y:g}] is outside 0 to 1: corners are shares of the frame, not pixels, "
                "so divide x by the frame's width and y by its height"
            )
    return corners


AnyCase = BeforeValidator(_lower)
Name = Annotated[str, AfterValidator(checked_name)]
Classes = Annotated[list[str], BeforeValidator(_comma_list), Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Polygon = Annotated[list[tuple[float, float]], Field(min_length=3, max_length=1000), AfterValidator(_in_shares)]
"""Corners as shares of the frame's width and height, so that it survives a change of resolution."""


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class FixedPose(Section):
    """Where a camera that does not move stands."""

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    height: Positive
    yaw: float
    pitch: float = Field(ge=-90, le=90)
    roll: float = 0


class Camera(Section):
    source: str
    """A path or a URL. It never holds a secret, so it can be shown."""
    secret_url: SecretStr | None = None
    """The URL with the token or stream key that `source` hides. It is filled in from `source`."""
    user: str | None = None
    password: SecretStr | None = None
    lens: Annotated[Literal["flat", "equirect", "fisheye"], AnyCase] | None = None
    """None: equirect where the file's metadata says so, else flat."""
    fps: Positive = 10
    """A live camera is thinned to this rate."""
    priority: Positive = 1
    revisit: Positive = 30
    min_size: Positive = 48
    classes: Classes | None = None
    min_score: float = Field(0.4, ge=0, le=1)
    """An object is confirmed, and so raises events, from this score."""
    mask: Annotated[list[Polygon], BeforeValidator(_one_or_many)] = []
    zones: dict[Name, Polygon] = {}
    hfov: float | None = Field(None, gt=0, le=360)
    pitch: float | None = Field(None, ge=-90, le=90)
    pose: FixedPose | None = None
    terrain_error_m: float = Field(10, ge=0)
    poses: str | None = None
    """A ZeroMQ address that publishes this live camera's poses."""
    node: str | None = None
    """The cluster node that must read it."""
    hardware_decode: bool = False
    listen: bool = False
    """Wait at an rtmp:// source for a push. The host 0.0.0.0 implies it."""

    @model_validator(mode="before")
    @classmethod
    def _move_secrets_out(cls, fields: Any) -> Any:
        source = fields.get("source") if isinstance(fields, dict) else None
        if not isinstance(source, str) or not is_url(source.strip()):
            return fields
        address = split_address(source)
        if (scheme := address.shown.partition(":")[0]) not in SCHEMES:
            raise ValueError(f"{scheme}:// can't be read: give a path, or a URL of {', '.join(SCHEMES)}")
        moved = {"source": address.shown, "user": address.user, "password": address.password}
        moved["secret_url"] = address.url if address.url != address.shown else None
        return fields | {key: value for key, value in moved.items() if value is not None}


class Outputs(Section):
    zmq: str | None = None
    mqtt: SecretStr | None = None
    mqtt_user: str | None = None
    mqtt_password: SecretStr | None = None
    mqtt_ca: Path | None = None
    """The certificate authority that an mqtts:// broker is checked against."""
    cot: str | None = None
    """A tcp:// or udp:// address for Cursor-on-Target."""
    keep_days: Positive | None = None
    keep_gb: Positive | None = None
    """Stored results past either limit are deleted, oldest first. Without one, nothing is."""


class Settings(Section):
    cameras: dict[Name, Camera] = Field(max_length=MAX_CAMERAS)
    model: str = "detr-resnet-50"
    class_names: list[str] | None = Field(None, min_length=1)
    """The model's classes, in order, where its metadata has none."""
    classes: Classes | None = None
    budget: Positive | None = None
    policy: Annotated[str, AnyCase] = "attend"
    tuning: dict[str, float] = {}
    """Overrides of the policy's parameters, for research."""
    device: Annotated[Literal["auto", "cpu", "cuda", "tensorrt"], AnyCase] = "auto"
    out: Path | None = None
    video: bool = False
    duration: Positive | None = None
    address: str | None = None
    serve: str | None = None
    """PORT or HOST:PORT."""
    token: SecretStr | None = None
    """What the served page asks of its visitors."""
    outputs: Outputs = Outputs()
