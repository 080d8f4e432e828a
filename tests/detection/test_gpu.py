"""The graphs that a GPU would get, and the checks at its start. The CPU runs them in the GPU's place."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from foveate.actors import detector as actors
from foveate.attention.bids import GRANT, Crops
from foveate.detection import devices, gpu, rewrite, runtime
from foveate.detection.batching import float_graph
from foveate.detection.model import load_model
from foveate.detection.pictures import sample_pictures
from foveate.detection.runtime import Detector
from foveate.detection.session import CPU, Session
from foveate.errors import UsageError
from tests.detection.exports import OBJECTS, SIZE, export, save

CROWD = np.float32([[10 * n, 8, 10 * n + 8, 48, 0.9, 0] for n in range(6)])
GREY = np.full((1, *SIZE[::-1], 3), 100, np.uint8)


@pytest.fixture(autouse=True)
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr(runtime, "choose_device", lambda device: device)
    monkeypatch.setattr(devices, "providers", lambda *_: nullcontext([CPU]))


def edited(path, *nodes, **constants):
    """The export with these nodes after its output, which they read as `before` and write as `output0`."""
    model = onnx.load(path)
    model.graph.node[-1].output[0] = "before"
    model.graph.node.extend(helper.make_node(kind, inputs, [output], **more) for kind, inputs, output, more in nodes)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.save(model, path)
    return path


def blind_in_fp16(folder):
    """A model that scales its output by a number that FP16 can't hold."""
    up, down = ("Mul", ["before", "huge"], "scaled", {}), ("Div", ["scaled", "large"], "half_way", {})
    nodes = up, down, ("Div", ["half_way", "large"], "output0", {})
    return edited(export(folder, "yolov8", CROWD), *nodes, huge=np.float32(1e8), large=np.float32(1e4))


def test_a_real_model_passes_the_check_and_runs_in_fp16(nano):
    detector = Detector(nano, "cuda", 1, batch=1)
    assert (detector.precision, detector.warning) == ("fp16", None)


def test_swapped_colours_fail_the_comparison(nano):
    detector, rgb = Detector(nano, "cpu", 1), sample_pictures(nano.size, nano.pad)
    right = detector.detect(rgb)
    assert gpu.agreement(right, right) == 1
    assert gpu.agreement(right, detector.detect(rgb[..., ::-1])) < gpu.MIN_AGREEMENT


def test_a_model_that_loses_its_boxes_in_fp16_runs_in_fp32_and_says_so(tmp_path):
    model = load_model(blind_in_fp16(tmp_path))
    detector = Detector(model, "cuda", 1)
    assert (detector.precision, len(detector.detect(GREY)[0])) == ("fp32", len(CROWD))
    assert "only 0% of its confident boxes" in detector.warning
    forced = Detector(replace(model, precision="fp16"), "cuda", 1)
    assert (forced.precision, len(forced.detect(GREY)[0])) == ("fp16", 0)


def test_precision_fp32_is_never_converted(tmp_path):
    detector = Detector(load_model(blind_in_fp16(tmp_path), precision="fp32"), "cuda", 1)
    assert (detector.precision, detector.warning, len(detector.detect(GREY)[0])) == ("fp32", None, len(CROWD))


def test_a_model_that_finds_nothing_in_the_samples_is_not_trusted_in_fp16(tmp_path):
    detector = Detector(load_model(export(tmp_path, "yolov8", OBJECTS[:0])), "cuda", 1)
    assert detector.precision == "fp32"
    assert "precision: fp16" in detector.warning


def test_a_graph_that_does_not_start_in_fp16_runs_in_fp32(tmp_path, monkeypatch):
    monkeypatch.setattr(rewrite, "halved", lambda graph: onnx.ModelProto())
    detector = Detector(load_model(export(tmp_path, "yolov8", CROWD)), "cuda", 1)
    assert detector.precision == "fp32"
    assert "does not run" in detector.warning


def test_a_gpu_that_is_wrong_in_fp32_too_is_refused(tmp_path, monkeypatch):
    blind = Session(float_graph(load_model(export(tmp_path / "blind", "yolov8", OBJECTS[:0]))))
    monkeypatch.setattr(gpu, "_session", lambda *_: blind)
    with pytest.raises(UsageError, match=r"even in FP32.*--device cuda"):
        Detector(load_model(export(tmp_path, "yolov8", CROWD)), "tensorrt", 1)


