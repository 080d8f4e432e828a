"""Joining Ray: the run's own, or a cluster at an address. Only a process that foveate started for it does this."""

import logging
import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from foveate.actors import timing
from foveate.errors import UsageError
from foveate.graph import head

SERVERS = "raylet", "gcs_server"

_servers: dict[str, psutil.Process] = {}


def join(address: str) -> None:
    """Raises UsageError if there is no cluster at HOST:PORT, or at `auto`."""
    import ray

    try:
        if address != "auto":  # Ray would try for many minutes.
            url = urlsplit(f"//{address}")
            socket.create_connection((url.hostname, url.port or 0), timing.JOIN_S).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(f"Can't join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None


def join_private(home: Path) -> None:
    """Wait for the Ray that is starting in this folder, and join it."""
    while not (address := head.address(home)):
        time.sleep(0.02)
    for process in head.processes(home):
        with suppress(psutil.Error):
            if (name := process.name().removesuffix(".exe")) in SERVERS:
                _servers[name] = process
    join(address)


def broken() -> str | None:
    """Why the private Ray can't go on, if it can't."""
    for name in filter(_servers.__contains__, SERVERS):
        with suppress(psutil.NoSuchProcess):
            if _servers[name].status() != psutil.STATUS_ZOMBIE:
                continue
        return f"Ray's {name} ended, perhaps killed for lack of memory. Start the run again."
    return None


@contextmanager
def connected(store_bytes: int) -> Iterator[None]:
    """Make this process the driver of a private Ray, for a benchmark. Its environment is changed permanently."""
    if "ray" in sys.modules and not os.environ.items() >= head.PRIVATE.items():
        raise RuntimeError("Ray was imported already, and would listen on every network: import it inside this block")
    token, home = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32), head.make_home()
    os.environ.update(head.environment(token))
    with head.running(home, token, store_bytes):
        import ray

        join_private(home)
        try:
            yield
        finally:
            _servers.clear()
            ray.shutdown()
