"""Ctrl-C and SIGTERM for the command: at any moment they end it within seconds, with status 0."""

import os
import signal
import socket
import sys
import threading
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foveate.graph.session import Session

GRACE_S = 2.5


class Stopper:
    """Before there is a session, a signal is an exit. After that, it asks the session to stop."""

    def __init__(self) -> None:
        self.session: Session | None = None
        self._heard, self._told = socket.socketpair()
        self._told.setblocking(False)
        signal.set_wakeup_fd(self._told.fileno(), warn_on_full_buffer=False)
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._stop)
        threading.Thread(target=self._insist, name="stopper", daemon=True).start()

    def _stop(self, *_: object) -> None:
        if self.session is None:
            sys.exit(0)
        self.session.stop.set()

    def _insist(self) -> None:
        """A download or Ray's start may not come back to Python for long. No result exists then, so none is lost."""
        self._heard.recv(1)
        time.sleep(GRACE_S)
        if self.session is None or not self.session.working:
            os._exit(0)
