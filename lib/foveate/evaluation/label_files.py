"""gt.txt and labels.txt, as MOTChallenge, CVAT's MOT 1.1 export and people write them."""

import json
from pathlib import Path

import numpy as np

from foveate.boxes import Array
from foveate.detection.names import plain, typed
from foveate.errors import UsageError
from foveate.settings.file import read_text

MOT_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "occluder full", "reflection", "crowd"),
)
"""The classes from 1 up, where no labels.txt names them."""
DISTRACTORS = "person on vehicle", "non motorized vehicle", "static person", "distractor", "reflection"
"""As in MOTChallenge's TrackEval kit, a person who is found on one of these is neither right nor wrong."""
NO_CLASS = -1
MAX_BYTES = 200_000_000
"""Of gt.txt: some five million boxes."""
_SYNONYMS = dict.fromkeys(("pedestrian", "people", "human"), "person") | {"motorbike": "motorcycle"}


def usual_name(name: str) -> str:
    """The spelling by which a labelled class is matched with a model's.

    >>> usual_name("Pedestrian"), usual_name("Life_Raft")
    ('person', 'life raft')
    """
    return _SYNONYMS.get(plain(name), plain(name))


def read_names(path: Path) -> tuple[str, ...]:
    """The classes of labels.txt, from 1 up."""
    if not (names := typed([text for line in read_text(path).splitlines() if (text := line.strip(" \t,;"))])):
        raise UsageError(f"{path} is empty: write the name of each class on a line, class 1 first")
    return names


def read_rows(path: Path, classes: int) -> Array:
    """Rows of frame, id, x, y, width, height, counted and class. A class is `NO_CLASS`, or from 1 to `classes`."""
    numbered = enumerate((line.strip().rstrip(",; \t") for line in _lines(path)), 1)
    lines = {number: line for number, line in numbered if line and not line.startswith("#")}
    first = next(iter(lines.values()), "")
    delimiter = next((sign for sign in ";\t," if sign in first), None)
    rows, columns = np.tile((0.0, 0, 0, 0, 0, 0, 1, NO_CLASS), (len(lines), 1)), len(first.split(delimiter))
    kept = 7 if columns == 10 else min(columns, 8)  # MOT15's last three are a place in the world, and no class
    for row, (number, line) in zip(rows, lines.items(), strict=True):
        try:
            cells = (line.replace(",", ".") if delimiter == ";" else line).split(delimiter)  # Decimal commas go with ;
            values = [float(cell.strip('" ')) for cell in cells]
        except ValueError:
            values = []
        if len(values) != columns or not 6 <= columns <= 10:
            raise UsageError(
                f"{path}, line {number}: {line[:60]!r} is not 6 to 10 numbers, with decimal points and as many on "
                "each line: frame, id, x, y, width, height, counted, class, ..."
            )
        row[:kept] = values[:kept]
    rows[:, 6] = np.where(np.isfinite(rows[:, 6]), rows[:, 6] != 0, np.nan)
    repeated = rows[:, 6] != 0
    repeated[np.unique(rows[:, [0, 1, 6, 7]], return_index=True, axis=0)[1]] = False
    faults = {
        "a number is not finite, or over ten million": ~(np.abs(rows) < 1e7).all(1),
        "the frame is not a whole number from 0 up": rows[:, 0] != rows[:, 0].round().clip(0),
        "the box has a negative width or height": (rows[:, 4:6] < 0).any(1),
        f"the class is not from 1 to {classes}: name each in labels.txt, class 1 first (without it, a person is 1)": (
            ~np.isin(rows[:, 7], (NO_CLASS, *range(1, classes + 1)))
        ),
        "the box has no id: give each object its own (in CVAT, draw tracks and not shapes)": (
            (rows[:, 1] < 0) & (rows[:, 6] != 0)
        ),
        "its frame has this id twice: give each object its own": repeated,
    }
    for fault, wrong in faults.items():
        if wrong.any():
            raise UsageError(f"{path}, line {list(lines)[wrong.argmax()]}: {fault}")
    return rows


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: split the footage")
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} can't be read: {error.strerror}") from None
    return data.decode(json.detect_encoding(data), "replace").splitlines()
