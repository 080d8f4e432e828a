"""Serialises frame records for the outputs. Live, each group of cameras does that for itself."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import msgpack

from foveate.report import Record, RecordBatch
from foveate.sinks.sink import to_lines

UNBROKEN_S = 1.0
"""Nobody needs to be told of a shorter time between two records."""
BULK = "objects", "looks"


def record_batch(records: list[Record], with_messages: bool) -> RecordBatch:
    """`with_messages` is for a run that publishes on ZeroMQ."""
    by_camera: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_camera[record["camera"]].append(record)
    return RecordBatch(
        to_lines(records),
        [message("frames", record) for record in records] if with_messages else [],
        Counter({name: len(own) for name, own in by_camera.items()}),
        [_stamp(record) for own in by_camera.values() for record in _ends(own)],
    )


def message(kind: str, fields: dict[str, Any]) -> tuple[bytes, bytes]:
    """A record or an event for ZeroMQ: its topic, and msgpack."""
    return f"{kind}/{fields['camera']}".encode(), msgpack.packb(fields, default=lambda number: number.tolist())


def _ends(records: list[Record]) -> list[Record]:
    """The first and the last record of each unbroken stretch of one camera."""
    places = {0, len(records) - 1}
    for place, (before, after) in enumerate(pairwise(records)):
        same_file = before.get("origin") == after.get("origin") and not after.get("after_gap")
        if not (same_file and 0 <= after["time"] - before["time"] <= UNBROKEN_S):
            places |= {place, place + 1}
    return [records[place] for place in sorted(places)]


def _stamp(record: Record) -> Record:
    return {key: value for key, value in record.items() if key not in BULK}
