"""A site's history after a year: how long searches and counts take, and what it costs a start. It exits 1 on a miss.

python -m bench.history [--events 5000000] [--cameras 64] [--days 365] [--keep DIR]

The events are made up, and go into the store as a run's do, without pictures or logs. Each camera has three zones, two
lines and a rule, sees four classes, and is down once a day. Searches are timed over HTTP against a live page, as the
slowest of three tries. A start is that of a new process, up to its first stored report. `--keep` reuses a store.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from foveate.report import utc_text
from foveate.settings import Settings
from foveate.sinks.publisher import Publisher
from foveate.sinks.sink import to_json
from foveate.store.counts import count_rows, csv_text
from foveate.store.folder import STORE
from foveate.store.ledger import Entry, Ledger
from foveate.store.opening import open_store
from foveate.store.runs import runs
from foveate.store.totals import Totals
from foveate.store.watched import Stretch, save_stretches
from tests.made import fetch

DAY_S = 86400
MOST_S = 0.3
MOST_GROWTH = 1.1
"""Of a start's time and memory, over those with an empty history."""
CLASSES = {"person": 70, "car": 25, "bicycle": 4, "dog": 1}
ZONES, LINES = ("road", "porch", "yard"), ("door", "fence")
EVENTS_IN_COMMIT = 200_000
START = """
import json, os, sys, time, psutil
from foveate.report import Report
from foveate.sinks.publisher import Publisher
from bench.history import site
publisher = Publisher(site(sys.argv[1], int(sys.argv[2])), live=True)
publisher.write(Report([{"camera": "c0", "frame": 0, "time": 0.0, "objects": [], "looks": []}]))
publisher._journal.writer.flush()
print(json.dumps([time.time() - float(sys.argv[3]), psutil.Process().memory_info().rss / 1e6]), flush=True)
publisher._reports = []
publisher.close()
"""


def site(out: Path | str, cameras: int, **more: object) -> Settings:
    camera = {"source": "rtsp://camera.example/", "zones": dict.fromkeys(ZONES, ((0, 0), (1, 0), (1, 1)))}
    camera |= {"lines": dict.fromkeys(LINES, ((0, 0), (1, 1))), "alerts": {"inside": {"zone": "yard"}}}
    return Settings.model_validate({"cameras": {f"c{n}": camera for n in range(cameras)}, "out": out} | more)


def made_events(count: int, cameras: int, first_utc: float, span_s: float) -> Iterator[dict]:
    """Whole visits, of about five events each. Bicycles never come onto the porch."""
    rng, made, track = random.Random(0), 0, 0
    while made < count:
        at_s, track = span_s * made / count, track + 1
        (class_name,) = rng.choices(list(CLASSES), list(CLASSES.values()))
        zones = rng.sample(
            [zone for zone in ZONES if (zone, class_name) != ("porch", "bicycle")], rng.choice([0, 1, 1, 2])
        )
        seen = {"camera": f"c{rng.randrange(cameras)}", "id": track, "class": class_name, "frame": int(10 * at_s)}
        seen["box"], stem = [410.5, 220.0, 452.0, 331.5], f"pictures/20300317T174640.000Z/{seen['camera']}/{track}"
        best = {"score": 0.83, "still": False, "picture": f"{stem}-end-picture.jpg", "view": f"{stem}-end-view.jpg"}
        visit = [{"event": "start", "zones": [], **best}]
        visit += [{"event": kind, "zone": zone} for zone in zones for kind in ("enter", "leave")]
        visit += [{"event": "cross", "line": rng.choice(LINES), "direction": rng.choice(["left", "right"])}]
        visit += [{"event": "alert", "rule": "inside", "zone": "yard", **best}] * ("yard" in zones and track % 10 == 0)
        for step, own in enumerate([*visit, {"event": "end", "zones": zones, "duration": 4.2, **best}]):
            made += 1
            yield own | seen | {"time": at_s + step, "utc": utc_text(first_utc + at_s + step), "uid": f"{made:032x}"}