def test_an_export_that_was_converted_to_fp16_runs_in_batches(nano, tmp_path):
    """Ultralytics' half=True uses this converter, with these options."""
    onnx.save(convert_float_to_float16(onnx.load(nano.path), keep_io_types=True), tmp_path / "half.onnx")
    half = Detector(load_model(str(tmp_path / "half.onnx"), precision="fp16"), "cuda", 1, batch=2)
    rgb = sample_pictures(nano.size, nano.pad)[:3]
    assert half.batch == 2
    assert gpu.agreement(half.detect(rgb), Detector(nano, "cpu", 1).detect(rgb)) == 1


@pytest.mark.parametrize("half", [False, True])
def test_grid_sample_stays_in_fp32(tmp_path, half):
    real, element = (np.float16, TensorProto.FLOAT16) if half else (np.float32, TensorProto.FLOAT)
    model = onnx.load(path := export(tmp_path, "detr", half=half))
    model.graph.initializer.append(numpy_helper.from_array(np.zeros((1, 2, 2, 2), real), "grid"))
    for name in ("first", "second"):  # nodes need no names, and the converter builds names from theirs
        model.graph.node.append(helper.make_node("GridSample", ["images", "grid"], [name]))
        model.graph.output.append(helper.make_tensor_value_info(name, element, None))
    onnx.save(model, path)
    graph = rewrite.halved(float_graph(load_model(path)))
    types = {value.name: value.type.tensor_type.elem_type for value in graph.graph.value_info}
    types |= {tensor.name: tensor.data_type for tensor in graph.graph.initializer}
    sampled = [types[name] for node in graph.graph.node if node.op_type == "GridSample" for name in node.input]
    assert sampled == [TensorProto.FLOAT] * 4
    assert TensorProto.FLOAT16 in types.values()
    assert Session(graph).run(GREY.transpose(0, 3, 1, 2).copy())["second"].shape == (1, 3, 2, 2)


def ranked(folder, filled=None):
    """An end-to-end export with a free batch, which finds a box in any picture but noise.

    With `filled`, only the first so many pictures of a batch get boxes, as with Ultralytics' nms=True, dynamic=True.
    Like real exports it has a Reshape to [1, ...] that is not about the batch.
    """
    constants = {
        "box": np.float32([[[10, 8, 30, 48, 0.9, 0]]]),
        "row": np.array([1, -1]),
        "column": np.array([-1, 1, 1]),
    }
    constants |= {"dark": np.float32(0.47), "axis": np.array(1), "limit": np.float32((filled or 99) + 0.5)}
    steps = [
        ("ReduceMean", ["images"], "mean", {"axes": [1, 2, 3]}),
        ("Reshape", ["mean", "row"], "means", {}),
        ("Less", ["means", "dark"], "seen", {}),
        ("Equal", ["means", "means"], "true", {}),
        ("Cast", ["true"], "ones", {"to": TensorProto.FLOAT}),
        ("CumSum", ["ones", "axis"], "place", {}),
        ("Less", ["place", "limit"], "early", {}),
        ("And", ["seen", "early"], "kept", {}),
        ("Cast", ["kept"], "gate", {"to": TensorProto.FLOAT}),
        ("Reshape", ["gate", "column"], "gates", {}),
        ("Mul", ["gates", "box"], "output0", {}),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **more) for kind, inputs, output, more in steps],
        "ranked",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, *SIZE[::-1]])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return load_model(save(folder, graph), precision="fp16")


@pytest.mark.parametrize(("filled", "batch"), [(None, 8), (8, 8), (7, 1), (1, 1)])
def test_a_free_batch_is_used_only_if_every_picture_gets_its_boxes(tmp_path, monkeypatch, filled, batch):
    if batch == 1:  # that edit happens to make this small graph right
        monkeypatch.setattr(rewrite, "widen_batch", lambda *_: False)
    else:
        monkeypatch.setattr(rewrite, "widen_batch", lambda *_: pytest.fail("it needs no edit"))
    detector = Detector(ranked(tmp_path, filled), "cuda", 1)
    assert detector.batch == batch
    assert [len(found) for found in detector.detect(GREY.repeat(9, 0))] == [1] * 9


def test_a_run_on_ray_is_told_once_that_its_detector_fell_back(tmp_path):
    actor = actors.Detector(actors.DetectorSetup(load_model(blind_in_fp16(tmp_path)), None, "cuda", 1))
    grants = np.zeros(1, GRANT)
    grants["size"] = SIZE
    first, second = (asyncio.run(actor.detect(Crops(grants, GREY.ravel()))).warning for _ in range(2))
    assert "runs in FP32" in first
    assert second is None
