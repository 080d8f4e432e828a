"""The detector: pictures in, boxes out, for any format, batch and device."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from foveate.boxes import Array, Boxes
from foveate.detection import cpu
from foveate.detection.devices import choose_device
from foveate.detection.inference import detect_batch
from foveate.detection.model import Model
from foveate.detection.session import reason
from foveate.errors import UsageError

GPU_BATCH = 8
"""A GPU always runs this many pictures, padded if need be. One shape needs one engine, and gives repeatable boxes."""


class Detector:
    """Runs a model on a device (auto, cpu, cuda or tensorrt) with so many CPU threads, and reports every class.

    `batch` pictures run at once: by default one on a CPU, which gains nothing from more, and GPU_BATCH on a GPU.
    """

    precision: str
    """What it computes in: int8, fp16 or fp32."""
    warning: str | None = None
    """What the user should be told about how it runs. It is logged too."""

    def __init__(self, model: Model, device: str, threads: int, batch: int | None = None) -> None:
        self._model = model
        device = choose_device(device)
        try:
            if device == "cpu":
                self._session, self.precision = cpu.start(model, batch or 1, threads)
            else:
                from foveate.detection import gpu

                started = gpu.start(model, device, batch or GPU_BATCH, threads)
                self._session, self.precision, self.warning = started.session, started.precision, started.warning
        except Exception as error:  # the runtime's errors have no other base
            raise UsageError(f"{model.path} does not run on {device}: {reason(error)}") from None
        if self.warning:
            logging.getLogger("foveate").warning(self.warning)
        self._session.seconds = 0
        self.provider, self.batch = self._session.provider, self._session.batch
        # Callers are served in turn. With two threads, one batch is prepared and read while another runs.
        self._workers = ThreadPoolExecutor(1 if device == "cpu" else 2)

    @property
    def seconds(self) -> float:
        """Time inside the runtime so far."""
        return self._session.seconds

    def detect(self, rgb: Array) -> list[Boxes]:
        """The boxes in each picture of uint8 [n, height, width, 3], best first. They may reach past its edge."""
        if rgb.dtype != np.uint8 or rgb.shape[1:] != (*self._model.size[::-1], 3):
            raise ValueError(f"a model of size {self._model.size} can't take {rgb.dtype} {rgb.shape}")
        batches = (rgb[first : first + self.batch] for first in range(0, len(rgb), self.batch))
        answers = self._workers.map(partial(detect_batch, self._model, self._session), batches)
        return [boxes for found in answers for boxes in found]

    def close(self) -> None:
        """Wait for the calls under way, then end the detector's threads and free the model. It can be called twice."""
        self._workers.shutdown()
        self._session.close()
