import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.boxes import iou
from foveate.detection.format import by_class
from foveate.detection.formats import FORMATS
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.errors import UsageError
from tests.detection.exports import LAYOUTS, OBJECTS, SIZE, cell_count, export, with_objectness, write

COLOUR = (255, 102, 0)
UNIT_RGB = [1, 0.4, 0]
PLANE_MEANS = {
    "yolox": [0, 102, 255],
    "yolox-decoded": [0, 102, 255],
    "detr": [(1 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, (0 - 0.406) / 0.225],
}
each_layout = pytest.mark.parametrize("layout", FORMATS)


def detect(model, count=1):
    detector = Detector(model, "cpu", 1)
    return detector.detect(np.full((count, *model.size[::-1], 3), COLOUR, np.uint8))


def assert_objects(found, layout, objects=OBJECTS):
    calibration = FORMATS[layout].calibration or ((0, 1), (0, 1))
    np.testing.assert_allclose(found.xyxy, objects[:, :4], atol=0.3)
    np.testing.assert_allclose(found.score, np.interp(objects[:, 4], *calibration), atol=0.01)
    assert found.label.tolist() == objects[:, 5].tolist()
    assert (found.xyxy.dtype, found.score.dtype, found.label.dtype) == (np.float32, np.float32, np.int64)


@each_layout
@pytest.mark.parametrize("options", [{}, {"batch": None}, {"batch": 2}, {"half": True}, {"classes": 3}], ids=str)
def test_a_layout_is_known_and_read_for_any_number_of_pictures(tmp_path, layout, options):
    model = load_model(export(tmp_path, layout, **options))
    assert (model.format, model.size) == (layout, SIZE)
    assert detect(model, 0) == []
    answers = detect(model, 3)
    assert len(answers) == 3
    for found in answers:
        assert_objects(found, layout)


@each_layout
@pytest.mark.parametrize("classes", [1, 2])
def test_few_classes_do_not_make_one_layout_look_like_another(tmp_path, layout, classes):
    model = load_model(export(tmp_path, layout, OBJECTS[:1], classes=classes))
    assert model.format == layout
    assert_objects(detect(model)[0], layout, OBJECTS[:1])


@each_layout
def test_a_model_gets_the_colours_that_it_was_trained_on(tmp_path, layout):
    model = load_model(export(tmp_path, layout))
    export(tmp_path, layout, expects=PLANE_MEANS.get(layout, UNIT_RGB))
    assert_objects(detect(model)[0], layout)


def test_a_box_comes_back_for_each_class_that_it_may_be():
    found = by_class(np.array([[20.0, 20, 10, 10], [50, 50, 4, 4]]), np.array([[0.4, 0.01, 0.5], [0.02, 0, 0]]))
    assert (found.label.tolist(), found.score.tolist()) == ([0, 2], [0.4, 0.5])
    assert found.xyxy.tolist() == [[15, 15, 25, 25]] * 2


@pytest.mark.parametrize(("about", "size"), [({}, (640, 640)), ({"imgsz": "[64, 96]"}, (96, 64))])
def test_a_free_size_comes_from_the_metadata_or_is_640(tmp_path, about, size):
    model = load_model(export(tmp_path, "yolov8", size=size, batch=None, free_size=True, about=about))
    assert model.size == size
    assert_objects(detect(model)[0], "yolov8")


def test_detr_is_given_a_full_pixel_mask(tmp_path):
    assert_objects(detect(load_model(export(tmp_path, "detr", mask=True)))[0], "detr")


def test_the_makers_name_for_detr_logits_is_read(tmp_path):
    outputs = LAYOUTS["detr"](OBJECTS, SIZE, 80)
    outputs["pred_logits"] = outputs.pop("logits")
    assert_objects(detect(load_model(write(tmp_path, outputs)))[0], "detr")


def test_a_duplicate_goes_but_another_class_in_its_place_stays(tmp_path):
    objects = np.float32([[-90, -90, 10, 10, 0.9, 1], [0, 0, 100, 100, 0.8, 0], [1, 1, 101, 101, 0.7, 0]])
    objects = np.vstack([objects, np.float32([0, 0, 100, 100, 0.6, 2])])
    assert_objects(detect(load_model(export(tmp_path, "yolov8", objects)))[0], "yolov8", objects[[0, 1, 3]])


def test_faint_empty_and_endless_boxes_are_dropped(tmp_path):
    junk = np.float32(
        [[5, 5, 9, 9, 0.04, 0], [5, 5, 5, 9, 0.8, 0], [5, 5, np.inf, 9, 0.8, 0], [5, np.nan, 9, 9, 0.8, 0]]
    )
    model = load_model(export(tmp_path, "end-to-end", np.vstack([junk, OBJECTS[::-1]])))
    assert_objects(detect(model)[0], "end-to-end")


def test_a_crowd_keeps_its_best_300(tmp_path):
    corners = np.mgrid[:20, :20].reshape(2, -1).T * 10
    objects = np.column_stack([corners, corners + 8, np.linspace(0.1, 0.9, 400), np.zeros(400)])
    model = load_model(export(tmp_path, "yolov8", objects, size=(224, 224)))
    assert_objects(detect(model)[0], "yolov8", objects[:99:-1])


@given(st.integers(0, 2**32))
def test_every_strong_box_is_kept_or_covered_by_a_better_one_of_its_class(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-40, 40, (30, 2))
    rest = corners + rng.uniform(20, 50, (30, 2)), rng.uniform(0.06, 1, 30), rng.integers(3, size=30)
    objects = np.column_stack([corners, *rest])
    [found] = detect(load_model(export(tmp_path_factory.getbasetemp() / "crowd", "yolov8", objects, classes=3)))
    rivals = (objects[:, 5:] == found.label) & (objects[:, 4:5] <= found.score + 1e-6)
    assert (iou(objects[:, :4], found.xyxy) * rivals > 0.499).any(1).all()
    assert (np.triu(iou(found.xyxy, found.xyxy) * (found.label[:, None] == found.label), 1) < 0.501).all()
    assert (np.diff(found.score) <= 0).all()


def yolov6():
    table = with_objectness(OBJECTS, cell_count(SIZE), 80)
    table[:, 4] = 1
    return table


@pytest.mark.parametrize(
    ("outputs", "shown"),
    [
        ({"classes": np.ones(1000)}, "classes [1, 1000]"),
        ({"mask": np.full((64, 96), 0.5)}, "mask [1, 64, 96]"),
        ({"output0": np.ones((116, 126)), "output1": np.ones((32, 16, 24))}, "output1 [1, 32, 16, 24]"),
        ({"logits": np.ones(5), "pred_boxes": np.ones(4)}, "logits [1, 5]"),
        ({"outputs": yolov6()}, "outputs [1, 126, 85]"),
    ],
)
def test_an_unknown_layout_is_refused_with_its_shapes(tmp_path, outputs, shown):
    with pytest.raises(UsageError, match="does not know") as refusal:
        load_model(write(tmp_path, outputs))
    assert "images float [1, 3, 64, 96]" in str(refusal.value)
    assert shown in str(refusal.value)


def test_relatives_of_detr_that_take_other_colours_are_refused(tmp_path):
    with pytest.raises(UsageError, match="does not know"):
        load_model(export(tmp_path, "rt-detr-logits", mask=True))
    (tmp_path / "config.json").write_text('{"model_type": "rf_detr"}')
    with pytest.raises(UsageError, match="does not know"):
        load_model(export(tmp_path, "rt-detr-logits"))
