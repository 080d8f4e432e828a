import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foveate.attention.bids import GRANT, Crops
from foveate.boxes import Boxes, areas, around, sides
from foveate.optics.canvas import detect_crops
from foveate.optics.packing import merge
from foveate.optics.tiles import tiles


@given(st.integers(0, 2**32))
def test_merged_looks_hold_their_parts_at_no_coarser_scale_and_cost_no_more(seed):
    rng = np.random.default_rng(seed)
    parts, scales = around(rng.uniform(0, 600, (40, 2)), rng.uniform(30, 200, (40, 2))), rng.uniform(0.4, 1, 40)
    xyxy, scale = parts.copy(), scales.copy()
    holder = merge(xyxy, scale, 416.0, 416.0)
    kept = np.unique(holder)
    assert (xyxy[holder, :2] <= parts[:, :2]).all() and (xyxy[holder, 2:] >= parts[:, 2:]).all()
    assert (scale[holder] >= scales).all() and (sides(xyxy[kept]) * scale[kept, None] <= 416).all()
    assert len(kept) < 40 and areas(xyxy[kept]) @ scale[kept] ** 2 <= areas(parts) @ scales**2


@given(st.integers(1, 5000), st.integers(1, 5000), st.floats(100, 2000))
def test_tiles_cover_the_frame(width, height, side):
    xyxy = np.array(tiles((width, height), (side, side)))
    for axis, length in enumerate((width, height)):
        starts, ends = np.unique(xyxy[:, axis]), np.unique(xyxy[:, axis + 2])
        assert starts[0] == 0 and np.isclose(ends[-1], length)
        assert (ends[:-1] - starts[1:] > 0.199 * side).all()


def test_a_detection_goes_to_its_look_and_one_that_spans_two_looks_to_neither():
    grants = np.array([(3, 7, 0, (0, 0), (50, 40), 0.5), (4, 1, 0, (56, 8), (30, 60), 0.5)], GRANT)
    pixels = np.repeat(np.uint8([10, 20]), [50 * 40 * 3, 30 * 60 * 3])

    def detect(canvases):
        assert canvases[0, [0, 8, 99], [49, 56, 99], 0].tolist() == [10, 20, 114]
        return [Boxes(np.float32([[60, 10, 80, 50], [30, 10, 76, 30]]), np.float32([0.9, 0.8]), np.array([2, 2]))]

    (found,) = detect_crops([Crops(grants, pixels)], (100, 100), 114, detect)
    assert (found["camera"], found["look"], found["xyxy"].tolist()) == (4, 1, [4, 2, 24, 42])
