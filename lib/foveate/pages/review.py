"""The server behind `foveate review`. It needs only the run folder, and the recordings to play finds."""

import re
import zlib
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.errors import SourceError, UsageError
from foveate.pages.html import page
from foveate.pages.judging import Judging, downloads, explained, file_response
from foveate.pages.server import Server, json_response
from foveate.pages.watch import piece_of
from foveate.sources.address import printable
from foveate.store import folder as disk
from foveate.store import verdicts
from foveate.store.lines import Seconds
from foveate.store.results import Results

OPEN_PARTS = 2
"""So many earlier parts of a long history are kept in memory."""
USUAL_PORTS = range(20_000, 27_000)
"""A run's first review takes one of these. They lie below the ports that the system hands out."""


class Watch(BaseModel):
    """A stretch of a camera's time that the page wants to play."""

    run: int
    camera: str
    from_s: Seconds = Field(alias="from")
    to_s: Seconds = Field(alias="to")
    encode: bool = False


class Review:
    def __init__(
        self, folder: Path, address: str | None = None, token: str | None = None, search_area: Path | None = None
    ) -> None:
        """Without an `address` it takes the port of its last review, or another if that is in use."""
        self.results = results = Results.of(folder)
        if results.database.refusal:
            raise UsageError(
                f"Can't save verdicts in {results.folder}: {results.database.refusal}. Review a copy of it."
            )
        self._folder, self._run = results.folder.resolve(), results.summary()["started"]
        if search_area:
            results.set_area(search_area)
        self._earlier = lru_cache(OPEN_PARTS)(partial(Results, results.database, results.name))
        self.results.shown()  # Read before the address is shown, so that the page opens at once.
        routes = [
            Route("/", explained(self._page)),
            Route("/api/review", explained(self._news)),
            *Judging(self._run, self._part).routes,
            Route("/watch", self._watch),
            Route("/{path:path}", self._media),
        ]
        self.notice = ""
        """What to tell the user, if the page is not where it was the last time."""
        self._server = Server(routes, address, token) if address else self._come_back(routes, token)
        self.url = self._server.url
        with suppress(OSError):
            disk.replace(self._folder / disk.PORT, str(urlsplit(self.url).port).encode())

    def _come_back(self, routes: list[Route], token: str | None) -> Server:
        """A browser keeps unsaved verdicts and Undo for each port, so a review takes the one that it last had."""
        last = ""
        with suppress(OSError, ValueError):
            last = str(int((self._folder / disk.PORT).read_bytes()))
        for port in filter(None, (last, str(USUAL_PORTS[zlib.crc32(self._run.encode()) % len(USUAL_PORTS)]))):
            with suppress(UsageError):
                return Server(routes, port, token)
            self.notice = last and (
                f"Port {last}, where this folder was last reviewed, is in use. If a page there says `Not saved yet`,"
                f" free that port and review with --serve {last}."
            )
        return Server(routes, "0", token)

    def close(self) -> None:
        self._server.close()

    def _part(self, number: str) -> Results:
        return self._earlier(int(number)) if re.fullmatch(r"[0-9]{1,6}", number) and int(number) else self.results

    def _page(self, request: Request) -> Response:
        results = self._part(request.query_params.get("part", ""))
        data = {"name": self._folder.name, "longest_note": verdicts.LONGEST_NOTE, "served": True}
        data["exports"] = downloads(results)
        return HTMLResponse(page("review", data | results.shown()))

    def _news(self, request: Request) -> Response:
        return json_response(self._part(request.query_params.get("part", "")).shown(dict(request.query_params)))

    def _watch(self, request: Request) -> Response:
        try:
            asked = Watch.model_validate(dict(request.query_params))
        except ValidationError:
            return PlainTextResponse("give run, camera, from and to", 400)
        if not (files := self.results.videos(asked.run, asked.camera, asked.from_s, asked.to_s)):
            return PlainTextResponse("no video of that time was read", 404)
        try:
            piece = piece_of(files, asked.from_s, asked.to_s, asked.encode)
        except SourceError as error:
            return PlainTextResponse(printable(str(error)), 404)
        return Response(piece.mp4, 200, {"Foveate-Span": f"{piece.start_s} {piece.end_s}"}, "video/mp4")

    def _media(self, request: Request) -> Response:
        return file_response(disk.media_file(self._folder, request.path_params["path"]))
