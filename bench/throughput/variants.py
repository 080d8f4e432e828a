"""More scenes from those given, labels included: half to tune on, and half to keep out of tuning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from zlib import crc32

import av
import cv2
import numpy as np

from bench.throughput.scenes import Footage, Scene, load_scene, write_footage
from foveate.boxes import Array

HALVES = ("tuning", "held-out")
Planes = list[Array]
"""Y, U and V, in the limited range."""
Effect = Callable[[Planes, float, np.random.Generator], Planes]
"""Changes a picture, given the share of the video that has passed."""


def _dimmed(planes: Planes, gain: float) -> Planes:
    return [cv2.addWeighted(p, gain, p, 0, zero * (1 - gain)) for p, zero in zip(planes, (16, 128, 128), strict=True)]


def _noisy(planes: Planes, _: float, random: np.random.Generator) -> Planes:
    noise = 8 * random.standard_normal(planes[0].shape, np.float32)
    return [cv2.add(planes[0], noise, dtype=cv2.CV_8U), *planes[1:]]


def _rainy(planes: Planes, _: float, random: np.random.Generator) -> Planes:
    """Haze, and bright slanted streaks that are new in each frame."""
    luma = cv2.convertScaleAbs(planes[0], alpha=0.8, beta=20)
    tops = random.random((luma.size // 2500, 2)) * luma.shape[::-1]
    lines = np.stack([tops, tops + random.uniform(15, 45, (len(tops), 1)) * (0.25, 1)], 1).astype(np.int32)
    streaks = cv2.polylines(np.zeros_like(luma), list(lines), False, 70)
    return [cv2.add(luma, cv2.blur(streaks, (2, 3))), *planes[1:]]


@dataclass(frozen=True)
class Change:
    mirror: bool = False
    reverse: bool = False
    scale: float = 1
    fps: float | None = None
    effect: Effect = lambda planes, *_: planes


CHANGES = {
    "mirrored": Change(mirror=True),
    "reversed": Change(reverse=True),
    "smaller": Change(scale=0.75),
    "larger": Change(scale=4 / 3),
    "darker": Change(effect=lambda planes, *_: _dimmed(planes, 0.35)),
    "noisier": Change(effect=_noisy),
    "5fps": Change(fps=5),
    "2fps": Change(fps=2),
    "light-on": Change(effect=lambda planes, passed, _: _dimmed(planes, 0.4) if passed < 0.4 else planes),
    "rain": Change(effect=_rainy),
}


def variants(scene: Scene, half: str, root: Path) -> Iterator[Scene]:
    """The scene's variants in this half, made if they are not yet under `root`.

    The changes take turns between the halves. The scene's name decides which half goes first, so no choice of
    scenes moves a variant across.
    """
    for turn, (kind, change) in enumerate(CHANGES.items(), crc32(scene.name.encode())):
        if HALVES[turn % 2] == half:
            folder = root / half / f"{scene.name}-{kind}"
            for name, footage in scene.cameras.items():
                if not (own := folder / name if len(scene.cameras) > 1 else folder).exists():
                    make_variant(footage, change, own)
            yield replace(load_scene(folder.absolute(), root), composed=scene.composed)


def make_variant(footage: Footage, change: Change, folder: Path) -> None:
    old = footage.about
    step = max(round(old.fps / (change.fps or old.fps)), 1)
    width, height = (4 * round(side * change.scale / 4) for side in (old.width, old.height))
    new = replace(old, width=width, height=height, fps=old.fps / step, frames=len(range(0, old.frames, step)))

    truth = footage.truth()
    truth = truth[(truth[:, 0] - 1) % step == 0]
    truth[:, 0] = (truth[:, 0] - 1) // step + 1
    truth[:, 2:6] *= (width / old.width, height / old.height) * 2
    if change.reverse:
        truth[:, 0] = new.frames + 1 - truth[:, 0]
    if change.mirror:
        truth[:, 2] = width - truth[:, 2] - truth[:, 4]
        if old.lens == "equirect":
            truth[:, 2] %= width

    def pictures() -> Iterator[av.VideoFrame]:
        random = np.random.default_rng(0)
        with av.open(str(footage.video)) as container:
            kept = (picture for index, picture in enumerate(container.decode(video=0)) if index % step == 0)
            arrays = (picture.to_ndarray(width=width, height=height, format="yuv420p") for picture in kept)
            for index, yuv in enumerate(_reversed(arrays) if change.reverse else arrays):
                planes = [yuv.reshape(-1, width)[:height], *yuv.ravel()[width * height :].reshape(2, height // 2, -1)]
                planes = [cv2.flip(plane, 1) for plane in planes] if change.mirror else planes
                planes = change.effect(planes, index / new.frames, random)
                yield av.VideoFrame.from_ndarray(np.concatenate(planes, None).reshape(-1, width), "yuv420p")

    write_footage(folder, new, pictures(), truth[np.argsort(truth[:, 0], kind="stable")], crf=20)


def _reversed(pictures: Iterator[Array]) -> Iterator[Array]:
    """By way of the disk: a 4K video does not fit in memory."""
    with TemporaryFile() as file:
        sizes = [file.write(picture.tobytes()) for picture in pictures]
        for index in reversed(range(len(sizes))):
            file.seek(index * sizes[0])
            yield np.frombuffer(file.read(sizes[0]), np.uint8)
