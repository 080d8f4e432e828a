"""The int8 copy of the default model that a CPU runs. It is made on first use, and kept in the cache."""

import hashlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from foveate.detection import hub
from foveate.detection.model import Model
from foveate.errors import UsageError

if TYPE_CHECKING:
    from onnx import ModelProto

_VERSION = 1  # raise it when the quantised graph changes, so that cached ones are made again


def int8_graph(model: Model) -> "Path | ModelProto":
    """The cached file of this model's int8 graph; or the graph itself, if the cache can't be written."""
    with model.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    path = (model.cache or hub.cache_folder()) / "int8" / f"{digest[:16]}-v{_VERSION}.onnx"
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(path.with_suffix(".lock")))  # of several detectors, one does the work
        if path.is_file():
            return path
        import onnx

        from foveate.detection.inference import as_planes
        from foveate.detection.pictures import sample_pictures
        from foveate.detection.quantise import quantised

        pictures = sample_pictures(model.size, model.pad)
        graph = quantised(onnx.load(model.path, format="protobuf"), as_planes(model, pictures, len(pictures)))
        with suppress(UsageError):
            hub.keep(path, graph.SerializeToString)
        return graph
