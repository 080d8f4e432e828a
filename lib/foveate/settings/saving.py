"""Changes the config file for the live page. The file stays as it was unless the result loads as was meant."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from foveate.errors import UsageError
from foveate.settings.load import make_settings
from foveate.settings.schema import Settings
from foveate.settings.splice import Document


def save(path: Path, edit: Callable[[Document], None], wanted: Settings, by_hand: str) -> None:
    """`edit` must give the cameras and rules of `wanted`. `by_hand` says what to type instead. Raises UsageError."""
    try:
        if not os.access(path, os.W_OK):  # Replacing it would succeed all the same.
            raise PermissionError(errno.EACCES, "it is read-only")
        data = path.read_bytes()
        encoding = json.detect_encoding(data)
        edit(document := Document(data.decode(encoding)))
        _replace_checked(path, document.text.encode(encoding), wanted)
    except yaml.YAMLError:
        raise UsageError(f"{path.name} is laid out in a way that can't be changed from here") from None
    except OSError as error:
        raise UsageError(f"{path.name} can't be written: {error.strerror}. Where it is kept, {by_hand}") from None


def spelt(proper: str) -> Callable[[str], bool]:
    """Matches a setting's key, however it was typed."""
    return lambda key: key.lower().replace("-", "_").replace(" ", "_") == proper


def setting(typed: Any, key: str) -> Any:
    """One setting of a mapping from `read_config`, or None."""
    return next((typed[own] for own in typed if spelt(key)(own)), None) if isinstance(typed, Mapping) else None


def as_typed(new: Any, old: Any, typed: Any) -> Any:
    """What to write for `new`. What it shares with `old` keeps the `${VARIABLES}` that it was `typed` with."""
    if "${" in repr(typed) and new == old:
        return _with_numbers(typed)
    if isinstance(new, Mapping):
        old, typed = (own if isinstance(own, Mapping) else {} for own in (old, typed))
        return {key: as_typed(own, old.get(key), typed.get(key, setting(typed, key))) for key, own in new.items()}
    if isinstance(new, list | tuple):
        aligned = isinstance(old, list) and isinstance(typed, list) and len(old) == len(typed)
        return [as_typed(own, own, typed[old.index(own)] if aligned and own in old else None) for own in new]
    return new.replace("${", "$${") if isinstance(new, str) else new


def _with_numbers(typed: Any) -> Any:
    """`read_config` gives every value as text, which would be written in quotes."""
    if isinstance(typed, Mapping):
        return {key: _with_numbers(own) for key, own in typed.items()}
    if isinstance(typed, list):
        return list(map(_with_numbers, typed))
    with suppress(ValueError, TypeError):
        return number if json.dumps(number := json.loads(typed)) == typed and isinstance(number, int | float) else typed
    return typed


def _replace_checked(path: Path, data: bytes, wanted: Settings) -> None:
    """The new text is loaded from beside the file, where its relative paths mean the same."""
    handle, name = tempfile.mkstemp(".yaml", ".foveate-", path.parent)
    trial = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            made = make_settings(trial)
        except UsageError as error:
            raise UsageError(str(error).replace(str(trial), path.name)) from None
        if _compared(made)["cameras"] != _compared(wanted)["cameras"]:
            raise UsageError(f"other cameras in {path.name} share this one's settings, and would change with it")
        if _compared(made)["alerts"] != _compared(wanted)["alerts"]:
            raise UsageError(f"other rules in {path.name} share this one's settings, and would change with it")
        shutil.copymode(path, trial)
        with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no owners.
            os.chown(trial, path.stat().st_uid, path.stat().st_gid)
        trial.replace(path.resolve())
    finally:
        trial.unlink(missing_ok=True)


def _compared(settings: Settings) -> dict[str, Any]:
    """The cameras and the rules, without the line numbers that an edit may shift."""
    return settings.model_dump(include={"cameras", "alerts"}, exclude={"alerts": {"__all__": {"classes_typed_at"}}})
