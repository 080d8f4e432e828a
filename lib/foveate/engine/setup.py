"""From checked settings to what the phases are made from. `Engine` and runs share these steps."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import cache

from foveate.attention.policies import POLICIES
from foveate.boxes import Size
from foveate.detection.model import Model, load_model
from foveate.engine.detectors import DetectFunction, function_model
from foveate.engine.messages import Setup
from foveate.errors import UsageError
from foveate.settings import Camera, Rule, Settings
from foveate.settings.rules import rules_of
from foveate.tuning import Tuning


def check_policy(settings: Settings) -> None:
    """Raises UsageError for a policy or a tuning parameter that does not exist."""
    _known("policy", settings.policy, list(POLICIES))
    for name in settings.tuning:
        _known("tuning parameter", name, [parameter.name for parameter in fields(Tuning)])


def find_model(settings: Settings, function: DetectFunction | None, input_size: int | Size | None) -> Model:
    """The model of the settings, which may need a download, or else the description of the user's function."""
    if function is not None:
        return function_model(input_size, settings.class_names)
    if input_size is not None:
        raise UsageError("input_size goes with a function as the detector: a model file has a size of its own")
    return load_model(settings.model, settings.class_names, settings.precision)


def make_setup(settings: Settings, model: Model) -> Setup:
    return Setup(model, settings.policy, Tuning(**settings.tuning), settings.budget)


def with_classes(cameras: Mapping[str, Camera], classes: list[str] | None, model: Model) -> dict[str, Camera]:
    """Each camera with its own classes or else these, spelt as the model spells them. Records and topics will too."""
    asked = {name: tuple(camera.classes or classes or ()) for name, camera in cameras.items()}
    spelt = {own: [model.names[n] for n in model.labels(list(own))] for own in dict.fromkeys(asked.values()) if own}
    return {name: camera.model_copy(update={"classes": spelt.get(asked[name])}) for name, camera in cameras.items()}


def with_rules(cameras: Mapping[str, Camera], rules: Mapping[str, Rule], model: Model) -> dict[str, Camera]:
    """Each camera with the alert rules that apply to it. Raises UsageError for a class that could never raise one."""

    @cache
    def spelt(*classes: str) -> list[str]:
        return [model.names[label] for label in model.labels(list(classes))]

    own = {name: rules_of(name, camera, rules, lambda typed: spelt(*typed or ())) for name, camera in cameras.items()}
    return {name: c.model_copy(update={"alerts": own[name]}) if own[name] else c for name, c in cameras.items()}


def _known(what: str, name: str, choices: list[str]) -> None:
    if name not in choices:
        close = get_close_matches(name, choices, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}"
        raise UsageError(f"There is no {what} {name!r}. {hint}")
