"""One ONNX Runtime session. It fails, instead of falling back, if the provider that was asked for does not start."""

import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from foveate.boxes import Array
from foveate.errors import UsageError

if TYPE_CHECKING:
    from onnx import ModelProto

PLANES = "foveate/planes"
"""The one input of a rewritten graph."""
TRANSPOSED = "/transposed"
"""Ends the name of an output whose last two axes have yet to be swapped."""

Provider = tuple[str, dict[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})


def reason(error: Exception) -> str:
    """An error of the runtime or the hub, on one line."""
    return " ".join(str(error).split())[:300] or type(error).__name__


class Session:
    """Runs a graph whose input is PLANES. Several threads may call it: one runs while the others copy."""

    def __init__(self, graph: "Path | ModelProto", providers: Sequence[Provider] = (CPU,), threads: int = 0) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # its errors come as exceptions too
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        with tempfile.TemporaryDirectory() as folder:
            path = graph if isinstance(graph, Path) else Path(folder, "model.onnx")
            if not isinstance(graph, Path):
                path.write_bytes(graph.SerializeToString())  # given bytes, the session would hold them for life
            self._session = ort.InferenceSession(path, options, list(providers), enable_fallback=False)
        self.provider = providers[0][0]
        # A provider whose libraries don't load is left out with no error, even with the fallback off.
        if self._session.get_providers()[0] != self.provider:
            raise UsageError(f"ONNX Runtime could not start its {self.provider}")
        self._device = "cpu" if providers[0] == CPU else "cuda"
        self._names = [output.name for output in self._session.get_outputs()]
        self.batch: int = self._session.get_inputs()[0].shape[0]
        self.any_height = not isinstance(self._session.get_inputs()[0].shape[2], int)
        """Whether the graph takes pictures of any height."""
        self._running = threading.Lock()
        self.seconds = 0.0

    def close(self) -> None:
        """Free the model and the runtime's threads."""
        self._session = None

    def run(self, planes: Array) -> dict[str, Array]:
        """Takes uint8 [batch, 3, height, width], and returns the outputs by name, with FP16 converted to FP32."""
        binding = self._session.io_binding()
        binding.bind_cpu_input(PLANES, planes)  # copies to the device now
        for name in self._names:
            binding.bind_output(name, self._device)
        binding.synchronize_inputs()
        with self._running:
            began = time.perf_counter()
            self._session.run_with_iobinding(binding)
            binding.synchronize_outputs()
            self.seconds += time.perf_counter() - began
        on_cpu = self._device == "cpu"
        arrays = [value.numpy() for value in binding.get_outputs()] if on_cpu else binding.copy_outputs_to_cpu()
        arrays = [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
        return {
            name.removesuffix(TRANSPOSED): array.swapaxes(-1, -2) if name.endswith(TRANSPOSED) else array
            for name, array in zip(self._names, arrays, strict=True)
        }
