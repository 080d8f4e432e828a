"""From what `foveate run` or `foveate.run` was given to `Settings`. docs/config.md describes each setting."""

# os.path, because Path's methods raise for what people type: a name that is too long, or one that starts with ~.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from os.path import abspath, exists, expanduser, isdir, isfile
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import ValidationError

from foveate.config_file import Key, given_twice, place_of, read_config, read_text, shown
from foveate.errors import UsageError
from foveate.names import safe_name
from foveate.settings import MAX_CAMERAS, Camera, FixedPose, Outputs, Section, Settings
from foveate.sources.address import is_live, is_url

Fields = dict[str, Any]
S = TypeVar("S", bound=Section)

MAX_SOURCE = 4096
"""FFmpeg cuts a longer URL short."""
_RUN = [*Settings.model_fields, "defaults"]
_CAMERA = [key for key in Camera.model_fields if key != "secret_url"]
_SHARED = [key for key in _CAMERA if key != "source"]
_OUTPUTS = list(Outputs.model_fields)
_HOMES = {"at the top level": _RUN, "under a camera or defaults": _CAMERA, "under outputs": _OUTPUTS}
_MANGLED_URL = re.compile(
    r"(rts?m?ps?|https?|udp)\W*[:/]|.*\w://|[^/\\:]{2,}:.*@|\d+(\.\d+){3}(:\d|/|$)", re.IGNORECASE
)
_OTHER_WORDS = dict.fromkeys(("url", "path", "stream", "input"), "source")
_SECRETS = ("password", "mqtt_password", "token")
_FAULTS = {
    "float_parsing": "it should be a plain number such as 30 or 2.5, with no unit or comma",
    "bool_parsing": "it should be true or false",
    "string_type": "it should be one line of text: put one that starts with [ or {{ in 'single quotes'",
    "dict_type": "it should be lines of the form `NAME: VALUE`, indented under it",
    "too_short": "it is empty: fill it in, or leave it out",
    "too_long": "it has {actual_length} entries, over the limit of {max_length}",
    "missing": "it is missing",
}
"""By pydantic's type of error, where its own words are a programmer's."""
_FAULTS["model_type"] = _FAULTS["dict_type"]


def make_settings(sources: Any, **flags: Any) -> Settings:
    """Checks and merges the sources, a config file and the flags. Raises UsageError, with one line.

    `sources` is one or a list of "[NAME=]SOURCE", a mapping from name to source or camera, or one CONFIG.yaml.
    A flag is a setting of the run, of the outputs, or of every camera. It overrides the config, unless it is None.
    """
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    given = _fields(flags, [key for key in {*_RUN, *_SHARED, *_OUTPUTS} if key not in ("cameras", "defaults")])
    run = _run_fields({key: value for key, value in given.items() if key in _RUN}, Path())
    outputs = run.pop("outputs", {}) | _output_fields({k: v for k, v in given.items() if k in _OUTPUTS}, Path())
    overrides = _shared({key: value for key, value in given.items() if key in _SHARED and key not in _RUN})

    config, folder = {}, Path()
    if not isinstance(sources, Mapping) and (path := _config_path(sources := list(sources))):
        folder = path.parent
        config = _run_fields(_fields(read_config(path) or {}, _RUN, f"{path}: a config"), folder)
        if not (sources := config.pop("cameras", None)):
            raise UsageError(f"{path}: it names no camera: add `cameras:`, and under it `NAME: SOURCE`")
        if "classes" in run:
            overrides["classes"] = None
    defaults = _shared(config.pop("defaults", {}))
    cameras = {
        name: camera.model_copy(update=defaults | _set_fields(camera) | overrides)
        for name, camera in _cameras(sources, folder).items()
    }
    run |= {"cameras": cameras, "outputs": _over(config.get("outputs", {}), outputs)}
    return _validated(Settings, _over(config, run))


def _config_path(sources: list[Any]) -> Path | None:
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
    """NAME=SOURCE, unless the = is part of a URL or of a path."""
    if not isinstance(entry, str) or is_url(entry.strip()) or exists(_path(entry, folder)):
        return None, entry
    name, equals, source = entry.partition("=")
    named = equals and (not re.search(r"[/\\:]", name) or is_live(source) or exists(_path(source, folder)))
    return (name, source) if named else (None, entry)


def _camera(name: str | None, entry: Any, folder: Path) -> Camera:
    about = "a camera" if name is None else f"{place_of(name)}camera {shown(name)}"
    fields = _camera_fields({"source": entry} if isinstance(entry, str | os.PathLike | None) else entry, _CAMERA, about)
    source = str(fields["source"]) if isinstance(fields.get("source"), str | os.PathLike) else ""
    if not source.strip():
        raise UsageError(f"{about} has no source: give it one file, folder or URL")
    if len(source) > MAX_SOURCE:
        raise UsageError(f"{about} has a source over the limit of {MAX_SOURCE} characters")
    if not is_live(source.strip()):
        if not exists(path := _path(source, folder)) and _MANGLED_URL.match(source):  # Don't echo its password.
            raise UsageError(f"{about} has a source that is neither a file nor a URL: start a URL like rtsp://")
        source = str(path)
    return _validated(Camera, fields | {"source": source}, name)


