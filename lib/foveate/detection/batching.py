"""The FP32 graph that a detector runs, at the batch that it asks for where the export allows that."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import ModelProto

from foveate.boxes import Array
from foveate.detection import rewrite
from foveate.detection.formats import FORMATS
from foveate.detection.inference import as_planes
from foveate.detection.model import Model
from foveate.detection.session import Session


def float_graph(model: Model, batch: int = 1) -> ModelProto:
    """The model in FP32 with uint8 planes as its input.

    It takes `batch` pictures if a trial on the CPU shows that each gets the outputs that it gets alone. Otherwise it
    takes one picture, or the larger batch that its file fixes.
    """
    single, pixels = onnx.load(model.path, format="protobuf"), FORMATS[model.format].pixels
    rewrite.to_fp32(single)
    own = model.batch or 1
    wide = deepcopy(single) if own == 1 and batch > 1 else None
    rewrite.take_planes(single, pixels, model.size, own)
    if wide is None:
        return single
    rewrite.take_planes(wide, pixels, model.size, batch)

    planes, session = _two_pictures(model), Session(single)
    first, second = session.run(planes[:1]), session.run(planes[1:])
    if all(np.array_equal(first[name], second[name]) for name in first):
        return single  # a graph with its own NMS found nothing in either, so a trial would prove nothing
    alone = {name: np.concatenate([first[name], second[name]]) for name in first}
    if _batches_alike(wide, planes, alone):  # an export with a free batch needs no edit, and the edit can break it
        return wide
    return wide if rewrite.widen_batch(wide, batch) and _batches_alike(wide, planes, alone) else single


def _two_pictures(model: Model) -> Array:
    """The planes of a picture with objects in it, and of noise."""
    from foveate.detection.pictures import sample_pictures

    planes = as_planes(model, sample_pictures(model.size, model.pad)[2:3], 2)
    planes[1] = np.random.default_rng(0).integers(256, size=planes[1].shape)
    return planes


def _batches_alike(wide: ModelProto, planes: Array, alone: dict[str, Array]) -> bool:
    """Whether both pictures get the outputs in `alone` at every place in the batch.

    Every place is tried with both, since some exports with their own NMS fill only the first places with boxes.
    """
    try:
        session = Session(wide)
        for which in (np.arange(session.batch) % 2, 1 - np.arange(session.batch) % 2):
            for name, together in session.run(planes[which]).items():
                expected = alone[name][which]
                if together.shape != expected.shape or not np.allclose(together, expected, rtol=1e-3, atol=1e-3):
                    return False
    except Exception:  # the runtime's errors have no other base
        return False
    return True
