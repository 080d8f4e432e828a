"""Every setting of a run, with its default. The config file, the flags and `foveate.run` all use these models."""

import os
import re
from datetime import datetime, tzinfo
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from foveate.names import checked_name
from foveate.settings.hours import day_names, hours_text, within
from foveate.sources.address import SCHEMES, is_url, split_address
from foveate.sources.wallclock import parse_time, zone_of

MAX_CAMERAS = 1000
MAX_POLYGONS = 100
"""The limit on one camera's masks, on its zones and on its lines."""
MAX_CORNERS = 1000
MAX_RULES = 1000
MAX_NOTIFIED = 20
MAX_CLIP_S = 30
"""The limit on `clip_before` and on `clip_after`. A clip's packets are held in memory."""


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _side_or_name(value: Any) -> Any:
    return _lower(value) if _lower(value) in ("left", "right") else value


def _off(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return False if _lower(value) in ("false", "no", "off", "none", "") else value


def _comma_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _one_or_many(polygons: Any) -> Any:
    match polygons:
        case [[str() | int() | float(), *_], *_] | str():
            return [polygons]
    return polygons


def _check_shares(points: list[tuple[float, float]], noun: str) -> None:
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ValueError(
                f"the {noun} [{x:g}, {y:g}] is outside 0 to 1: {noun}s are fractions of the frame, not pixels, "
                "so divide x by the frame's width and y by its height"
            )


def _line(typed: Any, parse: ValidatorFunctionWrapHandler) -> list[tuple[float, float]]:
    try:
        points = parse(typed)
    except ValidationError:
        raise ValueError(f"write a line as 2 to {MAX_CORNERS} points, like [[0.5, 0], [0.5, 1]]") from None
    _check_shares(points, "point")
    if len(points := [point for point, _ in groupby(points)]) < 2:
        raise ValueError("the line's points are all the same: give two different ones")
    return points


def _box(typed: Any, parse: ValidatorFunctionWrapHandler) -> list[tuple[float, float]]:
    try:
        (x0, y0), (x1, y1) = corners = parse(typed)
    except ValueError:
        raise ValueError("write a box as two opposite corners, like [[0.4, 0.2], [0.5, 0.6]]") from None
    _check_shares(corners, "corner")
    if x0 == x1 or y0 == y1:
        raise ValueError("the box has no area: give two opposite corners")
    return [(min(x0, x1), min(y0, y1)), (max(x0, x1), max(y0, y1))]


def _polygon(typed: Any, parse: ValidatorFunctionWrapHandler) -> list[tuple[float, float]]:
    try:
        corners = parse(typed)
    except ValidationError:
        raise ValueError(f"write a polygon as 3 to {MAX_CORNERS} corners, like [[0, 0], [1, 0], [1, 0.5]]") from None
    _check_shares(corners, "corner")
    ring = list(dict.fromkeys(corners))
    edges = [(b[0] - a[0], b[1] - a[1]) for a, b in zip(ring, ring[1:] + ring[:1], strict=True)]
    turns = [round(a[0] * b[1] - a[1] * b[0], 12) for a, b in zip(edges, edges[1:] + edges[:1], strict=True)]
    if not any(turns):
        raise ValueError("the corners lie on one line, so the polygon covers nothing")
    # A rectangle typed row by row. Longer outlines may cross themselves on purpose, to leave a hole.
    if len(turns) == 4 and sum(turn > 0 for turn in turns) == sum(turn < 0 for turn in turns) == 2:
        raise ValueError("the polygon's sides cross: list its corners in order around it")
    return corners


def _time(typed: Any) -> str:
    parse_time(str(typed))
    return str(typed).strip()


def _time_zone(name: str) -> str:
    zone_of(name)
    return name


def _joinable(address: str) -> str:
    if not re.fullmatch(r"auto|[^/]+:\d+", address.strip()):  # For `local`, Ray would listen on every network.
        raise ValueError("give `auto` or the head's HOST:PORT, on a node of the cluster; leave it out to run here")
    return address.strip()


def _web_address(typed: str) -> str:
    """No message quotes the address, which may hold a secret."""
    url = urlsplit(split_address(typed).url) if is_url(typed.strip()) else None
    if url is None or url.scheme not in ("http", "https") or url.port == 0 or not _HOST.fullmatch(url.hostname or ""):
        raise ValueError("write it as https://HOST/PATH or http://HOST:PORT/PATH")
    return typed.strip()


def _public_url(typed: str) -> str:
    if re.search(r"[@?#]", _web_address(typed)):
        raise ValueError("it is sent with every alert, so it can't hold a login or a query")
    return typed.strip().rstrip("/")


_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[\da-f:.]*:[\da-f:.]*")
AnyCase = BeforeValidator(_lower)
Name = Annotated[str, AfterValidator(checked_name)]
Classes = Annotated[list[str], BeforeValidator(_comma_list), Field(min_length=1)]
Time = Annotated[str, BeforeValidator(_time)]
Positive = Annotated[float, Field(gt=0)]
Polygon = Annotated[list[tuple[float, float]], Field(min_length=3, max_length=MAX_CORNERS), WrapValidator(_polygon)]
"""Corners as fractions of the frame's width and height, so that it survives a change of resolution."""
Line = Annotated[list[tuple[float, float]], Field(min_length=2, max_length=MAX_CORNERS), WrapValidator(_line)]
Box = Annotated[list[tuple[float, float]], WrapValidator(_box)]
Side = Annotated[Literal["left", "right"], AnyCase]
Addresses = Annotated[list[SecretStr], BeforeValidator(lambda typed: [typed] if isinstance(typed, str) else typed)]
Webhook = Annotated[SecretStr, AfterValidator(lambda url: SecretStr(_web_address(url.get_secret_value())))]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class Place(Section):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)


