"""What is left of records that are passed on unopened."""

import sqlite3
from importlib.resources import files

import msgpack
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.sinks.records import record_batch
from foveate.store.watched import Progress

STEPS = st.tuples(st.sampled_from("ab"), st.sampled_from([0.1, 0.1, 0.1, 30]), st.integers(0, 9), st.integers(0, 9))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(STEPS, max_size=30))
def test_a_batch_holds_every_record_and_its_stamps_give_the_same_stretches(steps):
    records, time_s, file = [], 0.0, 0
    for frame, (camera, step_s, new_file, gap) in enumerate(steps):
        time_s, file = time_s + step_s, file + (new_file == 0)
        own = {"camera": camera, "frame": frame, "time": time_s, "origin": f"{file}.mp4", "objects": [], "looks": []}
        records.append(own | ({"after_gap": True} if gap == 0 else {}))
    batch, db = record_batch(records, with_messages=True), sqlite3.connect(":memory:")
    assert [orjson.loads(line) for line in batch.lines.splitlines()] == records
    assert [msgpack.unpackb(packed) for _, packed in batch.messages] == records and batch.counts.total() == len(steps)
    db.executescript(files("foveate.store").joinpath("schema.sql").read_text())
    whole, stamped = Progress(db, 1), Progress(db, 1)
    whole.note(records)
    stamped.note(batch.stamps)
    assert whole.take() == stamped.take()
    db.close()
