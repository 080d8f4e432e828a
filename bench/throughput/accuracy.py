"""What each policy finds for its calls: the grid of policies and budgets, and the ablation."""

import math
from dataclasses import fields

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from bench.papers.common import Table
from bench.throughput.replay import Trial
from bench.throughput.scenes import PUBLISHED, REAL, Scene
from bench.throughput.study import BASELINES, Findings, Result, Study, budget_name, cheapest_good
from foveate.tuning import Switches

SWITCHES = [each.name for each in fields(Switches) if each.name not in ("tile", "contrast")]
"""Those that act on `attend`."""
ABLATION_BUDGET = 5.0
DENSE_SEARCH_S = 2
"""Dense slicing is too dear to try each tile on a whole scene."""
METRICS = {
    "ap50": "AP50",
    "calls_per_s": "calls/s",
    "found": "found",
    "found_in_1s": "found in 1 s",
    "delay_s": "median delay, s",
    "idf1": "IDF1",
    "hota": "HOTA",
    "visit_f1": "visit F1",
}
COLOURS = {"attend": "#d55e00", "whole": "#999999", "slice": "#0072b2", "sweep": "#56b4e9", "motion": "#009e73"}


def accuracy(study: Study) -> Findings:
    findings, scenes = Findings(), study.scenes(*PUBLISHED)
    budgeted = [policy for policy in study.policies if policy != "dense"]
    for scene in scenes:
        budgets, tuning = study.budgets(scene), best_tiles(study, scene, budgeted)
        trials = [Trial(policy, budget, tuning[policy]) for budget in budgets for policy in budgeted]
        if "dense" in study.policies:
            tried = study.scored(scene, _each_tile(study, "slice", None), DENSE_SEARCH_S)
            trials.append(Trial("slice", None, cheapest_good(tried)["tuning"]))
        runs = study.scored(scene, trials)
        findings.runs += runs
        grid: dict[str, list[float]] = {}
        for run in runs:
            if run["budget"]:
                grid.setdefault(_name(run), []).append(run["ap50"])
        details = {_name(run): _metrics(run) for run in runs if run["budget"] in (study.budget(scene), None)}
        findings.tables += [
            Table(f"AP50 on {scene.title}", [f"{budget:g}" for budget in budgets], grid, "budget"),
            Table(f"{scene.title} at budget {study.budget(scene):g}", list(METRICS.values()), details),
        ]
    for metric, file in ("ap50", "ap50"), ("found_in_1s", "found-in-1s"), ("delay_s", "delay"), ("idf1", "idf1"):
        against_calls(scenes, findings.runs, metric).savefig(study.out / f"{file}.png", dpi=130)
    return findings


def ablation(study: Study) -> Findings:
    findings, columns = Findings(), {}
    for scene in study.scenes(*REAL):
        for budget in study.given_budgets or [ABLATION_BUDGET]:
            trials = {"attend": Trial(budget=budget)}
            trials |= {f"without {switch}": Trial(budget=budget, tuning={switch: 0}) for switch in SWITCHES}
            if budget and len(scene.cameras) > 1:
                trials["without a shared budget"] = Trial(budget=budget, apart=True)
            findings.runs += (runs := study.scored(scene, list(trials.values())))
            columns[f"{scene.title} {budget_name(budget)}"] = dict(zip(trials, runs, strict=True))
    names = max(columns.values(), key=len)
    for metric in "ap50", "hota", "visit_f1", "calls", "found_in_1s":
        rows = {name: [runs[name][metric] if name in runs else math.nan for runs in columns.values()] for name in names}
        rows = {name: [*row, float(np.mean(row))] for name, row in rows.items()}
        findings.tables.append(Table(f"Ablation: {METRICS.get(metric, metric)}", [*columns, "mean"], rows))
    return findings


def best_tiles(study: Study, scene: Scene, policies: list[str]) -> dict[str, dict[str, float]]:
    """Each policy's tuning: for those that have a tile, the best at the scene's middle budget."""
    trials = [trial for policy in policies for trial in _each_tile(study, policy, study.budget(scene))]
    runs = study.scored(scene, trials)
    return {policy: _best([run for run in runs if run["policy"] == policy])["tuning"] for policy in policies}


def against_calls(scenes: list[Scene], runs: list[Result], metric: str) -> Figure:
    """A panel for each scene. The calls are those made, which may be fewer than the budget."""
    columns = min(len(scenes), 4)
    rows = math.ceil(len(scenes) / columns)
    figure, lines = Figure(figsize=(max(3 * columns, 7), 2.6 * rows + 1), layout="constrained"), {}
    for place, scene in enumerate(scenes):
        axes = figure.add_subplot(rows, columns, place + 1, xscale="log")
        own = [run for run in runs if run["scene"] == scene.name]
        for policy in dict.fromkeys(run["policy"] for run in own if run["budget"]):
            points = [(run["calls_per_s"], run[metric]) for run in own if run["policy"] == policy and run["budget"]]
            ours = policy == "attend"
            style = {
                "color": COLOURS.get(policy),
                "lw": 2.4 if ours else 1.2,
                "ms": 5 if ours else 3,
                "zorder": 2 + ours,
            }
            (lines["foveate (attend)" if ours else policy],) = axes.plot(*np.transpose(points), "o-", **style)
        for run in own:
            if run["budget"] is None:
                axes.axhline(run[metric], color="black", lw=0.7, ls=":")
                (lines["dense slicing"],) = axes.plot(run["calls_per_s"], run[metric], "k*", ms=9)
        axes.set_title(scene.title, fontsize=10)
        axes.set_ylim(0, None if metric == "delay_s" else 1)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    note = "\nComposed scenes paste real labelled footage into a larger frame." * any(s.composed for s in scenes)
    figure.supxlabel(f"Detector calls per second{note}", fontsize=10)
    figure.supylabel(METRICS[metric], fontsize=10)
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=6, frameon=False, fontsize=9)
    return figure


def _each_tile(study: Study, policy: str, budget: float | None) -> list[Trial]:
    if policy not in BASELINES or policy == "whole":
        return [Trial(policy, budget)]
    return [Trial(policy, budget, {"tile": float(tile)}) for tile in sorted(study.tiles, reverse=True)]


def _best(runs: list[Result]) -> Result:
    return max(runs, key=lambda run: run["ap50"])


def _name(run: Result) -> str:
    tile = f", tile {run['tuning']['tile']:g}" if "tile" in run["tuning"] else ""
    return (run["policy"] if run["budget"] else "dense slicing") + tile


def _metrics(run: Result) -> list[float]:
    return [run[metric] for metric in METRICS]
