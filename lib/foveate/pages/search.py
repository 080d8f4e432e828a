"""The live page's map: where the drones are, the ground and its gaps, and the finds."""

import threading
import time
from collections import Counter
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from foveate.geo.paths import is_late
from foveate.pages.judging import Judging, downloads, explained
from foveate.pages.server import json_response
from foveate.report import Report
from foveate.sinks.run import Run
from foveate.store.results import Results
from foveate.store.runs import widest_folder
from foveate.store.sent import SentFinds

MOST_FINDS = 1000
"""The best so many finds are on the live map. The review has them all."""
PAUSE_FACTOR = 10
"""Each new track has all of them merged again. After that, the finds stay as they are for this many times as long."""


class LiveSearch:
    """It works only while a page asks. Like the report, it covers the earlier runs into the same `out` too."""

    def __init__(self, run: Run) -> None:
        self._run, claim = run, run.claim
        with claim.database.reading() as db:
            self._results = Results(claim.database, widest_folder(db, claim.run))
            query = "SELECT count(*) FROM topics CROSS JOIN events ON topic = topics.id WHERE (event, run) = (?, ?)"
            (self._sightings,) = db.execute(query, ("sighting", claim.run.id)).fetchone()
        self._mapped = bool(run.settings.search_area) or self._results.has_map()
        self._latest: dict[str, tuple[float, dict[str, Any]]] = {}
        """Each camera's last line of ground.jsonl, and when it came."""
        self._merging, self._sent, self._due_s = threading.Lock(), SentFinds(), 0.0
        self._counts: dict[str, Any] = {}
        judging = Judging(run.summary()["started"], lambda _: self._results)
        self.routes = [Route("/api/map", explained(self._news)), *judging.routes]

    def write(self, report: Report) -> None:
        self._sightings += sum(event.fields["event"] == "sighting" for event in report.events)
        for line in report.ground:
            if (last := self._latest.get(line["camera"])) is None or not is_late(last[1], line):
                self._latest[line["camera"]], self._mapped = (time.monotonic(), line), True

    def state(self) -> dict[str, Any]:
        return {"mapped": self._mapped, "sightings": self._sightings}

    def _news(self, request: Request) -> Response:
        known, results = request.query_params, self._results
        with self._merging:
            self._merge()
            news = self._sent.since(known.get("finds", "")) | self._counts
            versions = {"finds": self._sent.version}
        ground = results.map.shown(known.get("ground", ""))
        news |= {"ground": ground, "versions": versions | {"ground": ground["version"]}, "drones": self._drones()}
        return json_response(news | {"exports": downloads(results), "folder": results.name})

    def _merge(self) -> None:
        if (began_s := time.monotonic()) < self._due_s:
            return
        finds = self._results.send_finds(self._sent, MOST_FINDS)
        found = Counter(each.find.best["class"] for each in finds if each.found)
        self._counts = {"groups": Counter(each.group for each in finds), "found": found}
        self._due_s = (now_s := time.monotonic()) + PAUSE_FACTOR * (now_s - began_s)

    def _drones(self) -> list[dict[str, Any]]:
        cameras = self._run.settings.cameras
        return [
            {"camera": name, "position": line["position"], "seen": line.get("seen")}
            | {"fixed": bool(cameras[name].pose), "age_s": round(time.monotonic() - at_s)}
            for name, (at_s, line) in list(self._latest.items())
            if name in cameras
        ]
