"""Shapes of ground, and elevation models of them."""

import numpy as np
import rasterio
from rasterio.warp import transform

from tests.geo.world import HOME

BASE_M = 800


def slope(east, north):
    """It falls by 15° towards the north-east."""
    return BASE_M - np.tan(np.radians(15)) * (0.6 * east + 0.8 * north)


def hills(east, north):
    return BASE_M + 25 * np.sin(east / 70) * np.sin(north / 90)


def ridge(east, north):
    """A wall of rock 30 m high, 100 m to the north."""
    return BASE_M + np.clip(30 - abs(north - 100) * 2, 0, None) + 0 * east


def elevation_model(path, ground, home=HOME, crs="EPSG:32756", pixel=8, per_metre=1, units=None, dtype="float32"):
    """A GeoTIFF of 200 × 200 pixels around home."""
    (x,), (y,) = transform("EPSG:4326", crs, home[1:], home[:1])
    affine = rasterio.Affine(pixel, 0, x - 100 * pixel, 0, -pixel, y + 100 * pixel)
    rows, columns = np.indices((200, 200)).reshape(2, -1) + 0.5
    local = f"+proj=ortho +lat_0={home[0]} +lon_0={home[1]} +datum=WGS84"
    east, north = np.array(transform(crs, local, x + (columns - 100) * pixel, y + (100 - rows) * pixel))
    with rasterio.open(path, "w", "GTiff", 200, 200, 1, crs, affine, dtype) as file:
        file.write((ground(east, north) * per_metre).reshape(1, 200, 200).astype(dtype))
        file.units = [units] if units else file.units
    return path
