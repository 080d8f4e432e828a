"""The sink behind --serve. It keeps only the latest state, which viewers poll, so none can block the run."""

import time
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.pages.alerts import Alerts
from foveate.pages.counts import Counts
from foveate.pages.editing import Editing, editable
from foveate.pages.html import page
from foveate.pages.media import OUT, Media
from foveate.pages.metrics import Metrics, health
from foveate.pages.previews import Previews
from foveate.pages.search import LiveSearch
from foveate.pages.server import Server, json_response, query_of
from foveate.report import Report
from foveate.sinks.run import Run
from foveate.store import history
from foveate.store.runs import runs
from foveate.store.watched import gaps


class Shown(BaseModel):
    """A camera that is on a viewer's screen."""

    width: int = 640
    after: int = 0
    """The number of the picture that the viewer has."""


class View(BaseModel):
    """What a viewer has on the screen."""

    cameras: dict[str, Shown] | None = None
    """None: all of them."""
    layer: str = ""
    shapes: int = 0
    """The version of the shapes and rules that it has."""


MOST_GAPS = 20
ACTIVE_S = 30.0
"""Something is happening at a camera for this long after one of its objects came, entered a zone or crossed a line."""


class LivePage:
    def __init__(self, run: Run) -> None:
        settings, self._run, self._media, self._previews = run.settings, run, Media(run), Previews()
        self._progress_s: float | None = None
        self._overload: list[str] = []
        self._down_since_s: dict[str, float] = {}
        self._highest: dict[tuple[str, ...], int] = {}
        self._shapes_of, self._shapes_version = settings, 1
        self._alerts, self._release = Alerts(run), version("foveate")
        self._active_s: dict[str, float] = {}
        self._search = LiveSearch(run)
        routes = [
            Route("/", self._page),
            Route("/api/live", self._news),
            Route("/api/events", self._events),
            Route("/api/scope", self._scope),
            Route("/metrics", self._metrics),
            Route("/health", self._health),
            *self._alerts.routes,
            *Editing(run).routes,
            *Counts(run).routes,
            *self._search.routes,
            *self._media.routes,
        ]
        token = settings.token.get_secret_value() if settings.token else None
        self._server = Server(routes, settings.serve or "", token)
        run.notices.append(f"Live page: {self._server.url}")
        run.watched, run.link = self._previews.wishes, partial(self._server.link, origin=settings.outputs.public_url)

    def write(self, report: Report) -> None:
        for event in report.events:
            self._media.expect(event)
            if event.fields["event"] in ("start", "enter", "cross"):
                self._active_s[event.fields["camera"]] = time.monotonic()
        self._search.write(report)
        self._previews.add(report.previews)
        if report.cameras:
            self._overload = report.overload
            self._note_outages(report)
        # Reports go on while a broken stage is restarted over and over, so only records show progress.
        if report.batch.counts or not any(camera.state == "up" for camera in report.cameras.values()):
            self._progress_s = time.monotonic()

    def close(self) -> None:
        self._server.close()

    def _note_outages(self, report: Report) -> None:
        downs = (event.fields for event in report.events if event.fields["event"] == "down")
        stamped = {each["camera"]: datetime.fromisoformat(each["utc"]).timestamp() for each in downs if "utc" in each}
        self._down_since_s = {
            name: stamped.get(name) or self._down_since_s.get(name) or time.time()
            for name, camera in report.cameras.items()
            if camera.state in ("down", "failed")
        }

    def _summary(self) -> dict[str, Any]:
        """The run's summary, without the cameras that were removed from its config."""
        summary = self._run.summary()
        return summary | {"cameras": {name: c for name, c in summary["cameras"].items() if c["state"] != "removed"}}

    def _state(self, shapes_version: int) -> dict[str, Any]:
        """What every answer to the page holds. The shapes are left out if it has their version."""
        summary, settings = self._summary(), self._run.settings
        state: dict[str, Any] = {"summary": summary, "down_since": self._down_since_s, "release": self._release}
        state["active"] = [name for name, at_s in list(self._active_s.items()) if time.monotonic() - at_s < ACTIVE_S]
        state["health"] = self._health_of(summary)[1]
        state |= self._search.state()
        if settings is not self._shapes_of:
            self._shapes_of, self._shapes_version = settings, self._shapes_version + 1
        if shapes_version != self._shapes_version:
            state |= editable(settings, self._run.model) | {"shapes_version": self._shapes_version}
        return state

    def _health_of(self, summary: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        silent_s = None if self._progress_s is None else time.monotonic() - self._progress_s
        return health(summary, [*list(self._run.troubles.now.values()), *self._overload], silent_s)

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(
            page("live", self._state(0) | {"desk": self._alerts.state(), "looks": self._run.settings.show_looks})
        )

    async def _news(self, request: Request) -> Response:
        try:
            view = View.model_validate_json(request.query_params.get("view", "{}"))
        except ValidationError:
            return PlainTextResponse("this is not a view", 400)
        known = dict.fromkeys(self._run.settings.cameras, Shown())
        cameras = known if view.cameras is None else {name: view.cameras[name] for name in view.cameras.keys() & known}
        self._previews.ask({name: shown.width for name, shown in cameras.items()})
        previews = {name: self._previews.shown(name, shown.after, view.layer) for name, shown in cameras.items()}
        news = {"previews": {name: each for name, each in previews.items() if each}, "every_s": self._previews.every_s}
        return json_response(news | self._state(view.shapes))

    def _events(self, request: Request) -> Response:
        claim = self._run.claim
        with claim.database.reading() as db:
            found = history.page(db, query_of(request, history.Search))
            others = {run.id: OUT + f"{run.folder}/".lstrip("/") for run in runs(db) if run.id != claim.run.id}
            events = []
            for run, cursor, event in found.matches:
                prefix, borrowed = others.get(run, ""), history.start_picture(db, run, event)
                more = {"run": run, "cursor": cursor} | ({"thumbnail": prefix + borrowed} if borrowed else {})
                events.append(history.with_prefix(event, prefix) | more)
        return json_response({"events": events, "newest": found.newest, "rest": found.rest})

    def _scope(self, request: Request) -> Response:
        """What the history can be searched by, and what it lacks of the time of a search."""
        wanted = query_of(request, history.Search)
        with self._run.claim.database.reading() as db:
            stored = runs(db)
            names = {kind: sorted(history.names(db, stored, kind)) for kind in ("camera", "class", "zone", "line")}
            found = gaps(db, stored, wanted.camera, *wanted.span_utc())
        deleted_utc = max(run.deleted_until_utc or 0 for run in stored)
        scope = {"names": names, "gaps": found[: -MOST_GAPS - 1 : -1], "gap_count": len(found)}
        return json_response(scope | {"deleted_until": deleted_utc if deleted_utc > wanted.span_utc()[0] else 0})

    async def _metrics(self, _: Request) -> Response:
        metrics = Metrics(self._summary(), dict(self._run.troubles.now), self._down_since_s, self._highest)
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _health(self, _: Request) -> Response:
        status, answer = self._health_of(self._summary())
        return json_response(answer, status)
