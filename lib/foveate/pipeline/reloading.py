"""Watches a live run's config file, and makes a new plan whenever it is saved or the user sends SIGHUP."""

import threading
from collections.abc import Callable
from pathlib import Path

from foveate.errors import UsageError
from foveate.pipeline.plan import Plan, changed_plan
from foveate.settings import Settings
from foveate.sinks.run import Run

POLL_S = 0.4
"""A file must be unchanged for this long, so that one that is still being written is not read."""
RELOADED = "cameras", "classes", "alerts"
"""The other settings belong to the whole run, and are read only at its start."""


class Reloader:
    """A thread of its own reads and checks the file, so no frame waits for that."""

    def __init__(self, path: Path, load: Callable[[], Settings]) -> None:
        """`load` reads the config with the run's flags, and raises UsageError. Its first result is `settings`."""
        self.path, self._load = path, load
        self._loaded = self._stamp()  # Taken first, so that a save during the start is not missed.
        self.settings = load()
        self._asked = False
        self._closed = threading.Event()

    def start(self, plan: Plan, apply: Callable[[Plan], None], run: Run) -> None:
        """From now on, `apply` is called from that thread with each plan that differs from the last."""
        threading.Thread(target=self._follow, args=(plan, apply, run), name="reloader", daemon=True).start()

    def ask(self) -> None:
        """Request a reload even if the file is unchanged. It takes no lock, so a signal handler may call it."""
        self._asked = True

    def close(self) -> None:
        self._closed.set()

    def _follow(self, plan: Plan, apply: Callable[[Plan], None], run: Run) -> None:
        stamp, troubles = self._loaded, run.troubles
        while not self._closed.wait(POLL_S):
            before, stamp = stamp, self._stamp()
            if stamp != before or (stamp == self._loaded and not self._asked):
                continue
            self._loaded, self._asked = stamp, False
            try:
                settings = self._load()
                changed = changed_plan(plan, settings)
            except Exception as error:  # Nothing in the file may end the run, or this thread.
                why = str(error) if isinstance(error, UsageError) else f"{self.path}: {type(error).__name__}"
                troubles.withdraw("config")  # Report each failed try, even with the same mistake.
                troubles.begin("config", f"The config was not reloaded, and the old one stays. {why}")
                continue
            if changed.settings != plan.settings:
                apply(changed)
            troubles.withdraw("config")
            run.notices.append(f"Reloaded {self.path}: {_differences(plan.settings, changed.settings)}.")
            plan = changed
            if waiting := [
                key for key in Settings.model_fields if key not in RELOADED and self._differs(settings, key)
            ]:
                troubles.tell(f"A change to {', '.join(waiting)} takes effect only when foveate is restarted.")

    def _differs(self, settings: Settings, key: str) -> bool:
        return bool(getattr(settings, key) != getattr(self.settings, key))

    def _stamp(self) -> tuple[int, ...] | None:
        """An editor may replace the file, and Kubernetes the link to it, so the inode counts too."""
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_size, stat.st_ino


def _differences(old: Settings, new: Settings) -> str:
    names = {
        "added": [name for name in new.cameras if name not in old.cameras],
        "removed": [name for name in old.cameras if name not in new.cameras],
        "changed": [name for name, camera in new.cameras.items() if old.cameras.get(name, camera) != camera],
    }
    return "; ".join(f"{verb} {', '.join(own)}" for verb, own in names.items() if own) or "no camera changed"
