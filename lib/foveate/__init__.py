"""Detects and tracks objects in many cameras, running the detector only on the parts of a frame that need it.

`Engine` tracks objects in frames that you give it. `run` reads files or live cameras, and writes a run folder.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from foveate.errors import DetectorError, GraphError, UsageError

# Ray and ONNX Runtime call out by default, and read these when they are imported. Every process of a run
# imports this package first.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
)

__all__ = ["DetectorError", "Engine", "GraphError", "Tracks", "UsageError", "run"]
_MODULES = {"Engine": "engine.engine", "Tracks": "engine.tracks", "run": "pipeline.records"}

if TYPE_CHECKING:
    from foveate.engine.engine import Engine
    from foveate.engine.tracks import Tracks
    from foveate.pipeline.records import run
else:

    def __getattr__(name: str) -> Any:
        """Each name is imported on first use, as every actor imports this package and needs none of them."""
        if name in _MODULES:
            return getattr(import_module(f"foveate.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'foveate' has no attribute {name!r}")
