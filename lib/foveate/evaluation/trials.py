"""Runs a labelled sequence at several budgets on one decoding, and scores any part of those runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foveate.boxes import Array
from foveate.detection.model import Model
from foveate.engine.detectors import LoadedModel
from foveate.engine.engine import Engine
from foveate.engine.tracks import Tracks
from foveate.errors import UsageError
from foveate.evaluation import crossings
from foveate.evaluation.identity import TrackScorer
from foveate.evaluation.label_files import usual_name
from foveate.evaluation.sequences import Sequence
from foveate.evaluation.truth import About, Labels, Truth
from foveate.frame import Frame

LINES: crossings.Lines = {
    f"{axis}{percent}": line
    for percent in (25, 50, 75)
    for share in [percent / 100]
    for axis, line in (("x", [[share, 0], [share, 1]]), ("y", [[0, share], [1, share]]))
}
"""Counting is tried on three lines each way, so that traffic in any direction crosses some."""
CAMERA = "camera"
Budget = float | None


@dataclass
class Run:
    """What one budget gave on one sequence."""

    calls: int = 0
    tracks: dict[str, list[tuple[int, list[int], Array]]] = field(default_factory=lambda: defaultdict(list))
    """By class: each frame's number, with the ids and boxes of its confirmed tracks."""
    crossings: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    """By class: the `cross` events."""

    def add(self, frame: int, tracks: Tracks) -> None:
        names = np.array([usual_name(name) for name in tracks.class_name.tolist()], str)
        for name in set(names[tracks.confirmed].tolist()):
            own = tracks.confirmed & (names == name)
            self.tracks[name].append((frame, tracks.id[own].tolist(), tracks.xyxy[own].astype(float)))
        self.add_events(tracks.events)

    def add_events(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            if event["event"] == "cross":
                self.crossings[usual_name(event["class"])].append(event)


@dataclass(frozen=True)
class Trials:
    """One sequence's runs. `about.frames` is the number that they were given."""

    sequence: Sequence
    about: About
    runs: dict[Budget, Run]

    def labels(self, classes: list[str]) -> Labels:
        return Labels(replace(self.about, classes=classes), self.sequence.rows_of(classes))


def scored_classes(sequences: list[Sequence], model: Model, asked: list[str] | None) -> tuple[list[str], list[str]]:
    """The labelled classes that will be scored, and those that the model does not have. Raises UsageError."""
    labelled = sorted({name for sequence in sequences for name in sequence.counted_classes()})
    naming = "labels.txt, beside gt.txt, names the classes, one to a line; without it, 1 is a person and 3 a car"
    if not labelled:
        raise UsageError("gt.txt counts no object (1 in column 7), so nothing can be scored")
    wanted = labelled if asked in (None, ["all"]) else list(dict.fromkeys(map(usual_name, asked or ())))
    if absent := [name for name in wanted if name not in labelled]:
        raise UsageError(f"No {absent[0]} is labelled, only {', '.join(labelled)}: {naming}")
    known = {usual_name(name) for name in model.names}
    unknown = [name for name in wanted if name not in known]
    if unknown == wanted or (unknown and wanted is not labelled):
        raise UsageError(f"The model has no class {unknown[0]!r}: use its names, or give --class-names. {naming}")
    return [name for name in wanted if name in known], unknown


def run_trials(
    sequence: Sequence,
    frames: Iterable[Frame],
    model: LoadedModel,
    classes: list[str],
    budgets: list[Budget],
    **camera: Any,
) -> Trials:
    """`frames` are the sequence's first ones, or all. `camera` holds further settings, such as `min_size`."""
    lens = camera.get("lens") or sequence.lens
    camera |= {
        "lens": lens,
        "lines": _lines(lens),
        "classes": [n for n in model.model.names if usual_name(n) in classes],
    }
    runs, count = {budget: Run() for budget in budgets}, 0
    with ExitStack() as stack:
        engines = [(run, stack.enter_context(Engine(model, budget=budget, **camera))) for budget, run in runs.items()]
        for frame in frames:
            for run, engine in engines:
                run.add(count, engine.step({CAMERA: frame}, frame.time_s)[CAMERA])
            count += 1
        for run, engine in engines:
            run.add_events(engine.close())
            run.calls = engine.calls
    return Trials(sequence, About(*sequence.size, sequence.fps, count, lens, classes), runs)


def scores(sequences: Mapping[str, Trials], classes: list[str]) -> dict[Budget, dict[str, float]]:
    """For each budget, the figures of these classes in these sequences together. Calls are those for all classes."""
    truth = Truth({name: trials.labels(classes) for name, trials in sequences.items()})
    expected = {
        (name, kind): crossings.labelled(trials.labels([kind]), _lines(trials.about.lens))
        for name, trials in sequences.items()
        for kind in classes
    }
    seconds = sum(trials.about.frames / trials.about.fps for trials in sequences.values())
    figures = {}
    for budget in next(iter(sequences.values())).runs:
        runs, scorer, wrong = {name: own.runs[budget] for name, own in sequences.items()}, TrackScorer(truth), 0
        for (name, kind), labelled in expected.items():
            for frame, ids, xyxy in runs[name].tracks[kind]:
                scorer.add_tracks(name, frame, kind, ids, xyxy)
            wrong += crossings.miscounted(labelled, crossings.counted(runs[name].crossings[kind]))
        calls = sum(run.calls for run in runs.values())
        figures[budget] = scorer.scores() | {
            "crossings": sum(labelled.total() for labelled in expected.values()),
            "miscounted": wrong,
            "calls": calls,
            "calls_per_s": calls / seconds,
        }
    return figures


def _lines(lens: str) -> crossings.Lines:
    """In a 360° or fisheye picture, the bottom of a labelled box does not tell which side of a line it is on."""
    return LINES if lens == "flat" else {}
