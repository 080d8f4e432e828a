"""The videos of the benchmark, made once from the labelled data."""

import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from bench.data import DATA
from bench.throughput.scenes import Footage, building, load_scene
from foveate.boxes import Array
from foveate.evaluation.truth import About

LATE_S = 0.3
LOOP_S, ARRIVAL_S = 10, 14
"""The length of a live camera's loop, and of the one in which someone arrives: he stays away until he is forgotten."""
X264 = "-c:v libx264 -preset superfast -bf 0 -sc_threshold 0 -pix_fmt yuv420p -an"
GRAIN = "noise=c0s=5:c0f=t"
"""A still picture needs a sensor's noise to fill its bit rate."""
FULL_RATE = "-b:v 512k -maxrate 512k -bufsize 512k"
FLIGHT_FPS, FLIGHT_S, FLIGHT_PX = 30, 10, 14
"""The ground moves by this many pixels a frame, and so crosses the view in 5 s."""


@dataclass(frozen=True)
class Streams:
    main: Path
    sub: Path


def ffmpeg(*words: object, pictures: bytes | None = None) -> None:
    """Texts are split at spaces, and paths are not."""
    split = [part for word in words for part in (word.split() if isinstance(word, str) else [str(word)])]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *split], check=True, input=pictures or b"")


def late_copy(footage: Footage, squeezed: bool, cache: Path) -> Path:
    """A scene's sub stream: 15 fps, late, and 4:3 if `squeezed`."""
    folder = cache / f"{footage.folder.name}-{'squeezed' if squeezed else 'sub'}"
    if not folder.exists():
        with building(folder) as draft:
            filters = f"scale=640:{480 if squeezed else 360},setsar=1,tpad=start_duration={LATE_S}:start_mode=clone"
            rate = min(footage.about.fps, 15)
            ffmpeg("-i", footage.video, f"-vf {filters},fps={rate} {X264} -g 30 -b:v 600k", draft / "sub.mp4")
    return folder / "sub.mp4"


def camera(kind: str, cache: Path) -> Streams:
    """A loop of one kind of camera: 25 fps at 4 Mbit/s (8 for 4K), and its sub stream at 512 kbit/s.

    The kinds are quiet, quiet4k, windy, busy, arrival, and noisy. A quiet sub stream has a constant quality, and so
    needs less. A noisy camera is a quiet one that fills the whole rate with noise.
    """
    folder, seconds = cache / kind, ARRIVAL_S if kind == "arrival" else LOOP_S
    if not folder.exists():
        with building(folder) as draft:
            size, rate = ("3840:2160", "8M") if kind == "quiet4k" else ("1920:1080", "4M")
            given, filters = _content(kind, size, draft)
            main = f"-t {seconds} {X264} -g 50 -b:v {rate} -maxrate {rate} -bufsize {rate}"
            ffmpeg(*given, "-filter_complex", f"{filters},setsar=1,fps=25,{GRAIN}", main, draft / "main.mp4")
            late = f"trim=start={seconds - LATE_S},setpts=PTS-STARTPTS,scale=640:360,fps=15"
            sub = f"-t {seconds} {X264} -g 30", draft / "sub.mp4"
            if kind.startswith("quiet"):  # From the sensor's picture, as a camera makes it.
                ffmpeg(*given, "-filter_complex", f"{filters},{GRAIN},scale=640:360,setsar=1,fps=15 -crf 26", *sub)
            else:
                ffmpeg("-stream_loop 1 -i", draft / "main.mp4", f"-vf {late} {FULL_RATE}", *sub)
    return Streams(folder / "main.mp4", folder / "sub.mp4")


