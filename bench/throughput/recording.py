"""Records what a real run gave one camera's tracker, and replays the tracker alone on it, with other parameters."""

import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import numpy as np

from bench.throughput import scenes
from foveate import Engine
from foveate.attention.answers import detection_chances
from foveate.attention.attend import Attend
from foveate.attention.policies import CUES, POLICIES
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, clipped
from foveate.engine import pacing
from foveate.evaluation.identity import TrackScorer
from foveate.evaluation.truth import Truth
from foveate.frame import Frame
from foveate.report import Record
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.sources.open import read_frames
from foveate.tracking.tracker import Tracker
from foveate.tuning import Tuning

MOST_FPS = 10
"""The rate at which a run asks for looks. The frames in between would only make a replay slower."""


@dataclass(frozen=True)
class Take:
    """A scene of one camera, how to run it, and the folder that holds its recording."""

    scene: scenes.Scene
    model: str
    budget: float | None
    duration_s: float | None
    folder: Path


@dataclass
class Step:
    """One frame as the tracker got it, and the answer to the looks at it, if there were any."""

    frame: Frame
    cues: Cues
    scene: Scene
    answer: tuple[Boxes, Array, Array, Boxes] | None = None
    """The last four arguments of `detection_chances`."""


@dataclass
class Recording:
    truth: Truth
    indices: list[int]
    """The frames' numbers in the video, in the order of the file of their planes."""
    shapes: list[tuple[int, ...]]
    """Of a frame's three planes."""
    steps: dict[bool, list[Step]]
    """By whether it was played in reverse. Their frames have no planes."""


class RecordingAttend(Attend):
    """The usual policy. It is told all that the tracker is, straight afterwards, and writes that down."""

    steps: ClassVar[list[Step]] = []

    def observe(self, frame: Frame, cues: Cues) -> None:
        view = replace(self.scene, coverage=None, tracker=None, origins=None, awaited=[])
        self.steps.append(Step(replace(frame, planes=()), cues, view))
        super().observe(frame, cues)

    def granted(self, looks: list[Look]) -> None:
        self.looks_closely = False  # A replay has no verdicts of close looks.
        super().granted(looks)

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        xyxy, scale = np.array([look.xyxy for look in looks]), np.array([look.scale for look in looks])
        self.steps[-1].answer = found, xyxy, scale, cut_off
        super().answered(looks, found, cut_off)


def record(take: Take) -> dict[bool, list[Record]]:
    """Decodes the scene into the take's folder, and runs it each way. Returns the records of those runs."""
    ((name, footage),), truth = take.scene.cameras.items(), take.scene.truth(take.duration_s, most_fps=MOST_FPS)
    wanted, frames = {frame for _, frame, _ in truth.rows}, []
    take.folder.mkdir()
    with (take.folder / "planes").open("wb") as file:
        for frame in islice(read_frames(Camera(source=str(footage.video))), max(wanted) + 1):
            if frame.index in wanted:
                file.writelines(frame.planes)
                shapes = [plane.shape for plane in frame.planes]
                frames.append(replace(frame, planes=()))
    recording, records = Recording(truth, [frame.index for frame in frames], shapes, {}), {}
    camera = {"lens": footage.about.lens, "classes": footage.about.classes}
    for backwards in False, True:
        RecordingAttend.steps = recording.steps[backwards] = []
        shown = list(zip(frames, _planes(take, recording), strict=True))[:: -1 if backwards else 1]
        with (
            patch.dict(POLICIES, attend=(f"{__name__}:RecordingAttend", CUES)),
            patch.object(pacing, "QUIET_AFTER_S", math.inf),  # A resting camera's tracker would skip frames.
            Engine(take.model, cameras={name: camera}, budget=take.budget, device="cpu") as engine,
        ):
            records[backwards] = [
                engine.step({name: replace(frame, planes=planes)}, abs(frame.time_s - shown[0][0].time_s))[name].record
                for frame, planes in shown
            ]
    (take.folder / "recording").write_bytes(pickle.dumps(recording))
    return records


def replay(take: Take, backwards: bool, tuning: Tuning) -> Iterator[tuple[int, Scene, Array]]:
    """Each frame's number in the video, its view, and the tracks that its record would hold."""
    recording = _load(take.folder)
    planes, steps = _planes(take, recording), recording.steps[backwards]
    tracker = Tracker(steps[0].scene.camera.min_score, tuning)
    for step in steps:
        place = -1 - step.frame.index if backwards else step.frame.index
        frame, tracker.wrap = replace(step.frame, planes=planes[place]), step.scene.lens.wrap
        tracker.advance(frame, step.cues, step.scene)
        yield recording.indices[place], step.scene, tracker.tracks[tracker.tracks["shown"]]
        if step.answer:
            snapshot = tracker.snapshot(frame)
            tracker.correct(snapshot, step.answer[0], *detection_chances(step.scene, snapshot.xyxy, *step.answer))


def score(take: Take, backwards: bool, tuning: Tuning) -> tuple[float, float]:
    """The HOTA and visit F1 of a replay."""
    (camera,), scorer = take.scene.cameras, TrackScorer(_load(take.folder).truth)
    for index, view, tracks in replay(take, backwards, tuning):
        for label in np.unique(tracks["label"]).tolist():
            own = (tracks["label"] == label) & tracks["confirmed"]
            xyxy = clipped(tracks["xyxy"][own], view.grid.size, view.lens.wrap)
            scorer.add_tracks(camera, index, view.model.names[label].casefold(), tracks["id"][own].tolist(), xyxy)
    scores = scorer.scores()
    return scores["hota"], scores["visit_f1"]


@cache
def _load(folder: Path) -> Recording:
    return pickle.loads((folder / "recording").read_bytes())


def _planes(take: Take, recording: Recording) -> list[tuple[Array, ...]]:
    """Each frame's planes, mapped from the file, so that all processes share one copy."""
    layout = np.dtype([(name, np.uint8, shape) for name, shape in zip("yuv", recording.shapes, strict=True)])
    frames = np.asarray(np.memmap(take.folder / "planes", layout, "r"))
    return list(zip(frames["y"], frames["u"], frames["v"], strict=True))
