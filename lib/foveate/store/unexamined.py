"""What the console, the report and the review say of ground that was never examined: its cause, and the remedy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

LEAST_SHARE = 0.0005
NAMED_CAMERAS = 4
SKY_SHARE = 0.5
"""Up to this share of a view, glare is most likely the sky or a lamp, where nobody is missed."""
SPENT_SHARE = 0.5
"""The budget is blamed only if this much of it was spent."""
UNKNOWN = "unknown"
"""Earlier releases stored no causes."""
ADVICE = {
    "budget": "No close look reached it.",
    "dark": "It was too dark there: add light, or `mask` what is always black.",
    "glare": "It was washed out to white: lower the exposure, or point the camera away from the light.",
    "covered": "The picture had no detail there: check the lens for dirt, fog or a cover.",
    "blurred": "It was blurred: check the focus, or move the camera more slowly.",
    "thermal": "The pictures are thermal: use a model that was trained on such, and set `thermal_model: true`.",
    "too far": "It was too far away: fly lower, tilt the camera down or zoom in.",
    UNKNOWN: "Anything there was missed.",
}


@dataclass(slots=True)
class Unexamined:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On what is no reason for alarm."""
    shares: dict[str, float] = field(default_factory=dict)
    """By camera, the share that the warnings are about."""


def unexamined(summary: Mapping[str, Any], mapped: bool) -> Unexamined:
    """A sentence for each cause. If the run has `mapped` its ground, it looked down, and so glare is no sky."""
    by_cause: dict[str, dict[str, float]] = {cause: {} for cause in ADVICE}
    found, skies = Unexamined(), {}
    for name, camera in summary["cameras"].items():
        causes = camera.get("missed_causes", {})
        for cause, share in (causes | {UNKNOWN: camera.get("missed_share", 0) - sum(causes.values())}).items():
            if share < LEAST_SHARE:
                continue
            if cause == "glare" and share <= SKY_SHARE and not mapped:
                skies[name] = share
            else:
                by_cause[cause][name] = share
                found.shares[name] = found.shares.get(name, 0) + share
    for cause, shares in by_cause.items():
        if shares:
            remedy = " A larger --budget examines more." * (cause == "budget" and budget_was_spent(summary))
            found.warnings.append(f"Never examined: {_listed(shares)}. {ADVICE[cause]}{remedy}")
    if skies:
        found.notes.append(f"Left out as bright sky: {_listed(skies)}. If that white is ground, lower the exposure.")
    return found


def budget_was_spent(summary: Mapping[str, Any]) -> bool:
    stream_s = max(camera.get("time_s", 0) for camera in summary["cameras"].values())
    return bool(summary["budget"] and summary["detector_calls"] >= SPENT_SHARE * summary["budget"] * stream_s)


def _listed(shares: dict[str, float]) -> str:
    """
    >>> _listed({"a": 0.0126, "b": 0.5, "c": 0.001, "d": 0.2, "e": 0.1})
    '50% of b, 20% of d, 10% of e, 1.3% of a, and less of 1 more'
    """
    worst = sorted(shares, key=shares.__getitem__, reverse=True)[:NAMED_CAMERAS]
    others = f", and less of {len(shares) - len(worst)} more" * (len(shares) > len(worst))
    return ", ".join(f"{round(100 * shares[name], 1):g}% of {name}" for name in worst) + others
