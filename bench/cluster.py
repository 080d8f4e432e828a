"""What the central processes of a live run cost as cameras are added, and what a frozen group does to the others.

python -m bench.cluster [--cameras 64 128 256] [--groups 16] [--fps 1] [--seconds 20]
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from bench.data import DATA
from bench.papers.common import Table
from tests.graph.ray_run import in_groups, in_the_driver
from tests.servers import Foveate, Listener, MediaServer, ffmpeg, free_port, publish

BUSY_EVERY, BUDGET = 10, 20
BUSY_SIZE, QUIET_SIZE = "320x240", "96x64"
SETTLE_S, FROZEN_S = 30.0, 4.0
"""The second is less than the time after which the actor would be restarted."""
CENTRAL = "command", "driver", "scheduler", "gcs_server"


def role(process: psutil.Process, run: Foveate) -> str:
    if process.pid == run.process.pid:
        return "command"
    name = process.name().removeprefix("ray::").partition(".")[0].lower()
    return "driver" if "foveate.graph.driver_main" in " ".join(process.cmdline()) else name


def latencies_s(listener: Listener, since: float, until: float) -> dict[str, list[float]]:
    """By busy camera, from the decoding of each frame of this time to its record at a subscriber."""
    found: dict[str, list[float]] = {}
    for at, record in list(listener.records):
        if record["camera"].startswith("busy") and since <= (taken := Listener.decoded_at(record)) < until:
            found.setdefault(record["camera"], []).append(at - taken)
    return found


def measure(count: int, groups: int, seconds: float, urls: dict[str, str], folder: Path) -> list[float]:
    kinds = ["quiet" if n % BUSY_EVERY else "busy" for n in range(count)]
    # Cameras are dealt to the groups in turn, so this gives every group its share of the busy ones.
    cameras = {f"{kind}{n}": urls[kind] for n, kind in enumerate(sorted(kinds))}
    address = f"tcp://127.0.0.1:{free_port()}"
    settings = {"model": DATA / "models/yolox_nano.onnx", "classes": ["person"], "budget": BUDGET}
    settings |= {"cameras": cameras, "outputs": {"zmq": address}, "prelude": in_the_driver(in_groups(groups))}
    with Listener(address) as listener, Foveate(folder, **settings) as run:
        run.until(lambda: time.sleep(1) or {r["camera"] for _, r in list(listener.records)} == set(cameras), 400)
        time.sleep(SETTLE_S)
        run.cpu_s()
        began, before, first = time.time(), dict(run.cpu.seconds), run.summary()
        time.sleep(seconds)
        run.cpu_s()
        ended, last, percent = time.time(), run.summary(), Counter[str]()
        for process, cpu_s in run.cpu.seconds.items():
            with suppress(psutil.Error):
                percent[role(process, run)] += 100 * (cpu_s - before.get(process, 0)) / (ended - began)
        (victim := run.actor("arbiter")).suspend()
        frozen_at = time.time()
        time.sleep(FROZEN_S)
        victim.resume()
        time.sleep(2)
        usual = np.concatenate([*latencies_s(listener, began, ended).values()])
        meanwhile = latencies_s(listener, frozen_at, frozen_at + FROZEN_S / 2).values()
        others = [own for own in meanwhile if min(own) < FROZEN_S / 2]
        run.stop()
    print({name: round(share, 1) for name, share in percent.most_common()}, *run.summary()["warnings"][:3], flush=True)
    frames, dropped = (last[key] - first[key] for key in ("frames", "dropped"))
    rates = [frames / (last["seconds"] - first["seconds"]), 100 * dropped / (frames + dropped)]
    waits_ms = 1000 * np.percentile([*usual], (50, 99)), 1000 * np.percentile(np.concatenate(others), (50, 99))
    return [*(percent[name] for name in CENTRAL), percent.total(), *rates, *np.concatenate(waits_ms)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.cluster", description=__doc__)
    parser.add_argument("--cameras", type=int, nargs="+", default=[64, 128, 256])
    parser.add_argument("--groups", type=int, default=16)
    parser.add_argument("--fps", type=float, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    given, urls, rows = parser.parse_args(), {}, {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server, plaza = stack.enter_context(MediaServer(folder)), DATA / "scenes/plaza/video.mp4"
        still = "-loop", 1, "-i", ffmpeg("-f", "lavfi", "-i", "smptebars", "-frames:v", 1, folder / "still.png")
        for kind, source, size in ("busy", ("-i", plaza), BUSY_SIZE), ("quiet", still, QUIET_SIZE):
            coding = "-t", 30, "-r", given.fps, "-s", size, "-g", 10, "-bf", 0, "-pix_fmt", "yuv420p"
            stack.enter_context(publish(ffmpeg(*source, *coding, folder / f"{kind}.mp4"), server.url(kind)))
            urls[kind] = server.url(kind)
        for count in given.cameras:
            rows[f"{count} cameras"] = measure(count, given.groups, given.seconds, urls, folder / str(count))
    columns = [f"{name}, % of a core" for name in (*CENTRAL, "all")] + ["records a second", "% dropped"]
    columns += [f"{rank} ms{when}" for when in ("", ", a group frozen") for rank in ("median", "p99")]
    print(Table(f"{given.groups} groups, at {given.fps:g} frames a second", columns, rows).markdown())


if __name__ == "__main__":
    main()
