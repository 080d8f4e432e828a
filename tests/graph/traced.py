"""Runs a command in a network namespace with no route out, and checks each address that it uses."""

import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.servers import program

STRACE_GAVE_UP = "ptrace(PTRACE_LISTEN"
"""strace can fail when a process is killed just as it stops, which is how a run ends Ray."""
TRIES = 3


def run_on_loopback(command, parent, calls, **options):
    """Returns the finished process, and the new folder that it ran in. `calls` are the system calls to watch."""
    if subprocess.run([program("unshare"), "-n", "true"], capture_output=True).returncode:
        pytest.skip("it needs a network namespace with no route out")
    isolated = "unshare", "-n", "sh", "-c", f'{program("ip")} link set lo up && exec "$@"', "sh"
    traced = program("strace"), "-f", "--seccomp-bpf", "-e", f"trace={calls}", "-o", "calls.txt"
    for _ in range(TRIES):
        folder = Path(mkdtemp(dir=parent))
        words = [*isolated, *traced, *map(str, command)]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=180, **options)
        if STRACE_GAVE_UP not in done.stderr:
            break
    assert done.returncode == 0, done.stderr
    addressed = [line for line in (folder / "calls.txt").read_text().splitlines() if "AF_INET" in line]
    assert addressed and [line for line in addressed if '127.0.0.1"' not in line and '"::1"' not in line] == []
    return done, folder
