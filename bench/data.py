"""What the benchmarks are given: their experiments' names, and labelled data, which is not in the repository."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from pathlib import Path

DATA = Path(os.environ.get("FOVEATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
SMALL_MODEL = DATA / "models" / "yolox_nano.onnx"
"""The detector of the published figures."""


def missing(error: Exception) -> str:
    """The message of a benchmark that could not read what it needs."""
    hint = "" if DATA.is_dir() else f"There is no {DATA}: set FOVEATE_DATA to labelled data (docs/contributing.md).\n"
    return f"{error}\n{hint}"


def one_of(names: Collection[str]) -> Callable[[str], str]:
    """An argument's type. Before Python 3.12, argparse's own `choices` refuses an empty list."""

    def checked(name: str) -> str:
        if name not in names:
            raise ArgumentTypeError(f"there is no {name!r}: choose from {', '.join(names)}")
        return name

    return checked
