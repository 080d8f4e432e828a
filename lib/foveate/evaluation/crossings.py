"""How often labelled tracks cross a line, to set against a run's `cross` events."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foveate.evaluation.truth import Labels

CLEAR_WIDTHS = 0.25
"""A labelled box has changed sides once its feet are this much of its width past the line, so that the labels'
own wobble is no crossing."""
Lines = Mapping[str, list[list[float]]]
"""By name, the two ends of each, as shares of the frame. Each goes from edge to edge."""
Crossings = Counter[tuple[str, str]]
"""By the line's name and the direction."""


def labelled(labels: Labels, lines: Lines, first: int = 0) -> Crossings:
    """The crossings from frame number `first` to the last. A track's first and last box count as clear of the line."""
    frames, about = labels.rows[:, 0], labels.about
    watched = (labels.rows[:, 6] > 0) & (frames > first) & (frames <= about.frames)
    rows, tracks = replace(labels, rows=labels.rows[watched]).by_visit(math.inf)  # One who is hidden crosses too.
    ends = (np.diff(tracks, prepend=-1) != 0) | (np.diff(tracks, append=-1) != 0)
    feet, crossings = rows[:, 2:4] + rows[:, 4:6] * (0.5, 1), Crossings()
    for name, line in lines.items():
        start, end = np.multiply(line, (about.width, about.height))
        along_x, along_y = (end - start) / np.hypot(*(end - start))
        leftwards = (feet - start) @ (along_y, -along_x)
        clear = ends | (abs(leftwards) > CLEAR_WIDTHS * rows[:, 4])
        steps = np.diff((leftwards[clear] > 0).astype(int))[np.diff(tracks[clear]) == 0]
        crossings.update({(name, "left"): int((steps > 0).sum()), (name, "right"): int((steps < 0).sum())})
    return crossings


def counted(events: Iterable[Mapping[str, Any]]) -> Crossings:
    return Counter((event["line"], event["direction"]) for event in events if event["event"] == "cross")


def miscounted(truth: Crossings, found: Crossings) -> int:
    """The errors of one line and direction can't cancel those of another."""
    return (truth - found).total() + (found - truth).total()
