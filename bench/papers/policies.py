"""The papers' systems on the graph, with its tracker, against a fixed and a random fovea at equal calls."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import foveate
from bench.papers.common import DATA, Precision, Table, labels, matches, model
from foveate.boxes import Boxes

BUDGET = 10
CONFIDENT = 0.4
RIVALS: dict[str, tuple[str, dict[str, float]]] = {
    "mr-aim": ("mr-aim", {}),
    "mr-aim without motion": ("mr-aim", {"motion": 0}),
    "fixed-fovea": ("fixed-fovea", {}),
    "random-fovea": ("random-fovea", {}),
}


def measure(scene: str, policy: str, budget: float, tuning: dict[str, float] | None = None) -> list[float]:
    """AP50 over all frames, the share of people ever reported with confidence, and the calls."""
    folder, (frames, ids, truth) = DATA / "scenes" / scene, labels(scene)
    about = json.loads((folder / "scene.json").read_bytes())
    wrap = about["width"] if about["lens"] == "equirect" else 0
    precision, found_ids = Precision(), set()
    with tempfile.TemporaryDirectory() as out:
        cameras = {scene: {"source": str(folder / "video.mp4"), "lens": about["lens"]}}
        settings = {"policy": policy, "budget": budget, "tuning": tuning or {}, "out": out}
        for record in foveate.run(cameras, model=str(model().path), classes=["person"], **settings):
            rows = np.array([[*each["box"], each["score"]] for each in record["objects"]]).reshape(-1, 5)
            found, now = Boxes(rows[:, :4], rows[:, 4], np.zeros(len(rows), int)), frames == record["frame"]
            precision.add(found, truth[now], truth.score[now] > 0, wrap=wrap)
            claimed = matches(found[found.score >= CONFIDENT], truth[now], wrap)
            found_ids |= set(ids[now][claimed[claimed >= 0]])
        calls = json.loads(Path(out, "summary.json").read_bytes())["detector_calls"]
    everyone = set(ids[truth.score > 0])
    return [precision.average(), len(found_ids & everyone) / len(everyone), calls]


def policies() -> Iterator[Table]:
    for scene in ("plaza", "sphere"):
        about = json.loads((DATA / "scenes" / scene / "scene.json").read_bytes())
        rows = {f"thesis, budget {BUDGET}": (thesis := measure(scene, "thesis", BUDGET))}
        # The thesis skips most frames of its own accord. A run may spend one second's budget in advance.
        equal = (thesis[-1] + 0.5) / ((about["frames"] - 1) / about["fps"] + 1)
        rows |= {name: measure(scene, policy, equal, tuning) for name, (policy, tuning) in RIVALS.items()}
        yield Table(f"Policies on {scene}", ("AP50", "found", "calls"), rows)
