"""The cores and the memory that this process may use. In a container, these are its limits, not the host's."""

import math
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
"""For the environment of foveate's own processes. Its stages fill the cores, so a library's pool only wastes CPU."""
CGROUP = Path("/sys/fs/cgroup")
MOST_THREADS = 8
"""The thread limit of one decoder or one detector. Further cores are better used by another process."""


def cores() -> int:
    """The cores that this process may run on, or fewer under a quota such as `docker --cpus`."""
    process = psutil.Process()
    seen = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    match _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period] if quota > 0:
            return min(seen, math.ceil(quota / period))
    return seen


def detached() -> dict[str, Any]:
    """Arguments of Popen for a process that must outlive Ctrl-C and a closed terminal, to clean up after the run.

    Windows ignores `start_new_session`, and ends every process of a console that is closed. There the process gets a
    hidden console of its own, which its children share.
    """
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def memory_bytes() -> int:
    """The machine's memory, or the container's limit."""
    return min([psutil.virtual_memory().total, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])


def spare_memory_bytes() -> int:
    """The memory that is free now, within the container's limit."""
    used = _numbers("memory.current") or _numbers("memory/memory.usage_in_bytes")
    cached = re.findall(r"active_file (\d+)", _text("memory.stat") or _text("memory/memory.stat"))
    held = max(sum(used) - sum(map(int, cached[-2:])), 0)  # The cache of files is given up on demand.
    return min(psutil.virtual_memory().available, memory_bytes() - held)


def half_of_cores() -> int:
    """The threads of a decoder, and those of a CPU detector, when both share one process. More would only waste CPU."""
    return min(max(cores() // 2, 1), MOST_THREADS)


class CpuTimes:
    """The CPU seconds of processes. One that has ended keeps its last reading, so that the total never falls."""

    def __init__(self) -> None:
        self.seconds: dict[psutil.Process, float] = {}

    def read(self, processes: Iterable[psutil.Process]) -> float:
        """Update the readings of these processes. Returns the total of all that were ever read."""
        for process in processes:
            with suppress(psutil.Error):
                self.seconds[process] = sum(process.cpu_times()[:2])
        return sum(self.seconds.values())


def _numbers(*names: str) -> list[int]:
    """The numbers in these files of cgroup version 2 or 1. There are none if a file is absent or says `max`."""
    with suppress(ValueError):
        return [int(word) for name in names for word in _text(name).split()]
    return []


def _text(name: str) -> str:
    with suppress(OSError):
        return (CGROUP / name).read_text()
    return ""
