"""The headline picture: the quality of tracks against total CPU, beside the peers.

It is drawn from the runs of `tracks`, `peers` and `cost`, and makes those that are missing.
"""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from bench.papers.common import Table
from bench.throughput import cost, peers, tracks
from bench.throughput.scenes import REAL
from bench.throughput.study import Findings, Study

OURS = "#d55e00"
PEERS = {"whole": ("detector on every whole frame", "#555555", "s"), "slicer": ("with the slicer too", "#0072b2", "^")}
Points = dict[str, list[float]]
"""By name: CPU ms a frame, HOTA and visit F1."""


def headline(study: Study) -> Findings:
    scenes, budgets, findings = study.scenes(*REAL), cost.budgets(study), Findings()
    figure = Figure(figsize=(max(2.3 * len(scenes), 11), 5.4), layout="constrained")
    panels = figure.subplots(len(peers.METRICS), len(scenes), sharex=True, sharey="row", squeeze=False)
    for scene, theirs, column in zip(scenes, peers.scored(study, scenes), panels.T, strict=True):
        costs, points = cost.costs_of(study, scene), {}
        for budget, runs in tracks.repeated(study, scene, budgets).items():
            name = cost.foveate_name(budget)
            points[name] = [costs[name], *(np.mean([run[metric] for run in runs]) for metric in peers.METRICS)]
        for looks in peers.ways_to_look(scene):
            best = [peers.by_hindsight(theirs, metric, looks)[metric] for metric in peers.METRICS]
            points[looks] = [costs[cost.PEERS[looks]], *best]
        for place, axes in enumerate(column, 1):
            _draw(axes, points, place, costs[cost.DECODING])
        column[0].set_title(scene.title)
        findings.tables.append(Table(scene.title, ["CPU ms a frame", *peers.METRICS.values()], points))
    for axes, name in zip(panels[:, 0], peers.METRICS.values(), strict=True):
        axes.set_ylabel(name)
    marks = {line.get_label(): line for axes in panels[0] for line in axes.lines}
    marks[cost.DECODING] = marks.pop(cost.DECODING)  # last
    figure.legend(marks.values(), marks.keys(), loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    figure.supxlabel(
        f"CPU of every process, ms a frame, with {Path(study.model).stem}. Up and to the left is better.\n"
        "Each peer has the score of its best tracker and setting on that scene, and the cost of ByteTrack.",
        fontsize=9,
    )
    figure.savefig(study.out / "headline.png", dpi=130)
    return findings


def _draw(axes: Axes, points: Points, place: int, decoding_ms: float) -> None:
    for order, (name, point) in enumerate(points.items()):
        label, colour, marker = PEERS.get(name, (name, OURS, "oDvP"[order % 4]))
        fill = "white" if order and name not in PEERS else colour
        axes.plot(point[0], point[place], marker, color=colour, mfc=fill, ms=8, label=label, clip_on=False)
    axes.axvline(decoding_ms, color="black", lw=0.7, ls=":", label=cost.DECODING)
    axes.set(xscale="log", ylim=(0, 1))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
