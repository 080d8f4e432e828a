import cv2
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


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "webp"])
def test_a_photo_is_turned_upright(tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, subsampling=0, lossless=True)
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


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "rgb.png", "rgb.tif", "rgb.ppm"])
def test_a_picture_of_few_bits_in_sixteen_is_not_dark(tmp_path, name, bits):
    twin = RGB if name.startswith("rgb") else np.dstack([GREY] * 3)
    cv2.imwrite(tmp_path / name, (RGB[..., ::-1] if twin is RGB else GREY).astype(np.uint16) << bits - 8)
    assert np.abs(read_rgb(tmp_path / name).astype(int) - twin).max() <= 1


def test_a_dark_picture_of_eight_bits_stays_dark(tmp_path):
    Image.fromarray(RGB // 8).save(tmp_path / "a.png")
    assert np.array_equal(read_rgb(tmp_path / "a.png"), RGB // 8)


def test_a_heic_is_read_upright_with_its_position(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (46.0, 30.0, 0.0), 3: "E", 4: (8.0, 15.0, 0.0)}
    Image.fromarray(np.rot90(RGB)).save(path := tmp_path / "a.HEIC", exif=exif.tobytes(), quality=95)
    (frame,) = read_frames(Camera(source=str(tmp_path)), warn=id)
    assert np.abs(frame.rgb().astype(int) - RGB)[8::16, 8::16].max() <= 6
    assert (frame.pose.lat, photo_info(path).size) == (46.5, (96, 64))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UsageError, match=r"a\.HEIC"):
        read_rgb(path)


@pytest.mark.parametrize(
    ("suffix", "times_s", "photo"),
    [("tif", [0, 1, 2], True), ("webp", [0, 0.04, 0.24], False), ("png", [0, 0.04, 0.24], False), ("mpo", [0], True)],
)
def test_every_page_and_every_frame_of_an_animation_is_read(tmp_path, suffix, times_s, photo):
    first, *rest = (Image.new("RGB", (32, 16), (grey,) * 3) for grey in (50, 100, 150))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[40, 200, 40])
    frames = list(read_frames(Camera(source=str(path))))
    assert [frame.time_s for frame in frames] == pytest.approx(times_s)
    assert [frame.luma.mean() for frame in frames] == pytest.approx([50, 100, 150][: len(frames)], abs=3)
    assert {frame.photo for frame in frames} == {photo} == {photo_info(path).photo}
    assert photo_info(path).frames == len(frames)


def test_a_tiffs_overview_is_no_page(tmp_path):
    small = Image.new("RGB", (8, 8))
    small.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    Image.fromarray(RGB).save(tmp_path / "a.tif", save_all=True, append_images=[small])
    assert [frame.size for frame in read_frames(Camera(source=str(tmp_path / "a.tif")))] == [(96, 64)]
