"""Starts a model on a CPU, with the edits that make a YOLO export quicker there and leave its outputs the same."""

from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np

from foveate.detection.format import Trial
from foveate.detection.formats import FORMATS
from foveate.detection.model import Model
from foveate.detection.session import Session
from foveate.detection.trimming import LEAST_HEIGHT, STRIDE

if TYPE_CHECKING:
    from onnx import ModelProto


def start(model: Model, batch: int, threads: int) -> tuple[Session, str]:
    """The session and its precision. Where it can, the runtime reads a file itself, which takes far less memory."""
    if model.quantisable and model.precision == "auto" and batch == 1:
        from foveate.detection.int8 import int8_graph

        return Session(int8_graph(model), threads=threads), "int8"
    if model.ready and batch == model.batch:
        return Session(model.path, threads=threads), "fp32"
    from foveate.detection.batching import float_graph

    graph = float_graph(model, batch)
    plain = Session(graph, threads=threads)
    return _quicker(model, graph, plain, threads) or plain, "fp32"


def _quicker(model: Model, graph: "ModelProto", plain: Session, threads: int) -> Session | None:
    """A session of the edited graph, or None if it fails a trial: most exports but YOLOX's fix their height."""
    from foveate.detection import rewrite

    layout, (width, height) = FORMATS[model.format], model.size
    if not layout.any_height or height % STRIDE or height <= LEAST_HEIGHT:
        return None
    graph = deepcopy(graph)
    rewrite.free_height(graph)
    rewrite.fold_focus(graph)
    rewrite.leave_transposed(graph)
    planes = np.random.default_rng(0).integers(256, size=(plain.batch, 3, height, width), dtype=np.uint8)
    try:
        session = Session(graph, threads=threads)
        short, whole = session.run(planes[:, :, :LEAST_HEIGHT].copy()), session.run(planes)
    except Exception:  # the runtime's errors have no other base
        return None
    same = all(np.allclose(whole[name], own, rtol=1e-2, atol=1e-2) for name, own in plain.run(planes).items())
    trial = Trial((width, LEAST_HEIGHT), frozenset(), {name: array[0] for name, array in short.items()}, None)
    return session if same and layout.fits(trial) else None
