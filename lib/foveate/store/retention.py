"""When a live run's files rotate, and which of the old ones are deleted."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson

from foveate.exports import maps
from foveate.settings import Outputs
from foveate.store.folder import ARCHIVE, CLIPS, EVENTS, FRAMES, GROUND, PICTURES, REPORT, SUMMARY, VIDEO, runs_in

PERIOD_S = 3600
PERIOD_BYTES = 10**9
PERIODS_IN_LIMIT = 8
"""A limit holds at least this many periods, so that deleting one keeps most of what is allowed."""
ENDED_AFTER_S = 60
"""A run whose summary is this old is no longer going."""
ROTATED = (FRAMES, EVENTS, GROUND, VIDEO)
BY_PERIOD = (PICTURES, CLIPS)
"""Events name these files, so they never move. Each period has a folder of its own in both."""


@dataclass(frozen=True, slots=True)
class Period:
    """Results that are deleted together."""

    ended_s: float
    size: int
    paths: tuple[Path, ...]

    @classmethod
    def of(cls, *paths: Path) -> "Period":
        stats = [file.stat() for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
        return cls(max((stat.st_mtime for stat in stats), default=0), sum(stat.st_size for stat in stats), paths)


def period_name(now_s: float) -> str:
    return datetime.fromtimestamp(now_s, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"


class Retention:
    def __init__(self, folder: Path, outputs: Outputs, root: Path | None) -> None:
        """`root` is the folder that the user named: a restarted service's earlier runs lie there."""
        self._folder, self._root = folder, root
        self._keep_s = (outputs.keep_days or float("inf")) * 86400
        self._keep_bytes = (outputs.keep_gb or float("inf")) * 1e9
        self._limited = bool(outputs.keep_days or outputs.keep_gb)
        self.period_s = min(PERIOD_S, self._keep_s / PERIODS_IN_LIMIT)
        self.period_bytes = min(PERIOD_BYTES, self._keep_bytes / PERIODS_IN_LIMIT)
        self._closed: dict[Path, Period] = {}

    def rotate(self, period: str) -> None:
        """Move the logs and videos of the period that has just ended to the archive."""
        archive = self._folder / ARCHIVE / period
        archive.mkdir(parents=True, exist_ok=True)
        for name in ROTATED:
            # Windows can't move a file that another program holds open. It goes with a later period.
            with suppress(FileNotFoundError, PermissionError):
                (self._folder / name).rename(archive / name)
        for name in (FRAMES, EVENTS):
            (self._folder / name).touch()

    def recount(self, period: str) -> None:
        """Note that a period has gained a file since it ended."""
        self._closed.pop(self._folder / ARCHIVE / period, None)

    def prune(self, current: str) -> None:
        """Delete the oldest periods that are past a limit, leaving room for the one being written."""
        if not self._limited:
            return
        now_s = time.time()
        periods = sorted(self._periods(now_s, current), key=lambda period: period.ended_s)
        excess = sum(period.size for period in periods) + self.period_bytes - self._keep_bytes
        for period in periods:
            if excess <= 0 and now_s - period.ended_s <= self._keep_s:
                break
            excess -= period.size
            for path in period.paths:
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def _periods(self, now_s: float, current: str) -> list[Period]:
        earlier = self._earlier_runs(now_s)
        archives = {archive for run in (self._folder, *earlier) for archive in run.glob(f"{ARCHIVE}/*")}
        # A period that a full disk kept from being archived still has its pictures.
        archives |= {self._folder / ARCHIVE / path.name for path in _period_folders(self._folder)}
        self._closed = {
            archive: self._closed.get(archive)
            or Period.of(archive, *(archive.parents[1] / kind / archive.name for kind in BY_PERIOD))
            for archive in archives - {self._folder / ARCHIVE / current}
        }
        last = [
            Period.of(
                *(run / name for name in (*ROTATED, REPORT, *maps.FINDS, *maps.GROUND)),
                *(path for path in _period_folders(run) if run / ARCHIVE / path.name not in self._closed),
            )
            for run in earlier
        ]
        return [*self._closed.values(), *(period for period in last if period.size)]

    def _earlier_runs(self, now_s: float) -> list[Path]:
        """The other runs under the root that have ended, and that had a retention limit themselves."""
        runs = []
        for path in (run / SUMMARY for run in runs_in(self._root)):
            with suppress(OSError, ValueError, TypeError):
                summary = dict(orjson.loads(path.read_bytes()))
                ended = summary.get("finished") or now_s - path.stat().st_mtime > ENDED_AFTER_S
                if path.parent != self._folder and ended and summary.get("retention"):
                    runs.append(path.parent)
        return runs


def _period_folders(run: Path) -> list[Path]:
    return [path for kind in BY_PERIOD for path in run.glob(f"{kind}/*")]
