"""Saves a mask, zone or line that was drawn on the live page into the config file."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel

from foveate.errors import UsageError
from foveate.settings.fields import validated
from foveate.settings.load import make_settings
from foveate.settings.schema import Camera
from foveate.settings.splice import Document, Node, flow


class Drawing(BaseModel):
    """A shape to add, or with `remove` one to take away. A zone or line replaces that of the same name."""

    camera: str
    kind: Literal["mask", "zones", "lines"]
    name: str = ""
    points: list[tuple[float, float]] = []
    remove: bool = False

    def applied_to(self, camera: Camera) -> Camera:
        """The camera with this change. Raises UsageError if a config could not hold it."""
        shapes = getattr(camera, self.kind)
        if self.kind == "mask":
            shapes = [polygon for polygon in shapes if polygon != self.points] + [self.points] * (not self.remove)
        else:
            shapes = {name: points for name, points in shapes.items() if name != self.name}
            shapes |= {} if self.remove else {self.name: self.points}
        checked = validated(Camera, {"source": "", self.kind: shapes})
        return camera.model_copy(update={self.kind: getattr(checked, self.kind)})


def save_drawing(path: Path, drawing: Drawing) -> None:
    """Write the drawing into the config file. Raises UsageError, and leaves the file, if more than it would change."""
    cameras = make_settings(path).cameras
    if drawing.camera not in cameras:
        raise UsageError(f"{path.name} no longer has this camera")
    old, new = cameras[drawing.camera], drawing.applied_to(cameras[drawing.camera])
    try:
        if not os.access(path, os.W_OK):  # Replacing it would succeed all the same.
            raise PermissionError(errno.EACCES, "it is read-only")
        data = path.read_bytes()
        encoding = json.detect_encoding(data)
        document = Document(data.decode(encoding))
        _name_cameras(document, list(cameras))
        _edit(document, drawing, getattr(old, drawing.kind), getattr(new, drawing.kind))
        _replace_checked(path, document.text.encode(encoding), cameras | {drawing.camera: new})
    except yaml.YAMLError:
        raise UsageError(f"{path.name} is laid out in a way that can't be changed from here") from None
    except OSError as error:
        by_hand = f"Where it is kept, give this camera `{drawing.kind}: {flow(getattr(new, drawing.kind))}`"
        raise UsageError(f"{path.name} can't be written: {error.strerror}. {by_hand}") from None


def whole_config(cameras: dict[str, Camera]) -> str:
    """A config of these cameras' sources and shapes, for a run that has no file. It holds no secret."""
    lines = ["cameras:"]
    for name, camera in cameras.items():
        lines += [f"  {flow(name)}:", f"    source: {flow(camera.source.replace('${', '$${'))}"]
        if camera.password or camera.secret_url:
            lines[-1] += "    # Its login or key is not shown: put the whole address here."
        if camera.substream:
            lines += [f"    substream: {flow(camera.substream.replace('${', '$${'))}"]
        lines += [
            f"    {kind}: {flow(shapes)}" for kind in ("mask", "zones", "lines") if (shapes := getattr(camera, kind))
        ]
    return "\n".join(lines) + "\n"


def _edit(document: Document, drawing: Drawing, old: Any, new: Any) -> None:
    camera = _camera_mapping(document, drawing.camera)
    entry = camera.entry(_spelt(drawing.kind))
    if entry is None:
        # The camera's own key overrides `defaults`, so the shapes that it inherited from there are written too.
        if not (camera.is_block and new):
            return document.append(camera, f"{flow(drawing.kind)}: {flow(new)}")
        if drawing.kind == "mask":
            lines = [f"- {flow(polygon)}" for polygon in new]
        else:
            lines = [f"{flow(name)}: {flow(points)}" for name, points in new.items()]
        return document.append(camera, "\n".join([f"{drawing.kind}:", *lines]))
    key, shapes = entry
    # One entry of a block changes in place, which leaves each comment beside its shape.
    if shapes.is_block and shapes.is_mapping and new:
        if (same := shapes.entry(drawing.name.__eq__)) and drawing.remove:
            return document.remove(*same)
        if same:
            return document.replace(*same, flow(drawing.points))
        if not drawing.remove:
            return document.append(shapes, f"{flow(drawing.name)}: {flow(drawing.points)}")
    elif shapes.is_block and shapes.is_list and len(shapes.children) == len(old) and new[:-1] == old:
        return document.append(shapes, f"- {flow(drawing.points)}")
    return document.replace(key, shapes, flow(new))


def _name_cameras(document: Document, names: list[str]) -> None:
    """Turn a list of sources into a mapping, since only that gives each camera a place for its shapes."""
    entry = document.root().entry(_spelt("cameras"))
    if entry is None or entry[1].is_mapping:
        return
    items = entry[1].children or [entry[1]]
    if all(isinstance(item.event, yaml.ScalarEvent) for item in items):
        sources = {name: item.event.value.removeprefix(f"{name}=") for name, item in zip(names, items, strict=True)}
        document.replace(*entry, flow(sources))


def _camera_mapping(document: Document, name: str) -> Node:
    """The camera's settings. One that is only a source or an alias is first made a mapping."""
    cameras = document.root().entry(_spelt("cameras"))
    if cameras is None or (entry := cameras[1].entry(name.__eq__)) is None:
        raise UsageError("to save a drawing, give this camera a line of its own in the config, as `NAME: SOURCE`")
    key, camera = entry
    if camera.is_mapping:
        return camera
    document.nest(cameras[1], key, camera, "<<" if isinstance(camera.event, yaml.AliasEvent) else "source")
    return _camera_mapping(document, name)


def _spelt(proper: str) -> Callable[[str], bool]:
    return lambda key: key.lower() == proper


def _replace_checked(path: Path, data: bytes, wanted: dict[str, Camera]) -> None:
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
        if _compared(made.cameras) != _compared(wanted):
            raise UsageError(f"other cameras in {path.name} share this one's settings, and would change with it")
        shutil.copymode(path, trial)
        with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no owners.
            os.chown(trial, path.stat().st_uid, path.stat().st_gid)
        trial.replace(path.resolve())
    finally:
        trial.unlink(missing_ok=True)


def _compared(cameras: dict[str, Camera]) -> dict[str, Any]:
    """The cameras without their rules, which hold line numbers that an edit may shift."""
    return {name: camera.model_dump(exclude={"alerts"}) for name, camera in cameras.items()}