class FixedPose(Place):
    """Where a camera that does not move stands."""

    height: Positive
    yaw: float
    pitch: float = Field(ge=-90, le=90)
    roll: float = 0


class Rule(Section):
    """When to raise an alert. With no zone and no line, it is about everything in view."""

    cameras: Classes | None = None
    """None: every camera that has the zone or line."""
    classes: Classes | None = None
    zone: str | None = None
    line: str | None = None
    direction: Annotated[str, BeforeValidator(_side_or_name)] | None = None
    """`left`, `right`, or a name from the camera's `directions`. In a camera's own rules it is one of the first two."""
    riders: bool = True
    moving: bool = False
    """Leave out what has never moved."""
    hours: Annotated[str, BeforeValidator(hours_text)] | None = None
    days: Annotated[list[str], BeforeValidator(day_names), Field(min_length=1)] | None = None
    down: float | None = Field(None, ge=0)
    covered: float | None = Field(None, ge=0)
    """With either, it is about the camera and not about objects: the seconds for which it must have been so."""
    min_stay: float = Field(0, ge=0)
    pause: float = Field(0, ge=0)
    """Seconds after an alert in which this rule raises no other on that camera."""
    clip: bool = False
    clip_before: float = Field(5, ge=0, le=MAX_CLIP_S)
    clip_after: float = Field(5, ge=0, le=MAX_CLIP_S)
    classes_typed_at: str | None = Field(None, repr=False)
    """The file and line of `classes`, for an error message. They can be checked only once the model is loaded."""
    armed: bool = True
    """It is no setting: a run fills it in from what its operators have switched."""

    @model_validator(mode="after")
    def _check_together(self) -> "Rule":
        if self.zone is not None and self.line is not None:
            raise ValueError("it names both a zone and a line: write one rule for each")
        if self.direction and self.line is None:
            raise ValueError("it has a direction but no line: add `line: NAME`")
        if self.min_stay and self.line is not None:
            raise ValueError("min_stay does not go with a line, as a crossing takes no time: use a zone")
        if {"clip_before", "clip_after"} & self.model_fields_set and "clip" not in self.model_fields_set:
            raise ValueError("it gives the length of a clip but asks for none: add `clip: true`")
        about_objects = ("classes", "zone", "line", "moving", "min_stay", "clip")
        if self.is_about_camera and (others := [key for key in about_objects if getattr(self, key)]):
            raise ValueError(
                f"`down` and `covered` are about the camera, and `{others[0]}` about objects: write two rules"
            )
        return self

    @property
    def is_about_camera(self) -> bool:
        return self.down is not None or self.covered is not None

    def is_on(self, utc: str | None, zone: tzinfo | None) -> bool:
        """Whether it raises alerts at this time. Footage with no date may be from any hour."""
        if not (self.armed and utc and (self.hours or self.days)):
            return self.armed
        return within(self.hours, self.days, datetime.fromisoformat(utc).astimezone(zone))

    def fits(self, camera: "Camera") -> bool:
        """Whether the camera has the zone or line that this rule names."""
        return self.zone in (None, *camera.zones) and self.line in (None, *camera.lines)


