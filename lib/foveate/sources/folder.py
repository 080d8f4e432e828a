"""Which files of a folder or a memory card are footage, and their order."""

import os
import re
from collections.abc import Callable
from pathlib import Path

PHOTOS = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".bmp", ".pgm", ".ppm"}
VIDEOS = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".mxf", ".dav"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg"),
}
UNSUPPORTED = {".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".insv", ".insp", ".360"}
"""Footage in forms that would be misread: FFmpeg gives one tile of a HEIC, and Pillow the thumbnail of a raw."""

_SKIPPED_FOLDER = re.compile(r"[.$@].*|thm|thmbnl|thumbs?|thumbnails?|system volume information", re.IGNORECASE)
_SKIPPED_STEM = re.compile(r"\..*|lrv_.*|(.*[-_. ])?thumb(nail)?([-_. ].*)?", re.IGNORECASE)


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTOS


def footage(folder: Path, warn: Callable[[str], object]) -> list[Path]:
    """The photos and videos in and under a folder, in natural order: 2 comes before 10."""
    paths = []
    for parent, folders, names in os.walk(folder, onerror=lambda e: warn(f"{e.filename}: skipped: {e.strerror}")):
        if "frames.jsonl" in names and Path(parent) != folder:  # An earlier run's pictures are not footage.
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _SKIPPED_FOLDER.fullmatch(name)]
        paths += [path for name in names if not _SKIPPED_STEM.fullmatch((path := Path(parent, name)).stem)]
    found = [path for path in paths if path.suffix.lower() in PHOTOS or path.suffix.lower() in VIDEOS]
    twins = {path.with_suffix("") for path in found}
    if left := [path for path in paths if path.suffix.lower() in UNSUPPORTED and path.with_suffix("") not in twins]:
        warn(f"{folder}: skipped {len(left)} file(s) such as {min(left).name}: export them as JPEG or MP4")
    return sorted(found, key=lambda path: ([_natural(part) for part in path.with_suffix("").parts], path))


def _natural(name: str) -> list[str | int]:
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", name.casefold()))]
