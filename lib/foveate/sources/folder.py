"""Which files of a folder or a memory card are footage, going by their names."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

PHOTOS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".avif", ".bmp", ".pgm", ".ppm"),
    *(".heic", ".heif", ".hif"),
}
VIDEOS = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".mxf", ".dav", ".ogv", ".vob"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg"),
    *(".m2v", ".m1v", ".m2t", ".f4v", ".3g2", ".divx", ".dv", ".y4m"),
}
UNSUPPORTED = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".insv", ".insp", ".360", ".osv"}
"""Footage in forms that would be misread: Pillow gives the thumbnail of a raw, and FFmpeg one lens of two."""
MAX_FILES = 200_000
SMALL_BYTES = 100_000
"""No thumbnail is larger, and no camera's photo or video is smaller."""

_LOGS = {".txt", ".csv", ".json", ".xml", ".kml", ".gpx", ".log", ".db", ".bin", ".mrk", ".nav", ".obs", ".rtk"}
_RAW_PHOTOS = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".rw2", ".raf", ".orf", ".pef", ".srw", ".gpr", ".raw", ".insp"}
_PROXIES = ".lrf", ".lrv"
_BESIDE_VIDEOS = {*_PROXIES, ".srt", ".thm", ".scr", ".wav", ".aac", ".idx", ".insv", ".360", ".osv"}
_GOPRO = re.compile(r"G(?:OPR|[HXPLS](\d\d))(\d{4})", re.IGNORECASE)
"""The chapter comes before the recording's number."""
_REOLINK = re.compile(r"Rec(?P<stream>[MS])(?P<camera>\w*?_(?:DST)?\d{8})_(\d\d)(\d\d)(\d\d)_\w+", re.IGNORECASE)
"""The main or the sub stream, and when it began. The two may begin `_TWINS_APART_S` apart."""
_TWINS_APART_S = 3
_SKIPPED_FOLDER = re.compile(
    r"\..*|[$#@]recycle.*|@eadir|@.*snapshots?|__macosx|system volume information|thm|thmbnl", re.IGNORECASE
)
_THUMBNAIL = re.compile(r"(?<![a-z])thumb(nail)?s?(?![a-z])", re.IGNORECASE)


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTOS


def is_gopros(path: Path) -> bool:
    return bool(_GOPRO.fullmatch(path.stem))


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
    jpegs = {_stem(path) for path in found if path.suffix.lower() in (".jpg", ".jpeg")}
    found = [
        path for path in found if path.suffix.lower() not in (".heic", ".heif", ".hif") or _stem(path) not in jpegs
    ]
    small = {twin_of(path) for path in found if _REOLINK.fullmatch(path.stem) and not is_photo(path)}
    found = [path for path in found if path not in small]
    twins = {(_stem(path), is_photo(path)) for path in found}
    if left := [path for path in others if not _is_companion(path, twins) and _may_be_footage(path, folder)]:
        names = ", ".join(sorted(path.relative_to(folder).as_posix() for path in left)[:3])
        more = f" and {len(left) - 3} more" if len(left) > 3 else ""
        warn(f"{folder}: skipped {names}{more}: only videos and photos such as MP4 and JPEG are read")
    return sorted(found, key=lambda path: ([_natural(part) for part in Path(_stem(path)).parts], path))


def twin_of(video: Path) -> Path | None:
    """The small copy that a camera recorded beside this video, going by its name: .LRF, .LRV, or Reolink's RecS."""
    try:
        twins = _twins_in(video.parent, video.parent.stat().st_mtime_ns)
    except OSError:
        return None
    if not (reolink := _reolink_start(video, "M")):
        return twins.get((_stem(video), 0))
    camera, start_s = reolink
    nearest_first = sorted(range(-_TWINS_APART_S, _TWINS_APART_S + 1), key=abs)
    return next(filter(None, (twins.get((camera, start_s + apart_s)) for apart_s in nearest_first)), None)


def is_proxy(twin: Path) -> bool:
    """Whether it is an .LRF or .LRV, which is made of the same frames as its video."""
    return twin.suffix.lower() in _PROXIES


def twin_offset_s(video: Path, twin: Path) -> float:
    """By how much their names say that the twin began before the video."""
    main, sub = _reolink_start(video, "M"), _reolink_start(twin, "S")
    return main[1] - sub[1] if main and sub else 0.0


@lru_cache(16)
def _twins_in(folder: Path, _changed_ns: int) -> dict[tuple[str, int], Path]:
    """A folder's small videos, by their recording's name, and for a Reolink the second at which it began."""
    paths = sorted(folder.iterdir())
    proxies = {(_stem(path), 0): path for path in paths if path.suffix.lower() in _PROXIES}
    return proxies | {start: path for path in paths if (start := _reolink_start(path, "S"))}


def _reolink_start(path: Path, stream: str) -> tuple[str, int] | None:
    found = _REOLINK.fullmatch(path.stem)
    if not found or found["stream"].upper() != stream or path.suffix.lower() not in VIDEOS:
        return None
    hour, minute, second = map(int, found.groups()[2:])
    return found["camera"].casefold(), 3600 * hour + 60 * minute + second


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
    """Whether it is a thumbnail or a proxy video. Size counts too, as "thumb" may be part of a place's name."""
    if path.name.lower().startswith("lrv_"):
        return True
    return is_photo(path) and bool(_THUMBNAIL.search(str(path).removeprefix(str(folder)))) and _is_small(path)


def _is_companion(path: Path, twins: set[tuple[str, bool]]) -> bool:
    """Whether it is a photo's raw, or a video's preview, sound or telemetry. `twins` says which stems are photos."""
    suffix = path.suffix.lower()
    return (suffix in _RAW_PHOTOS or suffix in _BESIDE_VIDEOS) and (_stem(path), suffix in _RAW_PHOTOS) in twins


def _may_be_footage(path: Path, folder: Path) -> bool:
    """A preview or an .SRT with no video beside it counts, as that video was not copied."""
    suffix, parts = path.suffix.lower(), [part.upper() for part in path.relative_to(folder).parts]
    if suffix in UNSUPPORTED or suffix in (".lrf", ".srt"):
        return True
    is_results = (path.parent / "frames.jsonl").exists()
    return not (suffix in _LOGS or "MISC" in parts or is_results or _is_small(path))


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < SMALL_BYTES


def _stem(path: Path) -> str:
    """The path without its suffix, in lower case. A GoPro's name becomes its recording's number, then its chapter."""
    if gopro := _GOPRO.fullmatch(path.stem):
        path = path.with_stem(f"GOPR{gopro[2]}-{gopro[1] or '00'}")
    return str(path).removesuffix(path.suffix).casefold()


def _natural(name: str) -> list[str | int]:
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", name.casefold()))]
