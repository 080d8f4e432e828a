"""Class names: COCO's, and those that a model carries with it."""

import ast
import re
from collections.abc import Sequence
from typing import Any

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

_WATCHED = COCO_91[1:10] + COCO_91[16:26]
"""The classes that COCO groups as person, vehicle and animal."""
_SPELLINGS = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "pottedplant": "potted plant",
    "diningtable": "dining table",
    "tvmonitor": "tv",
    "hair dryer": "hair drier",
}
"""Other spellings of COCO's names, as in Darknet's coco.names and Hugging Face's RT-DETR."""
_FILLERS = {"n/a", "background", "street sign", "hat", "shoe", "eye glasses", "plate", "mirror", "window", "desk"}
_FILLERS |= {"door", "blender", "hair brush"}
"""What lists of COCO's names put in its gaps. No model has been trained on these."""


def plain(name: str) -> str:
    """A class name without what a comparison ignores: letter case, underscores and extra spaces."""
    return " ".join(name.casefold().replace("_", " ").split())


def default_labels(names: Sequence[str]) -> list[int]:
    """The labels to report when no classes are asked for: people, vehicles and animals of COCO's names, else all.

    >>> len(default_labels(COCO_91)), default_labels(["person", "kayak"])
    (19, [0, 1])
    """
    spelled = [_SPELLINGS.get(name, name) for name in map(plain, names)]
    if set(spelled) - _FILLERS == set(COCO_80):
        return [label for label, name in enumerate(spelled) if name in _WATCHED]
    return [label for label, name in enumerate(names) if name != UNUSED]


def literal(text: str) -> Any:
    """A value of a model's metadata, which exporters write with str(). None if it is no such value."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def carried(text: str) -> tuple[str, ...] | None:
    """The names in a model's metadata: the text of a list, or of a dict by label. None if it is neither."""
    names = literal(text)
    try:
        pairs = enumerate(names) if isinstance(names, list | tuple) else names.items()
        by_label = {int(str(label)): str(name) for label, name in pairs}
    except (AttributeError, ValueError):
        return None
    if not all(0 <= label < MAX_CLASSES for label in by_label):
        return None
    return tuple(by_label.get(label, UNUSED) for label in range(max(by_label, default=-1) + 1))


def typed(names: Sequence[str]) -> tuple[str, ...]:
    """A user's names, without the quotes, or the labels in front, that label files often have.

    >>> typed(["0: 'kayak'", "1: 'life raft'"]), typed(["20 km/h", "30 km/h"])
    (('kayak', 'life raft'), ('20 km/h', '30 km/h'))
    """
    labelled = [re.fullmatch(r"([0-9]+)[\s:,;]+(.+)", name) for name in names]
    if all(found and found[1] == str(label) for label, found in enumerate(labelled)):
        names = [found[2] for found in labelled if found]
    return tuple(re.sub(r"""^(["'])(.+)\1,?$""", r"\2", name) for name in names)


def assumed(count: int | None) -> tuple[str, ...]:
    """The names of a model that has so many classes and does not name them."""
    if count in (None, len(COCO_80)):
        return COCO_80
    return COCO_91 if count == len(COCO_91) else tuple(f"class{label}" for label in range(count or 0))
