from types import SimpleNamespace

import pytest

from foveate.detection import devices
from foveate.detection.model import load_model


@pytest.fixture(scope="session")
def nano(data):
    return load_model(str(data / "models" / "yolox_nano.onnx"))


@pytest.fixture
def machine(monkeypatch):
    """A function that puts a stand-in with these properties in the place of the NVIDIA libraries."""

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
