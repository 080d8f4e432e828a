"""Labelled scenes: folders with scene.json, MOTChallenge sequences, and folders of either as cameras."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from fractions import Fraction
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
from rich.console import Console
from rich.progress import track

from bench.data import DATA
from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.evaluation.sequences import read_sequence
from foveate.evaluation.truth import About, Labels, Truth

CLASS_NUMBERS = {"person": 1, "car": 3}
REAL = ("plaza", "shop", "junction", "bus", "station", "pavement")
"""The real scenes in which every object of the class is labelled, so that tracks can be scored."""
PUBLISHED = {
    "wide4k": (2, 2.5, 5, 10, 20, 40),
    "site": (5, 10, 20, 40),
    "busy4k": (5, 10, 20, 40),
    "sphere": (2, 5, 10, 20),
    "flyover": (2, 5, 10, 20),
    "station": (2, 5, 10, 20),
    "plaza": (0.5, 1, 2, 5),
    "shop": (2, 5, 10),
    "junction": (2, 5, 10),
    "bus": (2, 5, 10),
    "pavement": (2, 5, 10),
    "drone": (1, 2, 5),
    "lake": (1, 2, 5),
}
"""The budgets of the published grid."""
COMPOSED = {"wide4k", "site", "busy4k", "sphere", "flyover"}
"""Real labelled footage, pasted into a larger frame."""


@dataclass(frozen=True)
class Footage:
    """One camera: a folder with video.mp4, scene.json and gt.txt."""

    folder: Path
    about: About

    @property
    def video(self) -> Path:
        return self.folder / "video.mp4"

    def truth(self) -> Array:
        """Rows of frame (from 1), id, x, y, width, height, counted, class and visibility."""
        lines = (self.folder / "gt.txt").read_text(encoding="utf-8-sig").strip().splitlines()
        return np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.zeros((0, 9))

    def labels(self) -> Labels:
        rows, numbers = self.truth()[:, :8], [CLASS_NUMBERS[name] for name in self.about.classes]
        rows = rows[np.isin(rows[:, 7], numbers)]
        rows[:, 7] = [numbers.index(number) for number in rows[:, 7].tolist()]
        return Labels(self.about, rows)


@dataclass(frozen=True)
class Scene:
    name: str
    cameras: dict[str, Footage]
    published: bool = False
    composed: bool = False

    @property
    def title(self) -> str:
        return f"{self.name} (composed)" if self.composed else self.name

    @property
    def seconds(self) -> float:
        return max(each.about.frames / each.about.fps for each in self.cameras.values())

    @property
    def pixels(self) -> int:
        """In all of its frames."""
        return sum(each.about.width * each.about.height * each.about.frames for each in self.cameras.values())

    def truth(self, duration_s: float | None = None, first: int = 0, most_fps: float = math.inf) -> Truth:
        return Truth({name: each.labels() for name, each in self.cameras.items()}, duration_s, first, most_fps)

    def budgets(self) -> tuple[float, ...]:
        """The published ones, or four that start near one call a second for each four megapixels."""
        if self.published:
            return PUBLISHED[self.name]
        pixels = sum(each.about.width * each.about.height for each in self.cameras.values())
        ladder = np.outer((1, 10, 100, 1000), (0.5, 1, 2)).ravel()
        return tuple(ladder[abs(np.log(ladder[:-3] * 4e6 / pixels)).argmin() :][:4].tolist())

    def sources(self) -> dict[str, dict[str, Any]]:
        """The `cameras` of a config."""
        return {
            name: {"source": str(each.video), "lens": each.about.lens, "classes": each.about.classes}
            for name, each in self.cameras.items()
        }

    def stamp(self) -> list[tuple[str, str]]:
        return [(name, stamp(each.folder.iterdir())) for name, each in self.cameras.items()]


def load_scene(name: str | Path, cache: Path) -> Scene:
    """A folder, or a scene of FOVEATE_DATA by its name. MOT sequences become videos under `cache`."""
    ours = (DATA / "scenes").resolve()
    folder = (ours / name if (ours / name).is_dir() else Path(name)).resolve()
    marks = "scene.json", "seqinfo.ini", "img1"
    marked = {path.parent for mark in marks for at in ("", "*/") for path in folder.glob(at + mark)}
    if not folder.is_dir():
        raise UsageError(
            f"{name} is no folder, and no scene of FOVEATE_DATA ({DATA}). "
            "The published scenes are not in the repository: give a MOT sequence of your own with --scenes"
        )
    if not marked:
        raise UsageError(f"{name}: no seqinfo.ini is in it or its folders: give a sequence, or the folder just above")
    cameras = {each.name: _footage(each, cache) for each in ([folder] if folder in marked else sorted(marked))}
    if not any((each / "scene.json").exists() for each in marked) and not any(map(_has_people, cameras.values())):
        raise UsageError(f"{name}: gt/gt.txt counts no person (1 in columns 7 and 8), so nothing can be scored")
    parts = folder.relative_to(ours).parts if ours in folder.parents else ()
    name = "-".join(parts) or folder.name
    return Scene(name, cameras, bool(parts) and name in PUBLISHED, bool(COMPOSED.intersection(parts)))


def stamp(paths: Iterable[Path]) -> str:
    """Changes when any of these files does."""
    facts = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(paths)]
    return sha256(repr(facts).encode()).hexdigest()[:12]


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` only when whole, so that an interrupted run leaves nothing half made."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as parent:
        (draft := Path(parent, folder.name)).mkdir()
        yield draft
        draft.rename(folder)


def write_footage(folder: Path, about: About, pictures: Iterable[av.VideoFrame], truth: Array, crf: int) -> None:
    with building(folder) as draft:
        with av.open(str(draft / "video.mp4"), "w") as container:
            rate = Fraction(about.fps).limit_denominator(1001)
            stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": str(crf), "threads": "1"})
            stream.cctx.width, stream.cctx.height = about.width, about.height
            for picture in pictures:
                container.mux(stream.encode(picture))
            container.mux(stream.encode())
        np.savetxt(draft / "gt.txt", truth, "%.7g", ",")
        (draft / "scene.json").write_text(json.dumps(asdict(about)), encoding="utf-8")


def _has_people(footage: Footage) -> bool:
    return bool(footage.truth()[:, 6].any())


def _footage(folder: Path, cache: Path) -> Footage:
    if not (folder / "scene.json").exists():
        folder = _from_mot(folder, cache)
    try:
        return Footage(folder, About(**json.loads((folder / "scene.json").read_bytes())))
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"{folder}: it is not a whole labelled scene: {error}") from None


def _from_mot(folder: Path, cache: Path) -> Path:
    """A folder of pictures would run as unrelated photos, so they are encoded, nearly without loss."""
    sequence = read_sequence(folder)
    if sequence.video:
        raise UsageError(f"{folder}: the benchmark takes MOT's pictures. For a video, use `foveate eval`")
    made = cache / f"{folder.name}-{stamp([*sequence.photos, *folder.glob('*.*'), *folder.glob('gt/*')])}"
    if not made.exists():
        width, height = (side & ~1 for side in sequence.size)  # H.264 needs even sides
        about = About(width, height, sequence.fps, len(sequence.photos), "flat", ["person"])
        people = np.column_stack([(rows := sequence.rows_of(["person"]))[:, :7], np.ones((len(rows), 2))])
        shown = track(sequence.pictures(), "Making a video of the pictures", about.frames, console=Console(stderr=True))
        with closing(shown):
            pictures = (av.VideoFrame.from_ndarray(rgb[:height, :width].copy(), "rgb24") for rgb in shown)
            write_footage(made, about, pictures, people, crf=10)
    return made
