"""One camera's counts for the live page: by hour of a day or by day of a month, and where objects went next."""

import datetime as dt
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from foveate.pages.server import json_response, query_of
from foveate.sinks.run import Run
from foveate.store.counts import COLUMNS, LENGTHS_S, Row, count_rows, csv_text
from foveate.store.database import Db
from foveate.store.flows import flows
from foveate.store.lines import unix_s
from foveate.store.runs import runs
from foveate.store.totals import Count
from foveate.store.watched import gaps

DAYS_SHOWN = 31


class Asked(BaseModel):
    camera: str
    by: Literal["hour", "day"] = "hour"
    day: dt.date | None = Field(None, ge=dt.date(1971, 1, 1), le=dt.date(2999, 1, 1))
    """The last one that is wanted. None: today."""
    kind: Literal["zones", "lines"] = "zones"
    name: str = ""
    class_name: str = Field("", alias="class")


class Counts:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.routes = [Route("/api/counts", self._chart), Route("/api/counts.csv", self._download)]

    def _chart(self, request: Request) -> Response:
        """Each bar has its totals by direction, and says whether the camera was watched throughout."""
        asked = query_of(request, Asked)
        edges = self._edges(asked)
        span = edges[0].timestamp(), edges[-1].timestamp()

        def is_wanted(count: Count) -> bool:
            return count[:3] == (asked.camera, asked.kind, asked.name) and asked.class_name in ("", count.class_name)

        totals: dict[float, Counter[str]] = {edge.timestamp(): Counter() for edge in edges[:-1]}
        with self._run.claim.database.reading() as db:
            for utc, *_, direction, number in self._rows(db, asked, span, is_wanted):
                totals.setdefault(unix_s(utc), Counter())[direction] += number
            went = flows(db, asked.camera, asked.class_name, span)
            unwatched = gaps(db, runs(db), asked.camera, *span)
        bars = [
            {
                "label": f"{start:%H:%M}" if asked.by == "hour" else f"{start:%Y-%m-%d}",
                "totals": totals[start.timestamp()],
                "gap": any(gap.from_utc < end.timestamp() and gap.to_utc > start.timestamp() for gap in unwatched),
            }
            for start, end in pairwise(edges)
        ]
        return json_response({"day": edges[-2].date().isoformat(), "bars": bars, "flows": went})

    def _download(self, request: Request) -> Response:
        """All of the camera's zones, lines and classes in the same time."""
        asked = query_of(request, Asked)
        edges = self._edges(asked)
        with self._run.claim.database.reading() as db:
            span = edges[0].timestamp(), edges[-1].timestamp()
            rows = self._rows(db, asked, span, lambda count: count.camera == asked.camera)
        return Response(BOM_UTF8 + csv_text([COLUMNS, *rows]).encode(), media_type="text/csv")

    def _rows(
        self, db: Db, asked: Asked, span_utc: tuple[float, float], is_wanted: Callable[[Count], bool]
    ) -> list[Row]:
        every_run = {run.id for run in runs(db)}
        return list(count_rows(db, every_run, asked.by, self._zone(asked), span_utc, (0, 0), is_wanted))

    def _edges(self, asked: Asked) -> list[dt.datetime]:
        """The start of each bar, and the end of the last, in the camera's time zone. A day may have 23 or 25 hours."""
        zone = self._zone(asked)
        last = asked.day or dt.datetime.now(zone).date()
        days = [last + dt.timedelta(n) for n in range(1 - (DAYS_SHOWN if asked.by == "day" else 1), 2)]
        starts = [int(dt.datetime.combine(day, dt.time(), zone).timestamp()) for day in days]
        if asked.by == "hour":
            starts = [*range(starts[0], starts[1], LENGTHS_S["hour"]), starts[1]]
        return [dt.datetime.fromtimestamp(start, zone) for start in starts]

    def _zone(self, asked: Asked) -> dt.tzinfo | None:
        camera = self._run.settings.cameras.get(asked.camera)
        return camera.time_zone if camera else None
