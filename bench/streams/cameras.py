"""The rows that are measured over RTSP. The server and the senders run here too, and their CPU is left out."""

import math
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import psutil

from bench.papers.common import Table
from bench.streams import footage
from foveate.machine import CpuTimes
from tests.servers import Foveate, MediaServer, Process, WebReceiver, publish, wait_for

SETTLE_S, PEERS_S = 6.0, 12.0
"""The wait after every camera's first record, and how long a program with a steady cost is measured."""
START_S = 120.0
"""All cameras must be connected within this time."""
FEW = 8
"""The cameras that two cores hold on their main streams alone. A busy kind gets half as many."""
MOTION_CAMERAS = 24
SITE = {"quiet": 40, "windy": 4, "busy": 4}


@dataclass(frozen=True)
class Cost:
    percent: float
    """Of a core, for each camera. It includes what the whole run costs."""
    megabytes: float = math.nan
    """Of all its processes together."""
    dropped: float = math.nan
    missed_percent: float = math.nan
    longest_wait_s: float = math.nan

    def row(self, cameras: int) -> list[float]:
        return [cameras, self.percent, self.dropped, self.missed_percent, self.longest_wait_s, self.megabytes]


COLUMNS = ["cameras", "% of a core each", "frames dropped", "% never examined", "longest wait of a place, s", "MB"]


