import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from foveate.cli.saliency import saliency
from foveate.errors import UsageError
from foveate.saliency.maps import METHODS

GREY = cv2.circle(np.full((90, 140), 60, np.uint8), (100, 30), 6, 230, -1)


def written(path, method="vocus2"):
    saliency([path], method, path.parent / "maps")
    with Image.open(path.parent / "maps" / f"{path.stem}.png") as image:
        assert image.mode == "L"
        return np.array(image)


@pytest.mark.parametrize("method", METHODS)
def test_grey_deep_alpha_and_turned_photos_give_the_map_of_their_plain_twin(tmp_path, method):
    grey = Image.fromarray(GREY)
    grey.convert("RGB").save(tmp_path / "plain.png")
    grey.save(tmp_path / "grey.png")
    grey.convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    grey.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    plain = written(tmp_path / "plain.png", method)
    assert plain.shape == GREY.shape and plain[30, 100] > 150 and plain[75, 15] < 100
    for twin in ("grey", "alpha", "deep", "turned"):
        np.testing.assert_array_equal(written(tmp_path / f"{twin}.png", method), plain)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 50), (333, 257)])
def test_a_flat_photo_of_any_size_gives_a_black_map(tmp_path, method, size):
    Image.new("RGB", size, (201, 33, 97)).save(tmp_path / "flat.png")
    np.testing.assert_array_equal(written(tmp_path / "flat.png", method), np.zeros(size[::-1], np.uint8), strict=True)


def test_no_map_replaces_a_photo_or_another_map(tmp_path):
    for name in ("a.png", "a.jpg"):
        Image.fromarray(GREY).save(tmp_path / name)
    with pytest.raises(UsageError, match="would replace the photo"):
        saliency([tmp_path / "a.png"], "aim", tmp_path)
    with pytest.raises(UsageError, match="would replace the map"):
        saliency([tmp_path / "a.png", tmp_path / "a.jpg"], "aim", tmp_path / "maps")


def test_a_broken_photo_is_named_after_the_others_are_done(tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    Image.fromarray(GREY).save(tmp_path / "good.jpg")
    with pytest.raises(UsageError, match=r"broken\.jpg"):
        saliency([tmp_path / "broken.jpg", tmp_path / "good.jpg"], "VOCUS2", tmp_path / "maps")
    assert [path.name for path in (tmp_path / "maps").iterdir()] == ["good.png"]


def test_an_unknown_method_lists_the_known(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    with pytest.raises(UsageError, match="vocus2, aim, mr-aim"):
        written(tmp_path / "a.png", "itti")
