"""Photos, through Pillow."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from foveate.boxes import Array
from foveate.errors import SourceError, UsageError
from foveate.sources.info import TOO_LARGE, SourceInfo, check_size

_EQUIRECT = re.compile(rb"ProjectionType\W+equirectangular")  # GPano's, as an attribute or an element.


def read_rgb(path: str | Path) -> Array:
    """A photo as upright uint8 RGB, without its alpha. Raises UsageError if it can't be read."""
    with _opened(path) as image:
        image.load()
        image.getexif()
        image.info.clear()  # Or Pillow would write the turned photo's tags anew, and fail on an odd one.
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
            return np.dstack([(np.asarray(image) >> 8).clip(0, 255).astype(np.uint8)] * 3)
        if image.mode == "F":
            raise SourceError("its pixels are floating-point numbers, of no known range: save it with 8 or 16 bits")
        return np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))


def photo_info(path: Path) -> SourceInfo:
    with _opened(path) as image:
        width, height = image.size
        # Pillow gives a TIFF's size already turned.
        if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        # A phone's partial panorama has the same tag, but does not wrap around.
        sphere = abs(width - 2 * height) <= 2 and _EQUIRECT.search(image.info.get("xmp", b""))
        codec = (image.format or "").lower().replace("mpo", "jpeg")
        return SourceInfo(False, True, (width, height), None, 1.0, 1, codec, "equirect" if sphere else "flat")


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        # Pillow warns from 89 megapixels, which drones exceed, and of damaged EXIF, which it skips.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise UsageError(f"{path}: {TOO_LARGE}: scale them down") from None
    except UnidentifiedImageError:
        raise UsageError(f"{path}: it is not a photo that can be read: use JPEG, PNG, TIFF, WebP or BMP") from None
    except SourceError as error:
        raise UsageError(f"{path}: {error}") from None
    except (OSError, ValueError, SyntaxError, TypeError) as error:  # Pillow raises each for a damaged file.
        raise UsageError(f"{path}: the photo can't be read: {getattr(error, 'strerror', None) or error}") from None
