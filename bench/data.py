"""What the benchmarks are given: their experiments' names, and labelled data, which is not in the repository."""

import math
import os
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from pathlib import Path

from foveate.detection import hub

DATA = Path(os.environ.get("FOVEATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
SMALL_MODEL = DATA / "models" / "yolox_nano.onnx"
"""The detector of the published figures."""
DEFAULT_MODEL = str(SMALL_MODEL) if SMALL_MODEL.is_file() else hub.DEFAULT


def missing(error: Exception) -> str:
    """The message of a benchmark that could not read what it needs."""
    hint = "" if DATA.is_dir() else f"There is no {DATA}: set FOVEATE_DATA to labelled data (docs/contributing.md).\n"
    return f"{error}\n{hint}"


def positive(text: str) -> float:
    """An argument's type."""
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def budget(text: str) -> float | None:
    """An argument's type: calls a second, or none."""
    return None if text.casefold() == "none" else positive(text)


def count(text: str) -> int:
    """An argument's type: a whole number from 1."""
    return int(positive(str(int(text))))


def one_of(names: Collection[str]) -> Callable[[str], str]:
    """An argument's type. Before Python 3.12, argparse's own `choices` refuses an empty list."""

    def checked(name: str) -> str:
        if name not in names:
            raise ArgumentTypeError(f"there is no {name!r}: choose from {', '.join(names)}")
        return name

    return checked
