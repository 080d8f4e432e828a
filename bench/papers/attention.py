"""The thesis's chapter 6: the MSPRT against winner-take-all, under noise and beside people."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from bench.papers.common import IN_FOVEA, Precision, Table, detect, fixations, people, scene
from foveate.attention.gaze import Cell, Gaze, peak_regions, sphere_regions, winner_take_all
from foveate.boxes import Array, Boxes, areas, shared_areas
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.equirect import Equirect
from foveate.optics.flat import Flat
from foveate.optics.foveated import Foveated
from foveate.saliency.cues import Cues
from foveate.saliency.metrics import duration_distances
from foveate.saliency.thesis import Fusion, ThesisWatcher
from foveate.settings import Camera
from foveate.sources.photo import read_rgb

RULES = ("MSPRT", "winner-take-all", "winner-take-all with inhibition")
NOISE = 0.1
FRAME_MS = 40
CAMERA = Camera(source="scene")


@dataclass
class Viewer:
    """The thesis's loop at its own 224², with no tracker and no budget."""

    rule: str
    lens: Flat | Equirect
    grid: Grid
    path: list[Array] = field(default_factory=list)
    """Each fovea, in the frame's pixels."""
    precision: Precision = field(default_factory=Precision)

    def __post_init__(self) -> None:
        regions = sphere_regions(self.lens, self.grid.centres()) if isinstance(self.lens, Equirect) else peak_regions
        self.gaze, self.fusion = Gaze(self.grid.shape, regions), Fusion(self.grid)

    def choose(self, cues: Cues) -> Cell | None:
        self.fusion.observe(cues)
        saliency = self.fusion.fused(cues.maps["vocus2"])
        if self.rule == "winner-take-all":
            return winner_take_all(saliency)
        self.gaze.add(saliency)
        if choice := self.gaze.decide(force=self.gaze.overdue or self.rule != "MSPRT"):
            self.gaze.fixate(*choice)
        return choice and choice[0]

    def look(self, cell: Cell, frame: Frame, truth: Boxes) -> None:
        self.path.append(np.add(cell, 0.5) * self.grid.cell_wh)
        view = Foveated.at(self.path[-1], self.lens, frame.size, (224, 224))
        found = people(detect(view.cut(frame)))
        self.fusion.saw(found := found.at(view.to_source(found.xyxy)))
        labelled, said = (
            shared_areas(boxes.xyxy, np.array([view.fovea_xyxy]), self.lens.wrap)[:, 0] >= IN_FOVEA * areas(boxes.xyxy)
            for boxes in (truth, found)
        )
        self.precision.add(found, truth, labelled & (truth.score > 0), said, self.lens.wrap)

    def travel(self) -> float:
        """In frame widths; on a sphere, in turns along great circles."""
        if isinstance(self.lens, Equirect):
            rays = self.lens.rays(np.array(self.path))
            return float(np.arccos((rays[1:] * rays[:-1]).sum(1).clip(-1, 1)).sum() / (2 * np.pi))
        return float(np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum() / self.grid.size[0])


def noisy(frame: Frame) -> Frame:
    """Equation 6.9, on the brightness: each pixel times 1 + N(0, 0.1)."""
    gain = cv2.randn(np.empty(frame.planes[0].shape, np.float32), 1, NOISE)
    return replace(frame, planes=(cv2.multiply(frame.planes[0], gain, dtype=cv2.CV_8U), *frame.planes[1:]))


def noise() -> Iterator[Table]:
    """6.5.1, and the gaze travel of 6.5.2."""
    cv2.setRNGSeed(0)
    for name, lens_type, frames in (("plaza", Flat, 400), ("sphere", Equirect, 200)):
        watchers = {"clean": ThesisWatcher(CAMERA), "noisy": ThesisWatcher(CAMERA)}
        viewers: dict[tuple[str, str], Viewer] = {}
        for clean, truth in scene(name, frames):
            for kind, frame in (("clean", clean), ("noisy", noisy(clean))):
                cues, lens = watchers[kind].watch(frame), lens_type(frame)
                for rule in RULES:
                    if not frame.index:
                        viewers[rule, kind] = Viewer(rule, lens, Grid(frame.size, CAMERA.min_size, lens.wrap))
                    if cell := viewers[rule, kind].choose(cues):
                        viewers[rule, kind].look(cell, frame, truth)
        rows = {
            ", ".join(key): [
                each.precision.average(),
                each.precision.objects / len(each.path),
                len(each.path),
                each.travel(),
            ]
            for key, each in viewers.items()
        }
        yield Table(f"{frames} frames of {name}", ("AP50 in the fovea", "people in it", "calls", "travel"), rows)


def durations(frames: int = 75, bins: int = 45) -> Iterator[Table]:
    """6.5.2, on OSIE's stills: each is shown for its three seconds, at 25 frames a second, with noise."""
    cv2.setRNGSeed(0)
    rules = RULES[:2]
    lengths, distances = defaultdict(list), defaultdict(list)
    for path, rows in list(fixations().items())[::2]:
        frame, watcher = Frame.from_rgb(read_rgb(path)), ThesisWatcher(CAMERA)
        viewers = [Viewer(rule, Flat(frame), Grid(frame.size, CAMERA.min_size)) for rule in rules]
        shown = (replace(noisy(frame), time_s=index * FRAME_MS / 1000) for index in range(frames))
        cells = [[viewer.choose(cues) for viewer in viewers] for cues in map(watcher.watch, shown)]
        lengths["people"].append(rows[:, 2] / FRAME_MS)
        for rule, chosen in zip(rules, zip(*cells, strict=True), strict=True):
            # The MSPRT ends a fixation when it fires; winner-take-all, when its winner changes.
            ends = [i for i, cell in enumerate(chosen) if cell and (rule == "MSPRT" or (i and cell != chosen[i - 1]))]
            lengths[rule].append(np.diff([-1, *(ends or [frames - 1])]))
            distances[rule].append(duration_distances(lengths["people"][-1], lengths[rule][-1], bins))
    pooled = {name: np.concatenate(each) for name, each in lengths.items()}
    rows_by_rule = {
        rule: [
            *np.mean(distances[rule], axis=0),
            duration_distances(pooled["people"], pooled[rule], bins)[0],
            np.median(pooled[rule]) * FRAME_MS,
        ]
        for rule in rules
    }
    title = f"Fixation durations against people's (median {np.median(pooled['people']) * FRAME_MS:.0f} ms)"
    yield Table(title, ("mean K-S", "mean χ²", "pooled K-S", "median ms"), rows_by_rule)
    edges = np.arange(26) + 0.5
    shares = {name: np.histogram(each, edges)[0] / len(each) for name, each in pooled.items()}
    yield Table("Share of fixations by duration", range(1, 26), shares, "frames")
