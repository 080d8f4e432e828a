"""Checks alert rules against the cameras and classes that they name, and hands each camera its rules."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from foveate.errors import UsageError
from foveate.settings.fields import fields_of, validated
from foveate.settings.file import place_of, shown
from foveate.settings.schema import Camera, Rule

RULE_KEYS = [key for key in Rule.model_fields if key not in ("classes_typed_at", "armed")]


def checked_rules(typed: Any, cameras: Mapping[str, Camera]) -> Any:
    """Returns the rules under `alerts`, by name. Raises UsageError, with the line, for one that could never fire."""
    if not isinstance(typed, Mapping):
        return typed  # Settings says what is wrong with it.
    return {name: _checked_rule(name, entry, cameras) for name, entry in typed.items()}


def rules_of(
    name: str, camera: Camera, rules: Mapping[str, Rule], spelled: Callable[[list[str] | None], list[str]]
) -> dict[str, Rule]:
    """Returns the rules that apply to one camera, with their classes as the model spells them.

    `spelled` gives the model's names for typed ones, or the default classes for None, and raises UsageError for a
    name that the model does not have.
    """
    own = {}
    for title, rule in rules.items():
        if name not in (rule.cameras or [name]) or not rule.fits(camera):
            continue
        about, classes = f"{rule.classes_typed_at or ''}alert {shown(title)}: ", None
        if rule.classes:
            try:
                classes = spelled(rule.classes)
            except UsageError as error:
                raise UsageError(f"{about}{error}") from None
            if not set(classes) & set(spelled(camera.classes)):
                raise UsageError(
                    f"{about}camera {shown(name)} reports none of these classes: add them to its `classes`, "
                    "or list other `cameras` in the rule"
                )
        own[title] = rule.model_copy(update={"cameras": None, "classes": classes, "classes_typed_at": None})
        if rule.line and rule.direction:
            own[title] = own[title].model_copy(update={"direction": camera.side_of(rule.line, rule.direction)})
    return own


def _checked_rule(name: str, entry: Any, cameras: Mapping[str, Camera]) -> Rule:
    about = f"alert {shown(name)}"
    if isinstance(entry, Rule):
        entry = entry.model_dump(exclude_unset=True, include=set(RULE_KEYS))
    fields = fields_of({} if entry is None else entry, RULE_KEYS, f"{place_of(name)}{about}")
    places = {key: place_of(key) for key in fields}
    rule = validated(Rule, fields | {"classes_typed_at": places.get("classes")}, name, "alert")
    for camera in rule.cameras or ():
        if camera not in cameras:
            raise UsageError(f"{places['cameras']}{about}: there is no camera {shown(camera)}{_hint(camera, cameras)}")
    # Each camera that is named must have the zone or line. If none is named, one camera is enough.
    groups = {f"camera {shown(one)} has no": [cameras[one]] for one in rule.cameras or ()}
    for subject, group in (groups or {"no camera has the": list(cameras.values())}).items():
        for key, wanted in ("zone", rule.zone), ("line", rule.line):
            known = {one for camera in group for one in getattr(camera, f"{key}s")}
            if wanted is not None and wanted not in known:
                hint = _hint(wanted, known) or f": add it under a camera's `{key}s`"
                raise UsageError(f"{places[key]}{about}: {subject} {key} {shown(wanted)}{hint}")
    for title, own in ((one, cameras[one]) for one in rule.cameras or cameras):
        if rule.line and rule.direction and rule.fits(own) and not own.side_of(rule.line, rule.direction):
            words = ", ".join(["left", "right", *own.directions.get(rule.line, {}).values()])
            raise UsageError(f"{places['direction']}{about}: direction: on camera {shown(title)}, choose from {words}")
    return rule


def check_directions(name: str, camera: Camera) -> None:
    """Raises UsageError if a name under `directions` belongs to no line, or could mean either side."""
    about = f"{place_of(name)}camera {shown(name)}: directions:"
    for line, names in camera.directions.items():
        if line not in camera.lines:
            raise UsageError(f"{about} it has no line {shown(line)}{_hint(line, camera.lines)}")
        if any(camera.side_of(line, own.lower()) != side for side, own in names.items()):
            raise UsageError(f"{about} give line {shown(line)} two different names, other than left and right")


def _hint(wanted: str, known: Any) -> str:
    close = [one for one in known if one.casefold() == wanted.casefold()] or get_close_matches(wanted[:100], known, 1)
    if close:
        return f": did you mean {close[0]!r}?"
    return f": choose from {', '.join(sorted(known)[:20])}" if known else ""
