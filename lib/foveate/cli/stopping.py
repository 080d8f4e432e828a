"""Ctrl-C and SIGTERM for the command: at any moment they end it within seconds, with status 0.

SIGHUP reloads a live run's config. Any other run takes it as a stop, unless it was started under `nohup`.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Self

GRACE_S = 2.5
SIGHUP = getattr(signal, "SIGHUP", None)


class Stopper:
    """Handles the signals. One sets `asked`, and also exits if `heeded` is not set yet, as no run needs closing."""

    def __init__(self, may_reload: bool = False) -> None:
        self.asked = threading.Event()
        self.heeded: Callable[[], bool] | None = None
        """Returns whether the run has started, and so checks `asked` regularly."""
        self.reload: Callable[[], None] | None = (lambda: None) if may_reload else None
        """Called on SIGHUP instead of stopping. It does nothing until the config has been read."""
        self._heard, self._told = socket.socketpair()
        self._told.setblocking(False)
        signal.set_wakeup_fd(self._told.fileno(), warn_on_full_buffer=False)
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._stop)
        self._nohup = SIGHUP is not None and signal.signal(SIGHUP, self._hang_up) == signal.SIG_IGN
        threading.Thread(target=self._insist, name="stopper", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.asked.is_set() and self.heeded is None:
            sys.exit(0)  # A library that is interrupted during its import may turn SystemExit into another error.

    def _stop(self, *_: object) -> None:
        self.asked.set()
        if self.heeded is None:
            sys.exit(0)

    def _hang_up(self, *_: object) -> None:
        if self.reload:
            self.reload()
        elif not self._nohup:
            self._stop()

    def _insist(self) -> None:
        """Forces the exit if a download or Ray's start blocks the signal handler. No results exist yet to lose."""
        while self._heard.recv(1)[0] == SIGHUP and (self.reload or self._nohup):
            pass
        time.sleep(GRACE_S)
        if not (self.heeded and self.heeded()):
            os._exit(0)