class Cameras:
    """Runs are kept, so that rows share them."""

    def __init__(self, model: str, seconds: float, count: int, folder: Path) -> None:
        self._model, self._seconds, self._count, self._folder = model, seconds, count, folder
        self.foveate = cache(self._foveate)

    def quiet(self) -> Table:
        count, few = self._count, min(FEW, self._count // 2)
        both, alone = self.foveate(True, quiet=count), self.foveate(False, quiet=few)
        rows = {"foveate, both streams": both.row(count), "foveate, main stream alone": alone.row(few)}
        with self._served("quiet") as (urls, folder):
            bare = Process(sys.executable, "-m", "bench.streams.bare", count, *urls["quiet"])
            rows["a bare PyAV loop"] = _peer(bare, count).row(count)
            if shutil.which("motion"):
                watched = min(MOTION_CAMERAS, count)
                rows["motion"] = _peer(_motion(folder, watched, *urls["quiet"]), watched).row(watched)
        return Table("Quiet 1080p cameras", COLUMNS, rows)

    def quiet4k(self) -> Table:
        costs = {"1080p": self.foveate(True, quiet=self._count), "4K": self.foveate(True, quiet4k=self._count)}
        return Table("Quiet cameras, by main stream", COLUMNS, {n: c.row(self._count) for n, c in costs.items()})

    def site(self) -> Table:
        kinds = {kind: max(count * self._count // 64, 1) for kind, count in SITE.items()}
        rows, total, alone = {}, sum(kinds.values()), 0.0
        for kind, count in kinds.items():
            few = min(FEW, self._count // 2) if kind == "quiet" else min(FEW // 2, count)
            rows[f"{kind}, main stream alone"] = (cost := self.foveate(False, **{kind: few})).row(few)
            alone += cost.percent * count / total
        rows["the site, from those"] = Cost(alone).row(total)
        return Table(
            f"A site of {kinds}", COLUMNS, rows | {"the site, both streams": self.foveate(True, **kinds).row(total)}
        )

    def memory(self) -> Table:
        few = min(FEW, self._count // 2)
        less, more = (self.foveate(True, quiet=count).megabytes for count in (few, self._count))
        row = [less, more, (more - less) / (self._count - few)]
        return Table("Memory, in MB", [f"{few} cameras", f"{self._count} cameras", "each further"], {"quiet": row})

    def alerts(self) -> Table:
        """One run has the same camera twice, and a webhook notes when each alert comes."""
        with self._served("arrival") as (urls, folder), WebReceiver() as receiver:
            main, sub = urls["arrival"]
            cameras = {"alone": {"source": main}, "both": {"source": main, "substream": sub}}
            settings = {"alerts": {"anyone": {"classes": ["person"]}}, "outputs": {"webhook": receiver.url}}
            with Foveate(folder, cameras=cameras, model=self._model, **settings) as run:
                run.until(lambda: receiver.posts)
                time.sleep(max(self._seconds, 4 * footage.ARRIVAL_S) + 2)
                run.stop()
        alone, both = (np.array([post.at for post in receiver.posts if post.alert["camera"] == n]) for n in cameras)
        later_s = [both[abs(both - at).argmin()] - at for at in alone[1:]] if len(both) else []
        row = [len(alone), len(both), *(np.percentile(later_s, (50, 100)) if later_s else [math.nan] * 2)]
        columns = ["alerts, main alone", "alerts, both", "median s later", "most s later"]
        return Table(f"From an arrival to its alert, with a sub stream {footage.LATE_S} s late", columns, {"": row})

    def _foveate(self, both: bool, **kinds: int) -> Cost:
        with self._served(*kinds) as (urls, folder):
            cameras = {
                f"{kind}{n}": {"source": urls[kind][0], "substream": both and urls[kind][1]}
                for kind, count in kinds.items()
                for n in range(count)
            }
            with Foveate(folder, cameras=cameras, model=self._model) as run:
                run.until(_all_heard(run.out / "frames.jsonl", set(cameras)), START_S)
                time.sleep(SETTLE_S)
                began, before_s, seconds = time.monotonic(), run.cpu_s(), self._seconds if both else PEERS_S
                before = dict(run.cpu.seconds)
                time.sleep(min(seconds, self._seconds))
                percent = 100 * (run.cpu_s() - before_s) / (time.monotonic() - began) / len(cameras)
                _tell_parts(run.cpu.seconds, before, percent)
                megabytes = _megabytes(run.family())
                run.stop()
            summary = run.summary()
        print(*summary["warnings"][:5], sep="\n", file=sys.stderr)
        statuses = summary["cameras"].values()
        missed, waited_s = (max(one[key] for one in statuses) for key in ("missed_share", "longest_unexamined_s"))
        return Cost(percent, megabytes, summary["dropped"], 100 * missed, waited_s)

    @contextmanager
    def _served(self, *kinds: str) -> Iterator[tuple[dict[str, tuple[str, str]], Path]]:
        """Yields the addresses of each kind's two streams, and a folder to work in."""
        made = {kind: footage.camera(kind, self._folder) for kind in kinds}
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            server = stack.enter_context(MediaServer(folder))
            for kind, streams in made.items():
                stack.enter_context(publish(streams.main, server.url(kind)))
                stack.enter_context(publish(streams.sub, server.url(f"{kind}-sub")))
                server.wait_until_published(f"{kind}-sub")
            yield {kind: (server.url(kind), server.url(f"{kind}-sub")) for kind in kinds}, folder


def _all_heard(frames: Path, names: set[str]):
    """A test of whether each of these cameras has a record. It reads each line once."""
    offset = 0

    def heard() -> bool:
        nonlocal offset
        with suppress(FileNotFoundError), frames.open("rb") as file:
            file.seek(offset)
            lines = file.read().rpartition(b"\n")[0]
            offset += len(lines) + bool(lines)
            names.difference_update(orjson.loads(line)["camera"] for line in lines.splitlines())
        return not names

    return heard


def _tell_parts(after: dict[psutil.Process, float], before: dict[psutil.Process, float], percent: float) -> None:
    parts = Counter[str]()
    for process, cpu_s in after.items():
        with suppress(psutil.Error):
            name = "driver" if "foveate.graph.driver_main" in process.cmdline() else process.name().split(".")[0]
            parts[name] += cpu_s - before.get(process, 0)
    shares = (f"{name} {percent * cpu_s / parts.total():.2f}" for name, cpu_s in parts.most_common(8))
    print("% of a core for each camera:", ", ".join(shares), file=sys.stderr)


def _megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def _peer(program: Process, cameras: int) -> Cost:
    with program:
        process, times = psutil.Process(program.process.pid), CpuTimes()

        def connected() -> bool:
            return sum(one.status == psutil.CONN_ESTABLISHED for one in process.net_connections("tcp")) >= 2 * cameras

        wait_for(connected, START_S)
        time.sleep(SETTLE_S)
        before_s = times.read([process])
        time.sleep(PEERS_S)
        return Cost(100 * (times.read([process]) - before_s) / PEERS_S / cameras, _megabytes([process]))


def _motion(folder: Path, cameras: int, main: str, sub: str) -> Process:
    """Debian's motion, which watches the sub stream and keeps the main stream's packets for its films."""
    shared = ["daemon off", "webcontrol_port 0", "stream_port 0", "width 640", "height 360", "framerate 15"]
    shared += ["movie_passthrough on", "picture_output off", f"target_dir {folder}", f"log_file {folder}/motion.log"]
    for number in range(cameras):
        (folder / f"{number}.conf").write_text(f"netcam_url {sub}\nnetcam_high_url {main}\n")
        shared.append(f"camera {folder}/{number}.conf")
    (folder / "motion.conf").write_text("\n".join(shared))
    return Process("motion", "-n", "-d", 1, "-c", folder / "motion.conf")
