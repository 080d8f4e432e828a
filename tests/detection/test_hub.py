import hashlib
import os
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.detection import average_precision, coco_ap50, labelled_frames, mosaic, people_by_size
from foveate.detection import quantise
from foveate.detection.batching import float_graph
from foveate.detection.hub import DEFAULT_REVISION
from foveate.detection.int8 import int8_graph
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.errors import UsageError
from tests.detection.exports import export

LOAD = """
import sys
from foveate.detection.model import load_model
from foveate.errors import UsageError
try:
    print(*load_model(sys.argv[1]).names)
except UsageError as error:
    print(error)
"""


@pytest.fixture
def hub(tmp_path):
    """A hub on loopback with the repository a/b, and a function that loads a model from it in a new process."""
    files = {
        "onnx/model.onnx": Path(export(tmp_path, "detr", classes=3)).read_bytes(),
        "config.json": b'{"model_type": "detr", "id2label": {"0": "kayak", "1": "raft", "2": "buoy"}}',
    }
    files |= {"small/model.onnx": files["onnx/model.onnx"], "small/config.json": b'{"id2label": ["a", "b", "c"]}'}
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = files.get(self.path.removeprefix("/a/b/resolve/main/"), b"")
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("Content-Length", str(len(body)))
            self.send_header(*("ETag", hashlib.sha1(body).hexdigest()) if body else ("X-Error-Code", "EntryNotFound"))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            requests.append(self.path)

    def load(spec, port=None):
        homes = {"HF_HOME": tmp_path / "hf", "HF_HUB_CACHE": tmp_path / "hf", "FOVEATE_CACHE": tmp_path / "cache"}
        env = (
            os.environ
            | homes
            | {"HF_ENDPOINT": f"http://127.0.0.1:{port or server.server_port}", "NO_PROXY": "127.0.0.1"}
        )
        env = {name: str(value) for name, value in env.items() if name != "HF_HUB_OFFLINE"}
        requests.clear()
        done = subprocess.run([sys.executable, "-c", LOAD, spec], env=env, capture_output=True, text=True, check=True)
        assert "Retry" not in done.stderr
        assert ("Downloading" in done.stderr) == any(path.endswith(".onnx") for path in requests)
        return done.stdout.strip(), list(requests)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield load
        server.shutdown()


def test_a_model_from_the_hub_comes_with_its_names_and_is_then_offline(hub):
    names, requests = hub("hf:a/b/onnx/model.onnx")
    assert names == "kayak raft buoy"
    assert set(requests) == {"/a/b/resolve/main/config.json", "/a/b/resolve/main/onnx/model.onnx"}
    assert hub("hf:a/b/onnx/model.onnx") == (names, [])


def test_a_model_in_a_folder_of_its_own_comes_with_that_folders_names(hub):
    assert hub("hf:a/b/small/model.onnx")[0] == "a b c"


def test_a_damaged_download_is_named(hub, tmp_path):
    snapshot = tmp_path / "hf/models--facebook--detr-resnet-50/snapshots" / DEFAULT_REVISION
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(b"cut off")
    message, requests = hub("detr-resnet-50")
    assert "model.safetensors is damaged" in message and not requests


def test_a_first_use_offline_fails_at_once_on_one_line_and_leaves_no_model(hub, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        message, _ = hub("detr-resnet-50", deaf.getsockname()[1])
    assert message.startswith("Can't download model.safetensors of facebook/detr-resnet-50")
    assert "\n" not in message
    assert not any((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("spec", ["hf:", "hf:a/b", "hf:a/b/model.safetensors"])
def test_a_hub_address_must_name_an_onnx_file(spec):
    with pytest.raises(UsageError, match="write hf:OWNER/REPO/FILE"):
        load_model(spec)


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path / "file"))
    with pytest.raises(UsageError, match=r"Can't write .*FOVEATE_CACHE"):
        load_model("detr-resnet-50")


def test_int8_needs_no_cache_that_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    model = replace(load_model(export(tmp_path, "detr")), quantisable=True, cache=tmp_path / "file")
    monkeypatch.setattr(quantise, "quantised", lambda *_: float_graph(model))
    assert Detector(model, "cpu", 1).precision == "int8"


@pytest.fixture(scope="module")
def detr(tmp_path_factory, data):
    """The default model, converted anew."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOVEATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        try:
            model = load_model("detr-resnet-50")
        except UsageError as error:
            if "Can't download" not in str(error):
                raise
            pytest.skip(str(error))
        yield model
    shutil.rmtree(model.cache)


def test_the_converted_default_needs_no_hub_and_can_be_copied_as_a_file(detr):
    code = "import sys; from foveate.detection.model import *; load_model('DETR-ResNet-50'); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"huggingface_hub", "onnx", "onnxruntime"} & set(imported)
    assert load_model(str(detr.path)) == detr


def test_the_default_model_finds_cocos_objects_in_int8(data, detr):
    detector = Detector(detr, "cpu", 1)
    assert detector.precision == "int8"
    assert coco_ap50(data, detr, detector) > 0.525  # FP32 has 0.535


def test_the_int8_graph_is_cached_and_cannot_overflow_a_cpu_without_vnni(detr):
    Detector(detr, "cpu", 1)
    graph = onnx.load(int8_graph(detr)).graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    kernels = [weights[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
    assert len(kernels) == 52
    assert 2 * 255 * max(abs(onnx.numpy_helper.to_array(each).astype(int)).max() for each in kernels) < 2**15


def test_a_gpu_and_precision_fp32_get_the_default_model_in_float(detr):
    assert not any(node.op_type.startswith("Q") for node in float_graph(detr).graph.node)
    assert Detector(load_model("detr-resnet-50", precision="fp32"), "cpu", 1).precision == "fp32"


def test_the_default_model_finds_people_of_its_detectable_size_and_confirms_few_wrongly(data, detr):
    plaza = labelled_frames(data / "scenes" / "plaza")
    detector = Detector(detr, "cpu", 1)
    rows, positives = people_by_size(plaza, detr, detector, round(detr.detectable_px))
    assert average_precision(rows, positives) > 0.7
    assert rows[rows[:, 0] >= 0.4, 1].mean() > 0.8

    canvas = mosaic(plaza, detr, 40, np.random.default_rng(0))[0][None]
    [one], [two] = detector.detect(canvas), Detector(detr, "cpu", 2).detect(canvas)
    assert (one.xyxy.tolist(), one.score.tolist()) == (two.xyxy.tolist(), two.score.tolist())
