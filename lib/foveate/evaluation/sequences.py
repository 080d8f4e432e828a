"""Labelled footage in a folder: gt.txt or gt/gt.txt, with one video or with numbered pictures in img1/."""

import re
from collections.abc import Iterator
from configparser import ConfigParser
from configparser import Error as IniError
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from foveate.boxes import Array, Size
from foveate.errors import UsageError
from foveate.evaluation.label_files import DISTRACTORS, MOT_CLASSES, NO_CLASS, read_names, read_rows, usual_name
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.settings.file import read_text
from foveate.sources.folder import VIDEOS
from foveate.sources.open import inspect, read_frames
from foveate.sources.photo import photo_info, read_rgb

MAX_FPS = 1000
MOST_OUTSIDE = 0.2
"""If more of the boxes than this have their middle outside the picture, they were not drawn on it."""
EVEN_STEPS = 5
"""This many equal steps between labelled frames, and no others, show that the frames in between were left out."""


@dataclass(frozen=True)
class Sequence:
    folder: Path
    video: Path | None
    photos: list[Path]
    """In order, if there is no video."""
    size: Size
    fps: float
    lens: str
    length: int | None
    """In frames. That of a video is its header's estimate."""
    rows: Array
    """Frame (from 1), id, x, y (from 0), width, height and counted."""
    classes: Array
    """The `usual_name` of each row's class."""

    def pictures(self) -> Iterator[Array]:
        for path in self.photos:
            if (rgb := read_rgb(path)).shape[1::-1] != self.size:
                raise UsageError(f"{path}: it is not {self.size[0]}×{self.size[1]}, as the first picture is")
            yield rgb

    def frames(self) -> Iterator[Frame]:
        if self.video:
            return read_frames(_camera(self.video))
        return (Frame.from_rgb(rgb, index=n, time_s=n / self.fps) for n, rgb in enumerate(self.pictures()))

    def counted_classes(self) -> list[str]:
        return np.unique(self.classes[self.rows[:, 6] == 1]).tolist()

    def rows_of(self, classes: list[str]) -> Array:
        """The rows of these classes, as `Labels` holds them."""
        index = np.full(len(self.rows), -1)
        for number, name in enumerate(classes):
            index[self.classes == name] = number
        return np.column_stack([self.rows, index])[index >= 0]


def sequence_folders(folder: Path) -> list[Path]:
    """The folder if it is a sequence, or else those of its folders that are. Raises UsageError if there is none."""
    if not folder.is_dir():
        advice = "unzip it" if folder.suffix.casefold() == ".zip" else "give the one that holds the footage and gt.txt"
        raise UsageError(f"{folder} is not a folder: {advice}")

    def is_sequence(path: Path) -> bool:
        return any(name in _entries(path) for name in ("gt.txt", "gt", "seqinfo.ini", "img1"))

    if not (found := [folder] if is_sequence(folder) else list(filter(is_sequence, _entries(folder).values()))):
        raise UsageError(f"{folder}: no gt.txt is in it or its folders: give a sequence, or the folder just above")
    return found


def read_sequence(folder: Path, fps: float | None = None, unnamed: str = "person") -> Sequence:
    """Raises UsageError. `fps` is the rate of pictures that state none, and `unnamed` the class of rows with none."""
    entries = _entries(folder)
    entries |= _entries(entries["gt"]) if "gt" in entries else {}
    ini, gt = entries.get("seqinfo.ini"), entries.get("gt.txt")
    about = _read_about(ini) if ini else {}
    if gt is None:
        raise UsageError(f"{folder} has no gt.txt or gt/gt.txt. MOT's test sequences have no labels: take one of train")
    pictures = entries.get(about.get("imdir", "img1").casefold(), folder / about.get("imdir", "img1"))
    video = None if ini and _entries(pictures) else _video(folder)
    photos = {} if video else _photos(pictures, about.get("imext", ""))
    info = inspect(_camera(video)) if video else photo_info(next(iter(photos.values())))
    assert info.size
    width, height = info.size
    if (about.get("imwidth", str(width)), about.get("imheight", str(height))) != (str(width), str(height)):
        raise UsageError(f"{ini}: the pictures are {width}×{height}: make imWidth, imHeight and the labels agree")
    rate = info.fps if video and info.fps else _rate(folder, about, fps)

    rows, classes = _named_rows(gt, entries.get("labels.txt"), unnamed)
    first = min(photos, default=0)
    # MOT counts frames from 1, also where a tool has numbered the pictures from 0.
    rows[:, 0] -= first - 1 if first or (rows[:, 0] == 0).any() else 0
    rows[:, 2:4] -= bool(ini)  # MOTChallenge counts pixels from 1, and CVAT from 0.
    shown = (rows[:, 0] >= 1) & (rows[:, 0] <= (len(photos) or np.inf))
    if len(rows) and not shown.any():
        raise UsageError(f"{gt}: it labels none of the pictures, which are numbered {first} to {max(photos)}")
    _check_fit(gt, rows[shown & (rows[:, 6] == 1)], info.size)
    length = len(photos) or info.frames
    return Sequence(folder, video, [*photos.values()], info.size, rate, info.lens, length, rows[shown], classes[shown])


