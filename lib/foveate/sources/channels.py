"""Sorts a folder's files into the cameras that recorded them, each in order of time and without its snapshots."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from foveate.errors import SourceError, UsageError
from foveate.settings import Camera
from foveate.sources.dating import Recording, letters_of, recording_at, set_starts
from foveate.sources.filenames import CHANNEL
from foveate.sources.folder import is_photo
from foveate.sources.photo import photo_info
from foveate.sources.telemetry import photo_pose
from foveate.sources.timing import BRIDGED_GAP_S
from foveate.sources.video import video_info
from foveate.sources.wallclock import unix_s

MOST_CHANNELS = 128
"""No recorder has more, so a part of the names that has more values does not name the camera."""
SNAPSHOT_SLACK_S = 1.0
"""Names give only whole seconds."""
OTHER = "other"
"""The channel of files that name none, where the rest do."""

_KIND_OF_FILE = re.compile(
    r"(snap(shot)?|pic(ture)?|photo|im(a?ge?)|jpe?g|rec(ord(ing)?)?|vid(eo)?|clip|movie|mp4|dav)s?"
)
_TIME_OR_SERIAL = re.compile(r"\d{3,}|\d\d([-_.:])\d\d\1\d\d")

Channels = dict[str, list[Recording]]
Key = Callable[[Recording], str]


def channels(camera: Camera, paths: list[Path]) -> Channels:
    """The files of each camera among `paths`, by the part of their path that tells it from the others.

    With the camera's `channel`, only that one is given. Raises UsageError if there is no such channel.
    """
    folder, wanted = Path(camera.source), camera.channel and camera.channel.strip().casefold()
    stated, found = _by_stated_channel([recording_at(path, camera) for path in paths], folder), Channels()
    for label, recordings in stated.items():
        if (wanted or label).startswith(label):  # The others' headers need not be read.
            set_starts(recordings, camera.time_zone)
            for part, own in _by_overlap(recordings, folder).items():
                found["-".join(filter(None, (label, part)))] = own
    if wanted and wanted not in found:
        known = ", ".join(filter(None, channels(camera.model_copy(update={"channel": None}), paths)))
        advice = f"choose from {known}" if known else "it holds only one camera, so leave `channel` out"
        raise UsageError(f"{folder}: it has no channel {camera.channel!r}: {advice}")
    return {label: _in_order(own, camera) for label, own in sorted(found.items()) if wanted in (None, "", label)}


def _by_stated_channel(recordings: list[Recording], folder: Path) -> Channels:
    """Frigate's folders and names such as ch2 tell cameras apart even if they never recorded at once."""

    def stated(one: Recording) -> str:
        numbered = CHANNEL.findall(_relative(one, folder))
        return ((one.named and one.named.camera) or (numbered[-1] if numbered else "")).casefold()

    videos = [one for one in recordings if not is_photo(one.path)]
    labels = {stated(one) for one in videos if one.named} - {""}
    if len(labels) < 2:
        return {"".join(labels): recordings}
    return _grouped(recordings, lambda one: stated(one) or OTHER)


def _by_overlap(recordings: list[Recording], folder: Path) -> Channels:
    """Files that overlap in time are not one camera's. They are split by the part of the path that best avoids that."""
    videos = sorted((one for one in recordings if one.utc_s and one.length_s), key=lambda one: one.utc_s or 0)
    if not (clashes := list(_overlaps(videos))):
        return {"": recordings}
    best, best_key = (len(clashes), 1), None
    for key in _keys(videos, folder):
        groups, involved = _grouped(videos, key), {key(one) for pair in clashes for one in pair}
        score = sum(len(list(_overlaps(own))) for own in groups.values()), len(groups)
        if score < best and len(groups) <= min(MOST_CHANNELS, 4 * len(involved)):
            best, best_key = score, key
    if best_key is None:
        return {"": recordings}
    labels = set(map(best_key, videos))
    return _grouped(recordings, lambda one: (best_key(one) if best_key(one) in labels else "") or OTHER)


def _overlaps(videos: list[Recording]) -> Iterator[tuple[Recording, Recording]]:
    """Each video that begins well before an earlier one ends. A recorder may repeat a few seconds of its own."""
    latest, end_s = None, 0.0
    for one in videos:
        start_s = one.utc_s or 0
        if latest and end_s - start_s > min(BRIDGED_GAP_S, min(latest.length_s, one.length_s) / 2):
            yield latest, one
        if start_s + one.length_s > end_s:
            latest, end_s = one, start_s + one.length_s