class Camera(Section):
    source: str
    """A path or a URL. It never holds a secret, so it can be shown."""
    secret_url: SecretStr | None = None
    """The URL with the token or stream key that `source` hides. It is filled in from `source`."""
    substream: Annotated[str | Literal[False] | None, BeforeValidator(_off)] = None
    """The camera's small second stream, without its secrets. None: a twin file, or what ONVIF names. False: none."""
    secret_substream: SecretStr | None = None
    """That URL as it was typed, if it holds a secret."""
    user: str | None = None
    password: SecretStr | None = None
    verify_tls: bool | None = None
    """None: only for a public host name, as a camera at an IP address or a local name is self-signed."""
    lens: Annotated[Literal["flat", "equirect", "fisheye"], AnyCase] | None = None
    """None: equirect where the file's metadata says so, else flat."""
    fps: float = Field(10, ge=0.01)
    """A live camera is thinned to this rate, and so is a file if it is set."""
    min_stay: Positive | None = None
    """Whatever stays this many seconds is found. While nothing changes, only key frames are decoded."""
    from_: Time | None = None
    to: Time | None = None
    """The stretch of a recording to read. In a config, `from_` is written `from`."""
    timezone: Annotated[str, AfterValidator(_time_zone)] | None = None
    """The time zone of the times in file names, `from`, `to` and rules. None: this machine's."""
    channel: str | None = None
    """Which camera to read, of a folder or an ONVIF recorder that has several. None: each of a folder's is read."""
    sequence_fps: float | None = Field(None, ge=0.001, le=1000)
    """Photos are the frames of a video of this rate."""
    pixel_aspect: float | None = Field(None, ge=0.25, le=4)
    """A pixel's width over its height. None: as the video states."""
    priority: float = Field(1, ge=0.001, le=1000)
    revisit: Positive = 30
    min_size: float = Field(48, ge=4, le=10_000)
    """In pixels. Unless it is in `model_fields_set`, a pose may change it: policies read `Scene.min_size`."""
    subject_size_m: float | None = Field(None, ge=0.01, le=1000)
    """The subject's longer side. None: a person's, or a vehicle's if only vehicles are sought."""
    thermal_model: bool = False
    """The model was trained on thermal pictures, so thermal files can show it the subject."""
    classes: Classes | None = None
    min_score: float = Field(0.4, ge=0, le=1)
    """An object is confirmed, and so raises events, from this score."""
    mask: Annotated[list[Polygon], Field(max_length=MAX_POLYGONS), BeforeValidator(_one_or_many)] = []
    zones: dict[Name, Polygon] = Field({}, max_length=MAX_POLYGONS)
    lines: dict[Name, Line] = Field({}, max_length=MAX_POLYGONS)
    directions: dict[Name, dict[Side, Name]] = Field({}, max_length=MAX_POLYGONS)
    """By line: what its two directions are called."""
    ignore: Annotated[list[Box], Field(max_length=MAX_POLYGONS), BeforeValidator(_one_or_many)] = []
    """The boxes of still objects that raise no events, such as a statue."""
    riders: bool = True
    """Whether its zones and lines count people who ride."""
    alerts: dict[str, Rule] = {}
    """The run's rules that apply to this camera. It is filled in from `Settings.alerts`."""
    hfov: float | None = Field(None, gt=0, le=360)
    pitch: float | None = Field(None, ge=-90, le=90)
    pose: FixedPose | None = None
    terrain_error_m: float = Field(10, ge=0)
    terrain: Path | None = None
    """A GeoTIFF elevation model."""
    takeoff: Place | None = None
    """Where the drone took off, which ties its heights to `terrain`."""
    poses: str | None = None
    """Where this live camera's poses come from: a UDP port that gets MAVLink, or a ZeroMQ publisher."""
    node: str | None = None
    """The cluster node that must read it."""
    hardware_decode: bool = False
    listen: bool = False
    """Wait at an rtmp:// source for a push. The host 0.0.0.0 implies it."""

    @property
    def file_fps(self) -> float | None:
        """`fps`, if it was set."""
        return self.fps if "fps" in self.model_fields_set else None

    @property
    def time_zone(self) -> tzinfo | None:
        return zone_of(self.timezone) if self.timezone else None

    def side_of(self, line: str, direction: str) -> str | None:
        """`left` or `right`, for either of these words or for a name that this line's `directions` has."""
        named = {name.casefold(): side for side, name in self.directions.get(line, {}).items()}
        return direction if direction in ("left", "right") else named.get(direction.strip().casefold())

    @property
    def is_cut(self) -> bool:
        """Whether only a stretch of it is read."""
        return self.from_ is not None or self.to is not None

    @property
    def sub(self) -> "Camera | None":
        """The settings with which `substream` is read. It gets the camera's login if it is on the same host."""
        if not self.substream or not is_url(self.substream):
            return self.reading(self.substream, self.substream) if self.substream else None
        address = split_address(self.secret_substream.get_secret_value() if self.secret_substream else self.substream)
        own = self.reading(address.shown, address.url)
        if address.user or address.password or urlsplit(address.url).hostname != urlsplit(self.source).hostname:
            return own.model_copy(
                update={"user": address.user, "password": address.password and SecretStr(address.password)}
            )
        return own

    def reading(self, shown: str, url: str) -> "Camera":
        """The same settings for one stream at another address."""
        one = {"source": shown, "secret_url": SecretStr(url) if url != shown else None}
        return self.model_copy(update=one | {"substream": False, "secret_substream": None})

    @model_validator(mode="before")
    @classmethod
    def _move_substreams_secrets_out(cls, fields: Any) -> Any:
        typed = fields.get("substream") if isinstance(fields, dict) else None
        if not isinstance(typed, str) or not is_url(typed := typed.strip()):
            return fields
        address = split_address(typed)
        if (scheme := address.shown.partition(":")[0]) not in SCHEMES or scheme == "onvif":
            raise ValueError(f"a substream can't be read from {scheme}://: give the stream's own URL, such as rtsp://")
        secret = address.url != address.shown or address.user or address.password
        return fields | {"substream": address.shown} | ({"secret_substream": typed} if secret else {})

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
    home_assistant: bool = False
    """Announce the cameras, zones, lines and rules by MQTT discovery."""
    home_assistant_prefix: Name = "homeassistant"
    webhook: Webhook | None = None
    """Each alert is posted to this address."""
    webhook_secret: SecretStr | None = None
    """The key with which each post is signed."""
    notify: Addresses = Field(default=[], max_length=MAX_NOTIFIED)
    """Apprise's addresses, to each of which every alert is sent."""
    public_url: Annotated[str, AfterValidator(_public_url)] | None = None
    """How the receivers of alerts reach the served page."""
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
    budget: float | None = Field(None, gt=0, le=1_000_000)
    policy: Annotated[str, AnyCase] = "attend"
    tuning: dict[str, float] = {}
    """Overrides of the policy's parameters, for research."""
    device: Annotated[Literal["auto", "cpu", "cuda", "tensorrt"], AnyCase] = "auto"
    precision: Annotated[Literal["auto", "fp16", "fp32"], AnyCase] = "auto"
    """With auto, a GPU uses FP16 if that gives the CPU's boxes, and a CPU runs the default model in int8."""
    out: Path | None = None
    search_area: Path | None = None
    """A KML, KMZ or GeoJSON file with the ground that is to be searched."""
    video: bool = False
    show_looks: bool = False
    """Draw the looks in the videos, and on the live page from the start."""
    duration: Positive | None = None
    address: Annotated[str, AfterValidator(_joinable)] | None = None
    serve: str | None = None
    """PORT or HOST:PORT."""
    token: SecretStr | None = None
    """The access token of the live page and the metrics."""
    alerts: dict[Name, Rule] = Field({}, max_length=MAX_RULES)
    outputs: Outputs = Outputs()

    def search_geojson(self) -> bytes | None:
        """The shape that `search_area` holds. Raises UsageError."""
        if self.search_area is None:
            return None
        from foveate.geo.search_area import as_geojson

        return as_geojson(self.search_area)
