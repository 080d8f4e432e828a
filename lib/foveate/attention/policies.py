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


def file_tick_s(name: str, thorough: bool = False) -> float:
    """The length of a tick in a run of files, in seconds of stream time, for this policy.

    `attend` tracks as well with five turns a second as with ten, on fewer and fuller calls. With longer ticks it reacts
    late when many objects arrive at once. A `thorough` search keeps ten, or it would miss the ground that a turning
    drone shows only in passing.
    """
    return 0.2 if name == "attend" and not thorough else 0.1
