"""What the review and the live page both answer: a reviewer's changes, and the exports that follow from them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.errors import UsageError
from foveate.exports import maps
from foveate.pages.server import json_body, json_response
from foveate.store import folder as disk
from foveate.store import verdicts
from foveate.store.results import Results

CHANGE: TypeAdapter[Any] = TypeAdapter(
    verdicts.VerdictChange | verdicts.NoteChange | verdicts.SplitChange | verdicts.UndoChange
)


class Judging:
    def __init__(self, started: str, part: Callable[[str], Results]) -> None:
        """`started` names the run to its pages. `part` gives the results of a part's number, or for "" the latest."""
        self._started, self._part = started, part
        self.routes = [
            Route("/api/verdict", self._save, methods=["POST"]),
            Route("/exports/{name}", explained(self._export)),
        ]

    async def _save(self, request: Request) -> Response:
        change = await json_body(request, CHANGE, f"a verdict, or a note of up to {verdicts.LONGEST_NOTE} characters")
        if change.run != self._started:
            return PlainTextResponse("another run is now being reviewed at this address", 409)
        try:
            saved = await run_in_threadpool(self._part("").judge, change)
            return json_response({}) if saved else PlainTextResponse("its tracks are not of this folder", 400)
        except OSError as error:
            return PlainTextResponse(error.strerror or "the verdicts are locked", 507)

    def _export(self, request: Request) -> Response:
        name = request.path_params["name"]
        plain, results = re.sub(r"-\d+", "", name), self._part(re.sub(r"\D", "", name))
        folder = results.folder.resolve()
        if plain == maps.KMZ:
            archive = maps.kmz(folder, results.finds(), results.unread())
            return Response(archive, media_type="application/vnd.google-earth.kmz")
        if plain not in (*maps.FINDS, *maps.GROUND, *maps.GAPS):
            return PlainTextResponse("No such export.", 404)
        try:
            results.publish()
        except OSError as error:
            return PlainTextResponse(f"Can't write the exports: {error.strerror}.", 507)
        return file_response(disk.file_in(folder, name))


def downloads(results: Results) -> list[str]:
    """The exports that a page offers. A KML of finds would lose its pictures, so its KMZ takes its place."""
    return [re.sub(r"^(finds.*)\.kml", r"\1.kmz", name) for name in results.exports()]


def file_response(path: Path | None) -> Response:
    return FileResponse(path) if path else PlainTextResponse("No such file.", 404)


def explained(answer: Callable[[Request], Response]) -> Callable[[Request], Response]:
    """A folder that is damaged while it is being reviewed gets its message, not a server error."""

    def guarded(request: Request) -> Response:
        try:
            return answer(request)
        except UsageError as error:
            return PlainTextResponse(str(error), 409)

    return guarded
