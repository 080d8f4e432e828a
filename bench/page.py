"""The live page's costs: how long a filter takes among 100,000 events, and the CPU that it adds with 64 cameras.

python -m bench.page [--events 100000] [--cameras 64] [--fps 2] [--seconds 10] [--rounds 3]

The cameras are one looped clip, read over RTSP. A real browser has the page open and closed in turn, and the CPU of
foveate's own processes is divided by the frames that they processed meanwhile.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, sync_playwright

from bench.papers.common import DATA
from foveate.outputs.publisher import Publisher
from foveate.report import Event, Report, utc_text
from foveate.settings import Settings
from tests.outputs.made import fetch
from tests.outputs.pages.conftest import QUIET
from tests.servers import Foveate, MediaServer, free_port, publish

START_S = 1_900_000_000
FILTERS = {
    "none": {},
    "a camera": {"camera": "c7"},
    "a zone and a class that never meet": {"zone": "porch", "class": "car"},
    "a class that never occurs": {"class": "bus"},
    "the first minute": {"to_utc": utc_text(START_S + 60)},
    "the first object": {"camera": "c0", "id": 0},
}


def made_event(number: int) -> Event:
    fields = {"event": "end", "camera": f"c{number % 64}", "time": number / 2, "utc": utc_text(START_S + number / 2)}
    fields |= {"id": number, "class": "car" if number % 2 else "person", "score": 0.83, "frame": 5 * number}
    fields |= {"box": [410.5, 220.0, 452.0, 331.5], "zones": ["road" if number % 2 else "porch"], "duration": 4.2}
    stem = f"pictures/20300317T174640.000Z/c{number % 64}/{number}-end"
    return Event(fields | {"picture": f"{stem}-picture.jpg", "view": f"{stem}-view.jpg"})


def filter_seconds(events: int, folder: Path) -> dict[str, float]:
    """For each filter, the time over HTTP until there is a page of events or the whole run has been searched."""
    settings = Settings(cameras={"c0": {"source": "rtsp://camera.example/"}}, out=folder, serve="0")
    with closing(Publisher(settings, live=True)) as publisher:
        url = publisher.notices[0].split()[-1] + "api/events?"
        for first in range(0, events, 500):
            publisher.write(Report(events=[made_event(n) for n in range(first, min(first + 500, events))]))
            time.sleep(0.02)
        while not json.loads(fetch(f"{url}id={events - 1}")[1])["events"]:
            time.sleep(0.2)

        def timed(query: dict) -> float:
            began = time.perf_counter()
            while not (page := json.loads(fetch(url + urlencode(query))[1]))["events"] and page["rest"]:
                query = query | {"before": page["rest"]}
            return time.perf_counter() - began

        return {name: round(statistics.median(timed(query) for _ in range(5)), 3) for name, query in FILTERS.items()}


def cpu_ms_a_frame(run: Foveate, metrics_url: str, seconds: float) -> float:
    def spent() -> tuple[float, float]:
        lines = fetch(metrics_url)[1].decode().splitlines()
        frames = sum(float(line.split()[-1]) for line in lines if line.startswith("foveate_camera_frames_total"))
        return sum(sum(process.cpu_times()[:4]) for process in run.family()), frames

    before = spent()
    time.sleep(seconds)
    after = spent()
    if after[1] == before[1]:
        raise SystemExit(f"No frame was processed in {seconds:g} s: the machine is overloaded.\n{run.said()}")
    return 1000 * (after[0] - before[0]) / (after[1] - before[1])


def page_cost(arguments: argparse.Namespace, browser: Browser, folder: Path) -> dict:
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(folder))
        stack.enter_context(publish(arguments.clip, server.url("clip")))
        server.wait_until_published("clip")
        cameras = {f"c{n}": {"source": server.url("clip"), "fps": arguments.fps} for n in range(arguments.cameras)}
        url = f"http://127.0.0.1:{(port := free_port())}/"
        run = stack.enter_context(Foveate(folder, cameras=cameras, model=arguments.model, budget=10, serve=port))
        run.until(
            lambda: (run.out / "summary.json").exists() and all(c["frames"] for c in run.summary()["cameras"].values()),
            300,
        )
        time.sleep(arguments.seconds)
        closed, opened, old = [], [], 0
        for _ in range(arguments.rounds):
            closed.append(cpu_ms_a_frame(run, url + "metrics", arguments.seconds))
            with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
                page.goto(url)
                time.sleep(2)
                opened.append(cpu_ms_a_frame(run, url + "metrics", arguments.seconds))
                shown = page.evaluate("[...cameras.values()].filter((c) => c.onScreen).map((c) => c.age.textContent)")
                old += sum(map(bool, shown))
                if arguments.screenshot:
                    page.screenshot(path=arguments.screenshot)
            time.sleep(2)
        run.stop()
    summary = run.summary()
    return {
        "dropped_percent": round(100 * summary["dropped"] / (summary["dropped"] + summary["frames"]), 1),
        "cpu_ms_a_frame_closed": [round(ms, 2) for ms in closed],
        "cpu_ms_a_frame_open": [round(ms, 2) for ms in opened],
        "added_percent": round(100 * (sum(opened) / sum(closed) - 1), 1),
        "cameras_on_screen": len(shown),
        "old_pictures_seen": old,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=100_000, help="0 leaves the filters out")
    parser.add_argument("--cameras", type=int, default=64, help="0 leaves the cameras out")
    parser.add_argument("--clip", type=Path, default=DATA / "scenes/plaza/video.mp4")
    parser.add_argument(
        "--model", type=lambda path: Path(path).absolute(), default=str(DATA / "models/yolox_nano.onnx")
    )
    parser.add_argument("--fps", type=float, default=2)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--screenshot", type=Path)
    arguments, result = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        if arguments.events:
            result["filter_seconds"] = filter_seconds(arguments.events, Path(folder, "events"))
        if arguments.cameras:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
                result |= page_cost(arguments, browser, Path(folder))
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
