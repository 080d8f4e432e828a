"""No GPU takes part: a stand-in answers for NVIDIA's libraries. ONNX Runtime is the real one."""

from pathlib import Path
from types import SimpleNamespace

import onnxruntime as ort
import pytest

from foveate.detection import devices
from foveate.detection.model import load_model
from foveate.detection.runtime import Detector, choose_device, gpu_count
from foveate.errors import UsageError
from tests.detection.exports import export

GPU_BUILD = devices.TENSORRT in ort.get_available_providers()
needs_gpu_build = pytest.mark.skipif(not GPU_BUILD, reason="this is not onnxruntime-gpu")


@pytest.fixture
def machine(monkeypatch):
    def build(status=0, cuda=99000, capability=(8, 6), name=b"RTX", without=(), tensorrt=101300):
        def put(pointer, value):
            pointer._obj.value = value

        library = SimpleNamespace(
            cuInit=lambda flags: status,
            cuDeviceGet=put,
            cuDeviceGetCount=lambda pointer: put(pointer, 2),
            cuDriverGetVersion=lambda pointer: put(pointer, cuda),
            cuDeviceGetName=lambda text, length, device: setattr(text, "value", name),
            cuDeviceGetAttribute=lambda pointer, attribute, device: put(pointer, capability[attribute - 75]),
            getInferLibVersion=lambda: tensorrt,
        )
        monkeypatch.setattr(devices, "_library", lambda file: None if any(w in file for w in without) else library)

    return build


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
        ({"without": ["cudnn", "cublas"]}, r"cublas.*cudnn.*pip install.*\[gpu\]"),
    ],
)
def test_an_unusable_gpu_is_refused_with_what_it_lacks(machine, capsys, device, fault, named):
    machine(**fault)
    with pytest.raises(UsageError, match=named):
        choose_device(device)
    assert choose_device("cpu") == "cpu"
    assert capsys.readouterr().out == ""


def test_a_gpu_beside_the_cpu_build_of_the_runtime_is_refused(machine, monkeypatch):
    machine()
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        choose_device("auto")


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
        Detector(load_model(export(tmp_path, "yolox")), device, 1, [0])


def test_an_engine_is_kept_for_each_model_gpu_and_tensorrt(machine, tmp_path):
    def folder(graph=b"one", **changes):
        machine(**changes)
        return Path(devices.providers("tensorrt", graph, tmp_path)[0][1]["trt_engine_cache_path"])

    assert folder() == folder()
    assert folder().is_dir()
    assert len({folder(), folder(b"two"), folder(name=b"L4"), folder(tensorrt=100800)}) == 4


@needs_gpu_build
def test_the_installed_providers_know_every_option(machine, tmp_path):
    machine()
    for (_, options), name in zip(devices.providers("tensorrt", b"", tmp_path), ("tensorrt", "cuda"), strict=True):
        [library] = (Path(ort.__file__).parent / "capi").glob(f"*onnxruntime_providers_{name}.*")
        code = library.read_bytes()
        assert [option for option in options if option.encode() + b"\0" not in code] == []