def fill(out: Path, arguments: argparse.Namespace, first_utc: float) -> None:
    Publisher(site(out, arguments.cameras), live=True).close()
    database, _ = open_store(out)
    events = enumerate(made_events(arguments.events, arguments.cameras, first_utc, arguments.days * DAY_S), 1)
    with closing(database.connect_for_a_run()) as db:
        db.execute("PRAGMA cache_size = -300000")
        (run,) = runs(db)
        totals, seq = Totals(db, run), 0
        while seq < arguments.events:
            with database.transaction(db):
                ledger = Ledger(db, run.id, first_utc)
                for seq, event in events:
                    ledger.add(Entry(seq, event, to_json(event), first_utc, totals.add(event)))
                    if seq % EVENTS_IN_COMMIT == 0:
                        break
                db.execute("UPDATE runs SET seq = ?", (seq,))
            print(f"{seq:,} events stored", file=sys.stderr)
        with database.transaction(db):
            for camera in range(arguments.cameras):
                for day in range(arguments.days):
                    from_utc = first_utc + day * DAY_S + 60 * camera
                    span = 0, 0, 0, 0, DAY_S - 30, from_utc, from_utc + DAY_S - 30
                    save_stretches(db, [Stretch(run.id, f"c{camera}", day, None, *span, "no answer")])


def slowest_s(action: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return round(max(times), 3)


def search_seconds(out: Path, cameras: int, first_utc: float) -> dict[str, float]:
    night = {"from_utc": utc_text(first_utc + 40 * 3600), "to_utc": utc_text(first_utc + 48 * 3600)}
    searches = {
        "everything": {},
        "a camera": {"camera": "c1"},
        "a zone": {"zone": "yard"},
        "alerts of a rare class": {"event": "alert", "class": "dog"},
        "a zone and a class that never meet": {"zone": "porch", "class": "bicycle"},
        "a class that never occurs": {"class": "bus"},
        "an early night": night,
        "one camera's alerts in that night": night | {"camera": "c1", "event": "alert"},
        "before the first event": {"to_utc": utc_text(first_utc - 1)},
        "the first object": {"id": 1},
    }
    publisher = Publisher(site(out, cameras, serve="0"), live=True)
    url = publisher.notices[0].split()[-1]

    def ask(path: str) -> None:
        assert (answer := fetch(url + path))[0] == 200, answer

    seconds = {name: slowest_s(lambda q=query: ask(f"api/events?{urlencode(q)}")) for name, query in searches.items()}
    seconds["the gaps of the whole history"] = slowest_s(lambda: ask("api/scope"))
    began = time.perf_counter()
    publisher.close()
    return seconds | {"stop": round(time.perf_counter() - began, 2)}


def counts_s(out: Path, first_utc: float) -> tuple[float, int]:
    """The time for a month's counts by day, of all cameras and as CSV, and the number of its rows."""
    database, _ = open_store(out)

    def month() -> str:
        with database.reading() as db:
            return csv_text(count_rows(db, {1}, "day", None, (first_utc, first_utc + 30 * DAY_S)))

    return slowest_s(month), month().count("\n")


def starts(outs: dict[str, Path], cameras: int) -> dict[str, dict[str, float]]:
    """The medians of five starts into each folder, which take turns."""
    tries = {name: [] for name in outs}
    for _ in range(5):
        for name, out in outs.items():
            command = [sys.executable, "-c", START, out, str(cameras), str(time.time())]
            tries[name].append(json.loads(subprocess.check_output(command)))
    medians = {name: map(statistics.median, zip(*own, strict=True)) for name, own in tries.items()}
    return {name: {"seconds": round(next(own), 3), "memory_mb": round(next(own))} for name, own in medians.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--cameras", type=int, default=64)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where the store is kept for the next time")
    arguments = parser.parse_args()
    first_utc = 1_700_006_400.0
    with tempfile.TemporaryDirectory() as folder:
        out, empty = arguments.keep or Path(folder, "year"), Path(folder, "empty")
        if not (out / STORE).exists():
            fill(out, arguments, first_utc)
        searches = search_seconds(out, arguments.cameras, first_utc)
        result = {"store_mb": round((out / STORE).stat().st_size / 1e6), "stop_s": searches.pop("stop")}
        result["month_s"], result["month_rows"] = counts_s(out, first_utc)
        start = starts({"empty": empty, "full": out}, arguments.cameras)
    checks = {
        f"each search took under {MOST_S} s": max(searches.values()) < MOST_S,
        f"a month's counts took under {MOST_S} s": result["month_s"] < MOST_S,
        **{
            f"a start's {key} did not grow": full <= MOST_GROWTH * start["empty"][key]
            for key, full in start["full"].items()
        },
    }
    print(json.dumps(result | {"search_s": searches, "start": start, "checks": checks}, indent=2))
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
