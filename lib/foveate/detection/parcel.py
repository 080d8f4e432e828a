"""Sends a model to another machine, which keeps it in its own cache under the hash of its bytes."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from foveate.detection import hub
from foveate.detection.model import Model


def pack(model: Model) -> tuple[str, bytes]:
    """The hash and the bytes of one file that holds the whole model."""
    if model.ready:
        data = model.path.read_bytes()
    else:
        import onnx

        data = onnx.load(model.path, format="protobuf").SerializeToString()  # its weights may be files of their own
    return hashlib.sha256(data).hexdigest(), data


def unpack(model: Model, digest: str, fetch: Callable[[], bytes]) -> Model:
    """The model with its path in this machine's cache. `fetch` is called for its bytes only the first time."""
    path = hub.cache_folder() / "models" / digest[:16] / model.path.name
    if not path.is_file():
        hub.keep(path, fetch)
    return replace(model, path=path, cache=hub.cache_folder())
