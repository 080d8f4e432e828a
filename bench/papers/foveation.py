"""The thesis's chapters 3 to 5: foveated against uniform downsampling, and the count of foveas."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from bench.papers.common import DATA, IN_FOVEA, SIZES, Precision, Table, detect, matches, people, scene
from foveate.attention.gaze import peak_regions, winner_take_all
from foveate.boxes import Array, Boxes, centres
from foveate.frame import resized
from foveate.grid import Grid
from foveate.optics.foveation import foveate
from foveate.outputs.training_set import corners, read_coco
from foveate.saliency.thesis import Fusion, ThesisWatcher
from foveate.settings import Camera
from foveate.sources.photo import read_rgb

MIN_SCORE = 0.25
LAYOUTS = {"1": (1, False), "2×1": (2, True), "2": (2, False), "3": (3, False), "4": (4, False)}


def coco() -> Iterator[tuple[Array, Boxes]]:
    """Each photo with its objects, crowds aside. The model's labels are the categories in order."""
    labelled = read_coco(DATA / "coco" / "instances.json")
    ids = sorted(category["id"] for category in labelled.categories)
    for image, objects in labelled.objects_by_image():
        objects = [each for each in objects if not each.iscrowd]
        labels = np.array([ids.index(each.category_id) for each in objects])
        yield (
            read_rgb(DATA / "coco" / "images" / image.file_name),
            Boxes(corners(objects), np.ones(len(labels)), labels),
        )


def uniform(rgb: Array, size: int) -> Boxes:
    found = detect(resized(rgb, (size, size)))
    return found.at(found.xyxy * np.tile(rgb.shape[1::-1], 2) / size)


def recall() -> Iterator[Table]:
    """3.3: the fovea is put on each object in turn; the photo's other objects are its periphery."""
    hits: dict[str, Counter[int]] = defaultdict(Counter)
    objects = others = 0
    for rgb, truth in coco():
        objects, others = objects + len(truth), others + len(truth) * (len(truth) - 1)
        for size in SIZES:
            found = uniform(rgb, size)
            count = np.count_nonzero(matches(found[found.score >= MIN_SCORE], truth) >= 0)
            hits["fovea, uniform"][size] += count
            hits["periphery, uniform"][size] += count * (len(truth) - 1)
            for row, fovea in enumerate(centres(truth.xyxy)):
                picture, foveation = foveate(rgb, fovea, size)
                found = detect(picture)
                claimed = matches(found.at(foveation.to_source(found.xyxy))[found.score >= MIN_SCORE], truth)
                hits["fovea, foveated"][size] += row in claimed
                hits["periphery, foveated"][size] += np.count_nonzero((claimed >= 0) & (claimed != row))
    for part, total in (("fovea", objects), ("periphery", others)):
        rows = {
            way: np.array([hits[f"{part}, {way}"][size] for size in SIZES]) / total for way in ("foveated", "uniform")
        }
        base = rows["foveated"][-1]
        title = f"Recall in the {part}, relative to foveated 416² ({base:.3f} of {total} objects)"
        yield Table(title, SIZES, {way: row / base for way, row in rows.items()}, "size")


def foveas(frames: int = 120, sizes: tuple[int, ...] = (128, 160, 224, 416)) -> Iterator[Table]:
    """4.4.2 and 5.3: foveas on the peaks of the fused saliency, each layout fed back its own detections."""
    watcher = ThesisWatcher(camera := Camera(source="plaza"))
    fusions: dict[tuple[str, int], Fusion] = {}
    results: dict[tuple[str, int], Precision] = defaultdict(Precision)
    for frame, truth in scene("plaza", frames):
        cues, rgb, grid = watcher.watch(frame), frame.rgb(), Grid(frame.size, camera.min_size)
        for size in sizes:
            results["uniform, all people", size].add(people(uniform(rgb, size)), truth, truth.score > 0)
            for name, (count, same_row) in LAYOUTS.items():
                fusion = fusions.setdefault((name, size), Fusion(grid))
                fusion.observe(cues)
                saliency = fusion.fused(cues.maps["vocus2"])
                peaks = [winner_take_all(saliency * mask) for mask in peak_regions(saliency, count=count)]
                picture, foveation = foveate(rgb, np.add(peaks, 0.5) * grid.cell_wh, size, same_row)
                found = people(detect(picture))
                fusion.saw(found := found.at(foveation.to_source(found.xyxy)))
                counted = (foveation.in_fovea(truth.xyxy) >= IN_FOVEA) & (truth.score > 0)
                results[name, size].add(found, truth, counted, foveation.in_fovea(found.xyxy) >= IN_FOVEA)
    names = ["uniform, all people", *LAYOUTS]
    precisions = {name: [results[name, size].average() for size in sizes] for name in names}
    yield Table("AP50 of the people at least 30% in a fovea, by layout", sizes, precisions, "size")
    counts = {name: [results[name, size].objects / frames for size in sizes] for name in names}
    yield Table("Such people per frame", sizes, counts, "size")