def _keys(videos: list[Recording], folder: Path) -> Iterator[Key]:
    """The parts of a path that may name its camera, the likeliest first."""

    def level(depth: int, one: Recording) -> str:
        return "".join(_relative(one, folder).casefold().split("/")[:-1][depth : depth + 1])

    def word(place: int, one: Recording) -> str:
        return "".join(_words(_TIME_OR_SERIAL.sub("", _untimed(one)))[place:][:1])

    def everything(one: Recording) -> str:
        return "-".join(filter(None, (letters_of(_relative(one, folder).rpartition("/")[0]), _prefix(one))))

    yield from (partial(level, depth) for depth in range(max(_relative(one, folder).count("/") for one in videos)))
    yield _prefix
    yield from (partial(word, place) for place in (-1, 0, -2, 1, -3, 2))
    yield lambda one: letters_of(_untimed(one))
    yield everything


def _in_order(recordings: list[Recording], camera: Camera) -> list[Recording]:
    """The dated files by their time, and then the others by their names."""
    recordings = _without_snapshots(recordings, camera)
    dated = sorted((one for one in recordings if one.utc_s), key=lambda one: one.utc_s or 0)
    for earlier, one in _overlaps([one for one in dated if one.length_s]):
        one.apart = True
        one.doubt = one.doubt or (
            "it overlaps another video in time, and their names do not tell two cameras apart. Both are read, so "
            f"whoever is in both is found twice. The first such pair is this and {earlier.path.name}"
        )
    # A card's photos stay among its videos, where their numbers put them.
    undated = [one for one in recordings if not one.utc_s and not is_photo(one.path)]
    rest = iter(dated + undated)
    return [one if is_photo(one.path) and not one.utc_s else next(rest) for one in recordings]


def _without_snapshots(recordings: list[Recording], camera: Camera) -> list[Recording]:
    """A snapshot is a frame of a video that is read anyway. A drone's photo is not one, as it has more pixels."""
    videos, folder = [one for one in recordings if one.header], Path(camera.source)
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for video in videos:
        if start_s := _shown_s(video, camera):
            spans[_maker(video, folder)].append((start_s - SNAPSHOT_SLACK_S, video.length_s + 2 * SNAPSHOT_SLACK_S))
    for own in spans.values():
        own.sort()
    by_stem = {video.path.with_suffix(""): video for video in videos}

    def is_snapshot(photo: Recording) -> bool:
        if video := by_stem.get(photo.path.with_suffix("")):
            with suppress(SourceError, UsageError):  # Reading reports it.
                sizes = photo_info(photo.path).size, video_info(video.path).size
                return (sizes[0] or (0, 0)) <= (sizes[1] or (0, 0))
        if not (at_s := _shown_s(photo, camera)):
            return False
        own = spans.get(_maker(photo, folder), [])
        start_s, length_s = own[after - 1] if (after := bisect_right(own, (at_s, float("inf")))) else (at_s, -1)
        return at_s <= start_s + length_s and not _is_placed(photo.path)

    return [one for one in recordings if not (videos and is_photo(one.path) and is_snapshot(one))]


def _is_placed(photo: Path) -> bool:
    return photo_pose(photo, Camera.model_validate({"source": str(photo)}), lambda _: None)[0] is not None


def _shown_s(one: Recording, camera: Camera) -> float | None:
    """Its start by the recorder's clock alone, which is all that a snapshot has."""
    return unix_s(one.clock, camera.time_zone) if one.clock else one.utc_s


def _maker(one: Recording, folder: Path) -> str:
    """What a camera's videos and snapshots share in their paths."""
    words = letters_of(_relative(one, folder).rpartition("/")[0]).split("-") + _prefix(one).split("-")
    return "-".join(word for word in words if word and not _KIND_OF_FILE.fullmatch(word))


def _grouped(recordings: list[Recording], key: Key) -> Channels:
    groups = defaultdict(list)
    for one in recordings:
        groups[key(one)].append(one)
    return groups


def _relative(one: Recording, folder: Path) -> str:
    return one.path.as_posix().removeprefix(f"{folder.as_posix()}/") if one.path != folder else one.path.name


def _prefix(one: Recording) -> str:
    return "-".join(_words(one.named.before)) if one.named else ""


def _untimed(one: Recording) -> str:
    return f"{one.named.before} {one.named.after}" if one.named else one.path.stem


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
