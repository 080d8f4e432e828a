"""Reads a GeoTIFF elevation model, a few kilometres at a time, as a north-up grid in metres."""

import functools
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.pose import offset_m

REACH_M, LATTICE_DEG = 3000.0, 0.01
"""A patch reaches this far each way from its centre, which is rounded to this many degrees for caching."""
CELL_M = 3.0, 15.0
"""The least and the greatest side of a patch's cells."""
ELEVATIONS_M = -500, 9000
"""Other values mark missing data, whether or not the file says so."""
_METRES_PER_UNIT = dict.fromkeys(("m", "metre", "meter", "metres", "meters"), 1.0) | dict.fromkeys(
    ("ft", "foot", "feet", "us-ft", "ftus", "us survey foot"), 0.3048
)


@dataclass(frozen=True, slots=True)
class Patch:
    """The ground around a place."""

    lat: float
    lon: float
    elevations_m: Array
    """A square of float32, with north at the top, and NaN where the model has no data."""
    cell_m: float
    steepest: float
    """The greatest rise of the ground for each metre across it."""
    range_m: tuple[float, float]
    """The lowest and the highest elevation."""
    error_m: float
    """How far the real ground may be above or below the model."""
    above_ellipsoid: bool
    """Whether the file says that its elevations are above the ellipsoid. Otherwise they are above the sea."""

    def cell_of(self, lat: float, lon: float) -> tuple[float, float]:
        """The fractional column and row of a place."""
        east_m, north_m = offset_m(self.lat, self.lon, lat, lon)
        middle = (len(self.elevations_m) - 1) / 2
        return middle + float(east_m) / self.cell_m, middle - float(north_m) / self.cell_m

    def elevation_m(self, lat: float, lon: float) -> float | None:
        """The ground's elevation at a place in the patch, or None where the model has no data."""
        (column, right), (row, down) = (divmod(value, 1) for value in self.cell_of(lat, lon))
        corners = self.elevations_m[int(row) : int(row) + 2, int(column) : int(column) + 2]
        elevation_m = float(np.array([1 - down, down]) @ corners @ np.array([1 - right, right]))
        return None if math.isnan(elevation_m) else elevation_m


def check_model(path: Path) -> None:
    """Raises UsageError unless the file is an elevation model that can be read."""
    with _opened(path):
        pass


def patch_around(path: Path, lat: float, lon: float) -> Patch:
    """The part of the model around a place. Raises UsageError if the file can't be read."""
    return _patch(path, round(lat / LATTICE_DEG) * LATTICE_DEG, round(lon / LATTICE_DEG) * LATTICE_DEG)


@functools.lru_cache(16)
def _patch(path: Path, lat: float, lon: float) -> Patch:
    with _opened(path) as (file, metres_per_unit):
        from rasterio import Affine, band
        from rasterio.warp import Resampling, reproject

        pixel_m = math.hypot(file.transform.b, file.transform.e) * (
            111_000 if file.crs.is_geographic else file.crs.linear_units_factor[1]
        )
        cell_m = min(max(pixel_m / 2, CELL_M[0]), CELL_M[1])
        side = 2 * math.ceil(REACH_M / cell_m)

        def resampled(how: Resampling, missing: float | None) -> Array:
            values = np.full((side, side), np.nan)
            reproject(
                band(file, 1),
                values,
                dst_transform=Affine(cell_m, 0, -side * cell_m / 2, 0, -cell_m, side * cell_m / 2),
                dst_crs=f"+proj=aeqd +lat_0={lat} +lon_0={lon} +datum=WGS84 +units=m",
                src_nodata=missing,
                dst_nodata=np.nan,
                resampling=how,
            )
            return values

        def metres(values: Array) -> Array:
            return (values * file.scales[0] + file.offsets[0]) * metres_per_unit

        def marks(missing: float | None) -> tuple[Array, Array]:
            """Each cell's most extreme value, and whether that is no elevation."""
            low, high = resampled(Resampling.min, missing), resampled(Resampling.max, missing)
            too_low = metres(low) <= ELEVATIONS_M[0]
            return np.where(too_low, low, high), too_low | (metres(high) >= ELEVATIONS_M[1])

        # A mark for missing data is often left undeclared, and must not be blended into the ground beside it.
        values, marked = marks(missing := file.nodata)
        if missing is None and marked.any():
            _, marked = marks(missing := float(values[marked][0]))
        grid = metres(resampled(Resampling.bilinear, missing)).astype(np.float32)
        reach = (
            2 * math.ceil(pixel_m / cell_m) + 1
        )  # Only one mark can be declared, so any other spoils its surroundings.
        grid[cv2.dilate(marked.view(np.uint8), np.ones((reach, reach), np.uint8)) > 0] = np.nan
        above_ellipsoid = "ellipsoidal height" in file.crs.to_wkt(version="WKT2_2019").lower()
    rises_m = (float(np.fmax.reduce(abs(np.diff(grid, axis=axis)), None, initial=0)) for axis in (0, 1))
    range_m = float(np.fmin.reduce(grid, None)), float(np.fmax.reduce(grid, None))
    return Patch(lat, lon, grid, cell_m, math.hypot(*rises_m) / cell_m, range_m, max(pixel_m / 6, 1), above_ellipsoid)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, float]]:
    """The open file, and the metres in a unit of its values."""
    try:
        import rasterio
    except ImportError:
        raise UsageError("`terrain` needs rasterio: install foveate with its extra, as foveate[terrain]") from None
    if not path.is_file():
        raise UsageError(f"terrain: there is no file at {path}: give a GeoTIFF elevation model")
    try:
        # Other drivers could follow a file's references to other machines.
        with warnings.catch_warnings(action="ignore"), rasterio.open(path, driver="GTiff") as file:
            if file.crs is None or not (file.crs.is_geographic or file.crs.is_projected):
                raise UsageError(
                    f"terrain: {path} does not say where on Earth it lies: export it as a GeoTIFF with a CRS"
                )
            if file.dtypes[0] == "uint8" or file.count > 2:  # A second band may be a mask.
                raise UsageError(
                    f"terrain: {path} is a picture, such as a map or a hillshade: give a file of elevations"
                )
            yield file, _metres_per_unit(file, path)
    except rasterio.errors.RasterioError:
        raise UsageError(f"terrain: {path} can't be read as a GeoTIFF: it is damaged, or of another format") from None


def _metres_per_unit(file: Any, path: Path) -> float:
    unit = (file.units[0] or "").strip().casefold()
    if unit in _METRES_PER_UNIT:
        return _METRES_PER_UNIT[unit]
    if not unit and (file.crs.is_geographic or file.crs.linear_units_factor[1] == 1):
        return 1.0
    raise UsageError(
        f"terrain: {path} does not say whether its elevations are in metres or feet: "
        "set that with `rio edit-info --units m` or `--units ft`"
    )
