"""The total CPU of `foveate run`, side by side with decoding alone and with the peers' loops."""

import math
import sys
from functools import partial

import numpy as np

from bench.papers.common import Table
from bench.throughput.meter import decoding_ms, time_foveate
from bench.throughput.peers import run_loop, ways_to_look
from bench.throughput.scenes import REAL, Scene
from bench.throughput.study import CODE, Findings, Study, budget_name

BUDGETS = (None, 5.0)
DECODING, VIDEO = "decoding alone", "foveate with `--video`"
PEERS = {"whole": "whole frames, ByteTrack", "slicer": "slicer, ByteTrack", "edited": "whole frames, edited model"}
TIMED_CODE = (*CODE, *(f"bench/throughput/{name}.py" for name in ("cost", "meter", "peer_loop")))


def cost(study: Study) -> Findings:
    costs = {scene.title: costs_of(study, scene) for scene in study.scenes(*REAL)}
    ours = [foveate_name(budget) for budget in budgets(study)]
    names = [DECODING, *PEERS.values(), *ours, *[VIDEO] * study.video]
    ratios = {f"{peer} ÷ {own}": (peer, own) for peer in PEERS.values() for own in ours}
    ratios |= {f"{ours[0]} ÷ {DECODING}": (ours[0], DECODING)}
    if study.video:
        ratios[f"`--video` ÷ {ours[0]}"] = VIDEO, ours[0]
    in_ms = {title: [own.get(name, math.nan) for name in names] for title, own in costs.items()}
    as_ratios = {title: [own.get(a, math.nan) / own[b] for a, b in ratios.values()] for title, own in costs.items()}
    tables = [Table("CPU of every process, ms a frame", names, in_ms), Table("As ratios", list(ratios), as_ratios)]
    return Findings(tables, [{"scene": title} | own for title, own in costs.items()])


def budgets(study: Study) -> list[float | None]:
    """The first is also that of the run with a video."""
    return study.given_budgets or list(BUDGETS)


def foveate_name(budget: float | None) -> str:
    return f"foveate {budget_name(budget)}"


def costs_of(study: Study, scene: Scene) -> dict[str, float]:
    """CPU ms a frame, by name. They are measured one straight after another, and kept or repeated only together."""
    asked = "cost", budgets(study), study.video
    return study.kept(scene, asked, partial(_measure, study, scene), TIMED_CODE, study.again)


def _measure(study: Study, scene: Scene) -> dict[str, float]:
    def foveate_ms(budget: float | None, video: bool = False) -> float:
        settings = {"model": study.model, "budget": budget, "duration": study.duration_s, "video": video}
        return time_foveate(scene.sources(), **settings).figures()["cpu_ms"]

    def peer_ms(looks: str) -> float:
        each = [run_loop(study, footage, [looks], timed=True)["cpu_ms"] for footage in scene.cameras.values()]
        return float(np.average(each, weights=[footage.about.fps for footage in scene.cameras.values()]))

    costs = {DECODING: decoding_ms(scene, study.duration_s)}
    costs |= {PEERS[looks]: peer_ms(looks) for looks in reversed(["edited", *ways_to_look(scene)])}
    for place, budget in enumerate(budgets(study)):
        costs[foveate_name(budget)] = foveate_ms(budget)
        if study.video and not place:
            costs[VIDEO] = foveate_ms(budget, video=True)
    print(f"{scene.name}: timed", file=sys.stderr)
    return costs
