"""The sink behind --serve. It only keeps the latest of everything: viewers ask, so none can hold the run up."""

import time
from base64 import b64encode
from collections import deque
from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from foveate.outputs.pages.html import page
from foveate.outputs.pages.media import Media
from foveate.outputs.pages.metrics import Metrics, health
from foveate.outputs.pages.server import Server, json_response
from foveate.outputs.sink import Run
from foveate.report import Event, Preview, Report

WATCHED_S = 2.0
"""An open page asks several times a second."""
SHOWN_EVENTS = 40
SHOWN_WARNINGS = 3
WARNING_SHOWN_S = 120.0


class LivePage:
    def __init__(self, run: Run) -> None:
        settings, self._run, self._media = run.settings, run, Media(run)
        self._summary, self._troubles = run.summary, run.troubles
        self._progress_s: float | None = None
        self._tick = 0
        self._warnings: deque[tuple[float, str]] = deque(maxlen=SHOWN_WARNINGS)
        self._asked_s = -WATCHED_S
        self._previews: dict[str, tuple[int, Preview]] = {}
        self._events: deque[tuple[int, Event]] = deque(maxlen=SHOWN_EVENTS)
        routes = [
            Route("/", self._page),
            Route("/api/live", self._news),
            Route("/metrics", self._metrics),
            Route("/health", self._health),
            *self._media.routes,
        ]
        token = settings.token.get_secret_value() if settings.token else None
        self._server = Server(routes, settings.serve or "", token)
        run.notices.append(f"Live page: {self._server.url}")
        run.watched, run.link = self.watched, partial(self._server.link, origin=settings.outputs.public_url)

    def watched(self) -> bool:
        return time.monotonic() - self._asked_s < WATCHED_S

    def write(self, report: Report) -> None:
        tick = self._tick + 1
        for event in report.events:
            self._media.expect(event)
        self._warnings.extend((time.monotonic() + WARNING_SHOWN_S, text) for text in report.warnings)
        self._events.extend((tick, event) for event in report.events if event.fields["event"] != "sighting")
        if self.watched():
            self._previews = self._previews | {name: (tick, preview) for name, preview in report.previews.items()}
        else:
            self._previews = {}
        self._tick = tick
        # Reports go on while a broken stage is restarted over and over, so only records show progress.
        if report.records or not any(camera.state == "up" for camera in report.cameras.values()):
            self._progress_s = time.monotonic()

    def close(self) -> None:
        self._server.close()

    async def _page(self, _: Request) -> Response:
        outlines = {
            name: c.model_dump(include={"mask", "zones", "lines"}) for name, c in self._run.settings.cameras.items()
        }
        data = {"summary": self._summary(), "outlines": outlines}
        return HTMLResponse(page("live", data))

    async def _news(self, request: Request) -> Response:
        """What has changed after the viewer's last tick."""
        self._asked_s = time.monotonic()
        asked, layer = request.query_params.get("after", ""), request.query_params.get("layer", "")
        after, now = int(asked[:18]) if asked.isdecimal() else 0, self._tick
        previews = {name: _shown(preview, layer) for name, (tick, preview) in self._previews.items() if after < tick}
        events = [
            event.fields | {"jpeg": b64encode(event.pictures.get("picture", b"")).decode()}
            for tick, event in list(self._events)
            if after < tick <= now
        ]
        warnings = [text for until_s, text in list(self._warnings) if until_s > self._asked_s]
        news = {"tick": now, "summary": self._summary(), "previews": previews, "events": events}
        return json_response(news | {"troubles": list(self._troubles.now.values()), "warnings": warnings})

    async def _metrics(self, _: Request) -> Response:
        metrics = Metrics(self._summary(), dict(self._troubles.now))
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _health(self, _: Request) -> Response:
        silent_s = None if self._progress_s is None else time.monotonic() - self._progress_s
        status, answer = health(self._summary(), dict(self._troubles.now), silent_s)
        return json_response(answer, status)


def _shown(preview: Preview, layer: str) -> dict[str, Any]:
    shown = preview.record | {"jpeg": b64encode(preview.jpeg).decode()}
    if (values := preview.layers.get(layer)) is not None:
        shown["layer"] = {"name": layer, "shape": values.shape, "values": b64encode(values.tobytes()).decode()}
    return shown
