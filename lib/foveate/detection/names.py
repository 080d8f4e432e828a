"""Class names: COCO's, and those that a model carries with it."""

# COCO's ids run to 90 with gaps, marked "-". DETR keeps the gaps; the other families close them.
COCO_91 = tuple(
    name.strip()
    for name in """-, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
    -, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, -, backpack,
    umbrella, -, -, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
    skateboard, surfboard, tennis racket, bottle, -, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
    orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, -, dining table, -, -,
    toilet, -, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, -, book,
    clock, vase, scissors, teddy bear, hair drier, toothbrush""".split(",")  # noqa: SIM905
)
UNUSED = "-"
COCO_80 = tuple(name for name in COCO_91 if name != UNUSED)
