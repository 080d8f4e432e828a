"""The settings of `foveate.Engine`: those of a run, checked in the same way, for cameras that have no source."""

import os
from collections.abc import Mapping
from typing import Any

from foveate.errors import UsageError
from foveate.settings.fields import SHARED_KEYS, validated
from foveate.settings.load import make_settings
from foveate.settings.options import EngineOptions, RunOptions
from foveate.settings.rules import checked_rules
from foveate.settings.schema import Camera, Rule, Settings

ONLY_FOR_RUNS = RunOptions.__optional_keys__ - EngineOptions.__optional_keys__ | {"source"}
NO_SOURCE = {"source": "frames"}


class EngineSettings:
    def __init__(self, model: Any, given: Mapping[str, Any]) -> None:
        """Raises UsageError. `model` is a file, a name, or None."""
        if not isinstance(model, str | os.PathLike | None):
            raise UsageError(f"The model is a {type(model).__name__}: give an ONNX file, a model's name or a function")
        self.run = make_settings({"camera": NO_SOURCE}, model=model, **_for_an_engine(given) | {"alerts": None})
        self._alerts = given.get("alerts") or {}
        self._shared = {key: value for key, value in given.items() if key in SHARED_KEYS}

    def rules(self, cameras: Mapping[str, Camera]) -> dict[str, Rule]:
        """Returns the alert rules, checked against these cameras and against the defaults of later ones."""
        later = {"*": self.run.cameras["camera"]}
        rules = validated(Settings, {"cameras": {}, "alerts": checked_rules(self._alerts, {**cameras, **later})}).alerts
        if any(rule.clip for rule in rules.values()):
            raise _only_for_runs("clip")
        return rules

    def cameras(self, own: Mapping[str, Any]) -> dict[str, Camera]:
        """Returns each camera with its own settings merged over the shared ones. A `Camera` is used as it is."""
        if not isinstance(own, Mapping):
            raise UsageError('Give `cameras` as settings by name, such as {"gate": {"min_size": 24}}')
        entries: dict[str, Any] = {}
        for name, settings in own.items():
            if not isinstance(name, str):
                raise UsageError(f"A camera's name is text, and {name!r} is not")
            if not isinstance(settings, Mapping | Camera):
                raise UsageError(f"camera {name!r}: give its settings as a dict, and its frames to `step`")
            complete = isinstance(settings, Camera)
            entries[name] = settings if complete else self._shared | _for_an_engine(settings) | NO_SOURCE
        return dict(make_settings(entries).cameras) if entries else {}


def _for_an_engine(given: Any) -> dict[str, Any]:
    for key in ONLY_FOR_RUNS & {key for key, value in given.items() if value is not None}:
        raise _only_for_runs(key)
    return dict(given)


def _only_for_runs(key: str) -> UsageError:
    return UsageError(f"`{key}` is a setting of foveate.run: an Engine reads no source and writes no output")
