"""One member of the detector pool."""

import asyncio
import queue
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import ray

from foveate.actors import timing
from foveate.attention.bids import Crops
from foveate.boxes import Array, Boxes
from foveate.detection import parcel, runtime
from foveate.detection.model import Model
from foveate.engine.detectors import PROVIDER
from foveate.errors import DetectorError
from foveate.optics.canvas import detect_crops

CONCURRENCY = 2
"""One tick's crops are painted while the last tick's run."""
REMEMBERED_JOBS = 1000
"""Crops that come for one of these, after it has run, are turned away."""


@dataclass(frozen=True, slots=True)
class Reply:
    found: Array | None
    seconds: float
    """The time spent in the model since the last reply."""
    batch: int
    provider: str
    warning: str | None = None
    """For the user, in the first reply only."""
    error: DetectorError | None = None
    """What the user's function raised."""


@dataclass(frozen=True, slots=True)
class DetectorSetup:
    model: Model
    sent: tuple[str, Any] | None
    """On a cluster: the model's hash, and a reference to its bytes."""
    device: str
    threads: int
    is_function: bool = False


@dataclass
class Job:
    """Live: the calls that one round of the scheduler gave to this detector. Several groups may share them."""

    parts: list[Crops] = field(default_factory=list)
    ordered: bool = False
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    found: asyncio.Future[Array | None] = field(default_factory=asyncio.Future)


class UsersFunction:
    """Stands in for the model. The function stays in the user's process: it may hold a GPU, a connection or a lock."""

    batch, provider = 1, PROVIDER

    def __init__(self) -> None:
        self.seconds = 0.0
        self.warning: str | None = None
        self.pictures: queue.Queue[Array] = queue.Queue()
        self.answers: queue.Queue[list[Boxes] | DetectorError] = queue.Queue()
        self._asking = threading.Lock()

    def detect(self, rgb: Array) -> list[Boxes]:
        with self._asking:
            began = time.perf_counter()
            self.pictures.put(rgb)
            found = self.answers.get()
            self.seconds += time.perf_counter() - began
        if isinstance(found, DetectorError):
            raise found
        return found


class Detector:
    def __init__(self, setup: DetectorSetup) -> None:
        self._model, self._function = setup.model, UsersFunction()
        if setup.sent is not None:
            digest, ref = setup.sent
            self._model = parcel.unpack(setup.model, digest, lambda: ray.get(ref))
        self._runtime: runtime.Detector | UsersFunction = (
            self._function if setup.is_function else runtime.Detector(self._model, setup.device, setup.threads)
        )
        self._threads, self._told_s = ThreadPoolExecutor(CONCURRENCY), 0.0
        self._jobs: dict[str, Job] = defaultdict(Job)
        self._over: deque[str] = deque(maxlen=REMEMBERED_JOBS)

    async def provider(self) -> str:
        return self._runtime.provider

    async def detect(self, *parts: Crops) -> Reply:
        model, own, found, error = self._model, self._runtime, None, None
        try:
            work = self._threads.submit(detect_crops, parts, model.size, model.pad, own.detect)
            found = await asyncio.wrap_future(work)
        except DetectorError as raised:
            error = raised
        before_s, self._told_s = self._told_s, own.seconds
        warning, own.warning = own.warning, None
        return Reply(found, self._told_s - before_s, own.batch, own.provider, warning, error)

    async def run(self, name: str, groups: int) -> Reply | None:
        """The scheduler's call: run a job once this many groups have sent their crops. None if none of them did."""
        if name in self._over:
            return None
        job = self._jobs[name]
        job.ordered = True
        with suppress(TimeoutError):
            async with asyncio.timeout(timing.FIRST_CROPS_WAIT_S):
                await job.arrived.wait()
            async with asyncio.timeout(timing.OTHER_CROPS_WAIT_S):
                while len(job.parts) < groups:
                    job.arrived.clear()
                    await job.arrived.wait()
        self._close(name)
        reply = None
        try:
            reply = await self.detect(*job.parts) if job.parts else None
        finally:
            job.found.set_result(reply.found if reply else None)
        return replace(reply, found=None) if reply else None

    async def look(self, name: str, crops: Crops) -> Array | None:
        """A group's call: what was found in its crops of a job. None if they came too late, or the job failed."""
        if name in self._over:
            return None
        job = self._jobs[name]
        job.parts.append(crops)
        job.arrived.set()
        await asyncio.wait([job.found], timeout=timing.FIRST_CROPS_WAIT_S)
        if not job.ordered and name in self._jobs:  # The scheduler died before it could ask for the job.
            self._close(name)
            job.found.set_result(None)
        found = await job.found
        return None if found is None else found[np.isin(found["camera"], crops.grants["camera"])]

    async def next_pictures(self, found: list[Boxes] | DetectorError | None) -> Array:
        """The driver's call: take what the user's function made of the last pictures, and wait for the next."""
        if found is not None:
            self._function.answers.put(found)
        return await asyncio.to_thread(self._function.pictures.get)

    def _close(self, name: str) -> None:
        self._over.append(name)
        self._jobs.pop(name, None)
