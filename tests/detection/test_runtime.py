import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import psutil
import pytest
from onnx import TensorProto, helper

from bench.detection import average_precision, coco_ap50, labelled_frames, mosaic, people_by_size
from foveate.detection import cpu, rewrite
from foveate.detection.batching import float_graph
from foveate.detection.gpu import agreement
from foveate.detection.inference import as_planes, detect_batch
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.detection.session import Session
from tests.detection.exports import export


@pytest.fixture(scope="module")
def plaza(data):
    return labelled_frames(data / "scenes" / "plaza")


@pytest.fixture(scope="module")
def canvases(nano, plaza):
    return np.stack([mosaic(plaza, nano, 40, np.random.default_rng(seed))[0] for seed in range(5)])


def table(answers):
    return [np.column_stack([found.xyxy, found.score, found.label]).tolist() for found in answers]


def test_the_answers_are_the_same_whatever_the_threads_and_the_company(nano, canvases):
    detector = Detector(nano, "cpu", 1)
    together = table(detector.detect(canvases))
    assert all(together)
    assert together == table(detector.detect(canvas[None])[0] for canvas in canvases)
    assert together == table(Detector(nano, "cpu", 2).detect(canvases))
    assert together == table(detector.detect(np.asfortranarray(canvases)))
    with ThreadPoolExecutor(2) as pool:
        assert [together] * 2 == [table(answers) for answers in pool.map(detector.detect, [canvases] * 2)]
    assert detector.provider == "CPUExecutionProvider"
    assert detector.seconds > 0


@pytest.mark.parametrize("filled", [416, 250, 100])
def test_a_cpu_runs_only_the_filled_rows_and_finds_what_the_export_finds(nano, canvases, filled):
    canvas, (session, _), heights = canvases[:1].copy(), cpu.start(nano, 1, 1), []
    canvas[:, filled:] = nano.pad
    run, session.run = session.run, lambda planes: heights.append(planes.shape[2]) or run(planes)
    quick, plain = (detect_batch(nano, each, canvas) for each in (session, Session(float_graph(nano))))
    assert heights == [{416: 416, 250: 256, 100: 160}[filled]]
    assert len(plain[0]) and agreement(quick, plain) == 1


@pytest.mark.parametrize("edit", [rewrite.fold_focus, rewrite.leave_transposed])
def test_an_edit_for_speed_changes_yolox_s_graph_but_not_its_output(nano, canvases, edit):
    plain, edited, planes = float_graph(nano), float_graph(nano), as_planes(nano, canvases[:1], 1)
    edit(edited)
    assert edited != plain
    np.testing.assert_allclose(Session(edited).run(planes)["output"], Session(plain).run(planes)["output"], atol=1e-3)


def test_a_fixed_batch_of_one_is_freed_and_gives_the_same_boxes(nano, canvases):
    wide = Detector(nano, "cpu", 1, batch=3)
    assert (nano.batch, wide.batch) == (1, 3)
    for alone, batched in zip(Detector(nano, "cpu", 1).detect(canvases), wide.detect(canvases), strict=True):
        np.testing.assert_allclose(batched.xyxy, alone.xyxy, atol=0.01)


@pytest.mark.parametrize(("axes", "batch"), [([1, 2, 3], 4), ([0, 1, 2, 3], 1)])
def test_a_batch_is_not_freed_where_its_pictures_would_mix(tmp_path, axes, batch):
    model = onnx.load(path := export(tmp_path, "detr", mask=True))
    model.graph.node.append(helper.make_node("ReduceMean", ["images"], ["mean"], axes=axes))
    model.graph.node.append(helper.make_node("Sub", ["images", "mean"], ["centred"]))
    model.graph.output.append(helper.make_tensor_value_info("centred", TensorProto.FLOAT, None))
    onnx.save(model, path)
    assert Detector(load_model(path), "cpu", 1, batch=4).batch == batch


def test_a_batch_is_not_freed_on_outputs_that_prove_nothing(tmp_path):
    assert Detector(load_model(export(tmp_path, "end-to-end")), "cpu", 1, batch=4).batch == 1


def test_a_picture_of_another_size_is_an_error(nano):
    with pytest.raises(ValueError, match="can't take"):
        Detector(nano, "cpu", 1).detect(np.zeros((1, 320, 320, 3), np.uint8))


def test_nano_finds_cocos_objects_and_its_fp16_graph_does_as_well(data, nano):
    detector = Detector(nano, "cpu", 1)
    full = coco_ap50(data, nano, detector)
    assert full > 0.43
    graph = rewrite.halved(float_graph(nano))
    assert sum(weight.data_type == TensorProto.FLOAT16 for weight in graph.graph.initializer) > 200
    detector._session = Session(graph, threads=1)
    assert coco_ap50(data, nano, detector) == pytest.approx(full, abs=0.02)


def test_a_closed_detector_leaves_no_thread(nano, canvases):
    before = set(threading.enumerate())
    detector = Detector(nano, "cpu", 2)
    detector.detect(canvases[:1])
    assert set(threading.enumerate()) - before
    detector.close()
    assert set(threading.enumerate()) <= before


def test_nano_finds_people_of_its_detectable_size_and_not_much_smaller(nano, plaza):
    detector = Detector(nano, "cpu", 1)
    at, below = (people_by_size(plaza, nano, detector, round(nano.detectable_px * share)) for share in (1, 0.6))
    assert average_precision(*at) > 0.75
    assert average_precision(*below) < 0.4


def test_the_runtimes_threads_use_no_cpu_between_calls(nano, canvases):
    def busy_s():
        return sum(each.user_time + each.system_time for each in psutil.Process().threads() if each.id not in others)

    others = {each.id for each in psutil.Process().threads()}
    detector, idle_s = Detector(nano, "cpu", 2), 0
    for _ in range(10):
        detector.detect(canvases[:1])
        before_s = busy_s()
        time.sleep(0.05)
        idle_s += busy_s() - before_s
    assert busy_s() > 0
    assert idle_s < 0.025
