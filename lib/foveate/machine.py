"""The cores and the memory that this process may use. A container sets limits, yet shows the whole machine."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
MOST_THREADS = 8
"""Of one decoder or one detector. Further cores do more in another process."""


def cores() -> int:
    """The cores that this process may run on, or fewer under a quota such as `docker --cpus`."""
    process = psutil.Process()
    seen = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    match _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period] if quota > 0:
            return min(seen, math.ceil(quota / period))
    return seen


def memory_bytes() -> int:
    """The machine's memory, or the container's limit."""
    return min([psutil.virtual_memory().total, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])


def detector_threads() -> int:
    """The threads of a CPU detector that shares its process with decoding and tracking."""
    return min(max(cores() // 2, 1), MOST_THREADS)


def _numbers(*names: str) -> list[int]:
    """The numbers in these files of cgroup version 2 or 1. There are none if a file is absent or says `max`."""
    with suppress(OSError, ValueError):
        return [int(word) for name in names for word in (CGROUP / name).read_text().split()]
    return []
