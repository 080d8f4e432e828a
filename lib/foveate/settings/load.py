"""Builds `Settings` from the arguments of `foveate run` or `foveate.run`. See docs/reference/config.md."""

# os.path, because Path's methods raise for what people type: a name that is too long, or one that starts with ~.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from os.path import exists, isdir, isfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from foveate.errors import UsageError
from foveate.names import safe_name
from foveate.settings.fields import (
    CAMERA_KEYS,
    OUTPUT_KEYS,
    RUN_KEYS,
    SHARED_KEYS,
    Fields,
    fields_of,
    resolved,
    validated,
    with_paths,
)
from foveate.settings.file import place_of, read_config, read_text, shown
from foveate.settings.rules import check_directions, checked_rules
from foveate.settings.schema import MAX_CAMERAS, Camera, FixedPose, Outputs, Place, Settings
from foveate.sources.address import is_live, is_url

MAX_SOURCE = 4096
"""FFmpeg cuts a longer URL short."""
_MANGLED_URL = re.compile(
    r"(rts?m?ps?|https?|udp)\W*[:/]|.*\w://|[^/\\:]{2,}:.*@|\d+(\.\d+){3}(:\d|/|$)", re.IGNORECASE
)


def make_settings(sources: Any, **flags: Any) -> Settings:
    """Checks and merges the sources, a config file and the flags. Raises UsageError, with one line.

    `sources` is one or a list of "[NAME=]SOURCE", a mapping from name to source or camera, or one CONFIG.yaml.
    A flag is a setting of the run, of the outputs, or of every camera. It overrides the config, unless it is None.
    """
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    given = fields_of(
        flags, [key for key in {*RUN_KEYS, *SHARED_KEYS, *OUTPUT_KEYS} if key not in ("cameras", "defaults")]
    )
    run = _run_fields({key: value for key, value in given.items() if key in RUN_KEYS}, Path())
    outputs = run.pop("outputs", {}) | _output_fields({k: v for k, v in given.items() if k in OUTPUT_KEYS}, Path())
    overrides = _shared(
        {key: value for key, value in given.items() if key in SHARED_KEYS and key not in RUN_KEYS}, Path()
    )

    config, folder = {}, Path()
    if not isinstance(sources, Mapping) and (path := config_path(sources := list(sources))):
        folder = path.parent
        config = _run_fields(fields_of(read_config(path) or {}, RUN_KEYS, f"{path}: a config"), folder)
        if not (sources := config.pop("cameras", None)):
            raise UsageError(f"{path}: it names no camera: add `cameras:`, and under it `NAME: SOURCE`")
        if "classes" in run:
            overrides["classes"] = None
    defaults = _shared(config.pop("defaults", {}), folder)
    cameras = {
        name: camera.model_copy(update=defaults | _set_fields(camera) | overrides)
        for name, camera in _cameras(sources, folder).items()
    }
    for name, camera in cameras.items():
        check_directions(name, camera)
    run |= {"cameras": cameras, "outputs": _over(config.get("outputs", {}), outputs)}
    fields = _over(config, run)
    if "alerts" in fields:
        fields["alerts"] = checked_rules(fields["alerts"], cameras)
    settings = validated(Settings, fields)
    settings.search_geojson()
    return settings


def config_path(sources: list[Any]) -> Path | None:
    """Returns the config file among these sources, if there is one."""
    paths = [str(source) for source in sources if isinstance(source, str | os.PathLike)]
    configs = [path for path in paths if path.lower().endswith((".yaml", ".yml")) and "://" not in path]
    if configs and len(sources) > 1:
        raise UsageError(f"{configs[0]}: give one config file or sources, not both: add the sources to its cameras")
    return Path(configs[0]).expanduser() if configs else None


def _cameras(sources: Any, folder: Path) -> dict[str, Camera]:
    if isinstance(sources, Mapping):
        entries = [(name if isinstance(name, str) else str(name), entry) for name, entry in sources.items()]
    else:
        entries = [_split_name(entry, folder) for entry in ([sources] if isinstance(sources, str) else sources)]
    if not entries:
        raise UsageError("no source was given: give a video, a photo, a folder, a stream's URL or a config file")
    if len(entries) > MAX_CAMERAS:
        raise UsageError(f"{len(entries)} cameras are over the limit of {MAX_CAMERAS}: a folder of photos is one")
    cameras: dict[str, Camera] = {}
    taken: dict[str, str] = {}
    for name, entry in entries:
        camera = entry if isinstance(entry, Camera) else _camera(name, entry, folder)
        name = _default_name(camera.source) if name is None else name
        # Windows and macOS would give these two one file.
        if (twin := taken.get(folded := unicodedata.normalize("NFC", name).casefold())) is not None:
            raise UsageError(
                f"{place_of(name)}two cameras are named {shown(name)} ({cameras[twin].source} and {camera.source}): "
                "give each its own name, as NAME=SOURCE or as `NAME: SOURCE` in a config; letter case is not enough"
            )
        cameras[name], taken[folded] = camera, name
    return cameras


