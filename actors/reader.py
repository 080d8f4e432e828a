"""Decodes a group's cameras. A tick's frames enter the object store once, as YUV, and are read there in place.

They share one object: that costs half the CPU of an object for each frame, and no frame outlives its tick's answers.
"""

from typing import Any

import ray

from foveate.sources.feeds import Batch, Feeds, News


class Reader:
    def __init__(self, *arguments: Any) -> None:
        self._feeds = Feeds(*arguments)

    @ray.method(num_returns=2)
    def read(self, until_s: float) -> tuple[Batch, News]:
        return self._feeds.read(until_s)