def _named_rows(gt: Path, labels: Path | None, unnamed: str) -> tuple[Array, Array]:
    """The rows without their classes, and those by name. A distractor is a person who is not counted."""
    names = [usual_name(name) for name in (read_names(labels) if labels else MOT_CLASSES)]
    rows = read_rows(gt, len(names))
    numbers = np.where(rows[:, 7] == NO_CLASS, 0, rows[:, 7]).astype(int)
    if labels and len(names) > 1 and not numbers.all():
        raise UsageError(f"{gt}: not every row has a class in column 8 of 9, but {labels.name} names {len(names)}")
    classes = np.array([names[0] if labels else usual_name(unnamed), *names], object)[numbers]
    if "person" in names:
        distractors = np.isin(classes, DISTRACTORS)
        rows[distractors, 6], classes[distractors] = 0, "person"
    return rows[:, :7], classes


def _check_fit(gt: Path, rows: Array, size: Size) -> None:
    """Raises UsageError for labels that would be scored without complaint, but wrongly."""
    if not len(rows):
        return
    if rows[:, 4:6].max() <= 1:
        raise UsageError(f"{gt}: its boxes are from 0 to 1: give x, y, width and height in pixels")
    if (rows[:, 2:4] + rows[:, 4:6] / 2 > size).any(1).mean() > MOST_OUTSIDE:
        raise UsageError(
            f"{gt}: many boxes lie outside the {size[0]}×{size[1]} picture: "
            "give left, top, width and height, in the pixels of this footage"
        )
    steps = np.diff(np.unique(rows[:, 0])).astype(int)
    if len(steps) >= EVEN_STEPS and (step := np.gcd.reduce(steps)) > 1:
        raise UsageError(f"{gt}: only one frame in {step} is labelled: fill in the others, as CVAT does for tracks")


def _entries(folder: Path) -> dict[str, Path]:
    """What a folder holds, by name in lower case, without hidden files. A file holds nothing."""
    paths = sorted(folder.glob("*"))
    return {path.name.casefold(): path for path in paths if not path.name.startswith((".", "__MACOSX"))}


def _camera(video: Path) -> Camera:
    return Camera.model_validate({"source": str(video), "substream": False})


def _video(folder: Path) -> Path | None:
    videos = [path for path in _entries(folder).values() if path.suffix.casefold() in VIDEOS]
    if len(videos) > 1:
        raise UsageError(f"{folder} has {len(videos)} videos: put each in a folder of its own, with its gt.txt")
    return videos[0] if videos else None


def _rate(folder: Path, about: dict[str, str], given: float | None) -> float:
    if "framerate" not in about and given is None:
        raise UsageError(f"{folder}: its pictures need a rate: give --fps, or a seqinfo.ini with frameRate=30")
    text = about.get("framerate", str(given))
    try:
        fps = float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError):
        fps = 0
    if not 1 / MAX_FPS <= fps <= MAX_FPS:
        raise UsageError(f"{folder}: {text!r} is no rate: write it as in frameRate=29.97, up to {MAX_FPS}")
    return fps


def _read_about(path: Path) -> dict[str, str]:
    """The keys of [Sequence], in lower case."""
    parser = ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_file((line.strip() for line in read_text(path).splitlines()), path.name)
    except IniError as error:
        raise UsageError(f"{path}: {' '.join(str(error).split())[:200]}") from None
    if not (sections := [name for name in parser if name.strip().casefold() == "sequence"]):
        raise UsageError(f"{path}: it has no [Sequence] line: put one above its keys")
    return {key: value.strip("\"'") for key, value in parser[sections[0]].items()}


def _photos(folder: Path, suffix: str) -> dict[int, Path]:
    suffixes = re.escape(suffix.lstrip(".")) or "jpe?g|png"
    name = re.compile(rf"(?!\.).*?([0-9]+)\.({suffixes})", re.IGNORECASE)
    numbered = sorted((int(found[1]), path) for path in folder.glob("*") if (found := name.fullmatch(path.name)))
    if not numbered:
        raise UsageError(
            f"{folder.parent} has no video, and no numbered pictures such as {folder.name}/000001{suffix or '.jpg'}: "
            "put the footage beside the labels"
        )
    for due, (number, path) in enumerate(numbered, numbered[0][0]):
        if number != due:
            raise UsageError(f"{path} comes where picture {due} should: number them without gaps or repeats")
    return dict(numbered)