def _split_name(entry: Any, folder: Path) -> tuple[Any, Any]:
    """Splits NAME=SOURCE. The name is None if there is no =, or if it is part of a URL or a path."""
    if not isinstance(entry, str) or is_url(entry.strip()) or exists(resolved(entry, folder)):
        return None, entry
    name, equals, source = entry.partition("=")
    named = equals and (not re.search(r"[/\\:]", name) or is_live(source) or exists(resolved(source, folder)))
    return (name, source) if named else (None, entry)


def _camera(name: str | None, entry: Any, folder: Path) -> Camera:
    about = "a camera" if name is None else f"{place_of(name)}camera {shown(name)}"
    fields = _camera_fields(
        {"source": entry} if isinstance(entry, str | os.PathLike | None) else entry, CAMERA_KEYS, about, folder
    )
    source = str(fields["source"]) if isinstance(fields.get("source"), str | os.PathLike) else ""
    if not source.strip():
        raise UsageError(f"{about} has no source: give it one file, folder or URL")
    camera = validated(Camera, fields | {"source": _located(source, "source", about, folder)}, name)
    if not camera.substream:
        return camera
    if is_live(camera.substream.strip()) != is_live(camera.source):
        raise UsageError(f"{about} has a source and a substream of different kinds: give two URLs, or two files")
    if is_live(camera.source):
        return camera
    return camera.model_copy(update={"substream": _located(camera.substream, "substream", about, folder)})


def _located(source: str, key: str, about: str, folder: Path) -> str:
    """A URL as it is, or the absolute path of a file."""
    if len(source) > MAX_SOURCE:
        raise UsageError(f"{about} has a {key} over the limit of {MAX_SOURCE} characters")
    if is_live(source.strip()):
        return source
    if not exists(path := resolved(source, folder)) and _MANGLED_URL.match(source):  # Don't echo its password.
        raise UsageError(f"{about} has a {key} that is neither a file nor a URL: start a URL like rtsp://")
    return str(path)


def _default_name(source: str) -> str:
    if is_url(source):
        return safe_name(urlsplit(source).hostname or "")
    path = Path(source)
    return safe_name(path.name if isdir(path) else path.stem)


def _shared(typed: Any, folder: Path) -> Fields:
    """Settings for all cameras, checked once however many cameras there are."""
    fields = _set_fields(validated(Camera, _camera_fields(typed, SHARED_KEYS, "defaults", folder) | {"source": ""}))
    if fields.get("substream"):
        raise UsageError("`substream` names one camera's stream: put it under that camera. Here it can only be false")
    return {key: value for key, value in fields.items() if key != "source"}


def _set_fields(camera: Camera) -> Fields:
    return {key: getattr(camera, key) for key in camera.model_fields_set}


def _camera_fields(typed: Any, known: Collection[str], about: str, folder: Path) -> Fields:
    fields = fields_of(typed, known, about)
    for key, section in ("pose", FixedPose), ("takeoff", Place):
        if isinstance(fields.get(key), Mapping):
            fields[key] = fields_of(fields[key], section.model_fields)
    return with_paths(Camera, fields, folder)


def _run_fields(fields: Fields, folder: Path) -> Fields:
    if isinstance(model := fields.get("model"), str | os.PathLike):
        model, path = os.fspath(model), resolved(model, folder)
        is_file = not model.startswith("hf:") and (model.lower().endswith(".onnx") or isfile(path))
        fields["model"] = str(path) if is_file else model
    if isinstance(names := fields.get("class_names"), str | os.PathLike):
        lines = read_text(resolved(names, folder)).splitlines()
        fields["class_names"] = [line.strip() for line in lines if line.strip()]
    if "outputs" in fields:
        fields["outputs"] = _output_fields(fields["outputs"], folder)
    return with_paths(Settings, fields, folder)


def _output_fields(typed: Any, folder: Path) -> Fields:
    fields = fields_of(typed.model_dump() if isinstance(typed, Outputs) else typed, OUTPUT_KEYS, "outputs")
    return with_paths(Outputs, fields, folder)


def _over(low: Fields, high: Fields) -> Fields:
    """Like `low | high`, but it keeps the `Key` objects of `high`, and so their line numbers."""
    return {key: value for key, value in low.items() if key not in high} | high
