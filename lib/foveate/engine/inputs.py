"""The checks on what a caller gives to `Engine.step`."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from foveate.errors import SourceError, UsageError
from foveate.frame import Frame
from foveate.sources.info import check_size


def check_step(frames: Any, time_s: Any, last_s: float) -> None:
    """Raises UsageError unless these are pictures by camera name, at a time that is not before `last_s`."""
    if not isinstance(frames, Mapping):
        raise UsageError(
            f'step takes pictures by camera name, as in step({{"gate": rgb}}, time_s), not {type(frames).__name__}'
        )
    if not isinstance(time_s, Real) or not math.isfinite(time_s):
        raise UsageError(f"time_s is {time_s!r}: give the frames' time as a number of seconds")
    if float(time_s) < last_s:
        raise UsageError(f"time_s went back from {last_s} to {time_s}: give all cameras one clock that only runs on")
    for name, picture in frames.items():
        if fault := _fault(picture):
            raise UsageError(f"The frame of camera {name!r} {fault}")


def _fault(picture: Any) -> str | None:
    wanted = "give a uint8 RGB array of shape (height, width, 3)"
    if isinstance(picture, Frame):
        return None
    if not isinstance(picture, np.ndarray):
        return f"is {'None' if picture is None else f'of type {type(picture).__name__}'}: {wanted}"
    if picture.dtype != np.uint8:
        return f"has dtype {picture.dtype}: {wanted}"
    if picture.ndim != 3 or picture.shape[2] != 3:
        return f"has shape {picture.shape}: {wanted}"
    if not picture.size:
        return f"is empty, with shape {picture.shape}: {wanted}"
    try:
        check_size(picture.shape[1], picture.shape[0])
    except SourceError as error:
        return f"is too large: {error}"
    return None
