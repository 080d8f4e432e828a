"""Turns the looks that a policy proposes into bids for the scheduler."""

import numpy as np

from foveate.attention.bids import BID
from foveate.attention.policy import Look
from foveate.attention.scene import Scene
from foveate.boxes import Array, clipped

SMALLEST_LOOK_PX = 8


def bids_for(looks: list[Look], scene: Scene) -> Array:
    """One bid for each look. The looks are changed in place, to fit the frame and the model's input."""
    xyxy = clipped(np.array([look.xyxy for look in looks]), scene.grid.size, scene.lens.wrap)
    extents = np.maximum(scene.lens.extents(xyxy), 1)
    scale = np.minimum([look.scale for look in looks], (scene.model.size / extents).min(1))
    bids = np.zeros(len(looks), BID)
    bids["look"], bids["size"] = np.arange(len(looks)), np.maximum(extents * scale[:, None] + 0.5, SMALLEST_LOOK_PX)
    bids["value"] = [look.value * scene.camera.priority for look in looks]
    bids["urgency"] = [look.urgency for look in looks]
    for n, (look, rect, fitted) in enumerate(zip(looks, xyxy.tolist(), scale.tolist(), strict=True)):
        look.xyxy = tuple(rect)
        if look.view is None:
            look.scale = fitted
        else:
            bids["size"][n] = look.view.size
    return bids
