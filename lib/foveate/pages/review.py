"""The server behind `foveate review`. It needs only the run folder, and the recordings to play finds."""

import re
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.errors import SourceError, UsageError
from foveate.exports import maps
from foveate.pages.html import page
from foveate.pages.server import Server, json_body, json_response
from foveate.pages.watch import piece_of
from foveate.sources.address import printable
from foveate.store import folder as disk
from foveate.store import verdicts
from foveate.store.lines import Seconds
from foveate.store.parts import numbered
from foveate.store.results import Results

OPEN_PARTS = 2
"""So many earlier parts of a long history are kept in memory."""
USUAL_PORTS = range(20_000, 27_000)
"""A browser keeps unsaved verdicts and Undo for each port, so a run's review always comes back on the same one."""
CHANGE: TypeAdapter[Any] = TypeAdapter(
    verdicts.VerdictChange | verdicts.NoteChange | verdicts.SplitChange | verdicts.UndoChange
)


class Watch(BaseModel):
    """A stretch of a camera's time that the page wants to play."""

    run: int
    camera: str
    from_s: Seconds = Field(alias="from")
    to_s: Seconds = Field(alias="to")
    encode: bool = False


class Review:
    def __init__(self, folder: Path, address: str | None = None, token: str | None = None) -> None:
        """Without an `address` it takes this run's usual port, or any free one if that is in use."""
        self.results = results = Results.of(folder)
        if results.database.refusal:
            raise UsageError(
                f"Can't save verdicts in {results.folder}: {results.database.refusal}. Review a copy of it."
            )
        self._folder, self._run = results.folder.resolve(), results.summary()["started"]
        self._earlier = lru_cache(OPEN_PARTS)(partial(Results, results.database, results.name))
        self.results.shown()  # Read before the address is shown, so that the page opens at once.
        routes = [
            Route("/", _explained(self._page)),
            Route("/api/review", _explained(self._news)),
            Route("/api/verdict", self._save, methods=["POST"]),
            Route("/exports/{name}", _explained(self._export)),
            Route("/watch", self._watch),
            Route("/{path:path}", self._media),
        ]
        usual = USUAL_PORTS[zlib.crc32(self._run.encode()) % len(USUAL_PORTS)]
        try:
            self._server = Server(routes, address or str(usual), token)
        except UsageError:
            if address:
                raise
            self._server = Server(routes, "0", token)
        self.url = self._server.url

    def close(self) -> None:
        self._server.close()

    def _part(self, number: str) -> Results:
        return self._earlier(int(number)) if re.fullmatch(r"[0-9]{1,6}", number) and int(number) else self.results

    def _page(self, request: Request) -> Response:
        results = self._part(request.query_params.get("part", ""))
        # A KML that is downloaded would lose its pictures, so its KMZ is offered.
        offered = [numbered(name.replace("finds.kml", maps.KMZ), results.part) for name in maps.FINDS]
        offered += maps.GROUND[:2] if results.has_ground() else ()
        data = {"name": self._folder.name, "longest_note": verdicts.LONGEST_NOTE, "exports": offered, "served": True}
        return HTMLResponse(page("review", data | results.shown()))

    def _news(self, request: Request) -> Response:
        return json_response(self._part(request.query_params.get("part", "")).shown(dict(request.query_params)))

    async def _save(self, request: Request) -> Response:
        change = await json_body(request, CHANGE, f"a verdict, or a note of up to {verdicts.LONGEST_NOTE} characters")
        if change.run != self._run:
            return PlainTextResponse("another run is now being reviewed at this address", 409)
        try:
            saved = await run_in_threadpool(self.results.judge, change)
            return json_response({}) if saved else PlainTextResponse("its tracks are not of this folder", 400)
        except OSError as error:
            return PlainTextResponse(error.strerror or "the verdicts are locked", 507)

    def _export(self, request: Request) -> Response:
        name = request.path_params["name"]
        plain, results = re.sub(r"-\d+", "", name), self._part(re.sub(r"\D", "", name))
        if plain == maps.KMZ:
            archive = maps.kmz(self._folder, results.finds(), results.unread())
            return Response(archive, media_type="application/vnd.google-earth.kmz")
        if plain not in (*maps.FINDS, *maps.GROUND):
            return PlainTextResponse("No such export.", 404)
        try:
            results.publish()
        except OSError as error:
            return PlainTextResponse(f"Can't write the exports: {error.strerror}.", 507)
        return _file(disk.file_in(self._folder, name))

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
        return _file(disk.media_file(self._folder, request.path_params["path"]))


def _file(path: Path | None) -> Response:
    return FileResponse(path) if path else PlainTextResponse("No such file.", 404)


def _explained(answer: Callable[[Request], Response]) -> Callable[[Request], Response]:
    """A folder that is damaged while it is being reviewed gets its message, not a server error."""

    def guarded(request: Request) -> Response:
        try:
            return answer(request)
        except UsageError as error:
            return PlainTextResponse(str(error), 409)

    return guarded
