"""Waiting for a detector to start, which takes minutes when TensorRT builds an engine."""

import logging
import time
from collections.abc import Callable

POLL_S = 0.1
PROGRESS_EVERY_S = 15.0


def await_model(ready: Callable[[float], bool], stopping: Callable[[], bool], device: str, where: str = "") -> None:
    """Return once `ready(timeout_s)` or `stopping()` is true, and meanwhile say why it takes so long."""
    began = told_at = time.monotonic()
    while not stopping() and not ready(POLL_S):
        if time.monotonic() - told_at > PROGRESS_EVERY_S:
            told_at = time.monotonic()
            so_far = f"{where}: {told_at - began:.0f} s so far."
            building = f"Building the TensorRT engine{so_far} It can take minutes, and is kept."
            logging.getLogger("foveate").warning(building if device == "tensorrt" else f"Loading the model{so_far}")
