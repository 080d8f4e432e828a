"""Listens on a UDP port that cameras in several processes may share, as when a ground station forwards a whole fleet.

Only one socket can have a port. The others ask it, once a second, to pass on what it gets, and take over if it goes.
"""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from foveate.sources.telemetry.readings import Warn

RETRY_S = 1.0
SHARERS = 256
"""The most that share a port: one for each of MAVLink's systems."""
_ASK = b"foveate: pass it on"
_WAKE_S = 0.1
_DATAGRAM_BYTES = 65535
_OWN_HOSTS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener:
    """Gives each datagram to `take`, from a thread, until it is closed."""

    def __init__(self, host: str, port: int, shared: bool, take: Callable[[bytes], None], warn: Warn) -> None:
        self._address, self._shared, self._take, self._warn = (host, port), shared, take, warn
        self._family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._own_host = _OWN_HOSTS.get(host, host)
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="poses", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        failures = 0
        with self._socket() as asker:
            while not self._closed.is_set():
                try:
                    with self._socket() as owner:
                        owner.bind(self._address)
                        self._serve(owner)
                except OSError as error:
                    # The first failure is not told, as the reader that this one replaces may still have the port.
                    failures = 0 if self._ask(asker) else failures + 1
                    if failures > 1:
                        self._warn(
                            f"can't listen there ({error.strerror}): give an address of this machine and a free port. "
                            "Cameras that share a port must each name their drone, as in ?system=2"
                        )

    def _socket(self) -> socket.socket:
        made = socket.socket(self._family, socket.SOCK_DGRAM)
        made.settimeout(_WAKE_S)
        return made

    def _serve(self, owner: socket.socket) -> None:
        asked_at: dict[Any, float] = {}
        own_host = _OWN_HOSTS.get(host := owner.getsockname()[0], host)
        while not self._closed.is_set():
            with suppress(TimeoutError, ConnectionError):  # Windows reports a sharer that has gone as an error here.
                datagram, sender = owner.recvfrom(_DATAGRAM_BYTES)
                now = time.monotonic()
                asked_at = {sharer: at for sharer, at in asked_at.items() if now - at < 3 * RETRY_S}
                if datagram != _ASK:
                    for sharer in asked_at:
                        owner.sendto(datagram, sharer)
                    self._take(datagram)
                elif self._shared and sender[0] == own_host and len(asked_at) < SHARERS:
                    asked_at[sender] = now
                    owner.sendto(b"", sender)

    def _ask(self, asker: socket.socket) -> bool:
        """Takes what the port's owner passes on until it is time to try again. Returns whether the owner answered."""
        until, answered = time.monotonic() + RETRY_S, False
        with suppress(OSError):
            if self._shared:
                if not asker.getsockname()[1]:
                    asker.bind((self._own_host, 0))  # This fails for another machine's address, so nothing goes there.
                asker.connect((self._own_host, self._address[1]))
                asker.send(_ASK)
            while self._shared and time.monotonic() < until and not self._closed.is_set():
                with suppress(TimeoutError):
                    self._take(asker.recv(_DATAGRAM_BYTES))
                    answered = True
        self._closed.wait(until - time.monotonic())
        return answered
