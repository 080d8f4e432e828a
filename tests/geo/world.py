"""A world in metres east, north and up, worked out apart from the product's own geometry, and events seen in it."""

import numpy as np
from scipy.spatial.transform import Rotation

HOME, FIJI = (-33.9, 151.2), (-16.8, 180)


def ecef(lat, lon):
    lat, lon = np.radians([lat, lon])
    across = 6378137 / np.sqrt(1 - 0.00669438 * np.sin(lat) ** 2)
    return across * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), 0.99330562 * np.sin(lat)])


def metres(lat, lon, home=HOME):
    """East and north of home."""
    north, east = np.radians(home)
    axes = [
        [-np.sin(east), np.cos(east), 0],
        np.r_[-np.sin(north) * np.array([np.cos(east), np.sin(east)]), np.cos(north)],
    ]
    return axes @ (ecef(lat, lon) - ecef(*home))


def degrees(east, north, home=HOME):
    """Latitude and longitude."""
    place = np.array(home, float)
    for _ in range(5):
        place += (np.array([east, north]) - metres(*place, home))[::-1] / 111_200 / (1, np.cos(np.radians(home[0])))
    return float(place[0]), float((place[1] + 180) % 360 - 180)


def ring(x0, y0, x1, y1, home=HOME):
    """A rectangle as [lon, lat]."""
    return [list(degrees(x, y, home)[::-1]) for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0))]


def area_file(path, *rectangle, home=HOME):
    """A search area as Google Earth saves it."""
    corners = " ".join(f"{lon},{lat},0" for lon, lat in ring(*rectangle, home))
    outline = f"<outerBoundaryIs><LinearRing><coordinates>\n\t{corners} \n</coordinates></LinearRing></outerBoundaryIs>"
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark>'
        f"<name>Sector</name><Polygon><tessellate>1</tessellate>{outline}</Polygon></Placemark></Document></kml>"
    )
    return path


def lane(camera, east, from_north, to_north, width=40, step=10, examined=True, began=0, home=HOME, fault=None):
    """The lines of ground.jsonl of a drone that flies north and looks straight down, one line a second."""
    lines = []
    for n, north in enumerate(np.arange(from_north, to_north + 1, step)):
        view = ring(east - width / 2, north - step, east + width / 2, north + step, home)
        line = {"camera": camera, "time": float(began + n), "position": list(degrees(east, north, home)[::-1])}
        line |= {"seen": view, "examined": [view] * examined}
        lines.append(line | ({"unusable": {fault: [view]}} if fault else {}))
    return lines


def project(points, camera, yaw, pitch, roll, hfov, size):
    """The pixels at which a pinhole camera sees points."""
    east, north, up = (np.asarray(points, float) - camera).T
    body = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).inv()
    ahead, right, down = body.apply(np.column_stack([north, east, -up])).T
    focal = size[0] / 2 / np.tan(np.radians(hfov / 2))
    return np.column_stack([right, down]) * (focal / ahead)[:, None] + np.divide(size, 2)


def geo(east, north, error_m=7.0, basis="ground", home=HOME):
    lat, lon = degrees(east, north, home)
    return {"lat": lat, "lon": lon, "error_m": error_m, "basis": basis}


def track(camera, number, place, began=0.0, ended=3.0, **fields):
    """The start and end of a confirmed object, or with event="sighting" that one line."""
    own = {"camera": camera, "id": number, "class": "person", "score": 0.8, "frame": int(began * 10), "still": True}
    own |= {"box": [0, 0, 9, 9], "zones": [], **({"geo": place} if place else {}), **fields}
    end = {"event": "end", "time": ended, "duration": ended - began, **own}
    return [end] if "event" in fields else [{"event": "start", "time": began, "picture": "p.jpg", **own}, end]
