"""Ray for a run: started on loopback and stopped with the run, or joined at an address."""

import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

import foveate
from foveate.errors import UsageError
from foveate.machine import cores, memory_bytes

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
"""The actors already fill the cores."""
ENVIRONMENT = ONE_THREAD | {
    "RAY_AUTH_MODE": "token",
    "SPT_NOENV": "1",  # A process's title must not overwrite its environment: the janitor knows it by that.
    "RAY_ROTATION_MAX_BYTES": str(1 << 20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    # `_store` sizes the object store, and warns.
    "RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE": "1",
    "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
}
SYSTEM = {
    # Bookkeeping for a dashboard that is not there; it costs CPU on every call.
    "task_events_report_interval_ms": 0,
    "enable_metrics_collection": False,
    "event_stats": False,
    # A frame's memory is reused at once, not a second later.
    "free_objects_period_milliseconds": 0,
    # A process for each actor, all at once, and no spare one for each core.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "worker_maximum_startup_concurrency": 16,
    # Ray's default of 15 lets any other program starve the cameras.
    "worker_niceness": 0,
    "kill_worker_timeout_milliseconds": 500,
    "maximum_gcs_destroyed_actor_cached_count": 100,
}
UNUSED = ("start_api_server", "start_monitor", "start_log_monitor")
"""The dashboard's head, the autoscaler and the log forwarder cost 2 s of CPU and 180 MB. `ray.init` has no switch."""
LONGEST_TEMP = 27
"""A socket's path may have 103 bytes, and Ray's names take the rest."""
KEPT_WORKER_LOGS = 200
SHUTDOWN_S = 1.5
JOIN_S = 5.0

_lock, _connection, _runs = threading.Lock(), ExitStack(), 0
_servers: dict[str, subprocess.Popen[bytes]] = {}


@contextmanager
def connected(address: str | None, store_bytes: int) -> Iterator[list[str]]:
    """Be connected to Ray, and get any warnings. Runs that overlap share it, and a caller's own `ray.init` stands."""
    global _runs
    import ray

    warnings: list[str] = []
    with _lock:
        if not ray.is_initialized():
            _connection.enter_context(_joined(address) if address else _embedded(_store(store_bytes, warnings)))
        _runs += 1
    try:
        yield warnings
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                _connection.close()


def broken() -> str | None:
    """Why the Ray that was started here can't go on, if it can't."""
    dead = [name for name, process in list(_servers.items()) if process.poll() is not None]
    return f"Ray's {dead[0]} ended, perhaps killed for lack of memory. Start the run again." if dead else None


def _store(wanted_bytes: int, warnings: list[str]) -> int:
    size = min(wanted_bytes, memory_bytes() // 2)
    if sys.platform == "linux" and (free := shutil.disk_usage("/dev/shm").free) < size:
        warnings.append(
            f"Shared memory (/dev/shm) has {free / 1e6:.0f} MB free and frames need {size / 1e6:.0f} MB, so they go "
            f"through a temporary file, which is slower. In Docker, pass --shm-size={size // 2**20 + 64}m."
        )
    return size


@contextmanager
def _embedded(store_bytes: int) -> Iterator[None]:
    """Ray gets a thread of its own: there it sets no signal handler."""
    short = os.name == "nt" or len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMP
    home = Path(tempfile.mkdtemp(prefix="fv", dir=None if short else "/tmp"))
    started: Future[None] = Future()
    ended, roots = threading.Event(), list[psutil.Process]()

    def host() -> None:
        import ray

        try:
            if hasattr(signal, "pthread_sigmask"):  # Inherited, so a signal to our group leaves Ray to us.
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            janitor = [sys.executable, "-P", "-m", "foveate.graph.janitor", str(home)]
            roots.append(psutil.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True))
            _start(home, store_bytes)
            node: Any = ray._private.worker._global_node
            _servers.update(node.live_processes())
            roots.extend(psutil.Process(process.pid) for process in _servers.values())
        except BaseException as error:
            return started.set_exception(error)
        started.set_result(None)
        while not ended.wait(60):
            _prune_logs(home)
        # Ray would wait a second for each process, and leave the workers to notice for themselves.
        with patch.object(node, "kill_all_processes", lambda **_: _kill(roots)):
            ray.shutdown()
        _forget_token()

    thread = threading.Thread(target=host, name="ray", daemon=True)
    thread.start()
    try:
        started.result()
        yield
    finally:
        ended.set()
        started.exception()  # Ctrl-C may have come while it was starting.
        _servers.clear()
        thread.join(SHUTDOWN_S)
        _kill(roots)
        shutil.rmtree(home, ignore_errors=True)


def _start(home: Path, store_bytes: int) -> None:
    import ray
    from ray._private import ray_constants, services
    from ray._private.node import Node

    from foveate.detection.hub import cache_folder

    # Unless its HOME has this file, a dashboard's head asks cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    private = {"HOME": str(home), "USERPROFILE": str(home), "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    if "NUMBA_CACHE_DIR" not in os.environ and not os.access(foveate.__path__[0], os.W_OK):
        private["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba")  # or it would go into that HOME
    popen = services.ConsolePopen
    skipped: dict[str, Any] = dict.fromkeys(UNUSED, _nothing)
    with (
        patch.dict(os.environ, ENVIRONMENT | private, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # Ray read these from the environment when it was imported. With the first, it listens on every interface.
        patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
        patch.multiple(Node, create=True, **skipped),
        # A `preexec_fn` runs Python in a fork of this process, which hangs if the caller has threads such as
        # PyAV's. This thread's signal mask and the janitor already do what Ray wants it for.
        patch.object(services, "ConsolePopen", lambda *args, preexec_fn, **options: popen(*args, **options)),
        # It prints a page about each actor that dies. The supervisor says it in a line.
        patch.object(ray._private.worker, "listen_error_messages", _nothing, create=True),
    ):
        _forget_token()
        _init(
            address="local",
            num_cpus=cores(),
            object_store_memory=store_bytes,
            include_dashboard=False,
            _temp_dir=str(home),
            _system_config=SYSTEM,
        )


def _init(**options: Any) -> None:
    import ray

    with (
        # Ray would keep our command line, which may hold a password, and fail on one that is not UTF-8.
        patch.object(ray._private.utils, "get_entrypoint_name", lambda: "foveate", create=True),
        # Its native handler takes SIGTERM for a crash: it prints a stack, and aborts 3 s later.
        patch.object(ray._private.ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


def _nothing(*_: object, **__: object) -> None:
    pass


def _forget_token() -> None:
    """Make Ray read its authentication from the environment again."""
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _prune_logs(home: Path) -> None:
    """Each log is rotated, but every restarted actor leaves new ones."""
    with suppress(OSError):
        logs = sorted(home.glob("session_2*/logs/*worker-*"), key=lambda log: log.stat().st_mtime)
        for log in logs[:-KEPT_WORKER_LOGS]:
            with suppress(OSError):  # Windows keeps those that are open.
                log.unlink()


def _kill(roots: list[psutil.Process]) -> None:
    """End these processes and all that they started. They hold nothing that is worth a gentler end."""
    family = list(roots)
    for root in roots:
        with suppress(psutil.Error):
            root.suspend()  # or it might start another
            family += root.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(roots, SHUTDOWN_S)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    stop = getattr(signal, "SIGBREAK", signal.SIGTERM)
    handler = signal.getsignal(stop)
    try:
        if address != "auto":  # Ray would try for many minutes.
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), JOIN_S).close()
        _init(address=address)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(f"Can't join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
    finally:
        with suppress(ValueError, TypeError):  # Ray replaces it, in the main thread.
            signal.signal(stop, handler)
    try:
        yield
    finally:
        ray.shutdown()
