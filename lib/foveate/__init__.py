"""Many cameras, one accelerator: the detector looks only where a look is worth most."""

import os
from typing import Any

# Ray and ONNX Runtime call out by default, and read these when they are imported. Every process of a run
# imports this package first.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
)


def __getattr__(name: str) -> Any:
    """`foveate.run` is imported on first use, so that the library needs no Ray."""
    if name == "run":
        from foveate.graph.session import run

        return run
    raise AttributeError(f"module 'foveate' has no attribute {name!r}")
