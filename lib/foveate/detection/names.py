"""Class names: COCO's, and those that a model carries with it."""

import ast
from collections.abc import Mapping

MAX_CLASSES = 100_000
UNUSED = "N/A"
"""COCO's ids run to 90 with gaps. DETR keeps the gaps, under this name; the other families close them."""

COCO_91 = tuple(
    name.strip()
    for name in """N/A, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
    fire hydrant, N/A, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra,
    giraffe, N/A, backpack, umbrella, N/A, N/A, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite,
    baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, N/A, wine glass, cup, fork, knife,
    spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
    potted plant, bed, N/A, dining table, N/A, N/A, toilet, N/A, tv, laptop, mouse, remote, keyboard, cell phone,
    microwave, oven, toaster, sink, refrigerator, N/A, book, clock, vase, scissors, teddy bear, hair drier,
    toothbrush""".split(",")  # noqa: SIM905
)
COCO_80 = tuple(name for name in COCO_91 if name != UNUSED)


def carried(about: Mapping[str, str]) -> tuple[str, ...]:
    """The names in a model's metadata: the text of a list, or of a dict by label. Empty if it has none."""
    try:
        names = ast.literal_eval(about.get("names", "[]"))
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        by_label = {int(label): str(name) for label, name in pairs if int(label) < MAX_CLASSES}
    except (ValueError, SyntaxError, TypeError):
        return ()
    return tuple(by_label.get(label, UNUSED) for label in range(max(by_label, default=-1) + 1))


def assumed(count: int | None) -> tuple[str, ...]:
    """The names of a model that has so many classes and does not name them."""
    if count in (None, len(COCO_80)):
        return COCO_80
    return COCO_91 if count == len(COCO_91) else tuple(f"class{label}" for label in range(count or 0))
