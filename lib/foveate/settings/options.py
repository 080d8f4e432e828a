"""The keywords of `foveate.Engine` and `foveate.run`, for editors and type checkers. schema.py checks their values."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

PathLike = str | os.PathLike[str]
Polygon = Sequence[Sequence[float]]


class CameraOptions(TypedDict, total=False):
    """What decides how one camera is watched."""

    classes: str | Sequence[str] | None
    lens: Literal["flat", "equirect", "fisheye"] | None
    priority: float
    revisit: float
    min_size: float
    subject_size_m: float | None
    thermal_model: bool
    min_score: float
    mask: Polygon | Sequence[Polygon]
    zones: Mapping[str, Polygon]
    lines: Mapping[str, Polygon]
    directions: Mapping[str, Mapping[Literal["left", "right"], str]]
    ignore: Polygon | Sequence[Polygon]
    riders: bool
    hfov: float | None
    pitch: float | None
    pose: Mapping[str, float] | None
    terrain_error_m: float


class RuleOptions(TypedDict, total=False):
    """When to raise an alert."""

    cameras: str | Sequence[str] | None
    classes: str | Sequence[str] | None
    zone: str | None
    line: str | None
    direction: str | None
    riders: bool
    moving: bool
    hours: str | None
    days: str | Sequence[str] | None
    min_stay: float
    pause: float
    clip: bool
    clip_before: float
    clip_after: float


class EngineOptions(CameraOptions, total=False):
    alerts: Mapping[str, RuleOptions]
    class_names: PathLike | Sequence[str] | None
    budget: float | None
    policy: str
    tuning: Mapping[str, float]
    device: Literal["auto", "cpu", "cuda", "tensorrt"]
    precision: Literal["auto", "fp16", "fp32"]


class SourceOptions(TypedDict, total=False):
    """What decides how one camera is read."""

    substream: PathLike | Literal[False] | None
    user: str | None
    password: str | None
    verify_tls: bool | None
    fps: float
    min_stay: float | None
    from_: str | float | None
    to: str | float | None
    timezone: str | None
    channel: str | None
    sequence_fps: float | None
    pixel_aspect: float | None
    poses: str | None
    terrain: PathLike | None
    takeoff: Mapping[str, float] | None
    node: str | None
    hardware_decode: bool
    listen: bool


class OutputOptions(TypedDict, total=False):
    zmq: str | None
    mqtt: str | None
    mqtt_user: str | None
    mqtt_password: str | None
    mqtt_ca: PathLike | None
    home_assistant: bool
    home_assistant_prefix: str
    webhook: str | None
    webhook_secret: str | None
    notify: str | Sequence[str]
    public_url: str | None
    cot: str | None
    keep_days: float | None
    keep_gb: float | None


class RunOptions(EngineOptions, SourceOptions, OutputOptions, total=False):
    out: PathLike | None
    search_area: PathLike | None
    video: bool
    show_looks: bool
    duration: float | None
    address: str | None
    serve: str | int | None
    token: str | None
    outputs: OutputOptions
