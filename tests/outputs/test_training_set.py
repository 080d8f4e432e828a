import json

import numpy as np
import pytest
from PIL import Image

from foveate.errors import UsageError
from foveate.outputs.training_set import export_foveated, read_coco

BOXES = {1: [30, 40, 20, 24], 2: [200, 100, 60, 80]}


@pytest.fixture
def coco(tmp_path):
    """One photo, whose objects are painted in channel `category_id`."""
    rgb = np.zeros((240, 320, 3), np.uint8)
    for category, (x, y, width, height) in BOXES.items():
        rgb[y : y + height, x : x + width, category] = 255
    Image.fromarray(rgb).save(tmp_path / "a.png")
    objects = [{"image_id": 5, "category_id": category, "bbox": box} for category, box in BOXES.items()]
    return {
        "images": [{"id": 5, "file_name": "a.png", "width": 320, "height": 240}],
        "annotations": [*objects, objects[1] | {"iscrowd": 1}],
        "categories": [{"id": 1, "name": "grün"}, {"id": 2, "name": "blue"}],
    }


def export(coco, folder, encoding="utf-8"):
    (folder / "in.json").write_text(json.dumps(coco, ensure_ascii=False), encoding)
    return export_foveated(folder / "in.json", folder, folder / "out", 96)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_object_gets_a_picture_in_which_every_box_fits(coco, tmp_path, encoding):
    assert export(coco, tmp_path, encoding) == 2
    made = read_coco(tmp_path / "out/instances.json")
    assert made.categories == coco["categories"]
    for image, objects in made.objects_by_image():
        rgb = np.array(Image.open(tmp_path / "out/images" / image.file_name))
        assert rgb.shape == (96, 96, 3) and len(objects) == 3
        for each in objects:
            ys, xs = np.nonzero(rgb[..., each.category_id])
            assert each.bbox == pytest.approx((xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1), abs=1)
    annotations = json.loads((tmp_path / "out/instances.json").read_text())["annotations"]
    foveal = [each for each in annotations if each["in_fovea"]]
    assert [(each["image_id"], each["category_id"]) for each in foveal] == [(1, 1), (2, 2)]
    assert foveal[0]["bbox"][2:] == [20, 24]


def test_an_earlier_export_is_not_overwritten(coco, tmp_path):
    export(coco, tmp_path)
    with pytest.raises(UsageError, match="already holds"):
        export(coco, tmp_path)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("images", {"file_name": "b.png"}, "b.png, which is not in"),
        ("images", {"width": 240, "height": 320}, "320×240 when upright"),
        ("annotations", {"bbox": [1, 2, 3]}, r"annotations\.0\.bbox"),
        ("annotations", {"image_id": 6}, "image_id 6"),
    ],
)
def test_faulty_labels_are_named(coco, tmp_path, part, change, message):
    coco[part][0] |= change
    with pytest.raises(UsageError, match=message):
        export(coco, tmp_path)
