import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.errors import UsageError
from foveate.optics.foveation import Foveation, axis_indexes, foveate, log_indexes

sides = st.integers(1, 4000)
points = st.lists(st.tuples(st.floats(-100, 4100), st.floats(-100, 4100)), min_size=1, max_size=4)
shares = st.tuples(*[st.floats(0, 1)] * 4).map(lambda s: np.sort(np.reshape(s, (2, 2)), axis=0).reshape(1, 4))


def test_the_worked_example_of_the_thesis_holds():
    assert log_indexes(10, 30).tolist() == [1, 2, 3, 4, 5, 8, 11, 15, 21, 30]
    assert (axis_indexes(30, [0], 10) + 1).tolist() == [1, 2, 3, 4, 5, 8, 11, 15, 21, 30]


@given(st.integers(1, 400), st.integers(0, 3000))
def test_bisection_gives_what_the_loop_of_the_thesis_gives(count, more):
    numbers = count
    while len(expected := np.unique(np.rint(np.geomspace(1, count + more, numbers)))) < count:
        numbers += 1
    assert log_indexes(count, count + more).tolist() == expected.tolist()


def test_every_small_axis_gets_exactly_its_count_of_distinct_indexes():
    for length in range(1, 20):
        for count in range(1, length + 1):
            for fovea in range(length):
                for foveas in ([fovea], [fovea, 3, 4, 15]):
                    indexes = axis_indexes(length, foveas, count).tolist()
                    assert len(indexes) == count and fovea in indexes
                    assert indexes == sorted(set(indexes) & set(range(length)))


@given(sides, sides, points, st.integers(4, 500))
def test_the_sampling_is_exact_ordered_and_holds_each_fovea(width, height, foveas, size):
    foveation = Foveation.at(foveas, (width, height), size)
    for indexes, length, wanted in zip(
        (foveation.columns, foveation.rows), (width, height), np.transpose(foveas), strict=True
    ):
        assert len(indexes) == size and indexes[0] >= 0 and indexes[-1] < length
        assert (np.diff(indexes) >= (size <= length)).all()
        assert np.isin(wanted.astype(int).clip(0, length - 1), indexes).all()


@given(sides, sides, points, st.integers(1, 500), shares)
def test_boxes_come_back_where_they_were(width, height, foveas, size, share):
    foveation = Foveation.at(foveas, (width, height), size)
    xyxy = share * (width, height, width, height)
    np.testing.assert_allclose(foveation.to_source(foveation.to_view(xyxy)), xyxy, atol=1e-6)
    np.testing.assert_allclose(foveation.to_view(foveation.to_source(share * size)), share * size, atol=1e-6)
    assert 0 <= foveation.in_fovea(xyxy)[0] <= 1 + 1e-6


@given(points, st.integers(32, 416), shares)
def test_a_mapped_box_frames_what_was_painted_in_it(foveas, size, share):
    x0, y0, x1, y1 = xyxy = (share[0] * (640, 480, 640, 480)).astype(int)
    image = np.zeros((480, 640), np.uint8)
    image[y0:y1, x0:x1] = 1
    picture, foveation = foveate(image, np.divide(foveas, 7), size)
    if picture.any():
        ys, xs = np.nonzero(picture)
        np.testing.assert_allclose(foveation.to_view(xyxy), (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), atol=1)


def test_the_fovea_is_an_exact_and_symmetric_copy_even_near_the_edge():
    image = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    picture, foveation = foveate(image, (150, 900), 416)
    box = np.array([100, 850, 200, 950])
    x0, y0, x1, y1 = foveation.to_view(box).astype(int)
    np.testing.assert_array_equal(picture[y0:y1, x0:x1], image[850:950, 100:200])
    assert foveation.in_fovea(np.array([box, [1500, 100, 1600, 200]])).tolist() == [1, 0]


def test_two_by_one_shares_the_first_row_and_keeps_both_columns():
    both = Foveation.at([(100, 100), (700, 400)], (848, 480), 224, same_row=True)
    np.testing.assert_array_equal(both.rows, Foveation.at((100, 100), (848, 480), 224).rows)
    assert both.in_fovea(np.array([[90, 90, 110, 110], [690, 90, 710, 110], [690, 390, 710, 410]])).tolist() == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("shape", [(50, 70), (50, 70, 1), (50, 70, 4), (1, 1, 3), (2, 40000, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_any_size_channels_and_depth_are_kept(shape, dtype):
    image = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    picture, foveation = foveate(image, (20, 30), 32)
    assert picture.dtype == dtype
    np.testing.assert_array_equal(picture, image[foveation.rows][:, foveation.columns])


def test_a_target_larger_than_the_image_enlarges_it_evenly():
    image = np.arange(16, dtype=np.uint8).reshape(4, 4)
    picture, foveation = foveate(image, (0, 0), 8)
    np.testing.assert_array_equal(picture, image.repeat(2, 0).repeat(2, 1))
    assert foveation.to_source(np.array([2, 2, 8, 6])).tolist() == [1, 1, 4, 3]


@pytest.mark.parametrize(("fovea", "size"), [((np.nan, 1), 8), ((np.inf, 1), 8), ([], 8), ((1, 2, 3), 8), ((1, 1), 0)])
def test_a_senseless_fovea_or_size_is_refused(fovea, size):
    with pytest.raises(UsageError):
        foveate(np.zeros((20, 20), np.uint8), fovea, size)


def test_any_count_of_channels_is_kept_and_what_is_no_array_is_refused():
    cube = np.random.default_rng(0).integers(0, 256, (30, 40, 200), np.uint8)
    picture, foveation = foveate(cube, (5, 5), 32 / 2)
    np.testing.assert_array_equal(picture[..., :3], foveation.sample(cube[..., :3]))
    assert picture.shape == (16, 16, 200) and foveation.in_fovea([5, 5, 6, 6]) == 1
    with pytest.raises(UsageError, match="read_rgb"):
        foveate("a.jpg", (5, 5), 16)
