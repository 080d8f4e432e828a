"""Photos, through Pillow."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from foveate.boxes import Array
from foveate.errors import SourceError, UsageError
from foveate.sources.info import TOO_LARGE, SourceInfo, check_size, used_bits

register_heif_opener()

MAX_PAGES = 10_000
_EQUIRECT = re.compile(rb"ProjectionType\W+equirectangular")  # GPano's, as an attribute or an element.
_ANIMATED = ("WEBP", "PNG", "AVIF", "GIF")
_USUAL_FRAME_MS = 100
"""How long browsers show a frame that states no duration."""
_TAG_KEYS = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, EOFError, RuntimeError, LookupError)
"""What Pillow raises for a damaged file."""
_PREVIEW_OR_MASK = 0b101
"""Bits of a TIFF page's NewSubfileType."""


def read_rgb(path: str | Path) -> Array:
    """A photo as upright uint8 RGB, without its alpha. Raises UsageError if it can't be read."""
    with _opened(path) as image:
        return _rgb(image, path)


def read_small(path: Path, side_px: int) -> Array:
    """As `read_rgb`, shrunk to this longer side. A JPEG is decoded at a fraction of its size, which is far quicker."""
    with _opened(path) as image:
        scale = min(side_px / max(image.size), 1)
        image.draft("RGB", (round(scale * image.width), round(scale * image.height)))
        rgb = _rgb(image, path)
    scale = min(side_px / max(rgb.shape), 1)
    return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def read_pages(path: Path) -> Iterator[tuple[Array, float | None]]:
    """Each picture of a photo's file as `read_rgb` gives it, and in an animation for how many seconds it is shown."""
    with _opened(path) as image:
        pages = _pages(image)
        animated = len(pages) > 1 and image.format in _ANIMATED
        for page in pages:
            if len(pages) > 1:
                image.seek(page)
                check_size(*image.size)
            if animated:
                image.load()
            shown_s = (image.info.get("duration") or _USUAL_FRAME_MS) / 1000 if animated else None
            yield _rgb(image, path, alone=len(pages) == 1), shown_s


def _pages(image: Image.Image) -> list[int]:
    """A JPEG's further pictures are previews and depth maps, and so are some pages of a TIFF."""
    first, count = image.tell(), 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count > MAX_PAGES:
        raise SourceError(f"it holds over the limit of {MAX_PAGES:,} pictures: save it as a video")
    if count == 1 or image.format != "TIFF":
        return list(range(count)) if count > 1 else [first]
    pages = []
    for page in range(count):
        image.seek(page)
        if not page or not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK:
            pages.append(page)
    image.seek(first)
    return pages


def _rgb(image: Image.Image, path: str | Path, alone: bool = True) -> Array:
    kind, page = image.format, image.tell()
    with warnings.catch_warnings(action="ignore"):
        image.load()
        image = image if alone else image.copy()
        image.getexif()
        for key in _TAG_KEYS:  # Or Pillow would write the turned photo's tags anew, and fail on an odd one.
            image.info.pop(key, None)
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        return np.dstack([_eight_bits(np.asarray(image).clip(0, 65535))] * 3)
    if image.mode == "F":
        raise SourceError("its pixels are floating-point numbers, of no known range: save it with 8 or 16 bits")
    rgb = np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))
    if kind in ("PNG", "TIFF", "PPM") and rgb.max() < 64:  # Of 16-bit colour, Pillow keeps only the high bytes.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        read, deep = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
        if read and deep[0].dtype == np.uint16 and deep[0].shape == rgb.shape:
            return cv2.cvtColor(_eight_bits(deep[0]), cv2.COLOR_BGR2RGB)
    return rgb


def _eight_bits(deep: Array) -> Array:
    return (deep >> used_bits(int(deep.max())) - 8).astype(np.uint8)


def photo_info(path: Path) -> SourceInfo:
    """What a photo's header says. Raises UsageError if it can't be read."""
    with warnings.catch_warnings(action="ignore"), _opened(path) as image:
        width, height = image.size
        # Pillow gives a TIFF's size already turned.
        if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        # A phone's partial panorama has the same tag, but does not wrap around.
        sphere = abs(width - 2 * height) <= 2 and _EQUIRECT.search(image.info.get("xmp", b""))
        codec = (image.format or "").lower().replace("mpo", "jpeg")
        frames, fps = len(_pages(image)), None
        if frames > 1 and image.format in _ANIMATED:
            image.load()
            fps = 1000 / (image.info.get("duration") or _USUAL_FRAME_MS)
        lens: Literal["flat", "equirect"] = "equirect" if sphere else "flat"
        return SourceInfo(False, not fps, (width, height), fps, frames / (fps or 1), frames, codec, lens)


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        # Pillow warns from 89 megapixels, which drones exceed, and of damaged EXIF, which it skips.
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
        with image:
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise UsageError(f"{path}: {TOO_LARGE}: scale them down") from None
    except UnidentifiedImageError:
        raise UsageError(
            f"{path}: it is not a photo that can be read: use JPEG, HEIC, PNG, TIFF, WebP or BMP"
        ) from None
    except SourceError as error:
        raise UsageError(f"{path}: {error}") from None
    except _DAMAGE as error:
        why = getattr(error, "strerror", None) or str(error).strip()
        raise UsageError(f"{path}: the photo can't be read: {why}") from None