def _default_name(source: str) -> str:
    if is_url(source):
        return safe_name(urlsplit(source).hostname or "")
    path = Path(source)
    return safe_name(path.name if isdir(path) else path.stem)


def _shared(typed: Any) -> Fields:
    """Settings for all cameras, checked once however many cameras there are."""
    fields = _set_fields(_validated(Camera, _camera_fields(typed, _SHARED, "defaults") | {"source": ""}))
    return {key: value for key, value in fields.items() if key != "source"}


def _set_fields(camera: Camera) -> Fields:
    return {key: getattr(camera, key) for key in camera.model_fields_set}


def _camera_fields(typed: Any, known: Collection[str], about: str) -> Fields:
    fields = _fields(typed, known, about)
    if isinstance(fields.get("pose"), Mapping):
        fields["pose"] = _fields(fields["pose"], FixedPose.model_fields)
    return fields


def _run_fields(fields: Fields, folder: Path) -> Fields:
    if isinstance(model := fields.get("model"), str | os.PathLike):
        model, path = os.fspath(model), _path(model, folder)
        is_file = not model.startswith("hf:") and (model.lower().endswith(".onnx") or isfile(path))
        fields["model"] = str(path) if is_file else model
    if isinstance(names := fields.get("class_names"), str | os.PathLike):
        lines = read_text(_path(names, folder)).splitlines()
        fields["class_names"] = [line.strip() for line in lines if line.strip()]
    if isinstance(fields.get("out"), str | os.PathLike):
        fields["out"] = _path(fields["out"], folder)
    if "outputs" in fields:
        fields["outputs"] = _output_fields(fields["outputs"], folder)
    return fields


def _output_fields(typed: Any, folder: Path) -> Fields:
    fields = _fields(typed.model_dump() if isinstance(typed, Outputs) else typed, _OUTPUTS, "outputs")
    if isinstance(fields.get("mqtt_ca"), str | os.PathLike):
        fields["mqtt_ca"] = _path(fields["mqtt_ca"], folder)
    return fields


def _path(typed: str | os.PathLike[str], folder: Path) -> Path:
    """Absolute, since workers have folders of their own. Backslashes part folders on every system."""
    text = expanduser(typed)
    path = folder / text if exists(folder / text) else folder / text.replace("\\", "/")
    return Path(abspath(path))


def _fields(typed: Any, known: Collection[str], about: str = "") -> Fields:
    """The settings that are given, under their proper keys: `Min-Score` is `min_score`."""
    if not isinstance(typed, Mapping):
        raise UsageError(f"{about} must be settings of the form `key: value`, with a space after each colon")
    fields: Fields = {}
    for key, value in typed.items():
        proper = re.sub(r"[-\s]", "_", str(key).lower())
        if proper not in known:
            raise UsageError(f"{place_of(key)}{_unknown(proper, value, known)}")
        proper = Key(proper, key.where) if isinstance(key, Key) else proper
        if proper in fields:
            raise UsageError(given_twice(proper, next(other for other in fields if other == proper)))
        if value is None and proper in _SECRETS and isinstance(key, Key):  # After a space, # starts a comment.
            raise UsageError(
                f"{place_of(key)}{proper} has no value: put one that starts with # in 'single quotes', or leave it out"
            )
        fields[proper] = value
    return {key: value for key, value in fields.items() if value is not None}


def _unknown(key: str, value: Any, known: Collection[str]) -> str:
    if homes := [home for home, keys in _HOMES.items() if key in keys]:
        return f"{shown(key)} does not go here: it belongs {'under a camera' if key == 'source' else homes[0]}"
    if ":" in key:
        return f"{shown(key)} is not a setting: put a space after its colon"
    close = get_close_matches(_OTHER_WORDS.get(key, key[:60]), known, 1)
    close = close or [other for other in sorted(known) if key.startswith(other)]
    if close:
        return f"{shown(key)} is not a setting: did you mean {close[0]!r}?"
    if value is None:  # It may be the tail of {password: one,two}.
        return "a word here is not a setting: put a value that holds a comma in 'single quotes'"
    return f"{shown(key)} is not a setting: choose from {', '.join(sorted(known))}"


def _over(low: Fields, high: Fields) -> Fields:
    """Unlike `low | high`, it keeps the winning key, which knows where its value was typed."""
    return {key: value for key, value in low.items() if key not in high} | high


def _validated(model: type[S], fields: Fields, camera: str | None = None) -> S:
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place, steps = place_of(camera), []
    value: Any = fields
    for step in error["loc"]:
        if isinstance(step, str) and step != "[key]":
            key = next((key for key in value if key == step), step) if isinstance(value, dict) else step
            place, value = place_of(key) or place, value.get(key) if isinstance(value, dict) else None
            steps.append(shown(key)[1:-1])
    fault = _FAULTS.get(error["type"], "").format_map(error.get("ctx", {}))
    fault = fault or error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    about = ("" if camera is None else f"camera {shown(camera)}: ") + (f"{'.'.join(steps)}: " if steps else "")
    raise UsageError(f"{place}{about}{fault[0].lower()}{fault[1:]}")
