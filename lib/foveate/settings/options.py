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
    min_score: float
    mask: Polygon | Sequence[Polygon]
    zones: Mapping[str, Polygon]
    hfov: float | None
    pitch: float | None
    pose: Mapping[str, float] | None
    terrain_error_m: float


class EngineOptions(CameraOptions, total=False):
    class_names: PathLike | Sequence[str] | None
    budget: float | None
    policy: str
    tuning: Mapping[str, float]
    device: Literal["auto", "cpu", "cuda", "tensorrt"]


class SourceOptions(TypedDict, total=False):
    """What decides how one camera is read."""

    user: str | None
    password: str | None
    verify_tls: bool | None
    fps: float
    poses: str | None
    node: str | None
    hardware_decode: bool
    listen: bool


class OutputOptions(TypedDict, total=False):
    zmq: str | None
    mqtt: str | None
    mqtt_user: str | None
    mqtt_password: str | None
    mqtt_ca: PathLike | None
    cot: str | None
    keep_days: float | None
    keep_gb: float | None


class RunOptions(EngineOptions, SourceOptions, OutputOptions, total=False):
    out: PathLike | None
    video: bool
    duration: float | None
    address: str | None
    serve: str | int | None
    token: str | None
    outputs: OutputOptions
