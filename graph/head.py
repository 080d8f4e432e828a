"""The run's private Ray: started with `ray start` in a private folder, on loopback, and stopped with the run.

Nothing here imports Ray. It reads its settings from the environment when it is imported, so every process that
talks to it is started with `environment`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

import foveate
from foveate.actors import timing
from foveate.detection.hub import cache_folder
from foveate.machine import ONE_THREAD, cores, detached, memory_bytes

DRIVER = ONE_THREAD | {
    # Ray's native handler takes SIGTERM for a crash: it prints a stack, and aborts 3 s later.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
"""For a process that joins any cluster."""
PRIVATE = DRIVER | {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this is what keeps Ray to loopback.
    # `ray start` posts one report even with its statistics off. No request can be made of this address.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    "SPT_NOENV": "1",  # A process's title must not overwrite its environment: `sweep` knows it by that.
    "RAY_ROTATION_MAX_BYTES": str(1 << 20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    # `store_size` sizes the object store, and warns.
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
RAY_COMMAND = "import importlib.metadata as m; m.entry_points(group='console_scripts')['ray'].load()()"
"""The `ray` command of this very Python, which need not be on the PATH."""
ANY_PORTS = "port", "min-worker-port", "max-worker-port", "dashboard-agent-listen-port"
LONGEST_TEMP = 27
"""A socket's path may have 103 bytes, and Ray's names take the rest."""
KEPT_WORKER_LOGS = 200
LOG = "start.log"


def environment(token: str) -> dict[str, str]:
    """What a private Ray and its driver add to their environment."""
    return PRIVATE | {"RAY_AUTH_TOKEN": token}


def store_size(wanted_bytes: int, warnings: list[str]) -> int:
    """The object store's size in bytes. It adds to `warnings` if shared memory is too small for it."""
    size = min(wanted_bytes, memory_bytes() // 2)
    if sys.platform == "linux" and (free := shutil.disk_usage("/dev/shm").free) < size:
        warnings.append(
            f"Shared memory (/dev/shm) has {free / 1e6:.0f} MB free and frames need {size / 1e6:.0f} MB, so they go "
            f"through a temporary file, which is slower. In Docker, pass --shm-size={size // 2**20 + 64}m."
        )
    return size


def make_home() -> Path:
    """A folder for Ray's sockets and logs, which is also the HOME of its processes."""
    short = os.name == "nt" or len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMP
    home = Path(tempfile.mkdtemp(prefix="fv", dir=None if short else "/tmp"))
    # Unless its HOME has this file, a dashboard asks cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return home


def inherited() -> dict[str, str]:
    """This process's environment, for another Python that must import what this one does, whatever its HOME."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


@contextmanager
def running(home: Path, token: str, store_bytes: int) -> Iterator[psutil.Popen]:
    """Yields the process of `ray start`, before it is ready. On exit, it kills Ray's processes and deletes `home`."""
    private = {"HOME": str(home), "USERPROFILE": str(home)}
    if "NUMBA_CACHE_DIR" not in os.environ and not os.access(foveate.__path__[0], os.W_OK):
        private["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba")  # or it would go into that HOME
    try:
        # The one workaround: with the dashboard off, Ray still starts its process, for 1 s of CPU and 90 MB, unless
        # its port is taken. tests/graph/test_head.py fails when that changes.
        with socket.socket() as taken, (home / LOG).open("wb") as log:
            taken.bind(("127.0.0.1", 0))
            options = dict.fromkeys(ANY_PORTS, "0") | {
                "num-cpus": cores(),
                "object-store-memory": store_bytes,
                "temp-dir": home,
                "system-config": json.dumps(SYSTEM),
                "include-log-monitor": "false",
                "include-dashboard": "false",
                "dashboard-host": "127.0.0.1",
                "dashboard-port": taken.getsockname()[1],
            }
            if find_spec("grpc"):  # Ray then serves remote clients too, by default on a port that another run may have.
                options["ray-client-server-port"] = _free_port()
            flags = "--head", "--block", "--no-monitor", *(f"--{name}={value}" for name, value in options.items())
            process = psutil.Popen(
                [sys.executable, "-P", "-c", RAY_COMMAND, "start", *flags],
                env=inherited() | environment(token) | private,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **detached(),
            )
            try:
                yield process
            finally:
                kill([process])
    finally:
        sweep(home)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def address(home: Path) -> str | None:
    """Where the Ray of this folder listens, once it is ready."""
    with suppress(FileNotFoundError):
        return (home / "ray_current_cluster").read_text().strip() or None
    return None


def processes(home: Path) -> list[psutil.Process]:
    """The processes of the Ray whose private HOME this is."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            if (command.startswith("ray::") or str(home) in command) and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


def sweep(home: Path) -> None:
    """End the processes of this folder's Ray, even those whose parent has died, and remove the folder."""
    kill(processes(home))
    shutil.rmtree(home, ignore_errors=True)


def kill(roots: list[psutil.Process]) -> None:
    """Kill these processes and their descendants. They hold no state that needs a clean shutdown."""
    family = list(roots)
    for root in roots:
        with suppress(psutil.Error):
            root.suspend()  # or it might start another
            family += root.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs([root for root in roots if isinstance(root, psutil.Popen)], timing.EXIT_S)


def prune_logs(home: Path) -> None:
    """Each log is rotated, but every restarted actor leaves new ones."""
    with suppress(OSError):
        logs = sorted(home.glob("session_2*/logs/*worker-*"), key=lambda log: log.stat().st_mtime)
        for log in logs[:-KEPT_WORKER_LOGS]:
            with suppress(OSError):  # Windows keeps those that are open.
                log.unlink()
