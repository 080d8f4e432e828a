"""Which files of a folder or a memory card are footage, and their order."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

PHOTOS = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".avif", ".bmp", ".pgm", ".ppm"}
VIDEOS = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".mxf", ".dav", ".ogv", ".vob"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg"),
}
UNSUPPORTED = {".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".insv", ".insp", ".360", ".osv"}
"""Footage in forms that would be misread: FFmpeg gives one tile of a HEIC, and Pillow the thumbnail of a raw."""
MAX_FILES = 200_000
SMALL_BYTES = 100_000
"""No thumbnail is larger, and no camera's photo or video is smaller."""

_LOGS = {".txt", ".csv", ".json", ".xml", ".kml", ".gpx", ".log", ".db", ".bin", ".mrk", ".nav", ".obs", ".rtk"}
_SKIPPED_FOLDER = re.compile(
    r"\..*|[$#@]recycle.*|@eadir|@.*snapshots?|__macosx|system volume information|thm|thmbnl", re.IGNORECASE
)
_THUMBNAIL = re.compile(r"(?<![a-z])thumb(nail)?s?(?![a-z])", re.IGNORECASE)


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTOS


def footage(folder: Path, warn: Callable[[str], object]) -> list[Path]:
    """The photos and videos in and under a folder, in natural order: 2 comes before 10.

    It warns of what else may be footage. Raises OSError past `MAX_FILES`.
    """
    found, others = [], []
    for path in _walk(folder, warn):
        if path.suffix.lower() not in PHOTOS and path.suffix.lower() not in VIDEOS:
            others.append(path)
        elif not _is_preview(path, folder):
            found.append(path)
    twins = {_without_suffix(path) for path in found}
    if left := [path for path in others if _without_suffix(path) not in twins and _may_be_footage(path, folder)]:
        names = ", ".join(sorted(path.relative_to(folder).as_posix() for path in left)[:3])
        more = f" and {len(left) - 3} more" if len(left) > 3 else ""
        warn(f"{folder}: skipped {names}{more}: only videos and photos such as MP4 and JPEG are read")
    return sorted(found, key=lambda path: ([_natural(part) for part in path.with_suffix("").parts], path))


def _walk(folder: Path, warn: Callable[[str], object]) -> Iterator[Path]:
    """Links are followed, and each folder is entered once."""
    entered, count = set(), 0
    tree = os.walk(folder, onerror=lambda error: warn(f"{error.filename}: skipped: {error.strerror}"), followlinks=True)
    for parent, folders, names in tree:
        if (count := count + len(folders) + len(names)) > MAX_FILES:
            raise OSError(errno.E2BIG, f"it holds over the limit of {MAX_FILES:,} files: give its folders one by one")
        real = os.path.realpath(parent)
        if real in entered:
            folders.clear()
            continue
        entered.add(real)
        # A run's own pictures are not footage, though footage may lie beside them: `--out` can name the card.
        made = ("pictures", "video", "archive") if "frames.jsonl" in names else ()
        folders[:] = sorted(name for name in folders if name not in made and not _SKIPPED_FOLDER.fullmatch(name))
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _is_preview(path: Path, folder: Path) -> bool:
    """The name alone does not tell: a search may be on Devils Thumb."""
    if path.name.lower().startswith("lrv_"):
        return True
    return is_photo(path) and bool(_THUMBNAIL.search(str(path).removeprefix(str(folder)))) and _is_small(path)


def _may_be_footage(path: Path, folder: Path) -> bool:
    """A preview or an .SRT with no video beside it counts, as that video was not copied."""
    suffix, parts = path.suffix.lower(), [part.upper() for part in path.relative_to(folder).parts]
    if suffix in UNSUPPORTED or suffix in (".lrf", ".srt"):
        return True
    is_results = (path.parent / "frames.jsonl").exists()
    return not (suffix in _LOGS or "MISC" in parts or is_results or _is_small(path))


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < SMALL_BYTES


def _without_suffix(path: Path) -> str:
    return str(path).removesuffix(path.suffix).casefold()


def _natural(name: str) -> list[str | int]:
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", name.casefold()))]
