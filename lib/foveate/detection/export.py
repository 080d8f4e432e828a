"""Finds out what an ONNX file is, by running it once on a blank picture."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from foveate.boxes import Size
from foveate.detection import hub, names, rewrite
from foveate.detection.format import Pixels, Trial
from foveate.detection.formats import FEEDS, FORMATS
from foveate.detection.session import PLANES, Session, reason
from foveate.errors import UsageError
from foveate.settings.file import read_text

FREE_SIDE = 640
"""The input size of an export whose size is dynamic and not in its metadata. All these families train near it."""
MAX_SIDE = 4096
MAX_BATCH = 64

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


@dataclass(frozen=True)
class Export:
    """What an ONNX file turned out to be. The fields mean the same as those of `Model`."""

    format: str
    size: Size
    names: tuple[str, ...]
    batch: int | None
    ready: bool
    counted: int | None
    quantisable: bool


def read_export(path: Path, named: bool = False) -> Export:
    """Describe the ONNX file at `path`, or raise a UsageError that says why it can't be used.

    With `named`, the user names the classes, so the file's own names need not be readable.
    """
    proto = _parse(path)
    about = {entry.key: entry.value for entry in proto.metadata_props}
    if about.get("task", "detect") != "detect":
        raise UsageError(f"{path} is a {about['task']} model: export one whose task is detect")
    inputs = rewrite.fed(proto.graph)
    shapes = ", ".join(map(_shape, inputs))
    images = [value for value in inputs if value.name not in FEEDS]
    if len(images) != 1 or not _is_image(images[0]):
        raise _unknown(path, shapes, ", ".join(map(_shape, proto.graph.output)))
    batch, _, height, width = rewrite.declared(images[0])
    ready = images[0].name == PLANES
    config = _config(path) if any(output.name == "pred_boxes" for output in proto.graph.output) else {}
    about = config | about

    free = (width, height) if width and height else _free_size(path, about)
    size = width or free[0], height or free[1]
    if max(size) > MAX_SIDE or (batch or 1) > MAX_BATCH:
        raise UsageError(
            f"{path} takes {batch or 1} pictures of {size[0]}×{size[1]}: "
            f"export it with sides up to {MAX_SIDE}, and a batch up to {MAX_BATCH}"
        )

    try:
        rewrite.take_planes(proto, Pixels(), size, batch or 1)
        outputs = Session(proto).run(np.full((batch or 1, 3, *size[::-1]), Pixels().pad, np.uint8))
    except Exception as error:  # the runtime's errors have no other base
        raise UsageError(f"{path} does not run on ONNX Runtime: {reason(error)}") from None
    said = ", ".join(f"{name} {list(array.shape)}" for name, array in outputs.items())
    if any(array.shape[:1] != (batch or 1,) for array in outputs.values()):
        raise _unknown(path, shapes, said)
    first = {name: array[0] for name, array in outputs.items()}
    trial = Trial(size, frozenset(value.name for value in inputs), first, about.get("model_type"))
    name = next((name for name, layout in FORMATS.items() if layout.fits(trial)), None)
    if name is None:
        raise _unknown(path, shapes, said)

    count = FORMATS[name].classes(trial) or _classes_ranked(proto.graph)
    known = names.carried(about.get("names", "[]"))
    if known is None and not named:
        raise UsageError(f"{path}: its class names are neither a list nor a dict by label: give them as class_names")
    if known and count not in (None, len(known)):
        raise UsageError(f"{path} names {len(known)} classes, but its output ({said}) has {count}: export it again")
    counted, is_default = count or len(known or ()) or None, ready and proto.graph.name == hub.DEFAULT
    return Export(name, size, known or names.assumed(count), batch, ready, counted, is_default)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(path, format="protobuf")
    except (OSError, onnx.checker.ValidationError) as error:
        raise UsageError(f"Can't read the model {path}: {reason(error)}") from None
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.graph.output:
        raise UsageError(f"{path} is not a whole ONNX file: export the model to ONNX, or copy it again")
    return proto


def _is_image(value: onnx.ValueInfoProto) -> bool:
    shape = rewrite.declared(value)
    typed = value.type.tensor_type.elem_type in _FLOATS or value.name == PLANES
    return typed and len(shape) == 4 and shape[1] in (3, None) and shape[3] != 3


def _free_size(path: Path, about: dict[str, str]) -> Size:
    match names.literal(about.get("imgsz", str(FREE_SIDE))):
        case int(side) | [int(side)] if side > 0:
            return side, side
        case [int(height), int(width)] if min(height, width) > 0:
            return width, height
    raise UsageError(f"{path} has a dynamic size, and its imgsz is not [height, width]: export it with a fixed size")


def _config(path: Path) -> dict[str, str]:
    """A Hugging Face export's config.json, as metadata. It lies beside the file, or above its onnx/ folder."""
    folders = path.parents[: 2 if path.parent.name == "onnx" else 1]
    file = next((folder / "config.json" for folder in folders if (folder / "config.json").is_file()), None)
    text = read_text(file) if file else "{}"
    try:
        config = json.loads(text)
        found = {"names": config.get("id2label"), "model_type": config.get("model_type")}
    except (ValueError, RecursionError, AttributeError) as error:
        raise UsageError(f"Can't read {file}, the model's config: {reason(error)}") from None
    return {key: str(value) for key, value in found.items() if value}


def _classes_ranked(graph: onnx.GraphProto) -> int | None:
    """The class count of a graph that ranks all pairs of box and class: it divides each pair's index by it."""
    known = rewrite.constants(graph)
    indices = {node.output[1] for node in graph.node if node.op_type == "TopK"}
    for node in reversed(graph.node):
        if node.op_type in ("Div", "Mod") and node.input[0] in indices and node.input[1] in known:
            count = int(onnx.numpy_helper.to_array(known[node.input[1]]).flat[0])
            return count if 0 < count <= names.MAX_CLASSES else None
    return None


def _shape(value: onnx.ValueInfoProto) -> str:
    element = onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type).lower()
    return f"{value.name} {element} [{', '.join(str(side or '?') for side in rewrite.declared(value))}]"


def _unknown(path: Path, inputs: str, outputs: str) -> UsageError:
    return UsageError(
        f"{path} has a layout that foveate does not know (in: {inputs}; out: {outputs}): "
        f"use a detector as its makers export it, in one of the formats {', '.join(FORMATS)}"
    )
