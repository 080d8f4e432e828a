"""What `min_stay` saves on a long, quiet recording, and whether it still finds every visitor.

The recording is composed: walkers cut out of the plaza scene, on that scene's empty ground mirrored to 1080p25, with
sensor noise, at a constant bit rate and with a key frame every 2 s. A few segments are encoded once, and repeated.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # read on import

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from bench.data import DATA, SMALL_MODEL, missing
from bench.throughput.meter import Reading, time_foveate
from foveate.boxes import Array
from foveate.errors import GraphError

SIZE, FPS, KEY_FRAME_S, BIT_RATE, NOISE = (1920, 1080), 25, 2, 4_000_000, 4.0
VISITED_SHARE = 0.03
PLAZA_FPS = 10


@dataclass(frozen=True)
class Segment:
    name: str
    seconds: int
    visit_s: tuple[float, float] = 0, 0
    walker: int = 0
    """Whose cut-outs it shows: the nth of the plaza's people."""
    corner: tuple[int, int] = 0, 0
    stands_s: tuple[float, float] = 0, 0
    """When, from the arrival, the visitor stands quite still."""


QUIET = Segment("quiet", 4), Segment("quiet-too", 6)
VISITS = (
    Segment("walks", 10, (0.7, 8.7), 0, (100, 450)),
    Segment("stands", 20, (1.3, 19.3), 1, (1100, 400), (2, 16)),
    Segment("brief", 4, (1.1, 3.2), 2, (600, 20)),
)


