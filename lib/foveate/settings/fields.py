"""Normalises and validates settings as people type them. Each error is one line that says what is wrong."""

# os.path, because Path's methods raise for what people type: a name that is too long, or one that starts with ~.
# ruff: noqa: PTH100, PTH110, PTH111

import os
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from os.path import abspath, exists, expanduser
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from foveate.errors import UsageError
from foveate.settings.file import Key, given_twice, place_of, shown
from foveate.settings.schema import Camera, Outputs, Section, Settings

Fields = dict[str, Any]
S = TypeVar("S", bound=Section)

RUN_KEYS = [*Settings.model_fields, "defaults"]
CAMERA_KEYS = [key for key in Camera.model_fields if key not in ("secret_url", "secret_substream", "alerts")]
SHARED_KEYS = [key for key in CAMERA_KEYS if key != "source"]
OUTPUT_KEYS = list(Outputs.model_fields)
_HOMES = {"at the top level": RUN_KEYS, "under a camera or defaults": CAMERA_KEYS, "under outputs": OUTPUT_KEYS}
_OTHER_WORDS = dict.fromkeys(("url", "path", "stream", "input"), "source")
_SECRETS = ("password", "mqtt_password", "token", "webhook_secret")
_FAULTS = {
    "float_parsing": "it should be a plain number such as 30 or 2.5, with no unit or comma",
    "bool_parsing": "it should be true or false",
    "string_type": "it should be one line of text: put one that starts with [ or {{ in 'single quotes'",
    "dict_type": "it should be lines of the form `NAME: VALUE`, indented under it",
    "too_short": "it is empty: fill it in, or leave it out",
    "too_long": "it has more than the limit of {max_length} entries",
    "missing": "it is missing",
}
"""Plainer messages for some of pydantic's error types."""
_FAULTS["model_type"] = _FAULTS["dict_type"]


def resolved(typed: str | os.PathLike[str], folder: Path) -> Path:
    """The absolute path of one that was typed relative to `folder`. Backslashes are separators on every system."""
    text = expanduser(typed)
    path = folder / text if exists(folder / text) else folder / text.replace("\\", "/")
    return Path(abspath(path))


def with_paths(section: type[Section], fields: Fields, folder: Path) -> Fields:
    """The fields, with each one whose type is Path taken as relative to the folder."""
    paths = [
        key for key, field in section.model_fields.items() if Path in (field.annotation, *get_args(field.annotation))
    ]
    return fields | {
        key: resolved(fields[key], folder) for key in paths if isinstance(fields.get(key), str | os.PathLike)
    }


def fields_of(typed: Any, known: Collection[str], about: str = "") -> Fields:
    """The settings under normalised keys (`Min-Score` is `min_score`). Raises UsageError for a key not in `known`."""
    if not isinstance(typed, Mapping):
        raise UsageError(f"{about} must be settings of the form `key: value`, with a space after each colon")
    fields: Fields = {}
    for key, value in typed.items():
        proper = re.sub(r"[-\s]", "_", str(key).lower())
        proper += "_" * (f"{proper}_" in known)  # `from` is a keyword of Python.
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
    if key in ("zones", "lines") and key[:-1] in known:
        return f"{shown(key)} is not a setting of a rule: name one {key[:-1]}, as `{key[:-1]}: NAME`"
    if homes := [home for home, keys in _HOMES.items() if key in keys]:
        return f"{shown(key)} does not go here: it belongs {'under a camera' if key == 'source' else homes[0]}"
    if ":" in key:
        return f"{shown(key)} is not a setting: put a space after its colon"
    close = get_close_matches(_OTHER_WORDS.get(key, key[:60]), known, 1)
    close = close or [other for other in sorted(known) if key.startswith(other)]
    if close:
        return f"{shown(key)} is not a setting: did you mean {close[0].rstrip('_')!r}?"
    if value is None:  # It may be the tail of {password: one,two}.
        return "a word here is not a setting: put a value that holds a comma in 'single quotes'"
    return f"{shown(key)} is not a setting: choose from {', '.join(sorted(other.rstrip('_') for other in known))}"


def validated(model: type[S], fields: Fields, name: str | None = None, noun: str = "camera") -> S:
    """The section made from these fields. Raises UsageError, whose message names it by `noun` and `name`."""
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place, steps = place_of(name), []
    value: Any = fields
    for step in error["loc"]:
        if isinstance(step, str) and step != "[key]":
            key = next((key for key in value if key == step), step) if isinstance(value, dict) else step
            place, value = place_of(key) or place, value.get(key) if isinstance(value, dict) else None
            steps.append("from" if key == "from_" else shown(key)[1:-1])
    fault = _FAULTS.get(error["type"], "").format_map(error.get("ctx", {}))
    fault = fault or error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    about = ("" if name is None else f"{noun} {shown(name)}: ") + (f"{'.'.join(steps)}: " if steps else "")
    raise UsageError(f"{place}{about}{fault[0].lower()}{fault[1:]}")
