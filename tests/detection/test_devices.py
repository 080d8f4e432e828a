"""No GPU takes part: a stand-in answers for NVIDIA's libraries. ONNX Runtime is the real one."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import onnxruntime as ort
import pytest

from foveate.detection import devices
from foveate.detection.devices import choose_device, gpu_count
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.errors import UsageError
from tests.detection.exports import export

GPU_BUILD = devices.TENSORRT in ort.get_available_providers()
needs_gpu_build = pytest.mark.skipif(not GPU_BUILD, reason="this is not onnxruntime-gpu")


@pytest.mark.parametrize("absent", [{"without": ["cuda"]}, {"status": 100}, {"status": 34}])
def test_without_a_gpu_auto_is_the_cpu_and_asking_for_one_is_refused(machine, absent):
    machine(**absent)
    assert (gpu_count(), choose_device("auto")) == (0, "cpu")
    for device in ("cuda", "tensorrt"):
        with pytest.raises(UsageError, match=f"--device {device} needs an NVIDIA GPU"):
            choose_device(device)


@needs_gpu_build
@pytest.mark.parametrize("device", ["auto", "cuda", "tensorrt"])
@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"status": 803}, "error 803"),
        ({"cuda": 11040}, r"driver for CUDA .*11\.4"),
        ({"capability": (6, 1)}, r"compute capability 7\.5.*6\.1"),
        ({"without": ["cudnn", "cublas"]}, r"cublas.*cudnn.*run: .*gpu"),
    ],
)
def test_an_unusable_gpu_is_refused_with_what_it_lacks(machine, capsys, device, fault, named):
    machine(**fault)
    with pytest.raises(UsageError, match=named):
        choose_device(device, strict=device == "auto")
    assert choose_device("cpu") == "cpu"
    assert capsys.readouterr().out == ""


def test_a_gpu_beside_the_cpu_build_of_the_runtime_is_refused(machine, monkeypatch):
    machine()
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        choose_device("cuda")


@needs_gpu_build
@pytest.mark.parametrize("by_start_py", [True, False])
def test_auto_beside_a_gpu_without_libraries_takes_the_cpu_and_says_how_to_install_them_here(
    machine, monkeypatch, tmp_path, caplog, by_start_py
):
    machine(without=["cudart", "cublas", "cudnn", "nvinfer"])
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    if by_start_py:
        (tmp_path / ".venv").mkdir()
        (tmp_path / ".venv/installed").touch()
        (tmp_path / "start.py").touch()
    assert choose_device("auto") == "cpu"
    [warning] = caplog.messages
    assert ("python start.py gpu" if by_start_py else f"{sys.executable} -m pip install '.[gpu]'") in warning


@needs_gpu_build
def test_auto_takes_tensorrt_where_it_is_installed_and_else_cuda(machine):
    machine()
    assert (gpu_count(), choose_device("auto"), choose_device("cuda")) == (2, "tensorrt", "cuda")
    machine(without=["nvinfer"])
    assert choose_device("auto") == "cuda"
    with pytest.raises(UsageError, match="nvinfer"):
        choose_device("tensorrt")


@needs_gpu_build
@pytest.mark.skipif(gpu_count() > 0, reason="the provider would start")
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_provider_that_does_not_start_never_leaves_the_work_to_the_cpu(machine, monkeypatch, tmp_path, device):
    machine()
    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path))
    with pytest.raises(UsageError, match=f"does not run on {device}"):
        Detector(load_model(export(tmp_path, "yolox")), device, 1)


def test_an_engine_is_kept_for_each_model_precision_gpu_and_tensorrt(machine, tmp_path):
    def folder(graph=b"one", half=True, **changes):
        machine(**changes)
        with devices.providers("tensorrt", graph, half, tmp_path) as [(_, options), _]:
            assert options["trt_fp16_enable"] == str(half)
            return Path(options["trt_engine_cache_path"])

    assert folder() == folder()
    assert folder().is_dir()
    assert len({folder(), folder(b"two"), folder(half=False), folder(name=b"L4"), folder(tensorrt=100800)}) == 5


@pytest.mark.parametrize("damage", ["killed while building", "cut short later", "left by the first release"])
def test_an_engine_that_is_not_whole_is_built_again(machine, tmp_path, damage):
    def start(then=lambda engine: None):
        """Does what the provider does with its cache, and returns the engine that it found there."""
        with devices.providers("tensorrt", b"graph", True, tmp_path) as [(_, options), _]:
            engine = Path(options["trt_engine_cache_path"], "graph.engine")
            found = engine.read_bytes() if engine.exists() else None
            engine.write_bytes(found or b"a whole engine")
            then(engine)
        return found

    def die(engine):
        engine.write_bytes(b"a wh")
        os.kill(os.getpid(), signal.SIGKILL)

    machine()
    if damage == "killed while building":
        child = multiprocessing.get_context("fork").Process(target=start, args=[die])
        child.start()
        child.join()
    else:
        start()
        next(tmp_path.rglob("*.engine")).write_bytes(b"a wh")
        if damage == "left by the first release":
            next(tmp_path.rglob("*.sha256")).unlink()
    assert next(tmp_path.rglob("*.engine")).read_bytes() == b"a wh"
    assert [start(), start()] == [None, b"a whole engine"]


@needs_gpu_build
def test_the_installed_providers_know_every_option(machine, tmp_path):
    machine()
    with devices.providers("tensorrt", b"", True, tmp_path) as providers:
        pairs = zip(providers, ("tensorrt", "cuda"), strict=True)
    for (_, options), name in pairs:
        [library] = (Path(ort.__file__).parent / "capi").glob(f"*onnxruntime_providers_{name}.*")
        code = library.read_bytes()
        assert [option for option in options if option.encode() + b"\0" not in code] == []