def plaza() -> tuple[Array, list[list[tuple[int, int, Array, Array]]]]:
    """The empty ground, and for each walker in each frame its corner, its luma and how opaque that is."""
    with av.open(str(DATA / "scenes/plaza/video.mp4")) as container:
        frames = [frame.to_ndarray(format="yuv420p") for frame in container.decode(video=0)]
    ground = np.median(frames[::20], 0).astype(np.uint8)
    rows = np.loadtxt(DATA / "scenes/plaza/gt.txt", delimiter=",").astype(int)
    walkers = []
    for person, _ in Counter(rows[:, 1].tolist()).most_common(len(VISITS)):
        walkers.append([])
        for frame, _, x, y, width, height, *_ in rows[rows[:, 1] == person].clip(0)[20:]:
            box = np.s_[y : min(y + height, len(ground) * 2 // 3), x : x + width]
            differs = (cv2.absdiff(frames[frame - 1][box], ground[box]) > 15).astype(np.float32)
            walkers[-1].append((x, y, frames[frame - 1][box], cv2.blur(cv2.dilate(differs, None), (3, 3))))
    rgb = cv2.cvtColor(ground, cv2.COLOR_YUV2RGB_I420)[len(ground) // 3 :]  # The lower half has no parked cars.
    wide = np.pad(rgb, ((0, SIZE[1] - len(rgb)), (0, SIZE[0] - rgb.shape[1]), (0, 0)), "symmetric")
    return cv2.cvtColor(wide, cv2.COLOR_RGB2YUV_I420), walkers


def encode(folder: Path, segments: Iterable[Segment] = (*QUIET, *VISITS)) -> None:
    """Writes the segments that are not there yet."""
    if not (wanted := [each for each in segments if not (folder / f"{each.name}.mp4").exists()]):
        return
    (ground, walkers), rng = plaza(), np.random.default_rng(0)
    grain = rng.normal(0, NOISE, (2 * SIZE[1], SIZE[0] + 100)).round().astype(np.int8)
    rates = f"bitrate={BIT_RATE // 1000}:vbv-maxrate={BIT_RATE // 1000}:vbv-bufsize={BIT_RATE // 1000}"
    options = {"preset": "superfast", "x264-params": f"keyint={KEY_FRAME_S * FPS}:scenecut=0:bframes=0:{rates}"}
    for segment in wanted:
        with av.open(str(folder / "encoding.mp4"), "w") as container:
            stream = container.add_stream("libx264", FPS, options, width=SIZE[0], height=SIZE[1])
            # The rate control needs a while to settle, so the first two groups of pictures are thrown away.
            for tick in range(-(lead := 2 * KEY_FRAME_S * FPS), segment.seconds * FPS):
                planes, since_s = ground.copy(), tick / FPS - segment.visit_s[0]
                if 0 <= since_s < segment.visit_s[1] - segment.visit_s[0]:
                    walked_s = since_s - np.clip(since_s, *segment.stands_s) + segment.stands_s[0]
                    x, y, luma, opacity = walkers[segment.walker][int(walked_s * PLAZA_FPS)]
                    place = planes[y + segment.corner[1] :, x + segment.corner[0] :][: len(luma), : luma.shape[1]]
                    place[:] = cv2.blendLinear(luma, place, opacity, 1 - opacity)
                noise = grain[rng.integers(SIZE[1]) :, rng.integers(100) :][: SIZE[1], : SIZE[0]]
                planes[: SIZE[1]] = cv2.add(planes[: SIZE[1]], noise, dtype=cv2.CV_8U)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            container.mux(stream.encode())
        join([folder / "encoding.mp4"], folder / f"{segment.name}.mp4", lead)
    (folder / "encoding.mp4").unlink()


def join(paths: list[Path], joined: Path, skip: int = 0) -> None:
    """Copies the packets of these files into one, without the first `skip` of each."""
    with av.open(str(joined), "w") as out, av.open(str(paths[0])) as first:
        stream, count = out.add_stream_from_template(first.streams.video[0]), 0
        for path in paths:
            with av.open(str(path)) as container:
                for packet in islice((packet for packet in container.demux() if packet.size), skip, None):
                    packet.pts = packet.dts = round(count / FPS / packet.time_base)
                    packet.stream, count = stream, count + 1
                    out.mux(packet)


def programme(seconds: float, share: float) -> list[Segment]:
    """Quiet segments, with visits in about this share of the time."""
    quiet, visits, segments, time_s, visited_s = cycle(QUIET), cycle(VISITS), [], 0, 0.0
    visit = next(visits)
    while time_s < seconds:
        lasts_s = visit.visit_s[1] - visit.visit_s[0]
        if segments and segments[-1] in QUIET and visited_s + lasts_s / 2 <= share * time_s:
            segments.append(visit)
            visit, visited_s = next(visits), visited_s + lasts_s
        else:
            segments.append(next(quiet))
        time_s += segments[-1].seconds
    return [*segments, next(quiet)]


def decoding_s(path: Path) -> float:
    """The CPU that decoding takes: PyAV on one thread, with no conversion."""
    with av.open(str(path)) as container:
        container.streams.video[0].cctx.thread_count = 1
        began_s = time.process_time()
        sum(1 for _ in container.decode(video=0))
        return time.process_time() - began_s


def visitors(reading: Reading, segments: list[Segment]) -> tuple[list[tuple[str, int]], int]:
    """The number of confirmed tracks that began in each visit, and of those that began outside any."""
    first_s: dict[int, float] = {}
    for record in reading.records():
        for found in record["objects"]:
            if found["confirmed"]:
                first_s.setdefault(found["id"], record["time"])
    counts, start_s = [], 0
    for segment in segments:
        if segment in VISITS:
            begins_s, ends_s = np.add(segment.visit_s, start_s)
            counts.append((segment.name, sum(begins_s <= time_s < ends_s + 1 for time_s in first_s.values())))
        start_s += segment.seconds
    return counts, len(first_s) - sum(count for _, count in counts)


def measure(folder: Path, minutes: float, model: str, full: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    encode(folder)
    long = programme(60 * minutes, VISITED_SHARE)
    short = long if full else [segment for visit in VISITS for segment in (QUIET[0], visit)] + [QUIET[0]]

    def run(segments: list[Segment], **settings: float) -> Reading:
        with TemporaryDirectory(dir=folder) as scratch:
            join([folder / f"{each.name}.mp4" for each in segments], video := Path(scratch, "night.mp4").resolve())
            return time_foveate({"night": {"source": str(video), **settings}}, model=model, classes=["person"])

    def decoding() -> float:
        """Equal segments are equal bits, so each is decoded once."""
        return sum(count * decoding_s(folder / f"{each.name}.mp4") for each, count in Counter(long).items())

    before_s, skimmed, after_s, whole = decoding(), run(long, min_stay=KEY_FRAME_S), decoding(), run(short)
    cpu_s, alone_s, seconds = skimmed.samples["cpu_s"][-1], (before_s + after_s) / 2, sum(s.seconds for s in long)
    visited_s = sum(each.visit_s[1] - each.visit_s[0] for each in long)
    print(f"{seconds / 60:.1f} minutes of 1080p{FPS}, with visitors in {visited_s / seconds:.1%} of it.")
    print(f"Decoding alone: {alone_s:.1f} s of CPU.")
    print(f"With min_stay: {cpu_s:.1f} s, start-up included, which is {cpu_s / alone_s:.2f} of that.")
    share, calls = skimmed.summary["cameras"]["night"]["decoded_share"], skimmed.summary["detector_calls"]
    print(f"It decoded {share:.1%} of the frames, and made {calls} detector calls.")
    for name, (counts, others) in ("With min_stay", visitors(skimmed, long)), ("Without", visitors(whole, short)):
        tracks = {kind: [int(count) for own, count in counts if own == kind] for kind in dict(counts)}
        found = sum(count > 0 for _, count in counts)
        print(
            f"{name}: {found} of {len(counts)} visitors, and {others} other tracks. Tracks each: {json.dumps(tracks)}"
        )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.min_stay", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="the recording's length; an hour takes 2 GB")
    parser.add_argument("--model", default=str(SMALL_MODEL), help="as for `foveate run`; by default %(default)s")
    parser.add_argument("--full", action="store_true", help="without min_stay too, run it all and not each visit once")
    parser.add_argument("--out", type=Path, default=Path("bench/results/min_stay"), help="keeps the encoded segments")
    given = parser.parse_args(argv)
    model = str(Path(given.model).resolve()) if Path(given.model).is_file() else given.model
    try:
        measure(given.out, given.minutes, model, given.full)
    except (OSError, GraphError) as error:
        parser.exit(2, missing(error))


if __name__ == "__main__":
    main()
