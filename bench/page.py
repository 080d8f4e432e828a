"""The CPU that the live page adds with 64 cameras. bench/history.py times its searches.

python -m bench.page [--cameras 64] [--fps 1] [--seconds 10] [--rounds 3]

The cameras are read over RTSP. One in eight plays the clip, and the rest show its background, with nobody moving. They
send only `--fps` frames a second, so that two cores can carry 64 of them. That makes the page's share larger than at a
busier site. A real browser has the page open and closed in turn. Each turn lasts one pass of the clip, so all see the
same video, and the CPU of foveate's own processes is divided by the frames that they processed meanwhile. It exits 1 if
the machine was overloaded.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from bench.papers.common import DATA
from foveate.pages.previews import WATCHED_S
from tests.made import fetch
from tests.pages.conftest import launch
from tests.servers import Foveate, MediaServer, ffmpeg, free_port, publish, wait_for

SETTLE_S = 20
"""The first survey of every camera is not typical."""
STREAMS = 8
"""They are out of step, as real cameras are. With one, all the frames would arrive in the same tick."""
MOST_DROPPED_PERCENT = 2
ON_SCREEN = "[...cameras.values()].filter((camera) => camera.onScreen)"


class Turn(NamedTuple):
    """What a run did in a stretch of time."""

    seconds: float
    cpu_s: float
    frames: float
    dropped: float


def one_turn(run: Foveate, url: str, seconds: float) -> Turn:
    def totals() -> list[float]:
        lines = fetch(url + "metrics")[1].decode().splitlines()
        names = "foveate_camera_frames_total", "foveate_camera_dropped_frames_total"
        counts = [sum(float(line.split()[-1]) for line in lines if line.startswith(name)) for name in names]
        return [time.monotonic(), run.cpu_s(), *counts]

    before = totals()
    time.sleep(seconds)
    turn = Turn(*np.subtract(totals(), before).tolist())
    if not turn.frames:
        raise SystemExit(f"No frame was processed in {seconds:g} s: the machine is overloaded.\n{run.said()}")
    return turn


def until(page: Page, condition: str) -> None:
    """Playwright's own `wait_for_function` needs `eval`, which the page's security policy forbids."""
    wait_for(lambda: page.evaluate(condition), 60)


def seconds_to_enlarge(page: Page) -> float:
    """From a click on a camera until it has a new picture in the enlarged view."""
    began = time.monotonic()
    page.get_by_role("button", name="Enlarge c0", exact=True).click()
    number = page.evaluate("cameras.get('c0').preview.number")
    until(page, f"cameras.get('c0').preview.number > {number}")
    return time.monotonic() - began


def page_cost(arguments: argparse.Namespace, browser: Browser, folder: Path) -> dict:
    encoding = "-t", arguments.seconds, "-r", arguments.fps, "-g", math.ceil(2 * arguments.fps), "-bf", 0, "-crf", 33
    busy = ffmpeg("-i", arguments.clip, *encoding, folder / "busy.mp4")
    background = ffmpeg("-i", arguments.clip, "-vf", "fps=1,tmedian=9", "-frames:v", 1, folder / "background.png")
    quiet = ffmpeg("-loop", 1, "-i", background, *encoding, "-pix_fmt", "yuv420p", folder / "quiet.mp4")
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(folder))
        for stream in range(STREAMS):
            stack.enter_context(publish(quiet if stream else busy, server.url(f"clip{stream}")))
            time.sleep(1 / arguments.fps / STREAMS)
        server.wait_until_published(f"clip{STREAMS - 1}")
        cameras = {f"c{n}": server.url(f"clip{n % STREAMS}") for n in range(arguments.cameras)}
        url = f"http://127.0.0.1:{(port := free_port())}/"
        run = stack.enter_context(Foveate(folder, cameras=cameras, model=arguments.model, budget=10, serve=port))
        run.until(
            lambda: (run.out / "summary.json").exists() and all(c["frames"] for c in run.summary()["cameras"].values()),
            300,
        )
        time.sleep(SETTLE_S)
        for _ in range(6):  # Frames that were shed while 64 cameras connected come back slowly.
            if not one_turn(run, url, arguments.seconds).dropped:
                break
        closed, opened, old, enlarging_s = [], [], 0, []
        for _ in range(arguments.rounds):
            closed.append(one_turn(run, url, arguments.seconds))
            with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
                page.goto(url)
                until(page, f"{ON_SCREEN}.length && {ON_SCREEN}.every((camera) => camera.image)")
                opened.append(one_turn(run, url, arguments.seconds))
                ages = page.evaluate(f"{ON_SCREEN}.map((camera) => camera.age.textContent)")
                old += sum(map(bool, ages))
                if arguments.screenshot:
                    page.screenshot(path=arguments.screenshot)
                enlarging_s.append(seconds_to_enlarge(page))
            time.sleep(WATCHED_S + 0.5)
        run.stop()
    without, with_page = (Turn(*np.sum(turns, 0).tolist()) for turns in (closed, opened))
    dropped = without.dropped + with_page.dropped
    return {
        "dropped_percent": round(100 * dropped / (dropped + without.frames + with_page.frames), 1),
        "restarts": run.summary()["restarts"],
        "cores_closed": round(without.cpu_s / without.seconds, 3),
        "cores_open": round(with_page.cpu_s / with_page.seconds, 3),
        "cpu_ms_a_frame_closed": [round(1000 * turn.cpu_s / turn.frames, 2) for turn in closed],
        "cpu_ms_a_frame_open": [round(1000 * turn.cpu_s / turn.frames, 2) for turn in opened],
        "added_percent": round(100 * (with_page.cpu_s / with_page.frames / (without.cpu_s / without.frames) - 1), 1),
        "cameras_on_screen": len(ages),
        "old_pictures_seen": old,
        "seconds_to_enlarge": round(max(enlarging_s), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=64)
    parser.add_argument("--clip", type=Path, default=DATA / "scenes/plaza/video.mp4")
    parser.add_argument(
        "--model", type=lambda path: Path(path).absolute(), default=str(DATA / "models/yolox_nano.onnx")
    )
    parser.add_argument("--fps", type=float, default=1)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--screenshot", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        result = page_cost(arguments, launch(playwright), Path(folder))
    print(json.dumps(result, indent=2))
    if result["dropped_percent"] > MOST_DROPPED_PERCENT:
        sys.exit("The machine was overloaded, so the page's share is not valid: lower --fps, or use an idle machine.")


if __name__ == "__main__":
    main()