def _content(kind: str, size: str, draft: Path) -> tuple[list[object], str]:
    """FFmpeg's inputs and filters."""
    if kind in ("windy", "busy"):
        video = DATA / ("clips/tree.mp4" if kind == "windy" else "scenes/shop/video.mp4")
        return ["-stream_loop 2 -i", video], f"scale={size}"
    still = f"trim=end_frame=1,scale={size},loop=-1:1,setpts=N/25/TB,fps=25"
    given: list[object] = ["-i", DATA / "scenes/site/cam8/video.mp4"]
    if kind != "arrival":
        return given, still
    shop = load_scene("shop", draft).cameras["shop"]
    rows = shop.truth()
    rows = rows[(rows[:, 6] == 1) & (rows[:, 2:4] > 0).all(1) & (rows[:, 0] == 1)]
    x, y, width, height = rows[rows[:, 5].argmax(), 2:6].astype(int)
    person = f"trim=end_frame=1,crop={width}:{height}:{x}:{y},scale=-2:400,loop=-1:1,setpts=N/25/TB"
    walk = "overlay=x=100+250*(t-5):y=500:enable=gte(t\\,5)*lt(t\\,7.4)"
    return [*given, "-i", shop.video], f"[0]{still}[yard];[1]{person}[person];[yard][person]{walk}"


def flight(cache: Path) -> Footage:
    """A 4K flight at 100 Mbit/s with a 720p .LRF, over a strip of flyover's pictures at twice their size."""
    about = About(3840, 2160, FLIGHT_FPS, FLIGHT_FPS * FLIGHT_S, "flat", ["person", "car"])
    if not (folder := cache / "flight").exists():
        ground, xywh, classes = _strip(math.ceil(about.frames * FLIGHT_PX / about.height) + 1, cache)
        with building(folder) as draft:
            cv2.imwrite(str(draft / "ground.png"), ground, (cv2.IMWRITE_PNG_COMPRESSION, 1))
            flown = f"format=yuv420p,loop=-1:1,setpts=N/{FLIGHT_FPS}/TB,crop=3840:2160:0:n*{FLIGHT_PX},{GRAIN}"
            both = f"-frames:v {about.frames} -r {FLIGHT_FPS} {X264} -g {FLIGHT_FPS}"
            ffmpeg(
                *("-i", draft / "ground.png", f"-filter_complex {flown},split[main][small];[small]scale=1280:720[lrf]"),
                *(f"-map [main] {both} -b:v 100M", draft / "video.mp4"),
                *(f"-map [lrf] {both} -b:v 6M -f mp4", draft / "video.LRF"),
            )
            np.savetxt(draft / "gt.txt", _flown_labels(xywh, classes, about), "%.7g", ",")
    return Footage(folder, about)


def _strip(count: int, cache: Path) -> tuple[Array, Array, Array]:
    """Pictures one above the other, with the box, and the `counted` and class, of each object in them."""
    flyover = load_scene("flyover", cache).cameras["flyover"]
    numbers, truth = np.linspace(0, flyover.about.frames - 1, count).astype(int).tolist(), flyover.truth()
    with av.open(str(flyover.video)) as container:
        pictures = [one.to_ndarray(format="bgr24") for n, one in enumerate(container.decode(video=0)) if n in numbers]
    rows = np.concatenate([truth[truth[:, 0] == number + 1] for number in numbers])
    rows[:, 3] += flyover.about.height * np.searchsorted(numbers, rows[:, 0] - 1)
    return (
        cv2.resize(np.vstack(pictures), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
        2 * rows[:, 2:6],
        rows[:, 6:8],
    )


def _flown_labels(xywh: Array, classes: Array, about: About) -> Array:
    frames = []
    for frame in range(about.frames):
        boxes, ones = xywh - (0, frame * FLIGHT_PX, 0, 0), np.ones(len(xywh))
        rows = np.column_stack([ones * (frame + 1), np.arange(len(xywh)), boxes, classes, ones])
        frames.append(rows[(boxes[:, 1] >= 0) & (boxes[:, 1] + boxes[:, 3] <= about.height)])
    return np.concatenate(frames)
