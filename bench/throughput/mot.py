"""A MOTChallenge sequence: seqinfo.ini, img1/ and gt/gt.txt. Classes are read as its TrackEval kit reads them."""

import json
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
from foveate.sources.photo import photo_info, read_rgb

DISTRACTORS = (2, 6, 7, 8, 12)
"""People on vehicles, prams, people who never move, look-alikes and reflections: neither a hit nor a miss."""
CLASSES = (-1, *range(1, 14))
"""1 is a pedestrian, and so is -1, which stands for no class."""
MAX_FPS = 1000


@dataclass(frozen=True)
class Sequence:
    folder: Path
    photos: dict[int, Path]
    """By number, in order."""
    size: Size
    fps: float

    @property
    def files(self) -> list[Path]:
        return [self.folder / "seqinfo.ini", self.folder / "gt" / "gt.txt", *self.photos.values()]

    def pictures(self) -> Iterator[Array]:
        for path in self.photos.values():
            if (rgb := read_rgb(path)).shape[1::-1] != self.size:
                raise UsageError(f"{path}: it is not {self.size[0]}×{self.size[1]}, as the first picture is")
            yield rgb

    def people(self) -> Array:
        """Rows as `Footage.truth` has them, for the frames that have a picture."""
        rows = read_labels(path := self.folder / "gt" / "gt.txt")
        first, last = min(self.photos), max(self.photos)
        # MOT counts frames from 1, also where a tool has numbered the pictures from 0.
        rows[:, 0] -= first - 1 if first or (rows[:, 0] == 0).any() else 0
        shown = (rows[:, 0] >= 1) & (rows[:, 0] <= len(self.photos))
        if len(rows) and not shown.any():
            raise UsageError(f"{path}: it labels none of the pictures, which are numbered {first} to {last}")
        person = np.abs(rows[:, 7]) == 1
        counted, ones = person & (rows[:, 6] != 0), np.ones((len(rows), 2))
        people = np.column_stack([rows[:, :6] - (0, 0, 1, 1, 0, 0), counted, ones])  # MOT counts pixels from 1
        return people[shown & (person | np.isin(rows[:, 7], DISTRACTORS))]


def read_sequence(folder: Path) -> Sequence:
    about = read_about(path := folder / "seqinfo.ini")
    try:
        fps = float(Fraction(about["framerate"]) if "/" in about["framerate"] else about["framerate"])
    except (KeyError, ValueError, ArithmeticError):
        fps = 0
    if not 1 / MAX_FPS <= fps <= MAX_FPS:
        raise UsageError(f"{path}: it needs the frames a second, as in frameRate=29.97, up to {MAX_FPS}")
    photos = _photos(folder / about.get("imdir", "img1"), about.get("imext", ""))
    width, height = photo_info(next(iter(photos.values()))).size
    if (about.get("imwidth", str(width)), about.get("imheight", str(height))) != (str(width), str(height)):
        raise UsageError(f"{path}: the pictures are {width}×{height}: make imWidth, imHeight and the labels agree")
    if not (labels := folder / "gt" / "gt.txt").is_file():
        raise UsageError(f"{labels} is missing: MOT's test sequences have no labels, so take one from train")
    return Sequence(folder, photos, (width, height), fps)


def read_about(path: Path) -> dict[str, str]:
    """The keys of [Sequence], in lower case."""
    if not path.is_file():
        raise UsageError(f"{path} is missing: write it, with the two lines [Sequence] and frameRate=30, or your rate")
    parser = ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_file((line.strip() for line in _lines(path)), path.name)
    except IniError as error:
        raise UsageError(f"{path}: {' '.join(str(error).split())[:200]}") from None
    if not (sections := [name for name in parser if name.strip().casefold() == "sequence"]):
        raise UsageError(f"{path}: it has no [Sequence] line: put one above its keys")
    return {key: value.strip("\"'") for key, value in parser[sections[0]].items()}


def read_labels(path: Path) -> Array:
    """Rows of frame, id, x, y, width, height, counted and class."""
    lines = {number: text for number, line in enumerate(_lines(path), 1) if (text := line.strip().rstrip(",; \t"))}
    first = next(iter(lines.values()), "")
    delimiter = next((sign for sign in ";\t," if sign in first), None)
    rows, columns = np.ones((len(lines), 8)), len(first.split(delimiter))
    kept = 7 if columns == 10 else min(columns, 8)  # MOT15's last three are a place in the world, and no class
    for row, (number, line) in zip(rows, lines.items(), strict=True):
        try:
            values = [float(cell.strip('" ')) for cell in line.split(delimiter)]
        except ValueError:
            values = []
        if len(values) != columns or not 6 <= columns <= 10:
            raise UsageError(
                f"{path}, line {number}: {line[:60]!r} is not 6 to 10 numbers, with decimal points and as many on "
                "each line: frame, id, x, y, width, height, counted, class, ..."
            )
        row[:kept] = values[:kept]
    repeated = np.ones(len(rows), bool)
    repeated[np.unique(rows[:, :2], return_index=True, axis=0)[1]] = False
    faults = {
        "a number is not finite, or over ten million": ~(np.abs(rows) < 1e7).all(1),
        "the frame is not a whole number": rows[:, 0] != rows[:, 0].round(),
        "the class is not one of MOT's: a person is 1": ~np.isin(rows[:, 7], CLASSES),
        "its frame has this id twice: give each object its own": repeated,
    }
    for fault, wrong in faults.items():
        if wrong.any():
            raise UsageError(f"{path}, line {list(lines)[wrong.argmax()]}: {fault}")
    return rows


def _photos(folder: Path, suffix: str) -> dict[int, Path]:
    suffixes = re.escape(suffix.lstrip(".")) or "jpe?g|png"
    name = re.compile(rf"(?!\.).*?([0-9]+)\.({suffixes})", re.IGNORECASE)
    numbered = sorted((int(found[1]), path) for path in folder.glob("*") if (found := name.fullmatch(path.name)))
    if not numbered:
        raise UsageError(f"{folder} has no numbered pictures such as 000001{suffix or '.jpg'}: check imDir and imExt")
    for due, (number, path) in enumerate(numbered, numbered[0][0]):
        if number != due:
            raise UsageError(f"{path} comes where picture {due} should: number them without gaps or repeats")
    return dict(numbered)


def _lines(path: Path) -> list[str]:
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), "replace").splitlines()
