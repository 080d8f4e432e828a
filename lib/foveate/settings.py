"""Every setting of a run, with its default. The config file, the flags and `foveate.run` all end here."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Polygon = Annotated[list[tuple[float, float]], Field(min_length=3)]
"""Corners as shares of the frame's width and height, so that it survives a change of resolution."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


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
    user: str | None = None
    password: SecretStr | None = None
    lens: Literal["flat", "equirect", "fisheye"] | None = None
    """None: equirect where the file's metadata says so, else flat."""
    fps: Positive = 10
    """A live camera is thinned to this rate."""
    priority: Positive = 1
    revisit: Positive = 30
    min_size: Positive = 40
    classes: list[str] | None = None
    min_score: float = Field(0.4, ge=0, le=1)
    """An object is confirmed, and so raises events, from this score."""
    mask: list[Polygon] = []
    zones: dict[str, Polygon] = {}
    hfov: float | None = Field(None, gt=0, le=360)
    pitch: float | None = Field(None, ge=-90, le=90)
    pose: FixedPose | None = None
    terrain_error_m: float = Field(10, ge=0)


class Outputs(Section):
    zmq: str | None = None
    mqtt: SecretStr | None = None


class Settings(Section):
    cameras: dict[str, Camera]
    model: str = "detr-resnet-50"
    class_names: list[str] | None = None
    """The model's classes, in order, where its metadata has none."""
    classes: list[str] | None = None
    budget: Positive | None = None
    policy: str = "attend"
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto"
    out: Path | None = None
    video: bool = False
    duration: Positive | None = None
    address: str | None = None
    serve: str | None = None
    """PORT or HOST:PORT."""
    outputs: Outputs = Outputs()
