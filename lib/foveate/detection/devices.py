"""Which NVIDIA GPUs are here, whether ONNX Runtime can use them, and with what options."""

import ctypes
import hashlib
import io
import logging
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from foveate.detection.session import Provider
from foveate.errors import UsageError

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"

_WINDOWS = sys.platform == "win32"
_NO_GPU = (34, 100)  # CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE
_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, _MINOR


@dataclass(frozen=True)
class Gpus:
    """What NVIDIA's driver says of the GPUs that this process may use."""

    count: int = 0
    fault: int = 0
    """The driver's error code, if it does not start."""
    cuda: int = 0
    """The newest CUDA that the driver supports: 13010 is 13.1."""
    name: str = ""
    capability: tuple[int, int] = (0, 0)


def _library(name: str) -> Any:
    try:
        return ctypes.CDLL(name, winmode=0)  # on Windows, 0 searches PATH too
    except OSError:
        return None


def _gpus() -> Gpus:
    driver = _library("nvcuda.dll" if _WINDOWS else "libcuda.so.1")
    if driver is None or (status := driver.cuInit(0)) in _NO_GPU:
        return Gpus()
    if status:
        return Gpus(fault=status)

    def ask(function: Any, *arguments: int) -> int:
        answer = ctypes.c_int()
        function(ctypes.byref(answer), *arguments)
        return answer.value

    first, name = ask(driver.cuDeviceGet, 0), ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), first)
    major, minor = (ask(driver.cuDeviceGetAttribute, attribute, first) for attribute in _CAPABILITY)
    return Gpus(ask(driver.cuDeviceGetCount), 0, ask(driver.cuDriverGetVersion), name.value.decode(), (major, minor))


def gpu_count() -> int:
    return _gpus().count


def choose_device(device: str, strict: bool = False) -> str:
    """Resolve a `device` setting to cpu, cuda or tensorrt. Raises UsageError if the GPU that it names can't be used.

    Under `auto`, a GPU that is present but can't be used gives cpu and a logged warning; with `strict`, that error.
    """
    if device == "cpu":
        return device
    gpus = _gpus()
    if device == "auto" and not gpus.count and not gpus.fault:
        return "cpu"
    missing = _missing(gpus, "cuda")
    if not missing and device != "cuda":
        missing = _missing(gpus, "tensorrt")
        if device == "auto":
            return "cuda" if missing else "tensorrt"
    if not missing:
        return device
    subject = "This machine has an NVIDIA GPU, but using it" if device == "auto" else f"--device {device}"
    if strict or device != "auto":
        raise UsageError(f"{subject} needs {missing}. To run without it, pass --device cpu")
    logging.getLogger("foveate").warning(f"{subject} needs {missing}. Running on the CPU, which is slower.")
    return "cpu"


def _missing(gpus: Gpus, device: str) -> str | None:
    """What is missing to use this device, or None. It also loads the device's libraries for later sessions."""
    if gpus.fault:
        return f"a working driver (cuInit gave error {gpus.fault}; see nvidia-smi)"
    if not gpus.count:
        return "an NVIDIA GPU and its driver, and none was found"
    import onnxruntime as ort

    if (CUDA if device == "cuda" else TENSORRT) not in ort.get_available_providers():
        return "the onnxruntime-gpu package in place of onnxruntime"
    major = int((ort.cuda_version or "12").split(".")[0])
    if gpus.cuda < major * 1000:
        return f"a driver for CUDA {major} (this one stops at {gpus.cuda // 1000}.{gpus.cuda % 1000 // 10})"
    if major >= 13 and gpus.capability < (7, 5):
        return f"compute capability 7.5 for CUDA {major} ({gpus.name} has {'.'.join(map(str, gpus.capability))})"
    if device == "cuda":
        with redirect_stdout(io.StringIO()):  # it prints what it can't load
            ort.preload_dlls()
        libraries = {"cudart": major, "cublas": major, "cudnn": 9}
    else:
        with suppress(ImportError):
            import_module("tensorrt_libs")  # NVIDIA's wheel loads its libraries on import
        libraries = {"nvinfer": 10, "nvonnxparser": 10}
    pattern = "lib{}.so.{}" if not _WINDOWS else "{}64_{}.dll" if device == "cuda" else "{}_{}.dll"
    absent = [file for pair in libraries.items() if _library(file := pattern.format(*pair)) is None]
    return f"{', '.join(absent)} (in foveate's folder, run: {_install_command()})" if absent else None


def _install_command() -> str:
    """The command that installs the GPU's libraries into the environment that is running now."""
    if (Path(sys.prefix) / "installed").is_file() and Path(sys.prefix).with_name("start.py").is_file():
        return "python start.py gpu"
    words = [sys.executable, "-m", "pip", "install", ".[gpu]"]
    return subprocess.list2cmdline(words) if _WINDOWS else shlex.join(words)


@contextmanager
def providers(device: str, graph: bytes, half: bool, cache: Path) -> Iterator[list[Provider]]:
    """ONNX Runtime's providers for this graph on the first visible GPU, best first. `half` lets TensorRT use FP16.

    Start the session and run it once inside the block: only then is its TensorRT engine kept for the next start.
    """
    cuda: Provider = (CUDA, {"cudnn_conv_algo_search": "EXHAUSTIVE", "cudnn_conv_use_max_workspace": "1"})
    if device == "cuda":
        yield [cuda]
        return
    import onnxruntime as ort

    # The provider's own key leaves out the weights and the versions, and would load a stale engine.
    gpus, tensorrt = _gpus(), _library("nvinfer_10.dll" if _WINDOWS else "libnvinfer.so.10").getInferLibVersion()
    key = hashlib.sha256(graph)
    key.update(repr((half, gpus.name, gpus.capability, gpus.cuda, tensorrt, ort.__version__)).encode())
    folder = cache / "engines" / key.hexdigest()[:16]
    options = {
        "trt_fp16_enable": str(half),
        "trt_layer_norm_fp32_fallback": str(half),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
    }
    with _checked_folder(folder):
        yield [(TENSORRT, options), cuda]


@contextmanager
def _checked_folder(folder: Path) -> Iterator[None]:
    """Empty the folder unless it holds exactly what the last successful start left there.

    The provider writes its engine in place and never replaces one that it can't read, so a kill in the middle would
    fail every later start. The lock makes a second detector wait for the engine that the first is building.
    """
    from filelock import FileLock

    def checksum() -> bytes:
        digest = hashlib.sha256()
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            digest.update(path.read_bytes())
        return digest.hexdigest().encode()

    record = folder.with_suffix(".sha256")
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists() and not (record.exists() and record.read_bytes() == checksum()):
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
        record.unlink(missing_ok=True)  # an engine that fails to start, for any reason, is built again next time
        yield
        record.write_bytes(checksum())
