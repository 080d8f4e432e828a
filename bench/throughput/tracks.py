"""The quality of foveate's tracks at each budget, as the mean of several runs that differ trivially."""

import numpy as np

from bench.papers.common import Table
from bench.throughput.replay import Trial
from bench.throughput.scenes import REAL, Scene
from bench.throughput.study import Findings, Result, Study, budget_name

BUDGETS = (2.0, 5.0, 10.0, None)
METRICS = {"hota": "HOTA", "visit_f1": "visit F1", "ap50": "AP50", "found_in_1s": "found in 1 s", "calls": "calls"}
ALERTS = {"visits": "visits", "alerted": "alerted", "repeated": "repeated alerts", "false": "false alerts"}


def tracks(study: Study) -> Findings:
    budgets = study.given_budgets or list(BUDGETS)
    runs = {scene.title: repeated(study, scene, budgets) for scene in study.scenes(*REAL)}
    findings = Findings(runs=[run for scene in runs.values() for own in scene.values() for run in own])
    columns = [column for name in METRICS.values() for column in (name, "±")] + list(ALERTS.values())
    for budget in budgets:
        values = {
            title: np.array([[run[key] for key in METRICS | ALERTS] for run in own[budget]])
            for title, own in runs.items()
        }
        if len(values) > 1:
            values["mean"] = np.mean(list(values.values()), 0)
        title = f"Tracks {budget_name(budget)}: the mean of {study.runs} runs, ± their standard deviation"
        findings.tables.append(Table(title, columns, {name: _with_spread(own) for name, own in values.items()}))
    return findings


def repeated(study: Study, scene: Scene, budgets: list[float | None]) -> dict[float | None, list[Result]]:
    """For each budget, the runs that drop 0, 1, 2 and so on of the first frames."""
    runs = study.scored(scene, [Trial(budget=budget, skip=skip) for budget in budgets for skip in range(study.runs)])
    return {budget: [run for run in runs if run["budget"] == budget] for budget in budgets}


def _with_spread(values: np.ndarray) -> list[float]:
    mean, spread = values.mean(0), values.std(0, ddof=1) if len(values) > 1 else np.full(values.shape[1], np.nan)
    return [*np.column_stack([mean, spread])[: len(METRICS)].ravel().tolist(), *mean[len(METRICS) :].tolist()]
