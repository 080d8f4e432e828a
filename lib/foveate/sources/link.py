"""A thread that stays connected to one stream."""

import math
import threading
import time
from collections.abc import Callable

from foveate.errors import LoginError, SourceError

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 2.0
_LOGIN_RETRY_S = 60.0


class Link(threading.Thread):
    """Calls `read` again whenever it ends, until `closed` is set. `down` is given the reason of each failure."""

    def __init__(self, name: str, read: Callable[[], None], down: Callable[[str], None], closed: threading.Event):
        super().__init__(name=f"live {name}", daemon=True)
        self._read, self._down, self._closed = read, down, closed
        self.worked = False
        """Whether the stream has ever been up, and so its login was right."""
        self._failed_at = math.inf

    @property
    def down_s(self) -> float:
        return time.monotonic() - self._failed_at

    def is_up(self) -> None:
        self.worked, self._failed_at = True, math.inf

    def run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._read()
            except Exception as error:  # The thread must outlive anything. Another error's text may hold the URL.
                self._failed_at = min(self._failed_at, time.monotonic())
                self._down(
                    str(error) if isinstance(error, SourceError) else f"reading it failed: {type(error).__name__}"
                )
                retry_s = _LOGIN_RETRY_S if isinstance(error, LoginError) else retry_s
            # The wait counts from the attempt's start, so a stream that ran, or a listener, goes again at once.
            lasted_s = time.monotonic() - began
            self._closed.wait(retry_s - lasted_s)
            retry_s = _FIRST_RETRY_S if lasted_s > _LONGEST_RETRY_S else min(2 * retry_s, _LONGEST_RETRY_S)
