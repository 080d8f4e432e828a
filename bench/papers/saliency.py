"""Saliency against people's fixations and against labelled boxes, and MR-AIM's dots."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from bench.papers.common import Table, fixations
from bench.papers.foveation import coco, uniform
from foveate.boxes import Array
from foveate.saliency.aim import mr_aim
from foveate.saliency.fusion import by_class, fuse, top_down
from foveate.saliency.maps import METHODS, normalised, saliency_map, shrunk
from foveate.saliency.metrics import auc, cc, kl, nss
from foveate.saliency.vocus2 import vocus2
from foveate.sources.photo import read_rgb

DEGREE_PX = 24
"""Of OSIE's screen: the sigma of the fixations' density."""
METRICS = ("AUC", "CC", "KL", "NSS")


def scores(saliency: Array, fixated_xy: Array, density: Array) -> list[float]:
    return [auc(saliency, fixated_xy), cc(saliency, density), kl(saliency, density), nss(saliency, fixated_xy)]


def gaze(methods: tuple[str, ...] = ("centre blob", *METHODS)) -> Iterator[Table]:
    """The maps of `foveate saliency` against OSIE, scored at half its 800×600."""
    points = {path: (rows[:, :2] / 2).astype(int).clip(0, (399, 299)) for path, rows in fixations().items()}
    blob = cv2.getGaussianKernel(300, 75) * cv2.getGaussianKernel(400, 100).T
    rows = defaultdict(list)
    for path, fixated in points.items():
        rgb, density = read_rgb(path), np.zeros((300, 400), np.float32)
        np.add.at(density, tuple(fixated.T[::-1]), 1)
        density = cv2.GaussianBlur(density, (0, 0), DEGREE_PX / 2)
        others = np.concatenate([each for other, each in points.items() if other != path])
        for method in methods:
            saliency = shrunk(saliency_map(rgb, method), 400) if method in METHODS else blob
            rows[method].append([auc(saliency, fixated, others), *scores(saliency, fixated, density)])
    means = {method: np.mean(each, axis=0) for method, each in rows.items()}
    yield Table(f"Fixations on {len(points)} images", ("shuffled AUC", *METRICS), means)


def top_down_weight() -> Iterator[Table]:
    """4.4.1: β and γ of equation 4.1, with COCO's labelled boxes in the place of fixations."""
    betas = np.linspace(0, 1, 11).round(1).tolist()
    by_beta, by_gamma = [], defaultdict(list)
    for rgb, truth in coco():
        bottom_up, history = normalised(vocus2(shrunk(rgb, 212))), [uniform(rgb, 416)]
        sizes = rgb.shape[1::-1], bottom_up.shape[::-1]
        boxed = top_down([truth], *sizes) > 0
        mixed = (fuse(bottom_up, 0 * bottom_up, top_down(history, *sizes), (beta, 0, 1 - beta)) for beta in betas)
        by_beta.append([scores(saliency, np.argwhere(boxed)[:, ::-1], boxed) for saliency in mixed])
        for label in set(truth.label.tolist()):
            own = np.argwhere(top_down([truth[truth.label == label]], *sizes))[:, ::-1]
            for name, priority in (("all classes alike", None), ("γ = 1 for it, 0.5 for others", by_class({label: 1}))):
                saliency = fuse(bottom_up, 0 * bottom_up, top_down(history, *sizes, priority), (0.5, 0, 0.5))
                by_gamma[name].append(nss(saliency, own))
    means = dict(zip(METRICS, np.mean(by_beta, axis=0).T, strict=True))
    yield Table("Saliency against labelled boxes, by the weight of bottom-up", betas, means, "β")
    yield Table(
        "The boxes of one class, at β = 0.5", ["NSS"], {name: [np.mean(each)] for name, each in by_gamma.items()}
    )


def dots(side: int = 1920, radius: int = 20) -> Iterator[Table]:
    """MR-AIM's figure 4. The paper gives no layout: here a 7×7 grid, and the yellow dot on its diagonal."""
    middle, pitch = side // 2, side // 7
    reds = np.zeros((side, side, 3), np.uint8)
    for x, y in product(range(-3, 4), repeat=2):
        cv2.circle(reds, (middle + x * pitch, middle + y * pitch), radius, (255, 0, 0), -1)

    def near(offset: int) -> tuple[slice, slice]:
        return (slice(middle + offset - 2 * radius, middle + offset + 2 * radius),) * 2

    saliency, offsets = mr_aim(reds), [step * pitch for step in range(4)]
    peaks = np.array([saliency[near(offset)].max() for offset in offsets])
    axis = "pixels right of and below the fovea"
    yield Table("A red dot's saliency, relative to the central one", offsets, {"red": peaks / peaks[0]}, axis)

    offsets, ratios = [round(step * pitch) for step in (1.5, 2.25, 2.75, 3.3)], []
    for offset in offsets:
        saliency = mr_aim(cv2.circle(reds.copy(), (middle + offset,) * 2, radius, (255, 255, 0), -1))
        yellow, saliency[near(offset)] = saliency[near(offset)].max(), 0
        ratios.append(yellow / saliency.max())
    yield Table("A new yellow dot's saliency, relative to the strongest red", offsets, {"yellow": ratios}, axis)
