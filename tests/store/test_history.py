import json
import random
import time

import pytest

from foveate.report import utc_text
from foveate.sinks.sink import to_lines
from foveate.store import history
from foveate.store.history import Search, search


def stored(folder, number, files):
    """Events, oldest first, spread over archives and the current log. Names recur in other fields on purpose."""
    rng, events = random.Random(0), []
    for n in range(number):
        kind = rng.choice(["start", "end", "sighting", "enter", "cross"])
        event = {"event": kind, "camera": rng.choice(["gate", "Tür", "car"]), "time": n / 2, "utc": utc_text(n / 2)}
        event |= {"id": n // 4, "class": rng.choice(["person", "car"]), "box": [410.5, 220.0, 452.0, 331.5]}
        place = rng.choice(["gate", "door"])
        event |= {"enter": {"zone": place}, "cross": {"line": place}}.get(kind, {"zones": [place], "view": "p" * 150})
        events.append(event | {"uid": f"{n:032x}"})
    size = number // files
    for n in range(files):
        (path := folder / (f"archive/{n:03}" if n < files - 1 else "") / "events.jsonl").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(to_lines(events[n * size : (n + 1) * size]))
    return events


def everything(folder, **query):
    found = (page := search(folder, Search(**query))).events
    while page.rest:
        found += (page := search(folder, Search(**query | {"before": page.rest}))).events
    return found


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ({}, lambda e: True),
        ({"camera": "car", "class": "person"}, lambda e: (e["camera"], e["class"]) == ("car", "person")),
        ({"camera": "Tür", "line": "gate"}, lambda e: (e["camera"], e.get("line")) == ("Tür", "gate")),
        ({"zone": "gate"}, lambda e: e.get("zone") == "gate" or e.get("zones") == ["gate"]),
        ({"id": 1}, lambda e: e["id"] == 1),
        ({"event": "end", "from_s": 20, "to_s": 200}, lambda e: e["event"] == "end" and 20 <= e["time"] < 200),
        ({"to_utc": "1970-01-01T01:01:00+01:00"}, lambda e: e["time"] < 60),
        ({"after": f"{130:032x}"}, lambda e: e["time"] > 65),
    ],
)
@pytest.mark.parametrize(("block_bytes", "page_s"), [(1 << 16, 1), (1000, 0), (100, 0)])
def test_the_pages_of_a_search_hold_each_match_once_newest_first(
    tmp_path, monkeypatch, query, matches, block_bytes, page_s
):
    monkeypatch.setattr(history, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(history, "PAGE_S", page_s)
    events = stored(tmp_path, 180, 3)
    wanted = [event for event in reversed(events) if event["event"] != "sighting" and matches(event)]
    assert everything(tmp_path, **query) == wanted != []


def test_a_line_that_is_still_being_written_comes_in_the_next_answer(tmp_path):
    stored(tmp_path, 10, 1)
    line = json.dumps({"event": "up", "camera": "gate", "uid": "new"}) + "\n"
    with (tmp_path / "events.jsonl").open("a", buffering=1) as log:
        print("not JSON\n[]\n" + line[:-3], end="", file=log, flush=True)
        newest = search(tmp_path, Search()).newest
        log.write(line[-3:])
    assert newest == f"{9:032x}"
    assert search(tmp_path, Search(after=newest)).events == [json.loads(line)]


def test_a_filter_goes_through_100_000_events_within_half_a_second(tmp_path):
    stored(tmp_path, 100_000, 10)
    for query in {"camera": "gate", "class": "bus"}, {"to_utc": utc_text(10)}, {"zone": "gate", "line": "gate"}:
        began_s = time.thread_time()
        everything(tmp_path, **query)
        assert time.thread_time() - began_s < 0.5, query
