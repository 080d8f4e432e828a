"""Saves a mask, zone, line or ignored object that was drawn on the live page into the config file."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel

from foveate.errors import UsageError
from foveate.settings.fields import validated
from foveate.settings.file import read_config, shown
from foveate.settings.load import make_settings
from foveate.settings.rules import check_directions
from foveate.settings.saving import as_typed, save, setting, spelt
from foveate.settings.schema import Camera, Settings
from foveate.settings.splice import Document, Node, flow

SHAPE_KEYS = "mask", "ignore", "zones", "lines", "directions"


class Drawing(BaseModel):
    """A shape to add, or with `remove` one to take away. A zone or line replaces that of the same name."""

    camera: str
    kind: Literal["mask", "ignore", "zones", "lines"]
    name: str = ""
    points: list[tuple[float, float]] = []
    directions: dict[str, str] = {}
    """A line's names for `left` and `right`."""
    remove: bool = False

    def applied_to(self, camera: Camera) -> Camera:
        """The camera with this change. Raises UsageError if a config could not hold it."""
        shapes, kept = getattr(camera, self.kind), not self.remove
        fields: dict[str, Any]
        if isinstance(shapes, list):
            fields = {self.kind: [own for own in shapes if own != self.points] + [self.points] * kept}
        else:
            fields = {self.kind: _with(shapes, self.name, self.points if kept else None)}
        if self.kind == "lines":
            fields["directions"] = _with(camera.directions, self.name, (kept and self.directions) or None)
        checked = validated(Camera, {"source": "", **fields})
        changed = camera.model_copy(update={key: getattr(checked, key) for key in fields})
        check_directions(self.camera, changed)
        return changed


def save_drawing(path: Path, drawing: Drawing) -> None:
    """Write the drawing into the config file. Raises UsageError, and leaves the file, if more than it would change."""
    settings, name = make_settings(path), drawing.camera
    if name not in settings.cameras:
        raise UsageError(f"{path.name} no longer has this camera")
    old, new = settings.cameras[name], drawing.applied_to(settings.cameras[name])
    wanted = settings.model_copy(update={"cameras": settings.cameras | {name: new}})
    _check_unused(drawing, wanted)
    config = read_config(path, variables=False)
    cameras = setting(config, "cameras")
    own, changes = cameras.get(name) if isinstance(cameras, dict) else None, {}
    for key in (key for key in SHAPE_KEYS if getattr(old, key) != getattr(new, key)):
        typed = setting(own, key) or setting(setting(config, "defaults"), key)
        if isinstance(typed, list) and typed and not isinstance(typed[0][0], list):  # One shape, not in a list.
            typed = [typed]
        changes[key] = as_typed(getattr(new, key), getattr(old, key), typed)

    def edit(document: Document) -> None:
        _name_cameras(document, list(settings.cameras))
        for key, shapes in changes.items():
            _edit(document, drawing, key, len(getattr(old, key)), shapes)

    by_hand = " and ".join(f"`{key}: {flow(shapes)}`" for key, shapes in changes.items())
    if changes:
        save(path, edit, wanted, f"give this camera {by_hand}")


def whole_config(cameras: dict[str, Camera]) -> str:
    """A config of these cameras' sources and shapes, for a run that has no file. It holds no secret."""
    lines = ["cameras:"]
    for name, camera in cameras.items():
        lines += [f"  {flow(name)}:", f"    source: {flow(camera.source.replace('${', '$${'))}"]
        if camera.password or camera.secret_url:
            lines[-1] += "    # Its login or key is not shown: put the whole address here."
        if camera.substream:
            lines += [f"    substream: {flow(camera.substream.replace('${', '$${'))}"]
        lines += [f"    {kind}: {flow(shapes)}" for kind in SHAPE_KEYS if (shapes := getattr(camera, kind))]
    return "\n".join(lines) + "\n"


def _with(entries: dict[str, Any], name: str, value: Any) -> Any:
    """The entries with this one set, or with None removed."""
    return {key: own for key, own in (entries | {name: value}).items() if own is not None}


def _check_unused(drawing: Drawing, after: Settings) -> None:
    """Raises UsageError if a rule needs the zone or line that the drawing removes."""
    noun = drawing.kind.removesuffix("s")
    for title, rule in after.alerts.items() if drawing.remove else ():
        if drawing.kind in ("zones", "lines") and getattr(rule, noun) == drawing.name:
            fitting = [name for name, camera in after.cameras.items() if rule.fits(camera)]
            if not fitting or drawing.camera in (rule.cameras or ()):
                raise UsageError(f"the rule {shown(title)} uses this {noun}: change or remove that rule first")


def _edit(document: Document, drawing: Drawing, key: str, old_count: int, new: Any) -> None:
    camera = _camera_mapping(document, drawing.camera)
    entry = camera.entry(spelt(key))
    if entry is None:
        # The camera's own key overrides `defaults`, so the shapes that it inherited from there are written too.
        if not (camera.is_block and new):
            return document.append(camera, f"{flow(key)}: {flow(new)}")
        if isinstance(new, list):
            lines = [f"- {flow(shape)}" for shape in new]
        else:
            lines = [f"{flow(name)}: {flow(shape)}" for name, shape in new.items()]
        return document.append(camera, "\n".join([f"{key}:", *lines]))
    shapes = entry[1]
    # One entry of a block changes in place, which leaves each comment beside its shape.
    if shapes.is_block and shapes.is_mapping and new:
        if (same := shapes.entry(drawing.name.__eq__)) and drawing.name not in new:
            return document.remove(shapes, *same)
        if same:
            return document.replace(*same, flow(new[drawing.name]))
        if drawing.name in new:
            return document.append(shapes, f"{flow(drawing.name)}: {flow(new[drawing.name])}")
    elif shapes.is_block and shapes.is_list and len(shapes.children) == old_count == len(new) - 1:
        return document.append(shapes, f"- {flow(new[-1])}")
    return document.replace(*entry, flow(new))


def _name_cameras(document: Document, names: list[str]) -> None:
    """Turn a list of sources into a mapping, since only that gives each camera a place for its shapes."""
    entry = document.root().entry(spelt("cameras"))
    if entry is None or entry[1].is_mapping:
        return
    items = entry[1].children or [entry[1]]
    if all(isinstance(item.event, yaml.ScalarEvent) for item in items):
        sources = {name: item.event.value.removeprefix(f"{name}=") for name, item in zip(names, items, strict=True)}
        document.replace(*entry, flow(sources))


def _camera_mapping(document: Document, name: str) -> Node:
    """The camera's settings. One that is only a source or an alias is first made a mapping."""
    cameras = document.root().entry(spelt("cameras"))
    if cameras is None or (entry := cameras[1].entry(name.__eq__)) is None:
        raise UsageError("to save a drawing, give this camera a line of its own in the config, as `NAME: SOURCE`")
    key, camera = entry
    if camera.is_mapping:
        return camera
    document.nest(cameras[1], key, camera, "<<" if isinstance(camera.event, yaml.AliasEvent) else "source")
    return _camera_mapping(document, name)
