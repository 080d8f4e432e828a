"""Every policy, with the watcher that makes its cues. Each is imported only by the actor that runs it."""

from pkgutil import resolve_name
from typing import Any

CUES = "foveate.saliency.cues:Watcher"

POLICIES = {
    "attend": ("foveate.attention.attend:Attend", CUES),
    "whole": ("foveate.attention.baselines:Whole", CUES),
    "slice": ("foveate.attention.baselines:Slice", CUES),
    "sweep": ("foveate.attention.baselines:Sweep", CUES),
    "motion": ("foveate.attention.baselines:Motion", CUES),
    "thesis": ("foveate.attention.foveal:Thesis", "foveate.saliency.thesis:ThesisWatcher"),
    "mr-aim": ("foveate.attention.foveal:MrAim", CUES),
    "fixed-fovea": ("foveate.attention.foveal:FixedFovea", CUES),
    "random-fovea": ("foveate.attention.foveal:RandomFovea", CUES),
}


def policy_class(name: str) -> Any:
    return resolve_name(POLICIES[name][0])


def watcher_class(name: str) -> Any:
    return resolve_name(POLICIES[name][1])


def file_tick_s(name: str, budget: float | None) -> float:
    """The stream time between a policy's turns on files.

    Within a budget, `attend` finds as much with fewer turns, and each turn costs a round of Ray's messages.
    The fewer calls it can make, the fewer it needs.

    >>> [file_tick_s("attend", budget) for budget in (None, 10, 2, 1)]
    [0.1, 0.2, 0.3, 0.4]
    """
    return min(max(int(6 / budget), 2), 4) / 10 if name == "attend" and budget else 0.1
