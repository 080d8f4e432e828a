"""Tells thermal footage from colour footage."""

import re
from functools import lru_cache
from pathlib import PurePath

_THERMAL = re.compile(r"_T$|(?i:\d_(T|THRM)(_|$))")


@lru_cache(4096)
def is_thermal(file_name: str) -> bool:
    """Whether DJI's name for a file says that it is from the thermal camera.

    >>> [is_thermal(name) for name in ("DJI_0001_T.JPG", "dji_20250301_0002_t_point3.jpg", "DJI_0001_W.MP4")]
    [True, True, False]
    """
    return bool(_THERMAL.search(PurePath(file_name).stem))
