"""The thread that tidies up behind a live run, so that neither the run nor its writer waits for that."""

import threading
from collections.abc import Callable
from contextlib import suppress

from foveate.errors import UsageError
from foveate.settings import Outputs
from foveate.sinks.sink import Troubles
from foveate.store.opening import Claim
from foveate.store.retention import compress, prune

EVERY_S = 60.0
CLOSE_S = 1.0


class Housekeeper:
    def __init__(self, claim: Claim, outputs: Outputs, troubles: Troubles, publish: Callable[[], None]) -> None:
        """`publish` writes the report of one earlier part that needs it, if there is any."""
        self._claim, self._outputs, self._troubles, self._publish = claim, outputs, troubles, publish
        self._woken, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._tidy_all, name="housekeeper", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._closing.set()
        self.wake()
        self._thread.join(CLOSE_S)

    def _tidy_all(self) -> None:
        closing = False
        while not closing:
            self._woken.clear()
            closing = self._closing.is_set()
            with suppress(OSError, UsageError):  # The writer reports a disk that fails, and this is tried again.
                compress(self._claim.database, self._claim.run, self._closing)
            self._prune()
            if not closing and not self._woken.wait(EVERY_S):
                with suppress(OSError, UsageError):
                    self._publish()

    def _prune(self) -> None:
        try:
            prune(self._claim.database, self._claim.run, self._outputs)
            self._troubles.end("retention", "Old results are deleted again.")
        except (OSError, UsageError) as error:
            why = getattr(error, "strerror", error)
            self._troubles.begin("retention", f"Can't delete old results in {self._claim.folder}: {why}.")
