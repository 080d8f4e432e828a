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
    """A signal sets `asked`. Until `heeded` is set it also exits, as there is no run yet to close."""

    def __init__(self, may_reload: bool = False) -> None:
        self.asked = threading.Event()
        self.heeded: Callable[[], bool] | None = None
        """Whether the run now acts on `asked` within moments."""
        self.reload: Callable[[], None] | None = (lambda: None) if may_reload else None
        """What SIGHUP does in place of stopping. Until the config has been read, there is nothing to read again."""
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
            sys.exit(0)  # A library that is cut off in its import turns our exit into an error of its own.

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
        """A download or Ray's start may not come back to Python for long. No result exists then, so none is lost."""
        while self._heard.recv(1)[0] == SIGHUP and (self.reload or self._nohup):
            pass
        time.sleep(GRACE_S)
        if not (self.heeded and self.heeded()):
            os._exit(0)
