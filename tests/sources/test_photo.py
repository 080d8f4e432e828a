import numpy as np
import pytest
from PIL import ExifTags, Image

from foveate.errors import UsageError
from foveate.settings import Camera
from foveate.sources.open import read_frames
from foveate.sources.photo import photo_info, read_rgb

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    ("name", "image", "twin"),
    [
        ("alpha.png", Image.fromarray(np.dstack([RGB, GREY])), RGB),
        ("palette.png", Image.fromarray(RGB).quantize(), RGB),
        ("cmyk.jpg", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("grey.jpg", Image.fromarray(GREY), np.dstack([GREY] * 3)),
        *[
            (f"deep.{suffix}", Image.fromarray(GREY.astype(np.uint16) * 257), np.dstack([GREY] * 3))
            for suffix in ("png", "tif", "pgm")
        ],
    ],
)
def test_any_kind_of_pixel_gives_its_plain_twin(tmp_path, name, image, twin):
    image.save(tmp_path / name)
    rgb = read_rgb(tmp_path / name)
    assert rgb.dtype == np.uint8
    assert np.abs(rgb.astype(int) - twin).max() <= 2


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
def test_a_photo_is_turned_upright(tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, subsampling=0)
    assert np.abs(read_rgb(path).astype(int) - RGB).max() <= 3
    assert photo_info(path).size == (96, 64)


@pytest.mark.parametrize(("size", "lens"), [((128, 64), "equirect"), ((256, 64), "flat")])
def test_only_a_whole_panorama_is_equirect(tmp_path, size, lens):
    Image.new("RGB", size).save(tmp_path / "a.jpg", xmp=b'<rdf:Description GPano:ProjectionType="equirectangular"/>')
    assert photo_info(tmp_path / "a.jpg").lens == lens


def test_each_photo_of_a_card_has_its_own_lens(tmp_path):
    Image.new("RGB", (128, 64)).save(tmp_path / "a.jpg", xmp=b'<x GPano:ProjectionType="equirectangular"/>')
    Image.new("RGB", (128, 64)).save(tmp_path / "b.jpg")
    assert [frame.lens for frame in read_frames(Camera(source=str(tmp_path)))] == ["equirect", "flat"]


@pytest.mark.parametrize("size", ["13000 13000", "60000 60000", "40000 10"])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, size):
    (tmp_path / "a.pgm").write_text(f"P5 {size} 255 ")
    with pytest.raises(UsageError, match="over the limit of 150 megapixels"):
        read_rgb(tmp_path / "a.pgm")


def test_a_cut_off_photo_is_refused_by_name(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UsageError, match=r"cut\.jpg: the photo can't be read"):
        read_rgb(path)
