"""Ray for one run: started on loopback and stopped with the run, or joined at an address."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import psutil

from foveate.errors import UsageError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
"""The actors already fill the cores."""
QUIET = {
    # Bookkeeping for a dashboard that is not there; it costs CPU on every call.
    "task_events_report_interval_ms": 0,
    "enable_metrics_collection": False,
    "event_stats": False,
    # A frame's memory is reused at once, not a second later.
    "free_objects_period_milliseconds": 0,
}


def cores() -> int:
    """The cores that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@contextmanager
def connected(address: str | None, store_bytes: int) -> Iterator[None]:
    """Be connected to Ray. A program that has called `ray.init` itself keeps its connection."""
    with ExitStack() as stack:
        if address is None:
            # Ray reads these two when it is imported. Without the first it listens on every interface.
            os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_MODE="token")
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        import ray

        if not ray.is_initialized():
            if address is None:
                home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fv", ignore_cleanup_errors=True)))
                stack.callback(ray.shutdown)
                _start(home, store_bytes)
            else:
                stack.callback(ray.shutdown)
                _join(address)
        yield


def _start(home: Path, store_bytes: int) -> None:
    import ray

    # Unless its HOME has this file, Ray asks cloud metadata addresses where it runs. No switch stops that.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with patch.dict(os.environ, HOME=str(home), USERPROFILE=str(home), **ONE_THREAD):
        ray.init(
            address="local",
            num_cpus=cores(),
            object_store_memory=store_bytes,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=str(home),
            _system_config=QUIET,
        )


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(f"Can't join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
